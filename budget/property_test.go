package budget_test

import (
	"flag"
	"fmt"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/budget"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/issue"
	pt "github.com/paperclip/paperclip/papercliptest"
)

// TestBudgetsBind plays random histories. For more or other ones, pass -rapid.checks
// and -rapid.seed.
func TestBudgetsBind(t *testing.T) {
	defaults := map[string]string{"rapid.seed": "1", "rapid.checks": "20"}
	flag.Visit(func(f *flag.Flag) { delete(defaults, f.Name) })
	for name, value := range defaults {
		testenv.Check(t, flag.Set(name, value))
	}
	for _, store := range []string{"memory", "postgres"} {
		t.Run(store, func(t *testing.T) {
			t.Parallel()
			config := paperclip.Config{Store: testenv.Open(t, store), Prices: map[string]budget.Price{scriptedSource.Model: {Input: 1000 * cent}}}
			dir := t.TempDir()
			rapid.Check(t, func(t *rapid.T) { newHistory(rapidTB{t, dir}, config).runActions() })
		})
	}
}

type rapidTB struct {
	*rapid.T
	dir string
}

func (t rapidTB) TempDir() string { return t.dir }

// history is a company to which random things happen.
type history struct {
	*pt.Kit
	t        rapidTB
	truth    *referenceModel
	agents   []agent.Agent
	projects []core.ProjectID // the first is zero
	paused   map[core.AgentID]bool
	issues   []issue.Issue
}

func newHistory(t rapidTB, config paperclip.Config) *history {
	// The first month is about to end, so that runs are live as it does.
	config.Clock = pt.NewClock(time.Date(2030, time.January, 31, 23, 59, 57, 0, time.UTC))
	config.MaxRuns = rapid.SampledFrom([]int{16, 3}).Draw(t.T, "slots of the node")
	h := &history{Kit: pt.New(t, &config), t: t, projects: []core.ProjectID{{}}, paused: map[core.AgentID]bool{}}
	h.truth = newReferenceModel(h.Clock)
	for range 2 {
		p, err := h.Projects.Create(h.Ctx, company.ProjectDraft{CompanyID: h.Company.ID, Name: "Project"})
		requireNoError(t, err)
		h.projects = append(h.projects, p.ID)
	}
	for range 3 {
		h.agents = append(h.agents, h.HireDraft(agent.Draft{Name: "Worker", Runtime: agent.RuntimePatch{Heartbeat: agent.HeartbeatPatch{
			MaxConcurrentRuns: new(rapid.IntRange(1, 3).Draw(t.T, "slots of the agent")),
			// No job reaches this limit; it sets what a run reserves.
			MaxRunCost: new(rapid.SampledFrom([]core.Money{0, 0, (maxCalls*maxCall + 1) * cent}).Draw(t.T, "limit for a run")),
		}}}, h.truth.runPlan))
	}
	return h
}

func (h *history) runActions() {
	h.runStep(h.setPolicy)
	actions := []func(){h.assignIssue, h.setPolicy, h.advanceSecond, h.assignIssue, h.setPolicy, h.advanceSecond, h.assignIssue, h.togglePause, h.advanceToMonthEnd}
	for range 16 {
		h.runStep(actions[rapid.IntRange(0, len(actions)-1).Draw(h.t.T, "action")])
	}
	for _, a := range h.agents {
		h.runStep(func() { h.setPaused(a.ID, false) })
	}
	for _, p := range h.truth.policies() {
		h.runStep(func() { h.setLimit(p, 1_000_000_000) })
	}
	h.drainRuns()
	for _, is := range h.issues {
		h.WantStatus(is.ID, issue.Done)
	}
}

