package heartbeat

import (
	"context"
	"time"

	"github.com/paperclip/paperclip/budget"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/issue"
)

// ActionItem is an open issue that only a person can move, with what they should do.
type ActionItem struct {
	Issue issue.Ref `json:"issue"`
	Explanation
}

// ActionGroup is a kind of [ActionItem]. Each item is in exactly one group.
type ActionGroup string

// The groups, most pressing first. An escalated issue is in EscalatedGroup whatever its status.
const (
	EscalatedGroup ActionGroup = "escalated"
	ReviewGroup    ActionGroup = "in_review"
	// ActiveGroup has the issues that are todo, in progress or blocked.
	ActiveGroup ActionGroup = "active"
	// LinkedBacklogGroup has the issues in the backlog with a parent or dependents, and BacklogGroup the others.
	LinkedBacklogGroup ActionGroup = "linked_backlog"
	BacklogGroup       ActionGroup = "backlog"
)

// ActionQuery selects a company's action items, most urgent first and then by latest
// activity. The default limit is 50.
type ActionQuery struct {
	core.Page[core.IssueID]
	CompanyID core.CompanyID `json:"-"`
	// Group selects every group if it is empty.
	Group ActionGroup `json:"group" validate:"omitempty,oneof=escalated in_review active linked_backlog backlog"`
}

// ActionItems returns the open issues, hidden ones included, for which [Service.ExplainIssue]
// gives an explanation that [Explanation.NeedsPerson]. It takes no lock.
func (s *Service) ActionItems(ctx context.Context, q ActionQuery) ([]ActionItem, error) {
	pages, err := s.explainer.ActionItemPages(ctx, q.CompanyID, q)
	if err != nil {
		return nil, err
	}
	return pages[0], nil
}

// ActionItemPages is [Service.ActionItems] for several queries of one company, which share
// their reads. It returns one page for each query.
func (s *Service) ActionItemPages(ctx context.Context, id core.CompanyID, queries ...ActionQuery) ([][]ActionItem, error) {
	return s.explainer.ActionItemPages(ctx, id, queries...)
}

// Action is what would free work that waits.
type Action string

// The actions. Wait means that nobody needs to do anything.
const (
	Wait           Action = "wait"
	ResumeCompany  Action = "resume_company"
	ResumeAgent    Action = "resume_agent"
	DecideHire     Action = "decide_hire"
	RaiseBudget    Action = "raise_budget"
	ReleaseHold    Action = "release_hold"
	AnswerAgent    Action = "answer"
	CommentOnIssue Action = "comment"
	AssignIssue    Action = "assign"
	MoveToTodo     Action = "move_to_todo"
	FinishOthers   Action = "finish_other_issues"
	WakeAgent      Action = "wake_agent"
	ReviewIssue    Action = "review"
	CompleteIssue  Action = "complete"
)

// Explanation says why something is not running now, and what moves it next.
type Explanation struct {
	Mover NextActor `json:"nextMover"`
	// Code is why it waits, and Why the same in words. Code is empty while it runs or is about to.
	Code Code   `json:"code"`
	Why  string `json:"why"`
	// Action would free it; Advice is the same in words.
	Action Action `json:"action"`
	Advice string `json:"advice"`
	// Until is when it moves by itself, if that is known.
	Until time.Time `json:"until"`
	// The rest name what is concerned, where that applies.
	AgentID core.AgentID `json:"agentId"`
	UserID  core.UserID  `json:"userId"`
	RunID   core.RunID   `json:"runId"`
	Issues  []issue.Ref  `json:"issues"`
	// HeldBy is the run that has the shared directory which it waits for.
	HeldBy core.RunID `json:"heldByRunId"`
	// Scope and Account are the budget that it waits for.
	Scope   budget.ScopeType `json:"scopeType"`
	Account budget.AccountID `json:"scopeId"`
}

// NeedsPerson reports whether the work stays as it is until a person takes Action.
func (e Explanation) NeedsPerson() bool {
	switch e.Mover {
	case ByPerson, ByBoard:
		return true
	case ByScheduler: // a run that waits for a pause to end or a budget to be raised
		return e.Action != Wait && e.Action != FinishOthers
	}
	return false
}

// ExplainIssue says why an issue is not being worked on now, who or what moves it next,
// and what would free it. It uses the scheduler's admission check, and takes no lock.
func (s *Service) ExplainIssue(ctx context.Context, id core.IssueID) (Explanation, error) {
	return s.explainer.ExplainIssue(ctx, id)
}

// ExplainAgent says why an agent is not running now, and what would start it. One that
// has no run and no timer is explained by its most urgent issue, which is then in Issues.
func (s *Service) ExplainAgent(ctx context.Context, id core.AgentID) (Explanation, error) {
	return s.explainer.ExplainAgent(ctx, id)
}

// NextActor is who or what moves an issue next.
type NextActor string

// The next actors.
const (
	// ByRun is a run that is live.
	ByRun NextActor = "run"
	// ByScheduler is a pending run, once what it waits for has passed.
	ByScheduler NextActor = "scheduler"
	// ByAgent is an assignee that is not woken on demand: it polls, or runs on timers.
	ByAgent   NextActor = "agent"
	ByManager NextActor = "manager"
	// ByPerson is the person who is assigned, and ByBoard any member.
	ByPerson   NextActor = "person"
	ByBoard    NextActor = "board"
	ByBlockers NextActor = "blockers"
	ByChildren NextActor = "children"
	ByMonitor  NextActor = "monitor"
	// ByNobody is for a closed issue or an idle agent. An open issue never has it for
	// longer than a transaction: the engine continues it, or escalates.
	ByNobody NextActor = "nobody"
)
