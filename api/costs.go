package api

import (
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/api/internal/wire"
	"github.com/paperclip/paperclip/budget"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/sliceutil"
	"github.com/paperclip/paperclip/issue"
)

// reportQuery is a [budget.Query] without pages.
type reportQuery struct {
	AgentID   core.AgentID   `json:"agentId"`
	ProjectID core.ProjectID `json:"projectId"`
	Tree      core.IssueID   `json:"issueId"`
	From      time.Time      `json:"from"`
	To        time.Time      `json:"to"`
}

func (q reportQuery) forCompany(company core.CompanyID) budget.Query {
	return budget.Query{CompanyID: company, AgentID: q.AgentID, ProjectID: q.ProjectID, Tree: q.Tree, From: q.From, To: q.To}
}

type costSummary struct {
	CompanyID   core.CompanyID `json:"companyId"`
	Spend       core.Money     `json:"spendCents"`
	Estimated   core.Money     `json:"estimatedCents"`
	Limit       core.Money     `json:"budgetCents"`
	Utilization float64        `json:"utilizationPercent"`
}

type agentTotal struct {
	budget.Total
	Name   string       `json:"agentName"`
	Status agent.Status `json:"agentStatus"`
}

type projectTotal struct {
	budget.Total
	Name string `json:"projectName"`
}

type treeTotal struct {
	budget.Amounts
	IssueID   core.IssueID `json:"issueId"`
	Issues    int          `json:"issueCount"`
	Runs      int          `json:"runCount"`
	RuntimeMS int64        `json:"runtimeMs"`
}

type modelPrice struct {
	Model      string    `json:"model" validate:"required"`
	Input      wire.Rate `json:"inputCentsPerMillion"`
	CacheRead  wire.Rate `json:"cachedInputCentsPerMillion"`
	CacheWrite wire.Rate `json:"cacheWriteCentsPerMillion"`
	Output     wire.Rate `json:"outputCentsPerMillion"`
}

func priceOf(p budget.ModelPrice) modelPrice {
	return modelPrice{p.Model, wire.Rate{Money: p.Input}, wire.Rate{Money: p.CacheRead}, wire.Rate{Money: p.CacheWrite}, wire.Rate{Money: p.Output}}
}

func (s *server) costRoutes() {
	addRoute(s, "POST ~/cost-events", "Report a cost", s.reportCost).withStatuses(http.StatusCreated)
	addRoute(s, "GET ~/cost-events", "List costs", func(c *call, q budget.Query) ([]budget.Cost, error) {
		q.CompanyID = c.company
		return s.Budgets.Costs(c, q)
	})
	addRoute(s, "GET ~/costs/summary", "Sum costs", func(c *call, q reportQuery) (costSummary, error) {
		spent, err := s.Budgets.Spent(c, q.forCompany(c.company))
		if err != nil {
			return costSummary{}, err
		}
		account, err := s.loadMonthlyAccount(c, c.company, budget.AccountID(c.company))
		limit := account.MonthlyBudget()
		return costSummary{c.company, spent.Spend, spent.Estimated, limit, utilizationPercent(spent.Spend, limit)}, err
	})
	addRoute(s, "GET ~/costs/by-agent", "Sum costs by agent", s.agentTotals(budget.ByAgent))
	addRoute(s, "GET ~/costs/by-agent-model", "Sum costs by agent and model", s.agentTotals(budget.ByAgentModel))
	addRoute(s, "GET ~/costs/by-project", "Sum costs by project", s.projectTotals)
	addRoute(s, "GET ~/costs/by-provider", "Sum costs by provider and model", s.listTotals(budget.ByModel))
	addRoute(s, "GET ~/costs/by-goal", "Sum costs by goal", s.listTotals(budget.ByGoal))
	addRoute(s, "GET ~/costs/by-issue", "Sum costs by issue", s.listTotals(budget.ByIssue))
	addRoute(s, "GET ~/costs/by-billing-code", "Sum costs by billing code", s.listTotals(budget.ByBillingCode))
	addRoute(s, "GET /issues/{issueId}/cost-summary", "Sum an issue tree's costs", s.treeTotal)
	addRoute(s, "GET ~/prices", "List prices", func(c *call, _ none) ([]modelPrice, error) {
		prices, err := s.Budgets.Prices(c, c.company)
		return sliceutil.Map(prices, priceOf), err
	})
	addRoute(s, "POST ~/prices", "Set a model's price", func(c *call, in modelPrice) (modelPrice, error) {
		price := budget.Price{Input: in.Input.Money, CacheRead: in.CacheRead.Money, CacheWrite: in.CacheWrite.Money, Output: in.Output.Money}
		set, err := s.Budgets.SetPrice(c, c.company, budget.ModelPrice{Model: in.Model, Price: price})
		return priceOf(set), err
	})
}

