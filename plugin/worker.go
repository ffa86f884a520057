package plugin

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sourcegraph/jsonrpc2"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/internal/text"
	"github.com/paperclip/paperclip/plugin/sdk"
)

const (
	// idleTimeout is how long a worker runs without being called.
	idleTimeout = 10 * time.Minute
	// maxErrorLength bounds what is shown of a worker's error, in characters.
	maxErrorLength = 2000
)

// errStopped ends a worker that has not failed.
var errStopped = errors.New("it was stopped")

// worker is one running instance of a plugin, for one company or, with a zero enablement, only to read its
// manifest. Its timeouts are in real time, like a process's grace period.
type worker struct {
	s       *Service
	e       Enablement
	local   InProcess
	started time.Time
	// ctx ends with the worker, and has the cause.
	ctx context.Context
	end context.CancelCauseFunc
	// endedAt returns when end was first called.
	endedAt func() time.Time
	// ready is closed once it is initialized.
	ready     chan struct{}
	transport *transport
	conn      *jsonrpc2.Conn
	log       logBuffer
	// healthCheckRequest requests an immediate health check.
	healthCheckRequest chan struct{}
	hostCalls          chan struct{}
	serving            sync.WaitGroup
	// busy counts the host's open calls, and lastUsed is when one last ended, in Unix nanoseconds.
	busy, lastUsed atomic.Int64
	// exitRecorded is guarded by the workerPool's mutex.
	exitRecorded bool
}

func (s *Service) newWorker(ctx context.Context, e Enablement, local InProcess) *worker {
	w := &worker{
		s: s, e: e, local: local, started: s.k.Now(),
		ready: make(chan struct{}), healthCheckRequest: make(chan struct{}, 1), hostCalls: make(chan struct{}, sdk.MaxCalls),
	}
	var cancel context.CancelCauseFunc
	w.ctx, cancel = context.WithCancelCause(ctx)
	w.endedAt = sync.OnceValue(s.k.Now)
	w.end = func(cause error) {
		w.endedAt()
		cancel(cause)
	}
	w.transport = newTransport(w)
	return w
}

// run runs the worker until it ends or use returns, and then waits for all of its goroutines.
func (w *worker) run(use func() error) {
	w.conn = jsonrpc2.NewConn(context.Background(), w.transport, w, jsonrpc2.SetLogger(discardLogger{}))
	var program sync.WaitGroup
	program.Go(func() {
		err := w.runProgram()
		w.end(cmp.Or(err, errors.New("it exited")))
	})
	err := use()
	w.end(cmp.Or(err, errStopped))
	program.Wait()
	<-w.transport.drained
	w.serving.Wait()
}

type discardLogger struct{}

func (discardLogger) Printf(string, ...any) {}

// superviseHealth initializes the worker, and then checks its health until it is no longer needed.
func (w *worker) superviseHealth() error {
	timeout := w.s.deps.Timeout
	if err := w.callRPC(w.ctx, timeout, sdk.MethodInitialize, sdk.Setting{CompanyID: w.e.CompanyID, Config: w.e.Settings.Config}, nil); err != nil {
		return fmt.Errorf("it did not start: %w", err)
	}
	w.lastUsed.Store(time.Now().UnixNano())
	close(w.ready)
	for tick := time.Tick(timeout); ; {
		select {
		case <-w.ctx.Done():
			return nil
		case <-w.healthCheckRequest:
		case <-tick:
		}
		now, _, err := kernel.Find(w.ctx, w.s.store.Enablements(), w.e.ID)
		if err == nil && now.Revision != w.e.Revision || w.busy.Load() == 0 && time.Since(time.Unix(0, w.lastUsed.Load())) > idleTimeout {
			return nil
		}
		if err := w.callRPC(w.ctx, timeout, sdk.MethodHealth, struct{}{}, nil); err != nil {
			return fmt.Errorf("it failed its health check: %w", err)
		}
	}
}

