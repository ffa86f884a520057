package executor

import (
	"cmp"
	"context"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/internal/mask"
	"github.com/paperclip/paperclip/internal/policy"
	"github.com/paperclip/paperclip/issue"
)

// acquireWorkspace gives a run that begins its project's workspace, if it gets one.
func (ex *Executor) acquireWorkspace(tx *kernel.Tx, j *Job, is issue.Issue) (err error) {
	var children []core.IssueID
	for _, child := range j.req.Wake.Children {
		children = append(children, child.ID)
	}
	is.ProjectID = policy.WorkspaceProject(j.Run.AgentID, is)
	j.workspace, err = ex.deps.Workspaces.Take(tx, is, j.Run.ID, children...)
	if err != nil || j.workspace == nil {
		return err
	}
	return ex.queue.WithRun(tx, j.Run.ID, func(r heartbeat.Run) {
		r.WorkspaceID, r.WorktreeID = j.workspace.Workspace.ID, j.workspace.Worktree.ID
		ex.store.Runs().Put(tx, r)
	})
}

// projectEnvironment returns a project's variables, without any agent's.
func (ex *Executor) projectEnvironment(ctx context.Context, company core.CompanyID, id core.ProjectID) (map[string]string, mask.Masker, error) {
	var e environment
	err := ex.k.Update(core.WithActor(ctx, core.System()), company, kernel.AccessOwner, func(tx *kernel.Tx) (err error) {
		e, err = ex.loadEnvironment(tx, adapter.Common{}, id)
		return err
	})
	env, secrets, closed := ex.openEnvironment(ctx, e)
	return env, withHome(secrets), cmp.Or(err, closed)
}
