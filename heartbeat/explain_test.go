package heartbeat_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/company/approval"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/issue"
	pt "github.com/paperclip/paperclip/papercliptest"
)

// applySuggestedAction does what an explanation advises, about an issue and its agent.
func applySuggestedAction(t *testing.T, kit *pt.Kit, e heartbeat.Explanation, is issue.Issue, worker agent.Agent) {
	t.Helper()
	switch e.Action {
	case heartbeat.Wait:
		wait := time.Hour // the longest that any timer or run here takes
		if !e.Until.IsZero() {
			wait = e.Until.Sub(kit.Clock.Now())
		}
		kit.Advance(wait)
	case heartbeat.ResumeCompany:
		testenv.Must(kit.Companies.Update(kit.Ctx, is.CompanyID, company.Patch{Status: new(company.Active)}))(t)
	case heartbeat.ResumeAgent:
		testenv.Must(kit.Agents.Resume(kit.Ctx, e.AgentID))(t)
	case heartbeat.RaiseBudget:
		testenv.Must(kit.Agents.Update(kit.Ctx, core.AgentID(e.Account), agent.Patch{MonthlyBudget: new(1000 * core.Cent)}))(t)
	case heartbeat.ReleaseHold:
		testenv.Must(kit.Issues.ReleaseHold(kit.Ctx, is.ID, kit.Issue(is.ID).PauseID, ""))(t)
	case heartbeat.AnswerAgent, heartbeat.DecideHire:
		pending := testenv.Must(kit.Approvals.List(kit.Ctx, approval.Query{CompanyID: is.CompanyID, Statuses: []approval.Status{approval.Pending}}))(t)
		testenv.Must(kit.Approvals.Approve(kit.Ctx, pending[0].ID, approval.Decision{}))(t)
	case heartbeat.CommentOnIssue:
		kit.Comment(is.ID, "Fixed.")
	case heartbeat.AssignIssue:
		patchIssue(t, kit, is.ID, issue.Patch{AssigneeID: &worker.ID})
	case heartbeat.MoveToTodo:
		patchIssue(t, kit, is.ID, issue.Patch{Status: issue.Todo})
	case heartbeat.FinishOthers:
		for _, other := range e.Issues {
			patchIssue(t, kit, other.ID, issue.Patch{Status: issue.Done})
		}
	case heartbeat.WakeAgent:
		testenv.Must(kit.Runs.Wake(kit.Ctx, e.AgentID, heartbeat.Request{}))(t)
	}
	kit.Settle()
}

func formatExplanation(e heartbeat.Explanation) string {
	return fmt.Sprintf("%s/%s/%s", e.Mover, e.Code, e.Action)
}

