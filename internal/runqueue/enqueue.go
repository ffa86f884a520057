package runqueue

import (
	"cmp"
	"time"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/internal/policy"
	"github.com/paperclip/paperclip/internal/telemetry"
	"github.com/paperclip/paperclip/issue"
)

// findPendingRun returns the agent's pending run for an issue, or for none. If there
// is no such run it returns a new one, whose Status is still empty.
func (q *Queue) findPendingRun(tx *kernel.Tx, agentID core.AgentID, on core.IssueID) (heartbeat.Run, error) {
	st, _, err := kernel.Find(tx, q.store.States(), agentID)
	if err != nil || st.Pending == 0 {
		return NewRun(tx, agentID, on), err
	}
	var runs []heartbeat.Run
	var ids []core.RunID
	if on.IsZero() {
		runs, err = q.store.Runs().List(tx, heartbeat.Query{AgentID: agentID, NoIssue: true, Statuses: policy.PendingStatuses()})
	} else if ids, err = q.store.PendingRuns(tx, []core.IssueID{on}); err == nil {
		runs, err = q.store.Runs().GetMany(tx, ids)
	}
	for _, r := range runs {
		if r.AgentID == agentID {
			return r, nil
		}
	}
	return NewRun(tx, agentID, on), err
}

// NewRun returns an unstored run of an agent on an issue, which may be zero. Its Status is empty.
func NewRun(tx *kernel.Tx, agentID core.AgentID, on core.IssueID) heartbeat.Run {
	return heartbeat.Run{Record: kernel.NewRecord[core.RunID](tx), AgentID: agentID, IssueID: on}
}

// WakeAgent gives an agent, if there is one, a cause to run on an issue.
func (q *Queue) WakeAgent(tx *kernel.Tx, agentID core.AgentID, on issue.Issue, c heartbeat.Cause) error {
	if agentID.IsZero() {
		return nil
	}
	r, err := q.findPendingRun(tx, agentID, on.ID)
	if err == nil {
		_, err = q.AddCause(tx, r, on, c)
	}
	return err
}

// AddCause merges c into a new or pending run and schedules that. A person's comment or a request cancels
// the run's backoff. It returns the zero Run if the agent does not accept the wake.
func (q *Queue) AddCause(tx *kernel.Tx, r heartbeat.Run, on issue.Issue, c heartbeat.Cause) (heartbeat.Run, error) {
	a, _, err := kernel.Find(tx, q.store.Agents(), r.AgentID)
	if err != nil || !policy.AcceptsWake(a, c) {
		return heartbeat.Run{}, err
	}
	c.StatusVersion, c.Trace = on.StatusVersion, telemetry.Traceparent(tx)
	r.Causes = policy.MergeCause(r.Causes, c)
	if c.Claim == heartbeat.PolicyAnswer || c.Claim == heartbeat.PolicyAct {
		r.NotBefore = time.Time{}
	}
	return q.scheduleRun(tx, r)
}

// scheduleRun evaluates the admission check for a new or pending run and stores the result. A new run that
// is dropped is not stored, and the zero Run is returned.
func (q *Queue) scheduleRun(tx *kernel.Tx, r heartbeat.Run) (heartbeat.Run, error) {
	input, err := q.loadAdmissionInput(tx, tx.Now, r)
	if err != nil {
		return r, err
	}
	return q.savePendingRun(tx, input, policy.EvaluateAdmission(input))
}

// savePendingRun stores a run that is not being started now. If a loop limit holds it back, its
// issue is escalated.
func (q *Queue) savePendingRun(tx *kernel.Tx, input policy.AdmissionInput, d policy.Decision) (heartbeat.Run, error) {
	r, err := q.applyDecision(tx, input, d)
	if limit := policy.ExceededLoopLimit(input.Issue.Effort); err == nil && limit != "" && d.Reason == limit && input.Issue.Escalation == "" {
		err = q.escalate(tx, input.Issue.ID, limit, "")
	}
	return r, err
}

