package sqlstore

import "github.com/paperclip/paperclip/core"

type batchTables struct {
	batches core.Table[core.ID[core.Batch], core.Batch, core.BatchQuery]
}

func (t *batchTables) define(s *Store) {
	defineTable(s, &t.batches, "batches", "batch", func(f *filter, q core.BatchQuery) { addIfSet(f, "kind = ?", q.Kind) }).uncached = true
}

func (t *batchTables) Batches() core.Table[core.ID[core.Batch], core.Batch, core.BatchQuery] {
	return t.batches
}
