package issue

import (
	"context"
	"slices"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
)

// Node is the part of an issue that changes to many issues select by.
type Node struct {
	ID, ParentID core.IssueID
	Identifier   string
	Status       Status
	PauseID      HoldID
	LiveRunID    core.RunID
}

func (is Issue) toNode() Node {
	return Node{is.ID, is.ParentID, is.Identifier, is.Status, is.PauseID, is.LiveRunID}
}

// listAncestors reads an issue's ancestors, nearest first, without authorization.
func listAncestors(ctx context.Context, store Store, is Issue) (chain []Issue, err error) {
	for len(chain) <= MaxDepth {
		var ok bool
		is, ok, err = kernel.Find(ctx, store.Issues(), is.ParentID)
		if !ok {
			break
		}
		chain = append(chain, is)
	}
	return chain, err
}

func (s *Service) checkParent(tx *kernel.Tx, is Issue, mayHaveChildren bool) error {
	if _, err := kernel.GetReferenced(tx, s.store.Issues(), "parentId", is.ParentID); err != nil {
		return err
	}
	above, err := listAncestors(tx, s.store, is)
	if err != nil {
		return err
	}
	if slices.Contains(getIDs(above), is.ID) {
		return core.Errorf(core.ErrRule, "parentId: %s would be its own ancestor", is.Identifier).WithCode("parent_cycle")
	}
	depth := len(above)
	if mayHaveChildren {
		below, err := s.listNodes(tx, Query{DescendantOf: is.ID})
		if err != nil {
			return err
		}
		depth += measureHeight(below)
	}
	if depth > MaxDepth {
		return core.Errorf(core.ErrRule, "parentId: an issue may have at most %d ancestors", MaxDepth)
	}
	return nil
}

// measureHeight returns the number of levels in an issue's descendants.
func measureHeight(descendants []Node) (levels int) {
	parent := make(map[core.IssueID]core.IssueID, len(descendants))
	for _, d := range descendants {
		parent[d.ID] = d.ParentID
	}
	for id := range parent {
		n := 0
		for ; !parent[id].IsZero(); id = parent[id] {
			n++
		}
		levels = max(levels, n)
	}
	return levels
}

// getOpenParentID returns the parent among whose open children is counts, or zero.
func getOpenParentID(is Issue) core.IssueID {
	if is.Status.Closed() {
		return core.IssueID{}
	}
	return is.ParentID
}

// addOpenChildren adds to the open children of a parent, if there is one.
func (s *Service) addOpenChildren(tx *kernel.Tx, id core.IssueID, n int) error {
	parent, ok, err := kernel.Find(tx, s.store.Issues(), id)
	if !ok {
		return err
	}
	parent.OpenChildren += n
	s.store.Issues().Put(tx, parent)
	if parent.OpenChildren > 0 {
		return nil
	}
	return tx.Emit(ChildrenClosed{parent})
}

// listSubtree reads an issue and all below it, that issue first.
func (s *Service) listSubtree(ctx context.Context, root Issue) ([]Node, error) {
	below, err := s.listNodes(ctx, Query{DescendantOf: root.ID})
	return slices.Insert(below, 0, root.toNode()), err
}
