package plugin_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/company/approval"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/mask"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/issue"
	"github.com/paperclip/paperclip/papercliptest"
	"github.com/paperclip/paperclip/plugin"
	"github.com/paperclip/paperclip/plugin/sdk"
	"github.com/paperclip/paperclip/plugin/sdk/sdktest"
)

var hostCapabilities = []sdk.Capability{
	sdk.ReadIssues, sdk.CreateIssues, sdk.UpdateIssues, sdk.ReadComments, sdk.CreateComments, sdk.ReadAgents, sdk.InvokeAgents,
	sdk.ReadGoals, sdk.CreateGoals, sdk.UpdateGoals, sdk.ReadState, sdk.WriteState, sdk.ReadSecrets, sdk.CallOut,
}

// hostFixture is a harness whose plugin lends its worker's Host to the test.
type hostFixture struct {
	*sdktest.Harness
	hosts chan *sdk.Host
}

func newHostFixture(t testing.TB, o sdktest.Options, without ...sdk.Capability) (hostFixture, *sdk.Host) {
	l := hostFixture{hosts: make(chan *sdk.Host, 1)}
	p := sdk.New(sdk.Manifest{ID: "lender", Version: "1", Capabilities: slices.DeleteFunc(slices.Clone(hostCapabilities), func(c sdk.Capability) bool {
		return slices.Contains(without, c)
	})})
	sdk.AddTool(p, "lend", "Lends its host.", func(_ context.Context, h *sdk.Host, _ struct{}) (string, error) {
		l.hosts <- h
		return "", nil
	})
	l.Harness = sdktest.New(t, p, o)
	return l, l.host()
}

func (l hostFixture) host() *sdk.Host {
	l.Call("lend", nil)
	return <-l.hosts
}

func TestEachHostServiceNeedsItsCapability(t *testing.T) {
	needs := map[string]sdk.Capability{
		"Issues": sdk.ReadIssues, "Issue": sdk.ReadIssues, "CreateIssue": sdk.CreateIssues, "UpdateIssue": sdk.UpdateIssues,
		"Comments": sdk.ReadComments, "CreateComment": sdk.CreateComments, "Agents": sdk.ReadAgents, "Agent": sdk.ReadAgents, "Invoke": sdk.InvokeAgents,
		"Goals": sdk.ReadGoals, "Goal": sdk.ReadGoals, "CreateGoal": sdk.CreateGoals, "UpdateGoal": sdk.UpdateGoals,
		"State": sdk.ReadState, "SetState": sdk.WriteState, "DeleteState": sdk.WriteState, "Secret": sdk.ReadSecrets, "Fetch": sdk.CallOut,
	}
	_, h := newHostFixture(t, sdktest.Options{}, hostCapabilities...)
	for method, call := range reflect.ValueOf(h).Methods() {
		if method.Name == "Logf" {
			continue
		}
		args := []reflect.Value{reflect.ValueOf(t.Context())}
		for i := 1; i < call.Type().NumIn(); i++ {
			args = append(args, reflect.Zero(call.Type().In(i)))
		}
		results := call.Call(args)
		testenv.Equal(t, method.Name, fmt.Sprint(results[len(results)-1]), "the manifest does not declare the capability "+string(needs[method.Name]))
	}
}

func TestUpdatingGrantsNoReadingOrCommenting(t *testing.T) {
	l, h := newHostFixture(t, sdktest.Options{}, sdk.ReadIssues, sdk.ReadGoals, sdk.CreateComments)
	is := l.Create(issue.Draft{Title: "private", Description: "private", IdempotencyKey: "k"})
	goal := testenv.Must(l.Goals.Create(l.Ctx, company.GoalDraft{CompanyID: l.Company.ID, Title: "private"}))(t)
	testenv.AssertJSONOmits(t, "an answer", []any{
		testenv.Must(h.UpdateIssue(l.Ctx, sdk.IssuePatch{Issue: is.Identifier}))(t),
		testenv.Must(h.UpdateGoal(l.Ctx, sdk.GoalPatch{GoalID: goal.ID}))(t),
		testenv.Must(h.CreateIssue(l.Ctx, sdk.IssueDraft{Title: "Mine", IdempotencyKey: "k"}))(t),
	}, "private")
	testenv.AssertErrorIs(h.UpdateIssue(l.Ctx, sdk.IssuePatch{Issue: is.Identifier, Comment: "Hi"}))(t, core.ErrForbidden)
}

