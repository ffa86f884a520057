// Package cli holds the commands with which people run a company from a terminal.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/api/client"
	"github.com/paperclip/paperclip/cmd/paperclip/internal/local"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/sliceutil"
)

// The kinds of error that the engine lacks.
var (
	errNoServer   = errors.New("no server")
	errUnfinished = errors.New("the work did not succeed")
)

// exitStatus returns the status that docs/cli.md gives an error.
func exitStatus(err error) int {
	for status, kinds := range [][]error{
		2: {core.ErrInvalid},
		3: {core.ErrNotFound},
		4: {core.ErrUnauthenticated, core.ErrForbidden},
		5: {core.ErrConflict, core.ErrRule},
		6: {errNoServer, core.ErrUnavailable, core.ErrTooMany},
		7: {errUnfinished, core.ErrPlugin},
	} {
		for _, kind := range kinds {
			if errors.Is(err, kind) {
				return status
			}
		}
	}
	return 1
}

// Execute runs the command that the process's arguments name, and returns its exit status.
func Execute(root *cobra.Command) int {
	var parsed bool
	root.SilenceErrors, root.SilenceUsage = true, true
	root.PersistentPreRun = func(*cobra.Command, []string) { parsed = true }
	cmd, err := root.ExecuteC()
	if err == nil {
		return 0
	}
	if !parsed {
		err = usageError("%s; see %q", strings.TrimSpace(err.Error()), cmd.CommandPath()+" --help")
	}
	fmt.Fprintln(root.ErrOrStderr(), "paperclip:", stripControls(err.Error()))
	if parsed && cmd.Flag("json") == nil {
		return 1 // a server that will not start
	}
	return exitStatus(err)
}

func usageError(format string, args ...any) error {
	return core.Errorf(core.ErrInvalid, format, args...)
}

// session is one invocation of the command line. Its first error is sticky: after it no request is
// sent, nothing is printed and calls return zero values, so a command need not check each step.
type session struct {
	ctx         context.Context
	in          io.Reader
	out, errOut io.Writer
	err         error
	clis        []adapter.Adapter

	url, key, dataDir, companyName string
	json                           bool

	api     *client.Client
	current *record[client.Company]
	// names holds what has been looked up to show ids as names.
	names map[string]string
	// charted is true once names includes the agents of the org chart.
	charted bool
}

// recordError keeps err, unless it is nil or there is one already.
func (s *session) recordError(err error) {
	if s.err == nil {
		s.err = err
	}
}

// Commands returns the command line. clis are the runtimes that init and doctor look for.
func Commands(clis []adapter.Adapter) []*cobra.Command {
	s := &session{clis: clis, names: map[string]string{}}
	commands := []*cobra.Command{
		s.initCommand(), s.boardCommand(), s.doctorCommand(), s.backupCommand(), s.importCommand(), s.exportCommand(),
		s.companyCommands(), s.agentCommands(), s.issueCommands(), s.approvalCommands(),
		s.budgetCommands(), s.routineCommands(), s.secretCommands(), s.runCommands(), s.pluginCommands(), s.webhookCommands(),
	}
	for _, cmd := range commands {
		f := cmd.PersistentFlags()
		f.BoolVar(&s.json, "json", false, "print JSON")
		f.StringVar(&s.dataDir, "data-dir", local.DefaultDir(), "data `directory` of the local server, or "+local.EnvDataDir)
		if cmd.Name() == "backup" {
			continue
		}
		f.StringVar(&s.url, "api-url", "", "`URL` of the server, or "+local.EnvAPIURL+" (default: the local server)")
		f.StringVar(&s.key, "api-key", "", "`key` for the server; "+local.EnvAPIKey+" keeps it out of the process list")
		if cmd.HasSubCommands() || cmd.Name() == "import" || cmd.Name() == "board" {
			f.StringVarP(&s.companyName, "company", "C", "", "`name` or issue prefix of the company")
			s.completeFlag(cmd, "company", companyKind().complete)
		}
	}
	return commands
}

