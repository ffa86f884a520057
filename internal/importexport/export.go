package importexport

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/agent/skill"
	"github.com/paperclip/paperclip/budget"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/company/pack"
	"github.com/paperclip/paperclip/company/secret"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/internal/mask"
)

// minMaskedLength is the length from which a secret is masked in text. A shorter one may be a word.
const minMaskedLength = 8

// exporter is one export.
type exporter struct {
	Engine
	records
	tx         *kernel.Tx
	p          *pack.Package
	provenance provenance
	snapshot   issueSnapshot
	// slugs is keyed by id, and by an issue's identifier. usedSlugs has each slug, prefixed with its kind.
	slugs     map[string]string
	usedSlugs map[string]bool
	accounts  map[budget.AccountID]budget.Account
	// secretValues are values that no file may hold.
	secretValues []string
}

// Export returns a company as a package, as it is in one transaction.
func (e Engine) Export(ctx context.Context, id core.CompanyID, s pack.Selection) (none pack.ExportResult, _ error) {
	ex := &exporter{Engine: e, p: pack.New(), slugs: map[string]string{}, usedSlugs: map[string]bool{}}
	err := e.Kernel.AuthorizeQuery(ctx, id, kernel.AccessAdmin, s)
	if err == nil {
		ex.snapshot, err = e.readIssueSnapshot(ctx, id)
	}
	if err != nil {
		return none, err
	}
	grants, err := kernel.Write(ctx, e.Kernel, id, kernel.AccessAdmin, s, ex.readAll)
	if err != nil {
		return none, err
	}
	for _, g := range grants { // outside the lock, since a vault may be slow
		value, err := secret.NewOpener(e.Secrets).Open(ctx, g)
		ex.secretValues = append(ex.secretValues, value)
		if err != nil {
			ex.noteOmission(pack.CompanyFile, "the search for copies of the secret %q, which could not be opened", g.Secret.Name)
		}
	}
	var masker mask.Masker
	for _, value := range ex.secretValues {
		if len(value) >= minMaskedLength {
			masker = masker.Secret(value)
		}
	}
	for _, refs := range []*pack.Slugs{&s.Agents, &s.Skills, &s.Projects, &s.Issues, &s.ProjectIssues} {
		*refs = slices.Clone(*refs)
		for i, ref := range *refs {
			(*refs)[i] = cmp.Or(ex.slugs[ref], ref)
		}
	}
	if err := ex.p.Select(s); err != nil {
		return none, err
	}
	files, err := ex.p.Files(func(text string) string {
		masked := masker.String(text)
		if masked != text {
			ex.noteOmission(pack.CompanyFile, "a secret's value that was in the text; look for %s", mask.Hidden)
		}
		return masked
	})
	if err != nil {
		return none, err
	}
	return pack.ExportResult{Slug: ex.p.Company.Slug, Files: files, Notes: ex.p.Notes.List()}, nil
}

func (ex *exporter) noteOmission(file, format string, args ...any) {
	ex.p.Notes.Add(pack.NoteOmission, file, "left out: "+format, args...)
}

// assignSlug gives a record its slug: the one that it was imported with, if that is free.
func (ex *exporter) assignSlug(kind string, id fmt.Stringer, name string) string {
	slug := pack.FreeSlug(cmp.Or(ex.provenance.origins[id.String()].Slug, name), func(s string) bool { return ex.usedSlugs[kind+s] })
	ex.slugs[id.String()], ex.usedSlugs[kind+slug] = slug, true
	return slug
}

func (ex *exporter) slug(id fmt.Stringer) string { return ex.slugs[id.String()] }

// readAll fills the package, and returns the company's secrets.
func (ex *exporter) readAll(tx *kernel.Tx) (_ []secret.Grant, err error) {
	ex.tx = tx
	if ex.records, err = ex.loadRecords(tx); err != nil {
		return nil, err
	}
	if ex.provenance, err = ex.loadProvenance(tx); err != nil {
		return nil, err
	}
	scopes := []budget.AccountID{budget.AccountID(tx.Company)}
	for _, a := range ex.agents {
		ex.assignSlug("agent", a.ID, a.Name)
		scopes = append(scopes, budget.AccountID(a.ID))
	}
	for _, pr := range ex.projects {
		ex.assignSlug("project", pr.ID, pr.Name)
		scopes = append(scopes, budget.AccountID(pr.ID))
	}
	for _, g := range ex.goals {
		ex.assignSlug("goal", g.ID, g.Title)
	}
	if ex.accounts, err = ex.Budgets.Accounts(tx, tx.Company, scopes...); err != nil {
		return nil, err
	}
	for _, step := range []func() error{ex.readCompany, ex.readAgents, ex.readSkills, ex.readProjects, ex.readIssues, ex.readRoutines} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	all := map[string]adapter.EnvValue{}
	for _, s := range ex.secrets {
		all[s.Name] = adapter.EnvValue{Secret: s.ID}
	}
	return secret.Grants(tx, ex.Store, "secrets", all)
}

