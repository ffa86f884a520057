package login

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/paperclip/paperclip/adapter"
)

// Reclaim ends the loans of engines that have crashed, and removes what earlier versions left
// in the agent's home: links to the host's files, and refreshed files that replaced such links.
// With withhold, it succeeds only if the home then holds no login, and no run of the agent is
// lent one until release is called. Call release even after an error.
func Reclaim(b Borrower, withhold bool) (release func(), err error) {
	lock := b.newWithholdLock()
	return func() { _ = lock.Unlock() }, b.classifyError(b.reclaim(withhold, lock), withhold)
}

// classifyError fails only a run from which logins are withheld.
func (b Borrower) classifyError(err error, withhold bool) error {
	if _, isFailure := errors.AsType[*adapter.Failure](err); err == nil || isFailure {
		return err
	}
	if withhold {
		return adapter.Fail(adapter.Passing, "cannot remove the host's login from the agent's home: %v", err)
	}
	b.Logf("Could not recover the login of an earlier run: %v", err)
	return nil
}

func (b Borrower) reclaim(withhold bool, lock *flock.Flock) error {
	home, err := os.OpenRoot(b.Home)
	if err != nil {
		return err
	}
	defer func() { _ = home.Close() }()
	// An agent that was lent nothing must not get its tokens into the host's file. So only the
	// first run, before which the archive does not exist, trusts what is in the home.
	_, err = os.Lstat(b.archiveDir())
	isFirstRun := errors.Is(err, fs.ErrNotExist)
	if err := os.MkdirAll(b.archiveDir(), 0o700); err != nil {
		return err
	}
	if withhold {
		if err := lock.RLock(); err != nil {
			return err
		}
	}
	inUse, err := b.releaseAbandoned()
	if err != nil {
		return err
	}
	if withhold && len(inUse) > 0 {
		return adapter.Fail(adapter.Passing, "the agent names its own endpoint while another of its runs has the host's login in their shared home")
	}
	for _, f := range listFiles(home, isFirstRun || withhold) {
		if inUse[f.Name] {
			continue
		}
		if err := b.reclaimFile(home, f, removal{adopt: isFirstRun, archive: withhold}); err != nil {
			return err
		}
	}
	return nil
}

// newWithholdLock returns the lock that each run with its own endpoint holds in shared mode.
func (b Borrower) newWithholdLock() *flock.Flock {
	return flock.New(filepath.Join(b.archiveDir(), "withhold.lock"))
}

// checkNotWithheld fails while a run that shares the home names its own endpoint.
func (b Borrower) checkNotWithheld() error {
	lock := b.newWithholdLock()
	locked, err := lock.TryLock()
	if err != nil {
		return ignoreMissing(err)
	}
	if !locked {
		return errWithheld
	}
	return lock.Unlock()
}

var errWithheld = errors.New("another run of the agent names its own endpoint, and shares its home")

// listFiles returns the files that the built-in runtimes lend. With conversations, it includes
// those in each conversation's own directory.
func listFiles(home *os.Root, conversations bool) []File {
	files := []File{Claude(), Codex(""), OpenCode(), Pi(), Hermes(), Cursor()}
	if !conversations {
		return files
	}
	for pattern, f := range map[string]File{".paperclip/codex/*/auth.json": Codex(""), ".paperclip/gemini/*/.gemini/oauth_creds.json": Gemini("")} {
		names, _ := fs.Glob(home.FS(), pattern) // the pattern is valid
		for _, f.Name = range names {
			files = append(files, f)
		}
	}
	return files
}

// releaseAbandoned releases every copy that no run uses, and returns the names of those that
// remain in the agent's home.
func (b Borrower) releaseAbandoned() (inUse map[string]bool, err error) {
	r, err := locateRegistry()
	if err != nil || len(r.listIDs()) == 0 {
		return nil, nil //nolint:nilerr // nothing is lent
	}
	inUse = map[string]bool{}
	return inUse, r.withLock(func() error {
		for _, id := range r.listIDs() {
			releaseErr := r.release(id)
			rec, err := r.load(id)
			if err != nil || rec.Home != b.Home {
				continue
			}
			if releaseErr != nil {
				return releaseErr
			}
			inUse[rec.Name] = true
		}
		return nil
	})
}

