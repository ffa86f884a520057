package api

import (
	"context"
	"encoding/json"
	"net/http"

	"github.com/paperclip/paperclip/company/approval"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/issue"
)

type resubmission struct {
	Payload json.RawMessage `json:"payload"`
}

type remark struct {
	Body string `json:"body" validate:"filled"`
}

type approvalLink struct {
	ID core.ApprovalID `json:"approvalId" validate:"required"`
}

func (s *server) approvalRoutes() {
	const one = "/approvals/{approvalId}"
	addRoute(s, "GET ~/approvals", "List approvals", func(c *call, q approval.Query) ([]approval.Approval, error) {
		q.CompanyID = c.company
		return s.Approvals.List(c, q)
	})
	addRoute(s, "POST ~/approvals", "Request an approval", func(c *call, d approval.Draft) (approval.Approval, error) {
		d.CompanyID = c.company
		return s.Approvals.Request(c, d)
	}).withStatuses(http.StatusCreated)
	addRoute(s, "GET "+one, "Get an approval", func(c *call, _ none) (approval.Approval, error) {
		return s.Approvals.Get(c, c.id)
	})
	addRoute(s, "POST "+one+"/approve", "Grant an approval", approvalDecisionHandler(s.Approvals.Approve))
	addRoute(s, "POST "+one+"/reject", "Reject an approval", approvalDecisionHandler(s.Approvals.Reject))
	addRoute(s, "POST "+one+"/request-revision", "Send an approval back", approvalDecisionHandler(s.Approvals.RequestRevision))
	addRoute(s, "POST "+one+"/resubmit", "Resubmit an approval", func(c *call, in resubmission) (approval.Approval, error) {
		return s.Approvals.Resubmit(c, c.id, in.Payload)
	})
	addRoute(s, "POST "+one+"/cancel", "Cancel an approval", func(c *call, _ none) (approval.Approval, error) {
		return s.Approvals.Cancel(c, c.id)
	})
	addRoute(s, "GET "+one+"/comments", "List an approval's comments", func(c *call, q approval.CommentQuery) ([]approval.Comment, error) {
		q.ApprovalID = c.id
		return s.Approvals.Comments(c, q)
	})
	addRoute(s, "POST "+one+"/comments", "Comment on an approval", func(c *call, in remark) (approval.Comment, error) {
		return s.Approvals.Comment(c, c.id, in.Body)
	}).withStatuses(http.StatusCreated)
	addRoute(s, "GET "+one+"/issues", "List an approval's issues", func(c *call, _ none) ([]issue.Ref, error) {
		a, err := s.Approvals.Get(c, c.id)
		if err != nil {
			return nil, err
		}
		refs, err := s.loadIssueRefs(c, a.CompanyID, a.Issues)
		return refs.lookupAll(a.Issues), err
	})

	addRoute(s, "GET /issues/{issueId}/approvals", "List an issue's approvals", func(c *call, _ none) ([]approval.Approval, error) {
		return s.Issues.Approvals(c, c.issue)
	})
	addRoute(s, "POST /issues/{issueId}/approvals", "Link an approval", func(c *call, in approvalLink) ([]approval.Approval, error) {
		if err := core.Validate(in); err != nil {
			return nil, err
		}
		if _, err := s.Approvals.Link(c, in.ID, c.issue, true); err != nil {
			return nil, err
		}
		return s.Issues.Approvals(c, c.issue)
	}).withStatuses(http.StatusCreated)
	addRoute(s, "DELETE /issues/{issueId}"+one, "Unlink an approval", func(c *call, _ none) (okBody, error) {
		_, err := s.Approvals.Link(c, c.id, c.issue, false)
		return acknowledge(err)
	})
}

func approvalDecisionHandler(
	verdict func(context.Context, core.ApprovalID, approval.Decision) (approval.Approval, error),
) func(*call, approval.Decision) (approval.Approval, error) {
	return func(c *call, d approval.Decision) (approval.Approval, error) { return verdict(c, c.id, d) }
}
