package workspace

import (
	"cmp"
	"context"
	"errors"
	"os"
	"strings"
	"time"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/issue"
)

// The delays before clean-up.
const (
	// CleanAfter is how long a worktree remains after its issue stops needing it.
	CleanAfter = 10 * time.Minute
	// CleanAgainAfter is how long a kept worktree waits for the next attempt.
	CleanAgainAfter = 24 * time.Hour
)

const (
	cleanupTaskKind = "worktree"
	// maxConcurrentCleanups is the number of clean-ups that an engine runs at once.
	maxConcurrentCleanups = 2
)

func scheduleCleanup(tx *kernel.Tx, id WorktreeID, d time.Duration) error {
	return kernel.ScheduleTask(tx, cleanupTaskKind, id, tx.Now.Add(d))
}

func (s *Service) onIssueChanged(tx *kernel.Tx, f issue.Changed) error {
	if f.After.ProjectID != f.Before.ProjectID || f.After.Status.Closed() && !f.Before.Status.Closed() {
		return s.scheduleIssueCleanup(tx, f.Before)
	}
	return nil
}

// scheduleIssueCleanup schedules the clean-up of the worktree that an issue had.
func (s *Service) scheduleIssueCleanup(tx *kernel.Tx, is issue.Issue) error {
	t, err := s.findWorktree(tx, is)
	if t.ID.IsZero() {
		return err
	}
	return scheduleCleanup(tx, t.ID, CleanAfter)
}

// scheduleProjectCleanup schedules the clean-up of the worktrees of a project whose workspaces have changed.
func (s *Service) scheduleProjectCleanup(tx *kernel.Tx, project core.ProjectID) error {
	trees, err := kernel.ListAll(tx, s.store.Worktrees(), func(p core.Page[WorktreeID]) WorktreeQuery {
		return WorktreeQuery{Page: p, ProjectID: project, Statuses: []Status{Active, Kept}}
	})
	for i := 0; i < len(trees) && err == nil; i++ {
		err = scheduleCleanup(tx, trees[i].ID, CleanAfter)
	}
	return err
}

// isNeeded reports whether an open issue would be worked on in t.
func (s *Service) isNeeded(ctx context.Context, t Worktree) (bool, error) {
	is, exists, err := kernel.Find(ctx, s.store.Issues(), t.IssueID)
	if !exists || is.Status.Closed() {
		return false, err
	}
	now, err := s.findWorktree(ctx, is)
	return now.ID == t.ID, err
}

func (s *Service) onCleanDue(tx *kernel.Tx, id WorktreeID) error {
	t, exists, err := kernel.Find(tx, s.store.Worktrees(), id)
	if !exists || t.Status == Removed {
		return err
	}
	if needed, err := s.isNeeded(tx, t); needed || err != nil {
		return err
	}
	tx.AfterCommit(func() {
		s.host.Go(func(ctx context.Context) {
			if _, err := s.Clean(ctx, id); err != nil && ctx.Err() == nil {
				s.k.Log.Warn("cannot clean up a worktree yet", "worktree", id, "err", err)
			}
		})
	})
	return scheduleCleanup(tx, id, time.Hour) // in case this attempt is interrupted
}

// keepError is the error of a clean-up that must not remove the worktree.
type keepError struct {
	reason Reason
	detail string
}

func (k keepError) Error() string { return k.detail }

// Clean removes a worktree's directory now, unless that could lose work: the result is
// then [Kept], and says why. The branch always stays. Only the board may call it, and not
// inside a transaction.
func (s *Service) Clean(ctx context.Context, id WorktreeID) (Worktree, error) {
	t, err := kernel.GetAuthorized(ctx, s.k, s.store.Worktrees(), id, kernel.AccessAdmin)
	if err != nil {
		return t, err
	}
	if s.k.InTx(ctx) {
		return t, core.Errorf(core.ErrRule, "a worktree cannot be cleaned up inside a transaction (worktree %v)", id)
	}
	select {
	case s.cleanupSlots <- struct{}{}:
		defer func() { <-s.cleanupSlots }()
	case <-ctx.Done():
		return t, ctx.Err()
	}
	var failure error = keepError{InUse, "a run is live in it"}
	if t.LiveRunID.IsZero() {
		// A run that begins from here on waits for the lock, and then makes the directory again.
		failure = s.metadataFor(t.Dir).withLock(ctx, func() error {
			if now, err := s.store.Worktrees().Get(ctx, id); err != nil || now.Uses != t.Uses {
				return err
			}
			return s.removeWorktree(ctx, t)
		})
	}
	return kernel.Edit(ctx, s.k, s.store.Worktrees(), id, kernel.AccessAdmin, nil, func(tx *kernel.Tx, now Worktree) (Worktree, error) {
		if now.Uses != t.Uses || now.Status == Removed {
			return now, nil
		}
		return s.recordCleanup(tx, now, failure)
	})
}

// recordCleanup stores the result of a clean-up, and schedules the next.
func (s *Service) recordCleanup(tx *kernel.Tx, before Worktree, failure error) (Worktree, error) {
	t, next := before, time.Time{}
	t.Status, t.Kept, t.KeptDetail, t.UpdatedAt = Removed, "", "", tx.Now
	action := "execution_workspace.removed"
	if failure != nil {
		keepErr, _ := errors.AsType[keepError](failure)
		t.Status, t.Kept, t.KeptDetail = Kept, cmp.Or(keepErr.reason, Unchecked), failure.Error()
		action, next = "execution_workspace.kept", tx.Now.Add(CleanAgainAfter)
	}
	if t.Status != before.Status || t.Kept != before.Kept {
		tx.AppendAuditEvent(action, t.entity(), kernel.Attrs{"issueId": t.IssueID, "branchName": t.Branch, "reason": t.Kept})
	}
	s.store.Worktrees().Put(tx, t)
	return t, kernel.ScheduleTask(tx, cleanupTaskKind, t.ID, next)
}

