package runqueue

import (
	"cmp"
	"errors"

	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/internal/policy"
	"github.com/paperclip/paperclip/issue"
)

// EndRun makes a running run final, frees all its locks, and queues what follows it.
// The caller reschedules the runs that waited for its issues.
func (q *Queue) EndRun(tx *kernel.Tx, r heartbeat.Run, out policy.Outcome) error {
	own, _, err := kernel.Find(tx, q.store.Issues(), r.IssueID)
	if err != nil {
		return err
	}
	acted := r.Acted // the summary below does not count
	r.Liveness = policy.ClassifyLiveness(r, out.Status, own)
	r.Stopping = "" // or authorizeRun would reject the summary
	q.store.Runs().Put(tx, r)
	if out.Status == heartbeat.Succeeded && !r.Commented && r.Summary != "" {
		if err := q.postComment(tx.As(policy.RunActor(r)), r.IssueID, r.Summary); err != nil {
			return err
		}
		if r, err = q.store.Runs().Get(tx, r.ID); err != nil {
			return err
		}
	}
	r.Status, r.ErrorCode, r.Error, r.Acted, r.FinishedAt, r.UpdatedAt = out.Status, out.Code, out.Message, acted, tx.Now, tx.Now
	q.store.Runs().Put(tx, r)
	tx.AppendAuditEvent("heartbeat.finished", runEntity(r), kernel.Attrs{"issueId": r.IssueID, "status": r.Status, "errorCode": r.ErrorCode})
	q.observer.ObserveEnd(tx, &r, q.dispatcher)
	held, err := q.store.Issues().GetMany(tx, r.Held)
	if err != nil {
		return err
	}
	for _, is := range held {
		counters := is.Effort
		if is.ID == r.IssueID && policy.IsResumable(out.Code) { // it will be run again, and counted then
			counters = policy.CountRun(counters, r, -1)
		}
		issue.RecordRunEnd(tx, q.store, is, r.ID, counters)
	}
	if err := q.releaseAgent(tx, r); err != nil {
		return err
	}
	if err := q.releasePools(tx, r, out); err != nil {
		return err
	}
	if err := q.countEndedRun(tx, r); err != nil {
		return err
	}
	if err := q.releaseWorkspace(tx, r); err != nil {
		return err
	}
	if policy.IsFailure(r.Status) {
		if err := q.countTimerFailure(tx, r); err != nil {
			return err
		}
	}
	failures := r.Failures
	if !own.ID.IsZero() && !policy.IsEscalation(r) {
		failures = policy.CountPriorFailures(failures, out, own.Effort)
	}
	return q.followUpRun(tx, r, policy.PlanRetry(tx.Now, out, failures))
}

func (q *Queue) releaseAgent(tx *kernel.Tx, r heartbeat.Run) error {
	var running int
	err := q.editState(tx, r.AgentID, func(st *heartbeat.State) {
		st.Running, st.LastRunID, st.LastStatus = st.Running-1, r.ID, r.Status
		advanceDueTime(st, tx.Now)
		running = st.Running
	})
	if err != nil {
		return err
	}
	a, err := q.store.Agents().Get(tx, r.AgentID)
	if err != nil {
		return err
	}
	agent.RecordRunEnd(tx, q.store, a, running, policy.IsFailure(r.Status), r.Error)
	return nil
}

// SaveUsage stores a run whose usage has changed, and stops it at its agent's limit for one run.
func (q *Queue) SaveUsage(tx *kernel.Tx, r heartbeat.Run) (heartbeat.Run, error) {
	q.store.Runs().Put(tx, r)
	a, _, err := kernel.Find(tx, q.store.Agents(), r.AgentID)
	if limit := a.Runtime.Heartbeat.MaxRunCost; limit == 0 || r.Usage.Spend < limit {
		return r, err
	}
	q.StopRun(tx, r, heartbeat.RunOverLimit)
	return q.store.Runs().Get(tx, r.ID)
}

// EndLostRun ends a running run that no node executes, and reevaluates the runs that waited for its issues.
func (q *Queue) EndLostRun(tx *kernel.Tx, r heartbeat.Run) (err error) {
	if r.Usage, err = q.deps.Reservations.Charge(tx, r.ID, nil, true); err != nil {
		return err
	}
	out := policy.ClassifyOutcome(tx.Now, errors.New(policy.Message(heartbeat.ProcessLost)), cmp.Or(r.Stopping, heartbeat.ProcessLost))
	if err := q.EndRun(tx, r, out); err != nil {
		return err
	}
	return q.RescheduleIssues(tx, r.Held...)
}

// countTimerFailure counts a failed run against the timers that asked for it.
func (q *Queue) countTimerFailure(tx *kernel.Tx, r heartbeat.Run) error {
	for _, c := range r.Causes {
		t, ok, err := kernel.Find(tx, q.store.Timers(), c.Timer)
		if err != nil {
			return err
		}
		t.Failures++
		if ok {
			q.store.Timers().Put(tx, t)
		}
	}
	return nil
}

// releaseWorkspace frees the directory of a run that ends. Of the agents that waited for
// it, the one with the oldest run is looked at first.
func (q *Queue) releaseWorkspace(tx *kernel.Tx, ended heartbeat.Run) error {
	if ended.WorkspaceID.IsZero() {
		return nil
	}
	if err := q.deps.Workspaces.Release(tx, ended.ID, ended.WorktreeID); err != nil || !ended.WorktreeID.IsZero() {
		return err
	}
	return q.ForEachRun(tx, heartbeat.Query{Statuses: policy.PendingStatuses(), Waiting: heartbeat.WorkspaceBusy}, func(r heartbeat.Run) (err error) {
		if !r.Status.Pending() { // rescheduling an earlier one has ended it
			return nil
		}
		if r, err = q.scheduleRun(tx, r); err != nil || r.Status != heartbeat.Queued || r.Waiting != "" {
			return err
		}
		return q.editState(tx, r.AgentID, func(st *heartbeat.State) { advanceDueTime(st, r.CreatedAt) })
	})
}
