// Package policy holds the scheduling rules as pure functions: admission, wakes, retries,
// loop limits and the next actor of an issue. Callers load the input, pass the time in and
// store the result.
package policy

import (
	"slices"
	"time"

	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/budget"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/heartbeat/workspace"
	"github.com/paperclip/paperclip/issue"
)

// AdmissionInput is everything that the admission check reads. A deleted agent or issue is zero.
type AdmissionInput struct {
	Now      time.Time
	Run      heartbeat.Run
	Company  company.Company
	Agent    agent.Agent
	State    heartbeat.State
	Issue    issue.Issue
	Blockers []issue.Issue
	// CompanyPool is the company's pool. EffectiveAgent is the agent or, until PrimaryHeldUntil, its fallback,
	// and ProviderPool the pool of that.
	CompanyPool, ProviderPool heartbeat.Pool
	EffectiveAgent            agent.Agent
	PrimaryHeldUntil          time.Time
	Held                      bool
	// DirectoryLock is that of the run which has the shared directory that this one needs. It is read
	// only for a run that could otherwise start now.
	DirectoryLock workspace.DirectoryLock
	// Budget is the budget's answer. It is asked only for a run that could otherwise start now.
	Budget budget.Admission
}

// AdmissionResult says what to do with a pending run.
type AdmissionResult int

const (
	// Start starts the run with its issue's checkout, if it has an issue.
	Start AdmissionResult = iota
	// Answer starts the run without the checkout.
	Answer
	// WaitForIssue defers the run until its issue changes.
	WaitForIssue
	// WaitForAgent keeps the run queued until its agent may run, which may be at Decision.Until.
	WaitForAgent
	// WaitForTime keeps the run until Decision.Until.
	WaitForTime
	// Drop cancels the run, which is obsolete.
	Drop
)

// Decision is the outcome of the admission check. Until is zero unless the end of a wait is known.
type Decision struct {
	Result AdmissionResult
	Reason heartbeat.Code
	Until  time.Time
}

// EvaluateAdmission is the admission check: it decides whether a pending run may start now. Scheduling,
// claiming and explanations all call it.
func EvaluateAdmission(s AdmissionInput) Decision {
	if s.Agent.ID.IsZero() || s.Agent.Status == agent.Terminated {
		return Decision{Result: Drop, Reason: heartbeat.AgentTerminated}
	}
	d := evaluateIssue(s)
	switch {
	case d.Result == Drop || d.Result == WaitForIssue:
		return d
	case s.Run.NotBefore.After(s.Now):
		return Decision{WaitForTime, heartbeat.NotYetDue, s.Run.NotBefore}
	}
	if obstacle := EvaluateAgent(s); obstacle.Reason != "" {
		return obstacle
	}
	if !s.DirectoryLock.RunID.IsZero() { // the agent may have work elsewhere
		return Decision{Result: WaitForIssue, Reason: heartbeat.WorkspaceBusy}
	}
	switch a := s.Budget; {
	case a.Verdict == budget.FullyReserved:
		return Decision{Result: WaitForAgent, Reason: heartbeat.BudgetReserved}
	case a.Verdict == budget.LimitReached && a.Scope == budget.ProjectScope: // the agent may have work elsewhere
		return Decision{Result: WaitForIssue, Reason: heartbeat.BudgetExhausted}
	case a.Verdict == budget.LimitReached:
		return Decision{Result: WaitForAgent, Reason: heartbeat.BudgetExhausted}
	}
	return d
}

// StartsRun reports whether the run may start now.
func (d Decision) StartsRun() bool { return d.Result == Start || d.Result == Answer }

// EvaluateAgent returns the wait that keeps the agent from starting any run. Its Reason is empty if there
// is none.
func EvaluateAgent(s AdmissionInput) Decision {
	d := Decision{Result: WaitForAgent}
	switch {
	case s.Company.Status != company.Active:
		d.Reason = heartbeat.CompanyPaused
	case s.Agent.PauseReason == agent.PausedByBudget:
		d.Reason = heartbeat.BudgetExhausted
	case !s.Agent.Status.Available():
		d.Reason = heartbeat.AgentPaused
	case s.State.Running >= s.Agent.Runtime.Heartbeat.MaxConcurrentRuns:
		d.Reason = heartbeat.AgentBusy
	case s.ProviderPool.HeldUntil.After(s.Now):
		d.Reason, d.Until = heartbeat.QuotaHold, s.ProviderPool.HeldUntil
	case s.ProviderPool.MaxRuns > 0 && s.ProviderPool.Running >= s.ProviderPool.MaxRuns:
		d.Reason = heartbeat.ProviderBusy
	case s.Company.MaxRuns > 0 && s.CompanyPool.Running >= s.Company.MaxRuns:
		d.Reason = heartbeat.CompanyBusy
	}
	return d
}

// evaluateIssue is the part of the admission check that looks at the issue.
func evaluateIssue(s AdmissionInput) Decision {
	is := s.Issue
	switch {
	case s.Run.IssueID.IsZero():
		return Decision{Result: Start}
	case is.ID.IsZero():
		return Decision{Result: Drop, Reason: heartbeat.IssueDeleted}
	case !is.LiveRunID.IsZero():
		return Decision{Result: WaitForIssue, Reason: heartbeat.IssueBusy}
	}
	s.Run.Causes = ValidCauses(s.Run.Causes, is)
	d := evaluateWork(s)
	if d.Result != Start && slices.ContainsFunc(s.Run.Causes, func(c heartbeat.Cause) bool { return requiresAnswer(c, is) }) {
		d.Result = Answer
	}
	if s.Held && d.Result != Drop {
		return Decision{Result: WaitForIssue, Reason: heartbeat.IssueHeld}
	}
	if limit := ExceededLoopLimit(is.Effort); limit != "" && d.StartsRun() && !IsEscalation(s.Run) {
		if is.Status.Closed() {
			return Decision{Result: Drop, Reason: limit}
		}
		return Decision{Result: WaitForIssue, Reason: limit}
	}
	return d
}

// evaluateWork says whether the agent may work on the issue, as opposed to answer on it.
func evaluateWork(s AdmissionInput) Decision {
	is := s.Issue
	resumed := slices.ContainsFunc(s.Run.Causes, func(c heartbeat.Cause) bool { return resumesIssue(c, is) })
	switch {
	case is.Status.Closed():
		return Decision{Result: Drop, Reason: heartbeat.IssueClosed}
	case is.AssigneeID != s.Run.AgentID:
		return Decision{Result: Drop, Reason: heartbeat.IssueReassigned}
	case is.CheckedOut():
		return Decision{Result: WaitForIssue, Reason: heartbeat.IssueBusy}
	case is.Escalation != "":
		return Decision{Result: WaitForIssue, Reason: heartbeat.IssueEscalated}
	case is.OpenConfirmations > 0:
		return Decision{Result: WaitForIssue, Reason: heartbeat.Unconfirmed}
	case len(s.Blockers) > 0 && (is.Status != issue.Backlog || resumed): // closing them does not start an issue in the backlog
		return Decision{Result: WaitForIssue, Reason: heartbeat.IssueBlocked}
	case len(s.Run.Causes) == 0, is.Status != issue.Todo && is.Status != issue.InProgress && !resumed:
		return Decision{Result: WaitForIssue, Reason: heartbeat.IssueWaiting}
	case is.UnderReview(): // a reviewer takes no checkout
		return Decision{Result: Answer}
	}
	return Decision{Result: Start}
}
