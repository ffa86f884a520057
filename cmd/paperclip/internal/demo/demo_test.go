package demo_test

import (
	"context"
	"os"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/budget"
	"github.com/paperclip/paperclip/cmd/paperclip/internal/demo"
	"github.com/paperclip/paperclip/company/approval"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/issue"
	"github.com/paperclip/paperclip/plugin"
	"github.com/paperclip/paperclip/store/memory"
)

// fixture is a seeded demo. In a synctest bubble, its time passes only while every goroutine waits.
type fixture struct {
	*paperclip.Engine
	t   *testing.T
	ctx context.Context
	id  core.CompanyID
}

func newFixture(t *testing.T) fixture {
	db := memory.New()
	config := paperclip.Config{Store: db, DataDir: t.TempDir(), Poll: time.Hour}
	d := demo.Configure(&config)
	f := fixture{Engine: testenv.Must(paperclip.New(config))(t), t: t, ctx: paperclip.WithActor(t.Context(), core.Operator("visitor"))}
	t.Cleanup(func() {
		_ = f.Stop(f.ctx) // which has ended, so runs are interrupted
		_ = db.Close()
	})
	f.id = testenv.Must(d.Seed(f.ctx, f.Engine))(t).ID
	return f
}

func (f fixture) start() {
	if err := f.Start(f.ctx); err != nil {
		f.t.Fatal(err)
	}
}

func (f fixture) issues(q issue.Query) []issue.Summary {
	q.CompanyID = f.id
	return testenv.Must(f.Issues.List(f.ctx, q))(f.t)
}

func (f fixture) approvals() []approval.Approval {
	return testenv.Must(f.Approvals.List(f.ctx, approval.Query{CompanyID: f.id, Statuses: approval.OpenStatuses()}))(f.t)
}

func (f fixture) runs(statuses ...heartbeat.Status) []heartbeat.Run {
	return testenv.Must(f.Runs.List(f.ctx, heartbeat.Query{CompanyID: f.id, Statuses: statuses}))(f.t)
}

// assertCovers fails the test unless each expected value is that of some row.
func assertCovers[R any, T comparable](t *testing.T, rows []R, of func(R) T, want ...T) {
	t.Helper()
	got := testenv.Map(rows, of)
	for _, w := range want {
		if !slices.Contains(got, w) {
			t.Errorf("%v is not among %v", w, got)
		}
	}
}

// assertEverythingShown checks what must be there for the board at any time until it acts.
func (f fixture) assertEverythingShown() {
	t := f.t
	t.Helper()
	all := f.issues(issue.Query{})
	assertCovers(t, all, func(is issue.Summary) issue.Status { return is.Status }, append(issue.OpenStatuses(), issue.Done, issue.Cancelled)...)
	assertCovers(t, all, func(is issue.Summary) issue.Priority { return is.Priority }, issue.Low, issue.Medium, issue.High, issue.Critical)
	assertCovers(t, all, func(is issue.Summary) issue.Escalation { return is.Escalation }, issue.ToBoard)
	assertCovers(t, all, func(is issue.Summary) bool { return is.UnderReview() && is.AssigneeUserID == "visitor" }, true)
	assertCovers(t, all, func(is issue.Summary) bool { return !is.PauseID.IsZero() }, true)
	assertCovers(t, all, func(is issue.Summary) bool { return is.AttachmentCount > 0 }, true)
	assertCovers(t, f.approvals(), func(a approval.Approval) approval.Type { return a.Type },
		approval.Hire, approval.Strategy, approval.General, approval.ConfigChange, approval.BudgetOverride)
	assertCovers(t, testenv.Must(f.Issues.Interactions(f.ctx, issue.InteractionQuery{CompanyID: f.id, Status: issue.Pending}))(t),
		func(i issue.Interaction) issue.Kind { return i.Kind },
		issue.Confirm, issue.ConfirmOptions, issue.AskQuestions, issue.SuggestTasks, issue.JudgeItems)
	agents := testenv.Must(f.Agents.List(f.ctx, agent.Query{CompanyID: f.id}))(t)
	stopped := slices.DeleteFunc(agents, func(a agent.Agent) bool { return a.PauseReason != agent.PausedByBudget })
	testenv.AssertSliceEqual(t, "stopped agents", testenv.Map(stopped, func(a agent.Agent) string { return a.Name }), "Researcher")
	early := budget.Query{CompanyID: f.id, To: time.Now().AddDate(0, 0, -28)}
	for _, by := range []budget.Grouping{budget.ByAgent, budget.ByProject, budget.ByModel} {
		if n := len(testenv.Must(f.Budgets.Totals(f.ctx, early, by))(t)); n < 3 {
			t.Errorf("the costs of four weeks ago have %d rows by %s", n, by)
		}
	}
}

