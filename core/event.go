package core

import (
	"encoding/json"
	"time"
)

// Event is one entry of a company's audit log.
type Event struct {
	ID        ID[Event] `json:"id"`
	CompanyID CompanyID `json:"companyId"`
	// Seq numbers a company's events from 1 in commit order, with no gaps.
	Seq       int64     `json:"seq"`
	ActorType ActorKind `json:"actorType"`
	ActorID   string    `json:"actorId"`
	// Action is dotted, such as "issue.created". What comes before the first dot
	// is usually the EntityType.
	Action     string `json:"action"`
	EntityType string `json:"entityType"`
	EntityID   string `json:"entityId"`
	// AgentID and RunID name the agent and run that acted or that are concerned.
	AgentID   AgentID         `json:"agentId"`
	RunID     RunID           `json:"runId"`
	Details   json.RawMessage `json:"details"`
	CreatedAt time.Time       `json:"createdAt"`
}

// EventQuery selects events of one company. Zero fields select everything.
type EventQuery struct {
	CompanyID  CompanyID `json:"-"`
	AgentID    AgentID   `json:"agentId"`
	EntityType string    `json:"entityType" validate:"name"`
	EntityID   string    `json:"entityId" validate:"name"`
	// Oldest lists the oldest first rather than the newest.
	Oldest bool `json:"oldest"`
	// After is the Seq of the last event of the previous page.
	After int64 `json:"afterSeq" validate:"min=0"`
	Limit int   `json:"limit" validate:"min=0"`
}

// Change is one field's value before and after an edit.
type Change struct {
	From any `json:"from"`
	To   any `json:"to"`
}

// Changes are the edited fields of a record, by JSON name.
type Changes map[string]Change

// OrNil returns nil for JSON that is empty or null, and otherwise raw.
func OrNil(raw json.RawMessage) json.RawMessage {
	if len(raw) == 0 || string(raw) == "null" {
		return nil
	}
	return raw
}
