package claude

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/paperclip/paperclip/adapter/cli"
	"github.com/paperclip/paperclip/core"
)

const (
	defaultMaxTurns = 300
	defaultTools    = "Bash,Skill,mcp__paperclip"
)

// Config is an agent's configuration. Its zero value works.
type Config struct {
	cli.Settings
	// Effort is low, medium, high, xhigh or max. Empty means the CLI's default.
	Effort string `json:"effort,omitempty"`
	// MaxTurnsPerRun bounds the turns of one run. Zero means 300.
	MaxTurnsPerRun int `json:"maxTurnsPerRun,omitempty"`
	// AllowedTools are the permission rules granted beyond editing the working
	// directory. Empty means Bash, skills and the engine's MCP tools.
	AllowedTools []string `json:"allowedTools,omitempty"`
	// DangerouslySkipPermissions allows every tool. The CLI rejects it as root.
	DangerouslySkipPermissions bool `json:"dangerouslySkipPermissions,omitempty"`
}

const properties = `{
	"effort": {"enum": ["", "low", "medium", "high", "xhigh", "max"],
		"description": "How hard the model thinks. The default is the CLI's."},
	"maxTurnsPerRun": {"type": "integer", "minimum": 0, "maximum": 100000,
		"description": "The most turns in one run. 0 means 300."},
	"allowedTools": {"type": "array", "maxItems": 200, "items": {"type": "string", "maxLength": 500, "pattern": "^[A-Za-z]"},
		"description": "Permission rules granted beyond editing the working directory. The default is Bash, Skill and mcp__paperclip."},
	"dangerouslySkipPermissions": {"type": "boolean",
		"description": "Allows every tool. The CLI refuses this as root."}
}`

// buildArgs returns the command line. An empty session starts a new one, and a zero limit means
// no limit.
func (c Config) buildArgs(files inputFiles, session string, limit core.Money) []string {
	args := []string{"--print", "--output-format", "stream-json", "--verbose"}
	if c.DangerouslySkipPermissions {
		args = append(args, "--dangerously-skip-permissions")
	} else {
		args = append(args, "--permission-mode", "acceptEdits", "--allowedTools", cmp.Or(strings.Join(c.AllowedTools, ","), defaultTools))
	}
	args = append(args,
		"--include-partial-messages", "--forward-subagent-text", // otherwise some usage shows only at the end
		"--append-system-prompt-file", files.instructions,
		"--system-prompt-snapshot", "off", // otherwise a resumed conversation keeps its first instructions
		"--strict-mcp-config", // otherwise the login brings its owner's connectors
		"--max-turns", strconv.Itoa(cmp.Or(c.MaxTurnsPerRun, defaultMaxTurns)),
	)
	args = cli.Option(args, "--add-dir", files.skills)
	args = cli.Option(args, "--mcp-config", files.mcp)
	args = cli.Option(args, "--model", c.Model)
	args = cli.Option(args, "--effort", c.Effort)
	args = cli.Option(args, "--resume", session)
	if limit > 0 {
		args = append(args, "--max-budget-usd", strconv.FormatFloat(float64(limit)/float64(core.Dollar), 'f', -1, 64))
	}
	return append(args, c.ExtraArgs...)
}
