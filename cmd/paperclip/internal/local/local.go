// Package local is what a server and the commands of its user share through the data directory.
package local

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"

	"github.com/paperclip/paperclip/internal/masterkey"
)

// The environment variables that more than one command reads.
const (
	EnvDataDir   = "PAPERCLIP_DATA_DIR"
	EnvDatabase  = "DATABASE_URL"
	EnvMasterKey = "PAPERCLIP_SECRETS_MASTER_KEY"
	EnvAPIURL    = "PAPERCLIP_API_URL"
	EnvAPIKey    = "PAPERCLIP_API_KEY"
	EnvRunID     = "PAPERCLIP_RUN_ID"
)

// The names of things in a data directory.
const (
	DatabaseFile  = "paperclip.db"
	MasterKeyFile = masterkey.FileName
	serversDir    = "servers"
)

// Getenv returns a variable without the space around it.
func Getenv(name string) string { return strings.TrimSpace(os.Getenv(name)) }

// DefaultDir returns the data directory for when no flag names one. It may be empty.
func DefaultDir() string {
	if dir := Getenv(EnvDataDir); dir != "" {
		return dir
	}
	base, err := os.UserConfigDir()
	if err != nil {
		return ""
	}
	return filepath.Join(base, "paperclip-go")
}

// Server is the announcement that a running server writes to the data directory.
type Server struct {
	URL string `json:"url"`
	// Key acts as the board, on this server alone and only while its process lives.
	Key      string `json:"key"`
	Postgres bool   `json:"postgres"`
	// KeyInEnv is true if the master key came from the environment.
	KeyInEnv bool `json:"masterKeyInEnv"`
	// KeyFingerprint is that of the master key.
	KeyFingerprint string `json:"masterKeyFingerprint"`
	NoSandbox      bool   `json:"noSandbox"`
}

// Announce lets [Find] return s until withdraw is called or the process ends. It removes the
// announcements of servers that have exited.
func Announce(dataDir string, s Server) (withdraw func() error, err error) {
	dir := filepath.Join(dataDir, serversDir)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	_, dead, err := scanAnnouncements(dir)
	for _, base := range dead {
		err = errors.Join(err, removeAnnouncement(base))
	}
	if err != nil {
		return nil, err
	}
	base := filepath.Join(dir, rand.Text())
	lock := flock.New(base+".lock", flock.SetPermissions(0o600))
	if err := lock.Lock(); err != nil {
		return nil, err
	}
	withdraw = func() error { return errors.Join(lock.Close(), removeAnnouncement(base)) }
	data, err := json.Marshal(s)
	if err = errors.Join(err, os.WriteFile(base+".new", data, 0o600)); err == nil {
		err = os.Rename(base+".new", base+".json")
	}
	if err != nil {
		return nil, errors.Join(err, withdraw())
	}
	return withdraw, nil
}

// Find returns the servers that are running on a data directory.
func Find(dataDir string) (servers []Server, err error) {
	live, _, err := scanAnnouncements(filepath.Join(dataDir, serversDir))
	for _, base := range live {
		var s Server
		if data, err := os.ReadFile(base + ".json"); err == nil && json.Unmarshal(data, &s) == nil { // else it has just stopped
			servers = append(servers, s)
		}
	}
	return servers, err
}

// scanAnnouncements partitions the announcements in dir by whether their servers still hold the
// lock. The port of a server that has exited may have been reused, so nothing may be sent to it.
func scanAnnouncements(dir string) (live, dead []string, err error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil, nil
	}
	for _, entry := range entries {
		base, ok := strings.CutSuffix(filepath.Join(dir, entry.Name()), ".json")
		if !ok {
			continue
		}
		lock := flock.New(base+".lock", flock.SetFlag(os.O_RDONLY))
		switch free, failed := lock.TryRLock(); {
		case free || errors.Is(failed, fs.ErrNotExist):
			dead = append(dead, base)
		case failed != nil:
			err = errors.Join(err, failed)
		default:
			live = append(live, base)
		}
		err = errors.Join(err, lock.Close())
	}
	return live, dead, err
}

func removeAnnouncement(base string) error {
	return errors.Join(os.RemoveAll(base+".json"), os.RemoveAll(base+".new"), os.RemoveAll(base+".lock"))
}
