package board

import (
	"bytes"
	"cmp"
	"encoding/json"
	"encoding/json/jsontext"
	"strings"
)

// jsonMember is one member of a JSON object. The template "facts" shows a list of them.
type jsonMember struct {
	Key string
	// Text is a string as it is, and anything else as JSON.
	Text string
	// Block is true if Text has several lines.
	Block bool
}

// Label is its key in words.
func (f jsonMember) Label() string { return settingName(f.Key) }

// settingName returns what the board calls a JSON key.
func settingName(key string) string {
	return cmp.Or(map[string]string{
		"adapterType": "Runtime", "adapterConfig": "Runtime settings", "desiredSkills": "Skills",
		"intervalSec": "Interval", "maxRunCostCents": "Limit for one run",
	}[key], humanizeName(key))
}

// jsonMembers returns every member of a JSON object in its order, repeats included, so that the board
// sees all that it decides on.
func jsonMembers(object json.RawMessage) (all []jsonMember) {
	dec := jsontext.NewDecoder(bytes.NewReader(object), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	if open, _ := dec.ReadToken(); open.Kind() != '{' {
		return nil
	}
	for dec.PeekKind() == '"' {
		key, _ := dec.ReadToken() // stored JSON is well formed, and an error ends the loop
		f := jsonMember{Key: key.String()}
		if value, _ := dec.ReadValue(); value.Kind() != '"' || json.Unmarshal(value, &f.Text) != nil {
			f.Text = indentJSON(value)
		}
		f.Block = strings.Contains(f.Text, "\n")
		all = append(all, f)
	}
	return all
}
