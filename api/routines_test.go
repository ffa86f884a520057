package api_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/api"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/papercliptest"
)

func TestRoutines(t *testing.T) {
	board := newBoard(t)
	kit, gate := board.kit, papercliptest.NewGate()
	cto := kit.Hire("CTO", papercliptest.Steps(gate.Wait, papercliptest.Finish("Done.")))
	project := board.create("~/projects", object{"name": "Site"}).id()
	board.expectInvalid("env", "POST ~/routines", object{"title": "T", "env": object{"A": "b"}})
	self := "/routines/" + board.create("~/routines", object{
		"title": "Check {{site}}", "assigneeAgentId": cto.ID, "projectId": project, "variables": list(object{"name": "site", "defaultValue": "home"}),
	}).assertFields("status", "active", "concurrencyPolicy", "coalesce_if_active", "catchUpPolicy", "skip_missed", "lastTriggeredAt", nil).id()
	board.get("~/routines").assertFields("0.lastRun", nil, "0.activeIssue", nil, "0.triggers", list())
	board.expectStatus(422, "POST "+self+"/triggers", object{"kind": "schedule", "cronExpression": "* * * * * *"})
	trigger := board.create(self+"/triggers", object{"kind": "schedule", "cronExpression": "0 11 * * *", "timezone": "Europe/Paris"}).
		assertFields("secretMaterial", nil, "trigger.nextRunAt", "2030-01-07T10:00:00.000Z", "trigger.signingMode", nil, "trigger.lastResult", nil).stringAt("trigger.id")

	once := board.withHeader("Idempotency-Key", "k")
	first := once.expectStatus(202, "POST "+self+"/run", object{"variables": object{"site": "shop"}}).assertFields("status", "issue_created", "source", "manual")
	once.expectStatus(202, "POST "+self+"/run", nil).assertFields("id", first.id())
	board.get("/issues/"+first.stringAt("linkedIssueId")).assertFields("title", "Check shop", "originKind", "routine_execution")
	kit.Advance(time.Hour + time.Minute)
	kit.Settle()
	board.get(self+"/runs").assertFields("*.source", list("schedule", "manual"), "0.status", "coalesced", "0.trigger.id", trigger, "1.trigger", nil, "1.linkedIssue.identifier", "ACM-1")
	board.get("~/routines?projectId="+project).assertFields("0.lastRun.source", "schedule", "0.activeIssue.identifier", "ACM-1", "0.triggers.*.id", list(trigger))
	board.get(self).assertFields("assignee.name", "CTO", "project.name", "Site", "parentIssue", nil, "recentRuns.#", 2)
	gate.Open()
	kit.Advance(time.Minute)

	board.expectStatus(200, "PATCH /routine-triggers/"+trigger, object{"enabled": false}).assertFields("nextRunAt", nil)
	board.expectStatus(422, "POST /routine-triggers/"+trigger+"/rotate-secret", nil)
	board.expectStatus(204, "DELETE /routine-triggers/"+trigger, nil)
	board.expectStatus(200, "PATCH "+self, object{"status": "paused", "projectId": nil}).assertFields("status", "paused")
	board.get(self).assertFields("activeIssue", nil, "project", nil, "triggers", list(), "recentRuns.1.status", "completed")
}

// webhookTrigger is a new routine's webhook.
type webhookTrigger struct{ trigger, fire, secret string }

func (c client) newWebhookTrigger(signing string) webhookTrigger {
	c.t.Helper()
	self := "/routines/" + c.create("~/routines", object{"title": "T", "assigneeAgentId": c.kit.Hire("CTO", papercliptest.Finish("")).ID}).id()
	r := c.create(self+"/triggers", object{"kind": "webhook", "signingMode": signing})
	fire := "POST " + strings.TrimPrefix(r.stringAt("secretMaterial.webhookUrl"), c.server.URL+"/api")
	return webhookTrigger{"/routine-triggers/" + r.stringAt("trigger.id"), fire, r.stringAt("secretMaterial.webhookSecret")}
}

func (h webhookTrigger) sign(text string) string {
	mac := hmac.New(sha256.New, []byte(h.secret))
	mac.Write([]byte(text))
	return fmt.Sprintf("sha256=%x", mac.Sum(nil))
}

