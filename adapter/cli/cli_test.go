//go:build unix

package cli_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/adapter/cli"
	"github.com/paperclip/paperclip/adapter/runner"
	"github.com/paperclip/paperclip/internal/testutil/adaptertest"
)

// A whole adapter, for a program that prints {"session":...} and {"answer":...} lines.
func Example() {
	type config struct{ cli.Settings }
	acme := cli.New(cli.Runtime[config]{
		Type: "acme_local", Name: "Acme", Program: "acme", Install: "npm install -g acme", Logins: []string{"ACME_API_KEY"},
		Run: func(ctx context.Context, a *cli.Attempt, cfg config) (adapter.Result, error) {
			var answer *string
			exit, err := a.Run(ctx, runner.Command{
				Program: a.Program,
				Args:    append(cli.Option(nil, "--resume", a.Session), cfg.ExtraArgs...),
				Stdin:   a.Instructions + "\n\n" + cli.Literal(a.Request.Prompt),
				Line: func(line []byte) (finished bool) {
					var e struct {
						Session string
						Answer  *string
					}
					if cli.Event(line, &e) {
						a.Remember(e.Session)
						answer = e.Answer
					}
					return answer != nil
				},
			})
			if answer == nil {
				return exit.Result, cli.Unfinished("Acme", err)
			}
			exit.Summary = *answer
			return exit.Result, nil
		},
	})

	// The engine makes this call. Here, echo stands in for the program.
	result, err := acme.Execute(context.Background(), &adapter.Request{
		Config: adapter.JSON(cli.Settings{Command: "echo", ExtraArgs: []string{`{"answer":"Shipped."}`}}), Report: &adaptertest.Recorder{},
	})
	fmt.Println(result.Summary, err)
	// Output: Shipped. <nil>
}

func TestInstructionsFileIsReadOnlyWhereTheAgentMay(t *testing.T) {
	reader := cli.New(cli.Runtime[cli.Settings]{Type: "reader", Run: func(_ context.Context, a *cli.Attempt, _ cli.Settings) (adapter.Result, error) {
		return adapter.Result{Summary: a.Instructions}, nil
	}})
	work, data, boards := t.TempDir(), t.TempDir(), t.TempDir()
	key, private := filepath.Join(data, "master.key"), filepath.Join(boards, "private")
	if err := errors.Join(
		os.WriteFile(key, []byte("key"), 0o600), os.WriteFile(private, []byte("private"), 0o600), os.WriteFile(work+"/own.md", []byte("own"), 0o600),
		os.Symlink("own.md", work+"/inside.md"), os.Symlink(private, work+"/outside.md"), os.Symlink(boards, work+"/dir"),
		os.Symlink(private, boards+"/link.md"), syscall.Mkfifo(work+"/pipe.md", 0o600),
	); err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]string{
		"own.md": "own", "inside.md": "own", private: "private", boards + "/link.md": "private",
		"outside.md": "", work + "/outside.md": "", "dir/private": "", key: "", "pipe.md": "", "missing.md": "",
	} {
		req, _ := adaptertest.NewConfiguredRequest(t, reader, cli.Settings{Cwd: work, InstructionsFilePath: path})
		req.Access.Hidden = []string{data}
		if got, err := reader.Execute(t.Context(), req); want == "" {
			adaptertest.AssertFailure(t, err, adapter.Launch, "instructionsFilePath")
		} else if got.Summary != req.Instructions+"\n\n"+want {
			t.Errorf("%s gave %q, %v", path, got.Summary, err)
		}
	}
}
