package issue

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/internal/sliceutil"
)

// Draft is a new issue.
type Draft struct {
	// CompanyID may be left out if ParentID is given.
	CompanyID   core.CompanyID `json:"-"`
	Title       string         `json:"title" validate:"filled,title"`
	Description string         `json:"description" validate:"prose"`
	// AcceptanceCriteria are appended to Description as a list.
	AcceptanceCriteria []string `json:"acceptanceCriteria,omitzero"`
	// Plan, unless it is empty, becomes the document "plan" before the assignee is woken.
	Plan string `json:"initialPlan,omitzero"`
	// Status defaults to Todo with an assignee, and to Backlog without.
	Status   Status   `json:"status" validate:"omitempty,issue_status"`
	Priority Priority `json:"priority" validate:"min=0,max=4"`
	WorkMode WorkMode `json:"workMode" validate:"omitempty,oneof=standard ask planning skill_test"`
	// ProjectID and BillingCode default to the parent's. GoalID defaults to the
	// parent's, the project's or the company's.
	ProjectID      core.ProjectID `json:"projectId"`
	GoalID         core.GoalID    `json:"goalId"`
	BillingCode    string         `json:"billingCode" validate:"name"`
	ParentID       core.IssueID   `json:"parentId"`
	AssigneeID     core.AgentID   `json:"assigneeAgentId"`
	AssigneeUserID core.UserID    `json:"assigneeUserId" validate:"name"`
	BlockedBy      []core.IssueID `json:"blockedByIssueIds" validate:"max=500,dive,required"`
	Labels         []LabelID      `json:"labelIds" validate:"max=50,dive,required"`
	// RequestDepth is raised to one more than the parent's.
	RequestDepth      int             `json:"requestDepth" validate:"min=0"`
	UnblockDescriptor json.RawMessage `json:"unblockDescriptor" validate:"object"`
	Policy            *Policy         `json:"executionPolicy"`
	// OriginKind defaults to "manual". With OriginID it says what made the issue.
	OriginKind string `json:"-" validate:"name"`
	OriginID   string `json:"-" validate:"name"`
	// BlockParent makes the parent wait for this issue.
	BlockParent bool `json:"blockParentUntilDone"`
	// IdempotencyKey makes a repeat of the call return the first call's issue.
	IdempotencyKey string `json:"idempotencyKey" validate:"title"`
}

// Created is the result of [Service.Create].
type Created struct {
	Issue
	// Repeated says that the idempotency key was used before, and nothing was made.
	Repeated bool `json:"deduplicated,omitzero"`
}

// Create adds an issue, and wakes its assignee unless it is in the backlog.
func (s *Service) Create(ctx context.Context, d Draft) (Created, error) {
	if d.CompanyID.IsZero() && !d.ParentID.IsZero() {
		parent, err := s.Get(ctx, d.ParentID)
		if err != nil {
			return Created{}, err
		}
		d.CompanyID = parent.CompanyID
	}
	if len(d.AcceptanceCriteria) > 0 {
		d.Description = strings.TrimLeft(d.Description+"\n\n## Acceptance Criteria\n\n- "+strings.Join(d.AcceptanceCriteria, "\n- "), "\n")
	}
	return kernel.Write(ctx, s.k, d.CompanyID, kernel.AccessWrite, &d, func(tx *kernel.Tx) (Created, error) {
		is, repeated, err := kernel.CreateIdempotent(tx, s.store.Issues(), "issue", d.IdempotencyKey, func() (Issue, error) { return s.create(tx, d) })
		return Created{is, repeated}, err
	})
}

// CreateWithID is [Service.Create] without authorization, for a valid draft and an id from [core.NewID].
func CreateWithID(tx *kernel.Tx, s *Service, id core.IssueID, d Draft) (Issue, error) {
	is, err := s.buildIssue(tx, id, d)
	if err != nil {
		return is, err
	}
	co, err := s.store.Companies().Get(tx, tx.Company)
	if err != nil {
		return is, err
	}
	co.IssueCounter = is.Number
	s.store.Companies().Put(tx, co)
	return s.saveCreated(tx, is, d)
}

// CheckDraft returns the error that [CreateWithID] would give a person for d, and writes nothing.
func CheckDraft(tx *kernel.Tx, s *Service, d Draft) error {
	_, err := s.buildIssue(tx, core.NewID[core.IssueID](), d)
	return err
}

