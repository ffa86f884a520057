package approval

import (
	"context"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
)

// Comment is a message on an approval. It wakes nobody.
type Comment struct {
	core.Record[core.ID[Comment]]
	ApprovalID    core.ApprovalID `json:"approvalId"`
	AuthorAgentID core.AgentID    `json:"authorAgentId"`
	AuthorUserID  core.UserID     `json:"authorUserId"`
	Body          string          `json:"body"`
}

// CommentQuery selects the comments of an approval, oldest first.
type CommentQuery struct {
	core.Page[core.ID[Comment]]
	ApprovalID core.ApprovalID `json:"-"`
}

type commentDraft struct {
	Body string `json:"body" validate:"filled,prose"`
}

// Comment adds a comment.
func (s *Service) Comment(ctx context.Context, id core.ApprovalID, body string) (Comment, error) {
	return kernel.Edit(ctx, s.k, s.store.Approvals(), id, kernel.AccessWrite, commentDraft{body}, func(tx *kernel.Tx, a Approval) (Comment, error) {
		return Remark(tx, s.store, a, body)
	})
}

// Remark is [Service.Comment] without authorization.
func Remark(tx *kernel.Tx, store Store, a Approval, body string) (Comment, error) {
	mask, err := tx.Redactor()
	if err != nil {
		return Comment{}, err
	}
	c := Comment{kernel.NewRecord[core.ID[Comment]](tx), a.ID, tx.Actor.Agent, tx.Actor.User, mask.All(body)}
	store.ApprovalComments().Put(tx, c)
	tx.AppendAuditEvent("approval.comment_added", a.entity(), kernel.Attrs{"commentId": c.ID})
	return c, nil
}

// Comments returns an approval's comments.
func (s *Service) Comments(ctx context.Context, q CommentQuery) ([]Comment, error) {
	a, err := s.Get(ctx, q.ApprovalID)
	if err != nil {
		return nil, err
	}
	return kernel.ListAuthorized(ctx, s.k, s.store.ApprovalComments(), a.CompanyID, kernel.AccessRead, q)
}
