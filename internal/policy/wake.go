package policy

import (
	"cmp"

	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/issue"
)

// AcceptsWake reports whether c may queue a run for a.
func AcceptsWake(a agent.Agent, c heartbeat.Cause) bool {
	return a.Status.IsActive() && (a.Runtime.Heartbeat.WakeOnDemand || c.Source == heartbeat.FromTimer || c.Claim == heartbeat.PolicyTriage)
}

// CauseForChange returns why a change to an issue wakes its assignee, if it does.
func CauseForChange(f issue.Changed) (heartbeat.Cause, bool) {
	before, is := f.Before, f.After
	if is.AssigneeID.IsZero() || is.Status == issue.Backlog || is.Status.Closed() || is.CheckedOut() {
		return heartbeat.Cause{}, false
	}
	c := NewCause(heartbeat.ReasonAssigned, heartbeat.PolicyWork)
	c.Source, c.Fresh = heartbeat.FromAssignment, true
	switch moved := is.StatusVersion != before.StatusVersion; {
	case moved && is.UnderReview():
		c.Reason = heartbeat.ReasonReviewRequested
		if is.Review.StageType == "approval" {
			c.Reason = heartbeat.ReasonApprovalRequested
		}
		return c, true
	case before.UnderReview() && is.Review != nil && is.Review.Status == issue.ChangesRequested:
		return NewCause(heartbeat.ReasonChangesRequested, heartbeat.PolicyWork), true
	case is.AssigneeID != before.AssigneeID:
		return c, true
	}
	released := before.Status == issue.InProgress && f.By.Agent == is.AssigneeID
	switch {
	case is.Status == before.Status:
	case is.Status == issue.InProgress:
		return NewCause(heartbeat.ReasonCheckedOut, heartbeat.PolicyWork), f.By.Agent != is.AssigneeID || before.Status != issue.Todo
	case is.Status == issue.Todo && !released:
		return NewCause(heartbeat.ReasonStatusChanged, heartbeat.PolicyWork), true
	}
	return heartbeat.Cause{}, false
}

// StopReasonForChange returns why a change to an issue stops the run that was woken for it, or "".
func StopReasonForChange(f issue.Changed, r heartbeat.Run) heartbeat.Code {
	switch {
	case r.IssueID != f.After.ID || f.By.Run == r.ID:
	case f.After.Status == issue.Cancelled && f.Before.Status != issue.Cancelled:
		return heartbeat.IssueClosed
	case f.Before.AssigneeID == r.AgentID && f.After.AssigneeID != r.AgentID && !r.AnswerOnly:
		return heartbeat.IssueReassigned
	}
	return ""
}

// CausesForComment returns whom a comment wakes, and why.
func CausesForComment(f issue.Commented) (agents []core.AgentID, causes []heartbeat.Cause) {
	excluded := map[core.AgentID]bool{{}: true, f.By.Agent: true}
	add := func(id core.AgentID, reason string, wakePolicy heartbeat.WakePolicy) {
		if !excluded[id] {
			excluded[id] = true
			c := NewCause(reason, wakePolicy)
			c.CommentID = f.Comment.ID
			agents, causes = append(agents, id), append(causes, c)
		}
	}
	if f.By.Kind == core.KindSystem {
		return nil, nil
	}
	if f.Reopened {
		add(f.Issue.AssigneeID, heartbeat.ReasonReopened, heartbeat.PolicyAnswer)
	}
	for _, id := range f.Mentioned {
		add(id, heartbeat.ReasonMentioned, heartbeat.PolicyMention)
	}
	switch {
	case f.Issue.Status.Closed():
	case f.By.IsPerson():
		add(f.Issue.AssigneeID, heartbeat.ReasonCommented, heartbeat.PolicyAnswer)
	default:
		add(f.Issue.AssigneeID, heartbeat.ReasonCommented, heartbeat.PolicyRead)
	}
	return agents, causes
}

// MatchesWatch reports whether an issue is in the state that a watch looks for.
func MatchesWatch(w agent.Watch, is issue.Issue) bool {
	var least issue.Priority
	_ = least.UnmarshalText([]byte(w.MinPriority)) // it was checked when it was stored
	if is.ID.IsZero() || is.Priority < least || cmp.Or(w.ProjectID, is.ProjectID) != is.ProjectID {
		return false
	}
	if w.Event == agent.IssueBlocked {
		return is.Status == issue.Blocked
	}
	return is.AssigneeID.IsZero() && is.AssigneeUserID == "" && !is.Status.Closed()
}
