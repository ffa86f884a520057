package codex

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/adapter/cli"
	"github.com/paperclip/paperclip/adapter/sandbox"
)

// Config is an agent's configuration. Its zero value works.
type Config struct {
	cli.Settings
	// BaseURL is a server of OpenAI's Responses API, such as "http://localhost:11434/v1".
	// It gets only a key from the agent's own environment. Empty means OpenAI.
	BaseURL string `json:"baseUrl,omitempty"`
	// ModelReasoningEffort is the reasoning effort, such as "high". Empty means the CLI's default.
	ModelReasoningEffort string `json:"modelReasoningEffort,omitempty"`
	// Search lets the model search the live web.
	Search bool `json:"search,omitempty"`
	// FastMode asks for OpenAI's faster and more expensive service tier.
	FastMode bool `json:"fastMode,omitempty"`
	// DangerouslyBypassApprovalsAndSandbox turns off the CLI's own sandbox, which is used
	// only where the engine has none.
	DangerouslyBypassApprovalsAndSandbox bool `json:"dangerouslyBypassApprovalsAndSandbox,omitempty"`
}

const properties = `{
	"baseUrl": {"type": "string", "maxLength": 2000, "pattern": "^(https?://[!-~]+)?$",
		"description": "A server of OpenAI's Responses API, such as http://localhost:11434/v1. The default is OpenAI."},
	"modelReasoningEffort": {"type": "string", "pattern": "^[a-z]{0,20}$",
		"description": "How hard the model thinks, such as low, medium, high or xhigh. The default is the CLI's."},
	"search": {"type": "boolean",
		"description": "Lets the model search the live web."},
	"fastMode": {"type": "boolean",
		"description": "Asks for OpenAI's faster and dearer service tier."},
	"dangerouslyBypassApprovalsAndSandbox": {"type": "boolean",
		"description": "Turns off the CLI's own sandbox, which is used only where the engine has none."}
}`

// buildArgs returns the command line. An empty session starts a new one.
func (c Config) buildArgs(session string) []string {
	args := cli.Option([]string{"exec", "--json", "--skip-git-repo-check"}, "--model", c.Model)
	args = append(args, c.ExtraArgs...) // some options are rejected after "resume"
	return append(cli.Option(args, "resume", session), "-")
}

const fixedSettings = `approval_policy = "never"
allow_login_shell = false # or the system's profile replaces PATH
check_for_update_on_startup = false
cli_auth_credentials_store = "file"
analytics.enabled = false
skills.bundled.enabled = false
features.apps = false
features.plugins = false
features.shell_snapshot = false # it would write the run token to a file
features.unbounded_connection_retries = false
shell_environment_policy.ignore_default_excludes = true # or the shell lacks the run token
shell_environment_policy.exclude = ["` + codexKey + `"]
`

// buildTOML returns config.toml. url is the model's server, or empty for OpenAI.
func (c Config) buildTOML(a *cli.Attempt, url string) []byte {
	b := bytes.NewBufferString(fixedSettings)
	set := func(key string, value any) { fmt.Fprintf(b, "%s = %s\n", key, adapter.JSON(value)) }
	// The CLI's sandbox needs mounts, which the engine's denies.
	if c.DangerouslyBypassApprovalsAndSandbox || isConfining(a.Request.Sandbox) {
		set("sandbox_mode", "danger-full-access")
	} else {
		set("sandbox_mode", "workspace-write")
		set("sandbox_workspace_write.network_access", true)
		set("sandbox_workspace_write.exclude_slash_tmp", true)
		set("sandbox_workspace_write.writable_roots", listWritableRoots(a))
	}
	if c.ModelReasoningEffort != "" {
		set("model_reasoning_effort", c.ModelReasoningEffort)
	}
	if c.Search {
		set("web_search", "live")
	}
	if c.FastMode {
		set("service_tier", "fast")
		set("features.fast_mode", true)
	}
	if url != "" {
		set("model_provider", "configured")
		set("model_providers.configured.name", "configured")
		set("model_providers.configured.base_url", url)
		if a.Env[codexKey] != "" {
			set("model_providers.configured.env_key", codexKey)
		}
	}
	if mcp := a.Request.MCPURL(); mcp != "" {
		set("mcp_servers.paperclip.url", mcp)
		set("mcp_servers.paperclip.bearer_token_env_var", "PAPERCLIP_API_KEY")
		set("mcp_servers.paperclip.default_tools_approval_mode", "approve")
	}
	return b.Bytes()
}

func isConfining(box adapter.Sandbox) bool {
	return box != nil && box != sandbox.None() && box.Check() == nil
}

// listWritableRoots lists the directories that the CLI's sandbox must open beyond the working one. It
// keeps a .git, and a worktree's part of one, read-only unless that is named.
func listWritableRoots(a *cli.Attempt) []string {
	roots := []string{a.Home, filepath.Join(a.Dir, ".git")}
	for _, g := range a.Request.Access.Grants {
		if g.Write {
			dir, _ := filepath.EvalSymlinks(g.Path)
			roots = append(roots, dir)
		}
	}
	return slices.DeleteFunc(roots, func(dir string) bool {
		info, err := os.Lstat(dir)
		return err != nil || !info.IsDir()
	})
}
