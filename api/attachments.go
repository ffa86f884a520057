package api

import (
	"errors"
	"io"
	"net/http"

	"github.com/paperclip/paperclip/api/internal/wire"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/sliceutil"
	"github.com/paperclip/paperclip/issue"
)

type attachmentView struct {
	issue.Attachment
	// The paths are below the origin, or the prefix, at which /api is.
	ContentPath  string `json:"contentPath"`
	OpenPath     string `json:"openPath"`
	DownloadPath string `json:"downloadPath"`
}

func attachmentOf(a issue.Attachment) attachmentView {
	path := "/api/attachments/" + a.ID.String() + "/content"
	return attachmentView{a, path, path, path + "?download=1"}
}

type downloadQuery struct {
	Download bool `json:"download"`
}

func (s *server) attachmentRoutes() {
	upload := addRoute(s, "POST ~/issues/{issueId}/attachments", "Attach the form's file, to its issueCommentId if any", s.uploadAttachment)
	upload.consumes = "multipart/form-data"
	upload.withStatuses(http.StatusCreated)
	addRoute(s, "GET /issues/{issueId}/attachments", "List attachments", s.listAttachments)
	addRoute(s, "GET /attachments/{attachmentId}/content", "Download an attachment", s.downloadAttachment).produces = "application/octet-stream"
	addRoute(s, "DELETE /attachments/{attachmentId}", "Delete an attachment", func(c *call, _ none) (okBody, error) {
		return acknowledge(s.Issues.DeleteAttachment(c, c.id))
	})
}

func (s *server) listAttachments(c *call, page core.Page[issue.AttachmentID]) ([]attachmentView, error) {
	list, err := s.Issues.Attachments(c, issue.AttachmentQuery{Page: page, IssueID: c.issue})
	return sliceutil.Map(list, attachmentOf), err
}

func (s *server) uploadAttachment(c *call, _ none) (attachmentView, error) {
	is, err := s.Issues.Get(c, c.issue)
	if err != nil {
		return attachmentView{}, err
	}
	if is.CompanyID != c.company {
		return attachmentView{}, core.Errorf(core.ErrNotFound, "the company has no such issue")
	}
	d, data, err := readUpload(c.request)
	_, over := errors.AsType[*http.MaxBytesError](err)
	switch {
	case over || len(data) > issue.MaxAttachmentSize:
		return attachmentView{}, core.Errorf(wire.ErrBodyTooLarge, "a file may have at most %d bytes", issue.MaxAttachmentSize)
	case core.IsRefusal(err):
		return attachmentView{}, err
	case err != nil:
		return attachmentView{}, core.Invalid("file", "must come in a whole multipart/form-data body")
	case data == nil:
		return attachmentView{}, core.Invalid("file", "is required")
	}
	a, err := s.Issues.Attach(c, is.ID, d, data)
	return attachmentOf(a), err
}

// readUpload reads a form in memory. data is nil if it has no file.
func readUpload(r *http.Request) (d issue.AttachmentDraft, data []byte, _ error) {
	if r.ContentLength > wire.MaxUpload {
		return d, nil, &http.MaxBytesError{Limit: wire.MaxUpload}
	}
	r.Body = http.MaxBytesReader(nil, r.Body, wire.MaxUpload)
	form, err := r.MultipartReader()
	if err != nil {
		return d, nil, err
	}
	for {
		part, err := form.NextPart()
		if err == io.EOF { //nolint:errorlint // a wrapped one means that the body was cut short
			return d, data, nil
		} else if err != nil {
			return d, nil, err
		}
		value, err := io.ReadAll(part)
		switch name := part.FormName(); {
		case err != nil:
		case name == "file" && data != nil:
			err = core.Invalid("file", "must be given once")
		case name == "file":
			d.Name, d.ContentType, data = part.FileName(), part.Header.Get("Content-Type"), value
		case name == "issueCommentId" && len(value) > 0:
			d.CommentID, err = parseID[core.CommentID](name, string(value))
		}
		if err != nil {
			return d, nil, err
		}
	}
}

func (s *server) downloadAttachment(c *call, q downloadQuery) (none, error) {
	a, data, err := s.Issues.ReadAttachment(c, c.id)
	if err == nil {
		wire.ServeAttachment(c.response, c.request, a, data, q.Download)
	}
	return none{}, err
}
