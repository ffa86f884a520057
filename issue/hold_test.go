package issue_test

import (
	"testing"

	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/issue"
	pt "github.com/paperclip/paperclip/papercliptest"
)

func placeHold(t *testing.T, kit *pt.Kit, id core.IssueID, mode issue.HoldMode) issue.Hold {
	t.Helper()
	h := testenv.Must(kit.Issues.PlaceHold(kit.Ctx, id, issue.HoldDraft{Mode: mode}))(t)
	kit.Settle()
	return h
}

func TestPauseHoldsASubtree(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		dev := kit.Hire("Dev", pt.InOrder(pt.Hang(), pt.Finish("")))
		root := kit.Create(issue.Draft{Title: "Root"})
		branch := kit.Create(issue.Draft{Title: "Branch", ParentID: root.ID})
		leaf := kit.Create(issue.Draft{Title: "Leaf", ParentID: branch.ID, AssigneeID: dev.ID})
		kit.Settle()
		preview := testenv.Must(kit.Issues.PreviewHold(kit.Ctx, root.ID, issue.PauseTree))(t)
		testenv.Equal(t, "affected", len(preview.Affected), 3)
		testenv.AssertSliceEqual(t, "runs to stop", preview.Runs, kit.RunsOf(dev)[0].ID)

		outer, inner := placeHold(t, kit, root.ID, issue.PauseTree), placeHold(t, kit, branch.ID, issue.PauseTree)
		testenv.Equal(t, "a repeated pause", placeHold(t, kit, root.ID, issue.PauseTree).ID, outer.ID)
		testenv.Equal(t, "why the run ended", kit.RunsOf(dev)[0].ErrorCode, heartbeat.IssueHeld)
		late := kit.Create(issue.Draft{Title: "Late", ParentID: root.ID, AssigneeID: dev.ID})
		kit.Comment(leaf.ID, "@Dev, now.")
		testenv.Must(kit.Runs.Wake(kit.Ctx, dev.ID, heartbeat.Request{IssueID: late.ID}))(t)
		kit.Settle()
		kit.WantStatus(late.ID, issue.Todo)

		testenv.Must(kit.Issues.ReleaseHold(kit.Ctx, root.ID, outer.ID, "Go on."))(t)
		kit.Settle()
		kit.WantStatus(late.ID, issue.Done)
		kit.WantStatus(leaf.ID, issue.InProgress)
		testenv.Equal(t, "the leaf's pause", testenv.Must(kit.Issues.Pause(kit.Ctx, leaf.ID))(t).ID, inner.ID)
		testenv.AssertErrorIs(kit.Issues.ReleaseHold(kit.Ctx, root.ID, outer.ID, ""))(t, core.ErrConflict)
		testenv.AssertErrorIs(kit.Issues.ReleaseHold(kit.Ctx, root.ID, inner.ID, ""))(t, core.ErrNotFound)

		placeHold(t, kit, root.ID, issue.ResumeTree)
		kit.WantStatus(leaf.ID, issue.Done)
		testenv.Equal(t, "runs", len(kit.RunsOf(dev)), 3)
	})
}

func TestAgentCannotMovePausedWork(t *testing.T) {
	kit := pt.New(t, nil)
	dev, asDev := testenv.Poller(kit, agent.Draft{Name: "Dev"})
	root := kit.Create(issue.Draft{Title: "Root"})
	is := kit.Create(issue.Draft{Title: "Leaf", ParentID: root.ID, AssigneeID: dev.ID})
	h := placeHold(t, kit, root.ID, issue.PauseTree)
	for _, p := range []issue.Patch{approvePatch, {Status: issue.Cancelled}, {Status: issue.InProgress}, {ParentID: new(core.IssueID)}, {AssigneeID: new(core.AgentID)}} {
		testenv.AssertErrorIs(kit.Issues.Update(asDev, is.ID, p))(t, core.ErrConflict)
	}
	testenv.AssertErrorIs(kit.Issues.Checkout(asDev, is.ID, issue.Claim{}))(t, core.ErrConflict)
	testenv.AssertErrorIs(kit.Issues.Release(asDev, is.ID))(t, core.ErrConflict)
	testenv.AssertErrorIs(kit.Issues.ReleaseHold(asDev, root.ID, h.ID, ""))(t, core.ErrForbidden)
	testenv.Must(kit.Issues.Comment(asDev, is.ID, issue.CommentDraft{Body: "Waiting."}))(t)
}

