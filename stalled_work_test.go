package paperclip_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/company/approval"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/issue"
	pt "github.com/paperclip/paperclip/papercliptest"
)

func TestChildInTheBacklogIsExplainedAndListedAsSuch(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		gate := pt.NewGate()
		dev := kit.Hire("Dev", pt.Steps(gate.Wait, pt.Finish("")))
		lead, _ := testenv.Poller(kit, agent.Draft{Name: "Lead"})
		parent := kit.Assign(lead, "Parent")
		first := kit.Create(issue.Draft{Title: "First", ParentID: parent.ID, AssigneeID: dev.ID})
		second := kit.Create(issue.Draft{Title: "Second", ParentID: parent.ID, AssigneeID: dev.ID, Status: issue.Backlog, BlockedBy: []core.IssueID{first.ID}})
		kit.Create(issue.Draft{Title: "Idea", Priority: issue.Critical})
		testenv.AssertSliceEqual(t, "actions", listActions(t, kit), "Second: move_to_todo", "Idea: assign")
		testenv.Equal(t, "code", testenv.Must(kit.Runs.ExplainIssue(kit.Ctx, second.ID))(t).Code, heartbeat.IssueParked)
		testenv.AssertContains(t, testenv.Must(kit.Runs.ExplainIssue(kit.Ctx, parent.ID))(t).Advice, second.Identifier+" is in the backlog")

		testenv.Must(kit.Issues.Update(kit.Ctx, second.ID, issue.Patch{Status: issue.Todo}))(t)
		testenv.Equal(t, "code", testenv.Must(kit.Runs.ExplainIssue(kit.Ctx, second.ID))(t).Code, heartbeat.IssueBlocked)
		gate.Open()
		kit.Settle()
		kit.WantStatus(second.ID, issue.Done)
	})
}

func TestActionItemsFindWhatAnIssuesOwnRowDoesNotShow(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		busy, paused := kit.Hire("Busy", pt.Hang()), kit.Hire("Paused", nil)
		poller, _ := testenv.Poller(kit, agent.Draft{Name: "Poller"})
		testenv.Must(kit.Agents.Pause(kit.Ctx, paused.ID))(t)
		running := kit.Assign(busy, "Running")
		kit.Settle()
		kit.Assign(busy, "Queued")
		for range 5 { // candidates that are no action items, and fill the first batch
			kit.Create(issue.Draft{Title: "Blocked", Priority: issue.Critical, Status: issue.Blocked, AssigneeID: busy.ID, BlockedBy: []core.IssueID{running.ID}})
		}
		kit.Assign(paused, "Of a paused agent")
		held := kit.Assign(busy, "Held")
		kit.Create(issue.Draft{Title: "Below a hold", ParentID: held.ID, AssigneeID: busy.ID})
		testenv.Must(kit.Issues.PlaceHold(kit.Ctx, held.ID, issue.HoldDraft{Mode: issue.PauseTree}))(t)
		asked := kit.Assign(poller, "Awaits an approval")
		testenv.Must(kit.Approvals.Request(kit.Ctx, approval.Draft{CompanyID: kit.Company.ID, Type: approval.General, Issues: []core.IssueID{asked.ID}}))(t)
		hidden := kit.Create(issue.Draft{Title: "Hidden", AssigneeUserID: pt.Board})
		testenv.Must(kit.Issues.Update(kit.Ctx, hidden.ID, issue.Patch{HiddenAt: new(kit.Clock.Now())}))(t)
		kit.Create(issue.Draft{CompanyID: testenv.Company(t, kit, "Bolt").ID, Title: "Of another company"})
		kit.Settle()

		var actions []string
		for q := (heartbeat.ActionQuery{CompanyID: kit.Company.ID, Limit: 2}); ; {
			page := testenv.Must(kit.Runs.ActionItems(kit.Ctx, q))(t)
			if len(page) == 0 {
				break
			}
			for _, item := range page {
				actions, q.After = append(actions, item.Issue.Title+": "+string(item.Action)), item.Issue.ID
			}
		}
		testenv.AssertSliceEqual(t, "actions", actions,
			"Hidden: complete", "Awaits an approval: answer", "Below a hold: release_hold", "Held: release_hold", "Of a paused agent: resume_agent")
	})
}

func TestDigestSaysWhenItsActionsAreNotAll(t *testing.T) {
	kit := pt.New(t, nil)
	for i := range 50 {
		kit.Create(issue.Draft{Title: fmt.Sprint("Idea ", i), Priority: issue.Critical})
	}
	testenv.Equal(t, "more actions", testenv.Must(kit.Runs.Digest(kit.Ctx, kit.Company.ID, time.Time{}))(t).MoreActions, false)
	kit.Create(issue.Draft{Title: "Sign", AssigneeUserID: pt.Board})
	digest := testenv.Must(kit.Runs.Digest(kit.Ctx, kit.Company.ID, time.Time{}))(t)
	testenv.AssertSliceEqual(t, "the digest", []any{digest.MoreActions, len(digest.Yours), digest.Yours[0].Title}, []any{true, 50, "Sign"}...)
}

