package workspace

import (
	"context"
	"crypto/sha256"
	"fmt"
	"path/filepath"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/issue"
)

// WorktreeID names a [Worktree].
type WorktreeID = core.ID[worktreeKind]

type worktreeKind struct{}

// Status is a worktree's state.
type Status string

// The statuses.
const (
	Active Status = "active"
	// Kept is a worktree that clean-up did not remove, for a [Reason].
	Kept Status = "cleanup_failed"
	// Removed is a worktree whose directory is gone. Its branch is not.
	Removed Status = "archived"
)

// Reason is why a worktree was kept.
type Reason string

// The reasons.
const (
	InUse Reason = "live_run"
	// Uncommitted covers changed and untracked files, and stashes.
	Uncommitted Reason = "uncommitted_work"
	// Unmerged is a commit that is neither pushed nor merged.
	Unmerged Reason = "unmerged_commits"
	// Foreign is a directory that the engine did not make.
	Foreign Reason = "not_ours"
	// Elsewhere is a directory on another machine.
	Elsewhere      Reason = "on_another_machine"
	TeardownFailed Reason = "teardown_failed"
	// Unchecked is a directory that git could not confirm as safe to remove.
	Unchecked Reason = "not_checked"
)

// Worktree is an issue's own checkout of a repository.
type Worktree struct {
	core.Record[WorktreeID]
	IssueID     core.IssueID   `json:"sourceIssueId"`
	ProjectID   core.ProjectID `json:"projectId"`
	WorkspaceID ID             `json:"projectWorkspaceId"`
	Name        string         `json:"name"`
	Dir         string         `json:"cwd"`
	// Repo is the directory of the repository that holds Branch.
	Repo   string `json:"repoPath"`
	Branch string `json:"branchName"`
	// ParentBranch is that of the issue's parent, from which Branch starts. It may be empty.
	ParentBranch string `json:"parentBranchName"`
	// Host is the machine that last used it.
	Host       string     `json:"host"`
	Status     Status     `json:"status"`
	Kept       Reason     `json:"cleanupReason"`
	KeptDetail string     `json:"cleanupDetail"`
	LiveRunID  core.RunID `json:"liveRunId"`
	// Uses counts the runs and checks that it was given to.
	Uses int `json:"-"`
}

func (t Worktree) entity() kernel.Entity {
	return kernel.Entity{Type: "execution_workspace", ID: t.ID.String()}
}

// WorktreeQuery selects the worktrees of a company, newest first.
type WorktreeQuery struct {
	core.Page[WorktreeID]
	CompanyID core.CompanyID `json:"-"`
	ProjectID core.ProjectID `json:"projectId"`
	IssueID   core.IssueID   `json:"issueId"`
	Statuses  []Status       `json:"status" validate:"max=3,dive,oneof=active cleanup_failed archived"`
}

// Worktree returns a worktree.
func (s *Service) Worktree(ctx context.Context, id WorktreeID) (Worktree, error) {
	return kernel.GetAuthorized(ctx, s.k, s.store.Worktrees(), id, kernel.AccessRead)
}

// Worktrees returns a company's worktrees.
func (s *Service) Worktrees(ctx context.Context, q WorktreeQuery) ([]Worktree, error) {
	return kernel.ListAuthorized(ctx, s.k, s.store.Worktrees(), q.CompanyID, kernel.AccessRead, q)
}

// WorktreeOf returns the worktree that an issue has in its project's workspace, or nil.
func (s *Service) WorktreeOf(ctx context.Context, is issue.Issue) (*Worktree, error) {
	if is.ProjectID.IsZero() {
		return nil, nil
	}
	if err := s.k.AuthorizeQuery(ctx, is.CompanyID, kernel.AccessRead, nil); err != nil {
		return nil, err
	}
	t, err := s.findWorktree(ctx, is)
	if t.CompanyID != is.CompanyID {
		return nil, err
	}
	return &t, err
}

// findPrimary returns the workspace of a project, which is zero if it has none.
func (s *Service) findPrimary(ctx context.Context, id core.ProjectID) (Workspace, error) {
	p, _, err := kernel.Find(ctx, s.store.Projects(), id)
	if err != nil {
		return Workspace{}, err
	}
	w, _, err := kernel.Find(ctx, s.store.Workspaces(), p.WorkspaceID)
	return w, err
}

// findWorktree is WorktreeOf with the zero Worktree for none.
func (s *Service) findWorktree(ctx context.Context, is issue.Issue) (Worktree, error) {
	w, err := s.findPrimary(ctx, is.ProjectID)
	if w.Mode != Isolated {
		return Worktree{}, err
	}
	t, _, err := kernel.Find(ctx, s.store.Worktrees(), s.worktreeID(w, is.ID))
	return t, err
}

// worktreeID is the same in all projects that name one repository.
func (s *Service) worktreeID(w Workspace, is core.IssueID) WorktreeID {
	return core.DeriveID[WorktreeID](is, "worktree", s.rootDir(w))
}

// rootDir returns a workspace's directory: the board's, or the engine's clone.
func (s *Service) rootDir(w Workspace) string {
	switch {
	case w.Dir != "":
		return w.Dir
	case w.Mode == Shared:
		return s.companyPath(w.CompanyID, "clones", shortHash(w.RepoURL+" "+w.RepoRef))
	}
	return s.companyPath(w.CompanyID, "repos", shortHash(w.RepoURL))
}

// companyPath returns a path in a company's part of the data directory.
func (s *Service) companyPath(company core.CompanyID, kind, name string) string {
	return filepath.Join(s.deps.DataDir, "companies", company.String(), kind, name)
}

func shortHash(s string) string {
	sum := sha256.Sum256([]byte(s))
	return fmt.Sprintf("%x", sum[:8])
}
