// Package cursor runs agents on Cursor's command-line agent, which must be installed on the host.
//
// It is tested only on a stub that prints the program's documented output.
package cursor

import (
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/adapter/cli"
	"github.com/paperclip/paperclip/adapter/internal/endpoint"
	"github.com/paperclip/paperclip/adapter/internal/login"
	"github.com/paperclip/paperclip/adapter/internal/provider"
	"github.com/paperclip/paperclip/adapter/runner"
)

// Type is the adapter's type.
const Type = "cursor"

const (
	name        = "Cursor"
	keyVariable = "CURSOR_API_KEY"
)

// Config is an agent's configuration. Its zero value works.
type Config struct {
	cli.Settings
	// Mode is plan or ask, in which the agent changes nothing. Empty allows changes.
	Mode string `json:"mode,omitempty"`
}

const properties = `{
	"mode": {"enum": ["", "plan", "ask"],
		"description": "A mode in which the agent changes nothing. The default lets it work."}
}`

// New returns the adapter.
func New() adapter.Adapter {
	return cli.New(cli.Runtime[Config]{
		Type: Type, Name: name, Program: "agent", Install: "curl https://cursor.com/install -fsS | bash",
		Properties: properties, ID: cli.UUID, Run: run, Logins: []string{keyVariable},
		Endpoints: func(Config) cli.EndpointRules { return endpoint.Cursor },
	})
}

func run(ctx context.Context, a *cli.Attempt, cfg Config) (adapter.Result, error) {
	if a.Session != "" && isConversationMissing(a) {
		return adapter.Result{}, adapter.Fail(adapter.LostConversation, "Cursor has no files of the conversation %q", a.Session)
	}
	if a.Env[keyVariable] == "" && a.Env["HOME"] == a.Home {
		if _, err := a.Lend(ctx, login.Cursor()); err != nil {
			return adapter.Result{}, err
		}
	}
	plugin, err := writeInputFiles(ctx, a)
	if err != nil {
		return adapter.Result{}, err
	}
	// Without --force, it rejects every command and edit.
	args := []string{"--print", "--output-format", "stream-json", "--trust", "--force", "--approve-mcps", "--workspace", a.Dir}
	args = cli.Option(args, "--plugin-dir", plugin)
	args = cli.Option(args, "--model", cfg.Model)
	args = cli.Option(args, "--mode", cfg.Mode)
	args = cli.Option(args, "--resume", a.Session)
	events := &parser{attempt: a, account: provider.Account{Provider: Type, Model: cfg.Model}}
	exit, err := a.Run(ctx, runner.Command{
		Program: a.Program, Args: append(args, cfg.ExtraArgs...), Line: events.handleLine,
		Stdin: cli.Literal(a.Instructions + "\n\n" + a.Request.Prompt), // it takes no system prompt
	})
	exit.Summary, err = events.classifyResult(exit.Stderr, err)
	return exit.Result, err
}

// mcpConfig leaves it to the CLI to read the token from its environment.
const mcpConfig = `{"mcpServers":{"paperclip":{"url":%s,"headers":{"Authorization":"Bearer ${env:PAPERCLIP_API_KEY}"}}}}`

// writeInputFiles configures the MCP server, and returns a plugin that holds the skills, if
// there are any.
func writeInputFiles(ctx context.Context, a *cli.Attempt) (plugin string, err error) {
	if url := a.Request.MCPURL(); url != "" {
		_, err = a.WriteHome(".cursor/mcp.json", fmt.Appendf(nil, mcpConfig, adapter.JSON(url)))
	}
	if len(a.Request.Skills) == 0 || err != nil {
		return "", err
	}
	plugin = path.Join(".paperclip", "cursor", a.Request.Skills.Digest())
	if err = a.SkillsAt(ctx, plugin+"/skills"); err == nil {
		_, err = a.WriteHome(plugin+"/.cursor-plugin/plugin.json", []byte(`{"name":"paperclip"}`))
	}
	return filepath.Join(a.Home, plugin), err
}

// isConversationMissing reports whether the conversation is gone from chats/WORKSPACE/ID, as
// the CLI would begin an empty one under the same id. It reports false if the CLI's directory
// is overridden.
func isConversationMissing(a *cli.Attempt) bool {
	if a.Env["HOME"] != a.Home || a.Env["XDG_CONFIG_HOME"]+a.Env["CURSOR_CONFIG_DIR"] != "" {
		return false
	}
	return !slices.ContainsFunc([]string{".cursor/chats", ".config/cursor/chats"}, func(chats string) bool {
		return a.InHome(func(home *os.Root) error {
			dir, err := home.OpenFile(chats, os.O_RDONLY|syscall.O_NONBLOCK, 0) // otherwise a pipe would block
			if err != nil {
				return err
			}
			defer func() { _ = dir.Close() }()
			workspaces, _ := dir.Readdirnames(0)
			for _, workspace := range workspaces {
				if _, err := home.Stat(path.Join(chats, workspace, a.Session)); err == nil {
					return nil
				}
			}
			return os.ErrNotExist
		}) == nil
	})
}
