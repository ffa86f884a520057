// Package approval stores requests for the board's decision. The package that requested an
// approval applies its effect, such as a hire.
package approval

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/internal/sliceutil"
)

// MaxIssues is the most issues that one approval may be linked to.
const MaxIssues = 500

// Type is what an approval is about.
type Type string

// The types.
const (
	// General is any question for the board.
	General Type = "request_board_approval"
	// Strategy proposes a breakdown of work. Approving it moves its linked issues from
	// the backlog to todo; until it is decided, no agent can start them.
	Strategy Type = "approve_ceo_strategy"
	// Hire is a new agent.
	Hire Type = "hire_agent"
	// BudgetOverride is opened by a hard stop. Approving it raises the limit.
	BudgetOverride Type = "budget_override_required"
	// ConfigChange is an agent's edit of an agent.
	ConfigChange Type = "agent_config_change"
)

// Status is the state of an approval.
type Status string

// The statuses. The last three are final.
const (
	Pending Status = "pending"
	// RevisionRequested waits for the requester to resubmit. It may still be decided.
	RevisionRequested Status = "revision_requested"
	Approved          Status = "approved"
	Rejected          Status = "rejected"
	Cancelled         Status = "cancelled"
)

// Open reports whether s is not final.
func (s Status) Open() bool { return s == Pending || s == RevisionRequested }

// Approval is a request for the board's decision.
type Approval struct {
	core.Record[core.ApprovalID]
	Type    Type            `json:"type"`
	Status  Status          `json:"status"`
	Payload json.RawMessage `json:"payload"`
	Issues  []core.IssueID  `json:"issueIds"`
	// SubjectID is the record that the engine asked about. No caller can set it.
	SubjectID          SubjectID    `json:"subjectId"`
	RequestedByAgentID core.AgentID `json:"requestedByAgentId"`
	RequestedByUserID  core.UserID  `json:"requestedByUserId"`
	DecisionNote       string       `json:"decisionNote"`
	DecidedByUserID    core.UserID  `json:"decidedByUserId"`
	DecidedAt          time.Time    `json:"decidedAt"`
}

// SubjectID is the id of an agent, an incident or a run, converted.
type SubjectID = core.ID[subjectKind]

type subjectKind struct{}

func (a Approval) entity() kernel.Entity {
	return kernel.Entity{Type: "approval", ID: a.ID.String(), Agent: a.RequestedByAgentID}
}

// Draft is a new approval.
type Draft struct {
	CompanyID core.CompanyID  `json:"-"`
	Type      Type            `json:"type" validate:"required,oneof=request_board_approval approve_ceo_strategy hire_agent budget_override_required"`
	Payload   json.RawMessage `json:"payload" validate:"object"`
	Issues    []core.IssueID  `json:"issueIds" validate:"max=500,dive,required"`
	// RequestedBy is the agent that is woken by the decision. An agent can name only itself.
	RequestedBy core.AgentID `json:"requestedByAgentId"`
	// IdempotencyKey makes a repeat of the call return the first call's approval.
	IdempotencyKey string `json:"idempotencyKey" validate:"title"`
}

// Query selects the approvals of a company, newest first.
type Query struct {
	core.Page[core.ApprovalID]
	CompanyID core.CompanyID `json:"-"`
	Statuses  []Status       `json:"status" validate:"max=10,dive,name"`
	Type      Type           `json:"type" validate:"name"`
	IssueID   core.IssueID   `json:"issueId"`
	SubjectID SubjectID      `json:"-"`
}

// OpenStatuses returns the statuses that are not final.
func OpenStatuses() []Status { return []Status{Pending, RevisionRequested} }

// Store is what this package needs of a store.
type Store interface {
	Approvals() core.Table[core.ApprovalID, Approval, Query]
	ApprovalComments() core.Table[core.ID[Comment], Comment, CommentQuery]
	// CountApprovals returns how many of a company's approvals of each type are pending.
	CountApprovals(ctx context.Context, company core.CompanyID) (map[Type]int, error)
}

// The domain events that this package emits inside its transactions.
type (
	// Unlinked is emitted when an issue no longer waits for an approval.
	Unlinked struct{ Issue core.IssueID }

	// Decided is emitted when an approval was approved, rejected, sent back or cancelled.
	Decided struct {
		Approval Approval
		Decision Decision
		By       core.Actor
	}
)

// Service manages approvals.
type Service struct {
	k          *kernel.Kernel
	store      Store
	references ReferenceChecker
	requests   requestHandler
}

// NewService returns the Service of an engine.
func NewService(k *kernel.Kernel, store Store, references ReferenceChecker, requests requestHandler) *Service {
	return &Service{k, store, references, requests}
}

