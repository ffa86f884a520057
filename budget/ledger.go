// Package budget records spending and enforces limits. It maintains a ledger, running totals for
// each company, agent and project that always equal the ledger, and policies on those totals.
//
// A run reserves what it is expected to use before it starts, is charged as it goes, and
// is stopped at the limit. Spending therefore passes a hard limit by at most one usage
// report for each live run.
package budget

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/paperclip/paperclip/company/approval"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/internal/sliceutil"
	"github.com/paperclip/paperclip/issue"
)

// Amounts are tokens and the money that they cost.
type Amounts struct {
	core.Tokens
	// Spend is billed and estimated money together.
	Spend core.Money `json:"costCents"`
	// Estimated is the part of Spend that comes from the price table.
	Estimated core.Money `json:"estimatedCents"`
	// Unpriced counts the tokens of models that the table lacks. They are estimated
	// at its highest rates.
	Unpriced int64 `json:"unpricedTokens"`
}

// Add returns a + b.
func (a Amounts) Add(b Amounts) Amounts {
	return Amounts{a.Tokens.Add(b.Tokens), a.Spend + b.Spend, a.Estimated + b.Estimated, a.Unpriced + b.Unpriced}
}

func (a Amounts) sub(b Amounts) Amounts {
	return Amounts{a.Sub(b.Tokens), a.Spend - b.Spend, a.Estimated - b.Estimated, a.Unpriced - b.Unpriced}
}

// clampNonNegative returns a with zero for each figure that is negative.
func (a Amounts) clampNonNegative() Amounts {
	return Amounts{a.Clamp(), max(a.Spend, 0), max(a.Estimated, 0), max(a.Unpriced, 0)}
}

// Subject is what spending is attributed to.
type Subject struct {
	AgentID     core.AgentID   `json:"agentId" validate:"required"`
	IssueID     core.IssueID   `json:"issueId"`
	ProjectID   core.ProjectID `json:"projectId"`
	GoalID      core.GoalID    `json:"goalId"`
	RunID       core.RunID     `json:"heartbeatRunId"`
	BillingCode string         `json:"billingCode" validate:"name"`
}

// SubjectOf returns the Subject of a run on an issue, which may be zero.
func SubjectOf(agent core.AgentID, run core.RunID, is issue.Issue) Subject {
	return Subject{agent, is.ID, is.ProjectID, is.GoalID, run, is.BillingCode}
}

// Source identifies the provider, model and billing type of some usage.
type Source struct {
	Provider string `json:"provider" validate:"filled,name"`
	Model    string `json:"model" validate:"filled,name"`
	// Billing is core.BillingUnknown if it is empty or not a known type.
	Billing core.Billing `json:"billingType" validate:"omitempty,oneof=unknown metered_api subscription_included subscription_overage credits fixed"`
}

// CostID names a [Cost].
type CostID = core.ID[costKind]

type costKind struct{}

// Cost is one line of the ledger. Lines are never edited: when a bill replaces an
// estimate, a further line holds the difference, which may be negative.
type Cost struct {
	core.Record[CostID]
	Subject
	Source
	Biller string `json:"biller"`
	Amounts
	OccurredAt time.Time `json:"occurredAt"`
}

// Draft is spending that an agent or a person reports.
type Draft struct {
	CompanyID core.CompanyID `json:"-"`
	// For an agent, AgentID and RunID default to its own. The rest defaults to the
	// run's or the issue's.
	Subject
	Source
	// Biller defaults to Provider.
	Biller string `json:"biller" validate:"name"`
	core.Tokens
	// LongCacheWrite is the part of CacheWrite with the provider's longer lifetime.
	LongCacheWrite int64 `json:"longCacheWriteTokens" validate:"min=0,max=1000000000000"`
	// Cost is what was billed. If it is zero, the tokens are estimated as one model call.
	// Under core.BillingSubscription it is not charged.
	Cost core.Money `json:"costCents" validate:"money"`
	// OccurredAt defaults to now, and a later time counts as now. For a run it is no earlier
	// than the month in which that began, or while it is live than the present month.
	OccurredAt time.Time `json:"occurredAt"`
	// IdempotencyKey makes a repeat of the call return the first call's line.
	IdempotencyKey string `json:"idempotencyKey" validate:"title"`
}

