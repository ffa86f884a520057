package cli

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/paperclip/paperclip/cmd/paperclip/internal/local"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/store/sqlite"
)

const postgresBackup = `the records are in Postgres, so nothing was copied. Back them up, while the server runs, with
  (umask 077; pg_dump --format=custom --file=paperclip.dump "$DATABASE_URL")
and keep the master key (%s), without which secrets are lost. Restore into an empty database with
  pg_restore --no-owner --dbname="$DATABASE_URL" paperclip.dump`

// localServerConfig returns how the local server runs, or else how "paperclip serve" would in this environment.
func (s *session) localServerConfig() local.Server {
	if servers, _ := local.Find(s.dataDirectory()); len(servers) > 0 { // a directory that cannot be read fails the next step
		return servers[0]
	}
	return local.Server{Postgres: local.Getenv(local.EnvDatabase) != "", KeyInEnv: local.Getenv(local.EnvMasterKey) != ""}
}

func (s *session) backupCommand() *cobra.Command {
	return s.newCommand("backup DIR", "Copy the database and the master key to a new directory, while the server runs", func(args []string) {
		to, setup := args[0], s.localServerConfig()
		database, keyFile := filepath.Join(s.dataDir, local.DatabaseFile), filepath.Join(s.dataDir, local.MasterKeyFile)
		keySource := keyFile
		_, statErr := os.Stat(keyFile)
		if setup.KeyInEnv || errors.Is(statErr, fs.ErrNotExist) { // without the file, the stopped server had it in its environment
			keySource, keyFile = local.EnvMasterKey, ""
		}
		if setup.Postgres {
			s.recordError(core.Errorf(core.ErrRule, postgresBackup, keySource))
			return
		}
		if _, err := os.Stat(database); err != nil {
			s.recordError(core.Errorf(core.ErrNotFound, "%v; name the server's directory with --data-dir, or set %s if it uses Postgres", err, local.EnvDatabase))
		}
		if s.err == nil {
			s.recordError(s.backUp(database, keyFile, to))
		}
		s.printJSON(struct {
			Dir       string `json:"dir"`
			MasterKey bool   `json:"hasMasterKey"`
		}{to, keyFile != ""})
		s.printResult("Backed up to %s. Keep it private: it holds every secret.\nTo restore, stop the server, copy that directory, and run \"paperclip serve --data-dir COPY\".", to)
		if keyFile == "" {
			s.printNote("The backup lacks the master key. Keep %s too, or the secrets in it are lost.", keySource)
		}
	})
}

// backUp makes the directory to, whole or not at all. keyFile may be empty.
func (s *session) backUp(database, keyFile, to string) (err error) {
	if err := os.MkdirAll(filepath.Dir(filepath.Clean(to)), 0o700); err != nil {
		return err
	}
	if err := os.Mkdir(to, 0o700); errors.Is(err, fs.ErrExist) {
		return core.Errorf(core.ErrConflict, "%s exists; name a new directory", to)
	} else if err != nil {
		return err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, os.RemoveAll(to))
		}
	}()
	if keyFile != "" {
		if err := copyKeyFiles(filepath.Dir(keyFile), to); err != nil {
			return err
		}
	}
	partial := filepath.Join(to, "unfinished") // so that a backup that is killed cannot pass for a whole one
	if err := sqlite.Backup(s.ctx, database, partial); err != nil {
		return err
	}
	return os.Rename(partial, filepath.Join(to, local.DatabaseFile))
}

// copyKeyFiles copies the key file, and any key that an interrupted rotation has staged beside it.
func copyKeyFiles(dataDir, to string) error {
	names, err := fs.Glob(os.DirFS(dataDir), local.MasterKeyFile+"*")
	for _, name := range names {
		err = errors.Join(err, copyPrivate(filepath.Join(dataDir, name), filepath.Join(to, name)))
	}
	return err
}

func copyPrivate(from, to string) error {
	data, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	f, err := os.OpenFile(to, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	return errors.Join(err, f.Sync(), f.Close())
}
