package paperclip_test

import (
	"testing"
	"time"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/company/approval"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/heartbeat/routine"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/issue"
	pt "github.com/paperclip/paperclip/papercliptest"
)

var approveReview = issue.Patch{Status: issue.Done, Comment: "Good."}

func newReviewPolicy(participants ...issue.Party) *issue.Policy {
	return &issue.Policy{Stages: []issue.Stage{{Type: "review", Participants: participants}}}
}

// listActions returns the title and the action of each issue that waits for a person.
func listActions(t *testing.T, kit *pt.Kit) []string {
	t.Helper()
	kit.Settle()
	digest := testenv.Must(kit.Runs.Digest(kit.Ctx, kit.Company.ID, time.Time{}))(t)
	return testenv.Map(digest.Actions, func(item heartbeat.ActionItem) string { return item.Issue.Title + ": " + string(item.Action) })
}

func TestTerminatedAgentsWorkGoesToItsNearestManagerThatCanRun(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		ceo := kit.Hire("CEO", pt.Finish("Taken over."))
		lead := kit.HireDraft(agent.Draft{Name: "Lead", ReportsTo: ceo.ID}, nil)
		dev := kit.HireDraft(agent.Draft{Name: "Dev", ReportsTo: lead.ID}, pt.Hang())
		testenv.Must(kit.Agents.Pause(kit.Ctx, lead.ID))(t)
		running, queued := kit.Assign(dev, "Running"), kit.Assign(dev, "Queued")
		reviewed := kit.Create(issue.Draft{Title: "Reviewed by the successor", AssigneeID: dev.ID, Policy: newReviewPolicy(issue.Party{AgentID: ceo.ID})})
		draft := routine.Draft{CompanyID: kit.Company.ID, Title: "Report"}
		r := testenv.Must(kit.Routines.Create(testenv.As(dev), draft))(t)
		kit.Settle()
		testenv.Must(kit.Agents.Terminate(kit.Ctx, dev.ID))(t)

		testenv.AssertSliceEqual(t, "actions", listActions(t, kit), reviewed.Title+": review")
		for _, is := range []issue.Issue{running, queued} {
			kit.WantStatus(is.ID, issue.Done)
			testenv.Equal(t, "first comment", kit.Thread(is.ID)[0].Body, "Dev was terminated. This issue passes to CEO.")
		}
		r = testenv.Must(kit.Routines.Get(kit.Ctx, r.ID))(t)
		testenv.AssertSliceEqual(t, "the routine", []any{r.Status, r.AssigneeID, r.AuthorID}, []any{routine.Active, ceo.ID, ceo.ID}...)
		firing := testenv.Must(kit.Routines.Fire(kit.Ctx, r.ID, routine.Request{}))(t)
		kit.Settle()
		kit.WantStatus(firing.IssueID, issue.Done)
	})
}

func TestDeletedAgentsWorkGoesToTheBoardWithoutAManager(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		dev := kit.Hire("Dev", pt.Fail(adapter.Login, "bad key"))
		escalated := kit.Assign(dev, "Escalated")
		kit.Settle()
		testenv.Must(kit.Agents.Pause(kit.Ctx, dev.ID))(t)
		kit.Assign(dev, "Queued")
		r := testenv.Must(kit.Routines.Create(kit.Ctx, routine.Draft{CompanyID: kit.Company.ID, Title: "Report", AssigneeID: dev.ID}))(t)
		testenv.Check(t, kit.Agents.Delete(kit.Ctx, dev.ID))

		testenv.AssertSliceEqual(t, "actions", listActions(t, kit), "Escalated: comment", "Reassign the paused routine: Report: complete", "Queued: assign")
		testenv.Equal(t, "escalation", kit.Issue(escalated.ID).Escalation, issue.ToBoard)
		testenv.Must(kit.Routines.Update(kit.Ctx, r.ID, routine.Patch{AssigneeID: new(kit.Hire("New", nil).ID), Status: new(routine.Active)}))(t)
		testenv.AssertSliceEqual(t, "actions", listActions(t, kit), "Escalated: comment", "Queued: assign")
	})
}

func TestDeletionHandsOverMoreIssuesThanOneTransactionApplies(t *testing.T) {
	kit := pt.New(t, nil)
	lead := kit.Hire("Lead", nil)
	dev := kit.HireDraft(agent.Draft{Name: "Dev", ReportsTo: lead.ID}, nil)
	const issueCount = kernel.BatchSize + 10
	for range issueCount {
		kit.Create(issue.Draft{Title: "Idea", AssigneeID: dev.ID, Status: issue.Backlog})
	}
	testenv.Check(t, kit.Agents.Delete(kit.Ctx, dev.ID))
	inherited := testenv.Must(kit.Issues.List(kit.Ctx, issue.Query{CompanyID: kit.Company.ID, AssigneeID: lead.ID}))(t)
	testenv.Equal(t, "the lead's issues", len(inherited), issueCount)
}

