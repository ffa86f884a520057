package api

import (
	"math"

	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/budget"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/company/approval"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/sliceutil"
)

// monthly is a company's or an agent's budget and spend this month. A limit of zero is none.
type monthly struct {
	Limit core.Money `json:"budgetMonthlyCents"`
	Spent core.Money `json:"spentMonthlyCents"`
}

func monthlyOf(a budget.Account) monthly { return monthly{a.MonthlyBudget(), a.Monthly.Spend} }

// utilizationPercent is in percent, to two places, and zero without a limit.
func utilizationPercent(spent, limit core.Money) float64 {
	if limit == 0 {
		return 0
	}
	return math.Round(float64(spent)/float64(limit)*1e4) / 100
}

func pauseReason(exhausted bool) agent.PauseReason {
	if exhausted {
		return agent.PausedByBudget
	}
	return ""
}

func (s *server) loadMonthlyAccount(c *call, in core.CompanyID, id budget.AccountID) (budget.Account, error) {
	accounts, err := s.Budgets.Accounts(c, in, id)
	return accounts[id], err
}

type monthlyLimit struct {
	Limit *core.Money `json:"budgetMonthlyCents" validate:"required"`
}

type policyDraft struct {
	budget.PolicyDraft
	// Limit distinguishes a missing amount, which would remove the limit, from zero.
	Limit *int64 `json:"amount" validate:"required"`
}

type policyView struct {
	budget.PolicyUsage
	PauseReason agent.PauseReason `json:"pauseReason"`
}

func policyOf(st budget.PolicyUsage) policyView { return policyView{st, pauseReason(st.Paused)} }

type incidentView struct {
	budget.Incident
	ApprovalStatus approval.Status `json:"approvalStatus"`
}

type budgetOverview struct {
	budget.Overview
	CompanyID        core.CompanyID `json:"companyId"`
	PolicyViews      []policyView   `json:"policies"`
	IncidentViews    []incidentView `json:"activeIncidents"`
	PendingApprovals int            `json:"pendingApprovalCount"`
}

func (s *server) budgetRoutes() {
	addRoute(s, "PATCH ~/budgets", "Set a company's monthly budget", func(c *call, in monthlyLimit) (companyView, error) {
		if err := core.Validate(in); err != nil {
			return companyView{}, err
		}
		return s.showCompany(c)(s.Companies.Update(c, c.company, company.Patch{MonthlyBudget: in.Limit}))
	})
	addRoute(s, "PATCH /agents/{agentId}/budgets", "Set an agent's monthly budget", func(c *call, in monthlyLimit) (editedAgent, error) {
		if err := core.Validate(in); err != nil {
			return editedAgent{}, err
		}
		return s.showEdit(c)(s.Agents.Update(c, c.agent, agent.Patch{MonthlyBudget: in.Limit}))
	}).mayNeedApproval()
	addRoute(s, "POST ~/budgets/policies", "Set a budget policy", func(c *call, in policyDraft) (policyView, error) {
		if in.Limit == nil {
			return policyView{}, core.Invalid("amount", "is required")
		}
		in.CompanyID, in.Amount = c.company, *in.Limit
		st, err := s.Budgets.SetPolicy(c, in.PolicyDraft)
		return policyOf(st), err
	})
	addRoute(s, "GET ~/budgets/overview", "Get the budget overview", s.budgetOverview)
	addRoute(s, "GET ~/budget-incidents", "List budget incidents", func(c *call, q budget.IncidentQuery) ([]incidentView, error) {
		q.CompanyID = c.company
		incidents, err := s.Budgets.Incidents(c, q)
		return mapViews(incidents, err, s.showIncident(c))
	})
	addRoute(s, "POST ~/budget-incidents/{incidentId}/resolve", "Resolve a budget incident", func(c *call, r budget.Resolution) (incidentView, error) {
		return s.showIncident(c)(s.Budgets.Resolve(c, c.company, c.id, r))
	})
}

func (s *server) showIncident(c *call) func(budget.Incident, error) (incidentView, error) {
	return func(in budget.Incident, err error) (incidentView, error) {
		if err != nil || in.ApprovalID.IsZero() {
			return incidentView{Incident: in}, err
		}
		a, err := s.Approvals.Get(c, in.ApprovalID)
		return incidentView{in, a.Status}, err
	}
}

func (s *server) budgetOverview(c *call, _ none) (budgetOverview, error) {
	o, err := s.Budgets.Overview(c, c.company)
	incidents, err := mapViews(o.Incidents, err, s.showIncident(c))
	if err != nil {
		return budgetOverview{}, err
	}
	pending, err := s.Approvals.Counts(c, c.company)
	return budgetOverview{o, c.company, sliceutil.Map(o.Policies, policyOf), incidents, pending[approval.BudgetOverride]}, err
}
