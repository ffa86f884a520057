package heartbeat

import (
	"context"
	"encoding/json"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
)

// MaxEvents is how many events of a run are kept.
const MaxEvents = 10_000

// EventType is a sort of [Event].
type EventType string

// The types of event.
const (
	// Lifecycle is a run's start or end.
	Lifecycle EventType = "lifecycle"
	// Invoked has an adapter.Invocation as its payload.
	Invoked EventType = "adapter.invoke"
	// Said has what the agent said as its Message, cut to 16,000 characters.
	Said EventType = "agent.message"
	// ToolCalled has a [ToolCall] as its payload.
	ToolCalled EventType = "tool.call"
	// PluginCalled is a call of a plugin's tool as the engine served it, with a [ToolCall] as its
	// payload. A runtime may report the same call as ToolCalled, so the two are not to be added up.
	PluginCalled EventType = "plugin.call"
)

// Event is something that happened in a run.
type Event struct {
	core.Record[core.ID[Event]]
	RunID   core.RunID   `json:"runId"`
	AgentID core.AgentID `json:"agentId"`
	IssueID core.IssueID `json:"issueId"`
	// Seq numbers the run's events from 1.
	Seq     int             `json:"seq"`
	Type    EventType       `json:"eventType"`
	Message string          `json:"message"`
	Payload json.RawMessage `json:"payload"`
}

// ToolCall is the record of one use of a tool. Input and Output are cut to 4,000 characters.
type ToolCall struct {
	Name       string     `json:"name"`
	Input      string     `json:"input"`
	Output     string     `json:"output"`
	Failed     bool       `json:"failed"`
	DurationMS int64      `json:"durationMs"`
	Cost       core.Money `json:"costCents,omitzero"`
}

// EventQuery selects the events of a run, in order. The default limit is 200.
type EventQuery struct {
	core.Page[core.ID[Event]] `json:"-"`
	RunID                     core.RunID `json:"-"`
	AfterSeq                  int        `json:"afterSeq" validate:"min=0,max=1000000"`
	// ToolCalls, if it is set, selects instead the tool calls of all runs on an issue.
	ToolCalls ToolCallQuery `json:"-"`
}

// ToolCallQuery selects the tool calls of the runs on an issue, oldest first.
type ToolCallQuery struct {
	core.Page[core.ID[Event]]
	IssueID core.IssueID `json:"-"`
	// AgentID selects one agent's. An agent gets only its own.
	AgentID core.AgentID `json:"agentId"`
}

// ToolCalls returns the events of type [ToolCalled] on an issue.
func (s *Service) ToolCalls(ctx context.Context, q ToolCallQuery) ([]Event, error) {
	is, err := s.issues.Get(ctx, q.IssueID)
	if err != nil {
		return nil, err
	}
	if a, _ := core.ActorFrom(ctx); a.IsAgent() {
		q.AgentID = a.Agent
	} else if a.IsPlugin() {
		return nil, core.Errorf(core.ErrForbidden, "a plugin may not read runs' events")
	}
	return kernel.ListAuthorized(ctx, s.k, s.store.RunEvents(), is.CompanyID, kernel.AccessRead, EventQuery{Page: q.Page, ToolCalls: q})
}

// authorizeTranscript returns a run whose events and log the actor may read: an agent, only its own.
func (s *Service) authorizeTranscript(ctx context.Context, id core.RunID) (Run, error) {
	r, err := s.Get(ctx, id)
	if a, _ := core.ActorFrom(ctx); err == nil && a.IsAgentOrPlugin() && !a.Is(r.AgentID) {
		return Run{}, core.Errorf(core.ErrForbidden, "an agent may read only its own runs' logs and events, and run %s is not its own", id)
	}
	return r, err
}

// Events returns a run's events. The first and the last are its start and its end.
func (s *Service) Events(ctx context.Context, q EventQuery) ([]Event, error) {
	r, err := s.authorizeTranscript(ctx, q.RunID)
	if err == nil {
		err = core.Validate(q)
	}
	if err != nil || r.StartedAt.IsZero() {
		return nil, err
	}
	return s.executor.ListEvents(ctx, r, q)
}

// NotePluginCall adds a [PluginCalled] event to the caller's run, if it has one, from any node.
func (s *Service) NotePluginCall(ctx context.Context, call ToolCall) error {
	return s.executor.NotePluginCall(ctx, call)
}
