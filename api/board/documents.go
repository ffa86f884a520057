package board

import (
	"cmp"
	"errors"
	"strings"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/issue"
)

func (s *server) documentRoutes() {
	s.addPage("issues/{issue}/documents", issueAction(func(_ *requestContext, is issue.Issue) (page, error) {
		return documentView{Issue: is}.toPage("document-editor", "New document"), nil
	}))
	s.addPage("issues/{issue}/documents/{key}", issueAction(showDocument))
	s.addAction("issues/{issue}/documents", issueAction(saveDocument))
	s.addAction("issues/{issue}/documents/{key}/lock", issueAction(func(rc *requestContext, is issue.Issue) (actionResult, error) {
		return resultOf(rc.Issues.LockDocument(rc, is.ID, rc.r.PathValue("key"), rc.formText("locked") != ""))
	}))
	s.addAction("issues/{issue}/documents/{key}/revisions/{id}/restore", issueAction(func(rc *requestContext, is issue.Issue) (actionResult, error) {
		doc, err := rc.Issues.RestoreRevision(rc, is.ID, rc.r.PathValue("key"), pathID[issue.RevisionID](rc, "id"))
		return actionResult{To: documentView{Issue: is, Document: doc}.Path()}, err
	}))
	s.addAction("issues/{issue}/documents/{key}/delete", issueAction(func(rc *requestContext, is issue.Issue) (actionResult, error) {
		return actionResult{To: "issues/" + is.Identifier}, rc.Issues.DeleteDocument(rc, is.ID, rc.r.PathValue("key"))
	}))
}

// documentView is a document, which is zero while it is new.
type documentView struct {
	issue.Document
	Issue   issue.Issue
	History list[issue.Revision]
	// Shown is the revision that the address names, if any, and Diff what it changed.
	Shown *issue.Revision
	Diff  lineDiff
}

// Path is the document's address.
func (d documentView) Path() string { return "issues/" + d.Issue.Identifier + "/documents/" + d.Name }

func (d documentView) toPage(template, title string) page {
	return page{Template: template, Title: title, Section: "issues", Crumbs: []link{{d.Issue.Identifier, "issues/" + d.Issue.Identifier}}, Data: d}
}

func showDocument(rc *requestContext, is issue.Issue) (_ page, err error) {
	d := documentView{Issue: is}
	if d.Document, err = rc.Issues.Document(rc, is.ID, rc.r.PathValue("key")); err != nil {
		return page{}, err
	}
	title := cmp.Or(d.Title, d.Name)
	if rc.formText("edit") != "" {
		return d.toPage("document-editor", title), nil
	}
	d.History, err = readPage(rc, "older", 2*cardPageSize, func(p core.Page[issue.RevisionID]) ([]issue.Revision, error) {
		return rc.Issues.Revisions(rc, issue.RevisionQuery{Page: p, IssueID: is.ID, Name: d.Name, Brief: true})
	})
	if err == nil && rc.formText("revision") != "" {
		err = d.readRevision(rc)
	}
	return d.toPage("document", title), err
}

func (d *documentView) readRevision(rc *requestContext) error {
	id, _ := core.ParseID[issue.RevisionID](rc.formText("revision")) // a malformed one names nothing
	shown, err := rc.Issues.Revision(rc, id)
	if err != nil || shown.DocumentID != d.ID {
		return cmp.Or(err, errNoPage())
	}
	d.Shown = &shown
	if rc.formText("show") == "text" {
		return nil
	}
	earlier, err := rc.Issues.Revisions(rc, issue.RevisionQuery{Page: core.Page[issue.RevisionID]{After: id, Limit: 1}, IssueID: d.IssueID, Name: d.Name})
	var before string
	if len(earlier) > 0 {
		before = earlier[0].Body
	}
	d.Diff = diffLines(before, shown.Body)
	return err
}

func saveDocument(rc *requestContext, is issue.Issue) (actionResult, error) {
	var d issue.DocumentDraft
	if err := rc.bindForm(&d); err != nil {
		return actionResult{}, err
	}
	d.Name = strings.Join(strings.Fields(strings.ToLower(d.Name)), "-")
	doc, err := rc.Issues.PutDocument(rc, is.ID, d)
	if stale, ok := errors.AsType[*issue.StaleError](err); ok {
		switch {
		case d.Base.IsZero():
			err = core.Errorf(core.ErrConflict, "%s already has a document named %s", is.Identifier, d.Name)
		case stale.Current.IsZero():
			err = core.Errorf(core.ErrConflict, "the document %s has been deleted; copy your text into a new one", d.Name)
		default:
			err = core.Errorf(core.ErrConflict, "someone else has saved a revision since you began, so yours was not saved; copy your changes, and edit the latest")
		}
	}
	return actionResult{To: documentView{Issue: is, Document: doc}.Path()}, err
}
