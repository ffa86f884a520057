package importexport

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"strings"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/company/pack"
	"github.com/paperclip/paperclip/company/secret"
	"github.com/paperclip/paperclip/core"
)

// withoutDefaults returns inputs without their values.
func withoutDefaults(inputs map[string]pack.Input) map[string]pack.Input {
	out := make(map[string]pack.Input, len(inputs))
	for key, in := range inputs {
		in.Default = ""
		out[key] = in
	}
	return out
}

// withEnv returns inputs and, as further ones, the variables that a package sets outright.
// A reference to a secret becomes an input without a value: a package cannot choose a secret.
func withEnv(inputs pack.Inputs, env map[string]json.RawMessage) map[string]pack.Input {
	all := map[string]pack.Input{}
	maps.Copy(all, inputs.Env)
	for key, raw := range env {
		in := all[key]
		var v adapter.EnvValue
		if json.Unmarshal(raw, &v) != nil && !strings.HasPrefix(string(raw), "{") {
			v.Value = string(raw) // a number or a switch
		}
		if v.Value != "" && v.Value != adapter.Redacted {
			in.Kind, in.Default = "plain", v.Value
		}
		all[key] = in
	}
	return all
}

// resolveInputs returns the variables that have values, from the request or a plain default, and adds every
// input to the result's Needs. owner has only the slug of the agent or project that gets them.
func (im *importer) resolveInputs(file string, owner pack.Need, inputs map[string]pack.Input) (map[string]adapter.EnvValue, error) {
	env := map[string]adapter.EnvValue{}
	for _, key := range sortedKeys(inputs) {
		in, need := inputs[key], owner
		need.Key, need.Description, need.Kind, need.Requirement = key, in.Description, "secret", "optional"
		if strings.EqualFold(in.Kind, "plain") {
			need.Kind = "plain"
		}
		if strings.EqualFold(in.Requirement, "required") {
			need.Requirement = "required"
		}
		requested := "agent:" + owner.Agent + ":" + key
		if owner.Project != "" {
			requested = "project:" + owner.Project + ":" + key
		}
		if im.req.Values[requested]+im.req.Secrets[requested] == "" {
			requested = key
		}
		im.used[requested] = true
		switch value, name := im.req.Values[requested], im.req.Secrets[requested]; {
		case name != "":
			env[key] = (adapter.EnvValue{Secret: im.secretNames[name]})
			if env[key].Secret.IsZero() {
				return nil, core.Errorf(core.ErrNotFound, "bindSecrets: the company has no secret %.80q", name)
			}
			im.addNote(pack.NoteGrant, file, "gets the secret %q as %s", name, key)
		case value != "" && need.Kind == "plain":
			env[key] = adapter.EnvValue{Value: value}
		case value != "":
			id, err := im.getOrCreateSecret(requested, key, value)
			if err != nil {
				return nil, err
			}
			env[key] = adapter.EnvValue{Secret: id}
			im.addNote(pack.NoteGrant, file, "the value given for %s is kept as a secret", key)
		case need.Kind == "plain" && in.Default != "":
			env[key] = adapter.EnvValue{Value: in.Default}
			im.addNote(pack.NoteGrant, file, "sets the variable %s to %q", key, in.Default)
		default:
			need.Missing = true
			im.addNote(pack.NoteMissing, file, "%s (%s, %s) has no value", key, need.Kind, need.Requirement)
		}
		im.out.Needs = append(im.out.Needs, need)
	}
	return env, nil
}

// getOrCreateSecret returns the secret for one of the request's values, which it creates on first use.
func (im *importer) getOrCreateSecret(requested, key, value string) (core.SecretID, error) {
	if id, ok := im.supplied[requested]; ok {
		return id, nil
	}
	name := key
	for n := 2; !im.secretNames[name].IsZero(); n++ {
		name = fmt.Sprint(key, " ", n)
	}
	s, err := im.Secrets.Create(im.tx, secret.Draft{CompanyID: im.tx.Company, Name: name, Value: value})
	im.supplied[requested], im.secretNames[name] = s.ID, s.ID
	return s.ID, err
}

// buildAdapterConfig returns an adapter's configuration with its inputs filled, and those inputs. It
// notes every setting but those that only tune a model.
func (im *importer) buildAdapterConfig(file, slug string, given map[string]json.RawMessage, own pack.Inputs) (json.RawMessage, map[string]pack.Input, error) {
	config := map[string]json.RawMessage{}
	var env map[string]json.RawMessage
	for key, value := range given {
		switch {
		case key == "env":
			if json.Unmarshal(value, &env) != nil {
				return nil, nil, core.Invalid("adapter.config.env", `must be "key: value" lines`)
			}
			continue
		case strings.Contains(string(value), adapter.Redacted): // it would stand for a value that is stored here
			im.addNote(pack.NoteMissing, file, "the adapter's %s is redacted, and is left out", key)
			continue
		}
		config[key] = value
		switch key {
		case "model", "effort", "thinking", "thinkingEffort", "modelReasoningEffort", "variant", "maxTurnsPerRun", "timeoutSec", "idleTimeoutSec", "graceSec":
		case "command", "args", "extraArgs", "agentCommand":
			im.addNote(pack.NoteExecutable, file, "runs with the %s %s", key, value)
		default:
			im.addNote(pack.NoteGrant, file, "sets the adapter's %s to %s", key, value)
		}
	}
	inputs := withEnv(own, env)
	filled, err := im.resolveInputs(file, pack.Need{Agent: slug}, inputs)
	if len(filled) > 0 {
		config["env"] = adapter.JSON(filled)
	}
	return adapter.JSON(config), inputs, err
}

// chooseAdapter applies the request's default and overrides to an agent.
func (im *importer) chooseAdapter(slug string, a *pack.Agent) error {
	override, ok := im.req.Adapters[slug]
	if !ok {
		override = im.req.Adapters["*"]
	}
	if override.Type == "" && a.Adapter.Type == "" {
		a.Adapter.Type = cmp.Or(im.req.DefaultAdapter, pack.DefaultAdapter)
		im.addNote(pack.NoteDefault, a.Path, "names no adapter, and gets %s", a.Adapter.Type)
	}
	if override.Type != "" && a.Adapter.Type != "" && override.Type != a.Adapter.Type {
		im.addNote(pack.NoteOmission, a.Path, "runs on %s, without its settings for %s", override.Type, a.Adapter.Type)
		probe := maps.Clone(a.Adapter.Config)
		delete(probe, "env") // not yet in the engine's form
		_, rest, err := adapter.Split(adapter.JSON(probe))
		var own map[string]json.RawMessage
		if err != nil {
			return err
		}
		if err := json.Unmarshal(rest, &own); err != nil {
			return err
		}
		maps.DeleteFunc(a.Adapter.Config, func(key string, _ json.RawMessage) bool { return own[key] != nil })
	}
	a.Adapter.Type = cmp.Or(override.Type, a.Adapter.Type)
	return nil
}
