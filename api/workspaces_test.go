package api_test

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat/workspace"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
)

// noRepo is a repoUrl that is never cloned.
const noRepo = "file:///no/such/repository.git"

// addWorkspaces gives w a project with a workspace, and a worktree that is not on disk.
func (w fixture) addWorkspaces() {
	c, kit := w.owner, w.owner.kit
	project := c.create("~/projects", object{"name": w.name + " Code", "workspace": object{"name": w.name, "repoUrl": noRepo}})
	w.ids["codeId"], w.ids["workspaceId"] = project.id(), project.stringAt("primaryWorkspace.id")
	w.ids["executionWorkspaceId"] = c.createWorktree(c.create("~/issues", object{"title": w.name, "projectId": project.id()}).id())
	kit.Settle()
}

func (c client) createWorktree(issue string) (id string) {
	is := c.kit.Issue(testenv.Must(core.ParseID[core.IssueID](issue))(c.t))
	testenv.Check(c.t, c.kit.InTx(c.kit.Ctx, is.CompanyID, func(ctx context.Context) error {
		site, err := workspace.NewAllocator(c.kit.Workspaces).Take(ctx.(*kernel.Tx), is, core.RunID{})
		id = site.Worktree.ID.String()
		return err
	}))
	return id
}

func TestWorkspacesOverHTTP(t *testing.T) {
	board, plain, repo := newBoard(t), t.TempDir(), t.TempDir()
	testenv.Check(t, os.Mkdir(filepath.Join(repo, ".git"), 0o700))
	board.expectStatus(400, "POST ~/projects", object{"name": "App", "workspace": object{"cwd": "app"}}).assertFields("details.0.path", list("workspace", "cwd"))
	board.expectInvalid("name", "POST ~/projects", object{"workspace": object{"cwd": plain}})
	board.get("~/projects").assertFields("#", 0)

	project := board.create("~/projects", object{"name": "App", "workspace": object{"cwd": plain}}).
		assertFields("primaryWorkspace.mode", "shared_workspace", "primaryWorkspace.isPrimary", true, "workspaces.#", 1)
	spaces := "/projects/" + project.id() + "/workspaces"
	second := board.create(spaces, object{"cwd": repo}).assertFields("mode", "isolated_workspace", "isPrimary", false, "name", filepath.Base(repo)).id()
	board.expectStatus(200, "PATCH "+spaces+"/"+second, object{"isPrimary": true, "setupCommand": "make\r\nmake test\r\n"}).assertFields("setupCommand", "make\nmake test")
	board.get(spaces).assertFields("*.isPrimary", list(false, true))
	board.get("~/projects").assertFields("0.primaryWorkspace.id", second)

	is := board.create("~/issues", object{"title": "Fix it", "projectId": project.id()}).id()
	board.get("/issues/"+is).assertFields("currentExecutionWorkspace", nil)
	tree := board.createWorktree(is)
	board.get("/issues/"+is).assertFields("currentExecutionWorkspace.id", tree)
	board.get("/issues/"+is+"/heartbeat-context").assertFields("currentExecutionWorkspace.strategyType", "git_worktree")
	dir := board.get("/execution-workspaces/"+tree).assertFields("status", "active", "sourceIssueId", is).stringAt("cwd")
	testenv.Check(t, os.MkdirAll(filepath.Join(dir, "mine"), 0o700))
	board.expectStatus(200, "POST /execution-workspaces/"+tree+"/cleanup", nil).assertFields("status", "cleanup_failed")
	board.get("~/execution-workspaces?status=cleanup_failed").assertFields("*.cleanupReason", list("not_ours"))

	board.expectStatus(200, "DELETE "+spaces+"/"+second, nil)
	board.get("/projects/"+project.id()).assertFields("primaryWorkspace.id", project.stringAt("primaryWorkspace.id"), "workspaces.#", 1)
}
