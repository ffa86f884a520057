package board_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/api/board"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/papercliptest"
)

// withHeaders returns a request with headers, given as alternating names and values.
func withHeaders(req *http.Request, headers ...string) *http.Request {
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	return req
}

func TestSigningInAndOut(t *testing.T) {
	kit := papercliptest.New(t, nil)
	b := startBoard(t, kit, nil)
	next := b.hiddenFieldValue(b.get("approvals?show=decided"), "next")
	b.expectStatus(401, "POST", "settings", "name", "Taken")
	testenv.AssertContains(t, b.expectStatus(401, "POST", "/sign-in", "token", "guess"), "unknown, used up or expired")

	link := board.SignInLink(b.root, testenv.Must(kit.Keys.Invite(kit.Ctx, agent.Invitation{}))(t).Token)
	b.newAnonymousTab().get(strings.TrimPrefix(link, b.root)) // a preview does not consume it
	in := b.post("/sign-in", "token", " "+link+"\n", "next", next)
	testenv.Equal(t, "address", in.Request.URL.String(), b.base+"approvals?show=decided")
	cookie := in.Request.Response.Cookies()[0]
	if !cookie.HttpOnly || cookie.SameSite != http.SameSiteLaxMode || cookie.Path != "/board" || cookie.Secure {
		t.Fatalf("cookie = %v", cookie)
	}
	testenv.AssertContains(t, in.Header.Get("Content-Security-Policy"), "default-src 'self'", "script-src 'self';", "frame-ancestors 'none'")
	b.newAnonymousTab().expectStatus(401, "POST", "/sign-in", "token", link)

	testenv.AssertContains(t, b.post("/sign-out"), "Board key")
	testenv.AssertContains(t, b.newAnonymousTab().send(withHeaders(b.request("GET", ""), "Cookie", cookie.Name+"="+cookie.Value)), "Board key")
}

func TestSigningInLeadsOnlyToTheBoard(t *testing.T) {
	kit := papercliptest.New(t, nil)
	testenv.Check(t, kit.Keys.SetOperatorKey(kit.Ctx, papercliptest.Board, "key"))
	handler := board.Handler(kit.Engine, nil)
	for next, want := range map[string]string{
		"/c/A/issues?q=x": "/c/A/issues?q=x", "https://elsewhere.test/": "/", "//elsewhere.test/x": "/", "///elsewhere.test": "/elsewhere.test",
		`/\elsewhere.test`: "/%5Celsewhere.test", "javascript:alert(1)": "/", "/.//elsewhere.test": "/elsewhere.test", "/%2Felsewhere.test": "/elsewhere.test",
	} {
		w, req := httptest.NewRecorder(), (&browserTab{t: t, root: "https://example.com"}).request("POST", "/sign-in", "token", "key", "next", next)
		handler.ServeHTTP(w, withHeaders(req, "Origin", "https://example.com"))
		testenv.Equal(t, next, w.Header().Get("Location"), want)
		testenv.AssertContains(t, w.Header().Get("Set-Cookie"), "Secure")
	}
}

func TestWritesNeedTheOwnOriginAndTheProof(t *testing.T) {
	kit := papercliptest.New(t, nil)
	b := startBoard(t, kit, nil)
	token := testenv.Must(kit.Keys.Invite(kit.Ctx, agent.Invitation{}))(t).Token
	b.send(withHeaders(b.request("POST", "/sign-in", "token", token), "Board-Proof", "mine"))
	create := func(headers ...string) int {
		return b.send(withHeaders(b.request("POST", "/companies", "name", "Other"), headers...)).StatusCode
	}
	testenv.AssertContains(t, b.get(""), kit.Company.Name)
	testenv.Equal(t, "the cookie alone", create(), 401)
	testenv.Equal(t, "another proof", create("Board-Proof", "theirs"), 401)
	testenv.Equal(t, "another site", create("Board-Proof", "mine", "Origin", "http://elsewhere.test"), 403)
	testenv.Equal(t, "another port", create("Board-Proof", "mine", "Sec-Fetch-Site", "same-site"), 403)
	testenv.Equal(t, "companies", len(testenv.Must(kit.Companies.List(kit.Ctx, core.Page[core.CompanyID]{}))(t)), 1)
	testenv.Equal(t, "the board's own page", create("Board-Proof", "mine", "Sec-Fetch-Site", "same-origin"), 200)

	rebound := b.request("GET", "/sign-in")
	rebound.Host = "elsewhere.test"
	testenv.Equal(t, "another name for loopback", b.send(rebound).StatusCode, 403)
}

func TestAMemberSeesOnlyTheirCompany(t *testing.T) {
	kit := papercliptest.New(t, nil)
	other := testenv.Company(t, kit, "Rival")
	operator := openSignedIn(t, kit)
	testenv.AssertContains(t, operator.get("/"), kit.Company.Name, "Rival")
	member := operator.as("finance", company.Regular)
	testenv.AssertJSONOmits(t, "a member's page", member.get("/").HTML, "Rival")
	member.expectStatus(404, "GET", "/c/"+other.IssuePrefix+"/")
	member.expectStatus(404, "GET", "/c/%FF%00/")
	member.expectStatus(403, "POST", "/companies", "name", "Mine")
}

