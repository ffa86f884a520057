package budget

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/internal/sliceutil"
)

// The expected usage of a run whose agent has no history.
const (
	DefaultRunCost   = 5 * core.Dollar
	DefaultRunTokens = 1_000_000
)

// recentRunCount is how many of an agent's runs its expected cost is taken from.
const recentRunCount = 10

// Reservation is money and tokens that a run may use.
type Reservation struct {
	Money  core.Money `json:"cents"`
	Tokens int64      `json:"tokens"`
}

func (m Metric) ofReservation(s Reservation) int64 {
	if m == Tokens {
		return s.Tokens
	}
	return int64(s.Money)
}

// RunUsage is what one run used.
type RunUsage struct {
	RunID core.RunID `json:"runId"`
	Reservation
}

// Waiter is a run that waits for unreserved budget in an account.
type Waiter struct {
	RunID   core.RunID   `json:"runId"`
	AgentID core.AgentID `json:"agentId"`
}

// AdmissionRequest describes a run that is ready to start.
type AdmissionRequest struct {
	Subject
	// RunLimit is the agent's limit for one run, and Estimate its adapter's guess. Either may be zero.
	RunLimit, Estimate core.Money
}

// AdmissionStatus is the answer to an [AdmissionRequest].
type AdmissionStatus int

// The admission statuses.
const (
	Admitted AdmissionStatus = iota
	// LimitReached waits for a raise or a new month.
	LimitReached
	// FullyReserved waits for the runs that are live, or that have waited longer.
	FullyReserved
)

// Admission is the result of [Reservations.Admit].
type Admission struct {
	Verdict AdmissionStatus
	// Scope and Account are what a run that is not admitted waits for.
	Scope   ScopeType
	Account AccountID
	// Reserve is the reservation of an admitted run.
	Reserve Reservation
	// Allowance is the most money that it can spend, or zero.
	Allowance core.Money
	// Limited says that a limit of any kind applies to it.
	Limited bool
}

// estimateUsage returns what a run is expected to use, given its agent's account.
func estimateUsage(request AdmissionRequest, own Account) Reservation {
	var most Reservation
	for _, r := range own.Recent {
		most = Reservation{max(most.Money, r.Money), max(most.Tokens, r.Tokens)}
	}
	most.Money = max(most.Money, request.Estimate)
	if len(own.Recent) == 0 {
		most = Reservation{cmp.Or(most.Money, DefaultRunCost), DefaultRunTokens}
	}
	most.Money = cmp.Or(request.RunLimit, most.Money)
	return most
}

// evaluateAdmission decides whether a run may start. It is admitted if its expected usage fits
// beside the live runs' reservations in every scope. Otherwise it is admitted once that scope has
// no live run, and reserves the remainder; no newer run is admitted before it.
func evaluateAdmission(request AdmissionRequest, accounts []Account) Admission {
	for _, a := range accounts {
		if a.Exhausted() {
			return Admission{Verdict: LimitReached, Scope: a.Scope, Account: a.ID}
		}
	}
	own := accounts[slices.IndexFunc(accounts, func(a Account) bool { return a.Scope == AgentScope })]
	expected := estimateUsage(request, own)
	out := Admission{Reserve: expected, Allowance: request.RunLimit, Limited: request.RunLimit > 0}
	for _, a := range accounts {
		for _, p := range a.Policies {
			if !p.isEnforced() {
				continue
			}
			remaining := p.limit() - p.usedAmount(a)
			fits := p.Metric.ofReservation(expected) <= remaining-p.Metric.ofReservation(a.Reserved)
			if !fits && a.Live > 0 || a.hasOlderWaiter(request) {
				return Admission{Verdict: FullyReserved, Scope: a.Scope, Account: a.ID}
			}
			out.Limited = true
			if p.Metric == Tokens {
				out.Reserve.Tokens = min(out.Reserve.Tokens, remaining)
				continue
			}
			out.Allowance = min(cmp.Or(out.Allowance, core.Money(remaining)), core.Money(remaining))
			out.Reserve.Money = min(out.Reserve.Money, out.Allowance)
		}
	}
	return out
}

// hasOlderWaiter reports whether another agent's older run waits for unreserved budget in a.
func (a Account) hasOlderWaiter(request AdmissionRequest) bool {
	return slices.ContainsFunc(a.Line, func(w Waiter) bool {
		return w.AgentID != request.AgentID && bytes.Compare(w.RunID[:], request.RunID[:]) < 0
	})
}

// Admit says whether a run may start. It changes nothing.
func (t Reservations) Admit(tx *kernel.Tx, request AdmissionRequest) (Admission, error) {
	accounts, err := t.s.loadAccounts(tx, request.Subject)
	if err != nil {
		return Admission{}, err
	}
	return evaluateAdmission(request, accounts), nil
}

// Queue moves w's agent from the wait queue of the account from to that of the account to. Either may be zero.
func (t Reservations) Queue(tx *kernel.Tx, w Waiter, from, to AccountID) error {
	for _, id := range sliceutil.Distinct([]AccountID{from, to}) {
		a, ok, err := kernel.Find(tx, t.s.store.Accounts(), id)
		if err != nil {
			return err
		}
		if !ok || id == to && slices.Contains(a.Line, w) {
			continue
		}
		a.Line = slices.DeleteFunc(a.Line, func(other Waiter) bool { return other.AgentID == w.AgentID })
		behind := slices.Clone(a.Line)
		if id == to {
			a.Line = append(a.Line, w)
		}
		t.s.store.Accounts().Put(tx, a)
		if id == from {
			if err := tx.Emit(ReservationReleased{behind}); err != nil {
				return err
			}
		}
	}
	return nil
}
