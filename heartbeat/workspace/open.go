package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/internal/mask"
)

// Failed is the failure kind of a run whose directory could not be prepared.
const Failed adapter.FailureKind = "workspace_failed"

// Open prepares the directory on this machine, and sets it in req with its grants and variables. Commands run
// with req's environment and write to its Report, which may be nil. The error is an [adapter.Failure].
func (rw *RunWorkspace) Open(ctx context.Context, req *adapter.Request, secrets mask.Masker) error {
	if rw == nil {
		return nil
	}
	s, w, t := rw.s, rw.Workspace, rw.Worktree
	dir := cmp.Or(t.Dir, s.rootDir(w))
	env := rw.buildEnv(dir, req.Agent)
	maps.Copy(env, req.Env)
	req.Env = env
	sh, metadata := s.newShell(w, *req, secrets), s.metadataFor(dir)
	var grants []adapter.Grant
	err := metadata.withLock(ctx, func() (err error) {
		if w.Mode == Shared {
			grants = []adapter.Grant{s.newGrant(w.CompanyID, dir, true)}
			err = rw.ensureRoot(ctx, sh)
		} else {
			if err := rw.ensureWorktree(ctx, sh); err != nil {
				return err
			}
			grants, err = s.treeGrants(t)
		}
		if err != nil || w.Setup == "" || metadata.get(setupKey) == w.Setup {
			return err
		}
		sh.logf("Running the workspace's set-up command.")
		if _, err := sh.withDir(dir, grants...).run(ctx, "the set-up command", Script(w.Setup)); err != nil {
			return err
		}
		return metadata.set(setupKey, w.Setup)
	})
	if f, ok := errors.AsType[*adapter.Failure](err); ok && f.Kind == adapter.Launch {
		return f
	} else if err != nil {
		return adapter.Fail(Failed, "the project's workspace is not ready: %v", err)
	}
	req.Dirs.Project, req.Access.Grants = dir, slices.Concat(req.Access.Grants, grants)
	return nil
}

// Close must follow a successful [RunWorkspace.Open], once the agent has ended.
func (rw *RunWorkspace) Close() error {
	if rw == nil || rw.Worktree.ID.IsZero() {
		return nil
	}
	return pinStash(rw.Worktree)
}

func (sh shell) logf(format string, args ...any) {
	if sh.req.Report != nil {
		sh.req.Report.Log(adapter.System, fmt.Appendf(nil, format+"\n", args...))
	}
}

// buildEnv returns the workspace's environment variables, and a git identity.
func (rw *RunWorkspace) buildEnv(dir string, a adapter.Agent) map[string]string {
	w, t := rw.Workspace, rw.Worktree
	env := gitIdentityEnv(cmp.Or(a.Name, "Paperclip"), cmp.Or(a.ID.String(), "paperclip"))
	strategy := "project_primary"
	if !t.ID.IsZero() {
		strategy = "git_worktree"
	}
	for name, value := range map[string]string{
		"ID": w.ID.String(), "CWD": dir, "STRATEGY": strategy, "REPO_URL": w.RepoURL, "REPO_REF": w.RepoRef,
		"BRANCH": t.Branch, "WORKTREE_PATH": t.Dir,
	} {
		if value != "" {
			env["PAPERCLIP_WORKSPACE_"+name] = value
		}
	}
	return env
}

func gitIdentityEnv(name, mailbox string) map[string]string {
	email := mailbox + "@agents.invalid"
	return map[string]string{"GIT_AUTHOR_NAME": name, "GIT_AUTHOR_EMAIL": email, "GIT_COMMITTER_NAME": name, "GIT_COMMITTER_EMAIL": email}
}

// ensureRoot creates the workspace's directory if it is missing. The caller must hold that directory's lock.
func (rw *RunWorkspace) ensureRoot(ctx context.Context, sh shell) error {
	w := rw.Workspace
	root := rw.s.rootDir(w)
	switch {
	case w.Dir != "" && !isDir(root):
		return adapter.Fail(adapter.Launch, "the project's directory %s is not on this machine; restore it or correct the workspace's cwd", root)
	case w.Dir != "" && resolveSymlinks(root) != root: // an agent in a directory above it can do that
		return adapter.Fail(adapter.Launch, "the project's directory %s has become a link; restore it or correct the workspace's cwd", root)
	case isDir(root):
		return nil
	}
	staged := root + ".new" // so that a clone is whole or absent
	if err := os.RemoveAll(staged); err != nil {
		return err
	}
	if err := os.MkdirAll(staged, 0o700); err != nil {
		return err
	}
	if err := rw.s.metadataFor(root).set(setupKey, ""); err != nil {
		return err
	}
	sh.logf("Cloning %s.", w.RepoURL)
	sh = sh.withDir(staged, append(sourceGrants(w), rw.s.newGrant(w.CompanyID, staged, true))...)
	args := []string{"clone", "--quiet", "--no-local"}
	if w.Mode == Isolated || w.RepoRef != "" {
		args = append(args, "--no-checkout")
	}
	_, err := sh.git(ctx, append(args, "--", w.RepoURL, ".")...)
	if err == nil && w.Mode == Shared && w.RepoRef != "" {
		_, err = sh.git(ctx, "checkout", "--quiet", w.RepoRef, "--")
	}
	if err != nil {
		return errors.Join(err, os.RemoveAll(staged))
	}
	return os.Rename(staged, root)
}

// sourceGrants lets git read a repoUrl that is on this machine.
func sourceGrants(w Workspace) []adapter.Grant {
	path := w.RepoURL
	if u, err := url.Parse(path); err == nil && u.Scheme == "file" {
		path = u.Path
	}
	if !filepath.IsAbs(path) || !isDir(path) {
		return nil
	}
	return []adapter.Grant{{Path: path}}
}

