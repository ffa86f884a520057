// Package live names the events that a server streams, and their payloads.
package live

import (
	"encoding/json"
	"time"

	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
)

// Type is the type of an [Event].
type Type string

// The types of event, with the type of their payload.
const (
	ActivityLogged Type = "activity.logged"      // *core.Event
	AgentStatus    Type = "agent.status"         // *Agent
	RunQueued      Type = "heartbeat.run.queued" // *Run
	RunStatus      Type = "heartbeat.run.status" // *Run
	RunEvent       Type = "heartbeat.run.event"  // *heartbeat.Event
	RunLog         Type = "heartbeat.run.log"    // *Log
)

var payloads = map[Type]func() any{
	ActivityLogged: func() any { return new(core.Event) },
	AgentStatus:    func() any { return new(Agent) },
	RunQueued:      func() any { return new(Run) },
	RunStatus:      func() any { return new(Run) },
	RunEvent:       func() any { return new(heartbeat.Event) },
	RunLog:         func() any { return new(Log) },
}

// Known reports whether t is one of the types above.
func (t Type) Known() bool { return payloads[t] != nil }

// Event is one message of a stream.
type Event struct {
	// ID is a position in the company's history, the same on every node. A run's log and
	// events have no position of their own, and repeat the latest.
	ID        int64          `json:"id"`
	CompanyID core.CompanyID `json:"companyId"`
	Type      Type           `json:"type"`
	CreatedAt time.Time      `json:"createdAt"`
	// Payload depends on Type. That of an unknown one is a *json.RawMessage.
	Payload any `json:"payload"`
}

// UnmarshalJSON implements [json.Unmarshaler].
func (e *Event) UnmarshalJSON(data []byte) error {
	type plain Event
	raw := new(json.RawMessage)
	*e = Event{Payload: raw}
	if err := json.Unmarshal(data, (*plain)(e)); err != nil || !e.Type.Known() {
		return err
	}
	e.Payload = payloads[e.Type]()
	return json.Unmarshal(*raw, e.Payload)
}

// Agent is an agent's status when the event was sent.
type Agent struct {
	AgentID core.AgentID `json:"agentId"`
	Status  agent.Status `json:"status"`
	// Outcome is the status of the run whose end caused the event, if any.
	Outcome heartbeat.Status `json:"outcome"`
}

// Origin names a run.
type Origin struct {
	RunID   core.RunID   `json:"runId"`
	AgentID core.AgentID `json:"agentId"`
	IssueID core.IssueID `json:"issueId"`
}

// Run is a run as it was queued, started or ended.
type Run struct {
	Origin
	Status     heartbeat.Status `json:"status"`
	Source     heartbeat.Source `json:"invocationSource"`
	Trigger    string           `json:"triggerDetail"`
	Error      string           `json:"error"`
	ErrorCode  heartbeat.Code   `json:"errorCode"`
	StartedAt  time.Time        `json:"startedAt"`
	FinishedAt time.Time        `json:"finishedAt"`
}

// Log is a chunk of a run's output.
type Log struct {
	Origin
	heartbeat.LogEntry
}
