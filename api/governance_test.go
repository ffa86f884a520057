package api_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/issue"
	"github.com/paperclip/paperclip/papercliptest"
)

func TestApprovals(t *testing.T) {
	board := newBoard(t)
	cto := board.kit.Hire("CTO", nil)
	me := board.keyOf(cto)
	first, second := board.create("~/issues", object{"title": "A"}).id(), board.create("~/issues", object{"title": "B"}).id()
	id := me.create("~/approvals", object{"type": "approve_ceo_strategy", "payload": object{"plan": 1}, "issueIds": list(first)}).
		assertFields("status", "pending", "requestedByAgentId", cto.ID, "decidedAt", nil).id()
	one := "/approvals/" + id
	me.create("/issues/ACM-2/approvals", object{"approvalId": id}).assertFields("*.id", list(id))
	me.expectInvalid("approvalId", "POST /issues/ACM-2/approvals", nil)
	board.get(one+"/issues").assertFields("*.id", list(first, second), "1.identifier", "ACM-2")
	me.expectStatus(200, "DELETE /issues/ACM-2"+one, nil).assertFields("ok", true)
	board.get("/issues/ACM-2/approvals").assertFields("#", 0)
	me.create(one+"/comments", object{"body": "Please."}).assertFields("approvalId", id, "authorAgentId", cto.ID, "authorUserId", nil)
	board.get(one+"/comments").assertFields("*.body", list("Please."))
	board.get("~/dashboard").assertFields("pendingApprovals", 1, "budgets.pendingApprovals", 0)

	me.expectStatus(422, "POST "+one+"/resubmit", nil)
	board.expectStatus(200, "POST "+one+"/request-revision", object{"decisionNote": "Less."}).assertFields("status", "revision_requested", "decisionNote", "Less.")
	me.expectStatus(200, "POST "+one+"/resubmit", object{"payload": object{"plan": 2}}).assertFields("status", "pending", "payload.plan", 2)
	for range 2 {
		board.expectStatus(200, "POST "+one+"/approve", nil).assertFields("status", "approved", "decidedByUserId", "board")
	}
	board.expectStatus(422, "POST "+one+"/reject", nil)
	board.get("~/issues?status=todo").assertFields("*.id", list(first))

	other := me.create("~/approvals", object{"type": "request_board_approval"}).id()
	board.get("~/approvals?status=pending").assertFields("*.id", list(other))
	me.expectStatus(200, "POST /approvals/"+other+"/cancel", nil).assertFields("status", "cancelled")
}

func TestHires(t *testing.T) {
	board := newBoard(t)
	first, second := board.create("~/issues", object{"title": "A"}).id(), board.create("~/issues", object{"title": "B"}).id()
	direct := board.create("~/agent-hires", object{"name": "Direct"}).assertFields("agent.status", "idle", "approval", nil).stringAt("agent.id")
	board.expectStatus(409, "POST /agents/"+direct+"/approve", nil)

	board.expectStatus(200, "PATCH ~", object{"requireBoardApprovalForNewAgents": true})
	board.expectStatus(409, "POST ~/agents", object{"name": "Eng"})
	eng := "/agents/" + board.create("~/agent-hires", object{"name": "Eng", "budgetMonthlyCents": 700, "sourceIssueIds": list(first), "sourceIssueId": second}).
		assertFields("agent.status", "pending_approval", "agent.budgetMonthlyCents", 700, "approval.type", "hire_agent", "approval.issueIds", list(first, second)).stringAt("agent.id")
	board.expectStatus(409, "POST "+eng+"/keys", nil)
	board.expectStatus(200, "POST "+eng+"/approve", nil).assertFields("status", "idle")
	board.get("~/approvals").assertFields("*.status", list("approved"))

	rejectedHire := board.create("~/agent-hires", object{"name": "Extra"})
	board.expectStatus(200, "POST /approvals/"+rejectedHire.stringAt("approval.id")+"/reject", nil)
	board.get("/agents/"+rejectedHire.stringAt("agent.id")).assertFields("status", "terminated")
}

