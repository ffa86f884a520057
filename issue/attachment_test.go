package issue_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/issue"
	pt "github.com/paperclip/paperclip/papercliptest"
)

func TestLabels(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		bug := testenv.Must(kit.Issues.CreateLabel(kit.Ctx, issue.LabelDraft{CompanyID: kit.Company.ID, Name: "Bug", Color: "#ff0000"}))(t)
		testenv.AssertErrorIs(kit.Issues.CreateLabel(kit.Ctx, issue.LabelDraft{CompanyID: kit.Company.ID, Name: " bug", Color: "#00ff00"}))(t, core.ErrConflict)
		is := kit.Create(issue.Draft{Title: "Task", Labels: []issue.LabelID{bug.ID, bug.ID}})
		testenv.AssertSliceEqual(t, "tags", testenv.Must(kit.Issues.List(kit.Ctx, issue.Query{CompanyID: kit.Company.ID, LabelID: bug.ID}))(t)[0].Tags, bug)
		testenv.Must(kit.Issues.DeleteLabel(kit.Ctx, bug.ID))(t)
		testenv.AssertSliceEqual(t, "labels", kit.Issue(is.ID).Labels)
	})
}

func TestComments(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		_, asWorker := testenv.Poller(kit, agent.Draft{Name: "Worker"})
		is, other := kit.Create(issue.Draft{Title: "Task", Status: issue.Done}), kit.Create(issue.Draft{Title: "Other"})
		first := kit.Comment(is.ID, "One")
		own := testenv.Must(kit.Issues.Comment(asWorker, is.ID, issue.CommentDraft{Body: "Two"}))(t)
		kit.WantStatus(is.ID, issue.Done)
		testenv.Must(kit.Issues.Comment(kit.Ctx, is.ID, issue.CommentDraft{Body: "Three", Reopen: true}))(t)
		kit.WantStatus(is.ID, issue.Todo)

		testenv.AssertErrorIs(kit.Issues.Comment(kit.Ctx, is.ID, issue.CommentDraft{Body: " \n"}))(t, core.ErrInvalid)
		testenv.AssertErrorIs(kit.Issues.GetComment(kit.Ctx, other.ID, first.ID))(t, core.ErrNotFound)
		testenv.AssertErrorIs(kit.Issues.DeleteComment(asWorker, is.ID, first.ID))(t, core.ErrForbidden)
		testenv.Must(kit.Issues.DeleteComment(asWorker, is.ID, own.ID))(t)
		later := testenv.Must(kit.Issues.Comments(kit.Ctx, issue.CommentQuery{IssueID: is.ID, Oldest: true, Page: core.Page[core.CommentID]{After: first.ID}}))(t)
		testenv.AssertSliceEqual(t, "comments", testenv.Map(later, func(c issue.Comment) string { return fmt.Sprint(c.Number, " ", c.AuthorType, " ", c.Body) }), "2 agent ", "3 user Three")
	})
}

func TestDocuments(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		_, asWorker := testenv.Poller(kit, agent.Draft{Name: "Worker"})
		id := kit.Create(issue.Draft{Title: "Task"}).ID
		first := testenv.Must(kit.Issues.PutDocument(asWorker, id, issue.DocumentDraft{Name: "plan", Title: "Plan", Body: "One"}))(t)
		testenv.Equal(t, "writers that win", runConcurrently(t, 5, core.ErrConflict, func(int) error {
			_, err := kit.Issues.PutDocument(kit.Ctx, id, issue.DocumentDraft{Name: "plan", Body: strings.Repeat("x", issue.MaxDocument), Base: first.RevisionID})
			return err
		}), 1)
		stale, _ := errors.AsType[*issue.StaleError](testenv.AssertErrorIs(kit.Issues.PutDocument(kit.Ctx, id, issue.DocumentDraft{Name: "plan"}))(t, core.ErrConflict))
		testenv.Equal(t, "the current revision", stale.Current, testenv.Must(kit.Issues.Document(kit.Ctx, id, "plan"))(t).RevisionID)
		for _, bad := range []issue.DocumentDraft{{Name: "../plan"}, {}, {Name: "big", Body: strings.Repeat("x", issue.MaxDocument+1)}} {
			testenv.AssertErrorIs(kit.Issues.PutDocument(kit.Ctx, id, bad))(t, core.ErrInvalid)
		}

		testenv.AssertErrorIs(kit.Issues.LockDocument(asWorker, id, "plan", true))(t, core.ErrForbidden)
		testenv.Must(kit.Issues.LockDocument(kit.Ctx, id, "plan", true))(t)
		testenv.AssertErrorIs(kit.Issues.RestoreRevision(asWorker, id, "plan", first.RevisionID))(t, core.ErrConflict)
		testenv.Must(kit.Issues.LockDocument(kit.Ctx, id, "plan", false))(t)
		testenv.Must(kit.Issues.RestoreRevision(asWorker, id, "plan", first.RevisionID))(t)
		plan := testenv.Must(kit.Issues.Detail(kit.Ctx, id))(t).Plan
		testenv.AssertSliceEqual(t, "the plan", []string{plan.Title, plan.Body}, "Plan", "One")
		numbers := func() []int {
			return testenv.Map(testenv.Must(kit.Issues.Revisions(kit.Ctx, issue.RevisionQuery{IssueID: id, Name: "plan"}))(t), func(r issue.Revision) int { return r.Number })
		}
		testenv.AssertSliceEqual(t, "revisions", numbers(), 3, 2, 1)

		testenv.Check(t, kit.Issues.DeleteDocument(kit.Ctx, id, "plan"))
		testenv.AssertErrorIs(kit.Issues.Document(kit.Ctx, id, "plan"))(t, core.ErrNotFound)
		testenv.Must(kit.Issues.PutDocument(kit.Ctx, id, issue.DocumentDraft{Name: "plan"}))(t)
		testenv.AssertSliceEqual(t, "revisions of the new document", numbers(), 1)
	})
}

func TestWorkProducts(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		id := kit.Create(issue.Draft{Title: "Task"}).ID
		add := func(typ string) issue.WorkProduct {
			return testenv.Must(kit.Issues.AddWorkProduct(kit.Ctx, id, issue.WorkProductDraft{Type: typ, Provider: "git", Title: "Work", IsPrimary: true}))(t)
		}
		primaries := func() []bool {
			return testenv.Map(testenv.Must(kit.Issues.WorkProducts(kit.Ctx, issue.WorkProductQuery{IssueID: id}))(t), func(w issue.WorkProduct) bool { return w.IsPrimary })
		}
		first, _, last := add("branch"), add("branch"), add("commit")
		testenv.AssertSliceEqual(t, "primary", primaries(), false, true, true)
		testenv.Must(kit.Issues.UpdateWorkProduct(kit.Ctx, first.ID, issue.WorkProductPatch{IsPrimary: new(true)}))(t)
		testenv.Must(kit.Issues.DeleteWorkProduct(kit.Ctx, last.ID))(t)
		testenv.AssertSliceEqual(t, "primary", primaries(), true, false)
		testenv.AssertContains(t, testenv.AssertErrorIs(kit.Issues.UpdateWorkProduct(kit.Ctx, first.ID, issue.WorkProductPatch{URL: new("javascript:void(0)")}))(t, core.ErrInvalid), "url")
	})
}
