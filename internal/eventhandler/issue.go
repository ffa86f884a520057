package eventhandler

import (
	"fmt"
	"slices"
	"strings"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/heartbeat/routine"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/internal/policy"
	"github.com/paperclip/paperclip/internal/runqueue"
	"github.com/paperclip/paperclip/internal/text"
	"github.com/paperclip/paperclip/issue"
)

func (h *handlers) onIssueChanged(tx *kernel.Tx, f issue.Changed) error {
	is := f.After
	err := h.queue.WithRun(tx, is.LiveRunID, func(r heartbeat.Run) {
		if !slices.Contains(r.Held, is.ID) {
			r.Held = append(slices.Clone(r.Held), is.ID)
			h.store.Runs().Put(tx, r)
		}
		if reason := policy.StopReasonForChange(f, r); reason != "" {
			h.queue.StopRun(tx, r, reason)
		}
	})
	if err != nil {
		return err
	}
	if err := h.recordIssueChange(tx, f); err != nil {
		return err
	}
	if err := h.renewCheckout(tx, is.ID, f.By); err != nil {
		return err
	}
	if err := h.wakeWatchers(tx, f); err != nil {
		return err
	}
	if err := h.timers.ResumeTimers(tx, f); err != nil {
		return err
	}
	c, wakes := policy.CauseForChange(f)
	if f.Before.ID.IsZero() && is.Status != issue.Blocked { // nothing can be pending, not even for a watcher
		if wakes {
			r := runqueue.NewRun(tx, is.AssigneeID, is.ID)
			r.First = true
			_, err = h.queue.AddCause(tx, r, is, c)
		}
		return err
	}
	if wakes {
		err = h.queue.WakeAgent(tx, is.AssigneeID, is, c)
	}
	if err != nil || !is.LiveRunID.IsZero() { // the end of that run looks at the pending ones
		return err
	}
	if err := h.queue.RescheduleIssues(tx, is.ID); err != nil {
		return err
	}
	return h.queue.EnsureNextActor(tx, is.ID)
}

func (h *handlers) onMonitorDue(tx *kernel.Tx, f issue.MonitorDue) error {
	m, c := f.Issue.Monitor, policy.NewCause(heartbeat.ReasonMonitor, heartbeat.PolicyResume)
	c.Note = strings.TrimSpace(fmt.Sprintf("check %d of at most %d. %s %s", m.Attempts, m.MaxAttempts, m.ServiceName, m.Notes))
	c.Source = heartbeat.FromTimer // the agent asked for it, so it comes even if others cannot wake the agent
	return h.wakeAssignee(tx, f.Issue, c)
}

func (h *handlers) onUnblocked(tx *kernel.Tx, f issue.Unblocked) error {
	c := policy.NewCause(heartbeat.ReasonBlockersResolved, heartbeat.PolicyResume)
	if len(f.Cancelled) > 0 {
		names := make([]string, len(f.Cancelled))
		for i, b := range f.Cancelled {
			names[i] = b.Identifier
		}
		c.Note = text.Truncate("cancelled rather than done: "+strings.Join(names, ", "), policy.MaxNoteLength)
	}
	return h.wakeAssignee(tx, f.Issue, c)
}

// wakeAssignee wakes the agent of an issue that is neither in the backlog nor closed.
func (h *handlers) wakeAssignee(tx *kernel.Tx, is issue.Issue, c heartbeat.Cause) error {
	if is.Status == issue.Backlog || is.Status.Closed() {
		return nil
	}
	return h.queue.WakeAgent(tx, is.AssigneeID, is, c)
}

func (h *handlers) onIssueDeleted(tx *kernel.Tx, f issue.Deleted) error {
	if err := h.queue.StopRuns(tx, heartbeat.Query{Issues: []core.IssueID{f.Issue.ID}}, heartbeat.IssueDeleted); err != nil {
		return err
	}
	if err := h.store.Conversations().DeleteAll(tx, heartbeat.ConversationQuery{IssueID: f.Issue.ID}); err != nil {
		return err
	}
	return h.queue.RescheduleIssues(tx, f.Issue.ID)
}

func (h *handlers) onRoutineDataAdded(tx *kernel.Tx, f routine.DataAdded) error {
	c := policy.NewCause(heartbeat.ReasonRoutineFired, heartbeat.PolicyResume)
	c.Note = "the routine fired again, and its data is at the end of the issue's description"
	return h.wakeAssignee(tx, f.Issue, c)
}

func (h *handlers) onChildrenClosed(tx *kernel.Tx, f issue.ChildrenClosed) error {
	return h.wakeAssignee(tx, f.Issue, policy.NewCause(heartbeat.ReasonChildrenDone, heartbeat.PolicyResume))
}

func (h *handlers) onIssueInterrupted(tx *kernel.Tx, f issue.Interrupted) error {
	return h.queue.WithRun(tx, f.Issue.LiveRunID, func(r heartbeat.Run) { h.queue.StopRun(tx, r, heartbeat.Superseded) })
}

func (h *handlers) onArtifactAdded(tx *kernel.Tx, f issue.ArtifactAdded) error {
	if err := h.queue.RecordProgress(tx, f.Issue.ID, f.By); err != nil {
		return err
	}
	if err := h.renewCheckout(tx, f.Issue.ID, f.By); err != nil {
		return err
	}
	return h.queue.EnsureNextActor(tx, f.Issue.ID)
}

func (h *handlers) onHierarchyChanged(tx *kernel.Tx, f issue.HierarchyChanged) error {
	return h.queue.EnsureNextActors(tx, f.Issues)
}

// recordIssueChange counts what a change to an issue means for its run counters and its parent's.
func (h *handlers) recordIssueChange(tx *kernel.Tx, f issue.Changed) error {
	before, is := f.Before, f.After
	if before.ID.IsZero() || is.Status.Closed() && !before.Status.Closed() {
		if err := h.queue.RecordProgress(tx, is.ParentID, f.By); err != nil {
			return err
		}
	}
	handedOver := f.By.Kind == core.KindSystem && is.AssigneeID != before.AssigneeID // its assignee has left
	passedStage := before.UnderReview() && is.Review != nil && (is.Review.Stage > before.Review.Stage)
	switch {
	case before.ID.IsZero():
		return nil
	case handedOver && is.Escalation != "": // it still needs whoever it was escalated to
		return nil
	case f.By.IsPerson() || passedStage || handedOver:
		return h.queue.RecordProgress(tx, is.ID, f.By)
	case before.Escalation == "":
		return nil
	}
	return h.queue.RecordManagerAction(tx, is.ID, f.By, is.AssigneeID != before.AssigneeID || is.Status.Closed())
}

// reopenUnblocked moves a blocked issue to todo when its last blocker closes, if its agent
// is not woken on demand. Such an agent's timers and polls would skip it otherwise.
func (h *handlers) reopenUnblocked(tx *kernel.Tx, f issue.Unblocked) error {
	is := f.Issue
	if is.Status != issue.Blocked || is.UnblockDescriptor != nil {
		return nil
	}
	a, exists, err := kernel.Find(tx, h.store.Agents(), is.AssigneeID)
	if !exists || a.Runtime.Heartbeat.WakeOnDemand {
		return err
	}
	_, err = h.deps.Issues.Update(tx, is.ID, issue.Patch{Status: issue.Todo})
	return err
}
