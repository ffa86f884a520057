package api_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/api"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/papercliptest"
	"github.com/paperclip/paperclip/store/memory"
)

func authenticateAllAs(a core.Actor) *api.Options {
	return &api.Options{Authenticate: func(*http.Request) (core.Actor, error) { return a, nil }}
}

func recordResponse(h http.Handler, r *http.Request) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	h.ServeHTTP(w, r)
	return w
}

func TestItMountsUnderAnyPrefix(t *testing.T) {
	t.Parallel()
	kit := papercliptest.New(t, nil)
	kit.Hire("API", nil)
	h := api.Handler(kit.Engine, authenticateAllAs(core.Operator("host")))
	for _, mount := range []struct{ pattern, strip string }{
		{"/", ""}, {"/api/", ""}, {"/x/y/api/", ""}, {"/agents/api/", ""}, {"/api/v2/api/", ""}, {"/company/", ""},
		{"/api/", "/api"}, {"/api/", "/api/"}, {"/x/api/", "/x"}, {"/agents/", "/agents/"},
	} {
		mux := http.NewServeMux()
		mux.Handle(mount.pattern, http.StripPrefix(mount.strip, h))
		for path, want := range map[string]int{"health": 200, "companies/": 200, "agents/api/keys": 200, "nothing/health": 404} {
			got := recordResponse(mux, httptest.NewRequest("GET", mount.pattern+path+"?companyId="+kit.Company.ID.String(), nil))
			if got.Code != want {
				t.Errorf("%+v: %s gave %d %s, want %d", mount, path, got.Code, got.Body, want)
			}
		}
	}
}

func TestTheHostAuthenticatesItsOwnUsers(t *testing.T) {
	t.Parallel()
	kit := papercliptest.New(t, nil)
	cto := kit.Hire("CTO", nil)
	c := startServer(t, kit, &api.Options{Authenticate: func(r *http.Request) (core.Actor, error) {
		switch user := r.Header.Get(userHeader); {
		case !strings.HasPrefix(r.URL.Path, "/api/"):
			t.Errorf("the host saw the path %s", r.URL.Path)
		case user == "system":
			return core.System(), nil
		case user == "broken":
			return core.Operator("broken"), errors.New("the session table is on fire")
		case user != "":
			return core.Operator(core.UserID(user)), nil
		}
		return core.Actor{}, nil
	}}).anonymous()
	c.withHeader(userHeader, "u1").create("~/issues", object{"title": "T"}).assertFields("createdByUserId", "u1")
	c.withHeader(userHeader, "u1").keyOf(cto).create("~/issues", object{"title": "T"}).assertFields("createdByAgentId", cto.ID, "createdByUserId", nil)
	for _, user := range []string{"", "system", "broken"} {
		r := c.withHeader(userHeader, user).expectStatus(401, "GET /companies", nil)
		if strings.Contains(r.text, "fire") || r.header.Get("WWW-Authenticate") != "Bearer" {
			r.fail("with headers %v", r.header)
		}
	}
}

func TestTheRunHeaderTiesAKeyToARun(t *testing.T) {
	const header = "X-Paperclip-Run-Id"
	board := newBoard(t)
	cto := board.kit.Hire("CTO", nil)
	token, task, run := board.inRun(cto, "Ship it")
	key, unknown := board.keyOf(cto), core.NewID[core.RunID]().String()
	key.expectStatus(409, "PATCH /issues/"+task, object{"title": "New"}).assertFields("code", "issue_write_assignee_run_lock", "details.code", "issue_write_assignee_run_lock")
	key.withHeader(header, run).create("/issues/"+task+"/comments", object{"body": "Hi"}).assertFields("createdByRunId", run)
	key.withHeader(header, unknown).expectStatus(401, "POST /issues/"+task+"/checkout", object{"agentId": cto.ID, "expectedStatuses": list("todo")})
	key.withHeader(header, "x").expectInvalid(header, "GET /agents/me", nil)
	token.withHeader(header, unknown).expectStatus(422, "GET /agents/me", nil).assertFields("code", "agent_jwt_run_id_mismatch")
	board.withHeader(header, "x").get("~")
	board.expectStatus(401, "GET /agents/me", nil)
	key.expectStatus(403, "GET /companies", nil)
	key.expectStatus(403, "PATCH /agents/cto", object{"status": "paused"})
}

