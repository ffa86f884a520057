package client

import (
	"context"
	"encoding/json"
	"iter"
	"net/http"

	"github.com/paperclip/paperclip/company/approval"
	"github.com/paperclip/paperclip/company/secret"
	"github.com/paperclip/paperclip/core"
)

// Approvals manages what waits for the board's decision.
type Approvals struct{ c *Client }

// List returns a company's approvals.
func (s Approvals) List(ctx context.Context, q approval.Query) iter.Seq2[approval.Approval, error] {
	return listByID[approval.Approval](ctx, s.c, s.c.companyPath(q.CompanyID, "/approvals"), q)
}

// Request asks for an approval.
func (s Approvals) Request(ctx context.Context, d approval.Draft) (approval.Approval, error) {
	return post[approval.Approval](ctx, s.c, s.c.companyPath(d.CompanyID, "/approvals"), d)
}

// Get returns an approval.
func (s Approvals) Get(ctx context.Context, id core.ApprovalID) (approval.Approval, error) {
	return get[approval.Approval](ctx, s.c, formatPath("/approvals/%s", id))
}

// Approve grants an approval.
func (s Approvals) Approve(ctx context.Context, id core.ApprovalID, d approval.Decision) (approval.Approval, error) {
	return post[approval.Approval](ctx, s.c, formatPath("/approvals/%s/approve", id), d)
}

// Reject denies an approval.
func (s Approvals) Reject(ctx context.Context, id core.ApprovalID, d approval.Decision) (approval.Approval, error) {
	return post[approval.Approval](ctx, s.c, formatPath("/approvals/%s/reject", id), d)
}

// RequestRevision sends an approval back.
func (s Approvals) RequestRevision(ctx context.Context, id core.ApprovalID, d approval.Decision) (approval.Approval, error) {
	return post[approval.Approval](ctx, s.c, formatPath("/approvals/%s/request-revision", id), d)
}

// Resubmit asks again, with a new payload unless that is nil.
func (s Approvals) Resubmit(ctx context.Context, id core.ApprovalID, payload json.RawMessage) (approval.Approval, error) {
	return post[approval.Approval](ctx, s.c, formatPath("/approvals/%s/resubmit", id), approval.Draft{Payload: payload})
}

// Cancel withdraws a request.
func (s Approvals) Cancel(ctx context.Context, id core.ApprovalID) (approval.Approval, error) {
	return post[approval.Approval](ctx, s.c, formatPath("/approvals/%s/cancel", id), nil)
}

// Comments returns an approval's comments.
func (s Approvals) Comments(ctx context.Context, q approval.CommentQuery) iter.Seq2[approval.Comment, error] {
	return listByID[approval.Comment](ctx, s.c, formatPath("/approvals/%s/comments", q.ApprovalID), q)
}

// Comment adds a comment.
func (s Approvals) Comment(ctx context.Context, id core.ApprovalID, body string) (approval.Comment, error) {
	return post[approval.Comment](ctx, s.c, formatPath("/approvals/%s/comments", id), object{"body": body})
}

// Secrets manages secrets. No call returns a value.
type Secrets struct{ c *Client }

// List returns a company's secrets.
func (s Secrets) List(ctx context.Context, q secret.Query) iter.Seq2[secret.Secret, error] {
	return listByID[secret.Secret](ctx, s.c, s.c.companyPath(q.CompanyID, "/secrets"), q)
}

// Create stores a secret.
func (s Secrets) Create(ctx context.Context, d secret.Draft) (secret.Secret, error) {
	return post[secret.Secret](ctx, s.c, s.c.companyPath(d.CompanyID, "/secrets"), d)
}

// Get describes a secret.
func (s Secrets) Get(ctx context.Context, id core.SecretID) (secret.Secret, error) {
	return get[secret.Secret](ctx, s.c, formatPath("/secrets/%s", id))
}

// Update edits a secret's name or description.
func (s Secrets) Update(ctx context.Context, id core.SecretID, p secret.Patch) (secret.Secret, error) {
	return patch[secret.Secret](ctx, s.c, formatPath("/secrets/%s", id), p)
}

// Rotate gives a secret a new value.
func (s Secrets) Rotate(ctx context.Context, id core.SecretID, value string) (secret.Secret, error) {
	return post[secret.Secret](ctx, s.c, formatPath("/secrets/%s/rotate", id), object{"value": value})
}

// Delete deletes a secret.
func (s Secrets) Delete(ctx context.Context, id core.SecretID) error {
	return s.c.Do(ctx, http.MethodDelete, formatPath("/secrets/%s", id), nil, nil)
}
