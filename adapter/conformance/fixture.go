package conformance

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/api"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/testutil/mockmodel"
	"github.com/paperclip/paperclip/issue"
	"github.com/paperclip/paperclip/papercliptest"
)

// fixture is a company of one agent on the runtime under test.
type fixture struct {
	*papercliptest.Kit
	t       *testing.T
	runtime Runtime
	model   *mockmodel.Server
	// origin serves the model and, at /signal, receives the agent's signals to the test.
	origin  string
	signals chan string
	agent   agent.Agent
	spy     *spy
}

// spy wraps the adapter under test and records its last request.
type spy struct {
	adapter.Adapter
	mu   sync.Mutex
	last adapter.Request
}

func (s *spy) Execute(ctx context.Context, req *adapter.Request) (adapter.Result, error) {
	s.mu.Lock()
	s.last = *req
	s.mu.Unlock()
	return s.Adapter.Execute(ctx, req)
}

func (s *spy) Conversation(req *adapter.Request, state json.RawMessage) (string, bool) {
	if r, ok := s.Adapter.(adapter.Resumer); ok {
		return r.Conversation(req, state)
	}
	return "", true
}

func (s *spy) lastRequest() adapter.Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.last
}

func newFixture(t *testing.T, r Runtime) *fixture {
	f := &fixture{t: t, runtime: r, model: mockmodel.NewServer(mockmodel.Script{Steps: []mockmodel.Step{{Text: "Ready."}}}), signals: make(chan string, 16), spy: &spy{Adapter: r.Adapter}}
	mux := http.NewServeMux()
	mux.Handle("/", f.model)
	mux.HandleFunc("/signal", func(_ http.ResponseWriter, r *http.Request) {
		select {
		case f.signals <- r.FormValue("say"):
		default:
		}
	})
	mux.HandleFunc("/told", f.servePromptVariables)
	model, engine := httptest.NewServer(mux), httptest.NewUnstartedServer(nil)
	t.Cleanup(model.Close)
	t.Cleanup(engine.Close)
	f.origin = model.URL
	config := r.Configure(t, model.URL)
	if c, ok := r.Adapter.(adapter.Checker); ok {
		f.requireNoError(c.Check(t.Context(), config))
	}
	f.Kit = papercliptest.New(t, &paperclip.Config{Adapters: []paperclip.Adapter{f.spy}, APIURL: "http://" + engine.Listener.Addr().String()})
	engine.Config.Handler = api.Handler(f.Engine, nil)
	engine.Start()
	f.agent = f.HireDraft(agent.Draft{Name: "Builder", Instructions: "first-instructions", AdapterType: r.Adapter.Info().Type, AdapterConfig: config}, nil)
	t.Cleanup(f.printLogsOnFailure)
	return f
}

func (f *fixture) requireNoError(err error) {
	if err != nil {
		f.t.Helper()
		f.t.Fatal(err)
	}
}

func (f *fixture) printLogsOnFailure() {
	if f.t.Failed() {
		runs := f.RunsOf(f.agent)
		for _, r := range runs[:min(len(runs), 2)] {
			log := f.readLog(r)
			f.t.Logf("run %s %s %s\n%s", r.Status, r.ErrorCode, r.Error, log[max(len(log)-4000, 0):])
		}
	}
}

func (f *fixture) readLog(r heartbeat.Run) string {
	page, err := f.Runs.ReadLog(f.Ctx, r.ID, heartbeat.LogRange{Limit: heartbeat.MaxLogPage})
	f.requireNoError(err)
	return string(adapter.JSON(page))
}

// scriptModel sets the model's script. A remote agent's commands first export the variables
// that were sent to the model.
func (f *fixture) scriptModel(steps ...mockmodel.Step) {
	steps = slices.Clone(steps)
	for i, step := range steps {
		if f.runtime.Remote && step.Shell != "" {
			steps[i].Shell = "export $(curl -sSf " + f.origin + "/told); " + step.Shell
		}
	}
	f.model.Play(mockmodel.Script{Steps: steps})
}

// servePromptVariables serves those of the run's variables whose values were in the last model call.
func (f *fixture) servePromptVariables(w http.ResponseWriter, _ *http.Request) {
	env, calls := f.spy.lastRequest().Env, f.model.Requests()
	for _, name := range []string{"PAPERCLIP_API_URL", "PAPERCLIP_API_KEY", "PAPERCLIP_TASK_ID", "PAPERCLIP_AGENT_ID"} {
		if len(calls) > 0 && strings.Contains(string(calls[len(calls)-1].Body), env[name]) {
			fmt.Fprintf(w, "%s=%s\n", name, env[name])
		}
	}
}

// assignIssue gives the agent an issue and waits until the engine is idle.
func (f *fixture) assignIssue(title, description string) issue.Issue {
	is := f.Create(issue.Draft{Title: title, Description: description, AssigneeID: f.agent.ID})
	f.Settle()
	return is
}

func (f *fixture) reopenIssue(is issue.Issue, comment string) {
	_, err := f.Issues.Comment(f.Ctx, is.ID, issue.CommentDraft{Body: comment, Reopen: true})
	f.requireNoError(err)
	f.Settle()
}

// requireRun returns the agent's nth run, counted from 1, and fails the test unless its status is want.
func (f *fixture) requireRun(n int, want heartbeat.Status) heartbeat.Run {
	f.t.Helper()
	runs := f.RunsOf(f.agent)
	if len(runs) < n {
		f.t.Fatalf("there are %d runs, want %d", len(runs), n)
	}
	r, err := f.Runs.Get(f.Ctx, runs[n-1].ID)
	f.requireNoError(err)
	if r.Status != want {
		f.t.Fatalf("run %d is %s, want %s", n, r.Status, want)
	}
	return r
}

// listModelCalls returns the bodies of the model calls since the last scriptModel.
func (f *fixture) listModelCalls() (bodies []string) {
	f.t.Helper()
	for _, r := range f.model.Requests() {
		if r.Kind == "model" {
			bodies = append(bodies, string(r.Body))
		}
	}
	if len(bodies) == 0 {
		f.t.Fatal("the model was not called")
	}
	return bodies
}

func (f *fixture) lastModelCall() string {
	f.t.Helper()
	calls := f.listModelCalls()
	return calls[len(calls)-1]
}

func (f *fixture) assertText(what, got string, present bool, texts ...string) {
	f.t.Helper()
	for _, text := range texts {
		if strings.Contains(got, text) != present {
			f.t.Errorf("%s: has %q is %t, want %t", what, text, !present, present)
		}
	}
}

// assertCharged checks a run's tokens against what the model reported, calls for titles included.
func (f *fixture) assertCharged(r heartbeat.Run, steps ...mockmodel.Step) {
	f.t.Helper()
	var want core.Tokens
	for _, st := range steps {
		u := st.Usage
		want = want.Add(core.Tokens{Input: int64(u.Input), CacheRead: int64(u.CacheRead), CacheWrite: int64(u.CacheWrite), Output: int64(u.Output + u.Reasoning)})
	}
	for _, request := range f.model.Requests() {
		if request.Kind == "side" {
			want = want.Add(core.Tokens{Input: 1, Output: 1})
		}
	}
	if f.runtime.NoCacheWrites {
		want.Input, want.CacheWrite = want.Input+want.CacheWrite, 0
	}
	if r.Usage.Tokens != want {
		f.t.Errorf("the run was charged %+v, want %+v", r.Usage.Tokens, want)
	}
}
