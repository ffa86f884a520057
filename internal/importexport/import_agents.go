package importexport

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/agent/skill"
	"github.com/paperclip/paperclip/budget"
	"github.com/paperclip/paperclip/company/approval"
	"github.com/paperclip/paperclip/company/pack"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/text"
)

func (im *importer) addSkills() error {
	library, err := im.Skills.List(im.tx, im.tx.Company)
	if err != nil {
		return err
	}
	existing := map[string]skill.Skill{}
	for _, sk := range library {
		existing[sk.Name], im.skills[sk.Name] = sk, sk.Name
	}
	for _, slug := range sortedKeys(im.p.Skills) {
		sk := im.p.Skills[slug]
		old, taken := existing[slug]
		pointer := *sk.Pointer && (len(sk.Files) == 1 || old.Pointer)
		action, reason := im.resolveCollision(taken)
		switch {
		case old.BuiltIn && pointer:
			action, reason = pack.Skipped, "it only points at a skill that is built in here"
		case old.BuiltIn && (im.isNewCompany || action == pack.Updated):
			action, reason = pack.Created, "it takes the place of the built-in skill"
		case taken && action == pack.Created:
			old.Name = pack.FreeSlug(slug, func(s string) bool { return existing[s].Name != "" || im.p.Skills[s] != nil })
		}
		now := old
		switch action {
		case pack.Created:
			now, err = im.Skills.Create(im.tx, skill.Draft{
				CompanyID: im.tx.Company, Name: cmp.Or(old.Name, slug), Title: sk.Title, License: sk.License, Files: sk.Files,
				Metadata: sk.Metadata, Sources: sk.Sources, Pointer: pointer, Audience: sk.Audience,
			})
		case pack.Updated:
			patch := skill.Patch{Title: nilIfZero(sk.Title), License: &sk.License, Put: sk.Files, Metadata: sk.Metadata, Sources: &sk.Sources, Pointer: &pointer, Audience: sk.Audience}
			for _, e := range old.Inventory {
				patch.Remove = append(patch.Remove, e.Path)
			}
			now, err = im.Skills.Update(im.tx, im.tx.Company, slug, patch)
		}
		if err != nil {
			return prefixWithFile(sk.Path, err)
		}
		existing[now.Name], im.skills[slug] = now, now.Name
		if action != pack.Skipped {
			im.addSkillNotes(sk, pointer)
		}
		im.out.Skills = append(im.out.Skills, im.newOutcome(slug, sk.Path, now.Name, now.ID, action, reason))
	}
	return nil
}

func (im *importer) addSkillNotes(sk *pack.Skill, pointer bool) {
	for _, s := range sk.Sources {
		im.addNote(pack.NoteLicense, sk.Path, "%s: %s", cmp.Or(s.Repo, s.URL, s.Kind), describeLicense(cmp.Or(s.License, sk.License)))
		if pointer {
			im.addNote(pack.NotePointer, sk.Path, "the text is in %s at %s; no agent gets it until it is fetched", cmp.Or(s.Repo, s.URL), cmp.Or(s.Commit, s.SHA256))
		} else if s.Usage == "referenced" && !pack.Pinned(s) {
			im.addNote(pack.NotePointer, sk.Path, "%s is not pinned by a commit or a sha256, so only the package's own text is used", cmp.Or(s.Repo, s.URL))
		}
	}
	if len(sk.Sources) == 0 && sk.License != "" {
		im.addNote(pack.NoteLicense, sk.Path, "%s", describeLicense(sk.License))
	}
	if sk.Audience != nil {
		im.addNote(pack.NoteGrant, sk.Path, "has the audience %s", adapter.JSON(sk.Audience))
	}
	for _, f := range sk.Files {
		script := slices.Contains([]string{".sh", ".py", ".js", ".mjs", ".ts", ".rb", ".ps1", ".bat", ".cmd", ".exe"}, strings.ToLower(path.Ext(f.Path)))
		if script || f.Executable || strings.HasPrefix(f.Content, "#!") || strings.HasPrefix(f.Path, "scripts/") {
			im.addNote(pack.NoteExecutable, path.Join(path.Dir(sk.Path), f.Path), "a skill has a script that agents may run")
		}
	}
}

// chooseRoles makes the root the CEO if nobody is, and drops roles that the engine lacks.
func (im *importer) chooseRoles() {
	var roots []string
	hasCEO := slices.ContainsFunc(im.before.agents, func(a agent.Agent) bool { return a.Role == agent.CEO })
	for slug, a := range im.p.Agents {
		if core.Validate(agent.Patch{Role: nilIfZero(a.Role)}) != nil {
			im.addNote(pack.NoteOmission, a.Path, "the role %.80q is not one that this engine has", a.Role)
			a.Role = ""
		}
		if a.Role == agent.CEO {
			hasCEO = true
			im.addNote(pack.NoteGrant, a.Path, "is a CEO, who may change any issue")
		}
		if a.ReportsTo == "" {
			roots = append(roots, slug)
		}
	}
	if slices.Contains(roots, "ceo") {
		roots = []string{"ceo"}
	}
	if !hasCEO && len(roots) == 1 && im.p.Agents[roots[0]].Role == "" {
		im.p.Agents[roots[0]].Role = agent.CEO
		im.addNote(pack.NoteDefault, im.p.Agents[roots[0]].Path, "reports to nobody, and is made the CEO")
	}
}

