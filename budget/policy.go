package budget

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
)

// Metric is what a policy limits, and the unit of its amounts.
type Metric string

// The metrics.
const (
	// Cents limits money, estimates included.
	Cents Metric = "billed_cents"
	// Tokens limits the sum of the four token counts, so it applies under a subscription too.
	Tokens Metric = "total_tokens"
)

// of returns the part of a that m limits, in micro-dollars or tokens.
func (m Metric) of(a Amounts) int64 {
	if m == Tokens {
		return a.Total()
	}
	return int64(a.Spend)
}

// unit returns the number of micro-dollars or tokens in one unit of a policy's Amount.
func (m Metric) unit() int64 {
	if m == Tokens {
		return 1
	}
	return int64(core.Cent)
}

func (m Metric) roundToUnit(n int64) int64 { return (n + m.unit()/2) / m.unit() }

// Window is the time over which a policy counts.
type Window string

// The windows.
const (
	Month    Window = "calendar_month_utc"
	Lifetime Window = "lifetime"
)

// Level is how near a policy's limit is.
type Level string

// The levels.
const (
	OK       Level = "ok"
	Warning  Level = "warning"
	HardStop Level = "hard_stop"
)

// PolicyID names a [Policy].
type PolicyID = core.ID[policyKind]

type policyKind struct{}

// Policy limits one scope. A scope has at most one for each metric and window.
type Policy struct {
	ID     PolicyID `json:"policyId"`
	Metric Metric   `json:"metric"`
	Window Window   `json:"windowKind"`
	// Amount is in cents or tokens. Zero means no limit.
	Amount      int64 `json:"amount"`
	WarnPercent int   `json:"warnPercent"`
	// Hard stops work at the limit. Notify opens an incident at the warning.
	Hard   bool `json:"hardStopEnabled"`
	Notify bool `json:"notifyEnabled"`
	Active bool `json:"isActive"`
	// IncidentID is the incident for the policy's current level, if any.
	IncidentID IncidentID `json:"incidentId"`
}

func (p Policy) limit() int64 { return p.Amount * p.Metric.unit() }

// isEnforced reports whether p can stop work.
func (p Policy) isEnforced() bool { return p.Active && p.Hard && p.Amount > 0 }

// usedAmount returns how much of p an account has used, in the units of Metric.of.
func (p Policy) usedAmount(a Account) int64 {
	if p.Window == Lifetime {
		return p.Metric.of(a.Lifetime)
	}
	return p.Metric.of(a.Monthly)
}

func (p Policy) level(a Account) Level {
	switch used := p.usedAmount(a); {
	case !p.Active || p.Amount == 0:
	case p.Hard && used >= p.limit():
		return HardStop
	case float64(used)*100 >= float64(p.limit())*float64(p.WarnPercent):
		return Warning
	}
	return OK
}

// windowBounds returns the start and the end of p's window in an account. A lifetime has neither.
func (p Policy) windowBounds(a Account) (start, end time.Time) {
	if p.Window == Lifetime {
		return start, end
	}
	return a.Month, a.Month.AddDate(0, 1, 0)
}

// Exhausted reports whether a hard limit of a is exhausted.
func (a Account) Exhausted() bool {
	return slices.ContainsFunc(a.Policies, func(p Policy) bool { return p.level(a) == HardStop })
}

// MonthlyBudget returns a's limit on money in a month, or zero.
func (a Account) MonthlyBudget() core.Money {
	for _, p := range a.Policies {
		if p.Active && p.Metric == Cents && p.Window == Month {
			return core.Money(p.limit())
		}
	}
	return 0
}

// PolicyDraft sets a policy. Nil fields stay as they are, or in a new policy get their defaults.
type PolicyDraft struct {
	CompanyID core.CompanyID `json:"-"`
	Scope     ScopeType      `json:"scopeType" validate:"required,oneof=company agent project"`
	// ScopeID may be left out for the company.
	ScopeID AccountID `json:"scopeId"`
	// Metric defaults to Cents.
	Metric Metric `json:"metric" validate:"omitempty,oneof=billed_cents total_tokens"`
	// Window defaults to Lifetime for a project, and otherwise to Month.
	Window Window `json:"windowKind" validate:"omitempty,oneof=calendar_month_utc lifetime"`
	// Amount is in cents or tokens. Zero means no limit.
	Amount int64 `json:"amount" validate:"min=0,max=1000000000000"`
	// WarnPercent defaults to 80, and the others to true.
	WarnPercent *int  `json:"warnPercent,omitzero" validate:"omitnil,min=1,max=100"`
	Hard        *bool `json:"hardStopEnabled,omitzero"`
	Notify      *bool `json:"notifyEnabled,omitzero"`
	Active      *bool `json:"isActive,omitzero"`
}

