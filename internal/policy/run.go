package policy

import (
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/issue"
)

// IsFailure reports whether s is a failure or a timeout.
func IsFailure(s heartbeat.Status) bool { return s == heartbeat.Failed || s == heartbeat.TimedOut }

// PendingStatuses returns the statuses of runs that have yet to start.
func PendingStatuses() []heartbeat.Status {
	return []heartbeat.Status{heartbeat.Queued, heartbeat.ScheduledRetry}
}

// RunActor returns the actor of the calls that r's agent makes.
func RunActor(r heartbeat.Run) core.Actor { return core.Agent(r.CompanyID, r.AgentID, r.ID) }

// ConversationID returns the id of the conversation of r's agent on r's issue.
func ConversationID(r heartbeat.Run) heartbeat.ConversationID {
	return core.DeriveID[heartbeat.ConversationID](r.AgentID, r.IssueID.String())
}

// WorkspaceProject returns the project whose workspace an agent gets on an issue. Only the
// assignee, who may be a reviewer, gets any, since others can come by a mention.
func WorkspaceProject(id core.AgentID, is issue.Issue) core.ProjectID {
	if is.AssigneeID != id {
		return core.ProjectID{}
	}
	return is.ProjectID
}
