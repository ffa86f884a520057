package runqueue

import (
	"context"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/internal/policy"
	"github.com/paperclip/paperclip/issue"
)

// LoadIssueSnapshot reads the input of [policy.NextActor].
func (q *Queue) LoadIssueSnapshot(tx *kernel.Tx, is issue.Issue) (st policy.IssueSnapshot, err error) {
	r := NewRun(tx, is.AssigneeID, is.ID)
	if !is.AssigneeID.IsZero() {
		if r, err = q.findPendingRun(tx, is.AssigneeID, is.ID); err != nil {
			return st, err
		}
	}
	st.Pending = r.Status != ""
	if st.Pending {
		st.AdmissionInput, _, err = q.LoadAndEvaluate(tx, r)
	} else {
		st.AdmissionInput, err = q.loadAdmissionInput(tx, tx.Now, r)
	}
	if err != nil {
		return st, err
	}
	if actor, _ := policy.NextActor(st); actor == heartbeat.ByRun || actor == heartbeat.ByScheduler { // the rest cannot change that
		return st, nil
	}
	if st.AwaitsBoard, err = issue.AwaitsBoard(tx, q.store, is); err != nil {
		return st, err
	}
	st.WaitsForChildren, err = issue.WaitsForChildren(tx, q.store, is)
	return st, err
}

// isStalled reports whether id is an agent's open issue without a next actor, and if so returns its
// snapshot.
func (q *Queue) isStalled(tx *kernel.Tx, id core.IssueID) (policy.IssueSnapshot, bool, error) {
	is, _, err := kernel.Find(tx, q.store.Issues(), id)
	if err != nil || is.AssigneeID.IsZero() || is.Status.Closed() || is.Status == issue.Backlog || !is.LiveRunID.IsZero() {
		return policy.IssueSnapshot{}, false, err
	}
	st, err := q.LoadIssueSnapshot(tx, is)
	actor, _ := policy.NextActor(st)
	return st, err == nil && actor == heartbeat.ByNobody, err
}

// EnsureNextActor gives an issue a next actor if it has none: another run of its agent, or after
// too many of those an escalation.
func (q *Queue) EnsureNextActor(tx *kernel.Tx, id core.IssueID) error {
	st, stalled, err := q.isStalled(tx, id)
	if !stalled {
		return err
	}
	if st.Issue.Effort.Reruns >= heartbeat.MaxReruns {
		return q.escalate(tx, id, heartbeat.TooManyReruns, "")
	}
	c := policy.NewCause(heartbeat.ReasonContinuation, heartbeat.PolicyWork)
	c.Rerun, c.Note = true, "the issue is still open and nothing else will move it: finish it, delegate it, or say what it waits for"
	_, err = q.AddCause(tx, st.Run, st.Issue, c)
	return err
}

// ListAllIssues reads every page of query in brief form, hidden issues included.
func (q *Queue) ListAllIssues(ctx context.Context, query issue.Query) ([]issue.Issue, error) {
	query.Sort, query.IncludeHidden, query.Brief = issue.ByID, true, true
	return kernel.ListAll(ctx, q.store.Issues(), func(p core.Page[core.IssueID]) issue.Query {
		query.Page = p
		return query
	})
}

// UnattendedIssuesQuery selects the issues that may be stalled, of one agent or of all.
func UnattendedIssuesQuery(of core.AgentID) issue.Query {
	return issue.Query{AssigneeID: of, Unattended: true, Statuses: []issue.Status{issue.Todo, issue.InProgress, issue.InReview}}
}

// RecoverStalledIssues ensures next actors for the issues of an agent or, if that is zero, of the company.
// Every change does so for its own issue, so this finds only issues that stalled in another way.
func (q *Queue) RecoverStalledIssues(tx *kernel.Tx, of core.AgentID) error {
	query := UnattendedIssuesQuery(of)
	query.IncludeHidden = true
	ids, err := q.store.Issues().ListIDs(tx, query)
	if err != nil {
		return err
	}
	return q.EnsureNextActors(tx, ids)
}
