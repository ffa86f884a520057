package client_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"go/build"
	"iter"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/api"
	"github.com/paperclip/paperclip/api/client"
	"github.com/paperclip/paperclip/budget"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/sliceutil"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/issue"
	"github.com/paperclip/paperclip/papercliptest"
)

// fixture is the board's client of a real handler.
type fixture struct {
	*client.Client
	kit    *papercliptest.Kit
	server *httptest.Server
	// front, if set, intercepts each request, and reports whether it has written the response.
	front atomic.Pointer[func(http.ResponseWriter, *http.Request) bool]
}

func newFixture(t testing.TB) (*fixture, context.Context) {
	r := &fixture{kit: papercliptest.New(t, nil)}
	handler := api.Handler(r.kit.Engine, nil)
	r.server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if front := r.front.Load(); front == nil || !(*front)(w, req) {
			handler.ServeHTTP(w, req)
		}
	}))
	t.Cleanup(r.server.Close)
	token := agent.NewToken()
	testenv.Check(t, r.kit.Keys.SetOperatorKey(r.kit.Ctx, papercliptest.Board, token))
	r.Client = must(client.New(r.server.URL+"/api/", token+"\n", nil))
	r.CompanyID = r.kit.Company.ID
	return r, t.Context()
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func collectAll[T any](list iter.Seq2[T, error]) []T { return must(client.Collect(list)) }

func errOf[T any](_ T, err error) error { return err }

