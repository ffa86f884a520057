package sqlstore

import (
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/issue"
)

type attachmentTables struct {
	attachments core.Table[issue.AttachmentID, issue.Attachment, issue.AttachmentQuery]
	blobs       core.Table[issue.AttachmentID, issue.Blob, issue.AttachmentQuery]
	marks       core.Table[issue.MarkID, issue.Mark, issue.MarkQuery]
}

func (t *attachmentTables) define(s *Store) {
	ofIssue := func(f *filter, q issue.AttachmentQuery) { addIndexPredicate(f, "issue_id = ?", q.IssueID) }
	defineTable(s, &t.attachments, "attachments", "attachment", ofIssue)
	defineTable(s, &t.blobs, "blobs", "attachment", ofIssue).uncached = true
	defineTable(s, &t.marks, "marks", "mark", func(f *filter, q issue.MarkQuery) { addIndexPredicate(f, "issue_id = ?", q.IssueID) })
}

func (t *attachmentTables) Attachments() core.Table[issue.AttachmentID, issue.Attachment, issue.AttachmentQuery] {
	return t.attachments
}

func (t *attachmentTables) Blobs() core.Table[issue.AttachmentID, issue.Blob, issue.AttachmentQuery] {
	return t.blobs
}

func (t *attachmentTables) Marks() core.Table[issue.MarkID, issue.Mark, issue.MarkQuery] {
	return t.marks
}
