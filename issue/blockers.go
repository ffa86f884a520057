package issue

import (
	"context"
	"slices"
	"strings"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/internal/sliceutil"
)

// BlockedError details an error caused by open blockers.
type BlockedError struct {
	IDs      []core.IssueID `json:"unresolvedBlockerIssueIds"`
	Blockers []Ref          `json:"unresolvedBlockers"`
}

func (e *BlockedError) Error() string {
	names := make([]string, len(e.Blockers))
	for i, b := range e.Blockers {
		names[i] = b.Identifier
	}
	return "the issue waits for " + strings.Join(names, ", ")
}

func blockedBy(open []Issue) error {
	return core.Detailed(core.ErrRule, &BlockedError{getIDs(open), Refs(open)}).WithCode("issue_blocked")
}

// OpenBlockers reads the issues that is still waits for, without authorization. A cancelled
// blocker does not block.
func OpenBlockers(ctx context.Context, store Store, is Issue) ([]Issue, error) {
	blockers, err := store.Issues().GetMany(ctx, is.BlockedBy)
	return slices.DeleteFunc(blockers, func(b Issue) bool { return b.Status.Closed() }), err
}

// checkBlockers rejects unknown blockers and cycles. It searches from the issue towards its
// dependents and from its blockers towards theirs, and ends with the shorter search.
func (s *Service) checkBlockers(tx *kernel.Tx, is Issue) error {
	if err := s.store.Issues().Preload(tx, is.BlockedBy); err != nil {
		return err
	}
	for _, id := range is.BlockedBy {
		if _, err := kernel.GetReferenced(tx, s.store.Issues(), "blockedByIssueIds", id); err != nil {
			return err
		}
	}
	dependents := newSearch(is.Blocks, func(is Issue) []core.IssueID { return is.Blocks })
	dependents.seen[is.ID] = true
	blockers := newSearch(is.BlockedBy, func(is Issue) []core.IssueID { return is.BlockedBy })
	for active, other := blockers, dependents; len(active.frontier) > 0; {
		if slices.ContainsFunc(active.frontier, func(id core.IssueID) bool { return other.seen[id] }) {
			return core.Errorf(core.ErrRule, "blockedByIssueIds: %s would wait for itself", is.Identifier).WithCode("blocker_cycle")
		}
		if len(other.frontier) == 0 || len(other.seen) <= len(active.seen) {
			active, other = other, active
		}
		if err := active.advance(tx, s.store); err != nil {
			return err
		}
	}
	return nil
}

// search is a breadth-first search along one direction of the blocker relation.
type search struct {
	seen     map[core.IssueID]bool
	frontier []core.IssueID
	getEdges func(Issue) []core.IssueID
}

func newSearch(start []core.IssueID, getEdges func(Issue) []core.IssueID) *search {
	seen := map[core.IssueID]bool{}
	return &search{seen, takeUnseen(seen, start), getEdges}
}

func (s *search) advance(ctx context.Context, store Store) error {
	level, err := store.Issues().GetMany(ctx, s.frontier)
	s.frontier = nil
	for _, is := range level {
		s.frontier = append(s.frontier, takeUnseen(s.seen, s.getEdges(is))...)
	}
	return err
}

// syncBlockers keeps the blockers' Blocks in sync with a change of one issue's BlockedBy.
func (s *Service) syncBlockers(tx *kernel.Tx, id core.IssueID, before, after []core.IssueID) error {
	if slices.Equal(before, after) {
		return nil
	}
	blockers, err := s.store.Issues().GetMany(tx, sliceutil.Distinct(slices.Concat(before, after)))
	for _, b := range blockers {
		switch was, is := slices.Contains(before, b.ID), slices.Contains(after, b.ID); {
		case was == is:
			continue
		case was:
			b.Blocks = without(b.Blocks, id)
		case len(b.Blocks) >= MaxDependents:
			return core.Errorf(core.ErrRule, "blockedByIssueIds: %d issues wait for %s already", MaxDependents, b.Identifier)
		default:
			b.Blocks = append(slices.Clone(b.Blocks), id)
		}
		s.store.Issues().Put(tx, b)
	}
	return err
}

func without[T comparable](list []T, drop T) []T {
	return slices.DeleteFunc(slices.Clone(list), func(v T) bool { return v == drop })
}

// blockerState is a blocker that has closed, opened or been deleted.
type blockerState struct {
	ID     core.IssueID
	Closed bool
}

// notifyDependent follows a blocker's closing or opening.
func (s *Service) notifyDependent(tx *kernel.Tx, blocker blockerState, id core.IssueID) error {
	dependent, found, err := kernel.Find(tx, s.store.Issues(), id)
	switch {
	case !found:
		return err
	case blocker.Closed:
		return s.emitIfUnblocked(tx, dependent)
	case dependent.Status == InProgress:
		return s.applySystemUpdate(tx, id, func(is *Issue, _ core.Changes) { is.Status = Blocked })
	}
	return nil
}

// removeBlocker takes a deleted blocker off a dependent.
func (s *Service) removeBlocker(tx *kernel.Tx, blocker blockerState, id core.IssueID) error {
	err := s.applySystemUpdate(tx, id, func(is *Issue, c core.Changes) {
		kernel.SetList(c, "blockedByIssueIds", &is.BlockedBy, new(without(is.BlockedBy, blocker.ID)))
	})
	if err != nil || blocker.Closed {
		return err
	}
	return s.notifyDependent(tx, blockerState{blocker.ID, true}, id)
}

func (s *Service) emitIfUnblocked(tx *kernel.Tx, is Issue) error {
	blockers, err := s.store.Issues().GetMany(tx, is.BlockedBy)
	if err != nil || slices.ContainsFunc(blockers, func(b Issue) bool { return !b.Status.Closed() }) {
		return err
	}
	return tx.Emit(Unblocked{is, Refs(slices.DeleteFunc(blockers, func(b Issue) bool { return b.Status == Done }))})
}
