package workspace

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/internal/mask"
	"github.com/paperclip/paperclip/internal/sliceutil"
	"github.com/paperclip/paperclip/internal/text"
	"github.com/paperclip/paperclip/issue"
)

const (
	// branchPrefix begins the name of every issue's branch.
	branchPrefix = "paperclip/"
	// maxSlug bounds the part of a branch's name that comes from a title, in bytes.
	maxSlug = 48
	// maxRelated bounds the number of other issues' branches that a run's prompt lists.
	maxRelated = 100
)

// Host is what clean-up needs of the scheduler.
type Host struct {
	// Environment returns a project's variables, and a masker for their secrets.
	Environment func(context.Context, core.CompanyID, core.ProjectID) (map[string]string, mask.Masker, error)
	// Go runs f in the background as the system, if the engine is started.
	Go func(f func(context.Context))
}

// Allocator is the scheduler's side of a [Service]. It authorizes nothing.
type Allocator struct{ s *Service }

// NewAllocator returns the Allocator of a Service.
func NewAllocator(s *Service) Allocator { return Allocator{s} }

// Attach is called once, while the engine is assembled.
func (k Allocator) Attach(h Host) { k.s.host = h }

// DirectoryLocks lists the directory locks of a company's runs. Its ID is the company's.
type DirectoryLocks struct {
	core.Record[core.CompanyID]
	Held []DirectoryLock
}

// DirectoryLock is a live run's exclusive lock on a directory tree.
type DirectoryLock struct {
	Dir     string
	RunID   core.RunID
	IssueID core.IssueID
}

// Holder returns the lock that a run in a project would have to wait for, or the zero DirectoryLock.
func (k Allocator) Holder(ctx context.Context, project core.ProjectID) (DirectoryLock, error) {
	w, err := k.s.findPrimary(ctx, project)
	if w.Mode != Shared {
		return DirectoryLock{}, err
	}
	locks, _, err := kernel.Find(ctx, k.s.store.WorkspaceTurns(), w.CompanyID)
	root := k.s.rootDir(w)
	if i := slices.IndexFunc(locks.Held, func(t DirectoryLock) bool { return pathsOverlap(t.Dir, root) }); i >= 0 {
		return locks.Held[i], nil
	}
	return DirectoryLock{}, err
}

// RunWorkspace is the directory in which an issue is worked on. [RunWorkspace.Open] creates it.
type RunWorkspace struct {
	Workspace Workspace
	// Worktree is zero in a shared workspace.
	Worktree Worktree

	s *Service
	// related names the branches of the issue's children and blockers.
	related []string
}

// Take returns an issue's RunWorkspace, or nil if its project has no workspace. Unless run is zero, that run
// holds it until [Allocator.Release]. children are the issues whose branches the agent's prompt lists.
func (k Allocator) Take(tx *kernel.Tx, is issue.Issue, run core.RunID, children ...core.IssueID) (*RunWorkspace, error) {
	s := k.s
	w, err := s.findPrimary(tx, is.ProjectID)
	if w.ID.IsZero() {
		return nil, err
	}
	rw := &RunWorkspace{Workspace: w, s: s}
	if w.Mode == Shared {
		if !run.IsZero() {
			err = s.updateDirectoryLocks(tx, func(held []DirectoryLock) []DirectoryLock {
				return append(held, DirectoryLock{s.rootDir(w), run, is.ID})
			})
		}
		return rw, err
	}
	t, found, err := kernel.Find(tx, s.store.Worktrees(), s.worktreeID(w, is.ID))
	if err == nil && !found {
		t, err = s.newWorktree(tx, w, is)
	}
	if err != nil {
		return nil, err
	}
	t.Host, _ = os.Hostname()
	t.ProjectID, t.WorkspaceID, t.LiveRunID, t.UpdatedAt = w.ProjectID, w.ID, cmp.Or(run, t.LiveRunID), tx.Now
	t.Status, t.Kept, t.KeptDetail, t.Uses = Active, "", "", t.Uses+1
	s.store.Worktrees().Put(tx, t)
	rw.Worktree = t

	var ids []WorktreeID
	for _, id := range sliceutil.Distinct(slices.Concat(children, is.BlockedBy)) {
		ids = append(ids, s.worktreeID(w, id))
	}
	related, err := s.store.Worktrees().GetMany(tx, ids[:min(len(ids), maxRelated)])
	for _, other := range related {
		rw.related = append(rw.related, other.Branch)
	}
	return rw, err
}

func (s *Service) newWorktree(tx *kernel.Tx, w Workspace, is issue.Issue) (Worktree, error) {
	id := s.worktreeID(w, is.ID)
	// The id separates the branches of engines that use one repository.
	name := fmt.Sprintf("%s-%.6s", is.Identifier, id)
	slug := strings.TrimRight(text.HeadBytes(text.Slug(is.Title, "work"), maxSlug), "-")
	parent, _, err := kernel.Find(tx, s.store.Worktrees(), s.worktreeID(w, is.ParentID))
	t := Worktree{
		Record: kernel.RecordWithID(tx, id), IssueID: is.ID, Name: name, Dir: s.companyPath(tx.Company, "worktrees", name),
		Repo: s.rootDir(w), Branch: branchPrefix + name + "-" + slug, ParentBranch: parent.Branch,
	}
	tx.AppendAuditEvent("execution_workspace.created", t.entity(), kernel.Attrs{"issueId": is.ID, "branchName": t.Branch})
	return t, err
}

// Release frees what an ended run took: the worktree id or, if that is zero, its directory lock.
func (k Allocator) Release(tx *kernel.Tx, run core.RunID, id WorktreeID) error {
	if id.IsZero() {
		return k.s.updateDirectoryLocks(tx, func(held []DirectoryLock) []DirectoryLock {
			return slices.DeleteFunc(held, func(t DirectoryLock) bool { return t.RunID == run })
		})
	}
	t, err := k.s.store.Worktrees().Get(tx, id)
	if err != nil {
		return err
	}
	t.LiveRunID = (core.RunID{})
	if t.Kept == InUse {
		t.Status, t.Kept, t.KeptDetail = Active, "", ""
	}
	k.s.store.Worktrees().Put(tx, t)
	if needed, err := k.s.isNeeded(tx, t); needed || err != nil {
		return err
	}
	return scheduleCleanup(tx, id, CleanAfter)
}

func (s *Service) updateDirectoryLocks(tx *kernel.Tx, change func([]DirectoryLock) []DirectoryLock) error {
	locks, _, err := kernel.Find(tx, s.store.WorkspaceTurns(), tx.Company)
	s.store.WorkspaceTurns().Put(tx, DirectoryLocks{kernel.RecordWithID(tx, tx.Company), change(locks.Held)})
	return err
}

// Note returns the prompt text that explains the directory to an agent. It is empty for a nil RunWorkspace.
func (rw *RunWorkspace) Note() string {
	switch {
	case rw == nil:
		return ""
	case rw.Workspace.Mode == Shared:
		return "\n\nYour working directory is the project's. Other agents use it in turn, so leave it in order.\n"
	}
	note := "\n\nYour working directory is this issue's git worktree, on the branch `" + rw.Worktree.Branch + "`. Work is handed on as commits to that branch.\n"
	if len(rw.related) > 0 {
		note += "The work on the issue's children and blockers is on these branches; merge what you need: " + strings.Join(rw.related, " ") + "\n"
	}
	return note
}
