// Package paging reads lists of large rows in bounded memory.
package paging

import (
	"errors"

	"github.com/paperclip/paperclip/core"
)

// MaxBytes is the [core.Page.MaxBytes] of the reads that serve a request.
const MaxBytes = 8 << 20

// ReadPrefix returns the rows of a page, or as many of the first as fit in [MaxBytes]. truncated
// says that the page has more.
func ReadPrefix[K core.Key, T any](page core.Page[K], list func(core.Page[K]) ([]T, error)) (rows []T, truncated bool, err error) {
	page.MaxBytes = MaxBytes
	rows, err = list(page)
	tooLarge, truncated := errors.AsType[*core.PageSizeError](err)
	if truncated {
		rows, err = list(core.Page[K]{After: page.After, Limit: tooLarge.Fitting})
	}
	return rows, truncated, err
}
