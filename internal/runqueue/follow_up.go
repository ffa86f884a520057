package runqueue

import (
	"fmt"
	"slices"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/internal/policy"
	"github.com/paperclip/paperclip/internal/text"
	"github.com/paperclip/paperclip/issue"
)

// followUpRun applies the retry plan of an ended run, and ensures that each issue that it held has a next
// actor.
func (q *Queue) followUpRun(tx *kernel.Tx, r heartbeat.Run, next policy.RetryPlan) error {
	if r.IssueID.IsZero() && next.Reason != "" {
		if err := q.requeueRun(tx, r, issue.Issue{}, r.Causes, next); err != nil {
			return err
		}
	}
	for _, id := range r.Held {
		is, exists, err := kernel.Find(tx, q.store.Issues(), id)
		if err != nil {
			return err
		}
		if !exists {
			continue
		}
		if err := q.followUpIssue(tx, r, is, next); err != nil {
			return err
		}
		if err := q.EnsureNextActor(tx, id); err != nil {
			return err
		}
	}
	return nil
}

func (q *Queue) followUpIssue(tx *kernel.Tx, r heartbeat.Run, is issue.Issue, next policy.RetryPlan) error {
	var causes []heartbeat.Cause
	if is.ID == r.IssueID {
		causes = r.Causes
	}
	// The issue is the agent's to work on, as opposed to one that it answered on or put to wait.
	isOwnWork := is.AssigneeID == r.AgentID && (is.UnderReview() || is.Status == issue.Todo || is.Status == issue.InProgress)
	switch {
	case next.Reason == heartbeat.ReasonResumed:
		return q.requeueRun(tx, r, is, causes, next)
	case is.ID == r.IssueID && policy.IsEscalation(r) && is.Escalation == issue.ToManager:
		return q.forwardEscalation(tx, r)
	case r.ErrorCode == heartbeat.CancelledByPerson:
		return q.escalateCancelledIssue(tx, is.ID)
	case next.GiveUp && isOwnWork && policy.IsPermanent(r.ErrorCode):
		return q.escalate(tx, is.ID, r.ErrorCode, r.Error)
	case next.GiveUp && isOwnWork:
		return q.escalate(tx, is.ID, heartbeat.RetriesExhausted, r.Error)
	case next.Reason != "" && isOwnWork && is.Effort.Reruns >= heartbeat.MaxReruns:
		return q.escalate(tx, is.ID, heartbeat.TooManyReruns, r.Error)
	case next.GiveUp:
		return q.postComment(tx, is.ID, fmt.Sprintf("Run %s failed (`%s`) and will not be tried again.\n\n%s", r.ID, r.ErrorCode, text.Fence(r.Error)))
	case next.Reason != "":
		return q.requeueRun(tx, r, is, causes, next)
	case r.Liveness == heartbeat.LivenessNeedsFollowup && isOwnWork && !is.Effort.ManagerAsked:
		return q.requestManagerReview(tx, is)
	}
	return nil
}

// requestManagerReview has a manager, if there is one, review an issue that its agent has only talked about.
func (q *Queue) requestManagerReview(tx *kernel.Tx, is issue.Issue) error {
	manager, err := q.findManager(tx, is.AssigneeID)
	if manager.ID.IsZero() {
		return err
	}
	if _, stalled, err := q.isStalled(tx, is.ID); !stalled {
		return err
	}
	return q.escalate(tx, is.ID, heartbeat.NoEvidence, "")
}

// escalateCancelledIssue keeps the engine from taking up again an issue whose run a person cancelled.
func (q *Queue) escalateCancelledIssue(tx *kernel.Tx, id core.IssueID) error {
	is, exists, err := kernel.Find(tx, q.store.Issues(), id)
	if !exists {
		return err
	}
	st, err := q.LoadIssueSnapshot(tx, is)
	if actor, reason := policy.NextActor(st); err == nil && (reason == heartbeat.Stranded || reason == heartbeat.NotOnDemand || actor == heartbeat.ByManager) {
		return q.escalate(tx, id, heartbeat.CancelledByPerson, "")
	}
	return err
}

// requeueRun puts the causes of an ended run in front of those that came since.
func (q *Queue) requeueRun(tx *kernel.Tx, ended heartbeat.Run, is issue.Issue, causes []heartbeat.Cause, next policy.RetryPlan) error {
	r, err := q.findPendingRun(tx, ended.AgentID, is.ID)
	if err != nil {
		return err
	}
	again := policy.NewCause(next.Reason, heartbeat.PolicyWork)
	again.Note, again.Rerun = ended.Error, next.Reason != heartbeat.ReasonResumed
	if is.Status == issue.Todo || is.Status == issue.InProgress {
		again.StatusVersion = is.StatusVersion
	}
	causes = slices.DeleteFunc(slices.Clone(causes), func(c heartbeat.Cause) bool { return c.Reason == next.Reason })
	for i := range causes {
		causes[i].Fresh, causes[i].Timer = false, heartbeat.TimerID{}
		if causes[i].Claim == heartbeat.PolicyResume { // consumed: if the agent has put the issue to wait again, it waits
			causes[i].Claim = heartbeat.PolicyWork
		}
	}
	var all []heartbeat.Cause
	for _, c := range slices.Concat(causes, []heartbeat.Cause{again}, r.Causes) {
		all = policy.MergeCause(all, c)
	}
	r.Causes, r.RetryOf, r.Failures, r.NotBefore = all, ended.ID, next.Failures, next.NotBefore
	_, err = q.scheduleRun(tx, r)
	return err
}

// postComment posts on an issue, if there is one and it takes the comment.
func (q *Queue) postComment(tx *kernel.Tx, on core.IssueID, body string) error {
	if on.IsZero() {
		return nil
	}
	if _, err := q.deps.Issues.Comment(tx, on, issue.CommentDraft{Body: body}); err != nil && !core.IsRefusal(err) {
		return err
	}
	return nil
}
