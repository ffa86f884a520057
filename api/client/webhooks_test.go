package client_test

import (
	"strings"
	"testing"

	"github.com/paperclip/paperclip/company/webhook"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
)

func TestWebhookIsCreatedPingedAndDeleted(t *testing.T) {
	c, ctx := newFixture(t)
	privateURL := strings.Replace(c.server.URL, "http", "https", 1) // the engine rejects it at delivery
	created := must(c.Webhooks.Create(ctx, webhook.Draft{Name: "Chat", URL: privateURL, Events: []string{"note.never"}}))
	rotated := must(c.Webhooks.Rotate(ctx, created.ID))
	testenv.AssertContains(t, rotated.Secret, "whsec_")
	assertEqual(t, rotated.Secret == created.Secret, false)

	delivery := must(c.Webhooks.Ping(ctx, created.ID))
	assertEqual(t, delivery.Outcome, "failed")
	assertEqual(t, collectAll(c.Webhooks.Deliveries(ctx, webhook.DeliveryQuery{WebhookID: created.ID})), []webhook.Delivery{delivery})

	disabled := must(c.Webhooks.Update(ctx, created.ID, webhook.Patch{Enabled: new(false)}))
	assertEqual(t, disabled.Enabled, false)
	assertEqual(t, collectAll(c.Webhooks.List(ctx, webhook.Query{})), []webhook.Webhook{must(c.Webhooks.Get(ctx, created.ID))})
	testenv.Check(t, c.Webhooks.Delete(ctx, created.ID))
	assertErrorKind(t, errOf(c.Webhooks.Get(ctx, created.ID)), core.ErrNotFound)
}
