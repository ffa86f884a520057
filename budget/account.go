package budget

import (
	"context"
	"time"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
)

// ScopeType is the sort of thing that has an account.
type ScopeType string

// The scopes.
const (
	CompanyScope ScopeType = "company"
	AgentScope   ScopeType = "agent"
	ProjectScope ScopeType = "project"
)

// AccountID is the id of the company, agent or project that an account belongs
// to, converted: AccountID(agentID).
type AccountID = core.ID[accountKind]

type accountKind struct{}

// Account holds the running totals of one scope.
type Account struct {
	core.Record[AccountID]
	Scope ScopeType `json:"scopeType"`
	// Month is the first instant of the UTC month that Monthly covers.
	Month    time.Time `json:"month"`
	Monthly  Amounts   `json:"monthly"`
	Lifetime Amounts   `json:"lifetime"`
	Policies []Policy  `json:"policies"`
	// Stopped is true if a hard limit had stopped the scope's work when the account was last charged
	// or reconciled.
	Stopped bool `json:"stopped"`
	// Live counts the scope's live runs, and Reserved is what they may still use of their reservations.
	Live     int         `json:"liveRuns"`
	Reserved Reservation `json:"reserved"`
	// Line is the queue of runs that wait for unreserved budget.
	Line []Waiter `json:"-"`
	// Recent is what an agent's latest runs used, of those that reported anything.
	Recent []RunUsage `json:"-"`
	// UnpricedModels are the models already reported to the board as unpriced. Only the company's
	// account has them.
	UnpricedModels []string `json:"-"`
	// Prices are those that the board has set, in the company's own account.
	Prices map[string]Price `json:"-"`
}

// AccountQuery selects the accounts of a company.
type AccountQuery struct {
	core.Page[AccountID]
	CompanyID core.CompanyID
}

func (a Account) entity() kernel.Entity {
	e := kernel.Entity{Type: string(a.Scope), ID: a.ID.String()}
	if a.Scope == AgentScope {
		e.Agent = core.AgentID(a.ID)
	}
	return e
}

func startOfMonth(t time.Time) time.Time {
	return time.Date(t.Year(), t.Month(), 1, 0, 0, 0, 0, time.UTC)
}

// asOf returns a with its monthly totals reset if now is in a later month. A clock that moves
// backwards does not reopen a month.
func (a Account) asOf(now time.Time) Account {
	if month := startOfMonth(now); month.After(a.Month) {
		a.Month, a.Monthly = month, Amounts{}
	}
	return a
}

func (a Account) withCost(c Cost) Account {
	a.UpdatedAt, a.Lifetime = c.CreatedAt, a.Lifetime.Add(c.Amounts)
	if !c.OccurredAt.Before(a.Month) {
		a.Monthly = a.Monthly.Add(c.Amounts)
	}
	return a
}

func (s *Service) loadAccount(tx *kernel.Tx, scope ScopeType, id AccountID) (Account, error) {
	a, ok, err := kernel.Find(tx, s.store.Accounts(), id)
	if !ok {
		a = Account{Record: kernel.RecordWithID(tx, id), Scope: scope}
	}
	return a.asOf(tx.Now), err
}

// loadAccounts returns the accounts that a subject's spending counts in.
func (s *Service) loadAccounts(tx *kernel.Tx, of Subject) (accounts []Account, err error) {
	ids := []AccountID{AccountID(tx.Company), AccountID(of.AgentID), AccountID(of.ProjectID)}
	if err := s.store.Accounts().Preload(tx, ids); err != nil {
		return nil, err
	}
	accounts = make([]Account, 0, len(ids))
	for i, scope := range []ScopeType{CompanyScope, AgentScope, ProjectScope} {
		if ids[i].IsZero() {
			continue
		}
		a, err := s.loadAccount(tx, scope, ids[i])
		if err != nil {
			return nil, err
		}
		accounts = append(accounts, a)
	}
	return accounts, nil
}

// Accounts returns the accounts of some of a company's scopes, by id. One that has
// never been charged is absent, so its totals read as zero.
func (s *Service) Accounts(ctx context.Context, company core.CompanyID, ids ...AccountID) (map[AccountID]Account, error) {
	if err := s.k.AuthorizeQuery(ctx, company, kernel.AccessRead, nil); err != nil {
		return nil, err
	}
	rows, err := s.store.Accounts().GetMany(ctx, ids)
	accounts := make(map[AccountID]Account, len(rows))
	for _, a := range rows {
		if a.CompanyID == company {
			accounts[a.ID] = a.asOf(s.k.Now())
		}
	}
	return accounts, err
}
