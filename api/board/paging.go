package board

import (
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/paging"
)

// pageSize is the length of a list's page.
const pageSize = 50

// pager is a list's cursor in the URL. The template "pager" shows it.
type pager struct {
	// Param is the parameter that holds the last row of the page before.
	Param string
	// Next is its value for the next page, or empty on the last.
	Next string
}

// list is one page of rows.
type list[T any] struct {
	Rows []T
	pager
}

// readPage reads the page of a list that a parameter names. A page of large rows has fewer than size.
func readPage[K core.Key, T core.Row](rc *requestContext, param string, size int, read func(core.Page[K]) ([]T, error)) (list[T], error) {
	rows, truncated, err := paging.ReadPrefix(requestedPage[K](rc, param, size), read)
	l := newList(rows, param, size)
	if truncated && len(rows) > 0 {
		last, _ := rows[len(rows)-1].Key()
		l.Next = core.ID[T](last).String()
	}
	return l, err
}

// requestedPage returns the page that a parameter names, with room for one row more than size.
func requestedPage[K core.Key](rc *requestContext, param string, size int) core.Page[K] {
	after, _ := core.ParseID[K](rc.r.URL.Query().Get(param)) // a malformed one means the first page
	return core.Page[K]{After: after, Limit: size + 1}
}

// newList returns the list for the rows of a requestedPage.
func newList[T core.Row](rows []T, param string, size int) list[T] {
	l := list[T]{Rows: rows, Param: param}
	if len(rows) > size {
		last, _ := rows[size-1].Key()
		l.Rows, l.Next = rows[:size], core.ID[T](last).String()
	}
	return l
}
