package workspace_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/adapter/sandbox"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/heartbeat/workspace"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/issue"
	pt "github.com/paperclip/paperclip/papercliptest"
)

func TestTwoAgentsCommitAtOnce(t *testing.T) {
	repo := createRepository(t)
	f := newFixture(t, workspace.Settings{Dir: repo})
	runShell(t, repo, "echo mine >>README")
	// Each waits, with its file stashed, until the other has got as far.
	script := func(own, other string) string {
		return "echo >" + own + "; git stash -qu; git tag " + own + "\nuntil git rev-parse -q --verify refs/tags/" + other + "; do sleep 0.02; done\n" +
			"git stash pop -q; git add -A; git commit -qm " + own
	}
	a, b := f.assign(f.hire("Ann", script("a", "b")), "--force $(touch x); ../Fix: it.lock"), f.assign(f.hire("Bo", script("b", "a")), "修理")
	f.assertDone(a)
	f.assertDone(b)
	testenv.AssertSliceEqual(t, "files", []string{f.listFiles(a), f.listFiles(b)}, ".gitignore README a", ".gitignore README b")
	testenv.AssertContains(t, f.getWorktree(a).Branch, "paperclip/"+a.Identifier, "-force-touch-x-fix-it-lock")
	testenv.Equal(t, "author", runShell(t, repo, "git log -1 --format=%an "+f.getWorktree(b).Branch), "Bo")
	testenv.Equal(t, "the user's checkout", runShell(t, repo, "git status -sb; git fsck --no-dangling"), "## main\n M README")
}

func TestEverydayGitWorksInAWorktree(t *testing.T) {
	repo := createRepository(t)
	runShell(t, repo, "git checkout -qb next; "+commitScript("n")+"git checkout -qb side main; "+commitScript("s")+"git checkout -q main; git pack-refs --all")
	f := newFixture(t, workspace.Settings{Dir: repo})
	is := f.runScript(`trap "cat $TMPDIR/errors" EXIT; { ` + commitScript("a") + `git rebase -q next; git merge -q --no-edit side
		echo two >>README; git stash -q; git stash pop -q; git commit -qam Two
		git checkout -qb try; ` + commitScript("b") + `git checkout -q -; git cherry-pick try; git update-ref -d refs/heads/try
		git config my.setting on; } 2>$TMPDIR/errors
		if grep -i 'error\|fatal\|warning' $TMPDIR/errors; then exit 1; fi
		test "$(git status | tail -n +2)" = "nothing to commit, working tree clean"
		test "$(git branch --show-current)" = "$PAPERCLIP_WORKSPACE_BRANCH"; test "$PWD" = "$PAPERCLIP_WORKSPACE_CWD"
		git gc -q || true; git pack-refs --all || true; echo three >>README; git stash -q`)
	testenv.Equal(t, "files", f.listFiles(is), ".gitignore README a b n s")
	runShell(t, repo, "git gc -q --prune=now; git fsck --no-dangling")
	testenv.AssertContains(t, runShell(t, f.getWorktree(is).Dir, "git stash show -p"), "+three")
}

func TestAWorktreeCannotTouchTheUsersCheckout(t *testing.T) {
	if sandbox.Default() == sandbox.None() {
		t.Skip("needs a sandbox")
	}
	repo := createRepository(t)
	runShell(t, repo, "echo private >.env; mkdir -p .git/hooks")
	f := newFixture(t, workspace.Settings{Dir: repo})
	other := f.getWorktree(f.runScript("true"))
	config := runShell(t, repo, "cat .git/config")
	f.runScript(`git config core.fsmonitor planted; cd '` + repo + `'
		for file in README .git/config .git/HEAD .git/index .git/hooks/pre-commit .git/worktrees/` + other.Name + `/HEAD '` + other.Dir + `/README'; do
			if (echo x >>"$file"); then exit 1; fi
		done
		if cat .env; then exit 1; fi`)
	testenv.Equal(t, "the user's configuration", runShell(t, repo, "cat .git/config"), config)
}

