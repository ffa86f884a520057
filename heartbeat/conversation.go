package heartbeat

import (
	"context"
	"encoding/json"
	"time"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
)

// ConversationID names a [Conversation].
type ConversationID = core.ID[conversationKind]

type conversationKind struct{}

// Conversation is what an agent remembers of one issue, or of its wakes that name none.
type Conversation struct {
	core.Record[ConversationID]
	AgentID     core.AgentID `json:"agentId"`
	IssueID     core.IssueID `json:"issueId"`
	AdapterType string       `json:"adapterType"`
	Fallback    bool         `json:"usedFallback"`
	// State is the adapter's resume state, and DisplayID the name that it gives it.
	State     json.RawMessage `json:"sessionParamsJson"`
	DisplayID string          `json:"sessionDisplayId"`
	// Summary is the summary of the latest run that had one. It outlasts State.
	Summary   string     `json:"summary"`
	LastRunID core.RunID `json:"lastRunId"`
	// Counted holds the running totals that the adapter last reported, by model.
	Counted map[string]Reading `json:"-"`
	// TaskHash tells whether the task's text has changed since the agent read it.
	TaskHash string `json:"-"`
	// SkillsDigest names the skills that the agent had.
	SkillsDigest string `json:"-"`
	// Resumes counts the runs that resumed State, and Since is when the run before them ended.
	Resumes int       `json:"-"`
	Since   time.Time `json:"-"`
}

// ConversationQuery selects conversations.
type ConversationQuery struct {
	core.Page[ConversationID]
	AgentID core.AgentID `json:"-"`
	IssueID core.IssueID `json:"issueId"`
}

// Conversations returns an agent's saved conversations. Only the board may read them.
func (s *Service) Conversations(ctx context.Context, q ConversationQuery) ([]Conversation, error) {
	a, err := kernel.GetAuthorized(ctx, s.k, s.store.Agents(), q.AgentID, kernel.AccessAdmin)
	if err != nil {
		return nil, err
	}
	return kernel.ListAuthorized(ctx, s.k, s.store.Conversations(), a.CompanyID, kernel.AccessAdmin, q)
}

// Forget makes an agent start a new session on an issue, or on all if the issue is zero.
// It returns how many conversations it dropped.
func (s *Service) Forget(ctx context.Context, id core.AgentID, on core.IssueID) (int, error) {
	return s.executor.Forget(ctx, id, on)
}

// Reading is a conversation's running total for one model.
type Reading struct {
	Tokens core.Tokens `json:"tokens"`
	// LongCacheWrite is the part of Tokens.CacheWrite with the provider's longer lifetime.
	LongCacheWrite int64      `json:"longCacheWrite,omitzero"`
	Cost           core.Money `json:"cost"`
}
