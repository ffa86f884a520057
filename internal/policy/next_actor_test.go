package policy

import (
	"testing"

	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/issue"
)

// Each step adds a fact that goes before all the earlier ones.
func TestNextActor(t *testing.T) {
	var s IssueSnapshot
	s.Now, s.Company.Status = noon, company.Active
	s.Agent.ID, s.Agent.Status, s.Agent.Runtime.Heartbeat = ann, agent.Idle, agent.Heartbeat{WakeOnDemand: true, MaxConcurrentRuns: 1}
	s.Issue.ID, s.Issue.AssigneeID, s.Issue.Status = core.IssueID{1}, ann, issue.InProgress
	s.Run.AgentID, s.Run.IssueID, s.Run.Causes = ann, s.Issue.ID, []heartbeat.Cause{NewCause(heartbeat.ReasonMentioned, heartbeat.PolicyMention)}
	for i, step := range []struct {
		add   func()
		actor heartbeat.NextActor
		why   heartbeat.Code
	}{
		{func() {}, heartbeat.ByNobody, heartbeat.Stranded},
		{func() { s.Agent.Runtime.Heartbeat.WakeOnDemand = false }, heartbeat.ByAgent, heartbeat.NotOnDemand},
		{func() { s.Issue.Status = issue.InReview }, heartbeat.ByBoard, heartbeat.IssueWaiting},
		{func() { s.WaitsForChildren = true }, heartbeat.ByChildren, heartbeat.ChildrenOpen},
		{func() { s.Issue.Monitor = &issue.Monitor{NextCheckAt: noon} }, heartbeat.ByMonitor, heartbeat.NotYetDue},
		{func() { s.Issue.CheckedOutAt = noon }, heartbeat.ByAgent, heartbeat.IssueBusy},
		{func() { s.Blockers = make([]issue.Issue, 1) }, heartbeat.ByBlockers, heartbeat.IssueBlocked},
		{func() { s.Issue.Status = issue.Backlog }, heartbeat.ByBoard, heartbeat.IssueParked},
		{func() { s.Issue.AssigneeID = core.AgentID{} }, heartbeat.ByBoard, heartbeat.Unassigned},
		{func() { s.Issue.AssigneeUserID, s.Blockers = "cy", nil }, heartbeat.ByPerson, heartbeat.PersonAssigned},
		{func() { s.Issue.Review = &issue.Review{Status: issue.ReviewPending} }, heartbeat.ByPerson, heartbeat.AwaitsReview},
		{func() { s.Blockers = make([]issue.Issue, 1) }, heartbeat.ByBlockers, heartbeat.IssueBlocked},
		{func() { s.AwaitsBoard = true }, heartbeat.ByBoard, heartbeat.AwaitsAnswer},
		{func() { s.Issue.Escalation = issue.ToBoard }, heartbeat.ByBoard, heartbeat.IssueEscalated},
		{func() { s.Issue.Escalation = issue.ToManager }, heartbeat.ByManager, heartbeat.IssueEscalated},
		{func() { s.Held, s.Pending = true, true }, heartbeat.ByBoard, heartbeat.IssueHeld},
		{func() { s.Held, s.Agent.Status = false, agent.Paused }, heartbeat.ByScheduler, heartbeat.AgentPaused},
		{func() { s.Issue.Status = issue.Done }, heartbeat.ByNobody, heartbeat.IssueClosed},
		{func() { s.Issue.LiveRunID = core.RunID{1} }, heartbeat.ByRun, ""},
	} {
		step.add()
		if actor, reason := NextActor(s); actor != step.actor || reason != step.why {
			t.Errorf("step %d: got %s for %q, want %s for %q", i, actor, reason, step.actor, step.why)
		}
	}
}
