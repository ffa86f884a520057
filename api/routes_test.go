package api_test

import (
	"strings"
	"testing"
	"time"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/issue"
	"github.com/paperclip/paperclip/papercliptest"
)

func TestCompaniesGoalsAndProjects(t *testing.T) {
	board := newBoard(t)
	board.get("/companies/stats").assertFields("", object{})
	other := "/companies/" + board.create("/companies", object{"name": "Acme Two", "budgetMonthlyCents": 0}).assertFields("issuePrefix", "ACMA", "status", "active").id()
	board.expectStatus(200, "PATCH "+other, object{"budgetMonthlyCents": 500}).assertFields("budgetMonthlyCents", 500)
	board.expectStatus(200, "PATCH "+other, object{"description": "Second"}).assertFields("description", "Second")
	board.expectStatus(200, "POST "+other+"/archive", nil).assertFields("status", "archived")
	board.expectStatus(200, "DELETE "+other, nil).assertFields("ok", true)
	board.expectStatus(404, "GET "+other, nil)

	goal := board.create("~/goals", object{"title": "Grow"}).assertFields("level", "task", "status", "planned").id()
	board.expectStatus(200, "PATCH /goals/"+goal, object{"status": "active"}).assertFields("status", "active")
	board.create("~/projects", object{"name": "Web Site", "goalId": goal}).assertFields("urlKey", "web-site", "goalIds", list(goal), "goals", list(object{"id": goal, "title": "Grow"}))
	site := "/projects/web-site?companyId=" + board.kit.Company.ID.String()
	board.expectStatus(422, "GET /projects/web-site", nil)
	board.expectStatus(200, "PATCH "+site, object{"goalId": nil, "archivedAt": "2030-01-01T00:00:00Z"}).assertFields("goalId", nil, "goals", list())
	board.get("~/projects").assertFields("#", 0)
	board.get("~/projects?includeArchived=true").assertFields("#", 1)

	board.kit.Hire("CTO", nil)
	board.get("/companies/stats").assertFields(board.kit.Company.ID.String(), object{"agentCount": 1, "issueCount": 0})
	board.get("~/dashboard").assertFields("agents", object{"active": 1, "running": 0, "paused": 0, "error": 0})
	board.get("~/activity?entityType=goal").assertFields("*.action", list("goal.updated", "goal.created"), "0.actorId", "board")
}