// Query selects ledger lines of a company. Lists put the newest first.
type Query struct {
	core.Page[CostID]
	CompanyID core.CompanyID `json:"-"`
	AgentID   core.AgentID   `json:"agentId"`
	ProjectID core.ProjectID `json:"projectId"`
	RunID     core.RunID     `json:"heartbeatRunId"`
	// Tree selects an issue and its descendants.
	Tree core.IssueID `json:"issueId"`
	// From and To bound OccurredAt, both inclusive.
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
}

// Store is what this package needs of a store.
type Store interface {
	issue.Store
	// Costs is only added to: a store may keep sums of its lines.
	Costs() core.Table[CostID, Cost, Query]
	Accounts() core.Table[AccountID, Account, AccountQuery]
	Tabs() core.Table[core.RunID, RunCharges, core.Page[core.RunID]]
	Incidents() core.Table[IncidentID, Incident, IncidentQuery]
	// SumCosts totals the lines that q selects, whatever its Page, in groups, as
	// [Service.Totals] describes.
	SumCosts(ctx context.Context, q Query, by Grouping) ([]Total, error)
}

// Service records spending and manages budget policies.
type Service struct {
	k      *kernel.Kernel
	store  Store
	prices map[string]Price // the host's, by lower-case model name
	// tracker enforces limits between commits.
	tracker    *tracker
	references approval.ReferenceChecker
}

// NewService returns the Service of an engine. prices add to and override [DefaultPrices].
func NewService(k *kernel.Kernel, store Store, prices map[string]Price, references approval.ReferenceChecker) *Service {
	s := &Service{k: k, store: store, prices: map[string]Price{}, references: references}
	for model, price := range prices {
		s.prices[strings.ToLower(model)] = price
	}
	s.tracker = newTracker(s)
	kernel.RegisterTaskHandler(k, monthTaskKind, s.reconcileStoredAccount)
	return s
}

// reportTimeout is how long a report waits for the store.
const reportTimeout = time.Minute

// Report records spending. What is reported for a run counts once with what the run's adapter
// metered for the same model: the run is charged the larger. An agent may report only its own,
// also for a run that has ended. The money has already been spent, so the report is recorded even
// if ctx has been cancelled.
func (s *Service) Report(ctx context.Context, d Draft) (Cost, error) {
	a, err := core.ActorFrom(ctx)
	if err != nil {
		return Cost{}, err
	}
	d.AgentID, d.RunID = cmp.Or(d.AgentID, a.Agent), cmp.Or(d.RunID, a.Run)
	d.Billing = d.Billing.Normalize()
	a.Run = core.RunID{}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), reportTimeout)
	defer cancel()
	return kernel.Write(core.WithActor(ctx, a), s.k, d.CompanyID, kernel.AccessWrite, &d, func(tx *kernel.Tx) (Cost, error) {
		if a.IsAgentOrPlugin() && !a.Is(d.AgentID) {
			return Cost{}, core.Errorf(core.ErrForbidden, "an agent may report only its own costs, not those of agentId %v", d.AgentID)
		}
		c, _, err := kernel.CreateIdempotent(tx, s.store.Costs(), "cost "+d.AgentID.String(), d.IdempotencyKey, func() (Cost, error) { return s.recordReport(tx, d) })
		return c, err
	})
}

func (s *Service) recordReport(tx *kernel.Tx, d Draft) (c Cost, err error) {
	charges, err := kernel.GetReferenced(tx, s.store.Tabs(), "heartbeatRunId", d.RunID)
	if err != nil {
		return c, err
	}
	if !d.RunID.IsZero() && charges.AgentID != d.AgentID {
		return c, core.Errorf(core.ErrRule, "heartbeatRunId: run %v does not belong to agent %v", d.RunID, d.AgentID)
	}
	if c.Subject, err = s.resolveSubject(tx, d.Subject, charges.Subject); err != nil {
		return c, err
	}
	if c.OccurredAt, err = core.InputTime("occurredAt", d.OccurredAt); err != nil {
		return c, err
	}
	if c.OccurredAt.IsZero() || c.OccurredAt.After(tx.Now) {
		c.OccurredAt = tx.Now
	}
	if earliest := charges.earliestReportTime(tx.Now); c.OccurredAt.Before(earliest) {
		c.OccurredAt = earliest
	}
	c.Source, c.Biller = d.Source, d.Biller
	pricer, err := s.loadPricer(tx)
	if err != nil {
		return c, err
	}
	c.Amounts = pricer.priceUsage(Metered{Source: d.Source}.AddCall(d.Tokens, d.LongCacheWrite, d.Cost))
	c = c.asNewEntry(tx)
	if d.RunID.IsZero() {
		return c, s.recordOutsideRun(tx, c)
	}
	if charges, err = s.reconcileCharges(tx, charges, charges.withReported(c), c); err != nil {
		return c, err
	}
	return c, tx.Emit(Charged{charges.ID, charges.Total()})
}

