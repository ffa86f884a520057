package kernel

import (
	"context"
	"errors"

	"github.com/paperclip/paperclip/core"
)

// NewRecord returns the Record of a row that tx is creating, with a new id.
func NewRecord[K core.Key](tx *Tx) core.Record[K] { return RecordWithID(tx, core.NewID[K]()) }

// RecordWithID is NewRecord for a row whose id is given.
func RecordWithID[K core.Key](tx *Tx, id K) core.Record[K] {
	return core.Record[K]{ID: id, CompanyID: tx.Company, CreatedAt: tx.Now, UpdatedAt: tx.Now}
}

// ListAll reads every page of a list; query returns the query for a page.
func ListAll[K core.Key, T core.Row, Q any](ctx context.Context, t core.Table[K, T, Q], query func(core.Page[K]) Q) ([]T, error) {
	var all []T
	var page core.Page[K]
	for {
		rows, err := t.List(ctx, query(page))
		all = append(all, rows...)
		if err != nil || len(rows) < core.MaxPage {
			return all, err
		}
		last, _ := rows[len(rows)-1].Key()
		page.After = K(last)
	}
}

// Find is Get for a row that may be absent. The zero id is always absent.
func Find[K core.Key, T core.Row, Q any](ctx context.Context, t core.Table[K, T, Q], id K) (row T, ok bool, err error) {
	if id == (K{}) {
		return row, false, nil
	}
	row, err = t.Get(ctx, id)
	if errors.Is(err, core.ErrNotFound) {
		return row, false, nil
	}
	return row, err == nil, err
}

// GetReferenced returns the row that an input field names, or the zero row for the
// zero id. An id that is unknown in tx's company is an ErrNotFound that names
// the field.
func GetReferenced[K core.Key, T core.Row, Q any](tx *Tx, t core.Table[K, T, Q], field string, id K) (T, error) {
	row, ok, err := Find(tx, t, id)
	if err == nil && !ok && id != (K{}) {
		err = core.Errorf(core.ErrNotFound, "%s: %v does not exist in this company", field, id)
	}
	return row, err
}
