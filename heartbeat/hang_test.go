package heartbeat_test

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	pt "github.com/paperclip/paperclip/papercliptest"
)

// streamingAdapter is an adapter that says that its agents print as they work, as the CLIs do.
type streamingAdapter struct{ adapter.Adapter }

func (s streamingAdapter) Info() adapter.Info {
	return adapter.Info{Type: s.Adapter.Info().Type, Streams: true}
}

func TestDefaultLimitsEndAHungRun(t *testing.T) {
	for _, name := range testenv.Stores() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			started := make(chan adapter.Reporter, 1)
			hang := adapter.Func("cli", func(ctx context.Context, req *adapter.Request) (adapter.Result, error) {
				if req.Wake.Reason == heartbeat.ReasonRetry {
					return adapter.Result{}, nil
				}
				started <- req.Report
				<-ctx.Done()
				return adapter.Result{}, ctx.Err()
			})
			kit := pt.New(t, &paperclip.Config{Store: testenv.Open(t, name), Adapters: []paperclip.Adapter{streamingAdapter{hang}}})
			for code, silences := range map[heartbeat.Code][]time.Duration{
				heartbeat.IdleTimeout: {heartbeat.DefaultIdleTimeout},
				heartbeat.Timeout:     slices.Repeat([]time.Duration{heartbeat.DefaultTimeout / 5}, 5),
			} {
				worker := kit.HireDraft(agent.Draft{Name: "Worker", AdapterType: "cli"}, nil)
				run := testenv.Must(kit.Runs.Wake(kit.Ctx, worker.ID, heartbeat.Request{}))(t)
				report := <-started
				for _, d := range silences {
					report.Log(adapter.Stdout, []byte("."))
					kit.Clock.Advance(d - time.Millisecond)
					testenv.Must(kit.Runs.WaitQuiescent(kit.Ctx))(t)
					testenv.Equal(t, "status", testenv.Must(kit.Runs.Get(kit.Ctx, run.ID))(t).Status, heartbeat.Running)
					kit.Clock.Advance(time.Millisecond)
				}
				run = testenv.Must(kit.Runs.Wait(kit.Ctx, run.ID))(t)
				testenv.Equal(t, "end", fmt.Sprint(run.Status, run.ErrorCode), fmt.Sprint(heartbeat.TimedOut, code))
			}
		})
	}
}

func TestProcessThatLingersFreesItsSlot(t *testing.T) {
	config := withProcesses()
	config.MaxRuns = 1
	testenv.EachWith(t, config, func(t *testing.T, kit *pt.Kit) {
		const result = `echo '{"type":"summary","text":"Fixed.","final":true}'; `
		for _, script := range []string{result + "exec sleep 600", result + "sleep 600 &"} {
			testenv.Equal(t, "summary", runAlone(t, kit, kit.HireDraft(newShellDraft(t, script), nil)).Summary, "Fixed.")
		}
		runAlone(t, kit, kit.Hire("Next", nil))
		testenv.AssertSliceEqual(t, "runs", runStatuses(kit.RunsOf(agent.Agent{})), heartbeat.Succeeded, heartbeat.Succeeded, heartbeat.Succeeded)
	})
}
