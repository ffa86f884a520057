package issue

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/internal/sliceutil"
)

// HoldID names a [Hold].
type HoldID = core.ID[holdKind]

type holdKind struct{}

// HoldMode is what a hold does to an issue and all below it.
type HoldMode string

// The modes.
const (
	// PauseTree stops the runs there and starts no more. Statuses and wakes are kept,
	// and issues added later are held too.
	PauseTree HoldMode = "pause"
	// ResumeTree releases the pauses there.
	ResumeTree HoldMode = "resume"
	// CancelTree cancels the open issues there, and remembers their statuses.
	CancelTree HoldMode = "cancel"
	// RestoreTree undoes the cancellations of the same root, for the issues that are
	// still cancelled. What was not in the backlog comes back as Todo.
	RestoreTree HoldMode = "restore"
)

// Hold is one action of the board on a subtree.
type Hold struct {
	core.Record[HoldID]
	RootID core.IssueID `json:"rootIssueId"`
	Mode   HoldMode     `json:"mode"`
	// Active is true for a pause or a cancellation that has not been released.
	Active bool   `json:"active"`
	Reason string `json:"reason"`
	// Members are the issues that it affected, with the status that they had.
	Members         []Member    `json:"members"`
	CreatedByUserID core.UserID `json:"createdByUserId"`
	ReleasedAt      time.Time   `json:"releasedAt"`
	ReleaseReason   string      `json:"releaseReason"`
}

// Member is an issue with the status that it had when the hold was placed.
type Member struct {
	ID         core.IssueID `json:"issueId"`
	Identifier string       `json:"issueIdentifier"`
	Status     Status       `json:"issueStatus"`
}

// HoldDraft is a new hold.
type HoldDraft struct {
	Mode   HoldMode `json:"mode" validate:"required,oneof=pause resume cancel restore"`
	Reason string   `json:"reason" validate:"max=2000,text"`
}

// HoldQuery selects the holds that were placed on an issue, oldest first.
type HoldQuery struct {
	core.Page[HoldID]
	RootID core.IssueID `json:"-"`
	Mode   HoldMode     `json:"mode" validate:"omitempty,oneof=pause resume cancel restore"`
	// Active selects only the active ones, or only the others.
	Active *bool `json:"active"`
}

// HoldPreview is what a hold would do.
type HoldPreview struct {
	Affected []Ref
	// Skipped are the other issues of the subtree.
	Skipped []Ref
	// Runs are live on the affected issues.
	Runs []core.RunID
}

// PausedBy reads the pause that holds an issue, without authorization. It is zero if there is none.
func PausedBy(ctx context.Context, store Store, is Issue) (HoldID, error) {
	if !is.PauseID.IsZero() {
		return is.PauseID, nil
	}
	above, err := listAncestors(ctx, store, is)
	for _, a := range above {
		if !a.PauseID.IsZero() {
			return a.PauseID, nil
		}
	}
	return HoldID{}, err
}

// Pause returns the pause that holds an issue, on itself or above it, or nil.
func (s *Service) Pause(ctx context.Context, id core.IssueID) (*Hold, error) {
	is, err := s.Get(ctx, id)
	if err != nil {
		return nil, err
	}
	hold, err := PausedBy(ctx, s.store, is)
	if err != nil {
		return nil, err
	}
	return pointerIfFound(kernel.Find(ctx, s.store.Holds(), hold))
}

// Holds returns the holds that were placed on an issue.
func (s *Service) Holds(ctx context.Context, q HoldQuery) ([]Hold, error) {
	return listForIssue(ctx, s, q.RootID, s.store.Holds(), q)
}

// Hold returns one of the holds that were placed on an issue.
func (s *Service) Hold(ctx context.Context, id core.IssueID, hold HoldID) (Hold, error) {
	if _, err := s.Get(ctx, id); err != nil {
		return Hold{}, err
	}
	h, _, err := kernel.Find(ctx, s.store.Holds(), hold)
	if err != nil || h.RootID != id {
		return Hold{}, cmp.Or[error](err, core.Errorf(core.ErrNotFound, "issue %v has no hold %v", id, hold))
	}
	return h, nil
}

