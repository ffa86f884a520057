package board

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/core"
)

// runtime is an adapter with the fields of its own keys.
type runtime struct {
	option
	Settings []setting
}

// Folded reports whether any of its settings is collapsed by default.
func (r runtime) Folded() bool {
	return slices.ContainsFunc(r.Settings, func(s setting) bool { return !s.Chief })
}

// runtimeForm is the choice of a runtime, with every one's fields, so that changing the
// choice loses nothing. The template "runtimes" shows it.
type runtimeForm struct {
	Chosen   string
	Runtimes []runtime
	Common   []setting
}

// Was is the fingerprint of the choice.
func (f runtimeForm) Was() string { return fingerprint([]string{f.Chosen}) }

// listAdapters returns the engine's adapters and, for users who may hire, those of the company's plugins.
func (rc *requestContext) listAdapters() ([]adapter.Info, error) {
	infos, err := rc.Agents.Adapters(rc)
	if err != nil || rc.role == company.Viewer {
		return infos, err
	}
	plugins, err := rc.Plugins.Enabled(rc, rc.company.ID)
	for _, p := range plugins {
		for _, a := range p.Manifest.Adapters {
			if p.Enabled {
				infos = append(infos, adapter.Info{Type: p.Name + ":" + a.Name, Title: cmp.Or(p.Manifest.DisplayName, p.Name) + ": " + a.Name, Schema: a.Schema})
			}
		}
	}
	return infos, err
}

// runtimeForm shows a configuration of a type, which is empty for a hire.
func (rc *requestContext) runtimeForm(typ string, config json.RawMessage) (runtimeForm, error) {
	infos, err := rc.listAdapters()
	if typ != "" && !slices.ContainsFunc(infos, func(i adapter.Info) bool { return i.Type == typ }) {
		infos = append(infos, adapter.Info{Type: typ})
	}
	f := runtimeForm{Chosen: typ, Common: settingsOf(json.RawMessage(commonSchema), "adapterConfig.", objectOf(config))}
	for _, info := range infos {
		var own json.RawMessage
		if info.Type == typ {
			_, own, _ = adapter.Split(config) // it was checked when it was stored
		}
		prefix := "runtime." + info.Type + "."
		r := runtime{adapterOption(info), settingsOf(info.Schema, prefix, objectOf(own))}
		if r.Settings == nil {
			r.Settings = []setting{property{Title: "Settings"}.toSetting(prefix, "", own)}
		}
		f.Runtimes = append(f.Runtimes, r)
	}
	slices.SortFunc(f.Runtimes, func(a, b runtime) int { return strings.Compare(a.Label, b.Label) })
	return f, err
}

// settings are the fields that count when a type is chosen.
func (f runtimeForm) settings(typ string) []setting {
	for _, r := range f.Runtimes {
		if r.Value == typ {
			return slices.Concat(r.Settings, f.Common)
		}
	}
	return f.Common
}

// edits returns what the person has changed in the configuration of a type.
func (f runtimeForm) edits(rc *requestContext, typ string) (object, error) {
	edits := object{}
	for _, s := range f.settings(typ) {
		if !rc.isEdited(s.Field.Name) {
			continue
		}
		value, err := s.readEdit(rc)
		switch {
		case err != nil:
			return nil, err
		case s.key != "":
			edits[s.key] = value
		case string(value) == null: // the field without a key holds all of them
			for key := range objectOf(s.shown) {
				edits[key] = value
			}
		case objectOf(value) == nil:
			return nil, core.Invalid(s.Field.Name, "must be a JSON object")
		default:
			edits = objectOf(value)
		}
	}
	return edits, nil
}

// mapFieldErrors rewrites the configuration keys in a validation error to the names of their form fields.
func (f runtimeForm) mapFieldErrors(typ string, err error) error {
	if domainErr, ok := errors.AsType[*core.Error](err); ok {
		for i, wrong := range domainErr.Fields {
			for _, s := range f.settings(typ) {
				if len(wrong.Path) > 1 && wrong.Path[0] == "adapterConfig" && wrong.Path[1] == s.key {
					domainErr.Fields[i].Path = []string{s.Field.Name}
				}
			}
		}
	}
	return err
}

// runtimeName returns the display name of an adapter type.
func (rc *requestContext) runtimeName(typ string) (string, error) {
	infos, err := rc.Agents.Adapters(rc)
	if i := slices.IndexFunc(infos, func(i adapter.Info) bool { return i.Type == typ }); i >= 0 {
		return adapterOption(infos[i]).Label, err
	}
	return typ, err
}
