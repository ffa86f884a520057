package mcp

import (
	"cmp"
	"slices"
	"time"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/issue"
)

type commentArgs struct {
	target
	Body string `json:"body" validate:"filled" help:"Markdown."`
}

type savedResult struct {
	OK bool `json:"ok"`
}

func addComment(c *call, in commentArgs) (savedResult, error) {
	id, err := c.resolveTarget(in.target)
	if err == nil {
		_, err = c.eng.Issues.Comment(c, id, issue.CommentDraft{Body: in.Body})
	}
	return savedResult{true}, err
}

type comment struct {
	// ID is set if the comment was truncated.
	ID core.CommentID `json:"id"`
	By string         `json:"by"`
	At time.Time      `json:"at"`
	excerpt
}

func (c *call) summarizeComment(m issue.Comment, offset, most int) (out comment, err error) {
	out = comment{By: cmp.Or(c.actorName(m.AuthorAgentID, m.AuthorUserID), m.AuthorPlugin, string(m.AuthorType)), At: truncateToSeconds(m.CreatedAt)}
	out.excerpt, err = excerptOf(m.Body, offset, most)
	if out.NextOffset > 0 {
		out.ID = m.ID
	}
	return out, err
}

// thread is some comments, oldest first.
type thread struct {
	// Before is set if there are earlier ones.
	Before   core.CommentID `json:"earlierCommentsBefore"`
	Comments []comment      `json:"comments"`
}

func (c *call) readThread(id core.IssueID, before core.CommentID, n int) (t thread, _ error) {
	list, err := c.eng.Issues.Comments(c, issue.CommentQuery{Page: core.Page[core.CommentID]{After: before, Limit: n + 1}, IssueID: id})
	if len(list) > n {
		list, t.Before = list[:n], list[n-1].ID
	}
	for _, m := range slices.Backward(list) {
		if m.DeletedAt.IsZero() {
			shown, _ := c.summarizeComment(m, 0, maxComment) // only an offset can be wrong
			t.Comments = append(t.Comments, shown)
		}
	}
	return t, err
}

type commentsArgs struct {
	target
	Before core.CommentID `json:"before" help:"A result's earlierCommentsBefore."`
	ID     core.CommentID `json:"id" help:"Read only this comment."`
	Offset int            `json:"offset" validate:"min=0" help:"With id: its nextOffset."`
}

func readComments(c *call, in commentsArgs) (thread, error) {
	id, err := c.resolveTarget(in.target)
	if err != nil {
		return thread{}, err
	}
	if in.ID.IsZero() {
		return c.readThread(id, in.Before, 10)
	}
	m, err := c.eng.Issues.GetComment(c, id, in.ID)
	if err != nil {
		return thread{}, err
	}
	shown, err := c.summarizeComment(m, in.Offset, maxText)
	return thread{Comments: []comment{shown}}, err
}

type readArgs struct {
	target
	Key    string `json:"key" validate:"filled" help:"Such as plan."`
	Offset int    `json:"offset" validate:"min=0" help:"A result's nextOffset, to read on."`
}

type document struct {
	Title    string           `json:"title"`
	Revision issue.RevisionID `json:"revisionId"`
	Locked   bool             `json:"locked"`
	excerpt
}

func readDocument(c *call, in readArgs) (document, error) {
	id, err := c.resolveTarget(in.target)
	if err != nil {
		return document{}, err
	}
	doc, err := c.eng.Issues.Document(c, id, in.Key)
	if err != nil {
		return document{}, err
	}
	part, err := excerptOf(doc.Body, in.Offset, maxText)
	return document{doc.Title, doc.RevisionID, !doc.LockedAt.IsZero(), part}, err
}

type writeArgs struct {
	target
	Key   string           `json:"key" validate:"filled" help:"Lower case, such as plan."`
	Body  string           `json:"body" validate:"filled" help:"The whole text."`
	Title string           `json:"title"`
	Base  issue.RevisionID `json:"baseRevisionId" help:"To replace a document: the revisionId that you read."`
}

func writeDocument(c *call, in writeArgs) (document, error) {
	id, err := c.resolveTarget(in.target)
	if err != nil {
		return document{}, err
	}
	doc, err := c.eng.Issues.PutDocument(c, id, issue.DocumentDraft{Name: in.Key, Title: in.Title, Body: in.Body, Base: in.Base})
	return document{Revision: doc.RevisionID}, err
}

type productArgs struct {
	target
	Type     string `json:"type" validate:"required,oneof=pull_request branch commit preview_url runtime_service artifact document"`
	Title    string `json:"title" validate:"filled"`
	URL      string `json:"url" help:"http or https."`
	Summary  string `json:"summary"`
	Provider string `json:"provider" help:"Where it is kept, such as github."`
}

func addWorkProduct(c *call, in productArgs) (savedResult, error) {
	id, err := c.resolveTarget(in.target)
	if err == nil {
		_, err = c.eng.Issues.AddWorkProduct(c, id, issue.WorkProductDraft{
			Type: in.Type, Title: in.Title, URL: in.URL, Summary: in.Summary, Provider: cmp.Or(in.Provider, "custom"),
		})
	}
	return savedResult{true}, err
}
