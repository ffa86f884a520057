package issue_test

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"unicode/utf8"

	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/issue"
	pt "github.com/paperclip/paperclip/papercliptest"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// editIssue patches an issue as the board.
func editIssue(t *testing.T, kit *pt.Kit, id core.IssueID, p issue.Patch) issue.Issue {
	t.Helper()
	return testenv.Must(kit.Issues.Update(kit.Ctx, id, p))(t).Issue
}

func blockedBy(ids ...core.IssueID) issue.Patch { return issue.Patch{BlockedBy: &ids} }

// runConcurrently calls f from n goroutines, and returns how many succeeded. The rest must fail with kind.
func runConcurrently(t *testing.T, n int, kind error, f func(i int) error) int {
	var won atomic.Int64
	var group sync.WaitGroup
	for i := range n {
		group.Go(func() {
			if err := f(i); err == nil {
				won.Add(1)
			} else if !errors.Is(err, kind) {
				t.Error(err)
			}
		})
	}
	group.Wait()
	return int(won.Load())
}

func TestStatusRules(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		worker, asWorker := testenv.Poller(kit, agent.Draft{Name: "Worker"})
		reviewer, _ := testenv.Poller(kit, agent.Draft{Name: "Reviewer"})
		open, reopen := kit.Create(issue.Draft{Title: "Open"}), issue.Steer{Reopen: true}
		testenv.Equal(t, "the default without an assignee", open.Status, issue.Backlog)
		for i, c := range []struct {
			by      context.Context
			from    issue.Status
			patch   issue.Patch
			want    issue.Status
			refusal error
		}{
			{kit.Ctx, "", issue.Patch{}, issue.Todo, nil},
			{kit.Ctx, issue.Todo, issue.Patch{Status: "finished"}, issue.Todo, core.ErrInvalid},
			{kit.Ctx, issue.InProgress, issue.Patch{AssigneeID: new(core.AgentID{})}, issue.InProgress, core.ErrRule},
			{kit.Ctx, issue.Todo, issue.Patch{AssigneeID: &worker.ID, AssigneeUserID: new(pt.Board)}, issue.Todo, core.ErrRule},
			{kit.Ctx, issue.Todo, issue.Patch{Status: issue.InProgress, BlockedBy: &[]core.IssueID{open.ID}}, issue.Todo, core.ErrRule},
			{kit.Ctx, issue.InProgress, blockedBy(open.ID), issue.Blocked, nil},
			{kit.Ctx, issue.Done, issue.Patch{Status: issue.Todo}, issue.Done, core.ErrRule},
			{kit.Ctx, issue.Done, issue.Patch{Comment: "Thanks"}, issue.Done, nil},
			{kit.Ctx, issue.Done, issue.Patch{Status: issue.Cancelled}, issue.Cancelled, nil},
			{kit.Ctx, issue.Done, issue.Patch{Status: issue.Backlog, Steer: reopen}, issue.Backlog, nil},
			{kit.Ctx, issue.Cancelled, issue.Patch{Resume: true}, issue.Todo, nil},
			{kit.Ctx, issue.Blocked, issue.Patch{Steer: reopen}, issue.Todo, nil},
			{kit.Ctx, issue.Blocked, issue.Patch{Steer: reopen, BlockedBy: &[]core.IssueID{open.ID}}, issue.Blocked, nil},
			{kit.Ctx, issue.Todo, issue.Patch{Status: issue.InReview}, issue.InReview, nil},
			{asWorker, issue.Done, issue.Patch{Steer: reopen}, issue.Todo, nil},
			{asWorker, issue.Cancelled, issue.Patch{Steer: reopen}, issue.Cancelled, core.ErrConflict},
			{asWorker, issue.Cancelled, issue.Patch{Status: issue.Done}, issue.Cancelled, core.ErrConflict},
			{asWorker, issue.Todo, issue.Patch{Status: issue.InReview}, issue.Todo, core.ErrRule},
			{asWorker, issue.Todo, issue.Patch{Status: issue.InReview, AssigneeID: &reviewer.ID}, issue.InReview, nil},
			{asWorker, issue.Todo, issue.Patch{Status: issue.Blocked}, issue.Todo, core.ErrRule},
			{asWorker, issue.Todo, issue.Patch{Status: issue.Blocked, UnblockDescriptor: json.RawMessage(`{"owner":"board"}`)}, issue.Blocked, nil},
			{asWorker, issue.Todo, issue.Patch{Interrupt: true}, issue.Todo, core.ErrForbidden},
		} {
			is := kit.Create(issue.Draft{Title: "Task", Status: c.from, AssigneeID: worker.ID})
			_, err := kit.Issues.Update(c.by, is.ID, c.patch)
			is = kit.Issue(is.ID)
			if !errors.Is(err, c.refusal) || is.Status != c.want {
				t.Errorf("case %d: got %s and error %v, want %s and %v", i, is.Status, err, c.want, c.refusal)
			}
			if is.CompletedAt.IsZero() == (is.Status == issue.Done) || is.CancelledAt.IsZero() == (is.Status == issue.Cancelled) {
				t.Errorf("case %d: %s, but completed at %v and cancelled at %v", i, is.Status, is.CompletedAt, is.CancelledAt)
			}
		}
		expected := map[issue.Status]int{}
		for _, is := range testenv.Must(kit.Issues.List(kit.Ctx, issue.Query{CompanyID: kit.Company.ID}))(t) {
			expected[is.Status]++
		}
		for status, n := range testenv.Must(kit.Issues.Counts(kit.Ctx, kit.Company.ID))(t) {
			testenv.Equal(t, "count of "+string(status), n, expected[status])
			delete(expected, status)
		}
		testenv.Equal(t, "statuses not counted", len(expected), 0)
	})
}

