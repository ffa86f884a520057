package board

import (
	"archive/zip"
	"bytes"
	"maps"
	"mime"
	"slices"
	"strings"

	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/company/pack"
	"github.com/paperclip/paperclip/core"
)

func (s *server) settingRoutes() {
	s.addPage("settings", func(*requestContext) (page, error) {
		return page{Template: "settings", Title: "Settings", Section: "settings"}, nil
	})
	s.addAction("settings", func(rc *requestContext) (actionResult, error) {
		var p company.Patch
		if err := rc.bindEdits(&p); err != nil {
			return actionResult{}, err
		}
		if err := checkLimit(rc, "maxConcurrentRuns", 1); err != nil {
			return actionResult{}, err
		}
		return savedResultOf(rc.Companies.Update(rc, rc.company.ID, p))
	})
	s.addAction("settings/delete", func(rc *requestContext) (actionResult, error) {
		if !strings.EqualFold(strings.TrimSpace(rc.formText("prefix")), rc.company.IssuePrefix) {
			return actionResult{}, core.Errorf(core.ErrInvalid, "type %s to delete this company", rc.company.IssuePrefix)
		}
		return actionResult{To: rc.prefix + "/"}, rc.Companies.Delete(rc, rc.company.ID)
	})
	s.addDownload("export", exportPackage)
	s.secretRoutes()
	s.memberRoutes()
	s.pluginRoutes()
	s.addPage("audit", showAudit)
}

func exportPackage(rc *requestContext) error {
	out, err := rc.Export(rc, rc.company.ID, pack.Selection{})
	if err != nil {
		return err
	}
	var archive bytes.Buffer
	z := zip.NewWriter(&archive)
	for _, name := range slices.Sorted(maps.Keys(out.Files)) {
		header := &zip.FileHeader{Name: out.Slug + "/" + name, Method: zip.Deflate, Modified: rc.Clock().Now()}
		if out.Files[name].Executable {
			header.SetMode(0o755)
		}
		w, err := z.CreateHeader(header)
		if err == nil {
			_, err = w.Write([]byte(out.Files[name].Content))
		}
		if err != nil {
			return err
		}
	}
	if err := z.Close(); err != nil {
		return err
	}
	rc.w.Header().Set("Content-Type", "application/zip")
	rc.w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": out.Slug + ".zip"}))
	_, _ = archive.WriteTo(rc.w) // the client has disconnected
	return nil
}
