package issue_test

import (
	"testing"

	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/company/approval"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/issue"
	pt "github.com/paperclip/paperclip/papercliptest"
)

// assertInBacklog tries every way in which its assignee might start a draft.
func assertInBacklog(t *testing.T, kit *pt.Kit, id core.IssueID, assignee agent.Agent) {
	t.Helper()
	ctx := testenv.As(assignee)
	testenv.AssertErrorIs(kit.Issues.Checkout(ctx, id, issue.Claim{}))(t, core.ErrConflict)
	testenv.AssertErrorIs(kit.Issues.Release(ctx, id))(t, core.ErrConflict)
	for _, status := range []issue.Status{issue.Todo, issue.InProgress, issue.Done} {
		testenv.AssertErrorIs(kit.Issues.Update(ctx, id, issue.Patch{Status: status}))(t, core.ErrConflict)
	}
	kit.WantStatus(id, issue.Backlog)
}

func TestBreakdownStartsOnlyWhenApproved(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		ceo, asCEO := testenv.Poller(kit, agent.Draft{Name: "CEO"})
		dev := kit.Hire("Dev", pt.Finish(""))
		draft := testenv.Must(kit.Issues.Create(asCEO, issue.Draft{CompanyID: ceo.CompanyID, Title: "Part", Status: issue.Backlog, AssigneeID: dev.ID}))(t)
		propose := func() core.ApprovalID {
			return testenv.Must(kit.Approvals.Request(asCEO, approval.Draft{CompanyID: ceo.CompanyID, Type: approval.Strategy, Issues: []core.IssueID{draft.ID}}))(t).ID
		}
		first := propose()
		assertInBacklog(t, kit, draft.ID, dev)
		testenv.AssertErrorIs(kit.Issues.Update(asCEO, draft.ID, issue.Patch{Status: issue.Done, Policy: policyOf(reviewBy(ceo, kit.Hire("QA", nil)))}))(t, core.ErrConflict)
		testenv.Must(kit.Approvals.Reject(kit.Ctx, first, approval.Decision{}))(t)
		testenv.Must(kit.Approvals.Cancel(asCEO, propose()))(t)
		testenv.AssertErrorIs(kit.Approvals.Link(asCEO, first, draft.ID, false))(t, core.ErrConflict)
		assertInBacklog(t, kit, draft.ID, dev)

		testenv.Must(kit.Approvals.Approve(kit.Ctx, propose(), approval.Decision{}))(t)
		kit.Settle()
		kit.WantStatus(draft.ID, issue.Done)
		testenv.Equal(t, "runs", len(kit.RunsOf(dev)), 1)
	})
}

func TestSupervisedDelegation(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		testenv.Must(kit.Companies.Update(kit.Ctx, kit.Company.ID, company.Patch{SuperviseDelegation: new(true)}))(t)
		dev := kit.Hire("Dev", pt.Finish(""))
		lead := kit.Hire("Lead", pt.InOrder(pt.Steps(pt.Delegate(dev.ID, "One"), pt.Delegate(dev.ID, "Two"), pt.Finish("")), nil))
		kit.Assign(lead, "Plan")
		kit.Settle()
		requested := testenv.Must(kit.Approvals.List(kit.Ctx, approval.Query{CompanyID: kit.Company.ID}))(t)
		testenv.AssertSliceEqual(t, "drafts in each approval", testenv.Map(requested, func(a approval.Approval) int { return len(a.Issues) }), 2)
		one, two := requested[0].Issues[0], requested[0].Issues[1]
		testenv.Must(kit.Approvals.Link(testenv.As(lead), requested[0].ID, two, false))(t)
		assertInBacklog(t, kit, one, dev)
		assertInBacklog(t, kit, two, dev)
		testenv.Equal(t, "runs before the approval", len(kit.RunsOf(dev)), 0)

		testenv.Must(kit.Approvals.Approve(kit.Ctx, requested[0].ID, approval.Decision{}))(t)
		kit.Settle()
		kit.WantStatus(one, issue.Done)
		kit.WantStatus(two, issue.Backlog)

		closed := testenv.Must(kit.Issues.Create(testenv.As(lead), issue.Draft{CompanyID: lead.CompanyID, Title: "Three", Status: issue.Done, AssigneeID: dev.ID}))(t)
		reopened := testenv.Must(kit.Issues.Update(testenv.As(lead), closed.ID, issue.Patch{Reopen: true}))(t)
		testenv.Equal(t, "reopened for another", reopened.Status, issue.Backlog)
	})
}

func TestSupervisedCompletion(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		_, asAnn := testenv.Member(t, kit, "ann", company.Regular)
		_, asViewer := testenv.Member(t, kit, "vic", company.Viewer)
		supervise := company.Patch{SuperviseCompletion: new(true)}
		testenv.AssertErrorIs(kit.Companies.Update(asAnn, kit.Company.ID, supervise))(t, core.ErrForbidden)
		testenv.Must(kit.Companies.Update(kit.Ctx, kit.Company.ID, supervise))(t)
		dev, qa := kit.Hire("Dev", pt.Finish("Built.")), kit.Hire("QA", pt.Update(approvePatch))
		is := kit.Create(issue.Draft{Title: "Build", AssigneeID: dev.ID, Policy: policyOf(reviewBy(qa))})
		kit.Settle()
		testenv.Equal(t, "last reviewer", kit.Issue(is.ID).AssigneeUserID, pt.Board)
		testenv.AssertErrorIs(kit.Issues.Update(asViewer, is.ID, approvePatch))(t, core.ErrForbidden)
		testenv.Must(kit.Issues.Update(asAnn, is.ID, issue.Patch{Status: issue.Todo, Comment: "Again."}))(t)
		kit.Settle()
		testenv.AssertSliceEqual(t, "dev's wakes", wakeReasons(kit, dev), heartbeat.ReasonAssigned, heartbeat.ReasonChangesRequested)
		testenv.Equal(t, "status", testenv.Must(kit.Issues.Update(asAnn, is.ID, approvePatch))(t).Status, issue.Done)

		created := testenv.Must(kit.Issues.Create(testenv.As(dev), issue.Draft{CompanyID: dev.CompanyID, Title: "Done already", Status: issue.Done}))(t)
		testenv.Equal(t, "created as done", created.Status, issue.InReview)
		testenv.AssertErrorIs(kit.Issues.Update(testenv.As(dev), created.ID, approvePatch))(t, core.ErrRule)
		testenv.AssertErrorIs(kit.Issues.Update(testenv.As(dev), created.ID, issue.Patch{Policy: policyOf(reviewBy(qa))}))(t, core.ErrForbidden)
	})
}