func TestAuthority(t *testing.T) {
	kit := pt.New(t, nil)
	_, ceo := testenv.Poller(kit, agent.Draft{Name: "CEO", Role: agent.CEO})
	boss, manager := testenv.Poller(kit, agent.Draft{Name: "Manager"})
	worker, assignee := testenv.Poller(kit, agent.Draft{Name: "Worker", ReportsTo: boss.ID, Permissions: agent.PermissionsPatch{CanAssignTasks: new(false)}})
	asker, creator := testenv.Poller(kit, agent.Draft{Name: "Creator"})
	_, peer := testenv.Poller(kit, agent.Draft{Name: "Peer"})
	is := testenv.Must(kit.Issues.Create(creator, issue.Draft{CompanyID: kit.Company.ID, Title: "Task", AssigneeID: worker.ID}))(t)
	retitle := issue.Patch{Title: new("Job")}

	testenv.AssertErrorIs(kit.Issues.Update(peer, is.ID, retitle))(t, core.ErrForbidden)
	testenv.AssertErrorIs(kit.Issues.PutDocument(peer, is.ID, issue.DocumentDraft{Name: "plan"}))(t, core.ErrForbidden)
	for _, ctx := range []context.Context{ceo, manager, assignee, creator} {
		testenv.Must(kit.Issues.Update(ctx, is.ID, retitle))(t)
	}
	testenv.Must(kit.Issues.Checkout(assignee, is.ID, issue.Claim{}))(t)
	for _, ctx := range []context.Context{ceo, manager, creator, peer} {
		testenv.AssertErrorIs(kit.Issues.Update(ctx, is.ID, retitle))(t, core.ErrConflict)
		testenv.Must(kit.Issues.Comment(ctx, is.ID, issue.CommentDraft{Body: "A thought"}))(t)
	}
	testenv.AssertErrorIs(kit.Issues.Update(assignee, is.ID, issue.Patch{AssigneeID: &boss.ID}))(t, core.ErrForbidden)
	testenv.Equal(t, "checked out once handed back", testenv.Must(kit.Issues.Update(assignee, is.ID, issue.Patch{AssigneeID: &asker.ID}))(t).CheckedOut(), false)
}

