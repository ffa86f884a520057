package api_test

import (
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/paperclip/paperclip/api"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/papercliptest"
)

// The other tests over all routes are meaningful only if their base requests succeed.
func TestEveryRouteServesAnAuthorizedCaller(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *papercliptest.Kit) {
		board := startServer(t, kit, hostUsers())
		shared := newFixture(board, "Readers")
		for i, op := range loadRoutes().operations {
			if op.Responses["101"] != nil { // a WebSocket, which has tests of its own
				continue
			}
			w := shared
			if op.Method != "GET" {
				w = newFixture(board, fmt.Sprint("W", i))
			}
			request := w.requestLine(op, nil)
			if op.Method == "DELETE" && strings.Contains(op.Path, "/file") {
				request += "?path=example"
			}
			if strings.HasSuffix(op.Path, "/inbox/mine") {
				request += "?userId=example"
			}
			if r := w.authorizedClient(board, op).send(request, w.validBody(op, nil)); r.status >= 300 {
				r.fail("want success")
			}
		}
	})
}

func TestEveryRouteRejectsInvalidCredentials(t *testing.T) {
	t.Parallel()
	board := startServer(t, papercliptest.New(t, nil), hostUsers())
	kit, w := board.kit, newFixture(board, "Victim")
	endedRun := func() (client, string) {
		c, _, run := w.owner.inRun(w.agent, "Work")
		c.get("/agents/me")
		board.expectStatus(200, "POST /heartbeat-runs/"+run+"/cancel", nil)
		return c, run
	}
	expired, _ := endedRun()
	kit.Advance(30 * 24 * time.Hour)
	finished, run := endedRun()
	expired.expectStatus(401, "GET /agents/me", nil).assertFields("code", absent)
	finished.expectStatus(401, "GET /agents/me", nil).assertFields("code", "run_not_live")
	revoked := w.owner.create("/agents/"+w.ids["agentId"]+"/keys", nil)
	w.owner.expectStatus(200, "DELETE /agents/"+w.ids["agentId"]+"/keys/"+revoked.id(), nil)
	left := w.owner.create("~/members/"+w.ids["userId"]+"/keys", nil)
	w.owner.expectStatus(200, "DELETE ~/members/"+w.ids["userId"], nil)
	kit.Settle()

	before := w.auditEventCount()
	// All but the first also carry the owner's sign-in, which must not serve as a fallback.
	callers := []client{
		board.anonymous(), w.owner.as("nonsense"), w.owner.as(""), w.owner.as(revoked.stringAt("token")),
		w.owner.as(left.stringAt("token")), expired, finished, w.owner.withHeader("X-Paperclip-Run-Id", run),
	}
	for _, op := range loadRoutes().operations {
		if len(op.Security) == 0 && op.String() != webhook {
			continue
		}
		for _, c := range callers {
			if r := c.expectStatus(401, w.requestLine(op, nil), w.validBody(op, nil)); w.isLeakedBy(r, run) {
				r.fail("reveals the company")
			}
		}
		if op.String() != webhook { // whose proof may be a signature of the body
			board.anonymous().expectStatus(401, w.requestLine(op, nil)+"?limit=x&%zz", "{")
		}
	}
	testenv.Equal(t, "audit entries", w.auditEventCount(), before)
}

func TestEveryRouteIsolatesCompanies(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *papercliptest.Kit) {
		board := startServer(t, kit, hostUsers())
		victim, rival := newFixture(board, "Victim"), newFixture(board, "Rival")
		inRun, _, _ := rival.owner.inRun(rival.agent, "Work")
		before := [2]int64{victim.auditEventCount(), rival.auditEventCount()}
		for _, c := range []client{rival.owner, rival.ownerKey, rival.asAgent, inRun} {
			// mayPass is for a request that reads or clears nothing if the id is foreign.
			try := func(request string, body any, mayPass bool) {
				t.Helper()
				r := c.send(request, body)
				switch {
				case r.status >= 500, r.status < 400 && !mayPass:
					r.fail("want a rejection of %v", body)
				case victim.isLeakedBy(r, fmt.Sprint(request, body)):
					r.fail("reveals the other company")
				case before != [2]int64{victim.auditEventCount(), rival.auditEventCount()}:
					r.fail("changed something with %v", body)
				}
			}
			for _, op := range loadRoutes().operations {
				if op.String() == pluginHook {
					continue
				}
				try(victim.requestLine(op, nil), victim.validBody(op, nil), !strings.Contains(op.Path, "{") && op.Method == "GET")
				for _, p := range op.Parameters {
					switch {
					case p.In == "path" && p.Name != "key" && p.Name != "type":
						try(rival.requestLine(op, map[string]string{p.Name: victim.pathIDs(op)[p.Name]}), rival.validBody(op, nil), false)
					case p.In == "query" && op.Method == "GET" && (p.Schema.Format == "uuid" || p.Name == "assigneeAgentId"):
						try(rival.requestLine(op, nil)+"?"+p.Name+"="+victim.idFor(op, p.Name), nil, true)
					}
				}
				if strings.Contains(op.Path, "{issueId}") {
					try(rival.requestLine(op, map[string]string{"issueId": "VIC-2"}), rival.validBody(op, nil), false)
				}
				if strings.Contains(op.Path, "{agentId}") {
					try(rival.requestLine(op, map[string]string{"agentId": "victim"})+"?companyId="+victim.ids["companyId"], rival.validBody(op, nil), false)
				}
				if op.RequestBody == nil {
					continue
				}
				for name, value := range victim.nestedIDInputs() {
					if op.acceptsField(name) && (name != "payload" || strings.HasSuffix(op.Path, "/interactions")) {
						try(rival.requestLine(op, nil), rival.validBody(op, object{name: value}), false)
					}
				}
				for name, s := range op.body().Properties {
					if s.Format == "uuid" {
						try(rival.requestLine(op, nil), rival.validBody(op, object{name: victim.idFor(op, name)}), name == "taskKey")
					} else if s.Items != nil && s.Items.Format == "uuid" {
						try(rival.requestLine(op, nil), rival.validBody(op, object{name: list(victim.idFor(op, name))}), false)
					}
				}
			}
		}
	})
}

