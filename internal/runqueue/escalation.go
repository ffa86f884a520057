package runqueue

import (
	"fmt"
	"time"

	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/internal/policy"
	"github.com/paperclip/paperclip/internal/telemetry"
	"github.com/paperclip/paperclip/internal/text"
	"github.com/paperclip/paperclip/issue"
)

// forwardEscalation passes on an escalation that a manager's run ended without resolving:
// to that manager's own manager if it was terminated, and otherwise to the board.
func (q *Queue) forwardEscalation(tx *kernel.Tx, ended heartbeat.Run) error {
	is, _, err := kernel.Find(tx, q.store.Issues(), ended.IssueID)
	if err != nil || is.Escalation != issue.ToManager {
		return err
	}
	former, _, err := kernel.Find(tx, q.store.Agents(), ended.AgentID)
	if err != nil {
		return err
	}
	if former.Status != agent.Terminated {
		return q.escalateToBoard(tx, is.ID)
	}
	manager, err := q.findManager(tx, former.ID)
	if err != nil {
		return err
	}
	if manager.ID.IsZero() || is.Status.Closed() {
		return q.escalateToBoard(tx, is.ID)
	}
	return q.escalateTo(tx, is, manager, heartbeat.Code(is.EscalationReason), "")
}

const (
	// escalationTimeout is how long an escalation waits for the manager's run to start.
	escalationTimeout = time.Hour
	// EscalationTask is the scheduled task that [Queue.OnEscalationTimeout] handles.
	EscalationTask = "escalation"
)

// RecordProgress notes progress on an issue, if there is one, and with it ends an escalation.
// A person's input starts every count again.
func (q *Queue) RecordProgress(tx *kernel.Tx, id core.IssueID, by core.Actor) error {
	is, ok, err := kernel.Find(tx, q.store.Issues(), id)
	if !ok {
		return err
	}
	counters := issue.RunCounters{Unattended: is.Effort.Unattended, ActiveAt: is.Effort.ActiveAt}
	if by.IsPerson() {
		counters.Unattended = 0
	}
	clears := is.Escalation != "" && policy.ExceededLoopLimit(counters) == "" && (by.IsPerson() || is.EscalationReason != string(heartbeat.CancelledByPerson))
	if counters == is.Effort && !clears {
		return nil
	}
	if clears {
		return q.clearEscalation(tx, is, counters)
	}
	issue.SetRunCounters(tx, q.store, is, counters)
	return nil
}

// clearEscalation stores an issue with counters and without its escalation, and lets the runs go that waited for that.
func (q *Queue) clearEscalation(tx *kernel.Tx, is issue.Issue, counters issue.RunCounters) error {
	tx.AppendAuditEvent("issue.escalation_ended", is.Entity(), kernel.Attrs{"escalatedTo": is.Escalation})
	issue.ClearEscalation(tx, q.store, is, counters)
	return q.RescheduleIssues(tx, is.ID)
}

// RecordManagerAction notes what someone other than a person did on an escalated issue. Handing it to
// another agent ends the escalation and starts the counts again, once; anything else
// that the manager does ends it and leaves them as they are.
func (q *Queue) RecordManagerAction(tx *kernel.Tx, id core.IssueID, by core.Actor, reassigned bool) error {
	is, err := q.store.Issues().Get(tx, id)
	waitsForPerson := by.IsAgentOrPlugin() && is.EscalationReason == string(heartbeat.CancelledByPerson) && !is.Status.Closed()
	if err != nil || is.Escalation == "" || waitsForPerson {
		return err
	}
	r, _, err := kernel.Find(tx, q.store.Runs(), by.Run)
	byManager := is.Escalation == issue.ToManager && r.IssueID == id && policy.IsEscalation(r)
	if byManager && reassigned {
		is.Effort.Runs, is.Effort.Reruns = 0, 0
	}
	if err != nil || !byManager && !reassigned || policy.ExceededLoopLimit(is.Effort) != "" && !is.Status.Closed() && !is.AssigneeID.IsZero() {
		return err
	}
	return q.clearEscalation(tx, is, is.Effort)
}