func (im *importer) addAgents() error {
	im.chooseRoles()
	existing := map[string]agent.Agent{}
	for _, a := range im.before.agents {
		existing[a.URLKey] = a
	}
	return visitParentsFirst(im.p.Agents, sortedKeys(im.p.Agents), func(a *pack.Agent) string { return a.ReportsTo }, func(slug string, a *pack.Agent) (err error) {
		a.Name = cmp.Or(im.req.Names[slug], a.Name)
		key := text.Slug(a.Name, "agent")
		now, taken := existing[key]
		action, reason := im.resolveCollision(taken)
		im.unpaused[slug] = action == pack.Skipped
		if action != pack.Skipped {
			if action == pack.Created {
				now = agent.Agent{}
			}
			delete(existing, key) // a second of that name is another agent
			if now, err = im.putAgent(slug, a, now); err != nil {
				return prefixWithFile(a.Path, err)
			}
		}
		if reason == "" && now.Name != a.Name {
			_, reason = new(importer).resolveCollision(true)
		}
		o := im.newOutcome(slug, a.Path, now.Name, now.ID, action, reason)
		o.AdapterType, im.agents[slug] = now.AdapterType, now.ID
		im.out.Agents = append(im.out.Agents, o)
		return nil
	})
}

// buildAgentDraft converts a package's agent to a draft, and returns the data that has no field in it.
func (im *importer) buildAgentDraft(slug string, a *pack.Agent) (d agent.Draft, from origin, err error) {
	if err := im.chooseAdapter(slug, a); err != nil {
		return d, from, err
	}
	d = agent.Draft{
		CompanyID: im.tx.Company, Name: a.Name, Role: a.Role, Title: a.Title, Icon: a.Icon, ReportsTo: im.agents[a.ReportsTo],
		Capabilities: a.Capabilities, Instructions: a.Body, Files: a.Files, AdapterType: a.Adapter.Type,
		Runtime: a.Runtime, Permissions: a.Permissions, Metadata: a.Metadata, Fallback: &agent.Fallback{},
	}
	config, inputs, err := im.buildAdapterConfig(a.Path, slug, a.Adapter.Config, a.Inputs)
	override, ok := im.req.Adapters[slug]
	if !ok {
		override = im.req.Adapters["*"]
	}
	d.AdapterConfig = config
	if err == nil && core.OrNil(override.Config) != nil {
		d.AdapterConfig, err = adapter.Merge(config, override.Config, false)
	}
	if f := a.Fallback; f != nil && err == nil {
		d.Fallback = &agent.Fallback{AdapterType: f.Type, Provider: f.Provider}
		d.Fallback.AdapterConfig, _, err = im.buildAdapterConfig(a.Path, slug, f.Config, pack.Inputs{})
	}
	for _, name := range a.Skills {
		if im.skills[name] == "" {
			im.addNote(pack.NoteOmission, a.Path, "the skill %s is neither in the package nor in the company", name)
		} else {
			d.Skills = append(d.Skills, im.skills[name])
		}
	}
	from = origin{Slug: slug, Extra: a.Extra, Inputs: withoutDefaults(inputs)}
	if h := &d.Runtime.Heartbeat; !im.req.KeepTimers {
		from.Interval, from.Schedules = h.Enabled != nil && *h.Enabled, h.Schedules
		h.Enabled, h.Schedules = new(false), new([]agent.Schedule)
		if from.Interval || from.Schedules != nil {
			im.addNote(pack.NoteOmission, a.Path, "its timers are off; import with keepTimers to have them")
		}
	}
	return d, from, err
}

// putAgent hires an agent, or gives old its settings.
func (im *importer) putAgent(slug string, a *pack.Agent, old agent.Agent) (agent.Agent, error) {
	d, from, err := im.buildAgentDraft(slug, a)
	if err != nil {
		return old, err
	}
	var out agent.Outcome
	if old.ID.IsZero() {
		if out, err = im.Agents.Hire(im.tx, agent.Hire{Draft: d}); err == nil && out.Approval != nil {
			im.addNote(pack.NoteGrant, a.Path, "the hire is approved in the importer's name")
			_, err = im.Approvals.Approve(im.tx, out.Approval.ID, approval.Decision{Note: "Imported from a package."})
		}
	} else {
		out, err = im.Agents.Update(im.tx, old.ID, agent.Patch{
			Role: nilIfZero(d.Role), Title: &d.Title, Icon: &d.Icon, ReportsTo: nilIfZero(d.ReportsTo), Capabilities: &d.Capabilities,
			Instructions: &d.Instructions, Files: &d.Files, Skills: &d.Skills, AdapterType: &d.AdapterType, AdapterConfig: d.AdapterConfig,
			ReplaceAdapterConfig: true, Runtime: d.Runtime, Fallback: d.Fallback, Permissions: d.Permissions, Metadata: d.Metadata,
		})
	}
	if err == nil && !im.isNewCompany {
		_, err = im.Agents.Pause(im.tx, out.ID)
	}
	if err != nil {
		return old, err
	}
	im.provenance.origins[out.ID.String()] = from
	return out.Agent, im.setBudgets(budget.AgentScope, budget.AccountID(out.ID), a.Budgets)
}
