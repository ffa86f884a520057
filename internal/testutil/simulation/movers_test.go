package simulation_test

import (
	"slices"
	"time"

	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/company/approval"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/issue"
)

// checkMovers checks that every open issue has a next mover that exists, and that issues
// which wait for others do not only wait for each other.
func (f *firm) checkMovers() {
	waitsFor := map[core.IssueID][]issue.Ref{}
	explanations := map[core.IssueID]heartbeat.Explanation{}
	for _, is := range f.open() {
		e := testenv.Must(f.kit.Runs.ExplainIssue(f.kit.Ctx, is.ID))(f.t)
		explanations[is.ID] = e
		f.seen["mover: "+string(e.Mover)]++
		if !f.moverExists(is, e) {
			f.breach(is.ID, "next mover: %v (%s, %+v) is said to wait for %s (%q, run %v), which will not move it", is.ID, is.Status, is.Effort, e.Mover, e.Code, e.RunID)
		}
		if e.Mover == heartbeat.ByBlockers || e.Mover == heartbeat.ByChildren {
			waitsFor[is.ID] = e.Issues
		}
	}
	f.checkActionItems(explanations)
	for before := -1; before != len(waitsFor); {
		before = len(waitsFor)
		for id, others := range waitsFor {
			if slices.ContainsFunc(others, func(other issue.Ref) bool { return waitsFor[other.ID] == nil }) {
				delete(waitsFor, id)
			}
		}
	}
	for id, others := range waitsFor {
		f.breach(id, "next mover: %v waits for %v, and so on in a circle", id, testenv.Map(others, func(r issue.Ref) string { return r.Identifier }))
	}
}

func (f *firm) moverExists(is issue.Issue, e heartbeat.Explanation) bool {
	now, assignee := f.kit.Clock.Now(), f.agents[is.AssigneeID]
	hasRun := func(match func(heartbeat.Run) bool) bool { return slices.ContainsFunc(f.live, match) }
	switch e.Mover {
	case heartbeat.ByRun:
		return f.running(func(r heartbeat.Run) bool { return r.ID == e.RunID }) == 1
	case heartbeat.ByScheduler:
		return hasRun(func(r heartbeat.Run) bool { return r.ID == e.RunID && r.Status.Pending() && r.IssueID == is.ID }) && f.mustWait(e)
	case heartbeat.ByManager:
		return hasRun(func(r heartbeat.Run) bool { return r.IssueID == is.ID && claims(r, heartbeat.PolicyEscalation) }) &&
			now.Sub(f.log.issues[is.ID].managerDue) <= time.Hour
	case heartbeat.ByAgent:
		return assignee.Status.IsActive() && (is.CheckedOut() && e.Until.After(now) || !is.CheckedOut() && !assignee.Runtime.Heartbeat.WakeOnDemand)
	case heartbeat.ByPerson:
		return is.AssigneeUserID != ""
	case heartbeat.ByMonitor:
		return is.Monitored() && is.Monitor.NextCheckAt.After(now)
	case heartbeat.ByBlockers, heartbeat.ByChildren:
		return len(e.Issues) > 0 && !slices.ContainsFunc(e.Issues, func(ref issue.Ref) bool {
			other, exists := f.issues[ref.ID]
			return !exists || other.Status.Closed() || other.ParentID != is.ID && !slices.Contains(is.BlockedBy, other.ID)
		})
	case heartbeat.ByBoard:
		return f.waitsForBoard(is, e.Code)
	}
	return false
}

func (f *firm) waitsForBoard(is issue.Issue, why heartbeat.Code) bool {
	switch why {
	case heartbeat.IssueHeld:
		return f.held(is.ID)
	case heartbeat.IssueEscalated:
		return is.Escalation == issue.ToBoard
	case heartbeat.AwaitsAnswer:
		asked := testenv.Must(f.db.Interactions().List(f.kit.Ctx, issue.InteractionQuery{IssueID: is.ID}))(f.t)
		return slices.ContainsFunc(asked, func(in issue.Interaction) bool { return in.Status == issue.Pending }) ||
			len(testenv.Must(f.db.Approvals().List(f.kit.Ctx, approval.Query{CompanyID: f.id, IssueID: is.ID, Statuses: []approval.Status{approval.Pending}}))(f.t)) > 0
	case heartbeat.CompanyPaused:
		return f.company.Status != company.Active
	case heartbeat.AgentPaused, heartbeat.BudgetExhausted:
		return f.agents[is.AssigneeID].Status == agent.Paused
	case heartbeat.Unassigned:
		return is.AssigneeID.IsZero()
	case heartbeat.IssueParked:
		return is.Status == issue.Backlog
	case heartbeat.IssueWaiting:
		return is.Status == issue.Blocked || is.Status == issue.InReview && !is.UnderReview()
	}
	return false
}

// mustWait reports whether the rows bear out the reason that is given for a pending run's wait.
func (f *firm) mustWait(e heartbeat.Explanation) bool {
	a := f.agents[e.AgentID]
	switch e.Code {
	case "":
		return len(f.working) == f.maxRuns
	case heartbeat.CompanyPaused:
		return f.company.Status != company.Active
	case heartbeat.AgentPaused:
		return a.PauseReason == agent.PausedManually
	case heartbeat.AgentBusy:
		return f.running(runOf(a.ID)) >= a.Runtime.Heartbeat.MaxConcurrentRuns
	case heartbeat.CompanyBusy:
		return f.company.MaxRuns > 0 && f.running(anyRun) >= f.company.MaxRuns
	case heartbeat.ProviderBusy:
		return slices.ContainsFunc(providers, func(name string) bool {
			return f.pools[name].MaxRuns > 0 && f.running(runOn(name)) >= f.pools[name].MaxRuns
		})
	case heartbeat.QuotaHold, heartbeat.NotYetDue:
		return e.Until.After(f.kit.Clock.Now())
	case heartbeat.BudgetExhausted:
		return f.usedUp(f.accounts[e.Account])
	case heartbeat.BudgetReserved: // for a live run, or behind an older one that waits for a slot
		return f.accounts[e.Account].Live > 0 || len(f.working) == f.maxRuns
	}
	return false
}

// checkNothingCouldStart checks that the scheduler has overlooked no pending run.
func (f *firm) checkNothingCouldStart() {
	for id := range f.agents {
		if !slices.ContainsFunc(f.live, runOf(id)) {
			continue
		}
		e := testenv.Must(f.kit.Runs.ExplainAgent(f.kit.Ctx, id))(f.t)
		if e.Mover == heartbeat.ByScheduler && (e.Code == "" || e.Code == heartbeat.BudgetReserved) && !f.mustWait(e) {
			f.breach(f.log.runs[e.RunID].IssueID, "stuck: %v of %v could start (%q), and does not", e.RunID, id, e.Code)
		}
	}
	for _, r := range f.live { // a mention waits for little
		is := f.issues[r.IssueID]
		limited := is.Effort.Runs >= heartbeat.MaxRunsWithoutProgress || is.Effort.Unattended >= heartbeat.MaxUnattendedRuns
		parked := r.Status.Pending() && r.DueAt.IsZero() && r.Waiting != heartbeat.BudgetExhausted
		if parked && claims(r, heartbeat.PolicyMention) && is.LiveRunID.IsZero() && !f.held(is.ID) && !limited {
			f.breach(is.ID, "stuck: %v waits for %q, which has passed", r.ID, r.Waiting)
		}
	}
}