// reclaimFile is removeUnrecorded under the registry's lock, which an absent or unrelated file
// does not need.
func (b Borrower) reclaimFile(home *os.Root, f File, how removal) error {
	info, err := home.Lstat(f.Name)
	if err != nil {
		return nil //nolint:nilerr // there is no file to remove
	}
	if info.Mode().IsRegular() && !how.adopt {
		content, _ := readFile(home, f.Name)
		hostContent, _ := os.ReadFile(f.Source)
		if !how.archive || len(parseCredentials(content)) == 0 && !bytes.Equal(content, hostContent) {
			return nil
		}
	}
	r, err := locateRegistry()
	if err != nil {
		return err
	}
	return r.withLock(func() error {
		if _, err := r.load(makeRecordID(b.Home, f.Name)); err == nil { // another run has just started
			return nil
		}
		return b.removeUnrecorded(home, f, how)
	})
}

// removal says what happens to a regular file that no record describes.
type removal struct {
	// adopt saves its tokens in the host's file if they supersede the host's, and then removes it.
	adopt bool
	// archive removes it in any case.
	archive bool
}

// archiveDir is a sibling of the home, which the agent cannot read. It keeps every login that
// is displaced, since a file without a record may be another account's.
func (b Borrower) archiveDir() string { return filepath.Clean(b.Home) + ".logins" }

func (b Borrower) archive(content []byte) (string, error) {
	if err := os.MkdirAll(b.archiveDir(), 0o700); err != nil {
		return "", err
	}
	path := filepath.Join(b.archiveDir(), hashText(string(content))+".json")
	return path, os.WriteFile(path, content, 0o600)
}

// removeUnrecorded removes a link to the host's file at f.Name, or else applies how.
func (b Borrower) removeUnrecorded(home *os.Root, f File, how removal) error {
	info, err := home.Lstat(f.Name)
	if err != nil {
		return nil //nolint:nilerr // there is no file to remove
	}
	content, err := readFile(home, f.Name)
	if err != nil || !info.Mode().IsRegular() {
		target, _ := home.Readlink(f.Name)
		resolved, _ := filepath.EvalSymlinks(f.Source)
		if how.archive || target != "" && target == resolved {
			return home.RemoveAll(f.Name)
		}
		return nil
	}
	adopted := false
	if how.adopt {
		if adopted, err = b.adoptTokens(f, content, info); err != nil {
			return err
		}
	}
	if !adopted && !how.archive {
		return nil
	}
	if len(bytes.Trim(content, "{} \n")) > 0 {
		path, err := b.archive(content)
		if err != nil {
			return err
		}
		b.Logf("Moved %s out of the agent's home, to %s.", f.Name, path)
	}
	return home.Remove(f.Name)
}

// adoptTokens saves the tokens of content in the host's file where they are later than the host's,
// and the host's are due for a refresh or have been cleared: a program has then redeemed them.
func (b Borrower) adoptTokens(f File, content []byte, info fs.FileInfo) (bool, error) {
	resolved, _ := b.resolveSource(f.Source)
	hostInfo, err := os.Stat(resolved)
	if err != nil {
		return false, nil
	}
	src, err := openSource(resolved)
	if err != nil {
		return false, err
	}
	defer src.close()
	before, err := src.read()
	if err != nil || !src.isWritable() {
		return false, err
	}
	refreshed := parseCredentials(content)
	supersedes := func(key string, current credential) bool {
		switch {
		case current.refreshToken() == "":
			return true
		case current.expiry().IsZero():
			return info.ModTime().After(hostInfo.ModTime())
		}
		return current.isDue(f.RefreshMargin) && refreshed[key].expiry().After(current.expiry())
	}
	keys, err := src.saveTokens(refreshed, supersedes)
	if len(keys) == 0 || err != nil {
		return false, err
	}
	path, err := b.archive(before)
	b.Logf("Saved the tokens that an earlier run had refreshed in %s. Its previous content is in %s.", resolved, path)
	return true, err
}
