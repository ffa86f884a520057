package heartbeat

import (
	"context"
	"time"

	"github.com/paperclip/paperclip/agent/skill"
	"github.com/paperclip/paperclip/budget"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat/workspace"
)

// Lease shows that a node is alive: while it has runs, it adds to Beats four times in
// Duration. Others take its runs over when they have watched Beats stay unchanged for
// Duration on their own clocks, so no two clocks are ever compared. Its ID is the node's.
type Lease struct {
	core.Record[NodeID]
	Beats int64
	// Duration is the holder's setting. It is zero if the holder's release did not store it.
	Duration time.Duration
}

// Store is what this package needs of a store.
type Store interface {
	core.Store
	budget.Store
	skill.Store
	workspace.Store
	Runs() core.Table[core.RunID, Run, Query]
	States() core.Table[core.AgentID, State, StateQuery]
	Conversations() core.Table[ConversationID, Conversation, ConversationQuery]
	RunEvents() core.Table[core.ID[Event], Event, EventQuery]
	LogBlocks() core.Table[core.ID[LogBlock], LogBlock, LogQuery]
	Days() core.Table[core.ID[Day], Day, core.Page[core.ID[Day]]]
	Pools() core.Table[PoolID, Pool, PoolQuery]
	Timers() core.Table[TimerID, Timer, TimerQuery]
	Watchlists() core.Table[core.CompanyID, Watchlist, core.Page[core.CompanyID]]
	Leases() core.Table[NodeID, Lease, core.Page[NodeID]]
	// DueAgents returns up to limit agents of the transaction's company whose State is due by a time, longest waiting first.
	DueAgents(ctx context.Context, by time.Time, limit int) ([]core.AgentID, error)
	// PendingRuns returns the runs that have yet to start on some issues, newest first.
	PendingRuns(ctx context.Context, issues []core.IssueID) ([]core.RunID, error)
	// DueRuns returns the pending runs that q selects, most urgent first and then oldest.
	DueRuns(ctx context.Context, q DueQuery) ([]Run, error)
	// Agenda says what the scheduler has to look at, in all companies.
	Agenda(ctx context.Context, now time.Time) (DueWork, error)
	// CountLiveRuns counts the runs that have not ended, in all companies.
	CountLiveRuns(ctx context.Context) (map[Status]int64, error)
}

// DueWork is what is due, and when more will be.
type DueWork struct {
	// Ready are the companies with a State whose DueAt has come, longest waiting first.
	Ready []core.CompanyID
	// CompaniesWithDueTasks are the companies with a scheduled task that is due.
	CompaniesWithDueTasks []core.CompanyID
	// Nodes are those that have a running run.
	Nodes []NodeID
	// Next is the earliest DueAt that is still to come, or zero.
	Next time.Time
}

// State is the scheduler's record of one agent. Its ID is the agent's.
type State struct {
	core.Record[core.AgentID]
	// Pending and Running count the agent's runs.
	Pending int `json:"pendingRuns"`
	Running int `json:"runningRuns"`
	// DueAt is when the agent may next have a run to start. It is zero while only
	// a change can give it one, so an agent that waits costs the scheduler nothing.
	DueAt time.Time `json:"-"`
	// CrowdedIn is the account in whose wait queue the agent is.
	CrowdedIn budget.AccountID `json:"-"`
	// SelfWakes counts the runs in a row, on no issue, that each asked for the next.
	SelfWakes  int        `json:"-"`
	LastRunID  core.RunID `json:"lastRunId"`
	LastStatus Status     `json:"lastRunStatus"`
}

// StateQuery selects states.
type StateQuery struct {
	core.Page[core.AgentID]
	// DueBy selects the states whose DueAt has come, longest waiting first.
	DueBy time.Time
	// Pending selects the agents that have a pending run.
	Pending bool
}

// Watchlist names the agents of a company that watch for events. Its ID is the company's.
type Watchlist struct {
	core.Record[core.CompanyID]
	Agents []core.AgentID
}
