package issue

import (
	"context"
	"encoding/json"
	"strings"
	"time"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/internal/sliceutil"
)

// Patch edits an issue. Nil fields stay as they are; a zero value clears.
type Patch struct {
	Title       *string `json:"title,omitzero" validate:"omitnil,filled,title"`
	Description *string `json:"description,omitzero" validate:"omitnil,prose"`
	// Status stays as it is if empty.
	Status    Status          `json:"status,omitzero" validate:"omitempty,issue_status"`
	Priority  Priority        `json:"priority,omitzero" validate:"min=0,max=4"`
	WorkMode  WorkMode        `json:"workMode,omitzero" validate:"omitempty,oneof=standard ask planning skill_test"`
	ProjectID *core.ProjectID `json:"projectId,omitzero"`
	GoalID    *core.GoalID    `json:"goalId,omitzero"`
	ParentID  *core.IssueID   `json:"parentId,omitzero"`
	// Setting one kind of assignee clears the other.
	AssigneeID     *core.AgentID `json:"assigneeAgentId,omitzero"`
	AssigneeUserID *core.UserID  `json:"assigneeUserId,omitzero" validate:"omitnil,name"`
	// BlockedBy replaces the whole set. An issue in progress that gains an open
	// blocker becomes Blocked.
	BlockedBy         *[]core.IssueID `json:"blockedByIssueIds,omitzero" validate:"omitnil,max=500,dive,required"`
	Labels            *[]LabelID      `json:"labelIds,omitzero" validate:"omitnil,max=50,dive,required"`
	BillingCode       *string         `json:"billingCode,omitzero" validate:"omitnil,name"`
	UnblockDescriptor json.RawMessage `json:"unblockDescriptor,omitzero" validate:"object"`
	HiddenAt          *time.Time      `json:"hiddenAt,omitzero"`
	// Monitor sets the monitor, or with a zero NextCheckAt unsets it.
	Monitor *Monitor `json:"monitor,omitzero"`
	// Policy replaces the whole policy. A review that is under way starts again.
	Policy *Policy `json:"executionPolicy,omitzero"`

	// Comment is added in the same commit.
	Comment string `json:"comment,omitzero" validate:"prose"`
	// Attachments are files of the issue that become part of the comment.
	Attachments []AttachmentID `json:"attachmentIds,omitzero" validate:"max=200,dive,required"`
	Steer

	// mentions are those of Comment, or nil until it has been parsed.
	mentions *mentions
}

// Steer holds the options that may accompany an edit or a comment.
type Steer struct {
	// Reopen is needed to open a closed issue, which becomes Todo unless a status
	// is given. It also moves a Blocked issue without open blockers to Todo. An
	// agent cannot open a cancelled issue.
	Reopen bool `json:"reopen,omitzero"`
	// Resume means the same as Reopen.
	Resume bool `json:"resume,omitzero"`
	// Interrupt stops the issue's live run. Only a person may ask for it.
	Interrupt bool `json:"interrupt,omitzero"`
}

func (s Steer) reopens() bool { return s.Reopen || s.Resume }

// Updated is the result of [Service.Update].
type Updated struct {
	Issue
	Changes core.Changes `json:"changes"`
	// Comment is the comment that came with the edit, or nil.
	Comment *Comment `json:"comment"`
}

// Update edits an issue and wakes whoever that gives work to.
//
// Marking an issue done first runs its completion checks, whose failure is a domain error with a
// [CheckError]. If it has review stages, it then goes to the next reviewer instead, so look at the
// result's Status. An issue with a check cannot be marked done inside a transaction, and an agent
// or a plugin gets a [BlockedError] while the issue has an open blocker.
func (s *Service) Update(ctx context.Context, id core.IssueID, p Patch) (_ Updated, err error) {
	if p.mentions == nil {
		p.mentions, err = s.findMentions(ctx, id, p.Comment)
	}
	if err != nil {
		return Updated{}, err
	}
	return s.updateWithChecks(ctx, func(passed *Issue) (Updated, error) {
		return editIssue(ctx, s, id, &p, func(tx *kernel.Tx, is Issue) (Updated, error) { return s.update(tx, is, p, passed) })
	})
}