func TestAHostsOwnAuthentication(t *testing.T) {
	kit := papercliptest.New(t, nil)
	testenv.Member(t, kit, "finance", company.Viewer)
	worker := kit.Hire("Worker", nil)
	b := startBoard(t, kit, &board.Options{SignInURL: "/login", Authenticate: func(r *http.Request) (core.Actor, error) {
		a, ok := map[string]core.Actor{
			"finance": core.User("finance"), "system": core.System(), "agent": core.Agent(kit.Company.ID, worker.ID, core.RunID{}),
		}[r.Header.Get("X-User")]
		if !ok {
			return core.Operator("ignored"), errors.New("no cookie")
		}
		return a, nil
	}})
	testenv.AssertContains(t, b.send(withHeaders(b.request("GET", ""), "X-User", "finance")), "Needs you")
	for _, user := range []string{"", "system", "agent"} {
		testenv.Equal(t, "where "+user+" is sent", b.send(withHeaders(b.request("GET", ""), "X-User", user)).Request.URL.Path, "/login")
	}
	b.expectStatus(401, "POST", "/sign-in", "token", testenv.Must(kit.Keys.Invite(kit.Ctx, agent.Invitation{}))(t).Token)
}

func operator(*http.Request) (core.Actor, error) { return core.Operator(papercliptest.Board), nil }

func TestMountingUnderAPrefix(t *testing.T) {
	kit := papercliptest.New(t, nil)
	pages := func(prefix string) http.Handler {
		return board.Handler(kit.Engine, &board.Options{Authenticate: operator, Prefix: prefix})
	}
	muxed := func(pattern string, h http.Handler) http.Handler {
		mux := http.NewServeMux()
		mux.Handle(pattern, h)
		return mux
	}
	home := "/c/" + kit.Company.IssuePrefix + "/"
	for _, c := range []struct {
		asked, seen string
		handler     http.Handler
	}{
		{"", "", pages("")},
		{"", "", muxed("/", pages(""))},
		{"/a/c", "/a/c", muxed("/a/c/", pages(""))},
		{"/t/acme", "/t/acme", muxed("/t/{tenant}/", pages(""))},
		{"/my%20board", "/my%20board", muxed("/my%20board/", http.StripPrefix("/my board", pages("")))},
		{"/ops", "/ops", muxed("/ops/", http.StripPrefix("/ops/", pages("")))},
		{"/ops/board", "/ops/board", http.StripPrefix("/ops", muxed("/board/", pages("")))},
		{"/ops", "/ops", pages("/ops/")},
		{"", "/proxied", pages("/proxied")},
	} {
		get := func(path string) *httptest.ResponseRecorder {
			w := httptest.NewRecorder()
			c.handler.ServeHTTP(w, httptest.NewRequest("GET", c.asked+path, nil))
			return w
		}
		testenv.Equal(t, "redirect of "+c.seen, get("/").Header().Get("Location"), c.seen+home)
		page := get(home).Body.String()
		testenv.AssertContains(t, page, `<base href="`+c.seen+home+`">`)
		sheet := regexp.MustCompile(`href="` + c.seen + `(/static/\w+/board.css)"`).FindStringSubmatch(page)[1]
		testenv.AssertContains(t, get(sheet).Header(), "text/css", "immutable")
	}
}

func TestAPageWaitsForAChange(t *testing.T) {
	kit := papercliptest.New(t, nil)
	arrived := make(chan bool, 8)
	server := httptest.NewServer(board.Handler(kit.Engine, &board.Options{Authenticate: func(r *http.Request) (core.Actor, error) {
		arrived <- true
		return operator(r)
	}}))
	defer server.Close()
	b := (&browserTab{t: t, base: server.URL + "/c/" + kit.Company.IssuePrefix + "/"}).newAnonymousTab()
	after := func(seen reply, change func()) reply {
		for len(arrived) > 0 {
			<-arrived
		}
		done := make(chan bool)
		go func() {
			<-arrived
			change()
			close(done)
		}()
		defer func() { <-done }()
		return b.send(withHeaders(b.request("GET", ""), "Board-After", regexp.MustCompile(`data-seq="(\d+)"`).FindStringSubmatch(seen.HTML)[1]))
	}
	renamed := after(b.get(""), func() { _, _ = kit.Companies.Update(kit.Ctx, kit.Company.ID, company.Patch{Name: new("Renamed")}) })
	testenv.AssertContains(t, renamed, "Renamed")
	testenv.Equal(t, "status at shutdown", after(renamed, func() { _ = server.Config.Shutdown(context.Background()) }).StatusCode, 204)
}