func (q *Queue) applyDecision(tx *kernel.Tx, input policy.AdmissionInput, d policy.Decision) (heartbeat.Run, error) {
	r, isNew := input.Run, input.Run.Status == ""
	switch {
	case d.Result == policy.Drop && isNew:
		return heartbeat.Run{}, nil
	case d.Result == policy.Drop:
		r, err := q.cancelPendingRun(tx, r, d.Reason)
		if err == nil && policy.IsEscalation(r) { // its manager has left
			err = q.forwardEscalation(tx, r)
		}
		return r, err
	}
	policy.CopyLatestCause(&r)
	r.Status, r.Priority, r.UpdatedAt = heartbeat.Queued, cmp.Or(input.Issue.Priority, issue.Medium), tx.Now
	if r.NotBefore.After(tx.Now) {
		r.Status = heartbeat.ScheduledRetry
	}
	due := tx.Now
	r.Waiting = d.Reason
	switch d.Result {
	case policy.WaitForIssue:
		due = time.Time{}
	case policy.WaitForTime:
		due = d.Until
	case policy.Start, policy.Answer:
		r.Waiting = ""
	}
	if stillDue := due.Equal(tx.Now) && !r.DueAt.IsZero() && r.DueAt.Before(due); !stillDue {
		r.DueAt = due
	}
	q.store.Runs().Put(tx, r)
	if isNew {
		tx.AppendAuditEvent("heartbeat.queued", runEntity(r), kernel.Attrs{"issueId": r.IssueID, "reason": r.WakeReason, "source": r.Source})
	}
	err := q.editState(tx, r.AgentID, func(st *heartbeat.State) {
		if isNew {
			st.Pending++
		}
		switch {
		case d.Result == policy.WaitForIssue:
		case d.Result != policy.WaitForAgent, d.Reason == heartbeat.ProviderBusy, d.Reason == heartbeat.CompanyBusy: // a claim adds it to the pool's wait queue
			advanceDueTime(st, due)
		case !d.Until.IsZero():
			advanceDueTime(st, d.Until)
		}
	})
	if isNew {
		q.dispatcher.NotifyRunQueued(r)
	}
	return r, err
}

// cancelPendingRun ends a run that never started.
func (q *Queue) cancelPendingRun(tx *kernel.Tx, r heartbeat.Run, reason heartbeat.Code) (heartbeat.Run, error) {
	r.Status, r.ErrorCode, r.Error = heartbeat.Cancelled, reason, policy.Message(reason)
	r.DueAt, r.Waiting, r.FinishedAt, r.UpdatedAt = time.Time{}, "", tx.Now, tx.Now
	q.store.Runs().Put(tx, r)
	tx.AppendAuditEvent("heartbeat.cancelled", runEntity(r), kernel.Attrs{"issueId": r.IssueID, "errorCode": reason})
	q.observer.ObserveEnd(tx, &r, q.dispatcher)
	return r, q.editState(tx, r.AgentID, func(st *heartbeat.State) { st.Pending-- })
}

// RescheduleRuns reevaluates the pending runs that query selects.
func (q *Queue) RescheduleRuns(tx *kernel.Tx, query heartbeat.Query) error {
	query.Statuses = policy.PendingStatuses()
	ids, err := q.store.Runs().ListIDs(tx, query)
	if err != nil {
		return err
	}
	return q.bulk.rescheduleRun.Apply(tx, struct{}{}, ids)
}

// RescheduleIssues reevaluates the pending runs of issues.
func (q *Queue) RescheduleIssues(tx *kernel.Tx, issues ...core.IssueID) error {
	ids, err := q.store.PendingRuns(tx, issues)
	for i := 0; i < len(ids) && err == nil; i++ {
		err = q.reevaluateRun(tx, ids[i])
	}
	return err
}

func (q *Queue) reevaluateRun(tx *kernel.Tx, id core.RunID) error {
	r, err := q.store.Runs().Get(tx, id)
	if err == nil && r.Status.Pending() { // or rescheduling an earlier one has ended it
		_, err = q.scheduleRun(tx, r)
	}
	return err
}
