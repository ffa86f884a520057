package openclaw

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"strings"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/adapter/cli"
)

// run is one attempt.
type run struct {
	*turn
	config  Config
	req     *adapter.Request
	connect func(context.Context) (*connection, error)
	conn    *connection
	resumed bool
}

func newRun(cfg Config, req *adapter.Request, connect func(context.Context) (*connection, error)) *run {
	// A second attempt in the run needs an id of its own, or gets the first one's outcome.
	id := req.RunID.String() + "-" + strings.ToLower(rand.Text()[:8])
	saved, resumed := cfg.decodeResumeState(req.Resume)
	if !resumed {
		saved = conversation{URL: cfg.URL, AgentID: cfg.AgentID, Key: "paperclip:" + id}
		if cfg.SessionKeyStrategy == "fixed" {
			saved.Key = cmp.Or(cfg.SessionKey, "paperclip")
		}
		if cfg.AgentID != "" && !strings.HasPrefix(saved.Key, "agent:") {
			saved.Key = "agent:" + cfg.AgentID + ":" + saved.Key
		}
	}
	t := &turn{attempt: &cli.Attempt{Request: req}, id: id, conversation: saved, savesConversation: cfg.keepsConversations()}
	return &run{turn: t, config: cfg, req: req, connect: connect, resumed: resumed}
}

func (r *run) execute(ctx context.Context) (summary string, err error) {
	if r.conn, err = r.connect(ctx); err != nil {
		return "", err
	}
	defer func() { r.conn.close() }()
	if err := r.prepareSession(ctx); err != nil {
		return "", err
	}
	defer r.flushPending()
	r.conn.onOtherFrame = r.handleFrame
	if r.requestID, err = r.conn.sendRequest(ctx, "agent", r.buildParams()); err == nil {
		err = r.readUntil(ctx, func() bool { return r.throttled })
	}
	if summary, failure := r.classifyResult(); err == nil && failure == nil {
		return summary, nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), r.req.Grace)
	defer cancel()
	if err := r.abortAndReconcile(ctx); err != nil {
		r.req.Report.Log(adapter.System, fmt.Appendf(nil, "The gateway did not confirm that its run %s has ended: %v\n", r.id, err))
	}
	summary, failure := r.classifyResult()
	if failure != nil { // nil if the run finished before the abort
		failure = cmp.Or(err, failure)
	}
	return summary, failure
}

// prepareSession verifies that a resumed conversation still exists, since the gateway would
// otherwise silently start a new one, and subscribes to its messages, which carry each model
// call's usage.
func (r *run) prepareSession(ctx context.Context) error {
	key := object{"key": r.Key}
	if r.resumed {
		found, err := callMethod[struct {
			Session struct{ SessionID, Status string }
		}](ctx, r.conn, "sessions.describe", key)
		if err == nil && found.Session.SessionID != r.ID {
			err = adapter.Fail(adapter.LostConversation, "the gateway no longer has the conversation %s", r.Key)
		}
		if err == nil && found.Session.Status == "running" { // an engine that crashed left it so
			_, err = callMethod[struct{}](ctx, r.conn, "sessions.abort", key)
		}
		if err != nil {
			return err
		}
	}
	_, err := callMethod[struct{}](ctx, r.conn, "sessions.messages.subscribe", key)
	return err
}

func (r *run) buildParams() object {
	params := object{}
	for name, value := range r.config.PayloadTemplate {
		params[name] = value
	}
	params["message"] = "Paperclip has woken you.\n\n" + r.req.Prompt // so that it starts with no command
	params["extraSystemPrompt"], params["sessionKey"], params["idempotencyKey"] = buildSystemPrompt(r.config, r.req), r.Key, r.id
	if r.config.AgentID != "" {
		params["agentId"] = r.config.AgentID
	}
	if r.resumed && cmp.Or(r.config.ClientMode, "backend") == "backend" {
		params["expectedExistingSessionId"] = r.ID // otherwise a reset that is due would empty it
	}
	return params
}

// readUntil handles frames until the outcome is known or done reports true.
func (r *run) readUntil(ctx context.Context, done func() bool) error {
	for r.outcome == nil && !done() {
		f, err := r.conn.nextFrame(ctx)
		if err != nil {
			return err
		}
		r.handleFrame(f)
	}
	return nil
}

// abortAndReconcile aborts a run that has not succeeded, since the gateway would continue it
// after a disconnect, and charges the model calls that were not streamed.
func (r *run) abortAndReconcile(ctx context.Context) error {
	if r.outcome == nil && r.abortAndWait(ctx) != nil {
		newConn, err := r.connect(ctx)
		if err != nil {
			return err
		}
		r.conn.close()
		r.conn = newConn
		if err := r.requestAbort(ctx); err != nil {
			return err
		}
	}
	if r.accepted {
		history, _ := callMethod[struct{ Messages []message }](ctx, r.conn, "chat.history", object{"sessionKey": r.Key, "limit": 200, "maxChars": 1})
		for _, m := range history.Messages {
			r.chargeMessage(m)
		}
	}
	return nil
}

// abortAndWait ends the run and waits for its outcome.
func (r *run) abortAndWait(ctx context.Context) error {
	beforeAcceptance := !r.accepted
	err := r.requestAbort(ctx)
	if beforeAcceptance { // there may have been nothing to abort yet
		if err = r.readUntil(ctx, func() bool { return r.accepted }); err == nil {
			err = r.requestAbort(ctx)
		}
	}
	if err != nil && r.outcome == nil {
		return err
	}
	return r.readUntil(ctx, func() bool { return false })
}

func (r *run) requestAbort(ctx context.Context) error {
	_, err := callMethod[struct{}](ctx, r.conn, "sessions.abort", object{"key": r.Key, "runId": r.id})
	return err
}