// PreviewHold says what [Service.PlaceHold] would do. Only the board may ask.
func (s *Service) PreviewHold(ctx context.Context, id core.IssueID, mode HoldMode) (HoldPreview, error) {
	return kernel.Inspect(ctx, s.k, s.store.Issues(), id, kernel.AccessAdmin, func(tx *kernel.Tx, root Issue) (p HoldPreview, _ error) {
		if err := core.Validate(HoldDraft{Mode: mode}); err != nil {
			return p, err
		}
		below, err := s.listMatching(tx, Query{DescendantOf: root.ID, Brief: true})
		if err != nil {
			return p, err
		}
		_, was, err := s.listCancellations(tx, root.ID)
		var affected, skipped []Issue
		for _, is := range slices.Insert(below, 0, root) {
			if !mode.affects(is.toNode(), was) {
				skipped = append(skipped, is)
				continue
			}
			affected = append(affected, is)
			if !is.LiveRunID.IsZero() {
				p.Runs = append(p.Runs, is.LiveRunID)
			}
		}
		return HoldPreview{Refs(affected), Refs(skipped), sliceutil.Distinct(p.Runs)}, err
	})
}

// affects reports whether m acts on n. was has the statuses that the root's cancellations replaced.
func (m HoldMode) affects(n Node, was map[core.IssueID]Status) bool {
	if m == RestoreTree {
		return n.Status == Cancelled && was[n.ID] != ""
	}
	return !n.Status.Closed() || m == ResumeTree && !n.PauseID.IsZero()
}

// listCancellations returns a root's active cancellations, and the statuses that they replaced.
func (s *Service) listCancellations(tx *kernel.Tx, root core.IssueID) ([]Hold, map[core.IssueID]Status, error) {
	holds, err := s.store.Holds().List(tx, HoldQuery{RootID: root, Mode: CancelTree, Active: new(true)})
	was := map[core.IssueID]Status{}
	for _, h := range holds {
		for _, m := range h.Members {
			was[m.ID] = m.Status
		}
	}
	return holds, was, err
}

// PlaceHold acts on an issue and all below it. No other write to the company comes between
// its changes, and no run starts. Only the board may.
func (s *Service) PlaceHold(ctx context.Context, id core.IssueID, d HoldDraft) (Hold, error) {
	return kernel.Edit(ctx, s.k, s.store.Issues(), id, kernel.AccessAdmin, d, func(tx *kernel.Tx, root Issue) (Hold, error) {
		if d.Mode == PauseTree && !root.PauseID.IsZero() {
			return s.store.Holds().Get(tx, root.PauseID)
		}
		subtree, err := s.listSubtree(tx, root)
		if err != nil {
			return Hold{}, err
		}
		cancellations, was, err := s.listCancellations(tx, root.ID)
		if err != nil {
			return Hold{}, err
		}
		affected := slices.DeleteFunc(subtree, func(n Node) bool { return !d.Mode.affects(n, was) })
		h := Hold{
			Record: kernel.NewRecord[HoldID](tx), RootID: id, Mode: d.Mode, Reason: d.Reason,
			Active: d.Mode == PauseTree || d.Mode == CancelTree, CreatedByUserID: tx.Actor.User,
		}
		for _, is := range affected {
			h.Members = append(h.Members, Member{is.ID, is.Identifier, is.Status})
		}
		s.store.Holds().Put(tx, h)
		tx.AppendAuditEvent("issue.tree_hold_created", root.Entity(), kernel.Attrs{"holdId": h.ID, "mode": h.Mode, "issues": len(affected)})
		switch d.Mode {
		case PauseTree:
			root.PauseID = h.ID
			s.store.Issues().Put(tx, root)
			return h, tx.Emit(TreePaused{getNodeIDs(affected)})
		case ResumeTree:
			paused := slices.DeleteFunc(affected, func(n Node) bool { return n.PauseID.IsZero() })
			return h, s.bulk.releasePause.Apply(tx, d.Reason, getNodeIDs(paused))
		case CancelTree: // live runs stop with the first batch
			return h, s.bulk.setStatus.Apply(tx, Cancelled, getNodeIDs(moveToFront(affected, func(n Node) bool { return !n.LiveRunID.IsZero() || n.ID == id })))
		}
		if err := s.restoreIssues(tx, affected, was); err != nil {
			return h, err
		}
		for _, cancellation := range cancellations {
			if _, err := s.releaseHold(tx, cancellation, d.Reason); err != nil {
				return h, err
			}
		}
		return h, nil
	})
}