func TestTerminatedManagersEscalationGoesToItsOwnManager(t *testing.T) {
	for name, running := range map[string]bool{"running": true, "queued": false} {
		t.Run(name, func(t *testing.T) {
			kit := pt.New(t, nil)
			ceo := kit.Hire("CEO", pt.Finish("Resolved."))
			lead := kit.HireDraft(agent.Draft{Name: "Lead", ReportsTo: ceo.ID}, pt.Hang())
			if !running {
				kit.Assign(lead, "Keeps the lead busy")
				kit.Settle()
			}
			is := kit.Assign(kit.HireDraft(agent.Draft{Name: "Dev", ReportsTo: lead.ID}, nil), "Stuck")
			kit.Settle()
			testenv.Equal(t, "escalation", kit.Issue(is.ID).Escalation, issue.ToManager)
			testenv.Must(kit.Agents.Terminate(kit.Ctx, lead.ID))(t)
			kit.Settle()
			kit.WantStatus(is.ID, issue.Done)
		})
	}
}

func TestReviewOfATerminatedReviewerGoesToAManagerWhoDidNotDoTheWork(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		ceo := kit.Hire("CEO", pt.Finish("Good."))
		qa := kit.HireDraft(agent.Draft{Name: "QA", ReportsTo: ceo.ID}, pt.Hang())
		dev := kit.Hire("Dev", pt.Finish("Built."))
		policy := newReviewPolicy(issue.Party{AgentID: qa.ID})
		byDev := kit.Create(issue.Draft{Title: "By Dev", AssigneeID: dev.ID, Policy: policy})
		byCEO := kit.Create(issue.Draft{Title: "By the CEO", AssigneeID: ceo.ID, Policy: policy})
		later := kit.Create(issue.Draft{Title: "Submitted later", AssigneeID: dev.ID, Policy: policy, BlockedBy: []core.IssueID{byDev.ID}})
		kit.Settle()
		testenv.Must(kit.Agents.Terminate(kit.Ctx, qa.ID))(t)

		testenv.AssertSliceEqual(t, "actions", listActions(t, kit), "By the CEO: review")
		for _, is := range []issue.Issue{byDev, later} {
			kit.WantStatus(is.ID, issue.Done)
			testenv.Equal(t, "reviewer", kit.Issue(is.ID).Review.Decisions[0].By.AgentID, ceo.ID)
		}
		_, asMember := testenv.Member(t, kit, "ann", company.Regular)
		testenv.Equal(t, "status", testenv.Must(kit.Issues.Update(asMember, byCEO.ID, approveReview))(t).Status, issue.Done)
	})
}

func TestRequestedChangesGoToTheManagerOfAnExecutorWhoHasLeft(t *testing.T) {
	for _, deleted := range []bool{false, true} {
		kit := pt.New(t, nil)
		lead := kit.Hire("Lead", pt.Hang())
		dev := kit.HireDraft(agent.Draft{Name: "Dev", ReportsTo: lead.ID}, pt.Finish("Built."))
		qa, asQA := testenv.Poller(kit, agent.Draft{Name: "QA"})
		is := kit.Create(issue.Draft{Title: "Build", AssigneeID: dev.ID, Policy: newReviewPolicy(issue.Party{AgentID: qa.ID})})
		kit.Settle()
		testenv.Must(kit.Agents.Terminate(kit.Ctx, dev.ID))(t)
		if deleted {
			testenv.Check(t, kit.Agents.Delete(kit.Ctx, dev.ID))
		}
		testenv.Must(kit.Issues.Update(asQA, is.ID, issue.Patch{Status: issue.InProgress, Comment: "Add tests."}))(t)
		kit.Settle()
		testenv.AssertSliceEqual(t, "the lead's runs", testenv.Map(kit.RunsOf(lead), func(r heartbeat.Run) core.IssueID { return r.IssueID }), is.ID)
	}
}

