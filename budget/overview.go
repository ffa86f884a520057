package budget

import (
	"cmp"
	"context"
	"math"
	"time"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
)

// PolicyUsage is a policy with its current usage. Amounts are in the policy's unit.
type PolicyUsage struct {
	Policy
	CompanyID   core.CompanyID `json:"companyId"`
	Scope       ScopeType      `json:"scopeType"`
	ScopeID     AccountID      `json:"scopeId"`
	ScopeName   string         `json:"scopeName"`
	WindowStart time.Time      `json:"windowStart"`
	WindowEnd   time.Time      `json:"windowEnd"`
	Observed    int64          `json:"observedAmount"`
	Remaining   int64          `json:"remainingAmount"`
	Utilization float64        `json:"utilizationPercent"`
	Level       Level          `json:"status"`
	// Paused says that this or another policy has stopped the scope's work.
	Paused bool `json:"paused"`
}

func newStanding(a Account, p Policy, name string) PolicyUsage {
	st := PolicyUsage{
		Policy: p, CompanyID: a.CompanyID, Scope: a.Scope, ScopeID: a.ID, ScopeName: name,
		Observed: p.Metric.roundToUnit(p.usedAmount(a)), Level: p.level(a), Paused: a.Exhausted(),
	}
	st.WindowStart, st.WindowEnd = p.windowBounds(a)
	if p.Amount > 0 {
		st.Remaining, st.Utilization = max(p.Amount-st.Observed, 0), math.Round(float64(p.usedAmount(a))/float64(p.limit())*1e4)/100
	}
	return st
}

// Standings returns a's policies with how much of each is used. name is that of its scope.
func (a Account) Standings(name string) (all []PolicyUsage) {
	for _, p := range a.Policies {
		all = append(all, newStanding(a, p, name))
	}
	return all
}

// Overview is the state of a company's budgets.
type Overview struct {
	Policies []PolicyUsage `json:"policies"`
	// Incidents are the open ones, newest first.
	Incidents      []Incident `json:"activeIncidents"`
	PausedAgents   int        `json:"pausedAgentCount"`
	PausedProjects int        `json:"pausedProjectCount"`
	// UnpricedModels have been used without a price, and count at the highest rate.
	UnpricedModels []string `json:"unpricedModels"`
}

// Overview returns the state of a company's budgets.
func (s *Service) Overview(ctx context.Context, id core.CompanyID) (o Overview, err error) {
	if o.Incidents, err = s.Incidents(ctx, IncidentQuery{CompanyID: id, Status: IncidentOpen}); err != nil {
		return o, err
	}
	accounts, err := kernel.ListAll(ctx, s.store.Accounts(), func(p core.Page[AccountID]) AccountQuery { return AccountQuery{Page: p, CompanyID: id} })
	if err != nil {
		return o, err
	}
	names, err := s.scopeNames(ctx, id, accounts)
	for _, a := range accounts {
		o.UnpricedModels = append(o.UnpricedModels, a.UnpricedModels...)
		a = a.asOf(s.k.Now())
		if len(a.Policies) == 0 {
			continue
		}
		o.Policies = append(o.Policies, a.Standings(names[a.ID])...)
		if a.Exhausted() && a.Scope == AgentScope {
			o.PausedAgents++
		} else if a.Exhausted() && a.Scope == ProjectScope {
			o.PausedProjects++
		}
	}
	return o, err
}

// scopeNames returns the names of the company and of the scopes that have a policy.
func (s *Service) scopeNames(ctx context.Context, company core.CompanyID, accounts []Account) (map[AccountID]string, error) {
	var agentIDs []core.AgentID
	var projectIDs []core.ProjectID
	for _, a := range accounts {
		if len(a.Policies) > 0 && a.Scope == AgentScope {
			agentIDs = append(agentIDs, core.AgentID(a.ID))
		} else if len(a.Policies) > 0 && a.Scope == ProjectScope {
			projectIDs = append(projectIDs, core.ProjectID(a.ID))
		}
	}
	name, companyErr := s.scopeName(ctx, CompanyScope, AccountID(company))
	names := map[AccountID]string{AccountID(company): name}
	agents, agentsErr := s.store.Agents().GetMany(ctx, agentIDs)
	for _, a := range agents {
		names[AccountID(a.ID)] = a.Name
	}
	projects, err := s.store.Projects().GetMany(ctx, projectIDs)
	for _, p := range projects {
		names[AccountID(p.ID)] = p.Name
	}
	return names, cmp.Or(companyErr, agentsErr, err)
}

// Alerts counts a company's open incidents and the scopes that a hard limit has paused.
type Alerts struct {
	Incidents, PausedAgents, PausedProjects int
}

// Alerts returns the counts of an [Overview]. It reads only the current incidents, not every account.
func (s *Service) Alerts(ctx context.Context, id core.CompanyID) (Alerts, error) {
	current, err := s.Incidents(ctx, IncidentQuery{CompanyID: id, Current: true})
	var alerts Alerts
	paused := map[AccountID]bool{}
	for _, in := range current {
		if in.Status == IncidentOpen {
			alerts.Incidents++
		}
		if in.Threshold != HardThreshold || paused[in.ScopeID] {
			continue
		}
		paused[in.ScopeID] = true
		switch in.Scope {
		case AgentScope:
			alerts.PausedAgents++
		case ProjectScope:
			alerts.PausedProjects++
		}
	}
	return alerts, err
}
