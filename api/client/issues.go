package client

import (
	"cmp"
	"context"
	"iter"
	"net/http"

	"github.com/paperclip/paperclip/company/approval"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/issue"
)

// Issues manages issues and what is attached to them.
type Issues struct{ c *Client }

type issueQuery struct {
	issue.Query
	Assignee  string `json:"assigneeAgentId"`
	Direction string `json:"sortDir"`
}

// List returns a company's issues. To read all of a company that is at work, sort by [issue.ByID].
func (s Issues) List(ctx context.Context, q issue.Query) iter.Seq2[issue.Summary, error] {
	in := issueQuery{Query: q, Assignee: q.AssigneeID.String()}
	if q.NoAgent && q.AssigneeID.IsZero() {
		in.NoAgent, in.Assignee = false, "null"
	}
	in.Reverse = false
	if q.Reverse && q.Sort == issue.ByID {
		in.Direction = "desc"
	} else if q.Reverse {
		in.Direction = "asc"
	}
	return listByID[issue.Summary](ctx, s.c, s.c.companyPath(q.CompanyID, "/issues"), in)
}

// Create creates an issue. One with a parent needs no company.
func (s Issues) Create(ctx context.Context, d issue.Draft) (issue.Created, error) {
	if d.CompanyID.IsZero() && !d.ParentID.IsZero() {
		return post[issue.Created](ctx, s.c, formatPath("/issues/%s/children", d.ParentID), d)
	}
	return post[issue.Created](ctx, s.c, s.c.companyPath(d.CompanyID, "/issues"), d)
}

// Resolve returns the id for a UUID, or for an identifier such as "acm-12".
func (s Issues) Resolve(ctx context.Context, ref string) (core.IssueID, error) {
	is, err := s.GetByIdentifier(ctx, ref)
	return is.ID, err
}

// Get returns an issue.
func (s Issues) Get(ctx context.Context, id core.IssueID) (issue.Issue, error) {
	return get[issue.Issue](ctx, s.c, formatPath("/issues/%s", id))
}

// GetByIdentifier returns the issue with an identifier such as "acm-12".
func (s Issues) GetByIdentifier(ctx context.Context, identifier string) (issue.Issue, error) {
	return get[issue.Issue](ctx, s.c, formatPath("/issues/%s", identifier))
}

// Detail returns an issue with its related records.
func (s Issues) Detail(ctx context.Context, id core.IssueID) (issue.Detail, error) {
	return get[issue.Detail](ctx, s.c, formatPath("/issues/%s", id))
}

// Update edits an issue.
func (s Issues) Update(ctx context.Context, id core.IssueID, p issue.Patch) (issue.Updated, error) {
	return patch[issue.Updated](ctx, s.c, formatPath("/issues/%s", id), p)
}

// Delete deletes an issue.
func (s Issues) Delete(ctx context.Context, id core.IssueID) (issue.Issue, error) {
	return remove[issue.Issue](ctx, s.c, formatPath("/issues/%s", id))
}

// Checkout takes an issue for an agent. A conflict has an [issue.HeldError].
func (s Issues) Checkout(ctx context.Context, id core.IssueID, claim issue.Claim) (issue.Issue, error) {
	claim.AgentID = cmp.Or(claim.AgentID, s.c.AgentID)
	if claim.AgentID.IsZero() {
		me, err := s.c.Agents.Me(ctx)
		if err != nil {
			return issue.Issue{}, err
		}
		claim.AgentID = me.ID
	}
	if len(claim.Expect) == 0 {
		claim.Expect = []issue.Status{issue.Todo, issue.Backlog, issue.Blocked}
	}
	return post[issue.Issue](ctx, s.c, formatPath("/issues/%s/checkout", id), claim)
}

// Release releases an open issue: it becomes todo, with no agent and no checkout.
func (s Issues) Release(ctx context.Context, id core.IssueID) (issue.Issue, error) {
	return post[issue.Issue](ctx, s.c, formatPath("/issues/%s/release", id), nil)
}

// Approvals returns those that are linked to an issue.
func (s Issues) Approvals(ctx context.Context, id core.IssueID) ([]approval.Approval, error) {
	return get[[]approval.Approval](ctx, s.c, formatPath("/issues/%s/approvals", id))
}

// Comments returns an issue's comments, newest first unless q says otherwise.
func (s Issues) Comments(ctx context.Context, q issue.CommentQuery) iter.Seq2[issue.Comment, error] {
	path := formatPath("/issues/%s/comments", q.IssueID)
	if q.Oldest {
		path += "?order=asc"
	}
	return listByID[issue.Comment](ctx, s.c, path, q.Page)
}

// Comment adds a comment.
func (s Issues) Comment(ctx context.Context, id core.IssueID, d issue.CommentDraft) (issue.Comment, error) {
	return post[issue.Comment](ctx, s.c, formatPath("/issues/%s/comments", id), d)
}

// GetComment returns a comment.
func (s Issues) GetComment(ctx context.Context, id core.IssueID, comment core.CommentID) (issue.Comment, error) {
	return get[issue.Comment](ctx, s.c, formatPath("/issues/%s/comments/%s", id, comment))
}

// DeleteComment erases a comment's text.
func (s Issues) DeleteComment(ctx context.Context, id core.IssueID, comment core.CommentID) (issue.Comment, error) {
	return remove[issue.Comment](ctx, s.c, formatPath("/issues/%s/comments/%s", id, comment))
}

