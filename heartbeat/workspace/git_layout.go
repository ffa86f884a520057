package workspace

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/relpath"
)

// This file depends on the layout of a .git directory, as specified by gitrepository-layout(5). Agents write
// to parts of it, so it is accessed only through an [os.Root].

// sharedDirs are the parts of .git that work in a worktree writes to.
func sharedDirs() []string {
	return []string{"objects", "lfs", "refs/heads", "refs/tags", "refs/remotes", "logs/refs/heads", "logs/refs/remotes"}
}

// adminDir returns the part of .git that belongs to a worktree.
func (t Worktree) adminDir() string { return path.Join("worktrees", t.Name) }

// withGitDir calls use with the .git directory of a worktree's repository.
func withGitDir(t Worktree, use func(*os.Root) error) error {
	dir := filepath.Join(t.Repo, ".git")
	if info, err := os.Lstat(dir); err != nil || !info.IsDir() {
		return adapter.Fail(adapter.Launch, "%s is not a git repository on this machine; restore it or correct the workspace", t.Repo)
	}
	git, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	return errors.Join(use(git), git.Close())
}

// hasAdminEntry reports whether a worktree's part of .git has an entry.
func hasAdminEntry(t Worktree, name string) bool {
	return withGitDir(t, func(git *os.Root) error {
		_, err := git.Lstat(path.Join(t.adminDir(), name))
		return err
	}) == nil
}

// stashLog exists while a worktree has a stash of its own.
const stashLog = "common/logs/refs/stash"

// maxStashLog bounds what is read of it, in bytes.
const maxStashLog = 1 << 20

// stashEntry finds the commits in a stash's log.
var stashEntry = regexp.MustCompile(`(?m)^[0-9a-f]+ ([0-9a-f]{40}|[0-9a-f]{64}) `)

// pinStash gives each entry of a worktree's own stash a ref in the repository, whose
// garbage collection does not know that stash and would prune it.
func pinStash(t Worktree) error {
	return withGitDir(t, func(git *os.Root) error {
		pins := path.Join("refs/paperclip/stash", t.Name)
		var log []byte
		if info, err := git.Lstat(path.Join(t.adminDir(), stashLog)); err == nil && info.Mode().IsRegular() && info.Size() <= maxStashLog {
			if log, err = git.ReadFile(path.Join(t.adminDir(), stashLog)); err != nil {
				return err
			}
		}
		stale, _ := fs.Glob(git.FS(), pins+"/*")
		for _, entry := range stashEntry.FindAllSubmatch(log, -1) {
			name := path.Join(pins, string(entry[1]))
			stale = slices.DeleteFunc(stale, func(old string) bool { return old == name })
			err := git.MkdirAll(pins, 0o777)
			if err == nil { // git ignores a .lock
				err = git.WriteFile(name+".lock", fmt.Appendf(nil, "%s\n", entry[1]), 0o666)
			}
			if err == nil {
				err = git.Rename(name+".lock", name)
			}
			if err != nil {
				return err
			}
		}
		for _, name := range stale {
			if err := git.RemoveAll(name); err != nil {
				return err
			}
		}
		return nil
	})
}

// readyMark is the file that marks a worktree's registration as complete.
const readyMark = "paperclip"

func isRegistered(t Worktree) bool { return hasAdminEntry(t, readyMark) }

func unregisterWorktree(t Worktree) error {
	return withGitDir(t, func(git *os.Root) error { return git.RemoveAll(t.adminDir()) })
}

// relinkWorktree points an empty directory at its part of .git, and removes the lock of an interrupted
// checkout.
func relinkWorktree(t Worktree) error {
	link := "gitdir: " + filepath.ToSlash(filepath.Join(t.Repo, ".git", t.adminDir())) + "\n"
	return withGitDir(t, func(git *os.Root) error {
		if err := git.RemoveAll(path.Join(t.adminDir(), "index.lock")); err != nil {
			return err
		}
		return os.WriteFile(filepath.Join(t.Dir, ".git"), []byte(link), 0o600)
	})
}

func (s *Service) newGrant(company core.CompanyID, path string, write bool) adapter.Grant {
	return adapter.Grant{Path: path, Write: write, Own: relpath.Within(s.companyPath(company, "", ""), path)}
}

// treeGrants returns what work in a worktree needs. The repository's hooks, configuration
// and checkout, and other worktrees, are not among what it may write.
func (s *Service) treeGrants(t Worktree) ([]adapter.Grant, error) {
	dir := filepath.Join(t.Repo, ".git")
	grants := []adapter.Grant{s.newGrant(t.CompanyID, t.Dir, true), s.newGrant(t.CompanyID, dir, false)}
	err := withGitDir(t, func(git *os.Root) error {
		for _, name := range append(sharedDirs(), t.adminDir()) {
			if err := git.MkdirAll(name, 0o777); err != nil {
				return err
			}
			if resolveSymlinks(filepath.Join(dir, name)) != filepath.Join(resolveSymlinks(dir), name) {
				return fmt.Errorf("%s is a link, which agents may not write through", filepath.Join(dir, name))
			}
			grants = append(grants, s.newGrant(t.CompanyID, filepath.Join(dir, name), true))
		}
		return nil
	})
	return grants, err
}

// finishRegistration completes the registration of a worktree. Where agents are sandboxed, it first gives the
// worktree a private common directory, which links to the repository's but has its own configuration and
// stash.
func finishRegistration(t Worktree) error {
	return withGitDir(t, func(git *os.Root) error {
		if runtime.GOOS == "linux" {
			if err := createPrivateCommonDir(git, t.adminDir()); err != nil {
				return err
			}
		}
		return git.WriteFile(path.Join(t.adminDir(), readyMark), nil, 0o600)
	})
}

// lockDepth is how many links git follows to find where a file's lock goes.
const lockDepth = 5

func createPrivateCommonDir(git *os.Root, admin string) error {
	common := path.Join(admin, "common")
	config, err := git.ReadFile("config")
	note := func(failure error) { err = cmp.Or(err, failure) }
	link := func(name, target string) {
		name = path.Join(common, name)
		note(git.MkdirAll(path.Dir(name), 0o777))
		note(git.Symlink(strings.Repeat("../", strings.Count(name, "/"))+target, name))
	}
	for _, name := range append(sharedDirs(), "HEAD", "index", "hooks", "info", "worktrees", "reftable", "shallow") {
		if _, absent := git.Lstat(name); name != "shallow" || !errors.Is(absent, fs.ErrNotExist) {
			link(name, name)
		}
	}
	// To delete any ref, as a rebase or a stash does, git takes a lock beside packed-refs,
	// where an agent may not write. Behind enough links, the lock lands here while reading
	// still reaches the real file. The directories stop git from writing a copy of it here,
	// after which it would delete the repository's loose refs.
	name := "packed-refs"
	for i := range lockDepth + 1 {
		next := fmt.Sprint("packed-refs.", i)
		if i < lockDepth {
			note(git.Symlink(next, path.Join(common, name)))
		} else {
			link(name, "packed-refs")
		}
		note(git.Mkdir(path.Join(common, name+".new"), 0o777))
		name = next
	}
	note(git.WriteFile(path.Join(common, "config"), append(config, "\n[gc]\n\tauto = 0\n[maintenance]\n\tauto = false\n"...), 0o600))
	note(git.WriteFile(path.Join(admin, "commondir.new"), []byte("common\n"), 0o644))
	if err != nil {
		return err
	}
	return git.Rename(path.Join(admin, "commondir.new"), path.Join(admin, "commondir"))
}
