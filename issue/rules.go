package issue

import (
	"cmp"
	"slices"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
)

// nextStatus returns the status that a patch asks for, if the actor may ask.
func (s *Service) nextStatus(tx *kernel.Tx, is Issue, p Patch) (Status, error) {
	expected := cmp.Or(p.Status, is.Status)
	if p.Status == "" && p.reopens() {
		open, err := OpenBlockers(tx, s.store, is)
		if err != nil {
			return "", err
		}
		if expected.Closed() || expected == Blocked && len(open) == 0 {
			expected = Todo
		}
	}
	switch {
	case expected == is.Status || !is.Status.Closed():
	case is.Status == Cancelled && tx.Actor.IsAgentOrPlugin():
		return "", core.Errorf(core.ErrConflict, "%s was cancelled; only a person can bring it back", is.Identifier).WithCode("issue_closed")
	case !expected.Closed() && !p.reopens():
		return "", core.Errorf(core.ErrRule, "%s is %s; pass reopen to open it again", is.Identifier, is.Status).WithCode("issue_closed")
	}
	return expected, nil
}

// validateChange verifies what differs between before and is, and fills in the goal. If is cannot
// be in progress, it is rejected when that status was asked for, and becomes Blocked otherwise.
func (s *Service) validateChange(tx *kernel.Tx, before Issue, is *Issue, statusAsked bool) error {
	routed := is.UnderReview() || before.UnderReview() // the policy chose the assignee
	if !is.sameAssignee(before) && !routed {
		if err := s.checkAssignee(tx, *is); err != nil {
			return err
		}
	}
	if is.ParentID != before.ParentID {
		if err := s.checkParent(tx, *is, !before.ID.IsZero()); err != nil {
			return err
		}
	}
	if !slices.Equal(is.BlockedBy, before.BlockedBy) {
		if err := s.checkBlockers(tx, *is); err != nil {
			return err
		}
	}
	if !slices.Equal(is.Labels, before.Labels) {
		for _, id := range is.Labels {
			if _, err := kernel.GetReferenced(tx, s.store.Labels(), "labelIds", id); err != nil {
				return err
			}
		}
	}
	if before.ID.IsZero() || is.GoalID != before.GoalID || is.ProjectID != before.ProjectID {
		if err := s.resolveGoal(tx, is); err != nil {
			return err
		}
	}
	previous, next := before.withExecutorAssigned(), is.withExecutorAssigned()
	if before.UnderReview() { // the engine chose the executor's successor, if there is one
		previous.AssigneeID, previous.Policy = next.AssigneeID, next.Policy
	}
	if err := s.checkProjectAccess(tx, previous, next); err != nil {
		return err
	}
	if err := s.applySupervision(tx, before, is); err != nil {
		return err
	}
	if err := s.checkUnblocked(tx, before, *is); err != nil {
		return err
	}
	if err := s.checkHeld(tx, before, *is); err != nil || is.Status != InProgress {
		return err
	}
	if !is.isAssigned() {
		return core.Errorf(core.ErrRule, "an issue in progress needs an assignee: give assigneeAgentId or assigneeUserId")
	}
	open, err := OpenBlockers(tx, s.store, *is)
	if err != nil || len(open) == 0 {
		return err
	}
	if statusAsked {
		return blockedBy(open)
	}
	is.Status = Blocked
	return nil
}

// checkUnblocked keeps an agent or a plugin from closing an issue as done, submitting it
// for review or approving a stage while the issue has an open blocker.
func (s *Service) checkUnblocked(tx *kernel.Tx, before, is Issue) error {
	closes := is.Status == Done && before.Status != Done
	entersStage := is.UnderReview() && (!before.UnderReview() || is.Review.Stage != before.Review.Stage)
	if !tx.Actor.IsAgentOrPlugin() || !closes && !entersStage {
		return nil
	}
	open, err := OpenBlockers(tx, s.store, is)
	if err != nil || len(open) == 0 {
		return err
	}
	return blockedBy(open)
}

// resolveGoal verifies the issue's project and goal, and gives it a goal if it has
// none: its parent's within one project, else its project's, else the company's.
func (s *Service) resolveGoal(tx *kernel.Tx, is *Issue) error {
	project, err := kernel.GetReferenced(tx, s.store.Projects(), "projectId", is.ProjectID)
	if err != nil {
		return err
	}
	if !is.GoalID.IsZero() {
		_, err := kernel.GetReferenced(tx, s.store.Goals(), "goalId", is.GoalID)
		return err
	}
	parent, _, err := kernel.Find(tx, s.store.Issues(), is.ParentID)
	if err != nil {
		return err
	}
	if len(project.Goals) > 0 && (parent.ProjectID != is.ProjectID || parent.GoalID.IsZero()) {
		is.GoalID = project.Goals[0]
	}
	co, err := s.store.Companies().Get(tx, tx.Company)
	is.GoalID = cmp.Or(is.GoalID, parent.GoalID, co.DefaultGoalID)
	return err
}

// checkDisposition rejects an agent's move of an issue to InReview or Blocked if that leaves it
// without a next actor.
func checkDisposition(tx *kernel.Tx, store Store, before, is Issue) error {
	if !tx.Actor.IsAgent() || is.Status == before.Status || is.Status != InReview && is.Status != Blocked {
		return nil
	}
	if reassigned := is.isAssigned() && is.AssigneeID != tx.Actor.Agent; reassigned || is.Monitored() {
		return nil
	}
	if waits, err := AwaitsBoard(tx, store, is); waits || err != nil {
		return err
	}
	refusal := "in_review needs something to wait for: assign a reviewer, or ask the board first"
	if is.Status == Blocked {
		open, err := OpenBlockers(tx, store, is)
		if err != nil || len(open) > 0 || is.UnblockDescriptor != nil {
			return err
		}
		refusal = "blocked needs something to wait for: give blockedByIssueIds or an unblockDescriptor, or ask the board first"
	}
	return core.Errorf(core.ErrRule, "%s", refusal).WithCode("invalid_issue_disposition")
}
