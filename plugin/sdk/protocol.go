package sdk

import (
	"encoding/json"
	"time"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/core"
)

// The methods that the host calls on a worker. The comments name parameters and result.
const (
	MethodDescribe   = "describe"       // nothing → Manifest
	MethodInitialize = "initialize"     // Setting → nothing
	MethodHealth     = "health"         // nothing → nothing
	MethodTool       = "executeTool"    // ToolCall → ToolResult
	MethodJob        = "runJob"         // Firing → nothing
	MethodWebhook    = "handleWebhook"  // Delivery → Reply
	MethodEvent      = "onEvent"        // core.Event → nothing
	MethodRun        = "executeAdapter" // Run → Outcome
	MethodCancel     = "cancelRun"      // a notification of RunRef
)

// The codes of errors, beside JSON-RPC's own.
const (
	// CodeDenied answers a call that needs a capability which the manifest lacks.
	CodeDenied = -32001
	// CodeFailed is a worker's failure, or the host's.
	CodeFailed = -32002
	// CodeRefused is the engine's rejection of a well-formed call.
	CodeRefused = -32005
)

// Limits on a worker.
const (
	// MaxMessage is the longest line that the host reads, in bytes.
	MaxMessage = 4 << 20
	// MaxCalls is the number of calls that it may have open on the host. A [Host] blocks further ones.
	MaxCalls = 32
)

// Setting holds a worker's company and configuration. A worker serves one company for its lifetime.
type Setting struct {
	CompanyID core.CompanyID  `json:"companyId"`
	Config    json.RawMessage `json:"config"`
}

// ToolCall is a use of a tool. Its parameters are valid by the tool's schema.
type ToolCall struct {
	Name       string          `json:"name"`
	Parameters json.RawMessage `json:"parameters"`
	// These are zero if a person calls, or an agent outside a run or an issue.
	AgentID core.AgentID `json:"agentId,omitzero"`
	RunID   core.RunID   `json:"runId,omitzero"`
	IssueID core.IssueID `json:"issueId,omitzero"`
}

// ToolResult is a tool's answer.
type ToolResult struct {
	// Content is for the model to read, and Data for programs.
	Content string          `json:"content,omitempty"`
	Data    json.RawMessage `json:"data,omitempty"`
	// Error says why the tool did not do what was asked.
	Error string `json:"error,omitempty"`
}

// Firing is one due time of a job.
type Firing struct {
	Name string `json:"name"`
	// ID is the same whenever this firing is sent.
	ID          string    `json:"id"`
	ScheduledAt time.Time `json:"scheduledAt"`
}

// Delivery is a request to a webhook. The plugin checks its signature, if it has one.
type Delivery struct {
	Name string `json:"name"`
	// Headers have lower-case names.
	Headers map[string]string `json:"headers"`
	// Body is the bytes as sent; in JSON, base64.
	Body []byte `json:"body"`
}

// Reply is the answer to a [Delivery].
type Reply struct {
	// Status defaults to 200.
	Status int `json:"status,omitempty"`
	// Body is any JSON.
	Body json.RawMessage `json:"body,omitempty"`
}

// RunRef names a run.
type RunRef struct {
	RunID core.RunID `json:"runId"`
}

// Run is one attempt of an agent on one of the plugin's adapters. Its fields are as in
// [adapter.Request].
type Run struct {
	RunRef
	Adapter      string            `json:"adapter"`
	AgentID      core.AgentID      `json:"agentId"`
	AgentName    string            `json:"agentName"`
	Config       json.RawMessage   `json:"config"`
	Wake         adapter.Wake      `json:"wake"`
	Instructions string            `json:"instructions"`
	Prompt       string            `json:"prompt"`
	Resume       json.RawMessage   `json:"resume,omitempty"`
	Env          map[string]string `json:"env"`
	// Skills are the agent's. Their Markdown is empty once 512 KiB are used.
	Skills []SkillSpec `json:"skills,omitempty"`
	// AllowanceUSD is zero for no limit.
	AllowanceUSD float64 `json:"allowanceUsd,omitempty"`
}

// MethodReport is a worker's notification of a [Report].
const MethodReport = "run.report"

// Report is a progress update of a live [Run].
type Report struct {
	RunRef
	// Log is output for the run's log.
	Log string `json:"log,omitempty"`
	// Line is a usage, tool or resume report, as the process adapter takes it.
	Line json.RawMessage `json:"report,omitempty"`
}

// Outcome is how a [Run] ended.
type Outcome struct {
	Summary string `json:"summary,omitempty"`
	Done    bool   `json:"done,omitempty"`
	// Failure is empty for success.
	Failure       adapter.FailureKind `json:"failure,omitempty"`
	Message       string              `json:"message,omitempty"`
	RetryAfterSec float64             `json:"retryAfterSec,omitempty"`
}