// ensureWorktree creates, completes or restores the worktree. The caller must hold the worktree's lock.
func (rw *RunWorkspace) ensureWorktree(ctx context.Context, sh shell) error {
	s, t := rw.s, rw.Worktree
	metadata := s.metadataFor(t.Dir)
	switch state, files := metadata.get(stateKey), hasFiles(t.Dir); {
	case files && state == stateReady && isRegistered(t):
		return nil
	case files && state == stateReady:
		return adapter.Fail(adapter.Launch, "the repository %s no longer knows the worktree %s; move that away, and it is made again", t.Repo, t.Dir)
	case files && state != stateCreating:
		return adapter.Fail(adapter.Launch, "%s was not made by the engine; move it away", t.Dir)
	}
	if err := metadata.set(setupKey, ""); err != nil {
		return err
	}
	if err := metadata.set(stateKey, stateCreating); err != nil {
		return err
	}
	err := os.RemoveAll(t.Dir)
	if err == nil {
		err = os.MkdirAll(t.Dir, 0o700)
	}
	if err == nil && !isRegistered(t) {
		err = s.metadataFor(t.Repo).withLock(ctx, func() error { return rw.registerWorktree(ctx, sh) })
	}
	if err != nil {
		return err
	}
	grants, err := s.treeGrants(t)
	if err != nil {
		return err
	}
	if err := relinkWorktree(t); err != nil {
		return err
	}
	sh.logf("Checking out the branch %s.", t.Branch)
	if _, err := sh.withDir(t.Dir, grants...).git(ctx, "reset", "--quiet", "--hard"); err != nil {
		return err
	}
	return metadata.set(stateKey, stateReady)
}

// registerWorktree adds the worktree, still empty, to its repository. It needs the repository's lock.
func (rw *RunWorkspace) registerWorktree(ctx context.Context, sh shell) error {
	s, w, t := rw.s, rw.Workspace, rw.Worktree
	cloned := isDir(t.Repo)
	if err := rw.ensureRoot(ctx, sh); err != nil {
		return err
	}
	if err := unregisterWorktree(t); err != nil {
		return err
	}
	sh = sh.withDir(t.Repo, s.newGrant(t.CompanyID, t.Repo, false), s.newGrant(t.CompanyID, filepath.Join(t.Repo, ".git"), true), s.newGrant(t.CompanyID, t.Dir, true))
	tip, err := sh.resolveCommit(ctx, "refs/heads/"+t.Branch)
	if err == nil && tip == "" && w.Dir == "" && cloned {
		_, err = sh.withDir(t.Repo, sourceGrants(w)...).git(ctx, "fetch", "--quiet", "origin")
	}
	if err == nil && tip == "" {
		err = rw.createBranch(ctx, sh)
	}
	if err == nil {
		_, err = sh.git(ctx, "worktree", "add", "--quiet", "--no-checkout", "--", t.Dir, t.Branch)
	}
	if err != nil {
		return err
	}
	return finishRegistration(t)
}

// createBranch creates the branch: from its own pushed copy, its parent's, or the workspace's ref.
func (rw *RunWorkspace) createBranch(ctx context.Context, sh shell) error {
	w, t := rw.Workspace, rw.Worktree
	ref := cmp.Or(w.RepoRef, "HEAD")
	from := []string{"refs/remotes/origin/" + t.Branch}
	if t.ParentBranch != "" {
		from = append(from, "refs/heads/"+t.ParentBranch)
	}
	if w.Dir != "" {
		from = append(from, ref, "refs/remotes/origin/"+ref)
	} else { // whose own branches stay as they were cloned
		from = append(from, "refs/remotes/origin/"+ref, ref)
	}
	start, err := sh.resolveCommit(ctx, from...)
	if err == nil && start == "" {
		start, err = rw.firstCommit(ctx, sh)
	}
	if err == nil {
		_, err = sh.git(ctx, "branch", "--", t.Branch, start)
	}
	if err != nil {
		return err
	}
	return rw.s.metadataFor(t.Dir).set(startCommitKey, start)
}

// firstCommit returns the commit to start from when the workspace's ref has none. In an
// empty repository that is an empty one, the same for every issue, so that they can be merged.
func (rw *RunWorkspace) firstCommit(ctx context.Context, sh shell) (string, error) {
	w := rw.Workspace
	if w.RepoRef != "" {
		return "", adapter.Fail(adapter.Launch, "the repository has no branch, tag or commit %q; correct the workspace's repoRef", w.RepoRef)
	}
	if w.Dir == "" { // it may have been empty only when it was cloned
		_, _ = sh.withDir(rw.Worktree.Repo, sourceGrants(w)...).git(ctx, "remote", "set-head", "origin", "--auto")
		if head, err := sh.resolveCommit(ctx, "refs/remotes/origin/HEAD"); head != "" || err != nil {
			return head, err
		}
	}
	const date = "2000-01-01T00:00:00Z"
	sh = sh.withEnv(gitIdentityEnv("Paperclip", "paperclip")).withEnv(map[string]string{"GIT_AUTHOR_DATE": date, "GIT_COMMITTER_DATE": date})
	sh.req.Report = nil
	tree, err := sh.git(ctx, "mktree")
	if err != nil {
		return "", err
	}
	return sh.git(ctx, "commit-tree", "--no-gpg-sign", "-m", "Start the repository", tree)
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// hasFiles reports whether there is anything at path but an empty directory.
func hasFiles(path string) bool {
	entries, err := os.ReadDir(path)
	return len(entries) > 0 || err != nil && !errors.Is(err, os.ErrNotExist)
}
