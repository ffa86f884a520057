// Package httpagent runs an agent that is served at a URL.
//
// A run is one request with a JSON body, and lasts until the reply. Any 2xx status
// is success. docs/adapters.md describes the body and what the reply may report.
package httpagent

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/internal/egress"
	"github.com/paperclip/paperclip/internal/report"
)

// Type is the adapter's type.
const Type = "http"

// maxReply bounds what is read of a reply, in bytes.
const maxReply = 1 << 20

// Config is an agent's configuration.
type Config struct {
	adapter.Common
	URL string `json:"url"`
	// Method is POST, PUT or PATCH. Empty means POST.
	Method string `json:"method,omitempty"`
	// Headers are hidden when the agent is read.
	Headers map[string]string `json:"headers,omitempty"`
	// PayloadTemplate's keys are added to the body, unless the engine sets them.
	PayloadTemplate map[string]json.RawMessage `json:"payloadTemplate,omitempty"`
	// TimeoutMs bounds the request. Zero means that only TimeoutSec applies.
	TimeoutMs int `json:"timeoutMs,omitempty"`
}

const schema = `{
	"type": "object",
	"additionalProperties": false,
	"required": ["url"],
	"properties": {
		"url": {"type": "string", "maxLength": 8192, "pattern": "^https?://[^\\s/?#]+\\S*$",
			"description": "The endpoint. A private address must be on the operator's allow-list."},
		"method": {"enum": ["POST", "PUT", "PATCH"],
			"description": "The request's method. The default is POST."},
		"headers": {"type": "object", "writeOnly": true, "maxProperties": 100,
			"propertyNames": {"pattern": "^[A-Za-z0-9_.-]{1,200}$"},
			"additionalProperties": {"type": "string", "maxLength": 8192, "pattern": "^[^\\x00-\\x1f\\x7f]*$"},
			"description": "Headers to send. Their values are never shown or recorded."},
		"payloadTemplate": {"type": "object",
			"description": "Keys to add to the body as they are. The engine's own keys win."},
		"timeoutMs": {"type": "integer", "minimum": 0, "maximum": 604800000,
			"description": "The longest that the request may take. With 0, only timeoutSec applies."}
	}
}`

// Options configure the adapter for all its agents.
type Options struct {
	// AllowPrivate lists the origins, such as "http://127.0.0.1:8080", that may be
	// called although their address is loopback, private or otherwise not public.
	AllowPrivate []string
}

// Adapter calls endpoints. It is also an [io.Closer].
type Adapter struct{ client *http.Client }

// New returns the adapter, or an error if an origin is malformed.
func New(opts Options) (*Adapter, error) {
	client, err := egress.NewClient(opts.AllowPrivate)
	if err != nil {
		return nil, fmt.Errorf("httpagent: Options.AllowPrivate: %w", err)
	}
	return &Adapter{client}, nil
}

// Info implements [adapter.Adapter].
func (*Adapter) Info() adapter.Info {
	return adapter.Info{Type: Type, Title: "HTTP endpoint", Schema: json.RawMessage(schema)}
}

// Close closes idle connections. The adapter stays usable.
func (a *Adapter) Close() error {
	a.client.CloseIdleConnections()
	return nil
}

// Execute implements [adapter.Adapter].
func (a *Adapter) Execute(ctx context.Context, req *adapter.Request) (adapter.Result, error) {
	var result adapter.Result
	cfg, err := adapter.Decode[Config](req.Config)
	if err != nil {
		return result, err
	}
	if cfg.TimeoutMs > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, time.Duration(cfg.TimeoutMs)*time.Millisecond,
			adapter.Fail(adapter.Timeout, "the endpoint did not answer within %d ms (adapterConfig.timeoutMs)", cfg.TimeoutMs))
		defer cancel()
	}
	call, err := newHTTPRequest(ctx, cfg, req)
	if err != nil {
		return result, err
	}
	displayURL := call.URL.Scheme + "://" + call.URL.Host + call.URL.EscapedPath()
	req.Report.Invoke(adapter.Invocation{Command: []string{call.Method, displayURL}, Prompt: req.Prompt})

	resp, err := a.client.Do(call)
	if err != nil {
		return result, cmp.Or(context.Cause(ctx), classifyTransportError(call.URL, err))
	}
	defer resp.Body.Close()
	reply, err := io.ReadAll(io.LimitReader(resp.Body, maxReply+1))
	if err != nil && ctx.Err() != nil {
		return result, context.Cause(ctx)
	}
	if err != nil || len(reply) > maxReply {
		req.Report.Log(adapter.System, fmt.Appendf(nil, "The reply was cut short or longer than %d MiB, so its body was ignored.\n", maxReply>>20))
	} else {
		reports := report.Reader{To: req.Report}
		result = reports.Reply(reply)
	}
	return result, classifyStatus(displayURL, resp)
}

func newHTTPRequest(ctx context.Context, cfg Config, req *adapter.Request) (*http.Request, error) {
	body, err := buildPayload(cfg.PayloadTemplate, req)
	if err != nil {
		return nil, err
	}
	call, err := http.NewRequestWithContext(ctx, cmp.Or(cfg.Method, http.MethodPost), cfg.URL, bytes.NewReader(body))
	if err != nil {
		return nil, adapter.Fail(adapter.Launch, "adapterConfig.url is not a valid URL")
	}
	call.Header.Set("Content-Type", "application/json")
	for name, value := range cfg.Headers {
		call.Header.Set(name, value)
	}
	call.Host = cmp.Or(call.Header.Get("Host"), call.Host)
	return call, nil
}

// classifyTransportError omits the URL that err carries, which may hold a secret.
func classifyTransportError(u *url.URL, err error) error {
	if errors.Is(err, egress.ErrPrivate) {
		return adapter.Fail(adapter.Launch, "%s has a private address; to allow it, add that origin to "+
			"PAPERCLIP_HTTP_ADAPTER_PRIVATE_ENDPOINT_ALLOWLIST (in Go, httpagent.Options.AllowPrivate)", egress.Origin(u))
	}
	return adapter.Fail(adapter.Passing, "calling %s: %v", egress.Origin(u), errors.Unwrap(err))
}

func classifyStatus(displayURL string, resp *http.Response) error {
	code := resp.StatusCode
	if code/100 == 2 {
		return nil
	}
	failure := adapter.Fail(adapter.Passing, "%s answered %d %s", displayURL, code, http.StatusText(code))
	switch {
	case code/100 == 3:
		failure.Kind = adapter.Launch
		failure.Message += "; redirects are not followed, so give the final address as adapterConfig.url"
	case code == http.StatusUnauthorized, code == http.StatusForbidden:
		failure.Kind = adapter.Login
		failure.Message += "; check the credentials in adapterConfig.headers"
	case code == http.StatusTooManyRequests:
		failure.Kind = adapter.Quota
	}
	retry := resp.Header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(retry, 10, 64); err == nil {
		failure.RetryAfter = report.Seconds(float64(seconds))
	} else if at, err := http.ParseTime(retry); err == nil {
		failure.RetryAt = at
	}
	return failure
}
