// Package heartbeat wakes agents and reports on their runs.
//
// Whatever gives an agent something to do adds a cause to a queued [Run], in the
// same transaction. An agent has one queued run for each issue, so causes that
// arrive together, or during a run, are coalesced. One admission check decides whether
// a queued run starts, waits or is cancelled.
package heartbeat

import (
	"time"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/budget"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat/workspace"
	"github.com/paperclip/paperclip/issue"
)

// Status is a run's state.
type Status string

// The statuses of a run. Those after Running are final.
const (
	Queued Status = "queued"
	// ScheduledRetry is queued for a later time, after a failure.
	ScheduledRetry Status = "scheduled_retry"
	Running        Status = "running"
	Succeeded      Status = "succeeded"
	Failed         Status = "failed"
	Cancelled      Status = "cancelled"
	TimedOut       Status = "timed_out"
	// Interrupted was cut short by a shutdown. Its work is queued again.
	Interrupted Status = "interrupted"
)

// Pending reports whether a run with this status has yet to start.
func (s Status) Pending() bool { return s == Queued || s == ScheduledRetry }

// Ended reports whether the status is final.
func (s Status) Ended() bool { return !s.Pending() && s != Running }

// LiveStatuses returns the statuses that are not final.
func LiveStatuses() []Status { return []Status{Queued, ScheduledRetry, Running} }

// Run is one heartbeat of an agent, from its first cause to its end.
type Run struct {
	core.Record[core.RunID]
	AgentID core.AgentID `json:"agentId"`
	// IssueID is zero for a wake that names no issue.
	IssueID core.IssueID `json:"issueId"`
	Status  Status       `json:"status"`
	// Source, Trigger and WakeReason are those of the latest cause.
	Source     Source `json:"invocationSource"`
	Trigger    string `json:"triggerDetail"`
	WakeReason string `json:"wakeReason"`
	// Causes are everything that asked for the run, oldest first.
	Causes   []Cause        `json:"causes"`
	Priority issue.Priority `json:"priority"`
	// NotBefore is when a retry may start.
	NotBefore time.Time `json:"scheduledRetryAt"`
	// Waiting is why a pending run could not start when it was last looked at.
	Waiting Code `json:"waitingFor"`
	// DueAt is from when the scheduler looks at a pending run. It is zero while the run
	// waits for a change to its issue.
	DueAt time.Time `json:"-"`
	// RetryOf is the run whose work this one takes up, and Failures how many in a
	// row have failed before it.
	RetryOf  core.RunID `json:"retryOfRunId"`
	Failures int        `json:"priorFailures"`
	// First says that it was queued as its issue was made, so that it has no conversation to look for.
	First bool `json:"-"`

	NodeID    NodeID    `json:"nodeId"`
	StartedAt time.Time `json:"startedAt"`
	// AdapterType and Provider are what it ran on. Fallback says that they are the agent's fallback.
	AdapterType string `json:"adapterType"`
	Provider    string `json:"providerAccount"`
	Fallback    bool   `json:"usedFallback"`
	// WorkspaceID is the project workspace that it ran in, and WorktreeID its issue's worktree there.
	WorkspaceID workspace.ID         `json:"projectWorkspaceId"`
	WorktreeID  workspace.WorktreeID `json:"executionWorkspaceId"`
	// AnswerOnly says that the run began without its issue's checkout.
	AnswerOnly bool `json:"answerOnly"`
	// Held are the issues that the run was started on or checked out.
	Held    []core.IssueID  `json:"issueIds"`
	Process adapter.Process `json:"process,omitzero"`
	// Commented says that the run left a comment on its issue.
	Commented bool `json:"commented"`
	// Acted says that it wrote through the engine, called a tool or changed files.
	Acted bool `json:"acted"`
	// Stopping is why a running run has been told to stop.
	Stopping Code `json:"stopping"`

	FinishedAt time.Time `json:"finishedAt"`
	Liveness   Liveness  `json:"livenessState"`
	ErrorCode  Code      `json:"errorCode"`
	Error      string    `json:"error"`
	ExitCode   *int      `json:"exitCode"`
	Signal     string    `json:"signal"`
	// Summary and the excerpts, which are the end of each stream, are empty in lists.
	Summary       string         `json:"summary"`
	StdoutExcerpt string         `json:"stdoutExcerpt"`
	StderrExcerpt string         `json:"stderrExcerpt"`
	Usage         budget.Amounts `json:"usageJson"`
	// SessionBefore and SessionAfter name the CLI's conversation.
	SessionBefore string `json:"sessionIdBefore"`
	SessionAfter  string `json:"sessionIdAfter"`
	LogBytes      int64  `json:"logBytes"`
	// PrunedAt is when its log and events were deleted.
	PrunedAt time.Time `json:"prunedAt"`
	// EventCount is the number of stored events.
	EventCount int `json:"-"`
}

