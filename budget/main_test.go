package budget_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/budget"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	pt "github.com/paperclip/paperclip/papercliptest"
)

func TestMain(m *testing.M) { testenv.Main(m) }

const cent = core.Cent

// budgetFixture is a kit with shorthands for its company's budgets.
type budgetFixture struct {
	*pt.Kit
	t *testing.T
}

func forEachStore(t *testing.T, test func(*testing.T, budgetFixture)) {
	t.Helper()
	t.Parallel()
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		b := budgetFixture{kit, t}
		test(t, b)
		b.Settle()
		assertLedgerBalanced(t, kit)
	})
}

func (b budgetFixture) setPolicy(d budget.PolicyDraft) {
	b.t.Helper()
	d.CompanyID = b.Company.ID
	testenv.Must(b.Budgets.SetPolicy(b.Ctx, d))(b.t)
	b.Settle()
}

// limitCompany sets the company's monthly limit.
func (b budgetFixture) limitCompany(cents int64) {
	b.t.Helper()
	b.setPolicy(budget.PolicyDraft{Scope: budget.CompanyScope, Amount: cents})
}

func (b budgetFixture) limitAgent(a agent.Agent, cents int64) {
	b.t.Helper()
	b.setPolicy(budget.PolicyDraft{Scope: budget.AgentScope, ScopeID: budget.AccountID(a.ID), Amount: cents})
}

func (b budgetFixture) createProject(name string, cents int64) core.ProjectID {
	b.t.Helper()
	p := testenv.Must(b.Projects.Create(b.Ctx, company.ProjectDraft{CompanyID: b.Company.ID, Name: name}))(b.t)
	b.setPolicy(budget.PolicyDraft{Scope: budget.ProjectScope, ScopeID: budget.AccountID(p.ID), Amount: cents})
	return p.ID
}

func (b budgetFixture) hireAgent(name string, slots int, runLimit core.Money, script pt.Script) agent.Agent {
	b.t.Helper()
	return b.HireDraft(agent.Draft{Name: name, Runtime: agent.RuntimePatch{Heartbeat: agent.HeartbeatPatch{MaxConcurrentRuns: &slots, MaxRunCost: &runLimit}}}, script)
}

// runScripts has a new agent do one issue, and returns its run.
func (b budgetFixture) runScripts(scripts ...pt.Script) heartbeat.Run {
	b.t.Helper()
	a := b.Hire("Worker", finishAfter(scripts...))
	b.Assign(a, "Work")
	b.Settle()
	return b.RunsOf(a)[0]
}

// reportCost has the board report an agent's spending outside any run.
func (b budgetFixture) reportCost(a agent.Agent, cost core.Money) {
	b.t.Helper()
	testenv.Must(b.Budgets.Report(b.Ctx, budget.Draft{CompanyID: a.CompanyID, AgentID: a.ID, Source: scriptedSource, Cost: cost}))(b.t)
	b.Settle()
}

func (b budgetFixture) getAccount() budget.Account {
	b.t.Helper()
	return testenv.Must(b.Dashboard(b.Ctx, b.Company.ID))(b.t).Account
}

func (b budgetFixture) assertSpent(expected core.Money) {
	b.t.Helper()
	testenv.Equal(b.t, "spent", b.getAccount().Lifetime.Spend, expected)
}

func (b budgetFixture) getOverview() budget.Overview {
	b.t.Helper()
	return testenv.Must(b.Budgets.Overview(b.Ctx, b.Company.ID))(b.t)
}

// requireIncident returns the only open incident.
func (b budgetFixture) requireIncident(expected budget.Threshold) budget.Incident {
	b.t.Helper()
	open := b.getOverview().Incidents
	testenv.Equal(b.t, "open incidents", len(open), 1)
	testenv.Equal(b.t, "threshold", open[0].Threshold, expected)
	return open[0]
}

func (b budgetFixture) listIncidents() []budget.Incident {
	b.t.Helper()
	return testenv.Must(b.Budgets.Incidents(b.Ctx, budget.IncidentQuery{CompanyID: b.Company.ID}))(b.t)
}

func (b budgetFixture) assertAgentStatus(a agent.Agent, status agent.Status, why agent.PauseReason) {
	b.t.Helper()
	a = testenv.Must(b.Agents.Get(b.Ctx, a.ID))(b.t)
	testenv.Equal(b.t, "the agent's status", a.Status, status)
	testenv.Equal(b.t, "the reason for its pause", a.PauseReason, why)
}

// assertRunStatuses checks the statuses of an agent's runs, oldest first, and returns the runs.
func (b budgetFixture) assertRunStatuses(a agent.Agent, expected ...heartbeat.Status) []heartbeat.Run {
	b.t.Helper()
	runs := b.RunsOf(a)
	var got []heartbeat.Status
	for _, r := range runs {
		got = append(got, r.Status)
	}
	if !slices.Equal(got, expected) {
		b.t.Fatalf("runs are %v, want %v", got, expected)
	}
	return runs
}

