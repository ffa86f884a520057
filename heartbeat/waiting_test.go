package heartbeat_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/company/approval"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/issue"
	pt "github.com/paperclip/paperclip/papercliptest"
)

func TestCancelledBlockerWakesTheOwnerOnce(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		var s spy
		dev := kit.Hire("Dev", s.then(pt.Finish("")))
		one, two := kit.Create(issue.Draft{Title: "One"}), kit.Create(issue.Draft{Title: "Two"})
		is := kit.Create(issue.Draft{Title: "After both", AssigneeID: dev.ID, BlockedBy: []core.IssueID{one.ID, two.ID}})
		patchIssue(t, kit, one.ID, issue.Patch{Status: issue.Done})
		s.assertRequestCount(t, kit, 0)
		patchIssue(t, kit, two.ID, issue.Patch{Status: issue.Cancelled})
		causes := s.assertRequestCount(t, kit, 1)[0].Wake.Causes
		testenv.Equal(t, "note", causes[len(causes)-1].Note, "cancelled rather than done: "+two.Identifier)
		kit.WantStatus(is.ID, issue.Done)
	})
}

func TestKeyedRequestsMakeOneRecord(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		c, worker := kit.Company.ID, kit.Hire("Worker", pt.Finish(""))
		replies := make(chan [4]string, 5)
		send := func(ctx context.Context) {
			is, err1 := kit.Issues.Create(ctx, issue.Draft{CompanyID: c, Title: "Once", AssigneeID: worker.ID, IdempotencyKey: "k"})
			hire, err2 := kit.Agents.Hire(ctx, agent.Hire{CompanyID: c, Name: "New", IdempotencyKey: "k"})
			asked, err3 := kit.Approvals.Request(ctx, approval.Draft{CompanyID: c, Type: approval.General, IdempotencyKey: "k"})
			if err1 != nil || err2 != nil || err3 != nil {
				t.Error(err1, err2, err3)
				return
			}
			replies <- [4]string{is.ID.String(), hire.ID.String(), hire.Approval.ID.String(), asked.ID.String()}
		}
		lead := kit.Hire("Lead", func(turn *pt.Turn) error {
			var calls sync.WaitGroup
			for range 4 - turn.N { // three at once, and two in a later run
				calls.Go(func() { send(turn) })
			}
			calls.Wait()
			return nil
		})
		runAlone(t, kit, lead)
		runAlone(t, kit, lead)
		kit.Settle()
		testenv.Equal(t, "replies", len(replies), 5)
		for first := <-replies; len(replies) > 0; {
			testenv.Equal(t, "reply", <-replies, first)
		}
		testenv.Equal(t, "issues", len(testenv.Must(kit.Issues.List(kit.Ctx, issue.Query{CompanyID: c}))(t)), 1)
		testenv.Equal(t, "agents", len(testenv.Must(kit.Agents.List(kit.Ctx, agent.Query{CompanyID: c}))(t)), 3)
		testenv.Equal(t, "approvals", len(testenv.Must(kit.Approvals.List(kit.Ctx, approval.Query{CompanyID: c}))(t)), 2)
		testenv.AssertSliceEqual(t, "the assignee's runs", runStatuses(kit.RunsOf(worker)), heartbeat.Succeeded)
	})
}

func TestPauseHoldsByEveryRoute(t *testing.T) {
	for name, pause := range map[string]func(kit *pt.Kit, id core.AgentID, on bool) error{
		"agent": func(kit *pt.Kit, id core.AgentID, on bool) (err error) {
			if on {
				_, err = kit.Agents.Pause(kit.Ctx, id)
			} else {
				_, err = kit.Agents.Resume(kit.Ctx, id)
			}
			return err
		},
		"company": func(kit *pt.Kit, _ core.AgentID, on bool) error {
			status := map[bool]company.Status{true: company.Paused, false: company.Active}[on]
			_, err := kit.Companies.Update(kit.Ctx, kit.Company.ID, company.Patch{Status: &status})
			return err
		},
	} {
		t.Run(name, func(t *testing.T) {
			testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
				var s spy
				var lateWrite error
				finishLate := func(turn *pt.Turn) error {
					_ = pt.Hang()(turn)
					_, lateWrite = kit.Issues.Update(context.WithoutCancel(turn), turn.IssueID(), issue.Patch{Status: issue.Done})
					return nil
				}
				dev := kit.Hire("Dev", s.then(pt.InOrder(pt.Fail(adapter.Passing, "broke"), finishLate, finishIfHeld)))
				work := []issue.Issue{kit.Assign(dev, "To be retried")}
				s.assertRequestCount(t, kit, 1)
				work = append(work, kit.Assign(dev, "Running"))
				s.assertRequestCount(t, kit, 1)
				blocker := kit.Create(issue.Draft{Title: "Blocker"})
				work = append(work, kit.Assign(dev, "Queued"), kit.Create(issue.Draft{Title: "Blocked", AssigneeID: dev.ID, BlockedBy: []core.IssueID{blocker.ID}}))
				kit.Comment(work[1].ID, "Deferred behind the run.")

				testenv.Check(t, pause(kit, dev.ID, true))
				s.assertRequestCount(t, kit, 0)
				testenv.AssertErrorIs(0, lateWrite)(t, core.ErrUnauthenticated)
				work = append(work, kit.Assign(dev, "New"))
				patchIssue(t, kit, blocker.ID, issue.Patch{Status: issue.Done, Comment: "@Dev, look."})
				testenv.Must(kit.Runs.Wake(kit.Ctx, dev.ID, heartbeat.Request{}))(t)
				testenv.Must(kit.Agents.Update(kit.Ctx, dev.ID, agent.Patch{MonthlyBudget: new(1000 * core.Cent)}))(t)
				asked := testenv.Must(kit.Approvals.Request(kit.Ctx, approval.Draft{CompanyID: dev.CompanyID, Type: approval.General, RequestedBy: dev.ID}))(t)
				testenv.Must(kit.Approvals.Approve(kit.Ctx, asked.ID, approval.Decision{}))(t)
				kit.Restart()
				kit.Advance(32 * 24 * time.Hour)
				s.assertRequestCount(t, kit, 0)

				kit.Script(dev.ID, func(turn *pt.Turn) error {
					if !turn.Wake.CheckedOut {
						return nil
					}
					return pt.Finish("")(turn)
				})
				testenv.Check(t, pause(kit, dev.ID, false))
				kit.Settle()
				for _, is := range work {
					kit.WantStatus(is.ID, issue.Done)
				}
			})
		})
	}
}

func TestCancellingAnIssueStopsItsRunForGood(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		var s spy
		dev := kit.Hire("Dev", s.then(pt.Hang()))
		is := kit.Assign(dev, "Task")
		s.assertRequestCount(t, kit, 1)
		kit.Comment(is.ID, "Deferred behind the run.")
		patchIssue(t, kit, is.ID, issue.Patch{Status: issue.Cancelled})
		kit.Advance(48 * time.Hour)
		s.assertRequestCount(t, kit, 0)
		testenv.Equal(t, "why the run ended", kit.RunsOf(dev)[0].ErrorCode, heartbeat.IssueClosed)
		kit.WantStatus(is.ID, issue.Cancelled)
	})
}
