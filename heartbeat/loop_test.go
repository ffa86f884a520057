package heartbeat_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/issue"
	pt "github.com/paperclip/paperclip/papercliptest"
)

// listAuditEvents returns a company's audit entries of one action, newest first.
func listAuditEvents(t *testing.T, kit *pt.Kit, entity fmt.Stringer, action string) (found []core.Event) {
	t.Helper()
	for _, e := range testenv.Must(kit.Activity.List(kit.Ctx, core.EventQuery{CompanyID: kit.Company.ID, EntityID: entity.String(), Limit: core.MaxPage}))(t) {
		if e.Action == action {
			found = append(found, e)
		}
	}
	return found
}

func assertEscalated(t *testing.T, kit *pt.Kit, is issue.Issue, to issue.Escalation, why heartbeat.Code, times int) {
	t.Helper()
	kit.Settle()
	is = kit.Issue(is.ID)
	testenv.AssertSliceEqual(t, "escalation", []any{is.Escalation, is.EscalationReason, len(listAuditEvents(t, kit, is.ID, "issue.escalated"))}, []any{to, string(why), times}...)
}

func reportingTo(manager agent.Agent) agent.Draft {
	return agent.Draft{Name: "Worker", ReportsTo: manager.ID}
}

func reviseDocument(turn *pt.Turn) error {
	_, err := turn.Engine.Issues.PutDocument(turn, turn.IssueID(), issue.DocumentDraft{Name: fmt.Sprint("notes-", turn.N)})
	return err
}

func TestMutualMentionsStop(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		kit.Hire("Ann", pt.Say("Over to @Bo."))
		kit.Hire("Bo", pt.Say("Over to @Ann."))
		for _, status := range []issue.Status{issue.Backlog, issue.Done} {
			is := kit.Create(issue.Draft{Title: "Task", Status: status})
			for round := 1; round <= 2; round++ {
				kit.Comment(is.ID, "@Ann, go.")
				kit.Advance(24 * time.Hour)
				assertEscalated(t, kit, is, issue.ToBoard, heartbeat.NoProgress, round)
				ran := testenv.Must(kit.Runs.List(kit.Ctx, heartbeat.Query{CompanyID: is.CompanyID, Issues: []core.IssueID{is.ID}, Statuses: []heartbeat.Status{heartbeat.Succeeded}}))(t)
				testenv.Equal(t, "runs", len(ran), round*heartbeat.MaxRunsWithoutProgress)
			}
		}
	})
}

func TestRerunsStopAtOneCap(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		fail := pt.Fail(adapter.Passing, "broke")
		for name, script := range map[string]pt.Script{
			"clean exits": nil, "failures among them": pt.InOrder(nil, fail, nil, fail, fail, nil), "filler": pt.Say("Working on it."),
			"status flips": pt.Steps(pt.Update(issue.Patch{Status: issue.Todo}), pt.Update(issue.Patch{Status: issue.InProgress})),
			"put down":     pt.Update(issue.Patch{Status: issue.Todo}),
		} {
			worker := kit.Hire(name, script)
			is := kit.Assign(worker, name)
			for _, d := range []time.Duration{time.Second, 5 * time.Second, 24 * time.Hour, time.Hour} {
				kit.Advance(d)
				kit.Restart()
			}
			assertEscalated(t, kit, is, issue.ToBoard, heartbeat.TooManyReruns, 1)
			testenv.Equal(t, "runs with "+name, len(kit.RunsOf(worker)), 1+heartbeat.MaxReruns)
			testenv.AssertContains(t, commentBodies(kit.Thread(is.ID)), "five times without progress", "The board should")
		}
	})
}