// runStep does something, lets the company become idle, and checks all that must hold.
func (h *history) runStep(action func()) {
	action()
	h.Settle()
	requireNoError(h.t, h.truth.checkInvariants())
	assertLedgerBalanced(h.t, h.Kit)
	for scope, expected := range h.truth.totals() {
		accounts, err := h.Budgets.Accounts(h.Ctx, h.Company.ID, scope)
		requireNoError(h.t, err)
		if a := accounts[scope]; [2]usage{usageOf(a.Lifetime), usageOf(a.Monthly)} != expected {
			h.t.Fatalf("the %s account has %+v and %+v this month, but the agents used %+v", a.Scope, a.Lifetime, a.Monthly, expected)
		}
	}
	if h.isBusy() {
		return
	}
	for _, is := range h.issues {
		if !h.paused[is.AssigneeID] && !h.truth.isExhausted(scopesOf(is.CompanyID, is.AssigneeID, is.ProjectID)) && h.Issue(is.ID).Status != issue.Done {
			h.t.Fatalf("nothing runs, though %s has budget", is.Identifier)
		}
	}
}

func (h *history) isBusy() bool {
	live, err := h.Runs.List(h.Ctx, heartbeat.Query{CompanyID: h.Company.ID, Statuses: []heartbeat.Status{heartbeat.Running}})
	requireNoError(h.t, err)
	return len(live) > 0
}

func (h *history) advanceSecond() { h.Advance(time.Second) }

func (h *history) drainRuns() {
	for h.isBusy() {
		h.runStep(h.advanceSecond)
	}
}

func (h *history) advanceToMonthEnd() {
	h.drainRuns()
	h.Clock.Advance(max(untilNextMonth(h.Kit)-time.Second, time.Second))
}

func (h *history) drawAgent() core.AgentID {
	return h.agents[rapid.IntRange(0, len(h.agents)-1).Draw(h.t.T, "agent")].ID
}

func (h *history) drawProject(from int) core.ProjectID {
	return h.projects[rapid.IntRange(from, len(h.projects)-1).Draw(h.t.T, "project")]
}

func (h *history) assignIssue() {
	for range rapid.IntRange(1, 3).Draw(h.t.T, "issues") {
		title := fmt.Sprint("Job ", len(h.issues))
		h.truth.setPlan(title, rapid.Custom(drawPlan).Draw(h.t.T, "plan"))
		h.issues = append(h.issues, h.Create(issue.Draft{Title: title, AssigneeID: h.drawAgent(), ProjectID: h.drawProject(0)}))
	}
}

func (h *history) setPolicy() {
	p := policy{
		scope:  rapid.SampledFrom([]budget.ScopeType{budget.CompanyScope, budget.AgentScope, budget.ProjectScope}).Draw(h.t.T, "scope"),
		metric: rapid.SampledFrom([]budget.Metric{budget.Cents, budget.Tokens}).Draw(h.t.T, "metric"),
		window: rapid.SampledFrom([]budget.Window{budget.Month, budget.Lifetime}).Draw(h.t.T, "window"),
		id:     budget.AccountID(h.Company.ID),
	}
	switch p.scope {
	case budget.AgentScope:
		p.id = budget.AccountID(h.drawAgent())
	case budget.ProjectScope:
		p.id = budget.AccountID(h.drawProject(1))
	}
	amount := rapid.SampledFrom([]int64{40, 100, 200, 15, 400, 1, 0}).Draw(h.t.T, "amount")
	if p.metric == budget.Tokens {
		amount *= 1000
	}
	if amount > 0 && rapid.Bool().Draw(h.t.T, "on top of what is used") {
		amount += h.truth.getUsed(p)
	}
	h.setLimit(p, amount)
}

func (h *history) setLimit(p policy, amount int64) {
	h.truth.setLimit(p, 0) // either amount may hold until the call returns
	_, err := h.Budgets.SetPolicy(h.Ctx, budget.PolicyDraft{CompanyID: h.Company.ID, Scope: p.scope, ScopeID: p.id, Metric: p.metric, Window: p.window, Amount: amount})
	requireNoError(h.t, err)
	h.truth.setLimit(p, amount)
}

func (h *history) togglePause() {
	id := h.drawAgent()
	h.setPaused(id, !h.paused[id])
}

func (h *history) setPaused(id core.AgentID, paused bool) {
	var err error
	if paused {
		_, err = h.Agents.Pause(h.Ctx, id)
	} else if h.paused[id] {
		_, err = h.Agents.Resume(h.Ctx, id)
	}
	requireNoError(h.t, err)
	h.paused[id] = paused
}