func TestHostAndOriginAreChecked(t *testing.T) {
	t.Parallel()
	kit := papercliptest.New(t, &paperclip.Config{APIURL: "http://agents.test:3100"})
	loopback, public := net.IPv4(127, 0, 0, 1), net.IPv4(192, 0, 2, 1)
	listed := &api.Options{Hosts: []string{"Board.test", "other.test:8443"}, Origins: []string{"https://app.test"}}
	for _, tc := range []struct {
		opts         *api.Options
		arrivesOn    net.IP
		host, origin string
		want         int
	}{
		{nil, loopback, "localhost:3100", "", 200},
		{nil, loopback, "[::1]:3100", "", 200},
		{nil, loopback, "agents.test:3100", "", 200},
		{nil, loopback, "rebound.test", "", 403},
		{nil, loopback, "rebound.test", "http://rebound.test", 403},
		{nil, loopback, "localhost.rebound.test", "", 403},
		{nil, loopback, "localhost:3100", "http://localhost:3100", 200},
		{nil, loopback, "localhost:3100", "http://localhost:8000", 403},
		{nil, loopback, "localhost:3100", "null", 403},
		{nil, public, "service.test", "https://service.test", 200},
		{nil, public, "service.test", "https://app.test", 403},
		{listed, loopback, "board.test:443", "https://app.test", 200},
		{listed, loopback, "agents.test:3100", "", 200},
		{listed, loopback, "localhost", "", 200},
		{listed, loopback, "127.0.0.1:3100", "", 200},
		{listed, loopback, "rebound.test", "", 403},
		{listed, public, "localhost", "", 403},
		{listed, public, "other.test:8443", "", 200},
		{listed, public, "other.test:80", "", 403},
		{listed, public, "board.test", "http://app.test", 403},
	} {
		r := httptest.NewRequestWithContext(context.WithValue(t.Context(), http.LocalAddrContextKey, &net.TCPAddr{IP: tc.arrivesOn}), "GET", "/api/health", nil)
		r.Host = tc.host
		r.Header.Set("Origin", tc.origin)
		if got := recordResponse(api.Handler(kit.Engine, tc.opts), r).Code; got != tc.want {
			t.Errorf("%+v gave %d", tc, got)
		}
	}

	board := startServer(t, kit, &api.Options{Origins: listed.Origins})
	board.withHeader("Host", "rebound.test").expectStatus(403, "GET ~", nil).assertFields("code", "host_not_allowed")
	board.withHeader("Origin", "https://rebound.test").expectStatus(403, "POST ~/archive", nil).assertFields("code", "origin_not_allowed")
	preflight := board.anonymous().withHeader("Origin", "https://app.test").expectStatus(204, "OPTIONS ~", nil)
	testenv.Equal(t, "allowed origin", preflight.header.Get("Access-Control-Allow-Origin"), "https://app.test")
}

func TestEachAgentCredentialHasItsOwnRate(t *testing.T) {
	t.Parallel()
	kit := papercliptest.New(t, nil)
	board, cto := startServer(t, kit, &api.Options{AgentRate: 0.4, AgentBurst: 3}), kit.Hire("CTO", nil)
	eager, calm := board.keyOf(cto), board.keyOf(cto)
	for range 3 {
		eager.get("~")
		board.get("~")
	}
	rejected := eager.expectStatus(429, "POST ~/issues", object{"title": "T"}).assertFields("code", "rate_limited")
	testenv.Equal(t, "Retry-After", rejected.header.Get("Retry-After"), "3")
	calm.get("~")
	board.get("~/issues").assertFields("#", 0)
	kit.Advance(3 * time.Second)
	eager.get("~")
	eager.expectStatus(429, "GET ~", nil)
}

