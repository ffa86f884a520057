package board

import (
	"strings"

	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/company/secret"
	"github.com/paperclip/paperclip/core"
)

func (s *server) secretRoutes() {
	s.addPage("secrets", func(rc *requestContext) (_ page, err error) {
		var l list[secret.Secret]
		if rc.role != company.Viewer {
			l, err = readPage(rc, "after", pageSize, func(p core.Page[core.SecretID]) ([]secret.Secret, error) {
				return rc.Secrets.List(rc, secret.Query{Page: p, CompanyID: rc.company.ID})
			})
		}
		return page{Template: "secrets", Title: "Secrets", Section: "secrets", Data: l}, err
	})
	s.addAction("secrets", func(rc *requestContext) (actionResult, error) {
		return savedResultOf(rc.Secrets.Create(rc, secret.Draft{CompanyID: rc.company.ID, Name: rc.formText("name"), Description: rc.formText("description"), Value: rc.secretValue()}))
	})
	s.addAction("secrets/{id}", func(rc *requestContext) (actionResult, error) {
		sec, err := loadPathRecord(rc, rc.Secrets.Get)
		if err != nil {
			return actionResult{}, err
		}
		var p secret.Patch
		if err := rc.bindEdits(&p); err != nil {
			return actionResult{}, err
		}
		_, err = rc.Secrets.Update(rc, sec.ID, p)
		if err != nil || rc.formText("value") == "" {
			return actionResult{Notice: "Saved"}, err
		}
		_, err = rc.Secrets.Rotate(rc, sec.ID, rc.secretValue())
		return actionResult{Notice: "New runs get the new value"}, err
	})
	s.addAction("secrets/{id}/delete", func(rc *requestContext) (actionResult, error) {
		sec, err := loadPathRecord(rc, rc.Secrets.Get)
		if err != nil {
			return actionResult{}, err
		}
		return actionResult{Notice: "Deleted"}, rc.Secrets.Delete(rc, sec.ID)
	})
}

// secretValue returns the form's value. One of a single line loses the space that pasting puts around it.
func (rc *requestContext) secretValue() string {
	if line := strings.TrimSpace(rc.formText("value")); !strings.Contains(line, "\n") {
		return line
	}
	return rc.formText("value")
}