func (ex *exporter) exportBudgets(id budget.AccountID) (b pack.Budgets) {
	for _, p := range ex.accounts[id].Policies {
		out := pack.Policy{
			Metric: p.Metric, Window: p.Window, Amount: p.Amount,
			WarnPercent: nilIfDefault(p.WarnPercent, 80), Hard: nilIfDefault(p.Hard, true), Notify: nilIfDefault(p.Notify, true), Active: nilIfDefault(p.Active, true),
		}
		if out == (pack.Policy{Metric: budget.Cents, Window: budget.Month, Amount: p.Amount}) {
			b.Monthly = core.Money(p.Amount) * core.Cent
		} else {
			b.Policies = append(b.Policies, out)
		}
	}
	return b
}

func (ex *exporter) readCompany() error {
	co, err := ex.Companies.Get(ex.tx, ex.tx.Company)
	from := ex.provenance.origins[co.ID.String()]
	c := pack.Company{
		Path: pack.CompanyFile, Body: from.Text, Extra: from.Extra,
		Name: co.Name, Slug: ex.assignSlug("company", co.ID, co.Name), Description: co.Description,
		SuperviseHires: co.SuperviseHires, SuperviseDelegation: co.SuperviseDelegation, SuperviseCompletion: co.SuperviseCompletion,
		MaxRuns: co.MaxRuns, DigestTime: zeroIfDefault(co.DigestTime, "08:00"), Timezone: zeroIfDefault(co.Timezone, "UTC"),
		Budgets: ex.exportBudgets(budget.AccountID(co.ID)), Inputs: pack.Inputs{Env: from.Inputs},
	}
	prices := ex.accounts[budget.AccountID(co.ID)].Prices
	for _, model := range sortedKeys(prices) {
		c.Prices = append(c.Prices, budget.ModelPrice{Model: model, Price: prices[model]})
	}
	for _, g := range ex.goals {
		if g.Level == company.CompanyLevel && g.ParentID.IsZero() {
			c.Goals = append(c.Goals, g.Title)
		}
		ex.p.Goals[ex.slug(g.ID)] = &pack.Goal{
			Title: g.Title, Description: g.Description, Level: zeroIfDefault(g.Level, company.CompanyLevel), Status: zeroIfDefault(g.Status, company.GoalActive),
			Parent: ex.slug(g.ParentID), Owner: ex.slug(g.OwnerID),
		}
	}
	for _, l := range ex.labels {
		ex.slugs[l.ID.String()], ex.p.Labels = l.Name, append(ex.p.Labels, pack.Label{Name: l.Name, Color: l.Color})
	}
	ex.p.Company, ex.p.Other = c, ex.provenance.files
	ex.noteOmission(pack.CompanyFile, "secrets, keys, board members, pauses, terminated and unapproved agents, memory, runs, costs, approvals and activity")
	return err
}