func TestAgents(t *testing.T) {
	board := newBoard(t)
	ceo := board.create("~/agents", object{"name": "Chief", "role": "ceo"}).assertFields("status", "idle", "pauseReason", nil).id()
	created := board.create("~/agents", object{
		"name": "Eng", "reportsTo": ceo, "metadata": object{"desk": 4}, "adapterConfig": object{"env": object{"TOKEN": "hidden"}},
		"instructionsBundle": object{"files": object{"AGENTS.md": "Be brief."}},
	}).assertFields("instructions", "Be brief.", "adapterConfig.env.TOKEN", object{"type": "plain", "value": adapter.Redacted})
	eng := "/agents/" + created.id()
	board.expectInvalid("instructionsBundle.files", "PATCH "+eng, object{"instructionsBundle": object{"files": object{"TOOLS.md": "B"}}})
	board.expectStatus(422, "POST ~/agents", object{"name": "X", "adapterType": "abacus"})
	board.expectStatus(422, "PATCH /agents/"+ceo, object{"reportsTo": created.id()})

	entries := board.get("~/activity").valueAt("#")
	board.expectStatus(200, "PATCH "+eng, board.get(eng).assertFields("chainOfCommand.*.id", list(ceo), "access.canAssignTasks", true).text).assertFields("", created.value)
	board.get("~/activity").assertFields("#", entries)
	board.expectStatus(200, "PATCH "+eng+"/permissions", object{"canAssignTasks": false}).assertFields("access.canAssignTasks", false)
	board.get(eng+"/configuration").assertFields("name", "Eng", "runtimeConfig.heartbeat.maxConcurrentRuns", 1, "instructions", absent)
	board.get("~/org").assertFields("*.name", list("Chief"), "0.reports.*.name", list("Eng"), "0.reports.0.reports", list())

	key := board.create(eng+"/keys", nil).assertFields("name", "default")
	board.get(eng+"/keys").assertFields("0.token", absent, "0.revokedAt", nil)
	board.as(key.stringAt("token")).get("/agents/Chief").assertFields("id", ceo)
	board.expectStatus(422, "GET /agents/chief", nil)
	board.expectStatus(404, "GET /agents/nobody?companyId="+board.kit.Company.ID.String(), nil)

	board.expectInvalid("status", "PATCH "+eng, object{"title": "Lost", "status": "running"})
	board.expectStatus(200, "PATCH "+eng, object{"icon": "gear", "status": "paused"}).assertFields("title", nil, "icon", "gear", "pauseReason", "manual")
	board.expectStatus(200, "PATCH "+eng, object{"status": "active"}).assertFields("status", "idle")
	board.expectStatus(200, "POST "+eng+"/pause", nil).assertFields("status", "paused")
	board.expectStatus(200, "POST "+eng+"/resume", nil).assertFields("status", "idle")
	board.expectStatus(200, "PATCH "+eng, object{"status": "terminated"}).assertFields("status", "terminated")
	board.expectStatus(409, "POST "+eng+"/resume", nil)
	board.as(key.stringAt("token")).expectStatus(401, "GET /agents/me", nil)
	board.get("~/agents").assertFields("*.id", list(ceo))
}

func TestIssueLists(t *testing.T) {
	board := newBoard(t)
	kit, cto := board.kit, board.kit.Hire("CTO", nil)
	first := kit.Create(issue.Draft{Title: "Apples", Priority: issue.High, Description: strings.Repeat("é", 1300)})
	kit.Advance(24 * time.Hour)
	kit.Create(issue.Draft{Title: "Pears", Priority: issue.Low, ParentID: first.ID, AssigneeID: cto.ID, Status: issue.Backlog})
	kit.Advance(time.Minute)
	kit.Create(issue.Draft{Title: "Plums", AssigneeUserID: papercliptest.Board})
	for query, want := range map[string][]any{
		"":                                          list(1, 3, 2),
		"sortDir=asc":                               list(2, 3, 1),
		"sortField=updated":                         list(3, 2, 1),
		"sortField=updated&sortDir=asc":             list(1, 2, 3),
		"sortField=id":                              list(1, 2, 3),
		"sortField=id&sortDir=desc":                 list(3, 2, 1),
		"limit=1&offset=1":                          list(3),
		"afterId=" + first.ID.String():              list(3, 2),
		"status=todo,done":                          list(3),
		"status=todo&status=backlog":                list(1, 3, 2),
		"status=unheard":                            list(),
		"q=PEAR":                                    list(2),
		"assigneeAgentId=null":                      list(1, 3),
		"assigneeAgentId=" + cto.ID.String():        list(2),
		"assigneeUserId=me":                         list(3),
		"descendantOf=" + first.ID.String():         list(2),
		"sortField=id&updatedSince=2030-01-08":      list(2, 3),
		"participantAgentId=" + cto.ID.String():     list(2),
		"originKind=routine_execution&view=compact": list(),
	} {
		board.get("~/issues?"+query).assertFields("*.issueNumber", want)
	}
	board.get("~/issues").assertFields("0.descriptionTruncated", true, "0.description", strings.Repeat("é", 1200))
	board.expectStatus(422, "GET ~/issues?assigneeAgentId=cto", nil)
}