func TestAdviceFreesTheWork(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		onTimer := newIntervalDraft(time.Hour, agent.HeartbeatPatch{WakeOnDemand: new(false)})
		// byBoard has the board act during the first run, which ends if that stops it.
		byBoard := func(act func(*pt.Turn) error) pt.Script { return pt.Steps(act, pt.Hang()) }
		pause := func(turn *pt.Turn) error {
			_, err := kit.Agents.Pause(kit.Ctx, turn.Agent.ID)
			return err
		}
		for _, c := range []struct {
			hire  agent.Draft
			draft issue.Draft
			// first is the agent's first run; any other finishes the issue.
			first pt.Script
			// paused has the board pause the agent before it gets the issue.
			paused           bool
			ofIssue, ofAgent string
		}{
			{first: pt.Steps(pt.Sleep(time.Minute), pt.Finish("")), ofIssue: "run//wait", ofAgent: "run//wait"},
			{first: pt.Fail(adapter.Passing, "broke"), ofIssue: "scheduler/not_yet_due/wait", ofAgent: "scheduler/not_yet_due/wait"},
			{first: outOfQuota(time.Hour, time.Time{}), ofIssue: "scheduler/provider_quota_hold/wait", ofAgent: "scheduler/provider_quota_hold/wait"},
			{first: byBoard(pause), ofIssue: "scheduler/agent_paused/resume_agent", ofAgent: "scheduler/agent_paused/resume_agent"},
			{first: byBoard(func(turn *pt.Turn) error {
				_, err := kit.Companies.Update(kit.Ctx, turn.CompanyID, company.Patch{Status: new(company.Paused)})
				return err
			}), ofIssue: "scheduler/company_paused/resume_company", ofAgent: "scheduler/company_paused/resume_company"},
			{first: byBoard(func(turn *pt.Turn) error {
				_, err := kit.Issues.PlaceHold(kit.Ctx, turn.IssueID(), issue.HoldDraft{Mode: "pause"})
				return err
			}), ofIssue: "board/issue_held/release_hold", ofAgent: "scheduler/issue_held/release_hold"},
			{hire: agent.Draft{MonthlyBudget: core.Cent}, first: pt.Spend(core.Cent), ofIssue: "scheduler/budget_exhausted/raise_budget", ofAgent: "scheduler/budget_exhausted/raise_budget"},
			{first: pt.Fail(adapter.Login, "bad key"), ofIssue: "board/issue_escalated/comment", ofAgent: "board/issue_escalated/comment"},
			{first: func(turn *pt.Turn) error {
				_, err := kit.Approvals.Request(turn, approval.Draft{CompanyID: turn.CompanyID, Type: approval.General, Issues: []core.IssueID{turn.IssueID()}})
				return err
			}, ofIssue: "board/awaiting_board/answer", ofAgent: "board/awaiting_board/answer"},
			{first: pt.Update(issue.Patch{Status: issue.Blocked, UnblockDescriptor: []byte(`{"need":"a key"}`)}), ofIssue: "board/issue_waiting/move_to_todo", ofAgent: "board/issue_waiting/move_to_todo"},
			{first: pt.Update(issue.Patch{AssigneeID: &core.AgentID{}, Status: issue.Todo}), ofIssue: "board/unassigned/assign", ofAgent: "nobody/no_work/wake_agent"},
			{first: pt.Delegate(core.AgentID{}, "Child"), ofIssue: "children/children_open/finish_other_issues", ofAgent: "children/children_open/finish_other_issues"},
			{first: func(turn *pt.Turn) error {
				return pt.Update(issue.Patch{Monitor: &issue.Monitor{NextCheckAt: kit.Clock.Now().Add(time.Hour)}})(turn)
			}, ofIssue: "monitor/not_yet_due/wait", ofAgent: "monitor/not_yet_due/wait"},
			{draft: issue.Draft{Status: issue.Backlog}, ofIssue: "board/issue_in_backlog/move_to_todo", ofAgent: "nobody/no_work/wake_agent"},
			{
				draft:   issue.Draft{BlockedBy: []core.IssueID{kit.Create(issue.Draft{Title: "Blocker"}).ID}},
				ofIssue: "blockers/issue_blocked/finish_other_issues", ofAgent: "scheduler/issue_blocked/finish_other_issues",
			},
			{hire: onTimer, ofIssue: "agent/not_woken_on_demand/wait", ofAgent: "agent/not_woken_on_demand/wait"},
			{hire: onTimer, paused: true, ofIssue: "board/agent_paused/resume_agent", ofAgent: "board/agent_paused/resume_agent"},
		} {
			script := pt.Finish("")
			if c.first != nil {
				script = pt.InOrder(c.first, script)
			}
			c.hire.Name = "Worker"
			worker := kit.HireDraft(c.hire, script)
			if c.paused {
				testenv.Must(kit.Agents.Pause(kit.Ctx, worker.ID))(t)
			}
			c.draft.Title, c.draft.AssigneeID = "Task", worker.ID
			is := kit.Create(c.draft)
			kit.Settle()
			explain := func() heartbeat.Explanation { return testenv.Must(kit.Runs.ExplainIssue(kit.Ctx, is.ID))(t) }
			testenv.AssertSliceEqual(t, "explanations", []string{formatExplanation(explain()), formatExplanation(testenv.Must(kit.Runs.ExplainAgent(kit.Ctx, worker.ID))(t))}, c.ofIssue, c.ofAgent)
			applySuggestedAction(t, kit, explain(), is, worker)
			if c.paused { // and then wait for the timer
				applySuggestedAction(t, kit, explain(), is, worker)
			}
			testenv.Equal(t, "after "+c.ofIssue, formatExplanation(explain()), "nobody/issue_closed/wait")
		}
	})
}

func TestExplainIdleAgentsAndPeople(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		person, _ := testenv.Member(t, kit, "ann", company.Owner)
		is := kit.Create(issue.Draft{Title: "Task", AssigneeUserID: person})
		e := testenv.Must(kit.Runs.ExplainIssue(kit.Ctx, is.ID))(t)
		testenv.AssertSliceEqual(t, "mover", []any{e.Mover, e.UserID}, []any{heartbeat.ByPerson, person}...)

		_, asCEO := testenv.Poller(kit, agent.Draft{Name: "CEO", Role: agent.CEO})
		hire := testenv.Must(kit.Agents.Hire(asCEO, agent.Hire{CompanyID: is.CompanyID, Name: "New"}))(t).Agent
		for _, want := range []string{"board/agent_pending_approval/decide_hire", "nobody/no_work/wake_agent"} {
			e = testenv.Must(kit.Runs.ExplainAgent(kit.Ctx, hire.ID))(t)
			testenv.Equal(t, "explanation", formatExplanation(e), want)
			applySuggestedAction(t, kit, e, is, hire)
		}
		testenv.AssertSliceEqual(t, "runs", runStatuses(kit.RunsOf(hire)), heartbeat.Succeeded)
		testenv.Must(kit.Agents.Terminate(kit.Ctx, hire.ID))(t)
		testenv.Equal(t, "explanation", formatExplanation(testenv.Must(kit.Runs.ExplainAgent(kit.Ctx, hire.ID))(t)), "nobody/agent_terminated/wait")
	})
}

func TestExplainAgentThatALoopLimitHoldsBack(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		ann := kit.Hire("Ann", pt.Say("@Bo"))
		kit.Hire("Bo", pt.Say("@Ann"))
		is := kit.Create(issue.Draft{Title: "Task"})
		kit.Comment(is.ID, "@Ann")
		kit.Settle()
		e := testenv.Must(kit.Runs.ExplainAgent(kit.Ctx, ann.ID))(t)
		testenv.Equal(t, "explanation", formatExplanation(e), "scheduler/no_progress/comment")
		kit.Script(ann.ID, pt.Finish(""))
		applySuggestedAction(t, kit, e, is, ann)
		kit.WantStatus(is.ID, issue.Done)
	})
}
