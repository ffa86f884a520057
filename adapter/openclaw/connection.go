package openclaw

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/coder/websocket"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/adapter/cli"
	"github.com/paperclip/paperclip/internal/egress"
)

const (
	// maxFrame is above the gateway's own bound of 25 MiB.
	maxFrame = 32 << 20
	// idleTimeout is four of the gateway's tick intervals.
	idleTimeout = 2 * time.Minute
	// callTimeout bounds the wait for the challenge or for the response to a call.
	callTimeout = time.Minute
)

// frame is a response or an event.
type frame struct {
	Type    string          `json:"type"`
	ID      string          `json:"id"`
	Event   string          `json:"event"`
	Payload json.RawMessage `json:"payload"`
	Error   *gatewayError   `json:"error"`
}

// gatewayError is the error in a response.
type gatewayError struct {
	Code    string `json:"code"`
	Message string `json:"message"`
	Details struct {
		Code      string `json:"code"`
		RequestID string `json:"requestId"`
	} `json:"details"`
}

// connection is a WebSocket connection to a gateway. It is not safe for concurrent use.
type connection struct {
	socket       *websocket.Conn
	frames       chan frame
	err          error // why frames is closed
	requestCount int
	// onOtherFrame, if not nil, receives the frames that arrive during a call.
	onOtherFrame func(frame)
}

// challenge is the gateway's first event.
type challenge struct {
	Nonce string `json:"nonce"`
	Time  int64  `json:"ts"`
}

func dial(ctx context.Context, client *http.Client, cfg Config) (*connection, challenge, error) {
	var c challenge
	u, err := url.Parse(cfg.URL)
	if err != nil {
		return nil, c, adapter.Fail(adapter.Launch, "adapterConfig.url is not a valid URL")
	}
	unlisted := adapter.Fail(adapter.Launch, "%s is private or not encrypted; to allow it, add that origin to "+
		"PAPERCLIP_HTTP_ADAPTER_PRIVATE_ENDPOINT_ALLOWLIST (in Go, openclaw.Options.AllowPrivate)", u.Scheme+"://"+u.Host)
	if u.Scheme != "wss" && !egress.Listed(client, u) {
		return nil, c, unlisted
	}
	ctx, cancel := context.WithTimeoutCause(ctx, callTimeout, adapter.Fail(adapter.Passing, "no connect.challenge event from %s within %s", cfg.URL, callTimeout))
	defer cancel()
	socket, resp, err := websocket.Dial(ctx, cfg.URL, &websocket.DialOptions{HTTPClient: client, HTTPHeader: cfg.header()}) //nolint:bodyclose // Dial does
	switch {
	case err == nil:
	case ctx.Err() != nil:
		return nil, c, context.Cause(ctx)
	case errors.Is(err, egress.ErrPrivate):
		return nil, c, unlisted
	case resp != nil:
		return nil, c, adapter.Fail(cli.KindOf(resp.StatusCode, ""), "%s answered %s, and opened no WebSocket; check adapterConfig.url and headers", cfg.URL, resp.Status)
	default:
		return nil, c, adapter.Fail(adapter.Passing, "cannot reach the gateway (%v); start it with `openclaw gateway` (npm install -g openclaw), or correct adapterConfig.url", err)
	}
	socket.SetReadLimit(maxFrame)
	l := &connection{socket: socket, frames: make(chan frame)}
	go l.readLoop()
	for c.Nonce == "" {
		f, err := l.nextFrame(ctx)
		if err != nil {
			l.close()
			return nil, c, err
		}
		if f.Event == "connect.challenge" {
			cli.Event(f.Payload, &c)
		}
	}
	return l, c, nil
}

func (c Config) header() http.Header {
	h := http.Header{}
	for name, value := range c.Headers {
		h.Set(name, value)
	}
	return h
}

// readLoop does not use the run's context, whose cancellation would close the socket before the
// abort is sent.
func (l *connection) readLoop() {
	defer close(l.frames)
	for l.err == nil {
		ctx, cancel := context.WithTimeout(context.Background(), idleTimeout)
		var data []byte
		_, data, l.err = l.socket.Read(ctx)
		cancel()
		if f := (frame{}); cli.Event(data, &f) {
			l.frames <- f
		}
	}
}

func (l *connection) close() {
	_ = l.socket.CloseNow()   // everything that mattered has been answered
	for open := true; open; { // until read returns
		_, open = <-l.frames
	}
}

func (l *connection) nextFrame(ctx context.Context) (frame, error) {
	select {
	case f, ok := <-l.frames:
		if !ok {
			return f, newDisconnectError(ctx, l.err)
		}
		return f, nil
	case <-ctx.Done():
		return frame{}, context.Cause(ctx)
	}
}

// newDisconnectError prefers the cause of ctx, whose cancellation during a write closes the socket.
func newDisconnectError(ctx context.Context, err error) error {
	return cmp.Or[error](context.Cause(ctx), adapter.Fail(adapter.Passing, "the connection to the gateway was lost: %v", err))
}

// sendRequest makes a request, and returns its id.
func (l *connection) sendRequest(ctx context.Context, method string, params any) (string, error) {
	l.requestCount++
	id := strconv.Itoa(l.requestCount)
	if err := l.socket.Write(ctx, websocket.MessageText, adapter.JSON(object{"type": "req", "id": id, "method": method, "params": params})); err != nil {
		return id, newDisconnectError(ctx, err)
	}
	return id, nil
}

// object is the parameters of a request.
type object map[string]any

// callMethod makes a request, and decodes its response as far as it fits T.
func callMethod[T any](ctx context.Context, l *connection, method string, params object) (response T, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, callTimeout, adapter.Fail(adapter.Passing, "the gateway did not answer %s within %s", method, callTimeout))
	defer cancel()
	id, err := l.sendRequest(ctx, method, params)
	for err == nil {
		var f frame
		switch f, err = l.nextFrame(ctx); {
		case err != nil:
		case f.Type == "res" && f.ID == id && f.Error != nil:
			return response, f.Error.classify(method)
		case f.Type == "res" && f.ID == id:
			cli.Event(f.Payload, &response)
			return response, nil
		case l.onOtherFrame != nil:
			l.onOtherFrame(f)
		}
	}
	return response, err
}
