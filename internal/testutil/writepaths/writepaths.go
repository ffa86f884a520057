// Package writepaths lists write calls whose cost could depend on a size. Its test compares their
// allocations at two sizes, and internal/tools/bench/growth their processor time.
package writepaths

import (
	"context"
	"fmt"
	"strings"

	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/budget"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/company/approval"
	"github.com/paperclip/paperclip/company/pack"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/issue"
	"github.com/paperclip/paperclip/papercliptest"
)

// Path is one write call.
type Path struct {
	// Name describes the call in terms of the size n.
	Name string
	// Size is the benchmark's larger n.
	Size int
	// Prepare fills the company for size n, and returns the call to measure.
	Prepare func(f *Fixture, n int) func() error
}

// Linear returns the calls that affect n records or parse n bytes.
func Linear() []Path {
	return []Path{
		{"Comment with n lines of an escaped backtick", 60_000, func(f *Fixture, n int) func() error {
			id, draft := f.CreateRoot(), issue.CommentDraft{Body: "@x " + strings.Repeat("\\``\n", n)}
			return func() error { return getError(f.Issues.Comment(f.Ctx, id, draft)) }
		}},
		{"Comment that mentions n agents", 1000, func(f *Fixture, n int) func() error {
			f.createAgents(n, core.AgentID{})
			var body strings.Builder
			for i := range n {
				fmt.Fprintf(&body, "@Agent%d\n", i)
			}
			id := f.CreateRoot()
			return func() error { return getError(f.Issues.Comment(f.Ctx, id, issue.CommentDraft{Body: body.String()})) }
		}},
		{"Delete an epic of n chained steps", 3000, func(f *Fixture, n int) func() error {
			root := f.CreateTree(n)
			return func() error { return getError(f.Issues.Delete(f.Ctx, root)) }
		}},
		{"Delete such an epic under a parent", 3000, func(f *Fixture, n int) func() error {
			root := f.CreateTree(n)
			testenv.Check(f.t, f.updateIssue(root, issue.Patch{ParentID: new(f.CreateRoot())})())
			return func() error { return getError(f.Issues.Delete(f.Ctx, root)) }
		}},
		{"Move a tree of n", 3000, func(f *Fixture, n int) func() error {
			return f.updateIssue(f.CreateTree(n), issue.Patch{ParentID: new(f.CreateRoot())})
		}},
		{"Cancel a tree of n", 3000, prepareHold(issue.CancelTree)},
		{"Restore a tree of n", 3000, prepareHold(issue.CancelTree, issue.RestoreTree)},
		{"Pause a tree of n", 10_000, prepareHold(issue.PauseTree)},
		{"Resume a tree of n", 10_000, prepareHold(issue.PauseTree, issue.ResumeTree)},
		{"Close a blocker of n", 5000, func(f *Fixture, n int) func() error {
			return f.updateIssue(f.createBlocker(n), issue.Patch{Status: issue.Done})
		}},
		{"Delete a blocker of n", 5000, func(f *Fixture, n int) func() error {
			id := f.createBlocker(n)
			return func() error { return getError(f.Issues.Delete(f.Ctx, id)) }
		}},
		{"Delete a project of n issues", 3000, func(f *Fixture, n int) func() error {
			id := f.createProject()
			f.CreateIssues(n, issue.Draft{ProjectID: id})
			return func() error { return getError(f.Projects.Delete(f.Ctx, id)) }
		}},
		{"Delete a label of n issues", 3000, func(f *Fixture, n int) func() error {
			label := testenv.Must(f.Issues.CreateLabel(f.Ctx, issue.LabelDraft{CompanyID: f.Company.ID, Name: "Bug", Color: "#ff0000"}))(f.t)
			f.CreateIssues(n, issue.Draft{Labels: []issue.LabelID{label.ID}})
			return func() error { return getError(f.Issues.DeleteLabel(f.Ctx, label.ID)) }
		}},
		{"Delete a goal of n issues", 3000, func(f *Fixture, n int) func() error {
			id := f.createGoals(2)
			f.CreateIssues(n, issue.Draft{GoalID: id})
			return func() error { return getError(f.Goals.Delete(f.Ctx, id)) }
		}},
		{"Terminate an agent with n issues", 3000, func(f *Fixture, n int) func() error {
			f.CreateIssues(n, issue.Draft{})
			return func() error { return getError(f.Agents.Terminate(f.Ctx, f.Worker.ID)) }
		}},
		{"Terminate the manager of n agents", 3000, func(f *Fixture, n int) func() error {
			f.createAgents(n, f.Worker.ID)
			return func() error { return getError(f.Agents.Terminate(f.Ctx, f.Worker.ID)) }
		}},
		{"Turn on wakeOnDemand with n issues", 3000, func(f *Fixture, n int) func() error {
			testenv.Check(f.t, f.setWakeOnDemand(false))
			f.CreateIssues(n, issue.Draft{})
			return func() error { return f.setWakeOnDemand(true) }
		}},
		{"Delete a company of n issues", 20_000, func(f *Fixture, n int) func() error {
			f.CreateIssues(n, issue.Draft{})
			return func() error { return f.Companies.Delete(f.Ctx, f.Company.ID) }
		}},
		{"Import n tasks as a company", 10_000, func(f *Fixture, n int) func() error {
			return f.importPackage(NewImportRequest(n, func(int) string { return "" }))
		}},
		{"Import n chained tasks into a company", 10_000, func(f *Fixture, n int) func() error {
			request := NewImportRequest(n, func(i int) string {
				if i == n-1 {
					return ""
				}
				return fmt.Sprintf("blockedBy: [task-%05d]", i+1)
			})
			request.Target.CompanyID = f.Company.ID
			return f.importPackage(request)
		}},
		{"Preview an import of n tasks", 10_000, func(f *Fixture, n int) func() error {
			request := NewImportRequest(n, func(int) string { return "" })
			request.Preview = true
			return f.importPackage(request)
		}},
		{"Export n issues with one title", 10_000, func(f *Fixture, n int) func() error {
			f.CreateIssues(n, issue.Draft{})
			selection := pack.Selection{Include: pack.Include{Issues: new(true)}}
			return func() error { return getError(f.Export(f.Ctx, f.Company.ID, selection)) }
		}},
	}
}

