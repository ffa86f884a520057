package api

import (
	"cmp"
	"slices"

	"github.com/paperclip/paperclip/company/pack"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/sliceutil"
)

// maxPackageBody leaves room for base64.
const maxPackageBody = pack.MaxSize * 3 / 2

func (s *server) packageRoutes() {
	imports := []*operation{
		addRoute(s, "POST /companies/import", "Import a company package", s.importPackage),
		addRoute(s, "POST /companies/import/preview", "Preview the import of a company package", s.previewImport),
		addRoute(s, "POST ~/imports/apply", "Import a package into a company", s.importPackage),
		addRoute(s, "POST ~/imports/preview", "Preview the import of a package into a company", s.previewImport),
	}
	for _, op := range imports {
		op.maxBody, op.longRunning = maxPackageBody, true
	}
	addRoute(s, "POST ~/export", "Export a company as a package", s.exportPackage).longRunning = true
	addRoute(s, "POST ~/exports", "Create an export of a company", s.exportPackage).longRunning = true
	addRoute(s, "POST ~/exports/preview", "Preview the export of a company", s.exportPackage).longRunning = true
	addRoute(s, "POST ~/skills/fetch", "Fetch the skills that are pointers", func(c *call, r pack.FetchRequest) ([]pack.Fetched, error) {
		return s.FetchSkills(c, c.company, r)
	}).longRunning = true
}

type importView struct {
	pack.ImportResult
	Skills   []importedSkill `json:"skills"`
	Warnings []string        `json:"warnings"`
}

type importedSkill struct {
	pack.Outcome
	OriginalSlug string `json:"originalSlug"`
	Key          string `json:"key"`
}

func (s *server) importPackage(c *call, r pack.ImportRequest) (importView, error) {
	if !c.company.IsZero() {
		r.Target.CompanyID = cmp.Or(r.Target.CompanyID, c.company)
		if r.Target.CompanyID != c.company {
			return importView{}, core.Errorf(core.ErrForbidden, "target.companyId: must be the company in the path")
		}
	}
	out, err := s.Import(c, r)
	skills := sliceutil.Map(out.Skills, func(o pack.Outcome) importedSkill { return importedSkill{o, o.Slug, o.Name} })
	return importView{out, skills, sliceutil.Map(out.Notes, pack.Note.String)}, err
}

// importPreview is the result that an import would have, and the same again in upstream's shape.
type importPreview struct {
	importView
	Include   packageParts    `json:"include"`
	Target    core.CompanyID  `json:"targetCompanyId"`
	Name      string          `json:"targetCompanyName"`
	Collision pack.Collision  `json:"collisionStrategy"`
	Selected  []string        `json:"selectedAgentSlugs"`
	Plan      importPlan      `json:"plan"`
	Manifest  packageManifest `json:"manifest"`
	// Files maps each path to itself, since the caller has the contents.
	Files map[string]string `json:"files"`
	// Errors is empty: a package that cannot be imported is rejected.
	Errors []string `json:"errors"`
}

type packageParts struct {
	Company  bool `json:"company"`
	Agents   bool `json:"agents"`
	Projects bool `json:"projects"`
	Issues   bool `json:"issues"`
	Skills   bool `json:"skills"`
}

type importPlan struct {
	Company  string     `json:"companyAction"`
	Agents   []planStep `json:"agentPlans"`
	Projects []planStep `json:"projectPlans"`
	Issues   []planStep `json:"issuePlans"`
}

type planStep struct {
	Slug   string `json:"slug"`
	Action string `json:"action"`
	Name   string `json:"plannedName"`
	Title  string `json:"plannedTitle"`
	Reason string `json:"reason"`
}

type packageManifest struct {
	Company  manifestEntry   `json:"company"`
	Agents   []manifestEntry `json:"agents"`
	Skills   []manifestEntry `json:"skills"`
	Projects []manifestEntry `json:"projects"`
	Issues   []manifestEntry `json:"issues"`
}

type manifestEntry struct {
	pack.Outcome
	Key   string `json:"key"`
	Title string `json:"title"`
}

func (s *server) previewImport(c *call, r pack.ImportRequest) (importPreview, error) {
	r.Preview = true
	out, err := s.importPackage(c, r)
	verbs := map[pack.Action]string{pack.Created: "create", pack.Updated: "update", pack.Skipped: "skip", pack.Unchanged: "none"}
	step := func(o pack.Outcome) planStep { return planStep{o.Slug, verbs[o.Action], o.Name, o.Name, o.Reason} }
	entry := func(o pack.Outcome) manifestEntry { return manifestEntry{o, o.Slug, o.Name} }
	on := func(part *bool) bool { return part == nil || *part }
	tasks, files := slices.Concat(out.Issues, out.Routines), map[string]string{}
	for name := range r.Source.Files {
		files[name] = name
	}
	return importPreview{
		importView: out, Target: out.CompanyID, Name: out.Company.Name, Collision: cmp.Or(r.Collision, pack.Rename), Files: files,
		Include:  packageParts{on(r.Include.Company), on(r.Include.Agents), on(r.Include.Projects), on(r.Include.Issues), on(r.Include.Skills)},
		Selected: sliceutil.Map(out.Agents, func(o pack.Outcome) string { return o.Slug }),
		Plan:     importPlan{verbs[out.Company.Action], sliceutil.Map(out.Agents, step), sliceutil.Map(out.Projects, step), sliceutil.Map(tasks, step)},
		Manifest: packageManifest{
			entry(out.Company), sliceutil.Map(out.Agents, entry), sliceutil.Map(out.ImportResult.Skills, entry), sliceutil.Map(out.Projects, entry), sliceutil.Map(tasks, entry),
		},
	}, err
}

type exportView struct {
	pack.ExportResult
	Settings string   `json:"paperclipExtensionPath"`
	Warnings []string `json:"warnings"`
}

func (s *server) exportPackage(c *call, in pack.Selection) (exportView, error) {
	out, err := s.Export(c, c.company, in)
	return exportView{out, pack.SettingsFile, sliceutil.Map(out.Notes, pack.Note.String)}, err
}
