package api_test

import (
	"testing"

	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/papercliptest"
)

func TestATaskGoesFromAssignmentToDone(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *papercliptest.Kit) {
		board := startServer(t, kit, nil)
		goal := board.create("~/goals", object{"title": "Grow", "level": "company"}).id()
		lead, worker := kit.Hire("Lead", nil), kit.Hire("Worker", papercliptest.Finish("Built."))
		me, task, run := board.inRun(lead, "Ship it")

		me.get("/agents/me").assertFields("id", lead.ID, "status", "running")
		me.get("/agents/me/inbox-lite").assertFields("*.id", list(task), "0.activeRun.id", run, "0.dependencyReady", true)
		me.expectStatus(200, "POST /issues/acm-1/checkout", object{"agentId": lead.ID, "expectedStatuses": list("todo")}).
			assertFields("status", "in_progress", "checkoutRunId", run, "executionRunId", run)
		me.get("/issues/ACM-1/heartbeat-context").assertFields("issue.title", "Ship it", "goal.id", goal, "project", nil, "commentCursor.totalComments", 0)
		child := me.create("/issues/"+task+"/children", object{"title": "Build", "assigneeAgentId": worker.ID, "initialPlan": "# Steps"}).
			assertFields("parentId", task, "goalId", goal, "requestDepth", 1, "status", "todo", "createdByAgentId", lead.ID).id()
		kit.Settle()
		me.get("/issues/"+child).assertFields("status", "done", "planDocument.body", "# Steps", "ancestors.*.id", list(task))
		me.get("/issues/"+child+"/comments").assertFields("*.body", list("Built."), "0.authorAgentId", worker.ID, "0.authorUserId", nil)
		me.create("~/cost-events", object{"agentId": lead.ID, "provider": "test", "model": "m", "costCents": 12}).assertFields("heartbeatRunId", run, "issueId", task)
		board.get("~/live-runs").assertFields("*.wakeReason", list("issue_children_completed", "issue_assigned"), "1.id", run, "1.agentName", "Lead", "1.issueId", task)
		me.expectStatus(200, "PATCH /issues/"+task, object{"status": "done", "comment": "Shipped."}).assertFields(
			"changes.status", object{"from": "in_progress", "to": "done"}, "comment.createdByRunId", run,
			"completedAt", "2030-01-07T09:00:00.000Z", "executionRunId", nil)

		board.expectStatus(200, "POST /heartbeat-runs/"+run+"/cancel", nil).assertFields("status", "cancelled")
		me.expectStatus(401, "GET /agents/me", nil).assertFields("code", "run_not_live")
		board.get("~/issues?status=done").assertFields("#", 2)
		board.get("~/dashboard").assertFields("tasks", object{"open": 0, "inProgress": 0, "blocked": 0, "done": 2}, "costs.monthSpendCents", 12, "runActivity.#", 14)
	})
}
