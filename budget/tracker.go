package budget

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
)

// tracker is this node's copy of the accounts and run charges that its [Allowance]s depend on.
// This node's commits update it in commit order, and [Reservations.Refresh] reads those of other
// nodes.
type tracker struct {
	service *Service

	mu     sync.Mutex
	runs   map[core.RunID]*Allowance
	scopes map[AccountID]*trackedScope
}

// trackedScope is an account in which this node has runs.
type trackedScope struct {
	account Account
	// version counts the commits of this node that have replaced account.
	version int
	runs    map[*Allowance]struct{}
	// unstored is the sum of the runs' unstored usage.
	unstored Amounts
}

// usageReport is what one report of a run has added.
type usageReport struct {
	run   *Allowance
	added Amounts
}

func newTracker(s *Service) *tracker {
	return &tracker{service: s, runs: map[core.RunID]*Allowance{}, scopes: map[AccountID]*trackedScope{}}
}

func (t *tracker) now() time.Time { return t.service.k.Now() }

func (t *tracker) addAllowance(a *Allowance, accounts []Account) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.runs[a.charges.ID] = a
	for _, account := range accounts {
		if t.scopes[account.ID] == nil {
			t.scopes[account.ID] = &trackedScope{account: account, runs: map[*Allowance]struct{}{}}
		}
		scope := t.scopes[account.ID]
		scope.runs[a] = struct{}{}
		a.scopes = append(a.scopes, scope)
	}
}

func (t *tracker) removeAllowance(a *Allowance) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.runs, a.charges.ID)
	for _, scope := range a.scopes {
		scope.unstored = scope.unstored.sub(a.unstored)
		delete(scope.runs, a)
		if len(scope.runs) == 0 {
			delete(t.scopes, scope.account.ID)
		}
	}
	a.scopes = nil
}

// publish passes charges, which may be zero, and accounts to the tracker when tx commits. They
// must be consistent with each other, and must not change afterwards.
func (t *tracker) publish(tx *kernel.Tx, charges RunCharges, accounts ...Account) {
	tx.AfterCommit(func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		for _, account := range accounts {
			if scope := t.scopes[account.ID]; scope != nil {
				scope.version++
			}
		}
		t.replaceRows([]RunCharges{charges}, accounts)
	})
}

// replaceRows takes newer rows and stops the runs that have no allowance left. It needs mu.
func (t *tracker) replaceRows(runCharges []RunCharges, accounts []Account) {
	var changed []*trackedScope
	for _, account := range accounts {
		if scope := t.scopes[account.ID]; scope != nil {
			scope.account = account
			changed = append(changed, scope)
		}
	}
	if len(changed) == 0 {
		return
	}
	now := t.now()
	for _, charges := range runCharges {
		if a := t.runs[charges.ID]; a != nil {
			a.charges = charges
			a.updateUnstored(now)
		}
	}
	for _, scope := range changed {
		scope.enforce(now, nil)
	}
}

// enforce stops the scope's runs if a hard limit is reached, unstored usage included.
// report is the one that has just arrived, or nil.
func (s *trackedScope) enforce(now time.Time, report *usageReport) {
	account := s.account.asOf(now)
	for _, p := range account.Policies {
		used := p.usedAmount(account) + p.Metric.of(s.unstored)
		if !p.isEnforced() || used < p.limit() {
			continue
		}
		if report != nil && used > p.limit() && p.Metric.of(report.added) > 0 {
			report.run.notifyBreach(Breach{PolicyLimit, true})
		}
		for run := range s.runs {
			run.notifyBreach(Breach{Kind: PolicyLimit})
		}
	}
}

// Refresh reads what other nodes have committed to the accounts of this node's
// [Allowance]s. It takes no lock.
func (t Reservations) Refresh(ctx context.Context) error {
	tracker := t.s.tracker
	versions, runs := tracker.listTracked()
	if len(runs) == 0 {
		return nil
	}
	// The run charges are read last, so that a charge that commits in between is not counted twice.
	accounts, accountsErr := t.s.store.Accounts().GetMany(ctx, slices.Collect(maps.Keys(versions)))
	runCharges, chargesErr := t.s.store.Tabs().GetMany(ctx, runs)
	if err := errors.Join(accountsErr, chargesErr); err != nil {
		return err
	}
	tracker.applyRefresh(versions, runCharges, accounts)
	return nil
}

// scopeVersion identifies the state of a tracked scope.
type scopeVersion struct {
	scope   *trackedScope
	version int
}

func (t *tracker) listTracked() (map[AccountID]scopeVersion, []core.RunID) {
	t.mu.Lock()
	defer t.mu.Unlock()
	versions := make(map[AccountID]scopeVersion, len(t.scopes))
	for id, scope := range t.scopes {
		versions[id] = scopeVersion{scope, scope.version}
	}
	return versions, slices.Collect(maps.Keys(t.runs))
}

// applyRefresh takes the rows that Refresh has read, except in the companies where a commit
// of this node has published newer ones in the meantime.
func (t *tracker) applyRefresh(versions map[AccountID]scopeVersion, runCharges []RunCharges, accounts []Account) {
	t.mu.Lock()
	defer t.mu.Unlock()
	stale := map[core.CompanyID]bool{}
	for id, read := range versions {
		if t.scopes[id] != read.scope || read.scope.version != read.version {
			stale[read.scope.account.CompanyID] = true
		}
	}
	t.replaceRows(
		slices.DeleteFunc(runCharges, func(charges RunCharges) bool { return stale[charges.CompanyID] }),
		slices.DeleteFunc(accounts, func(a Account) bool { return stale[a.CompanyID] }),
	)
	now := t.now()
	for _, a := range t.runs {
		if now.Sub(a.unstoredSince) >= slowStoreThreshold {
			a.enforceShare(now)
		}
	}
}
