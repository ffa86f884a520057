package client

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/paperclip/paperclip/api/live"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
)

// idleTimeout is over two of the server's pings. After it a connection counts as lost.
const idleTimeout = 75 * time.Second

// EventQuery selects a company's live events.
type EventQuery struct {
	CompanyID core.CompanyID
	// After is the ID of the last event that was handled. Nil means from now on, and zero
	// from the company's start.
	After *int64
	// Types defaults to all.
	Types []live.Type
}

// Events connects, and returns a company's live events from then on. When the connection is lost
// the sequence reconnects and resumes, so that no event is missed or repeated. It ends with ctx,
// or after a permanent error, such as a revoked key.
func (c *Client) Events(ctx context.Context, q EventQuery) (iter.Seq2[live.Event, error], error) {
	s := &eventStream{c: c, q: q, seen: map[outputKey]int{}}
	if q.After != nil {
		s.after = strconv.FormatInt(*q.After, 10)
	}
	if err := s.connect(ctx); err != nil {
		return nil, err
	}
	return func(yield func(live.Event, error) bool) {
		defer s.close()
		for try := 0; ctx.Err() == nil; {
			e, err := s.next(ctx)
			switch {
			case err == nil:
				try = 0
				if s.isNew(e) && (len(q.Types) == 0 || slices.Contains(q.Types, e.Type)) && !yield(e, nil) {
					return
				}
			case ctx.Err() != nil:
			case errors.Is(err, core.ErrUnavailable), errors.Is(err, core.ErrTooMany):
				s.close()
				_ = sleepContext(ctx, jitterBackoff(try))
				try++
			default:
				yield(live.Event{}, err)
				return
			}
		}
	}, nil
}

// eventStream reads server-sent events over one connection after another.
type eventStream struct {
	c     *Client
	q     EventQuery
	after string
	// seen is the latest Seq of each live run's output, which a server sends again on resuming.
	seen map[outputKey]int

	body  io.Closer // nil between connections
	lines *bufio.Reader
}

type outputKey struct {
	run core.RunID
	of  live.Type
}

// connect returns once the server has sent the stream's starting position.
func (s *eventStream) connect(ctx context.Context) error {
	query := url.Values{"lastEventId": {s.after}}
	for _, t := range s.q.Types {
		query.Add("types", string(t))
	}
	if slices.Contains(s.q.Types, live.RunLog) || slices.Contains(s.q.Types, live.RunEvent) {
		query.Add("types", string(live.RunStatus)) // which signals when to drop a run from seen
	}
	res, err := s.c.Raw(ctx, http.MethodGet, withQuery(s.c.companyPath(s.q.CompanyID, "/events"), query), nil, nil) //nolint:bodyclose // eventStream.close closes it
	if err != nil {
		return err
	}
	s.body, s.lines = res.Body, bufio.NewReader(res.Body)
	if res.Header.Get("Content-Type") != "text/event-stream" {
		err = &serverError{"the server answered with something other than a stream of events"}
	} else {
		_, err = s.readMessage()
	}
	if err != nil {
		s.close()
	}
	return err
}

func (s *eventStream) close() {
	if s.body != nil {
		_ = s.body.Close()
		s.body = nil
	}
}

func (s *eventStream) next(ctx context.Context) (e live.Event, err error) {
	if s.body == nil {
		err = s.connect(ctx)
	}
	var data []byte
	for err == nil && data == nil {
		data, err = s.readMessage()
	}
	if err != nil {
		return e, err
	}
	if err := json.Unmarshal(data, &e); err != nil {
		return e, fmt.Errorf("client: cannot read an event: %w", err)
	}
	return e, nil
}

// readMessage reads up to a blank line, and only then takes its id as the position. A ping has no data.
func (s *eventStream) readMessage() (data []byte, _ error) {
	body, id := s.body, s.after
	defer time.AfterFunc(idleTimeout, func() { _ = body.Close() }).Stop()
	for {
		line, err := s.lines.ReadBytes('\n')
		if err != nil {
			return nil, core.Detailed(core.ErrUnavailable, err)
		}
		switch name, value, _ := bytes.Cut(bytes.TrimSpace(line), []byte(": ")); string(name) {
		case "id":
			id = string(value)
		case "data":
			data = value
		case "":
			s.after = id
			return data, nil
		}
	}
}

func (s *eventStream) isNew(e live.Event) bool {
	var run core.RunID
	var seq int
	switch p := e.Payload.(type) {
	case *live.Log:
		run, seq = p.RunID, p.Seq
	case *heartbeat.Event:
		run, seq = p.RunID, p.Seq
	case *live.Run:
		if p.Status.Ended() {
			delete(s.seen, outputKey{p.RunID, live.RunLog})
			delete(s.seen, outputKey{p.RunID, live.RunEvent})
		}
		return true
	default:
		return true
	}
	key := outputKey{run, e.Type}
	isNew := seq > s.seen[key]
	s.seen[key] = max(seq, s.seen[key])
	return isNew
}