func TestIssueWrites(t *testing.T) {
	board := newBoard(t)
	first := board.create("~/issues", object{"title": "T", "idempotencyKey": "k", "initialPlan": "One"}).id()
	board.expectStatus(200, "POST ~/issues", object{"title": "T", "idempotencyKey": "k", "initialPlan": "Two"}).assertFields("id", first, "deduplicated", true, "deduplicationReason", "idempotency_key")
	board.get("/issues/acm-1/documents/plan").assertFields("body", "One")
	board.expectInvalid("initialPlan", "POST ~/issues", object{"title": "T", "initialPlan": strings.Repeat("x", issue.MaxDocument+1)})
	child := board.create("/issues/ACM-1/children", object{"title": "T", "acceptanceCriteria": list("Fast", "Right"), "blockParentUntilDone": true}).
		assertFields("identifier", "ACM-2", "description", "## Acceptance Criteria\n\n- Fast\n- Right", "blocks.*.id", list(first)).id()
	board.expectStatus(404, "GET /issues/ACM-3", nil)

	poller := board.kit.HireDraft(agent.Draft{Name: "Poller", Runtime: agent.RuntimePatch{Heartbeat: agent.HeartbeatPatch{WakeOnDemand: new(false)}}}, nil)
	me, claim := board.keyOf(poller), object{"agentId": poller.ID, "expectedStatuses": list("backlog", "todo")}
	me.expectInvalid("agentId", "POST /issues/ACM-2/checkout", object{"expectedStatuses": list("todo")})
	me.expectInvalid("expectedStatuses", "POST /issues/ACM-2/checkout", object{"agentId": poller.ID})
	me.expectStatus(422, "POST /issues/ACM-1/checkout", claim).assertFields("details.unresolvedBlockerIssueIds", list(child))
	me.expectStatus(200, "POST /issues/ACM-2/checkout", claim).assertFields("status", "in_progress", "assigneeAgentId", poller.ID, "activeRun", nil)
	me.expectStatus(409, "POST /issues/ACM-2/checkout", claim).assertFields("details.issueId", child, "details.status", "in_progress", "details.checkoutRunId", nil)
	me.expectStatus(200, "POST /issues/ACM-2/release", nil).assertFields("status", "todo", "assigneeAgentId", nil)

	board.withHeader("Prefer", "return=minimal").expectStatus(200, "PATCH /issues/ACM-1", object{"assigneeAgentId": poller.ID, "status": "blocked"}).
		assertFields("identifier", "ACM-1", "title", absent, "comment", nil, "changes.status.to", "blocked")
	me.get("/agents/me/inbox-lite").assertFields("0.dependencyReady", false, "0.unresolvedBlockerCount", 1, "0.unresolvedBlockerIssueIds", list(child))
	board.get("~/issues?sortField=id").assertFields("0.blockedBy", absent)
	board.get("~/issues?sortField=id&includeBlockedBy=true").assertFields("0.blockedBy.*.identifier", list("ACM-2"), "1.blockedBy", list())
	board.expectStatus(200, "PATCH /issues/ACM-2", object{"status": "done"})
	me.get("/agents/me/inbox-lite").assertFields("0.dependencyReady", true)
	board.get("/issues/ACM-2/activity").assertFields("*.action", list("issue.updated", "issue.released", "issue.checked_out", "issue.created"))
	board.expectStatus(200, "DELETE /issues/ACM-2", nil).assertFields("id", child)
	board.expectStatus(202, "POST /agents/"+poller.ID.String()+"/wakeup", object{"payload": object{"issueId": first}}).assertFields("status", "skipped", "issueId", first)
}

