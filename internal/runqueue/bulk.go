package runqueue

import (
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/kernel"
)

// bulkChanges are the reactions that may reach any number of issues, runs or agents.
type bulkChanges struct {
	rescheduleRun   kernel.Bulk[struct{}, core.RunID]
	resumeIssue     kernel.Bulk[struct{}, core.IssueID]
	ensureNextActor kernel.Bulk[struct{}, core.IssueID]
	deleteState     kernel.Bulk[struct{}, core.AgentID]
}

func (q *Queue) registerBulkChanges() {
	q.bulk = bulkChanges{
		rescheduleRun:   kernel.NewBulk(q.k, "heartbeat.reschedule_run", q.store.Runs().Preload, withoutArgs(q.reevaluateRun)),
		resumeIssue:     kernel.NewBulk(q.k, "heartbeat.resume_issue", q.store.Issues().Preload, withoutArgs(q.resumeIssue)),
		ensureNextActor: kernel.NewBulk(q.k, "heartbeat.tend_issue", q.store.Issues().Preload, withoutArgs(q.EnsureNextActor)),
		deleteState:     kernel.NewBulk(q.k, "heartbeat.delete_state", nil, withoutArgs(q.deleteState)),
	}
}

func withoutArgs[T any](apply func(*kernel.Tx, T) error) func(*kernel.Tx, struct{}, T) error {
	return func(tx *kernel.Tx, _ struct{}, item T) error { return apply(tx, item) }
}

// EnsureNextActors is EnsureNextActor for any number of issues.
func (q *Queue) EnsureNextActors(tx *kernel.Tx, ids []core.IssueID) error {
	return q.bulk.ensureNextActor.Apply(tx, struct{}{}, ids)
}

// ResumeIssues reevaluates the pending runs and the next actors of issues whose hold has been released.
func (q *Queue) ResumeIssues(tx *kernel.Tx, ids []core.IssueID) error {
	return q.bulk.resumeIssue.Apply(tx, struct{}{}, ids)
}

// DeleteAgentState deletes an agent's state and conversations, after the bulk changes that cancel its runs.
func (q *Queue) DeleteAgentState(tx *kernel.Tx, id core.AgentID) error {
	return q.bulk.deleteState.Apply(tx, struct{}{}, []core.AgentID{id})
}

// resumeIssue is ResumeIssues for one issue.
func (q *Queue) resumeIssue(tx *kernel.Tx, id core.IssueID) error {
	if err := q.RescheduleIssues(tx, id); err != nil {
		return err
	}
	return q.EnsureNextActor(tx, id)
}

func (q *Queue) deleteState(tx *kernel.Tx, id core.AgentID) error {
	q.store.States().Delete(tx, id)
	return q.store.Conversations().DeleteAll(tx, heartbeat.ConversationQuery{AgentID: id})
}