func TestHostServicesReadAndWriteWork(t *testing.T) {
	l, h := newHostFixture(t, sdktest.Options{})
	ctx, a := l.Ctx, l.Hire("Ann", papercliptest.Finish("Shipped."))
	l.Create(issue.Draft{Title: "The board's"})
	goal := testenv.Must(h.CreateGoal(ctx, sdk.GoalDraft{Title: "Grow", OwnerID: a.ID}))(t)
	goal = testenv.Must(h.UpdateGoal(ctx, sdk.GoalPatch{GoalID: goal.ID, Status: "active"}))(t)
	testenv.Equal(t, "status", testenv.Must(h.Goal(ctx, goal.ID))(t).Status, "active")
	testenv.AssertSliceEqual(t, "goals", testenv.Must(h.Goals(ctx, sdk.Page[core.GoalID]{}))(t), goal)
	testenv.AssertSliceEqual(t, "agents", testenv.Must(h.Agents(ctx, sdk.Page[core.AgentID]{}))(t), testenv.Must(h.Agent(ctx, a.ID))(t))

	first := testenv.Must(h.CreateIssue(ctx, sdk.IssueDraft{Title: "First", Priority: "high"}))(t)
	second := testenv.Must(h.CreateIssue(ctx, sdk.IssueDraft{Title: "Second", ParentID: first.ID}))(t)
	testenv.Equal(t, "priority", first.Priority, "high")
	q := sdk.IssueQuery{Own: true, Limit: 1}
	testenv.Equal(t, "first page", testenv.Must(h.Issues(ctx, q))(t)[0].ID, first.ID)
	q.After = first.ID
	testenv.Equal(t, "second page", testenv.Must(h.Issues(ctx, q))(t)[0].ID, second.ID)

	testenv.Must(h.UpdateIssue(ctx, sdk.IssuePatch{Issue: second.Identifier, Status: "todo", AssigneeID: a.ID, Comment: "Yours."}))(t)
	l.Settle()
	testenv.Equal(t, "done", len(testenv.Must(h.Issues(ctx, sdk.IssueQuery{Statuses: []string{"done"}}))(t)), 1)
	testenv.AssertSliceEqual(t, "authors", testenv.Map(testenv.Must(h.Comments(ctx, sdk.CommentQuery{Issue: second.Identifier}))(t),
		func(c sdk.Comment) string { return c.AuthorID }), "lender", a.ID.String())
	testenv.AssertContains(t, testenv.AssertErrorIs(h.CreateIssue(ctx, sdk.IssueDraft{Title: "T", Priority: "soon"}))(t, core.ErrInvalid), "priority")
	testenv.AssertContains(t, testenv.AssertErrorIs(h.Issues(ctx, sdk.IssueQuery{Limit: 101}))(t, core.ErrInvalid), "limit")
}

