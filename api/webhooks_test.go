package api_test

import (
	"strings"
	"testing"

	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/papercliptest"
)

// webhookURL is on the test's own server, which is private, so nothing is sent.
func (w fixture) webhookURL() string {
	return strings.Replace(w.owner.server.URL, "http", "https", 1) + "/hook-token"
}

func (w fixture) addWebhooks() {
	w.ids["webhookId"] = w.owner.create("~/webhooks", object{"name": w.name, "url": w.webhookURL(), "events": list("note.never")}).id()
}

// isOutbound reports whether op is a route of outbound webhooks.
func isOutbound(op *operation) bool {
	return strings.HasPrefix(strings.TrimPrefix(op.Path, "/companies/{companyId}"), "/webhooks")
}

func TestAWebhookShowsItsSecretOnceAndOnlyToTheBoard(t *testing.T) {
	t.Parallel()
	w := newFixture(startServer(t, papercliptest.New(t, nil), hostUsers()), "Hooked")
	path := "/webhooks/" + w.ids["webhookId"]
	secret := w.owner.expectStatus(200, "POST "+path+"/rotate-secret", nil).stringAt("secret")
	testenv.AssertContains(t, secret, "whsec_")
	w.owner.expectStatus(200, "POST "+path+"/ping", nil).assertFields("outcome", "failed")
	w.owner.get(path+"/deliveries").assertFields("0.action", "webhook.ping")
	testenv.AssertJSONOmits(t, "the webhook", w.owner.get(path).text+w.owner.get("~/webhooks").text, secret, "hook-token", "alt", "sealed")
	for _, op := range loadRoutes().operations {
		if isOutbound(op) {
			w.asAgent.expectStatus(403, w.requestLine(op, nil), w.validBody(op, nil))
		}
	}
}
