package routine

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/text"
)

// maxValueLength bounds one variable's value, in characters.
const maxValueLength = 10_000

// Variable is a named value in a routine's title and description.
type Variable struct {
	Name  string `json:"name" validate:"filled,name"`
	Label string `json:"label" validate:"name"`
	// Type is "text" (one line, the default), "textarea", "number", "boolean" or "select".
	Type string `json:"type" validate:"omitempty,oneof=text textarea number boolean select"`
	// Default is a JSON string, number or boolean. A required variable needs one if the
	// routine has a schedule.
	Default  json.RawMessage `json:"defaultValue" validate:"max=20000"`
	Required bool            `json:"required"`
	// Options are what a "select" allows.
	Options []string `json:"options" validate:"max=100,dive,name"`
}

// Values are variables' values by name: JSON strings, numbers or booleans.
type Values map[string]json.RawMessage

var (
	variableName = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_]*$`)
	placeholder  = regexp.MustCompile(`\{\{\s*([A-Za-z][A-Za-z0-9_]*)\s*\}\}`)
)

func checkVariables(variables []Variable) error {
	for _, v := range variables {
		if !variableName.MatchString(v.Name) || v.Name == "date" || v.Name == "timestamp" {
			return core.Invalid("variables.name", "%q must be letters, digits and _, and neither date nor timestamp", v.Name)
		}
		if _, err := v.parseValue(v.Default); err != nil {
			return err
		}
	}
	return nil
}

// parseValue returns a JSON value as this variable's text, which is empty for null.
func (v Variable) parseValue(raw json.RawMessage) (string, error) {
	s := strings.TrimSpace(string(core.OrNil(raw)))
	scalar := s == "" || json.Valid(raw) && s[0] != '{' && s[0] != '['
	if scalar && strings.HasPrefix(s, `"`) {
		scalar = json.Unmarshal(raw, &s) == nil
	}
	_, tooLong := text.Head(s, maxValueLength)
	var expected string
	switch _, notNumber := strconv.ParseFloat(s, 64); {
	case !scalar || tooLong:
		expected = "a string of at most 10,000 characters, a number or a boolean"
	case s == "":
	case v.Type == "number" && (notNumber != nil || !json.Valid([]byte(s))):
		expected = "a number"
	case v.Type == "boolean" && s != "true" && s != "false":
		expected = "true or false"
	case v.Type == "select" && !slices.Contains(v.Options, s):
		expected = "one of: " + strings.Join(v.Options, ", ")
	}
	if expected != "" {
		return "", core.Errorf(core.ErrRule, "the variable %s must be %s", v.Name, expected)
	}
	s = text.SanitizeUTF8(s)
	if v.Type != "textarea" {
		s = text.OneLine(s)
	}
	return s, nil
}

// resolveVariables returns the text of each variable, from the first source that has it and
// otherwise from its default.
func resolveVariables(variables []Variable, at time.Time, sources ...Values) (map[string]string, error) {
	values := map[string]string{"date": at.Format(time.DateOnly), "timestamp": at.Format(time.RFC3339)}
	for _, v := range variables {
		raw := v.Default
		if i := slices.IndexFunc(sources, func(s Values) bool { return core.OrNil(s[v.Name]) != nil }); i >= 0 {
			raw = sources[i][v.Name]
		}
		value, err := v.parseValue(raw)
		if err != nil {
			return nil, err
		}
		values[v.Name] = value
		if value == "" && v.Required {
			return nil, core.Errorf(core.ErrRule, "the variable %s is required, and has no value or default", v.Name)
		}
	}
	return values, nil
}

// renderTemplate substitutes values into template. Placeholders inside a value are not expanded.
func renderTemplate(template string, values map[string]string) string {
	remainingBytes := core.MaxText // values may be repeated, so bound what they add
	return placeholder.ReplaceAllStringFunc(template, func(found string) string {
		value, known := values[placeholder.FindStringSubmatch(found)[1]]
		if !known {
			return found
		}
		value = text.HeadBytes(value, remainingBytes)
		remainingBytes -= len(value)
		return value
	})
}

// extractPayloadValues returns the values that a payload offers: under "variables", and then its own fields.
func extractPayloadValues(payload json.RawMessage) (nested, top Values) {
	_ = json.Unmarshal(payload, &top)             // it may be absent
	_ = json.Unmarshal(top["variables"], &nested) // or something else by that name
	return nested, top
}

const (
	// maxShownData is how many characters of a payload a description holds.
	maxShownData   = 16_000
	payloadHeading = "The trigger sent this data:"
)

func hasFields(payload json.RawMessage) bool { return len(core.OrNil(payload)) > len("{}") }

// formatData returns a paragraph for a description, with data in a fenced block.
func formatData(heading string, data json.RawMessage) string {
	paragraph := "\n\n" + heading + "\n\n" + text.Fence(text.Truncate(string(data), maxShownData))
	if _, cut := text.Head(string(data), maxShownData); cut {
		paragraph += "This is only its start. GET /api/routines/ID/runs, with this issue's originId, has the whole payload."
	}
	return strings.TrimRight(paragraph, "\n")
}

func (r Routine) issueText(values map[string]string, payload json.RawMessage) (title, description string) {
	title = text.Truncate(cmp.Or(text.OneLine(renderTemplate(r.Title, values)), r.Title), core.MaxTitle)
	description = text.Truncate(renderTemplate(r.Description, values), core.MaxText-2*maxShownData)
	if hasFields(payload) {
		description += formatData(payloadHeading, payload)
	}
	return title, text.Truncate(strings.TrimSpace(description), core.MaxText)
}
