package issue_test

import (
	"context"
	"testing"

	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/issue"
	pt "github.com/paperclip/paperclip/papercliptest"
)

var approvePatch = issue.Patch{Status: issue.Done, Comment: "Good."}

func reviewBy(agents ...agent.Agent) issue.Stage {
	return issue.Stage{Type: "review", Participants: testenv.Map(agents, func(a agent.Agent) issue.Party { return issue.Party{AgentID: a.ID} })}
}

func policyOf(stages ...issue.Stage) *issue.Policy { return &issue.Policy{Stages: stages} }

func assertAssignee(t *testing.T, kit *pt.Kit, id core.IssueID, status issue.Status, holder agent.Agent) {
	t.Helper()
	is := kit.Issue(id)
	testenv.Equal(t, "status", is.Status, status)
	testenv.Equal(t, "assignee", is.AssigneeID, holder.ID)
}

func wakeReasons(kit *pt.Kit, a agent.Agent) []string {
	return testenv.Map(kit.RunsOf(a), func(r heartbeat.Run) string { return r.WakeReason })
}

// reviewFixture is an issue of dev's that qa, or else the CEO, must review. Nobody is woken.
type reviewFixture struct {
	*pt.Kit
	id                 core.IssueID
	dev, qa, ceo       agent.Agent
	asDev, asQA, asCEO context.Context
}

func newReviewFixture(kit *pt.Kit) reviewFixture {
	d := reviewFixture{Kit: kit}
	d.dev, d.asDev = testenv.Poller(kit, agent.Draft{Name: "Dev"})
	d.qa, d.asQA = testenv.Poller(kit, agent.Draft{Name: "QA"})
	d.ceo, d.asCEO = testenv.Poller(kit, agent.Draft{Name: "CEO", Role: agent.CEO})
	d.id = kit.Create(issue.Draft{Title: "Build", AssigneeID: d.dev.ID, Policy: policyOf(reviewBy(d.qa, d.ceo))}).ID
	return d
}

func TestStagesByAgentsAndPeople(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		ann, asAnn := testenv.Member(t, kit, "ann", company.Regular)
		dev := kit.Hire("Dev", pt.Finish("Built."))
		qa := kit.Hire("QA", func(turn *pt.Turn) error {
			if !turn.Wake.Reviewing || turn.Wake.CheckedOut {
				t.Errorf("the reviewer's wake is %+v", turn.Wake)
			}
			return pt.InOrder(pt.Update(issue.Patch{Status: issue.InProgress, Comment: "Add tests."}), pt.Update(approvePatch))(turn)
		})
		byAnn := issue.Stage{Type: "approval", Participants: []issue.Party{{UserID: ann}}}
		is := kit.Create(issue.Draft{Title: "Build", AssigneeID: dev.ID, Policy: policyOf(reviewBy(dev, qa), reviewBy(qa), byAnn)})
		kit.Settle()
		testenv.AssertSliceEqual(t, "dev's wakes", wakeReasons(kit, dev), heartbeat.ReasonAssigned, heartbeat.ReasonChangesRequested)
		review := heartbeat.ReasonReviewRequested
		testenv.AssertSliceEqual(t, "qa's wakes", wakeReasons(kit, qa), review, review, review)
		testenv.Equal(t, "reviewer", kit.Issue(is.ID).AssigneeUserID, ann)

		testenv.AssertErrorIs(kit.Issues.Update(kit.Ctx, is.ID, approvePatch))(t, core.ErrRule)
		testenv.AssertContains(t, testenv.AssertErrorIs(kit.Issues.Update(asAnn, is.ID, issue.Patch{Status: issue.Done}))(t, core.ErrRule), "comment")
		testenv.Must(kit.Issues.Update(asAnn, is.ID, issue.Patch{Status: issue.Todo, Comment: "Rename it."}))(t)
		kit.Settle()
		testenv.Equal(t, "qa's runs after a resubmission to the last stage", len(kit.RunsOf(qa)), 3)
		done := testenv.Must(kit.Issues.Update(asAnn, is.ID, approvePatch))(t)
		assertAssignee(t, kit, is.ID, issue.Done, dev)
		testenv.AssertSliceEqual(t, "verdicts", testenv.Map(done.Review.Decisions, func(d issue.Decision) bool { return d.Approved }), false, true, true, false, true)
	})
}