func TestAnAgentsEditWaitsAndCanBeRolledBack(t *testing.T) {
	board := newBoard(t)
	cto := board.kit.Hire("CTO", nil)
	me, self := board.keyOf(cto), "/agents/"+cto.ID.String()
	board.expectStatus(200, "PATCH "+self, board.get(self).assertFields("metadata", nil).text).assertFields("approval", absent)
	board.get(self+"/config-revisions").assertFields("#", 0)
	board.expectStatus(200, "PATCH "+self, object{"title": "First"})

	me.expectStatus(202, "PATCH "+self+"/budgets", object{"budgetMonthlyCents": 900}).assertFields("budgetMonthlyCents", 0, "approval.payload.patch.budgetMonthlyCents", 900)
	me.expectStatus(202, "PATCH "+self+"/permissions", object{"canAssignTasks": false}).assertFields("access.canAssignTasks", true, "approval.status", "pending")
	asked := me.expectStatus(202, "PATCH "+self, object{"title": "Second", "status": "idle"}).assertFields("title", "First", "approval.type", "agent_config_change")
	board.expectStatus(200, "POST /approvals/"+asked.stringAt("approval.id")+"/approve", nil)

	first := board.get(self+"/config-revisions").assertFields("*.source", list("approval", "patch"), "0.changedKeys", list("title"), "0.afterConfig.title", "Second").stringAt("1.id")
	board.get(self+"/config-revisions/"+first).assertFields("beforeConfig.title", nil, "createdByUserId", "board")
	board.expectStatus(200, "POST "+self+"/config-revisions/"+first+"/rollback", nil).assertFields("title", "First")
	board.get(self+"/config-revisions").assertFields("0.rolledBackFromRevisionId", first)
}

func TestTheIdempotencyHeaderSetsTheField(t *testing.T) {
	t.Parallel()
	board := startServer(t, papercliptest.New(t, nil), hostUsers())
	w := newFixture(board, "Repeater")
	var keyed []string
	for _, op := range loadRoutes().operations {
		field := "idempotencyKey"
		if op.acceptsField("clientRequestId") {
			field = "clientRequestId"
		}
		if !op.acceptsField(field) {
			continue
		}
		keyed = append(keyed, op.OperationID)
		named := func(r testResponse) string {
			if r.status >= 300 || r.valueAt("id") == r.valueAt("agent.id") {
				r.fail("want a record")
			}
			return r.id() + r.stringAt("agent.id")
		}
		c, request := w.owner.withHeader("Idempotency-Key", op.OperationID), w.requestLine(op, nil)
		first := named(c.send(request, w.validBody(op, nil)))
		board.kit.Settle()
		if r := w.owner.send(request, w.validBody(op, object{field: op.OperationID})); named(r) != first {
			r.fail("want the first record, %s", first)
		}
		c.expectInvalid(field, request, w.validBody(op, object{field: "other"}))
	}
	if len(keyed) < 9 {
		t.Errorf("only %v take a key", keyed)
	}
}

func TestInteractions(t *testing.T) {
	board := newBoard(t)
	const all = "/issues/ACM-1/interactions"
	board.create("~/issues", object{"title": "T"})
	me := board.keyOf(board.kit.Hire("CTO", nil))
	ask := func(kind string, payload object) string {
		return "POST " + all + "/" + me.create(all, object{"kind": kind, "payload": payload}).assertFields("status", "pending", "payload.version", 1, "result", nil).id()
	}
	options := list(object{"id": "a", "label": "Apples"}, object{"id": "b", "label": "Pears"})

	keyed := object{"kind": "request_confirmation", "payload": object{"prompt": "Go?"}, "idempotencyKey": "k"}
	id := me.create(all, keyed).assertFields("resolverPolicy", "human_only").id()
	me.create(all, keyed).assertFields("id", id)
	board.get("~/interactions").assertFields("*.id", list(id))
	board.expectStatus(200, "POST "+all+"/"+id+"/reject", object{"reason": "No."}).assertFields("status", "rejected", "result", object{"version": 1, "outcome": "rejected", "reason": "No."})
	board.expectStatus(409, "POST "+all+"/"+id+"/accept", nil).assertFields("code", "interaction_already_resolved")
	keyed["resolverPolicy"] = "anyone"
	me.expectInvalid("resolverPolicy", "POST "+all, keyed)

	board.expectStatus(200, ask("request_checkbox_confirmation", object{"prompt": "Which?", "options": options})+"/accept", object{"selectedOptionIds": list("b")}).
		assertFields("result.selectedOptionIds", list("b"), "resolvedByUserId", "board")
	board.expectStatus(200, ask("ask_user_questions", object{"questions": list(object{"id": "q", "prompt": "Fruit", "options": options})})+"/respond",
		object{"answers": list(object{"questionId": "q", "optionIds": list("a")})}).assertFields("status", "answered", "result.summaryMarkdown", "- Fruit: Apples\n")
	board.expectStatus(200, ask("suggest_tasks", object{"tasks": list(object{"clientKey": "a", "title": "A"}, object{"clientKey": "b", "title": "B"})})+"/accept",
		object{"selectedClientKeys": list("b")}).assertFields("result.createdTasks.*.title", list("B"), "result.createdTasks.0.identifier", "ACM-2")
	me.expectStatus(200, ask("request_confirmation", object{"prompt": "Go?"})+"/withdraw", nil).assertFields("status", "cancelled")
	board.expectStatus(200, ask("request_confirmation", object{"prompt": "Go?"})+"/cancel", nil).assertFields("status", "cancelled")
	board.get(all).assertFields("#", 6)
	board.get("~/interactions").assertFields("#", 0)
	board.get("~/interactions?status=cancelled").assertFields("#", 2)
}

