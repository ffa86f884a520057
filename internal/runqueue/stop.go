package runqueue

import (
	"context"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/internal/policy"
)

// StopRun tells a running run to end. Its locks are freed when it has. The first
// reason stands, unless it would have the work resumed and the new one would not, or
// the new one is the termination that took the issue away.
func (q *Queue) StopRun(tx *kernel.Tx, r heartbeat.Run, reason heartbeat.Code) {
	replaces := policy.IsResumable(r.Stopping) && !policy.IsResumable(reason) || r.Stopping == heartbeat.IssueReassigned && reason == heartbeat.AgentTerminated
	if r.Status != heartbeat.Running || r.Stopping != "" && !replaces {
		return
	}
	r.Stopping, r.UpdatedAt = reason, tx.Now
	q.store.Runs().Put(tx, r)
	tx.AppendAuditEvent("heartbeat.stopping", runEntity(r), kernel.Attrs{"issueId": r.IssueID, "errorCode": reason})
	tx.AfterCommit(func() { q.dispatcher.StopJob(r.ID, reason) })
}

// StopRuns stops the running runs that query selects.
func (q *Queue) StopRuns(tx *kernel.Tx, query heartbeat.Query, reason heartbeat.Code) error {
	query.Statuses = []heartbeat.Status{heartbeat.Running}
	return q.ForEachRun(tx, query, func(r heartbeat.Run) error {
		q.StopRun(tx, r, reason)
		return nil
	})
}

// RequestCancel cancels a pending run or tells a running one to stop, without waiting for it.
func (q *Queue) RequestCancel(ctx context.Context, id core.RunID) (heartbeat.Run, error) {
	return kernel.Edit(ctx, q.k, q.store.Runs(), id, kernel.AccessAdmin, nil, func(tx *kernel.Tx, r heartbeat.Run) (heartbeat.Run, error) {
		if r.Status.Pending() {
			r, err := q.cancelPendingRun(tx, r, heartbeat.CancelledByPerson)
			if err != nil {
				return r, err
			}
			return r, q.escalateCancelledIssue(tx.As(core.System()), r.IssueID)
		}
		q.StopRun(tx, r, heartbeat.CancelledByPerson)
		return q.store.Runs().Get(tx, id)
	})
}
