package adapter

import (
	"encoding/json"
	"time"

	"github.com/paperclip/paperclip/core"
)

// Reporter receives the events of an attempt. It is safe for concurrent use. It masks secrets
// and bounds sizes, so an adapter passes data unchanged. Its methods may block on the store,
// which slows the agent rather than filling memory, but not while a budget limits an
// [Info.Async] or local agent.
type Reporter interface {
	// Log records output. p may end anywhere, even inside a character, and is not
	// kept after the call.
	Log(stream Stream, p []byte)
	// Invoke records what is about to be started.
	Invoke(Invocation)
	// Spawn records a process that has started.
	Spawn(Process)
	// Say records a complete message from the agent, in Markdown, for the run's transcript. An
	// adapter that logs plain text need not call it.
	Say(message string)
	// ToolCall records a finished call of a tool.
	ToolCall(ToolCall)
	// Usage charges usage. Call it as soon as usage is known: if it exhausts a
	// budget, the attempt's context has ended when it returns.
	Usage(Usage)
	// Save sets the state, at most 64 KiB of JSON, that the next run on this task gets as
	// [Request.Resume], however this run ends. Secrets in it are masked. Nil discards the
	// conversation.
	Save(state json.RawMessage)
}

// Stream names a source of output.
type Stream string

// The streams.
const (
	Stdout Stream = "stdout"
	Stderr Stream = "stderr"
	// System is for messages from the adapter or the engine.
	System Stream = "system"
)

// Invocation is how an agent was started.
type Invocation struct {
	// Command is the program and its arguments, or an HTTP method and URL.
	Command []string `json:"command"`
	Dir     string   `json:"cwd,omitempty"`
	Prompt  string   `json:"prompt,omitempty"`
	// Env is the whole environment. Only the values of the run's own variables,
	// other than the token, are recorded.
	Env map[string]string `json:"env,omitempty"`
}

// Process identifies a started process, and distinguishes it from a later one with the same PID.
type Process struct {
	PID int `json:"pid"`
	// Started is the system's start time of the process, as an opaque value for comparison.
	Started string `json:"started,omitempty"`
}

// ToolCall is one use of a tool by the agent.
type ToolCall struct {
	Name     string
	Input    string
	Output   string
	Failed   bool
	Duration time.Duration
	// Cost is what the call cost, if known. It is a record only: report spend as [Usage].
	Cost core.Money
}

// Usage is a report of what one model consumed.
type Usage struct {
	Provider string
	Model    string
	// Billing is how this report's usage is paid for; in a running total, the part that is new.
	// An empty or unknown type is [core.BillingUnknown].
	Billing core.Billing
	Tokens  core.Tokens
	// LongCacheWrite is the part of Tokens.CacheWrite with the provider's longer cache
	// lifetime, such as Anthropic's one hour. An estimate prices it higher.
	LongCacheWrite int64
	// Cost is what the provider bills for Tokens. Nil means that it is not known,
	// and the engine estimates it.
	Cost *core.Money
	// Span says what the figures cover.
	Span Span
}

// Span says what a usage report covers.
type Span int

// The spans.
const (
	// Call is usage not reported before. It adds to the attempt's total. An estimate treats it
	// as one model call, whose prompt size may select long-context rates.
	Call Span = iota
	// RunTotal is all of this attempt's usage of the model so far. It replaces
	// the earlier reports, but keeps their tokens or their cost if it has only the other.
	RunTotal
	// ConversationTotal is like RunTotal, but includes the earlier runs of the
	// resumed conversation, which the engine subtracts. Do not mix it with Call.
	ConversationTotal
	// ConversationCost has the Tokens of a RunTotal and the Cost of a ConversationTotal.
	ConversationCost
)
