package board_test

import (
	"html"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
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

func TestMain(m *testing.M) { testenv.Main(m) }

// markup must show as text wherever it is written.
const markup = `<img src=x onerror=alert(1)>`

// browserTab is a browser without scripts, at a board that is mounted under /board.
type browserTab struct {
	t      testing.TB
	kit    *papercliptest.Kit
	client *http.Client
	// root is the board's URL, and base the kit's company's.
	root, base string
}

// startBoard returns a tab in which nobody has signed in.
func startBoard(t testing.TB, kit *papercliptest.Kit, opts *board.Options) *browserTab {
	mux := http.NewServeMux()
	mux.Handle("/board/", board.Handler(kit.Engine, opts))
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	root := server.URL + "/board"
	return (&browserTab{t: t, kit: kit, root: root, base: root + "/c/" + kit.Company.IssuePrefix + "/"}).newAnonymousTab()
}

// openSignedIn returns a tab in which the kit's operator has signed in.
func openSignedIn(t testing.TB, kit *papercliptest.Kit) *browserTab {
	return startBoard(t, kit, nil).signIn(agent.Invitation{})
}

// newAnonymousTab returns a tab at the same board, with no cookies.
func (b *browserTab) newAnonymousTab() *browserTab {
	other := *b
	other.client = &http.Client{Jar: testenv.Must(cookiejar.New(nil))(b.t)}
	return &other
}

func (b *browserTab) signIn(who agent.Invitation) *browserTab {
	b.t.Helper()
	b.post("/sign-in", "token", testenv.Must(b.kit.Keys.Invite(b.kit.Ctx, who))(b.t).Token)
	return b
}

// as returns a tab in which a new member has signed in.
func (b *browserTab) as(user core.UserID, role company.Role) *browserTab {
	b.t.Helper()
	testenv.Member(b.t, b.kit, user, role)
	return b.newAnonymousTab().signIn(agent.Invitation{CompanyID: b.kit.Company.ID, UserID: user})
}

// reply is the answer after any redirects.
type reply struct {
	*http.Response
	HTML string
}

var (
	tags   = regexp.MustCompile(`<[^>]*>`)
	spaces = regexp.MustCompile(`\s+`)
)

// String is the text of the page.
func (r reply) String() string {
	return html.UnescapeString(spaces.ReplaceAllString(tags.ReplaceAllString(r.HTML, " "), " "))
}

// resolveURL resolves a path, which is below the company unless it starts with a slash.
func (b *browserTab) resolveURL(path string) string {
	if strings.HasPrefix(path, "/") {
		return b.root + path
	}
	return b.base + path
}

// send makes a request, and checks that no markup of the tests has become part of a page.
func (b *browserTab) send(req *http.Request) reply {
	b.t.Helper()
	resp, err := b.client.Do(req)
	testenv.Check(b.t, err)
	defer resp.Body.Close()
	r := reply{resp, string(testenv.Must(io.ReadAll(resp.Body))(b.t))}
	if strings.HasPrefix(resp.Header.Get("Content-Type"), "text/html") && (strings.Contains(r.HTML, "<img") || strings.Contains(r.HTML, "ZgotmplZ")) {
		b.t.Fatalf("%s has markup that is not its own, or a value that the template refused:\n%s", req.URL, r.HTML)
	}
	return r
}

// request returns a request whose form has the given names and values.
func (b *browserTab) request(method, path string, pairs ...string) *http.Request {
	form := url.Values{}
	for i := 0; i < len(pairs); i += 2 {
		form.Add(pairs[i], pairs[i+1])
	}
	req := testenv.Must(http.NewRequest(method, b.resolveURL(path), strings.NewReader(form.Encode())))(b.t)
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	return req
}

// expectStatus makes a request that must end with a status.
func (b *browserTab) expectStatus(status int, method, path string, pairs ...string) reply {
	b.t.Helper()
	r := b.send(b.request(method, path, pairs...))
	if r.StatusCode != status {
		b.t.Fatalf("%s %s: status %d, want %d: %s", method, path, r.StatusCode, status, r)
	}
	return r
}

func (b *browserTab) get(path string) reply {
	b.t.Helper()
	return b.expectStatus(http.StatusOK, http.MethodGet, path)
}

func (b *browserTab) post(path string, pairs ...string) reply {
	b.t.Helper()
	return b.expectStatus(http.StatusOK, http.MethodPost, path, pairs...)
}

// hiddenFieldValue returns the value of a page's first hidden field with a name.
func (b *browserTab) hiddenFieldValue(r reply, name string) string {
	b.t.Helper()
	found := regexp.MustCompile(`type="hidden" name="` + regexp.QuoteMeta(name) + `" value="([^"]*)"`).FindStringSubmatch(r.HTML)
	if found == nil {
		b.t.Fatalf("the page has no hidden field %q", name)
	}
	return html.UnescapeString(found[1])
}
