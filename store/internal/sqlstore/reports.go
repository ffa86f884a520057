package sqlstore

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/company/approval"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
)

// queryFlushed is query for a statement that must see all of the transaction's writes.
func queryFlushed[T any](ctx context.Context, s *Store, statement string) ([]T, error) {
	if err := s.scope(ctx).flush(s.all...); err != nil {
		return nil, err
	}
	return query[T](ctx, s, statement)
}

// countBy counts the rows that a statement groups under the name "bucket".
func countBy[K ~string](ctx context.Context, s *Store, statement string, args ...any) (map[K]int, error) {
	rows, err := queryFlushed[bucket](ctx, s, s.gen.FormatQuery(statement+" GROUP BY 1", args...))
	counts := map[K]int{}
	for _, r := range rows {
		counts[K(r.Bucket)] = r.N
	}
	return counts, err
}

type bucket struct {
	Bucket string
	N      int
}

// CountAgents implements [agent.Store].
func (s *Store) CountAgents(ctx context.Context, company core.CompanyID) (map[agent.Status]int, error) {
	return countBy[agent.Status](ctx, s, "SELECT status AS bucket, COUNT(*) AS n FROM "+prefix+"agents WHERE company_id = ?", company)
}

// CountApprovals implements [approval.Store].
func (s *Store) CountApprovals(ctx context.Context, company core.CompanyID) (map[approval.Type]int, error) {
	return countBy[approval.Type](ctx, s, "SELECT type AS bucket, COUNT(*) AS n FROM "+prefix+"approvals WHERE company_id = ? AND status = ?", company, approval.Pending)
}

// Agenda implements [heartbeat.Store].
func (s *Store) Agenda(ctx context.Context, now time.Time) (a heartbeat.DueWork, err error) {
	type row struct {
		ID    core.CompanyID
		DueAt time.Time
		Kind  string
	}
	const due = `SELECT company_id AS id, MIN(due_at) AS due_at, '%[1]s' AS kind FROM %[2]s%[1]s WHERE due_at <= ?0 GROUP BY company_id
		UNION ALL SELECT NULL, MIN(due_at), 'next' FROM %[2]s%[1]s WHERE due_at > ?0 UNION ALL `
	rows, err := queryFlushed[row](ctx, s, s.gen.FormatQuery(fmt.Sprintf(due, "agent_states", prefix)+fmt.Sprintf(due, "alarms", prefix)+
		"SELECT node_id, NULL, 'node' FROM "+prefix+"runs WHERE finished_at IS NULL AND node_id IS NOT NULL GROUP BY node_id ORDER BY due_at", now))
	for _, r := range rows {
		switch r.Kind {
		case "next":
			a.Next = cmp.Or(a.Next, r.DueAt)
		case "node":
			a.Nodes = append(a.Nodes, heartbeat.NodeID(r.ID))
		case "alarms":
			a.CompaniesWithDueTasks = append(a.CompaniesWithDueTasks, r.ID)
		default:
			a.Ready = append(a.Ready, r.ID)
		}
	}
	return a, err
}

// CountLiveRuns implements [heartbeat.Store]. It reads only the index of live runs.
func (s *Store) CountLiveRuns(ctx context.Context) (map[heartbeat.Status]int64, error) {
	type row struct {
		Status heartbeat.Status
		Runs   int64
	}
	rows, err := queryFlushed[row](ctx, s, "SELECT status, COUNT(*) AS runs FROM "+prefix+"runs WHERE finished_at IS NULL GROUP BY status")
	counts := map[heartbeat.Status]int64{}
	for _, r := range rows {
		counts[r.Status] = r.Runs
	}
	return counts, err
}