// SetPolicy adds or changes a policy, with effect at once: live runs stop if it is exhausted, and
// waiting work resumes if it no longer is. Only the board may.
func (s *Service) SetPolicy(ctx context.Context, d PolicyDraft) (PolicyUsage, error) {
	return kernel.Write(ctx, s.k, d.CompanyID, kernel.AccessAdmin, d, func(tx *kernel.Tx) (PolicyUsage, error) { return s.setPolicy(tx, d) })
}

func (s *Service) setPolicy(tx *kernel.Tx, d PolicyDraft) (PolicyUsage, error) {
	if d.Scope == CompanyScope {
		d.ScopeID = cmp.Or(d.ScopeID, AccountID(tx.Company))
	}
	if d.ScopeID.IsZero() {
		return PolicyUsage{}, core.Invalid("scopeId", "is required")
	}
	name, err := s.scopeName(tx, d.Scope, d.ScopeID)
	if err != nil || name == "" {
		return PolicyUsage{}, cmp.Or[error](err, core.Errorf(core.ErrNotFound, "scopeId: %s does not exist in this company", d.ScopeID))
	}
	a, err := s.loadAccount(tx, d.Scope, d.ScopeID)
	if err != nil {
		return PolicyUsage{}, err
	}
	if d.Window == "" && d.Scope == ProjectScope {
		d.Window = Lifetime
	}
	d.Metric, d.Window = cmp.Or(d.Metric, Cents), cmp.Or(d.Window, Month)
	id := core.DeriveID[PolicyID](a.ID, string(d.Metric), string(d.Window))
	i := slices.IndexFunc(a.Policies, func(p Policy) bool { return p.ID == id })
	if i < 0 {
		i, a.Policies = len(a.Policies), append(a.Policies, Policy{ID: id, Metric: d.Metric, Window: d.Window, WarnPercent: 80, Hard: true, Notify: true, Active: true})
	}
	p, changes := &a.Policies[i], core.Changes{}
	kernel.Set(changes, "amount", &p.Amount, &d.Amount)
	kernel.Set(changes, "warnPercent", &p.WarnPercent, d.WarnPercent)
	kernel.Set(changes, "hardStopEnabled", &p.Hard, d.Hard)
	kernel.Set(changes, "notifyEnabled", &p.Notify, d.Notify)
	kernel.Set(changes, "isActive", &p.Active, d.Active)
	if len(changes) > 0 {
		tx.AppendAuditEvent("budget.policy_upserted", a.entity(), kernel.Attrs{"policyId": id, "metric": p.Metric, "windowKind": p.Window, "changes": changes})
		if a, err = s.reconcileAccount(tx, a); err == nil {
			s.tracker.publish(tx, RunCharges{}, a)
			err = tx.Emit(LimitRaised{a.Scope, a.ID})
		}
	}
	return newStanding(a, a.Policies[i], name), err
}

// setMonthlyBudget sets the monthly policy of the agent id or, if id is zero, of the company.
func (s *Service) setMonthlyBudget(tx *kernel.Tx, id core.AgentID, monthly core.Money, by core.Actor) error {
	d := PolicyDraft{Scope: CompanyScope, Window: Month, Amount: int64((monthly + core.Cent - 1) / core.Cent), Active: new(true)}
	if !id.IsZero() {
		d.Scope, d.ScopeID = AgentScope, AccountID(id)
	}
	a, err := s.loadAccount(tx, d.Scope, cmp.Or(d.ScopeID, AccountID(tx.Company)))
	if err == nil && monthly != a.MonthlyBudget() { // a copy that is saved back leaves an inactive policy alone
		_, err = s.setPolicy(tx.As(by), d)
	}
	return err
}

// scopeName returns the name of what an account belongs to, or "" if that does not exist.
func (s *Service) scopeName(ctx context.Context, scope ScopeType, id AccountID) (string, error) {
	switch scope {
	case AgentScope:
		a, _, err := kernel.Find(ctx, s.store.Agents(), core.AgentID(id))
		return a.Name, err
	case ProjectScope:
		p, _, err := kernel.Find(ctx, s.store.Projects(), core.ProjectID(id))
		return p.Name, err
	default:
		c, _, err := kernel.Find(ctx, s.store.Companies(), core.CompanyID(id))
		return c.Name, err
	}
}
