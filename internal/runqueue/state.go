package runqueue

import (
	"time"

	"github.com/paperclip/paperclip/budget"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/kernel"
)

// editState changes an agent's state, and notifies the dispatcher of a new due time.
func (q *Queue) editState(tx *kernel.Tx, id core.AgentID, change func(*heartbeat.State)) error {
	before, ok, err := kernel.Find(tx, q.store.States(), id)
	if err != nil {
		return err
	}
	if !ok {
		before.Record = kernel.RecordWithID(tx, id)
	}
	st := before
	change(&st)
	if st.Pending == 0 {
		st.DueAt = time.Time{}
	}
	if st.Pending == 0 && !st.CrowdedIn.IsZero() {
		if err := q.deps.Reservations.Queue(tx, budget.Waiter{AgentID: id}, st.CrowdedIn, budget.AccountID{}); err != nil {
			return err
		}
		st.CrowdedIn = budget.AccountID{}
	}
	if st == before {
		return nil
	}
	q.store.States().Put(tx, st)
	if st.DueAt.IsZero() || st.DueAt.Equal(before.DueAt) {
		return nil
	}
	q.dispatcher.NotifyAgentDue(tx, st)
	return nil
}

// advanceDueTime brings DueAt forward to at.
func advanceDueTime(st *heartbeat.State, at time.Time) {
	if st.DueAt.IsZero() || at.Before(st.DueAt) {
		st.DueAt = at
	}
}

// MarkAgentDue makes the next claim evaluate an agent's pending runs.
func (q *Queue) MarkAgentDue(tx *kernel.Tx, id core.AgentID) error {
	return q.editState(tx, id, func(st *heartbeat.State) { advanceDueTime(st, tx.Now) })
}

// MarkAllAgentsDue is MarkAgentDue for every agent of the company that has a pending run.
func (q *Queue) MarkAllAgentsDue(tx *kernel.Tx) error {
	states, err := kernel.ListAll(tx, q.store.States(), func(p core.Page[core.AgentID]) heartbeat.StateQuery {
		return heartbeat.StateQuery{Page: p, Pending: true}
	})
	for _, st := range states {
		if err := q.MarkAgentDue(tx, st.ID); err != nil {
			return err
		}
	}
	return err
}
