package api_test

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"github.com/paperclip/paperclip/api"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/issue"
)

// dialWebSocket opens the company's WebSocket, and returns the status of the handshake.
func (c client) dialWebSocket(query string) (*websocket.Conn, int) {
	conn, res, err := websocket.Dial(c.t.Context(), c.server.URL+"/api"+c.company+"/events/ws"+query, &websocket.DialOptions{HTTPHeader: c.header, Host: c.header.Get("Host")}) //nolint:bodyclose // Dial does
	if res == nil {
		c.t.Fatal(err)
	} else if conn != nil {
		c.t.Cleanup(func() { _ = conn.CloseNow() })
	}
	return conn, res.StatusCode
}

func (c client) openEventStream() *http.Response {
	req := must(http.NewRequestWithContext(c.t.Context(), http.MethodGet, c.server.URL+"/api"+c.company+"/events?types=activity.logged", nil))
	req.Header = c.header
	return must(c.server.Client().Do(req))
}

func TestTheWebSocketIsAuthorizedLikeAnyRoute(t *testing.T) {
	board := newBoard(t)
	a := board.kit.Hire("A", nil)
	key := board.create("/agents/"+a.ID.String()+"/keys", nil)
	query, rival := "?token="+key.stringAt("token"), board.anonymous()
	rival.company = "/companies/" + testenv.Company(t, board.kit, "Rival").ID.String()
	for what, try := range map[string]struct {
		client
		query string
		want  int
	}{
		"no token": {board.anonymous(), "", 401}, "wrong token": {board.anonymous(), "?token=x", 401}, "other company": {rival, query, 403},
		"other origin": {board.withHeader("Origin", "https://other.example"), "", 403}, "other host": {board.withHeader("Host", "other.example"), "", 403},
		"own origin": {board.withHeader("Origin", board.server.URL), "", 101},
	} {
		_, status := try.dialWebSocket(try.query)
		testenv.Equal(t, what, status, try.want)
	}
	board.anonymous().expectStatus(401, "GET ~/events"+query, nil)
	board.anonymous().expectStatus(401, "GET ~/issues"+query, nil)
	board.expectInvalid("Upgrade", "GET ~/events/ws", nil)

	conn, _ := board.anonymous().dialWebSocket(query)
	testenv.Check(t, conn.Write(t.Context(), websocket.MessageText, []byte("ignored")))
	is := board.kit.Create(issue.Draft{Title: "News"})
	var e object
	testenv.Check(t, wsjson.Read(t.Context(), conn, &e))
	testenv.AssertContains(t, e, "type:activity.logged", "action:issue.created", "entityId:"+is.ID.String(), "companyId:"+is.CompanyID.String())
	board.expectStatus(200, "DELETE /agents/"+a.ID.String()+"/keys/"+key.id(), nil)
	testenv.Equal(t, "close", websocket.CloseStatus(wsjson.Read(t.Context(), conn, &e)), websocket.StatusPolicyViolation)
}

func TestStreamsOutliveTimeoutsAndEndAtShutdown(t *testing.T) {
	board := newBoard(t)
	const timeout = 500 * time.Millisecond
	board.server = httptest.NewUnstartedServer(api.Handler(board.kit.Engine, nil))
	board.server.Config.ReadTimeout, board.server.Config.WriteTimeout = timeout, timeout
	board.server.Start()
	t.Cleanup(board.server.Close)
	conn, _ := board.dialWebSocket("")
	res := board.openEventStream()
	defer func() { _ = res.Body.Close() }()
	time.Sleep(2 * timeout)
	board.kit.Create(issue.Draft{Title: "Late"})
	lines := bufio.NewReader(res.Body)
	for line := ""; !strings.Contains(line, "issue.created"); {
		line = must(lines.ReadString('\n'))
	}
	testenv.Check(t, wsjson.Read(t.Context(), conn, new(object)))

	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	testenv.Check(t, board.server.Config.Shutdown(ctx))
	must(io.ReadAll(lines))
	testenv.Equal(t, "close", websocket.CloseStatus(wsjson.Read(ctx, conn, new(object))), websocket.StatusGoingAway)
}

func TestStreamsAreLimitedForEachCredential(t *testing.T) {
	board := newBoard(t)
	for range api.MaxStreams {
		_, status := board.dialWebSocket("")
		testenv.Equal(t, "status", status, 101)
	}
	board.expectStatus(429, "GET ~/events", nil).assertFields("code", "too_many_streams")
	_, status := board.keyOf(board.kit.Hire("A", nil)).dialWebSocket("")
	testenv.Equal(t, "another credential", status, 101)
}

func TestAStreamThatCannotFlushFails(t *testing.T) {
	board, w := newBoard(t), httptest.NewRecorder()
	req := httptest.NewRequest(http.MethodGet, "/api"+board.company+"/events", nil)
	req.Header = board.header
	api.Handler(board.kit.Engine, nil).ServeHTTP(struct{ http.ResponseWriter }{w}, req)
	testenv.Equal(t, "status", w.Code, http.StatusInternalServerError)
}

// stalledWriter is a connection whose peer never reads. It reports each write's deadline.
type stalledWriter struct {
	*httptest.ResponseRecorder
	deadline time.Time
	writing  chan time.Time
	expire   chan struct{}
}

func (s *stalledWriter) SetWriteDeadline(t time.Time) error {
	s.deadline = t
	return nil
}

func (s *stalledWriter) Write(p []byte) (int, error) {
	if !strings.Contains(string(p), "data:") {
		return len(p), nil
	}
	s.writing <- s.deadline
	<-s.expire
	return 0, os.ErrDeadlineExceeded
}

func TestASlowReaderBlocksNobodyAndIsDisconnected(t *testing.T) {
	board := newBoard(t)
	w, dropped := &stalledWriter{ResponseRecorder: httptest.NewRecorder(), writing: make(chan time.Time), expire: make(chan struct{})}, make(chan struct{})
	req := httptest.NewRequest(http.MethodGet, "/api"+board.company+"/events", nil)
	req.Header = board.withHeader("Last-Event-ID", "0").header
	go func() {
		defer close(dropped)
		api.Handler(board.kit.Engine, nil).ServeHTTP(w, req)
	}()
	if deadline := <-w.writing; deadline.IsZero() || time.Until(deadline) > api.StreamWriteTimeout {
		t.Errorf("the write's deadline is %v", deadline)
	}
	for range 1000 {
		board.kit.Create(issue.Draft{Title: "More"})
	}
	close(w.expire)
	<-dropped
}