func (s *Service) update(tx *kernel.Tx, before Issue, p Patch, passed *Issue) (u Updated, err error) {
	if len(p.Attachments) > 0 && strings.TrimSpace(p.Comment) == "" {
		return u, core.Invalid("attachmentIds", "needs a comment")
	}
	if p.Interrupt {
		if tx.Actor.IsAgentOrPlugin() {
			return u, core.Errorf(core.ErrForbidden, "only the board may interrupt a run")
		}
		if err := tx.Emit(Interrupted{before}); err != nil {
			return u, err
		}
	}
	is := before
	if u.Changes, err = p.apply(&is); err != nil {
		return u, err
	}
	if err := s.setPolicy(tx, &is, p.Policy, u.Changes); err != nil {
		return u, err
	}
	if is.Status, err = s.nextStatus(tx, is, p); err != nil {
		return u, err
	}
	requested := is
	if err := s.applyReviewRules(tx, before, &is, p.Comment); err != nil {
		return u, err
	}
	if err := s.validateChange(tx, before, &is, p.Status == is.Status && !before.UnderReview()); err != nil {
		return u, err
	}
	if err := setMonitor(tx, before, &is, p.Monitor, u.Changes); err != nil {
		return u, err
	}
	if err := checkDisposition(tx, s.store, before, is); err != nil {
		return u, err
	}
	finishes := requested.Status == Done || is.UnderReview() && !before.UnderReview()
	if finishes && before.Status != Done {
		requested.assign(resolveExecutor(tx.Actor, before, requested))
		if err := s.requireChecks(before, requested, passed); err != nil {
			return u, err
		}
	}
	if is.UnderReview() && before.UnderReview() {
		kernel.Set(u.Changes, "executionState.currentStageIndex", new(before.Review.Stage), &is.Review.Stage)
	}
	recordOwnershipChanges(u.Changes, before, is)
	if len(u.Changes) > 0 {
		tx.AppendAuditEvent("issue.updated", is.Entity(), u.Changes)
		if is, err = s.save(tx, before, is); err != nil {
			return u, err
		}
	}
	if strings.TrimSpace(p.Comment) != "" {
		c, err := s.addComment(tx, is, p.Comment, p.mentions.agents, p.reopens() && is.Status != before.Status && !is.Status.Closed(), p.Attachments...)
		if err != nil {
			return u, err
		}
		u.Comment = &c
	}
	u.Issue, err = s.store.Issues().Get(tx, is.ID)
	return u, err
}

// apply copies p's plain fields into is.
func (p Patch) apply(is *Issue) (core.Changes, error) {
	c := core.Changes{}
	kernel.Set(c, "title", &is.Title, p.Title)
	kernel.Set(c, "description", &is.Description, p.Description)
	kernel.Set(c, "priority", &is.Priority, nilIfZero(p.Priority))
	kernel.Set(c, "workMode", &is.WorkMode, nilIfZero(p.WorkMode))
	kernel.Set(c, "projectId", &is.ProjectID, p.ProjectID)
	kernel.Set(c, "parentId", &is.ParentID, p.ParentID)
	kernel.Set(c, "billingCode", &is.BillingCode, p.BillingCode)
	kernel.SetJSON(c, "unblockDescriptor", &is.UnblockDescriptor, p.UnblockDescriptor)
	if p.BlockedBy != nil {
		kernel.SetList(c, "blockedByIssueIds", &is.BlockedBy, new(sliceutil.Distinct(*p.BlockedBy)))
	}
	if p.Labels != nil {
		kernel.SetList(c, "labelIds", &is.Labels, new(sliceutil.Distinct(*p.Labels)))
	}
	if p.GoalID != nil {
		is.GoalID = *p.GoalID
	}
	if p.AssigneeID != nil {
		is.AssigneeID = *p.AssigneeID
		if !is.AssigneeID.IsZero() {
			is.AssigneeUserID = ""
		}
	}
	if p.AssigneeUserID != nil {
		is.AssigneeUserID = *p.AssigneeUserID
		if is.AssigneeUserID != "" && p.AssigneeID == nil {
			is.AssigneeID = core.AgentID{}
		}
	}
	return c, kernel.SetTime(c, "hiddenAt", &is.HiddenAt, p.HiddenAt)
}

// recordOwnershipChanges notes the fields that rules may set after a patch has been applied.
func recordOwnershipChanges(c core.Changes, before, after Issue) {
	kernel.Set(c, "status", &before.Status, &after.Status)
	kernel.Set(c, "assigneeAgentId", &before.AssigneeID, &after.AssigneeID)
	kernel.Set(c, "assigneeUserId", &before.AssigneeUserID, &after.AssigneeUserID)
	kernel.Set(c, "goalId", &before.GoalID, &after.GoalID)
}

func nilIfZero[T comparable](v T) *T {
	var zero T
	if v == zero {
		return nil
	}
	return &v
}
