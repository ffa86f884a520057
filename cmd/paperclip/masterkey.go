package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/cmd/paperclip/internal/local"
	"github.com/paperclip/paperclip/company/secret"
)

func masterKeyCommand() *cobra.Command {
	var s server
	var confirmed bool
	rotate := &cobra.Command{
		Use:   "rotate",
		Short: "Replace the master key, and keep all that it protects",
		Long: `Replace the master key, and keep all that it protects. Stop every server first.

A key in the data directory is replaced by a random one. If the key is in ` + envMasterKey + `,
give the new one in ` + envNewMasterKey + `. If the command is interrupted, run it again.`,
		RunE: s.withStoppedDatabase(rotateMasterKey),
	}
	reset := &cobra.Command{
		Use:   "reset",
		Short: "Give up a lost master key, and the values that only it opens",
		Long: `List the values that only the database's master key opens. With --yes, give them up:
the database takes the key in ` + envMasterKey + `, or else that in the data directory,
which is created if need be.`,
		RunE: s.withStoppedDatabase(func(cmd *cobra.Command, c paperclip.Config) error { return resetMasterKey(cmd, c, confirmed) }),
	}
	reset.Flags().BoolVar(&confirmed, "yes", false, "reset the key, rather than list what that would lose")
	rotate.Args, reset.Args = cobra.NoArgs, cobra.NoArgs
	cmd := &cobra.Command{
		Use: "master-key", Short: "Rotate the master key, or reset a lost one", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.PersistentFlags().StringVar(&s.dataDir, "data-dir", local.DefaultDir(), "data `directory` of the server, or "+local.EnvDataDir)
	cmd.AddCommand(rotate, reset)
	return cmd
}

// withStoppedDatabase returns a command's function that opens the database as serve would, and calls run.
func (s *server) withStoppedDatabase(run func(*cobra.Command, paperclip.Config) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, _ []string) (err error) {
		s.databaseURL = local.Getenv(envDatabase)
		s.masterKey, err = readKeyVariable(envMasterKey)
		if err != nil {
			return err
		}
		running, err := local.Find(s.dataDir)
		if err != nil {
			return err
		}
		if len(running) > 0 {
			return fmt.Errorf("the server at %s is running on this data directory; stop it first", running[0].URL)
		}
		if _, err := os.Stat(filepath.Join(s.dataDir, local.DatabaseFile)); err != nil && s.databaseURL == "" {
			return fmt.Errorf("%w; name the server's directory with --data-dir, or set %s if it uses Postgres", err, envDatabase)
		}
		adapters, err := allAdapters(nil)
		if err != nil {
			return err
		}
		db, err := s.openStore(cmd.Context())
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, db.Close()) }()
		return run(cmd, paperclip.Config{Store: db, Adapters: adapters, DataDir: s.dataDir, MasterKey: s.masterKey})
	}
}

func rotateMasterKey(cmd *cobra.Command, c paperclip.Config) error {
	newKey, err := readKeyVariable(envNewMasterKey)
	if err != nil {
		return err
	}
	if newKey == nil && c.MasterKey != nil {
		return fmt.Errorf("the master key is in %s, so %s must hold the new one", envMasterKey, envNewMasterKey)
	}
	fingerprint, err := paperclip.RotateMasterKey(cmd.Context(), c, newKey)
	if err != nil {
		return err
	}
	next := fmt.Sprintf("It is in %s. Back that up, and give it to any other node.", filepath.Join(c.DataDir, local.MasterKeyFile))
	if c.MasterKey != nil {
		next = fmt.Sprintf("Start every node with it in %s.", envMasterKey)
	}
	fmt.Fprintf(cmd.OutOrStdout(), "The master key now has the fingerprint %s.\n%s\nEarlier backups still need the old key.\n", fingerprint, next)
	return nil
}

func resetMasterKey(cmd *cobra.Command, c paperclip.Config, confirmed bool) error {
	listLosses, heading := paperclip.PreviewMasterKeyReset, "A reset would lose the values of %d records.\n"
	if confirmed {
		listLosses, heading = paperclip.ResetMasterKey, "The master key is reset. The values of %d records are lost.\n"
	}
	losses, err := listLosses(cmd.Context(), c)
	if err != nil {
		return err
	}
	fmt.Fprintf(cmd.OutOrStdout(), heading, len(losses))
	if err := printLosses(cmd.OutOrStdout(), losses); err != nil || confirmed {
		return err
	}
	return errors.New("nothing was changed; if the key cannot be restored, repeat the command with --yes")
}

func printLosses(out io.Writer, losses []secret.Loss) error {
	remedies := map[secret.LossKind]string{
		secret.LostSecret:          "rotate it to give it a value",
		secret.LostAgentConfig:     "set these again, and resume it:",
		secret.LostProjectEnv:      "set these again:",
		secret.LostApprovalPayload: "its payload lacks:",
		secret.LostWebhook:         "set its URL again, and rotate its secret",
		secret.LostTrigger:         "rotate its secret, and give that to the sender",
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, loss := range losses {
		fields := ""
		if len(loss.Fields) > 0 {
			fields = fmt.Sprintf(" %q", strings.Join(loss.Fields, ", "))
		}
		fmt.Fprintf(table, "%s\t%q\t%s\t%s%s\n", loss.Kind, loss.Name, loss.ID, remedies[loss.Kind], fields)
	}
	return table.Flush()
}
