package api_test

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/api"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/papercliptest"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// object is a JSON object.
type object = map[string]any

// client calls a test's server, and validates every response against the OpenAPI document.
type client struct {
	t      *testing.T
	kit    *papercliptest.Kit
	server *httptest.Server
	header http.Header
	// company is what "~" in a path stands for.
	company string
}

// startServer mounts a kit's API and returns a client that acts as the board.
func startServer(t *testing.T, kit *papercliptest.Kit, opts *api.Options) client {
	mux := http.NewServeMux()
	mux.Handle("/api/", api.Handler(kit.Engine, opts))
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	server.Client().Transport.(*http.Transport).ExpectContinueTimeout = time.Minute
	token := agent.NewToken()
	testenv.Check(t, kit.Keys.SetOperatorKey(kit.Ctx, papercliptest.Board, token))
	return client{t, kit, server, http.Header{}, "/companies/" + kit.Company.ID.String()}.as(token)
}

func newBoard(t *testing.T) client {
	t.Parallel()
	return startServer(t, papercliptest.New(t, nil), nil)
}

// withHeader returns c with a header, or without it if value is empty.
func (c client) withHeader(name, value string) client {
	c.header = c.header.Clone()
	c.header.Set(name, value)
	if value == "" {
		c.header.Del(name)
	}
	return c
}

func (c client) as(token string) client { return c.withHeader("Authorization", "Bearer "+token) }

func (c client) anonymous() client { return c.withHeader("Authorization", "") }

// keyOf returns a client that acts with a new key of an agent.
func (c client) keyOf(a agent.Agent) client {
	return c.as(testenv.Must(c.kit.Keys.CreateForAgent(c.kit.Ctx, a.ID, ""))(c.t).Token)
}

// inRun starts a run of an agent on a new issue, and returns a client with the run's token. The
// run blocks until it is stopped.
func (c client) inRun(a agent.Agent, title string) (_ client, issue, run string) {
	tokens := make(chan string, 1)
	c.kit.Script(a.ID, papercliptest.InOrder(func(turn *papercliptest.Turn) error {
		tokens <- turn.Token
		return papercliptest.Hang()(turn)
	}, nil))
	is := c.kit.Assign(a, title)
	c.kit.Settle()
	return c.as(<-tokens), is.ID.String(), c.kit.Issue(is.ID).LiveRunID.String()
}

// send makes a request such as "GET ~/issues". A string body or a form is sent as it is.
func (c client) send(request string, body any) testResponse {
	c.t.Helper()
	method, path, _ := strings.Cut(strings.Replace(request, "~", c.company, 1), " ")
	text, raw := body.(string)
	if f, ok := body.(multipartBody); ok {
		text, c = string(f), c.withHeader("Content-Type", formType)
	} else if !raw && body != nil {
		text = string(testenv.Must(json.Marshal(body))(c.t))
	}
	req := testenv.Must(http.NewRequestWithContext(c.t.Context(), method, c.server.URL+"/api"+path, strings.NewReader(text)))(c.t)
	maps.Copy(req.Header, c.header)
	req.Host = c.header.Get("Host")
	resp, err := c.server.Client().Do(req)
	testenv.Check(c.t, err)
	defer resp.Body.Close()
	r := testResponse{t: c.t, request: request, status: resp.StatusCode, header: resp.Header}
	if strings.HasPrefix(r.header.Get("Content-Type"), "text/event-stream") { // which never ends
		return r
	}
	r.text = string(testenv.Must(io.ReadAll(resp.Body))(c.t))
	if r.status != http.StatusNoContent && r.header.Get("Content-Disposition") == "" {
		if err := json.Unmarshal([]byte(r.text), &r.value); err != nil {
			r.fail("%v", err)
		}
		checkAgainstDocument(r, req)
	}
	return r
}

// expectStatus is send for a request that must have a status.
func (c client) expectStatus(status int, request string, body any) testResponse {
	c.t.Helper()
	r := c.send(request, body)
	if r.status != status {
		r.fail("want status %d", status)
	}
	return r
}

func (c client) get(path string) testResponse {
	c.t.Helper()
	return c.expectStatus(200, "GET "+path, nil)
}

func (c client) create(path string, body any) testResponse {
	c.t.Helper()
	return c.expectStatus(201, "POST "+path, body)
}

// expectInvalid requires a validation error about one field, whose path is given with dots.
func (c client) expectInvalid(field, request string, body any) testResponse {
	c.t.Helper()
	return c.expectStatus(400, request, body).assertFields("error", "Validation error", "details.0.path", strings.FieldsFunc(field, isDot))
}

func isDot(r rune) bool { return r == '.' }

type testResponse struct {
	t       *testing.T
	request string
	status  int
	header  http.Header
	text    string
	value   any
}

func (r testResponse) fail(format string, args ...any) {
	r.t.Helper()
	r.t.Fatalf("%.200s: %s\ngot %d %.700s", r.request, fmt.Sprintf(format, args...), r.status, r.text)
}

// absent is what testResponse.valueAt returns for a missing member.
const absent = "(absent)"

// valueAt follows a path such as "0.labels.#", in which # is a list's length and * each of its items.
func (r testResponse) valueAt(path string) any {
	return lookupPath(r.value, strings.FieldsFunc(path, isDot))
}

func lookupPath(v any, path []string) any {
	if len(path) == 0 {
		return v
	}
	switch v := v.(type) {
	case object:
		if member, ok := v[path[0]]; ok {
			return lookupPath(member, path[1:])
		}
	case []any:
		all := make([]any, len(v))
		for i, item := range v {
			all[i] = lookupPath(item, path[1:])
		}
		switch i, err := strconv.Atoi(path[0]); {
		case path[0] == "#":
			return len(v)
		case path[0] == "*":
			return all
		case err == nil && i < len(v):
			return all[i]
		}
	}
	return absent
}

func (r testResponse) id() string { return r.stringAt("id") }

func (r testResponse) stringAt(path string) string { return fmt.Sprint(r.valueAt(path)) }

// assertFields takes pairs of a path and the value that must be there.
func (r testResponse) assertFields(pairs ...any) testResponse {
	r.t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		got, want := testenv.Must(json.Marshal(r.valueAt(pairs[i].(string))))(r.t), testenv.Must(json.Marshal(pairs[i+1]))(r.t)
		if string(got) != string(want) {
			r.fail("%s = %s, want %s", pairs[i], got, want)
		}
	}
	return r
}

func list(items ...any) []any { return append([]any{}, items...) }
