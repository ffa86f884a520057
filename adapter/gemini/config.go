package gemini

import (
	"cmp"
	"fmt"
	"os"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/adapter/cli"
)

const defaultMaxTurns = 300

// Config is an agent's configuration. Its zero value works.
type Config struct {
	cli.Settings
	// BaseURL is the origin of a server of the Gemini API. It gets only a key from the
	// agent's own environment. Empty means Google.
	BaseURL string `json:"baseUrl,omitempty"`
	// MaxTurnsPerRun bounds the turns of one run. Zero means 300.
	MaxTurnsPerRun int `json:"maxTurnsPerRun,omitempty"`
	// Yolo also allows the web tools, and MCP servers other than the engine's.
	Yolo bool `json:"yolo,omitempty"`
}

const properties = `{
	"baseUrl": {"type": "string", "maxLength": 2000, "pattern": "^(https?://[!-~]+)?$",
		"description": "The origin of a server of the Gemini API. The default is Google."},
	"maxTurnsPerRun": {"type": "integer", "minimum": 0, "maximum": 100000,
		"description": "The most turns in one run. 0 means 300."},
	"yolo": {"type": "boolean",
		"description": "Also allows the web tools, and MCP servers other than the engine's."},
	"sandbox": {"enum": [false],
		"description": "The CLI's container cannot be used. The engine's sandbox confines the agent."}
}`

// buildArgs returns the command line. An empty session starts a new one.
func (c Config) buildArgs(session string) []string {
	// Any other mode rejects ordinary commands, such as "find -exec", whatever the policy says.
	args := []string{"--output-format", "stream-json", "--approval-mode", "yolo"}
	args = cli.Option(args, "--model", c.Model)
	args = cli.Option(args, "--resume", session)
	return append(args, c.ExtraArgs...)
}

// buildPolicy denies what an agent's work does not need.
func (c Config) buildPolicy() []byte {
	if c.Yolo {
		return nil
	}
	return []byte(`[[rule]]
toolName = ["web_fetch", "google_web_search", "mcp_*"]
decision = "deny"
priority = 100

[[rule]]
mcpName = "paperclip"
toolName = "*"
decision = "allow"
priority = 200
`)
}

// settingsFile has fewer attempts than the CLI's ten, which take minutes. The engine retries too.
const settingsFile = `{
	"general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false, "maxAttempts": 4},
	"privacy": {"usageStatisticsEnabled": false},
	"security": {"auth": {"selectedType": %q}, "environmentVariableRedaction": {"allowed": ["PAPERCLIP_API_KEY"]}},
	"model": {"maxSessionTurns": %d},
	"context": {"fileName": ["GEMINI.md", "AGENTS.md"], "includeDirectoryTree": false, "includeDirectories": %s},
	"mcpServers": {%s}
}`

// mcpServer leaves it to the CLI to read the token from its environment.
const mcpServer = `"paperclip": {"httpUrl": %s, "headers": {"Authorization": "Bearer ${PAPERCLIP_API_KEY}"}}`

// buildSettingsFile returns settings.json.
func (c Config) buildSettingsFile(a *cli.Attempt, loginMethod string) []byte {
	dirs := []string{a.Home, a.Scratch} // where the file tools work, beyond the working directory
	for _, g := range a.Request.Access.Grants {
		if info, err := os.Stat(g.Path); g.Write && err == nil && info.IsDir() {
			dirs = append(dirs, g.Path)
		}
	}
	var mcp string
	if url := a.Request.MCPURL(); url != "" {
		mcp = fmt.Sprintf(mcpServer, adapter.JSON(url))
	}
	return fmt.Appendf(nil, settingsFile, loginMethod, cmp.Or(c.MaxTurnsPerRun, defaultMaxTurns), adapter.JSON(dirs), mcp)
}
