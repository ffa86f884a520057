package issue

import (
	"slices"

	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
)

// authorizeUpdate rejects an agent or a plugin that may not change the issue. While the issue is
// checked out only the holder may; otherwise its assignee, its creator, the assignee's managers,
// the CEO and plugins may, and anyone if it is unassigned.
func (s *Service) authorizeUpdate(tx *kernel.Tx, is Issue) error {
	a := tx.Actor
	switch {
	case !a.IsAgentOrPlugin() || !is.isAssigned():
		return nil
	case is.CheckedOut() && (!a.Is(is.AssigneeID) || is.CheckoutRunID != a.Run):
		return errHeld(is).WithCode("issue_write_assignee_run_lock")
	case a.IsPlugin() || is.AssigneeID == a.Agent || is.CreatedByAgentID == a.Agent:
		return nil
	}
	self, err := s.store.Agents().Get(tx, a.Agent)
	if err != nil || self.Role == agent.CEO {
		return err
	}
	assignee, _, err := kernel.Find(tx, s.store.Agents(), is.AssigneeID)
	if err != nil {
		return err
	}
	managers, err := agent.Managers(tx, s.store, assignee)
	if err != nil || slices.ContainsFunc(managers, func(m agent.Agent) bool { return m.ID == a.Agent }) {
		return err
	}
	return core.Errorf(core.ErrForbidden, "%s is someone else's; comment on it instead", is.Identifier)
}

// checkAssignee verifies a new assignee, and that the actor may choose them. Any
// agent may take work itself or hand it back to whoever asked for it.
func (s *Service) checkAssignee(tx *kernel.Tx, is Issue) error {
	if !is.AssigneeID.IsZero() && is.AssigneeUserID != "" {
		return core.Errorf(core.ErrRule, "give assigneeAgentId or assigneeUserId, not both")
	}
	assignee, err := kernel.GetReferenced(tx, s.store.Agents(), "assigneeAgentId", is.AssigneeID)
	if err != nil {
		return err
	}
	if !is.AssigneeID.IsZero() && !assignee.Status.IsActive() {
		return core.Errorf(core.ErrConflict, "assigneeAgentId: %s is %s", assignee.Name, assignee.Status)
	}
	handsBack := is.AssigneeID == is.CreatedByAgentID && is.AssigneeUserID == is.CreatedByUserID
	// An agent may hand work back to a creator who is an operator without a membership.
	if is.AssigneeUserID != "" && (!handsBack || !tx.Actor.IsAgent()) {
		if _, err := s.requireMember(tx, "assigneeUserId", is.AssigneeUserID); err != nil {
			return err
		}
	}
	if !tx.Actor.IsAgent() || !is.isAssigned() || is.AssigneeID == tx.Actor.Agent || handsBack {
		return nil
	}
	self, err := s.store.Agents().Get(tx, tx.Actor.Agent)
	if err == nil && !self.Permissions.CanAssignTasks {
		return core.Errorf(core.ErrForbidden, "%s may not assign work to others: permissions.canAssignTasks is false", self.Name)
	}
	return err
}
