// Package issue holds a company's work: issues with their status, assignee,
// parent and blockers, the checkout that gives one run at a time the right to
// work on one, and the comments, documents, files and work products on them.
package issue

import (
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
)

// Limits on how issues relate.
const (
	// MaxDepth is the most ancestors that an issue may have.
	MaxDepth = 16
	// MaxBlockers is the most issues that one may wait for.
	MaxBlockers = 500
	// MaxDependents is the most issues that may wait for one.
	MaxDependents = 5000
)

// Status is the state of an issue.
type Status string

// The statuses of an issue.
const (
	// Backlog is not scheduled: assigning it wakes nobody.
	Backlog Status = "backlog"
	Todo    Status = "todo"
	// InProgress needs an assignee and no open blocker.
	InProgress Status = "in_progress"
	InReview   Status = "in_review"
	Blocked    Status = "blocked"
	Done       Status = "done"
	Cancelled  Status = "cancelled"
)

// Closed reports whether s is Done or Cancelled.
func (s Status) Closed() bool { return s == Done || s == Cancelled }

// ActiveStatuses returns the open statuses other than the backlog.
func ActiveStatuses() []Status { return []Status{Todo, InProgress, InReview, Blocked} }

// OpenStatuses returns the statuses that are not closed.
func OpenStatuses() []Status { return []Status{Backlog, Todo, InProgress, InReview, Blocked} }

// Priority orders work; a greater one goes first. In JSON it is a word.
type Priority int

// The priorities. The zero Priority stands for the default, Medium.
const (
	Low Priority = iota + 1
	Medium
	High
	Critical
)

var priorityNames = []string{"", "low", "medium", "high", "critical"}

// String returns "low", "medium", "high" or "critical", and "" for any other value.
func (p Priority) String() string {
	if p < Low || p > Critical {
		return ""
	}
	return priorityNames[p]
}

// MarshalText implements [encoding.TextMarshaler].
func (p Priority) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (p *Priority) UnmarshalText(text []byte) error {
	i := slices.Index(priorityNames, string(text))
	if i < 0 {
		return errors.New("must be one of: critical, high, medium, low")
	}
	*p = Priority(i)
	return nil
}

// WorkMode tells the agent what kind of result is expected.
type WorkMode string

// The work modes.
const (
	Standard WorkMode = "standard"
	// Ask requests an answer, not changes.
	Ask WorkMode = "ask"
	// Planning requests a plan, not its execution.
	Planning WorkMode = "planning"
)

// Issue is a piece of work.
type Issue struct {
	core.Record[core.IssueID]
	// Identifier is the company's prefix and Number, such as ACM-12.
	Identifier  string         `json:"identifier"`
	Number      int            `json:"issueNumber"`
	Title       string         `json:"title"`
	Description string         `json:"description"`
	Status      Status         `json:"status"`
	Priority    Priority       `json:"priority"`
	WorkMode    WorkMode       `json:"workMode"`
	ProjectID   core.ProjectID `json:"projectId"`
	GoalID      core.GoalID    `json:"goalId"`
	ParentID    core.IssueID   `json:"parentId"`
	// At most one of AssigneeID and AssigneeUserID is set.
	AssigneeID     core.AgentID `json:"assigneeAgentId"`
	AssigneeUserID core.UserID  `json:"assigneeUserId"`
	// BlockedBy are the issues that must close before this one can be worked on,
	// and Blocks those that wait for this one.
	BlockedBy []core.IssueID `json:"blockedByIssueIds"`
	Blocks    []core.IssueID `json:"blocksIssueIds"`
	Labels    []LabelID      `json:"labelIds"`

	// CheckedOutAt is when the assignee took the checkout, or zero if nobody has it.
	CheckedOutAt time.Time `json:"executionLockedAt"`
	// CheckoutRunID is the run that has the checkout. An agent that polls has none.
	CheckoutRunID core.RunID `json:"checkoutRunId"`
	// LiveRunID is the run that was started on the issue or checked it out, until
	// that run ends. It outlasts the checkout; no other run starts meanwhile.
	LiveRunID core.RunID `json:"liveRunId"`

	CreatedByAgentID core.AgentID `json:"createdByAgentId"`
	CreatedByUserID  core.UserID  `json:"createdByUserId"`
	OriginKind       string       `json:"originKind"`
	OriginID         string       `json:"originId"`
	OriginRunID      core.RunID   `json:"originRunId"`
	// RequestDepth counts the delegations that led to the issue.
	RequestDepth int    `json:"requestDepth"`
	BillingCode  string `json:"billingCode"`
	// UnblockDescriptor says who must do what, for an issue that is blocked by
	// something other than an issue.
	UnblockDescriptor json.RawMessage `json:"unblockDescriptor"`
	// StatusVersion counts the changes of status and of review stage.
	StatusVersion   int `json:"statusVersion"`
	CommentCount    int `json:"commentCount"`
	AttachmentCount int `json:"attachmentCount"`
	// Produced says that it has, or has had, a document, a work product or an attachment.
	Produced bool `json:"produced"`
	// OpenChildren counts the children that are not closed.
	OpenChildren int `json:"openChildCount"`
	// OpenInteractions counts the pending interactions, and OpenConfirmations those of
	// them that hold the work up.
	OpenInteractions  int         `json:"pendingInteractionCount"`
	OpenConfirmations int         `json:"pendingConfirmationCount"`
	Policy            *Policy     `json:"executionPolicy"`
	Review            *Review     `json:"executionState"`
	Monitor           *Monitor    `json:"monitor"`
	Effort            RunCounters `json:"effort"`
	// EscalationReason is a heartbeat.Code.
	Escalation       Escalation `json:"escalatedTo"`
	EscalationReason string     `json:"escalationReason"`
	// PauseID is the active pause that was placed on this issue itself.
	PauseID     HoldID    `json:"pauseHoldId"`
	StartedAt   time.Time `json:"startedAt"`
	CompletedAt time.Time `json:"completedAt"`
	CancelledAt time.Time `json:"cancelledAt"`
	// HiddenAt keeps the issue out of lists.
	HiddenAt time.Time `json:"hiddenAt"`
}

// Entity names is in the audit log.
func (is Issue) Entity() kernel.Entity { return kernel.Entity{Type: "issue", ID: is.ID.String()} }

// CheckedOut reports whether the assignee has the checkout.
func (is Issue) CheckedOut() bool { return !is.CheckedOutAt.IsZero() }

func (is Issue) isAssigned() bool { return !is.AssigneeID.IsZero() || is.AssigneeUserID != "" }

func (is Issue) sameAssignee(other Issue) bool {
	return is.AssigneeID == other.AssigneeID && is.AssigneeUserID == other.AssigneeUserID
}

// Ref is an issue in brief.
type Ref struct {
	ID             core.IssueID `json:"id"`
	Identifier     string       `json:"identifier"`
	Title          string       `json:"title"`
	Status         Status       `json:"status"`
	Priority       Priority     `json:"priority"`
	AssigneeID     core.AgentID `json:"assigneeAgentId"`
	AssigneeUserID core.UserID  `json:"assigneeUserId"`
}

// Refs returns issues in brief.
func Refs(issues []Issue) []Ref {
	refs := make([]Ref, len(issues))
	for i, is := range issues {
		refs[i] = Ref{is.ID, is.Identifier, is.Title, is.Status, is.Priority, is.AssigneeID, is.AssigneeUserID}
	}
	return refs
}

func getIDs(issues []Issue) []core.IssueID {
	out := make([]core.IssueID, len(issues))
	for i, is := range issues {
		out[i] = is.ID
	}
	return out
}
