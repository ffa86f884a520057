package api

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/paperclip/paperclip/api/internal/wire"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/sliceutil"
	"github.com/paperclip/paperclip/plugin"
)

const pluginHookPath = "/plugin-webhooks/{publicId}"

type pluginHookView struct {
	plugin.Webhook
	URL string `json:"webhookUrl"`
}

type extensionsView struct {
	Jobs       []plugin.Job       `json:"jobs"`
	Webhooks   []pluginHookView   `json:"webhooks"`
	Companions []plugin.Companion `json:"companions"`
}

func (s *server) pluginHookRoutes() {
	addRoute(s, "GET ~/plugins/{key}/extensions", "Get a plugin's jobs, webhooks and companions", func(c *call, _ none) (extensionsView, error) {
		x, err := s.Plugins.Extensions(c, c.company, c.key)
		return extensionsView{x.Jobs, s.pluginHookViews(c, x.Webhooks), x.Companions}, err
	})
	addRoute(s, "POST ~/plugins/{key}/rotate-webhooks", "Give a plugin's webhooks new addresses", func(c *call, _ none) ([]pluginHookView, error) {
		hooks, err := s.Plugins.RotateWebhooks(c, c.company, c.key)
		return s.pluginHookViews(c, hooks), err
	})
	op := addRoute(s, "POST "+pluginHookPath, "Deliver a plugin's webhook", s.deliverToPlugin)
	op.public, op.longRunning, op.consumes, op.maxBody = true, true, "*/*", MaxWebhookBody
}

func (s *server) pluginHookViews(c *call, hooks []plugin.Webhook) []pluginHookView {
	return sliceutil.Map(hooks, func(h plugin.Webhook) pluginHookView {
		return pluginHookView{h, s.mountURL(c.request) + strings.Replace(pluginHookPath, "{publicId}", h.PublicID, 1)}
	})
}

// deliverToPlugin counts every request against the webhook's rate, as each occupies a worker.
func (s *server) deliverToPlugin(c *call, _ none) (json.RawMessage, error) {
	if err := s.webhooks.takeToken(s.Clock().Now(), credentialOf(core.AgentID{}, c.key)); err != nil {
		return nil, err
	}
	body, err := readBytes(c.request, MaxWebhookBody)
	if err != nil {
		return nil, err
	}
	reply, err := s.Plugins.Deliver(c, c.key, c.request.Header, body)
	c.status = reply.Status
	return reply.Body, err
}

// readBytes reads a body of at most limit bytes.
func readBytes(r *http.Request, limit int64) (body []byte, err error) {
	if r.Body != nil && r.ContentLength <= limit {
		body, err = io.ReadAll(http.MaxBytesReader(nil, r.Body, limit))
	}
	if _, over := errors.AsType[*http.MaxBytesError](err); over || r.ContentLength > limit {
		return nil, core.Errorf(wire.ErrBodyTooLarge, "a body may have at most %d bytes", limit)
	}
	if err != nil {
		return nil, core.Errorf(core.ErrInvalid, "the request body is incomplete: reading failed after %d bytes", len(body))
	}
	return body, nil
}
