package sdk

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"log/slog"
	"os"
	"os/signal"
	"path"
	"runtime/debug"
	"sync"
	"syscall"
	"time"

	"github.com/sourcegraph/jsonrpc2"

	"github.com/paperclip/paperclip/core"
)

// shutdownTimeout is how long an ending worker waits for its handlers. The host kills it a little later.
const shutdownTimeout = 3 * time.Second

// Main serves standard input and output, and exits when the input ends. Whatever the program
// prints to os.Stdout from then on goes to its log.
func (p *Plugin) Main() {
	out := os.Stdout
	os.Stdout = os.Stderr
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	_ = p.Serve(ctx, os.Stdin, out) // it fails only when ctx ends
	stop()
	os.Exit(0)
}

// Serve is one worker, until in or ctx ends. Many may run at once.
func (p *Plugin) Serve(ctx context.Context, in io.Reader, out io.Writer) error {
	w := &worker{p: p}
	conn := jsonrpc2.NewConn(ctx, jsonrpc2.NewPlainObjectStream(struct {
		io.ReadCloser
		io.Writer
	}{io.NopCloser(in), out}), w, jsonrpc2.SetLogger(log.New(io.Discard, "", 0)))
	<-conn.DisconnectNotify()
	idle := make(chan struct{})
	go func() {
		w.busy.Lock()
		close(idle)
	}()
	select {
	case <-idle:
	case <-time.After(shutdownTimeout):
	}
	return ctx.Err()
}

// worker is one connection to the host.
type worker struct {
	p *Plugin
	// host is nil before MethodInitialize. Only Handle uses it.
	host *Host
	// busy is read-locked by each open call, and locked permanently at the end.
	busy sync.RWMutex
	// runs holds the context.CancelFunc of each live run.
	runs sync.Map
}

// Handle takes the host's messages in order, and answers each call in a goroutine of its own.
func (w *worker) Handle(ctx context.Context, conn *jsonrpc2.Conn, req *jsonrpc2.Request) {
	if !w.busy.TryRLock() {
		return
	}
	answer := w.prepareCall(ctx, conn, req.Method, *cmp.Or(req.Params, new(json.RawMessage("{}"))))
	h := cmp.Or(w.host, &Host{conn: conn})
	go func() {
		defer w.busy.RUnlock()
		result, err := callRecovering(h, answer)
		if req.Notif {
			return
		}
		if err == nil {
			_ = conn.Reply(ctx, req.ID, result) // it fails only if the host is gone
			return
		}
		if rpcErr, ok := errors.AsType[*jsonrpc2.Error](err); ok {
			_ = conn.ReplyWithError(ctx, req.ID, rpcErr)
		} else {
			_ = conn.ReplyWithError(ctx, req.ID, &jsonrpc2.Error{Code: CodeFailed, Message: err.Error()})
		}
	}()
}

// deferredCall is the part of a call that may block.
type deferredCall func() (any, error)

func completedCall(result any, err error) deferredCall {
	return func() (any, error) { return result, err }
}

func callRecovering(h *Host, do deferredCall) (encoded json.RawMessage, err error) {
	defer func() {
		if p := recover(); p != nil {
			h.Logf(slog.LevelError, "panic: %v\n%s", p, debug.Stack())
			err = fmt.Errorf("it panicked: %v", p)
		}
	}()
	result, err := do()
	if err != nil {
		return nil, err
	}
	return encodeMessage(result)
}

// encodeMessage rejects a message that exceeds the host's limit.
func encodeMessage(v any) (json.RawMessage, error) {
	raw, err := json.Marshal(v)
	if limit := MaxMessage - 1<<10; len(raw) > limit {
		return nil, fmt.Errorf("a message of %d bytes is over the limit of %d", len(raw), limit)
	}
	return raw, err
}

// prepareCall does the part of a call that must come before the next message.
func (w *worker) prepareCall(ctx context.Context, conn *jsonrpc2.Conn, method string, params json.RawMessage) deferredCall {
	p, h := w.p, w.host
	switch method {
	case MethodDescribe:
		return completedCall(p.Manifest(), nil)
	case MethodHealth:
		return completedCall(nil, nil)
	case MethodInitialize:
		return withParams(params, func(s Setting) deferredCall {
			w.host = &Host{Setting: s, conn: conn, callSlots: make(chan struct{}, MaxCalls)}
			return func() (any, error) { return nil, p.checkConfig(s.Config) }
		})
	}
	if h == nil {
		return completedCall(nil, &jsonrpc2.Error{Code: jsonrpc2.CodeInvalidRequest, Message: "the worker is not initialized: call " + MethodInitialize + " before " + method})
	}
	switch method {
	case MethodTool:
		return withParams(params, func(c ToolCall) deferredCall {
			return requireHandler(p.tools, c.Name, func() (any, error) { return p.tools[c.Name](ctx, h, c) })
		})
	case MethodJob:
		return withParams(params, func(f Firing) deferredCall {
			return requireHandler(p.jobs, f.Name, func() (any, error) { return nil, p.jobs[f.Name](ctx, h, f) })
		})
	case MethodWebhook:
		return withParams(params, func(d Delivery) deferredCall {
			return requireHandler(p.webhooks, d.Name, func() (any, error) { return p.webhooks[d.Name](ctx, h, d) })
		})
	case MethodEvent:
		return withParams(params, func(e core.Event) deferredCall { return func() (any, error) { return nil, p.dispatchEvent(ctx, h, e) } })
	case MethodRun:
		return withParams(params, func(r Run) deferredCall { return w.beginRun(ctx, h, r) })
	case MethodCancel:
		return withParams(params, func(r RunRef) deferredCall {
			if cancel, ok := w.runs.Load(r.RunID); ok {
				cancel.(context.CancelFunc)()
			}
			return completedCall(nil, nil)
		})
	}
	return completedCall(nil, &jsonrpc2.Error{Code: jsonrpc2.CodeMethodNotFound, Message: "no such method: " + method})
}

func withParams[P any](raw json.RawMessage, next func(P) deferredCall) deferredCall {
	var params P
	if err := json.Unmarshal(raw, &params); err != nil {
		return completedCall(nil, &jsonrpc2.Error{Code: jsonrpc2.CodeInvalidParams, Message: err.Error()})
	}
	return next(params)
}

func requireHandler[F any](handlers map[string]F, name string, do deferredCall) deferredCall {
	if _, ok := handlers[name]; !ok {
		return completedCall(nil, fmt.Errorf("it has no handler for %q", name))
	}
	return do
}

func (p *Plugin) dispatchEvent(ctx context.Context, h *Host, e core.Event) error {
	for _, l := range p.listeners {
		if ok, _ := path.Match(l.pattern, e.Action); !ok { // the host has rejected a malformed pattern
			continue
		}
		if err := l.handle(ctx, h, e); err != nil {
			return err
		}
	}
	return nil
}