func TestWorkThatLeavesAPauseGoesOn(t *testing.T) {
	kit := pt.New(t, nil)
	dev, root := kit.Hire("Dev", pt.Finish("")), kit.Create(issue.Draft{Title: "Root"})
	placeHold(t, kit, root.ID, issue.PauseTree)
	moved := kit.Create(issue.Draft{Title: "Moved", ParentID: root.ID, AssigneeID: dev.ID})
	orphan := kit.Create(issue.Draft{Title: "Orphan", ParentID: root.ID, AssigneeID: dev.ID})
	testenv.Must(kit.Issues.Update(kit.Ctx, moved.ID, issue.Patch{ParentID: new(core.IssueID)}))(t)
	kit.Settle()
	kit.WantStatus(moved.ID, issue.Done)
	kit.WantStatus(orphan.ID, issue.Todo)
	testenv.Must(kit.Issues.Delete(kit.Ctx, root.ID))(t)
	kit.Settle()
	kit.WantStatus(orphan.ID, issue.Done)
}

func TestCancelAndRestoreASubtree(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		dev, root := kit.Hire("Dev", pt.InOrder(pt.Hang(), pt.Finish(""))), kit.Create(issue.Draft{Title: "Root"})
		child := func(status issue.Status) core.IssueID {
			return kit.Create(issue.Draft{Title: "Child", ParentID: root.ID, Status: status, AssigneeID: dev.ID}).ID
		}
		live, done, dropped, inBacklog := child(issue.Todo), child(issue.Done), child(issue.Cancelled), child(issue.Backlog)
		next := kit.Create(issue.Draft{Title: "Next", ParentID: root.ID, Status: issue.Blocked, AssigneeID: dev.ID, BlockedBy: []core.IssueID{live}}).ID
		kit.Settle()
		statuses := func() []issue.Status {
			return testenv.Map([]core.IssueID{live, next, done, dropped, inBacklog}, func(id core.IssueID) issue.Status { return kit.Issue(id).Status })
		}
		testenv.Equal(t, "members", len(placeHold(t, kit, root.ID, issue.CancelTree).Members), 4)
		testenv.AssertSliceEqual(t, "cancelled", statuses(), issue.Cancelled, issue.Cancelled, issue.Done, issue.Cancelled, issue.Cancelled)
		testenv.Equal(t, "why the run ended", kit.RunsOf(dev)[0].ErrorCode, heartbeat.IssueClosed)
		placeHold(t, kit, root.ID, issue.RestoreTree)
		testenv.AssertSliceEqual(t, "restored", statuses(), issue.Done, issue.Done, issue.Done, issue.Cancelled, issue.Backlog)
		testenv.Equal(t, "active holds", len(testenv.Must(kit.Issues.Holds(kit.Ctx, issue.HoldQuery{RootID: root.ID, Active: new(true)}))(t)), 0)
	})
}

func TestRestoredWorkWhoseBlockerHasClosedGoesOn(t *testing.T) {
	kit := pt.New(t, nil)
	blocker := kit.Create(issue.Draft{Title: "Blocker"})
	is := kit.Create(issue.Draft{Title: "Next", Status: issue.Blocked, AssigneeID: kit.Hire("Dev", pt.Finish("")).ID, BlockedBy: []core.IssueID{blocker.ID}})
	placeHold(t, kit, is.ID, issue.CancelTree)
	testenv.Must(kit.Issues.Update(kit.Ctx, blocker.ID, approvePatch))(t)
	placeHold(t, kit, is.ID, issue.RestoreTree)
	kit.WantStatus(is.ID, issue.Done)
}
