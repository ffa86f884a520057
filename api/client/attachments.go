package client

import (
	"bytes"
	"context"
	"io"
	"iter"
	"mime"
	"mime/multipart"
	"net/http"
	"net/textproto"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/issue"
)

// Attachments returns an issue's attachments, without their content.
func (s Issues) Attachments(ctx context.Context, q issue.AttachmentQuery) iter.Seq2[issue.Attachment, error] {
	return listByID[issue.Attachment](ctx, s.c, formatPath("/issues/%s/attachments", q.IssueID), q)
}

// Attach uploads a file to an issue. It first reads the issue, because the route names its company.
func (s Issues) Attach(ctx context.Context, id core.IssueID, d issue.AttachmentDraft, data []byte) (attachment issue.Attachment, err error) {
	if err := core.Validate(d); err != nil {
		return attachment, err
	}
	is, err := s.Get(ctx, id)
	if err != nil {
		return attachment, err
	}
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	if err := writeUpload(form, d, data); err != nil {
		return attachment, err
	}
	path := s.c.companyPath(is.CompanyID, formatPath("/issues/%s/attachments", id))
	res, err := s.c.Raw(ctx, http.MethodPost, path, http.Header{"Content-Type": {form.FormDataContentType()}}, &body) //nolint:bodyclose // readResponse closes it
	if err != nil {
		return attachment, err
	}
	err = readResponse(res, &attachment, getRawJSONDestination(ctx))
	return attachment, err
}

// writeUpload writes the whole form of an attachment, and closes it.
func writeUpload(form *multipart.Writer, d issue.AttachmentDraft, data []byte) error {
	if err := form.WriteField("issueCommentId", d.CommentID.String()); err != nil {
		return err
	}
	file, err := form.CreatePart(textproto.MIMEHeader{
		"Content-Disposition": {mime.FormatMediaType("form-data", map[string]string{"name": "file", "filename": d.Name})},
		"Content-Type":        {d.ContentType},
	})
	if err != nil {
		return err
	}
	if _, err := file.Write(data); err != nil {
		return err
	}
	return form.Close()
}

// OpenAttachment returns an attachment's content, which the caller closes.
func (s Issues) OpenAttachment(ctx context.Context, id issue.AttachmentID) (io.ReadCloser, error) {
	res, err := s.c.Raw(ctx, http.MethodGet, formatPath("/attachments/%s/content", id), nil, nil)
	if err != nil {
		return nil, err
	}
	return res.Body, nil
}

// DeleteAttachment deletes an attachment.
func (s Issues) DeleteAttachment(ctx context.Context, id issue.AttachmentID) error {
	return s.c.Do(ctx, http.MethodDelete, formatPath("/attachments/%s", id), nil, nil)
}
