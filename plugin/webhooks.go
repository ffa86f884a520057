package plugin

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"net/http"
	"strings"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/internal/text"
	"github.com/paperclip/paperclip/plugin/sdk"
)

// MaxWebhookBody bounds a request to a webhook, in bytes.
const MaxWebhookBody = core.MaxJSON

const publicIDBytes = 16

// Webhook is an address of a plugin in one company.
type Webhook struct {
	ManifestEntry
	// PublicID names it in its URL. Whoever knows it reaches the plugin.
	PublicID string `json:"publicId"`
}

func (s *Service) assignPublicID(tx *kernel.Tx, p ManifestEntry) Webhook {
	var id [publicIDBytes]byte
	_, _ = rand.Read(id[:]) // it cannot fail
	p.UpdatedAt = tx.Now
	h := Webhook{p, hex.EncodeToString(id[:])}
	s.store.PluginWebhooks().Put(tx, h)
	return h
}

// syncWebhooks keeps an address for each webhook of the manifest, whether or not it is enabled.
func (s *Service) syncWebhooks(tx *kernel.Tx, f EnablementChanged) error {
	hooks, err := listManifestEntries(tx, s.store.PluginWebhooks(), f.subject())
	for _, h := range hooks {
		if _, kept := findFirst(f.after.Manifest.Webhooks, func(w sdk.WebhookSpec) bool { return w.Name == h.Name }); !kept {
			s.store.PluginWebhooks().Delete(tx, h.ID)
		}
	}
	for _, spec := range f.after.Manifest.Webhooks {
		if _, known := findFirst(hooks, func(h Webhook) bool { return h.Name == spec.Name }); !known {
			s.assignPublicID(tx, newManifestEntry(tx, f.after.Name, "webhook", spec.Name))
		}
	}
	return err
}

// RotateWebhooks gives a plugin's webhooks new addresses. The old ones stop working at once.
func (s *Service) RotateWebhooks(ctx context.Context, company core.CompanyID, name string) ([]Webhook, error) {
	return kernel.Write(ctx, s.k, company, kernel.AccessAdmin, nil, func(tx *kernel.Tx) ([]Webhook, error) {
		e, err := s.getEnabled(tx, company, name)
		if err != nil {
			return nil, err
		}
		hooks, err := listManifestEntries(tx, s.store.PluginWebhooks(), e)
		for i, h := range hooks {
			hooks[i] = s.assignPublicID(tx, h.ManifestEntry)
		}
		tx.AppendAuditEvent("plugin.webhooks_rotated", e.entity(), nil)
		return hooks, err
	})
}

// Deliver passes a request to the plugin of a webhook, without its cookies. It needs no actor.
// The reply has a body, and a status that is no redirect. An error reveals nothing about the plugin.
func (s *Service) Deliver(ctx context.Context, publicID string, header http.Header, body []byte) (reply sdk.Reply, err error) {
	if len(body) > MaxWebhookBody {
		return reply, core.Invalid("body", "must be at most %d KiB", MaxWebhookBody>>10)
	}
	var found []Webhook
	var e Enablement
	if id, bad := hex.DecodeString(publicID); bad == nil && len(id) == publicIDBytes {
		found, err = s.store.PluginWebhooks().List(ctx, ManifestEntryQuery{PublicID: publicID})
	}
	if len(found) > 0 {
		e, _, err = kernel.Find(ctx, s.store.Enablements(), enablementID(found[0].CompanyID, found[0].Plugin))
	}
	if !e.Enabled {
		return reply, cmp.Or[error](err, core.Errorf(core.ErrNotFound, "there is no such webhook"))
	}
	d := sdk.Delivery{Name: found[0].Name, Headers: map[string]string{}, Body: append([]byte{}, body...)}
	for name, values := range header {
		name = strings.ToLower(name)
		if name != "cookie" && name != "proxy-authorization" {
			d.Headers[name] = strings.Join(values, ", ")
		}
	}
	w, err := s.getReadyWorker(ctx, e)
	if err == nil {
		err = w.call(ctx, s.deps.Timeout, sdk.MethodWebhook, d, &reply)
	}
	reply.Status = cmp.Or(reply.Status, http.StatusOK)
	if class := reply.Status / 100; err == nil && class != 2 && class != 4 && class != 5 {
		err = fmt.Errorf("its status must be 2xx, 4xx or 5xx, not %d", reply.Status)
	}
	if err != nil {
		s.k.Log.Warn("a plugin's webhook failed", "plugin", e.Name, "webhook", d.Name, "company", e.CompanyID, "err", err)
		return sdk.Reply{}, cmp.Or[error](ctx.Err(), core.Errorf(core.ErrPlugin, "the webhook's plugin failed; try again later"))
	}
	reply.Body = text.MapJSON(reply.Body, w.log.maskSecrets)
	if len(reply.Body) == 0 {
		reply.Body = []byte("{}")
	}
	return reply, nil
}
