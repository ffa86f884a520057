package issue

import (
	"context"
	"math"
	"slices"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/internal/sliceutil"
)

// An issue waits for its open blockers and its open children. Neither relation has a cycle of
// its own, but together they can: a child may be blocked by its parent.

// shortSearchLimit is how many waiters cost about as much to read as one query for children.
const shortSearchLimit = 16

// WaitsForChildren reports, without authorization, whether an issue has an open child that can
// close first: one that does not itself wait, by blockers or children, for the issue.
func WaitsForChildren(ctx context.Context, store Store, is Issue) (bool, error) {
	if is.OpenChildren == 0 || len(is.Blocks) == 0 {
		return is.OpenChildren > 0, nil
	}
	waiters, complete, err := findWaiters(ctx, store, is.Blocks, shortSearchLimit)
	if err != nil {
		return false, err
	}
	if !complete {
		if ready, err := hasReadyChild(ctx, store, is); err != nil || ready {
			return ready, err
		}
		waiters, _, err = findWaiters(ctx, store, is.Blocks, math.MaxInt)
	}
	children := slices.DeleteFunc(waiters, func(w Issue) bool { return w.ParentID != is.ID })
	return len(children) < is.OpenChildren, err
}

// hasReadyChild reports whether one of the first open children of parent waits for nothing.
func hasReadyChild(ctx context.Context, store Store, parent Issue) (bool, error) {
	children, err := store.Issues().List(ctx, Query{
		ParentID: parent.ID, Statuses: OpenStatuses(), Sort: ByID, IncludeHidden: true, Brief: true, Limit: shortSearchLimit,
	})
	for _, child := range children {
		if waits, err := isWaiting(ctx, store, child); err != nil || !waits {
			return err == nil, err
		}
	}
	return false, err
}

// isWaiting reports whether an issue is open and has an open child or blocker. Only such an issue can be on a cycle.
func isWaiting(ctx context.Context, store Store, is Issue) (bool, error) {
	if is.Status.Closed() || is.OpenChildren > 0 {
		return !is.Status.Closed(), nil
	}
	blockers, err := OpenBlockers(ctx, store, is)
	return len(blockers) > 0, err
}

// findWaiters returns those of the issues next that are open, and all open ones that wait for
// them, however indirectly. It gives up, with complete false, rather than read more than limit.
func findWaiters(ctx context.Context, store Store, next []core.IssueID, limit int) (waiters []Issue, complete bool, _ error) {
	seen := map[core.IssueID]bool{{}: true}
	for {
		next = takeUnseen(seen, next)
		if len(next) == 0 || len(seen) > limit {
			return waiters, len(next) == 0, nil
		}
		level, err := store.Issues().GetMany(ctx, next)
		if err != nil {
			return nil, false, err
		}
		next = nil
		for _, w := range level {
			if !w.Status.Closed() {
				waiters = append(waiters, w)
				next = append(append(next, w.Blocks...), w.ParentID)
			}
		}
	}
}

// takeUnseen adds ids to seen, and returns those that were not in it.
func takeUnseen(seen map[core.IssueID]bool, ids []core.IssueID) (unseen []core.IssueID) {
	for _, id := range ids {
		if !seen[id] {
			seen[id] = true
			unseen = append(unseen, id)
		}
	}
	return unseen
}

// emitHierarchyChanged emits the issues that may no longer wait for their children because an
// issue opened, closed, moved or got other blockers: its parents, and any on a new cycle through
// it.
func (s *Service) emitHierarchyChanged(tx *kernel.Tx, before, is Issue) error {
	start, err := s.findCycleStart(tx, before, is)
	if err != nil {
		return err
	}
	waiters, _, err := findWaiters(tx, s.store, []core.IssueID{start}, math.MaxInt)
	if err != nil {
		return err
	}
	waiters = slices.DeleteFunc(waiters, func(w Issue) bool { return w.OpenChildren == 0 || len(w.Blocks) == 0 })
	affected := append([]core.IssueID{before.ParentID, is.ParentID}, getIDs(waiters)...)
	return tx.Emit(HierarchyChanged{without(sliceutil.Distinct(affected), core.IssueID{})})
}

// findCycleStart returns an issue that is on every cycle which a change may have closed, or zero if it has closed none.
func (s *Service) findCycleStart(tx *kernel.Tx, before, is Issue) (core.IssueID, error) {
	if waits, err := isWaiting(tx, s.store, is); err != nil || !waits {
		return core.IssueID{}, err
	}
	if before.Status.Closed() {
		return is.ID, nil
	}
	added, err := s.store.Issues().GetMany(tx, getAddedBlockers(before, is))
	if err != nil {
		return core.IssueID{}, err
	}
	for _, blocker := range added {
		if waits, err := isWaiting(tx, s.store, blocker); err != nil || waits {
			return is.ID, err
		}
	}
	if is.ParentID != before.ParentID {
		return is.ParentID, nil
	}
	return core.IssueID{}, nil
}

func getAddedBlockers(before, is Issue) []core.IssueID {
	return slices.DeleteFunc(slices.Clone(is.BlockedBy), func(id core.IssueID) bool { return slices.Contains(before.BlockedBy, id) })
}
