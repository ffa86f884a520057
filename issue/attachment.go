package issue

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"mime"
	"strings"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/internal/sliceutil"
	"github.com/paperclip/paperclip/internal/text"
)

// Limits on attachments.
const (
	// MaxAttachmentSize bounds one file, in bytes.
	MaxAttachmentSize = 10 << 20
	// MaxAttachments is the most files that an issue may have, and MaxAttachedSize their most bytes.
	MaxAttachments  = 200
	MaxAttachedSize = 200 << 20
)

// AttachmentID names an [Attachment] and its [Blob].
type AttachmentID = core.ID[attachmentKind]

type attachmentKind struct{}

// Attachment describes a file on an issue.
type Attachment struct {
	core.Record[AttachmentID]
	IssueID   core.IssueID   `json:"issueId"`
	CommentID core.CommentID `json:"issueCommentId"`
	Name      string         `json:"originalFilename"`
	// ContentType is what the sender declared, without parameters.
	ContentType string `json:"contentType"`
	Size        int    `json:"byteSize"`
	// Digest is the SHA-256 of the bytes, in hexadecimal.
	Digest           string       `json:"sha256"`
	RunID            core.RunID   `json:"originatingRunId"`
	CreatedByAgentID core.AgentID `json:"createdByAgentId"`
	CreatedByUserID  core.UserID  `json:"createdByUserId"`
}

// Blob holds the bytes of the attachment whose id it has.
type Blob struct {
	core.Record[AttachmentID]
	IssueID core.IssueID
	Data    []byte
}

// AttachmentDraft describes a new attachment.
type AttachmentDraft struct {
	// Name loses any directory.
	Name string `json:"filename" validate:"filled,title"`
	// ContentType defaults to application/octet-stream.
	ContentType string         `json:"contentType" validate:"name"`
	CommentID   core.CommentID `json:"issueCommentId"`
}

// AttachmentQuery selects the attachments of an issue, oldest first.
type AttachmentQuery struct {
	core.Page[AttachmentID]
	IssueID core.IssueID `json:"-"`
}

