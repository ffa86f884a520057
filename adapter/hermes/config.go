package hermes

import (
	"cmp"
	"context"
	"strconv"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/adapter/cli"
	"github.com/paperclip/paperclip/adapter/internal/provider"
)

const (
	defaultMaxTurns = 300
	defaultToolsets = "terminal,file,skills,todo"
)

// Config is an agent's configuration. Its zero value works.
type Config struct {
	cli.Settings
	// Provider is Hermes's name for the provider. Empty or "auto" means the CLI's default.
	Provider string `json:"provider,omitempty"`
	// BaseURL is an OpenAI-compatible server. It needs a Model, and takes precedence over Provider.
	BaseURL string `json:"baseUrl,omitempty"`
	// Toolsets are separated by commas. Empty means terminal, file, skills and todo.
	Toolsets string `json:"toolsets,omitempty"`
	// MaxTurnsPerRun bounds the turns of one run. Zero means 300.
	MaxTurnsPerRun int `json:"maxTurnsPerRun,omitempty"`
	// PersistSession, if false, makes every run start a new session.
	PersistSession *bool `json:"persistSession,omitempty"`
	// Checkpoints has the CLI keep copies of files before it changes them.
	Checkpoints bool `json:"checkpoints,omitempty"`
	// Verbose has the CLI log more.
	Verbose bool `json:"verbose,omitempty"`
	// DangerouslySkipPermissions allows the commands that the CLI classifies as dangerous.
	DangerouslySkipPermissions bool `json:"dangerouslySkipPermissions,omitempty"`
}

const properties = `{
	"provider": {"type": "string", "maxLength": 100, "pattern": "^(\\w[\\w:.-]*)?$",
		"description": "Hermes's name for a provider. The default is auto."},
	"toolsets": {"type": "string", "maxLength": 2000, "pattern": "^(\\w[\\w, -]*)?$",
		"description": "Toolsets, separated by commas. The default is terminal,file,skills,todo."},
	"maxTurnsPerRun": {"type": "integer", "minimum": 0, "maximum": 100000,
		"description": "The most turns in one run. 0 means 300."},
	"persistSession": {"type": "boolean", "description": "False makes every run start afresh."},
	"checkpoints": {"type": "boolean", "description": "Keeps copies of files before they are changed."},
	"verbose": {"type": "boolean", "description": "Logs more."},
	"dangerouslySkipPermissions": {"type": "boolean", "description": "Allows the commands that Hermes thinks dangerous."},
	"worktreeMode": {"const": false, "description": "Must be false. A project gives each issue a worktree."},
	"quiet": {"const": true, "description": "Must be true, as the adapter reads Hermes's output."},
	"hermesCommand": {"enum": ["", "hermes"], "description": "Name another program in command."},
	` + provider.Properties + `}`

func (c Config) parseAccount() (provider.Account, error) {
	if c.BaseURL != "" {
		return provider.Parse(c.Model, c.BaseURL)
	}
	if c.Provider == "auto" {
		c.Provider = ""
	}
	return provider.Account{Provider: c.Provider, Model: c.Model}, nil
}

// object is a part of Hermes's settings.
type object = map[string]any

// writeSettings writes the settings, in the JSON form of YAML. Runs share the file, so the CLI
// reads per-run values from its environment.
func (c Config) writeSettings(ctx context.Context, a *cli.Attempt) (err error) {
	if a.Env["PAPERCLIP_SKILLS_DIR"], err = a.Skills(ctx, ""); err != nil {
		return err
	}
	if c.BaseURL != "" && (a.Env["HOME"] != a.Home || a.Env["HERMES_HOME"] != "") { // otherwise the prompt would go elsewhere
		return adapter.Fail(adapter.Launch, "adapterConfig.baseUrl cannot be used with HOME or HERMES_HOME in env; name the server in that directory's config.yaml")
	}
	settings := object{"skills": object{"external_dirs": []string{"${PAPERCLIP_SKILLS_DIR}"}}}
	if url := a.Request.MCPURL(); url != "" {
		settings["mcp_servers"] = object{"paperclip": object{"url": url, "headers": object{"Authorization": "Bearer ${PAPERCLIP_API_KEY}"}}}
	}
	if c.BaseURL != "" {
		settings["model"] = object{"provider": "custom", "base_url": c.BaseURL, "api_key": "${" + provider.LocalKey + "}"}
	}
	_, err = a.WriteHome(".hermes/config.yaml", adapter.JSON(settings))
	return err
}

func (c Config) buildArgs(a *cli.Attempt) []string {
	toolsets := cmp.Or(c.Toolsets, defaultToolsets)
	if a.Request.MCPURL() != "" {
		toolsets += ",paperclip"
	}
	args := []string{
		"chat", "--format", "stream-json", "--query-file", "-", "--source", "tool",
		"--toolsets", toolsets, "--max-turns", strconv.Itoa(cmp.Or(c.MaxTurnsPerRun, defaultMaxTurns)),
	}
	if c.BaseURL == "" {
		args = cli.Option(args, "--provider", c.Provider)
	}
	args = cli.Option(args, "--model", c.Model)
	args = cli.Option(args, "--resume", a.Session)
	for _, flag := range []struct {
		name string
		on   bool
	}{{"--checkpoints", c.Checkpoints}, {"--verbose", c.Verbose}, {"--yolo", c.DangerouslySkipPermissions}} {
		if flag.on {
			args = append(args, flag.name)
		}
	}
	return append(args, c.ExtraArgs...)
}
