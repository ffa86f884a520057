package issue

import (
	"cmp"
	"context"
	"time"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
)

// Limits on an issue's documents.
const (
	// MaxDocument bounds a document's body, in bytes.
	MaxDocument = 512 << 10
	// MaxDocuments is the most documents that one issue may have.
	MaxDocuments = 200
)

// DocumentID names a [Document].
type DocumentID = core.ID[documentKind]

// RevisionID names a [Revision].
type RevisionID = core.ID[revisionKind]

type (
	documentKind struct{}
	revisionKind struct{}
)

// Document is a Markdown text kept on an issue under a name such as "plan".
type Document struct {
	core.Record[DocumentID]
	IssueID core.IssueID `json:"issueId"`
	// Name is the document's key, unique on its issue.
	Name           string     `json:"key"`
	Title          string     `json:"title"`
	Format         string     `json:"format"`
	Body           string     `json:"body"`
	RevisionID     RevisionID `json:"latestRevisionId"`
	RevisionNumber int        `json:"latestRevisionNumber"`
	// LockedAt is when the board locked the document.
	LockedAt         time.Time    `json:"lockedAt"`
	CreatedByAgentID core.AgentID `json:"createdByAgentId"`
	CreatedByUserID  core.UserID  `json:"createdByUserId"`
	UpdatedByAgentID core.AgentID `json:"updatedByAgentId"`
	UpdatedByUserID  core.UserID  `json:"updatedByUserId"`
}

// Revision is one version of a document.
type Revision struct {
	core.Record[RevisionID]
	DocumentID       DocumentID   `json:"documentId"`
	IssueID          core.IssueID `json:"issueId"`
	Name             string       `json:"key"`
	Number           int          `json:"revisionNumber"`
	Title            string       `json:"title"`
	Format           string       `json:"format"`
	Body             string       `json:"body"`
	ChangeSummary    string       `json:"changeSummary"`
	CreatedByAgentID core.AgentID `json:"createdByAgentId"`
	CreatedByUserID  core.UserID  `json:"createdByUserId"`
}

// DocumentDraft is a new document, or a new revision of one.
type DocumentDraft struct {
	Name string `json:"key" validate:"slug"`
	// Title stays as it is if empty.
	Title string `json:"title" validate:"title"`
	// Format is "markdown", which is also the default.
	Format        string `json:"format" validate:"omitempty,oneof=markdown"`
	Body          string `json:"body" validate:"text"`
	ChangeSummary string `json:"changeSummary" validate:"max=2000,text"`
	// Base must be the latest revision if the document exists.
	Base RevisionID `json:"baseRevisionId"`
}

// DocumentQuery selects the documents of an issue, by name.
type DocumentQuery struct {
	core.Page[DocumentID]
	IssueID core.IssueID `json:"-"`
	// Brief leaves the bodies out.
	Brief bool `json:"-"`
}

// RevisionQuery selects revisions, newest first. The default limit is 100.
type RevisionQuery struct {
	core.Page[RevisionID]
	IssueID core.IssueID `json:"-"`
	Name    string       `json:"key" validate:"slug"`
	// Brief leaves the bodies out.
	Brief bool `json:"-"`
}

// StaleError details a document write that was based on another revision than the latest.
type StaleError struct {
	Current RevisionID `json:"currentRevisionId"`
}

func (e *StaleError) Error() string {
	if e.Current.IsZero() {
		return "baseRevisionId was given, but the document does not exist"
	}
	return "the document has changed; read it and pass baseRevisionId " + e.Current.String()
}

type documentName struct {
	Name string `json:"key" validate:"slug"`
}

func documentID(issue core.IssueID, name string) DocumentID {
	return core.DeriveID[DocumentID](issue, name)
}

// PutDocument writes a document. A write that would lose another's revision is a
// conflict with a [StaleError].
func (s *Service) PutDocument(ctx context.Context, id core.IssueID, d DocumentDraft) (Document, error) {
	return editIssue(ctx, s, id, &d, func(tx *kernel.Tx, is Issue) (Document, error) {
		if len(d.Body) > MaxDocument {
			return Document{}, core.Invalid("body", "must be at most %d KiB", MaxDocument>>10)
		}
		doc, exists, err := kernel.Find(tx, s.store.Documents(), documentID(id, d.Name))
		switch {
		case err != nil:
			return doc, err
		case !doc.LockedAt.IsZero():
			return doc, core.Errorf(core.ErrConflict, "the document is locked").WithCode("document_locked")
		case d.Base != doc.RevisionID:
			return doc, core.Detailed(core.ErrConflict, &StaleError{doc.RevisionID})
		case exists:
			return s.addRevision(tx, is, doc, d, "issue.document_updated")
		}
		others, err := s.store.Documents().List(tx, DocumentQuery{IssueID: id, Brief: true})
		if err != nil {
			return doc, err
		}
		if len(others) >= MaxDocuments {
			return doc, core.Errorf(core.ErrRule, "an issue may have at most %d documents", MaxDocuments)
		}
		return s.addRevision(tx, is, Document{
			Record: kernel.RecordWithID(tx, documentID(id, d.Name)), IssueID: id, Name: d.Name, Format: "markdown",
			CreatedByAgentID: tx.Actor.Agent, CreatedByUserID: tx.Actor.User,
		}, d, "issue.document_created")
	})
}