// recordOutsideRun appends a ledger entry that belongs to no run.
func (s *Service) recordOutsideRun(tx *kernel.Tx, c Cost) error {
	if err := s.appendLedgerEntries(tx, c); err != nil {
		return err
	}
	accounts, err := s.loadAccounts(tx, c.Subject)
	s.tracker.publish(tx, RunCharges{}, accounts...)
	return err
}

// resolveSubject verifies what a report names, and fills in the rest from its run and issue.
func (s *Service) resolveSubject(tx *kernel.Tx, named, run Subject) (Subject, error) {
	if _, err := kernel.GetReferenced(tx, s.store.Agents(), "agentId", named.AgentID); err != nil {
		return named, err
	}
	if _, err := kernel.GetReferenced(tx, s.store.Projects(), "projectId", named.ProjectID); err != nil {
		return named, err
	}
	if _, err := kernel.GetReferenced(tx, s.store.Goals(), "goalId", named.GoalID); err != nil {
		return named, err
	}
	is, err := kernel.GetReferenced(tx, s.store.Issues(), "issueId", named.IssueID)
	return Subject{
		AgentID: named.AgentID, RunID: named.RunID, IssueID: cmp.Or(is.ID, run.IssueID),
		// A run's project comes first, so that its spending cannot be steered past that budget.
		ProjectID: cmp.Or(run.ProjectID, named.ProjectID, is.ProjectID),
		GoalID:    cmp.Or(named.GoalID, is.GoalID, run.GoalID), BillingCode: cmp.Or(named.BillingCode, is.BillingCode, run.BillingCode),
	}, err
}

// asNewEntry returns c as a new line, with its defaults.
func (c Cost) asNewEntry(tx *kernel.Tx) Cost {
	c.Record, c.Biller, c.Billing = kernel.NewRecord[CostID](tx), cmp.Or(c.Biller, c.Provider), c.Billing.Normalize()
	return c
}

// Booked is emitted when lines were added to the ledger. It holds their sum.
type Booked struct{ Amounts }

// appendLedgerEntries adds lines to the ledger and to the totals. Nothing else does either. Limits
// are evaluated after the last line, since one may offset another.
func (s *Service) appendLedgerEntries(tx *kernel.Tx, lines ...Cost) error {
	var charged []AccountID
	var sum Amounts
	for _, c := range lines {
		sum = sum.Add(c.Amounts)
		s.store.Costs().Put(tx, c)
		tx.AppendAuditEvent("cost.reported", kernel.Entity{Type: "cost_event", ID: c.ID.String(), Agent: c.AgentID, Run: c.RunID},
			kernel.Attrs{"costCents": c.Spend, "model": c.Model})
		accounts, err := s.loadAccounts(tx, c.Subject)
		if err != nil {
			return err
		}
		for _, a := range accounts {
			if a.Scope == CompanyScope && c.Unpriced > 0 {
				a = recordUnpricedModel(tx, a, c.Model)
			}
			s.store.Accounts().Put(tx, a.withCost(c))
			if len(a.Policies) > 0 {
				charged = append(charged, a.ID)
			}
		}
	}
	for _, id := range sliceutil.Distinct(charged) {
		if err := s.reconcileStoredAccount(tx, id); err != nil {
			return err
		}
	}
	if sum == (Amounts{}) {
		return nil
	}
	return tx.Emit(Booked{sum})
}

// Costs returns ledger lines.
func (s *Service) Costs(ctx context.Context, q Query) ([]Cost, error) {
	if err := s.authorizeQuery(ctx, &q); err != nil {
		return nil, err
	}
	return s.store.Costs().List(ctx, q)
}

func (s *Service) authorizeQuery(ctx context.Context, q *Query) (err error) {
	if err := s.k.AuthorizeQuery(ctx, q.CompanyID, kernel.AccessRead, *q); err != nil {
		return err
	}
	if q.From, err = core.InputTime("from", q.From); err != nil {
		return err
	}
	q.To, err = core.InputTime("to", q.To)
	return err
}