func assertEqual[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func assertErrorKind(t *testing.T, err, kind error) {
	t.Helper()
	if !errors.Is(err, kind) {
		t.Fatalf("error = %v, want %v", err, kind)
	}
}

func TestDraftsKeepDefaultsAndPatchesClear(t *testing.T) {
	c, ctx := newFixture(t)
	viaEngine := must(c.kit.Agents.Create(c.kit.Ctx, agent.Draft{CompanyID: c.CompanyID, Name: "A", AdapterType: papercliptest.AdapterType}))
	a := must(c.Agents.Create(ctx, agent.Draft{Name: "B", AdapterType: papercliptest.AdapterType, ReportsTo: viaEngine.ID, Title: "Chief"}))
	assertEqual(t, fmt.Sprint(a.Runtime, a.Permissions, a.Role), fmt.Sprint(viaEngine.Runtime, viaEngine.Permissions, viaEngine.Role))
	off := agent.RuntimePatch{Heartbeat: agent.HeartbeatPatch{WakeOnDemand: new(false)}}
	a = must(c.Agents.Update(ctx, a.ID, agent.Patch{ReportsTo: new(core.AgentID), Title: new(""), Runtime: off}))
	assertEqual(t, []any{a.Name, a.Title, a.ReportsTo.IsZero(), a.Runtime.Heartbeat.WakeOnDemand}, []any{"B", "", true, false})
	assertErrorKind(t, errOf(c.Runs.Wake(ctx, a.ID, heartbeat.Request{})), heartbeat.ErrSkipped)

	p, blocker := must(c.Projects.Create(ctx, company.ProjectDraft{Name: "P"})), c.kit.Create(issue.Draft{Title: "First"})
	is := must(c.Issues.Create(ctx, issue.Draft{
		Title: "Second", Description: "Text", ProjectID: p.ID, AssigneeID: a.ID, BlockedBy: []core.IssueID{blocker.ID},
		Policy: &issue.Policy{Stages: []issue.Stage{{Type: "review", Participants: []issue.Party{{AgentID: viaEngine.ID}}}}},
	}))
	assertEqual(t, []any{is.Priority, len(is.BlockedBy), is.Policy != nil}, []any{blocker.Priority, 1, true})
	must(c.Issues.Update(ctx, is.ID, issue.Patch{HiddenAt: new(c.kit.Clock.Now())}))
	must(c.Issues.Update(ctx, is.ID, issue.Patch{
		Description: new(""), ProjectID: new(core.ProjectID), AssigneeID: new(core.AgentID), BlockedBy: new([]core.IssueID), HiddenAt: new(time.Time), Policy: &issue.Policy{},
	}))
	got := c.kit.Issue(is.ID)
	assertEqual(t, []any{got.Title, got.Description, got.ProjectID.IsZero(), got.AssigneeID.IsZero(), len(got.BlockedBy), got.HiddenAt.IsZero(), got.Policy == nil},
		[]any{"Second", "", true, true, 0, true, true})
	assertEqual(t, must(c.Issues.Get(ctx, is.ID)).UnblockDescriptor, nil)
}

func TestMoneyKeepsFractionsOfACent(t *testing.T) {
	c, ctx := newFixture(t)
	const little = core.Cent/4 + 1
	a := c.kit.Hire("A", papercliptest.Steps(papercliptest.Spend(little), papercliptest.Finish("")))
	c.kit.Assign(a, "Work")
	c.kit.Settle()
	assertEqual(t, collectAll(c.Runs.List(ctx, heartbeat.Query{}))[0].Usage.Spend, little)
	d := budget.Draft{AgentID: a.ID, Provider: "p", Model: "m", Cost: little}
	assertEqual(t, must(c.Budgets.Report(ctx, d)).Spend, little)
	assertEqual(t, must(c.Budgets.Spent(ctx, budget.Query{})).Spend, 2*little)
	assertEqual(t, must(c.Agents.Get(ctx, a.ID)).Spent, 2*little)
	limit := agent.RuntimePatch{Heartbeat: agent.HeartbeatPatch{MaxRunCost: new(little)}}
	assertEqual(t, must(c.Agents.Update(ctx, a.ID, agent.Patch{Runtime: limit})).Runtime.Heartbeat.MaxRunCost, little)
}

func TestListsPageByThemselves(t *testing.T) {
	c, ctx := newFixture(t)
	const n = 1003
	first := c.kit.Create(issue.Draft{Title: "First"})
	for range n - 1 {
		c.kit.Create(issue.Draft{Title: "More"})
		c.kit.Comment(first.ID, "Hello")
	}
	ids := func(q issue.Query) []core.IssueID {
		return sliceutil.Distinct(testenv.Map(collectAll(c.Issues.List(ctx, q)), func(is issue.Summary) core.IssueID { return is.ID }))
	}
	assertEqual(t, len(ids(issue.Query{NoAgent: true, Statuses: []issue.Status{issue.Backlog, issue.Todo}})), n)
	assertEqual(t, len(ids(issue.Query{Offset: 2})), n-2)
	assertEqual(t, len(ids(issue.Query{Limit: 501})), 501)
	assertEqual(t, ids(issue.Query{Sort: issue.ByID, Reverse: true})[n-1], first.ID)
	comments := collectAll(c.Issues.Comments(ctx, issue.CommentQuery{IssueID: first.ID, Oldest: true}))
	assertEqual(t, []int{len(comments), comments[n-2].Number}, []int{n - 1, n - 1})
	entries := collectAll(c.Activity.List(ctx, core.EventQuery{}))
	assertEqual(t, int64(len(entries)), entries[0].Seq)
	assertErrorKind(t, errOf(client.Collect(c.Issues.List(ctx, issue.Query{NoGoal: true}))), core.ErrInvalid)
	assertErrorKind(t, errOf(client.Collect(c.Issues.List(ctx, issue.Query{Limit: -1}))), core.ErrInvalid)
}

func TestErrorsAreTheEngines(t *testing.T) {
	c, ctx := newFixture(t)
	d := issue.Draft{CompanyID: c.CompanyID, Title: " "}
	assertEqual(t, errOf(c.Issues.Create(ctx, d)), errOf(c.kit.Issues.Create(c.kit.Ctx, d)))
	assertErrorKind(t, errOf(c.Issues.Get(ctx, core.NewID[core.IssueID]())), core.ErrNotFound)

	is := c.kit.Assign(c.kit.Hire("Holder", papercliptest.Hang()), "Held")
	c.kit.Settle()
	claim := issue.Claim{AgentID: c.kit.Hire("Rival", nil).ID}
	assertEqual(t, errOf(c.Issues.Checkout(ctx, is.ID, claim)), errOf(c.kit.Issues.Checkout(c.kit.Ctx, is.ID, claim)))
	doc := must(c.Issues.PutDocument(ctx, is.ID, issue.DocumentDraft{Name: "plan"}))
	stale, _ := errors.AsType[*issue.StaleError](errOf(c.Issues.PutDocument(ctx, is.ID, issue.DocumentDraft{Name: "plan", Body: "B", Base: core.NewID[issue.RevisionID]()})))
	assertEqual(t, stale, &issue.StaleError{Current: doc.RevisionID})
	blocked := c.kit.Create(issue.Draft{Title: "Later", BlockedBy: []core.IssueID{is.ID}})
	waits, _ := errors.AsType[*issue.BlockedError](errOf(c.Issues.Checkout(ctx, blocked.ID, claim)))
	assertEqual(t, waits.IDs, []core.IssueID{is.ID})

	for _, name := range []string{"", ".", ".."} { // which must not become the issue's own path
		assertErrorKind(t, c.Issues.DeleteDocument(ctx, is.ID, name), core.ErrInvalid)
	}
	assertErrorKind(t, c.Companies.Delete(ctx, core.CompanyID{}), core.ErrInvalid)
	assertErrorKind(t, errOf(must(client.New(c.server.URL, "wrong", nil)).Agents.Me(ctx)), core.ErrUnauthenticated)
	c.front.Store(new(func(w http.ResponseWriter, r *http.Request) bool {
		http.Redirect(w, r, "/elsewhere", http.StatusFound)
		return true
	}))
	assertErrorKind(t, errOf(c.Issues.Delete(ctx, is.ID)), client.ErrServer)
}

func TestOnlySafeCallsAreRetried(t *testing.T) {
	c, ctx := newFixture(t)
	var rejections atomic.Int32
	c.front.Store(new(func(w http.ResponseWriter, _ *http.Request) bool {
		left := rejections.Add(-1)
		if left >= 0 {
			w.Header().Set("Retry-After", "0")
			w.WriteHeader([]int{http.StatusServiceUnavailable, http.StatusTooManyRequests}[left%2])
		}
		return left >= 0
	}))
	rejections.Store(1)
	assertErrorKind(t, errOf(c.Issues.Create(ctx, issue.Draft{Title: "Once"})), core.ErrUnavailable)
	rejections.Store(client.DefaultRetries)
	is := must(c.Issues.Create(ctx, issue.Draft{Title: "Again", IdempotencyKey: "k"}))
	rejections.Store(client.DefaultRetries)
	assertEqual(t, must(c.Issues.Get(ctx, is.ID)).Identifier, "ACM-1")
	rejections.Store(client.DefaultRetries + 2)
	assertErrorKind(t, errOf(c.Issues.Get(ctx, is.ID)), core.ErrTooMany)
}

func TestFromEnvActsInsideTheRun(t *testing.T) {
	board, ctx := newFixture(t)
	tokens := make(chan string, 1)
	a := board.kit.Hire("A", papercliptest.InOrder(papercliptest.Steps(func(turn *papercliptest.Turn) error {
		tokens <- turn.Token
		return nil
	}, papercliptest.Hang()), nil))
	is := board.kit.Assign(a, "Work")
	t.Setenv("PAPERCLIP_API_URL", board.server.URL)
	t.Setenv("PAPERCLIP_API_KEY", "")
	testenv.AssertContains(t, errOf(client.FromEnv()), "PAPERCLIP_API_KEY")
	for name, value := range map[string]any{"API_KEY": <-tokens, "COMPANY_ID": a.CompanyID, "AGENT_ID": "", "RUN_ID": board.kit.RunsOf(a)[0].ID, "TASK_ID": "ACM-1"} {
		t.Setenv("PAPERCLIP_"+name, fmt.Sprint(value))
	}
	testenv.AssertContains(t, errOf(client.FromEnv()), "PAPERCLIP_TASK_ID")
	t.Setenv("PAPERCLIP_TASK_ID", is.ID.String())
	c := must(client.FromEnv())
	assertEqual(t, must(c.Issues.Checkout(ctx, c.TaskID, issue.Claim{})).CheckoutRunID, c.RunID)
	assertEqual(t, must(c.Issues.Create(ctx, issue.Draft{Title: "Part", ParentID: c.TaskID})).CreatedByAgentID, a.ID)
	assertEqual(t, must(c.Agents.Update(ctx, a.ID, agent.Patch{Title: new("King")})).Approval != nil, true)
	var inbox []json.RawMessage
	testenv.Check(t, c.Do(ctx, http.MethodGet, "/agents/me/inbox-lite", map[string]int{"limit": 1}, &inbox))
	assertEqual(t, len(inbox), 1)
}

func TestImportsNoServerAndNoDriver(t *testing.T) {
	const module = "github.com/paperclip/paperclip/"
	seen := map[string]bool{}
	var walk func(string)
	walk = func(name string) {
		if name == module+"api" || strings.HasPrefix(name, module+"store/") || strings.Contains(name, "uptrace") || strings.Contains(name, "sqlite") {
			t.Errorf("the client imports %s", name)
		}
		if dir, ours := strings.CutPrefix(name, module); ours && !seen[name] {
			seen[name] = true
			for _, imported := range must(build.ImportDir("../../"+dir, 0)).Imports {
				walk(imported)
			}
		}
	}
	walk(module + "api/client")
}
