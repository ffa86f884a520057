package paperclip_test

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/budget"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/issue"
	pt "github.com/paperclip/paperclip/papercliptest"
)

func TestBadConfigNamesItsField(t *testing.T) {
	db, noop := testenv.Open(t, "memory"), adapter.Func("noop", nil)
	damaged := t.TempDir()
	testenv.Check(t, os.WriteFile(filepath.Join(damaged, "master.key"), []byte("short"), 0o600))
	for want, c := range map[string]paperclip.Config{
		"Config.Store":     {},
		"Config.MaxRuns":   {Store: db, MaxRuns: -1},
		"Config.Poll":      {Store: db, Poll: -1},
		"Config.MasterKey": {Store: db, MasterKey: []byte("short")},
		"master.key":       {Store: db, DataDir: damaged},
		"Config.APIURL":    {Store: db, APIURL: "127.0.0.1:3100"},
		"Config.Prices":    {Store: db, Prices: map[string]budget.Price{"m": {Input: -1}}},
		"Config.Adapters":  {Store: db, Adapters: []paperclip.Adapter{noop, noop}},
	} {
		_, err := paperclip.New(c)
		testenv.AssertContains(t, err, want)
	}
}

func TestRootPackageImportsNoDriverOrFramework(t *testing.T) {
	deps := string(testenv.Must(exec.Command("go", "list", "-deps", ".").Output())(t))
	testenv.AssertContains(t, deps, "paperclip/heartbeat")
	for _, heavy := range []string{"uptrace/bun", "sqlite", "pgdriver", "huma", "websocket", "modelcontextprotocol", "cobra", "paperclip/api", "paperclip/store/"} {
		testenv.Equal(t, "imports "+heavy, strings.Contains(deps, heavy), false)
	}
}

func TestNoGoroutineBeforeStartOrAfterStop(t *testing.T) {
	for _, name := range testenv.Stores() {
		t.Run(name, func(t *testing.T) {
			db := testenv.Open(t, name)
			before := goleak.IgnoreCurrent()
			eng := testenv.Must(paperclip.New(paperclip.Config{Store: db, Adapters: []paperclip.Adapter{
				adapter.Func("noop", func(_ context.Context, req *adapter.Request) (adapter.Result, error) {
					req.Report.Log(adapter.Stdout, []byte("Hello"))
					return adapter.Result{}, nil
				}),
			}}))(t)
			ctx := paperclip.WithActor(context.Background(), core.Operator("board"))
			acme := testenv.Must(eng.Companies.Create(ctx, company.Draft{Name: "Acme"}))(t)
			worker := testenv.Must(eng.Agents.Create(ctx, agent.Draft{CompanyID: acme.ID, Name: "Worker"}))(t)
			for range 2 {
				run := testenv.Must(eng.Runs.Wake(ctx, worker.ID, heartbeat.Request{}))(t)
				goleak.VerifyNone(t, before)
				testenv.Check(t, eng.Start(ctx))
				testenv.AssertContains(t, eng.Start(ctx), "started already")
				testenv.Equal(t, "status", testenv.Must(eng.Runs.Wait(ctx, run.ID))(t).Status, heartbeat.Succeeded)
				testenv.Check(t, eng.Stop(ctx))
				testenv.Check(t, eng.Stop(ctx))
			}
			goleak.VerifyNone(t, before)
		})
	}
}

func TestStopDrainsAndThenInterrupts(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		gate := pt.NewGate()
		quick, stuck := kit.Hire("Quick", pt.Steps(gate.Wait, pt.Finish(""))), kit.Hire("Stuck", pt.InOrder(pt.Hang(), pt.Finish("")))
		drained, cut := kit.Assign(quick, "Drained"), kit.Assign(stuck, "Cut short")
		kit.Settle()
		patience, giveUp := context.WithCancel(kit.Ctx)
		defer giveUp()
		stopped := make(chan error, 1)
		go func() { stopped <- kit.Stop(patience) }()
		gate.Open()
		testenv.Equal(t, "the quick run", testenv.Must(kit.Runs.Wait(kit.Ctx, kit.RunsOf(quick)[0].ID))(t).Status, heartbeat.Succeeded)
		kit.WantStatus(drained.ID, issue.Done)
		testenv.Equal(t, "Stop has returned", len(stopped), 0)

		giveUp()
		testenv.AssertErrorIs(0, <-stopped)(t, context.Canceled)
		testenv.AssertSliceEqual(t, "runs", testenv.Map(kit.RunsOf(stuck), func(r heartbeat.Run) heartbeat.Status { return r.Status }), heartbeat.Interrupted, heartbeat.Queued)
		testenv.Check(t, kit.Start(kit.Ctx))
		kit.Settle()
		kit.WantStatus(cut.ID, issue.Done)
		testenv.Equal(t, "wake reason", kit.RunsOf(stuck)[1].WakeReason, heartbeat.ReasonResumed)
	})
}

func TestInTx(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		worker := kit.Hire("Worker", pt.Finish(""))
		for _, outcome := range []error{errors.New("changed my mind"), nil} {
			testenv.Equal(t, "InTx", kit.InTx(kit.Ctx, kit.Company.ID, func(ctx context.Context) error {
				d := issue.Draft{CompanyID: kit.Company.ID, Title: "Task", AssigneeID: worker.ID}
				first := testenv.Must(kit.Issues.Create(ctx, d))(t)
				_, err := kit.Issues.Wait(ctx, first.ID)
				testenv.AssertContains(t, err, "inside a transaction")
				d.BlockParent = true
				testenv.AssertErrorIs(kit.Issues.Create(ctx, d))(t, core.ErrInvalid)
				d.BlockParent, d.BlockedBy = false, []core.IssueID{first.ID}
				testenv.Must(kit.Issues.Create(ctx, d))(t)
				return outcome
			}), outcome)
		}
		kit.Settle()
		done := testenv.Must(kit.Issues.List(kit.Ctx, issue.Query{CompanyID: kit.Company.ID, Sort: issue.ByID}))(t)
		testenv.AssertSliceEqual(t, "issues", testenv.Map(done, func(s issue.Summary) string { return s.Identifier + " " + string(s.Status) }), "ACM-1 done", "ACM-2 done")
		testenv.Equal(t, "runs", len(kit.RunsOf(worker)), 2)
	})
}
