package api

import (
	"cmp"
	"encoding/json"
	"time"

	"github.com/paperclip/paperclip/budget"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/sliceutil"
)

// runtimeState is an agent's latest finished run, that run's conversation, and its lifetime totals.
type runtimeState struct {
	AgentID       core.AgentID     `json:"agentId"`
	CompanyID     core.CompanyID   `json:"companyId"`
	AdapterType   string           `json:"adapterType"`
	SessionID     string           `json:"sessionId"`
	DisplayID     string           `json:"sessionDisplayId"`
	SessionParams json.RawMessage  `json:"sessionParamsJson"`
	LastRunID     core.RunID       `json:"lastRunId"`
	LastRunStatus heartbeat.Status `json:"lastRunStatus"`
	LastError     string           `json:"lastError"`
	Input         int64            `json:"totalInputTokens"`
	CacheRead     int64            `json:"totalCachedInputTokens"`
	Output        int64            `json:"totalOutputTokens"`
	Cost          core.Money       `json:"totalCostCents"`
	CreatedAt     time.Time        `json:"createdAt"`
	UpdatedAt     time.Time        `json:"updatedAt"`
}

type sessionReset struct {
	// TaskKey is the issue whose session is reset. Zero means all.
	TaskKey core.IssueID `json:"taskKey"`
}

type resetState struct {
	runtimeState
	Cleared int `json:"clearedTaskSessions"`
}

type taskSession struct {
	heartbeat.Conversation
	TaskKey core.IssueID `json:"taskKey"`
}

func (s *server) sessionRoutes() {
	addRoute(s, "GET /agents/{agentId}/runtime-state", "Get an agent's runtime state", s.runtimeState)
	addRoute(s, "POST /agents/{agentId}/runtime-state/reset-session", "Reset an agent's sessions", func(c *call, in sessionReset) (resetState, error) {
		cleared, err := s.Runs.Forget(c, c.agent, in.TaskKey)
		if err != nil {
			return resetState{}, err
		}
		state, err := s.runtimeState(c, none{})
		return resetState{state, cleared}, err
	})
	addRoute(s, "GET /agents/{agentId}/task-sessions", "List an agent's sessions", func(c *call, q heartbeat.ConversationQuery) ([]taskSession, error) {
		q.AgentID = c.agent
		saved, err := s.Runs.Conversations(c, q)
		return sliceutil.Map(saved, func(v heartbeat.Conversation) taskSession { return taskSession{v, v.IssueID} }), err
	})
}

func (s *server) runtimeState(c *call, _ none) (state runtimeState, err error) {
	a, err := s.Agents.Get(c, c.agent)
	if err != nil {
		return state, err
	}
	runs, err := s.Runs.List(c, heartbeat.Query{Limit: 1, CompanyID: a.CompanyID, AgentID: a.ID, Statuses: endedStatuses()})
	if err != nil {
		return state, err
	}
	var last heartbeat.Run
	if len(runs) > 0 {
		last = runs[0]
	}
	saved, err := s.Runs.Conversations(c, heartbeat.ConversationQuery{AgentID: a.ID, IssueID: last.IssueID})
	if err != nil {
		return state, err
	}
	var session heartbeat.Conversation
	for _, v := range saved {
		if v.IssueID == last.IssueID {
			session = v
		}
	}
	account, err := s.loadMonthlyAccount(c, a.CompanyID, budget.AccountID(a.ID))
	total := account.Lifetime
	return runtimeState{
		AgentID: a.ID, CompanyID: a.CompanyID, AdapterType: a.AdapterType,
		SessionID: session.DisplayID, DisplayID: session.DisplayID, SessionParams: session.State,
		LastRunID: last.ID, LastRunStatus: last.Status, LastError: last.Error,
		Input: total.Input, CacheRead: total.CacheRead, Output: total.Output, Cost: total.Spend,
		CreatedAt: a.CreatedAt, UpdatedAt: cmp.Or(last.FinishedAt, a.CreatedAt),
	}, err
}
