package acp

import (
	"cmp"
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/paperclip/paperclip/adapter/cli"
	"github.com/paperclip/paperclip/adapter/internal/endpoint"
	"github.com/paperclip/paperclip/adapter/internal/login"
)

// Config is an agent's configuration. Its zero value runs Claude's ACP server.
type Config struct {
	cli.Settings
	// Agent is claude, codex, gemini, opencode, hermes or custom. It gives the command line,
	// and says which of the host's logins is lent. Empty means claude or, with a command, custom.
	Agent string `json:"agent,omitempty"`
	// AgentCommand is a program and its arguments, which replace those of Agent. Quotes keep
	// spaces in a word. No shell reads it.
	AgentCommand string `json:"agentCommand,omitempty"`
	// Mode is persistent, or oneshot for a new conversation on every run. Empty means persistent.
	Mode string `json:"mode,omitempty"`
	// ThinkingEffort is one of the agent's levels. Empty means the agent's default.
	ThinkingEffort string `json:"thinkingEffort,omitempty"`
	// PermissionMode is approve-all, approve-reads or deny-all. Empty means approve-all.
	PermissionMode string `json:"permissionMode,omitempty"`
	// NonInteractivePermissions says what a request that is not approved does: deny lets the
	// agent continue, and fail ends the run. Empty means deny.
	NonInteractivePermissions string `json:"nonInteractivePermissions,omitempty"`
}

const properties = `{
	"agent": {"enum": ["", "claude", "codex", "gemini", "opencode", "hermes", "custom"],
		"description": "Gives the command line and the host's login. The default is claude or, with a command, custom."},
	"agentCommand": {"type": "string", "maxLength": 8192, "pattern": "^([^\"']|\"[^\"]*\"|'[^']*')*$",
		"description": "A program and its arguments, in place of the agent's. Quotes keep spaces in a word. No shell reads it."},
	"mode": {"enum": ["", "persistent", "oneshot"],
		"description": "With oneshot, every run is a fresh conversation. The default is persistent."},
	"thinkingEffort": {"type": "string", "maxLength": 200,
		"description": "One of the agent's levels of thinking. The default is the agent's."},
	"permissionMode": {"enum": ["", "approve-all", "approve-reads", "deny-all"],
		"description": "Which of the agent's requests for permission are granted. The default is approve-all."},
	"nonInteractivePermissions": {"enum": ["", "deny", "fail"],
		"description": "Whether a request that is not granted is denied, or fails the run. The default is deny."},
	"warmHandleIdleMs": {"const": 0,
		"description": "No process is kept between runs."}
}`

// preset is a built-in agent definition. Its lists are separated by spaces.
type preset struct {
	command string
	// logins are environment variable names. loginFile is nil if the host's file is not lent.
	logins    string
	loginFile func() login.File
	endpoints cli.EndpointRules
	// defaults are NAME=value.
	defaults string
}

var presets = map[string]preset{
	"claude": {
		command: "claude-agent-acp", defaults: "DISABLE_AUTOUPDATER=1",
		logins: "ANTHROPIC_API_KEY ANTHROPIC_AUTH_TOKEN CLAUDE_CODE_OAUTH_TOKEN", loginFile: login.Claude, endpoints: endpoint.Claude,
	},
	"codex": {
		command: "codex-acp", logins: "OPENAI_API_KEY CODEX_API_KEY",
		loginFile: func() login.File { return login.Codex("") }, endpoints: endpoint.Codex,
	},
	"gemini": {
		command: "gemini --acp", logins: "GEMINI_API_KEY GOOGLE_API_KEY", endpoints: endpoint.Gemini,
		// Without these, it loads no MCP server and starts twice.
		defaults: "GEMINI_CLI_TRUST_WORKSPACE=true GEMINI_CLI_NO_RELAUNCH=true",
	},
	"opencode": {command: "opencode acp", loginFile: login.OpenCode, endpoints: endpoint.OpenCode, defaults: "OPENCODE_DISABLE_AUTOUPDATE=1"},
	"hermes":   {command: "hermes acp", endpoints: endpoint.Hermes},
}

// selectEndpointRules returns the rules of the agent's program. A custom agent is lent nothing,
// but its home may hold what a known one was lent.
func (l launchConfig) selectEndpointRules() cli.EndpointRules {
	if l.preset.command == "" {
		return endpoint.Unknown
	}
	return l.preset.endpoints
}

// launchConfig is a Config whose command line is resolved during decoding: Command is the
// program, and ExtraArgs are all its arguments.
type launchConfig struct {
	Config
	preset preset
}

var (
	wordPattern   = regexp.MustCompile(`([^\s"']|"[^"]*"|'[^']*')+`)
	quotedPattern = regexp.MustCompile(`"([^"]*)"|'([^']*)'`)
)

func (l *launchConfig) UnmarshalJSON(data []byte) error {
	if err := json.Unmarshal(data, &l.Config); err != nil {
		return err
	}
	line := strings.TrimSpace(l.AgentCommand)
	if l.Agent == "" && line+l.Command == "" {
		l.Agent = "claude"
	}
	l.preset = presets[l.Agent]
	var program string
	var args []string
	for i, w := range wordPattern.FindAllString(cmp.Or(line, l.preset.command), -1) {
		w = quotedPattern.ReplaceAllString(w, "$1$2")
		if i == 0 {
			program = w
		} else {
			args = append(args, w)
		}
	}
	l.Command, l.ExtraArgs = cmp.Or(l.Command, program), slices.Concat(args, l.ExtraArgs)
	if l.Command == "" {
		return errors.New("a custom agent needs agentCommand or command")
	}
	return nil
}