func TestAParentMergesItsChildrensBranches(t *testing.T) {
	f := newFixture(t, workspace.Settings{Dir: createRepository(t)})
	parent := f.runScript(commitScript("p"))
	lead := f.hire("Lead", `git merge -q --no-edit $(sed -n 's/.*merge what you need: //p' $TMPDIR/prompt)`)
	testenv.Must(f.Issues.Update(f.Ctx, parent.ID, issue.Patch{Status: issue.Backlog, AssigneeID: &lead.ID, Reopen: true}))(t)
	testenv.Must(f.Agents.Pause(f.Ctx, lead.ID))(t)
	testenv.Must(f.Issues.Update(f.Ctx, parent.ID, issue.Patch{Status: issue.Todo}))(t)
	child := f.Create(issue.Draft{Title: "Part", ParentID: parent.ID, AssigneeID: f.hire("Worker", "test -f p; "+commitScript("c")).ID})
	f.assertDone(child)
	testenv.Must(f.Agents.Resume(f.Ctx, lead.ID))(t)
	f.assertDone(parent)
	testenv.Equal(t, "the parent's files", f.listFiles(parent), ".gitignore README c p")
	f.Advance(workspace.CleanAfter)
	testenv.AssertSliceEqual(t, "statuses", []workspace.Status{f.getWorktree(child).Status, f.getWorktree(parent).Status}, workspace.Removed, workspace.Kept)
}

func TestReviewersAndTheCheckSeeTheWorktree(t *testing.T) {
	f := newFixture(t, workspace.Settings{Dir: createRepository(t)})
	seen := make(chan bool, 1)
	reviewer := f.Hire("Reviewer", pt.Steps(func(turn *pt.Turn) error {
		seen <- pathExists(filepath.Join(turn.Dirs.Project, "draft"))
		return nil
	}, pt.Finish("Approved.")))
	f.assertDone(f.Create(issue.Draft{Title: "Task", ProjectID: f.project, AssigneeID: f.hire("Worker", "echo >draft").ID, Policy: &issue.Policy{
		Check:  issue.Check{Command: "git status --porcelain | grep draft"},
		Stages: []issue.Stage{{Type: "review", Participants: []issue.Party{{AgentID: reviewer.ID}}}},
	}}))
	testenv.Equal(t, "the reviewer saw the file", <-seen, true)
}

func TestAClonedRepository(t *testing.T) {
	origin := createRepository(t)
	runShell(t, origin, "git checkout -qb dev; "+commitScript("d")+"git checkout -q main")
	f := newFixture(t, workspace.Settings{RepoURL: "file://" + origin, RepoRef: "dev"})
	testenv.Equal(t, "files", f.listFiles(f.runScript(commitScript("a"))), ".gitignore README a d")
	runShell(t, origin, "git checkout -q dev; "+commitScript("e"))
	testenv.Equal(t, "files after the origin has moved", f.listFiles(f.runScript("true")), ".gitignore README d e")

	testenv.Must(f.Workspaces.Update(f.Ctx, f.space.ID, workspace.Patch{Mode: new(workspace.Shared), RepoRef: new("main")}))(t)
	f.runScript("test -f README; test ! -f d; " + commitScript("b"))
	f.runScript("test -f b")
}

func TestAnEmptyRepository(t *testing.T) {
	repo := t.TempDir()
	runShell(t, repo, "git init -qb main")
	f := newFixture(t, workspace.Settings{Dir: repo})
	a, b := f.getWorktree(f.runScript(commitScript("a"))), f.getWorktree(f.runScript(commitScript("b")))
	testenv.Equal(t, "merged files", runShell(t, repo, "git merge -q "+a.Branch+"; git merge -q --no-edit "+b.Branch+"; ls"), "a\nb")

	origin := t.TempDir()
	runShell(t, origin, "git init -qb main")
	f = newFixtureOn(t, f.Kit, workspace.Settings{RepoURL: origin})
	testenv.Equal(t, "files in a clone", f.listFiles(f.runScript(commitScript("a"))), "a")
	runShell(t, origin, commitScript("first"))
	testenv.Equal(t, "files once there are commits", f.listFiles(f.runScript("true")), "first")
}

