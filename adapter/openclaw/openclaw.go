// Package openclaw runs agents on an OpenClaw gateway, over its WebSocket protocol.
//
// It is tested against version 2026.9.6, which speaks version 4 of the protocol.
package openclaw

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/internal/egress"
)

// Type is the adapter's type.
const Type = "openclaw_gateway"

// Options configure the adapter for all its agents.
type Options struct {
	// AllowPrivate lists the origins, such as "ws://127.0.0.1:18789", that may be dialled
	// although their address is not public or their scheme is not wss. http is equivalent to
	// ws.
	AllowPrivate []string
}

// Adapter calls gateways. It is also an [adapter.Checker], an [adapter.Resumer] and an [io.Closer].
type Adapter struct{ client *http.Client }

// New returns the adapter, or an error if an origin is malformed.
func New(opts Options) (*Adapter, error) {
	client, err := egress.NewClient(opts.AllowPrivate)
	if err != nil {
		return nil, fmt.Errorf("openclaw: Options.AllowPrivate: %w", err)
	}
	return &Adapter{client}, nil
}

// Info implements [adapter.Adapter].
func (*Adapter) Info() adapter.Info {
	return adapter.Info{Type: Type, Title: "OpenClaw", Schema: json.RawMessage(schema), Compacts: true}
}

// Close closes idle connections. The adapter stays usable.
func (a *Adapter) Close() error {
	a.client.CloseIdleConnections()
	return nil
}

// Check reports whether a gateway responds. Only a run can show whether it accepts the agent's
// credentials.
func (a *Adapter) Check(ctx context.Context, config json.RawMessage) error {
	cfg, err := adapter.Decode[Config](config)
	if err != nil {
		return err
	}
	l, _, err := dial(ctx, a.client, cfg)
	if err == nil {
		l.close()
	}
	return err
}

// conversation is the resume state.
type conversation struct {
	URL     string `json:"url"`
	AgentID string `json:"agentId,omitempty"`
	Key     string `json:"sessionKey"`
	ID      string `json:"sessionId"`
}

func (c Config) keepsConversations() bool { return cmp.Or(c.SessionKeyStrategy, "issue") == "issue" }

// decodeResumeState decodes state, unless it belongs to another gateway, agent or strategy.
func (c Config) decodeResumeState(state json.RawMessage) (saved conversation, ok bool) {
	err := json.Unmarshal(state, &saved)
	return saved, err == nil && saved.Key != "" && saved.ID != "" && saved.URL == c.URL && saved.AgentID == c.AgentID && c.keepsConversations()
}

// Conversation implements [adapter.Resumer].
func (*Adapter) Conversation(req *adapter.Request, state json.RawMessage) (string, bool) {
	cfg, err := adapter.Decode[Config](req.Config)
	if saved, ok := cfg.decodeResumeState(state); ok && err == nil {
		return saved.Key, true
	}
	return "", false
}

// Execute implements [adapter.Adapter].
func (a *Adapter) Execute(ctx context.Context, req *adapter.Request) (adapter.Result, error) {
	cfg, err := adapter.Decode[Config](req.Config)
	if err != nil {
		return adapter.Result{}, err
	}
	if cfg.WaitTimeoutMs > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, time.Duration(cfg.WaitTimeoutMs)*time.Millisecond,
			adapter.Fail(adapter.Timeout, "the run took longer than %d ms (adapterConfig.waitTimeoutMs)", cfg.WaitTimeoutMs))
		defer cancel()
	}
	creds, err := loadCredentials(cfg, req)
	if err != nil {
		return adapter.Result{}, err
	}
	// Recording the secrets as variables causes them to be masked.
	req.Report.Invoke(adapter.Invocation{Command: []string{"agent", cfg.URL}, Prompt: req.Prompt,
		Env: map[string]string{tokenVariable: creds.token, passwordVariable: creds.password}})

	r := newRun(cfg, req, func(ctx context.Context) (*connection, error) { return creds.connect(ctx, a.client) })
	summary, err := r.execute(ctx)
	if f, ok := errors.AsType[*adapter.Failure](err); ok && f.Kind == adapter.LostConversation {
		req.Report.Save(nil)
		if !r.resumed {
			f.Kind = adapter.Passing
		}
	}
	return adapter.Result{Summary: summary}, err
}
