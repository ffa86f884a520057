package policy

import (
	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/heartbeat"
)

// Message describes c in words. It returns c itself if the engine has no description for it.
func Message(c heartbeat.Code) string {
	switch c {
	case heartbeat.CompanyPaused:
		return "the company is not active"
	case heartbeat.AgentPaused:
		return "the agent is paused"
	case heartbeat.AgentBusy:
		return "the agent is at its limit of concurrent runs"
	case heartbeat.IssueBusy:
		return "another run or agent is working on the issue"
	case heartbeat.IssueBlocked:
		return "the issue waits for its blockers"
	case heartbeat.IssueWaiting:
		return "the issue is parked, or waits for someone else"
	case heartbeat.IssueHeld:
		return "the board has paused the issue"
	case heartbeat.Unconfirmed:
		return "the issue waits for the board's confirmation"
	case heartbeat.BudgetExhausted:
		return "a budget is used up"
	case heartbeat.BudgetReserved:
		return "other runs have reserved what is left of a budget"
	case heartbeat.RunOverLimit:
		return "the run reached the agent's limit on the cost of one run"
	case heartbeat.UsageNotStored:
		return "the run's usage could not be checked against its budget"
	case heartbeat.QuotaHold:
		return "the provider account is out of quota, or its held runs are being released in turn"
	case heartbeat.ProviderBusy:
		return "the provider account is at its limit of concurrent runs"
	case heartbeat.CompanyBusy:
		return "the company is at its limit of concurrent runs"
	case heartbeat.WorkspaceBusy:
		return "another run has the project's shared directory"
	case heartbeat.IssueEscalated:
		return "the issue has been escalated"
	case heartbeat.ProcessLost:
		return "the node that ran the agent died"
	case heartbeat.TooManyReruns:
		return "the agent was run again five times without progress"
	case heartbeat.NoProgress:
		return "twelve runs have made no progress"
	case heartbeat.TooLongUnattended:
		return "fifty runs have passed without a person's input"
	case heartbeat.RetriesExhausted:
		return "the run failed, and so did each retry"
	case heartbeat.NoEvidence:
		return "the run had something to say but nothing to show for it"
	case heartbeat.AwaitsAnswer:
		return "the issue waits for the board's answer"
	case heartbeat.PersonAssigned:
		return "the issue is assigned to a person"
	case heartbeat.AwaitsReview:
		return "the issue waits for a person's review"
	case heartbeat.Unassigned:
		return "the issue has no assignee"
	case heartbeat.IssueParked:
		return "the issue is in the backlog"
	case heartbeat.ChildrenOpen:
		return "the issue waits for its children"
	case heartbeat.NotOnDemand:
		return "the agent is not woken on demand, so the issue waits for its timer or its polling"
	case heartbeat.Stranded:
		return "nothing is set to move the issue"
	case heartbeat.AgentUnapproved:
		return "the agent's hire has not been approved"
	case heartbeat.NoWork:
		return "the agent has nothing to do"
	case heartbeat.Code(adapter.Launch):
		return "the agent cannot be started as it is configured"
	case heartbeat.Code(adapter.Login):
		return "the agent's provider refused its login"
	case heartbeat.NotYetDue:
		return "the run is scheduled for later"
	case heartbeat.CancelledByPerson:
		return "a person cancelled the run"
	case heartbeat.Superseded:
		return "a person interrupted the run"
	case heartbeat.IssueReassigned:
		return "the issue is no longer this agent's"
	case heartbeat.IssueClosed:
		return "the issue is closed"
	case heartbeat.IssueDeleted:
		return "the issue was deleted"
	case heartbeat.AgentTerminated:
		return "the agent was terminated"
	case heartbeat.Timeout:
		return "the run passed its time limit"
	case heartbeat.IdleTimeout:
		return "the agent was silent for too long"
	case heartbeat.Shutdown:
		return "the engine was stopped"
	}
	return string(c)
}

// IsBudgetStop reports whether c stops a run because of a spending limit.
func IsBudgetStop(c heartbeat.Code) bool {
	return c == heartbeat.BudgetExhausted || c == heartbeat.RunOverLimit || c == heartbeat.UsageNotStored
}

// NeedsPerson reports whether only a person can remove the cause of an escalation.
func NeedsPerson(c heartbeat.Code) bool {
	return IsPermanent(c) || c == heartbeat.TooLongUnattended || c == heartbeat.CancelledByPerson
}

// IsResumable reports whether the work of a run that was stopped for this reason is
// queued again.
func IsResumable(c heartbeat.Code) bool {
	return c == heartbeat.Shutdown || c == heartbeat.AgentPaused || c == heartbeat.CompanyPaused || c == heartbeat.Superseded ||
		c == heartbeat.IssueHeld || c == heartbeat.BudgetExhausted || c == heartbeat.UsageNotStored
}

// IsPermanent reports whether a failure would only repeat.
func IsPermanent(c heartbeat.Code) bool {
	return c == heartbeat.Code(adapter.Launch) || c == heartbeat.Code(adapter.Login) || c == heartbeat.RunOverLimit
}

// IsQuota reports whether c is a provider's quota error.
func IsQuota(c heartbeat.Code) bool { return c == heartbeat.Code(adapter.Quota) }

// AllowsFinalWrites reports whether a run that is stopped for this reason may still save
// its work during the grace period.
func AllowsFinalWrites(c heartbeat.Code) bool {
	return c == heartbeat.Shutdown || c == heartbeat.BudgetExhausted || c == heartbeat.RunOverLimit
}
