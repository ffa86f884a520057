// Package opencode runs agents on OpenCode, which must be installed on the host.
//
// It is tested against version 1.19.5.
package opencode

import (
	"context"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/adapter/cli"
	"github.com/paperclip/paperclip/adapter/internal/endpoint"
	"github.com/paperclip/paperclip/adapter/internal/login"
	"github.com/paperclip/paperclip/adapter/internal/provider"
	"github.com/paperclip/paperclip/adapter/runner"
)

// Type is the adapter's type.
const Type = "opencode_local"

const name = "OpenCode"

// New returns the adapter.
func New() adapter.Adapter {
	return cli.New(cli.Runtime[Config]{
		Type: Type, Name: name, Program: "opencode", Install: "npm install -g opencode-ai",
		Properties: properties, Run: run,
		Check: func(_ context.Context, cfg Config) error {
			_, err := provider.Parse(cfg.Model, cfg.BaseURL)
			return err
		},
		Endpoints: func(cfg Config) cli.EndpointRules { return provider.AddPrefix(endpoint.OpenCode, cfg.Model) },
		Defaults:  map[string]string{"OPENCODE_DISABLE_AUTOUPDATE": "1", "OPENCODE_DISABLE_LSP_DOWNLOAD": "1", "OPENCODE_PURE": "1"},
	})
}

func run(ctx context.Context, a *cli.Attempt, cfg Config) (adapter.Result, error) {
	account, err := provider.Parse(cfg.Model, cfg.BaseURL)
	if err != nil {
		return adapter.Result{}, err
	}
	if err := account.LogIn(ctx, a, login.OpenCode(), nil); err != nil {
		return adapter.Result{}, err
	}
	if err := cfg.prepareSettings(ctx, a); err != nil {
		return adapter.Result{}, err
	}
	// Without a title, it asks a model for one and does not report the cost.
	args := []string{
		"run", "--format", "json", "--print-logs", "--log-level", "ERROR",
		"--title", "Paperclip", "--dir", a.Dir, "--model", account.Provider + "/" + account.Model,
	}
	args = cli.Option(args, "--variant", cfg.Variant)
	args = cli.Option(args, "--session", a.Session)
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	events := &parser{attempt: a, account: account, log: errorLog{stop: stop}}
	exit, err := a.Run(ctx, runner.Command{
		Program: a.Program, Args: append(args, cfg.ExtraArgs...), Stdin: a.Request.Prompt, Line: events.handleLine, Stderr: events.log.scanChunk,
	})
	exit.Summary, err = events.classifyResult(exit, err, ctx.Err() != nil)
	return exit.Result, err
}
