package adapter

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/paperclip/paperclip/core"
)

// Redacted replaces a hidden value. Saving it back keeps the value.
const Redacted = "***REDACTED***"

// Redact hides a configuration's plain environment values and writeOnly keys.
// For a type that s does not have, it hides every key but the common ones.
func (s *Set) Redact(typ string, config json.RawMessage) json.RawMessage {
	common, own, err := Split(config)
	if err != nil {
		return json.RawMessage("{}")
	}
	common.Env = RedactEnv(common.Env)
	out, _ := parseSettings(own)
	m, known := s.byType[typ]
	for key, value := range out {
		if !known || slices.Contains(m.writeOnlyKeys, key) {
			out[key] = redactValue(value)
		}
	}
	visible, _ := parseSettings(JSON(common))
	maps.Copy(out, visible)
	return JSON(out)
}

// redactValue replaces a value, or each value of an object, by Redacted.
func redactValue(value json.RawMessage) json.RawMessage {
	object, err := parseSettings(value)
	if err != nil {
		return JSON(Redacted)
	}
	for key := range object {
		object[key] = JSON(Redacted)
	}
	return JSON(object)
}

// RedactEnv returns env with its plain values hidden.
func RedactEnv(env map[string]EnvValue) map[string]EnvValue {
	out := maps.Clone(env)
	for name, v := range out {
		if v.Secret.IsZero() {
			out[name] = EnvValue{Value: Redacted}
		}
	}
	return out
}

// RestoreEnv returns env with each [Redacted] value replaced by the stored one, if there is one.
func RestoreEnv(env, stored map[string]EnvValue) map[string]EnvValue {
	out := maps.Clone(env)
	for name, v := range out {
		if old, ok := stored[name]; ok && v.Value == Redacted {
			out[name] = old
		}
	}
	return out
}

// Merge applies an edit to a configuration. A key of the edit replaces that key, and null
// removes it; where both are objects, such as env, the same holds for their keys. With replace,
// keys that the edit omits are removed. Either way, [Redacted] keeps the stored value.
func Merge(stored, edit json.RawMessage, replace bool) (json.RawMessage, error) {
	const levels = 2
	if _, err := parseSettings(edit); err != nil {
		return nil, err
	}
	return mergeValue("adapterConfig", stored, edit, replace, levels)
}

func mergeValue(path string, stored, edit json.RawMessage, replace bool, levels int) (json.RawMessage, error) {
	var v EnvValue
	if json.Unmarshal(edit, &v) == nil && v.Value == Redacted {
		if stored == nil {
			return nil, core.Invalid(path, "is a redacted copy of a value that is not stored; give the value itself")
		}
		return stored, nil
	}
	edits, err := parseSettings(edit)
	if err != nil || levels == 0 {
		return edit, nil //nolint:nilerr // what is not an object replaces the stored value whole
	}
	old, _ := parseSettings(stored)
	out := settings{}
	if !replace {
		maps.Copy(out, old)
	}
	for key, value := range edits {
		if string(value) == "null" {
			delete(out, key)
			continue
		}
		out[key], err = mergeValue(path+"."+key, old[key], value, replace, levels-1)
		if err != nil {
			return nil, err
		}
	}
	return JSON(out), nil
}
