package adapter

import (
	"cmp"
	"encoding/json"
	"time"

	"github.com/paperclip/paperclip/core"
)

// Request is everything that an adapter is given for one attempt.
type Request struct {
	RunID     core.RunID
	CompanyID core.CompanyID
	Agent     Agent
	// Config holds the adapter's own configuration keys, valid by its schema.
	Config json.RawMessage
	// Wake describes why the agent runs, and on what.
	Wake Wake

	// Instructions are the agent's persistent instructions. They must reach the agent on every
	// run, as a system prompt where there is one.
	Instructions string
	// Prompt is the prompt of this attempt. It is shorter when Resume is set.
	Prompt string
	// Skills are for the agent to find on disk, rather than for the prompt.
	Skills Skills
	// Resume is what an earlier run on the same task gave [Reporter.Save], or nil.
	Resume json.RawMessage

	// APIURL is the origin, and any prefix, under which the engine's /api is
	// served. It is empty if the host named none.
	APIURL string
	// Token authenticates the agent until this run ends. Keep it out of argument lists.
	Token string
	// Env holds the run's PAPERCLIP_ variables, Token among them, and the agent's
	// configured environment with its secrets resolved.
	Env map[string]string
	// Dirs are the directories of a local process.
	Dirs Dirs
	// Sandbox, if not nil, confines a local process to Dirs and Access.
	Sandbox Sandbox
	Access  Access

	// Allowance is the most that this run may spend, for agents that have a cap
	// of their own. Zero means no limit.
	Allowance core.Money
	// Grace is how long the agent gets, in real time, between being asked to stop
	// and being killed.
	Grace time.Duration
	// Kill is closed when the agent must end at once, without the rest of Grace. The
	// context is cancelled along with it. Nil means never.
	Kill <-chan struct{}

	Report Reporter
}

// MCPURL returns the address of the engine's MCP server, which takes Token as a bearer
// token. It is empty if APIURL is.
func (r *Request) MCPURL() string {
	if r.APIURL == "" {
		return ""
	}
	return r.APIURL + "/api/mcp"
}

// Agent identifies the agent that runs.
type Agent struct {
	ID    core.AgentID
	Name  string
	Role  string
	Title string
}

// Dirs are absolute paths for a local process. They may not exist yet: an adapter that needs
// one creates it with mode 0700. If they are empty, temporary ones are used.
type Dirs struct {
	// Home is the agent's own HOME. It persists between runs.
	Home string
	// Workspace is the default working directory. It persists between runs.
	Workspace string
	// Scratch belongs to this run. Whoever creates it removes it.
	Scratch string
	// Project is the existing workspace of the issue's project, or empty. [Request.Access] grants it.
	Project string
}

// Work returns the working directory of an agent that is configured with cwd, which may be empty.
func (d Dirs) Work(cwd string) string { return cmp.Or(d.Project, cwd, d.Workspace) }

// Wake is why a run started. Its text comes from people and agents: it is data,
// not instructions. Its size is bounded.
type Wake struct {
	// Reason and Source are those of the latest cause.
	Reason string `json:"reason"`
	Source string `json:"source"`
	// Causes lists everything that woke the agent, oldest first.
	Causes []Cause `json:"causes"`
	// Issue is zero for a wake that names no issue.
	Issue Issue `json:"issue,omitzero"`
	// CheckedOut means that the engine checked Issue out for this run. If not, the agent is
	// asked only to answer.
	CheckedOut bool `json:"checkedOutByHarness"`
	// Reviewing means that the agent is to decide a review stage of Issue.
	Reviewing bool `json:"reviewing,omitzero"`
	// Triage means that the agent is asked to decide what becomes of Issue, which has been
	// escalated to it or is one that it watches for.
	Triage bool `json:"triage,omitzero"`
	// Comments are the latest of the comments that CommentIDs lists, oldest first.
	Comments   []Comment        `json:"comments"`
	CommentIDs []core.CommentID `json:"commentIds"`
	// Truncated means that some text was omitted, and must be fetched from the API.
	Truncated bool `json:"truncated"`
	// Children summarizes the issue's children when they have all finished.
	Children []Child `json:"childIssueSummaries"`
	// OpenBlockers are the issues that Issue still waits for.
	OpenBlockers []core.IssueID `json:"unresolvedBlockerIssueIds"`
	// Continuation is the final summary of the last run on this task.
	Continuation string `json:"continuationSummary,omitempty"`
	// Rotated is why the engine has ended the earlier conversation on this task, if it has.
	Rotated string `json:"sessionRotationReason,omitempty"`
	// Surroundings is nil unless the agent's context mode is fat.
	Surroundings *Surroundings `json:"companyContext,omitempty"`
}

