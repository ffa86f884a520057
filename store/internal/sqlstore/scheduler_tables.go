package sqlstore

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/internal/sliceutil"
)

// schedulerTables are the tables of the runs and agents that wait for the scheduler.
type schedulerTables struct {
	runs   *table[core.RunID, heartbeat.Run, heartbeat.Query]
	states *table[core.AgentID, heartbeat.State, heartbeat.StateQuery]
}

var pendingStatuses = []heartbeat.Status{heartbeat.Queued, heartbeat.ScheduledRetry}

func (queue *schedulerTables) define(s *Store) {
	queue.runs = newTable[core.RunID, heartbeat.Run](s, "runs", "run", filterRuns)
	queue.runs.isPending = func(row core.Row) bool { return row.(*heartbeat.Run).Status.Pending() }
	queue.runs.isFinal = func(row core.Row) bool { return !queue.runs.isPending(row) }
	queue.states = newTable[core.AgentID, heartbeat.State](s, "agent_states", "agent", filterStates)
	queue.states.isPending = func(row core.Row) bool { return !row.(*heartbeat.State).DueAt.IsZero() }
	queue.states.pinned = true
}

func (queue *schedulerTables) Runs() core.Table[core.RunID, heartbeat.Run, heartbeat.Query] {
	return queue.runs
}

func (queue *schedulerTables) States() core.Table[core.AgentID, heartbeat.State, heartbeat.StateQuery] {
	return queue.states
}

// DueAgents implements [heartbeat.Store].
func (s *Store) DueAgents(ctx context.Context, by time.Time, limit int) ([]core.AgentID, error) {
	due := func(by time.Time, limit int) heartbeat.StateQuery {
		return heartbeat.StateQuery{DueBy: by, Limit: limit}
	}
	if err := s.states.loadPendingIndex(ctx, due(maxTime, pendingLoadLimit)); err != nil {
		return nil, err
	}
	states, err := s.states.listPending(ctx, func(st *heartbeat.State) bool { return !st.DueAt.After(by) }, func() ([]core.AgentID, error) {
		return collectIDs[core.AgentID](s.states.List(ctx, due(by, limit)))
	})
	slices.SortFunc(states, func(a, b *heartbeat.State) int {
		return cmp.Or(a.DueAt.Compare(b.DueAt), bytes.Compare(a.ID[:], b.ID[:]))
	})
	return collectIDs[core.AgentID](states[:min(limit, len(states))], err)
}

// PendingRuns implements [heartbeat.Store].
func (s *Store) PendingRuns(ctx context.Context, issues []core.IssueID) ([]core.RunID, error) {
	if len(issues) == 0 {
		return nil, nil
	}
	requested := make(map[core.IssueID]bool, len(issues))
	for _, id := range issues {
		requested[id] = true
	}
	runs, err := s.runs.listPending(ctx, func(r *heartbeat.Run) bool { return requested[r.IssueID] }, func() ([]core.RunID, error) {
		return collectIDs[core.RunID](kernel.ListAll(ctx, s.Runs(), func(p core.Page[core.RunID]) heartbeat.Query {
			return heartbeat.Query{Page: p, Issues: issues, Statuses: pendingStatuses}
		}))
	})
	slices.SortFunc(runs, func(a, b *heartbeat.Run) int { return bytes.Compare(b.ID[:], a.ID[:]) })
	return collectIDs[core.RunID](runs, err)
}

// DueRuns implements [heartbeat.Store].
func (s *Store) DueRuns(ctx context.Context, q heartbeat.DueQuery) ([]heartbeat.Run, error) {
	if len(q.Agents) == 0 {
		return nil, nil
	}
	if err := s.runs.loadPendingIndex(ctx, heartbeat.Query{Statuses: pendingStatuses, Limit: pendingLoadLimit}); err != nil {
		return nil, err
	}
	remaining := make(map[core.AgentID]int, len(q.Agents))
	for _, id := range q.Agents {
		remaining[id] = q.Each
	}
	isDue := func(r *heartbeat.Run) bool {
		return remaining[r.AgentID] > 0 && !r.DueAt.IsZero() && !r.DueAt.After(q.By)
	}
	runs, err := s.runs.listPending(ctx, isDue, func() ([]core.RunID, error) { return s.queryDueRunIDs(ctx, q) })
	slices.SortFunc(runs, func(a, b *heartbeat.Run) int {
		return cmp.Or(cmp.Compare(b.Priority, a.Priority), bytes.Compare(a.ID[:], b.ID[:]))
	})
	runs = slices.DeleteFunc(runs, func(r *heartbeat.Run) bool {
		remaining[r.AgentID]--
		return remaining[r.AgentID] < 0
	})
	return sliceutil.Map(runs, func(r *heartbeat.Run) heartbeat.Run { return s.runs.copyRow(r) }), err
}

// queryDueRunIDs selects only ids, because the transaction has often cached the rows.
func (s *Store) queryDueRunIDs(ctx context.Context, q heartbeat.DueQuery) ([]core.RunID, error) {
	if err := s.scope(ctx).flush(s.runs.tableInfo); err != nil {
		return nil, err
	}
	agents := []byte("VALUES ")
	for _, id := range q.Agents {
		agents = fmt.Appendf(agents, "(CAST('%v' AS %s)),", id, s.db.Types.ID)
	}
	first := s.gen.FormatQuery("SELECT r.id FROM "+prefix+"runs r WHERE r.agent_id = a.column1 AND r.due_at <= ? ORDER BY r.priority DESC, r.id LIMIT ?", q.By, q.Each)
	return query[core.RunID](ctx, s, fmt.Sprintf("SELECT t.id FROM (%s) a CROSS JOIN %sruns t WHERE t.id %s",
		agents[:len(agents)-1], prefix, fmt.Sprintf(s.db.InSubquery, first)))
}

func collectIDs[K core.Key, T core.Row](rows []T, err error) ([]K, error) {
	return sliceutil.Map(rows, func(row T) K {
		id, _ := row.Key()
		return id
	}), err
}
