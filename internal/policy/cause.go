package policy

import (
	"cmp"
	"slices"

	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/issue"
)

// MaxNoteLength bounds a cause's note, in characters.
const MaxNoteLength = 2000

// NewCause returns a cause whose source is automation.
func NewCause(reason string, wakePolicy heartbeat.WakePolicy) heartbeat.Cause {
	return heartbeat.Cause{Reason: reason, Source: heartbeat.FromAutomation, Claim: wakePolicy}
}

func isReviewStep(c heartbeat.Cause) bool {
	return c.Reason == heartbeat.ReasonReviewRequested || c.Reason == heartbeat.ReasonApprovalRequested || c.Reason == heartbeat.ReasonChangesRequested
}

// isDuplicateCause reports whether c adds nothing to an earlier cause.
func isDuplicateCause(c heartbeat.Cause, earlier heartbeat.Cause) bool {
	return c.Reason == earlier.Reason && c.Note == earlier.Note && c.CommentID == earlier.CommentID &&
		c.ApprovalID == earlier.ApprovalID && string(c.Payload) == string(earlier.Payload)
}

// MergeCause returns causes with c as the latest.
func MergeCause(causes []heartbeat.Cause, c heartbeat.Cause) []heartbeat.Cause {
	out := make([]heartbeat.Cause, 0, len(causes)+1)
	for _, earlier := range causes {
		if isDuplicateCause(c, earlier) {
			c.Fresh, c.Trace = c.Fresh || earlier.Fresh, cmp.Or(earlier.Trace, c.Trace)
		} else {
			out = append(out, earlier)
		}
	}
	if len(out) >= heartbeat.MaxCauses {
		// Drop the oldest whose wake policy a later cause shares, so that no policy is lost.
		for i, old := range out {
			if slices.ContainsFunc(out[i+1:], func(later heartbeat.Cause) bool { return later.Claim == old.Claim }) && (!old.CommentID.IsZero() || i >= heartbeat.MaxCauses/2) {
				out = slices.Delete(out, i, i+1)
				break
			}
		}
	}
	return append(out, c)
}

// CheckCauseCapacity rejects a request that a queued run could not hold without loss.
func CheckCauseCapacity(causes []heartbeat.Cause, c heartbeat.Cause) error {
	size, requests := len(c.Payload), 1
	for _, earlier := range causes {
		if !isDuplicateCause(c, earlier) && earlier.CommentID.IsZero() {
			size, requests = size+len(earlier.Payload), requests+1
		}
	}
	if size > heartbeat.MaxPayloads || requests > heartbeat.MaxCauses/2 {
		return core.Errorf(core.ErrTooMany, "the agent has too many wakes waiting: %d requests (limit %d) with %d payload bytes (limit %d); try again once it has run",
			requests, heartbeat.MaxCauses/2, size, heartbeat.MaxPayloads)
	}
	return nil
}

// SplitCauses separates what an answer-only run deals with from the work that must
// still wait.
func SplitCauses(causes []heartbeat.Cause, is issue.Issue) (now, later []heartbeat.Cause) {
	forNow := func(c heartbeat.Cause) bool { return requiresAnswer(c, is) || !c.CommentID.IsZero() }
	return slices.DeleteFunc(slices.Clone(causes), func(c heartbeat.Cause) bool { return !forNow(c) }), slices.DeleteFunc(slices.Clone(causes), forNow)
}

// ValidCauses returns the causes that still hold.
func ValidCauses(causes []heartbeat.Cause, is issue.Issue) []heartbeat.Cause {
	return slices.DeleteFunc(slices.Clone(causes), func(c heartbeat.Cause) bool {
		switch c.Claim {
		case heartbeat.PolicyEscalation:
			return is.Escalation != issue.ToManager
		case heartbeat.PolicyTriage:
			return !MatchesWatch(agent.Watch{Event: agent.Event(c.Reason)}, is)
		default: // the children have not finished once there is another
			return c.Reason == heartbeat.ReasonChildrenDone && c.Claim != heartbeat.PolicyAct && is.OpenChildren > 0
		}
	})
}

// resumesIssue reports whether c puts an issue to work that is in the backlog, blocked or in review.
func resumesIssue(c heartbeat.Cause, is issue.Issue) bool {
	if is.Status == issue.Backlog {
		return c.Claim == heartbeat.PolicyAct && c.StatusVersion == is.StatusVersion
	}
	return c.Claim == heartbeat.PolicyAct || c.Claim == heartbeat.PolicyResume || c.Claim == heartbeat.PolicyWork && c.StatusVersion == is.StatusVersion
}

// requiresAnswer reports whether c starts a run on an issue that the agent cannot work on.
func requiresAnswer(c heartbeat.Cause, is issue.Issue) bool {
	return c.Claim == heartbeat.PolicyMention || c.Claim == heartbeat.PolicyAct || c.Claim == heartbeat.PolicyEscalation || c.Claim == heartbeat.PolicyTriage ||
		c.Claim == heartbeat.PolicyAnswer && is.Status != issue.Cancelled
}

// CopyLatestCause copies the latest cause to the run's own fields. A step of a review goes
// before the comment that came with it.
func CopyLatestCause(r *heartbeat.Run) {
	n := len(r.Causes)
	c := r.Causes[n-1]
	if n > 1 && c.Reason == heartbeat.ReasonCommented && isReviewStep(r.Causes[n-2]) {
		c = r.Causes[n-2]
	}
	r.Source, r.Trigger, r.WakeReason = c.Source, cmp.Or(c.Trigger, "system"), c.Reason
}