// escalate stops an issue's automatic runs and asks for help: the assignee's nearest
// manager that can run, if one could help and none has been asked, and otherwise the
// board. detail is a program's own account of what went wrong, or "".
func (q *Queue) escalate(tx *kernel.Tx, id core.IssueID, reason heartbeat.Code, detail string) error {
	is, ok, err := kernel.Find(tx, q.store.Issues(), id)
	if !ok || is.Escalation == issue.ToBoard {
		return err
	}
	var manager agent.Agent
	if !is.Effort.ManagerAsked && !is.Status.Closed() && !policy.NeedsPerson(reason) {
		if manager, err = q.findManager(tx, is.AssigneeID); err != nil {
			return err
		}
	}
	return q.escalateTo(tx, is, manager, reason, detail)
}

// escalateTo stores an escalation to manager, or to the board if manager is zero.
func (q *Queue) escalateTo(tx *kernel.Tx, is issue.Issue, manager agent.Agent, reason heartbeat.Code, detail string) error {
	id := is.ID
	to := issue.ToBoard
	advice := "The board should fix the cause, reassign the issue or cancel it. Any comment by a person lets the work go on."
	if !manager.ID.IsZero() {
		to = issue.ToManager
		advice = "The assignee's manager should review the work, and then close the issue, reassign it, or say in a comment what is missing. Otherwise it goes to the board."
	}
	is = issue.SetEscalation(tx, q.store, is, to, string(reason))
	tx.AppendAuditEvent("issue.escalated", is.Entity(), kernel.Attrs{"identifier": is.Identifier, "escalatedTo": is.Escalation, "reason": reason, "managerId": manager.ID})
	tx.AfterCommit(func() {
		q.k.Log.WarnContext(tx, "issue escalated", "company", tx.Company, "issue", id, "to", is.Escalation, "code", telemetry.CodeLabel(reason))
	})
	if reason == heartbeat.CancelledByPerson { // the person needs no notification
		return nil
	}
	body := fmt.Sprintf("Work on this issue has stopped: %s (`%s`). %s", policy.Message(reason), reason, advice)
	if detail != "" {
		body += "\n\n" + text.Fence(detail)
	}
	if err := q.postComment(tx, id, body); err != nil || manager.ID.IsZero() {
		return err
	}
	c := policy.NewCause(heartbeat.ReasonEscalated, heartbeat.PolicyEscalation)
	c.Note = text.Truncate(policy.Message(reason)+". "+detail, policy.MaxNoteLength)
	if err := q.WakeAgent(tx, manager.ID, is, c); err != nil {
		return err
	}
	return kernel.ScheduleTask(tx, EscalationTask, id, tx.Now.Add(escalationTimeout))
}

// findManager returns an agent's nearest manager that can be woken, or a zero Agent.
func (q *Queue) findManager(tx *kernel.Tx, id core.AgentID) (agent.Agent, error) {
	a, _, err := kernel.Find(tx, q.store.Agents(), id)
	if err != nil {
		return agent.Agent{}, err
	}
	return agent.FindRunnableManager(tx, q.store, a)
}

// escalateToBoard forwards to the board an escalation that the manager has not resolved.
func (q *Queue) escalateToBoard(tx *kernel.Tx, id core.IssueID) error {
	is, _, err := kernel.Find(tx, q.store.Issues(), id)
	if is.Escalation != issue.ToManager {
		return err
	}
	if err := q.escalate(tx, id, heartbeat.Code(is.EscalationReason), ""); err != nil {
		return err
	}
	return q.RescheduleIssues(tx, id)
}

// OnEscalationTimeout passes an escalation on if the manager's run has not started.
func (q *Queue) OnEscalationTimeout(tx *kernel.Tx, id core.IssueID) error {
	is, _, err := kernel.Find(tx, q.store.Issues(), id)
	if err != nil {
		return err
	}
	live, _, err := kernel.Find(tx, q.store.Runs(), is.LiveRunID)
	if err != nil {
		return err
	}
	if policy.IsEscalation(live) { // a pause may still requeue the run
		return kernel.ScheduleTask(tx, EscalationTask, id, tx.Now.Add(escalationTimeout))
	}
	return q.escalateToBoard(tx, id)
}