func TestIssueThatGainsABlockerDuringItsRunResumesInsteadOfClosing(t *testing.T) {
	for _, c := range []struct {
		name               string
		byResult, reviewed bool
		onTimer            bool
	}{{name: "own call"}, {name: "result", byResult: true}, {name: "submission", reviewed: true}, {name: "timer", byResult: true, onTimer: true}} {
		t.Run(c.name, func(t *testing.T) {
			var kit *pt.Kit
			var blocker issue.Issue
			runCount := 0
			kit = pt.New(t, &paperclip.Config{Adapters: []paperclip.Adapter{adapter.Func("worker", func(ctx context.Context, req *adapter.Request) (adapter.Result, error) {
				runCount++
				if runCount == 1 {
					if _, err := kit.Issues.Update(kit.Ctx, req.Wake.Issue.ID, issue.Patch{BlockedBy: &[]core.IssueID{blocker.ID}}); err != nil {
						t.Error(err)
					}
				}
				if c.byResult {
					return adapter.Result{Done: true}, nil
				}
				_, err := kit.Issues.Update(ctx, req.Wake.Issue.ID, approveReview)
				if _, blocked := errors.AsType[*issue.BlockedError](err); blocked != (runCount == 1) {
					t.Errorf("run %d: marking the issue done returned %v", runCount, err)
				}
				return adapter.Result{}, nil
			})}})
			blocker = kit.Create(issue.Draft{Title: "Blocker", AssigneeUserID: pt.Board})
			hire := agent.Draft{Name: "Dev", AdapterType: "worker"}
			if c.onTimer {
				hire.Runtime.Heartbeat = agent.HeartbeatPatch{WakeOnDemand: new(false), Enabled: new(true), IntervalSec: new(3600)}
			}
			draft, expected := issue.Draft{Title: "Build", AssigneeID: kit.HireDraft(hire, nil).ID}, issue.Done
			if c.reviewed {
				draft.Policy, expected = newReviewPolicy(issue.Party{UserID: pt.Board}), issue.InReview
			}
			is := kit.Create(draft)
			kit.Advance(2 * time.Hour)
			kit.WantStatus(is.ID, issue.Blocked)
			testenv.Must(kit.Issues.Update(kit.Ctx, blocker.ID, issue.Patch{Status: issue.Done}))(t)
			kit.Advance(2 * time.Hour)
			kit.WantStatus(is.ID, expected)
			testenv.Equal(t, "runs", runCount, 2)
		})
	}
}

func TestCompletionCheckNeverRunsInsideATransaction(t *testing.T) {
	for _, name := range testenv.Stores() {
		t.Run(name, func(t *testing.T) {
			checkCount := 0
			kit := pt.New(t, &paperclip.Config{Store: testenv.Open(t, name), CheckCompletion: func(context.Context, issue.Issue) error {
				checkCount++
				return nil
			}})
			is := kit.Create(issue.Draft{Title: "Build", AssigneeUserID: pt.Board})
			testenv.Check(t, kit.InTx(kit.Ctx, kit.Company.ID, func(ctx context.Context) error {
				testenv.AssertContains(t, testenv.AssertErrorIs(kit.Issues.Update(ctx, is.ID, approveReview))(t, core.ErrRule), "outside InTx or Join")
				return nil
			}))
			kit.WantStatus(is.ID, issue.Todo)
			testenv.Equal(t, "checks", checkCount, 0)
			testenv.Equal(t, "status", testenv.Must(kit.Issues.Update(kit.Ctx, is.ID, approveReview))(t).Status, issue.Done)
			testenv.Equal(t, "checks", checkCount, 1)
		})
	}
}

func TestReadsReturnWhileAWriterHoldsTheCompanysLock(t *testing.T) {
	for _, name := range []string{"sqlite", "postgres"} { // the memory store has one connection
		t.Run(name, func(t *testing.T) {
			kit := pt.New(t, &paperclip.Config{Store: testenv.Open(t, name)})
			dev := kit.Hire("Dev", nil)
			testenv.Must(kit.Agents.Pause(kit.Ctx, dev.ID))(t)
			is := kit.Assign(dev, "Build")
			kit.Settle()
			ctx, cancel := context.WithTimeout(kit.Ctx, time.Minute) // ends a read that waits for the lock
			defer cancel()
			testenv.Check(t, kit.InTx(kit.Ctx, kit.Company.ID, func(context.Context) error {
				testenv.Equal(t, "the issue's code", testenv.Must(kit.Runs.ExplainIssue(ctx, is.ID))(t).Code, heartbeat.AgentPaused)
				testenv.Equal(t, "the agent's code", testenv.Must(kit.Runs.ExplainAgent(ctx, dev.ID))(t).Code, heartbeat.AgentPaused)
				testenv.Equal(t, "actions", len(testenv.Must(kit.Runs.Digest(ctx, kit.Company.ID, time.Time{}))(t).Actions), 1)
				testenv.Equal(t, "secrets", len(testenv.Must(kit.Agents.Secrets(ctx, dev.ID))(t)), 0)
				_, err := kit.Issues.PreviewHold(ctx, is.ID, issue.CancelTree)
				return err
			}))
		})
	}
}
