package pack

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"github.com/paperclip/paperclip/agent/skill"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/relpath"
	"github.com/paperclip/paperclip/internal/text"
)

// Slug returns a name as a package's directories have it: in lower case, without the accents of
// Latin letters, and in at most 64 bytes.
func Slug(name string) string {
	var latin bool
	bare := strings.Map(func(r rune) rune {
		if !unicode.IsMark(r) {
			latin = unicode.Is(unicode.Latin, r)
		} else if latin {
			return -1
		}
		return r
	}, norm.NFD.String(name))
	slug := strings.TrimRight(text.HeadBytes(text.Slug(norm.NFC.String(bare), "unnamed"), 64), "-")
	if len(slug) <= 5 && relpath.Check(slug) != nil { // such as aux
		slug += "-1"
	}
	return slug
}

// FreeSlug returns the slug of a name, with a number after it if it is taken.
func FreeSlug(name string, taken func(string) bool) string {
	slug := Slug(name)
	stem := text.HeadBytes(slug, 58)
	for n := 2; taken(slug); n++ {
		slug = Slug(fmt.Sprint(stem, "-", n))
	}
	return slug
}

var fullHash = regexp.MustCompile(`^(?i)([0-9a-f]{40}|[0-9a-f]{64})$`)

// Pinned reports whether a source has a full commit id or a SHA-256.
func Pinned(s skill.Source) bool {
	return fullHash.MatchString(s.Commit) || fullHash.MatchString(s.SHA256)
}

// parseReference returns the slug in a reference, which may also be a name or a path.
func parseReference(ref string) string {
	ref = cleanPath(ref)
	if strings.EqualFold(path.Ext(ref), ".md") {
		ref = path.Dir(ref)
	}
	return Slug(path.Base(ref))
}

// visitReferences calls visit for every reference. at is the address of the field that holds it.
func (p *Package) visitReferences(visit func(kind, file string, at any, ref *string)) {
	one := func(kind, file string, ref *string) { visit(kind, file, ref, ref) }
	many := func(kind, file string, refs *[]string) {
		for i := range *refs {
			visit(kind, file, refs, &(*refs)[i])
		}
		*refs = slices.DeleteFunc(*refs, func(ref string) bool { return ref == "" })
	}
	for _, a := range p.Agents {
		one("agent", a.Path, &a.ReportsTo)
	}
	for _, g := range p.Goals {
		one("goal", SettingsFile, &g.Parent)
		one("agent", SettingsFile, &g.Owner)
	}
	for _, pr := range p.Projects {
		one("agent", pr.Path, &pr.Owner)
		one("agent", pr.Path, &pr.Lead)
		many("goal", pr.Path, &pr.Goals)
	}
	for _, t := range p.Tasks {
		one("agent", t.Path, &t.Assignee)
		one("project", t.Path, &t.Project)
		one("goal", t.Path, &t.Goal)
		one("task", t.Path, &t.Parent)
		many("task", t.Path, &t.BlockedBy)
		for i := range t.Stages {
			many("agent", t.Path, &t.Stages[i].Agents)
		}
	}
}

func (p *Package) has(kind, slug string) bool {
	switch kind {
	case "agent":
		return p.Agents[slug] != nil
	case "project":
		return p.Projects[slug] != nil
	case "goal":
		return p.Goals[slug] != nil
	}
	return p.Tasks[slug] != nil && !p.Tasks[slug].Recurring
}

