package cli

import "strings"

// view prints records of one type, as a table or as JSON.
type view[T any] struct {
	// header names the cells of row.
	header string
	row    func(*session, T) []any
	// more, if not nil, prints what "get" shows below the row.
	more func(*session, T)
}

// printList prints records, which a query bounded by limit returned.
func (v view[T]) printList(s *session, records []record[T], limit int) {
	if s.printJSON(records) {
		return
	}
	rows := make([][]any, len(records))
	for i, r := range records {
		rows[i] = v.row(s, r.v)
	}
	s.printTable(v.header, rows)
	if limit > 0 && len(records) == limit {
		s.printNote("There may be more: --limit 0 lists all.")
	}
}

// show prints one record.
func (v view[T]) show(s *session, r record[T]) {
	if s.err != nil || s.printJSON(r) {
		return
	}
	var rows [][]any
	for i, cell := range v.row(s, r.v) {
		rows = append(rows, []any{strings.Split(v.header, ",")[i] + ":", cell})
	}
	s.printTable("", rows)
}

func (v view[T]) printDetail(s *session, r record[T]) {
	v.show(s, r)
	if s.err == nil && !s.json && v.more != nil {
		v.more(s, r.v)
	}
}
