package storetest

import (
	"testing"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat/workspace"
	"github.com/paperclip/paperclip/store"
)

func testWorkspaceQueries(t *testing.T, s store.Store) {
	c, other, project, on := newCompany(), newCompany(), core.NewID[core.ProjectID](), core.NewID[core.IssueID]()
	seedRows(t, s, s.Workspaces(), other, []workspace.Workspace{{ProjectID: project}})
	seedRows(t, s, s.Worktrees(), other, []workspace.Worktree{{ProjectID: project, IssueID: on}})

	spaces := seedRows(t, s, s.Workspaces(), c, []workspace.Workspace{{ProjectID: project}, {}, {ProjectID: project}})
	spaces(workspace.Query{CompanyID: c}, 0, 1, 2)
	spaces(workspace.Query{CompanyID: c, ProjectID: project}, 0, 2)

	trees := seedRows(t, s, s.Worktrees(), c, []workspace.Worktree{{ProjectID: project, Status: workspace.Kept}, {IssueID: on}, {Status: workspace.Kept}})
	trees(workspace.WorktreeQuery{CompanyID: c}, 2, 1, 0)
	trees(workspace.WorktreeQuery{CompanyID: c, ProjectID: project}, 0)
	trees(workspace.WorktreeQuery{CompanyID: c, IssueID: on}, 1)
	trees(workspace.WorktreeQuery{CompanyID: c, Statuses: []workspace.Status{workspace.Kept}}, 2, 0)
}
