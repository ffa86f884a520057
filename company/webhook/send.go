package webhook

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/egress"
	"github.com/paperclip/paperclip/internal/keyring"
	"github.com/paperclip/paperclip/internal/text"
)

const (
	requestTimeout = 15 * time.Second
	// rotationOverlap is how long a rotated secret remains in use.
	rotationOverlap = 24 * time.Hour
	maxRetryAfter   = 24 * time.Hour
)

// Payload is the body of a request in the [Standard] format.
type Payload struct {
	// Type is the entry's action, and Timestamp its time.
	Type      string     `json:"type"`
	Timestamp time.Time  `json:"timestamp"`
	Data      core.Event `json:"data"`
}

// sign returns one item of a webhook-signature header.
func sign(key []byte, id, timestamp string, body []byte) string {
	return "v1," + base64.StdEncoding.EncodeToString(keyring.MAC(key, id+"."+timestamp+"."+string(body)))
}

func (s *Service) deriveSecret(ctx context.Context, salt string) ([]byte, error) {
	return s.ring.DeriveSecret(ctx, keyring.OutboundWebhooks, "", salt)
}

func (s *Service) issueSecret(ctx context.Context, w Webhook) (Issued, error) {
	key, err := s.deriveSecret(ctx, w.Salt)
	return Issued{w, "whsec_" + base64.StdEncoding.EncodeToString(key)}, err
}

func (s *Service) buildBody(ctx context.Context, format Format, e core.Event) ([]byte, error) {
	if format == Standard {
		return json.Marshal(Payload{e.Action, e.CreatedAt, e})
	}
	line, err := s.formatChatLine(ctx, e)
	if err != nil {
		return nil, err
	}
	if format == Slack {
		return json.Marshal(map[string]string{"text": line})
	}
	return json.Marshal(struct {
		Content  string              `json:"content"`
		Mentions map[string][]string `json:"allowed_mentions"`
	}{line, map[string][]string{"parse": {}}})
}

// send makes one attempt, and also returns how long the endpoint asks the client to wait. What
// goes wrong with the request is in the Delivery; an error is the store's.
func (s *Service) send(ctx context.Context, w Webhook, e core.Event, attempt int) (d Delivery, retryAfter time.Duration, err error) {
	body, err := s.buildBody(ctx, w.Format, e)
	if err != nil {
		return d, 0, err
	}
	d = Delivery{WebhookID: w.ID, EventID: e.ID, Action: e.Action, Attempt: attempt, Outcome: Failed}
	began := s.k.Now()
	res, err := s.postSigned(ctx, w, e.ID.String(), body)
	d.DurationMS, d.Status = s.k.Now().Sub(began).Milliseconds(), res.status
	switch {
	case errors.Is(err, core.ErrUnavailable):
		return d, 0, err
	case errors.Is(err, keyring.ErrLost):
		d.Error = "the URL or the signing secret belongs to a lost master key; set the URL again and rotate the secret"
	case errors.Is(err, egress.ErrPrivate):
		d.Error = "the address is private, and the operator has not allowed its origin"
	case errors.Is(err, context.DeadlineExceeded):
		d.Error = fmt.Sprintf("no answer within %v", requestTimeout)
	case err != nil:
		d.Error = text.Truncate(err.Error(), core.MaxTitle)
	case res.status/100 == 2:
		d.Outcome = Delivered
	default:
		d.Error = strings.TrimSpace(fmt.Sprintf("the endpoint answered %d %s", res.status, http.StatusText(res.status)))
	}
	if seconds, err := strconv.ParseUint(res.retryAfter, 10, 32); err == nil {
		retryAfter = time.Duration(seconds) * time.Second
	} else if at, err := http.ParseTime(res.retryAfter); err == nil {
		retryAfter = at.Sub(s.k.Now())
	}
	return d, min(retryAfter, maxRetryAfter), nil
}

// responseSummary is all that is kept of a response, whose body may repeat the URL.
type responseSummary struct {
	status     int
	retryAfter string
}

// postSigned signs and sends a body. No error holds the URL's path or query.
func (s *Service) postSigned(ctx context.Context, w Webhook, id string, body []byte) (responseSummary, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	target, err := s.ring.Decrypt(ctx, keyring.WebhookURLs, keyring.Label(w.CompanyID, w.ID), w.SealedURL)
	if err != nil {
		return responseSummary{}, err
	}
	key, err := s.deriveSecret(ctx, w.Salt)
	if err != nil {
		return responseSummary{}, err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, string(target), bytes.NewReader(body))
	if err != nil {
		return responseSummary{}, errors.New("the URL is malformed")
	}
	now := s.k.Now()
	timestamp := strconv.FormatInt(now.Unix(), 10)
	signature := sign(key, id, timestamp, body)
	if now.Before(w.RotatedAt.Add(rotationOverlap)) {
		oldKey, err := s.deriveSecret(ctx, w.OldSalt)
		if err == nil { // otherwise it was lost with a master key
			signature += " " + sign(oldKey, id, timestamp, body)
		}
	}
	req.Header = http.Header{
		"Content-Type": {"application/json"}, "User-Agent": {"Paperclip"},
		"Webhook-Id": {id}, "Webhook-Timestamp": {timestamp}, "Webhook-Signature": {signature},
	}
	res, err := s.client.Do(req)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		if err = failure.Err; strings.Contains(err.Error(), `"`) { // net/http quotes what it cannot parse
			err = errors.New("the answer is not valid HTTP")
		}
	}
	if err != nil {
		return responseSummary{}, err
	}
	_, _ = io.CopyN(io.Discard, res.Body, 64<<10) // so that the connection can be used again
	_ = res.Body.Close()                          // the status is the answer
	return responseSummary{res.StatusCode, res.Header.Get("Retry-After")}, nil
}
