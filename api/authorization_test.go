package api_test

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/papercliptest"
)

func TestAViewerOnlyReads(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *papercliptest.Kit) {
		board := startServer(t, kit, hostUsers())
		w := newFixture(board, "Watched")
		w.owner.expectStatus(200, "POST ~/members", object{"userId": "auditor", "role": "viewer"})
		viewer := board.as(w.owner.create("~/members/auditor/keys", nil).stringAt("token"))
		private := regexp.MustCompile(`/(secrets|keys|task-sessions|runtime-state)\b|\}/plugins`)
		before := w.auditEventCount()
		for _, op := range loadRoutes().operations {
			want := 200
			switch {
			case op.String() == pluginHook:
				continue
			case strings.HasPrefix(op.Path, "/agents/me"), op.String() == webhook:
				want = 401
			case op.Method != "GET", private.MatchString(op.Path), isOutbound(op):
				want = 403
			case op.Responses["101"] != nil: // authorized, but this request is not a WebSocket handshake
				want = 400
			}
			viewer.expectStatus(want, w.requestLine(op, nil), w.validBody(op, nil))
		}
		testenv.Equal(t, "audit entries", w.auditEventCount(), before)
	})
}

// snapshotBoardOnlyState returns, as text, all of a company that only a person may change.
func (w fixture) snapshotBoardOnlyState() string {
	c, self := w.owner, "/agents/"+w.ids["agentId"]
	var state strings.Builder
	note := func(path string, members ...string) {
		r := c.get(path)
		for _, member := range members {
			fmt.Fprintln(&state, path, member, r.valueAt(member))
		}
	}
	note("~", "status", "maxConcurrentRuns", "budgetMonthlyCents", "requireBoardApprovalForNewAgents", "requireBoardApprovalForDelegation", "requireBoardApprovalForCompletion")
	for _, path := range []string{
		self + "/configuration", self + "/config-revisions", self + "/keys", self + "/skills", self + "/instructions-bundle", "/agents/" + w.ids["hireId"] + "/configuration",
		"~/members", "~/members/" + w.ids["userId"] + "/keys", "~/secrets", "~/webhooks", "~/prices", "~/budget-incidents", "/issues/" + w.ids["heldId"] + "/tree-holds",
	} {
		note(path, "")
	}
	for _, policy := range c.get("~/budgets/overview").valueAt("policies").([]any) {
		// A proposed hire has its budget at once, and cannot run on it.
		if p := policy.(object); p["scopeType"] != "agent" || p["scopeId"] == w.ids["agentId"] {
			fmt.Fprintln(&state, p["policyId"], p["amount"], p["isActive"], p["hardStopEnabled"])
		}
	}
	note("~/plugins", "*.revision")
	note("~/skills", "*.digest", "*.audience")
	note("/projects/"+w.ids["codeId"]+"/workspaces", "")
	note("~/provider-accounts", "*.maxConcurrentRuns")
	note("/routines/"+w.ids["routineId"], "triggers.0.signingMode", "triggers.0.publicId", "triggers.0.lastRotatedAt")
	note("~/approvals?status=approved,rejected", "*.id")
	note("/issues/"+w.ids["issueId"]+"/interactions", "0.status", "1.status", "2.status")
	// An agent may add records, but none that carries authority.
	for _, added := range []struct{ list, member, none string }{
		{"~/agents", "*.status", "pending_approval"}, {"~/projects?includeArchived=true", "*.env", "map[]"},
		{"~/projects?includeArchived=true", "*.workspaces", "[]"},
		{"~/issues?sortField=id&includeHidden=true", "*.executionPolicy.completionCheck", absent},
	} {
		values := slices.DeleteFunc(c.get(added.list).valueAt(added.member).([]any), func(v any) bool { return fmt.Sprint(v) == added.none })
		fmt.Fprintln(&state, added.list, values)
	}
	return state.String()
}