// resolveReferences fills in names, and makes each reference a slug.
func (p parser) resolveReferences() error {
	aliases := map[[2]string][]string{} // by kind and the slug of a name or a directory
	alias := func(kind, slug, name, file string) {
		for _, other := range slices.Compact([]string{Slug(name), parseReference(file)}) {
			aliases[[2]string{kind, other}] = append(aliases[[2]string{kind, other}], slug)
		}
	}
	for slug, sk := range p.Skills {
		alias("skill", slug, slug, sk.Path)
	}
	for slug, a := range p.Agents {
		a.Name = cmp.Or(a.Name, a.Title, slug)
		alias("agent", slug, a.Name, a.Path)
		var names []string
		for ref := range strings.SplitSeq(strings.Join(a.Skills, ","), ",") {
			if name := parseReference(ref); strings.TrimSpace(ref) != "" {
				if found := aliases[[2]string{"skill", name}]; p.Skills[name] == nil && len(found) == 1 {
					name = found[0]
				}
				names = append(names, name)
			}
		}
		a.Skills = names
	}
	for slug, pr := range p.Projects {
		pr.Name = cmp.Or(pr.Name, slug)
		alias("project", slug, pr.Name, pr.Path)
	}
	for slug, t := range p.Tasks {
		t.Name = cmp.Or(t.Name, slug)
	}
	titles := map[string]bool{}
	for _, g := range p.Goals {
		titles[g.Title] = true
	}
	for _, title := range p.Company.Goals {
		if title != "" && !titles[title] {
			titles[title], p.Goals[FreeSlug(title, func(s string) bool { return p.has("goal", s) })] = true, &Goal{Title: title}
		}
	}
	var problems []string
	p.visitReferences(func(kind, file string, at any, ref *string) {
		slug := parseReference(*ref)
		switch found := aliases[[2]string{kind, slug}]; {
		case *ref == "":
		case p.has(kind, slug):
			*ref = slug
		case len(found) == 1:
			*ref = found[0]
		case slug == "null" || slug == "none":
			*ref = ""
		default:
			problems = append(problems, fmt.Sprintf("%s: the package has no %s with the slug %.80q", cmp.Or(p.positions[at], file), kind, *ref))
		}
	})
	if len(problems) > 0 {
		return errInvalidPackage("%s", slices.Min(problems))
	}
	if err := checkAcyclic(p, "agent", p.Agents, func(a *Agent) *string { return &a.ReportsTo }); err != nil {
		return err
	}
	if err := checkAcyclic(p, "goal", p.Goals, func(g *Goal) *string { return &g.Parent }); err != nil {
		return err
	}
	return checkAcyclic(p, "task", p.Tasks, func(t *Task) *string { return &t.Parent })
}

func checkAcyclic[T any](p parser, kind string, entities map[string]*T, above func(*T) *string) error {
	walk := map[string]string{} // from where each was first reached
	for _, start := range slices.Sorted(maps.Keys(entities)) {
		slug := start
		for ; slug != "" && walk[slug] == ""; slug = *above(entities[slug]) {
			walk[slug] = start
		}
		if walk[slug] == start {
			return errInvalidPackage("%s: the %s %q would be above itself", p.positions[above(entities[slug])], kind, slug)
		}
	}
	return nil
}

// Select leaves only what s selects, and clears the references to the rest.
func (p *Package) Select(s Selection) error {
	paths := map[string]bool{}
	for _, file := range s.Paths {
		paths[cleanPath(file)] = true
	}
	isSelected := func(part *bool, file string) bool { return (part == nil || *part) && (len(paths) == 0 || paths[file]) }
	for _, ref := range s.ProjectIssues {
		if p.Projects[Slug(ref)] == nil {
			return core.Invalid("projectIssues", "names %.80q, which is not in the package", ref)
		}
		for slug, t := range p.Tasks {
			if t.Project == Slug(ref) {
				s.Issues = append(slices.Clip(s.Issues), slug)
			}
		}
	}
	if len(s.Issues) == 0 && len(s.ProjectIssues) > 0 {
		clear(p.Tasks)
	}
	// Naming entities of a kind includes that kind.
	if err := retainSelected("agents", p.Agents, s.Agents, func(a *Agent) bool { return isSelected(s.Include.Agents, a.Path) }); err != nil {
		return err
	}
	if err := retainSelected("skills", p.Skills, s.Skills, func(sk *Skill) bool { return isSelected(s.Include.Skills, sk.Path) }); err != nil {
		return err
	}
	if err := retainSelected("projects", p.Projects, s.Projects, func(pr *Project) bool { return isSelected(s.Include.Projects, pr.Path) }); err != nil {
		return err
	}
	if err := retainSelected("issues", p.Tasks, s.Issues, func(t *Task) bool { return isSelected(s.Include.Issues, t.Path) }); err != nil {
		return err
	}
	if c := p.Company; !isSelected(s.Include.Company, c.Path) {
		p.Company, p.Labels = Company{Path: c.Path, Name: c.Name, Slug: c.Slug}, nil
		clear(p.Goals)
		clear(p.Other)
	}
	p.visitReferences(func(kind, file string, _ any, ref *string) {
		if *ref != "" && !p.has(kind, *ref) {
			p.Notes.Add(NoteOmission, file, "the %s %s is left out, and so is the reference to it", kind, *ref)
			*ref = ""
		}
	})
	return nil
}

func retainSelected[T any](field string, entities map[string]*T, named Slugs, isSelected func(*T) bool) error {
	chosen := map[string]bool{}
	for _, ref := range named {
		chosen[parseReference(ref)] = true
		if entities[parseReference(ref)] == nil {
			return core.Invalid(field, "names %.80q, which is not in the package", ref)
		}
	}
	maps.DeleteFunc(entities, func(slug string, entity *T) bool { return !chosen[slug] && (len(named) > 0 || !isSelected(entity)) })
	return nil
}

// Value decodes a key of the extra front matter, and reports whether it could.
func (d Document) Value(key string, into any) bool { return json.Unmarshal(d.Extra[key], into) == nil }
