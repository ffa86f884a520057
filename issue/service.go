package issue

import (
	"context"

	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/company/approval"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
)

// Store is what this package needs of a store.
type Store interface {
	agent.Store
	Issues() core.Table[core.IssueID, Issue, Query]
	// ListIssueNodes reads all the issues that q selects, whatever its Page and order, oldest first.
	ListIssueNodes(ctx context.Context, q Query) ([]Node, error)
	IssueCounts() core.Table[core.CompanyID, Counts, core.Page[core.CompanyID]]
	Labels() core.Table[LabelID, Label, LabelQuery]
	Comments() core.Table[core.CommentID, Comment, CommentQuery]
	Documents() core.Table[DocumentID, Document, DocumentQuery]
	Revisions() core.Table[RevisionID, Revision, RevisionQuery]
	WorkProducts() core.Table[WorkProductID, WorkProduct, WorkProductQuery]
	Interactions() core.Table[InteractionID, Interaction, InteractionQuery]
	Holds() core.Table[HoldID, Hold, HoldQuery]
	Attachments() core.Table[AttachmentID, Attachment, AttachmentQuery]
	Blobs() core.Table[AttachmentID, Blob, AttachmentQuery]
	Marks() core.Table[MarkID, Mark, MarkQuery]
}

// DelegationResolver decides what an issue inherits from the run that creates it. The engine implements it.
type DelegationResolver interface {
	// ResolveDelegation returns the project and the request depth of an issue that run creates,
	// given the requested ones. run may be zero. It rejects a project that run may not use.
	ResolveDelegation(tx *kernel.Tx, run core.RunID, project core.ProjectID, depth int) (core.ProjectID, int, error)
}

// Service manages issues and what is attached to them.
type Service struct {
	k          *kernel.Kernel
	store      Store
	checks     Checks
	bulk       bulkChanges
	references approval.ReferenceChecker
	delegation DelegationResolver
}

// NewService returns the Service of an engine.
func NewService(k *kernel.Kernel, store Store, checks Checks, references approval.ReferenceChecker, delegation DelegationResolver) *Service {
	s := &Service{k: k, store: store, checks: checks, references: references, delegation: delegation}
	s.registerBulkChanges()
	kernel.RegisterTaskHandler(k, monitorTaskKind, s.fireMonitor)
	kernel.RegisterTaskHandler(k, interactionTaskKind, s.expireInteraction)
	return s
}

// Get returns an issue.
func (s *Service) Get(ctx context.Context, id core.IssueID) (Issue, error) {
	return kernel.GetAuthorized(ctx, s.k, s.store.Issues(), id, kernel.AccessRead)
}

// editIssue is kernel.Edit for a change that must also pass authorizeUpdate.
func editIssue[R any](ctx context.Context, s *Service, id core.IssueID, input any, fn func(*kernel.Tx, Issue) (R, error)) (R, error) {
	return kernel.Edit(ctx, s.k, s.store.Issues(), id, kernel.AccessWrite, input, func(tx *kernel.Tx, is Issue) (none R, _ error) {
		if err := s.authorizeUpdate(tx, is); err != nil {
			return none, err
		}
		return fn(tx, is)
	})
}

// listForIssue lists rows that belong to an issue which the actor may read.
func listForIssue[K core.Key, T core.Row, Q any](ctx context.Context, s *Service, id core.IssueID, t core.Table[K, T, Q], q Q) ([]T, error) {
	if _, err := s.Get(ctx, id); err != nil {
		return nil, err
	}
	if err := core.Validate(q); err != nil {
		return nil, err
	}
	return t.List(ctx, q)
}

// listMatching reads every issue that q selects, hidden ones included.
func (s *Service) listMatching(ctx context.Context, q Query) ([]Issue, error) {
	q.Sort, q.IncludeHidden = ByID, true
	return kernel.ListAll(ctx, s.store.Issues(), func(p core.Page[core.IssueID]) Query {
		q.Page = p
		return q
	})
}

// Wait returns an issue once it is closed.
func (s *Service) Wait(ctx context.Context, id core.IssueID) (Issue, error) {
	is, err := s.Get(ctx, id)
	if err != nil {
		return is, err
	}
	return kernel.WaitUntil(ctx, s.k, is.CompanyID, func() (Issue, bool, error) {
		is, err := s.Get(ctx, id)
		return is, is.Status.Closed(), err
	})
}
