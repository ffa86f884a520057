package policy

import (
	"slices"

	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/issue"
)

// ExceededLoopLimit returns the limit that keeps any further run off an issue, or "".
func ExceededLoopLimit(e issue.RunCounters) heartbeat.Code {
	switch {
	case e.Unattended >= heartbeat.MaxUnattendedRuns:
		return heartbeat.TooLongUnattended
	case e.Runs >= heartbeat.MaxRunsWithoutProgress:
		return heartbeat.NoProgress
	}
	return ""
}

// isRerun reports whether only the engine asked for a run.
func isRerun(r heartbeat.Run) bool {
	return slices.ContainsFunc(r.Causes, func(c heartbeat.Cause) bool { return c.Rerun })
}

// IsEscalation reports whether r is a manager's run on an escalated issue.
func IsEscalation(r heartbeat.Run) bool {
	return slices.ContainsFunc(r.Causes, func(c heartbeat.Cause) bool { return c.Claim == heartbeat.PolicyEscalation })
}

// CountRun returns an issue's counters with r added (n = 1) or removed (n = -1). An escalation does not
// count.
func CountRun(e issue.RunCounters, r heartbeat.Run, n int) issue.RunCounters {
	if IsEscalation(r) {
		return e
	}
	e.Runs, e.Unattended = max(e.Runs+n, 0), max(e.Unattended+n, 0)
	if isRerun(r) {
		e.Reruns = max(e.Reruns+n, 0)
	}
	return e
}
