package activity_test

import (
	"context"
	"testing"

	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/issue"
	pt "github.com/paperclip/paperclip/papercliptest"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func TestOneEntryForEveryChangeAndNoneOtherwise(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		c, ctx, seen := kit.Company.ID, kit.Ctx, int64(0)
		logged := func(want ...string) {
			t.Helper()
			events := testenv.Must(kit.Activity.List(ctx, core.EventQuery{CompanyID: c, Oldest: true, After: seen}))(t)
			testenv.AssertSliceEqual(t, "actions", testenv.Map(events, func(e core.Event) string { return e.Action }), want...)
			seen += int64(len(events))
		}
		logged("company.created")
		testenv.Must(kit.Companies.Update(ctx, c, company.Patch{Description: new("Anvils")}))(t)
		goal := testenv.Must(kit.Goals.Create(ctx, company.GoalDraft{CompanyID: c, Title: "Goal"}))(t)
		testenv.Must(kit.Goals.Update(ctx, goal.ID, company.GoalPatch{Title: new("Aim")}))(t)
		testenv.Must(kit.Goals.Delete(ctx, goal.ID))(t)
		project := testenv.Must(kit.Projects.Create(ctx, company.ProjectDraft{CompanyID: c, Name: "P"}))(t)
		testenv.Must(kit.Projects.Update(ctx, project.ID, company.ProjectPatch{Name: new("Q")}))(t)
		testenv.Must(kit.Projects.Delete(ctx, project.ID))(t)
		logged("company.updated", "goal.created", "goal.updated", "goal.deleted", "project.created", "project.updated", "project.deleted")

		worker, asWorker := testenv.Poller(kit, agent.Draft{Name: "Worker"})
		testenv.Must(kit.Agents.Update(ctx, worker.ID, agent.Patch{Title: new("Smith")}))(t)
		testenv.Must(kit.Agents.Pause(ctx, worker.ID))(t)
		testenv.Must(kit.Agents.Resume(ctx, worker.ID))(t)
		testenv.Check(t, kit.Keys.RevokeForAgent(ctx, worker.ID, testenv.Must(kit.Keys.CreateForAgent(ctx, worker.ID, ""))(t).ID))
		logged("agent.created", "agent.updated", "agent.paused", "agent.resumed", "key.created", "key.revoked")

		draft := issue.Draft{Title: "Task", IdempotencyKey: "once"}
		is := kit.Create(draft)
		testenv.Must(kit.Issues.Checkout(asWorker, is.ID, issue.Claim{}))(t)
		testenv.Must(kit.Issues.PutDocument(asWorker, is.ID, issue.DocumentDraft{Name: "plan"}))(t)
		testenv.Must(kit.Issues.Release(asWorker, is.ID))(t)
		testenv.Must(kit.Issues.DeleteComment(ctx, is.ID, kit.Comment(is.ID, "Hello").ID))(t)
		testenv.Must(kit.Issues.Update(asWorker, is.ID, issue.Patch{Title: new("Job")}))(t)
		logged("issue.created", "issue.checked_out", "issue.document_created", "issue.released", "issue.comment_added", "issue.comment_deleted", "issue.updated")
		last := testenv.Must(kit.Activity.List(ctx, core.EventQuery{CompanyID: c, Limit: 1}))(t)[0]
		testenv.AssertSliceEqual(t, "the entry", []string{last.ActorID, last.EntityID, string(last.Details)}, worker.ID.String(), is.ID.String(), `{"title":{"from":"Task","to":"Job"}}`)

		kit.Create(draft)
		testenv.Must(kit.Issues.Update(ctx, is.ID, issue.Patch{Title: new("Job")}))(t)
		testenv.Must(kit.Issues.Release(ctx, is.ID))(t)
		testenv.Must(kit.Agents.Resume(ctx, worker.ID))(t)
		testenv.Must(kit.Agents.Update(ctx, worker.ID, agent.Patch{Name: new("Worker"), AdapterConfig: worker.AdapterConfig}))(t)
		testenv.AssertErrorIs(kit.Issues.Update(ctx, is.ID, issue.Patch{Title: new("No"), Status: issue.InProgress}))(t, core.ErrRule)
		testenv.AssertErrorIs(kit.Goals.Create(ctx, company.GoalDraft{CompanyID: c, Title: "No", ParentID: goal.ID}))(t, core.ErrNotFound)
		testenv.AssertErrorIs(kit.Issues.Delete(asWorker, is.ID))(t, core.ErrForbidden)
		logged()

		testenv.Must(kit.Issues.Delete(ctx, is.ID))(t)
		testenv.Check(t, kit.Agents.Delete(ctx, worker.ID))
		logged("issue.deleted", "agent.terminated", "agent.deleted")
	})
}

func TestSlowSubscriberMissesNothing(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		const backlog, live = 510, 5
		events := testenv.Must(kit.Activity.Subscribe(kit.Ctx, kit.Company.ID))(t)
		testenv.Company(t, kit, "Other")
		is := kit.Create(issue.Draft{Title: "Task"})
		testenv.Check(t, kit.InTx(kit.Ctx, kit.Company.ID, func(ctx context.Context) error {
			for range backlog {
				testenv.Must(kit.Issues.Comment(ctx, is.ID, issue.CommentDraft{Body: "Early"}))(t)
			}
			return nil
		}))
		seq := int64(1)
		for e, err := range events {
			testenv.Check(t, err)
			seq++
			testenv.Equal(t, "company", e.CompanyID, kit.Company.ID)
			testenv.Equal(t, "Seq", e.Seq, seq)
			if seq == 2+backlog+live {
				break
			} else if seq >= 2+backlog {
				kit.Comment(is.ID, "Late")
			}
		}
	})
}

func TestOperatorReceivesEventsOfEveryCompany(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		testenv.AssertErrorIs(kit.Activity.Subscribe(core.WithActor(t.Context(), core.User(pt.Board)), core.CompanyID{}))(t, core.ErrForbidden)
		ctx, cancel := context.WithCancel(kit.Ctx)
		defer cancel()
		events := testenv.Must(kit.Activity.Subscribe(ctx, core.CompanyID{}))(t)
		other := testenv.Company(t, kit, "Other")
		var heard []core.CompanyID
		for e, err := range events {
			testenv.Check(t, err)
			heard = append(heard, e.CompanyID)
			if len(heard) == 1 {
				kit.Create(issue.Draft{Title: "Task"})
			} else {
				cancel()
			}
		}
		testenv.AssertSliceEqual(t, "companies", heard, other.ID, kit.Company.ID)
	})
}

func TestSubscriptionEndsWithAccess(t *testing.T) {
	kit := pt.New(t, nil)
	worker := kit.Hire("Worker", nil)
	events := testenv.Must(kit.Activity.Resume(testenv.As(worker), kit.Company.ID, 1))(t)
	var errs []error
	for e, err := range events {
		errs = append(errs, err)
		if e.Action == "agent.created" {
			testenv.Must(kit.Agents.Terminate(kit.Ctx, worker.ID))(t)
		}
	}
	testenv.Equal(t, "yields", len(errs), 2)
	testenv.AssertErrorIs(0, errs[1])(t, core.ErrUnauthenticated)
}
