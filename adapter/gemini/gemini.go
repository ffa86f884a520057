// Package gemini runs agents on Google's Gemini CLI, which must be installed on the host.
//
// It logs in with the agent's configured key, else the host's key or Google account.
// It is tested against version 0.72.0.
package gemini

import (
	"context"
	"errors"
	"strings"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/adapter/cli"
	"github.com/paperclip/paperclip/adapter/internal/clihome"
	"github.com/paperclip/paperclip/adapter/internal/endpoint"
	"github.com/paperclip/paperclip/adapter/runner"
)

// Type is the adapter's type.
const Type = "gemini_local"

const (
	name = "Gemini CLI"

	geminiKey      = "GEMINI_API_KEY"
	googleKey      = "GOOGLE_API_KEY"
	vertexVariable = "GOOGLE_GENAI_USE_VERTEXAI"
	urlVariable    = "GOOGLE_GEMINI_BASE_URL"
	homeVariable   = "GEMINI_CLI_HOME"

	loginFile = ".gemini/oauth_creds.json"
)

// New returns the adapter.
func New() adapter.Adapter {
	return cli.New(cli.Runtime[Config]{
		Type: Type, Name: name, Program: "gemini", Install: "npm install -g @google/gemini-cli",
		Properties: properties, ID: cli.UUID, Run: run,
		Logins:    []string{geminiKey, googleKey},
		Clouds:    []string{vertexVariable, homeVariable},
		Inherit:   []string{urlVariable, "GEMINI_MODEL", "GOOGLE_CLOUD_PROJECT", "GOOGLE_CLOUD_LOCATION"},
		Endpoints: func(Config) cli.EndpointRules { return endpoint.Gemini },
		Defaults: map[string]string{
			"GEMINI_CLI_TRUST_WORKSPACE": "true",
			"GEMINI_CLI_NO_RELAUNCH":     "true", // otherwise it starts twice, to enlarge its heap
			"NO_BROWSER":                 "true",
		},
	})
}

func run(ctx context.Context, a *cli.Attempt, cfg Config) (adapter.Result, error) {
	home := clihome.Open(a, "gemini")
	defer home.Close()
	method, billing, err := logIn(ctx, a, home, cfg.BaseURL)
	if err != nil {
		return adapter.Result{}, err
	}
	if method == "" {
		return adapter.Result{}, adapter.Fail(adapter.Login, "%s is not logged in %s", name, loginAdvice)
	}
	a.Env[homeVariable] = home.Path()
	err = errors.Join(
		home.Write(".gemini/settings.json", cfg.buildSettingsFile(a, method)),
		home.Write(".gemini/policies/paperclip.toml", cfg.buildPolicy()),
		home.Write(".gemini/GEMINI.md", []byte(cli.Literal(a.Instructions))), // otherwise "@name" is an import
		a.SkillsAt(ctx, home.Name(".gemini/skills")),
	)
	if err != nil {
		return adapter.Result{}, err
	}
	events, usage := &parser{attempt: a, saveSessionID: home.Remember}, newMeter(a.Request.Report, billing)
	stop := home.Follow(".gemini/tmp", usage.handleLine)
	exit, err := a.Run(ctx, runner.Command{
		Program: a.Program,
		Args:    cfg.buildArgs(a.Session),
		Stdin:   mentionEscaper.Replace(cli.Literal(a.Request.Prompt)),
		Line:    events.handleLine,
	})
	stop()
	usage.reconcileUsage(events.result.Stats.Models)
	exit.Summary, err = events.classifyResult(exit, err)
	return exit.Result, err
}

// mentionEscaper escapes each @, since this CLI inlines a file even from the middle of a word.
var mentionEscaper = strings.NewReplacer(`\@`, `\@`, `@`, `\@`)
