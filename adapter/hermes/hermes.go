// Package hermes runs agents on Hermes Agent, which must be installed on the host.
//
// It is tested only on a stub that prints the program's documented output.
package hermes

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"regexp"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/adapter/cli"
	"github.com/paperclip/paperclip/adapter/internal/endpoint"
	"github.com/paperclip/paperclip/adapter/internal/login"
	"github.com/paperclip/paperclip/adapter/internal/provider"
	"github.com/paperclip/paperclip/adapter/runner"
	"github.com/paperclip/paperclip/core"
)

// Type is the adapter's type.
const Type = "hermes_local"

const (
	name           = "Hermes"
	promptVariable = "HERMES_EPHEMERAL_SYSTEM_PROMPT"
	// maxVariableSize is the maximum size of an environment variable on every system, in bytes.
	maxVariableSize = 32000
)

// New returns the adapter.
func New() adapter.Adapter {
	return cli.New(cli.Runtime[Config]{
		Type: Type, Name: name, Program: "hermes", Install: "pip install hermes-agent",
		Properties: properties, ID: regexp.MustCompile(`^\d{8}_\d{6}_[0-9a-f]{6,32}$`), Run: run,
		Endpoints: func(cfg Config) cli.EndpointRules { return provider.AddPrefix(endpoint.Hermes, cfg.Provider) },
		Check:     func(_ context.Context, cfg Config) error { _, err := cfg.parseAccount(); return err },
	})
}

func run(ctx context.Context, a *cli.Attempt, cfg Config) (adapter.Result, error) {
	account, err := cfg.parseAccount()
	if err != nil {
		return adapter.Result{}, err
	}
	if err := account.LogIn(ctx, a, login.Hermes(), readHostKeys()); err != nil {
		return adapter.Result{}, err
	}
	if account.Provider == "openai-codex" {
		account.Billing = core.BillingSubscription
	}
	if err := cfg.writeSettings(ctx, a); err != nil {
		return adapter.Result{}, err
	}
	prompt, instructions := a.Request.Prompt, a.Instructions+"\n\n"+a.Env[promptVariable]
	if len(instructions) <= maxVariableSize {
		a.Env[promptVariable] = instructions
	} else {
		prompt = a.Instructions + "\n\n" + prompt
	}
	events := &parser{attempt: a, account: account}
	exit, err := a.Run(ctx, runner.Command{
		Program: a.Program, Args: cfg.buildArgs(a), Stdin: cli.Literal(prompt), Line: events.handleLine, Hide: isFragment,
	})
	if !*cmp.Or(cfg.PersistSession, new(true)) {
		a.Request.Report.Save(nil)
	}
	exit.Summary, err = events.classifyResult(exit.Stderr, err)
	return exit.Result, err
}

var assignment = regexp.MustCompile(`(?:^\x{feff}?|[\r\n])[ \t]*(?:export[ \t]+)?(\w+)[ \t]*=[ \t]*["']?([^\s"'#]*)`)

// readHostKeys reads the file in which Hermes keeps keys. It is not lent, as it holds other secrets too.
func readHostKeys() map[string]string {
	data, _ := os.ReadFile(filepath.Join(filepath.Dir(login.Hermes().Source), ".env"))
	keys := map[string]string{}
	for _, found := range assignment.FindAllStringSubmatch(string(data), -1) {
		keys[found[1]] = found[2]
	}
	return keys
}