func monthStart(kit *pt.Kit) time.Time {
	now := kit.Clock.Now()
	return time.Date(now.Year(), now.Month(), 1, 0, 0, 0, 0, time.UTC)
}

func untilNextMonth(kit *pt.Kit) time.Duration {
	return monthStart(kit).AddDate(0, 1, 0).Sub(kit.Clock.Now())
}

// jumpClock moves the clock in one step, so it suits only times at which no run is live.
func (b budgetFixture) jumpClock(d time.Duration) {
	b.Clock.Advance(d)
	b.Settle()
}

// assertLedgerBalanced checks every account of a settled company against the ledger and the live runs.
func assertLedgerBalanced(t pt.TB, kit *pt.Kit) {
	t.Helper()
	id := kit.Company.ID
	scopes := map[budget.AccountID]budget.Query{budget.AccountID(id): {}}
	live := map[budget.AccountID]int{}
	for _, r := range kit.RunsOf(agent.Agent{}) {
		scopes[budget.AccountID(r.AgentID)] = budget.Query{AgentID: r.AgentID}
		if r.Status == heartbeat.Running {
			live[budget.AccountID(id)]++
			live[budget.AccountID(r.AgentID)]++
			live[budget.AccountID(kit.Issue(r.IssueID).ProjectID)]++
		}
	}
	lines, err := kit.Budgets.Costs(kit.Ctx, budget.Query{CompanyID: id})
	requireNoError(t, err)
	for _, c := range lines {
		scopes[budget.AccountID(c.AgentID)] = budget.Query{AgentID: c.AgentID}
		scopes[budget.AccountID(c.ProjectID)] = budget.Query{ProjectID: c.ProjectID}
	}
	delete(scopes, budget.AccountID{})
	for scope, q := range scopes {
		accounts, err := kit.Budgets.Accounts(kit.Ctx, id, scope)
		requireNoError(t, err)
		q.CompanyID = id
		lifetime, err := kit.Budgets.Spent(kit.Ctx, q)
		requireNoError(t, err)
		q.From = monthStart(kit)
		monthly, err := kit.Budgets.Spent(kit.Ctx, q)
		requireNoError(t, err)
		switch a := accounts[scope]; {
		case a.Lifetime != lifetime || a.Monthly != monthly:
			t.Fatalf("the %s account has %+v and %+v this month, the ledger %+v and %+v", a.Scope, a.Lifetime, a.Monthly, lifetime, monthly)
		case monthly.Spend < 0 || monthly.Estimated < 0 || monthly.Tokens != monthly.Clamp():
			t.Fatalf("the %s account has a credit this month: %+v", a.Scope, monthly)
		case a.Live != live[scope] || a.Live == 0 && (a.Reserved != budget.Reservation{} || len(a.Line) > 0 && live[budget.AccountID(id)] == 0):
			t.Fatalf("the %s account has %d live runs, %+v reserved and %d waiting, but %d runs are live", a.Scope, a.Live, a.Reserved, len(a.Line), live[scope])
		}
	}
}

func requireNoError(t pt.TB, err error) {
	if err != nil {
		t.Helper()
		t.Fatalf("%v", err)
	}
}

// scriptedSource is the source of what pt.Spend reports.
var scriptedSource = budget.Source{Provider: "test", Model: "scripted", Billing: core.BillingMetered}

// finishAfter does some steps and closes the issue.
func finishAfter(steps ...pt.Script) pt.Script { return pt.Steps(pt.Steps(steps...), pt.Finish("")) }

// reportDraft has the agent report a cost itself, and fails if that has stopped the run.
func reportDraft(d budget.Draft) pt.Script {
	return func(t *pt.Turn) error {
		d := d
		d.CompanyID = t.CompanyID
		if d.Model == "" {
			d.Source = scriptedSource
		}
		if _, err := t.Engine.Budgets.Report(t, d); err != nil {
			return err
		}
		return context.Cause(t)
	}
}

// reportTotal reports all that the run has cost so far.
func reportTotal(cost core.Money) pt.Script {
	return pt.Use(adapter.Usage{Provider: scriptedSource.Provider, Model: scriptedSource.Model, Billing: scriptedSource.Billing, Cost: &cost, Span: adapter.RunTotal})
}

// useTokens reports tokens of a model without a cost.
func useTokens(model string, tokens core.Tokens) pt.Script {
	return pt.Use(adapter.Usage{Provider: "test", Model: model, Tokens: tokens})
}

// repeatForever repeats some steps until one fails.
func repeatForever(steps ...pt.Script) pt.Script {
	return func(t *pt.Turn) (err error) {
		for range 100 { // far beyond any limit in these tests
			if err = pt.Steps(steps...)(t); err != nil {
				break
			}
		}
		return err
	}
}
