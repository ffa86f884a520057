package sqlstore

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/paperclip/paperclip/core"
)

// auditRow is an event as a row.
type auditRow struct{ core.Event }

func (r auditRow) Key() ([16]byte, core.CompanyID) { return r.ID, r.CompanyID }

// Append implements [core.Store].
func (s *Store) Append(ctx context.Context, e core.Event) core.Event {
	sc := s.mustWriteScope(ctx)
	head := sc.session.heads[sc.company]
	head.seq++
	e.CompanyID, e.Seq = sc.company, head.seq
	key := rowKey{table: s.activity}
	binary.BigEndian.PutUint64(key.id[:], uint64(len(sc.session.journal))) // no entry replaces another
	sc.session.appendToJournal(&write{rowKey: key, row: &auditRow{e}, company: sc.company})
	return e
}

// Events implements [core.Store].
func (s *Store) Events(ctx context.Context, q core.EventQuery) ([]core.Event, error) {
	f := s.newFilter(s.scope(ctx))
	f.company = q.CompanyID
	if q.CompanyID.IsZero() {
		f.and("company_id IS NULL")
	}
	addIndexPredicate(f, "agent_id = ?", q.AgentID)
	addIndexPredicate(f, "entity_id = ?", q.EntityID)
	addIfSet(f, "entity_type = ?", q.EntityType)
	if q.EntityType != "" && !f.hasIndexPredicate && !slices.Contains([]string{"issue", "heartbeat_run", "cost_event"}, q.EntityType) {
		f.and("entity_type NOT IN ('issue', 'heartbeat_run', 'cost_event')") // for the index of the rarer types
	}
	f.setOrder(!q.Oldest, "seq")
	if q.After > 0 {
		f.addCursor(fmt.Sprint(q.After))
	}
	return query[core.Event](ctx, s, fmt.Sprintf("SELECT %s FROM %s WHERE %s ORDER BY %s%s",
		s.activity.columns, s.activity.name, f.where(), f.orderBy(), f.limit(core.Page[core.CompanyID]{Limit: q.Limit}.Size())))
}

// Heads implements [core.Store].
func (s *Store) Heads(ctx context.Context) (map[core.CompanyID]int64, error) {
	type row struct {
		CompanyID core.CompanyID
		Seq       int64
	}
	rows, err := query[row](ctx, s, "SELECT company_id, seq FROM "+prefix+"heads WHERE seq > 0")
	heads := make(map[core.CompanyID]int64, len(rows))
	for _, r := range rows {
		heads[r.CompanyID] = r.Seq
	}
	return heads, err
}
