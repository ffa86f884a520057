package soak

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/adapter/process"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/api"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/internal/tools/bench"
	"github.com/paperclip/paperclip/issue"
)

const runsInRound = 4

// firm is a company on an engine of its own, with its API.
type firm struct {
	t      *testing.T
	eng    *paperclip.Engine
	server *httptest.Server
	key    string
	id     core.CompanyID
	// finishers close their issues, and hangers go on until they are stopped.
	finishers, hangers []core.AgentID
	rounds             int
}

func found(t *testing.T, store string) *firm {
	db, _ := bench.Open(t, store)
	ctx, f := bench.Operator, &firm{t: t}
	f.eng = bench.Start(t, paperclip.Config{Store: db, DataDir: t.TempDir(), Adapters: []paperclip.Adapter{
		process.New(),
		adapter.Func("finish", func(context.Context, *adapter.Request) (adapter.Result, error) { return bench.Finished(), nil }),
		adapter.Func("hang", func(ctx context.Context, req *adapter.Request) (adapter.Result, error) {
			req.Report.Log(adapter.Stdout, []byte("Working.\n"))
			<-ctx.Done()
			return adapter.Result{}, ctx.Err()
		}),
	}})
	f.server = httptest.NewServer(api.Handler(f.eng, nil))
	t.Cleanup(f.server.Close)
	f.key = testenv.Must(f.eng.Keys.EnsureOperatorKey(ctx, "board"))(t)
	f.id = testenv.Must(f.eng.Companies.Create(ctx, company.Draft{Name: "Acme"}))(t).ID
	hire := func(typ, script string) core.AgentID {
		d := agent.Draft{CompanyID: f.id, Name: "Worker", AdapterType: typ}
		if script != "" {
			d.AdapterConfig = adapter.JSON(process.Config{Command: "sh", Args: []string{"-c", script}})
		}
		return testenv.Must(f.eng.Agents.Create(ctx, d))(t).ID
	}
	f.finishers = []core.AgentID{hire("finish", ""), hire(process.Type, `echo Working.; echo '{"type":"summary","text":"Done.","done":true}'`)}
	f.hangers = []core.AgentID{hire("hang", ""), hire(process.Type, "echo Working.; sleep 600")}
	return f
}

// round does each kind of work once, while an event stream is open.
func (f *firm) round() {
	f.rounds++
	stream := f.send(http.MethodGet, fmt.Sprint("/companies/", f.id, "/events"), nil)
	defer stream.Body.Close()
	var stuck []issue.Issue
	for _, id := range f.hangers {
		stuck = append(stuck, f.assign(id))
	}
	for _, id := range f.finishers {
		f.assign(id)
	}
	f.call(http.MethodGet, fmt.Sprint("/companies/", f.id, "/issues?limit=20"), nil)
	f.call(http.MethodGet, fmt.Sprint("/companies/", f.id, "/dashboard"), nil)
	for _, is := range stuck {
		for deadline := time.Now().Add(time.Minute); is.LiveRunID.IsZero(); is = testenv.Must(f.eng.Issues.Get(bench.Operator, is.ID))(f.t) {
			time.Sleep(50 * time.Millisecond)
			if time.Now().After(deadline) {
				f.t.Fatalf("%s is not started", is.Identifier)
			}
		}
		f.call(http.MethodPost, fmt.Sprint("/heartbeat-runs/", is.LiveRunID, "/cancel"), nil)
		f.call(http.MethodPatch, fmt.Sprint("/issues/", is.ID), fields{"status": "cancelled", "comment": "No longer needed."})
	}
	testenv.Must(stream.Body.Read(make([]byte, 100)))(f.t)
}

func (f *firm) assign(to core.AgentID) issue.Issue {
	id := f.call(http.MethodPost, fmt.Sprint("/companies/", f.id, "/issues"), fields{"title": fmt.Sprint("Task ", f.rounds, " of ", to), "assigneeAgentId": to.String(), "status": "todo"})
	return testenv.Must(f.eng.Issues.Get(bench.Operator, id))(f.t)
}

// rest waits until the work is over, and checks that it was done.
func (f *firm) rest() {
	testenv.Check(f.t, f.eng.Runs.WaitIdle(bench.Operator))
	f.server.CloseClientConnections()
	f.server.Client().CloseIdleConnections()
	counts := testenv.Must(f.eng.Issues.Counts(bench.Operator, f.id))(f.t)
	testenv.Equal(f.t, "issues done", counts[issue.Done], f.rounds*len(f.finishers))
	testenv.Equal(f.t, "issues cancelled", counts[issue.Cancelled], f.rounds*len(f.hangers))
	// An undone write empties the company's row cache, whose size would hide a leak.
	_ = f.eng.InTx(bench.Operator, f.id, func(ctx context.Context) error {
		testenv.Must(f.eng.Issues.Create(ctx, issue.Draft{CompanyID: f.id, Title: "Undone"}))(f.t)
		return context.Canceled
	})
}

type fields map[string]string

func (f *firm) send(method, path string, body fields) *http.Response {
	var content io.Reader
	if body != nil {
		content = bytes.NewReader(adapter.JSON(body))
	}
	req := testenv.Must(http.NewRequestWithContext(f.t.Context(), method, f.server.URL+"/api"+path, content))(f.t)
	req.Header.Set("Authorization", "Bearer "+f.key)
	req.Header.Set("Content-Type", "application/json")
	resp, err := f.server.Client().Do(req)
	testenv.Check(f.t, err)
	if resp.StatusCode >= http.StatusMultipleChoices {
		f.t.Fatalf("%s %s: %s: %s", method, path, resp.Status, testenv.Must(io.ReadAll(resp.Body))(f.t))
	}
	return resp
}

// call sends a request, and returns the id in the answer, if it has one.
func (f *firm) call(method, path string, body fields) core.IssueID {
	resp := f.send(method, path, body)
	defer resp.Body.Close()
	var answer struct{ ID core.IssueID }
	_ = json.Unmarshal(testenv.Must(io.ReadAll(resp.Body))(f.t), &answer) // a list has none
	return answer.ID
}
