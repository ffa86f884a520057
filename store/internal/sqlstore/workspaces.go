package sqlstore

import (
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat/workspace"
)

type workspaceTables struct {
	workspaces     core.Table[workspace.ID, workspace.Workspace, workspace.Query]
	worktrees      core.Table[workspace.WorktreeID, workspace.Worktree, workspace.WorktreeQuery]
	directoryLocks core.Table[core.CompanyID, workspace.DirectoryLocks, core.Page[core.CompanyID]]
}

func (t *workspaceTables) define(s *Store) {
	defineTable(s, &t.workspaces, "workspaces", "workspace", filterWorkspaces)
	defineTable(s, &t.worktrees, "worktrees", "execution workspace", filterWorktrees)
	defineTable(s, &t.directoryLocks, "workspace_turns", "turn", nil)
}

func (t *workspaceTables) Workspaces() core.Table[workspace.ID, workspace.Workspace, workspace.Query] {
	return t.workspaces
}

func (t *workspaceTables) Worktrees() core.Table[workspace.WorktreeID, workspace.Worktree, workspace.WorktreeQuery] {
	return t.worktrees
}

func (t *workspaceTables) WorkspaceTurns() core.Table[core.CompanyID, workspace.DirectoryLocks, core.Page[core.CompanyID]] {
	return t.directoryLocks
}

func filterWorkspaces(f *filter, q workspace.Query) {
	f.company = q.CompanyID
	addIfSet(f, "project_id = ?", q.ProjectID)
}

func filterWorktrees(f *filter, q workspace.WorktreeQuery) {
	f.company = q.CompanyID
	addIfSet(f, "project_id = ?", q.ProjectID)
	addIndexPredicate(f, "issue_id = ?", q.IssueID)
	addOneOf(f, "status", q.Statuses)
	f.setOrder(true, "created_at", "id")
}
