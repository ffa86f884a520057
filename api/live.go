package api

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/coder/websocket"

	"github.com/paperclip/paperclip/api/internal/wire"
	"github.com/paperclip/paperclip/api/live"
	"github.com/paperclip/paperclip/core"
)

// Limits on streams of live events.
const (
	// MaxStreams is the number of streams that one credential may have open on one handler.
	MaxStreams = 64
	// StreamWriteTimeout is how long the write of an event may block before the reader is disconnected.
	StreamWriteTimeout = 10 * time.Second
)

const lastEventHeader = "Last-Event-ID"

type streamQuery struct {
	// After is the id of the last event that the reader has received.
	After string      `json:"lastEventId"`
	Types []live.Type `json:"types"`
}

// eventSink is a reader's connection.
type eventSink interface {
	send(id int64, event []byte) error
	// ping signals that the stream is alive and has reached an id.
	ping(id int64) error
}

// streamRegistry tracks the streams that a handler has open.
type streamRegistry struct {
	*server
	mu      sync.Mutex
	open    map[credential]int
	servers wire.Servers
}

func (s *server) liveRoutes() {
	st := &streamRegistry{server: s, open: map[credential]int{}}
	op := addRoute(s, "GET ~/events", "Stream live events", st.serveWith(newEventStream))
	op.produces, op.headers = "text/event-stream", []string{lastEventHeader}
	op = addRoute(s, "GET ~/events/ws", "Stream live events over a WebSocket", st.serveWith(newWebSocketSink))
	op.produces, op.tokenInQuery = "application/json", true
	op.withStatuses(http.StatusSwitchingProtocols)
}

// serveWith returns a handler that passes a registered reader's feed to a transport.
func (st *streamRegistry) serveWith(transport func(*call, *eventFeed) error) func(*call, streamQuery) (none, error) {
	return func(c *call, q streamQuery) (none, error) {
		ctx, leave, err := st.register(c)
		if err != nil {
			return none{}, err
		}
		defer leave()
		c.Context = ctx
		f, err := st.newEventFeed(c, q)
		if err != nil {
			return none{}, err
		}
		return none{}, transport(c, f)
	}
}

// register counts a stream until leave is called. Its context also ends with the HTTP server.
func (st *streamRegistry) register(c *call) (_ context.Context, leave func(), _ error) {
	token, _ := bearerToken(c.request)
	who := credentialOf(c.actor.Agent, token+" "+string(c.actor.User))
	st.mu.Lock()
	defer st.mu.Unlock()
	if st.open[who] >= MaxStreams {
		return nil, nil, core.Errorf(core.ErrTooMany, "a credential may have at most %d streams open", MaxStreams).WithCode("too_many_streams")
	}
	st.open[who]++
	ctx, release := st.servers.Bind(c.Context)
	return ctx, func() {
		release()
		st.mu.Lock()
		defer st.mu.Unlock()
		st.open[who]--
		if st.open[who] == 0 {
			delete(st.open, who)
		}
	}, nil
}

// eventStream is a sink of server-sent events.
type eventStream struct{ w http.ResponseWriter }

func newEventStream(c *call, f *eventFeed) error {
	c.response.Header().Set("Content-Type", "text/event-stream")
	c.response.Header().Set("X-Accel-Buffering", "no")
	defer wire.SuspendWriteDeadline(c.response)()
	if err := http.NewResponseController(c.response).Flush(); errors.Is(err, http.ErrNotSupported) {
		return fmt.Errorf("middleware hides the ResponseWriter's Flush method: %w", err)
	}
	if out := (eventStream{c.response}); c.request.Method != http.MethodHead && out.ping(f.id) == nil {
		_ = f.streamEvents(c, out) // the reader learns why when it reconnects
	}
	return nil
}

func (e eventStream) send(id int64, event []byte) error {
	return e.write("id: %d\ndata: %s\n\n", id, event)
}

func (e eventStream) ping(id int64) error { return e.write("id: %d\n\n", id) }

func (e eventStream) write(format string, args ...any) error {
	control := http.NewResponseController(e.w)
	_ = control.SetWriteDeadline(time.Now().Add(StreamWriteTimeout)) // a host's ResponseWriter may lack deadlines
	if _, err := fmt.Fprintf(e.w, format, args...); err != nil {
		return err
	}
	err := control.Flush()
	_ = control.SetWriteDeadline(time.Time{}) // HTTP/2 would end an idle stream at it
	return err
}

// webSocketSink is a sink of WebSocket messages.
type webSocketSink struct{ *websocket.Conn }

func newWebSocketSink(c *call, f *eventFeed) error {
	if !wire.ContainsFold([]string{"websocket"}, c.request.Header.Get("Upgrade")) {
		return core.Invalid("Upgrade", "must be websocket; plain HTTP gets the events at the path without /ws")
	}
	conn, err := websocket.Accept(c.response, c.request, &websocket.AcceptOptions{InsecureSkipVerify: true}) // checkSource has verified the Origin
	if err != nil {
		return nil // Accept has written the response
	}
	ctx, left := context.WithCancel(c)
	var reading sync.WaitGroup
	defer reading.Wait()
	reading.Go(func() {
		defer left()
		for err := error(nil); err == nil; {
			var message io.Reader
			if _, message, err = conn.Reader(context.WithoutCancel(ctx)); err == nil {
				_, err = io.Copy(io.Discard, message)
			}
		}
	})
	if core.IsRefusal(f.streamEvents(ctx, webSocketSink{conn})) {
		_ = conn.Close(websocket.StatusPolicyViolation, "access has ended")
	} else {
		_ = conn.Close(websocket.StatusGoingAway, "reconnect with lastEventId")
	}
	return nil
}

func (s webSocketSink) send(_ int64, event []byte) error {
	ctx, cancel := context.WithTimeout(context.Background(), StreamWriteTimeout)
	defer cancel()
	return s.Write(ctx, websocket.MessageText, event)
}

func (s webSocketSink) ping(int64) error {
	ctx, cancel := context.WithTimeout(context.Background(), StreamWriteTimeout)
	defer cancel()
	return s.Ping(ctx)
}