func TestHostServicesDoNotFindAnotherCompanysIDs(t *testing.T) {
	l, h := newHostFixture(t, sdktest.Options{})
	ctx, other := l.Ctx, testenv.Company(t, l.Kit, "Other").ID
	a, _ := testenv.Poller(l.Kit, agent.Draft{CompanyID: other, Name: "Theirs"})
	is, mine := l.Create(issue.Draft{CompanyID: other, Title: "Theirs"}), l.Create(issue.Draft{Title: "Mine"})
	goal := testenv.Must(l.Goals.Create(ctx, company.GoalDraft{CompanyID: other, Title: "Theirs"}))(t)
	project := testenv.Must(l.Projects.Create(ctx, company.ProjectDraft{CompanyID: other, Name: "Theirs"}))(t)
	ref := is.ID.String()
	for _, assertRejected := range []func(testing.TB, error) error{
		testenv.AssertErrorIs(h.Issue(ctx, ref)),
		testenv.AssertErrorIs(h.UpdateIssue(ctx, sdk.IssuePatch{Issue: ref, Status: "done"})),
		testenv.AssertErrorIs(h.UpdateIssue(ctx, sdk.IssuePatch{Issue: mine.Identifier, AssigneeID: a.ID})),
		testenv.AssertErrorIs(h.CreateIssue(ctx, sdk.IssueDraft{Title: "T", ParentID: is.ID})),
		testenv.AssertErrorIs(h.CreateIssue(ctx, sdk.IssueDraft{Title: "T", GoalID: goal.ID})),
		testenv.AssertErrorIs(h.CreateIssue(ctx, sdk.IssueDraft{Title: "T", ProjectID: project.ID})),
		testenv.AssertErrorIs(h.Comments(ctx, sdk.CommentQuery{Issue: ref})),
		testenv.AssertErrorIs(h.CreateComment(ctx, sdk.CommentDraft{Issue: is.Identifier, Body: "Hi"})),
		testenv.AssertErrorIs(h.Agent(ctx, a.ID)),
		testenv.AssertErrorIs(h.Invoke(ctx, sdk.Invocation{AgentID: a.ID})),
		testenv.AssertErrorIs(h.Invoke(ctx, sdk.Invocation{AgentID: l.Hire("Ann", nil).ID, Issue: ref})),
		testenv.AssertErrorIs(h.Goal(ctx, goal.ID)),
		testenv.AssertErrorIs(h.UpdateGoal(ctx, sdk.GoalPatch{GoalID: goal.ID, Status: "achieved"})),
		testenv.AssertErrorIs(h.CreateGoal(ctx, sdk.GoalDraft{Title: "T", OwnerID: a.ID})),
	} {
		_ = assertRejected(t, core.ErrNotFound) // it has checked the error
	}
	testenv.AssertJSONOmits(t, "a list", []any{
		testenv.Must(h.Issues(ctx, sdk.IssueQuery{}))(t), testenv.Must(h.Agents(ctx, sdk.Page[core.AgentID]{}))(t), testenv.Must(h.Goals(ctx, sdk.Page[core.GoalID]{}))(t),
	}, "Theirs")
}

func TestAPluginIsNotTheBoard(t *testing.T) {
	l, h := newHostFixture(t, sdktest.Options{})
	ctx := l.Ctx
	a, asAgent := testenv.Poller(l.Kit, agent.Draft{Name: "Ann"})
	refuse := func(is issue.Issue, status string, kind error) {
		t.Helper()
		testenv.AssertErrorIs(h.UpdateIssue(ctx, sdk.IssuePatch{Issue: is.Identifier, Status: status, Comment: "Because.", Reopen: status == "todo"}))(t, kind)
	}

	policy := &issue.Policy{Stages: []issue.Stage{{Type: "approval", Participants: []issue.Party{{UserID: papercliptest.Board}}}}}
	reviewed := l.Create(issue.Draft{Title: "Reviewed", AssigneeID: a.ID, Policy: policy})
	refuse(reviewed, "cancelled", core.ErrForbidden)
	testenv.Equal(t, "status", testenv.Must(h.UpdateIssue(ctx, sdk.IssuePatch{Issue: reviewed.Identifier, Status: "done"}))(t).Status, "in_review")
	for _, status := range []string{"done", "cancelled", "todo"} {
		refuse(reviewed, status, core.ErrRule)
	}

	refuse(l.Create(issue.Draft{Title: "Cancelled", Status: issue.Cancelled}), "todo", core.ErrConflict)

	paused := l.Assign(a, "Paused")
	testenv.Must(l.Issues.PlaceHold(ctx, paused.ID, issue.HoldDraft{Mode: issue.PauseTree}))(t)
	refuse(paused, "done", core.ErrConflict)

	busy := l.Assign(l.Hire("Bob", papercliptest.Hang()), "Busy")
	l.Settle()
	refuse(busy, "cancelled", core.ErrConflict)

	guarded := testenv.Must(l.Projects.Create(ctx, company.ProjectDraft{
		CompanyID: l.Company.ID, Name: "Guarded", Env: map[string]adapter.EnvValue{"KEY": {Value: "v"}},
	}))(t)
	inside := testenv.Must(h.CreateIssue(ctx, sdk.IssueDraft{Title: "Inside", ProjectID: guarded.ID, Status: "todo"}))(t)
	testenv.AssertErrorIs(h.UpdateIssue(ctx, sdk.IssuePatch{Issue: inside.Identifier, AssigneeID: a.ID}))(t, core.ErrForbidden)
	testenv.AssertErrorIs(h.CreateIssue(ctx, sdk.IssueDraft{Title: "Child", ParentID: inside.ID, AssigneeID: a.ID}))(t, core.ErrForbidden)
	cy := l.Hire("Cy", nil)
	testenv.AssertErrorIs(h.Invoke(ctx, sdk.Invocation{AgentID: cy.ID, Issue: inside.Identifier}))(t, core.ErrRule)
	testenv.Equal(t, "runs", len(l.RunsOf(cy)), 0)

	testenv.Must(l.Companies.Update(ctx, l.Company.ID, company.Patch{SuperviseDelegation: new(true), SuperviseCompletion: new(true)}))(t)
	draft := l.Issue(testenv.Must(h.CreateIssue(ctx, sdk.IssueDraft{Title: "Draft", AssigneeID: a.ID}))(t).ID)
	testenv.Equal(t, "status", draft.Status, issue.Backlog)
	refuse(draft, "todo", core.ErrConflict)
	asked := testenv.Must(l.Issues.Approvals(asAgent, draft.ID))(t)[0]
	asPlugin := core.WithActor(ctx, core.Plugin(l.Company.ID, l.ID))
	testenv.AssertErrorIs(l.Approvals.Approve(asPlugin, asked.ID, approval.Decision{}))(t, core.ErrForbidden)
	testenv.AssertErrorIs(l.Companies.Update(asPlugin, l.Company.ID, company.Patch{MonthlyBudget: new(core.Money(0))}))(t, core.ErrForbidden)
	testenv.Must(l.Approvals.Approve(ctx, asked.ID, approval.Decision{}))(t)
	testenv.Equal(t, "status", testenv.Must(h.UpdateIssue(ctx, sdk.IssuePatch{Issue: draft.Identifier, Status: "done"}))(t).Status, "in_review")

	testenv.Must(l.Plugins.Disable(ctx, l.Company.ID, l.ID))(t)
	testenv.AssertErrorIs(l.Issues.Create(asPlugin, issue.Draft{CompanyID: l.Company.ID, Title: "Late"}))(t, core.ErrForbidden)
}

