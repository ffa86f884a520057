package api_test

import (
	"maps"
	"net/http"
	"strings"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/api"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/papercliptest"
)

// userHeader is how the tests' host knows its users.
const userHeader = "X-User"

func hostUsers() *api.Options {
	return &api.Options{Authenticate: func(r *http.Request) (core.Actor, error) {
		return core.User(core.UserID(r.Header.Get(userHeader))), nil
	}}
}

// fixture is a company with one record of each kind that a route can name.
type fixture struct {
	id core.CompanyID
	// name is in the text of every record.
	name string
	// owner is on this company's board alone, and is no operator.
	owner, asAgent client
	// ownerKey is the owner with a member's key rather than the host's sign-in.
	ownerKey client
	// sender has the secret of the webhook.
	sender client
	agent  agent.Agent
	// ids are by the name of a wildcard or a field.
	ids map[string]string
}

func newFixture(board client, name string) fixture {
	kit, t := board.kit, board.t
	co := testenv.Must(kit.Companies.Create(paperclip.WithActor(kit.Ctx, core.Operator(core.UserID(name))), company.Draft{Name: name}))(t)
	c := board.anonymous().withHeader(userHeader, name)
	c.company = "/companies/" + co.ID.String()
	a := kit.HireDraft(agent.Draft{CompanyID: co.ID, Name: name}, papercliptest.Steps(papercliptest.Spend(core.Cent), papercliptest.Finish(name)))
	kit.Assign(a, name)
	kit.Settle()
	is := c.create("~/issues", object{"title": name, "initialPlan": name, "status": "todo"}).id()
	key := c.create("/agents/"+a.ID.String()+"/keys", object{"name": name})
	ownerKey := board.as(c.create("~/members/"+name+"/keys", nil).stringAt("token"))
	w := fixture{co.ID, name, c, c.as(key.stringAt("token")), ownerKey, client{}, a, map[string]string{
		"companyId": co.ID.String(), "agentId": a.ID.String(), "issueId": is, "keyId": key.id(), "key": "plan",
		"runId":         kit.RunsOf(a)[0].ID.String(),
		"goalId":        c.create("~/goals", object{"title": name}).id(),
		"projectId":     c.create("~/projects", object{"name": name}).id(),
		"labelId":       c.create("~/labels", object{"name": name, "color": "#112233"}).id(),
		"commentId":     c.create("/issues/"+is+"/comments", object{"body": name}).id(),
		"workProductId": c.create("/issues/"+is+"/work-products", object{"type": "branch", "provider": "git", "title": name}).id(),
		"attachmentId":  c.create("~/issues/"+is+"/attachments", fileForm(name, "text/plain", name)).id(),
		"revisionId":    c.get("/issues/" + is + "/documents/plan").stringAt("latestRevisionId"),
	}}
	w.addSkills()
	w.addWorkspaces()
	w.addSchedules()
	w.addWebhooks()
	w.addGovernance()
	w.addPlugin()
	return w
}

// addSkills gives a skill and the agent's instructions a file with the name that the tests over
// all routes use.
func (w fixture) addSkills() {
	file := object{"path": "example", "content": w.name}
	w.ids["skillId"] = w.owner.create("~/skills", object{"slug": "method", "name": w.name, "markdown": w.name, "files": list(file)}).id()
	w.owner.expectStatus(200, "PUT /agents/"+w.ids["agentId"]+"/instructions-bundle/file", file)
}

func (w *fixture) addSchedules() {
	c, ids := w.owner, w.ids
	ids["routineId"] = c.create("~/routines", object{"title": w.name, "assigneeAgentId": w.agent.ID}).id()
	hook := c.create("/routines/"+ids["routineId"]+"/triggers", object{"kind": "webhook", "label": w.name})
	ids["triggerId"], ids["publicId"] = hook.stringAt("trigger.id"), hook.stringAt("trigger.publicId")
	w.sender = c.withHeader(userHeader, "").as(hook.stringAt("secretMaterial.webhookSecret"))
	c.expectStatus(202, "POST /routines/"+ids["routineId"]+"/run", object{"triggerId": ids["triggerId"]})
	c.kit.Settle()
	c.expectStatus(200, "POST ~/provider-accounts", object{"name": w.name, "maxConcurrentRuns": 1})
	paused := c.create("~/agents", object{"name": w.name + " Paused"}).id()
	c.expectStatus(200, "POST /agents/"+paused+"/pause", nil)
	ids["monitoredId"] = c.create("~/issues", object{"title": w.name, "assigneeAgentId": paused, "monitor": object{"nextCheckAt": "2031-01-01T00:00:00Z"}}).id()
}

