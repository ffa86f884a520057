package budget_test

import (
	"testing"

	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/budget"
	"github.com/paperclip/paperclip/company/approval"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	pt "github.com/paperclip/paperclip/papercliptest"
)

// hireOverspender returns an agent that its limit of 50 cents has stopped, and the incident.
func (b budgetFixture) hireOverspender() (agent.Agent, budget.Incident) {
	b.t.Helper()
	a := b.HireDraft(agent.Draft{Name: "Spendthrift", MonthlyBudget: 50 * cent}, repeatForever(pt.Spend(10*cent)))
	b.Assign(a, "Never ends")
	b.Settle()
	b.assertSpent(50 * cent)
	return a, b.requireIncident(budget.HardThreshold)
}

func (b budgetFixture) assertApprovalStatus(of budget.Incident, expected approval.Status) {
	b.t.Helper()
	testenv.Equal(b.t, "the approval", testenv.Must(b.Approvals.Get(b.Ctx, of.ApprovalID))(b.t).Status, expected)
}

func TestWarningThenHardStop(t *testing.T) {
	forEachStore(t, func(t *testing.T, b budgetFixture) {
		a := b.HireDraft(agent.Draft{Name: "Worker", MonthlyBudget: 100 * cent}, nil)
		b.reportCost(a, 80*cent-1)
		testenv.Equal(t, "incidents", len(b.listIncidents()), 0)
		b.reportCost(a, 1)
		soft := b.requireIncident(budget.SoftThreshold)
		b.reportCost(a, 20*cent-1)
		testenv.Equal(t, "the warning", b.requireIncident(budget.SoftThreshold).ID, soft.ID)
		b.assertAgentStatus(a, agent.Idle, "")

		b.reportCost(a, 1)
		b.reportCost(a, 5*cent)
		b.assertApprovalStatus(b.requireIncident(budget.HardThreshold), approval.Pending)
		testenv.Equal(t, "incidents", len(b.listIncidents()), 2)
		if st := b.getOverview().Policies[0]; st.Observed != 105 || st.Remaining != 0 || st.Utilization != 105 || st.Level != budget.HardStop || !st.Paused {
			t.Fatalf("the policy stands at %+v", st)
		}
		d := testenv.Must(b.Dashboard(b.Ctx, b.Company.ID))(t)
		testenv.Equal(t, "the dashboard's alerts", d.Alerts, budget.Alerts{Incidents: 1, PausedAgents: 1})
		testenv.Equal(t, "its approvals", d.Approvals[approval.BudgetOverride], 1)
		testenv.Equal(t, "its paused agents", d.Agents[agent.Paused], 1)
		testenv.Equal(t, "its spend", d.Account.Monthly.Spend, 105*cent)
	})
}

func TestSoftPolicyOnlyWarns(t *testing.T) {
	forEachStore(t, func(t *testing.T, b budgetFixture) {
		b.setPolicy(budget.PolicyDraft{Scope: budget.CompanyScope, Amount: 10, Hard: new(false)})
		testenv.Equal(t, "the run", b.runScripts(pt.Spend(50*cent)).Status, heartbeat.Succeeded)
		b.requireIncident(budget.SoftThreshold)
	})
}

func TestOverrideResumesAndASecondBreachStopsAgain(t *testing.T) {
	forEachStore(t, func(t *testing.T, b budgetFixture) {
		a, first := b.hireOverspender()
		asAgent := core.WithActor(b.Ctx, core.Agent(b.Company.ID, a.ID, core.RunID{}))
		_ = testenv.AssertErrorIs(b.Approvals.Approve(asAgent, first.ApprovalID, approval.Decision{}))(t, core.ErrForbidden)
		for range 2 { // a repeat grants nothing more
			testenv.Must(b.Approvals.Approve(b.Ctx, first.ApprovalID, approval.Decision{}))(t)
			b.Settle()
			b.assertSpent(100 * cent)
		}

		second := b.requireIncident(budget.HardThreshold)
		_ = testenv.AssertErrorIs(b.Approvals.Approve(b.Ctx, second.ApprovalID, approval.Decision{Amount: 100}))(t, core.ErrRule)
		b.assertApprovalStatus(second, approval.Pending)
		testenv.Must(b.Approvals.Approve(b.Ctx, second.ApprovalID, approval.Decision{Amount: 130}))(t)
		b.Settle()
		b.assertSpent(130 * cent)
		b.assertAgentStatus(a, agent.Paused, agent.PausedByBudget)
		_ = testenv.AssertErrorIs(b.Budgets.Resolve(b.Ctx, b.Company.ID, first.ID, budget.Resolution{Action: "keep_paused"}))(t, core.ErrConflict)
	})
}

func TestRejectedOverrideKeepsThePauseUntilARaise(t *testing.T) {
	for name, refuse := range map[string]func(budgetFixture, budget.Incident){
		"reject": func(b budgetFixture, in budget.Incident) {
			testenv.Must(b.Approvals.Reject(b.Ctx, in.ApprovalID, approval.Decision{}))(b.t)
		},
		"keep_paused": func(b budgetFixture, in budget.Incident) {
			testenv.Must(b.Budgets.Resolve(b.Ctx, in.CompanyID, in.ID, budget.Resolution{Action: "keep_paused"}))(b.t)
		},
	} {
		t.Run(name, func(t *testing.T) {
			forEachStore(t, func(t *testing.T, b budgetFixture) {
				a, in := b.hireOverspender()
				refuse(b, in)
				b.reportCost(a, 10*cent) // which does not ask again
				b.assertSpent(60 * cent)
				b.assertApprovalStatus(in, approval.Rejected)
				testenv.Equal(t, "the incident", b.listIncidents()[0].Status, budget.IncidentDismissed)
				testenv.Equal(t, "alerts", testenv.Must(b.Budgets.Alerts(b.Ctx, in.CompanyID))(t), budget.Alerts{PausedAgents: 1})

				raise := budget.Resolution{Action: "raise_budget_and_resume"}
				_ = testenv.AssertErrorIs(b.Budgets.Resolve(b.Ctx, in.CompanyID, in.ID, raise))(t, core.ErrInvalid)
				raise.Amount = 90
				testenv.Must(b.Budgets.Resolve(b.Ctx, in.CompanyID, in.ID, raise))(t)
				b.Settle()
				b.assertSpent(90 * cent)
			})
		})
	}
}

func TestChangedLimitOutdatesItsIncident(t *testing.T) {
	forEachStore(t, func(t *testing.T, b budgetFixture) {
		a, old := b.hireOverspender()
		b.limitAgent(a, 10)
		b.assertApprovalStatus(old, approval.Cancelled) // or it would grant 50 cents more where the board has just said 10
		testenv.Must(b.Approvals.Approve(b.Ctx, b.requireIncident(budget.HardThreshold).ApprovalID, approval.Decision{}))(t)
		b.Settle()
		b.assertSpent(60 * cent)
	})
}

func TestTerminationEndsAnAgentsIncident(t *testing.T) {
	forEachStore(t, func(t *testing.T, b budgetFixture) {
		a, in := b.hireOverspender()
		testenv.Must(b.Agents.Terminate(b.Ctx, a.ID))(t)
		b.assertAgentStatus(a, agent.Terminated, "")
		b.assertApprovalStatus(in, approval.Cancelled)
		testenv.Equal(t, "alerts", testenv.Must(b.Budgets.Alerts(b.Ctx, in.CompanyID))(t), budget.Alerts{})
		b.assertSpent(50 * cent)
	})
}
