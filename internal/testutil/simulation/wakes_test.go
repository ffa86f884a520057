package simulation_test

import (
	"slices"
	"strings"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/issue"
)

// debt is a wake that an agent is owed and has not had.
type debt struct {
	assignment
	seq int64
	// comment is zero for an assignment.
	comment core.CommentID
	mention bool
}

func (d debt) carriedBy(r heartbeat.Run) bool {
	return r.AgentID == d.agent && r.IssueID == d.issue &&
		(d.comment.IsZero() || slices.ContainsFunc(r.Causes, func(c heartbeat.Cause) bool { return c.CommentID == d.comment }))
}

// noteWakes adds the wakes that an entry about an issue calls for, and strikes those that it makes pointless.
func (f *firm) noteWakes(e entry, id core.IssueID, before facts) {
	is := f.log.issues[id]
	owe := func(to core.AgentID, mention bool) {
		if a := f.agents[to]; a.Status.IsActive() && a.Runtime.Heartbeat.WakeOnDemand {
			f.debts = append(f.debts, debt{assignment{to, id}, e.Seq, e.details.CommentID, mention})
			f.seen["wakes owed"]++
		}
	}
	switch {
	case e.Action == "issue.comment_added" && e.ActorType != core.KindSystem:
		for _, a := range f.staff {
			if strings.HasSuffix(e.details.BodySnippet, "@"+a.Name) && a.ID != e.AgentID {
				owe(a.ID, true)
			}
		}
		if e.byPerson() && !is.Status.Closed() {
			owe(is.Assignee, false)
		}
	case is.Assignee != before.Assignee && e.Action != "issue.checked_out" && is.Status != issue.Backlog:
		owe(is.Assignee, false)
	}
	f.debts = slices.DeleteFunc(f.debts, func(d debt) bool {
		switch {
		case d.issue != id:
			return false
		case is.deleted, is.Status.Closed() && is.runs >= heartbeat.MaxRunsWithoutProgress: // a loop limit may end talk on a closed issue
			return true
		case d.comment.IsZero():
			return is.Assignee != d.agent || is.Status.Closed()
		}
		return !d.mention && is.Status == issue.Cancelled
	})
}

// noteEnd strikes the wakes that a run delivered, or took with it for a good reason.
func (f *firm) noteEnd(r *loggedRun, why heartbeat.Code) {
	is := f.log.issues[r.IssueID]
	stopped := r.startedAt > 0 && (why == heartbeat.IssueReassigned || why == heartbeat.IssueClosed)
	givenUp := why == heartbeat.ProcessLost && is != nil && (r.Failures >= 3 || is.runs >= heartbeat.MaxReruns)
	f.debts = slices.DeleteFunc(f.debts, func(d debt) bool {
		return d.carriedBy(r.Run) && (why == heartbeat.CancelledByPerson || stopped || givenUp) || f.delivered(d, r)
	})
}

// delivered reports whether the agent itself says that a run brought it a wake.
func (f *firm) delivered(d debt, r *loggedRun) bool {
	wake, executed := f.heard[r.ID]
	return executed && r.startedAt > d.seq && r.AgentID == d.agent && wake.Issue.ID == d.issue &&
		(d.comment.IsZero() || slices.ContainsFunc(wake.Causes, func(c adapter.Cause) bool { return c.CommentID == d.comment }))
}

// checkWakes checks that every wake that is still owed is on a run that is pending or running.
func (f *firm) checkWakes() {
	f.debts = slices.DeleteFunc(f.debts, func(d debt) bool {
		status := f.log.agents[d.agent]
		return status == agent.Terminated || status == ""
	})
	for _, d := range f.debts {
		if !slices.ContainsFunc(f.live, d.carriedBy) {
			f.breach(d.issue, "lost wake: %v was not told of entry %d on %v (comment %v, mention %v)", d.agent, d.seq, d.issue, d.comment, d.mention)
		}
	}
}
