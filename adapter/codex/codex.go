// Package codex runs agents on OpenAI's Codex CLI, which must be installed on the host.
//
// It logs in with the agent's configured key, else the host's key or subscription.
// It is tested against version 0.177.4.
package codex

import (
	"cmp"
	"context"
	"errors"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/adapter/cli"
	"github.com/paperclip/paperclip/adapter/internal/clihome"
	"github.com/paperclip/paperclip/adapter/internal/endpoint"
	"github.com/paperclip/paperclip/adapter/runner"
)

// Type is the adapter's type.
const Type = "codex_local"

const name = "Codex"

// New returns the adapter.
func New() adapter.Adapter {
	return cli.New(cli.Runtime[Config]{
		Type: Type, Name: name, Program: "codex", Install: "npm install -g @openai/codex",
		Properties: properties, ID: cli.UUID, Run: run,
		Logins:    []string{codexKey, openAIKey},
		Clouds:    []string{homeVariable},
		Inherit:   []string{urlVariable},
		Private:   []string{"OPENAI_ORGANIZATION", "OPENAI_PROJECT"},
		Endpoints: func(Config) cli.EndpointRules { return endpoint.Codex },
	})
}

func run(ctx context.Context, a *cli.Attempt, cfg Config) (adapter.Result, error) {
	home := clihome.Open(a, "codex")
	defer home.Close()
	url := cmp.Or(cfg.BaseURL, a.Env[urlVariable])
	billing, err := logIn(ctx, a, home, url)
	if err != nil {
		return adapter.Result{}, err
	}
	// The databases only index the rollouts, and are far larger.
	a.Env[homeVariable], a.Env["CODEX_SQLITE_HOME"] = home.Path(), a.Scratch
	err = errors.Join(
		home.Write("config.toml", cfg.buildTOML(a, url)),
		home.Write("AGENTS.md", []byte(a.Instructions)), // unlike developer_instructions, it is read again on resume
		a.SkillsAt(ctx, home.Name("skills")),
	)
	if err != nil {
		return adapter.Result{}, err
	}
	events := &parser{attempt: a, saveSessionID: home.Remember, openCalls: map[string]bool{}}
	usage := &meter{report: a.Request.Report, billing: billing}
	stop := home.Follow("sessions", usage.handleLine)
	exit, err := a.Run(ctx, runner.Command{Program: a.Program, Args: cfg.buildArgs(a.Session), Stdin: a.Request.Prompt, Line: events.handleLine})
	stop()
	usage.reconcileUsage(cfg.Model, events.usage)
	exit.Summary, err = events.classifyResult(exit.Stderr, err)
	return exit.Result, err
}
