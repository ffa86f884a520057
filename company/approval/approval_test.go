package approval_test

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/company/approval"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/issue"
	pt "github.com/paperclip/paperclip/papercliptest"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func TestEveryDecisionWakesTheRequesterOnce(t *testing.T) {
	for _, status := range []approval.Status{approval.Approved, approval.Rejected, approval.RevisionRequested} {
		t.Run(string(status), func(t *testing.T) {
			testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
				var asked approval.Approval
				var env map[string]string
				dev := kit.Hire("Dev", pt.InOrder(pt.Steps(func(turn *pt.Turn) (err error) {
					asked, err = kit.Approvals.Request(turn, approval.Draft{CompanyID: turn.CompanyID, Type: approval.General, Issues: []core.IssueID{turn.IssueID()}})
					return err
				}, pt.Update(issue.Patch{Status: issue.Blocked})), func(turn *pt.Turn) error {
					env = turn.Env
					return pt.Finish("")(turn)
				}))
				is := kit.Assign(dev, "Buy a domain")
				kit.Advance(48 * time.Hour)
				testenv.Equal(t, "runs while it waits", len(kit.RunsOf(agent.Agent{})), 1)

				decide := kit.Approvals.Approve
				switch status {
				case approval.Rejected:
					decide = kit.Approvals.Reject
				case approval.RevisionRequested:
					decide = kit.Approvals.RequestRevision
				}
				for range 2 {
					testenv.Must(decide(kit.Ctx, asked.ID, approval.Decision{Note: "Mind the price."}))(t)
					kit.Settle()
				}
				runs := kit.RunsOf(dev)
				testenv.Equal(t, "runs", len(runs), 2)
				testenv.AssertContains(t, runs[1].Causes[0].Note, "Mind the price.")
				testenv.AssertSliceEqual(t, "variables", []string{env["PAPERCLIP_APPROVAL_ID"], env["PAPERCLIP_APPROVAL_STATUS"]}, asked.ID.String(), string(status))
				kit.WantStatus(is.ID, issue.Done)
			})
		})
	}
}

func TestRevisionResubmissionAndComments(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		c := kit.Company.ID
		dev, asDev := testenv.Poller(kit, agent.Draft{Name: "Dev"})
		_, asCEO := testenv.Poller(kit, agent.Draft{Name: "CEO", Role: agent.CEO})
		_, asViewer := testenv.Member(t, kit, "vic", company.Viewer)
		ann, asAnn := testenv.Member(t, kit, "ann", company.Regular)
		testenv.AssertErrorIs(kit.Approvals.Request(asCEO, approval.Draft{CompanyID: c, Type: approval.General, RequestedBy: dev.ID}))(t, core.ErrForbidden)
		testenv.AssertErrorIs(kit.Approvals.Request(asDev, approval.Draft{CompanyID: c, Type: approval.ConfigChange}))(t, core.ErrInvalid)
		id := testenv.Must(kit.Approvals.Request(asDev, approval.Draft{CompanyID: c, Type: approval.General, Payload: json.RawMessage(`{"ask":900}`)}))(t).ID
		testenv.Equal(t, "pending", testenv.Must(kit.Approvals.Counts(kit.Ctx, c))(t)[approval.General], 1)

		testenv.AssertErrorIs(kit.Approvals.Approve(asCEO, id, approval.Decision{}))(t, core.ErrForbidden)
		testenv.AssertErrorIs(kit.Approvals.Approve(asViewer, id, approval.Decision{}))(t, core.ErrForbidden)
		testenv.AssertErrorIs(kit.Approvals.Cancel(asCEO, id))(t, core.ErrForbidden)
		testenv.AssertErrorIs(kit.Approvals.Resubmit(asDev, id, json.RawMessage(`{"ask":9000}`)))(t, core.ErrRule)
		testenv.Must(kit.Approvals.Comment(asAnn, id, "Why?"))(t)
		testenv.Must(kit.Approvals.Comment(asDev, id, "Growth."))(t)
		comments := testenv.Must(kit.Approvals.Comments(asViewer, approval.CommentQuery{ApprovalID: id}))(t)
		testenv.AssertSliceEqual(t, "comments", testenv.Map(comments, func(c approval.Comment) string { return string(c.AuthorUserID) + c.Body }), "annWhy?", "Growth.")

		testenv.Must(kit.Approvals.RequestRevision(asAnn, id, approval.Decision{Note: "Less."}))(t)
		testenv.AssertErrorIs(kit.Approvals.Resubmit(asCEO, id, nil))(t, core.ErrForbidden)
		again := testenv.Must(kit.Approvals.Resubmit(asDev, id, json.RawMessage(`{"ask":90}`)))(t)
		testenv.AssertSliceEqual(t, "resubmitted", []string{string(again.Status), string(again.Payload), again.DecisionNote}, "pending", `{"ask":90}`, "")
		testenv.Equal(t, "decided by", testenv.Must(kit.Approvals.Approve(asAnn, id, approval.Decision{}))(t).DecidedByUserID, ann)
		testenv.AssertErrorIs(kit.Approvals.Reject(asAnn, id, approval.Decision{}))(t, core.ErrRule)
		testenv.AssertErrorIs(kit.Approvals.Cancel(asDev, id))(t, core.ErrRule)
		testenv.AssertErrorIs(kit.Approvals.Resubmit(asDev, id, nil))(t, core.ErrRule)
		log := testenv.Must(kit.Activity.List(kit.Ctx, core.EventQuery{CompanyID: c, EntityID: id.String(), Oldest: true}))(t)
		testenv.AssertSliceEqual(t, "audit log", testenv.Map(log, func(e core.Event) string { return e.Action }), "approval.created", "approval.comment_added",
			"approval.comment_added", "approval.revision_requested", "approval.resubmitted", "approval.approved")
	})
}

