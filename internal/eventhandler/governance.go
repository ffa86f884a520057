package eventhandler

import (
	"fmt"
	"slices"
	"strings"

	"github.com/paperclip/paperclip/budget"
	"github.com/paperclip/paperclip/company/approval"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/internal/policy"
	"github.com/paperclip/paperclip/internal/sliceutil"
	"github.com/paperclip/paperclip/internal/text"
	"github.com/paperclip/paperclip/issue"
)

// onApprovalDecided wakes an approval's requester, and those whose issues waited for it.
func (h *handlers) onApprovalDecided(tx *kernel.Tx, f approval.Decided) error {
	ap := f.Approval
	c := policy.NewCause("approval_"+string(ap.Status), heartbeat.PolicyAct)
	c.ApprovalID, c.Note = ap.ID, text.Truncate(strings.TrimSpace(fmt.Sprintf("%s %s. %s", ap.Type, ap.ID, ap.DecisionNote)), policy.MaxNoteLength)
	linked, err := h.store.Issues().GetMany(tx, ap.Issues)
	if err != nil {
		return err
	}
	own, err := h.findRequesterIssue(tx, ap, linked)
	if err != nil {
		return err
	}
	if f.By.IsPerson() {
		for _, id := range append(slices.Clone(ap.Issues), own.ID) {
			if err := h.queue.RecordProgress(tx, id, f.By); err != nil {
				return err
			}
		}
	}
	if f.By.Agent != ap.RequestedByAgentID {
		if err := h.queue.WakeAgent(tx, ap.RequestedByAgentID, own, c); err != nil {
			return err
		}
	}
	c.Claim = heartbeat.PolicyResume
	for _, is := range linked {
		waited := is.Status == issue.Blocked || is.Status == issue.InReview && !is.UnderReview()
		notified := is.ID == own.ID && is.AssigneeID == ap.RequestedByAgentID
		if waited && !notified {
			if err := h.wakeAssignee(tx, is, c); err != nil {
				return err
			}
		}
		if err := h.queue.EnsureNextActor(tx, is.ID); err != nil {
			return err
		}
	}
	return nil
}

// findRequesterIssue returns the issue on which an approval's requester receives the decision:
// an open one of its own among those linked or their parents, else the first linked.
// The drafts of a breakdown are left to their assignees.
func (h *handlers) findRequesterIssue(tx *kernel.Tx, ap approval.Approval, linked []issue.Issue) (issue.Issue, error) {
	var parentIDs []core.IssueID
	for _, is := range linked {
		parentIDs = append(parentIDs, is.ParentID)
	}
	parents, err := h.store.Issues().GetMany(tx, sliceutil.Distinct(parentIDs))
	for _, is := range slices.Concat(linked, parents) {
		if is.AssigneeID == ap.RequestedByAgentID && !is.Status.Closed() && is.Status != issue.Backlog {
			return is, err
		}
	}
	if len(linked) == 0 || ap.Type == approval.Strategy {
		return issue.Issue{}, err
	}
	return linked[0], err
}

// onInteractionResolved wakes the assignee of an issue whose interaction has ended.
func (h *handlers) onInteractionResolved(tx *kernel.Tx, f issue.Resolved) error {
	in := f.Interaction
	if f.By.IsPerson() {
		if err := h.queue.RecordProgress(tx, f.Issue.ID, f.By); err != nil {
			return err
		}
	}
	if f.Wakes && f.By.Agent != f.Issue.AssigneeID {
		c := policy.NewCause("interaction_"+string(in.Status), heartbeat.PolicyResume)
		said := []string{string(in.Kind), in.ID.String() + ":", in.Result.Outcome + ".", in.Result.Reason, in.Result.Summary}
		for _, t := range in.Result.Created {
			said = append(said, t.Identifier)
		}
		c.Note = text.Truncate(strings.Join(slices.DeleteFunc(said, func(s string) bool { return s == "" }), " "), policy.MaxNoteLength)
		if err := h.wakeAssignee(tx, f.Issue, c); err != nil {
			return err
		}
	}
	if err := h.queue.RescheduleIssues(tx, f.Issue.ID); err != nil {
		return err
	}
	return h.queue.EnsureNextActor(tx, f.Issue.ID)
}

func (h *handlers) onTreePaused(tx *kernel.Tx, f issue.TreePaused) error {
	held := map[core.IssueID]bool{}
	for _, id := range f.Issues {
		held[id] = true
	}
	return h.queue.ForEachRun(tx, heartbeat.Query{Statuses: []heartbeat.Status{heartbeat.Running}}, func(r heartbeat.Run) error {
		if slices.ContainsFunc(r.Held, func(id core.IssueID) bool { return held[id] }) {
			h.queue.StopRun(tx, r, heartbeat.IssueHeld)
		}
		return nil
	})
}

func (h *handlers) onBudgetExhausted(tx *kernel.Tx, f budget.Exhausted) error {
	return h.queue.ForEachRun(tx, heartbeat.Query{Statuses: []heartbeat.Status{heartbeat.Running}}, func(r heartbeat.Run) error {
		tab, err := h.store.Tabs().Get(tx, r.ID)
		if f.Scope == budget.CompanyScope || f.ID == budget.AccountID(tab.AgentID) || f.ID == budget.AccountID(tab.ProjectID) {
			h.queue.StopRun(tx, r, heartbeat.BudgetExhausted)
		}
		return err
	})
}

func (h *handlers) onLimitRaised(tx *kernel.Tx, f budget.LimitRaised) error {
	if f.Scope == budget.AgentScope {
		return h.queue.MarkAgentDue(tx, core.AgentID(f.ID))
	}
	if f.Scope == budget.ProjectScope {
		if err := h.queue.RescheduleRuns(tx, heartbeat.Query{Waiting: heartbeat.BudgetExhausted}); err != nil {
			return err
		}
	}
	return h.queue.MarkAllAgentsDue(tx)
}

func (h *handlers) onApprovalUnlinked(tx *kernel.Tx, f approval.Unlinked) error {
	return h.queue.EnsureNextActor(tx, f.Issue)
}

func (h *handlers) onTreeResumed(tx *kernel.Tx, f issue.TreeResumed) error {
	return h.queue.ResumeIssues(tx, f.Issues)
}

func (h *handlers) onRunCharged(tx *kernel.Tx, f budget.Charged) error {
	r, ok, err := kernel.Find(tx, h.store.Runs(), f.RunID)
	r.Usage = f.Total
	if ok {
		_, err = h.queue.SaveUsage(tx, r)
	}
	return err
}

func (h *handlers) onReservationReleased(tx *kernel.Tx, f budget.ReservationReleased) (err error) {
	for i := 0; i < len(f.Line) && err == nil; i++ {
		err = h.queue.MarkAgentDue(tx, f.Line[i].AgentID)
	}
	return err
}
