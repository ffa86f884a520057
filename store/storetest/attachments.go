package storetest

import (
	"testing"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/issue"
	"github.com/paperclip/paperclip/store"
)

func testFileQueries(t *testing.T, s store.Store) {
	c, on, other := newCompany(), core.NewID[core.IssueID](), core.NewID[core.IssueID]()
	seedRows(t, s, s.Attachments(), c, []issue.Attachment{{IssueID: on}, {IssueID: other}, {IssueID: on}})(issue.AttachmentQuery{IssueID: on}, 0, 2)

	blobs := []issue.Blob{{IssueID: other}, {IssueID: on, Data: []byte("1e3\x00'?\xff\\x")}}
	seedRows(t, s, s.Blobs(), c, blobs)(issue.AttachmentQuery{IssueID: on}, 1)
	got, err := s.Blobs().Get(t.Context(), blobs[1].ID)
	requireNoError(t, err)
	assertEqual(t, "the bytes", got.Data, blobs[1].Data)
}

func testInboxQueries(t *testing.T, s store.Store) {
	c := newCompany()
	seedRows(t, s, s.Issues(), newCompany(), []issue.Issue{{Identifier: "B-1", CreatedByUserID: "ann"}})
	rows := []issue.Issue{
		{Identifier: "A-1", CreatedByUserID: "ann", CommentCount: 1}, {Identifier: "A-2", AssigneeUserID: "ann", CommentCount: 1},
		{Identifier: "A-3", CommentCount: 1}, {Identifier: "A-4", CreatedByUserID: "bob", CommentCount: 1},
	}
	issues := seedRows(t, s, s.Issues(), c, rows)
	seedRows(t, s, s.Comments(), c, []issue.Comment{
		{IssueID: rows[0].ID, Number: 1}, {IssueID: rows[1].ID, Number: 1}, {IssueID: rows[2].ID, Number: 1, AuthorUserID: "ann"}, {IssueID: rows[3].ID, Number: 1},
	})
	seedRows(t, s, s.Marks(), c, []issue.Mark{
		{IssueID: rows[0].ID, UserID: "ann", ArchivedAt: timeAt(1), ArchivedVersion: 1},
		{IssueID: rows[0].ID, UserID: "bob", CommentsRead: 1},
		{IssueID: rows[1].ID, UserID: "ann", CommentsRead: 1, ArchivedAt: timeAt(1)},
		{IssueID: rows[2].ID, UserID: "ann", ArchivedAt: timeAt(-1), ArchivedVersion: 1},
	})(issue.MarkQuery{IssueID: rows[0].ID}, 0, 1)
	seedRows(t, s, s.Interactions(), c, []issue.Interaction{{IssueID: rows[0].ID}, {IssueID: rows[2].ID}})

	issues(issue.Query{CompanyID: c, Sort: issue.ByID, TouchedBy: "ann"}, 0, 1, 2)
	issues(issue.Query{CompanyID: c, Sort: issue.ByID, UnreadFor: "ann"}, 0)
	issues(issue.Query{CompanyID: c, Sort: issue.ByID, NotArchivedBy: "ann"}, 1, 2, 3)
}
