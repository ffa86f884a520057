package sqlstore

import (
	"context"
	"database/sql"
	"reflect"

	"github.com/paperclip/paperclip/core"
)

// queryBounded is query for a page with MaxBytes set. It stops reading at the first row that exceeds the
// limit.
func (t *table[K, T, Q]) queryBounded(ctx context.Context, statement string, page core.Page[K]) (rows []T, err error) {
	var exceeded bool
	err = t.s.read(ctx, statement, func(ctx context.Context, result *sql.Rows) error {
		defer result.Close()
		rows, exceeded = nil, false
		for size := 0; !exceeded && result.Next(); {
			rows = append(rows, *new(T))
			row := &rows[len(rows)-1]
			if err := t.s.bun.ScanRow(ctx, result, row); err != nil {
				return err
			}
			if t.copyAndMeasure != nil {
				size += t.copyAndMeasure(reflect.ValueOf(row).Elem())
			}
			exceeded = size > page.MaxBytes && len(rows) > 1
		}
		return result.Err()
	})
	if err != nil {
		return nil, err
	}
	if exceeded {
		tooLarge := &core.PageSizeError{Limit: page.Size(), Fitting: len(rows) - 1, MaxBytes: page.MaxBytes}
		return nil, core.Detailed(core.ErrRule, tooLarge).WithCode("page_too_large")
	}
	return rows, nil
}