func TestTheLimiterEvictsOnlyIdleCredentials(t *testing.T) {
	t.Parallel()
	const generation = 10_000
	kit := papercliptest.New(t, nil)
	var caller core.AgentID
	h := api.Handler(kit.Engine, &api.Options{AgentRate: 1, AgentBurst: 1, Authenticate: func(*http.Request) (core.Actor, error) {
		return core.Agent(kit.Company.ID, caller, core.RunID{}), nil
	}})
	request := httptest.NewRequest("GET", "/api/nothing", nil)
	limited := func(id core.AgentID) bool {
		caller = id
		return recordResponse(h, request).Code == http.StatusTooManyRequests
	}
	busy, idle := core.NewID[core.AgentID](), core.NewID[core.AgentID]()
	testenv.Equal(t, "limited at first", limited(busy) || limited(idle), false)
	testenv.Equal(t, "limited next", limited(idle), true)
	for range 2 {
		for range generation - 1 {
			limited(core.NewID[core.AgentID]())
		}
		testenv.Equal(t, "busy credential limited", limited(busy), true)
	}
	testenv.Equal(t, "idle credential limited", limited(idle), false)
}

func TestAnIssueEditIsExemptFromTheWriteTimeout(t *testing.T) {
	board := newBoard(t)
	board.create("~/issues", object{"title": "T"})
	hasty := httptest.NewUnstartedServer(board.server.Config.Handler)
	hasty.Config.WriteTimeout = time.Nanosecond // over before any handler starts
	hasty.Start()
	defer hasty.Close()
	if resp, err := hasty.Client().Get(hasty.URL + "/api/health"); err == nil {
		resp.Body.Close()
		t.Fatal("the timeout let another route answer")
	}
	board.server = hasty
	board.expectStatus(200, "PATCH /issues/ACM-1", object{"status": "done"}).assertFields("status", "done")
}

func TestUnknownRoutesAndMethodsGetJSON(t *testing.T) {
	board := newBoard(t)
	board.anonymous().get("/health").assertFields("status", "ok", "deploymentMode", "authenticated")
	board.anonymous().expectStatus(401, "GET /nothing", nil)
	board.expectStatus(404, "GET /nothing", nil).assertFields("error", "API route not found")
	board.expectStatus(404, "GET ~/nothing", nil)
	testenv.Equal(t, "Allow", board.expectStatus(405, "PUT /companies", nil).header.Get("Allow"), "GET, POST")
}

func TestFailuresAreLoggedAndNotSent(t *testing.T) {
	t.Parallel()
	db := memory.New()
	eng := testenv.Must(paperclip.New(paperclip.Config{Store: db}))(t)
	var log bytes.Buffer
	h := api.Handler(eng, &api.Options{
		Logger: slog.New(slog.NewTextHandler(&log, nil)),
		Authenticate: func(r *http.Request) (core.Actor, error) {
			if r.URL.RawQuery == "panic" {
				panic("a secret")
			}
			return core.Operator("host"), nil
		},
	})
	status := func(method, target string, body io.Reader) int {
		log.Reset()
		w := recordResponse(h, httptest.NewRequest(method, target, body))
		if text := w.Body.String(); strings.Contains(text, "secret") || strings.Contains(text, "closed") {
			t.Errorf("the response tells too much: %s", text)
		}
		return w.Code
	}
	undeclared := io.MultiReader(strings.NewReader(strings.Repeat(" ", api.MaxBody+1)))
	testenv.Equal(t, "status of a long body of unknown length", status("POST", "/api/companies", undeclared), 413)
	testenv.Equal(t, "status of a panic", status("GET", "/api/companies?panic", nil), 500)
	testenv.Equal(t, "panic logged", strings.Contains(log.String(), "a secret"), true)
	testenv.Equal(t, "status with a store", status("GET", "/api/companies", nil), 200)
	testenv.Check(t, db.Close())
	testenv.Equal(t, "status without a store", status("GET", "/api/companies", nil), 503)
	testenv.Equal(t, "cause logged", strings.Contains(log.String(), "closed"), true)
}