// nestedIDInputs returns inputs that hold one of w's ids below the top level, by field.
func (w fixture) nestedIDInputs() object {
	env := object{"TOKEN": object{"type": "secret_ref", "secretId": w.ids["secretId"]}}
	return object{
		"env": env, "adapterConfig": object{"env": env}, "fallback": object{"adapterConfig": object{"env": env}},
		"runtimeConfig":   object{"heartbeat": object{"wakeOn": list(object{"event": "issue_blocked", "projectId": w.ids["projectId"]})}},
		"executionPolicy": object{"stages": list(object{"type": "review", "participants": list(object{"agentId": w.ids["agentId"]})})},
		"payload":         object{"prompt": "P", "tasks": list(object{"clientKey": "a", "title": "T", "assigneeAgentId": w.ids["agentId"]})},
	}
}

// wrongValues returns values that a field must reject.
func wrongValues(name string, s schema) []any {
	switch {
	case s.is("string") && name == "key": // the path's overrides it
		return list(1, object{})
	case name == "contentBase64":
		return list(1, object{}, "a\x00b")
	case s.is("string"):
		return list(1, object{}, "a\x00b", strings.Repeat("x", 600<<10))
	case s.is("integer"):
		return list("1", 0.5, -1, 1e30)
	case s.is("number"):
		return list("1", -1, 1e30)
	case s.is("boolean"):
		return list("yes", 1)
	case s.is("array"):
		return list("a", list(1), list("a\x00b"))
	}
	return list("a", list(1))
}

func TestEveryRouteRejectsBadInput(t *testing.T) {
	oversized := `{"title":"` + strings.Repeat("x", api.MaxBody) + `"}`
	malformed := []string{
		"{", "[]", `"text"`, "{} {}", "\x00", `{"a":1,"a":2}`, `{"name":"\ud800"}`, "{\"name\":\"caf\xe9\"}", "\xff\xfe{\x00}\x00",
		`{"deep":` + strings.Repeat("[", 20_000) + strings.Repeat("]", 20_000) + "}",
	}
	testenv.Each(t, func(t *testing.T, kit *papercliptest.Kit) {
		board := startServer(t, kit, hostUsers())
		w := newFixture(board, "Target")
		before := w.auditEventCount()
		for _, op := range loadRoutes().operations {
			c, request := w.authorizedClient(board, op), w.requestLine(op, nil)
			c.expectInvalid("query", request+"?%zz", w.validBody(op, nil))
			for _, p := range op.Parameters {
				for _, value := range []string{"a\x00b", "\xff", "-1", "1e99", "0001-01-01T00:00:00+14:00", strings.Repeat("9", 5000)} {
					var r testResponse
					switch {
					case p.In == "path":
						r = c.send(w.requestLine(op, map[string]string{p.Name: url.PathEscape(value)}), w.validBody(op, nil))
						if r.status < 400 && value != "1e99" {
							r.fail("want a rejection")
						}
					case p.In == "query" && op.Method == "GET":
						r = c.send(request+"?"+p.Name+"="+url.QueryEscape(value), nil)
					}
					if r.status >= 500 {
						r.fail("want no failure")
					}
				}
			}
			if op.RequestBody == nil {
				continue
			}
			for _, body := range malformed {
				c.expectStatus(400, request, body).assertFields("error", "Validation error")
			}
			tooLarge := oversized
			if op.acceptsField("collisionStrategy") { // a package has a limit of its own
				tooLarge = strings.Repeat(oversized, 10)
			}
			c.withHeader("Expect", "100-continue").expectStatus(413, request, tooLarge)
			for name, s := range op.body().Properties {
				for _, value := range wrongValues(name, s) {
					if op.acceptsField("costCents") && isToleratedInCostEvent(name, value) {
						continue
					}
					r := c.expectStatus(400, request, w.validBody(op, object{name: value}))
					if name != "acceptanceCriteria" { // which end up in the description
						r.assertFields("details.0.path.0", name)
					}
				}
			}
		}
		testenv.Equal(t, "audit entries", w.auditEventCount(), before)
		board.get("/companies").assertFields("#", 2)
	})
}
