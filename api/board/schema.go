package board

import (
	"cmp"
	"encoding/json"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/core"
)

// commonSchema describes the keys of [adapter.Common], but for env, which has a form of its own.
const commonSchema = `{"properties": {
	"timeoutSec": {"type": "number", "title": "Time limit (seconds)", "description": "For one run. The default is an hour."},
	"idleTimeoutSec": {"type": "number", "title": "Silence limit (seconds)", "description": "The default is 15 minutes for a runtime that streams."},
	"graceSec": {"type": "number", "title": "Time to stop (seconds)", "description": "Then it is killed. The default is 10."},
	"readPaths": {"type": "array", "items": {"type": "string"}, "title": "Further paths that it may read"},
	"writePaths": {"type": "array", "items": {"type": "string"}, "title": "Further paths that it may write"},
	"bootstrapPromptTemplate": {"type": "string", "contentMediaType": "text/markdown", "title": "Opening prompt", "description": "Opens a fresh conversation."},
	"promptTemplate": {"type": "string", "contentMediaType": "text/markdown", "title": "Prompt", "description": "Replaces the standard text that tells it how to work."}
}}`

// property is what a form needs of the JSON Schema of one key.
type property struct {
	Type, Title, Description, ContentMediaType string

	Ref            string `json:"$ref"`
	Enum           []json.RawMessage
	Const, Default json.RawMessage
	Items          struct{ Type string }
	WriteOnly      bool
}

// notation is how a value is typed into its field.
type notation int

const (
	asJSON notation = iota
	asText
	asNumber
	asLines
	asSwitch
)

// setting is the field for one key of a configuration.
type setting struct {
	Field field
	// Chief is true if the setting is shown without expanding the form.
	Chief    bool
	key      string
	notation notation
	shown    json.RawMessage
}

// object is a JSON object by its keys.
type object map[string]json.RawMessage

// objectOf returns nil for any other value.
func objectOf(raw json.RawMessage) (o object) {
	_ = json.Unmarshal(raw, &o)
	return o
}

// settingsOf returns the fields of a schema's properties, in its order, with a configuration's
// values. Their names start with prefix. What a form cannot express is edited as JSON.
func settingsOf(schema json.RawMessage, prefix string, config object) (all []setting) {
	var root struct {
		Properties json.RawMessage
		Required   []string
		Defs       object `json:"$defs"`
	}
	_ = json.Unmarshal(schema, &root) // without a schema there are no properties
	for _, f := range jsonMembers(root.Properties) {
		var p property
		_ = json.Unmarshal([]byte(f.Text), &p) // a keyword in another form, such as a list of types, is skipped
		_ = json.Unmarshal(root.Defs[strings.TrimPrefix(p.Ref, "#/$defs/")], &p)
		if p.Const == nil {
			s := p.toSetting(prefix, f.Key, config[f.Key])
			s.Chief = f.Key == "model" || slices.Contains(root.Required, f.Key)
			all = append(all, s)
		}
	}
	return all
}

// jsonLiteral returns a JSON string's text, and any other value as it is written.
func jsonLiteral(raw json.RawMessage) (text string) {
	if json.Unmarshal(raw, &text) != nil {
		return string(raw)
	}
	return text
}

func (p property) toSetting(prefix, key string, value json.RawMessage) setting {
	s := setting{key: key, shown: value}
	show := func(kind string, n notation, value any) {
		s.Field, s.notation = newField(kind, prefix+key, cmp.Or(p.Title, humanizeName(key)), value), n
		s.Field.Hint, s.Field.Placeholder, s.Field.Rows = p.Description, jsonLiteral(p.Default), 2
	}
	var items []string
	_ = json.Unmarshal(value, &items) // only a list of strings has any
	switch text := jsonLiteral(value); {
	case p.WriteOnly && p.Type == "string":
		show("code", asText, text)
	case p.WriteOnly:
		show("code", asJSON, value)
	case p.Enum != nil:
		show("choice", asJSON, string(value))
		options := []option{{Label: strings.TrimSuffix("Default: "+jsonLiteral(p.Default), ": ")}}
		for _, choice := range p.Enum {
			if label := jsonLiteral(choice); label != "" {
				options = append(options, option{string(choice), label})
			}
		}
		s.Field = s.Field.withOptions(options)
	case p.Type == "boolean":
		show("check", asSwitch, cmp.Or(text, jsonLiteral(p.Default)) == "true")
	case p.Type == "number" || p.Type == "integer":
		show("number", asNumber, text)
		s.Field.Step = "any"
	case p.Type == "string" && (p.ContentMediaType != "" || strings.Contains(text, "\n")):
		show("area", asText, text)
	case p.Type == "string":
		show("text", asText, text)
	case p.Type == "array" && p.Items.Type == "string" && !slices.ContainsFunc(items, func(s string) bool { return s == "" || strings.Contains(s, "\n") }):
		show("code", asLines, strings.Join(items, "\n"))
		s.Field.Placeholder = "One on each line"
	default:
		show("code", asJSON, value)
		s.Field.Placeholder = "JSON"
	}
	if p.WriteOnly && value != nil {
		s.Field.Hint += " What is stored is hidden, and stays unless you replace it."
	}
	return s
}

// null is how an edit removes a key.
const null = "null"

// readEdit returns the edit that a form makes to the setting, as [adapter.Merge] takes it.
func (s setting) readEdit(rc *requestContext) (json.RawMessage, error) {
	name := s.Field.Name
	switch typed := rc.formText(name); {
	case s.notation == asSwitch:
		return adapter.JSON(typed != ""), nil
	case strings.TrimSpace(typed) == "":
		return json.RawMessage(null), nil
	case s.notation == asNumber:
		n, err := strconv.ParseFloat(strings.TrimSpace(typed), 64)
		if err != nil || math.IsNaN(n) || math.IsInf(n, 0) {
			return nil, core.Invalid(name, "must be a number")
		}
		return adapter.JSON(n), nil
	case s.notation == asLines:
		return adapter.JSON(nonEmptyValues(strings.Split(typed, "\n"))), nil
	case s.notation == asText && strings.Contains(typed, adapter.Redacted) && typed != adapter.Redacted:
		return nil, core.Invalid(name, "still holds the mark for its hidden value; replace all of it")
	case s.notation == asText && s.Field.Kind == "area":
		return adapter.JSON(typed), nil
	case s.notation == asText:
		return adapter.JSON(strings.TrimSpace(typed)), nil
	}
	value, err := formValue[json.RawMessage](rc, name)
	if members := objectOf(value); members != nil {
		for key := range objectOf(s.shown) { // objects are merged, so what was taken out has to be named
			if members[key] == nil {
				members[key] = json.RawMessage(null)
			}
		}
		value = adapter.JSON(members)
	}
	return value, err
}