func TestCheckoutAndRelease(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		ann, asAnn := testenv.Poller(kit, agent.Draft{Name: "Ann"})
		_, asBo := testenv.Poller(kit, agent.Draft{Name: "Bo"})
		is := kit.Create(issue.Draft{Title: "Task"})
		waiting := kit.Create(issue.Draft{Title: "Waiting", BlockedBy: []core.IssueID{is.ID}})
		blocked, _ := errors.AsType[*issue.BlockedError](testenv.AssertErrorIs(kit.Issues.Checkout(asAnn, waiting.ID, issue.Claim{}))(t, core.ErrRule))
		testenv.AssertSliceEqual(t, "blockers", blocked.IDs, is.ID)
		testenv.AssertErrorIs(kit.Issues.Checkout(asBo, is.ID, issue.Claim{AgentID: ann.ID}))(t, core.ErrForbidden)
		testenv.AssertErrorIs(kit.Issues.Checkout(kit.Ctx, is.ID, issue.Claim{}))(t, core.ErrInvalid)
		testenv.AssertErrorIs(kit.Issues.Checkout(asAnn, is.ID, issue.Claim{Expect: []issue.Status{issue.Todo}}))(t, core.ErrConflict)

		testenv.Equal(t, "assignee", testenv.Must(kit.Issues.Checkout(asAnn, is.ID, issue.Claim{}))(t).AssigneeID, ann.ID)
		again := issue.Claim{Expect: []issue.Status{issue.InProgress, issue.Done}}
		testenv.Must(kit.Issues.Checkout(asAnn, is.ID, again))(t)
		testenv.AssertErrorIs(kit.Issues.Checkout(asBo, is.ID, again))(t, core.ErrConflict)
		testenv.AssertErrorIs(kit.Issues.Release(asBo, is.ID))(t, core.ErrConflict)
		released := testenv.Must(kit.Issues.Release(asAnn, is.ID))(t)
		testenv.Equal(t, "released", released.Status == issue.Todo && released.AssigneeID.IsZero() && !released.CheckedOut(), true)

		testenv.Must(kit.Issues.Checkout(asBo, is.ID, issue.Claim{}))(t)
		testenv.Equal(t, "checked out once done", editIssue(t, kit, is.ID, issue.Patch{Status: issue.Done}).CheckedOut(), false)
		testenv.AssertErrorIs(kit.Issues.Checkout(asBo, is.ID, again))(t, core.ErrConflict)
		testenv.AssertErrorIs(kit.Issues.Release(asBo, is.ID))(t, core.ErrConflict)
	})
}

func TestRelationsHaveNoCycles(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		for name, tie := range map[string]func(core.IssueID) issue.Patch{
			"parents":  func(id core.IssueID) issue.Patch { return issue.Patch{ParentID: &id} },
			"blockers": func(id core.IssueID) issue.Patch { return blockedBy(id) },
		} {
			ring := testenv.Map(make([]int, 6), func(int) core.IssueID { return kit.Create(issue.Draft{Title: "Task"}).ID })
			testenv.AssertErrorIs(kit.Issues.Update(kit.Ctx, ring[0], tie(ring[0])))(t, core.ErrRule)
			testenv.Equal(t, name+" tied in a ring", runConcurrently(t, len(ring), core.ErrRule, func(i int) error {
				_, err := kit.Issues.Update(kit.Ctx, ring[i], tie(ring[(i+1)%len(ring)]))
				return err
			}), len(ring)-1)
		}
	})
}

func TestDepthIsBounded(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		root := kit.Create(issue.Draft{Title: "Root", BillingCode: "R&D"})
		last := root
		for range issue.MaxDepth {
			last = kit.Create(issue.Draft{Title: "Child", ParentID: last.ID})
		}
		testenv.Equal(t, "billing code", last.BillingCode, "R&D")
		testenv.Equal(t, "ancestors", len(testenv.Must(kit.Issues.Detail(kit.Ctx, last.ID))(t).Ancestors), issue.MaxDepth)
		testenv.AssertErrorIs(kit.Issues.Create(kit.Ctx, issue.Draft{Title: "Too deep", ParentID: last.ID}))(t, core.ErrRule)
		testenv.AssertErrorIs(kit.Issues.Update(kit.Ctx, root.ID, issue.Patch{ParentID: new(kit.Create(issue.Draft{Title: "Above"}).ID)}))(t, core.ErrRule)
	})
}