func TestExecutionPolicies(t *testing.T) {
	t.Parallel()
	board := startServer(t, papercliptest.New(t, &paperclip.Config{CheckCompletion: func(_ context.Context, is issue.Issue) error {
		if is.Description == "" {
			return errors.New("describe it")
		}
		return nil
	}}), nil)
	const edit = "PATCH /issues/ACM-1"
	policy := object{"stages": list(object{"type": "approval", "participants": list(object{"type": "user", "userId": "board"})}), "monitor": nil}
	board.expectStatus(200, "POST ~/members", object{"userId": "worker", "role": "member"})
	board.create("~/issues", object{"title": "T", "assigneeUserId": "worker", "executionPolicy": policy}).
		assertFields("executionPolicy.stages.0.participants.0.userId", "board", "executionState", nil)
	board.expectStatus(422, edit, object{"status": "done"}).assertFields("code", "completion_check_failed", "details.output", "describe it")
	board.expectStatus(200, edit, object{"status": "done", "description": "D"}).
		assertFields("status", "in_review", "executionState.status", "pending", "executionState.currentParticipant.userId", "board")
	board.expectStatus(200, edit, object{"status": "done", "comment": "Good."}).assertFields("status", "done", "executionState.decisions.*.approved", list(true))
	board.expectStatus(200, edit, object{"executionPolicy": nil}).assertFields("executionPolicy", nil, "executionState", nil)
}

func TestHolds(t *testing.T) {
	board := newBoard(t)
	cto := board.kit.Hire("CTO", nil)
	_, root, run := board.inRun(cto, "Root")
	child := board.create("/issues/ACM-1/children", object{"title": "Open"}).id()
	board.create("/issues/ACM-1/children", object{"title": "Closed", "status": "done"})
	const holds = "/issues/ACM-1/tree-holds"
	preview := board.expectStatus(200, "POST /issues/ACM-1/tree-control/preview", object{"mode": "pause"}).assertFields(
		"totals", object{"totalIssues": 3, "affectedIssues": 2, "skippedIssues": 1, "activeRuns": 1, "affectedAgents": 1},
		"countsByStatus", object{"in_progress": 1, "backlog": 1, "done": 1}, "skippedIssues.*.title", list("Closed"),
		"activeRuns.*.id", list(run), "affectedAgents", list(object{"agentId": cto.ID, "issueCount": 1}))
	board.expectInvalid("releasePolicy.strategy", "POST "+holds, object{"mode": "pause", "releasePolicy": object{"strategy": "after_active_runs_finish"}})
	board.get("/issues/ACM-2/tree-control/state").assertFields("activePauseHold", nil)

	id := board.create(holds, object{"mode": "pause", "reason": "Wait.", "releasePolicy": object{"strategy": "manual"}}).
		assertFields("hold.status", "active", "hold.members.*.issueId", list(root, child), "preview", preview.value).stringAt("hold.id")
	board.get("/issues/ACM-2/tree-control/state").assertFields("activePauseHold.holdId", id, "activePauseHold.issueId", child, "activePauseHold.isRoot", false)
	board.get(holds+"?status=released").assertFields("#", 0)
	board.get(holds+"?status=active&mode=pause").assertFields("*.id", list(id))
	board.expectStatus(200, "POST "+holds+"/"+id+"/release", object{"reason": "Go."}).assertFields("status", "released", "releaseReason", "Go.")
	board.get(holds+"/"+id).assertFields("status", "released", "releasePolicy.strategy", "manual")
	board.expectStatus(404, "GET /issues/ACM-2/tree-holds/"+id, nil)
}

