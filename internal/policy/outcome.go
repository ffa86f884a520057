package policy

import (
	"cmp"
	"errors"
	"time"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/issue"
)

// Outcome is how a run ended.
type Outcome struct {
	Status  heartbeat.Status
	Code    heartbeat.Code
	Message string
	// NotBefore is the earliest useful time for another attempt, if the adapter knew one.
	NotBefore time.Time
}

// ClassifyOutcome returns the outcome of a run from its adapter's error and its stop reason, which may be
// empty. A run whose adapter returned nil before a resumable stop took effect has succeeded.
func ClassifyOutcome(now time.Time, err error, stopped heartbeat.Code) Outcome {
	switch {
	case stopped == heartbeat.Timeout || stopped == heartbeat.IdleTimeout:
		return Outcome{Status: heartbeat.TimedOut, Code: stopped, Message: Message(stopped)}
	case err == nil && (stopped == "" || IsResumable(stopped) || stopped == heartbeat.RunOverLimit):
		return Outcome{Status: heartbeat.Succeeded}
	case stopped == heartbeat.RunOverLimit || stopped == heartbeat.ProcessLost:
		return Outcome{Status: heartbeat.Failed, Code: stopped, Message: Message(stopped)}
	case stopped == heartbeat.Shutdown:
		return Outcome{Status: heartbeat.Interrupted, Code: stopped, Message: Message(stopped)}
	case stopped != "":
		return Outcome{Status: heartbeat.Cancelled, Code: stopped, Message: Message(stopped)}
	}
	out := Outcome{Status: heartbeat.Failed, Code: heartbeat.Code(adapter.Passing), Message: err.Error()}
	if f, ok := errors.AsType[*adapter.Failure](err); ok {
		out.Code, out.NotBefore = cmp.Or(heartbeat.Code(f.Kind), out.Code), f.RetryAt
		if after := now.Add(f.RetryAfter); after.After(out.NotBefore) {
			out.NotBefore = after
		}
		if f.Kind == adapter.Timeout {
			out.Status = heartbeat.TimedOut
		}
	}
	return out
}

// CountsProgress reports whether a run's changes show that it is getting on with the work. They
// do unless it failed by itself: a program that writes a file and then crashes does so every time.
func (o Outcome) CountsProgress() bool {
	return o.Status != heartbeat.Failed || o.Code == heartbeat.Code(adapter.TurnLimit)
}

// CountPriorFailures returns how many of the consecutive failures before a run still count
// for the backoff. counters are those of the run's issue, with the run counted. A person's input
// resets the backoff, and so does a run that made progress until a timeout or a turn limit.
func CountPriorFailures(failures int, out Outcome, counters issue.RunCounters) int {
	reachedLimit := out.Status == heartbeat.TimedOut || out.Code == heartbeat.Code(adapter.TurnLimit)
	if reachedLimit && counters.Runs == 0 {
		return 0
	}
	earlierRunsSincePerson := max(counters.Unattended-1, 0)
	return min(failures, earlierRunsSincePerson)
}

// retryDelays are the waits after the first, second and third failure in a row.
var retryDelays = [...]time.Duration{5 * time.Second, 30 * time.Second, 5 * time.Minute}

// maxRetryDelay bounds a wait that an adapter asks for.
const maxRetryDelay = 8 * 24 * time.Hour

// RetryPlan is what follows a run.
type RetryPlan struct {
	// Reason is that of another run, or "" if there is none.
	Reason    string
	NotBefore time.Time
	Failures  int
	// GiveUp says that the work has failed and will not be tried again.
	GiveUp bool
}

// PlanRetry returns what follows a run that had the given number of failures before it.
func PlanRetry(now time.Time, out Outcome, failures int) RetryPlan {
	switch {
	case IsResumable(out.Code):
		return RetryPlan{Reason: heartbeat.ReasonResumed, Failures: failures}
	case out.Status != heartbeat.Failed && out.Status != heartbeat.TimedOut:
		return RetryPlan{}
	case IsQuota(out.Code) && failures < heartbeat.MaxReruns: // its provider account is held meanwhile
		return RetryPlan{Reason: heartbeat.ReasonRetry, Failures: failures + 1}
	case IsPermanent(out.Code) || failures >= len(retryDelays):
		return RetryPlan{GiveUp: true}
	case out.Code == heartbeat.ProcessLost:
		return RetryPlan{Reason: heartbeat.ReasonProcessLost, Failures: failures + 1}
	}
	delay := min(max(retryDelays[failures], out.NotBefore.Sub(now)), maxRetryDelay)
	return RetryPlan{Reason: heartbeat.ReasonRetry, NotBefore: now.Add(delay).Truncate(time.Millisecond), Failures: failures + 1}
}

// ClassifyLiveness returns what r achieved, given its final status and its issue.
func ClassifyLiveness(r heartbeat.Run, status heartbeat.Status, is issue.Issue) heartbeat.Liveness {
	switch {
	case status != heartbeat.Succeeded:
		return heartbeat.LivenessFailed
	case is.Status.Closed():
		return heartbeat.LivenessCompleted
	case is.Status == issue.Blocked:
		return heartbeat.LivenessBlocked
	case r.Acted:
		return heartbeat.LivenessAdvanced
	case r.Summary != "" || r.StdoutExcerpt != "":
		return heartbeat.LivenessNeedsFollowup
	}
	return heartbeat.LivenessEmpty
}
