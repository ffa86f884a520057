package pack

import (
	"cmp"
	"encoding/json"
	"path"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/agent/skill"
	"github.com/paperclip/paperclip/internal/frontmatter"
)

const (
	companySchema  = "agentcompanies/v1"
	settingsSchema = "paperclip/v1"
	projectFile    = "PROJECT.md"
	taskFile       = "TASK.md"
	teamFile       = "TEAM.md"
)

type parser struct {
	*Package
	files     Files
	positions map[any]string
}

// Parse reads a package. It finds agents, skills, projects and tasks by their files' names,
// at any depth and in any letter case. All references in the result resolve, but for agents' skills.
func Parse(files Files) (*Package, error) {
	files, err := files.trimRoot()
	if err != nil {
		return nil, err
	}
	p := parser{New(), files, map[any]string{}}
	paths := files.Paths()
	// Outer directories come first, so that an example inside a skill stays one of its files.
	slices.SortStableFunc(paths, func(a, b string) int { return strings.Count(a, "/") - strings.Count(b, "/") })
	owners, projects := map[string]any{}, map[string]string{}
	var rest []string
	var settings string
	for _, name := range paths {
		dir, base := path.Dir(name), path.Base(name)
		is := func(file string) bool { return strings.EqualFold(base, file) }
		_, inSkill := findNearest(owners, dir).(*Skill)
		switch {
		case dir == "." && is(CompanyFile):
			err = p.parseCompany(name)
		case dir == "." && (is(SettingsFile) || is(".paperclip.yml")):
			if settings != "" {
				err = errInvalidPackage("%s and %s cannot both be in a package", settings, name)
			}
			settings = name
		case dir == "." || inSkill:
			rest = append(rest, name)
		case is(skill.EntryFile):
			owners[dir], err = p.parseSkill(name)
		case is(agent.EntryFile):
			a := &Agent{}
			owners[dir] = a
			_, err = addDocument(p, p.Agents, name, a, &a.Document)
		case is(projectFile):
			pr := &Project{}
			projects[dir], err = addDocument(p, p.Projects, name, pr, &pr.Document)
		case is(taskFile):
			err = p.parseTask(name, findNearest(projects, dir))
		default:
			rest = append(rest, name)
		}
		if err != nil {
			return nil, err
		}
	}
	for _, name := range rest {
		if err := p.attachFile(name, findNearest(owners, path.Dir(name))); err != nil {
			return nil, err
		}
	}
	if err := p.parseSettings(settings); err != nil {
		return nil, err
	}
	if err := p.resolveReferences(); err != nil {
		return nil, err
	}
	return p.Package, nil
}

// New returns an empty package.
func New() *Package {
	return &Package{
		Agents: map[string]*Agent{}, Skills: map[string]*Skill{}, Projects: map[string]*Project{},
		Tasks: map[string]*Task{}, Goals: map[string]*Goal{}, Other: Files{},
	}
}

// findNearest returns the entry of dir, or of the closest directory above it.
func findNearest[T any](byDir map[string]T, dir string) (none T) {
	for ; dir != "."; dir = path.Dir(dir) {
		if v, ok := byDir[dir]; ok {
			return v
		}
	}
	return none
}

func (p parser) newDecoder(name string) decoder { return decoder{name, &p.Notes, p.positions} }

// parseDocument reads a Markdown file's front matter into a struct.
func (p parser) parseDocument(name, content string, into any) (Document, error) {
	doc, err := frontmatter.Parse(content)
	var head yaml.Node
	if err == nil {
		err = doc.Decode(&head)
	}
	if err != nil {
		return Document{}, errInvalidPackage("%s: %v", name, err)
	}
	d, out := p.newDecoder(name), Document{name, trimBody(doc.Body), map[string]json.RawMessage{}}
	if err := d.expandAliases(&head, 0, new(len(content)+maxGrowth)); err != nil {
		return out, err
	}
	return out, d.decodeObject("the front matter", &head, reflect.ValueOf(into).Elem(), out.Extra)
}

var blankStart = regexp.MustCompile(`\A\s*\n`)

// trimBody removes the blank lines around a text, and keeps the indent of its first.
func trimBody(body string) string {
	return strings.TrimRight(body[len(blankStart.FindString(body)):], " \t\n")
}

// takeExtra removes a key from the extra front matter, and returns its value.
func (d Document) takeExtra(key string) (value json.RawMessage) {
	for k, v := range d.Extra {
		if normalizeKey(k) == key {
			value = v
			delete(d.Extra, k)
		}
	}
	return value
}

// takeExtraText is take for a key that holds text.
func (d Document) takeExtraText(key string) (s string) {
	if raw := d.takeExtra(key); json.Unmarshal(raw, &s) != nil {
		return string(raw)
	}
	return strings.TrimSpace(s)
}

