package workspace_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/heartbeat/workspace"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/issue"
	pt "github.com/paperclip/paperclip/papercliptest"
)

func TestRunsAreSerializedInASharedDirectory(t *testing.T) {
	testenv.EachWith(t, paperclip.Config{MaxRuns: 2}, func(t *testing.T, kit *pt.Kit) {
		dir, link := t.TempDir(), filepath.Join(t.TempDir(), "link")
		runShell(t, dir, "mkdir docs; ln -s \"$PWD/docs\" '"+link+"'")
		f, inside := newFixtureOn(t, kit, workspace.Settings{Dir: dir}), newFixtureOn(t, kit, workspace.Settings{Dir: link})
		order := make(chan string, 4)
		script := pt.Steps(func(turn *pt.Turn) error {
			order <- turn.Wake.Issue.Title
			return nil
		}, pt.Sleep(time.Minute), pt.Finish("Done."))
		ann, bo, cy := kit.Hire("Ann", script), kit.Hire("Bo", script), kit.Hire("Cy", script)
		first := f.assign(ann, "1")
		kit.Advance(time.Second)
		second := inside.assign(cy, "2")
		kit.Advance(time.Second)
		f.assign(bo, "3")
		kit.Advance(time.Second)
		f.assign(ann, "4")
		elsewhere := kit.Assign(kit.Hire("Di", pt.Finish("Done.")), "Needs the other slot")
		f.assertDone(elsewhere)
		keepErr := testenv.Must(kit.Runs.ExplainIssue(kit.Ctx, second.ID))(t)
		testenv.Equal(t, "explanation", fmt.Sprint(keepErr.Mover, keepErr.Code, keepErr.HeldBy), fmt.Sprint(heartbeat.ByScheduler, heartbeat.WorkspaceBusy, kit.Issue(first.ID).LiveRunID))
		for _, want := range []string{"1", "2", "3", "4"} {
			testenv.Equal(t, "runs that have begun", len(order), 1)
			testenv.Equal(t, "the run", <-order, want)
			kit.Advance(time.Minute)
		}
	})
}

func TestDirectoryLockHoldsAcrossNodes(t *testing.T) {
	t.Parallel()
	config := paperclip.Config{Store: testenv.Open(t, "postgres")}
	f := newFixtureOn(t, pt.New(t, &config), workspace.Settings{Dir: t.TempDir()})
	holder := f.Hire("Holder", pt.Hang())
	f.assign(holder, "First")
	f.Settle()
	other := fixture{pt.New(t, &config), t, f.project, f.space}
	other.Company = f.Company
	is := other.assign(other.Hire("Waiter", pt.Finish("Done.")), "Second")
	other.Settle()
	testenv.Equal(t, "waits for", testenv.Must(other.Runs.ExplainIssue(f.Ctx, is.ID))(t).Code, heartbeat.WorkspaceBusy)
	f.Interrupt()
	testenv.Must(other.Agents.Pause(f.Ctx, holder.ID))(t)
	other.assertDone(is)
}

func TestAnAgentCannotReachAWorkspace(t *testing.T) {
	f := newFixture(t, workspace.Settings{Dir: t.TempDir()})
	self, as := testenv.Poller(f.Kit, agent.Draft{Name: "Outsider"})
	own, open := f.Assign(self, "Own"), f.Create(issue.Draft{Title: "Open", ProjectID: f.project})
	reviewer := &issue.Policy{Stages: []issue.Stage{{Type: "review", Participants: []issue.Party{{AgentID: self.ID}}}}}
	testenv.AssertErrorIs(f.Workspaces.Create(as, f.project, workspace.Settings{Dir: t.TempDir()}))(t, core.ErrForbidden)
	testenv.AssertErrorIs(f.Workspaces.Update(as, f.space.ID, workspace.Patch{Setup: new("true")}))(t, core.ErrForbidden)
	testenv.AssertErrorIs(f.Workspaces.Delete(as, f.space.ID))(t, core.ErrForbidden)
	testenv.AssertErrorIs(f.Projects.Update(as, f.project, company.ProjectPatch{LeadID: &self.ID}))(t, core.ErrForbidden)
	testenv.AssertErrorIs(f.Issues.Update(as, own.ID, issue.Patch{ProjectID: &f.project}))(t, core.ErrForbidden)
	testenv.AssertErrorIs(f.Issues.Update(as, open.ID, issue.Patch{Policy: reviewer}))(t, core.ErrForbidden)
	testenv.AssertErrorIs(f.Issues.Checkout(as, open.ID, issue.Claim{Expect: []issue.Status{issue.Backlog}}))(t, core.ErrForbidden)
	testenv.AssertErrorIs(f.Issues.Create(as, issue.Draft{ParentID: open.ID, Title: "Child", AssigneeID: self.ID}))(t, core.ErrForbidden)

	dirs := make(chan string, 1)
	f.Hire("Guest", func(turn *pt.Turn) error {
		dirs <- turn.Dirs.Project
		return nil
	})
	f.Comment(open.ID, "@Guest, have a look.")
	testenv.Equal(t, "the directory of an agent that was mentioned", <-dirs, "")
}

