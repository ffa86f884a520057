package webhook

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/paperclip/paperclip/company/activity"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
)

// LogSize is how many of a webhook's attempts are kept.
const LogSize = 200

const (
	// maxRejectedAttempts is how often an event is sent to an endpoint that rejects it.
	maxRejectedAttempts = 3
	// failureTimeout is how long a webhook may fail before it is disabled.
	failureTimeout = 72 * time.Hour
)

// retryDelays are the waits between the attempts at one event.
var retryDelays = []time.Duration{5 * time.Second, time.Minute, 5 * time.Minute, 30 * time.Minute, time.Hour, 2 * time.Hour, 4 * time.Hour, 8 * time.Hour, 8 * time.Hour}

// rejectionStatuses are the HTTP statuses that reject one event, rather than indicate a failing endpoint.
var rejectionStatuses = []int{http.StatusBadRequest, http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity}

// DeliveryID names a slot in a webhook's circular log, which a later attempt reuses.
type DeliveryID = core.ID[deliveryKind]

type deliveryKind struct{}

// Outcome is what came of an attempt.
type Outcome string

// The outcomes.
const (
	Delivered Outcome = "delivered"
	// Failed is tried again, unless it was a ping.
	Failed Outcome = "failed"
	// GivenUp was the last attempt at its event.
	GivenUp Outcome = "given_up"
)

// Delivery is one attempt to send an event.
type Delivery struct {
	core.Record[DeliveryID]
	WebhookID ID `json:"webhookId"`
	// Number counts all the webhook's attempts, and Attempt those at this event.
	Number  int64               `json:"number"`
	Attempt int                 `json:"attempt"`
	EventID core.ID[core.Event] `json:"eventId"`
	Action  string              `json:"action"`
	Outcome Outcome             `json:"outcome"`
	// Status is that of the response, or 0 if none came.
	Status     int       `json:"httpStatus"`
	Error      string    `json:"error"`
	DurationMS int64     `json:"durationMs"`
	RetryAt    time.Time `json:"nextAttemptAt"`
}

// DeliveryQuery selects a webhook's attempts, newest first.
type DeliveryQuery struct {
	core.Page[DeliveryID]
	WebhookID ID `json:"-"`
}

// Deliveries returns a webhook's latest [LogSize] attempts.
func (s *Service) Deliveries(ctx context.Context, q DeliveryQuery) ([]Delivery, error) {
	w, err := s.Get(ctx, q.WebhookID)
	if err != nil {
		return nil, err
	}
	return kernel.ListAuthorized(ctx, s.k, s.store.WebhookDeliveries(), w.CompanyID, kernel.AccessAdmin, q)
}

// Ping sends a "webhook.ping" now and once, even to a disabled webhook, and returns how that
// went. It cannot be part of a transaction.
func (s *Service) Ping(ctx context.Context, id ID) (Delivery, error) {
	if s.k.InTx(ctx) {
		return Delivery{}, errors.New("paperclip: cannot ping inside a transaction")
	}
	var ping core.Event
	w, err := kernel.Edit(ctx, s.k, s.store.Webhooks(), id, kernel.AccessAdmin, nil, func(tx *kernel.Tx, w Webhook) (Webhook, error) {
		ping = tx.AppendAuditEvent(pingAction, w.entity(), nil)
		return w, nil
	})
	if err != nil {
		return Delivery{}, err
	}
	d, _, err := s.send(ctx, w, ping, 1)
	if err != nil {
		return d, err
	}
	return kernel.Edit(ctx, s.k, s.store.Webhooks(), id, kernel.AccessAdmin, nil, func(tx *kernel.Tx, w Webhook) (Delivery, error) {
		return s.logDelivery(tx, &w, d), nil
	})
}

const pingAction = "webhook.ping"

// logDelivery stores an attempt in place of the oldest, and w with it.
func (s *Service) logDelivery(tx *kernel.Tx, w *Webhook, d Delivery) Delivery {
	w.Attempts++
	d.Record, d.Number = kernel.RecordWithID(tx, core.DeriveID[DeliveryID](w.ID, strconv.FormatInt(w.Attempts%LogSize, 10))), w.Attempts
	if d.Outcome == Delivered {
		w.FailingSince = time.Time{}
	} else if d.Action != pingAction {
		w.FailingSince = cmp.Or(w.FailingSince, tx.Now)
	}
	s.store.WebhookDeliveries().Put(tx, d)
	s.store.Webhooks().Put(tx, *w)
	return d
}

// deliver is the dispatcher's handler.
func (s *Service) deliver(ctx context.Context, p *activity.DeliveryAttempt) error {
	w, found, err := kernel.Find(ctx, s.store.Webhooks(), ID(p.Subject))
	if !found || p.Event.Action == pingAction { // which Ping has sent, to the one webhook that it is for
		return err
	}
	if !w.Enabled {
		return fmt.Errorf("webhook %v is disabled", w.ID)
	}
	d, retryAfter, err := s.send(ctx, w, p.Event, p.Attempt)
	if err != nil {
		return err
	}
	var disable string
	last := p.Attempt > len(retryDelays) || p.Attempt >= maxRejectedAttempts && slices.Contains(rejectionStatuses, d.Status)
	switch {
	case d.Outcome == Delivered:
	case ctx.Err() != nil:
		return ctx.Err()
	case d.Status == http.StatusGone:
		disable = d.Error
	case !last:
		p.RetryIn = max(retryDelays[p.Attempt-1], retryAfter)
		d.RetryAt = s.k.Now().Add(p.RetryIn)
	case !w.FailingSince.IsZero() && s.k.Now().Sub(w.FailingSince) >= failureTimeout:
		disable = "it has failed for three days: " + d.Error
	default:
		d.Outcome = GivenUp
	}
	p.Then = func(tx *kernel.Tx) error {
		now, err := s.store.Webhooks().Get(tx, w.ID)
		if err != nil {
			return err
		}
		s.logDelivery(tx, &now, d)
		if disable == "" || !now.Enabled || now.SealedURL != w.SealedURL {
			return nil
		}
		now.Enabled, now.DisabledReason, now.UpdatedAt = false, disable, tx.Now
		tx.AppendAuditEvent("webhook.disabled", now.entity(), kernel.Attrs{"name": now.Name, "reason": disable})
		return s.save(tx, now)
	}
	if d.Outcome == Failed {
		return errors.New(d.Error)
	}
	return nil
}
