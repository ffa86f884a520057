package paperclip

import (
	"context"

	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/budget"
	"github.com/paperclip/paperclip/company/approval"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/issue"
)

// Dashboard is a company at a glance. Its cost does not grow with history.
type Dashboard struct {
	Agents map[agent.Status]int
	Issues map[issue.Status]int
	// Account is the company's own.
	Account budget.Account
	Alerts  budget.Alerts
	// Approvals counts the pending ones.
	Approvals map[approval.Type]int
	// Days are the last 14 days of runs, oldest first.
	Days []heartbeat.Day
}

// Dashboard returns a company's dashboard.
func (e *Engine) Dashboard(ctx context.Context, id core.CompanyID) (d Dashboard, err error) {
	if err := e.kernel.AuthorizeQuery(ctx, id, kernel.AccessRead, nil); err != nil {
		return d, err
	}
	ctx = core.WithActor(ctx, core.System()) // every part needs the access just checked
	if d.Agents, err = e.Agents.Counts(ctx, id); err != nil {
		return d, err
	}
	if d.Issues, err = e.Issues.Counts(ctx, id); err != nil {
		return d, err
	}
	accounts, err := e.Budgets.Accounts(ctx, id, budget.AccountID(id))
	if err != nil {
		return d, err
	}
	d.Account = accounts[budget.AccountID(id)]
	if d.Alerts, err = e.Budgets.Alerts(ctx, id); err != nil {
		return d, err
	}
	if d.Approvals, err = e.Approvals.Counts(ctx, id); err != nil {
		return d, err
	}
	d.Days, err = e.Runs.RecentDays(ctx, id)
	return d, err
}
