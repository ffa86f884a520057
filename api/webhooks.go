package api

import (
	"net/http"

	"github.com/paperclip/paperclip/company/webhook"
)

func (s *server) webhookRoutes() {
	addRoute(s, "GET ~/webhooks", "List outbound webhooks", func(c *call, q webhook.Query) ([]webhook.Webhook, error) {
		q.CompanyID = c.company
		return s.Webhooks.List(c, q)
	})
	addRoute(s, "POST ~/webhooks", "Create an outbound webhook, and show its secret once", func(c *call, d webhook.Draft) (webhook.Issued, error) {
		d.CompanyID = c.company
		return s.Webhooks.Create(c, d)
	}).withStatuses(http.StatusCreated)
	addRoute(s, "GET /webhooks/{webhookId}", "Get an outbound webhook", func(c *call, _ none) (webhook.Webhook, error) {
		return s.Webhooks.Get(c, c.id)
	})
	addRoute(s, "PATCH /webhooks/{webhookId}", "Update, enable or disable an outbound webhook", func(c *call, p webhook.Patch) (webhook.Webhook, error) {
		return s.Webhooks.Update(c, c.id, p)
	})
	addRoute(s, "DELETE /webhooks/{webhookId}", "Delete an outbound webhook", func(c *call, _ none) (okBody, error) {
		return acknowledge(s.Webhooks.Delete(c, c.id))
	})
	addRoute(s, "POST /webhooks/{webhookId}/rotate-secret", "Give an outbound webhook a new secret", func(c *call, _ none) (webhook.Issued, error) {
		return s.Webhooks.Rotate(c, c.id)
	})
	addRoute(s, "POST /webhooks/{webhookId}/ping", "Send a test event", func(c *call, _ none) (webhook.Delivery, error) {
		return s.Webhooks.Ping(c, c.id)
	}).longRunning = true
	addRoute(s, "GET /webhooks/{webhookId}/deliveries", "List an outbound webhook's latest attempts", func(c *call, q webhook.DeliveryQuery) ([]webhook.Delivery, error) {
		q.WebhookID = c.id
		return s.Webhooks.Deliveries(c, q)
	})
}