// newCommand returns a command that takes the arguments which use names. One in brackets is optional,
// and "[NAME...]" is any number.
func (s *session) newCommand(use, short string, run func(args []string)) *cobra.Command {
	params, variadic := strings.Fields(use)[1:], strings.HasSuffix(use, "...]")
	return &cobra.Command{
		Use: use, Short: short,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) < len(params)-strings.Count(use, "[") || len(args) > len(params) && !variadic {
				return fmt.Errorf("the form is %q, with quotes around an argument of several words", use)
			}
			if i := slices.Index(args, ""); i >= 0 { // as from a variable that is not set
				return fmt.Errorf("%s is empty", params[min(i, len(params)-1)])
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			s.ctx, s.in, s.out, s.errOut = cmd.Context(), cmd.InOrStdin(), cmd.OutOrStdout(), cmd.ErrOrStderr()
			if !variadic {
				args = append(args, make([]string, len(params)-len(args))...)
			}
			run(args)
			return s.err
		},
		ValidArgsFunction: func(cmd *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
			if len(args) >= len(params) {
				return nil, cobra.ShellCompDirectiveNoFileComp
			}
			param := strings.Trim(params[len(args)], "[]")
			if strings.HasPrefix(param, "DIR") || variadic && param != "PLUGIN" {
				return nil, cobra.ShellCompDirectiveDefault
			}
			return s.completionFunc(cmd, map[string]completer{
				"COMPANY": companyKind().complete, "AGENT": agentKind().complete, "ISSUE": issueKind().complete, "RUN": runKind().complete,
				"APPROVAL": approvalKind().complete, "ROUTINE": routineKind().complete, "SECRET": secretKind().complete,
				"PLUGIN": pluginNames, "WEBHOOK": webhookKind().complete,
			}[param])
		},
	}
}

func newGroup(name, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: short, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() }}
	cmd.AddCommand(commands...)
	return cmd
}

// A completer returns the candidates for shell completion.
type completer func(*session) []string

func completeWords(choices ...string) completer { return func(*session) []string { return choices } }

func (s *session) completionFunc(cmd *cobra.Command, complete completer) (choices []string, _ cobra.ShellCompDirective) {
	var cancel context.CancelFunc
	s.ctx, cancel = context.WithTimeout(cmd.Root().Context(), serverTimeout)
	defer cancel()
	if complete != nil {
		choices = complete(s)
	}
	return choices, cobra.ShellCompDirectiveNoFileComp
}

func (s *session) completeFlag(cmd *cobra.Command, flag string, complete completer) {
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag, func(cmd *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
		return s.completionFunc(cmd, complete)
	}))
}

// addStringFlag adds a flag of text, which a shell completes if complete is not nil.
func addStringFlag[T ~string](s *session, cmd *cobra.Command, to *T, name, usage string, complete completer) {
	cmd.Flags().Func(name, usage, func(value string) error {
		*to = T(value)
		return nil
	})
	s.completeFlag(cmd, name, complete)
}

// statusFlag adds --status to a list. The API would answer a misspelt one with no rows.
func (s *session) statusFlag[T ~string](cmd *cobra.Command, to *[]T, usage string, known ...string) {
	cmd.Flags().Func("status", usage, func(value string) error {
		given := strings.FieldsFunc(strings.ToLower(value), func(r rune) bool { return r == ',' || r == ' ' })
		if slices.ContainsFunc(given, func(status string) bool { return !slices.Contains(known, status) }) {
			return fmt.Errorf("a status is one of: %s", strings.Join(known, ", "))
		}
		*to = sliceutil.Map(given, func(status string) T { return T(status) })
		return nil
	})
	s.completeFlag(cmd, "status", completeWords(known...))
}

// addOptionalFlag adds a flag of text that leaves *to nil unless it is given.
func addOptionalFlag(cmd *cobra.Command, to **string, name, usage string) {
	cmd.Flags().Func(name, usage, func(value string) error {
		*to = &value
		return nil
	})
}