// Request asks the board for a decision.
func (s *Service) Request(ctx context.Context, d Draft) (Approval, error) {
	return kernel.Write(ctx, s.k, d.CompanyID, kernel.AccessWrite, &d, func(tx *kernel.Tx) (Approval, error) {
		if tx.Actor.IsAgentOrPlugin() && cmp.Or(d.RequestedBy, tx.Actor.Agent) != tx.Actor.Agent {
			return Approval{}, core.Errorf(core.ErrForbidden, "requestedByAgentId: an agent can ask only in its own name")
		}
		if err := s.requests.CheckRequest(tx, d.Type); err != nil {
			return Approval{}, err
		}
		a, _, err := kernel.CreateIdempotent(tx, s.store.Approvals(), "approval", d.IdempotencyKey, func() (Approval, error) {
			return Open(tx, s.store, s.references, d, SubjectID{})
		})
		return a, err
	})
}

// Open adds an approval about a subject, without authorization.
func Open(tx *kernel.Tx, store Store, references ReferenceChecker, d Draft, subject SubjectID) (Approval, error) {
	a := Approval{
		Record: kernel.NewRecord[core.ApprovalID](tx), Type: d.Type, Status: Pending, Payload: orEmptyObject(d.Payload), Issues: sliceutil.Distinct(d.Issues),
		SubjectID: subject, RequestedByAgentID: cmp.Or(d.RequestedBy, tx.Actor.Agent), RequestedByUserID: tx.Actor.User,
	}
	store.Approvals().Put(tx, a)
	tx.AppendAuditEvent("approval.created", a.entity(), kernel.Attrs{"type": a.Type, "issueIds": a.Issues})
	if err := references.CheckAgent(tx, "requestedByAgentId", a.RequestedByAgentID); err != nil {
		return a, err
	}
	return a, references.CheckIssues(tx, a.Issues)
}

func orEmptyObject(payload json.RawMessage) json.RawMessage {
	if core.OrNil(payload) == nil {
		return json.RawMessage("{}")
	}
	return payload
}

// Get returns an approval.
func (s *Service) Get(ctx context.Context, id core.ApprovalID) (Approval, error) {
	return kernel.GetAuthorized(ctx, s.k, s.store.Approvals(), id, kernel.AccessRead)
}

// List returns a company's approvals.
func (s *Service) List(ctx context.Context, q Query) ([]Approval, error) {
	return kernel.ListAuthorized(ctx, s.k, s.store.Approvals(), q.CompanyID, kernel.AccessRead, q)
}

// Counts returns how many of a company's approvals of each type are pending.
func (s *Service) Counts(ctx context.Context, company core.CompanyID) (map[Type]int, error) {
	if err := s.k.AuthorizeQuery(ctx, company, kernel.AccessRead, nil); err != nil {
		return nil, err
	}
	return s.store.CountApprovals(ctx, company)
}

// editAsRequester is kernel.Edit for what the board or the requester may do.
func (s *Service) editAsRequester(ctx context.Context, id core.ApprovalID, input any, fn func(*kernel.Tx, Approval) (Approval, error)) (Approval, error) {
	return kernel.Edit(ctx, s.k, s.store.Approvals(), id, kernel.AccessWrite, input, func(tx *kernel.Tx, a Approval) (Approval, error) {
		if tx.Actor.IsAgentOrPlugin() && !tx.Actor.Is(a.RequestedByAgentID) {
			return a, core.Errorf(core.ErrForbidden, "only the board or the requester may change approval %v", a.ID)
		}
		return fn(tx, a)
	})
}

// Link links an issue to an approval, or unlinks it if linked is false.
func (s *Service) Link(ctx context.Context, id core.ApprovalID, issue core.IssueID, linked bool) (Approval, error) {
	return s.editAsRequester(ctx, id, nil, func(tx *kernel.Tx, a Approval) (Approval, error) {
		if tx.Actor.IsAgentOrPlugin() && !a.Status.Open() {
			return a, core.Errorf(core.ErrConflict, "the approval is %s; what it covers cannot change", a.Status)
		}
		if err := s.references.CheckIssues(tx, []core.IssueID{issue}); err != nil {
			return a, err
		}
		return Link(tx, s.store, a, issue, linked)
	})
}

// Link is [Service.Link] without authorization.
func Link(tx *kernel.Tx, store Store, a Approval, issue core.IssueID, linked bool) (Approval, error) {
	action, i := "issue.approval_linked", slices.Index(a.Issues, issue)
	switch {
	case linked == (i >= 0):
		return a, nil
	case !linked:
		action, a.Issues = "issue.approval_unlinked", slices.Delete(a.Issues, i, i+1)
	case len(a.Issues) >= MaxIssues:
		return a, core.Errorf(core.ErrRule, "an approval may have at most %d issues", MaxIssues)
	default:
		a.Issues = append(a.Issues, issue)
	}
	a.UpdatedAt = tx.Now
	store.Approvals().Put(tx, a)
	tx.AppendAuditEvent(action, kernel.Entity{Type: "issue", ID: issue.String()}, kernel.Attrs{"approvalId": a.ID})
	if linked {
		return a, nil
	}
	return a, tx.Emit(Unlinked{issue})
}