func TestFailingManagerMakesNoRecoveryIssue(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		fail := pt.Fail(adapter.Passing, "broke")
		ceo := kit.Hire("CEO", fail)
		manager := kit.HireDraft(reportingTo(ceo), fail)
		worker := kit.HireDraft(reportingTo(manager), fail)
		is := kit.Assign(worker, "Task")
		kit.Advance(48 * time.Hour)
		assertEscalated(t, kit, is, issue.ToBoard, heartbeat.RetriesExhausted, 2)
		testenv.AssertSliceEqual(t, "runs", []int{len(kit.RunsOf(worker)), len(kit.RunsOf(manager)), len(kit.RunsOf(ceo))}, 4, 1, 0)
		testenv.Equal(t, "issues", len(testenv.Must(kit.Issues.List(kit.Ctx, issue.Query{CompanyID: is.CompanyID}))(t)), 1)
	})
}

func TestWhatCountsAsProgress(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		child := func(turn *pt.Turn) error {
			_, err := turn.Engine.Issues.Create(turn, issue.Draft{ParentID: turn.IssueID(), Title: "Child", Status: issue.Done})
			return err
		}
		product := func(turn *pt.Turn) error {
			_, err := turn.Engine.Issues.AddWorkProduct(turn, turn.IssueID(), issue.WorkProductDraft{Type: "commit", Provider: "git", Title: "Work"})
			return err
		}
		person := func(turn *pt.Turn) error {
			_, err := turn.Engine.Issues.Update(kit.Ctx, turn.IssueID(), issue.Patch{Priority: issue.High})
			return err
		}
		for name, progress := range map[string]pt.Script{"document": reviseDocument, "child": child, "work product": product, "person": person} {
			worker := kit.Hire(name, pt.InOrder(nil, nil, progress, nil))
			assertEscalated(t, kit, kit.Assign(worker, name), issue.ToBoard, heartbeat.TooManyReruns, 1)
			testenv.Equal(t, "runs with a "+name, len(kit.RunsOf(worker)), 3+heartbeat.MaxReruns)
		}
	})
}

func TestPassedStageAndClosedChildAreProgress(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		stage := func(script pt.Script) issue.Stage {
			return issue.Stage{Type: "review", Participants: []issue.Party{{AgentID: kit.Hire("Reviewer", script).ID}}}
		}
		worker := kit.Hire("Worker", pt.InOrder(nil, nil, pt.Finish("Ready.")))
		reviewed := kit.Create(issue.Draft{Title: "Task", AssigneeID: worker.ID, Policy: &issue.Policy{Stages: []issue.Stage{stage(pt.Finish("Good.")), stage(pt.Hang())}}})
		kit.Settle()
		effort := kit.Issue(reviewed.ID).Effort
		testenv.AssertSliceEqual(t, "reruns, runs and unattended runs", []int{effort.Reruns, effort.Runs, effort.Unattended}, 0, 1, 5)

		helper, asHelper := testenv.Poller(kit, agent.Draft{Name: "Helper"})
		lead := kit.Hire("Lead", pt.InOrder(pt.Delegate(helper.ID, "Child"), nil, pt.Hang()))
		parent := kit.Assign(lead, "Parent")
		kit.Settle()
		testenv.Must(kit.Runs.Wake(testenv.As(lead), lead.ID, heartbeat.Request{IssueID: parent.ID}))(t)
		kit.Settle()
		testenv.Equal(t, "runs while the child is open", kit.Issue(parent.ID).Effort.Runs, 1)
		child := testenv.Must(kit.Issues.List(kit.Ctx, issue.Query{CompanyID: parent.CompanyID, ParentID: parent.ID}))(t)[0]
		testenv.Must(kit.Issues.Update(asHelper, child.ID, issue.Patch{Status: issue.Done}))(t)
		kit.Settle()
		effort = kit.Issue(parent.ID).Effort
		testenv.AssertSliceEqual(t, "runs and unattended runs", []int{effort.Runs, effort.Unattended}, 1, 3)
	})
}

func TestChangedFilesAreProgress(t *testing.T) {
	testenv.EachWith(t, withProcesses(), func(t *testing.T, kit *pt.Kit) {
		worker := kit.HireDraft(newShellDraft(t, `mkdir -p .git; echo . >>.git/log; if [ ! -e a ]; then : >a; elif [ ! -s a ]; then echo . >a; fi`), nil)
		assertEscalated(t, kit, kit.Assign(worker, "Task"), issue.ToBoard, heartbeat.TooManyReruns, 1)
		runs := testenv.Map(kit.RunsOf(worker), func(r heartbeat.Run) heartbeat.Liveness { return r.Liveness })
		testenv.Equal(t, "runs", len(runs), 2+heartbeat.MaxReruns)
		testenv.AssertSliceEqual(t, "liveness", runs[:3], heartbeat.LivenessAdvanced, heartbeat.LivenessAdvanced, heartbeat.LivenessEmpty)
	})
}

