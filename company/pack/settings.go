package pack

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// parseSettings applies the settings file, if there is one.
func (p parser) parseSettings(name string) error {
	var root yaml.Node
	if err := yaml.Unmarshal([]byte(p.files[name].Content), &root); err != nil {
		return errInvalidPackage("%s: %s", name, strings.TrimPrefix(err.Error(), "yaml: "))
	}
	if len(root.Content) == 0 {
		return nil
	}
	d := p.newDecoder(name)
	var all struct {
		Schema   string               `json:"schema"`
		Company  yaml.Node            `json:"company"`
		Goals    map[string]*Goal     `json:"goals"`
		Labels   []Label              `json:"labels"`
		Agents   map[string]yaml.Node `json:"agents"`
		Skills   map[string]yaml.Node `json:"skills"`
		Projects map[string]yaml.Node `json:"projects"`
		Tasks    map[string]yaml.Node `json:"tasks"`
		Routines map[string]yaml.Node `json:"routines"`
	}
	if err := d.expandAliases(&root, 0, new(2*len(p.files[name].Content)+maxGrowth)); err != nil {
		return err
	}
	if err := d.decodeValue("the file", root.Content[0], reflect.ValueOf(&all).Elem()); err != nil {
		return err
	}
	if all.Schema != "" && !strings.EqualFold(all.Schema, settingsSchema) {
		return errInvalidPackage("%s: the schema must be %s, not %.80q", p.positions[&all.Schema], settingsSchema, all.Schema)
	}
	for slug, g := range all.Goals {
		p.Goals[Slug(slug)] = g
	}
	for slug := range all.Routines {
		if t := p.Tasks[Slug(slug)]; t != nil {
			t.Recurring = true
		}
	}
	p.Labels = all.Labels
	if err := applySettings(d, "company", map[string]*Company{"company": &p.Company}, map[string]yaml.Node{"company": all.Company}); err != nil {
		return err
	}
	if err := applySettings(d, "agent", p.Agents, all.Agents); err != nil {
		return err
	}
	if err := applySettings(d, "skill", p.Skills, all.Skills); err != nil {
		return err
	}
	if err := applySettings(d, "project", p.Projects, all.Projects); err != nil {
		return err
	}
	if err := applySettings(d, "task", p.Tasks, all.Tasks); err != nil {
		return err
	}
	return applySettings(d, "task", p.Tasks, all.Routines)
}

// applySettings gives entities of one kind their settings.
func applySettings[T any](d decoder, kind string, entities map[string]*T, settings map[string]yaml.Node) error {
	for _, slug := range slices.Sorted(maps.Keys(settings)) {
		n, entity := settings[slug], entities[Slug(slug)]
		switch {
		case n.IsZero():
		case entity == nil:
			d.notes.Add(NoteOmission, d.path, "there are settings for the %s %.80q, which is not in the package", kind, slug)
		default:
			if err := d.decodeValue(fmt.Sprintf("the %s %.80q", kind, slug), &n, reflect.ValueOf(entity).Elem()); err != nil {
				return err
			}
		}
	}
	return nil
}
