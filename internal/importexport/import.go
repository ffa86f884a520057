package importexport

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/paperclip/paperclip/budget"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/company/pack"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/issue"
)

// importer is one import. Its maps are by the package's slugs.
type importer struct {
	Engine
	req pack.ImportRequest
	p   *pack.Package
	out pack.ImportResult
	// isNewCompany means that the import created the company.
	isNewCompany bool

	tx         *kernel.Tx
	before     records
	provenance provenance
	skills     map[string]string
	agents     map[string]core.AgentID
	// unpaused are the agents that the import has not paused.
	unpaused map[string]bool
	goals    map[string]core.GoalID
	projects map[string]core.ProjectID
	issues   map[string]core.IssueID
	labels   map[string]issue.LabelID
	// blocked are the tasks that have blockers, and deferred those that later transactions create from planned.
	blocked  []string
	deferred map[string]bool
	planned  []plannedIssue
	// supplied are the secrets created for the request's values, and used the keys of the request that matched
	// an input.
	supplied    map[string]core.SecretID
	secretNames map[string]core.SecretID
	used        map[string]bool
}

var errPreview = errors.New("only a preview")

// Import applies a package. One transaction checks all of it, and applies all but the tasks of a large one.
func (e Engine) Import(ctx context.Context, req pack.ImportRequest) (none pack.ImportResult, err error) {
	target := req.Target.CompanyID
	if _, err := e.Kernel.Authorize(ctx, target, kernel.AccessAdmin); err != nil {
		return none, err
	}
	switch err := core.Validate(req); {
	case err != nil:
		return none, err
	case req.Target.Mode != "" && (req.Target.Mode == "new_company") != target.IsZero():
		return none, core.Invalid("target.companyId", "must be given for an existing company, and only then")
	case req.Source.Count != 0 && req.Source.Count != len(req.Source.Files):
		return none, core.Invalid("source.files", "has %d files, not the %d expected", len(req.Source.Files), req.Source.Count)
	}
	im := &importer{
		Engine: e, req: req, isNewCompany: target.IsZero(),
		skills: map[string]string{}, agents: map[string]core.AgentID{}, unpaused: map[string]bool{}, goals: map[string]core.GoalID{},
		projects: map[string]core.ProjectID{}, issues: map[string]core.IssueID{}, labels: map[string]issue.LabelID{},
		supplied: map[string]core.SecretID{}, secretNames: map[string]core.SecretID{}, used: map[string]bool{},
	}
	if im.p, err = pack.Parse(req.Source.Files); err != nil {
		return none, err
	}
	for _, slug := range sortedKeys(req.Adapters) {
		if slug != "*" && im.p.Agents[slug] == nil {
			return none, core.Invalid("adapterOverrides", "names %.80q, which is no agent of the package", slug)
		}
	}
	if err := im.p.Select(req.Selection); err != nil {
		return none, err
	}
	if im.blocked, err = checkTaskGraph(im.p.Tasks); err != nil {
		return none, err
	}
	im.deferred = selectDeferredTasks(im.p.Tasks)
	err = e.Kernel.Update(ctx, target, kernel.AccessAdmin, func(tx *kernel.Tx) error {
		if !im.isNewCompany {
			return im.apply(tx)
		}
		c := im.p.Company
		co, err := e.Companies.Create(tx, company.Draft{Name: cmp.Or(req.Target.Name, c.Name), Description: c.Description})
		if err != nil {
			return prefixWithFile(c.Path, err)
		}
		return e.Kernel.Update(tx, co.ID, kernel.AccessOwner, im.apply)
	})
	if err != nil && !errors.Is(err, errPreview) {
		return none, err
	}
	im.out.Notes = im.p.Notes.List()
	return im.out, nil
}

func (im *importer) addNote(kind pack.NoteKind, file, format string, args ...any) {
	im.p.Notes.Add(kind, file, format, args...)
}

// newOutcome describes the result for one record. It omits an id that a preview generated.
func (im *importer) newOutcome(slug, file, name string, id fmt.Stringer, action pack.Action, reason string) pack.Outcome {
	o := pack.Outcome{Slug: slug, Path: file, Name: name, Action: action, Reason: reason}
	if !im.req.Preview || action != pack.Created {
		o.ID = id.String()
	}
	if reason != "" {
		im.addNote(pack.NoteCollision, file, "%s", reason)
	}
	return o
}

// resolveCollision returns the action for a record whose name may be taken.
func (im *importer) resolveCollision(taken bool) (_ pack.Action, reason string) {
	switch {
	case !taken:
		return pack.Created, ""
	case im.req.Collision == pack.Skip:
		return pack.Skipped, "the name is taken, so the company's own is used"
	case im.req.Collision == pack.Replace:
		return pack.Updated, "the name is taken, so the company's own is replaced"
	}
	return pack.Created, "the name is taken, so it gets a number"
}

func (im *importer) apply(tx *kernel.Tx) (err error) {
	im.tx = tx
	if im.before, err = im.loadRecords(tx); err != nil {
		return err
	}
	if im.provenance, err = im.loadProvenance(tx); err != nil {
		return err
	}
	for _, s := range im.before.secrets {
		im.secretNames[s.Name] = s.ID
	}
	for _, step := range []func() error{im.importCompany, im.addSkills, im.addAgents, im.addGoals, im.addProjects, im.addLabels, im.addTasks, im.finish} {
		if err := step(); err != nil {
			return err
		}
	}
	if im.req.Preview {
		return errPreview
	}
	return nil
}