// removeWorktree implements Clean. The caller must hold the worktree's lock.
func (s *Service) removeWorktree(ctx context.Context, t Worktree) error {
	metadata := s.metadataFor(t.Dir)
	host, _ := os.Hostname()
	switch state, files := metadata.get(stateKey), hasFiles(t.Dir); {
	case state == "" && files:
		return keepError{Foreign, "the engine did not make this directory"}
	case state == "" && host != t.Host:
		return keepError{Elsewhere, "it was last used on " + t.Host}
	case state == "":
		return nil
	case state == stateReady && files:
		if err := s.tearDown(ctx, t); err != nil {
			return err
		}
	}
	if hasAdminEntry(t, stashLog) {
		return keepError{Uncommitted, "it has stashed changes"}
	}
	if err := metadata.set(stateKey, stateCreating); err != nil { // whatever a crash leaves after this is safe to delete
		return err
	}
	if err := os.RemoveAll(t.Dir); err != nil {
		return err
	}
	if hasAdminEntry(t, ".") {
		if err := s.metadataFor(t.Repo).withLock(ctx, func() error { return unregisterWorktree(t) }); err != nil {
			return err
		}
	}
	return metadata.set(stateKey, "")
}

// tearDown returns nil if a worktree holds nothing unsaved, before and after its teardown command.
func (s *Service) tearDown(ctx context.Context, t Worktree) error {
	if !isRegistered(t) {
		return keepError{Unchecked, "its repository no longer knows it"}
	}
	if err := pinStash(t); err != nil { // a run that crashed has not pinned it
		return err
	}
	w, _, lookupErr := kernel.Find(ctx, s.store.Workspaces(), t.WorkspaceID)
	grants, err := s.treeGrants(t)
	if err := cmp.Or(lookupErr, err); err != nil {
		return err
	}
	env, secrets, envErr := s.host.Environment(ctx, t.CompanyID, t.ProjectID)
	sh := s.newShell(w, adapter.Request{Grace: time.Second}, secrets).withDir(t.Dir, grants...)
	if err := checkUnsavedWork(ctx, sh, t); err != nil || w.Teardown == "" {
		return err
	}
	if err = envErr; err == nil {
		rw := RunWorkspace{Workspace: w, Worktree: t}
		_, err = sh.withEnv(rw.buildEnv(t.Dir, adapter.Agent{})).withEnv(env).run(ctx, "the teardown command", Script(w.Teardown))
	}
	if err != nil {
		return keepError{TeardownFailed, err.Error()}
	}
	return checkUnsavedWork(ctx, sh, t)
}

// checkUnsavedWork returns a [keepError] if a worktree holds work that exists nowhere else.
func checkUnsavedWork(ctx context.Context, sh shell, t Worktree) error {
	switch {
	case hasAdminEntry(t, stashLog):
		return keepError{Uncommitted, "it has stashed changes"}
	case hasAdminEntry(t, "rebase-merge"), hasAdminEntry(t, "rebase-apply"), hasAdminEntry(t, "MERGE_HEAD"): // which may have put changes aside
		return keepError{Uncommitted, "a rebase or a merge is under way"}
	case hasAdminEntry(t, "locked"):
		return keepError{Unchecked, "it is locked; see git worktree unlock"}
	case hasAdminEntry(t, "modules"), hasAdminEntry(t, "common/modules"):
		return keepError{Unchecked, "it has submodules, which may have work of their own"}
	}
	// The directory's own .git file and configuration are the agent's to change.
	sh = sh.withEnv(map[string]string{"GIT_DIR": t.Repo + "/.git/" + t.adminDir(), "GIT_WORK_TREE": t.Dir})
	changed, err := sh.git(ctx, "status", "--porcelain", "--untracked-files=normal", "--ignore-submodules=none")
	if err != nil || changed != "" {
		return cmp.Or[error](err, keepError{Uncommitted, changed})
	}
	if err := checkHiddenChanges(ctx, sh); err != nil {
		return err
	}
	head, err := sh.git(ctx, "branch", "--show-current")
	if err != nil {
		return err
	}
	args := []string{"rev-list", "--oneline", "--max-count=10", "--ignore-missing", "HEAD", "refs/heads/" + t.Branch, "--not", "--remotes"}
	args = append(args, "--exclude="+branchPrefix+"*", "--exclude="+head, "--branches")
	if t.ParentBranch != "" {
		args = append(args, "refs/heads/"+t.ParentBranch)
	}
	commits, err := sh.git(ctx, append(append(args, strings.Fields(sh.s.metadataFor(t.Dir).get(startCommitKey))...), "--")...)
	if err != nil || commits == "" {
		return err
	}
	return keepError{Unmerged, commits}
}

// checkHiddenChanges returns a [keepError] for a file whose changes git is configured to ignore.
func checkHiddenChanges(ctx context.Context, sh shell) error {
	var found error
	_, err := sh.gitLines(ctx, func(line []byte) bool {
		if len(line) > 2 && line[0] != 'H' {
			found = keepError{Unchecked, "git does not look for changes in " + string(line[2:])}
		}
		return false
	}, "ls-files", "-v")
	return cmp.Or(err, found)
}
