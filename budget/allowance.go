package budget

import (
	"slices"
	"time"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
)

// slowStoreThreshold is how long usage may wait for its commit before the store counts as slow.
const slowStoreThreshold = 250 * time.Millisecond

// BreachKind names the limit that a run has reached.
type BreachKind int

// The limits that an [Allowance] enforces.
const (
	// PolicyLimit is a hard limit of one of the run's scopes.
	PolicyLimit BreachKind = iota + 1
	// RunLimit is the agent's limit for one run.
	RunLimit
	// NodeShare is this node's part of a limit that it shares with other nodes while the store is slow.
	NodeShare
)

// Breach tells a run to stop.
type Breach struct {
	Kind BreachKind
	// Exceeded says that the run's own report has passed the limit, so it may not make another.
	Exceeded bool
}

// Allowance enforces one live run's limits in memory, from the last committed accounts and the
// usage that this node's runs have reported since. It never waits for the store, and is
// safe for concurrent use. A nil Allowance enforces nothing.
type Allowance struct {
	tracker  *tracker
	runLimit core.Money

	// The remaining fields are guarded by tracker.mu. scopes starts with the company.
	scopes   []*trackedScope
	charges  RunCharges
	totals   []Metered
	onBreach func(Breach)
	// unstored is what totals add to charges, and unstoredSince when that last became nonzero.
	unstored      Amounts
	unstoredSince time.Time
}

// Track returns the Allowance of a run for which tx has called [Reservations.Open]. It takes
// effect with the commit, after which the caller must close it. runLimit may be zero.
func (t Reservations) Track(tx *kernel.Tx, run core.RunID, runLimit core.Money) (*Allowance, error) {
	charges, err := t.s.store.Tabs().Get(tx, run)
	if err != nil {
		return nil, err
	}
	accounts, err := t.s.loadAccounts(tx, charges.Subject)
	if err != nil {
		return nil, err
	}
	a := &Allowance{tracker: t.s.tracker, runLimit: runLimit, charges: charges}
	tx.AfterCommit(func() { a.tracker.addAllowance(a, accounts) })
	return a, nil
}

// Enforce has onBreach called whenever the run must stop, which may be at once. onBreach
// must not block or call the Allowance.
func (a *Allowance) Enforce(onBreach func(Breach)) {
	if a == nil {
		return
	}
	a.tracker.mu.Lock()
	defer a.tracker.mu.Unlock()
	a.onBreach = onBreach
	for _, scope := range a.scopes {
		scope.enforce(a.tracker.now(), nil)
	}
}

// Report takes the run's totals so far, which must not change afterwards. It stops each
// of this node's runs that has no allowance left.
func (a *Allowance) Report(totals []Metered) {
	if a == nil {
		return
	}
	a.tracker.mu.Lock()
	defer a.tracker.mu.Unlock()
	now, before := a.tracker.now(), a.unstored
	a.totals = totals
	a.updateUnstored(now)
	added := a.unstored.sub(before)
	for _, scope := range a.scopes {
		scope.enforce(now, &usageReport{a, added})
	}
	if spend := a.charges.Total().Spend + a.unstored.Spend; a.runLimit > 0 && spend >= a.runLimit {
		a.notifyBreach(Breach{RunLimit, spend > a.runLimit && added.Spend > 0})
	}
	if before != (Amounts{}) && added != (Amounts{}) { // the store has not kept up with the run
		a.enforceShare(now)
	}
}

// Limited reports whether any limit applies to the run now.
func (a *Allowance) Limited() bool {
	if a == nil {
		return false
	}
	a.tracker.mu.Lock()
	defer a.tracker.mu.Unlock()
	return a.runLimit > 0 || slices.ContainsFunc(a.scopes, func(s *trackedScope) bool {
		return slices.ContainsFunc(s.account.Policies, Policy.isEnforced)
	})
}

// Close ends the tracking, once the run's last usage is stored or has been given up.
func (a *Allowance) Close() {
	if a != nil {
		a.tracker.removeAllowance(a)
	}
}

func (a *Allowance) notifyBreach(b Breach) {
	if a.onBreach != nil {
		a.onBreach(b)
	}
}

// updateUnstored recomputes unstored after a change to totals or charges.
func (a *Allowance) updateUnstored(now time.Time) {
	if len(a.scopes) == 0 { // closed
		return
	}
	unstored := a.tracker.service.newPricer(a.scopes[0].account).priceIncrease(a.charges, a.totals)
	for _, scope := range a.scopes {
		scope.unstored = scope.unstored.sub(a.unstored).Add(unstored)
	}
	if a.unstored == (Amounts{}) {
		a.unstoredSince = now
	}
	a.unstored = unstored
}

// enforceShare stops the run if this node's unstored usage has reached its share of a limit.
// Nodes cannot see each other's unstored usage, so they divide what remains by their live runs.
func (a *Allowance) enforceShare(now time.Time) {
	for _, scope := range a.scopes {
		account, localRuns := scope.account.asOf(now), len(scope.runs)
		for _, p := range account.Policies {
			if !p.isEnforced() || account.Live <= localRuns || p.Metric.of(a.unstored) == 0 {
				continue
			}
			share := (p.limit() - p.usedAmount(account)) / int64(account.Live) * int64(localRuns)
			if unstored := p.Metric.of(scope.unstored); unstored >= share {
				a.notifyBreach(Breach{NodeShare, unstored > share})
			}
		}
	}
}

// priceIncrease returns what charging totals would add to charges.
func (p pricer) priceIncrease(charges RunCharges, totals []Metered) Amounts {
	charged := charges
	for _, m := range totals {
		charged = charged.withMetered(m)
	}
	return p.priceMetered(charged).sub(p.priceMetered(charges)).clampNonNegative()
}

// priceMetered returns what a run's metered usage costs beyond what was reported for it.
func (p pricer) priceMetered(charges RunCharges) (total Amounts) {
	for _, due := range charges.computeDue(RunCharges{}, p) {
		total = total.Add(due)
	}
	return total
}

// Recover is [Reservations.Charge] for totals that a node recorded on its disk before it died. It
// charges them only if they add to the run's charges.
func (t Reservations) Recover(tx *kernel.Tx, run core.RunID, totals []Metered) error {
	charges, err := t.s.store.Tabs().Get(tx, run)
	if err != nil {
		return err
	}
	p, err := t.s.loadPricer(tx)
	if err != nil || p.priceIncrease(charges, totals) == (Amounts{}) {
		return err
	}
	total, err := t.Charge(tx, run, totals, false)
	if err != nil {
		return err
	}
	return tx.Emit(Charged{run, total})
}
