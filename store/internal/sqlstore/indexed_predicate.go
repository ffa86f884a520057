package sqlstore

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/uptrace/bun"

	"github.com/paperclip/paperclip/core"
)

// indexedPredicate is a condition whose index does not provide the query's order. If many rows match, a page
// is filled fastest by scanning the order's index; if few do, by sorting them. Neither database can estimate
// which applies, so [planAndQuery] measures it.
type indexedPredicate struct {
	// check tests one row, and lookup finds the rows through the index. A predicate on the full-text index has
	// no lookup, and even the first rows of its source are slow if it has many.
	check, lookup string
	// source selects one value for each row in the index: without a lookup, its id.
	source string
	// exact means that those rows need no check. Without a lookup, check then reads only the id.
	exact bool
	// passed counts the rows of a sample that passed check.
	passed int
}

const (
	// firstWindow is the minimum number of rows that an ordered scan reads.
	firstWindow = 128
	// sampleSize is the number of rows that rank the predicates, and maxCandidates the number of predicates that
	// may drive the query.
	sampleSize    = 32
	maxCandidates = 3
)

// addIndexed adds a condition on the columns of an index of table.
func (f *filter) addIndexed(table, condition string, args ...any) {
	condition = f.s.gen.FormatQuery(condition, args...)
	f.indexedPredicates = append(f.indexedPredicates, indexedPredicate{check: condition, lookup: condition, source: "SELECT 1 FROM " + prefix + table + " t WHERE " + condition, exact: true})
}

// addCompanyIndexed is addIndexed for an index that starts with company_id.
func (f *filter) addCompanyIndexed(table, condition string, args ...any) {
	condition = f.s.gen.FormatQuery(condition, args...)
	f.addIndexed(table, "company_id = ?0 AND ?1", f.companyID(), bun.Safe(condition))
	f.indexedPredicates[len(f.indexedPredicates)-1].check = condition
}

// addIndexedByID adds a condition that only the rows whose ids source selects can meet.
func (f *filter) addIndexedByID(source, check string, exact bool) {
	f.indexedPredicates, f.joins = append(f.indexedPredicates, indexedPredicate{check: check, source: source, exact: exact}), true
}

// companyID returns the company that the query is restricted to, if any.
func (f *filter) companyID() core.CompanyID { return cmp.Or(f.company, f.scope) }

// planAndQuery reads a page of a query that has indexed predicates. It scans a window of the order. If that
// does not fill the page, it sorts the rows of a predicate that matches fewer rows than the scan still needs,
// or else scans a larger window. It thus reads a small multiple of the rows of the better plan.
func planAndQuery[T any](ctx context.Context, f *filter, t *tableInfo, size int) ([]T, error) {
	need, page := size+f.offset, fmt.Sprintf(" LIMIT %d OFFSET %d", size, f.offset)
	from := " FROM " + t.name + " t WHERE "
	orderedScan := from + f.indexPredicate() + " ORDER BY " + f.orderBy()
	for window, ranked := max(2*need, firstWindow), len(f.indexedPredicates) == 1; ; ranked = true {
		rows, err := query[T](ctx, f.s, fmt.Sprintf("SELECT %s FROM (SELECT *%s%s) t WHERE %s ORDER BY %s%s",
			t.columnsWith(f.columnOverrides), orderedScan, f.limit(window), f.residualPredicate(), f.orderBy(), page))
		if err != nil || len(rows) == size {
			return rows, err
		}
		if n, err := f.countRows(ctx, "SELECT 1"+orderedScan, window+1); err != nil || n <= window {
			return rows, err // the window covered every row
		}
		if !ranked {
			if err := f.sortBySelectivity(ctx, orderedScan); err != nil {
				return nil, err
			}
		}
		found := len(rows)
		if found > 0 {
			found += f.offset
		}
		estimatedRows := min(window*need/max(found, 1), 32*window)
		best, err := f.findMostSelective(ctx, estimatedRows, window)
		if err != nil {
			return nil, err
		}
		if best < 0 {
			window = 2 * estimatedRows
			continue
		}
		f.unordered = true
		lookup := f.takeLookup(best)
		return query[T](ctx, f.s, "SELECT "+t.columnsWith(f.columnOverrides)+from+lookup+" AND "+withoutIndex(f.indexPredicate())+" AND "+f.residualPredicate()+" ORDER BY "+f.orderBy()+page)
	}
}

// takeLookup returns the condition that finds the rows of predicate i, and removes the predicates that become
// redundant.
func (f *filter) takeLookup(i int) string {
	driving := f.indexedPredicates[i]
	if driving.exact {
		f.indexedPredicates = slices.Delete(f.indexedPredicates, i, i+1)
	}
	if driving.lookup != "" {
		return driving.lookup
	}
	early := []string{"TRUE"} // the checks that need only an id spare the reading of most rows
	f.indexedPredicates = slices.DeleteFunc(f.indexedPredicates, func(s indexedPredicate) bool {
		byID := s.lookup == "" && s.exact
		if byID {
			early = append(early, s.check)
		}
		return byID
	})
	// The limit keeps them out of the index scan, where Postgres would cost them for every row that it expects.
	ids := fmt.Sprintf("SELECT id FROM (%s LIMIT %d) t WHERE %s", driving.source, math.MaxInt32, strings.Join(early, " AND "))
	return "id " + fmt.Sprintf(f.s.db.InSubquery, ids)
}

// countRows returns the number of rows that statement selects, up to limit.
func (f *filter) countRows(ctx context.Context, statement string, limit int) (int, error) {
	n, err := query[int](ctx, f.s, fmt.Sprintf("SELECT COUNT(*) FROM (%s LIMIT %d) counted", statement, limit))
	return cmp.Or(n...), err
}

// sortBySelectivity orders the predicates by how many rows of a sample pass them, fewest first.
func (f *filter) sortBySelectivity(ctx context.Context, orderedScan string) error {
	var cases strings.Builder
	for _, s := range f.indexedPredicates {
		cases.WriteString(" || CASE WHEN " + s.check + " THEN 'y' ELSE 'n' END")
	}
	sample, err := query[string](ctx, f.s, fmt.Sprintf("SELECT ''%s FROM (SELECT *%s LIMIT %d) t", cases.String(), orderedScan, sampleSize))
	for _, row := range sample {
		for i := range f.indexedPredicates {
			if row[i] == 'y' {
				f.indexedPredicates[i].passed++
			}
		}
	}
	slices.SortStableFunc(f.indexedPredicates, func(a, b indexedPredicate) int { return a.passed - b.passed })
	return err
}

// findMostSelective returns the index of the predicate with the fewest rows if they are fewer than limit, and
// otherwise -1. It stops at one that has fewer than enough.
func (f *filter) findMostSelective(ctx context.Context, limit, enough int) (best int, _ error) {
	best = -1
	for i := 0; i < min(len(f.indexedPredicates), maxCandidates) && (best < 0 || limit > enough); i++ {
		s := f.indexedPredicates[i]
		if best >= 0 && s.lookup == "" && s.passed > f.indexedPredicates[best].passed {
			continue
		}
		n, err := f.countRows(ctx, s.source, limit)
		if err != nil {
			return best, err
		}
		if n < limit {
			best, limit = i, n
		}
	}
	return best, nil
}
