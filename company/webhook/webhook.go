// Package webhook sends a company's events to its own endpoints: signed as the Standard
// Webhooks specification says, or as a line for a chat channel. Only the board may use it.
package webhook

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/paperclip/paperclip/company/activity"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/egress"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/internal/keyring"
	"github.com/paperclip/paperclip/issue"
)

// MaxWebhooks is the most webhooks that a company may have.
const MaxWebhooks = 50

// subscriptionKind is the kind of a webhook's subscription.
const subscriptionKind = "webhook"

// defaultEvents are the actions that need a person's attention.
var defaultEvents = []string{
	"approval.created", "approval.resubmitted", "budget.soft_threshold_crossed", "budget.hard_threshold_crossed",
	"issue.escalated", "company.digest", "webhook.disabled",
}

// ID names a webhook.
type ID = core.ID[webhookKind]

type webhookKind struct{}

// Format is the shape of what is sent.
type Format string

// The formats.
const (
	// Standard is a [Payload].
	Standard Format = "standard"
	// Slack is a line of text for the incoming webhooks of Slack and Mattermost.
	Slack Format = "slack"
	// Discord is the same line for Discord's.
	Discord Format = "discord"
)

// Webhook is an endpoint that receives a company's events.
type Webhook struct {
	core.Record[ID]
	Name string `json:"name"`
	// Origin is the URL's scheme and host. The rest is a secret, kept in SealedURL.
	Origin    string   `json:"origin"`
	SealedURL string   `json:"-"`
	Events    []string `json:"events"`
	Format    Format   `json:"format"`
	// Enabled is false while events are held back. DisabledReason is set if the engine did that.
	Enabled        bool   `json:"enabled"`
	DisabledReason string `json:"disabledReason"`
	// FailingSince is when the first attempt failed since the last success.
	FailingSince time.Time `json:"failingSince"`
	// Salt and the data key that it names make the secret. OldSalt signs too, for a day from RotatedAt.
	Salt      string    `json:"-"`
	OldSalt   string    `json:"-"`
	RotatedAt time.Time `json:"lastRotatedAt"`
	// Attempts counts the requests that have been made.
	Attempts int64 `json:"attemptCount"`
}

func (w Webhook) entity() kernel.Entity { return kernel.Entity{Type: "webhook", ID: w.ID.String()} }

// Issued is a webhook with its signing secret, which is not shown again.
type Issued struct {
	Webhook
	Secret string `json:"secret"`
}

// Draft is a new webhook.
type Draft struct {
	CompanyID core.CompanyID `json:"-"`
	// Name defaults to the URL's host.
	Name string `json:"name" validate:"name"`
	// URL is https, or has an origin that the engine's Config.AllowPrivate lists.
	URL string `json:"url" validate:"filled,max=4096,text"`
	// Events are filters such as "issue.created", "approval.*" or "*". The default is what needs
	// a person: approvals, budget thresholds, escalations, the digest and disabled webhooks.
	Events []string `json:"events" validate:"max=100,dive,name"`
	// Format defaults to Standard.
	Format Format `json:"format" validate:"omitempty,oneof=standard slack discord"`
}

// Patch is an edit of a webhook. Nil fields stay as they are.
type Patch struct {
	Name    *string   `json:"name,omitzero" validate:"omitnil,filled,name"`
	URL     *string   `json:"url,omitzero" validate:"omitnil,filled,max=4096,text"`
	Events  *[]string `json:"events,omitzero" validate:"omitnil,min=1,max=100,dive,name"`
	Format  *Format   `json:"format,omitzero" validate:"omitnil,oneof=standard slack discord"`
	Enabled *bool     `json:"enabled,omitzero"`
}

// Query selects a company's webhooks, oldest first.
type Query struct {
	core.Page[ID]
	CompanyID core.CompanyID `json:"-"`
}

// Store is what this package needs of a store.
type Store interface {
	activity.DispatcherStore
	issue.Store
	Webhooks() core.Table[ID, Webhook, Query]
	WebhookDeliveries() core.Table[DeliveryID, Delivery, DeliveryQuery]
}

// Deps are the parts of an engine that webhooks need.
type Deps struct {
	Kernel  *kernel.Kernel
	Store   Store
	Courier *activity.Dispatcher
	Client  *http.Client
	Ring    *keyring.Ring
}

// Service manages webhooks.
type Service struct {
	k          *kernel.Kernel
	store      Store
	dispatcher *activity.Dispatcher
	client     *http.Client
	ring       *keyring.Ring
}

// NewService returns the Service of an engine.
func NewService(d Deps) *Service {
	s := &Service{k: d.Kernel, store: d.Store, dispatcher: d.Courier, client: d.Client, ring: d.Ring}
	d.Courier.Handle(subscriptionKind, s.deliver)
	return s
}