// Labels returns a company's labels.
func (s Issues) Labels(ctx context.Context, q issue.LabelQuery) iter.Seq2[issue.Label, error] {
	return listByID[issue.Label](ctx, s.c, s.c.companyPath(q.CompanyID, "/labels"), q)
}

// CreateLabel creates a label.
func (s Issues) CreateLabel(ctx context.Context, d issue.LabelDraft) (issue.Label, error) {
	return post[issue.Label](ctx, s.c, s.c.companyPath(d.CompanyID, "/labels"), d)
}

// DeleteLabel deletes a label.
func (s Issues) DeleteLabel(ctx context.Context, id issue.LabelID) (issue.Label, error) {
	return remove[issue.Label](ctx, s.c, formatPath("/labels/%s", id))
}

// Documents returns an issue's documents.
func (s Issues) Documents(ctx context.Context, q issue.DocumentQuery) iter.Seq2[issue.Document, error] {
	return listByID[issue.Document](ctx, s.c, formatPath("/issues/%s/documents", q.IssueID), q)
}

// Document returns a document.
func (s Issues) Document(ctx context.Context, id core.IssueID, name string) (issue.Document, error) {
	return get[issue.Document](ctx, s.c, formatPath("/issues/%s/documents/%s", id, name))
}

// documentDraft sends an empty body too.
type documentDraft struct {
	issue.DocumentDraft
	Text *string `json:"body"`
}

// PutDocument writes a document. A conflict has an [issue.StaleError].
func (s Issues) PutDocument(ctx context.Context, id core.IssueID, d issue.DocumentDraft) (issue.Document, error) {
	return doRequest[issue.Document](ctx, s.c, http.MethodPut, formatPath("/issues/%s/documents/%s", id, d.Name), documentDraft{d, &d.Body})
}

// DeleteDocument deletes a document.
func (s Issues) DeleteDocument(ctx context.Context, id core.IssueID, name string) error {
	return s.c.Do(ctx, http.MethodDelete, formatPath("/issues/%s/documents/%s", id, name), nil, nil)
}

// Revisions returns a document's revisions.
func (s Issues) Revisions(ctx context.Context, q issue.RevisionQuery) iter.Seq2[issue.Revision, error] {
	return listByID[issue.Revision](ctx, s.c, formatPath("/issues/%s/documents/%s/revisions", q.IssueID, q.Name), q.Page)
}

// WorkProducts returns an issue's work products.
func (s Issues) WorkProducts(ctx context.Context, q issue.WorkProductQuery) iter.Seq2[issue.WorkProduct, error] {
	return listByID[issue.WorkProduct](ctx, s.c, formatPath("/issues/%s/work-products", q.IssueID), q)
}

// AddWorkProduct records a result of work on an issue.
func (s Issues) AddWorkProduct(ctx context.Context, id core.IssueID, d issue.WorkProductDraft) (issue.WorkProduct, error) {
	return post[issue.WorkProduct](ctx, s.c, formatPath("/issues/%s/work-products", id), d)
}

// UpdateWorkProduct edits a work product.
func (s Issues) UpdateWorkProduct(ctx context.Context, id issue.WorkProductID, p issue.WorkProductPatch) (issue.WorkProduct, error) {
	return patch[issue.WorkProduct](ctx, s.c, formatPath("/work-products/%s", id), p)
}

// DeleteWorkProduct deletes a work product.
func (s Issues) DeleteWorkProduct(ctx context.Context, id issue.WorkProductID) (issue.WorkProduct, error) {
	return remove[issue.WorkProduct](ctx, s.c, formatPath("/work-products/%s", id))
}

// Interactions returns those of an issue or, without one, of a company. A company's are
// the pending ones, unless q names a status.
func (s Issues) Interactions(ctx context.Context, q issue.InteractionQuery) iter.Seq2[issue.Interaction, error] {
	if q.IssueID.IsZero() {
		return listByID[issue.Interaction](ctx, s.c, s.c.companyPath(q.CompanyID, "/interactions"), q)
	}
	return listByID[issue.Interaction](ctx, s.c, formatPath("/issues/%s/interactions", q.IssueID), q)
}

// Ask puts a question or a proposal to the board.
func (s Issues) Ask(ctx context.Context, id core.IssueID, d issue.InteractionDraft) (issue.Interaction, error) {
	return post[issue.Interaction](ctx, s.c, formatPath("/issues/%s/interactions", id), d)
}

// Accept agrees to an interaction.
func (s Issues) Accept(ctx context.Context, id core.IssueID, in issue.InteractionID, r issue.Reply) (issue.Interaction, error) {
	return post[issue.Interaction](ctx, s.c, formatPath("/issues/%s/interactions/%s/accept", id, in), r)
}

// Reject declines an interaction.
func (s Issues) Reject(ctx context.Context, id core.IssueID, in issue.InteractionID, reason string) (issue.Interaction, error) {
	return post[issue.Interaction](ctx, s.c, formatPath("/issues/%s/interactions/%s/reject", id, in), issue.Reply{Reason: reason})
}

// Respond answers an interaction's questions.
func (s Issues) Respond(ctx context.Context, id core.IssueID, in issue.InteractionID, answers []issue.Answer) (issue.Interaction, error) {
	return post[issue.Interaction](ctx, s.c, formatPath("/issues/%s/interactions/%s/respond", id, in), issue.Reply{Answers: answers})
}

// Withdraw cancels a pending interaction.
func (s Issues) Withdraw(ctx context.Context, id core.IssueID, in issue.InteractionID) (issue.Interaction, error) {
	return post[issue.Interaction](ctx, s.c, formatPath("/issues/%s/interactions/%s/withdraw", id, in), nil)
}
