package company

import (
	"bytes"
	"slices"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
)

// checkGoalCount rejects a company that has more than MaxGoals.
func (s *Goals) checkGoalCount(tx *kernel.Tx) error {
	excess, err := s.store.Goals().List(tx, GoalQuery{Limit: 1, Offset: MaxGoals})
	if len(excess) > 0 {
		return core.Errorf(core.ErrRule, "a company may have at most %d goals", MaxGoals)
	}
	return err
}

// checkGoalDepth counts the levels of the longest path through the stored goal g. A cycle exceeds any limit.
func (s *Goals) checkGoalDepth(tx *kernel.Tx, g Goal) error {
	depth := 0
	for id := g.ParentID; !id.IsZero() && depth <= MaxGoalDepth; depth++ {
		parent, err := s.store.Goals().Get(tx, id)
		if err != nil {
			return err
		}
		id = parent.ParentID
	}
	for level := []core.GoalID{g.ID}; len(level) > 0 && depth <= MaxGoalDepth; depth++ {
		var err error
		level, err = s.store.Goals().ListIDs(tx, GoalQuery{Parents: level})
		if err != nil {
			return err
		}
	}
	if depth > MaxGoalDepth {
		return core.Errorf(core.ErrRule, "parentId: goals must form a tree, without cycles and at most %d deep", MaxGoalDepth)
	}
	return nil
}

// listDefaultCandidates returns, oldest first, the goals that may be the default now that g has changed.
func (s *Goals) listDefaultCandidates(tx *kernel.Tx, g Goal) ([]Goal, error) {
	c, err := s.store.Companies().Get(tx, tx.Company)
	if err != nil {
		return nil, err
	}
	if c.DefaultGoalID == g.ID {
		return s.listAll(tx)
	}
	goals, err := s.store.Goals().GetMany(tx, []core.GoalID{c.DefaultGoalID, g.ID})
	slices.SortFunc(goals, func(a, b Goal) int { return bytes.Compare(a.ID[:], b.ID[:]) })
	return goals, err
}
