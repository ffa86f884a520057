package issue

import (
	"context"
	"slices"
	"time"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/internal/sliceutil"
)

// save stores an issue that has passed validateChange, with all that follows from the change, and
// returns it as the listeners left it.
func (s *Service) save(tx *kernel.Tx, before, is Issue) (Issue, error) {
	is = withDerivedFields(before, is, tx.Now)
	s.store.Issues().Put(tx, is)
	if err := s.updateStatusCounts(tx, before.Status, is.Status); err != nil {
		return is, err
	}
	if err := syncMonitor(tx, before, is); err != nil {
		return is, err
	}
	if err := s.syncBlockers(tx, is.ID, before.BlockedBy, is.BlockedBy); err != nil {
		return is, err
	}
	if err := tx.Emit(Changed{before, is, tx.Actor}); err != nil {
		return is, err
	}
	if err := s.propagateChange(tx, before, is); err != nil {
		return is, err
	}
	return s.store.Issues().Get(tx, is.ID)
}

// applySystemUpdate saves a change that the engine makes by itself, with its audit entry.
func (s *Service) applySystemUpdate(tx *kernel.Tx, id core.IssueID, change func(*Issue, core.Changes)) error {
	before, err := s.store.Issues().Get(tx, id)
	if err != nil {
		return err
	}
	is, _ := s.store.Issues().Get(tx, id) // a copy that shares nothing with before
	changes := core.Changes{}
	change(&is, changes)
	recordOwnershipChanges(changes, before, is)
	if len(changes) == 0 {
		return nil
	}
	tx = tx.As(core.System())
	tx.AppendAuditEvent("issue.updated", is.Entity(), changes)
	_, err = s.save(tx, before, is)
	return err
}

// withDerivedFields sets the times and the lock that follow from an issue's status and assignee.
func withDerivedFields(before, is Issue, now time.Time) Issue {
	is.UpdatedAt = now
	if is.Status.Closed() || is.Status == Backlog || is.AssigneeID.IsZero() {
		is.Monitor = is.Monitor.withoutNextCheck()
	}
	reassigned := before.CheckedOut() && !is.sameAssignee(before)
	if is.Status != InProgress || reassigned {
		is.CheckedOutAt, is.CheckoutRunID = time.Time{}, core.RunID{}
	}
	if is.Status != before.Status || is.UnderReview() && before.UnderReview() && is.Review.Stage != before.Review.Stage {
		is.StatusVersion++
	}
	if is.Status == before.Status {
		return is
	}
	is.CompletedAt, is.CancelledAt = time.Time{}, time.Time{}
	if before.Status == Blocked {
		is.UnblockDescriptor = nil
	}
	switch {
	case is.Status == InProgress && is.StartedAt.IsZero():
		is.StartedAt = now
	case is.Status == Done:
		is.CompletedAt = now
	case is.Status == Cancelled:
		is.CancelledAt = now
	}
	return is
}

// propagateChange applies the effects of an issue's change on its interactions, parents,
// descendants and dependents.
func (s *Service) propagateChange(tx *kernel.Tx, before, is Issue) error {
	if !slices.Equal(before.BlockedBy, is.BlockedBy) {
		wasOpen, err := OpenBlockers(tx, s.store, before)
		if err != nil {
			return err
		}
		if len(wasOpen) > 0 {
			if err := s.emitIfUnblocked(tx, is); err != nil {
				return err
			}
		}
	}
	if is.Status.Closed() {
		if err := s.endInteractions(tx, is, Withdrawn, func(Interaction) string { return "issue_closed" }); err != nil {
			return err
		}
	}
	if !before.ParentID.IsZero() && is.ParentID != before.ParentID {
		if err := s.emitIfResumed(tx, before, is); err != nil {
			return err
		}
	}
	if before.Status.Closed() != is.Status.Closed() {
		if err := s.bulk.notifyDependent.Apply(tx, blockerState{is.ID, is.Status.Closed()}, is.Blocks); err != nil {
			return err
		}
	}
	if was, now := getOpenParentID(before), getOpenParentID(is); was != now {
		if err := s.addOpenChildren(tx, now, +1); err != nil {
			return err
		}
		if err := s.addOpenChildren(tx, was, -1); err != nil {
			return err
		}
	}
	if before.ParentID == is.ParentID && before.Status.Closed() == is.Status.Closed() && slices.Equal(before.BlockedBy, is.BlockedBy) {
		return nil
	}
	return s.emitHierarchyChanged(tx, before, is)
}

// Counts says how many of a company's issues have each status.
type Counts struct {
	core.Record[core.CompanyID]
	ByStatus map[Status]int
}

// Counts returns how many of a company's issues have each status.
func (s *Service) Counts(ctx context.Context, company core.CompanyID) (map[Status]int, error) {
	if err := s.k.AuthorizeQuery(ctx, company, kernel.AccessRead, nil); err != nil {
		return nil, err
	}
	c, _, err := kernel.Find(ctx, s.store.IssueCounts(), company)
	return sliceutil.Counted(c.ByStatus, "", ""), err
}

// updateStatusCounts moves one issue between statuses, of which either may be empty.
func (s *Service) updateStatusCounts(tx *kernel.Tx, from, to Status) error {
	if from == to {
		return nil
	}
	c, _, err := kernel.Find(tx, s.store.IssueCounts(), tx.Company)
	s.store.IssueCounts().Put(tx, Counts{kernel.RecordWithID(tx, tx.Company), sliceutil.Counted(c.ByStatus, from, to)})
	return err
}
