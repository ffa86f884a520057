package writepaths

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/budget"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/company/pack"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/issue"
	"github.com/paperclip/paperclip/papercliptest"
)

// Fixture is a company with one agent, on an engine that is stopped so that runs stay queued.
type Fixture struct {
	*papercliptest.Kit
	Worker agent.Agent
	t      testing.TB
}

// NewFixture returns a Fixture on store.
func NewFixture(t testing.TB, store paperclip.Store) *Fixture {
	kit := papercliptest.New(t, &paperclip.Config{Store: store})
	kit.Interrupt()
	return &Fixture{kit, kit.Hire("Worker", papercliptest.Finish("Done.")), t}
}

// repeat calls write n times, 500 to a transaction.
func (f *Fixture) repeat(n int, write func(ctx context.Context, i int) error) {
	const transactionSize = 500
	for start := 0; start < n; start += transactionSize {
		testenv.Check(f.t, f.InTx(f.Ctx, f.Company.ID, func(ctx context.Context) error {
			for i := start; i < min(n, start+transactionSize); i++ {
				if err := write(ctx, i); err != nil {
					return err
				}
			}
			return nil
		}))
	}
}

// CreateIssues creates n issues like draft, assigned to the worker.
func (f *Fixture) CreateIssues(n int, draft issue.Draft) []core.IssueID {
	return f.createIssues(n, draft, false)
}

// CreateChain is CreateIssues with each issue blocked by the previous one.
func (f *Fixture) CreateChain(n int, draft issue.Draft) []core.IssueID {
	return f.createIssues(n, draft, true)
}

func (f *Fixture) createIssues(n int, draft issue.Draft, chained bool) (ids []core.IssueID) {
	draft.CompanyID, draft.Title, draft.AssigneeID = f.Company.ID, "Step", f.Worker.ID
	f.repeat(n, func(ctx context.Context, _ int) error {
		created, err := f.Issues.Create(ctx, draft)
		ids = append(ids, created.ID)
		if chained {
			draft.BlockedBy = []core.IssueID{created.ID}
		}
		return err
	})
	return ids
}

// CreateRoot creates an issue without an assignee.
func (f *Fixture) CreateRoot() core.IssueID { return f.Create(issue.Draft{Title: "Epic"}).ID }

// CreateTree creates a root with n chained children, and returns the root.
func (f *Fixture) CreateTree(n int) core.IssueID {
	root := f.CreateRoot()
	f.CreateChain(n, issue.Draft{ParentID: root})
	return root
}

// PlaceHold places a hold on root.
func (f *Fixture) PlaceHold(root core.IssueID, mode issue.HoldMode) error {
	return getError(f.Issues.PlaceHold(f.Ctx, root, issue.HoldDraft{Mode: mode}))
}

func (f *Fixture) updateIssue(id core.IssueID, p issue.Patch) func() error {
	return func() error { return getError(f.Issues.Update(f.Ctx, id, p)) }
}

func (f *Fixture) createProject() core.ProjectID {
	return testenv.Must(f.Projects.Create(f.Ctx, company.ProjectDraft{CompanyID: f.Company.ID, Name: "Project"}))(f.t).ID
}

func (f *Fixture) createGoals(n int) (last core.GoalID) {
	f.repeat(n, func(ctx context.Context, _ int) error {
		goal, err := f.Goals.Create(ctx, company.GoalDraft{CompanyID: f.Company.ID, Title: "Goal"})
		last = goal.ID
		return err
	})
	return last
}

func (f *Fixture) createAgents(n int, manager core.AgentID) {
	f.repeat(n, func(ctx context.Context, i int) error {
		draft := agent.Draft{CompanyID: f.Company.ID, Name: fmt.Sprint("Agent", i), AdapterType: papercliptest.AdapterType, ReportsTo: manager}
		return getError(f.Agents.Create(ctx, draft))
	})
}

// NewImportRequest returns a request for a package with one agent and its tasks task-00000 and
// up. getSettings returns the settings of a task as the entries of a YAML flow mapping.
func NewImportRequest(taskCount int, getSettings func(i int) string) pack.ImportRequest {
	files := pack.Files{
		pack.CompanyFile:            {Content: "---\nname: Imported\n---\n"},
		"agents/imported/AGENTS.md": {Content: "---\nname: Imported\n---\nWork.\n"},
	}
	var settings strings.Builder
	settings.WriteString("tasks:\n")
	for i := range taskCount {
		files[fmt.Sprintf("tasks/task-%05d/TASK.md", i)] = pack.File{Content: fmt.Sprintf("---\nname: Task %d\nassignee: imported\n---\nDo step %d.\n", i, i)}
		fmt.Fprintf(&settings, "  task-%05d: {%s}\n", i, getSettings(i))
	}
	files[pack.SettingsFile] = pack.File{Content: settings.String()}
	return pack.ImportRequest{Source: pack.Source{Files: files}, DefaultAdapter: papercliptest.AdapterType}
}

func getError[T any](_ T, err error) error { return err }

// createBlocker creates an issue that blocks n others.
func (f *Fixture) createBlocker(n int) core.IssueID {
	id := f.CreateRoot()
	f.CreateIssues(n, issue.Draft{BlockedBy: []core.IssueID{id}})
	return id
}

func (f *Fixture) setWakeOnDemand(on bool) error {
	patch := agent.Patch{Runtime: agent.RuntimePatch{Heartbeat: agent.HeartbeatPatch{WakeOnDemand: &on}}}
	return getError(f.Agents.Update(f.Ctx, f.Worker.ID, patch))
}

func (f *Fixture) setBudget(scope budget.ScopeType, id budget.AccountID, cents int64) error {
	return getError(f.Budgets.SetPolicy(f.Ctx, budget.PolicyDraft{CompanyID: f.Company.ID, Scope: scope, ScopeID: id, Amount: cents}))
}

// reportCost charges 20 cents to the worker, and to project unless that is zero.
func (f *Fixture) reportCost(project core.ProjectID) error {
	draft := budget.Draft{CompanyID: f.Company.ID, AgentID: f.Worker.ID, ProjectID: project, Provider: "test", Model: "test", Cost: 20 * core.Cent}
	return getError(f.Budgets.Report(f.Ctx, draft))
}

func (f *Fixture) importPackage(request pack.ImportRequest) func() error {
	return func() error { return getError(f.Import(f.Ctx, request)) }
}
