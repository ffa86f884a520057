package board

import (
	"cmp"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/company/pack"
	"github.com/paperclip/paperclip/core"
)

// defaultBudget is what the form proposes for a new company's month.
const defaultBudget = 50 * core.Dollar

// startRoutes are the pages outside any company.
func (s *server) startRoutes() {
	s.addRoute("GET /{$}", audienceUser, func(rc *requestContext) error {
		first, err := rc.Companies.List(rc, core.Page[core.CompanyID]{Limit: 2})
		switch {
		case err != nil:
		case len(first) == 1:
			rc.redirect(rc.basePath() + companyPath(first[0]))
		case len(first) == 0 && rc.actor.Operator:
			rc.redirect(rc.basePath() + "new")
		default:
			rc.redirect(rc.basePath() + "companies")
		}
		return err
	})
	s.addPage("/companies", func(rc *requestContext) (page, error) {
		l, err := readPage(rc, "after", pageSize, func(p core.Page[core.CompanyID]) ([]company.Company, error) { return rc.Companies.List(rc, p) })
		return page{Template: "companies", Title: "Companies", Data: l}, err
	})
	s.addPage("/new", func(*requestContext) (page, error) {
		return page{Template: "new-company", Title: "New company", Data: defaultBudget}, nil
	})
	s.addAction("/companies", func(rc *requestContext) (actionResult, error) {
		var d company.Draft
		if err := rc.bindForm(&d); err != nil {
			return actionResult{}, err
		}
		if err := checkLimit(rc, "budgetMonthlyCents", core.Cent); err != nil {
			return actionResult{}, err
		}
		c, err := rc.Companies.Create(rc, d)
		return actionResult{To: companyPath(c)}, err
	})
	for _, path := range []string{"/import", "import"} {
		s.addPage(path, showImport)
		s.addUpload(path, pack.MaxSize+maxFormBytes, importPackage)
	}
}

func showImport(rc *requestContext) (page, error) {
	var data struct {
		Adapters []option
		Default  string
	}
	all, err := rc.Agents.Adapters(rc)
	for _, info := range all {
		data.Adapters = append(data.Adapters, adapterOption(info))
		if data.Default == "" || info.Type == pack.DefaultAdapter {
			data.Default = info.Type
		}
	}
	return page{Template: "import", Title: "Import a package", Section: "settings", Data: data}, err
}

func adapterOption(info adapter.Info) option {
	return option{info.Type, cmp.Or(capitalize(info.Title), humanizeName(info.Type))}
}

// importPackage imports into the path's company, or else into a new one.
func importPackage(rc *requestContext) (actionResult, error) {
	req := pack.ImportRequest{Preview: rc.formText("step") != "import"}
	if err := rc.bindForm(&req); err != nil {
		return actionResult{}, err
	}
	archive, _, err := rc.r.FormFile("archive")
	if err != nil {
		return actionResult{}, core.Invalid("archive", "is required")
	}
	defer archive.Close()
	if req.Source.Files, err = pack.ReadArchive(archive); err != nil {
		return actionResult{}, err
	}
	req.Target.CompanyID = rc.company.ID
	if rc.formText("everyone") != "" {
		req.Adapters = map[string]pack.AdapterOverride{"*": {Type: req.DefaultAdapter}}
	}
	data := struct {
		pack.ImportResult
		Preview bool
		Home    string
	}{Preview: req.Preview}
	if data.ImportResult, err = rc.Import(rc, req); err != nil {
		return actionResult{}, err
	}
	if !req.Preview {
		var c company.Company
		c, err = rc.Companies.Get(rc, data.CompanyID)
		data.Home = rc.prefix + "/" + companyPath(c)
	}
	return actionResult{Result: page{Template: "imported", Title: "Import a package", Data: data}}, err
}