func TestCommentsDocumentsProductsAndLabels(t *testing.T) {
	board := newBoard(t)
	is := "/issues/" + board.create("~/issues", object{"title": "T"}).id()
	var ids []string
	for _, body := range []string{"a", "b", "c"} {
		ids = append(ids, board.create(is+"/comments", object{"body": body}).assertFields("authorType", "user").id())
	}
	board.get(is+"/comments").assertFields("*.body", list("c", "b", "a"))
	board.get(is+"/comments?order=asc&after="+ids[0]).assertFields("*.body", list("b", "c"))
	board.get(is+"/comments?limit=1&after="+ids[2]).assertFields("*.body", list("b"))
	board.get(is+"/heartbeat-context?wakeCommentId="+ids[1]).assertFields("wakeComment.body", "b", "commentCursor.totalComments", 3, "commentCursor.latestCommentId", ids[2])
	board.expectStatus(200, "DELETE "+is+"/comments/"+ids[0], nil).assertFields("body", "", "deletedAt", "2030-01-07T09:00:00.000Z")

	doc := is + "/documents/notes"
	one := board.expectStatus(201, "PUT "+doc, object{"format": "markdown", "body": "One"}).stringAt("latestRevisionId")
	board.expectStatus(409, "PUT "+doc, object{"body": "Two"}).assertFields("details.currentRevisionId", one)
	board.expectInvalid("body", "PUT "+doc, object{"baseRevisionId": one})
	board.expectStatus(200, "PUT "+doc, object{"body": "Two", "baseRevisionId": one}).assertFields("latestRevisionNumber", 2)
	board.expectStatus(200, "POST "+doc+"/revisions/"+one+"/restore", nil).assertFields("body", "One")
	board.get(doc+"/revisions").assertFields("*.body", list("One", "Two", "One"))
	board.expectStatus(200, "POST "+doc+"/lock", nil).assertFields("lockedAt", "2030-01-07T09:00:00.000Z")
	board.expectStatus(200, "POST "+doc+"/unlock", nil).assertFields("lockedAt", nil)
	board.expectInvalid("key", "PUT "+is+"/documents/Not%2Fa%20key", object{"body": "x"})
	board.expectStatus(200, "DELETE "+doc, nil)
	board.get(is+"/documents").assertFields("#", 0)

	product := board.create(is+"/work-products", object{"type": "branch", "provider": "git", "title": "main"}).assertFields("status", "active", "url", nil).id()
	board.expectStatus(200, "PATCH /work-products/"+product, object{"status": "merged"})
	board.get(is+"/work-products").assertFields("*.status", list("merged"))
	label := object{"name": "bug", "color": "#ff0000"}
	board.create("~/labels", label)
	board.expectStatus(409, "POST ~/labels", label)
}

func TestCostReports(t *testing.T) {
	board := newBoard(t)
	kit := board.kit
	cto := kit.Hire("CTO", papercliptest.Steps(papercliptest.Spend(5*core.Cent), papercliptest.Sleep(time.Minute), papercliptest.Finish("Done.")))
	project := board.create("~/projects", object{"name": "Site"}).id()
	parent := board.create("~/issues", object{"title": "Parent", "projectId": project, "billingCode": "B"}).id()
	board.create("/issues/"+parent+"/children", object{"title": "Child", "assigneeAgentId": cto.ID})
	kit.Advance(time.Hour)
	board.expectStatus(200, "POST ~/prices", object{"model": "Local", "inputCentsPerMillion": 2.5}).assertFields("model", "local", "inputCentsPerMillion", 2.5)
	board.create("~/cost-events", object{"agentId": cto.ID, "provider": "own", "model": "local", "inputTokens": 4_000_000, "occurredAt": "2030-01-02T00:00:00Z"}).
		assertFields("costCents", 10, "estimatedCents", 10, "billingType", "unknown")

	board.get("~/costs/summary").assertFields("spendCents", 15, "estimatedCents", 10)
	board.get("~/costs/summary?from=2030-01-07").assertFields("spendCents", 5)
	board.get("~/costs/by-agent").assertFields("*.agentName", list("CTO"), "0.agentStatus", "idle", "0.costCents", 15, "0.inputTokens", 4_000_000)
	board.get("~/costs/by-agent-model").assertFields("*.model", list("local", "scripted"))
	board.get("~/costs/by-provider").assertFields("*.provider", list("own", "test"))
	board.get("~/costs/by-project").assertFields("*.projectName", list(nil, "Site"), "1.costCents", 5)
	board.get("~/costs/by-billing-code").assertFields("*.billingCode", list(nil, "B"))
	board.get("/issues/"+parent+"/cost-summary").assertFields("costCents", 5, "issueCount", 2, "runCount", 1, "runtimeMs", 60_000)
	board.keyOf(kit.Hire("CFO", nil)).expectStatus(403, "POST ~/cost-events", object{"agentId": cto.ID, "provider": "p", "model": "m", "costCents": 1})
}