// Attach adds a file to an issue. An agent's secrets are hidden in a text file, and any other file
// that shows one is rejected.
func (s *Service) Attach(ctx context.Context, id core.IssueID, d AttachmentDraft, data []byte) (Attachment, error) {
	d.Name = d.Name[strings.LastIndexAny(d.Name, `/\`)+1:]
	return editIssue(ctx, s, id, &d, func(tx *kernel.Tx, is Issue) (a Attachment, err error) {
		contentType, _, err := mime.ParseMediaType(cmp.Or(d.ContentType, "application/octet-stream"))
		if err != nil || !strings.Contains(contentType, "/") {
			return a, core.Invalid("contentType", "must be a media type, such as image/png")
		}
		if len(data) == 0 || len(data) > MaxAttachmentSize {
			return a, core.Invalid("file", "must have 1 to %d bytes, not %d", MaxAttachmentSize, len(data))
		}
		if data, err = redactAttachment(tx, data); err != nil {
			return a, err
		}
		if err := s.checkAttachmentQuota(tx, is, len(data)); err != nil {
			return a, err
		}
		if err := s.authorizeAttachment(tx, id, d.CommentID); err != nil {
			return a, err
		}
		a = Attachment{
			Record: kernel.NewRecord[AttachmentID](tx), IssueID: id, CommentID: d.CommentID, Name: d.Name, ContentType: contentType,
			Size: len(data), Digest: fmt.Sprintf("%x", sha256.Sum256(data)),
			RunID: tx.Actor.Run, CreatedByAgentID: tx.Actor.Agent, CreatedByUserID: tx.Actor.User,
		}
		s.store.Attachments().Put(tx, a)
		s.store.Blobs().Put(tx, Blob{a.Record, id, data})
		tx.AppendAuditEvent("issue.attachment_added", is.Entity(), kernel.Attrs{"attachmentId": a.ID, "originalFilename": a.Name, "byteSize": a.Size})
		is.AttachmentCount++
		return a, s.markProduced(tx, is)
	})
}

func redactAttachment(tx *kernel.Tx, data []byte) ([]byte, error) {
	mask, err := tx.Redactor()
	if err != nil || !tx.Actor.IsAgent() {
		return data, err
	}
	sanitized := text.SanitizeUTF8(string(data))
	switch masked := mask.Secrets(sanitized); {
	case masked == sanitized:
		return data, nil
	case sanitized == string(data):
		return []byte(masked), nil
	}
	return nil, core.Errorf(core.ErrRule, "file: it holds a secret, which can be hidden only in UTF-8 text")
}

// checkAttachmentQuota rejects a file of size bytes that would exceed MaxAttachments or MaxAttachedSize.
func (s *Service) checkAttachmentQuota(tx *kernel.Tx, is Issue, size int) error {
	others, err := s.store.Attachments().List(tx, AttachmentQuery{IssueID: is.ID})
	for _, a := range others {
		size += a.Size
	}
	if len(others) >= MaxAttachments || size > MaxAttachedSize {
		return core.Errorf(core.ErrRule, "an issue may have at most %d attachments, of %d MiB in all", MaxAttachments, MaxAttachedSize>>20)
	}
	return err
}

// authorizeAttachment rejects a file for a comment of another issue or, if the actor is an agent
// or a plugin, of another author.
func (s *Service) authorizeAttachment(tx *kernel.Tx, issue core.IssueID, id core.CommentID) error {
	if id.IsZero() {
		return nil
	}
	c, err := s.getComment(tx, issue, id)
	if err == nil && tx.Actor.IsAgentOrPlugin() && !tx.Actor.Is(c.AuthorAgentID) {
		return core.Errorf(core.ErrForbidden, "issueCommentId: an agent may add files only to its own comments")
	}
	return err
}

// bindAttachments makes attachments part of a new comment.
func (s *Service) bindAttachments(tx *kernel.Tx, c Comment, ids []AttachmentID) error {
	for _, id := range sliceutil.Distinct(ids) {
		a, _, err := kernel.Find(tx, s.store.Attachments(), id)
		switch {
		case err != nil:
			return err
		case a.IssueID != c.IssueID:
			return core.Errorf(core.ErrNotFound, "attachmentIds: the issue has no attachment %v", id)
		case !a.CommentID.IsZero():
			return core.Errorf(core.ErrConflict, "attachmentIds: %v belongs to another comment", id)
		case tx.Actor.IsAgentOrPlugin() && !tx.Actor.Is(a.CreatedByAgentID):
			return core.Errorf(core.ErrForbidden, "attachmentIds: an agent may use only its own attachments; %v has another creator", id)
		}
		a.CommentID, a.UpdatedAt = c.ID, tx.Now
		s.store.Attachments().Put(tx, a)
	}
	return nil
}

// Attachments describes an issue's files.
func (s *Service) Attachments(ctx context.Context, q AttachmentQuery) ([]Attachment, error) {
	return listForIssue(ctx, s, q.IssueID, s.store.Attachments(), q)
}

// ReadAttachment returns a file with its bytes.
func (s *Service) ReadAttachment(ctx context.Context, id AttachmentID) (Attachment, []byte, error) {
	a, err := kernel.GetAuthorized(ctx, s.k, s.store.Attachments(), id, kernel.AccessRead)
	if err != nil {
		return a, nil, err
	}
	blob, err := s.store.Blobs().Get(ctx, id)
	return a, blob.Data, err
}

// DeleteAttachment removes a file. An agent may remove only its own.
func (s *Service) DeleteAttachment(ctx context.Context, id AttachmentID) error {
	_, err := kernel.Edit(ctx, s.k, s.store.Attachments(), id, kernel.AccessWrite, nil, func(tx *kernel.Tx, a Attachment) (Attachment, error) {
		if tx.Actor.IsAgentOrPlugin() && !tx.Actor.Is(a.CreatedByAgentID) {
			return a, core.Errorf(core.ErrForbidden, "an agent may delete only its own attachments; %v has another creator", id)
		}
		is, err := s.store.Issues().Get(tx, a.IssueID)
		if err != nil {
			return a, err
		}
		is.AttachmentCount--
		s.store.Issues().Put(tx, is)
		s.store.Attachments().Delete(tx, id)
		s.store.Blobs().Delete(tx, id)
		tx.AppendAuditEvent("issue.attachment_removed", is.Entity(), kernel.Attrs{"attachmentId": id, "originalFilename": a.Name})
		return a, nil
	})
	return err
}
