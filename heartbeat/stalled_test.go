package heartbeat_test

import (
	"testing"
	"time"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/budget"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/issue"
	pt "github.com/paperclip/paperclip/papercliptest"
)

func TestWakingAColleagueOnAnEscalatedIssueRestartsItsAssignee(t *testing.T) {
	kit := pt.New(t, nil)
	task := kit.Assign(kit.Hire("Dev", pt.InOrder(pt.Fail(adapter.Login, "expired"), pt.Finish(""))), "Ship it")
	kit.Settle()
	testenv.Equal(t, "escalation", kit.Issue(task.ID).Escalation, issue.ToBoard)
	colleague := kit.Hire("QA", nil)
	testenv.Must(kit.Agents.Pause(kit.Ctx, colleague.ID))(t)
	testenv.Must(kit.Runs.Wake(kit.Ctx, colleague.ID, heartbeat.Request{IssueID: task.ID}))(t)
	kit.Settle()
	kit.WantStatus(task.ID, issue.Done)
}

func TestParentGoesOnOnceItsOpenChildrenAllWaitForIt(t *testing.T) {
	for name, change := range map[string]func(kit *pt.Kit, parent, child, outsider core.IssueID) error{
		"the other closes": func(kit *pt.Kit, _, child, _ core.IssueID) error {
			_, err := kit.Issues.Update(kit.Ctx, child, issue.Patch{Status: issue.Done})
			return err
		},
		"the other is deleted": func(kit *pt.Kit, _, child, _ core.IssueID) error {
			_, err := kit.Issues.Delete(kit.Ctx, child)
			return err
		},
		"the other's blocker comes to wait for it": func(kit *pt.Kit, parent, _, outsider core.IssueID) error {
			_, err := kit.Issues.Update(kit.Ctx, outsider, issue.Patch{BlockedBy: &[]core.IssueID{parent}})
			return err
		},
	} {
		t.Run(name, func(t *testing.T) {
			kit := pt.New(t, nil)
			gate := pt.NewGate()
			parent := kit.Assign(kit.Hire("Dev", pt.InOrder(gate.Wait, pt.Finish(""))), "Ship it")
			outsider := kit.Create(issue.Draft{Title: "Budget"})
			child := kit.Create(issue.Draft{Title: "Design", ParentID: parent.ID, BlockedBy: []core.IssueID{outsider.ID}})
			kit.Create(issue.Draft{Title: "Announce", ParentID: parent.ID, BlockedBy: []core.IssueID{parent.ID}})
			gate.Open()
			kit.Settle()
			testenv.Equal(t, "mover", testenv.Must(kit.Runs.ExplainIssue(kit.Ctx, parent.ID))(t).Mover, heartbeat.ByChildren)
			testenv.Check(t, change(kit, parent.ID, child.ID, outsider.ID))
			kit.Settle()
			kit.WantStatus(parent.ID, issue.Done)
		})
	}
}

func TestExplainNamesTheBudgetThatHoldsUpAnAgentsLine(t *testing.T) {
	kit := pt.New(t, nil)
	project := testenv.Must(kit.Projects.Create(kit.Ctx, company.ProjectDraft{CompanyID: kit.Company.ID, Name: "Site"}))(t)
	account := budget.AccountID(project.ID)
	testenv.Must(kit.Budgets.SetPolicy(kit.Ctx, budget.PolicyDraft{CompanyID: kit.Company.ID, Scope: budget.ProjectScope, ScopeID: account, Amount: 300}))(t)
	kit.Create(issue.Draft{Title: "Design", ProjectID: project.ID, AssigneeID: kit.Hire("Designer", pt.Hang()).ID})
	kit.Settle()
	dev := kit.Hire("Dev", pt.Finish(""))
	kit.Create(issue.Draft{Title: "Build", ProjectID: project.ID, AssigneeID: dev.ID})
	behind := kit.Assign(dev, "Tidy up")
	kit.Settle()
	e := testenv.Must(kit.Runs.ExplainIssue(kit.Ctx, behind.ID))(t)
	testenv.Equal(t, "code", e.Code, heartbeat.BudgetReserved)
	testenv.Equal(t, "scope", e.Scope, budget.ProjectScope)
	testenv.Equal(t, "account", e.Account, account)
}

