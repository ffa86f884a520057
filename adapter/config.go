package adapter

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/paperclip/paperclip/core"
)

// Common holds the configuration keys that the engine reads for every adapter.
// An adapter's Config type embeds it, so that one value configures an agent.
type Common struct {
	// Env is added to the agent's environment. Names that start with PAPERCLIP_
	// are the engine's.
	Env map[string]EnvValue `json:"env,omitempty" validate:"max=200"`
	// TimeoutSec bounds a run. Zero means one hour.
	TimeoutSec float64 `json:"timeoutSec,omitempty" validate:"min=0,max=604800"`
	// IdleTimeoutSec bounds the time without output or API calls. Zero means 15
	// minutes for an adapter that streams, and no limit for others.
	IdleTimeoutSec float64 `json:"idleTimeoutSec,omitempty" validate:"min=0,max=604800"`
	// GraceSec is the time between asking the agent to stop and killing it. Zero
	// means 10 seconds.
	GraceSec float64 `json:"graceSec,omitempty" validate:"min=0,max=600"`
	// BootstrapPromptTemplate is prepended to the prompt of a new conversation.
	BootstrapPromptTemplate string `json:"bootstrapPromptTemplate,omitempty" validate:"prose"`
	// PromptTemplate replaces the prompt's standard heartbeat section.
	PromptTemplate string `json:"promptTemplate,omitempty" validate:"prose"`
	// ReadPaths and WritePaths are files and directories, by their absolute paths, that a
	// local agent may use beyond its own.
	ReadPaths  []string `json:"readPaths,omitempty" validate:"max=200"`
	WritePaths []string `json:"writePaths,omitempty" validate:"max=200"`
}

// Grants returns the paths that c gives an agent. A configured HOME is among them.
func (c Common) Grants() (grants []Grant) {
	for _, path := range c.ReadPaths {
		grants = append(grants, Grant{Path: path})
	}
	for _, path := range c.WritePaths {
		grants = append(grants, Grant{Path: path, Write: true})
	}
	if home := c.Env["HOME"].Value; filepath.IsAbs(home) {
		grants = append(grants, Grant{Path: home, Write: true})
	}
	return grants
}

func (c Common) validatePaths() error {
	for field, paths := range map[string][]string{"readPaths": c.ReadPaths, "writePaths": c.WritePaths} {
		for _, path := range paths {
			if !filepath.IsAbs(path) || strings.Contains(path, "\x00") {
				return core.Invalid("adapterConfig."+field, "has %.200q, which is not an absolute path", path)
			}
		}
	}
	return nil
}

// MaxEnvValue bounds the value of one environment variable, in bytes.
const MaxEnvValue = 64 << 10

// EnvValue is plain text or a reference to a secret. In JSON it is a string,
// {"type":"plain","value":...} or {"type":"secret_ref","secretId":...,"version":...}.
type EnvValue struct {
	Value  string
	Secret core.SecretID
	// Version of the secret. Zero means the latest.
	Version int
}

type envJSON struct {
	Type    string          `json:"type"`
	Value   *string         `json:"value,omitempty"`
	Secret  core.SecretID   `json:"secretId,omitzero"`
	Version json.RawMessage `json:"version,omitempty"`
}

const latestVersion = `"latest"`

// MarshalJSON writes one of the two object forms.
func (v EnvValue) MarshalJSON() ([]byte, error) {
	if v.Secret.IsZero() {
		return json.Marshal(envJSON{Type: "plain", Value: &v.Value})
	}
	version := latestVersion
	if v.Version > 0 {
		version = fmt.Sprint(v.Version)
	}
	return json.Marshal(envJSON{Type: "secret_ref", Secret: v.Secret, Version: json.RawMessage(version)})
}

// UnmarshalJSON reads any of the three forms.
func (v *EnvValue) UnmarshalJSON(data []byte) error {
	*v = EnvValue{}
	if bytes.HasPrefix(data, []byte(`"`)) {
		return json.Unmarshal(data, &v.Value)
	}
	var in envJSON
	err := json.Unmarshal(data, &in)
	switch {
	case err == nil && in.Type == "plain" && in.Value != nil:
		v.Value = *in.Value
		return nil
	case err == nil && in.Type == "secret_ref" && !in.Secret.IsZero():
		v.Secret = in.Secret
		if in.Version == nil || string(in.Version) == latestVersion || json.Unmarshal(in.Version, &v.Version) == nil && v.Version > 0 {
			return nil
		}
	}
	return errors.New(`must be a string, {"type":"plain","value":...} or {"type":"secret_ref","secretId":...,"version":"latest" or a number}`)
}

// JSON encodes an adapter's Config for an agent's AdapterConfig. It panics if
// config cannot be encoded.
func JSON(config any) json.RawMessage {
	data, err := json.Marshal(config)
	if err != nil {
		panic(fmt.Errorf("adapter: %w", err))
	}
	return data
}
