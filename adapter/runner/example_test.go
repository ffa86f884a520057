//go:build unix

package runner_test

import (
	"context"
	"fmt"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/adapter/runner"
	"github.com/paperclip/paperclip/internal/testutil/adaptertest"
)

// An adapter whose agent is tr, and whose result is its one line.
func Example() {
	shout := adapter.Func("shout", func(ctx context.Context, req *adapter.Request) (adapter.Result, error) {
		place, err := runner.Prepare(req, runner.Setup{})
		if err != nil {
			return adapter.Result{}, err
		}
		defer place.Close()

		var summary string
		exit, err := place.Run(ctx, runner.Command{
			Program: "tr",
			Args:    []string{"a-z", "A-Z"},
			Stdin:   req.Prompt,
			Line: func(line []byte) (finished bool) {
				summary = string(line)
				return true
			},
		})
		exit.Summary = summary
		return exit.Result, err
	})

	// The engine makes this call.
	result, err := shout.Execute(context.Background(), &adapter.Request{Prompt: "ship it", Report: &adaptertest.Recorder{}})
	fmt.Println(result.Summary, err)
	// Output: SHIP IT <nil>
}
