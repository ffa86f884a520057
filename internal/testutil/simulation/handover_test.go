package simulation_test

import (
	"slices"

	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat/routine"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/issue"
)

// checkHandover checks that an issue whose agent has left went to the nearest manager that can run.
func (f *firm) checkHandover(id core.IssueID, before facts) {
	is := f.log.issues[id]
	f.seen["issues handed over"]++
	if is.Escalation == "" {
		f.progress(id, false)
	}
	if before.Status == issue.InReview { // a review prefers the stage's other participants
		return
	}
	if expected := f.findSuccessor(before.Assignee); is.Assignee != expected {
		f.breach(id, "handover: %v went from %v to %v, expected %v", id, before.Assignee, is.Assignee, expected)
	}
}

// findSuccessor walks the org chart as it was hired, which only departures change.
func (f *firm) findSuccessor(id core.AgentID) core.AgentID {
	hired := byID[core.AgentID](f.staff)
	manager := hired[id].ReportsTo
	for !manager.IsZero() && (f.log.agents[manager] != agent.Idle || !f.agents[manager].Runtime.Heartbeat.WakeOnDemand) {
		manager = hired[manager].ReportsTo
	}
	return manager
}

// checkAssignees checks that no open issue belongs to someone who has left, and that an
// active routine has an agent, and an open issue while firings are pending.
func (f *firm) checkAssignees() {
	members := testenv.Must(f.db.Members().List(f.kit.Ctx, company.MemberQuery{CompanyID: f.id}))(f.t)
	for _, is := range f.open() {
		isMember := slices.ContainsFunc(members, func(m company.Member) bool { return m.UserID == is.AssigneeUserID })
		if is.AssigneeUserID != "" && !isMember || !is.AssigneeID.IsZero() && !f.agents[is.AssigneeID].Status.IsActive() {
			f.breach(is.ID, "handover: %v is still assigned to %v%v", is.ID, is.AssigneeID, is.AssigneeUserID)
		}
	}
	r := testenv.Must(f.db.Routines().Get(f.kit.Ctx, f.routine))(f.t)
	if r.Status == routine.Active && !f.agents[r.AssigneeID].Status.IsActive() {
		f.breach(core.IssueID{}, "handover: the routine is still assigned to %v", r.AssigneeID)
	}
	last, exists := f.issues[r.LastIssueID]
	if r.Status == routine.Active && r.PendingFirings > 0 && (!exists || last.Status.Closed()) {
		f.breach(r.LastIssueID, "lost firing: %d are pending, and the routine has no open issue", r.PendingFirings)
	}
}
