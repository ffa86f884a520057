package policy

import (
	"cmp"

	"github.com/paperclip/paperclip/budget"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/issue"
)

// suggestedAction returns what frees work that waits for a reason.
func suggestedAction(reason heartbeat.Code) (heartbeat.Action, string) {
	switch reason {
	case heartbeat.CompanyPaused:
		return heartbeat.ResumeCompany, "Make the company active."
	case heartbeat.AgentPaused:
		return heartbeat.ResumeAgent, "Resume the agent."
	case heartbeat.AgentUnapproved:
		return heartbeat.DecideHire, "Approve or reject the hire."
	case heartbeat.BudgetExhausted:
		return heartbeat.RaiseBudget, "Raise the budget, or wait for the next month if it is a monthly one."
	case heartbeat.IssueHeld:
		return heartbeat.ReleaseHold, "Release the pause on the issue or on an issue above it."
	case heartbeat.AwaitsAnswer, heartbeat.Unconfirmed:
		return heartbeat.AnswerAgent, "Decide the issue's pending approvals and interactions."
	case heartbeat.IssueEscalated, heartbeat.NoProgress, heartbeat.TooLongUnattended:
		return heartbeat.CommentOnIssue, "Read the last comments, fix the cause and comment; or reassign or cancel the issue."
	case heartbeat.AwaitsReview:
		return heartbeat.ReviewIssue, "Review the work, then accept it (status done) or request changes (status in_progress), with a comment."
	case heartbeat.PersonAssigned:
		return heartbeat.CompleteIssue, "Do the work and mark the issue done, or assign it to an agent."
	case heartbeat.Unassigned:
		return heartbeat.AssignIssue, "Assign the issue, and move it to todo if it is in the backlog."
	case heartbeat.IssueParked:
		return heartbeat.MoveToTodo, "Move the issue to todo, or cancel it. Nothing starts it from the backlog."
	case heartbeat.IssueWaiting:
		return heartbeat.MoveToTodo, "Move the issue to todo when it can go on, or close it."
	case heartbeat.IssueBlocked, heartbeat.ChildrenOpen:
		return heartbeat.FinishOthers, "See what moves the issues that it waits for."
	case heartbeat.Stranded, heartbeat.NoWork:
		return heartbeat.WakeAgent, "Wake the agent, or give it work."
	case heartbeat.IssueClosed, heartbeat.AgentTerminated:
		return heartbeat.Wait, "There is nothing to do."
	}
	return heartbeat.Wait, "Nothing needs doing; it moves by itself."
}

// NewExplanation returns the explanation of work that waits for actor, with the action suggested for
// reason.
func NewExplanation(actor heartbeat.NextActor, reason heartbeat.Code, input AdmissionInput) heartbeat.Explanation {
	if waitingIn := input.State.CrowdedIn; actor == heartbeat.ByScheduler && reason == "" && !waitingIn.IsZero() { // behind a run of its agent that waits for a budget reservation
		reason, input.Budget.Scope, input.Budget.Account = heartbeat.BudgetReserved, budget.ProjectScope, waitingIn
		switch waitingIn {
		case budget.AccountID(input.Company.ID):
			input.Budget.Scope = budget.CompanyScope
		case budget.AccountID(input.Agent.ID):
			input.Budget.Scope = budget.AgentScope
		}
	}
	e := heartbeat.Explanation{Mover: actor, Code: reason, Why: Message(reason), AgentID: input.Agent.ID}
	e.Action, e.Advice = suggestedAction(reason)
	switch actor {
	case heartbeat.ByRun:
		e.Why = "a run is live"
	case heartbeat.ByScheduler:
		e.RunID, e.Until, e.Why = input.Run.ID, EvaluateAdmission(input).Until, cmp.Or(e.Why, "the run starts as soon as a node has a free slot")
		e.Scope, e.Account = input.Budget.Scope, input.Budget.Account
	}
	if reason == heartbeat.WorkspaceBusy {
		e.HeldBy, e.Why = input.DirectoryLock.RunID, e.Why+": run "+input.DirectoryLock.RunID.String()
	}
	if reason == heartbeat.BudgetExhausted && e.Scope == "" {
		e.Scope, e.Account = budget.AgentScope, budget.AccountID(input.Agent.ID)
	}
	return e
}

// ExplainSnapshot is the explanation of an issue, without its live run and its children.
func ExplainSnapshot(st IssueSnapshot) heartbeat.Explanation {
	is := st.Issue
	actor, reason := NextActor(st)
	if stop := SuspensionReason(st.AdmissionInput); reason == heartbeat.NotOnDemand && stop != "" {
		actor, reason = heartbeat.ByBoard, stop
	}
	e := NewExplanation(actor, reason, st.AdmissionInput)
	e.UserID = is.AssigneeUserID
	switch {
	case actor == heartbeat.ByMonitor:
		e.Until, e.Why = is.Monitor.NextCheckAt, "the issue's monitor is set"
	case actor == heartbeat.ByBlockers:
		e = WithOpenIssues(e, st.Blockers)
	case actor == heartbeat.ByAgent && is.CheckedOut():
		e.Until = is.Effort.ActiveAt.Add(heartbeat.CheckoutIdleLimit)
	case reason == heartbeat.IssueEscalated:
		e.Why += ": " + Message(heartbeat.Code(is.EscalationReason))
	}
	return e
}

// WithOpenIssues returns e with the open blockers or children that it waits for.
func WithOpenIssues(e heartbeat.Explanation, open []issue.Issue) heartbeat.Explanation {
	e.Issues = issue.Refs(open)
	for _, other := range open {
		if other.Status == issue.Backlog && other.AssigneeUserID == "" {
			e.Advice = other.Identifier + " is in the backlog, where nothing starts it. Move it to todo with an assignee, or cancel it."
			break
		}
	}
	return e
}

// SuspensionReason returns what only the board can lift before an agent runs at all, or "".
func SuspensionReason(input AdmissionInput) heartbeat.Code {
	if reason := EvaluateAgent(input).Reason; reason == heartbeat.CompanyPaused || reason == heartbeat.AgentPaused || reason == heartbeat.BudgetExhausted {
		return reason
	}
	return ""
}
