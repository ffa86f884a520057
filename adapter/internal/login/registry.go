package login

import (
	"context"
	"encoding/json/v2"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"
)

// lockTimeout bounds the wait for the registry's lock, which is held for a few file operations.
const lockTimeout = 30 * time.Second

// registry is a directory that lists the copies that exist, for every engine of the host's user.
// It holds no token.
type registry string

func locateRegistry() (registry, error) {
	cache, err := os.UserCacheDir()
	return registry(filepath.Join(cache, "paperclip", "logins")), err
}

func (r registry) path(name string) string { return filepath.Join(string(r), name) }

// withLock calls action under the lock that guards the records and all writes to login files.
func (r registry) withLock(action func() error) error {
	ctx, cancel := context.WithTimeout(context.Background(), lockTimeout)
	defer cancel()
	if err := os.MkdirAll(string(r), 0o700); err != nil {
		return err
	}
	lock := flock.New(r.path("lock"))
	if _, err := lock.TryLockContext(ctx, 2*time.Millisecond); err != nil {
		return err
	}
	err := action()
	return errors.Join(err, lock.Unlock())
}

// record describes one copy, which all live runs of an agent share. It survives a crash.
type record struct {
	// Source has its links resolved. Name is the copy's path in Home.
	Source, Home, Name string
	// Content is the hash of what was last written to the copy.
	Content string
	// Tokens lists the digests that each credential of the copy has had from Source, oldest first.
	Tokens map[string][]string
}

// maxHistory bounds each list of [record.Tokens].
const maxHistory = 32

func makeRecordID(home, name string) string { return hashText(filepath.Join(home, name)) }

func (rec *record) id() string { return makeRecordID(rec.Home, rec.Name) }

// setContent records that the copy is given content.
func (rec *record) setContent(content []byte) {
	rec.Content = hashText(string(content))
	for key, c := range parseCredentials(content) {
		if c.refreshToken() != "" {
			rec.addTokens(key, c)
		}
	}
}

func (rec *record) addTokens(key string, c credential) {
	history := slices.Compact(append(rec.Tokens[key], c.digest()))
	rec.Tokens[key] = history[max(0, len(history)-maxHistory):]
}

// losesTokens reports whether content has cleared a refresh token that the copy was given. A
// program does that when its refresh is rejected, perhaps because the copy's program is about
// to save one.
func (rec *record) losesTokens(content []byte) bool {
	for key, c := range parseCredentials(content) {
		if c.refreshToken() == "" && len(rec.Tokens[key]) > 0 {
			return true
		}
	}
	return false
}

// saveRefresh saves in src the tokens that a program has refreshed in the copy, which holds
// content. If src has changed too, it wins, unless its refresh token has been cleared.
func (rec *record) saveRefresh(src source, content []byte) (saved bool, err error) {
	refreshed := parseCredentials(content)
	for key, c := range refreshed {
		if len(rec.Tokens[key]) == 0 || slices.Contains(rec.Tokens[key], c.digest()) {
			delete(refreshed, key)
		}
	}
	if len(refreshed) == 0 {
		return false, nil
	}
	keys, err := src.saveTokens(refreshed, func(key string, current credential) bool {
		history := rec.Tokens[key]
		return current.digest() == history[len(history)-1] || current.refreshToken() == ""
	})
	for _, key := range keys {
		rec.addTokens(key, refreshed[key])
	}
	return len(keys) > 0, ignoreMissing(err) // the user has logged out
}

func (r registry) load(id string) (*record, error) {
	content, err := os.ReadFile(r.path(id + ".json"))
	if err != nil {
		return nil, err
	}
	rec := &record{Tokens: map[string][]string{}}
	return rec, json.Unmarshal(content, rec)
}

func (r registry) save(rec *record) error {
	content, err := json.Marshal(rec)
	if err != nil {
		return err
	}
	if err := os.WriteFile(r.path("staged"), content, 0o600); err != nil {
		return err
	}
	return os.Rename(r.path("staged"), r.path(rec.id()+".json"))
}

// newUseLock returns the lock that each run that uses a copy holds in shared mode.
func (r registry) newUseLock(id string) *flock.Flock { return flock.New(r.path(id + ".use")) }

// release ends the loan of a copy unless a run uses it: it saves a refresh, and removes the
// copy and its record. After an error they stay, for the next attempt.
func (r registry) release(id string) error {
	lock := r.newUseLock(id)
	unused, err := lock.TryLock()
	if !unused {
		return err
	}
	if err := lock.Unlock(); err != nil {
		return err
	}
	if rec, err := r.load(id); err == nil { // a damaged record is only removed
		if err := ignoreMissing(rec.removeCopy()); err != nil {
			return err
		}
	}
	if err := ignoreMissing(os.Remove(r.path(id + ".json"))); err != nil {
		return err
	}
	return os.Remove(lock.Path())
}

func (rec *record) removeCopy() error {
	home, err := os.OpenRoot(rec.Home)
	if err != nil {
		return err
	}
	defer func() { _ = home.Close() }()
	if _, err := home.Lstat(rec.Name); err != nil {
		return nil // it is gone, or no longer in the home
	}
	content, _ := readFile(home, rec.Name) // a copy that is unreadable holds no refresh
	src, err := openSource(rec.Source)
	if err == nil {
		defer src.close()
		_, err = rec.saveRefresh(src, content)
	}
	if err := ignoreMissing(err); err != nil {
		return err
	}
	return home.RemoveAll(rec.Name)
}

// listIDs returns the ids of all records.
func (r registry) listIDs() []string {
	names, _ := fs.Glob(os.DirFS(string(r)), "*.json") // the pattern is valid
	for i, name := range names {
		names[i] = name[:len(name)-len(".json")]
	}
	return names
}

func ignoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
