package sqlstore

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/uptrace/bun"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/sliceutil"
)

// filter builds the WHERE and ORDER BY of a query on a table called t. Conditions
// are constant text; values come only through their ? placeholders.
type filter struct {
	s *Store
	// company is the company that the query requests, and scope the one that the transaction may read.
	company, scope core.CompanyID
	conditions     []byte
	// checks and indexedPredicates are the conditions that must not determine the index.
	checks            []string
	indexedPredicates []indexedPredicate
	// unordered means that the conditions select few rows, so no index should be used for the order.
	unordered bool
	// hasIndexPredicate means that a condition has a more selective index than the company's.
	hasIndexPredicate bool
	// joins means that a condition reads another table.
	joins      bool
	order      []string
	descending bool
	offset     int
	// columnOverrides replaces some columns with expressions.
	columnOverrides map[string]string
}

func (s *Store) newFilter(sc scope) *filter {
	return &filter{s: s, scope: sc.company, order: []string{"id"}}
}

// and adds a condition.
func (f *filter) and(condition string, args ...any) {
	f.conditions = f.s.gen.AppendQuery(append(f.conditions, " AND "...), condition, args...)
}

// addIfSet adds a condition with one value unless value is zero, and reports whether it did.
func addIfSet[V comparable](f *filter, condition string, value V) bool {
	var zero V
	if value == zero {
		return false
	}
	f.and(condition, value)
	return true
}

// addIndexPredicate is addIfSet for a condition whose index the query should use.
func addIndexPredicate[V comparable](f *filter, condition string, value V) {
	f.hasIndexPredicate = addIfSet(f, condition, value) || f.hasIndexPredicate
}

// addFallbackIndexPredicate is addIndexPredicate, but its index is used only if no earlier condition chose
// one.
func addFallbackIndexPredicate[V comparable](f *filter, condition string, value V) {
	if f.hasIndexPredicate {
		condition = withoutIndex(condition)
	}
	addIndexPredicate(f, condition, value)
}

// addOneOf restricts column to values, unless values is empty.
func addOneOf[V any](f *filter, column string, values []V) {
	if len(values) > 0 {
		f.and(column+" IN (?)", bun.List(values))
	}
}

// addListContains requires column, a JSON list of ids, to contain id, unless id is zero.
func addListContains[T any](f *filter, column string, id core.ID[T]) {
	if !id.IsZero() {
		f.and(column+" LIKE ?", "%"+id.String()+"%")
	}
}

// setOrder orders by columns that together are unique: all descending, or those with the suffix DESC.
func (f *filter) setOrder(descending bool, columns ...string) {
	f.order, f.descending = columns, descending
}

// addCursor restricts the query to the rows that sort after values.
func (f *filter) addCursor(values ...string) {
	greater, lesser := make([]string, len(values)), make([]string, len(values))
	for i, term := range f.order {
		column, descending := strings.CutSuffix(term, " DESC")
		greater[i], lesser[i] = column, values[i]
		if descending || f.descending {
			greater[i], lesser[i] = values[i], column
		}
	}
	f.conditions = append(f.conditions, " AND ("+strings.Join(greater, ",")+") > ("+strings.Join(lesser, ",")+")"...)
}

// addCheck adds a condition for which no index should be used.
func (f *filter) addCheck(condition string, args ...any) {
	f.checks = append(f.checks, f.s.gen.FormatQuery(condition, args...))
}

// withoutIndex rewrites condition so that no planner uses an index for it.
func withoutIndex(condition string) string { return "(" + condition + ") IS TRUE" }

func (f *filter) where() string {
	if len(f.checks)+len(f.indexedPredicates) == 0 {
		return f.indexPredicate()
	}
	return f.indexPredicate() + " AND " + f.residualPredicate()
}

// indexPredicate returns the conditions that determine the index, and residualPredicate the others.
func (f *filter) indexPredicate() string {
	condition := "company_id = ?"
	if f.hasIndexPredicate {
		condition = withoutIndex(condition)
	}
	all := slices.Clip(f.conditions)
	for _, company := range sliceutil.Distinct([]core.CompanyID{f.company, f.scope}) {
		if !company.IsZero() {
			all = f.s.gen.AppendQuery(append(all, " AND "...), condition, company)
		}
	}
	if len(all) == 0 {
		return "TRUE"
	}
	return string(all[len(" AND "):])
}

func (f *filter) residualPredicate() string {
	all := make([]string, 0, len(f.indexedPredicates)+len(f.checks))
	for _, s := range f.indexedPredicates {
		all = append(all, s.check)
	}
	// Unlike withoutIndex, this also keeps Postgres from estimating that almost no row matches.
	return "CASE WHEN " + cmp.Or(strings.Join(append(all, f.checks...), " AND "), "TRUE") + " THEN TRUE ELSE FALSE END"
}

// limit returns a LIMIT clause. For an ordered scan of a company's rows, n is hidden from the planner: if its
// statistics estimated fewer rows than a page, it would read and sort all of them.
func (f *filter) limit(n int) string {
	if f.hasIndexPredicate || f.unordered {
		return fmt.Sprintf(" LIMIT %d", n)
	}
	return fmt.Sprintf(" LIMIT (SELECT %d)", n)
}

func (f *filter) orderBy() string {
	order := f.order
	if f.unordered {
		order = append([]string{"COALESCE(" + order[0] + "," + order[0] + ")"}, order[1:]...)
	}
	if f.descending {
		return strings.Join(order, " DESC,") + " DESC"
	}
	return strings.Join(order, ",")
}
