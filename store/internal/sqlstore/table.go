package sqlstore

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
)

// paged is a query: a struct that embeds a core.Page.
type paged[K core.Key] interface{ Window() core.Page[K] }

// table implements [core.Table].
type table[K core.Key, T core.Row, Q paged[K]] struct {
	*tableInfo
	s *Store
	// filter translates a query. Nil selects every row.
	filter func(*filter, Q)

	scratch sync.Pool

	// owners caches CompanyOf, whose answer never changes.
	mu     sync.Mutex
	owners map[K]core.CompanyID
}

// maxOwners bounds each table's cache of owners.
const maxOwners = 1 << 14

// newTable adds a table. noun is what errors call one of its rows.
func newTable[K core.Key, T core.Row, Q paged[K]](s *Store, name, noun string, filter func(*filter, Q)) *table[K, T, Q] {
	info := newTableInfo(s.bun.Table(reflect.TypeFor[T]()), name, noun)
	s.all = append(s.all, info)
	return &table[K, T, Q]{tableInfo: info, s: s, filter: filter}
}

// defineTable is newTable for one that is used only through its interface.
func defineTable[K core.Key, T core.Row, Q paged[K]](s *Store, into *core.Table[K, T, Q], name, noun string, filter func(*filter, Q)) *tableInfo {
	t := newTable[K, T](s, name, noun, filter)
	*into = t
	return t.tableInfo
}

func (t *table[K, T, Q]) notFound(id K) error {
	return core.Errorf(core.ErrNotFound, "%s %v not found", t.noun, id)
}

func (t *table[K, T, Q]) Get(ctx context.Context, id K) (row T, err error) {
	rowCache, err := t.fetch(ctx, []K{id})
	if err != nil {
		return row, err
	}
	stored := rowCache.rows[rowKey{t.tableInfo, id}].row
	if stored == nil {
		return row, t.notFound(id)
	}
	return t.copyRow(stored), nil
}

func (t *table[K, T, Q]) GetMany(ctx context.Context, ids []K) (rows []T, err error) {
	rowCache, err := t.fetch(ctx, ids)
	if err != nil {
		return nil, err
	}
	for _, id := range ids {
		if stored := rowCache.rows[rowKey{t.tableInfo, id}].row; stored != nil {
			rows = append(slices.Grow(rows, len(ids)-len(rows)), t.copyRow(stored))
		}
	}
	return rows, nil
}

func (t *table[K, T, Q]) Preload(ctx context.Context, ids []K) error {
	_, err := t.fetch(ctx, ids)
	return err
}

// fetch returns a cache that has an entry for each of ids: the transaction's cache, if it has one.
func (t *table[K, T, Q]) fetch(ctx context.Context, ids []K) (rowCache *cache, err error) {
	sc := t.s.scope(ctx)
	rowCache = sc.cache()
	if rowCache == nil {
		rowCache, err = (&cache{}), sc.flush(t.tableInfo)
		if err != nil {
			return nil, err
		}
	}
	var missing []K
	want := func(id K) {
		if _, ok := rowCache.rows[rowKey{t.tableInfo, id}]; !ok && id != (K{}) {
			missing = append(missing, id)
			rowCache.set(rowKey{t.tableInfo, id}, entry{}) // if the read fails, so does the transaction
		}
	}
	for _, id := range ids {
		want(id)
	}
	if missing == nil {
		return rowCache, nil
	}
	for _, id := range rowCache.takePrefetchIDs(t.tableInfo) {
		want(id)
	}
	read, err := t.readRows(ctx, missing)
	for _, row := range read {
		if _, company := row.Key(); sc.company.IsZero() || company == sc.company {
			rowCache.set(t.newEntry(row))
		}
	}
	return rowCache, err
}

// copyRow returns a deep copy of a cached row.
func (t *table[K, T, Q]) copyRow(stored core.Row) (row T) {
	if t.deepCopy == nil {
		return *any(stored).(*T)
	}
	scratch, _ := t.scratch.Get().(*T) // reflection would move a variable to the heap
	if scratch == nil {
		scratch = new(T)
	}
	*scratch = *any(stored).(*T)
	t.deepCopy(reflect.ValueOf(scratch).Elem())
	row, *scratch = *scratch, row
	t.scratch.Put(scratch)
	return row
}

// readRows returns rows from the database, of whatever company.
func (t *table[K, T, Q]) readRows(ctx context.Context, ids []K) ([]T, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	statement := fmt.Appendf(nil, "SELECT %s FROM %s WHERE id IN (", t.columns, t.name)
	for _, id := range ids {
		statement = append(appendID(statement, id), ',')
	}
	statement[len(statement)-1] = ')'
	return query[T](ctx, t.s, string(statement))
}

func (t *table[K, T, Q]) newEntry(row T) (rowKey, entry) {
	stored := any(&row).(core.Row)
	id, _ := stored.Key()
	e := entry{row: stored, size: int(t.model.Type.Size())}
	if t.copyAndMeasure != nil {
		e.size += t.copyAndMeasure(reflect.ValueOf(stored).Elem())
	}
	return rowKey{t.tableInfo, id}, e
}

