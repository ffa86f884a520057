package issue

import (
	"context"
	"time"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
)

// MarkID names a [Mark].
type MarkID = core.ID[markKind]

type markKind struct{}

// Mark is what one person has done with an issue in their inbox.
type Mark struct {
	core.Record[MarkID]
	IssueID core.IssueID `json:"issueId"`
	UserID  core.UserID  `json:"userId"`
	ReadAt  time.Time    `json:"lastReadAt"`
	// CommentsRead is the issue's CommentCount at ReadAt.
	CommentsRead int       `json:"-"`
	ArchivedAt   time.Time `json:"archivedAt"`
	// ArchivedVersion is the sum of the issue's CommentCount and StatusVersion at ArchivedAt.
	ArchivedVersion int `json:"-"`
}

// MarkQuery selects the marks on an issue.
type MarkQuery struct {
	core.Page[MarkID]
	IssueID core.IssueID
}

// MarkRead says that the calling person has read an issue's comments so far, or takes that back.
func (s *Service) MarkRead(ctx context.Context, id core.IssueID, read bool) (Mark, error) {
	return s.updateMark(ctx, id, func(m *Mark, is Issue) string {
		if !read {
			m.ReadAt, m.CommentsRead = time.Time{}, 0
			return "issue.read_unmarked"
		}
		m.ReadAt, m.CommentsRead = m.UpdatedAt, is.CommentCount
		return "issue.read_marked"
	})
}

// MarkArchived takes an issue out of the calling person's inbox, or puts it back. It
// comes back by itself with a new comment, status or interaction.
func (s *Service) MarkArchived(ctx context.Context, id core.IssueID, archived bool) (Mark, error) {
	return s.updateMark(ctx, id, func(m *Mark, is Issue) string {
		if !archived {
			m.ArchivedAt, m.ArchivedVersion = time.Time{}, 0
			return "issue.inbox_unarchived"
		}
		m.ArchivedAt, m.ArchivedVersion = m.UpdatedAt, is.CommentCount+is.StatusVersion
		return "issue.inbox_archived"
	})
}

// updateMark saves a change to the caller's mark, under the action that change returns.
func (s *Service) updateMark(ctx context.Context, id core.IssueID, change func(*Mark, Issue) string) (Mark, error) {
	return kernel.Edit(ctx, s.k, s.store.Issues(), id, kernel.AccessAdmin, nil, func(tx *kernel.Tx, is Issue) (Mark, error) {
		key := core.DeriveID[MarkID](id, string(tx.Actor.User))
		m, exists, err := kernel.Find(tx, s.store.Marks(), key)
		if !exists {
			m = Mark{Record: kernel.RecordWithID(tx, key), IssueID: id, UserID: tx.Actor.User}
		}
		m.UpdatedAt = tx.Now
		tx.AppendAuditEvent(change(&m, is), is.Entity(), nil)
		s.store.Marks().Put(tx, m)
		return m, err
	})
}