func (w fixture) addGovernance() {
	c, ids, self, is := w.owner, w.ids, "/agents/"+w.ids["agentId"], "/issues/"+w.ids["issueId"]
	ids["userId"] = c.expectStatus(200, "POST ~/members", object{"userId": w.name + "-colleague", "role": "member"}).stringAt("userId")
	ids["memberKeyId"] = c.create("~/members/"+ids["userId"]+"/keys", object{"name": w.name}).id()
	ids["secretId"] = c.create("~/secrets", object{"name": w.name, "value": w.name + "-value"}).id()
	c.expectStatus(200, "PATCH "+self, object{"title": w.name})
	ids["configRevisionId"] = c.get(self + "/config-revisions").stringAt("0.id")
	ids["hireId"] = w.asAgent.create("~/agent-hires", object{"name": w.name + " Junior"}).stringAt("agent.id")
	ids["approvalId"] = w.asAgent.create("~/approvals", object{"type": "request_board_approval", "payload": object{"title": w.name}}).id()
	c.expectStatus(200, "POST /approvals/"+ids["approvalId"]+"/request-revision", nil)
	c.kit.Settle()
	ids["interactionId"] = c.create(is+"/interactions", object{"kind": "suggest_tasks", "payload": object{"tasks": list(object{"clientKey": "a", "title": w.name})}}).id()
	ids["questionsId"] = c.create(is+"/interactions", object{"kind": "ask_user_questions", "payload": object{"questions": list(object{"id": "a", "prompt": w.name})}}).id()
	ids["itemsId"] = c.create(is+"/interactions", object{"kind": "request_item_verdicts", "payload": object{"prompt": w.name, "items": list(object{"id": "a", "label": w.name})}}).id()
	ids["heldId"] = c.create("~/issues", object{"title": w.name}).id()
	ids["holdId"] = c.create("/issues/"+ids["heldId"]+"/tree-holds", object{"mode": "pause", "reason": w.name}).stringAt("hold.id")
	c.expectStatus(200, "POST ~/budgets/policies", object{"scopeType": "project", "scopeId": ids["projectId"], "amount": 1})
	c.create("~/cost-events", object{"agentId": ids["agentId"], "projectId": ids["projectId"], "provider": "p", "model": "m", "costCents": 1})
	ids["incidentId"] = c.get("~/budget-incidents").stringAt("0.id")
	c.kit.Settle()
}

// pathIDs returns the records that op can act on, by wildcard.
func (w fixture) pathIDs(op *operation) map[string]string {
	ids := maps.Clone(w.ids)
	ids["type"] = papercliptest.AdapterType
	switch {
	case op.Path == "/agents/{agentId}/approve":
		ids["agentId"] = ids["hireId"]
	case op.String() == pluginHook:
		ids["publicId"] = ids["pluginHookId"]
	case strings.HasSuffix(op.Path, "/respond"):
		ids["interactionId"] = ids["questionsId"]
	case strings.HasSuffix(op.Path, "/verdicts"):
		ids["interactionId"] = ids["itemsId"]
	case strings.HasSuffix(op.Path, "/check-now"):
		ids["issueId"] = ids["monitoredId"]
	case strings.Contains(op.Path, "/workspaces"):
		ids["projectId"] = ids["codeId"]
	case strings.Contains(op.Path, "{holdId}"):
		ids["issueId"] = ids["heldId"]
	}
	return ids
}