func TestRuns(t *testing.T) {
	board := newBoard(t)
	kit, gate := board.kit, papercliptest.NewGate()
	cto := kit.Hire("CTO", papercliptest.Steps(gate.Wait, papercliptest.Spend(3*core.Cent), func(turn *papercliptest.Turn) error {
		turn.Report.Log(adapter.Stdout, []byte("hello"))
		turn.Report.Save([]byte(`{"session":"s1"}`))
		turn.Summary = "Said hello."
		return papercliptest.Finish("")(turn)
	}))
	self, task := "/agents/"+cto.ID.String(), kit.Create(issue.Draft{Title: "T", AssigneeID: cto.ID, Status: issue.Backlog}).ID.String()
	board.expectInvalid("payload.issueId", "POST "+self+"/wakeup", object{"payload": object{"issueId": "ACM-1"}})
	wake := object{"reason": "look", "payload": object{"issueId": task}, "idempotencyKey": "once"}
	id := board.expectStatus(202, "POST "+self+"/wakeup", wake).assertFields("status", "queued", "contextSnapshot.issueId", task, "contextSnapshot.wakeReason", "look").id()
	run := "/heartbeat-runs/" + id
	kit.Settle()
	board.get("/issues/"+task+"/active-run").assertFields("id", id, "status", "running", "agentName", "CTO")
	board.get("/issues/"+task+"/live-runs").assertFields("*.id", list(id))
	board.get(run+"/log").assertFields("content", "", "nextOffset", absent)
	gate.Open()
	kit.Settle()

	board.expectStatus(202, "POST "+self+"/wakeup", wake).assertFields("id", id)
	board.get(run).assertFields("status", "succeeded", "resultJson.stdout", "hello", "resultJson.summary", "Said hello.", "usageJson.costCents", 3, "errorCode", nil)
	board.get(run+"/events?afterSeq=1").assertFields("*.id", list(2), "0.eventType", "lifecycle")
	board.get(run+"/log?limitBytes=6").assertFields("content", `{"ts":`, "nextOffset", 6)
	board.get(run+"/log?offset=6").assertFields("nextOffset", absent)
	board.get(run+"/issues").assertFields("*.issueId", list(task))
	board.expectStatus(200, "POST "+run+"/cancel", nil).assertFields("status", "succeeded")
	board.get("/issues/"+task+"/active-run").assertFields("", nil)
	board.get("/issues/"+task+"/runs").assertFields("*.runId", list(id))
	board.get("~/heartbeat-runs?agentId="+cto.ID.String()).assertFields("*.id", list(id))
	board.get("~/live-runs").assertFields("#", 0)
	board.get("~/live-runs?minCount=4").assertFields("*.id", list(id))
	board.get(self+"/runtime-state").assertFields("lastRunId", id, "lastRunStatus", "succeeded", "totalCostCents", 3, "sessionParamsJson.session", "s1")
	board.get(self+"/task-sessions").assertFields("*.taskKey", list(task))
	board.expectStatus(200, "POST "+self+"/runtime-state/reset-session", object{"taskKey": task}).assertFields("clearedTaskSessions", 1, "sessionParamsJson", nil)
	board.expectStatus(202, "POST "+self+"/heartbeat/invoke", nil).assertFields("issueId", nil, "invocationSource", "on_demand")
	board.keyOf(kit.Hire("CFO", nil)).expectStatus(403, "POST "+self+"/wakeup", nil)
}