// addDocument reads an entity and files it under its slug, which is its directory's name by default.
func addDocument[T any](p parser, all map[string]*T, name string, entity *T, doc *Document) (slug string, err error) {
	if *doc, err = p.parseDocument(name, p.files[name].Content, entity); err != nil {
		return "", err
	}
	doc.takeExtra("kind")
	doc.takeExtra("schema")
	slug = Slug(cmp.Or(doc.takeExtraText("slug"), path.Base(path.Dir(name))))
	if t, ok := any(entity).(*Task); ok && all[slug] != nil { // each project may have its own "setup"
		slug = Slug(path.Dir(t.Path))
	}
	if all[slug] != nil {
		return "", errInvalidPackage("%s: another of its kind has the slug %q", name, slug)
	}
	all[slug] = entity
	return slug, nil
}

func (p parser) parseCompany(name string) (err error) {
	c := &p.Company
	if c.Document, err = p.parseDocument(name, p.files[name].Content, c); err != nil {
		return err
	}
	c.takeExtra("kind")
	if c.Schema != "" && !strings.HasPrefix(strings.ToLower(c.Schema), companySchema) {
		return errInvalidPackage("%s: the schema must be %s, not %.80q", p.positions[&c.Schema], companySchema, c.Schema)
	}
	c.Name = cmp.Or(c.Name, c.Slug)
	if c.Name == "" {
		return errInvalidPackage("%s: line 1: the front matter needs a name", name)
	}
	c.Slug = Slug(cmp.Or(c.Slug, c.Name))
	return nil
}

func (p parser) parseTask(name, project string) error {
	t := &Task{Project: project}
	if _, err := addDocument(p, p.Tasks, name, t, &t.Document); err != nil {
		return err
	}
	t.Name = cmp.Or(t.Name, t.takeExtraText("title"))
	if t.Body == "" {
		t.Body = t.takeExtraText("description")
	}
	return t.readSchedule()
}

// parseSkillMetadata returns what a SKILL.md says of its skill, and the skill's name if it has one.
func (p parser) parseSkillMetadata(name, content string) (*Skill, string, error) {
	var head struct {
		Name     string `json:"name" pack:"head"`
		Slug     string `json:"slug" pack:"head"`
		License  string `json:"license" pack:"head"`
		Metadata struct {
			Sources []skill.Source `json:"sources"`
		} `json:"metadata" pack:"head"`
		Sources []skill.Source `json:"sources" pack:"head"`
	}
	p.Package = &Package{} // SKILL.md is kept whole, so none of it is an omission
	_, err := p.parseDocument(name, content, &head)
	sk := &Skill{Path: name, Title: head.Name, License: head.License, Sources: append(head.Metadata.Sources, head.Sources...)}
	sk.Pointer = new(slices.ContainsFunc(sk.Sources, func(s skill.Source) bool { return strings.EqualFold(s.Usage, "referenced") && Pinned(s) }))
	return sk, cmp.Or(head.Slug, head.Name), err
}

func (p parser) parseSkill(name string) (*Skill, error) {
	sk, given, err := p.parseSkillMetadata(name, p.files[name].Content)
	if err != nil {
		return nil, err
	}
	slug := Slug(cmp.Or(given, path.Base(path.Dir(name))))
	if other := p.Skills[slug]; other != nil {
		return nil, errInvalidPackage("%s and %s are both the skill %q", other.Path, name, slug)
	}
	sk.Files, p.Skills[slug] = []skill.File{{Path: skill.EntryFile, Content: p.files[name].Content}}, sk
	return sk, nil
}

// attachFile gives a file to the agent or skill in whose directory it is.
func (p parser) attachFile(name string, owner any) error {
	f := p.files[name]
	switch o := owner.(type) {
	case *Skill:
		o.Files = append(o.Files, skill.File{Path: name[len(path.Dir(o.Path))+1:], Content: f.Content, Executable: f.Executable})
		return nil
	case *Agent:
		if isText(f.Content) {
			content := strings.ReplaceAll(strings.TrimPrefix(f.Content, "\ufeff"), "\r\n", "\n")
			o.Files = append(o.Files, agent.File{Path: name[len(path.Dir(o.Path))+1:], Content: content})
			return nil
		}
		if strings.EqualFold(path.Ext(name), ".md") {
			return errInvalidPackage("%s: the text is not UTF-8; save the file in that encoding", name)
		}
	}
	p.Other[name] = f
	if !strings.EqualFold(path.Base(name), teamFile) {
		return nil
	}
	var team struct {
		Manager  string   `json:"manager" pack:"head"`
		Includes []string `json:"includes" pack:"head"`
	}
	_, err := p.parseDocument(name, f.Content, &team)
	for _, ref := range append(team.Includes, team.Manager) {
		if _, ok := p.files[path.Join(path.Dir(name), cleanPath(ref))]; !ok && strings.Contains(ref, "/") {
			p.Notes.Add(NoteOmission, name, "the team names %.200q, which is not in the package", ref)
		}
	}
	return err
}