// restoreIssues reopens cancelled issues. Those that were not in the backlog become Todo, since
// what they waited for may have happened.
func (s *Service) restoreIssues(tx *kernel.Tx, cancelled []Node, was map[core.IssueID]Status) error {
	byStatus := map[bool][]core.IssueID{}
	for _, n := range cancelled {
		inBacklog := was[n.ID] == Backlog
		byStatus[inBacklog] = append(byStatus[inBacklog], n.ID)
	}
	if err := s.bulk.setStatus.Apply(tx, Backlog, byStatus[true]); err != nil {
		return err
	}
	return s.bulk.setStatus.Apply(tx, Todo, byStatus[false])
}

func (s *Service) setStatus(tx *kernel.Tx, status Status, id core.IssueID) error {
	_, err := s.Update(tx, id, Patch{Status: status, Reopen: !status.Closed()})
	return err
}

func (s *Service) releasePause(tx *kernel.Tx, reason string, id core.IssueID) error {
	is, err := s.store.Issues().Get(tx, id)
	if err != nil {
		return err
	}
	h, ok, err := kernel.Find(tx, s.store.Holds(), is.PauseID)
	if ok {
		_, err = s.releaseHold(tx, h, reason)
	}
	return err
}

// ReleaseHold lifts a pause, or gives up the chance to restore a cancellation. Only the board may.
func (s *Service) ReleaseHold(ctx context.Context, id core.IssueID, hold HoldID, reason string) (Hold, error) {
	return kernel.Edit(ctx, s.k, s.store.Issues(), id, kernel.AccessAdmin, HoldDraft{ResumeTree, reason}, func(tx *kernel.Tx, _ Issue) (Hold, error) {
		h, err := s.Hold(tx, id, hold)
		if err != nil {
			return h, err
		}
		if !h.Active {
			return h, core.Errorf(core.ErrConflict, "hold %v is not active", hold)
		}
		return s.releaseHold(tx, h, reason)
	})
}

func (s *Service) releaseHold(tx *kernel.Tx, h Hold, reason string) (Hold, error) {
	root, err := s.store.Issues().Get(tx, h.RootID)
	if err != nil {
		return h, err
	}
	h.Active, h.ReleasedAt, h.ReleaseReason, h.UpdatedAt = false, tx.Now, reason, tx.Now
	s.store.Holds().Put(tx, h)
	tx.AppendAuditEvent("issue.tree_hold_released", root.Entity(), kernel.Attrs{"holdId": h.ID, "mode": h.Mode})
	if root.PauseID != h.ID {
		return h, nil
	}
	resumed := root
	resumed.PauseID = HoldID{}
	s.store.Issues().Put(tx, resumed)
	return h, s.emitIfResumed(tx, root, resumed)
}

// emitIfResumed emits [TreeResumed] for an issue's subtree if a change has taken it out of every pause.
func (s *Service) emitIfResumed(tx *kernel.Tx, before, is Issue) error {
	if hold, err := PausedBy(tx, s.store, before); err != nil || hold.IsZero() {
		return err
	}
	if hold, err := PausedBy(tx, s.store, is); err != nil || !hold.IsZero() {
		return err
	}
	subtree, err := s.listSubtree(tx, is)
	if err != nil {
		return err
	}
	return tx.Emit(TreeResumed{getNodeIDs(subtree)})
}

// checkHeld keeps agents from starting or moving held work, or taking it out of its hold.
func (s *Service) checkHeld(tx *kernel.Tx, before, is Issue) error {
	if !tx.Actor.IsAgentOrPlugin() || before.ID.IsZero() {
		return nil
	}
	starts := is.CheckedOut() && !before.CheckedOut()
	if before.OpenConfirmations > 0 && (starts || is.Status == Done && before.Status != Done) {
		return core.Errorf(core.ErrConflict, "%s waits for the board's confirmation", is.Identifier).WithCode("issue_awaits_confirmation")
	}
	if !starts && is.ParentID == before.ParentID && is.Status == before.Status && is.sameAssignee(before) {
		return nil
	}
	hold, err := PausedBy(tx, s.store, before)
	if err == nil && !hold.IsZero() {
		return core.Errorf(core.ErrConflict, "the board has paused %s", is.Identifier).WithCode("issue_tree_paused")
	}
	return err
}
