package cli

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/paperclip/paperclip/cmd/paperclip/internal/local"
	"github.com/paperclip/paperclip/internal/masterkey"
	"github.com/paperclip/paperclip/store/postgres"
	"github.com/paperclip/paperclip/store/sqlite"
)

// readFingerprint returns the fingerprint of the database's master key, or "" if none is stored.
func (s *session) readFingerprint(setup local.Server) (string, error) {
	switch {
	case setup.URL != "": // a server stops when its key is no longer the database's
		return setup.KeyFingerprint, nil
	case setup.Postgres:
		return postgres.ReadFingerprint(s.ctx, local.Getenv(local.EnvDatabase))
	case !s.hasDatabaseFile():
		return "", nil
	}
	return sqlite.ReadFingerprint(s.ctx, filepath.Join(s.dataDir, local.DatabaseFile))
}

func (s *session) hasDatabaseFile() bool {
	_, err := os.Stat(filepath.Join(s.dataDir, local.DatabaseFile))
	return !errors.Is(err, fs.ErrNotExist)
}

// checkMasterKey compares the key that the next start would use with the database's fingerprint.
func (s *session) checkMasterKey(setup local.Server) finding {
	const check = "master key"
	fingerprint, err := s.readFingerprint(setup)
	if err != nil {
		return findingOf(check, err, "", "; the key cannot be compared with the database")
	}
	if setup.KeyInEnv && setup.URL != "" {
		return finding{check, findingOK, "the server has it from " + local.EnvMasterKey + ", with the database's fingerprint " + fingerprint}
	}
	var key []byte
	source := filepath.Join(s.dataDir, local.MasterKeyFile)
	if setup.KeyInEnv {
		source = local.EnvMasterKey
		key, err = masterkey.Parse(source, local.Getenv(source))
	} else {
		key, err = masterkey.ReadFile(source, fingerprint)
	}
	if err == nil && key != nil && !setup.KeyInEnv {
		err = checkPrivateFile(source)
	}
	switch {
	case err != nil:
		return findingOf(check, err, "", "")
	case fingerprint != "":
		return findingOf(check, masterkey.Verify(source, key, fingerprint), source+" has the database's fingerprint "+fingerprint, "")
	case !setup.Postgres && !s.hasDatabaseFile() && key != nil:
		return finding{check, findingOK, source}
	case !setup.Postgres && !s.hasDatabaseFile():
		return finding{check, findingAbsent, `"paperclip serve" will create ` + source}
	case key == nil:
		return finding{check, findingWarning, source + ` does not exist; "paperclip serve" will create it, unless the database holds secrets or webhooks`}
	}
	return finding{check, findingWarning, `the database has no fingerprint yet; "paperclip serve" will record that of ` + source + ", if it opens the stored secrets"}
}
