package heartbeat_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/issue"
	"github.com/paperclip/paperclip/papercliptest"
)

// forEachStoreWithFuncAgent hires an agent that is a function, on each store.
func forEachStoreWithFuncAgent(t *testing.T, d agent.Draft, work func(*papercliptest.Kit, *adapter.Request) (adapter.Result, error), test func(*testing.T, *papercliptest.Kit, agent.Agent)) {
	for _, name := range testenv.Stores() {
		t.Run(name, func(t *testing.T) {
			var kit *papercliptest.Kit
			f := adapter.Func("go", func(_ context.Context, req *adapter.Request) (adapter.Result, error) { return work(kit, req) })
			kit = papercliptest.New(t, &paperclip.Config{Store: testenv.Open(t, name), Adapters: []paperclip.Adapter{f}, CheckCommands: true})
			d.Name, d.AdapterType = "Worker", "go"
			test(t, kit, kit.HireDraft(d, nil))
		})
	}
}

func TestAResultsUsageIsBookedAndBinds(t *testing.T) {
	forEachStoreWithFuncAgent(t, agent.Draft{MonthlyBudget: 3 * core.Dollar}, func(_ *papercliptest.Kit, req *adapter.Request) (_ adapter.Result, err error) {
		if req.Wake.Issue.Title == "Fails" {
			err = adapter.Fail(adapter.Login, "no login")
		}
		return adapter.Result{Summary: "Done.", Done: true, Usage: []adapter.Usage{{Model: "m", Cost: new(2 * core.Dollar)}}}, err
	}, func(t *testing.T, kit *papercliptest.Kit, a agent.Agent) {
		var tasks []issue.Issue
		for _, title := range []string{"Fails", "Passes the limit", "Waits"} {
			tasks = append(tasks, kit.Assign(a, title))
			kit.Settle()
		}
		kit.WantStatus(tasks[0].ID, issue.InProgress)
		kit.WantStatus(tasks[1].ID, issue.Done)
		kit.WantStatus(tasks[2].ID, issue.Todo)
		testenv.Equal(t, "spent", testenv.Must(kit.Dashboard(kit.Ctx, kit.Company.ID))(t).Account.Monthly.Spend, 4*core.Dollar)
	})
}

func TestACheckThatComesDuringARunIsNotSkipped(t *testing.T) {
	testenv.NeedShell(t)
	forEachStoreWithFuncAgent(t, agent.Draft{}, func(kit *papercliptest.Kit, req *adapter.Request) (adapter.Result, error) {
		if req.Wake.Reason != "issue_assigned" {
			return adapter.Result{}, errors.New("not yet")
		}
		_, err := kit.Issues.Update(kit.Ctx, req.Wake.Issue.ID, issue.Patch{Policy: &issue.Policy{Check: issue.Check{Command: "false"}}})
		return adapter.Result{Summary: "Done.", Done: true}, err
	}, func(t *testing.T, kit *papercliptest.Kit, a agent.Agent) {
		task := kit.Assign(a, "Ship it")
		kit.Settle()
		kit.WantStatus(task.ID, issue.InProgress)
		var log strings.Builder
		for e, err := range kit.Runs.Log(kit.Ctx, kit.RunsOf(a)[0].ID) {
			testenv.Check(t, err)
			log.WriteString(e.Text)
		}
		testenv.AssertContains(t, log.String(), "not marked done: it was given a completion check")
	})
}

func TestAnIdleNodeStartsRunsInTheCommitThatQueuesThem(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *papercliptest.Kit) {
		first, second, third := kit.Hire("First", papercliptest.Hang()), kit.Hire("Second", papercliptest.Hang()), kit.Hire("Third", papercliptest.Hang())
		for _, agents := range [][]agent.Agent{{first}, {second, third}} {
			kit.Settle()
			testenv.Check(t, kit.InTx(kit.Ctx, kit.Company.ID, func(ctx context.Context) error {
				for _, a := range agents {
					testenv.Must(kit.Issues.Create(ctx, issue.Draft{CompanyID: a.CompanyID, Title: "Task", AssigneeID: a.ID}))(t)
				}
				return nil
			}))
			for _, a := range agents {
				testenv.Equal(t, "the status of "+a.Name, testenv.Must(kit.Agents.Get(kit.Ctx, a.ID))(t).Status, agent.Running)
			}
		}
	})
}
