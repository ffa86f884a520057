package api

import (
	"cmp"
	"net/http"

	"github.com/paperclip/paperclip/api/internal/wire"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/issue"
)

type commentQuery struct {
	core.Page[core.CommentID]
	// Since and SinceID are upstream's names for Page.After.
	Since   core.CommentID `json:"after"`
	SinceID core.CommentID `json:"afterCommentId"`
	Order   direction      `json:"order" validate:"omitempty,oneof=asc desc"`
}

func (s *server) commentRoutes() {
	addRoute(s, "GET /issues/{issueId}/comments", "List comments", func(c *call, q commentQuery) ([]issue.Comment, error) {
		q.After = cmp.Or(q.After, q.Since, q.SinceID)
		return s.Issues.Comments(c, issue.CommentQuery{Page: q.Page, IssueID: c.issue, Oldest: q.Order == ascending})
	})
	addRoute(s, "POST /issues/{issueId}/comments", "Add a comment", func(c *call, d issue.CommentDraft) (issue.Comment, error) {
		return s.Issues.Comment(c, c.issue, d)
	}).withStatuses(http.StatusCreated)
	addRoute(s, "GET /issues/{issueId}/comments/{commentId}", "Get a comment", func(c *call, _ none) (issue.Comment, error) {
		return s.Issues.GetComment(c, c.issue, c.id)
	})
	addRoute(s, "DELETE /issues/{issueId}/comments/{commentId}", "Erase a comment", func(c *call, _ none) (issue.Comment, error) {
		return s.Issues.DeleteComment(c, c.issue, c.id)
	})
}

type documentDraft struct {
	issue.DocumentDraft
	// Text distinguishes a missing body, which would blank the document, from an empty one.
	Text *string `json:"body" validate:"required"`
}

func (s *server) documentRoutes() {
	const document = "/issues/{issueId}/documents/{key}"
	addRoute(s, "GET /issues/{issueId}/documents", "List documents", func(c *call, q issue.DocumentQuery) ([]issue.Document, error) {
		q.IssueID = c.issue
		return s.Issues.Documents(c, q)
	})
	addRoute(s, "GET "+document, "Get a document", func(c *call, _ none) (issue.Document, error) {
		return s.Issues.Document(c, c.issue, c.key)
	})
	addRoute(s, "PUT "+document, "Write a document", func(c *call, in documentDraft) (issue.Document, error) {
		if in.Text == nil {
			return issue.Document{}, core.Invalid("body", "is required")
		}
		in.Name, in.Body = c.key, *in.Text
		doc, err := s.Issues.PutDocument(c, c.issue, in.DocumentDraft)
		if doc.RevisionNumber == 1 {
			c.status = http.StatusCreated
		}
		return doc, err
	}).withStatuses(http.StatusOK, http.StatusCreated)
	addRoute(s, "DELETE "+document, "Delete a document", func(c *call, _ none) (okBody, error) {
		return acknowledge(s.Issues.DeleteDocument(c, c.issue, c.key))
	})
	addRoute(s, "POST "+document+"/lock", "Lock a document", func(c *call, _ none) (issue.Document, error) {
		return s.Issues.LockDocument(c, c.issue, c.key, true)
	})
	addRoute(s, "POST "+document+"/unlock", "Unlock a document", func(c *call, _ none) (issue.Document, error) {
		return s.Issues.LockDocument(c, c.issue, c.key, false)
	})
	addRoute(s, "GET "+document+"/revisions", "List revisions", func(c *call, page core.Page[issue.RevisionID]) ([]issue.Revision, error) {
		return s.Issues.Revisions(c, issue.RevisionQuery{Page: page, IssueID: c.issue, Name: c.key})
	})
	addRoute(s, "POST "+document+"/revisions/{revisionId}/restore", "Restore a revision", func(c *call, _ none) (issue.Document, error) {
		return s.Issues.RestoreRevision(c, c.issue, c.key, c.id)
	})
}

type workProductPatch struct {
	issue.WorkProductPatch
	Type     wire.Unsupported `json:"type"`
	Provider wire.Unsupported `json:"provider"`
}

func (s *server) workProductRoutes() {
	addRoute(s, "GET /issues/{issueId}/work-products", "List work products", func(c *call, q issue.WorkProductQuery) ([]issue.WorkProduct, error) {
		q.IssueID = c.issue
		return s.Issues.WorkProducts(c, q)
	})
	addRoute(s, "POST /issues/{issueId}/work-products", "Add a work product", func(c *call, d issue.WorkProductDraft) (issue.WorkProduct, error) {
		return s.Issues.AddWorkProduct(c, c.issue, d)
	}).withStatuses(http.StatusCreated)
	addRoute(s, "PATCH /work-products/{workProductId}", "Update a work product", func(c *call, in workProductPatch) (issue.WorkProduct, error) {
		return s.Issues.UpdateWorkProduct(c, c.id, in.WorkProductPatch)
	})
	addRoute(s, "DELETE /work-products/{workProductId}", "Delete a work product", func(c *call, _ none) (issue.WorkProduct, error) {
		return s.Issues.DeleteWorkProduct(c, c.id)
	})
}

func (s *server) labelRoutes() {
	addRoute(s, "GET ~/labels", "List labels", func(c *call, q issue.LabelQuery) ([]issue.Label, error) {
		q.CompanyID = c.company
		return s.Issues.Labels(c, q)
	})
	addRoute(s, "POST ~/labels", "Create a label", func(c *call, d issue.LabelDraft) (issue.Label, error) {
		d.CompanyID = c.company
		return s.Issues.CreateLabel(c, d)
	}).withStatuses(http.StatusCreated)
	addRoute(s, "DELETE /labels/{labelId}", "Delete a label", func(c *call, _ none) (issue.Label, error) {
		return s.Issues.DeleteLabel(c, c.id)
	})
}