func (s *Service) create(tx *kernel.Tx, d Draft) (Issue, error) {
	is, err := CreateWithID(tx, s, core.NewID[core.IssueID](), d)
	if err != nil || d.Plan == "" {
		return is, err
	}
	_, err = s.PutDocument(tx, is.ID, DocumentDraft{Name: "plan", Body: d.Plan})
	if invalid, ok := errors.AsType[*core.Error](err); ok && len(invalid.Fields) > 0 {
		return is, core.Invalid("initialPlan", "%s", invalid.Fields[0].Message)
	}
	return is, err
}

// buildIssue returns the company's next issue, if d passes every rule.
func (s *Service) buildIssue(tx *kernel.Tx, id core.IssueID, d Draft) (Issue, error) {
	co, err := s.store.Companies().Get(tx, tx.Company)
	if err != nil {
		return Issue{}, err
	}
	parent, err := kernel.GetReferenced(tx, s.store.Issues(), "parentId", d.ParentID)
	if err != nil {
		return Issue{}, err
	}
	number := co.IssueCounter + 1
	is := Issue{
		Record:     kernel.RecordWithID(tx, id),
		Identifier: fmt.Sprintf("%s-%d", co.IssuePrefix, number), Number: number,
		Title: d.Title, Description: d.Description, Status: cmp.Or(d.Status, Backlog),
		Priority: cmp.Or(d.Priority, Medium), WorkMode: cmp.Or(d.WorkMode, Standard),
		ProjectID: cmp.Or(d.ProjectID, parent.ProjectID), GoalID: d.GoalID, ParentID: d.ParentID,
		AssigneeID: d.AssigneeID, AssigneeUserID: d.AssigneeUserID, BlockedBy: sliceutil.Distinct(d.BlockedBy), Labels: sliceutil.Distinct(d.Labels),
		CreatedByAgentID: tx.Actor.Agent, CreatedByUserID: tx.Actor.User,
		OriginKind: cmp.Or(d.OriginKind, "manual"), OriginID: d.OriginID, OriginRunID: tx.Actor.Run,
		RequestDepth: d.RequestDepth, BillingCode: cmp.Or(d.BillingCode, parent.BillingCode), UnblockDescriptor: core.OrNil(d.UnblockDescriptor),
	}
	if d.Status == "" && is.isAssigned() {
		is.Status = Todo
	}
	if !d.ParentID.IsZero() {
		is.RequestDepth = max(is.RequestDepth, parent.RequestDepth+1)
	}
	project, depth, err := s.delegation.ResolveDelegation(tx, is.OriginRunID, is.ProjectID, is.RequestDepth)
	if err != nil {
		return is, err
	}
	is.ProjectID, is.RequestDepth = project, depth
	if is.RequestDepth > MaxDepth {
		return is, core.Errorf(core.ErrRule, "delegation stops at depth %d; do this work without another issue", MaxDepth).WithCode("delegation_too_deep")
	}
	if err := s.setPolicy(tx, &is, d.Policy, core.Changes{}); err != nil {
		return is, err
	}
	if is.Status == Done && (is.Policy != nil || s.checks.Hook != nil && tx.Actor.IsAgentOrPlugin()) {
		return is, core.Errorf(core.ErrRule, "status: an issue that must pass a review or a check cannot start out done")
	}
	if err := s.applyReviewRules(tx, Issue{}, &is, ""); err != nil {
		return is, err
	}
	err = s.validateChange(tx, Issue{}, &is, true)
	return is, err
}

func (s *Service) saveCreated(tx *kernel.Tx, is Issue, d Draft) (Issue, error) {
	parent, _, err := kernel.Find(tx, s.store.Issues(), d.ParentID)
	if err != nil {
		return is, err
	}
	tx.AppendAuditEvent("issue.created", is.Entity(), kernel.Attrs{
		"identifier": is.Identifier, "title": is.Title, "status": is.Status, "assigneeAgentId": is.AssigneeID,
	})
	if is, err = s.save(tx, Issue{}, is); err != nil || !d.BlockParent {
		return is, err
	}
	if d.ParentID.IsZero() {
		return is, core.Invalid("blockParentUntilDone", "needs a parentId")
	}
	if _, err := s.Update(tx, parent.ID, Patch{BlockedBy: new(append(slices.Clone(parent.BlockedBy), is.ID))}); err != nil {
		return is, err
	}
	return s.store.Issues().Get(tx, is.ID)
}
