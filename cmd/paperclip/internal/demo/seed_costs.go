package demo

import (
	"math/rand/v2"
	"time"

	"github.com/paperclip/paperclip/budget"
	"github.com/paperclip/paperclip/core"
)

const (
	day         = 24 * time.Hour
	historyDays = 30
)

// recordCosts records a month of history, at about the company's ongoing rate, and sets the
// budgets. Those of the agents that keep working are more than they can spend in a month.
func (s *seeder) recordCosts() {
	random, now := rand.New(rand.NewPCG(1, 1)), s.Clock().Now()
	for ago := historyDays - 1; ago >= 0; ago-- {
		for _, r := range seedAgents {
			projects := []string{billing, billing, mobile, platform}
			if r.name == cmo || r.manager == cmo || r.name == researcher {
				projects = []string{launch}
			}
			tokens, cost := computeUsage(r.config.Model, int64(70_000-1000*ago)/2+random.Int64N(70_000))
			s.recordResult(s.Budgets.Report(s.ctx, budget.Draft{
				CompanyID: s.company, Tokens: tokens, Cost: cost, OccurredAt: now.Add(-time.Duration(ago) * day),
				AgentID: s.agents[r.name], ProjectID: s.projects[projects[random.IntN(len(projects))]],
				Provider: provider, Model: r.config.Model, Billing: core.BillingMetered,
			}))
		}
	}
	limit := func(scope budget.ScopeType, id budget.AccountID, amount core.Money) {
		s.recordResult(s.Budgets.SetPolicy(s.ctx, budget.PolicyDraft{CompanyID: s.company, Scope: scope, ScopeID: id, Window: budget.Month, Amount: amount.Cents()}))
	}
	for _, name := range []string{billing, platform, launch} {
		limit(budget.ProjectScope, budget.AccountID(s.projects[name]), 4000*core.Dollar)
	}
	for _, name := range []string{cto, lead, backend, frontend, devops} {
		limit(budget.AgentScope, budget.AccountID(s.agents[name]), 2000*core.Dollar)
	}
	year, month, _ := now.UTC().Date()
	spent, err := s.Budgets.Spent(s.ctx, budget.Query{CompanyID: s.company, AgentID: s.agents[researcher], From: time.Date(year, month, 1, 0, 0, 0, 0, time.UTC)})
	s.recordError(err)
	limit(budget.AgentScope, budget.AccountID(s.agents[researcher]), spent.Spend/core.Dollar*core.Dollar) // which stops it
}