func (t *table[K, T, Q]) CompanyOf(ctx context.Context, id K) (company core.CompanyID, err error) {
	t.mu.Lock()
	company, ok := t.owners[id]
	t.mu.Unlock()
	if ok {
		return company, nil
	}
	sc := t.s.scope(ctx)
	if rowCache := sc.cache(); rowCache != nil && rowCache.rows[rowKey{t.tableInfo, id}].row != nil {
		return sc.company, nil
	}
	if err := sc.flush(t.tableInfo); err != nil {
		return company, err
	}
	rows, err := t.readRows(ctx, []K{id})
	if len(rows) == 0 {
		return company, cmp.Or(err, t.notFound(id))
	}
	_, company = rows[0].Key()
	t.cacheOwner(id, company, true)
	return company, nil
}

// cacheOwner caches a row's company, in a table on which CompanyOf has been called.
func (t *table[K, T, Q]) cacheOwner(id K, company core.CompanyID, asked bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.owners == nil && !asked {
		return
	}
	if t.owners == nil || len(t.owners) >= maxOwners {
		t.owners = map[K]core.CompanyID{}
	}
	t.owners[id] = company
}

func (t *table[K, T, Q]) Put(ctx context.Context, row T) {
	sc := t.s.mustWriteScope(ctx)
	id, company := row.Key()
	if company != sc.company {
		panic(fmt.Sprintf("sqlstore: a %s of company %q in a transaction of %q", t.noun, company, sc.company))
	}
	key, e := t.newEntry(row)
	sc.session.write(company, key, e)
	t.cacheOwner(id, company, false)
}

func (t *table[K, T, Q]) Delete(ctx context.Context, id K) {
	sc := t.s.mustWriteScope(ctx)
	rows, _ := t.GetMany(ctx, []K{id}) // if it fails, so does the transaction
	for _, row := range rows {
		if _, company := row.Key(); company == sc.company {
			sc.session.write(company, rowKey{t.tableInfo, id}, entry{})
		}
	}
}

// buildFilter returns the filter for q, and the tables whose writes it must see.
func (t *table[K, T, Q]) buildFilter(sc scope, q Q) (*filter, []*tableInfo) {
	f := t.s.newFilter(sc)
	if t.filter != nil {
		t.filter(f, q)
	}
	if f.joins {
		return f, t.s.all
	}
	return f, []*tableInfo{t.tableInfo}
}

func (t *table[K, T, Q]) List(ctx context.Context, q Q) ([]T, error) {
	sc, page := t.s.scope(ctx), q.Window()
	f, reads := t.buildFilter(sc, q)
	if page.After != (K{}) {
		if err := t.seek(ctx, f, page.After); err != nil {
			return nil, err
		}
	}
	if err := sc.flush(reads...); err != nil {
		return nil, err
	}
	rows, err := t.queryPage(ctx, f, page)
	if rowCache := sc.cache(); rowCache != nil && f.columnOverrides == nil {
		for _, row := range rows {
			rowCache.set(t.newEntry(row))
		}
	}
	return rows, err
}

func (t *table[K, T, Q]) queryPage(ctx context.Context, f *filter, page core.Page[K]) ([]T, error) {
	if len(f.indexedPredicates) > 0 && !f.unordered && !f.companyID().IsZero() {
		return planAndQuery[T](ctx, f, t.tableInfo, page.Size())
	}
	statement := fmt.Sprintf("SELECT %s FROM %s t WHERE %s ORDER BY %s%s OFFSET %d",
		t.columnsWith(f.columnOverrides), t.name, f.where(), f.orderBy(), f.limit(page.Size()), f.offset)
	if page.MaxBytes > 0 {
		return t.queryBounded(ctx, statement, page)
	}
	return query[T](ctx, t.s, statement)
}

// seek restricts f to the rows that sort after the row with the id after.
func (t *table[K, T, Q]) seek(ctx context.Context, f *filter, after K) error {
	if len(f.order) == 1 && f.order[0] == "id" {
		f.addCursor(string(appendID(nil, after)))
		return nil
	}
	row, ok, err := kernel.Find(ctx, core.Table[K, T, Q](t), after)
	if err != nil {
		return err
	}
	if _, company := row.Key(); !ok || !f.company.IsZero() && company != f.company {
		return core.Invalid("afterId", "names no %s", t.noun)
	}
	values := make([]string, len(f.order))
	for i, term := range f.order {
		values[i] = string(t.model.FieldMap[strings.TrimSuffix(term, " DESC")].AppendValue(t.s.gen, nil, reflect.ValueOf(row)))
	}
	f.addCursor(values...)
	return nil
}

func (t *table[K, T, Q]) DeleteAll(ctx context.Context, q Q) error {
	sc := t.s.mustWriteScope(ctx)
	f, reads := t.buildFilter(sc, q)
	if sc.company.IsZero() {
		f.and("company_id IS NULL") // only a company's lock lets its rows be written
	}
	defer sc.session.invalidateCaches()
	return sc.session.flush(fmt.Sprintf("DELETE FROM %s AS t WHERE %s", t.name, f.where()), reads...)
}