func (im *importer) importCompany() error {
	c, tx := im.p.Company, im.tx
	var license string
	if c.Value("license", &license) {
		im.addNote(pack.NoteLicense, c.Path, "%s", describeLicense(license))
	}
	if c.Extra["includes"] != nil {
		im.addNote(pack.NoteOmission, c.Path, "includes are not followed; only what is in the package is imported")
	}
	for name, f := range im.p.Other {
		if old, taken := im.provenance.files[name]; taken && old != f && im.req.Collision != pack.Replace {
			im.addNote(pack.NoteCollision, name, "the company keeps its own file of this name")
		} else {
			im.provenance.files[name] = f
		}
	}
	if !im.isNewCompany {
		co, err := im.Companies.Get(tx, tx.Company)
		im.addNote(pack.NoteOmission, c.Path, "the company keeps its own name, settings and budgets")
		im.out.CompanyID, im.out.Company = co.ID, im.newOutcome(c.Slug, c.Path, co.Name, co.ID, pack.Unchanged, "")
		im.out.Next = "The imported agents and routines are paused, and tasks for other agents are in the backlog. " +
			"Resume an agent with POST /api/agents/{id}/resume, and a routine by setting its status to active."
		return err
	}
	patch := company.Patch{Status: new(company.Paused), MaxRuns: &c.MaxRuns, DigestTime: nilIfZero(c.DigestTime), Timezone: nilIfZero(c.Timezone)}
	co, err := im.Companies.Update(tx, tx.Company, patch)
	for _, price := range c.Prices {
		im.addNote(pack.NoteGrant, c.Path, "sets the price at which budgets count %s", price.Model)
		if err == nil {
			_, err = im.Budgets.SetPrice(tx, tx.Company, price)
		}
	}
	if c.Monthly == 0 && len(c.Policies) == 0 {
		im.addNote(pack.NoteDefault, c.Path, "the company has no budget")
	}
	im.out.Company = im.newOutcome(c.Slug, c.Path, co.Name, co.ID, pack.Created, "")
	if !im.req.Preview {
		im.out.CompanyID = co.ID
	}
	im.out.Next = fmt.Sprintf(`The company is paused. Start it with PATCH /api/companies/%s {"status":"active"}.`, cmp.Or(im.out.Company.ID, "{id}"))
	im.provenance.origins[co.ID.String()] = origin{Slug: c.Slug, Text: c.Body, Extra: c.Extra, Inputs: withoutDefaults(c.Inputs.Env)}
	if err == nil {
		err = im.setBudgets(budget.CompanyScope, budget.AccountID(co.ID), c.Budgets)
	}
	return prefixWithFile(c.Path, err)
}

// nilIfZero returns nil for a zero value, which leaves a field of a patch unchanged.
func nilIfZero[T comparable](v T) *T {
	if v == *new(T) {
		return nil
	}
	return &v
}

func describeLicense(license string) string {
	switch name := strings.ToUpper(license); {
	case name == "":
		return "no licence is stated"
	case slices.ContainsFunc([]string{"MIT", "APACHE", "BSD", "ISC", "CC0", "UNLICENSE", "0BSD"}, func(free string) bool { return strings.HasPrefix(name, free) }):
		return "licensed under " + license
	}
	return "licensed under " + license + ", which may restrict its use"
}

func (im *importer) setBudgets(scope budget.ScopeType, id budget.AccountID, b pack.Budgets) error {
	policies := b.Policies
	if b.Monthly != 0 {
		policies = append([]pack.Policy{{Window: budget.Month, Amount: cmp.Or(b.Monthly.Cents(), 1)}}, policies...)
	}
	for _, p := range policies {
		if _, err := im.Budgets.SetPolicy(im.tx, budget.PolicyDraft{
			CompanyID: im.tx.Company, Scope: scope, ScopeID: id, Metric: p.Metric, Window: p.Window, Amount: p.Amount,
			WarnPercent: p.WarnPercent, Hard: p.Hard, Notify: p.Notify, Active: p.Active,
		}); err != nil {
			return err
		}
	}
	return nil
}

func (im *importer) finish() error {
	c, tx := im.p.Company, im.tx
	var required struct{ Secrets []string }
	c.Value("requirements", &required)
	unbound := withoutDefaults(c.Inputs.Env)
	for _, key := range required.Secrets {
		unbound[key] = pack.Input{Requirement: "required"}
	}
	for _, n := range im.out.Needs {
		delete(unbound, n.Key)
	}
	if _, err := im.resolveInputs(c.Path, pack.Need{}, unbound); err != nil {
		return err
	}
	for _, key := range slices.Concat(sortedKeys(im.req.Values), sortedKeys(im.req.Secrets)) {
		if !im.used[key] {
			im.addNote(pack.NoteOmission, c.Path, "nothing asks for %.80q, so its value is not used", key)
		}
	}
	if c.Extra["license"] == nil {
		im.addNote(pack.NoteLicense, c.Path, "%s", describeLicense(""))
	}
	if err := im.saveProvenance(tx, im.provenance); err != nil || im.req.Preview {
		return err
	}
	last := completion{Summary: importSummary{
		Package: c.Slug, Agents: len(im.out.Agents), Skills: len(im.out.Skills), Projects: len(im.out.Projects), Tasks: len(im.p.Tasks),
	}}
	if !im.isNewCompany {
		return im.bulk.finishExisting.Apply(tx, struct{}{}, []completion{last})
	}
	last.Supervision = &company.Supervision{SuperviseHires: c.SuperviseHires, SuperviseDelegation: c.SuperviseDelegation, SuperviseCompletion: c.SuperviseCompletion}
	return im.bulk.finishNew.Apply(tx, struct{}{}, []completion{last})
}
