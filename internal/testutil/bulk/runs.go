package bulk

import (
	"cmp"
	"context"
	"time"

	"github.com/paperclip/paperclip/budget"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/internal/sliceutil"
	"github.com/paperclip/paperclip/issue"
)

var sources = []budget.Source{
	{Provider: "anthropic", Model: "claude-sonnet-4-5", Billing: "metered_api"},
	{Provider: "openai", Model: "gpt-5", Billing: "metered_api"},
	{Provider: "anthropic", Model: "claude-haiku-4-5", Billing: "metered_api"},
}

// run writes a run that takes less than most, with its comment and its cost.
func (f *firm) run(ctx context.Context, is *issue.Issue, most time.Duration) {
	began := is.UpdatedAt
	is.StartedAt, is.UpdatedAt = cmp.Or(is.StartedAt, began), began.Add(time.Duration(f.rand.Int64N(int64(most)))).Truncate(time.Millisecond)
	r := heartbeat.Run{
		Record: fresh[core.RunID](f, began), AgentID: cmp.Or(is.AssigneeID, f.Agent), IssueID: is.ID, Status: heartbeat.Succeeded,
		Source: heartbeat.FromAutomation, WakeReason: "issue_assigned", Priority: is.Priority, AdapterType: f.agents[0].AdapterType,
		StartedAt: began, FinishedAt: is.UpdatedAt, Held: []core.IssueID{is.ID}, Commented: true, Acted: true, Summary: f.prose(10),
		Usage: budget.Amounts{
			Tokens: core.Tokens{Input: f.rand.Int64N(40_000), CacheRead: f.rand.Int64N(400_000), Output: f.rand.Int64N(8000)},
			Spend:  core.Money(1 + f.rand.Int64N(int64(80*core.Cent))),
		},
	}
	r.UpdatedAt = r.FinishedAt
	date := r.FinishedAt.Format(time.DateOnly)
	day := f.days[date]
	day.Total++
	if f.oneIn(25) {
		r.Status, r.ErrorCode, r.Error = heartbeat.Failed, "adapter_failed", f.prose(8)
		day.Failed, day.FailedByCode = day.Failed+1, sliceutil.Counted(day.FailedByCode, "", r.ErrorCode)
	} else {
		day.Succeeded++
	}
	f.days[date], f.latest[r.AgentID], f.Run = day, r, r.ID
	f.db.Runs().Put(ctx, r)
	f.comment(ctx, is, issue.Comment{AuthorType: core.Agent(f.Company, r.AgentID, r.ID).Kind, AuthorAgentID: r.AgentID, RunID: r.ID})

	c := budget.Cost{
		Record: fresh[budget.CostID](f, r.FinishedAt), Subject: budget.SubjectOf(r.AgentID, r.ID, *is),
		Source: sources[f.skewed(len(sources))], Amounts: r.Usage, OccurredAt: r.FinishedAt,
	}
	c.Biller = c.Provider
	f.db.Costs().Put(ctx, c)
	f.charge(budget.CompanyScope, budget.AccountID(f.Company), c)
	f.charge(budget.AgentScope, budget.AccountID(c.AgentID), c)
	if !c.ProjectID.IsZero() {
		f.charge(budget.ProjectScope, budget.AccountID(c.ProjectID), c)
	}
	f.audit(ctx, "cost.reported", kernel.Entity{Type: "cost_event", ID: c.ID.String(), Agent: r.AgentID, Run: r.ID}, r.FinishedAt, kernel.Attrs{"costCents": c.Spend, "model": c.Model})
}

func (f *firm) charge(scope budget.ScopeType, id budget.AccountID, c budget.Cost) {
	a := f.accounts[id]
	a.Scope, a.Month, a.Lifetime = scope, time.Date(f.now.Year(), f.now.Month(), 1, 0, 0, 0, 0, time.UTC), a.Lifetime.Add(c.Amounts)
	if !c.OccurredAt.Before(a.Month) {
		a.Monthly = a.Monthly.Add(c.Amounts)
	}
	f.accounts[id] = a
}

// writeTotals writes the counters and accounts.
func (f *firm) writeTotals(ctx context.Context) error {
	c, err := f.db.Companies().Get(ctx, f.Company)
	if err != nil {
		return err
	}
	c.IssueCounter = f.issues
	f.db.Companies().Put(ctx, c)
	f.db.IssueCounts().Put(ctx, issue.Counts{Record: record(f, f.Company, f.now), ByStatus: f.counts})
	for id, a := range f.accounts {
		stored, _, err := kernel.Find(ctx, f.db.Accounts(), id)
		if err != nil {
			return err
		}
		a.Record, a.Policies = record(f, id, f.now), stored.Policies
		f.db.Accounts().Put(ctx, a)
	}
	for date, d := range f.days {
		d.Record, d.Date = record(f, core.DeriveID[core.ID[heartbeat.Day]](f.Company, date), f.now), date
		f.db.Days().Put(ctx, d)
	}
	for id, r := range f.latest {
		f.db.States().Put(ctx, heartbeat.State{Record: record(f, id, f.now), LastRunID: r.ID, LastStatus: r.Status})
	}
	return nil
}