func TestBlockersAndChildrenAreKeptInStep(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		parent := kit.Create(issue.Draft{Title: "Parent", Status: issue.InProgress, AssigneeUserID: pt.Board})
		child := kit.Create(issue.Draft{Title: "Child", ParentID: parent.ID, BlockParent: true})
		testenv.AssertSliceEqual(t, "what the child blocks", child.Blocks, parent.ID)
		kit.WantStatus(parent.ID, issue.Blocked)
		testenv.Equal(t, "open children", kit.Issue(parent.ID).OpenChildren, 1)

		editIssue(t, kit, child.ID, issue.Patch{Status: issue.Cancelled})
		testenv.Equal(t, "open children", editIssue(t, kit, parent.ID, issue.Patch{Status: issue.InProgress}).OpenChildren, 0)
		editIssue(t, kit, child.ID, issue.Patch{Reopen: true})
		kit.WantStatus(parent.ID, issue.Blocked)
		testenv.Equal(t, "open children", editIssue(t, kit, parent.ID, blockedBy()).OpenChildren, 1)
		testenv.AssertSliceEqual(t, "what the child blocks", editIssue(t, kit, child.ID, issue.Patch{ParentID: new(core.IssueID{})}).Blocks)
		testenv.Equal(t, "open children", kit.Issue(parent.ID).OpenChildren, 0)
	})
}

func TestDeleteUpdatesRelatedIssues(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		top, blocker := kit.Create(issue.Draft{Title: "Top"}), kit.Create(issue.Draft{Title: "Blocker"})
		gone := kit.Create(issue.Draft{Title: "Gone", ParentID: top.ID, BlockedBy: []core.IssueID{blocker.ID}, BlockParent: true})
		child := kit.Create(issue.Draft{Title: "Child", ParentID: gone.ID, BlockParent: true})
		kit.Create(issue.Draft{Title: "Other child", ParentID: gone.ID})
		testenv.Must(kit.Issues.Delete(kit.Ctx, gone.ID))(t)

		testenv.AssertErrorIs(kit.Issues.Get(kit.Ctx, gone.ID))(t, core.ErrNotFound)
		testenv.Equal(t, "the child's parent", kit.Issue(child.ID).ParentID, top.ID)
		testenv.Equal(t, "open children", kit.Issue(top.ID).OpenChildren, 2)
		testenv.AssertSliceEqual(t, "ties left", slices.Concat(kit.Issue(top.ID).BlockedBy, kit.Issue(blocker.ID).Blocks, kit.Issue(child.ID).Blocks))
		testenv.Equal(t, "count", testenv.Must(kit.Issues.Counts(kit.Ctx, kit.Company.ID))(t)[issue.Backlog], 4)
		testenv.Equal(t, "the next identifier", kit.Create(issue.Draft{Title: "Next"}).Identifier, "ACM-6")
	})
}

func TestIdempotencyKeys(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		d := issue.Draft{CompanyID: kit.Company.ID, Title: "Task", IdempotencyKey: "once"}
		made := make([]issue.Created, 5)
		testenv.Equal(t, "successes", runConcurrently(t, len(made), nil, func(i int) (err error) {
			if made[i], err = kit.Issues.Create(kit.Ctx, d); err == nil {
				_, err = kit.Issues.Comment(kit.Ctx, made[i].ID, issue.CommentDraft{Body: "Hello", IdempotencyKey: "once"})
			}
			return err
		}), len(made))
		testenv.AssertSliceEqual(t, "identifiers", slices.Compact(testenv.Map(made, func(c issue.Created) string { return c.Identifier })), "ACM-1")
		testenv.Equal(t, "comments", len(kit.Thread(made[0].ID)), 1)
		testenv.Equal(t, "repeats", len(slices.DeleteFunc(made, func(c issue.Created) bool { return !c.Repeated })), 4)
		testenv.Equal(t, "an equal title", kit.Create(issue.Draft{Title: "Task"}).Identifier, "ACM-2")
		d.CompanyID = testenv.Company(t, kit, "Other").ID
		testenv.Equal(t, "the same key elsewhere", kit.Create(d).Identifier, "OTH-1")
	})
}

