package agent

import (
	"time"

	"github.com/paperclip/paperclip/internal/kernel"
)

// The functions of this file store the statuses that runs and budgets cause. Each takes the row
// as tx last read it, and does no read or authorization, and emits no event.

// RecordRunStart stores the agent as Running, and returns the stored agent.
func RecordRunStart(tx *kernel.Tx, store Store, a Agent) Agent {
	a.Status, a.LastHeartbeatAt = Running, tx.Now
	store.Agents().Put(tx, a)
	return a
}

// RecordRunEnd stores the agent's status after a run: Running if liveRuns others remain, or else
// Errored with reason if the run failed, or else Idle. An agent that is not available is
// unchanged, so that a late end lifts no pause.
func RecordRunEnd(tx *kernel.Tx, store Store, a Agent, liveRuns int, failed bool, reason string) {
	if !a.Status.Available() {
		return
	}
	a.Status, a.ErrorReason, a.LastHeartbeatAt = Idle, "", tx.Now
	if liveRuns > 0 {
		a.Status = Running
	} else if failed {
		a.Status, a.ErrorReason = Errored, reason
	}
	store.Agents().Put(tx, a)
}

// SetBudgetPause pauses an available agent if exhausted is true, and otherwise resumes one that
// its budget paused. It audits a change. A person's pause is unchanged.
func SetBudgetPause(tx *kernel.Tx, store Store, a Agent, exhausted bool) {
	action := "agent.paused"
	switch {
	case exhausted && a.Status.Available():
		a.Status, a.PauseReason, a.PausedAt = Paused, PausedByBudget, tx.Now
	case !exhausted && a.PauseReason == PausedByBudget:
		a.Status, a.PauseReason, a.PausedAt, action = Idle, "", time.Time{}, "agent.resumed"
	default:
		return
	}
	a.UpdatedAt = tx.Now
	store.Agents().Put(tx, a)
	tx.AppendAuditEvent(action, a.Entity(), kernel.Attrs{"reason": PausedByBudget})
}