func TestWebhooks(t *testing.T) {
	board := newBoard(t)
	stranger := board.anonymous()
	const body = " {\"b\": 1.0,\n \"a\": \"\\u00e9\"}\n" // no encoder would write it so

	h := board.newWebhookTrigger("bearer")
	stranger.expectStatus(401, h.fire, body)
	board.expectStatus(401, h.fire, body)
	sender := stranger.as(h.secret).withHeader("Idempotency-Key", "k")
	sender.expectStatus(202, h.fire, body).assertFields("id", sender.expectStatus(202, h.fire, body).assertFields("source", "webhook", "triggerPayload.a", "é").id())
	sender.expectStatus(401, "GET ~/issues", nil)
	rotated := stranger.as(board.expectStatus(200, "POST "+h.trigger+"/rotate-secret", nil).stringAt("secretMaterial.webhookSecret"))
	sender.expectStatus(401, h.fire, body)
	largest := `{"a":"` + strings.Repeat("x", api.MaxWebhookBody-len(`{"a":""}`)) + `"}`
	rotated.expectStatus(202, h.fire, largest)
	rotated.expectStatus(413, h.fire, largest+" ")
	board.expectStatus(200, "PATCH "+h.trigger, object{"enabled": false})
	rotated.expectStatus(409, h.fire, body)

	h = board.newWebhookTrigger("hmac_sha256")
	at := func(when time.Time) client {
		stamp := fmt.Sprint(when.Unix())
		return stranger.withHeader("X-Paperclip-Timestamp", stamp).withHeader("X-Paperclip-Signature", h.sign(stamp+"."+body))
	}
	now := board.kit.Clock.Now()
	at(now.Add(-time.Hour)).expectStatus(401, h.fire, body)
	at(now).expectStatus(401, h.fire, strings.TrimSpace(body))
	at(now).expectStatus(202, h.fire, body)
	at(now).expectStatus(409, h.fire, body).assertFields("code", "webhook_replayed")

	h = board.newWebhookTrigger("github_hmac")
	stranger.withHeader("X-Hub-Signature-256", h.sign("{}")).expectStatus(401, h.fire, body)
	stranger.withHeader("X-Hub-Signature-256", h.sign(body)).expectStatus(202, h.fire, body)

	stranger.expectStatus(202, board.newWebhookTrigger("none").fire, nil)
	stranger.expectStatus(404, "POST /routine-triggers/public/"+strings.Repeat("a", 24)+"/fire", nil)
}

func TestUnauthenticatedDeliveriesDoNotExhaustAWebhooksRateLimit(t *testing.T) {
	t.Parallel()
	board := startServer(t, papercliptest.New(t, nil), &api.Options{WebhookRate: 1, WebhookBurst: 2})
	h, other := board.newWebhookTrigger("bearer"), board.newWebhookTrigger("bearer")
	for range 5 {
		board.anonymous().expectStatus(401, h.fire, nil)
	}
	sender := board.as(h.secret)
	sender.expectStatus(202, h.fire, nil)
	sender.expectStatus(202, h.fire, nil)
	testenv.Equal(t, "Retry-After", sender.expectStatus(429, h.fire, nil).header.Get("Retry-After"), "2")
	board.as(other.secret).expectStatus(202, other.fire, nil)
	board.kit.Advance(time.Second)
	sender.expectStatus(202, h.fire, nil)
}

func TestAWebhooksURLWorksUnderAnyMount(t *testing.T) {
	t.Parallel()
	board := startServer(t, papercliptest.New(t, &paperclip.Config{APIURL: "https://agents.example/behind"}), nil)
	h, handler, mux := board.newWebhookTrigger("none"), api.Handler(board.kit.Engine, nil), http.NewServeMux()
	mux.Handle("/", handler)
	mux.Handle("/kept/", handler)
	mux.Handle("/stripped/", http.StripPrefix("/stripped", handler))
	post := func(url string) (status int, webhookURL string) {
		req, w := httptest.NewRequest("POST", url, nil), httptest.NewRecorder()
		req.Header = board.header
		mux.ServeHTTP(w, req)
		var reply struct{ SecretMaterial struct{ WebhookURL string } }
		testenv.Check(t, json.Unmarshal(w.Body.Bytes(), &reply))
		return w.Code, reply.SecretMaterial.WebhookURL
	}
	for mount, want := range map[string]string{
		"http://host.example":                   "http://host.example",
		"http://host.example:81/api":            "http://host.example:81/api",
		"https://host.example/kept":             "https://host.example/kept",
		"http://host.example/stripped":          "http://host.example/stripped",
		"http://host.example/stripped/a%20/api": "http://host.example/stripped/a%20/api",
		"http://agents.example/api":             "https://agents.example/behind/api",
	} {
		_, got := post(mount + h.trigger + "/rotate-secret")
		testenv.Equal(t, "webhookUrl", got, want+strings.TrimPrefix(h.fire, "POST "))
		status, _ := post(got)
		testenv.Equal(t, "status of "+got, status, http.StatusAccepted)
	}
}
