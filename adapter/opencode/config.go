package opencode

import (
	"context"
	"path/filepath"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/adapter/cli"
	"github.com/paperclip/paperclip/adapter/internal/provider"
)

// Config is an agent's configuration. It needs a Model, as provider/model.
type Config struct {
	cli.Settings
	// Variant is the provider's name for a reasoning effort, such as "high".
	Variant string `json:"variant,omitempty"`
	// BaseURL is an OpenAI-compatible server. Model is then the server's own name for the model.
	BaseURL string `json:"baseUrl,omitempty"`
	// DangerouslySkipPermissions allows the web tools, and file tools outside the agent's paths.
	DangerouslySkipPermissions bool `json:"dangerouslySkipPermissions,omitempty"`
}

const properties = `{
	"variant": {"type": "string", "maxLength": 100, "pattern": "^(\\w[\\w.-]*)?$",
		"description": "The provider's name for a reasoning effort, such as high."},
	"dangerouslySkipPermissions": {"type": "boolean",
		"description": "Allows the web tools, and file tools outside the agent's paths."},
	` + provider.Properties + `}`

// configVariable holds settings that take precedence over every file, and belong to one process.
const configVariable = "OPENCODE_CONFIG_CONTENT"

// object is a part of OpenCode's settings.
type object = map[string]any

// prepareSettings configures the CLI's instructions, skills, tools and model.
func (c Config) prepareSettings(ctx context.Context, a *cli.Attempt) error {
	if a.Env[configVariable] != "" {
		return adapter.Fail(adapter.Launch, "the adapter sets adapterConfig.env.%s; put your settings in a file that OPENCODE_CONFIG names", configVariable)
	}
	instructions, err := a.WriteScratch("instructions.md", []byte(a.Instructions))
	if err != nil {
		return err
	}
	skills, err := a.Skills(ctx, "")
	if err != nil {
		return err
	}
	settings := object{
		"instructions": []string{instructions}, "skills": object{"paths": []string{skills}},
		"share": "disabled", "snapshot": false, "permission": c.buildPermissions(a),
		"experimental": object{"continue_loop_on_deny": true}, // otherwise a denied tool ends the run
	}
	if url := a.Request.MCPURL(); url != "" {
		settings["mcp"] = object{"paperclip": object{
			"type": "remote", "url": url, "oauth": false, "timeout": 60000, "headers": object{"Authorization": "Bearer {env:PAPERCLIP_API_KEY}"},
		}}
	}
	if c.BaseURL != "" {
		a.Env["OPENCODE_DISABLE_MODELS_FETCH"] = "1"
		settings["enabled_providers"] = []string{provider.Local}
		settings["provider"] = object{provider.Local: object{
			"npm": "@ai-sdk/openai-compatible", "models": object{c.Model: object{}},
			"options": object{"baseURL": c.BaseURL, "apiKey": "{env:" + provider.LocalKey + "}"},
		}}
	}
	a.Env[configVariable] = string(adapter.JSON(settings))
	return nil
}

// buildPermissions always deny subagents, whose usage the CLI does not report.
func (c Config) buildPermissions(a *cli.Attempt) object {
	if c.DangerouslySkipPermissions {
		return object{"task": "deny", "external_directory": "allow", "read": "allow"}
	}
	outside := object{"*": "deny"} // it sorts first, and the last match wins
	for _, g := range append([]adapter.Grant{{Path: a.Home}, {Path: a.Scratch}}, a.Request.Access.Grants...) {
		outside[filepath.Join(g.Path, "*")] = "allow"
	}
	return object{"task": "deny", "webfetch": "deny", "websearch": "deny", "external_directory": outside}
}