func TestEndlessProgressWaitsForAPerson(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		worker := kit.HireDraft(reportingTo(kit.Hire("Manager", nil)), reviseDocument)
		is := kit.Assign(worker, "Task")
		assertEscalated(t, kit, is, issue.ToBoard, heartbeat.TooLongUnattended, 1)
		testenv.Equal(t, "runs that ended", len(testenv.Must(kit.Runs.List(kit.Ctx, heartbeat.Query{
			CompanyID: is.CompanyID, Statuses: []heartbeat.Status{heartbeat.Succeeded},
		}))(t)), heartbeat.MaxUnattendedRuns)
		kit.Script(worker.ID, pt.Finish(""))
		kit.Comment(is.ID, "Wrap it up.")
		assertEscalated(t, kit, is, "", "", 1)
		kit.WantStatus(is.ID, issue.Done)
	})
}

func TestWhatAManagerMakesOfAnEscalation(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		able := kit.Hire("Able", pt.Finish(""))
		heeds := func(turn *pt.Turn) error {
			if len(turn.Wake.Comments) > 0 {
				return pt.Finish("")(turn)
			}
			return nil
		}
		for name, c := range map[string]struct {
			manager, worker pt.Script
			rescued         bool
		}{
			"closes": {pt.Finish("Good enough."), nil, true}, "reassigns": {pt.Update(issue.Patch{AssigneeID: &able.ID}), nil, true},
			"advises": {pt.Say("Try this."), heeds, true}, "advises in vain": {pt.Say("Try this."), nil, false}, "does nothing": {nil, nil, false},
		} {
			var seen spy
			manager := kit.HireDraft(agent.Draft{Name: name, Permissions: agent.PermissionsPatch{CanAssignTasks: new(true)}}, seen.then(c.manager))
			is := kit.Assign(kit.HireDraft(reportingTo(manager), c.worker), name)
			kit.Advance(2 * time.Hour)
			testenv.AssertContains(t, seen.assertRequestCount(t, kit, 1)[0].Prompt, heartbeat.ReasonEscalated, "five times", "Decide what becomes of it")
			if !c.rescued {
				assertEscalated(t, kit, is, issue.ToBoard, heartbeat.TooManyReruns, 2)
				patchIssue(t, kit, is.ID, issue.Patch{AssigneeID: &able.ID})
			}
			kit.Settle()
			kit.WantStatus(is.ID, issue.Done)
			testenv.Equal(t, "escalation after the manager "+name, kit.Issue(is.ID).Escalation, "")
		}
	})
}

func TestEscalationPassesManagersWhoCannotRun(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		busy := kit.HireDraft(agent.Draft{Name: "Busy", AdapterConfig: adapter.JSON(adapter.Common{TimeoutSec: 9000})}, pt.Steps(pt.Sleep(61*time.Minute), pt.Finish("")))
		kit.Assign(busy, "Long")
		paused := kit.HireDraft(reportingTo(busy), nil)
		testenv.Must(kit.Agents.Pause(kit.Ctx, paused.ID))(t)
		is := kit.Assign(kit.HireDraft(reportingTo(paused), returnSummary("All done, trust me.")), "Task")
		assertEscalated(t, kit, is, issue.ToManager, heartbeat.NoEvidence, 1)
		testenv.Equal(t, "mover", testenv.Must(kit.Runs.ExplainIssue(kit.Ctx, is.ID))(t).Mover, heartbeat.ByManager)
		kit.Advance(62 * time.Minute)
		assertEscalated(t, kit, is, issue.ToBoard, heartbeat.NoEvidence, 2)
		testenv.AssertSliceEqual(t, "the manager's runs", runStatuses(kit.RunsOf(busy)), heartbeat.Succeeded, heartbeat.Cancelled)
	})
}

