package sqlstore

import (
	"context"

	"github.com/paperclip/paperclip/core"
)

const (
	// A pending index is loaded if it has fewer than pendingLoadLimit rows, and maintained up to maxPendingIDs.
	pendingLoadLimit = 128
	maxPendingIDs    = 512
	// pendingReloadInterval is the number of commits after which an index that was too large is loaded again.
	pendingReloadInterval = 32
)

// pendingIndex holds the ids of all of a company's rows in one table that wait for the scheduler. It is part
// of the company's cache, and saves each scheduling batch the queries that would force a flush of its writes.
type pendingIndex struct {
	// ids is nil if there were too many.
	ids map[[16]byte]struct{}
	// generation is the cache's generation when the overflow was detected.
	generation int
}

// updatePendingIndex applies a write to the pending index of the row's table, if there is one.
func (c *cache) updatePendingIndex(key rowKey, row core.Row) {
	switch r := c.pendingIndexes[key.table]; {
	case r == nil || r.ids == nil:
	case row == nil || !key.table.isPending(row):
		delete(r.ids, key.id)
	case len(r.ids) < maxPendingIDs:
		r.ids[key.id] = struct{}{}
	default:
		*r = pendingIndex{generation: c.generation}
	}
}

// pendingIDs returns the ids in the pending index of t, or nil if it has none. c may be nil.
func (c *cache) pendingIDs(t *tableInfo) map[[16]byte]struct{} {
	if c == nil || c.pendingIndexes[t] == nil {
		return nil
	}
	return c.pendingIndexes[t].ids
}

// loadPendingIndex loads the table's pending index through q, which must select the pending rows. It skips a
// cache that has not yet survived a commit, because other nodes may be invalidating each one.
func (t *table[K, T, Q]) loadPendingIndex(ctx context.Context, q Q) error {
	rowCache := t.s.scope(ctx).cache()
	if rowCache == nil || rowCache.generation == 0 {
		return nil
	}
	if r := rowCache.pendingIndexes[t.tableInfo]; r != nil && (r.ids != nil || rowCache.generation < r.generation+pendingReloadInterval) {
		return nil
	}
	rows, err := t.List(ctx, q)
	r := &pendingIndex{generation: rowCache.generation}
	if err == nil && len(rows) < pendingLoadLimit {
		r.ids = map[[16]byte]struct{}{}
		for _, row := range rows {
			id, _ := row.Key()
			r.ids[id] = struct{}{}
		}
	}
	if rowCache.pendingIndexes == nil {
		rowCache.pendingIndexes = map[*tableInfo]*pendingIndex{}
	}
	rowCache.pendingIndexes[t.tableInfo] = r
	return err
}

// listPending returns, unordered, the pending rows that pick accepts. They belong to the cache and must not be
// modified. Without a pending index it gets the ids from search, which may return a superset.
func (t *table[K, T, Q]) listPending(ctx context.Context, pick func(*T) bool, search func() ([]K, error)) (rows []*T, err error) {
	var ids []K
	if indexed := t.s.scope(ctx).cache().pendingIDs(t.tableInfo); indexed != nil {
		ids = make([]K, 0, len(indexed))
		for id := range indexed {
			ids = append(ids, id)
		}
	} else {
		ids, err = search()
		if err != nil {
			return nil, err
		}
	}
	rowCache, err := t.fetch(ctx, ids)
	if err != nil {
		return nil, err
	}
	for _, id := range ids {
		if row := rowCache.rows[rowKey{t.tableInfo, id}].row; row != nil && t.isPending(row) && pick(any(row).(*T)) {
			rows = append(rows, any(row).(*T))
		}
	}
	return rows, nil
}
