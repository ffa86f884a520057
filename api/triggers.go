package api

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"path"
	"strings"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat/routine"
)

// The headers with which a webhook is signed.
const (
	timestampHeader = "X-Paperclip-Timestamp"
	signatureHeader = "X-Paperclip-Signature"
	githubHeader    = "X-Hub-Signature-256"
)

const webhookPath = "/routine-triggers/public/{publicId}/fire"

type newTrigger struct {
	Trigger routine.Trigger `json:"trigger"`
	// Material is nil unless the trigger is a webhook.
	Material *secretMaterial `json:"secretMaterial"`
}

type secretMaterial struct {
	URL    string `json:"webhookUrl"`
	Secret string `json:"webhookSecret"`
}

func (s *server) triggerRoutes() {
	addRoute(s, "POST /routines/{routineId}/triggers", "Add a trigger", func(c *call, d routine.TriggerDraft) (newTrigger, error) {
		return s.showTrigger(c)(s.Routines.AddTrigger(c, c.id, d))
	}).withStatuses(http.StatusCreated)
	addRoute(s, "PATCH /routine-triggers/{triggerId}", "Update a trigger", func(c *call, p routine.TriggerPatch) (routine.Trigger, error) {
		return s.Routines.UpdateTrigger(c, c.id, p)
	})
	addRoute(s, "DELETE /routine-triggers/{triggerId}", "Delete a trigger", func(c *call, _ none) (none, error) {
		return none{}, s.Routines.DeleteTrigger(c, c.id)
	}).withStatuses(http.StatusNoContent)
	addRoute(s, "POST /routine-triggers/{triggerId}/rotate-secret", "Rotate a webhook's secret", func(c *call, _ none) (newTrigger, error) {
		return s.showTrigger(c)(s.Routines.RotateSecret(c, c.id))
	})
	op := addRoute(s, "POST "+webhookPath, "Deliver a webhook", s.deliverWebhook)
	op.withStatuses(http.StatusAccepted)
	op.public, op.maxBody, op.headers = true, MaxWebhookBody, []string{timestampHeader, signatureHeader, githubHeader, idempotencyHeader}
}

func (s *server) showTrigger(c *call) func(routine.NewTrigger, error) (newTrigger, error) {
	return func(t routine.NewTrigger, err error) (newTrigger, error) {
		if t.Kind != routine.ByWebhook {
			return newTrigger{Trigger: t.Trigger}, err
		}
		return newTrigger{t.Trigger, &secretMaterial{s.mountURL(c.request) + strings.Replace(webhookPath, "{publicId}", t.PublicID, 1), t.Secret}}, err
	}
}

// mountURL returns the URL at which the sender of r reaches the API.
func (s *server) mountURL(r *http.Request) string {
	if own, err := url.Parse(s.APIURL()); err == nil && own.Host != "" && strings.EqualFold(own.Host, r.Host) {
		return s.APIURL() + "/api" // which knows what a proxy has taken off
	}
	scheme := "http"
	if r.TLS != nil || r.Header.Get("X-Forwarded-Proto") == "https" {
		scheme = "https"
	}
	sent, err := url.ParseRequestURI(originalRequest(r).RequestURI) // unlike the URL, it has lost no prefix
	if err != nil {
		sent = originalRequest(r).URL
	}
	return scheme + "://" + r.Host + strings.TrimSuffix(path.Clean("/"+sent.EscapedPath()), r.URL.EscapedPath())
}

// deliverWebhook counts only authenticated deliveries against a webhook's rate limit, so that
// knowing the URL is not enough to exhaust it.
func (s *server) deliverWebhook(c *call, body json.RawMessage) (routine.Firing, error) {
	sender, h := credentialOf(core.AgentID{}, c.key), c.request.Header
	if err := s.webhooks.takeToken(s.Clock().Now(), sender); err != nil {
		return routine.Firing{}, err
	}
	token, _ := bearerToken(c.request)
	f, err := s.Routines.Deliver(c, c.key, routine.Delivery{
		Body: body, Token: token, IdempotencyKey: h.Get(idempotencyHeader),
		Timestamp: h.Get(timestampHeader), Signature: cmp.Or(h.Get(githubHeader), h.Get(signatureHeader)),
	})
	if errors.Is(err, core.ErrUnauthenticated) {
		s.webhooks.refundToken(s.Clock().Now(), sender)
	}
	return f, err
}
