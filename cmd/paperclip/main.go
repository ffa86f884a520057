// Paperclip is a ready server for a company of AI agents, and its command line.
//
//	paperclip serve --listen 127.0.0.1:3100 --data-dir ./data
//
// docs/serve.md describes its settings, docs/mcp.md the command "paperclip mcp", and
// docs/cli.md the other commands.
package main

import (
	"fmt"
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/paperclip/paperclip/cmd/paperclip/internal/cli"
	"github.com/paperclip/paperclip/cmd/paperclip/internal/trial"
)

func main() {
	if status := cli.Execute(rootCommand()); status != 0 {
		os.Exit(status)
	}
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "paperclip",
		Short: "Run a company of AI agents",
		Example: `  paperclip serve &
  paperclip init
  paperclip issue create "Say hello" --wait`,
	}
	root.AddCommand(serveCommand(), masterKeyCommand(), mcpCommand(), versionCommand(), trial.Command())
	root.AddCommand(cli.Commands(codingCLIs())...)
	return root
}

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		Run: func(cmd *cobra.Command, _ []string) {
			info, _ := debug.ReadBuildInfo() // a module's binary always has it
			fmt.Fprintln(cmd.OutOrStdout(), "paperclip", info.Main.Version, info.GoVersion)
		},
	}
}
