package issue

import (
	"cmp"
	"context"
	"time"
	"unicode/utf8"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/internal/text"
)

// MaxComments is the default and the largest size of a page of comments.
const MaxComments = 500

// maxCommentBytes is the size of a valid comment of the widest characters.
const maxCommentBytes = utf8.UTFMax * core.MaxText

// Comment is a message on an issue.
type Comment struct {
	core.Record[core.CommentID]
	IssueID core.IssueID `json:"issueId"`
	// Number counts the issue's comments from 1.
	Number        int            `json:"number"`
	Body          string         `json:"body"`
	AuthorType    core.ActorKind `json:"authorType"`
	AuthorAgentID core.AgentID   `json:"authorAgentId"`
	AuthorUserID  core.UserID    `json:"authorUserId"`
	AuthorPlugin  string         `json:"authorPluginId,omitzero"`
	RunID         core.RunID     `json:"createdByRunId"`
	// DeletedAt is when the body was erased.
	DeletedAt time.Time `json:"deletedAt"`
}

// CommentDraft is a new comment.
type CommentDraft struct {
	// Body is Markdown. "@Name" or a link to agent://ID, outside code, wakes that agent.
	Body string `json:"body" validate:"filled,prose"`
	// IdempotencyKey makes a repeat of the call return the first call's comment.
	IdempotencyKey string `json:"clientRequestId" validate:"title"`
	// Attachments are files of the issue that become part of the comment.
	Attachments []AttachmentID `json:"attachmentIds,omitzero" validate:"max=200,dive,required"`
	Steer
}

// CommentQuery selects the comments of an issue, newest first.
type CommentQuery struct {
	core.Page[core.CommentID]
	IssueID core.IssueID `json:"-"`
	// Oldest lists the oldest first.
	Oldest bool `json:"oldest"`
}

// Comment adds a comment, which wakes the assignee of an open issue and the
// agents that it mentions, but never its author. Any agent may comment on any issue.
func (s *Service) Comment(ctx context.Context, id core.IssueID, d CommentDraft) (Comment, error) {
	mentioned, err := s.findMentions(ctx, id, d.Body)
	if err != nil {
		return Comment{}, err
	}
	return kernel.Edit(ctx, s.k, s.store.Issues(), id, kernel.AccessWrite, &d, func(tx *kernel.Tx, is Issue) (Comment, error) {
		scope := "comment " + id.String() + " " + tx.Actor.ID()
		c, _, err := kernel.CreateIdempotent(tx, s.store.Comments(), scope, d.IdempotencyKey, func() (Comment, error) {
			if steers := d.Interrupt || d.reopens() && (is.Status.Closed() || is.Status == Blocked); !steers {
				return s.addComment(tx, is, d.Body, mentioned.agents, false, d.Attachments...)
			}
			u, err := s.Update(tx, id, Patch{Comment: d.Body, Attachments: d.Attachments, Steer: d.Steer, mentions: mentioned})
			if err != nil {
				return Comment{}, err
			}
			return *u.Comment, nil
		})
		return c, err
	})
}

func (s *Service) addComment(tx *kernel.Tx, is Issue, body string, mentioned []core.AgentID, reopened bool, files ...AttachmentID) (Comment, error) {
	mask, err := tx.Redactor()
	if err != nil {
		return Comment{}, err
	}
	body = mask.All(body)
	is.CommentCount++
	is.UpdatedAt = tx.Now
	c := Comment{
		Record: kernel.NewRecord[core.CommentID](tx), IssueID: is.ID, Number: is.CommentCount, Body: body,
		AuthorType: tx.Actor.Kind, AuthorAgentID: tx.Actor.Agent, AuthorUserID: tx.Actor.User, AuthorPlugin: tx.Actor.Plugin, RunID: tx.Actor.Run,
	}
	if err := s.bindAttachments(tx, c, files); err != nil {
		return c, err
	}
	s.store.Issues().Put(tx, is)
	s.store.Comments().Put(tx, c)
	tx.AppendAuditEvent("issue.comment_added", is.Entity(), kernel.Attrs{"commentId": c.ID, "identifier": is.Identifier, "bodySnippet": text.Truncate(body, 120)})
	if err := tx.Emit(Commented{is, c, tx.Actor, mentioned, reopened}); err != nil || !tx.Actor.IsPerson() {
		return c, err
	}
	return c, s.expireIf(tx, is, "superseded_by_comment", func(in Interaction) bool { return in.Payload.Supersede })
}

// Comments returns an issue's comments, at most [MaxComments] at a time.
func (s *Service) Comments(ctx context.Context, q CommentQuery) ([]Comment, error) {
	q.Limit = min(cmp.Or(q.Limit, MaxComments), MaxComments)
	return listForIssue(ctx, s, q.IssueID, s.store.Comments(), q)
}

// GetComment returns one comment of an issue.
func (s *Service) GetComment(ctx context.Context, issue core.IssueID, id core.CommentID) (Comment, error) {
	if _, err := s.Get(ctx, issue); err != nil {
		return Comment{}, err
	}
	return s.getComment(ctx, issue, id)
}

func (s *Service) getComment(ctx context.Context, issue core.IssueID, id core.CommentID) (Comment, error) {
	c, _, err := kernel.Find(ctx, s.store.Comments(), id)
	if err == nil && c.IssueID != issue {
		return Comment{}, core.Errorf(core.ErrNotFound, "issue %v has no comment %v", issue, id)
	}
	return c, err
}

// DeleteComment erases a comment's body. An agent may erase only its own.
func (s *Service) DeleteComment(ctx context.Context, issue core.IssueID, id core.CommentID) (Comment, error) {
	return kernel.Edit(ctx, s.k, s.store.Issues(), issue, kernel.AccessWrite, nil, func(tx *kernel.Tx, is Issue) (Comment, error) {
		c, err := s.getComment(tx, issue, id)
		if err != nil || !c.DeletedAt.IsZero() {
			return c, err
		}
		if tx.Actor.IsAgentOrPlugin() && !tx.Actor.Is(c.AuthorAgentID) {
			return c, core.Errorf(core.ErrForbidden, "an agent may delete only its own comments; %v has another author", id)
		}
		c.Body, c.DeletedAt, c.UpdatedAt = "", tx.Now, tx.Now
		s.store.Comments().Put(tx, c)
		tx.AppendAuditEvent("issue.comment_deleted", is.Entity(), kernel.Attrs{"commentId": c.ID})
		return c, nil
	})
}
