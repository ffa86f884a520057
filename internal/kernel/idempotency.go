package kernel

import "github.com/paperclip/paperclip/core"

// CreateIdempotent calls create unless key was used before in this company and scope, in
// which case it returns the row made then, and repeated is true. An empty key,
// or one whose row was deleted, always creates.
func CreateIdempotent[K core.Key, T core.Row, Q any](tx *Tx, t core.Table[K, T, Q], scope, key string, create func() (T, error)) (row T, repeated bool, err error) {
	if key == "" {
		row, err = create()
		return row, false, err
	}
	records := tx.kernel.store.Receipts()
	id := core.DeriveID[core.ID[core.IdempotencyRecord]](tx.Company, scope, key)
	earlier, _, err := Find(tx, records, id)
	if err != nil {
		return row, false, err
	}
	if row, repeated, err = Find(tx, t, K(earlier.Made)); repeated || err != nil {
		return row, repeated, err
	}
	if row, err = create(); err != nil {
		return row, false, err
	}
	createdID, _ := row.Key()
	records.Put(tx, core.IdempotencyRecord{Record: RecordWithID(tx, id), Made: createdID})
	return row, false, nil
}
