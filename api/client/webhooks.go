package client

import (
	"context"
	"iter"
	"net/http"

	"github.com/paperclip/paperclip/company/webhook"
)

// Webhooks manages outbound webhooks.
type Webhooks struct{ c *Client }

// List returns a company's webhooks.
func (s Webhooks) List(ctx context.Context, q webhook.Query) iter.Seq2[webhook.Webhook, error] {
	return listByID[webhook.Webhook](ctx, s.c, s.c.companyPath(q.CompanyID, "/webhooks"), q)
}

// Create creates a webhook. Its signing secret is not shown again.
func (s Webhooks) Create(ctx context.Context, d webhook.Draft) (webhook.Issued, error) {
	return post[webhook.Issued](ctx, s.c, s.c.companyPath(d.CompanyID, "/webhooks"), d)
}

// Get returns a webhook.
func (s Webhooks) Get(ctx context.Context, id webhook.ID) (webhook.Webhook, error) {
	return get[webhook.Webhook](ctx, s.c, formatPath("/webhooks/%s", id))
}

// Update edits, enables or disables a webhook.
func (s Webhooks) Update(ctx context.Context, id webhook.ID, p webhook.Patch) (webhook.Webhook, error) {
	return patch[webhook.Webhook](ctx, s.c, formatPath("/webhooks/%s", id), p)
}

// Delete deletes a webhook.
func (s Webhooks) Delete(ctx context.Context, id webhook.ID) error {
	return s.c.Do(ctx, http.MethodDelete, formatPath("/webhooks/%s", id), nil, nil)
}

// Rotate gives a webhook a new signing secret, which is not shown again.
func (s Webhooks) Rotate(ctx context.Context, id webhook.ID) (webhook.Issued, error) {
	return post[webhook.Issued](ctx, s.c, formatPath("/webhooks/%s/rotate-secret", id), nil)
}

// Ping sends a test event. A failed delivery is reported in its Outcome, not as an error.
func (s Webhooks) Ping(ctx context.Context, id webhook.ID) (webhook.Delivery, error) {
	return post[webhook.Delivery](ctx, s.c, formatPath("/webhooks/%s/ping", id), nil)
}

// Deliveries returns a webhook's latest attempts.
func (s Webhooks) Deliveries(ctx context.Context, q webhook.DeliveryQuery) iter.Seq2[webhook.Delivery, error] {
	return listByID[webhook.Delivery](ctx, s.c, formatPath("/webhooks/%s/deliveries", q.WebhookID), q.Page)
}
