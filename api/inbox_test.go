package api_test

import (
	"testing"

	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/papercliptest"
)

func TestTheInboxFollowsCommentsAndMarks(t *testing.T) {
	board := newBoard(t)
	dev := board.keyOf(board.kit.Hire("Dev", nil))
	dev.create("~/issues", object{"title": "Not mine"})
	is := "/issues/" + board.create("~/issues", object{"title": "Mine"}).id()
	wantInbox := func(unread, listed int) {
		t.Helper()
		board.get("~/issues?unreadForUserId=me").assertFields("#", unread)
		dev.get("/agents/me/inbox/mine?userId="+string(papercliptest.Board)).assertFields("#", listed)
	}
	wantInbox(0, 1)
	dev.create(is+"/comments", object{"body": "News"})
	wantInbox(1, 1)
	board.expectStatus(200, "POST "+is+"/read", nil)
	board.expectStatus(200, "POST "+is+"/inbox-archive", nil)
	wantInbox(0, 0)
	dev.create(is+"/comments", object{"body": "More"})
	wantInbox(1, 1)
	board.expectStatus(200, "POST "+is+"/read", nil)
	board.expectStatus(200, "POST "+is+"/inbox-archive", nil)
	board.expectStatus(200, "DELETE "+is+"/read", nil)
	wantInbox(1, 0)
	board.expectStatus(200, "DELETE "+is+"/inbox-archive", nil)
	board.create(is+"/comments", object{"body": "Thanks"})
	wantInbox(0, 1)
	dev.expectStatus(403, "POST "+is+"/inbox-archive", nil)
	dev.expectInvalid("userId", "GET /agents/me/inbox/mine", nil)
}

func TestForceReleaseStopsTheHolder(t *testing.T) {
	board := newBoard(t)
	dev := board.kit.Hire("Dev", nil)
	me, is, run := board.inRun(dev, "Work")
	me.expectStatus(403, "POST /issues/"+is+"/admin/force-release", nil)
	board.expectStatus(200, "POST /issues/"+is+"/admin/force-release?clearAssignee=true", nil).assertFields(
		"previous.checkoutRunId", run, "issue.checkoutRunId", nil, "issue.status", "todo", "issue.assigneeAgentId", nil)
	board.kit.Settle()
	board.get("/heartbeat-runs/"+run).assertFields("status", "cancelled")

	board.keyOf(dev).expectStatus(200, "POST /issues/"+is+"/checkout", object{"agentId": dev.ID, "expectedStatuses": list("todo")})
	board.expectStatus(200, "POST /issues/"+is+"/admin/force-release", nil).assertFields("issue.executionLockedAt", nil, "issue.assigneeAgentId", dev.ID)
}

func TestDiagnosticsNameWhatBlocksAnIssue(t *testing.T) {
	board := newBoard(t)
	first := board.create("~/issues", object{"title": "First"}).id()
	id := board.create("~/issues", object{"title": "Second", "blockedByIssueIds": list(first), "assigneeAgentId": board.kit.Hire("Dev", nil).ID}).id()
	board.kit.Settle()
	child := board.create("/issues/"+id+"/children", object{"title": "Child"}).id()
	board.create("/issues/"+child+"/children", object{"title": "Grandchild"})
	board.get("/issues/"+id+"/diagnostics/blockers").assertFields("blockers.*.id", list(first), "readiness.isDependencyReady", false, "explanation.issues.*.id", list(first))
	board.get("/issues/"+id+"/diagnostics/subtree").assertFields("nodes.*.depth", list(0, 1, 2), "nodes.2.parentId", child, "truncated", false)

	done := board.kit.Assign(board.kit.Hire("Quick", papercliptest.Finish("Done")), "Easy")
	board.kit.Settle()
	r := board.get("/issues/"+done.Identifier+"/diagnostics/wakes").assertFields("events.*.reason", list("issue_assigned"))
	testenv.AssertContains(t, r.stringAt("diagnosis"), done.Identifier, "nothing to do")
}

func TestItemVerdictsAddUp(t *testing.T) {
	board := newBoard(t)
	asks := "/issues/" + board.create("~/issues", object{"title": "T"}).id() + "/interactions"
	ask := func() string {
		return "POST " + asks + "/" + board.create(asks, object{"kind": "request_item_verdicts", "payload": object{
			"prompt": "Which?", "items": list(object{"id": "a", "label": "A", "href": "/a"}, object{"id": "b", "label": "B"}),
		}}).id()
	}
	judge := func(id, verdict, reason string) object {
		return object{"verdicts": list(object{"id": id, "verdict": verdict, "reason": reason})}
	}
	one := ask()
	board.expectStatus(422, one+"/accept", nil)
	board.expectInvalid("verdicts.id", one+"/verdicts", judge("c", "approve", ""))
	board.expectInvalid("verdicts.verdict", one+"/verdicts", judge("a", "defer", ""))
	board.expectInvalid("verdicts.reason", one+"/verdicts", judge("a", "reject", ""))
	board.expectStatus(200, one+"/verdicts", judge("a", "approve", "")).assertFields("status", "pending")
	board.expectStatus(409, one+"/verdicts", judge("a", "reject", "No"))
	board.expectStatus(200, one+"/verdicts", judge("b", "reject", "No")).assertFields("status", "answered", "result.complete", true, "result.items.*.verdict", list("approve", "reject"))

	two := ask()
	board.expectStatus(200, two+"/verdicts", judge("a", "approve", ""))
	board.expectStatus(200, two+"/withdraw", nil).assertFields("status", "cancelled", "result.items.*.id", list("a"))
}