func TestCancellingWakesAllButWhoCancelled(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		lead, dev := kit.Hire("Lead", nil), kit.Hire("Dev", pt.InOrder(pt.Update(issue.Patch{Status: issue.Blocked}), pt.Finish("")))
		ask := func() core.ApprovalID {
			return testenv.Must(kit.Approvals.Request(testenv.As(lead), approval.Draft{CompanyID: lead.CompanyID, Type: approval.General}))(t).ID
		}
		id, is := ask(), kit.Create(issue.Draft{Title: "Waits", Status: issue.Backlog, AssigneeID: dev.ID})
		testenv.AssertErrorIs(kit.Approvals.Link(testenv.As(lead), id, core.NewID[core.IssueID](), true))(t, core.ErrNotFound)
		for range 2 {
			testenv.AssertSliceEqual(t, "links", testenv.Must(kit.Approvals.Link(testenv.As(lead), id, is.ID, true))(t).Issues, is.ID)
		}
		testenv.Equal(t, "the issue's approvals", len(testenv.Must(kit.Issues.Approvals(kit.Ctx, is.ID))(t)), 1)
		testenv.Must(kit.Issues.Update(kit.Ctx, is.ID, issue.Patch{Status: issue.Todo}))(t)
		kit.Settle()
		kit.WantStatus(is.ID, issue.Blocked)

		testenv.Must(kit.Approvals.Cancel(testenv.As(lead), id))(t)
		kit.Settle()
		kit.WantStatus(is.ID, issue.Done)
		testenv.Must(kit.Approvals.Cancel(kit.Ctx, ask()))(t)
		kit.Settle()
		testenv.AssertSliceEqual(t, "the requester's wakes", testenv.Map(kit.RunsOf(lead), func(r heartbeat.Run) string { return r.WakeReason }), "approval_cancelled")
	})
}

func TestDecisionOutlivesItsRequesterAndIssues(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		dev, is := kit.Hire("Dev", nil), kit.Create(issue.Draft{Title: "Draft"})
		id := testenv.Must(kit.Approvals.Request(testenv.As(dev), approval.Draft{CompanyID: dev.CompanyID, Type: approval.Strategy, Issues: []core.IssueID{is.ID}}))(t).ID
		testenv.Must(kit.Issues.Delete(kit.Ctx, is.ID))(t)
		testenv.Check(t, kit.Agents.Delete(kit.Ctx, dev.ID))
		testenv.Must(kit.Approvals.Approve(kit.Ctx, id, approval.Decision{}))(t)
		kit.Settle()
		testenv.Equal(t, "runs", len(kit.RunsOf(agent.Agent{})), 0)
	})
}

func TestOnlyTheEnginesOverrideRaisesABudget(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		dev := kit.HireDraft(agent.Draft{Name: "Dev", MonthlyBudget: 10 * core.Cent}, pt.InOrder(pt.Spend(10*core.Cent), pt.Finish("")))
		is := kit.Assign(dev, "Spend")
		kit.Settle()
		override := testenv.Must(kit.Approvals.List(kit.Ctx, approval.Query{CompanyID: dev.CompanyID, Type: approval.BudgetOverride}))(t)[0]
		testenv.AssertErrorIs(kit.Approvals.Cancel(testenv.As(dev), override.ID))(t, core.ErrForbidden)
		copied := testenv.Must(kit.Approvals.Request(testenv.As(dev), approval.Draft{CompanyID: dev.CompanyID, Type: approval.BudgetOverride, Payload: override.Payload}))(t)
		testenv.Must(kit.Approvals.Approve(kit.Ctx, copied.ID, approval.Decision{Amount: 100}))(t)
		testenv.Equal(t, "pause", testenv.Must(kit.Agents.Get(kit.Ctx, dev.ID))(t).PauseReason, agent.PausedByBudget)
		testenv.Must(kit.Approvals.Approve(kit.Ctx, override.ID, approval.Decision{}))(t)
		kit.Settle()
		kit.WantStatus(is.ID, issue.Done)
	})
}