func TestInvalidSettingsAreRejected(t *testing.T) {
	t.Parallel()
	data, taken, plain, linked := t.TempDir(), t.TempDir(), t.TempDir(), t.TempDir()
	f := newFixtureOn(t, pt.New(t, &paperclip.Config{DataDir: data}), workspace.Settings{Dir: plain})
	rival := testenv.Must(f.Projects.Create(f.Ctx, company.ProjectDraft{CompanyID: testenv.Company(t, f.Kit, "Rival").ID, Name: "App"}))(t)
	testenv.Must(f.Workspaces.Create(f.Ctx, rival.ID, workspace.Settings{Dir: taken}))(t)
	testenv.Check(t, os.WriteFile(filepath.Join(linked, ".git"), nil, 0o600))
	for want, set := range map[string]workspace.Settings{
		"cwd is required":                   {},
		"cwd must be an absolute":           {Dir: "~/app"},
		"cwd is not a directory":            {Dir: filepath.Join(plain, "missing")},
		"cwd is inside the engine's":        {Dir: data},
		"cwd overlaps":                      {Dir: filepath.Dir(taken)},
		"cwd is a linked worktree":          {Dir: linked},
		"mode cannot be":                    {Dir: plain, Mode: workspace.Isolated},
		"cleanupCommand would never run":    {Dir: plain, Teardown: "true"},
		"repoRef would have no effect":      {Dir: plain, RepoRef: "main"},
		"repoUrl must be a URL":             {RepoURL: "--upload-pack=x:y"},
		"repoUrl must hold no credentials":  {RepoURL: "https://token@example.invalid/app.git"},
		"repoRef must name a branch, a tag": {RepoURL: "git@example.invalid:app.git", RepoRef: "--orphan"},
	} {
		testenv.AssertContains(t, testenv.AssertErrorIs(f.Workspaces.Create(f.Ctx, f.project, set))(t, core.ErrInvalid), want)
	}
}

// BenchmarkDirectoryLock times a run in a shared directory for which a hundred others wait.
func BenchmarkDirectoryLock(b *testing.B) {
	f := newFixtureOn(b, pt.New(b, nil), workspace.Settings{Dir: b.TempDir()})
	script := pt.Steps(pt.Sleep(time.Second), pt.Finish("Done."))
	for i := range 100 {
		f.assign(f.Hire(fmt.Sprint("Worker ", i), script), "Task")
	}
	workers := testenv.Must(f.Agents.List(f.Ctx, agent.Query{CompanyID: f.Company.ID}))(b)
	for i := 0; b.Loop(); i++ {
		f.Advance(time.Second)
		f.assign(workers[i%len(workers)], "Task")
	}
}

// BenchmarkWorktree times a run that needs a new worktree.
func BenchmarkWorktree(b *testing.B) {
	for _, files := range []int{10, 5000} {
		b.Run(fmt.Sprint(files, "files"), func(b *testing.B) {
			repo := createRepository(b)
			runShell(b, repo, fmt.Sprintf("seq %d | split -l 1 -a 4; git add .; git commit -qm Files", files))
			f := newFixtureOn(b, pt.New(b, nil), workspace.Settings{Dir: repo})
			worker := f.Hire("Worker", pt.Finish("Done."))
			for b.Loop() {
				f.assertDone(f.assign(worker, "Task"))
			}
		})
	}
}

func TestAnEngineWithoutLocalAgentsGivesBoardsNoWorkspaces(t *testing.T) {
	eng := testenv.Must(paperclip.New(paperclip.Config{Store: testenv.Open(t, "memory"), DataDir: t.TempDir()}))(t)
	ctx := paperclip.WithActor(t.Context(), core.Operator("board"))
	acme := testenv.Must(eng.Companies.Create(ctx, company.Draft{Name: "Acme"}))(t)
	p := testenv.Must(eng.Projects.Create(ctx, company.ProjectDraft{CompanyID: acme.ID, Name: "App"}))(t)
	testenv.AssertContains(t, testenv.AssertErrorIs(eng.Workspaces.Create(ctx, p.ID, workspace.Settings{Dir: t.TempDir(), Setup: "true"}))(t, core.ErrRule), "Config.Workspaces")
}