func TestFixingALoginEndsItsEscalation(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		worker := kit.HireDraft(reportingTo(kit.Hire("Manager", nil)), pt.InOrder(pt.Fail(adapter.Login, "bad key"), pt.Finish("")))
		is := kit.Assign(worker, "Task")
		assertEscalated(t, kit, is, issue.ToBoard, heartbeat.Code(adapter.Login), 1)
		testenv.Must(kit.Agents.Update(kit.Ctx, worker.ID, agent.Patch{AdapterConfig: []byte(`{"account":"other"}`)}))(t)
		kit.Settle()
		kit.WantStatus(is.ID, issue.Done)
	})
}

func TestOnlyAPersonUndoesAPersonsCancel(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		ceo, asCEO := testenv.Poller(kit, agent.Draft{Name: "CEO", Role: agent.CEO})
		worker := kit.HireDraft(reportingTo(ceo), pt.InOrder(pt.Hang(), finishIfHeld))
		other := kit.Hire("Other", finishIfHeld)
		is := kit.Assign(worker, "Task")
		kit.Settle()
		testenv.Must(kit.Runs.Cancel(kit.Ctx, kit.RunsOf(worker)[0].ID))(t)
		testenv.Must(kit.Issues.Comment(asCEO, is.ID, issue.CommentDraft{Body: "Go on, @Worker."}))(t)
		testenv.Must(kit.Issues.PutDocument(asCEO, is.ID, issue.DocumentDraft{Name: "plan"}))(t)
		kit.Settle()
		testenv.Must(kit.Issues.Update(asCEO, is.ID, issue.Patch{AssigneeID: &other.ID}))(t)
		kit.Restart()
		kit.Advance(48 * time.Hour)
		assertEscalated(t, kit, is, issue.ToBoard, heartbeat.CancelledByPerson, 1)
		kit.WantStatus(is.ID, issue.InProgress)
		kit.Comment(is.ID, "Go on.")
		kit.Settle()
		kit.WantStatus(is.ID, issue.Done)
	})
}

func TestDelegationWithoutParentsStops(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		var refusal error
		worker := kit.Hire("Worker", func(turn *pt.Turn) error {
			_, refusal = turn.Engine.Issues.Create(turn, issue.Draft{CompanyID: turn.CompanyID, Title: "Next", AssigneeID: turn.Agent.ID})
			return pt.Finish("")(turn)
		})
		kit.Assign(worker, "First")
		kit.Settle()
		testenv.Equal(t, "runs", len(kit.RunsOf(worker)), 1+issue.MaxDepth)
		testenv.AssertContains(t, testenv.AssertErrorIs(0, refusal)(t, core.ErrRule), "delegation stops")
	})
}

func TestLiveness(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		tool := func(turn *pt.Turn) error {
			turn.Report.ToolCall(adapter.ToolCall{Name: "grep"})
			return nil
		}
		for want, scripts := range map[heartbeat.Liveness][]pt.Script{
			heartbeat.LivenessFailed:        {pt.Steps(reviseDocument, pt.Fail(adapter.Passing, "broke"))},
			heartbeat.LivenessCompleted:     {pt.Finish("")},
			heartbeat.LivenessBlocked:       {pt.Update(issue.Patch{Status: issue.Blocked, UnblockDescriptor: []byte(`{"need":"a key"}`)})},
			heartbeat.LivenessAdvanced:      {reviseDocument, tool},
			heartbeat.LivenessNeedsFollowup: {returnSummary("Done! I am blocked."), writeOutput(adapter.Stdout, "I will now fix it.")},
			heartbeat.LivenessEmpty:         {nil, writeOutput(adapter.Stderr, "a warning")},
		} {
			for _, script := range scripts {
				worker := kit.Hire("Worker", pt.InOrder(script, pt.Finish("")))
				kit.Assign(worker, "Task")
				kit.Settle()
				testenv.Equal(t, "liveness", kit.RunsOf(worker)[0].Liveness, want)
			}
		}
	})
}