func TestAPluginCannotKeepAnAgentRunning(t *testing.T) {
	l, h := newHostFixture(t, sdktest.Options{})
	a := l.Hire("Ann", papercliptest.Steps())
	for range heartbeat.MaxRunsWithoutProgress {
		testenv.Must(h.Invoke(l.Ctx, sdk.Invocation{AgentID: a.ID}))(t)
		l.Settle()
	}
	testenv.AssertErrorIs(h.Invoke(l.Ctx, sdk.Invocation{AgentID: a.ID}))(t, core.ErrTooMany)
	l.Advance(10 * time.Minute)
	testenv.Must(h.Invoke(l.Ctx, sdk.Invocation{AgentID: a.ID}))(t)

	b := l.Hire("Bob", papercliptest.Say("Looking."))
	is := l.Assign(b, "Stuck")
	for range 2 * heartbeat.MaxRunsWithoutProgress {
		testenv.Must(h.CreateComment(l.Ctx, sdk.CommentDraft{Issue: is.Identifier, Body: "@Bob go on"}))(t)
		testenv.Must(h.Invoke(l.Ctx, sdk.Invocation{AgentID: b.ID, Issue: is.Identifier}))(t)
		l.Settle()
	}
	started := slices.DeleteFunc(l.RunsOf(b), func(r heartbeat.Run) bool { return r.StartedAt.IsZero() })
	if len(started) > heartbeat.MaxRunsWithoutProgress || l.Issue(is.ID).Escalation == "" {
		t.Fatalf("%d runs, escalated to %q", len(started), l.Issue(is.ID).Escalation)
	}

	stopped := l.Assign(l.Hire("Cy", papercliptest.Hang()), "Stopped by a person")
	l.Settle()
	testenv.Must(l.Runs.Cancel(l.Ctx, l.Issue(stopped.ID).LiveRunID))(t)
	testenv.Must(h.UpdateIssue(l.Ctx, sdk.IssuePatch{Issue: stopped.Identifier, AssigneeID: a.ID}))(t)
	testenv.Equal(t, "escalation", l.Issue(stopped.ID).Escalation, issue.ToBoard)
}

