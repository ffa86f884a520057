package heartbeat_test

import (
	"context"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	pt "github.com/paperclip/paperclip/papercliptest"
)

func TestOutputWaitsForASlowStoreWithoutPilingUpGoroutines(t *testing.T) {
	kit, reporters := pt.New(t, nil), make(chan adapter.Reporter, 1)
	talker := kit.Hire("Talker", pt.Steps(func(turn *pt.Turn) error {
		reporters <- turn.Report
		return nil
	}, pt.Hang()))
	kit.Assign(talker, "Talk")
	report := <-reporters
	kit.Settle()

	const lines = 200
	before := runtime.NumGoroutine()
	testenv.Check(t, kit.InTx(kit.Ctx, kit.Company.ID, func(context.Context) error {
		for range lines {
			report.Log(adapter.Stdout, []byte("word\n"))
			kit.Clock.Advance(time.Second)
		}
		if more := runtime.NumGoroutine() - before; more > lines/10 {
			t.Errorf("%d more goroutines wait for the store", more)
		}
		return nil
	}))
	run := testenv.Must(kit.Runs.Cancel(kit.Ctx, kit.RunsOf(talker)[0].ID))(t)
	kit.Settle()
	testenv.Equal(t, "lines kept", strings.Count(testenv.Must(kit.Runs.Get(kit.Ctx, run.ID))(t).StdoutExcerpt, "word\n"), lines)
}
