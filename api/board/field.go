package board

import (
	"encoding/json"
	"fmt"
	"html/template"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/paperclip/paperclip/core"
)

// field is a form's control with its label. The template "field" shows it.
type field struct {
	// Kind is "area", "code", "choice", "choices", "check", or the type of an input.
	Kind        string
	Name, Label string
	Values      []string
	Options     []option
	Hint        string
	Placeholder string
	// Step is that of a number, and Rows the height of an area.
	Step     string
	Rows     int
	Required bool
	// Bare leaves the label to screen readers.
	Bare  bool
	Focus bool
}

type option struct{ Value, Label string }

// Value is the value of a field that has one.
func (f field) Value() string {
	if len(f.Values) == 0 {
		return ""
	}
	return f.Values[0]
}

// Has reports whether an option is chosen.
func (f field) Has(value string) bool {
	return slices.Contains(f.Values, value) || value == "" && len(f.Values) == 0
}

// OptionTags are the options of a select. A template takes several times as long over a long list.
func (f field) OptionTags() template.HTML {
	var tags strings.Builder
	for _, o := range f.Options {
		tags.WriteString(`<option value="` + template.HTMLEscapeString(o.Value) + `"`)
		if f.Has(o.Value) {
			tags.WriteString(" selected")
		}
		tags.WriteString(">" + template.HTMLEscapeString(o.Label) + "</option>")
	}
	return template.HTML(tags.String())
}

// Was is the fingerprint by which [requestContext.isEdited] detects a change of the field.
func (f field) Was() string { return fingerprint(f.Values) }

// newField returns a field that shows a value as [requestContext.bindForm] reads it.
func newField(kind, name, label string, value any) field {
	f := field{Kind: kind, Name: name, Label: label, Step: "1", Rows: 3}
	switch value := value.(type) {
	case nil:
	case core.Money:
		f.Step = "any"
		if value != 0 {
			f.Values = []string{inDollars(value)}
		}
	case json.RawMessage:
		f.Values = []string{indentJSON(value)}
	case bool:
		if value {
			f.Values = []string{"true"}
		}
	default:
		if list := reflect.ValueOf(value); list.Kind() == reflect.Slice {
			for _, item := range list.Seq2() {
				f.Values = append(f.Values, fmt.Sprint(item))
			}
		} else {
			f.Values = []string{fmt.Sprint(value)}
		}
	}
	f.Values = nonEmptyValues(f.Values)
	return f
}

func inDollars(m core.Money) string {
	return strconv.FormatFloat(float64(m)/float64(core.Dollar), 'f', -1, 64)
}

// withOptions gives a field its options, and one for each present value that they lack: without it,
// saving the form would change the field.
func (f field) withOptions(options []option) field {
	f.Options = options
	for _, value := range f.Values {
		if !slices.ContainsFunc(options, func(o option) bool { return o.Value == value }) {
			f.Options = append(slices.Clip(f.Options), option{value, "(as it is)"})
		}
	}
	return f
}

// enumOptions returns options whose labels are their values in words.
func enumOptions[S ~string](values ...S) (options []option) {
	for _, value := range values {
		options = append(options, option{string(value), humanizeName(string(value))})
	}
	return options
}

// fieldFuncs make fields in templates: {{template "field" input "title" "Title" .Title | required}}.
func fieldFuncs() template.FuncMap {
	of := func(kind string) func(name, label string, value any) field {
		return func(name, label string, value any) field { return newField(kind, name, label, value) }
	}
	among := func(kind string) func(name, label string, value any, options []option) field {
		return func(name, label string, value any, options []option) field {
			return newField(kind, name, label, value).withOptions(options)
		}
	}
	return template.FuncMap{
		"input": of("text"), "area": of("area"), "code": of("code"), "number": of("number"), "check": of("check"),
		"typed": newField, "choice": among("choice"), "choices": among("choices"),
		"price": func(name, label, dollars string) field {
			return field{Kind: "number", Name: name, Label: label + " ($)", Step: "any", Values: nonEmptyValues([]string{dollars})}
		},
		"inDollars": inDollars,
		"dollars":   func(name, label string, m core.Money) field { return newField("number", name, label+" ($)", m) },

		"enum":       enumOptions[string],
		"statuses":   func() []option { return enumOptions(issueStatuses()...) },
		"priorities": func() []option { return enumOptions("critical", "high", "medium", "low") },
		"options": func(pairs ...string) (options []option) {
			for pair := range slices.Chunk(pairs, 2) {
				options = append(options, option{pair[0], pair[1]})
			}
			return options
		},
		"first": func(label string, options []option) []option {
			return slices.Insert(slices.Clip(options), 0, option{Label: label})
		},

		"required":    func(f field) field { f.Required = true; return f },
		"bare":        func(f field) field { f.Bare = true; return f },
		"focus":       func(f field) field { f.Focus = true; return f },
		"hint":        func(hint string, f field) field { f.Hint = hint; return f },
		"placeholder": func(text string, f field) field { f.Placeholder = text; return f },
		"rows":        func(n int, f field) field { f.Rows = n; return f },
	}
}