// Create adds a webhook, which receives the events from now on.
func (s *Service) Create(ctx context.Context, d Draft) (Issued, error) {
	return kernel.Write(ctx, s.k, d.CompanyID, kernel.AccessAdmin, d, func(tx *kernel.Tx) (none Issued, err error) {
		w := Webhook{Record: kernel.NewRecord[ID](tx), Events: slices.Clone(d.Events), Format: cmp.Or(d.Format, Standard), Enabled: true}
		if len(w.Events) == 0 {
			w.Events = slices.Clone(defaultEvents)
		}
		if _, err := s.store.Companies().Get(tx, tx.Company); err != nil {
			return none, err
		}
		others, err := s.store.Webhooks().List(tx, Query{CompanyID: tx.Company})
		if err != nil {
			return none, err
		}
		if len(others) >= MaxWebhooks {
			return none, core.Errorf(core.ErrRule, "a company may have at most %d webhooks", MaxWebhooks)
		}
		if err := s.setURL(tx, &w, d.URL); err != nil {
			return none, err
		}
		w.Salt, err = s.ring.NewSalt(tx)
		if err != nil {
			return none, err
		}
		_, host, _ := strings.Cut(w.Origin, "://")
		w.Name = cmp.Or(strings.TrimSpace(d.Name), host)
		tx.AppendAuditEvent("webhook.created", w.entity(), kernel.Attrs{"name": w.Name, "events": w.Events, "format": w.Format, "origin": w.Origin})
		if err := s.save(tx, w); err != nil {
			return none, err
		}
		return s.issueSecret(tx, w)
	})
}

// setURL seals a URL into w. No error quotes it.
func (s *Service) setURL(ctx context.Context, w *Webhook, rawURL string) error {
	u, err := url.Parse(strings.TrimSpace(rawURL))
	switch {
	case err != nil || u.Scheme != "https" && u.Scheme != "http" || u.Hostname() == "" || len(u.Host) > core.MaxName:
		return core.Invalid("url", "must be like https://example.com/hook")
	case u.Scheme == "http" && !egress.Listed(s.client, u):
		return core.Invalid("url", "must be https, unless the operator allows its origin as a private one")
	}
	w.Origin = u.Scheme + "://" + u.Host
	w.SealedURL, err = s.ring.Encrypt(ctx, keyring.WebhookURLs, keyring.Label(w.CompanyID, w.ID), []byte(u.String()))
	return err
}

// save stores a webhook and updates its subscription to match.
func (s *Service) save(tx *kernel.Tx, w Webhook) error {
	if err := activity.CheckActions("events", w.Events); err != nil {
		return err
	}
	s.store.Webhooks().Put(tx, w)
	return s.dispatcher.Subscribe(tx, subscriptionKind, w.ID, activity.EventFilter{Actions: w.Events, Paused: !w.Enabled})
}

// Get returns a webhook.
func (s *Service) Get(ctx context.Context, id ID) (Webhook, error) {
	return kernel.GetAuthorized(ctx, s.k, s.store.Webhooks(), id, kernel.AccessAdmin)
}

// List returns a company's webhooks.
func (s *Service) List(ctx context.Context, q Query) ([]Webhook, error) {
	return kernel.ListAuthorized(ctx, s.k, s.store.Webhooks(), q.CompanyID, kernel.AccessAdmin, q)
}

// Update edits a webhook. An event that waits for a retry is tried at once, and a webhook that
// is enabled again gets the events that were held back.
func (s *Service) Update(ctx context.Context, id ID, p Patch) (Webhook, error) {
	return kernel.Edit(ctx, s.k, s.store.Webhooks(), id, kernel.AccessAdmin, p, func(tx *kernel.Tx, w Webhook) (Webhook, error) {
		changes, origin := core.Changes{}, w.Origin
		kernel.Set(changes, "name", &w.Name, p.Name)
		kernel.SetList(changes, "events", &w.Events, p.Events)
		kernel.Set(changes, "format", &w.Format, p.Format)
		kernel.Set(changes, "enabled", &w.Enabled, p.Enabled)
		if p.URL != nil {
			if err := s.setURL(tx, &w, *p.URL); err != nil {
				return w, err
			}
			changes["url"] = core.Change{From: origin, To: w.Origin}
		}
		if len(changes) == 0 {
			return w, nil
		}
		w.UpdatedAt = tx.Now
		if w.Enabled {
			w.DisabledReason, w.FailingSince = "", time.Time{}
		}
		tx.AppendAuditEvent("webhook.updated", w.entity(), changes)
		return w, s.save(tx, w)
	})
}

// Rotate gives a webhook a new secret. For a day, requests also carry the old one's signature.
func (s *Service) Rotate(ctx context.Context, id ID) (Issued, error) {
	return kernel.Edit(ctx, s.k, s.store.Webhooks(), id, kernel.AccessAdmin, nil, func(tx *kernel.Tx, w Webhook) (Issued, error) {
		salt, err := s.ring.NewSalt(tx)
		if err != nil {
			return Issued{}, err
		}
		w.Salt, w.OldSalt, w.RotatedAt, w.UpdatedAt = salt, w.Salt, tx.Now, tx.Now
		s.store.Webhooks().Put(tx, w)
		tx.AppendAuditEvent("webhook.secret_rotated", w.entity(), nil)
		return s.issueSecret(tx, w)
	})
}

// Delete removes a webhook, with its log and what it had not been sent.
func (s *Service) Delete(ctx context.Context, id ID) error {
	_, err := kernel.Edit(ctx, s.k, s.store.Webhooks(), id, kernel.AccessAdmin, nil, func(tx *kernel.Tx, w Webhook) (Webhook, error) {
		s.store.Webhooks().Delete(tx, id)
		s.dispatcher.Unsubscribe(tx, subscriptionKind, id)
		tx.AppendAuditEvent("webhook.deleted", w.entity(), kernel.Attrs{"name": w.Name})
		return w, s.store.WebhookDeliveries().DeleteAll(tx, DeliveryQuery{WebhookID: id})
	})
	return err
}

// WaitIdle returns once this node has no delivery that is due, to a webhook or a plugin,
// with the number of attempts that it has made.
func (s *Service) WaitIdle(ctx context.Context) (attempts int64, err error) {
	return s.dispatcher.WaitIdle(ctx)
}
