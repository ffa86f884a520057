package sdk

import (
	"encoding/json"
	"errors"
	"log/slog"
	"time"

	"github.com/paperclip/paperclip/core"
)

// The methods that a worker calls on the host. The comments name parameters and result.
const (
	MethodListIssues    = "issues.list"          // IssueQuery → []Issue
	MethodGetIssue      = "issues.get"           // IssueRef → Issue
	MethodCreateIssue   = "issues.create"        // IssueDraft → Issue
	MethodUpdateIssue   = "issues.update"        // IssuePatch → Issue
	MethodListComments  = "issues.listComments"  // CommentQuery → []Comment
	MethodCreateComment = "issues.createComment" // CommentDraft → Comment
	MethodListAgents    = "agents.list"          // Page → []Agent
	MethodGetAgent      = "agents.get"           // AgentRef → Agent
	MethodInvokeAgent   = "agents.invoke"        // Invocation → RunRef
	MethodListGoals     = "goals.list"           // Page → []Goal
	MethodGetGoal       = "goals.get"            // GoalRef → Goal
	MethodCreateGoal    = "goals.create"         // GoalDraft → Goal
	MethodUpdateGoal    = "goals.update"         // GoalPatch → Goal
	MethodGetState      = "state.get"            // StateKey → Value
	MethodSetState      = "state.set"            // StateEntry → nothing
	MethodDeleteState   = "state.delete"         // StateKey → nothing
	MethodSecret        = "secrets.resolve"      // SecretRef → Secret
	MethodFetch         = "http.fetch"           // Request → Response
	MethodLog           = "log"                  // a notification of LogEntry
)

// Page selects part of a list, which is in creation order.
type Page[K core.Key] struct {
	// After is the id of the last item of the previous page.
	After K `json:"after,omitzero"`
	// Limit is 100 at most, and by default.
	Limit int `json:"limit,omitzero" validate:"min=0,max=100"`
}

// Issue is a piece of work.
type Issue struct {
	ID          core.IssueID   `json:"id"`
	Identifier  string         `json:"identifier"`
	Title       string         `json:"title"`
	Description string         `json:"description"`
	Status      string         `json:"status"`
	Priority    string         `json:"priority"`
	ProjectID   core.ProjectID `json:"projectId"`
	GoalID      core.GoalID    `json:"goalId"`
	ParentID    core.IssueID   `json:"parentId"`
	AssigneeID  core.AgentID   `json:"assigneeAgentId"`
	CreatedAt   time.Time      `json:"createdAt"`
	UpdatedAt   time.Time      `json:"updatedAt"`
	// Truncated says that a list shows only the start of Description.
	Truncated bool `json:"descriptionTruncated,omitzero"`
	// Repeated says that a draft's idempotency key was used before, and nothing was made.
	Repeated bool `json:"deduplicated,omitzero"`
}

// IssueRef names an issue by its id, or by its identifier such as "ACM-12".
type IssueRef struct {
	Issue string `json:"issueId" validate:"filled,name"`
}

// IssueQuery selects issues. Zero fields select all.
type IssueQuery struct {
	Page[core.IssueID]
	Statuses     []string       `json:"status,omitzero" validate:"max=20,dive,issue_status"`
	Search       string         `json:"q,omitzero"`
	AssigneeID   core.AgentID   `json:"assigneeAgentId,omitzero"`
	ProjectID    core.ProjectID `json:"projectId,omitzero"`
	ParentID     core.IssueID   `json:"parentId,omitzero"`
	UpdatedSince time.Time      `json:"updatedSince,omitzero"`
	// Own selects the issues that this plugin made.
	Own bool `json:"own,omitzero"`
}

// IssueDraft is a new issue. Only Title is required.
type IssueDraft struct {
	Title       string `json:"title"`
	Description string `json:"description,omitzero"`
	// Status defaults to "todo" with an assignee, and to "backlog" without.
	Status     string         `json:"status,omitzero"`
	Priority   string         `json:"priority,omitzero" validate:"omitempty,oneof=critical high medium low"`
	ProjectID  core.ProjectID `json:"projectId,omitzero"`
	GoalID     core.GoalID    `json:"goalId,omitzero"`
	ParentID   core.IssueID   `json:"parentId,omitzero"`
	AssigneeID core.AgentID   `json:"assigneeAgentId,omitzero"`
	// IdempotencyKey makes a repeat of the call return the first call's issue.
	IdempotencyKey string `json:"idempotencyKey,omitzero"`
}

// IssuePatch edits an issue. Zero fields stay as they are.
type IssuePatch struct {
	// Issue is as in [IssueRef].
	Issue       string       `json:"issueId" validate:"filled,name"`
	Title       *string      `json:"title,omitzero"`
	Description *string      `json:"description,omitzero"`
	Status      string       `json:"status,omitzero"`
	Priority    string       `json:"priority,omitzero" validate:"omitempty,oneof=critical high medium low"`
	AssigneeID  core.AgentID `json:"assigneeAgentId,omitzero"`
	// Comment is added in the same commit.
	Comment string `json:"comment,omitzero"`
	// Reopen is needed to open an issue that is done.
	Reopen bool `json:"reopen,omitzero"`
}

// Comment is a message on an issue.
type Comment struct {
	ID         core.CommentID `json:"id"`
	IssueID    core.IssueID   `json:"issueId"`
	Body       string         `json:"body"`
	AuthorType core.ActorKind `json:"authorType"`
	// AuthorID is the id of a person, an agent or a plugin.
	AuthorID  string    `json:"authorId"`
	CreatedAt time.Time `json:"createdAt"`
}