// Constant returns the calls that affect a few records in a company that has n others.
func Constant() []Path {
	return []Path{
		besideWaitingIssues("Create an issue", func(f *Fixture, last core.IssueID) func() error {
			draft := issue.Draft{CompanyID: f.Company.ID, Title: "Next", AssigneeID: f.Worker.ID, BlockedBy: []core.IssueID{last}}
			return func() error { return getError(f.Issues.Create(f.Ctx, draft)) }
		}),
		besideWaitingIssues("Move an issue to another parent", func(f *Fixture, _ core.IssueID) func() error {
			id := f.CreateIssues(1, issue.Draft{ParentID: f.CreateRoot()})[0]
			return f.updateIssue(id, issue.Patch{ParentID: new(f.CreateRoot())})
		}),
		besideWaitingIssues("Pause and resume a tree of 3", func(f *Fixture, _ core.IssueID) func() error {
			root := f.CreateTree(3)
			testenv.Check(f.t, f.PlaceHold(root, issue.PauseTree))
			return func() error { return f.PlaceHold(root, issue.ResumeTree) }
		}),
		besideWaitingIssues("Close an issue", func(f *Fixture, last core.IssueID) func() error {
			return f.updateIssue(last, issue.Patch{Status: issue.Cancelled})
		}),
		besideWaitingIssues("Delete an issue", func(f *Fixture, last core.IssueID) func() error {
			return func() error { return getError(f.Issues.Delete(f.Ctx, last)) }
		}),
		besideWaitingIssues("Comment with a mention", func(f *Fixture, last core.IssueID) func() error {
			return func() error { return getError(f.Issues.Comment(f.Ctx, last, issue.CommentDraft{Body: "@Worker"})) }
		}),
		besideWaitingIssues("Write a document", func(f *Fixture, last core.IssueID) func() error {
			return func() error {
				return getError(f.Issues.PutDocument(f.Ctx, last, issue.DocumentDraft{Name: "plan", Body: "Plan"}))
			}
		}),
		besideWaitingIssues("Decide an approval", func(f *Fixture, last core.IssueID) func() error {
			draft := approval.Draft{CompanyID: f.Company.ID, Type: approval.Strategy, Issues: []core.IssueID{last}}
			id := testenv.Must(f.Approvals.Request(f.Ctx, draft))(f.t).ID
			return func() error { return getError(f.Approvals.Approve(f.Ctx, id, approval.Decision{})) }
		}),
		besideWaitingIssues("Wake their agent", func(f *Fixture, _ core.IssueID) func() error {
			return func() error { return getError(f.Runs.Wake(f.Ctx, f.Worker.ID, heartbeat.Request{})) }
		}),
		besideWaitingIssues("Pause their agent", func(f *Fixture, _ core.IssueID) func() error {
			return func() error { return getError(f.Agents.Pause(f.Ctx, f.Worker.ID)) }
		}),
		besideWaitingIssues("Pause the company", func(f *Fixture, _ core.IssueID) func() error {
			return func() error {
				return getError(f.Companies.Update(f.Ctx, f.Company.ID, company.Patch{Status: new(company.Paused)}))
			}
		}),
		besideWaitingIssues("Exhaust the company's budget", func(f *Fixture, _ core.IssueID) func() error {
			testenv.Check(f.t, f.setBudget(budget.CompanyScope, budget.AccountID{}, 10))
			return func() error { return f.reportCost(core.ProjectID{}) }
		}),
		besideWaitingIssues("Raise a project's budget", func(f *Fixture, _ core.IssueID) func() error {
			id := f.createProject()
			testenv.Check(f.t, f.setBudget(budget.ProjectScope, budget.AccountID(id), 10))
			testenv.Check(f.t, f.reportCost(id))
			return func() error { return f.setBudget(budget.ProjectScope, budget.AccountID(id), 1000) }
		}),
		{"Give a blocker to the head of a chain of n", 3000, func(f *Fixture, n int) func() error {
			return f.updateIssue(f.CreateChain(n, issue.Draft{})[0], issue.Patch{BlockedBy: &[]core.IssueID{f.CreateRoot()}})
		}},
		{"Close a child of an epic that blocks a chain of n", 3000, func(f *Fixture, n int) func() error {
			epic := f.CreateIssues(1, issue.Draft{})[0]
			children := f.CreateIssues(2, issue.Draft{ParentID: epic})
			f.CreateChain(n, issue.Draft{BlockedBy: []core.IssueID{epic}})
			testenv.Check(f.t, f.updateIssue(epic, issue.Patch{Status: issue.Blocked})())
			return f.updateIssue(children[0], issue.Patch{Status: issue.Done})
		}},
		{"Comment after n comments", 3000, func(f *Fixture, n int) func() error {
			id := f.CreateIssues(1, issue.Draft{})[0]
			comment := func(ctx context.Context, _ int) error {
				return getError(f.Issues.Comment(ctx, id, issue.CommentDraft{Body: "More."}))
			}
			f.repeat(max(n, heartbeat.MaxCauses), comment) // the queued run's causes are full at every n
			return func() error { return comment(f.Ctx, 0) }
		}},
		{"Create a goal beside n goals", 3000, func(f *Fixture, n int) func() error {
			f.createGoals(n)
			return func() error {
				return getError(f.Goals.Create(f.Ctx, company.GoalDraft{CompanyID: f.Company.ID, Title: "Goal"}))
			}
		}},
		{"Hire an agent beside n agents", 3000, func(f *Fixture, n int) func() error {
			f.createAgents(n, f.Worker.ID)
			draft := agent.Draft{CompanyID: f.Company.ID, Name: "New", AdapterType: papercliptest.AdapterType, ReportsTo: f.Worker.ID}
			return func() error { return getError(f.Agents.Create(f.Ctx, draft)) }
		}},
	}
}

// prepareHold prepares a tree with all modes but the last, which is the call to measure.
func prepareHold(modes ...issue.HoldMode) func(*Fixture, int) func() error {
	return func(f *Fixture, n int) func() error {
		root, last := f.CreateTree(n), len(modes)-1
		for _, mode := range modes[:last] {
			testenv.Check(f.t, f.PlaceHold(root, mode))
		}
		return func() error { return f.PlaceHold(root, modes[last]) }
	}
}

// besideWaitingIssues returns a path in a company with a chain of n issues. prepare receives the last of them.
func besideWaitingIssues(name string, prepare func(f *Fixture, last core.IssueID) func() error) Path {
	return Path{name + " beside n waiting issues", 3000, func(f *Fixture, n int) func() error {
		return prepare(f, f.CreateChain(n, issue.Draft{})[n-1])
	}}
}