func TestNothingMovesAnIssueUnderReviewButItsReviewer(t *testing.T) {
	d := newReviewFixture(pt.New(t, nil))
	testenv.Must(d.Issues.Update(d.asDev, d.id, approvePatch))(t)
	testenv.AssertErrorIs(d.Issues.Update(d.asDev, d.id, approvePatch))(t, core.ErrForbidden)
	for _, p := range []issue.Patch{approvePatch, {Status: issue.Cancelled}, {Status: issue.Todo}, {AssigneeID: &d.ceo.ID}, {AssigneeID: new(core.AgentID)}} {
		testenv.AssertErrorIs(d.Issues.Update(d.asCEO, d.id, p))(t, core.ErrRule)
	}
	testenv.AssertErrorIs(d.Issues.Update(d.asQA, d.id, issue.Patch{AssigneeID: &d.dev.ID, Comment: "Yours."}))(t, core.ErrRule)
	for _, ctx := range []context.Context{d.asQA, d.asCEO} {
		testenv.AssertErrorIs(d.Issues.Release(ctx, d.id))(t, core.ErrConflict)
		testenv.AssertErrorIs(d.Issues.Checkout(ctx, d.id, issue.Claim{Expect: []issue.Status{issue.InReview}}))(t, core.ErrConflict)
		testenv.AssertErrorIs(d.Issues.Update(ctx, d.id, issue.Patch{Policy: policyOf()}))(t, core.ErrForbidden)
		testenv.AssertErrorIs(d.Issues.PlaceHold(ctx, d.id, issue.HoldDraft{Mode: issue.CancelTree}))(t, core.ErrForbidden)
		testenv.AssertErrorIs(d.Issues.Delete(ctx, d.id))(t, core.ErrForbidden)
		testenv.Must(d.Issues.Comment(ctx, d.id, issue.CommentDraft{Body: "Approved.", Reopen: true}))(t)
	}
	assertAssignee(t, d.Kit, d.id, issue.InReview, d.qa)
}

func TestEveryWayToDoneLeadsToTheReviewer(t *testing.T) {
	for name, route := range map[string]func(*testing.T, reviewFixture){
		"naming the reviewer as the assignee": func(t *testing.T, d reviewFixture) {
			testenv.Must(d.Issues.Update(d.asDev, d.id, issue.Patch{Status: issue.Done, AssigneeID: &d.qa.ID}))(t)
		},
		"asking for a review by oneself": func(t *testing.T, d reviewFixture) {
			testenv.Must(d.Issues.Update(d.asDev, d.id, issue.Patch{Status: issue.InReview, AssigneeID: &d.ceo.ID}))(t)
		},
		"releasing": func(t *testing.T, d reviewFixture) {
			testenv.Must(d.Issues.Release(d.asDev, d.id))(t)
			testenv.Must(d.Issues.Update(d.asDev, d.id, approvePatch))(t)
		},
		"a manager": func(t *testing.T, d reviewFixture) { testenv.Must(d.Issues.Update(d.asCEO, d.id, approvePatch))(t) },
		"reopening": func(t *testing.T, d reviewFixture) {
			testenv.Must(d.Issues.Update(d.asDev, d.id, approvePatch))(t)
			testenv.Must(d.Issues.Update(d.asQA, d.id, approvePatch))(t)
			testenv.Must(d.Issues.Comment(d.asDev, d.id, issue.CommentDraft{Body: "More.", Reopen: true}))(t)
			testenv.Must(d.Issues.Update(d.asDev, d.id, approvePatch))(t)
		},
		"a cancellation and its restoring": func(t *testing.T, d reviewFixture) {
			testenv.Must(d.Issues.Update(d.asDev, d.id, approvePatch))(t)
			testenv.Must(d.Issues.PlaceHold(d.Ctx, d.id, issue.HoldDraft{Mode: issue.CancelTree}))(t)
			testenv.AssertErrorIs(d.Issues.Update(d.asDev, d.id, approvePatch))(t, core.ErrConflict)
			testenv.Must(d.Issues.PlaceHold(d.Ctx, d.id, issue.HoldDraft{Mode: issue.RestoreTree}))(t)
			assertAssignee(t, d.Kit, d.id, issue.Todo, d.dev)
			testenv.Must(d.Issues.Update(d.asDev, d.id, approvePatch))(t)
		},
		"cancelling or editing the policy": func(t *testing.T, d reviewFixture) {
			for _, p := range []issue.Patch{{Status: issue.Cancelled}, {Policy: policyOf()}, {Status: issue.Done, Policy: policyOf(reviewBy(d.ceo))}} {
				testenv.AssertErrorIs(d.Issues.Update(d.asDev, d.id, p))(t, core.ErrForbidden)
			}
			testenv.Must(d.Issues.Update(d.asDev, d.id, approvePatch))(t)
		},
	} {
		t.Run(name, func(t *testing.T) {
			d := newReviewFixture(pt.New(t, nil))
			route(t, d)
			assertAssignee(t, d.Kit, d.id, issue.InReview, d.qa)
			testenv.Equal(t, "executor", d.Issue(d.id).Review.Executor.AgentID, d.dev.ID)
		})
	}
}

