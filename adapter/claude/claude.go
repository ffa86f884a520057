// Package claude runs agents on Claude Code, which must be installed on the host.
//
// It logs in with the agent's configured key, else the host's key or subscription.
// It is tested against version 2.1.358.
package claude

import (
	"context"
	"fmt"
	"strings"
	"syscall"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/adapter/cli"
	"github.com/paperclip/paperclip/adapter/internal/endpoint"
	"github.com/paperclip/paperclip/adapter/runner"
)

// Type is the adapter's type.
const Type = "claude_local"

// New returns the adapter.
func New() adapter.Adapter {
	return cli.New(cli.Runtime[Config]{
		Type: Type, Name: "Claude Code", Program: "claude", Install: "npm install -g @anthropic-ai/claude-code",
		Properties: properties, ID: cli.UUID, Run: run,
		Logins:    strings.Fields(keyVariables + " " + tokenVariable),
		Clouds:    strings.Fields(cloudVariables),
		Inherit:   strings.Fields(settingVariables),
		Private:   []string{"ANTHROPIC_CUSTOM_HEADERS"},
		Endpoints: func(Config) cli.EndpointRules { return endpoint.Claude },
		Defaults: map[string]string{
			"DISABLE_AUTOUPDATER":                      "1",
			"DISABLE_TELEMETRY":                        "1",
			"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
			// The CLI retries even a rejected key, by default for minutes. The engine retries too.
			"CLAUDE_CODE_MAX_RETRIES": "5",
			// A background task that never ends, such as a server, would hold the run open.
			"CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",
		},
	})
}

func run(ctx context.Context, a *cli.Attempt, cfg Config) (adapter.Result, error) {
	billing, err := logIn(ctx, a)
	if err != nil {
		return adapter.Result{}, err
	}
	a.Env["CLAUDE_CODE_TMPDIR"] = a.Scratch // otherwise it uses /tmp
	files, err := writeInputFiles(ctx, a)
	if err != nil {
		return adapter.Result{}, err
	}
	events := &parser{attempt: a, meter: newMeter(a.Request.Report, billing)}
	exit, err := a.Run(ctx, runner.Command{
		Program: a.Program,
		Args:    cfg.buildArgs(files, a.Session, selectCostLimit(a.Request.Allowance, billing)),
		Stdin:   cli.Literal(a.Request.Prompt),
		Stop:    syscall.SIGINT, // unlike SIGTERM, it yields a result with the cost
		Line:    events.handleLine,
		Hide:    isPartial,
	})
	events.meter.flush()
	exit.Summary, err = events.classifyResult(exit.Stderr, err)
	return exit.Result, err
}

// inputFiles holds the paths of the files that are passed to the CLI. Only instructions is always set.
type inputFiles struct{ instructions, skills, mcp string }

// mcpConfig leaves it to the CLI to read the token from its environment.
const mcpConfig = `{"mcpServers":{"paperclip":{"type":"http","url":%s,"alwaysLoad":true,"headers":{"Authorization":"Bearer ${PAPERCLIP_API_KEY}"}}}}`

func writeInputFiles(ctx context.Context, a *cli.Attempt) (e inputFiles, err error) {
	e.instructions, err = a.WriteScratch("instructions.md", []byte(a.Instructions))
	if url := a.Request.MCPURL(); url != "" && err == nil {
		e.mcp, err = a.WriteScratch("mcp.json", fmt.Appendf(nil, mcpConfig, adapter.JSON(url)))
	}
	if len(a.Request.Skills) > 0 && err == nil {
		e.skills, err = a.Skills(ctx, ".claude/skills")
	}
	return e, err
}