func (s *Service) addRevision(tx *kernel.Tx, is Issue, doc Document, d DocumentDraft, action string) (Document, error) {
	rev := Revision{
		Record: kernel.NewRecord[RevisionID](tx), DocumentID: doc.ID, IssueID: is.ID, Name: doc.Name, Number: doc.RevisionNumber + 1,
		Title: cmp.Or(d.Title, doc.Title), Format: doc.Format, Body: d.Body, ChangeSummary: d.ChangeSummary,
		CreatedByAgentID: tx.Actor.Agent, CreatedByUserID: tx.Actor.User,
	}
	doc.Title, doc.Body, doc.RevisionID, doc.RevisionNumber = rev.Title, rev.Body, rev.ID, rev.Number
	doc.UpdatedAt, doc.UpdatedByAgentID, doc.UpdatedByUserID = tx.Now, tx.Actor.Agent, tx.Actor.User
	s.store.Revisions().Put(tx, rev)
	s.store.Documents().Put(tx, doc)
	tx.AppendAuditEvent(action, is.Entity(), kernel.Attrs{"key": doc.Name, "revisionId": rev.ID, "revisionNumber": rev.Number})
	if err := s.markProduced(tx, is); err != nil {
		return doc, err
	}
	return doc, s.expireByDocument(tx, is, doc.Name)
}

func (s *Service) markProduced(tx *kernel.Tx, is Issue) error {
	is.Produced, is.UpdatedAt = true, tx.Now
	s.store.Issues().Put(tx, is)
	return tx.Emit(ArtifactAdded{is, tx.Actor})
}

// Document returns one of an issue's documents.
func (s *Service) Document(ctx context.Context, id core.IssueID, name string) (Document, error) {
	if _, err := s.Get(ctx, id); err != nil {
		return Document{}, err
	}
	return s.getDocument(ctx, id, name)
}

func (s *Service) getDocument(ctx context.Context, id core.IssueID, name string) (Document, error) {
	if err := core.Validate(documentName{name}); err != nil {
		return Document{}, err
	}
	return s.store.Documents().Get(ctx, documentID(id, name))
}

// Documents returns an issue's documents.
func (s *Service) Documents(ctx context.Context, q DocumentQuery) ([]Document, error) {
	return listForIssue(ctx, s, q.IssueID, s.store.Documents(), q)
}

// Revisions returns the revisions of a document.
func (s *Service) Revisions(ctx context.Context, q RevisionQuery) ([]Revision, error) {
	q.Limit = cmp.Or(q.Limit, 100)
	return listForIssue(ctx, s, q.IssueID, s.store.Revisions(), q)
}

// Revision returns one revision of any document.
func (s *Service) Revision(ctx context.Context, id RevisionID) (Revision, error) {
	return kernel.GetAuthorized(ctx, s.k, s.store.Revisions(), id, kernel.AccessRead)
}

// RestoreRevision makes an old revision's text the document's newest revision.
func (s *Service) RestoreRevision(ctx context.Context, id core.IssueID, name string, revision RevisionID) (Document, error) {
	return editIssue(ctx, s, id, nil, func(tx *kernel.Tx, _ Issue) (Document, error) {
		doc, err := s.getDocument(tx, id, name)
		if err != nil {
			return doc, err
		}
		old, _, err := kernel.Find(tx, s.store.Revisions(), revision)
		if err != nil {
			return doc, err
		}
		if old.DocumentID != doc.ID {
			return doc, core.Errorf(core.ErrNotFound, "the document %q has no revision %v", name, revision)
		}
		return s.PutDocument(tx, id, DocumentDraft{
			Name: name, Title: old.Title, Body: old.Body, ChangeSummary: "Restored revision " + old.ID.String(), Base: doc.RevisionID,
		})
	})
}

// LockDocument locks a document against edits, or unlocks it. Only the board may.
func (s *Service) LockDocument(ctx context.Context, id core.IssueID, name string, locked bool) (Document, error) {
	return kernel.Edit(ctx, s.k, s.store.Issues(), id, kernel.AccessAdmin, nil, func(tx *kernel.Tx, is Issue) (Document, error) {
		doc, err := s.getDocument(tx, id, name)
		if err != nil || doc.LockedAt.IsZero() != locked {
			return doc, err
		}
		action := "issue.document_unlocked"
		doc.LockedAt = (time.Time{})
		if locked {
			action, doc.LockedAt = "issue.document_locked", tx.Now
		}
		s.store.Documents().Put(tx, doc)
		tx.AppendAuditEvent(action, is.Entity(), kernel.Attrs{"key": name})
		return doc, nil
	})
}

// DeleteDocument removes a document and its revisions. Only the board may.
func (s *Service) DeleteDocument(ctx context.Context, id core.IssueID, name string) error {
	_, err := kernel.Edit(ctx, s.k, s.store.Issues(), id, kernel.AccessAdmin, nil, func(tx *kernel.Tx, is Issue) (Document, error) {
		doc, err := s.getDocument(tx, id, name)
		if err != nil {
			return doc, err
		}
		s.store.Documents().Delete(tx, doc.ID)
		tx.AppendAuditEvent("issue.document_deleted", is.Entity(), kernel.Attrs{"key": name})
		if err := s.expireByDocument(tx, is, name); err != nil {
			return doc, err
		}
		return doc, s.store.Revisions().DeleteAll(tx, RevisionQuery{IssueID: id, Name: name})
	})
	return err
}