func TestAnAgentCannotEscalateItsPrivileges(t *testing.T) {
	t.Parallel()
	board := startServer(t, papercliptest.New(t, nil), hostUsers())
	w := newFixture(board, "Climber")
	w.owner.expectStatus(200, "PATCH /agents/"+w.ids["agentId"], object{"role": "ceo", "permissions": object{"canCreateSkills": false}, "budgetMonthlyCents": 100})
	me, _, _ := w.owner.inRun(w.agent, "Work")
	env := object{"TOKEN": object{"type": "secret_ref", "secretId": w.ids["secretId"]}}
	raises := object{
		"workspace": object{"repoUrl": noRepo}, "setupCommand": "other",
		"adapterConfig": object{"command": "other", "model": "other", "env": env}, "env": env, "instructions": "Other.",
		"instructionsBundle": object{"files": object{"AGENTS.md": "Other."}}, "runtimeConfig": object{"heartbeat": object{"maxConcurrentRuns": 9}},
		"permissions": object{"canCreateSkills": true}, "canCreateSkills": true, "budgetMonthlyCents": 9000, "amount": 9000, "isActive": false,
		"executionPolicy": object{"completionCheck": object{"command": "other"}}, "requireBoardApprovalForCompletion": true, "status": "paused",
		"fallback": object{"adapterConfig": object{"model": "other"}}, "maxConcurrentRuns": 9, "signingMode": "none",
		"desiredSkills": list("method"), "audience": object{"everyone": true}, "content": "Other.", "contextMode": "fat",
	}
	before, proposals := w.snapshotBoardOnlyState(), 0
	for _, op := range loadRoutes().operations {
		if op.Method == "GET" {
			continue
		}
		bodies := list(w.validBody(op, nil))
		for _, name := range slices.Sorted(maps.Keys(raises)) {
			if op.acceptsField(name) {
				bodies = append(bodies, w.validBody(op, object{name: raises[name]}))
			}
		}
		for _, body := range bodies {
			if r := me.send(w.requestLine(op, nil), body); (r.status == 401) != (op.String() == webhook) || r.status >= 500 {
				r.fail("want an answer to a live token, which opens no webhook")
			} else if r.valueAt("approval.type") == "agent_config_change" {
				proposals++
				me.expectStatus(403, "POST /approvals/"+r.stringAt("approval.id")+"/approve", nil)
			}
		}
		if after := w.snapshotBoardOnlyState(); after != before {
			t.Fatalf("%v changed\n%s\ninto\n%s", op, before, after)
		}
	}
	testenv.Equal(t, "edits that became proposals", proposals, 17)
}

func TestNoRouteShowsASecretOrAToken(t *testing.T) {
	const value = "marker-of-the-secret"
	testenv.Each(t, func(t *testing.T, kit *papercliptest.Kit) {
		board := startServer(t, kit, hostUsers())
		w := newFixture(board, "Chatty")
		secret := w.owner.create("~/secrets", object{"name": "deploy", "value": value}).id()
		w.owner.expectStatus(200, "PATCH /agents/"+w.ids["agentId"], object{
			"role": "ceo", "adapterConfig": object{"env": object{"DEPLOY": object{"type": "secret_ref", "secretId": secret}}},
		})
		tokens, gate := make(chan string, 1), papercliptest.NewGate()
		kit.Script(w.agent.ID, papercliptest.InOrder(func(turn *papercliptest.Turn) error {
			output := "said " + turn.Env["DEPLOY"] + " and " + turn.Token
			for i := range len(output) {
				turn.Report.Log(adapter.Stdout, []byte{output[i]})
			}
			turn.Report.Log(adapter.Stderr, []byte(output))
			turn.Report.Invoke(adapter.Invocation{Command: []string{output}, Prompt: output, Env: turn.Env})
			turn.Report.ToolCall(adapter.ToolCall{Name: output, Input: output, Output: output})
			turn.Summary = output
			tokens <- turn.Token
			return errors.Join(gate.Wait(turn), errors.New(output))
		}, nil))
		w.owner.expectStatus(200, "PATCH /issues/"+w.ids["issueId"], object{"assigneeAgentId": w.agent.ID})
		kit.Settle()
		token := <-tokens
		w.ids["runId"] = w.owner.get("/issues/" + w.ids["issueId"]).stringAt("liveRunId")

		// The run also writes both into each text and free-form field of each route.
		for _, op := range loadRoutes().operations {
			if op.RequestBody == nil {
				continue
			}
			for _, name := range slices.Sorted(maps.Keys(op.body().Properties)) {
				for _, marker := range []string{value, token} {
					switch s := op.body().Properties[name]; {
					case s.Type == nil:
						board.as(token).send(w.requestLine(op, nil), w.validBody(op, object{name: object{"note": marker}}))
					case s.is("string") && s.Format == "" && s.Enum == nil:
						board.as(token).send(w.requestLine(op, nil), w.validBody(op, object{name: marker}))
					}
				}
			}
		}
		gate.Open()
		kit.Settle()

		if r := w.owner.get("/heartbeat-runs/" + w.ids["runId"]); !strings.Contains(r.stringAt("resultJson.stdout"), "said "+adapter.Redacted) {
			r.fail("want what the run printed, masked")
		}
		w.owner.get("/issues/"+w.ids["issueId"]).assertFields("title", adapter.Redacted)
		for _, op := range loadRoutes().operations {
			if op.Method != "GET" || op.Responses["101"] != nil { // a WebSocket has the events of the stream beside it
				continue
			}
			r := w.authorizedClient(board, op).expectStatus(200, w.requestLine(op, nil)+"?limit=1000&userId=Chatty", nil)
			for _, marker := range []string{value, token} {
				if i := strings.Index(r.text, marker); i >= 0 {
					t.Errorf("%v shows a credential after %s", op, r.text[max(i-200, 0):i])
				}
			}
		}
	})
}
