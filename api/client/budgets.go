package client

import (
	"context"
	"iter"
	"net/http"

	"github.com/paperclip/paperclip/budget"
	"github.com/paperclip/paperclip/core"
)

// Budgets manages limits and costs. A monthly budget is also a field of a company's or an agent's patch.
type Budgets struct{ c *Client }

// Overview returns a company's limits and their usage.
func (s Budgets) Overview(ctx context.Context, id core.CompanyID) (budget.Overview, error) {
	return get[budget.Overview](ctx, s.c, s.c.companyPath(id, "/budgets/overview"))
}

// policyDraft also sends an amount of zero, which removes the limit.
type policyDraft struct {
	budget.PolicyDraft
	Limit *int64 `json:"amount"`
}

// SetPolicy creates or edits a limit.
func (s Budgets) SetPolicy(ctx context.Context, d budget.PolicyDraft) (budget.PolicyUsage, error) {
	return post[budget.PolicyUsage](ctx, s.c, s.c.companyPath(d.CompanyID, "/budgets/policies"), policyDraft{d, &d.Amount})
}

// Incidents returns the times that a threshold was crossed.
func (s Budgets) Incidents(ctx context.Context, q budget.IncidentQuery) iter.Seq2[budget.Incident, error] {
	return listByID[budget.Incident](ctx, s.c, s.c.companyPath(q.CompanyID, "/budget-incidents"), q)
}

// Resolve decides an incident.
func (s Budgets) Resolve(ctx context.Context, in core.CompanyID, id budget.IncidentID, r budget.Resolution) (budget.Incident, error) {
	return post[budget.Incident](ctx, s.c, s.c.companyPath(in, formatPath("/budget-incidents/%s/resolve", id)), r)
}

// Report records a cost in the ledger.
func (s Budgets) Report(ctx context.Context, d budget.Draft) (budget.Cost, error) {
	return post[budget.Cost](ctx, s.c, s.c.companyPath(d.CompanyID, "/cost-events"), d)
}

// Costs returns the ledger's entries.
func (s Budgets) Costs(ctx context.Context, q budget.Query) iter.Seq2[budget.Cost, error] {
	return listByID[budget.Cost](ctx, s.c, s.c.companyPath(q.CompanyID, "/cost-events"), q)
}

// Spending is a sum of costs beside the company's monthly budget.
type Spending struct {
	Spend     core.Money `json:"spendCents"`
	Estimated core.Money `json:"estimatedCents"`
	Budget    core.Money `json:"budgetCents"`
}

// Total is a sum of costs with the name of its agent or project.
type Total struct {
	budget.Total
	AgentName   string `json:"agentName,omitzero"`
	ProjectName string `json:"projectName,omitzero"`
}

var reports = map[budget.Grouping]string{
	budget.ByAgent: "by-agent", budget.ByAgentModel: "by-agent-model", budget.ByProject: "by-project", budget.ByModel: "by-provider",
	budget.ByGoal: "by-goal", budget.ByIssue: "by-issue", budget.ByBillingCode: "by-billing-code",
}

func getReport[T any](ctx context.Context, c *Client, name string, q budget.Query) (T, error) {
	if !q.RunID.IsZero() {
		return *new(T), core.Invalid("RunID", "cannot be sent over HTTP; a run has its own Usage")
	}
	return doRequest[T](ctx, c, http.MethodGet, c.companyPath(q.CompanyID, "/costs/"+name), q)
}

// Spent sums the costs that q selects.
func (s Budgets) Spent(ctx context.Context, q budget.Query) (Spending, error) {
	return getReport[Spending](ctx, s.c, "summary", q)
}

// Totals sums the costs that q selects, in groups.
func (s Budgets) Totals(ctx context.Context, q budget.Query, by budget.Grouping) ([]Total, error) {
	return getReport[[]Total](ctx, s.c, reports[by], q)
}

// Prices returns the prices by which a company's usage is estimated.
func (s Budgets) Prices(ctx context.Context, id core.CompanyID) ([]budget.ModelPrice, error) {
	return get[[]budget.ModelPrice](ctx, s.c, s.c.companyPath(id, "/prices"))
}

// SetPrice sets a model's price.
func (s Budgets) SetPrice(ctx context.Context, id core.CompanyID, p budget.ModelPrice) (budget.ModelPrice, error) {
	return post[budget.ModelPrice](ctx, s.c, s.c.companyPath(id, "/prices"), p)
}
