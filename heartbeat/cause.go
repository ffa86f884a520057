package heartbeat

import (
	"github.com/paperclip/paperclip/adapter"
)

// Source is the sort of thing that woke an agent.
type Source string

// The sources.
const (
	FromTimer      Source = "timer"
	FromAssignment Source = "assignment"
	FromRequest    Source = "on_demand"
	FromAutomation Source = "automation"
)

// The reasons that the engine gives for a wake. A request may give its own, and the end
// of an approval or an interaction gives "approval_" or "interaction_" and its status.
const (
	ReasonAssigned          = "issue_assigned"
	ReasonStatusChanged     = "issue_status_changed"
	ReasonCheckedOut        = "issue_checked_out"
	ReasonCommented         = "issue_commented"
	ReasonReopened          = "issue_reopened_via_comment"
	ReasonMentioned         = "issue_comment_mentioned"
	ReasonBlockersResolved  = "issue_blockers_resolved"
	ReasonChildrenDone      = "issue_children_completed"
	ReasonReviewRequested   = "execution_review_requested"
	ReasonApprovalRequested = "execution_approval_requested"
	ReasonChangesRequested  = "execution_changes_requested"
	ReasonTimer             = "heartbeat_timer"
	ReasonMonitor           = "issue_monitor_due"
	ReasonRoutineFired      = "routine_fired"
	ReasonEscalated         = "issue_escalated"
	ReasonContinuation      = "issue_continuation_needed"
	ReasonProcessLost       = "process_lost_retry"
	ReasonRequested         = "on_demand"
	// ReasonRetry follows a failure, and ReasonResumed a pause, a budget stop or a shutdown.
	ReasonRetry   = "transient_failure_retry"
	ReasonResumed = "interrupted_run_resumed"
)

// WakePolicy is what a cause entitles the agent to.
type WakePolicy string

// The wake policies.
const (
	// PolicyWork is for work on the agent's own issue. It lapses when the issue is put
	// to wait after the cause arose, until something else frees it.
	PolicyWork WakePolicy = "work"
	// PolicyResume is for work on the agent's own issue even if that is blocked or in
	// review, because what it waited for has happened.
	PolicyResume WakePolicy = "resume"
	// PolicyRead is for an agent's comment, which waits until there is work to do.
	PolicyRead WakePolicy = "read"
	// PolicyAnswer is for a person's comment. It gets at least an answer, unless the
	// issue has been cancelled.
	PolicyAnswer WakePolicy = "answer"
	// PolicyMention is for a mention. It always gets at least an answer.
	PolicyMention WakePolicy = "attend"
	// PolicyAct is PolicyResume and PolicyMention together.
	PolicyAct WakePolicy = "act"
	// PolicyEscalation is for a manager, while the issue is escalated to it. It passes the loop limits.
	PolicyEscalation WakePolicy = "rescue"
	// PolicyTriage is for an agent that watches for events, while the issue is unassigned or blocked.
	PolicyTriage WakePolicy = "triage"
)

// Cause is one thing that asked for a run.
type Cause struct {
	adapter.Cause
	Source  Source     `json:"source"`
	Trigger string     `json:"triggerDetail,omitempty"`
	Claim   WakePolicy `json:"claim"`
	// StatusVersion is the when the cause arose.
	StatusVersion int `json:"statusVersion,omitempty"`
	// Rerun says that the engine asked by itself, to retry or to continue.
	Rerun bool    `json:"rerun,omitempty"`
	Timer TimerID `json:"timerId,omitzero"`
	// Fresh asks for a new conversation.
	Fresh bool `json:"fresh,omitempty"`
	// Trace is the W3C traceparent of the call that gave the cause, if that was traced.
	Trace string `json:"traceparent,omitempty"`
}

// Limits on one queued run.
const (
	// MaxCauses bounds its causes. Beyond it the oldest comments are no longer
	// listed, and the agent is told to read the thread.
	MaxCauses = 200
	// MaxPayloads bounds the payloads of its causes together, in bytes.
	MaxPayloads = 64 << 10
)
