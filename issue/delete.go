package issue

import (
	"context"
	"slices"

	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
)

// Delete removes an issue with its comments, documents, files and work products, and
// stops its run. Its children pass to its parent, and what it blocked is freed.
// Its runs, costs and audit entries stay. Only the board may delete.
func (s *Service) Delete(ctx context.Context, id core.IssueID) (Issue, error) {
	return kernel.Edit(ctx, s.k, s.store.Issues(), id, kernel.AccessAdmin, nil, func(tx *kernel.Tx, is Issue) (Issue, error) {
		if err := s.deleteRowAndReferences(tx, is); err != nil {
			return is, err
		}
		tx.AppendAuditEvent("issue.deleted", is.Entity(), kernel.Attrs{"identifier": is.Identifier, "title": is.Title})
		if err := s.updateStatusCounts(tx, is.Status, ""); err != nil {
			return is, err
		}
		if err := s.deleteOwnedRows(tx, id); err != nil {
			return is, err
		}
		if err := tx.Emit(Deleted{is}); err != nil {
			return is, err
		}
		if err := s.addOpenChildren(tx, getOpenParentID(is), -1); err != nil {
			return is, err
		}
		return is, s.emitHierarchyChanged(tx, is, Issue{})
	})
}

// deleteOwnedRows deletes the rows of other tables that belong to the issue id.
func (s *Service) deleteOwnedRows(tx *kernel.Tx, id core.IssueID) error {
	if err := s.store.Comments().DeleteAll(tx, CommentQuery{IssueID: id}); err != nil {
		return err
	}
	if err := s.store.Documents().DeleteAll(tx, DocumentQuery{IssueID: id}); err != nil {
		return err
	}
	if err := s.store.Revisions().DeleteAll(tx, RevisionQuery{IssueID: id}); err != nil {
		return err
	}
	if err := s.store.WorkProducts().DeleteAll(tx, WorkProductQuery{IssueID: id}); err != nil {
		return err
	}
	if err := s.store.Interactions().DeleteAll(tx, InteractionQuery{IssueID: id}); err != nil {
		return err
	}
	if err := s.store.Holds().DeleteAll(tx, HoldQuery{RootID: id}); err != nil {
		return err
	}
	if err := s.store.Attachments().DeleteAll(tx, AttachmentQuery{IssueID: id}); err != nil {
		return err
	}
	if err := s.store.Blobs().DeleteAll(tx, AttachmentQuery{IssueID: id}); err != nil {
		return err
	}
	return s.store.Marks().DeleteAll(tx, MarkQuery{IssueID: id})
}

// deleteRowAndReferences deletes an issue's row, and the references of its blockers, dependents and children to it.
func (s *Service) deleteRowAndReferences(tx *kernel.Tx, deleted Issue) error {
	children, err := s.listNodes(tx, Query{ParentID: deleted.ID})
	if err != nil {
		return err
	}
	var paused []Node
	if !deleted.PauseID.IsZero() {
		if paused, err = s.listNodes(tx, Query{DescendantOf: deleted.ID}); err != nil {
			return err
		}
	}
	if err := s.syncBlockers(tx, deleted.ID, deleted.BlockedBy, nil); err != nil {
		return err
	}
	s.store.Issues().Delete(tx, deleted.ID)
	// Open children go first, so that their new parent never appears to have none.
	children = moveToFront(children, func(n Node) bool { return !n.Status.Closed() })
	if err := s.bulk.setParent.Apply(tx, deleted.ParentID, getNodeIDs(children)); err != nil {
		return err
	}
	if err := s.bulk.removeBlocker.Apply(tx, blockerState{deleted.ID, deleted.Status.Closed()}, deleted.Blocks); err != nil {
		return err
	}
	return tx.Emit(TreeResumed{getNodeIDs(paused)})
}

// moveToFront returns nodes with those that match before the others, each in their order.
func moveToFront(nodes []Node, match func(Node) bool) []Node {
	rest := slices.DeleteFunc(slices.Clone(nodes), match)
	return append(slices.DeleteFunc(slices.Clone(nodes), func(n Node) bool { return !match(n) }), rest...)
}

func (s *Service) setParent(tx *kernel.Tx, parent, id core.IssueID) error {
	return s.applySystemUpdate(tx, id, func(is *Issue, c core.Changes) { kernel.Set(c, "parentId", &is.ParentID, &parent) })
}

func (s *Service) replaceGoal(tx *kernel.Tx, f company.GoalReplaced) error {
	return applyToMatching(tx, s, Query{GoalID: f.Old, NoGoal: f.Old.IsZero()}, s.bulk.setGoal, f.New)
}

func (s *Service) setGoal(tx *kernel.Tx, goal core.GoalID, id core.IssueID) error {
	return s.applySystemUpdate(tx, id, func(is *Issue, _ core.Changes) { is.GoalID = goal })
}

func (s *Service) onProjectDeleted(tx *kernel.Tx, f company.ProjectDeleted) error {
	return applyToMatching(tx, s, Query{ProjectID: f.ID}, s.bulk.clearProject, f.ID)
}

func (s *Service) clearProject(tx *kernel.Tx, _ core.ProjectID, id core.IssueID) error {
	return s.applySystemUpdate(tx, id, func(is *Issue, c core.Changes) { kernel.Set(c, "projectId", &is.ProjectID, &core.ProjectID{}) })
}