func TestKeepsWorkingWithoutInput(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.assertEverythingShown()
		f.start()
		time.Sleep(50 * time.Minute)
		since, live := time.Now(), 0
		const samples = 85
		for range samples {
			time.Sleep(7 * time.Second)
			live += len(f.runs(heartbeat.Running))
		}
		f.assertEverythingShown()
		if mean := float64(live) / samples; mean < 1.5 || mean > 3.5 {
			t.Errorf("%.1f runs are live on average, want two or three", mean)
		}
		if n := len(f.issues(issue.Query{CompletedSince: since})); n < 15 {
			t.Errorf("%d issues were finished in the last ten minutes", n)
		}
		if n := len(f.issues(issue.Query{})); n > 170 {
			t.Errorf("%d issues have piled up", n)
		}
		reasons := testenv.Map(f.issues(issue.Query{Escalated: true}), func(is issue.Summary) string { return is.EscalationReason })
		slices.Sort(reasons)
		testenv.AssertSliceEqual(t, "escalations", reasons, "cancelled", "login_required")
		testenv.AssertSliceEqual(t, "failures", testenv.Map(f.runs(heartbeat.Failed), func(r heartbeat.Run) heartbeat.Code { return r.ErrorCode }), "login_required")
		log := testenv.Must(f.Runs.ReadLog(f.ctx, f.runs(heartbeat.Succeeded)[0].ID, heartbeat.LogRange{}))(t)
		testenv.AssertContains(t, log, "This is a demo", "Woken", "> ")
		testenv.AssertContains(t, testenv.Must(f.Plugins.Call(f.ctx, f.id, "standup:summary", []byte("{}")))(t).Content, "Demo Company", "in flight")
	})
}

func TestVisitorsWorkGetsDone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.start()
		testenv.Must(f.Agents.Create(f.ctx, agent.Draft{CompanyID: f.id, Name: "Analyst"}))(t)
		var given []core.IssueID
		for _, a := range testenv.Must(f.Agents.List(f.ctx, agent.Query{CompanyID: f.id}))(t) {
			if a.Status.Available() {
				given = append(given, testenv.Must(f.Issues.Create(f.ctx, issue.Draft{CompanyID: f.id, Title: "Surprise me", AssigneeID: a.ID}))(t).ID)
			}
		}
		time.Sleep(5 * time.Minute)
		for _, is := range f.issues(issue.Query{Escalated: true}) {
			testenv.Must(f.Issues.Comment(f.ctx, is.ID, issue.CommentDraft{Body: "Go on."}))(t)
			given = append(given, is.ID)
		}
		for _, a := range f.approvals() {
			if a.Type != approval.BudgetOverride {
				testenv.Must(f.Approvals.Approve(f.ctx, a.ID, approval.Decision{}))(t)
				given = append(given, a.Issues...)
			}
		}
		time.Sleep(10 * time.Minute)
		open := f.issues(issue.Query{IDs: given, Statuses: issue.OpenStatuses()})
		testenv.AssertSliceEqual(t, "open issues", testenv.Map(open, func(is issue.Summary) string { return is.Title }))
	})
}

func TestStartsNoProgram(t *testing.T) {
	f := newFixture(t)
	_, err := f.Plugins.Install(f.ctx, plugin.Source{Command: testenv.Must(os.Executable())(t), Args: []string{"-test.run=^$"}})
	testenv.AssertContains(t, err, "a demo starts no programs")
}