func (ex *exporter) readAgents() error {
	for _, stored := range ex.agents {
		a, err := ex.Agents.Get(ex.tx, stored.ID)
		if err != nil {
			return err
		}
		from, file := ex.provenance.origins[a.ID.String()], pack.PathOf[pack.Agent](ex.slug(a.ID))
		common, _, _ := adapter.Split(stored.AdapterConfig) // it was checked when it was stored
		out := &pack.Agent{
			Path: file, Body: a.Instructions, Extra: from.Extra, Files: a.Files,
			Name: a.Name, Title: a.Title, ReportsTo: ex.slug(a.ReportsTo), Skills: a.Skills, Role: a.Role, Icon: a.Icon, Capabilities: a.Capabilities,
			Adapter: pack.Adapter{Type: a.AdapterType, Config: ex.exportConfig(file, a.AdapterConfig)},
			Runtime: ex.exportRuntime(file, a.Runtime, from), Metadata: core.OrNil(a.Metadata),
			Permissions: agent.PermissionsPatch{
				CanCreateAgents: nilIfDefault(a.Permissions.CanCreateAgents, true), CanCreateSkills: nilIfDefault(a.Permissions.CanCreateSkills, true),
				CanAssignTasks: nilIfDefault(a.Permissions.CanAssignTasks, true),
			},
			Budgets: ex.exportBudgets(budget.AccountID(a.ID)), Inputs: ex.exportInputs(file, common.Env, from.Inputs),
		}
		if out.ReportsTo != "" { // a root without a role would be made the CEO
			out.Role = zeroIfDefault(a.Role, agent.General)
		}
		if f := a.Fallback; f != nil {
			out.Fallback = &pack.Adapter{Type: f.AdapterType, Provider: f.Provider, Config: ex.exportConfig(file, f.AdapterConfig)}
			own, _, _ := adapter.Split(stored.Fallback.AdapterConfig)
			ex.exportInputs(file, own.Env, nil)
		}
		ex.p.Agents[ex.slug(a.ID)] = out
	}
	return nil
}

func (ex *exporter) exportRuntime(file string, r agent.Runtime, from origin) agent.RuntimePatch {
	h := r.Heartbeat
	out := agent.HeartbeatPatch{
		Enabled: nilIfZero(h.Enabled || from.Interval), IntervalSec: nilIfZero(h.IntervalSec), Payload: core.OrNil(h.Payload), Schedules: from.Schedules,
		LookForWork: nilIfZero(h.LookForWork), WakeOnDemand: nilIfDefault(h.WakeOnDemand, true), MaxConcurrentRuns: nilIfDefault(h.MaxConcurrentRuns, 1),
		MaxRunCost: nilIfZero(h.MaxRunCost),
		Rotation: agent.RotationPatch{
			Enabled: nilIfDefault(h.Rotation.Enabled, true), MaxRuns: nilIfDefault(h.Rotation.MaxRuns, 200),
			MaxAgeHours: nilIfDefault(h.Rotation.MaxAgeHours, 72), MaxTokens: nilIfDefault(h.Rotation.MaxTokens, agent.AutoTokens),
		},
	}
	if len(h.Schedules) > 0 {
		out.Schedules = &h.Schedules
	}
	watches := slices.DeleteFunc(slices.Clone(h.WakeOn), func(w agent.Watch) bool { return !w.ProjectID.IsZero() })
	if len(watches) > 0 {
		out.WakeOn = &watches
	}
	if len(watches) < len(h.WakeOn) {
		ex.noteOmission(file, "a wakeOn that names a project")
	}
	return agent.RuntimePatch{Heartbeat: out, Provider: nilIfZero(r.Provider), Context: nilIfDefault(r.Context, agent.Thin)}
}

func (ex *exporter) readSkills() error {
	all, err := ex.Skills.List(ex.tx, ex.tx.Company)
	for _, sk := range all {
		file := pack.PathOf[pack.Skill](sk.Name)
		if sk.BuiltIn {
			if !sk.UpdatedAt.IsZero() {
				ex.noteOmission(file, "the settings of a built-in skill")
			}
			continue
		}
		out := &pack.Skill{Path: file, Title: sk.Title, License: sk.License, Sources: sk.Sources, Pointer: &sk.Pointer, Metadata: core.OrNil(sk.Metadata)}
		if out.Files, err = ex.Skills.Files(ex.tx, ex.tx.Company, sk.Name); err != nil {
			return err
		}
		if a := sk.Audience; a.Everyone || len(a.Roles)+len(a.Labels) > 0 {
			out.Audience = &a
		}
		out.Sources = slices.DeleteFunc(slices.Clone(out.Sources), func(s skill.Source) bool { return machinePath.MatchString(s.Path) })
		if len(out.Sources) < len(sk.Sources) {
			ex.noteOmission(file, "a source on this machine")
		}
		for _, s := range out.Sources {
			if !sk.Pointer {
				ex.p.Notes.Add(pack.NoteLicense, file, "holds text from %s: %s", cmp.Or(s.Repo, s.URL, s.Kind), describeLicense(cmp.Or(s.License, sk.License)))
			}
		}
		ex.slugs[sk.ID.String()], ex.p.Skills[sk.Name] = sk.Name, out
	}
	return err
}