func TestBadInputNamesItsField(t *testing.T) {
	kit := pt.New(t, nil)
	for field, drafts := range map[string][]issue.Draft{
		"title":             {{Title: " "}, {Title: "a\nb"}, {Title: "caf\xe9"}, {Title: strings.Repeat("é", core.MaxTitle+1)}},
		"description":       {{Description: "a\x00"}, {Description: strings.Repeat("x", core.MaxText+1)}},
		"priority":          {{Priority: 9}},
		"blockedByIssueIds": {{BlockedBy: make([]core.IssueID, 1)}, {BlockedBy: slices.Repeat([]core.IssueID{{1}}, issue.MaxBlockers+1)}},
		"unblockDescriptor": {{UnblockDescriptor: json.RawMessage(`[]`)}, {UnblockDescriptor: json.RawMessage(strings.Repeat(`{"a":`, 33) + "1" + strings.Repeat("}", 33))}},
	} {
		for _, d := range drafts {
			d.CompanyID, d.Title = kit.Company.ID, cmp.Or(d.Title, "Task")
			refusal, _ := errors.AsType[*core.Error](testenv.AssertErrorIs(kit.Issues.Create(kit.Ctx, d))(t, core.ErrInvalid))
			testenv.Equal(t, "field", refusal.Fields[0].Path[0], field)
		}
	}
	atTheLimit := kit.Create(issue.Draft{Title: strings.Repeat("é", core.MaxTitle), Description: strings.Repeat("é", core.MaxText)})
	testenv.Equal(t, "identifier", atTheLimit.Identifier, "ACM-1")
}

func TestListSearchAndResolve(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		long := kit.Create(issue.Draft{Title: "Long", Description: strings.Repeat("é", issue.BriefDescription+1)})
		urgent := kit.Create(issue.Draft{Title: "Urgent", Priority: issue.Critical, Description: strings.Repeat("é", issue.BriefDescription)})
		hidden := editIssue(t, kit, kit.Create(issue.Draft{Title: "Hidden"}).ID, issue.Patch{HiddenAt: new(kit.Clock.Now())})
		kit.Comment(long.ID, "Ask in Zürich")
		list := func(q issue.Query) []string {
			q.CompanyID = kit.Company.ID
			return testenv.Map(testenv.Must(kit.Issues.List(kit.Ctx, q))(t), func(s issue.Summary) string {
				return fmt.Sprint(s.Title, " ", s.Truncated, " ", utf8.RuneCountInString(s.Description))
			})
		}
		testenv.AssertSliceEqual(t, "issues", list(issue.Query{}), "Urgent false 1200", "Long true 1200")
		testenv.AssertSliceEqual(t, "the second page", list(issue.Query{Page: core.Page[core.IssueID]{After: urgent.ID}}), "Long true 1200")
		testenv.AssertSliceEqual(t, "found", list(issue.Query{Search: "ZÜRICH long"}), "Long true 1200")
		testenv.AssertSliceEqual(t, "found by very many words", list(issue.Query{Search: strings.Repeat("z ", core.MaxTitle/2)}), "Long true 1200")
		for _, bad := range []issue.Query{{Search: "a\x00"}, {Offset: -1}, {Limit: -1}, {Page: core.Page[core.IssueID]{After: core.IssueID{1}}}} {
			bad.CompanyID = kit.Company.ID
			testenv.AssertErrorIs(kit.Issues.List(kit.Ctx, bad))(t, core.ErrInvalid)
		}
		testenv.Equal(t, "resolved", testenv.Must(kit.Issues.Resolve(kit.Ctx, "acm-3"))(t), hidden.ID)
		for _, bad := range []string{"", "ACM-9", "ACM-%", "\x00"} {
			testenv.AssertErrorIs(kit.Issues.Resolve(kit.Ctx, bad))(t, core.ErrNotFound)
		}
	})
}