// idFor returns an id of the kind that an input field of op takes.
func (w fixture) idFor(op *operation, field string) string {
	kind := strings.TrimSuffix(field, "s")
	switch field {
	case "parentId":
		kind = "issueId"
		if strings.Contains(op.Path, "/goals") {
			kind = "goalId"
		}
	case "scopeId":
		kind = "companyId"
	case "reportsTo":
		kind = "agentId"
	case "taskKey", "descendantOf", "afterId":
		kind = "issueId"
	case "after":
		kind = "commentId"
	}
	if id, ok := w.ids[kind]; ok {
		return id
	}
	for name, id := range w.ids {
		if strings.HasSuffix(strings.ToLower(kind), strings.ToLower(name)) {
			return id
		}
	}
	w.owner.t.Fatalf("%v: the test has no id for %s; add one to newWorld", op, field)
	return ""
}

// requestLine returns the method and path of op on w's records, apart from those in others.
func (w fixture) requestLine(op *operation, others map[string]string) string {
	ids, request := w.pathIDs(op), op.String()
	maps.Copy(ids, others)
	for name, id := range ids {
		request = strings.ReplaceAll(request, "{"+name+"}", id)
	}
	if strings.Contains(request, "{") {
		w.owner.t.Fatalf("%v: the test has no id for a wildcard; add one to newWorld", op)
	}
	return request
}

// validBody returns a valid body for op with some more members, or nil if op takes none.
func (w fixture) validBody(op *operation, more object) any {
	if op.uploads {
		return fileForm("example", "text/plain", "example")
	}
	if op.RequestBody == nil {
		return nil
	}
	examples := object{"color": "#445566", "expectedStatuses": list("todo"), "desiredSkills": list("method"), "amount": 500, "budgetMonthlyCents": 500}
	body := object{}
	for _, name := range op.body().Required {
		switch s := op.body().Properties[name]; {
		case examples[name] != nil:
			body[name] = examples[name]
		case s.Format == "uuid":
			body[name] = w.idFor(op, name)
		case s.Enum != nil:
			body[name] = s.Enum[0]
		case s.is("string"):
			body[name] = "example"
		default:
			w.owner.t.Fatalf("%v: the test has no example of %s", op, name)
		}
	}
	if op.acceptsField("baseRevisionId") {
		body["baseRevisionId"] = w.ids["revisionId"]
	}
	if op.acceptsField("continuationPolicy") {
		body["payload"] = object{"prompt": "example"}
	}
	if op.acceptsField("contentBase64") && more["contentBase64"] == nil {
		body["content"] = "example"
	}
	if op.acceptsField("collisionStrategy") {
		body["source"] = object{"files": object{"COMPANY.md": "---\nname: Example\ngoals: [Example]\n---\n"}}
	}
	if op.acceptsField("verdicts") {
		body["verdicts"] = list(object{"id": "a", "verdict": "approve"})
	}
	if op.acceptsField("markdown") {
		body["name"] = "example"
	}
	if op.acceptsField("repoUrl") {
		body["repoUrl"] = noRepo
	}
	if op.acceptsField("cronExpression") {
		body["cronExpression"] = "0 9 1 1 *"
	}
	if op.acceptsField("adapterType") {
		body["adapterType"] = papercliptest.AdapterType
	}
	if isOutbound(op) && op.acceptsField("url") {
		body["url"] = w.webhookURL()
	}
	w.pluginBody(op, body)
	maps.Copy(body, more)
	return body
}

// authorizedClient returns a client that may call op.
func (w fixture) authorizedClient(board client, op *operation) client {
	switch {
	case strings.HasPrefix(op.Path, "/agents/me"):
		return w.asAgent
	case op.String() == webhook:
		return w.sender
	case op.String() == "POST /companies", op.Path == "/sign-in-links", strings.HasPrefix(op.Path, "/companies/import"),
		op.String() == "POST /plugins", strings.HasPrefix(op.Path, "/plugins/{key}"):
		return board
	}
	return w.owner
}

// auditEventCount returns the number of entries in the company's audit log.
func (w fixture) auditEventCount() int64 {
	kit := w.owner.kit
	return testenv.Must(kit.Activity.List(kit.Ctx, core.EventQuery{CompanyID: w.id, Limit: 1}))(w.owner.t)[0].Seq
}

// isLeakedBy reports whether a reply holds something of w that the caller did not send.
func (w fixture) isLeakedBy(r testResponse, sent string) bool {
	for name, id := range w.ids {
		if name != "key" && strings.Contains(r.text, id) && !strings.Contains(sent, id) {
			return true
		}
	}
	return strings.Contains(r.text, w.name)
}
