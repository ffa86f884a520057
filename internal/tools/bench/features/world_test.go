//go:build unix

package features

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/api"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/internal/tools/bench"
	"github.com/paperclip/paperclip/issue"
	"github.com/paperclip/paperclip/papercliptest"
	"github.com/paperclip/paperclip/plugin"
	"github.com/paperclip/paperclip/plugin/sdk"
)

// world is a company with a server, a plugin and a webhooks' receiver. Its methods fail the test on an error.
type world struct {
	*papercliptest.Kit
	t                  *testing.T
	url, key, receiver string
	program            string
	// inPlugin is what the plugin's tool does.
	inPlugin func(context.Context, *sdk.Host) error
}

type object = map[string]any

func build(t *testing.T) string {
	program := filepath.Join(t.TempDir(), "paperclip")
	bench.Output(t, "go", "build", "-o", program, "./cmd/paperclip")
	return program
}

func newWorld(t *testing.T, program string) *world {
	w := &world{t: t, program: program}
	receiver := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	t.Cleanup(receiver.Close)
	p := sdk.New(sdk.Manifest{ID: "bench", Version: "1.0.0", Capabilities: []sdk.Capability{
		sdk.CreateIssues, sdk.ReadIssues, sdk.CreateComments, sdk.ReadComments, sdk.ReadAgents,
	}})
	sdk.AddTool(p, "echo", "Returns its text.", func(ctx context.Context, h *sdk.Host, in struct {
		Text string `json:"text"`
	}) (string, error) {
		if w.inPlugin != nil {
			return "", w.inPlugin(ctx, h)
		}
		return in.Text, nil
	})
	w.Kit = papercliptest.New(t, &paperclip.Config{Store: testenv.Open(t, *store), Plugins: []plugin.InProcess{p}, AllowPrivate: []string{receiver.URL}})
	server := httptest.NewServer(api.Handler(w.Engine, nil))
	t.Cleanup(server.Close)
	w.url, w.receiver, w.key = server.URL, receiver.URL, testenv.Must(w.Keys.CreateForMember(w.Ctx, w.Company.ID, papercliptest.Board, "bench"))(t).Token
	w.ok(w.Plugins.Enable(w.Ctx, w.Company.ID, "bench", nil))
	w.echo("")
	w.mcp("list_issues", object{})
	return w
}

func (w *world) ok(_ any, err error) {
	w.t.Helper()
	testenv.Check(w.t, err)
}

// send returns the body of a 2xx answer, which the caller must close. "~" in path is the company.
func (w *world) send(method, path, mediaType, body string) io.ReadCloser {
	path = strings.Replace(path, "~", "/companies/"+w.Company.ID.String(), 1)
	req := testenv.Must(http.NewRequestWithContext(w.t.Context(), method, w.url+"/api"+path, strings.NewReader(body)))(w.t)
	req.Header = http.Header{"Authorization": {"Bearer " + w.key}, "Content-Type": {mediaType}, "Accept": {"application/json, text/event-stream"}}
	res := testenv.Must(http.DefaultClient.Do(req))(w.t) //nolint:bodyclose // the caller does
	if res.StatusCode/100 != 2 {
		w.t.Fatalf("%s %s: %s: %.300s", method, path, res.Status, testenv.Must(io.ReadAll(res.Body))(w.t))
	}
	return res.Body
}

func (w *world) drain(body io.ReadCloser) {
	w.ok(io.Copy(io.Discard, body))
	testenv.Check(w.t, body.Close())
}

func (w *world) rest(method, path string, in any) {
	w.drain(w.send(method, path, "application/json", string(adapter.JSON(in))))
}

func (w *world) get(path string) { w.drain(w.send(http.MethodGet, path, "", "")) }

func (w *world) mcp(tool string, arguments object) {
	call := object{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": object{"name": tool, "arguments": arguments}}
	body := w.send(http.MethodPost, "/mcp", "application/json", string(adapter.JSON(call)))
	reply := string(testenv.Must(io.ReadAll(body))(w.t))
	w.drain(body)
	if !strings.Contains(reply, `"result":`) || strings.Contains(reply, `"isError":true`) {
		w.t.Fatalf("%s: %.300s", tool, reply)
	}
}

func (w *world) echo(text string) {
	result := testenv.Must(w.Plugins.Call(w.Ctx, w.Company.ID, "bench:echo", adapter.JSON(object{"text": text})))(w.t)
	testenv.Equal(w.t, "the tool's error", result.Error, "")
}

// inTool has the plugin's tool make a call of the host's, so its time includes that of a tool call.
func inTool[In, Out any](w *world, call func(*sdk.Host, context.Context, In) (Out, error), in In) func() {
	return func() {
		w.inPlugin = func(ctx context.Context, h *sdk.Host) error {
			_, err := call(h, ctx, in)
			return err
		}
		w.echo("")
	}
}

func (w *world) cli(stdin string, args ...string) {
	cmd := exec.CommandContext(w.t.Context(), w.program, args...)
	cmd.Env = []string{"HOME=" + w.t.TempDir(), "PAPERCLIP_API_URL=" + w.url, "PAPERCLIP_API_KEY=" + w.key}
	var stderr strings.Builder
	cmd.Stdin, cmd.Stderr = strings.NewReader(stdin), &stderr
	if cmd.Run() != nil {
		w.t.Fatalf("paperclip %.60q: %s", args, &stderr)
	}
}

// many makes n calls in one transaction.
func (w *world) many(n int, call func(ctx context.Context, i int)) {
	testenv.Check(w.t, w.InTx(w.Ctx, w.Company.ID, func(ctx context.Context) error {
		for i := range n {
			call(ctx, i)
		}
		return nil
	}))
}

// tree creates n issues, ten under each, and returns them with the root first.
func (w *world) tree(n int) (ids []core.IssueID) {
	w.many(n, func(ctx context.Context, i int) {
		d := issue.Draft{CompanyID: w.Company.ID, Title: fmt.Sprint("Step ", i), Status: issue.Todo}
		if i > 0 {
			d.ParentID = ids[(i-1)/10]
		}
		ids = append(ids, testenv.Must(w.Issues.Create(ctx, d))(w.t).ID)
	})
	return ids
}

// staff hires n agents, ten under each, with 4 KiB of instructions.
func (w *world) staff(n int) (ids []core.AgentID) {
	instructions := prose(4)
	w.many(n, func(ctx context.Context, i int) {
		d := agent.Draft{CompanyID: w.Company.ID, Name: fmt.Sprint("Worker ", i), Instructions: instructions}
		if i > 0 {
			d.ReportsTo = ids[(i-1)/10]
		}
		ids = append(ids, testenv.Must(w.Agents.Create(ctx, d))(w.t).ID)
	})
	return ids
}

func (w *world) thread(n int) core.IssueID {
	id, body := w.tree(1)[0], prose(1)[:400]
	w.many(n, func(ctx context.Context, _ int) { w.ok(w.Issues.Comment(ctx, id, issue.CommentDraft{Body: body})) })
	return id
}

// prose returns Markdown of some KiB, whose words are as unevenly common as a language's.
func prose(kib int) string {
	var b strings.Builder
	words := rand.NewZipf(rand.New(rand.NewPCG(1, 1)), 1.1, 2, 50_000)
	for i := 0; b.Len() < kib<<10; i++ {
		for n := words.Uint64() + 26; n > 0; n /= 26 {
			b.WriteByte('a' + byte(n%26))
		}
		b.WriteString([]string{" ", " ", " ", ", ", " ", " `x` ", " ", ` "so" `, " ", " ", ".\n\n- "}[i%11])
	}
	return b.String()[:kib<<10]
}