func TestStageOfARejectedHireGoesToItsManager(t *testing.T) {
	kit := pt.New(t, nil)
	ceo := kit.HireDraft(agent.Draft{Name: "CEO", Role: agent.CEO}, pt.Finish("Good."))
	hire := testenv.Must(kit.Agents.Hire(testenv.As(ceo), agent.Hire{CompanyID: kit.Company.ID, Name: "QA", ReportsTo: ceo.ID}))(t)
	is := kit.Create(issue.Draft{Title: "Build", AssigneeUserID: pt.Board, Policy: newReviewPolicy(issue.Party{AgentID: hire.ID})})
	testenv.Must(kit.Approvals.Reject(kit.Ctx, hire.Approval.ID, approval.Decision{}))(t)
	testenv.Equal(t, "reviewer", testenv.Must(kit.Issues.Update(kit.Ctx, is.ID, approveReview))(t).AssigneeID, ceo.ID)
	kit.Settle()
	kit.WantStatus(is.ID, issue.Done)
}

func TestRemovedMembersIssuesAndReviewsGoToTheBoard(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		ann, _ := testenv.Member(t, kit, "ann", company.Regular)
		kit.Create(issue.Draft{Title: "Sign", AssigneeUserID: ann, Status: issue.InProgress})
		reviewed := kit.Create(issue.Draft{Title: "Build", AssigneeID: kit.Hire("Dev", pt.Finish("")).ID, Policy: newReviewPolicy(issue.Party{UserID: ann})})
		kit.Settle()
		testenv.Check(t, kit.Companies.RemoveMember(kit.Ctx, kit.Company.ID, ann))
		testenv.AssertSliceEqual(t, "actions", listActions(t, kit), "Build: review", "Sign: assign")
		testenv.Equal(t, "reviewer", kit.Issue(reviewed.ID).AssigneeUserID, pt.Board)
		testenv.Equal(t, "status", testenv.Must(kit.Issues.Update(kit.Ctx, reviewed.ID, approveReview))(t).Status, issue.Done)
	})
}

func TestAnyMemberDecidesTheReviewOfAMemberWhoBecameAViewer(t *testing.T) {
	kit := pt.New(t, nil)
	ann, _ := testenv.Member(t, kit, "ann", company.Regular)
	is := kit.Create(issue.Draft{Title: "Build", AssigneeID: kit.Hire("Dev", pt.Finish("")).ID, Policy: newReviewPolicy(issue.Party{UserID: ann})})
	kit.Settle()
	testenv.AssertErrorIs(kit.Issues.Update(kit.Ctx, is.ID, approveReview))(t, core.ErrRule)
	testenv.Member(t, kit, ann, company.Viewer)
	testenv.Equal(t, "status", testenv.Must(kit.Issues.Update(kit.Ctx, is.ID, approveReview))(t).Status, issue.Done)
}

func TestAssigneesAndReviewersMustBeAbleToAct(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		viewer, _ := testenv.Member(t, kit, "auditor", company.Viewer)
		other := testenv.Company(t, kit, "Bolt")
		testenv.Must(kit.Companies.SetMember(kit.Ctx, other.ID, company.Seat{UserID: "outsider", Role: company.Owner}))(t)
		former := testenv.Must(kit.Agents.Terminate(kit.Ctx, kit.Hire("Former", nil).ID))(t)
		is := kit.Create(issue.Draft{Title: "Task"})
		for _, c := range []struct {
			assignee core.UserID
			policy   *issue.Policy
			kind     error
			message  string
		}{
			{"outsider", nil, core.ErrNotFound, `assigneeUserId: the user "outsider" is not on this company's board`},
			{"", newReviewPolicy(issue.Party{UserID: pt.Board}, issue.Party{UserID: "outsider"}), core.ErrNotFound, `participants: the user "outsider"`},
			{"", newReviewPolicy(issue.Party{UserID: viewer}), core.ErrRule, "is a viewer"},
			{"", newReviewPolicy(issue.Party{AgentID: former.ID}), core.ErrConflict, "Former is terminated"},
		} {
			draft := issue.Draft{CompanyID: kit.Company.ID, Title: "New", AssigneeUserID: c.assignee, Policy: c.policy}
			testenv.AssertContains(t, testenv.AssertErrorIs(kit.Issues.Create(kit.Ctx, draft))(t, c.kind), c.message)
			testenv.AssertContains(t, testenv.AssertErrorIs(kit.Issues.Update(kit.Ctx, is.ID, issue.Patch{AssigneeUserID: &c.assignee, Policy: c.policy}))(t, c.kind), c.message)
		}
		asOperator := core.WithActor(t.Context(), core.Operator("without-membership"))
		testenv.Must(kit.Issues.Update(asOperator, is.ID, issue.Patch{AssigneeUserID: new(core.UserID("without-membership"))}))(t)
	})
}
