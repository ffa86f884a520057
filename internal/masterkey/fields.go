package masterkey

import (
	"bytes"
	"cmp"
	"encoding/json"
	"strings"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/company/approval"
)

// redactor returns a JSON object without its hidden values, and whether it has any.
type redactor func(json.RawMessage) (visible json.RawMessage, hasHidden bool)

// fieldMapper returns the replacement of a field that may hold hidden values. It must not modify value.
type fieldMapper func(value json.RawMessage, redact redactor) json.RawMessage

// hiddenFields is the one list of the stored fields that may hold values which read as hidden.
// Each map method calls its fieldMapper the same number of times, in the same order, for every row.
type hiddenFields struct{ adapters *adapter.Set }

func (h hiddenFields) redactConfig(adapterType string, config json.RawMessage) (json.RawMessage, bool) {
	_, _, err := adapter.Split(config) // a patch that removes a variable does not split, and is hidden whole
	visible := h.adapters.Redact(adapterType, config)
	return visible, err != nil || bytes.Contains(visible, []byte(adapter.Redacted))
}

func (h hiddenFields) mapConfigs(adapterType string, config json.RawMessage, fallback *agent.Fallback, mapField fieldMapper) (json.RawMessage, *agent.Fallback) {
	config = mapField(config, func(value json.RawMessage) (json.RawMessage, bool) { return h.redactConfig(adapterType, value) })
	if fallback == nil {
		mapField(nil, nil)
		return config, nil
	}
	mapped := *fallback
	mapped.AdapterConfig = mapField(fallback.AdapterConfig, func(value json.RawMessage) (json.RawMessage, bool) {
		return h.redactConfig(cmp.Or(fallback.AdapterType, adapterType), value)
	})
	return config, &mapped
}

func (h hiddenFields) mapAgent(a agent.Agent, mapField fieldMapper) agent.Agent {
	a.AdapterConfig, a.Fallback = h.mapConfigs(a.AdapterType, a.AdapterConfig, a.Fallback, mapField)
	return a
}

func (h hiddenFields) mapRevision(r agent.Revision, mapField fieldMapper) agent.Revision {
	for _, c := range []*agent.Config{&r.Before, &r.After} {
		c.AdapterConfig, c.Fallback = h.mapConfigs(c.AdapterType, c.AdapterConfig, c.Fallback, mapField)
	}
	return r
}

func decodeEnv(encoded json.RawMessage) (env map[string]adapter.EnvValue) {
	_ = json.Unmarshal(encoded, &env) // it was encoded from this type
	return env
}

func redactEnv(value json.RawMessage) (json.RawMessage, bool) {
	visible := adapter.JSON(adapter.RedactEnv(decodeEnv(value)))
	return visible, bytes.Contains(visible, []byte(adapter.Redacted))
}

func (hiddenFields) mapProject(p company.Project, mapField fieldMapper) company.Project {
	if len(p.Env) == 0 {
		mapField(nil, nil)
	} else {
		p.Env = decodeEnv(mapField(adapter.JSON(p.Env), redactEnv))
	}
	return p
}

func (h hiddenFields) mapApproval(a approval.Approval, mapField fieldMapper) approval.Approval {
	a.Payload = mapField(a.Payload, func(payload json.RawMessage) (json.RawMessage, bool) {
		if a.Type != approval.Hire && a.Type != approval.ConfigChange {
			return json.RawMessage("{}"), false
		}
		return h.redactPayload("", payload, 2)
	})
	return a
}

// redactPayload redacts the adapter configurations in a draft, a proposal or a fallback, down to
// depth nested objects. It matches names as encoding/json does when the payload is applied.
func (h hiddenFields) redactPayload(adapterType string, payload json.RawMessage, depth int) (visible json.RawMessage, hasHidden bool) {
	var members map[string]json.RawMessage
	if json.Unmarshal(payload, &members) != nil || members == nil {
		return payload, false
	}
	var ownType string
	_ = json.Unmarshal(members["adapterType"], &ownType) // without a type, all of the adapter's keys are hidden
	adapterType = cmp.Or(ownType, adapterType)
	for name, value := range members {
		var hidden bool
		switch {
		case strings.EqualFold(name, "adapterConfig"):
			members[name], hidden = h.redactConfig(adapterType, value)
		case depth > 0 && (strings.EqualFold(name, "patch") || strings.EqualFold(name, "fallback")):
			members[name], hidden = h.redactPayload(adapterType, value, depth-1)
		}
		hasHidden = hasHidden || hidden
	}
	return adapter.JSON(members), hasHidden
}