// readManifest starts a worker only to ask for its manifest, which it checks.
func (s *Service) readManifest(ctx context.Context, from Source, local InProcess) (m sdk.Manifest, err error) {
	var raw json.RawMessage
	w := s.newWorker(ctx, Enablement{Name: "program", Source: from}, local)
	w.run(func() error {
		err = w.callRPC(w.ctx, s.deps.Timeout, sdk.MethodDescribe, struct{}{}, &raw)
		return nil
	})
	if err != nil {
		return m, cmp.Or[error](ctx.Err(), core.Invalid("command", "did not describe itself as a plugin: %s", w.formatError(cmp.Or(w.failure(), err))))
	}
	return parseManifest(raw)
}

// failure returns why the worker has ended, or nil if it is running or was stopped.
func (w *worker) failure() error {
	if err := context.Cause(w.ctx); err != nil && !errors.Is(err, errStopped) {
		return errors.New(w.formatError(err))
	}
	return nil
}

func (w *worker) formatError(err error) string {
	return text.Truncate(w.log.maskSecrets(err.Error()), maxErrorLength)
}

func (w *worker) endedError() error { return newPluginError(w.e.Name, cmp.Or(w.failure(), errStopped)) }

func newPluginError(name string, why error) error {
	return core.Errorf(core.ErrPlugin, "the plugin %s failed: %v", name, why)
}

var errTimeout = errors.New("it did not answer in time")

// callRPC makes one call. A zero timeout means none.
func (w *worker) callRPC(ctx context.Context, timeout time.Duration, method string, params, result any) error {
	if timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, timeout, fmt.Errorf("%w: %s exceeded the timeout of %v", errTimeout, method, timeout))
		defer cancel()
	}
	err := w.conn.Call(ctx, method, params, result)
	if rpcErr, ok := errors.AsType[*jsonrpc2.Error](err); ok {
		return errors.New(rpcErr.Message)
	} else if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	return nil
}

// call is callRPC for a worker that is ready. Its errors are ErrPlugin, or ctx's.
func (w *worker) call(ctx context.Context, timeout time.Duration, method string, params, result any) error {
	w.busy.Add(1)
	defer w.busy.Add(-1)
	defer func() { w.lastUsed.Store(time.Now().UnixNano()) }()
	err := w.callRPC(ctx, timeout, method, params, result)
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	case w.ctx.Err() != nil:
		return w.endedError()
	case errors.Is(err, errTimeout):
		select { // end the worker only if it fails a health check too, as it may have other work
		case w.healthCheckRequest <- struct{}{}:
		default:
		}
	}
	return newPluginError(w.e.Name, errors.New(w.formatError(err)))
}

// Handle serves the worker's calls. Notifications are handled in order, before whatever
// the worker sent after them.
func (w *worker) Handle(_ context.Context, conn *jsonrpc2.Conn, req *jsonrpc2.Request) {
	params := *cmp.Or(req.Params, &json.RawMessage{})
	switch {
	case req.Notif && req.Method == sdk.MethodReport:
		w.s.onReport(w, params)
		return
	case req.Notif:
		_, _ = w.s.serveHostCall(w.ctx, w, req.Method, params) // a notification has no response
		return
	}
	select {
	case w.hostCalls <- struct{}{}:
	default: // a failure to answer has ended the worker
		_ = conn.ReplyWithError(w.ctx, req.ID, &jsonrpc2.Error{Code: sdk.CodeFailed, Message: fmt.Sprintf("at most %d calls may be open", sdk.MaxCalls)})
		return
	}
	w.serving.Go(func() {
		result, rejection := w.s.serveHostCall(w.ctx, w, req.Method, params)
		<-w.hostCalls
		if rejection != nil {
			_ = conn.ReplyWithError(w.ctx, req.ID, rejection)
		} else {
			_ = conn.Reply(w.ctx, req.ID, result)
		}
	})
}
