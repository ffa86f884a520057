package client

import (
	"context"
	"iter"
	"net/http"

	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/company/activity"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
)

// Monthly is a company's or an agent's budget and spend this month. A Budget of zero is no limit.
type Monthly struct {
	Budget core.Money `json:"budgetMonthlyCents"`
	Spent  core.Money `json:"spentMonthlyCents"`
}

// Company is a company with its monthly budget and spend.
type Company struct {
	company.Company
	Monthly
}

// Companies manages companies.
type Companies struct{ c *Client }

// List returns the companies that the caller may read.
func (s Companies) List(ctx context.Context, page core.Page[core.CompanyID]) iter.Seq2[Company, error] {
	return listByID[Company](ctx, s.c, "/companies", page)
}

// Create creates a company.
func (s Companies) Create(ctx context.Context, d company.Draft) (Company, error) {
	return post[Company](ctx, s.c, "/companies", d)
}

// Get returns a company.
func (s Companies) Get(ctx context.Context, id core.CompanyID) (Company, error) {
	return get[Company](ctx, s.c, s.c.companyPath(id, ""))
}

// Update edits a company.
func (s Companies) Update(ctx context.Context, id core.CompanyID, p company.Patch) (Company, error) {
	return patch[Company](ctx, s.c, s.c.companyPath(id, ""), p)
}

// Delete deletes a company with all in it. The id must be given.
func (s Companies) Delete(ctx context.Context, id core.CompanyID) error {
	return s.c.Do(ctx, http.MethodDelete, formatPath("/companies/%s", id), nil, nil)
}

// Dashboard is a summary of a company's state.
type Dashboard struct {
	CompanyID core.CompanyID `json:"companyId"`
	Agents    struct {
		Active  int `json:"active"`
		Running int `json:"running"`
		Paused  int `json:"paused"`
		Error   int `json:"error"`
	} `json:"agents"`
	Tasks struct {
		Open       int `json:"open"`
		InProgress int `json:"inProgress"`
		Blocked    int `json:"blocked"`
		Done       int `json:"done"`
	} `json:"tasks"`
	Costs struct {
		Spend       core.Money `json:"monthSpendCents"`
		Estimated   core.Money `json:"monthEstimatedCents"`
		Budget      core.Money `json:"monthBudgetCents"`
		Utilization float64    `json:"monthUtilizationPercent"`
	} `json:"costs"`
	PendingApprovals int `json:"pendingApprovals"`
	Budgets          struct {
		ActiveIncidents  int `json:"activeIncidents"`
		PendingApprovals int `json:"pendingApprovals"`
		PausedAgents     int `json:"pausedAgents"`
		PausedProjects   int `json:"pausedProjects"`
	} `json:"budgets"`
	// Days are the last 14 days of runs, oldest first.
	Days []heartbeat.Day `json:"runActivity"`
}

// Dashboard returns a company's dashboard.
func (c *Client) Dashboard(ctx context.Context, id core.CompanyID) (Dashboard, error) {
	return get[Dashboard](ctx, c, c.companyPath(id, "/dashboard"))
}

// Activity reads the audit log.
type Activity struct{ c *Client }

// List returns a company's entries, newest first unless q says otherwise.
func (s Activity) List(ctx context.Context, q core.EventQuery) iter.Seq2[core.Event, error] {
	return listByCursor(ctx, s.c, s.c.companyPath(q.CompanyID, "/activity"), q, "afterSeq", func(e core.Event) any { return e.Seq })
}

// Add appends a note to the log.
func (s Activity) Add(ctx context.Context, n activity.Note) (core.Event, error) {
	return post[core.Event](ctx, s.c, s.c.companyPath(n.CompanyID, "/activity"), n)
}

// Goals manages goals.
type Goals struct{ c *Client }

// List returns a company's goals.
func (s Goals) List(ctx context.Context, q company.GoalQuery) iter.Seq2[company.Goal, error] {
	return listByID[company.Goal](ctx, s.c, s.c.companyPath(q.CompanyID, "/goals"), q)
}

// Create creates a goal.
func (s Goals) Create(ctx context.Context, d company.GoalDraft) (company.Goal, error) {
	return post[company.Goal](ctx, s.c, s.c.companyPath(d.CompanyID, "/goals"), d)
}

// Get returns a goal.
func (s Goals) Get(ctx context.Context, id core.GoalID) (company.Goal, error) {
	return get[company.Goal](ctx, s.c, formatPath("/goals/%s", id))
}

// Update edits a goal.
func (s Goals) Update(ctx context.Context, id core.GoalID, p company.GoalPatch) (company.Goal, error) {
	return patch[company.Goal](ctx, s.c, formatPath("/goals/%s", id), p)
}

// Delete deletes a goal.
func (s Goals) Delete(ctx context.Context, id core.GoalID) (company.Goal, error) {
	return remove[company.Goal](ctx, s.c, formatPath("/goals/%s", id))
}

// Projects manages projects.
type Projects struct{ c *Client }

// List returns a company's projects.
func (s Projects) List(ctx context.Context, q company.ProjectQuery) iter.Seq2[company.Project, error] {
	return listByID[company.Project](ctx, s.c, s.c.companyPath(q.CompanyID, "/projects"), q)
}

// Create creates a project.
func (s Projects) Create(ctx context.Context, d company.ProjectDraft) (company.Project, error) {
	return post[company.Project](ctx, s.c, s.c.companyPath(d.CompanyID, "/projects"), d)
}

// Get returns a project.
func (s Projects) Get(ctx context.Context, id core.ProjectID) (company.Project, error) {
	return get[company.Project](ctx, s.c, formatPath("/projects/%s", id))
}

// Update edits a project.
func (s Projects) Update(ctx context.Context, id core.ProjectID, p company.ProjectPatch) (company.Project, error) {
	return patch[company.Project](ctx, s.c, formatPath("/projects/%s", id), p)
}

// Delete deletes a project.
func (s Projects) Delete(ctx context.Context, id core.ProjectID) (company.Project, error) {
	return remove[company.Project](ctx, s.c, formatPath("/projects/%s", id))
}