// Surroundings is the state of the company around an agent.
type Surroundings struct {
	Company     string `json:"companyName"`
	Description string `json:"companyDescription"`
	// Goals are those that are active or planned.
	Goals []Goal `json:"goals"`
	// Org starts with the agent itself, its managers and its reports.
	Org []Colleague `json:"org"`
	// Open are the agent's open issues, most urgent first, and Recent those that it last finished.
	Open   []Task `json:"openIssues"`
	Recent []Task `json:"recentIssues"`
	// Budgets are the monthly limits of the agent and the company, where they have one.
	Budgets []Budget `json:"budgets"`
	// Truncated means that a list is incomplete.
	Truncated bool `json:"truncated"`
}

// Goal is a goal of the company.
type Goal struct {
	ID     core.GoalID `json:"id"`
	Title  string      `json:"title"`
	Status string      `json:"status"`
}

// Colleague is an agent in the org chart.
type Colleague struct {
	ID           core.AgentID `json:"id"`
	Name         string       `json:"name"`
	Role         string       `json:"role"`
	Title        string       `json:"title,omitempty"`
	Status       string       `json:"status"`
	ReportsTo    core.AgentID `json:"reportsTo,omitzero"`
	Capabilities string       `json:"capabilities,omitempty"`
}

// Task is an issue in a list.
type Task struct {
	Identifier string `json:"identifier"`
	Title      string `json:"title"`
	Status     string `json:"status"`
	Priority   string `json:"priority"`
}

// Budget is a monthly limit, and what is left of it.
type Budget struct {
	Scope          string `json:"scope"`
	MonthlyCents   int64  `json:"monthlyCents"`
	RemainingCents int64  `json:"remainingCents"`
}

// Cause is one thing that woke an agent.
type Cause struct {
	// Reason is a name such as "issue_assigned".
	Reason string `json:"reason"`
	// Note gives details, such as which blocker was cancelled.
	Note       string          `json:"note,omitempty"`
	CommentID  core.CommentID  `json:"commentId,omitzero"`
	ApprovalID core.ApprovalID `json:"approvalId,omitzero"`
	// Payload is what the caller of an on-demand wake passed.
	Payload json.RawMessage `json:"payload,omitempty"`
}

// Issue is the task of a run.
type Issue struct {
	ID          core.IssueID   `json:"id"`
	Identifier  string         `json:"identifier"`
	Title       string         `json:"title"`
	Description string         `json:"description"`
	Status      string         `json:"status"`
	Priority    string         `json:"priority"`
	WorkMode    string         `json:"workMode"`
	ProjectID   core.ProjectID `json:"projectId"`
	ParentID    core.IssueID   `json:"parentId"`
	// Goal is the title of the goal that the issue serves.
	Goal string `json:"goal,omitempty"`
	// Edited means that the title or description has changed since the last run of the
	// conversation that is resumed.
	Edited bool `json:"edited,omitzero"`
}

// Comment is a comment that woke the agent.
type Comment struct {
	ID core.CommentID `json:"id"`
	// Author is an agent's name, a person's id or "system".
	Author     string         `json:"author"`
	AuthorType core.ActorKind `json:"authorType"`
	Body       string         `json:"body"`
}

// Child is a finished child of the run's issue.
type Child struct {
	ID         core.IssueID `json:"id"`
	Identifier string       `json:"identifier"`
	Title      string       `json:"title"`
	Status     string       `json:"status"`
	// Summary is the start of the child's last comment.
	Summary string `json:"summary"`
}
