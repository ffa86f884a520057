package client_test

import (
	"io"
	"testing"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/issue"
)

func TestAttachmentsKeepTheirNameTypeAndContent(t *testing.T) {
	c, ctx := newFixture(t)
	is := must(c.Issues.Create(ctx, issue.Draft{Title: "T"}))
	comment := must(c.Issues.Comment(ctx, is.ID, issue.CommentDraft{Body: "See the file."}))
	c.CompanyID = core.CompanyID{}
	draft, data := issue.AttachmentDraft{Name: `résumé "1".pdf`, ContentType: "application/pdf", CommentID: comment.ID}, []byte("%PDF-\xff\x00")
	a := must(c.Issues.Attach(ctx, is.ID, draft, data))
	assertEqual(t, issue.AttachmentDraft{Name: a.Name, ContentType: a.ContentType, CommentID: a.CommentID}, draft)
	assertEqual(t, collectAll(c.Issues.Attachments(ctx, issue.AttachmentQuery{IssueID: is.ID})), []issue.Attachment{a})

	content := must(c.Issues.OpenAttachment(ctx, a.ID))
	assertEqual(t, must(io.ReadAll(content)), data)
	testenv.Check(t, content.Close())
	testenv.Check(t, c.Issues.DeleteAttachment(ctx, a.ID))
	assertErrorKind(t, errOf(c.Issues.OpenAttachment(ctx, a.ID)), core.ErrNotFound)

	assertEqual(t, must(c.Issues.Attach(ctx, is.ID, issue.AttachmentDraft{Name: "a.txt"}, []byte("text"))).Size, 4)
	assertErrorKind(t, errOf(c.Issues.Attach(ctx, is.ID, issue.AttachmentDraft{}, data)), core.ErrInvalid)
}