// CommentQuery selects the comments of an issue.
type CommentQuery struct {
	Page[core.CommentID]
	// Issue is as in [IssueRef].
	Issue string `json:"issueId" validate:"filled,name"`
}

// CommentDraft is a new comment.
type CommentDraft struct {
	// Issue is as in [IssueRef].
	Issue          string `json:"issueId" validate:"filled,name"`
	Body           string `json:"body"`
	IdempotencyKey string `json:"idempotencyKey,omitzero"`
}

// Agent is an employee, without its configuration.
type Agent struct {
	ID        core.AgentID `json:"id"`
	Name      string       `json:"name"`
	Role      string       `json:"role"`
	Title     string       `json:"title"`
	Status    string       `json:"status"`
	ReportsTo core.AgentID `json:"reportsTo"`
}

// AgentRef names an agent.
type AgentRef struct {
	AgentID core.AgentID `json:"agentId" validate:"required"`
}

// Invocation asks for a run of an agent.
type Invocation struct {
	AgentID core.AgentID `json:"agentId" validate:"required"`
	// Issue is as in [IssueRef], and may be empty. It must be assigned to the agent.
	Issue string `json:"issueId,omitzero" validate:"name"`
	// Reason and Payload, a JSON object of at most 16 KiB, are shown to the agent.
	Reason         string          `json:"reason,omitzero"`
	Payload        json.RawMessage `json:"payload,omitzero"`
	IdempotencyKey string          `json:"idempotencyKey,omitzero"`
}

// Goal is a node in a company's tree of purposes.
type Goal struct {
	ID          core.GoalID  `json:"id"`
	Title       string       `json:"title"`
	Description string       `json:"description"`
	Level       string       `json:"level"`
	Status      string       `json:"status"`
	ParentID    core.GoalID  `json:"parentId"`
	OwnerID     core.AgentID `json:"ownerAgentId"`
}

// GoalRef names a goal.
type GoalRef struct {
	GoalID core.GoalID `json:"goalId" validate:"required"`
}

// GoalDraft is a new goal. Only Title is required.
type GoalDraft struct {
	Title       string       `json:"title"`
	Description string       `json:"description,omitzero"`
	Level       string       `json:"level,omitzero"`
	Status      string       `json:"status,omitzero"`
	ParentID    core.GoalID  `json:"parentId,omitzero"`
	OwnerID     core.AgentID `json:"ownerAgentId,omitzero"`
}

// GoalPatch edits a goal. Zero fields stay as they are.
type GoalPatch struct {
	GoalID      core.GoalID `json:"goalId" validate:"required"`
	Title       *string     `json:"title,omitzero"`
	Description *string     `json:"description,omitzero"`
	Status      string      `json:"status,omitzero"`
}

// StateKey names a value that the plugin stores in one company.
type StateKey struct {
	// Scope sets keys apart, such as by the id of an issue. It is empty for the whole company.
	Scope string `json:"scope,omitzero" validate:"name"`
	Key   string `json:"key" validate:"filled,name"`
}

// Value is stored state: any JSON, and null if there is none.
type Value struct {
	Value json.RawMessage `json:"value"`
}

// StateEntry is a value with its key.
type StateEntry struct {
	StateKey
	Value json.RawMessage `json:"value"`
}

// SecretRef names a secret as the company's board has granted it.
type SecretRef struct {
	Name string `json:"name" validate:"filled,name"`
}

// Secret is the latest value of a secret.
type Secret struct {
	Value string `json:"value"`
}

// Request is an outbound HTTP request.
type Request struct {
	// Method defaults to GET.
	Method  string            `json:"method,omitzero" validate:"omitempty,oneof=GET HEAD POST PUT PATCH DELETE OPTIONS"`
	URL     string            `json:"url" validate:"max=8192,http_url"`
	Headers map[string]string `json:"headers,omitzero" validate:"max=100"`
	// Body is, in JSON, base64.
	Body []byte `json:"body,omitzero"`
}

// Response is the answer to a [Request], whatever its status.
type Response struct {
	Status int `json:"status"`
	// Headers have lower-case names.
	Headers map[string]string `json:"headers"`
	Body    []byte            `json:"body"`
}

// LogEntry is a line for the engine's log and the worker's own.
type LogEntry struct {
	Level   slog.Level `json:"level"`
	Message string     `json:"message"`
}

// Refusal is the data of an error of [CodeRefused] or [CodeDenied].
type Refusal struct {
	// Kind is "invalid", "forbidden", "not_found", "conflict", "rule" or "too_many".
	Kind string `json:"kind"`
	// Code and Fields are as in [core.Error].
	Code   string            `json:"code,omitempty"`
	Fields []core.FieldError `json:"fields,omitempty"`
}

var errorKinds = map[string]error{
	"invalid": core.ErrInvalid, "forbidden": core.ErrForbidden, "not_found": core.ErrNotFound,
	"conflict": core.ErrConflict, "rule": core.ErrRule, "too_many": core.ErrTooMany,
}

// RefusalOf returns the Refusal that err is, if it is one.
func RefusalOf(err error) (Refusal, bool) {
	if e, ok := errors.AsType[*core.Error](err); ok {
		for name, kind := range errorKinds {
			if errors.Is(e.Kind, kind) {
				return Refusal{name, e.Code, e.Fields}, true
			}
		}
	}
	return Refusal{}, false
}
