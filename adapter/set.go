package adapter

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/schema"
)

// Set is the adapters of one engine. It checks and parses their configuration.
type Set struct {
	byType map[string]setEntry
	// lookupQualified may be nil.
	lookupQualified func(typ string) Adapter
}

type setEntry struct {
	Adapter
	info          Info
	writeOnlyKeys []string // the writeOnly keys
}

// NewSet compiles the adapters' schemas, which may not refer to other documents.
func NewSet(adapters []Adapter) (*Set, error) {
	s := &Set{byType: map[string]setEntry{}}
	for i, a := range adapters {
		if a == nil {
			return nil, fmt.Errorf("the adapter at index %d is nil", i)
		}
		m := setEntry{Adapter: a, info: a.Info()}
		if _, exists := s.byType[m.info.Type]; exists || m.info.Type == "" {
			return nil, fmt.Errorf("adapter type %q is empty or repeated", m.info.Type)
		}
		if err := m.compileSchema(); err != nil {
			return nil, fmt.Errorf("schema of adapter %s: %w", m.info.Type, err)
		}
		s.byType[m.info.Type] = m
	}
	return s, nil
}

func (m *setEntry) compileSchema() error {
	if m.info.Schema == nil {
		return nil
	}
	compiled, err := schema.Compile(m.info.Schema)
	if err != nil {
		return err
	}
	for key, property := range compiled.Properties {
		if property.WriteOnly {
			m.writeOnlyKeys = append(m.writeOnlyKeys, key)
		}
	}
	return nil
}

// Local reports whether any of the adapters runs local processes.
func (s *Set) Local() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(s.byType)), func(m setEntry) bool { return m.info.Local })
}

// Types lists the adapter types in order.
func (s *Set) Types() []string { return slices.Sorted(maps.Keys(s.byType)) }

// Extend makes adapterOf resolve each type with a colon that s lacks, such as a plugin's. s
// knows no schema for those. Extend is called while the engine is assembled.
func (s *Set) Extend(adapterOf func(typ string) Adapter) { s.lookupQualified = adapterOf }

// Extends reports whether a type is resolved through [Set.Extend].
func (s *Set) Extends(typ string) bool {
	_, own := s.byType[typ]
	return !own && s.lookupQualified != nil && strings.Contains(typ, ":")
}

// Get returns an adapter and its Info. An unknown type is a [core.ErrRule].
func (s *Set) Get(typ string) (Adapter, Info, error) {
	if s.Extends(typ) {
		a := s.lookupQualified(typ)
		return a, a.Info(), nil
	}
	m, ok := s.byType[typ]
	if !ok {
		return nil, Info{}, core.Errorf(core.ErrRule, "adapterType %q is not available; this engine has: %s",
			typ, cmp.Or(strings.Join(s.Types(), ", "), "none"))
	}
	return m.Adapter, m.info, nil
}

// settings is a configuration split by key.
type settings map[string]json.RawMessage

func parseSettings(config json.RawMessage) (settings, error) {
	s := settings{}
	if len(config) > 0 && json.Unmarshal(config, &s) != nil {
		return nil, core.Invalid("adapterConfig", "must be a JSON object")
	}
	if s == nil { // the JSON was null
		s = settings{}
	}
	return s, nil
}

// Split separates a configuration into the engine's keys and the adapter's own.
func Split(config json.RawMessage) (Common, json.RawMessage, error) {
	var c Common
	own, err := parseSettings(config)
	if err != nil {
		return c, nil, err
	}
	for key, field := range map[string]any{
		"env": &c.Env, "timeoutSec": &c.TimeoutSec, "idleTimeoutSec": &c.IdleTimeoutSec, "graceSec": &c.GraceSec,
		"bootstrapPromptTemplate": &c.BootstrapPromptTemplate, "promptTemplate": &c.PromptTemplate,
		"readPaths": &c.ReadPaths, "writePaths": &c.WritePaths,
	} {
		if raw, ok := own[key]; ok {
			if err := json.Unmarshal(raw, field); err != nil {
				if typeErr, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
					err = fmt.Errorf("cannot be a JSON %s", typeErr.Value)
				}
				return c, nil, core.Invalid("adapterConfig."+key, "%v", err)
			}
			delete(own, key)
		}
	}
	return c, JSON(own), nil
}

// Validate checks a whole configuration for an adapter type.
func (s *Set) Validate(typ string, config json.RawMessage) error {
	if _, _, err := s.Get(typ); err != nil {
		return err
	}
	common, own, err := Split(config)
	if err != nil {
		return err
	}
	type agent struct {
		Config Common `json:"adapterConfig"`
	}
	err = core.Validate(agent{common})
	if err == nil {
		err = cmp.Or(ValidateEnv("adapterConfig.env", common.Env), common.validatePaths())
	}
	if err != nil {
		return err
	}
	return schema.Check("adapterConfig", s.byType[typ].info.Schema, own)
}
