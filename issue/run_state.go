package issue

import (
	"time"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
)

// The functions of this file store the fields of an issue that the run queue decides. Each takes
// the row as tx last read it, and does no read, authorization or audit, and emits no event.

// RecordRunStart stores run as the issue's live run, with counters, and returns the stored issue.
func RecordRunStart(tx *kernel.Tx, store Store, is Issue, run core.RunID, counters RunCounters) Issue {
	is.LiveRunID, is.Effort = run, counters
	store.Issues().Put(tx, is)
	return is
}

// RecordRunEnd stores counters, and clears the issue's live run and checkout if they are run's.
func RecordRunEnd(tx *kernel.Tx, store Store, is Issue, run core.RunID, counters RunCounters) {
	if is.LiveRunID == run {
		is.LiveRunID = core.RunID{}
	}
	if is.CheckoutRunID == run {
		is.CheckoutRunID, is.CheckedOutAt = core.RunID{}, time.Time{}
	}
	SetRunCounters(tx, store, is, counters)
}

// SetRunCounters stores the issue's run counters.
func SetRunCounters(tx *kernel.Tx, store Store, is Issue, counters RunCounters) {
	is.Effort = counters
	store.Issues().Put(tx, is)
}

// RenewCheckout records that the holder of the issue's checkout was active at tx.Now.
func RenewCheckout(tx *kernel.Tx, store Store, is Issue) {
	is.Effort.ActiveAt = tx.Now
	store.Issues().Put(tx, is)
}

// SetEscalation stores to whom the issue is escalated and why, and returns the stored issue.
func SetEscalation(tx *kernel.Tx, store Store, is Issue, to Escalation, reason string) Issue {
	is.Escalation, is.EscalationReason, is.UpdatedAt = to, reason, tx.Now
	if to == ToManager {
		is.Effort.ManagerAsked = true
	}
	store.Issues().Put(tx, is)
	return is
}

// ClearEscalation stores the issue with counters and without its escalation.
func ClearEscalation(tx *kernel.Tx, store Store, is Issue, counters RunCounters) {
	is.Escalation, is.EscalationReason = "", ""
	SetRunCounters(tx, store, is, counters)
}
