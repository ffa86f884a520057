package issue

import (
	"context"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/internal/sliceutil"
)

// bulkChanges are the changes that may reach any number of issues.
type bulkChanges struct {
	setParent       kernel.Bulk[core.IssueID, core.IssueID]
	setGoal         kernel.Bulk[core.GoalID, core.IssueID]
	clearProject    kernel.Bulk[core.ProjectID, core.IssueID]
	removeLabel     kernel.Bulk[LabelID, core.IssueID]
	removeBlocker   kernel.Bulk[blockerState, core.IssueID]
	notifyDependent kernel.Bulk[blockerState, core.IssueID]
	setStatus       kernel.Bulk[Status, core.IssueID]
	releasePause    kernel.Bulk[string, core.IssueID]
	handOver        kernel.Bulk[handoverArgs, core.IssueID]
	replaceExecutor kernel.Bulk[handoverArgs, core.IssueID]
}

func (s *Service) registerBulkChanges() {
	preload := s.store.Issues().Preload
	s.bulk = bulkChanges{
		setParent:       kernel.NewBulk(s.k, "issue.set_parent", preload, s.setParent),
		setGoal:         kernel.NewBulk(s.k, "issue.set_goal", preload, s.setGoal),
		clearProject:    kernel.NewBulk(s.k, "issue.clear_project", preload, s.clearProject),
		removeLabel:     kernel.NewBulk(s.k, "issue.remove_label", preload, s.removeLabel),
		removeBlocker:   kernel.NewBulk(s.k, "issue.remove_blocker", preload, s.removeBlocker),
		notifyDependent: kernel.NewBulk(s.k, "issue.notify_dependent", preload, s.notifyDependent),
		setStatus:       kernel.NewBulk(s.k, "issue.set_status", preload, s.setStatus),
		releasePause:    kernel.NewBulk(s.k, "issue.release_pause", preload, s.releasePause),
		handOver:        kernel.NewBulk(s.k, "issue.hand_over", preload, s.handOverIssue),
		replaceExecutor: kernel.NewBulk(s.k, "issue.replace_executor", preload, s.replaceExecutor),
	}
}

// applyToMatching applies a change to every issue that q selects, hidden ones included.
func applyToMatching[A any](tx *kernel.Tx, s *Service, q Query, change kernel.Bulk[A, core.IssueID], args A) error {
	nodes, err := s.listNodes(tx, q)
	if err != nil {
		return err
	}
	return change.Apply(tx, args, getNodeIDs(nodes))
}

// listNodes reads every issue that q selects, hidden ones included, oldest first.
func (s *Service) listNodes(ctx context.Context, q Query) ([]Node, error) {
	q.Sort, q.IncludeHidden = ByID, true
	return s.store.ListIssueNodes(ctx, q)
}

func getNodeIDs(nodes []Node) []core.IssueID {
	return sliceutil.Map(nodes, func(n Node) core.IssueID { return n.ID })
}
