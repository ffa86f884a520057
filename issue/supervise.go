package issue

import (
	"context"
	"encoding/json"
	"reflect"

	"github.com/paperclip/paperclip/company/approval"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
)

// Approvals returns the approvals that are linked to an issue, newest first.
func (s *Service) Approvals(ctx context.Context, id core.IssueID) ([]approval.Approval, error) {
	is, err := s.Get(ctx, id)
	if err != nil {
		return nil, err
	}
	return s.store.Approvals().List(ctx, approval.Query{CompanyID: is.CompanyID, IssueID: id})
}

// AwaitsBoard reports, without authorization, whether an issue has a pending interaction or approval.
func AwaitsBoard(ctx context.Context, store Store, is Issue) (bool, error) {
	if is.OpenInteractions > 0 {
		return true, nil
	}
	pending, err := store.Approvals().List(ctx, approval.Query{
		CompanyID: is.CompanyID, IssueID: is.ID, Statuses: []approval.Status{approval.Pending}, Limit: 1,
	})
	return len(pending) > 0, err
}

// applySupervision keeps agents and plugins from starting work that waits for the board: a draft of a
// breakdown that is not approved, or under supervision anything that they delegate.
func (s *Service) applySupervision(tx *kernel.Tx, before Issue, is *Issue) error {
	if !tx.Actor.IsAgentOrPlugin() || is.Status == Backlog || is.Status == Cancelled {
		return nil
	}
	self, inBacklog := tx.Actor.Agent, before.Status == Backlog
	if inBacklog {
		if err := s.checkDraft(tx, *is); err != nil {
			return err
		}
	}
	gives := is.AssigneeID != self && !is.AssigneeID.IsZero() && (is.AssigneeID != before.AssigneeID || inBacklog || before.Status.Closed()) &&
		is.Status != Done && !is.UnderReview() && !before.UnderReview()
	takes := inBacklog && !is.CreatedByAgentID.IsZero() && is.CreatedByAgentID != self
	if !gives && !takes {
		return nil
	}
	co, err := s.store.Companies().Get(tx, tx.Company)
	if err != nil || !co.SuperviseDelegation {
		return err
	}
	if !gives {
		return errAwaitsApproval("%s is another agent's draft; the board must approve it first", is.Identifier)
	}
	is.Status = Backlog
	return s.proposeDraft(tx, *is)
}

func errAwaitsApproval(format string, args ...any) error {
	return core.Errorf(core.ErrConflict, format, args...).WithCode("issue_awaits_approval")
}

// checkDraft rejects an issue whose breakdown is undecided, or was rejected when last decided.
func (s *Service) checkDraft(tx *kernel.Tx, is Issue) error {
	proposed, err := s.store.Approvals().List(tx, approval.Query{
		IssueID: is.ID, Type: approval.Strategy, Statuses: append(approval.OpenStatuses(), approval.Approved, approval.Rejected),
	})
	for i, a := range proposed {
		if a.Status.Open() || i == 0 && a.Status == approval.Rejected {
			return errAwaitsApproval("%s is a draft of approval %s, which is %s", is.Identifier, a.ID, a.Status)
		}
	}
	return err
}

// proposeDraft adds a draft to the breakdown that the acting run has proposed, or starts one.
func (s *Service) proposeDraft(tx *kernel.Tx, draft Issue) error {
	subject := approval.SubjectID(tx.Actor.Run)
	if !subject.IsZero() {
		open, err := s.store.Approvals().List(tx, approval.Query{SubjectID: subject, Statuses: []approval.Status{approval.Pending}})
		if err != nil {
			return err
		}
		if len(open) > 0 && len(open[0].Issues) < approval.MaxIssues {
			_, err := approval.Link(tx, s.store, open[0], draft.ID, true)
			return err
		}
	}
	a, err := approval.Open(tx, s.store, s.references, approval.Draft{
		Type: approval.Strategy, Payload: json.RawMessage(`{"title":"Delegated work waits for your approval"}`),
	}, subject)
	if err == nil {
		_, err = approval.Link(tx, s.store, a, draft.ID, true)
	}
	return err
}

// onDecided starts the drafts of an approved breakdown.
func (s *Service) onDecided(tx *kernel.Tx, f approval.Decided) error {
	if f.Approval.Type != approval.Strategy || f.Approval.Status != approval.Approved {
		return nil
	}
	linked, err := s.store.Issues().GetMany(tx, f.Approval.Issues)
	for _, is := range linked {
		if is.Status == Backlog {
			if _, err := s.Update(tx.As(f.By), is.ID, Patch{Status: Todo}); err != nil {
				return err
			}
		}
	}
	return err
}

// checkProjectAccess keeps an agent or a plugin from reaching a project's environment or workspace by
// giving out work there, or its workspace by naming reviewers. Only the project's lead may,
// and an agent that was given work in it.
func (s *Service) checkProjectAccess(tx *kernel.Tx, before, is Issue) error {
	moved := is.ProjectID != before.ProjectID
	assigns := !is.AssigneeID.IsZero() && (moved || is.AssigneeID != before.AssigneeID)
	reviews := is.Policy != nil && len(is.Policy.Stages) > 0 && (moved || !reflect.DeepEqual(is.Policy, before.Policy))
	if !tx.Actor.IsAgentOrPlugin() || !assigns && !reviews {
		return nil
	}
	project, _, err := kernel.Find(tx, s.store.Projects(), is.ProjectID)
	if err != nil || !project.Guarded() || tx.Actor.Is(project.LeadID) || !assigns && project.WorkspaceID.IsZero() {
		return err
	}
	parent, _, err := kernel.Find(tx, s.store.Issues(), is.ParentID)
	for _, own := range []Issue{before, parent} {
		if err != nil || own.ProjectID == project.ID && tx.Actor.Is(own.AssigneeID) {
			return err
		}
	}
	return core.Errorf(core.ErrForbidden, "the project %s has an environment or a workspace of its own; only its lead, or an agent that works in it, may give out its work", project.Name)
}