func TestNobodyReviewsWhatTheySubmit(t *testing.T) {
	d := newReviewFixture(pt.New(t, nil))
	is := d.Create(issue.Draft{Title: "Alone", AssigneeID: d.dev.ID, Policy: policyOf(reviewBy(d.dev, d.ceo))})
	testenv.AssertContains(t, testenv.AssertErrorIs(d.Issues.Update(d.asCEO, is.ID, approvePatch))(t, core.ErrRule), "no participant")
	testenv.AssertErrorIs(d.Issues.Create(d.asDev, issue.Draft{CompanyID: d.Company.ID, Title: "Done", Status: issue.Done, Policy: policyOf(reviewBy(d.qa))}))(t, core.ErrRule)
}

func TestReviewPassesToTheNextParticipantAndRemovedPolicyReturnsTheIssue(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		d := newReviewFixture(kit)
		testenv.Must(d.Issues.Update(d.asDev, d.id, approvePatch))(t)
		testenv.Must(d.Agents.Terminate(d.Ctx, d.qa.ID))(t)
		assertAssignee(t, kit, d.id, issue.InReview, d.ceo)
		testenv.Must(d.Issues.Update(d.Ctx, d.id, issue.Patch{Policy: policyOf()}))(t)
		assertAssignee(t, kit, d.id, issue.Todo, d.dev)
		testenv.Must(d.Issues.Update(d.asDev, d.id, approvePatch))(t)
		assertAssignee(t, kit, d.id, issue.Done, d.dev)
	})
}

func TestOnlyWhoMayDelegateChoosesReviewers(t *testing.T) {
	d := newReviewFixture(pt.New(t, nil))
	draft := issue.Draft{CompanyID: d.Company.ID, Title: "Do this for me", Status: issue.InReview, Policy: policyOf(reviewBy(d.qa))}
	assertAssignee(t, d.Kit, testenv.Must(d.Issues.Create(d.asDev, draft))(t).ID, issue.InReview, d.qa)
	testenv.Must(d.Agents.Update(d.Ctx, d.dev.ID, agent.Patch{Permissions: agent.PermissionsPatch{CanAssignTasks: new(false)}}))(t)
	testenv.AssertErrorIs(d.Issues.Create(d.asDev, draft))(t, core.ErrForbidden)
	testenv.Must(d.Companies.Update(d.Ctx, d.Company.ID, company.Patch{SuperviseDelegation: new(true)}))(t)
	testenv.AssertErrorIs(d.Issues.Create(d.asCEO, draft))(t, core.ErrForbidden)
}
