package routine

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/internal/keyring"
)

// Signing is how the sender of a webhook proves that it has the secret. An HMAC is
// SHA-256 in hexadecimal after "sha256=", keyed by the secret's text.
type Signing string

// The signing modes.
const (
	// Bearer sends the secret itself.
	Bearer Signing = "bearer"
	// HMAC signs a timestamp, a dot and the body. The timestamp must lie in the replay
	// window, and a signature works once.
	HMAC Signing = "hmac_sha256"
	// GitHub signs the body alone.
	GitHub Signing = "github_hmac"
	// Unsigned trusts whoever knows the URL.
	Unsigned Signing = "none"
)

// Delivery is a webhook as it arrived.
type Delivery struct {
	// Body is empty, or a JSON object of at most 256 KiB.
	Body []byte
	// Token is the bearer token.
	Token string
	// Timestamp is in Unix seconds or milliseconds.
	Timestamp, Signature string
	// IdempotencyKey makes a repeated delivery return the first one's firing.
	IdempotencyKey string
}

func computeHMAC(key []byte, parts ...string) string {
	mac := hmac.New(sha256.New, key)
	for _, p := range parts {
		mac.Write([]byte(p))
	}
	return hex.EncodeToString(mac.Sum(nil))
}

// secretSize is the length of a webhook's secret in bytes, before it is encoded in hexadecimal.
const secretSize = 24

// deriveSecret returns a webhook's secret, or "" if that was lost with a master key.
func (s *Service) deriveSecret(ctx context.Context, t Trigger) (string, error) {
	secret, err := s.ring.DeriveSecret(ctx, keyring.InboundWebhooks, t.ID.String(), t.Salt)
	if errors.Is(err, keyring.ErrLost) {
		return "", nil
	}
	if err != nil {
		return "", err
	}
	return hex.EncodeToString(secret[:secretSize]), nil
}

// isAuthentic reports whether a delivery proves that its sender has a trigger's secret.
func isAuthentic(t Trigger, secret string, d Delivery, now time.Time) bool {
	got, expected := strings.TrimPrefix(strings.ToLower(strings.TrimSpace(d.Signature)), "sha256="), ""
	switch t.Signing {
	case Unsigned:
		return true
	case Bearer:
		got, expected = d.Token, secret
	case GitHub:
		expected = computeHMAC([]byte(secret), string(d.Body))
	default:
		n, err := strconv.ParseInt(d.Timestamp, 10, 64)
		const firstInMilliseconds = 100_000_000_000
		if n >= firstInMilliseconds {
			n /= 1000
		}
		if age := now.Unix() - n; err != nil || n < 0 || max(age, -age) > int64(t.ReplayWindowSec) {
			return false
		}
		expected = computeHMAC([]byte(secret), d.Timestamp, ".", string(d.Body))
	}
	return secret != "" && hmac.Equal([]byte(got), []byte(expected))
}

// Deliver fires the routine of a webhook. It needs no actor: the delivery's token or signature authenticates
// it.
func (s *Service) Deliver(ctx context.Context, publicID string, d Delivery) (Firing, error) {
	var found []Trigger
	if _, err := hex.DecodeString(publicID); err == nil && len(publicID) == 24 {
		if found, err = s.store.Triggers().List(ctx, TriggerQuery{PublicID: publicID}); err != nil {
			return Firing{}, err
		}
	}
	if len(found) == 0 {
		return Firing{}, core.Errorf(core.ErrNotFound, "there is no such webhook")
	}
	errUnauthenticated := core.Errorf(core.ErrUnauthenticated, "the webhook's token or signature is missing, wrong or too old")
	secret, err := s.deriveSecret(ctx, found[0])
	if err != nil {
		return Firing{}, err
	}
	if !isAuthentic(found[0], secret, d, s.k.Now()) { // before the lock, which an unauthenticated caller must not take
		return Firing{}, errUnauthenticated
	}
	req := Request{Source: ByWebhook, Payload: d.Body, IdempotencyKey: d.IdempotencyKey}
	input := Request{Payload: d.Body, IdempotencyKey: d.IdempotencyKey}
	return kernel.Edit(core.WithActor(ctx, core.System()), s.k, s.store.Triggers(), found[0].ID, kernel.AccessOwner, input, func(tx *kernel.Tx, t Trigger) (Firing, error) {
		r, err := s.store.Routines().Get(tx, t.RoutineID)
		switch {
		case err != nil:
			return Firing{}, err
		case t.Salt != found[0].Salt || t.Signing != found[0].Signing:
			return Firing{}, errUnauthenticated
		case !t.Enabled || r.Status != Active:
			return Firing{}, core.Errorf(core.ErrConflict, "the webhook is disabled, or its routine is not active")
		case t.Signing != HMAC:
			return s.fireOnce(tx, r, t, req)
		}
		f, replayed, err := kernel.CreateIdempotent(tx, s.store.Firings(), "signature "+t.ID.String(), computeHMAC(nil, d.Timestamp, ".", string(d.Body)), func() (Firing, error) {
			return s.fireOnce(tx, r, t, req)
		})
		if replayed && (d.IdempotencyKey == "" || d.IdempotencyKey != f.IdempotencyKey) {
			return Firing{}, core.Errorf(core.ErrConflict, "this signed request was delivered before").WithCode("webhook_replayed")
		}
		return f, err
	})
}
