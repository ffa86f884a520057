package routine

import (
	"fmt"

	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/internal/text"
	"github.com/paperclip/paperclip/issue"
)

// handoverOrigin is the OriginKind of the issue that asks the board to reassign a routine.
// Its OriginID is the routine's id.
const handoverOrigin = "routine_handover"

// onAgentChanged hands over the routines of a terminated agent.
func (s *Service) onAgentChanged(tx *kernel.Tx, f agent.Changed) error {
	if f.After.Status != agent.Terminated {
		return nil
	}
	routines, err := kernel.ListAll(tx, s.store.Routines(), func(p core.Page[ID]) Query { return Query{Page: p, AssigneeID: f.After.ID} })
	if err != nil {
		return err
	}
	manager, err := agent.FindRunnableManager(tx, s.store, f.After)
	if err != nil {
		return err
	}
	for _, r := range routines {
		if err := s.reassignRoutine(tx, r, f.After, manager.ID); err != nil {
			return err
		}
	}
	return nil
}

// reassignRoutine assigns a routine to successor. One that an agent wrote keeps an agent's rights
// and limits. If successor is zero, an active routine is paused and the board gets an issue.
func (s *Service) reassignRoutine(tx *kernel.Tx, before Routine, former agent.Agent, successor core.AgentID) error {
	r, changes := before, core.Changes{}
	kernel.Set(changes, "assigneeAgentId", &r.AssigneeID, &successor)
	if !r.AuthorID.IsZero() {
		r.AuthorID = successor
	}
	pauses := successor.IsZero() && r.Status == Active
	if pauses {
		kernel.Set(changes, "status", &r.Status, new(Paused))
	}
	tx.AppendAuditEvent("routine.updated", r.entity(), changes)
	if _, err := s.saveRoutine(tx, before, r); err != nil || !pauses {
		return err
	}
	owner, err := company.FindOwner(tx, s.store, "")
	if err != nil {
		return err
	}
	_, err = s.issues.Create(tx, issue.Draft{
		CompanyID: tx.Company, AssigneeUserID: owner, Status: issue.Todo, Priority: r.Priority, OriginKind: handoverOrigin, OriginID: r.ID.String(),
		Title: text.Truncate("Reassign the paused routine: "+r.Title, core.MaxTitle),
		Description: fmt.Sprintf("%s was terminated and has no manager that can run, so the routine %s is paused and rejects its webhooks. "+
			"Give it an assignee and make it active, or archive it. Either closes this issue.", former.Name, r.ID),
	})
	return err
}

// cancelHandoverIssue cancels the issue that asked the board to reassign r, if it is open.
func (s *Service) cancelHandoverIssue(tx *kernel.Tx, r Routine) error {
	open, err := s.store.Issues().List(tx, issue.Query{
		OriginKind: handoverOrigin, OriginID: r.ID.String(), Statuses: issue.OpenStatuses(), IncludeHidden: true, Brief: true,
	})
	if err != nil {
		return err
	}
	for _, is := range open {
		if _, err := s.issues.Update(tx.As(core.System()), is.ID, issue.Patch{Status: issue.Cancelled}); err != nil {
			return err
		}
	}
	return nil
}