func (s *server) listTotals(by budget.Grouping) func(*call, reportQuery) ([]budget.Total, error) {
	return func(c *call, q reportQuery) ([]budget.Total, error) {
		return s.Budgets.Totals(c, q.forCompany(c.company), by)
	}
}

func (s *server) agentTotals(by budget.Grouping) func(*call, reportQuery) ([]agentTotal, error) {
	return func(c *call, q reportQuery) ([]agentTotal, error) {
		totals, err := s.listTotals(by)(c, q)
		if len(totals) == 0 {
			return nil, err
		}
		staff, err := s.loadCompanyAgents(c, c.company, true)
		return sliceutil.Map(totals, func(t budget.Total) agentTotal { return agentTotal{t, staff[t.AgentID].Name, staff[t.AgentID].Status} }), err
	}
}

func (s *server) projectTotals(c *call, q reportQuery) ([]projectTotal, error) {
	totals, err := s.listTotals(budget.ByProject)(c, q)
	if len(totals) == 0 {
		return nil, err
	}
	projects, err := byID(func(page core.Page[core.ProjectID]) ([]company.Project, error) {
		return s.Projects.List(c, company.ProjectQuery{Page: page, CompanyID: c.company, IncludeArchived: true})
	})
	return sliceutil.Map(totals, func(t budget.Total) projectTotal { return projectTotal{t, projects[t.ProjectID].Name} }), err
}

func (s *server) treeTotal(c *call, _ none) (total treeTotal, err error) {
	root, err := s.Issues.Get(c, c.issue)
	if err != nil {
		return total, err
	}
	below, err := byID(func(page core.Page[core.IssueID]) ([]issue.Summary, error) {
		return s.Issues.List(c, issue.Query{Page: page, CompanyID: root.CompanyID, DescendantOf: root.ID, IncludeHidden: true, Sort: issue.ByID})
	})
	if err != nil {
		return total, err
	}
	tree := append(slices.Collect(maps.Keys(below)), root.ID)
	total.IssueID, total.Issues = root.ID, len(tree)
	for issues := range slices.Chunk(tree, core.MaxPage) {
		runs, err := byID(func(page core.Page[core.RunID]) ([]heartbeat.Run, error) {
			return s.Runs.List(c, heartbeat.Query{Page: page, CompanyID: root.CompanyID, Issues: issues})
		})
		if err != nil {
			return total, err
		}
		for _, r := range runs {
			total.addRun(r, s.Clock().Now())
		}
	}
	total.Amounts, err = s.Budgets.Spent(c, budget.Query{CompanyID: root.CompanyID, Tree: root.ID})
	return total, err
}

// addRun counts a run that has started.
func (t *treeTotal) addRun(r heartbeat.Run, now time.Time) {
	if r.StartedAt.IsZero() {
		return
	}
	if r.Status.Ended() {
		now = r.FinishedAt
	}
	t.Runs++
	t.RuntimeMS += now.Sub(r.StartedAt).Milliseconds()
}