func TestMembersAndTheirKeys(t *testing.T) {
	board := newBoard(t)
	const seat = "~/members/team%2Fone"
	board.expectStatus(404, "GET "+seat+"/keys", nil)
	board.kit.Advance(time.Second)
	board.expectStatus(200, "POST ~/members", object{"userId": "team/one", "role": "viewer"}).assertFields("role", "viewer")
	key := board.create(seat+"/keys", object{"name": "laptop"}).assertFields("userId", "team/one")
	member := board.as(key.stringAt("token"))
	member.expectStatus(403, "POST ~/issues", object{"title": "T"})
	board.expectStatus(200, "POST ~/members", object{"userId": "team/one", "role": "member"})
	member.create("~/activity", object{"action": "deployed", "entityType": "site", "entityId": "www", "actorId": "board"}).
		assertFields("action", "note.deployed", "actorId", "team/one")
	member.expectStatus(403, "POST ~/members", object{"userId": "team/one", "role": "owner"})
	member.get("~/members").assertFields("*.role", list("owner", "member"))
	member.get(seat+"/keys").assertFields("*.name", list("laptop"), "0.token", absent)
	board.expectStatus(200, "DELETE "+seat+"/keys/"+key.id(), nil)
	member.expectStatus(401, "GET ~", nil)
	board.expectStatus(200, "DELETE "+seat, nil).assertFields("ok", true)
	board.expectStatus(422, "DELETE ~/members/board", nil)
}

func TestSecretsAndEnvironments(t *testing.T) {
	board := newBoard(t)
	draft := object{"name": "deploy", "key": "deploy", "value": "first-value"}
	id := board.create("~/secrets", draft).assertFields("key", "deploy", "status", "active", "provider", "local_encrypted", "latestVersion", 1, "value", absent).id()
	one, ref := "/secrets/"+id, object{"type": "secret_ref", "secretId": id, "version": "latest"}
	board.expectStatus(409, "POST ~/secrets", draft)
	board.expectStatus(200, "POST "+one+"/rotate", object{"value": "second-value"}).assertFields("latestVersion", 2)
	board.expectStatus(200, "PATCH "+one, object{"description": "For the site"}).assertFields("description", "For the site")
	for field, value := range (object{"value": "third-value", "status": "disabled", "key": "other"}) {
		board.expectInvalid(field, "PATCH "+one, object{field: value})
	}
	board.get("~/secrets").assertFields("*.id", list(id))

	seen := make(chan [3]string, 1)
	cto := board.kit.HireDraft(agent.Draft{Name: "CTO", AdapterConfig: adapter.JSON(object{"env": object{"OWN": ref}})}, func(turn *papercliptest.Turn) error {
		seen <- [3]string{turn.Env["OWN"], turn.Env["SHARED"], turn.Env["REGION"]}
		return papercliptest.Finish("Done.")(turn)
	})
	board.keyOf(cto).get("/agents/me/secrets").
		assertFields("secrets", list(object{"key": "OWN", "name": "deploy", "description": "For the site", "delivery": "env", "latestVersion": 2}))
	project := board.create("~/projects", object{"name": "Site", "env": object{"SHARED": ref, "REGION": "north"}}).
		assertFields("env", object{"SHARED": ref, "REGION": object{"type": "plain", "value": adapter.Redacted}})
	board.expectStatus(200, "PATCH /projects/"+project.id(), project.text)
	board.create("~/issues", object{"title": "T", "projectId": project.id(), "assigneeAgentId": cto.ID})
	if got := <-seen; got != [3]string{"second-value", "second-value", "north"} {
		t.Errorf("the run got %q", got)
	}
	board.expectStatus(409, "DELETE "+one, nil).assertFields("code", "secret_in_use")
	board.expectStatus(200, "PATCH /projects/"+project.id(), object{"env": nil}).assertFields("env", object{})
}