func TestSetUp(t *testing.T) {
	f := newFixture(t, workspace.Settings{Dir: createRepository(t), Setup: `echo "no $TOOL with $DEPLOY_TOKEN"; exit 3`})
	testenv.Must(f.Projects.Update(f.Ctx, f.project, company.ProjectPatch{Env: &map[string]adapter.EnvValue{"TOOL": {Value: "make"}, "DEPLOY_TOKEN": {Value: "very-private"}}}))(t)
	worker := f.hire("Worker", `test "$(cat built)" = once`)
	is := f.assign(worker, "Task")
	f.Settle()
	testenv.Equal(t, "code", f.lastRun(is).ErrorCode, heartbeat.Code(workspace.Failed))
	testenv.AssertContains(t, f.lastRun(is).Error, "the set-up command failed", "status 3", "no make with")
	testenv.AssertContains(t, f.readLog(is), "no make with")
	testenv.AssertJSONOmits(t, "the run", []any{f.lastRun(is), f.readLog(is)}, "very-private")

	testenv.Must(f.Workspaces.Update(f.Ctx, f.space.ID, workspace.Patch{Setup: new("echo once >>built")}))(t)
	f.Advance(5 * time.Second)
	f.assertDone(is)
	f.reopen(is, worker)
	f.assertDone(is)
}

func TestSetUpEndsAtItsLimitOrWhenCancelled(t *testing.T) {
	dir := t.TempDir()
	f := newFixture(t, workspace.Settings{Dir: dir, Setup: "echo >$PAPERCLIP_TASK_ID; sleep 600", TimeoutSec: 2})
	begin := func() heartbeat.Run {
		worker := f.hire("Worker", "true")
		is := f.assign(worker, "Task")
		for !pathExists(filepath.Join(dir, is.ID.String())) { // a file has no event to wait for
			time.Sleep(time.Millisecond)
		}
		return f.RunsOf(worker)[0]
	}
	run := begin()
	testenv.Must(f.Runs.Cancel(f.Ctx, run.ID))(t)
	testenv.Equal(t, "status", testenv.Must(f.Runs.Wait(f.Ctx, run.ID))(t).Status, heartbeat.Cancelled)
	run = begin()
	f.Clock.Advance(2 * time.Second)
	testenv.AssertContains(t, testenv.Must(f.Runs.Wait(f.Ctx, run.ID))(t).Error, "the set-up command failed: it took more than 2s")
}

func TestWhatIsMissingIsNamed(t *testing.T) {
	repo := createRepository(t)
	f := newFixture(t, workspace.Settings{Dir: repo, RepoRef: "nowhere"})
	fails := func(d agent.Draft, keepErr string) {
		t.Helper()
		d.Name = "Worker"
		is := f.assign(f.HireDraft(d, nil), "Task")
		f.Settle()
		testenv.AssertContains(t, f.lastRun(is).Error, keepErr)
		testenv.Equal(t, "escalated", f.Issue(is.ID).Escalation != "", true)
	}
	fails(agent.Draft{}, `no branch, tag or commit "nowhere"`)
	fails(agent.Draft{AdapterConfig: []byte(`{"env":{"PATH":"/no/such/directory"}}`)}, "needs git")
	testenv.Check(t, os.RemoveAll(repo))
	fails(agent.Draft{}, "is not on this machine")
}

func TestADamagedWorktreeIsMadeAgain(t *testing.T) {
	repo := createRepository(t)
	f := newFixture(t, workspace.Settings{Dir: repo, Setup: "echo >built"})
	is := f.runScript(commitScript("a"))
	tree, again := f.getWorktree(is), f.hire("Again", `test -f a; test -f built; test -z "$(git status --porcelain)"`)
	admin := filepath.Join(repo, ".git", "worktrees", tree.Name)
	dataDir, _, _ := strings.Cut(tree.Dir, "/companies/")
	crash := `for state in '` + dataDir + `'/workspaces/*/state; do printf making >"$state"; done; rm a; `
	for _, damage := range []string{
		`rm -r "$PWD"`, `rm -r "$PWD"; cd '` + repo + `'; git worktree prune`,
		crash + `echo >'` + admin + `/index.lock'`, crash + `rm .git '` + admin + `/paperclip' '` + admin + `/HEAD'`,
	} {
		runShell(t, tree.Dir, damage)
		f.reopen(is, again)
		f.assertDone(is)
	}
}
