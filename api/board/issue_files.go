package board

import (
	"io"

	"github.com/paperclip/paperclip/api/internal/wire"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/issue"
)

func (s *server) attachmentRoutes() {
	s.addUpload("issues/{issue}/attachments", wire.MaxUpload, issueAction(attachFile))
	s.addDownload("attachments/{id}", func(rc *requestContext) error {
		a, data, err := rc.pathAttachment()
		if err == nil {
			wire.ServeAttachment(rc.w, rc.r, a, data, rc.formText("download") != "")
		}
		return err
	})
	s.addAction("attachments/{id}/delete", func(rc *requestContext) (actionResult, error) {
		a, _, err := rc.pathAttachment()
		if err != nil {
			return actionResult{}, err
		}
		return actionResult{}, rc.Issues.DeleteAttachment(rc, a.ID)
	})
}

// pathAttachment returns the company's file with the path's {id}.
func (rc *requestContext) pathAttachment() (issue.Attachment, []byte, error) {
	a, data, err := rc.Issues.ReadAttachment(rc, pathID[issue.AttachmentID](rc, "id"))
	if err == nil && a.CompanyID != rc.company.ID {
		err = errNoPage()
	}
	return a, data, err
}

func attachFile(rc *requestContext, is issue.Issue) (actionResult, error) {
	file, header, err := rc.r.FormFile("file")
	if err != nil {
		return actionResult{}, core.Invalid("file", "is required")
	}
	defer file.Close()
	data, err := io.ReadAll(file)
	if err != nil {
		return actionResult{}, err
	}
	return resultOf(rc.Issues.Attach(rc, is.ID, issue.AttachmentDraft{Name: header.Filename, ContentType: header.Header.Get("Content-Type")}, data))
}
