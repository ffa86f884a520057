package sqlstore

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/uptrace/bun"

	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/core"
)

const (
	// purgeRowCount is about how many rows one call of Purge deletes, and purgeScanCount how many it scans.
	purgeRowCount  = 500
	purgeScanCount = 20_000
	// largeRowWeight is how many ordinary rows a row of an uncached table counts as.
	largeRowWeight = 10
)

var (
	// purgedLast are the tables that the purge itself needs, and the rollups, whose ids are unique only within a
	// company.
	purgedLast = []string{"companies", "members", "alarms", "batches", "cost_sums"}
	// purgedByCompany are the large tables that have an index on company_id. The others are scanned by id.
	purgedByCompany = []string{"issues", "runs", "costs"}
)

func isListed(names []string, t *tableInfo) bool {
	return slices.Contains(names, strings.TrimPrefix(t.name, prefix))
}

// Purge implements company.Store.
func (s *Store) Purge(ctx context.Context, cursor company.PurgeCursor) (next company.PurgeCursor, done bool, err error) {
	sc := s.mustWriteScope(ctx)
	defer sc.session.invalidateCaches()
	if err := sc.flush(s.all...); err != nil {
		return cursor, false, err
	}
	first := max(slices.IndexFunc(s.all, func(t *tableInfo) bool { return t.name == cursor.Table }), 0)
	capacity := purgeRowCount
	for _, t := range s.all[first:] {
		if isListed(purgedLast, t) {
			continue
		}
		if t.name != cursor.Table {
			cursor = company.PurgeCursor{Table: t.name}
		}
		weight := 1
		if t.uncached {
			weight = largeRowWeight
		}
		ids, last, err := s.findPurgeRows(ctx, t, cursor.After, max(capacity/weight, 1))
		if err == nil && len(ids) > 0 {
			err = sc.session.flush(s.gen.FormatQuery("DELETE FROM "+t.name+" WHERE id IN (?) AND "+withoutIndex("company_id = ?"), bun.List(ids), sc.company))
		}
		if err != nil || !last.IsZero() {
			return company.PurgeCursor{Table: t.name, After: last}, false, err
		}
		capacity -= len(ids) * weight
	}
	var statements []byte
	for _, name := range purgedLast {
		statements = s.gen.AppendQuery(statements, "DELETE FROM "+prefix+name+" WHERE company_id = ?;\n", sc.company)
	}
	return cursor, true, sc.session.flush(string(statements))
}

type rowID = core.ID[company.PurgeCursor]

// findPurgeRows returns up to limit of the company's rows in t that follow after. last is where to continue, or zero at the end of t.
func (s *Store) findPurgeRows(ctx context.Context, t *tableInfo, after rowID, limit int) (ids []rowID, last rowID, err error) {
	condition := s.gen.FormatQuery("company_id = ?", s.scope(ctx).company)
	if !isListed(purgedByCompany, t) {
		window := "id > " + string(appendID(nil, after))
		ends, err := query[rowID](ctx, s, fmt.Sprintf("SELECT id FROM %s WHERE %s ORDER BY id LIMIT 1 OFFSET %d", t.name, window, purgeScanCount))
		if err != nil {
			return nil, last, err
		}
		if len(ends) > 0 {
			last = ends[0]
			window += " AND id <= " + string(appendID(nil, last))
		}
		condition += " AND " + window + " ORDER BY id"
	}
	ids, err = query[rowID](ctx, s, fmt.Sprintf("SELECT id FROM %s WHERE %s LIMIT %d", t.name, condition, limit))
	if len(ids) == limit {
		last = ids[limit-1]
	}
	return ids, last, err
}