// NodeID names one start of one engine.
type NodeID = core.ID[nodeKind]

type nodeKind struct{}

// Query selects the runs of a company, newest first.
type Query struct {
	core.Page[core.RunID]
	CompanyID core.CompanyID `json:"-"`
	AgentID   core.AgentID   `json:"agentId"`
	// Issues selects the runs that were woken for any of these.
	Issues   []core.IssueID `json:"-" validate:"max=1000"`
	NoIssue  bool           `json:"-"`
	Statuses []Status       `json:"status" validate:"max=20,dive,name"`
	NodeID   NodeID         `json:"-"`
	Waiting  Code           `json:"-"`
	// DueBy selects the runs whose DueAt has come, most urgent first and then oldest.
	DueBy time.Time `json:"-"`
	// PrunableBy selects the runs that had ended by then and still have a log or events, oldest first.
	PrunableBy time.Time `json:"-"`
	// Upcoming selects the runs that have a DueAt, soonest first.
	Upcoming bool `json:"-"`
	// Brief lets the store leave out summaries and excerpts.
	Brief bool `json:"-"`
}

// DueQuery selects the first runs in some agents' queues.
type DueQuery struct {
	Agents []core.AgentID
	// By is the time by which their DueAt has come, and Each the most runs of one agent.
	By   time.Time
	Each int
}

// DefaultRetention is how long a run's log and events are kept after it has ended.
const DefaultRetention = 90 * 24 * time.Hour

// DefaultLease is how long a node may go without renewing its lease before others take over its runs.
const DefaultLease = 20 * time.Second

// Liveness is what a run achieved, judged by what it stored and never by what it said.
type Liveness string

// The classes, of which a run has the first that fits.
const (
	// LivenessFailed did not succeed.
	LivenessFailed Liveness = "failed"
	// LivenessCompleted left its issue closed, and LivenessBlocked left it blocked.
	LivenessCompleted Liveness = "completed"
	LivenessBlocked   Liveness = "blocked"
	// LivenessAdvanced wrote through the API, called a tool or changed files.
	LivenessAdvanced Liveness = "advanced"
	// LivenessNeedsFollowup has output but nothing to show for it.
	LivenessNeedsFollowup Liveness = "needs_followup"
	// LivenessEmpty has neither.
	LivenessEmpty Liveness = "empty_response"
)

// The limits that stop loops on one issue. Progress is a person's input, a document
// revision, a work product, a child created or closed, a passed review stage or a
// change to the workspace's files.
const (
	// MaxReruns bounds the retries and continuations, together, without progress.
	MaxReruns = 5
	// MaxRunsWithoutProgress bounds the runs of any agents without progress, whatever woke them.
	MaxRunsWithoutProgress = 12
	// MaxUnattendedRuns bounds the runs without a person's input.
	MaxUnattendedRuns = 50
)

// CheckoutIdleLimit is how long an agent without a run keeps a checkout that it does nothing with.
const CheckoutIdleLimit = time.Hour

// The default time limits of a run.
const (
	DefaultTimeout     = time.Hour
	DefaultIdleTimeout = 15 * time.Minute
	DefaultGrace       = 10 * time.Second
)
