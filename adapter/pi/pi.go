// Package pi runs agents on the Pi coding agent, which must be installed on the host.
//
// It is tested against version 0.73.1.
package pi

import (
	"cmp"
	"context"
	"crypto/rand"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/adapter/cli"
	"github.com/paperclip/paperclip/adapter/internal/endpoint"
	"github.com/paperclip/paperclip/adapter/internal/login"
	"github.com/paperclip/paperclip/adapter/internal/provider"
	"github.com/paperclip/paperclip/adapter/runner"
)

// Type is the adapter's type.
const Type = "pi_local"

const name = "Pi"

// New returns the adapter.
func New() adapter.Adapter {
	return cli.New(cli.Runtime[Config]{
		Type: Type, Name: name, Program: "pi", Install: "npm install -g @mariozechner/pi-coding-agent",
		Properties: properties, Run: run, Grows: true,
		ID: regexp.MustCompile(`^[A-Z2-7]{26}:[0-9a-f-]{36}$`), // the name of its file, and Pi's own id
		Check: func(_ context.Context, cfg Config) error {
			_, err := provider.Parse(cfg.Model, cfg.BaseURL)
			return err
		},
		Endpoints: func(cfg Config) cli.EndpointRules { return provider.AddPrefix(endpoint.Pi, cfg.Model) },
		Defaults:  map[string]string{"PI_OFFLINE": "1", "PI_TELEMETRY": "0"},
	})
}

func run(ctx context.Context, a *cli.Attempt, cfg Config) (adapter.Result, error) {
	account, err := provider.Parse(cfg.Model, cfg.BaseURL)
	if err != nil {
		return adapter.Result{}, err
	}
	// Pi silently replaces a missing or corrupt conversation.
	file, _, _ := strings.Cut(cmp.Or(a.Session, rand.Text()), ":")
	session := filepath.Join(".pi", "paperclip", file+".jsonl")
	if a.Session != "" && a.InHome(func(home *os.Root) error { _, err := home.Stat(session); return err }) != nil {
		return adapter.Result{}, newLostConversationError(a.Session)
	}
	if err := account.LogIn(ctx, a, login.Pi(), nil); err != nil {
		return adapter.Result{}, err
	}
	args, err := cfg.writeInputFiles(ctx, a)
	if err != nil {
		return adapter.Result{}, err
	}
	args = append(args, "--provider", account.Provider, "--model", account.Model, "--session", filepath.Join(a.Home, session))
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	events := &parser{attempt: a, account: account, file: file, stop: stop}
	exit, err := a.Run(ctx, runner.Command{
		Program: a.Program, Args: append(args, cfg.ExtraArgs...),
		Stdin: "Task:\n" + a.Request.Prompt, // so that it cannot begin with a slash command
		Line:  events.handleLine, Hide: isRepeat, Stderr: events.meter.scanStderr,
	})
	events.meter.reconcileUsage(a)
	exit.Summary, err = events.classifyResult(exit.Stderr, err)
	return exit.Result, err
}

func newLostConversationError(session string) error {
	return adapter.Fail(adapter.LostConversation, "the file of Pi's conversation %q is missing or damaged", session)
}
