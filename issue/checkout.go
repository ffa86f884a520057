package issue

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
)

// Claim asks for an issue's checkout.
type Claim struct {
	// AgentID is who takes the issue. An agent may leave it out, and may name only itself.
	AgentID core.AgentID `json:"agentId"`
	// Expect are the statuses in which the caller expects the issue. The default is Todo, Backlog and Blocked.
	Expect []Status `json:"expectedStatuses" validate:"max=20,dive,issue_status"`
}

// HeldError details a lost checkout, or a write to an issue that another holds.
type HeldError struct {
	IssueID       core.IssueID `json:"issueId"`
	Identifier    string       `json:"identifier"`
	Status        Status       `json:"status"`
	AssigneeID    core.AgentID `json:"assigneeAgentId"`
	CheckoutRunID core.RunID   `json:"checkoutRunId"`
	// LiveRunID is the run that is live on the issue, if any.
	LiveRunID core.RunID `json:"executionRunId"`
}

func (e *HeldError) Error() string {
	switch {
	case !e.LiveRunID.IsZero():
		return fmt.Sprintf("%s is held by run %s", e.Identifier, e.LiveRunID)
	case !e.AssigneeID.IsZero():
		return fmt.Sprintf("%s is %s and assigned to agent %s", e.Identifier, e.Status, e.AssigneeID)
	default:
		return fmt.Sprintf("%s is %s", e.Identifier, e.Status)
	}
}

func errHeld(is Issue) *core.Error {
	return core.Detailed(core.ErrConflict, &HeldError{is.ID, is.Identifier, is.Status, is.AssigneeID, is.CheckoutRunID, is.LiveRunID})
}

// Checkout assigns an issue to an agent, puts it in progress and locks it, all at
// once. Of any number of simultaneous claims one wins; the others get a conflict
// with a [HeldError], and should not try again.
//
// The lock belongs to the caller's run and ends with it; that run may repeat the
// call. An agent outside any run holds the lock itself. A person who calls this
// hands the issue to the agent, whose next run takes the lock.
func (s *Service) Checkout(ctx context.Context, id core.IssueID, c Claim) (Issue, error) {
	return kernel.Edit(ctx, s.k, s.store.Issues(), id, kernel.AccessWrite, c, func(tx *kernel.Tx, before Issue) (Issue, error) {
		a, is := tx.Actor, before
		claimant := cmp.Or(c.AgentID, a.Agent)
		if len(c.Expect) == 0 {
			c.Expect = []Status{Todo, Backlog, Blocked}
		}
		switch {
		case claimant.IsZero():
			return is, core.Invalid("agentId", "is required")
		case a.IsAgentOrPlugin() && !a.Is(claimant):
			return is, core.Errorf(core.ErrForbidden, "an agent can check out only for itself, not for agentId %v", claimant)
		case !a.Run.IsZero() && is.CheckoutRunID == a.Run:
			return is, nil
		case is.UnderReview():
			return is, errUnderReview(is, core.ErrConflict)
		case !isClaimable(is, a, claimant, c.Expect):
			return is, errHeld(is).WithCode("issue_checkout_conflict")
		}
		is.AssigneeID, is.AssigneeUserID, is.Status = claimant, "", InProgress
		if a.IsAgent() {
			is.CheckedOutAt, is.CheckoutRunID, is.LiveRunID = tx.Now, a.Run, a.Run
		}
		if err := s.validateChange(tx, before, &is, true); err != nil {
			return is, err
		}
		tx.AppendAuditEvent("issue.checked_out", is.Entity(), kernel.Attrs{"agentId": claimant})
		return s.save(tx, before, is)
	})
}

// isClaimable reports whether a may check is out for taker.
func isClaimable(is Issue, a core.Actor, claimant core.AgentID, expect []Status) bool {
	// An agent that polls may renew its own lock, if it expects to have it.
	renews := a.IsAgent() && a.Run.IsZero() && is.CheckoutRunID.IsZero()
	return slices.Contains(expect, is.Status) && !is.Status.Closed() &&
		(is.AssigneeID.IsZero() || is.AssigneeID == claimant) &&
		(is.LiveRunID.IsZero() || is.LiveRunID == a.Run) &&
		(!is.CheckedOut() || renews)
}

// Release gives an open issue up: it becomes Todo, with no agent and no checkout.
// An agent may release only its own.
func (s *Service) Release(ctx context.Context, id core.IssueID) (Issue, error) {
	return editIssue(ctx, s, id, nil, func(tx *kernel.Tx, before Issue) (Issue, error) {
		is := before
		if is.UnderReview() {
			return is, errUnderReview(is, core.ErrConflict)
		}
		if is.Status.Closed() || tx.Actor.IsAgentOrPlugin() && !tx.Actor.Is(is.AssigneeID) {
			return is, errHeld(is)
		}
		if is.Status == Todo && is.AssigneeID.IsZero() {
			return is, nil
		}
		is.Status, is.AssigneeID = Todo, core.AgentID{}
		if err := s.validateChange(tx, before, &is, true); err != nil {
			return is, err
		}
		tx.AppendAuditEvent("issue.released", is.Entity(), kernel.Attrs{"agentId": before.AssigneeID})
		return s.save(tx, before, is)
	})
}

// ForceReleaseResult is the result of [Service.ForceRelease].
type ForceReleaseResult struct {
	Before, After Issue
}

// ForceRelease takes an issue's checkout from whoever has it and stops its live run. An
// issue in progress becomes Todo, and stays its agent's unless unassign is set. Only the board may.
func (s *Service) ForceRelease(ctx context.Context, id core.IssueID, unassign bool) (ForceReleaseResult, error) {
	return kernel.Edit(ctx, s.k, s.store.Issues(), id, kernel.AccessAdmin, nil, func(tx *kernel.Tx, before Issue) (f ForceReleaseResult, err error) {
		f.Before = before
		tx.AppendAuditEvent("issue.admin_force_release", before.Entity(), kernel.Attrs{"prevCheckoutRunId": before.CheckoutRunID, "clearAssignee": unassign})
		patch := Patch{Interrupt: true}
		if before.Status == InProgress && !before.AssigneeID.IsZero() {
			patch.Status = Todo // which ends the checkout
		}
		if unassign {
			patch.AssigneeID = &core.AgentID{}
		}
		u, err := s.Update(tx, id, patch)
		f.After = u.Issue
		return f, err
	})
}
