package workspace_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/adapter/process"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/heartbeat/workspace"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/issue"
	pt "github.com/paperclip/paperclip/papercliptest"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// fixture is a company with a project that has a workspace.
type fixture struct {
	*pt.Kit
	t       testing.TB
	project core.ProjectID
	space   workspace.Workspace
}

func newFixture(t *testing.T, set workspace.Settings) fixture {
	t.Parallel()
	return newFixtureOn(t, pt.New(t, &paperclip.Config{Adapters: []paperclip.Adapter{process.New()}, CheckCommands: true}), set)
}

func newFixtureOn(t testing.TB, kit *pt.Kit, set workspace.Settings) fixture {
	testenv.NeedShell(t)
	p := testenv.Must(kit.Projects.Create(kit.Ctx, company.ProjectDraft{CompanyID: kit.Company.ID, Name: "App"}))(t)
	return fixture{kit, t, p.ID, testenv.Must(kit.Workspaces.Create(kit.Ctx, p.ID, set))(t)}
}

// runShell runs a script as the user, outside any sandbox.
func runShell(t testing.TB, dir, script string) string {
	t.Helper()
	testenv.NeedShell(t)
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Env = dir, []string{
		"PATH=" + os.Getenv("PATH"), "GIT_AUTHOR_NAME=User", "GIT_AUTHOR_EMAIL=u@example.com", "GIT_COMMITTER_NAME=User", "GIT_COMMITTER_EMAIL=u@example.com",
	}
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

// createRepository returns a user's checkout with one commit.
func createRepository(t testing.TB) string {
	dir := filepath.Join(t.TempDir(), "my app")
	runShell(t, filepath.Dir(dir), `git init -qb main "my app"; cd "my app"; echo one >README; echo 'built' >.gitignore; git add .; git commit -qm First`)
	return dir
}

// commitScript is a script that commits a new file.
func commitScript(name string) string {
	return fmt.Sprintf("echo %[1]s >%[1]s; git add -A; git commit -qm %[1]s\n", name)
}

// hire adds a process agent that runs a script and then closes its issue.
func (f fixture) hire(name, script string) agent.Agent {
	script = "cat >$TMPDIR/prompt\n" + script + "\necho '{\"type\":\"summary\",\"text\":\"Done.\",\"done\":true}'"
	return f.HireDraft(agent.Draft{Name: name, AdapterType: process.Type, AdapterConfig: adapter.JSON(process.Config{Command: "sh", Args: []string{"-ec", script}})}, nil)
}

func (f fixture) assign(a agent.Agent, title string) issue.Issue {
	return f.Create(issue.Draft{Title: title, AssigneeID: a.ID, ProjectID: f.project})
}

// runScript has a new agent close a new issue with a script.
func (f fixture) runScript(script string) issue.Issue {
	f.t.Helper()
	is := f.assign(f.hire("Worker", script), "Task")
	f.assertDone(is)
	return is
}

func (f fixture) assertDone(is issue.Issue) {
	f.t.Helper()
	f.Settle()
	if f.Issue(is.ID).Status != issue.Done {
		f.t.Fatalf("%s is not done: %s\n%s", is.Identifier, f.lastRun(is).Error, f.readLog(is))
	}
}

func (f fixture) reopen(is issue.Issue, to agent.Agent) {
	testenv.Must(f.Issues.Update(f.Ctx, is.ID, issue.Patch{AssigneeID: &to.ID, Reopen: true}))(f.t)
}

func (f fixture) lastRun(is issue.Issue) heartbeat.Run {
	ended := []heartbeat.Status{heartbeat.Succeeded, heartbeat.Failed, heartbeat.Cancelled}
	return testenv.Must(f.Runs.List(f.Ctx, heartbeat.Query{CompanyID: is.CompanyID, Issues: []core.IssueID{is.ID}, Statuses: ended}))(f.t)[0]
}

func (f fixture) readLog(is issue.Issue) (all string) {
	for entry, err := range f.Runs.Log(f.Ctx, f.lastRun(is).ID) {
		all += testenv.Must(entry, err)(f.t).Text
	}
	return all
}

func (f fixture) getWorktree(is issue.Issue) workspace.Worktree {
	return testenv.Must(f.Workspaces.Worktrees(f.Ctx, workspace.WorktreeQuery{CompanyID: is.CompanyID, IssueID: is.ID}))(f.t)[0]
}

// listFiles lists what is committed on an issue's branch.
func (f fixture) listFiles(is issue.Issue) string {
	t := f.getWorktree(is)
	return strings.Join(strings.Fields(runShell(f.t, t.Repo, "git ls-tree --name-only '"+t.Branch+"'")), " ")
}

func pathExists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