func TestIdleCheckoutExpires(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		worker, asWorker := testenv.Poller(kit, agent.Draft{Name: "Worker"})
		is := kit.Assign(worker, "Task")
		testenv.Must(kit.Issues.Checkout(asWorker, is.ID, issue.Claim{}))(t)
		kit.Advance(59 * time.Minute)
		testenv.Must(kit.Issues.Comment(asWorker, is.ID, issue.CommentDraft{Body: "Still here."}))(t)
		kit.Advance(59 * time.Minute)
		kit.Comment(is.ID, "Are you?")
		testenv.Equal(t, "expires in", testenv.Must(kit.Runs.ExplainIssue(kit.Ctx, is.ID))(t).Until.Sub(kit.Clock.Now()), time.Minute)
		kit.WantStatus(is.ID, issue.InProgress)
		kit.Advance(time.Minute)
		kit.WantStatus(is.ID, issue.Todo)
		testenv.Equal(t, "checked out", kit.Issue(is.ID).CheckedOut(), false)
	})
}

func TestStrandedWorkIsFound(t *testing.T) {
	for _, name := range testenv.Stores() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			db := testenv.Open(t, name)
			kit := pt.New(t, &paperclip.Config{Store: db})
			worker := kit.Hire("Worker", pt.Finish(""))
			for _, search := range []func(){kit.Restart, func() { kit.Advance(24 * time.Hour) }} {
				is := kit.Create(issue.Draft{Title: "Task", AssigneeID: worker.ID, Status: issue.Backlog})
				kit.Settle()
				is.Status = issue.InProgress // behind the engine's back, so that nobody is woken
				testenv.Check(t, db.Update(t.Context(), is.CompanyID, func(ctx context.Context) error {
					db.Issues().Put(ctx, is)
					return nil
				}))
				testenv.Equal(t, "code", testenv.Must(kit.Runs.ExplainIssue(kit.Ctx, is.ID))(t).Code, heartbeat.Stranded)
				search()
				kit.Settle()
				kit.WantStatus(is.ID, issue.Done)
			}
		})
	}
}

func TestResultDone(t *testing.T) {
	done := adapter.Func("done", func(_ context.Context, req *adapter.Request) (adapter.Result, error) {
		if req.Wake.Issue.Title == "Fails" {
			return adapter.Result{Done: true}, adapter.Fail(adapter.Login, "bad key")
		}
		return adapter.Result{Summary: "By " + req.Agent.Name, Done: true}, nil
	})
	check := func(_ context.Context, is issue.Issue) error {
		if is.Title == "Unfit" {
			return core.Errorf(core.ErrRule, "the tests fail")
		}
		return nil
	}
	testenv.EachWith(t, paperclip.Config{Adapters: []paperclip.Adapter{done}, CheckCompletion: check}, func(t *testing.T, kit *pt.Kit) {
		dev, qa := kit.HireDraft(agent.Draft{Name: "Dev", AdapterType: "done"}, nil), kit.HireDraft(agent.Draft{Name: "QA", AdapterType: "done"}, nil)
		reviewed := kit.Create(issue.Draft{Title: "Task", AssigneeID: dev.ID, Policy: &issue.Policy{Stages: []issue.Stage{{Type: "review", Participants: []issue.Party{{AgentID: qa.ID}}}}}})
		asked := kit.Create(issue.Draft{Title: "Only a question"})
		kit.Comment(asked.ID, "@Dev?")
		assertEscalated(t, kit, kit.Assign(dev, "Fails"), issue.ToBoard, heartbeat.Code(adapter.Login), 1)
		assertEscalated(t, kit, kit.Assign(dev, "Unfit"), issue.ToBoard, heartbeat.TooManyReruns, 1)
		kit.WantStatus(asked.ID, issue.Backlog)
		kit.WantStatus(reviewed.ID, issue.Done)
		testenv.AssertSliceEqual(t, "thread", commentBodies(kit.Thread(reviewed.ID)), "By Dev", "By QA")
	})
}
