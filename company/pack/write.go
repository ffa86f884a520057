package pack

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/agent/skill"
	"github.com/paperclip/paperclip/internal/text"
)

// PathOf returns where [Package.Files] puts the agent, skill, project or task with a slug.
func PathOf[T Agent | Skill | Project | Task](slug string) string {
	switch any((*T)(nil)).(type) {
	case *Agent:
		return "agents/" + slug + "/" + agent.EntryFile
	case *Skill:
		return "skills/" + slug + "/" + skill.EntryFile
	case *Project:
		return "projects/" + slug + "/" + projectFile
	}
	return "tasks/" + slug + "/" + taskFile
}

type writer struct {
	files  Files
	redact func(string) string
	notes  *Notes
	err    error
}

// Files writes the package. The same package always gives the same bytes. redact, unless it is
// nil, is applied to all text, and a binary file that it would change is left out.
func (p *Package) Files(redact func(string) string) (Files, error) {
	w := &writer{files: Files{}, redact: redact, notes: &p.Notes}
	if redact == nil {
		w.redact = func(s string) string { return s }
	}
	for name, f := range p.Other {
		w.putFile(name, f)
	}
	c := p.Company
	c.Schema = companySchema
	root := &yaml.Node{Kind: yaml.MappingNode}
	setKey(root, "schema", w.toNode(settingsSchema))
	setKey(root, "company", w.writeDocument(CompanyFile, c, c.Document))
	setKey(root, "goals", w.toNode(p.Goals))
	setKey(root, "labels", w.toNode(p.Labels))
	writeSection(root, "agents", p.Agents, func(slug string, a *Agent) *yaml.Node {
		for _, f := range a.Files {
			w.putFile("agents/"+slug+"/"+f.Path, File{Content: f.Content})
		}
		return w.writeDocument(PathOf[Agent](slug), a, a.Document)
	})
	writeSection(root, "skills", p.Skills, w.writeSkill)
	writeSection(root, "projects", p.Projects, func(slug string, pr *Project) *yaml.Node {
		return w.writeDocument(PathOf[Project](slug), pr, pr.Document)
	})
	for i, key := range []string{"tasks", "routines"} {
		writeSection(root, key, p.Tasks, func(slug string, t *Task) *yaml.Node {
			if t.Recurring != (i == 1) {
				return &yaml.Node{}
			}
			return w.writeDocument(PathOf[Task](slug), t, t.Document)
		})
	}
	w.files[SettingsFile] = File{Content: w.encodeYAML(root)}
	return w.files, cmp.Or(w.err, w.files.Check())
}

func (w *writer) putFile(name string, f File) {
	switch readable := text.SanitizeUTF8(f.Content); {
	case isIgnored(name):
		w.notes.Add(NoteOmission, name, "left out: a file that no package may have")
	case readable == f.Content:
		w.files[name] = File{w.redact(f.Content), f.Executable}
	case w.redact(readable) != readable:
		w.notes.Add(NoteOmission, name, "left out: a binary file that holds a secret")
	default:
		w.files[name] = f
	}
}

// setKey adds a key to a mapping, unless its value is empty.
func setKey(mapping *yaml.Node, key string, value *yaml.Node) {
	if len(value.Content) > 0 || value.Tag == "!!str" {
		mapping.Content = append(mapping.Content, newScalar(key), value)
	}
}

func newScalar(s string) *yaml.Node {
	n := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: s}
	if s == "<<" || strings.Contains(s, "\n") { // a block could hold a line that reads as the closing fence
		n.Style = yaml.DoubleQuotedStyle
	}
	return n
}

func writeSection[T any](root *yaml.Node, key string, entities map[string]*T, write func(string, *T) *yaml.Node) {
	n := &yaml.Node{Kind: yaml.MappingNode}
	for _, slug := range slices.Sorted(maps.Keys(entities)) {
		setKey(n, slug, write(slug, entities[slug]))
	}
	setKey(root, key, n)
}

// toNode returns a value as its JSON has it, with the keys in that order.
func (w *writer) toNode(v any) *yaml.Node {
	data, err := json.Marshal(v)
	w.err = cmp.Or(w.err, err)
	dec := json.NewDecoder(bytes.NewReader(data))
	dec.UseNumber()
	var next func() *yaml.Node
	next = func() *yaml.Node {
		token, _ := dec.Token() // the JSON was just made
		switch t := token.(type) {
		case string:
			return newScalar(w.redact(t))
		case json.Delim:
			n := &yaml.Node{Kind: yaml.SequenceNode}
			if t == '{' {
				n.Kind = yaml.MappingNode
			}
			for dec.More() {
				n.Content = append(n.Content, next())
			}
			_, _ = dec.Token() // the closing bracket
			return n
		}
		literal, _ := json.Marshal(token)
		return &yaml.Node{Kind: yaml.ScalarNode, Value: string(literal)}
	}
	return next()
}

func (w *writer) encodeYAML(n *yaml.Node) string {
	var out strings.Builder
	enc := yaml.NewEncoder(&out)
	enc.SetIndent(2)
	w.err = errors.Join(w.err, enc.Encode(n), enc.Close())
	return out.String()
}

// writeDocument writes an entity's Markdown file, and returns its settings.
func (w *writer) writeDocument(name string, entity any, doc Document) *yaml.Node {
	fields, all := getFields(reflect.Indirect(reflect.ValueOf(entity)).Type()), w.toNode(entity).Content
	head, settings := &yaml.Node{Kind: yaml.MappingNode}, &yaml.Node{Kind: yaml.MappingNode}
	for pair := range slices.Chunk(all, 2) {
		if fields[normalizeKey(pair[0].Value)].location == "head" {
			head.Content = append(head.Content, pair...)
		} else {
			settings.Content = append(settings.Content, pair...)
		}
	}
	head.Content = append(head.Content, w.toNode(doc.Extra).Content...)
	content := "---\n" + w.encodeYAML(head) + "---\n"
	if body := trimBody(strings.ReplaceAll(doc.Body, "\r\n", "\n")); body != "" {
		content += "\n" + w.redact(body) + "\n"
	}
	w.files[name] = File{Content: content}
	return settings
}

// writeSkill writes a skill's files, and returns the settings that its SKILL.md does not give.
func (w *writer) writeSkill(slug string, sk *Skill) *yaml.Node {
	for _, f := range sk.Files {
		w.putFile("skills/"+slug+"/"+f.Path, File{f.Content, f.Executable})
	}
	name, own := PathOf[Skill](slug), *sk
	declared, _, err := parser{positions: map[any]string{}}.parseSkillMetadata(name, w.files[name].Content)
	w.err = cmp.Or(w.err, err)
	if own.Title == declared.Title {
		own.Title = ""
	}
	if own.License == declared.License {
		own.License = ""
	}
	own.Sources = append([]skill.Source{}, own.Sources...)
	if slices.Equal(own.Sources, declared.Sources) {
		own.Sources = nil
	}
	if own.Pointer != nil && *own.Pointer == *declared.Pointer {
		own.Pointer = nil
	}
	return w.toNode(own)
}
