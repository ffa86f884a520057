package wire

import (
	"cmp"
	"encoding/json"
	"path"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/company/pack"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/tagalias"
	"github.com/paperclip/paperclip/issue"
)

// Components are the named schemas of an OpenAPI document.
type Components map[string]*jsonschema.Schema

// Output returns the schema of what [Marshal] writes for type t, and adds the structs
// that it refers to.
func (c Components) Output(t reflect.Type) *jsonschema.Schema {
	if either, ok := reflect.TypeAssert[interface{ shapes() []reflect.Type }](reflect.Zero(t)); ok && t.Kind() == reflect.Struct {
		s := &jsonschema.Schema{}
		for _, shape := range either.shapes() {
			s.AnyOf = append(s.AnyOf, c.Output(shape))
		}
		return s
	}
	if s := nonStructSchema(t, c.Output); s != nil {
		return s
	}
	name := componentName(t)
	if c[name] == nil {
		s := &jsonschema.Schema{Type: "object", Properties: map[string]*jsonschema.Schema{}}
		c[name] = s
		for _, f := range Fields(t) {
			member := c.Output(f.Type)
			unsettable := member.Type == "string" && f.Key != "id" && !mayBeEmpty(f.Key)
			if unsettable && !f.Optional {
				member = nullable(member)
			}
			s.Properties[f.Key] = member
			if !f.Optional {
				s.Required = append(s.Required, f.Key)
			}
		}
	}
	return &jsonschema.Schema{Ref: "#/components/schemas/" + name}
}

// componentName is a type's name, after that of its package unless that is the API's.
func componentName(t reflect.Type) string {
	title := func(s string) string { return strings.ToUpper(s[:1]) + s[1:] }
	name := title(t.Name())
	if pkg := path.Base(t.PkgPath()); pkg != "api" {
		return title(pkg) + "." + name
	}
	return name
}

// Input returns the schema of a body that is read into type t.
func Input(t reflect.Type) *jsonschema.Schema {
	if s := nonStructSchema(t, Input); s != nil {
		return s
	}
	if t == reflect.TypeFor[agent.HeartbeatPatch]() {
		t = reflect.TypeFor[heartbeatInput]()
	}
	s := &jsonschema.Schema{Type: "object", Properties: map[string]*jsonschema.Schema{}}
	for _, f := range Fields(t) {
		member := f.Schema()
		if member == nil {
			continue
		}
		if rules := f.rules(); rules[0] == "required" || rules[0] == "filled" {
			s.Required = append(s.Required, f.Key)
		} else {
			member = nullable(member)
		}
		s.Properties[f.Key] = member
	}
	if t == reflect.TypeFor[agent.RuntimePatch]() || t == reflect.TypeFor[heartbeatInput]() {
		s.AdditionalProperties = &jsonschema.Schema{Not: &jsonschema.Schema{}}
	}
	return s
}

// Schema returns the schema of f as an input, or nil if it is [Unsupported].
func (f Field) Schema() *jsonschema.Schema {
	t := f.Type
	if t == reflect.TypeFor[Unsupported]() {
		return nil
	}
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	s := Input(t)
	for _, rule := range f.rules() {
		if words, ok := strings.CutPrefix(rule, "oneof="); ok && s.Items != nil {
			s.Items.Enum = enumValues(words)
		} else if ok {
			s.Enum = enumValues(words)
		}
	}
	return s
}

// rules returns the rules of the field's validate tag, with the shared enumerations expanded.
func (f Field) rules() []string {
	aliases := tagalias.Rules()
	rules := strings.Split(f.Tag.Get("validate"), ",")
	for i, rule := range rules {
		rules[i] = cmp.Or(aliases[rule], rule)
	}
	return rules
}

func enumValues(words string) (values []any) {
	for word := range strings.FieldsSeq(words) {
		values = append(values, word)
	}
	return values
}

// nonStructSchema returns the schema of any type but a plain struct, for which it returns nil.
func nonStructSchema(t reflect.Type, inner func(reflect.Type) *jsonschema.Schema) *jsonschema.Schema {
	switch t {
	case reflect.TypeFor[time.Time]():
		return &jsonschema.Schema{Type: "string", Format: "date-time"}
	case reflect.TypeFor[core.Money]():
		return &jsonschema.Schema{Type: "integer", Description: "US cents."}
	case reflect.TypeFor[Rate]():
		return &jsonschema.Schema{Type: "number", Description: "US cents, with a fraction."}
	case reflect.TypeFor[issue.Priority]():
		return &jsonschema.Schema{Type: "string", Enum: enumValues("critical high medium low")}
	case reflect.TypeFor[adapter.EnvValue]():
		return &jsonschema.Schema{
			Types:       []string{"string", "object"},
			Description: `Text, {"type":"plain","value":...} or {"type":"secret_ref","secretId":...,"version":"latest" or a number}.`,
		}
	case reflect.TypeFor[pack.File]():
		return &jsonschema.Schema{Types: []string{"string", "object"}, Description: `Text, or {"encoding":"base64","data":...}.`}
	case reflect.TypeFor[pack.Slugs]():
		return &jsonschema.Schema{Types: []string{"string", "array"}, Items: &jsonschema.Schema{Type: "string"}, Description: `Slugs, or "all".`}
	case reflect.TypeFor[json.RawMessage](), reflect.TypeFor[any]():
		return &jsonschema.Schema{Description: "Free-form JSON."}
	}
	s := &jsonschema.Schema{Type: jsonType(t)}
	switch {
	case isID(t):
		s.Format = "uuid"
	case t.Kind() == reflect.Pointer:
		return nullable(inner(t.Elem()))
	case t.Kind() == reflect.Slice:
		s.Items = inner(t.Elem())
	case t.Kind() == reflect.Map:
		s.AdditionalProperties = inner(t.Elem())
	case s.Type == "object":
		return nil
	}
	return s
}

func jsonType(t reflect.Type) string {
	switch kind := t.Kind(); {
	case kind == reflect.String || readsText(t):
		return "string"
	case kind == reflect.Bool:
		return "boolean"
	case kind >= reflect.Int && kind <= reflect.Uint64:
		return "integer"
	case kind == reflect.Float64:
		return "number"
	case kind == reflect.Slice:
		return "array"
	}
	return "object"
}

func nullable(s *jsonschema.Schema) *jsonschema.Schema {
	switch {
	case s.Ref != "":
		return &jsonschema.Schema{AnyOf: []*jsonschema.Schema{s, {Type: "null"}}}
	case s.Type != "":
		s.Type, s.Types = "", []string{s.Type, "null"}
	}
	if s.Enum != nil && !slices.Contains(s.Enum, nil) {
		s.Enum = append(s.Enum, nil)
	}
	return s
}
