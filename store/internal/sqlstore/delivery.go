package sqlstore

import (
	"github.com/paperclip/paperclip/company/activity"
	"github.com/paperclip/paperclip/company/webhook"
	"github.com/paperclip/paperclip/core"
)

type deliveryTables struct {
	subscriptions     core.Table[activity.SubscriptionID, activity.Subscription, core.Page[activity.SubscriptionID]]
	webhooks          core.Table[webhook.ID, webhook.Webhook, webhook.Query]
	webhookDeliveries core.Table[webhook.DeliveryID, webhook.Delivery, webhook.DeliveryQuery]
}

func (t *deliveryTables) define(s *Store) {
	defineTable(s, &t.subscriptions, "subscriptions", "subscription", nil)
	defineTable(s, &t.webhooks, "webhooks", "webhook", func(f *filter, q webhook.Query) { f.company = q.CompanyID })
	defineTable(s, &t.webhookDeliveries, "webhook_deliveries", "delivery", func(f *filter, q webhook.DeliveryQuery) {
		addIndexPredicate(f, "webhook_id = ?", q.WebhookID)
		f.setOrder(true, "number")
	})
}

func (t *deliveryTables) Subscriptions() core.Table[activity.SubscriptionID, activity.Subscription, core.Page[activity.SubscriptionID]] {
	return t.subscriptions
}

func (t *deliveryTables) Webhooks() core.Table[webhook.ID, webhook.Webhook, webhook.Query] {
	return t.webhooks
}

func (t *deliveryTables) WebhookDeliveries() core.Table[webhook.DeliveryID, webhook.Delivery, webhook.DeliveryQuery] {
	return t.webhookDeliveries
}