func TestExplainGivesNoObstacleForAnAnswerThatWaitsForASlot(t *testing.T) {
	kit := pt.New(t, &paperclip.Config{MaxRuns: 1})
	kit.Assign(kit.Hire("Designer", pt.Hang()), "Design")
	kit.Settle()
	parked := kit.Create(issue.Draft{Title: "Build", Status: issue.Backlog, AssigneeID: kit.Hire("Dev", nil).ID})
	kit.Comment(parked.ID, "How long would this take?")
	e := testenv.Must(kit.Runs.ExplainIssue(kit.Ctx, parked.ID))(t)
	testenv.Equal(t, "mover", e.Mover, heartbeat.ByScheduler)
	testenv.Equal(t, "code", e.Code, "")
}

// createEscalatedIssue returns an issue that is escalated to a paused manager.
func createEscalatedIssue(t *testing.T, kit *pt.Kit) (issue.Issue, agent.Agent) {
	t.Helper()
	manager := kit.Hire("CTO", pt.Hang())
	task := kit.Assign(kit.HireDraft(agent.Draft{Name: "Dev", ReportsTo: manager.ID}, nil), "Ship it")
	kit.Settle()
	testenv.Must(kit.Agents.Pause(kit.Ctx, manager.ID))(t)
	kit.Settle()
	testenv.Equal(t, "escalation", kit.Issue(task.ID).Escalation, issue.ToManager)
	return task, manager
}

func TestEscalationPassesToTheBoardWhenItsManagerIsTerminated(t *testing.T) {
	kit := pt.New(t, nil)
	task, manager := createEscalatedIssue(t, kit)
	testenv.Must(kit.Agents.Terminate(kit.Ctx, manager.ID))(t)
	testenv.Equal(t, "escalation", kit.Issue(task.ID).Escalation, issue.ToBoard)
}

func TestEscalationPassesToTheBoardWhenItsManagerIsPausedLate(t *testing.T) {
	kit := pt.New(t, &paperclip.Config{Lease: time.Hour})
	task, manager := createEscalatedIssue(t, kit)
	kit.Advance(50 * time.Minute)
	testenv.Must(kit.Agents.Resume(kit.Ctx, manager.ID))(t)
	kit.Advance(20 * time.Minute)
	testenv.Equal(t, "mover", testenv.Must(kit.Runs.ExplainIssue(kit.Ctx, task.ID))(t).Mover, heartbeat.ByRun)
	testenv.Must(kit.Agents.Pause(kit.Ctx, manager.ID))(t)
	kit.Advance(time.Hour)
	testenv.Equal(t, "escalation", kit.Issue(task.ID).Escalation, issue.ToBoard)
}

func TestReopenedIssueLosesAnAssigneeThatHasLeft(t *testing.T) {
	kit := pt.New(t, nil)
	dev := kit.Hire("Dev", pt.Finish(""))
	task := kit.Assign(dev, "Ship it")
	kit.Settle()
	testenv.Must(kit.Agents.Terminate(kit.Ctx, dev.ID))(t)
	testenv.Must(kit.Issues.Update(kit.Ctx, task.ID, issue.Patch{Status: issue.InProgress, Reopen: true}))(t)
	kit.WantStatus(task.ID, issue.Todo)
	testenv.Equal(t, "code", testenv.Must(kit.Runs.ExplainIssue(kit.Ctx, task.ID))(t).Code, heartbeat.Unassigned)
}

func TestClosingWithReopenSetWakesNobody(t *testing.T) {
	kit := pt.New(t, nil)
	dev := kit.Hire("Dev", pt.Finish(""))
	task := kit.Assign(dev, "Ship it")
	kit.Settle()
	testenv.Must(kit.Issues.Update(kit.Ctx, task.ID, issue.Patch{Status: issue.Cancelled, Comment: "Not needed.", Reopen: true}))(t)
	kit.Settle()
	testenv.Equal(t, "runs", len(kit.RunsOf(dev)), 1)
}
