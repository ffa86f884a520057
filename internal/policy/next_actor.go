package policy

import (
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/issue"
)

// IssueSnapshot is all that decides an issue's next actor.
type IssueSnapshot struct {
	AdmissionInput
	// Pending says that Run is the assignee's pending run, rather than a new one.
	Pending     bool
	AwaitsBoard bool
	// WaitsForChildren says that an open child does not itself wait for the issue.
	WaitsForChildren bool
}

// NextActor returns who acts on an issue next, and the reason that it waits.
func NextActor(s IssueSnapshot) (heartbeat.NextActor, heartbeat.Code) {
	is := s.Issue
	d := Decision{Result: Drop}
	if s.Pending {
		d = EvaluateAdmission(s.AdmissionInput)
	}
	switch {
	case !is.LiveRunID.IsZero():
		return heartbeat.ByRun, ""
	case is.Status.Closed():
		return heartbeat.ByNobody, heartbeat.IssueClosed
	case d.StartsRun():
		return heartbeat.ByScheduler, ""
	case d.Result != Drop && d.Result != WaitForIssue, d.Reason == heartbeat.BudgetExhausted, d.Reason == heartbeat.WorkspaceBusy:
		return heartbeat.ByScheduler, d.Reason
	case s.Held:
		return heartbeat.ByBoard, heartbeat.IssueHeld
	case is.Escalation == issue.ToManager:
		return heartbeat.ByManager, heartbeat.IssueEscalated
	case is.Escalation != "":
		return heartbeat.ByBoard, heartbeat.IssueEscalated
	case s.AwaitsBoard:
		return heartbeat.ByBoard, heartbeat.AwaitsAnswer
	case is.AssigneeID.IsZero() && is.AssigneeUserID == "": // closing its blockers would not start it
		return heartbeat.ByBoard, heartbeat.Unassigned
	case is.Status == issue.Backlog && is.AssigneeUserID == "":
		return heartbeat.ByBoard, heartbeat.IssueParked
	case len(s.Blockers) > 0:
		return heartbeat.ByBlockers, heartbeat.IssueBlocked
	case is.AssigneeUserID != "" && is.UnderReview():
		return heartbeat.ByPerson, heartbeat.AwaitsReview
	case is.AssigneeUserID != "":
		return heartbeat.ByPerson, heartbeat.PersonAssigned
	case is.CheckedOut():
		return heartbeat.ByAgent, heartbeat.IssueBusy
	case is.Monitored():
		return heartbeat.ByMonitor, heartbeat.NotYetDue
	case s.WaitsForChildren && !is.UnderReview():
		return heartbeat.ByChildren, heartbeat.ChildrenOpen
	case is.Status == issue.Blocked, is.Status == issue.InReview && !is.UnderReview():
		return heartbeat.ByBoard, heartbeat.IssueWaiting
	case !s.Agent.Runtime.Heartbeat.WakeOnDemand:
		return heartbeat.ByAgent, heartbeat.NotOnDemand
	}
	return heartbeat.ByNobody, heartbeat.Stranded
}
