package workspace_test

import (
	"path/filepath"
	"testing"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/heartbeat/workspace"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	pt "github.com/paperclip/paperclip/papercliptest"
)

func TestCleanUpKeepsWork(t *testing.T) {
	for name, c := range map[string]struct {
		script, teardown string
		want             workspace.Reason
	}{
		"untouched":         {"true", "", ""},
		"ignored":           {"echo >built", "", ""},
		"pushed":            {commitScript("a") + "git update-ref refs/remotes/origin/a HEAD", "", ""},
		"changed":           {"echo >>README", "", workspace.Uncommitted},
		"untracked":         {"git config status.showUntrackedFiles no; echo >new", "", workspace.Uncommitted},
		"stashed":           {"echo >>README; git stash -q", "", workspace.Uncommitted},
		"hidden":            {"git update-index --assume-unchanged README; echo >>README", "", workspace.Unchecked},
		"unmerged":          {commitScript("a"), "", workspace.Unmerged},
		"detached":          {"git checkout -q --detach; " + commitScript("a"), "", workspace.Unmerged},
		"on another branch": {"git checkout -qb mine; " + commitScript("a"), "", workspace.Unmerged},
		"teardown fails":    {"true", "exit 1", workspace.TeardownFailed},
		"teardown writes":   {"true", "echo >dump", workspace.Uncommitted},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, workspace.Settings{Dir: createRepository(t), Teardown: c.teardown})
			is := f.runScript(c.script)
			f.Advance(workspace.CleanAfter)
			tree := f.getWorktree(is)
			testenv.Equal(t, "reason ("+tree.KeptDetail+")", tree.Kept, c.want)
			testenv.Equal(t, "removed", tree.Status == workspace.Removed, c.want == "")
			testenv.Equal(t, "the directory exists", pathExists(tree.Dir), c.want != "")
		})
	}
}

func TestCleanUpSparesLiveRunsAndForeignDirectories(t *testing.T) {
	f, gate := newFixture(t, workspace.Settings{Dir: createRepository(t)}), pt.NewGate()
	worker := f.Hire("Worker", pt.Steps(gate.Wait, pt.Finish("Done.")))
	is := f.assign(worker, "Task")
	f.Settle()
	tree := testenv.Must(f.Workspaces.Clean(f.Ctx, f.getWorktree(is).ID))(t)
	testenv.Equal(t, "reason", tree.Kept, workspace.InUse)
	gate.Open()
	f.assertDone(is)
	testenv.Equal(t, "status", testenv.Must(f.Workspaces.Clean(f.Ctx, tree.ID))(t).Status, workspace.Removed)

	runShell(t, filepath.Dir(tree.Dir), "mkdir "+tree.Name+"; echo >"+tree.Name+"/mine")
	f.reopen(is, worker)
	f.Settle()
	testenv.AssertContains(t, f.lastRun(is).Error, "was not made by the engine")
	testenv.Equal(t, "reason", testenv.Must(f.Workspaces.Clean(f.Ctx, tree.ID))(t).Kept, workspace.Foreign)
	testenv.Equal(t, "files", runShell(t, tree.Dir, "ls -A"), "mine")
}

func TestMergedWorkIsCleanedUpAndComesBack(t *testing.T) {
	repo := createRepository(t)
	f := newFixture(t, workspace.Settings{Dir: repo, Teardown: `git tag "$MARK"`})
	testenv.Must(f.Projects.Update(f.Ctx, f.project, company.ProjectPatch{Env: &map[string]adapter.EnvValue{"MARK": {Value: "torn-down"}}}))(t)
	is := f.runScript(commitScript("a"))
	f.Advance(workspace.CleanAfter)
	testenv.Equal(t, "tags while it is kept", runShell(t, repo, "git tag; git branch -q release "+f.getWorktree(is).Branch), "")
	f.Restart()
	f.Advance(workspace.CleanAgainAfter)
	testenv.Equal(t, "tags and worktrees", runShell(t, repo, "git tag; ls .git/worktrees"), "torn-down")

	f.reopen(is, f.hire("Again", "test -f a"))
	f.assertDone(is)
	testenv.Equal(t, "status", f.getWorktree(is).Status, workspace.Active)
}

func TestUnneededWorktreesAreCleanedUp(t *testing.T) {
	f := newFixture(t, workspace.Settings{Dir: createRepository(t)})
	waiter := f.Hire("Waiter", pt.Hang())
	deleted, open := f.assign(waiter, "Deleted"), f.assign(f.Hire("Other", pt.Hang()), "Open")
	f.Settle()
	testenv.Must(f.Issues.Delete(f.Ctx, deleted.ID))(t)
	testenv.Must(f.Agents.Pause(f.Ctx, open.AssigneeID))(t)
	testenv.Must(f.Workspaces.Update(f.Ctx, f.space.ID, workspace.Patch{Name: new("Renamed")}))(t)
	f.Advance(workspace.CleanAfter)
	testenv.AssertSliceEqual(t, "statuses", []workspace.Status{f.getWorktree(deleted).Status, f.getWorktree(open).Status}, workspace.Removed, workspace.Active)
	testenv.Must(f.Projects.Delete(f.Ctx, f.project))(t)
	f.Advance(workspace.CleanAfter)
	testenv.Equal(t, "status without a project", f.getWorktree(open).Status, workspace.Removed)
}
