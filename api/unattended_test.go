package api_test

import (
	"testing"
	"time"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/papercliptest"
)

func TestMonitorsLeaveTheStagesAlone(t *testing.T) {
	board := newBoard(t)
	poller, _ := testenv.Poller(board.kit, agent.Draft{Name: "Poller"})
	const at, is = "2030-01-07T15:00:00.000Z", "/issues/ACM-1"
	monitor, stages := object{"nextCheckAt": at, "maxAttempts": 3}, list(object{"type": "approval", "participants": list(object{"userId": papercliptest.Board})})
	board.expectStatus(422, "POST ~/issues", object{"title": "Nobody's", "monitor": monitor})
	board.create("~/issues", object{"title": "T", "assigneeAgentId": poller.ID, "executionPolicy": object{"stages": stages, "monitor": monitor}}).
		assertFields("identifier", "ACM-1", "monitor.nextCheckAt", at, "monitor.notes", nil, "executionPolicy.stages.#", 1, "escalatedTo", nil)
	board.expectStatus(200, "POST "+is+"/monitor/check-now", nil).assertFields("monitor.nextCheckAt", nil, "monitor.attemptCount", 1)
	board.expectStatus(409, "POST "+is+"/monitor/check-now", nil)
	for _, c := range []client{board.keyOf(poller), board} {
		for _, edit := range []struct {
			body object
			want any
		}{
			{object{"executionPolicy": object{"monitor": monitor}}, at}, {object{"executionPolicy": object{"monitor": nil}}, nil},
			{object{"executionPolicy": object{"monitor": monitor, "stages": board.get(is).valueAt("executionPolicy.stages")}}, at}, {object{"monitor": nil}, nil},
			{object{"monitor": monitor}, at},
		} {
			c.expectStatus(200, "PATCH "+is, edit.body).assertFields("monitor.nextCheckAt", edit.want, "executionPolicy.stages.#", 1)
		}
	}
	board.expectStatus(200, "PATCH "+is, object{"executionPolicy": object{"stages": list(), "monitor": monitor}}).assertFields("executionPolicy", nil, "monitor.nextCheckAt", at)
}

func TestTimersAndExplanations(t *testing.T) {
	board := newBoard(t)
	cto := board.kit.Hire("CTO", nil)
	self, lookForWork := "/agents/"+cto.ID.String(), "runtimeConfig.heartbeat.lookForWork"
	set := func(heartbeat object) testResponse {
		return board.expectStatus(200, "PATCH "+self, object{"runtimeConfig": object{"heartbeat": heartbeat}})
	}
	set(object{"skipTimerWhenNoActionableWork": false}).assertFields(lookForWork, true, "runtimeConfig.providerAccount", nil, "fallback", nil)
	set(object{"skipTimerWhenNoActionableWork": nil}).assertFields(lookForWork, true)
	set(object{"skipTimerWhenNoActionableWork": true, "lookForWork": true}).assertFields(lookForWork, false)
	set(object{"enabled": true, "intervalSec": 600, "schedules": list(object{"name": "noon", "cronExpression": "0 12 * * *", "payload": object{"a": 1}})})
	board.kit.Advance(10 * time.Minute)
	board.get(self+"/timers").assertFields("*.name", list("interval", "noon"), "0.skipCount", 1, "0.cronExpression", nil, "1.nextRunAt", "2030-01-07T12:00:00.000Z")
	board.get(self+"/explain").assertFields("nextMover", "agent", "until", "2030-01-07T09:20:00.000Z", "scopeType", nil)

	board.expectStatus(200, "POST "+self+"/pause", nil)
	board.kit.Assign(cto, "Work")
	board.kit.Settle()
	board.get("/issues/ACM-1/explain").assertFields("action", "resume_agent", "agentId", cto.ID, "issues", list())
}

func TestFallbacksProviderAccountsAndTheDigest(t *testing.T) {
	board := newBoard(t)
	cto := board.kit.Hire("CTO", papercliptest.Steps(papercliptest.Spend(3*core.Cent), papercliptest.Finish("Done.")))
	self := "/agents/" + cto.ID.String()
	board.expectStatus(200, "PATCH "+self, object{"runtimeConfig": object{"providerAccount": "team"}, "fallback": object{"adapterConfig": object{"env": object{"KEY": "hidden"}}}})
	board.get(self+"/configuration").assertFields("fallback.adapterType", nil, "fallback.adapterConfig.env.KEY.value", adapter.Redacted)
	board.expectStatus(200, "PATCH "+self, object{"fallback": nil}).assertFields("fallback", nil)
	board.expectStatus(200, "PATCH ~", object{"maxConcurrentRuns": 4, "digestTime": "18:30", "timezone": "Asia/Tokyo"}).assertFields("maxConcurrentRuns", 4, "digestTime", "18:30", "lastDigestAt", nil)
	board.expectStatus(200, "POST ~/provider-accounts", object{"name": "team", "maxConcurrentRuns": 2}).assertFields("heldUntil", nil)
	board.kit.Assign(cto, "Work")
	board.kit.Advance(time.Minute)
	board.get("~/provider-accounts").assertFields("*.name", list("team"), "0.maxConcurrentRuns", 2, "0.runningRuns", 0)
	board.get("~/heartbeat-runs").assertFields("0.providerAccount", "team", "0.livenessState", "completed", "0.usedFallback", false, "0.waitingFor", nil, "0.prunedAt", nil)
	board.get("~/digest").assertFields("finished.*.identifier", list("ACM-1"), "stuck", list(), "spent.costCents", 3)
	board.get("~/digest?from=2030-01-07T09:00:30Z").assertFields("finished", list(), "spent.costCents", 0)
	board.create("~/issues", object{"title": "Sign", "assigneeUserId": papercliptest.Board})
	board.get("~/digest").assertFields("waitingOnYou.*.identifier", list("ACM-2"), "actions.0.action", "complete", "moreActions", false)
	board.get("~/action-items").assertFields("*.issue.identifier", list("ACM-2"), "0.nextMover", "person")
	board.get("~/action-items?group=backlog").assertFields("*.issue.identifier", list())
	board.expectStatus(400, "GET ~/action-items?group=other", nil)
}
