package mcp_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/api"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/issue"
	"github.com/paperclip/paperclip/papercliptest"
)

func TestMain(m *testing.M) { testenv.Main(m) }

type args = map[string]any

// testServer is a kit's API, under a prefix.
type testServer struct {
	*papercliptest.Kit
	t       testing.TB
	handler http.Handler
	server  *httptest.Server
}

const endpoint = "/work/api/mcp"

func startServer(t testing.TB, kit *papercliptest.Kit, opts *api.Options) testServer {
	mux := http.NewServeMux()
	mux.Handle("/work/api/", api.Handler(kit.Engine, opts))
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return testServer{kit, t, mux, server}
}

func newTestServer(t *testing.T) testServer {
	t.Parallel()
	return startServer(t, papercliptest.New(t, nil), nil)
}

// startRun hires Ada and starts her run, which blocks until it is stopped.
func (s testServer) startRun() (_ agent.Agent, _ issue.Issue, token string) {
	tokens := make(chan string, 1)
	a := s.Hire("Ada", papercliptest.InOrder(func(turn *papercliptest.Turn) error {
		tokens <- turn.Token
		return papercliptest.Hang()(turn)
	}, nil))
	is := s.Assign(a, "Ship it")
	s.Settle()
	return a, s.Issue(is.ID), <-tokens
}

func (s testServer) keyOf(a agent.Agent) string {
	return testenv.Must(s.Keys.CreateForAgent(s.Ctx, a.ID, ""))(s.t).Token
}

// post sends a body as an MCP client of an earlier protocol version would.
func (s testServer) post(token, body string, headers ...string) *httptest.ResponseRecorder {
	req, w := httptest.NewRequest("POST", endpoint, strings.NewReader(body)), httptest.NewRecorder()
	headers = append(headers, "Authorization", "Bearer "+token, "Content-Type", "application/json", "Accept", "application/json, text/event-stream")
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	s.handler.ServeHTTP(w, req)
	return w
}

func message(tool string, arguments any) string {
	data, _ := json.Marshal(args{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": args{"name": tool, "arguments": arguments}})
	return string(data)
}

type bearer struct {
	http.RoundTripper
	token string
}

func (b bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+b.token)
	return b.RoundTripper.RoundTrip(r)
}

// client is the SDK's.
type client struct {
	*sdk.ClientSession
	t testing.TB
}

func (s testServer) connect(token string) client {
	transport := &sdk.StreamableClientTransport{Endpoint: s.server.URL + endpoint, HTTPClient: &http.Client{Transport: bearer{s.server.Client().Transport, token}}}
	session := testenv.Must(sdk.NewClient(&sdk.Implementation{Name: "test"}, nil).Connect(s.t.Context(), transport, nil))(s.t)
	s.t.Cleanup(func() { _ = session.Close() })
	return client{session, s.t}
}

func (c client) call(tool string, arguments any, fails bool, says []string) string {
	c.t.Helper()
	result := testenv.Must(c.CallTool(c.t.Context(), &sdk.CallToolParams{Name: tool, Arguments: arguments}))(c.t)
	text := result.Content[0].(*sdk.TextContent).Text
	if result.IsError != fails {
		c.t.Fatalf("%s %.200s: isError = %v: %.500s", tool, fmt.Sprint(arguments), result.IsError, text)
	}
	testenv.AssertContains(c.t, text, says...)
	return text
}

func (c client) expectSuccess(tool string, arguments any, says ...string) string {
	c.t.Helper()
	return c.call(tool, arguments, false, says)
}

func (c client) expectError(tool string, arguments any, says ...string) string {
	c.t.Helper()
	return c.call(tool, arguments, true, says)
}

// findStringMember returns the first string with a name in a result.
func findStringMember(result, name string) string {
	_, rest, _ := strings.Cut(result, `"`+name+`":"`)
	value, _, _ := strings.Cut(rest, `"`)
	return value
}
