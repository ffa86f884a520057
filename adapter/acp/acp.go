// Package acp runs agents on any program that serves the Agent Client Protocol on its
// standard input and output. The program must be installed on the host.
//
// It is tested against Gemini CLI 0.72.0 and OpenCode 1.19.5.
package acp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/adapter/cli"
	"github.com/paperclip/paperclip/adapter/runner"
)

// Type is the adapter's type.
const Type = "acpx_local"

// New returns the adapter.
func New() adapter.Adapter {
	return cli.New(cli.Runtime[launchConfig]{
		Type: Type, Name: "an ACP agent", Properties: properties, Run: run, Endpoints: launchConfig.selectEndpointRules,
		Install: "npm install -g @agentclientprotocol/claude-agent-acp (agent claude), @zed-industries/codex-acp (codex), " +
			"@google/gemini-cli (gemini) or opencode-ai (opencode); or name another in adapterConfig.agentCommand",
	})
}

func run(ctx context.Context, a *cli.Attempt, cfg launchConfig) (adapter.Result, error) {
	if err := cfg.preset.prepareEnvironment(ctx, a, cfg.Model); err != nil {
		return adapter.Result{}, err
	}
	prompt, err := buildPrompt(ctx, a)
	if err != nil {
		return adapter.Result{}, err
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	c := &client{turn: &turn{attempt: a}, config: cfg.Config, stop: stop}
	c.pipeReader, c.pipeWriter = io.Pipe()
	var sessionErr error
	exit, err := a.Run(ctx, runner.Command{
		Program: a.Program, Args: cfg.ExtraArgs, Stdin: prompt,
		Talk: func(ended context.Context, stdin io.Writer) { sessionErr = c.runSession(ctx, ended, stdin, prompt) },
		Line: c.handleLine,
		Hide: func([]byte) bool { return true }, // the turn logs what is worth reading
	})
	if sessionErr == nil {
		exit.Summary, err = c.turn.classifyResult(err)
	} else if f, ok := errors.AsType[*adapter.Failure](sessionErr); ok && err != nil && ctx.Err() == nil {
		err = adapter.Fail(f.Kind, "%v; %v", f, err)
	} else {
		err = sessionErr
	}
	return exit.Result, err
}

// prepareEnvironment sets the preset's default variables and, if the agent has no login and
// names no endpoint, gives it the host's login.
func (p preset) prepareEnvironment(ctx context.Context, a *cli.Attempt, model string) error {
	defaults, logins := strings.Fields(p.defaults), strings.Fields(p.logins)
	set := func(name string) bool { return a.Env[name] != "" }
	if !slices.ContainsFunc(logins, set) && a.Endpoint == "" {
		for _, name := range logins {
			defaults = append(defaults, name+"="+os.Getenv(name))
		}
	}
	for _, entry := range defaults {
		if name, value, _ := strings.Cut(entry, "="); value != "" && !set(name) {
			a.Env[name] = value
		}
	}
	if p.loginFile == nil || slices.ContainsFunc(logins, set) {
		return nil
	}
	file := p.loginFile()
	if provider, _, ok := strings.Cut(model, "/"); ok && len(logins) == 0 { // its file has several providers
		file.Provider = provider
	}
	_, err := a.Lend(ctx, file)
	return err
}

// buildPrompt returns the prompt text. ACP defines no system prompt and no skills directory, so
// the text includes the instructions and the paths of the skills.
func buildPrompt(ctx context.Context, a *cli.Attempt) (string, error) {
	var b strings.Builder
	if a.Instructions != "" {
		fmt.Fprintf(&b, "# Your instructions\n\nThese replace any that you were given earlier.\n\n%s\n\n", a.Instructions)
	}
	if skills := a.Request.Skills; len(skills) > 0 {
		root, err := a.Skills(ctx, "")
		if err != nil {
			return "", err
		}
		b.WriteString("# Your skills\n\nBefore work that a skill describes, read its file, through the shell if need be.\n\n")
		for _, s := range skills {
			fmt.Fprintf(&b, "- %s (%s): %s\n", s.Name, filepath.Join(root, s.Name, "SKILL.md"), strings.Join(strings.Fields(s.Description), " "))
		}
		b.WriteString("\n")
	}
	return cli.Literal(b.String() + a.Request.Prompt), nil
}
