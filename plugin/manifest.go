package plugin

import (
	"cmp"
	_ "embed" // for the manifest's schema
	"encoding/json"
	jsonv2 "encoding/json/v2"
	"fmt"
	"slices"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/cron"
	"github.com/paperclip/paperclip/internal/schema"
	"github.com/paperclip/paperclip/plugin/sdk"
)

// maxManifest is in bytes.
const maxManifest = 512 << 10

//go:embed manifest.schema.json
var manifestSchema []byte

// parseManifest checks and decodes a manifest. Its errors are ErrInvalid.
func parseManifest(raw json.RawMessage) (m sdk.Manifest, err error) {
	if len(raw) > maxManifest {
		return m, core.Invalid("manifest", "may have at most %d bytes", maxManifest)
	}
	if err := checkSchema("manifest", manifestSchema, raw); err != nil {
		return m, err
	}
	if err := jsonv2.Unmarshal(raw, &m); err != nil {
		return m, core.Invalid("manifest", "is not valid: %v", err)
	}
	if m.ID == "tools" {
		return m, core.Invalid("manifest.id", "is taken by the route /plugins/tools")
	}
	_, toolsErr := checkManifestList(m, "tools", sdk.RegisterTools, m.Tools, func(at string, t sdk.ToolSpec) (string, error) {
		return t.Name, checkSchemaCompiles(at+"parametersSchema", t.Schema)
	})
	_, jobsErr := checkManifestList(m, "jobs", sdk.ScheduleJobs, m.Jobs, func(at string, j sdk.JobSpec) (string, error) {
		return j.Name, checkCron(at, j.Cron, j.Timezone)
	})
	_, webhooksErr := checkManifestList(m, "webhooks", sdk.ReceiveWebhooks, m.Webhooks, func(_ string, w sdk.WebhookSpec) (string, error) { return w.Name, nil })
	_, eventsErr := checkManifestList(m, "events", sdk.SubscribeEvents, m.Events, func(_, action string) (string, error) { return action, nil })
	skills, skillsErr := checkManifestList(m, "skills", sdk.ManageSkills, m.Skills, func(_ string, s sdk.SkillSpec) (string, error) { return s.Name, nil })
	adapters, adaptersErr := checkManifestList(m, "adapters", sdk.RegisterAdapters, m.Adapters, func(at string, a sdk.AdapterSpec) (string, error) {
		return a.Name, checkSchemaCompiles(at+"configSchema", a.Schema)
	})
	agents, agentsErr := checkManifestList(m, "agents", sdk.ManageAgents, m.Agents, func(at string, a sdk.AgentSpec) (string, error) {
		return a.Key, cmp.Or(checkDeclared(at+"adapter", adapters, a.Adapter), checkDeclared(at+"skills", skills, a.Skills...))
	})
	_, routinesErr := checkManifestList(m, "routines", sdk.ManageRoutines, m.Routines, func(at string, r sdk.RoutineSpec) (string, error) {
		return r.Key, cmp.Or(checkDeclared(at+"agent", agents, r.Agent), checkCron(at, r.Cron, r.Timezone))
	})
	return m, cmp.Or(checkSchemaCompiles("manifest.configSchema", m.ConfigSchema), toolsErr, jobsErr, webhooksErr, eventsErr, skillsErr, adaptersErr, agentsErr, routinesErr)
}

// checkManifestList checks one list of a manifest, and returns the names in it. check gets what goes
// before an item's fields in an error, and returns the item's name.
func checkManifestList[T any](m sdk.Manifest, part string, needs sdk.Capability, items []T, check func(at string, item T) (string, error)) (names []string, _ error) {
	if len(items) > 0 && !slices.Contains(m.Capabilities, needs) {
		return nil, core.Invalid("manifest.capabilities", "must include %s, as the manifest has %s", needs, part)
	}
	for i, item := range items {
		at := fmt.Sprintf("manifest.%s.%d", part, i)
		name, err := check(at+".", item)
		if err == nil && slices.Contains(names, name) {
			err = core.Invalid(at, "repeats %q", name)
		}
		if err != nil {
			return nil, err
		}
		names = append(names, name)
	}
	return names, nil
}

func checkDeclared(field string, declared []string, names ...string) error {
	for _, name := range names {
		if name != "" && !slices.Contains(declared, name) {
			return core.Invalid(field, "names %q, which the manifest does not declare", name)
		}
	}
	return nil
}

func checkCron(at, expression, timezone string) error {
	if expression == "" {
		return nil
	}
	if _, err := cron.Parse("", expression, timezone); err != nil {
		return core.Invalid(at+"cron", "is not a schedule: %v", err)
	}
	return nil
}

func checkSchemaCompiles(field string, source json.RawMessage) error {
	if source == nil {
		return nil
	}
	if _, err := schema.Compile(source); err != nil {
		return core.Invalid(field, "is not a usable JSON Schema: %.1000s", err.Error())
	}
	return nil
}

// checkSchema validates value, held in the named field, against the schema source, which may be nil.
func checkSchema(field string, source, value json.RawMessage) error {
	return schema.Check(field, source, value)
}
