package api

import (
	"net/http"

	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/budget"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/company/activity"
	"github.com/paperclip/paperclip/company/approval"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/issue"
)

type companyView struct {
	company.Company
	monthly
}

type companyStats struct {
	Agents int `json:"agentCount"`
	Issues int `json:"issueCount"`
}

func (s *server) companyRoutes() {
	addRoute(s, "GET /companies", "List companies", s.listCompanies)
	addRoute(s, "POST /companies", "Create a company", func(c *call, d company.Draft) (companyView, error) {
		return s.showCompany(c)(s.Companies.Create(c, d))
	}).withStatuses(http.StatusCreated)
	addRoute(s, "GET /companies/stats", "Count each company's agents and issues", s.companyStats)
	addRoute(s, "GET ~", "Get a company", func(c *call, _ none) (companyView, error) {
		return s.showCompany(c)(s.Companies.Get(c, c.company))
	})
	addRoute(s, "PATCH ~", "Update a company", func(c *call, p company.Patch) (companyView, error) {
		return s.showCompany(c)(s.Companies.Update(c, c.company, p))
	})
	addRoute(s, "POST ~/archive", "Archive a company", func(c *call, _ none) (companyView, error) {
		return s.showCompany(c)(s.Companies.Update(c, c.company, company.Patch{Status: new(company.Archived)}))
	})
	addRoute(s, "DELETE ~", "Delete a company", func(c *call, _ none) (okBody, error) {
		return acknowledge(s.Companies.Delete(c, c.company))
	})
	addRoute(s, "GET ~/dashboard", "Get the dashboard", s.showDashboard)
	addRoute(s, "GET ~/activity", "List activity", func(c *call, q core.EventQuery) ([]core.Event, error) {
		q.CompanyID = c.company
		return s.Activity.List(c, q)
	})
	addRoute(s, "POST ~/activity", "Add a note to the activity", func(c *call, n activity.Note) (core.Event, error) {
		n.CompanyID = c.company
		return s.Activity.Add(c, n)
	}).withStatuses(http.StatusCreated)
}

// showCompany returns a function that turns the result of an engine call into a response.
func (s *server) showCompany(c *call) func(company.Company, error) (companyView, error) {
	return func(co company.Company, err error) (companyView, error) {
		if err != nil {
			return companyView{}, err
		}
		account, err := s.loadMonthlyAccount(c, co.ID, budget.AccountID(co.ID))
		return companyView{co, monthlyOf(account)}, err
	}
}

func (s *server) listCompanies(c *call, page core.Page[core.CompanyID]) ([]companyView, error) {
	if c.actor.IsAgent() { // on these words, upstream's CLI falls back to the agent's own company
		return nil, core.Errorf(core.ErrForbidden, "board access required to list companies")
	}
	companies, err := s.Companies.List(c, page)
	return mapViews(companies, err, s.showCompany(c))
}

func (s *server) companyStats(c *call, page core.Page[core.CompanyID]) (map[string]companyStats, error) {
	companies, err := s.Companies.List(c, page)
	stats := map[string]companyStats{}
	for _, co := range companies {
		agents, err := s.Agents.Counts(c, co.ID)
		if err != nil {
			return nil, err
		}
		issues, err := s.Issues.Counts(c, co.ID)
		if err != nil {
			return nil, err
		}
		if counted := (companyStats{sumCounts(agents), sumCounts(issues)}); counted != (companyStats{}) {
			stats[co.ID.String()] = counted
		}
	}
	return stats, err
}

func sumCounts[K comparable](counts map[K]int) (total int) {
	for _, n := range counts {
		total += n
	}
	return total
}

type dashboard struct {
	CompanyID        core.CompanyID   `json:"companyId"`
	Agents           dashboardAgents  `json:"agents"`
	Tasks            dashboardTasks   `json:"tasks"`
	Costs            dashboardCosts   `json:"costs"`
	PendingApprovals int              `json:"pendingApprovals"`
	Budgets          dashboardBudgets `json:"budgets"`
	Days             []heartbeat.Day  `json:"runActivity"`
}

type dashboardAgents struct {
	Active  int `json:"active"`
	Running int `json:"running"`
	Paused  int `json:"paused"`
	Error   int `json:"error"`
}

type dashboardTasks struct {
	Open       int `json:"open"`
	InProgress int `json:"inProgress"`
	Blocked    int `json:"blocked"`
	Done       int `json:"done"`
}

type dashboardCosts struct {
	Spend       core.Money `json:"monthSpendCents"`
	Estimated   core.Money `json:"monthEstimatedCents"`
	Limit       core.Money `json:"monthBudgetCents"`
	Utilization float64    `json:"monthUtilizationPercent"`
}

type dashboardBudgets struct {
	ActiveIncidents  int `json:"activeIncidents"`
	PendingApprovals int `json:"pendingApprovals"`
	PausedAgents     int `json:"pausedAgents"`
	PausedProjects   int `json:"pausedProjects"`
}

func (s *server) showDashboard(c *call, _ none) (dashboard, error) {
	d, err := s.Dashboard(c, c.company)
	agents, issues, month := d.Agents, d.Issues, monthlyOf(d.Account)
	return dashboard{
		CompanyID: c.company,
		Agents:    dashboardAgents{agents[agent.Idle], agents[agent.Running], agents[agent.Paused], agents[agent.Errored]},
		Tasks: dashboardTasks{
			Open:       sumCounts(issues) - issues[issue.Done] - issues[issue.Cancelled],
			InProgress: issues[issue.InProgress], Blocked: issues[issue.Blocked], Done: issues[issue.Done],
		},
		Costs:            dashboardCosts{month.Spent, d.Account.Monthly.Estimated, month.Limit, utilizationPercent(month.Spent, month.Limit)},
		PendingApprovals: sumCounts(d.Approvals),
		Budgets:          dashboardBudgets{d.Alerts.Incidents, d.Approvals[approval.BudgetOverride], d.Alerts.PausedAgents, d.Alerts.PausedProjects},
		Days:             d.Days,
	}, err
}