func TestStateIsScopedBoundedAndRemoved(t *testing.T) {
	for _, name := range testenv.Stores() {
		t.Run(name, func(t *testing.T) {
			db := testenv.Open(t, name)
			l, h := newHostFixture(t, sdktest.Options{Engine: paperclip.Config{Store: db}, Secrets: map[string]string{"token": probeSecret}})
			ctx, key := l.Ctx, sdk.StateKey{Scope: "a", Key: "k"}
			read := func(key sdk.StateKey) (value json.RawMessage) {
				testenv.Must(h.State(ctx, key, &value))(t)
				return value
			}
			const value = `{"big":9007199254740993,"nul":"\u0000","é":[false]}`
			testenv.Check(t, h.SetState(ctx, key, json.RawMessage(value)))
			testenv.Equal(t, "value", string(read(key)), value)
			testenv.Equal(t, "another scope's", string(read(sdk.StateKey{Key: "k"})), "")
			testenv.Check(t, h.SetState(ctx, key, testenv.Must(h.Secret(ctx, "token"))(t)))
			testenv.Equal(t, "a secret", string(read(key)), `"`+mask.Hidden+`"`)
			testenv.AssertContains(t, testenv.AssertErrorIs(0, h.SetState(ctx, key, strings.Repeat("x", 64<<10)))(t, core.ErrInvalid), "value", "64 KiB")

			var writers sync.WaitGroup
			for i := range 3 * sdk.MaxCalls {
				writers.Go(func() {
					if err := h.SetState(ctx, sdk.StateKey{Key: fmt.Sprint(i)}, 1); err != nil {
						t.Error(err)
					}
				})
			}
			writers.Wait()
			id := testenv.Must(l.Plugins.Enabled(ctx, l.Company.ID))(t)[0].ID
			testenv.Check(t, h.DeleteState(ctx, key))
			usage := testenv.Must(db.PluginTallies().Get(ctx, id))(t)
			testenv.Equal(t, "tally", [2]int{usage.Entries, usage.Bytes}, [2]int{3 * sdk.MaxCalls, 3 * sdk.MaxCalls})
			testenv.Check(t, db.Update(ctx, l.Company.ID, func(ctx context.Context) error {
				db.PluginTallies().Put(ctx, plugin.StateUsage{Record: usage.Record, Entries: 100_000, Bytes: usage.Bytes})
				return nil
			}))
			testenv.AssertErrorIs(0, h.SetState(ctx, key, 1))(t, core.ErrRule)
			testenv.Check(t, h.SetState(ctx, sdk.StateKey{Key: "0"}, 2))

			testenv.Must(l.Plugins.Remove(ctx, l.ID))(t)
			testenv.Equal(t, "entries left", len(testenv.Must(db.PluginEntries().List(ctx, plugin.EntryQuery{}))(t)), 0)
			testenv.AssertErrorIs(db.PluginTallies().Get(ctx, id))(t, core.ErrNotFound)
		})
	}
}

func TestFetchIsAllowListedAndBounded(t *testing.T) {
	echo := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if r.URL.Path == "/huge" {
			body = make([]byte, 2<<20+1)
		}
		w.Header().Set("Location", r.Method+r.Header.Get("X-Note"))
		w.WriteHeader(http.StatusFound)
		_, _ = w.Write(body)
	})
	listed, unlisted := httptest.NewServer(echo), httptest.NewServer(echo)
	defer listed.Close()
	defer unlisted.Close()
	l, h := newHostFixture(t, sdktest.Options{Engine: paperclip.Config{AllowPrivate: []string{listed.URL}}})
	res := testenv.Must(h.Fetch(l.Ctx, sdk.Request{Method: "PUT", URL: listed.URL, Headers: map[string]string{"x-note": "!"}, Body: []byte{0xff}}))(t)
	testenv.Equal(t, "answer", fmt.Sprintf("%d %s %x", res.Status, res.Headers["location"], res.Body), "302 PUT! ff")
	for says, r := range map[string]sdk.Request{
		"the request failed": {URL: unlisted.URL}, "over 2 MiB": {URL: listed.URL + "/huge"},
		"body must be": {URL: listed.URL, Body: make([]byte, 2<<20+1)}, "url must be": {URL: "no address"},
	} {
		_, err := h.Fetch(l.Ctx, r)
		testenv.AssertContains(t, err, says)
	}
}

func BenchmarkHostCall(b *testing.B) {
	l, h := newHostFixture(b, sdktest.Options{})
	is := l.Create(issue.Draft{Title: "Read me"})
	for b.Loop() {
		testenv.Must(h.Issue(l.Ctx, is.ID.String()))(b)
	}
}
