package sqlstore

import (
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/paperclip/paperclip/core"
)

// Limits on the rows that stay cached between transactions, in bytes.
const (
	maxCompanyCache = 4 << 20
	maxCache        = 12 << 20
	// maxPrefetch is the maximum number of rows of one table that are prefetched.
	maxPrefetch = 64
	// entryOverhead is roughly what a map spends on an entry.
	entryOverhead = 96
)

// cache holds rows of one company. Every commit that writes gives the company's head a new version (the column
// "stamp"), so a cache whose version still matches when the lock is taken is valid, whatever other nodes
// exist.
type cache struct {
	version int64
	rows    map[rowKey]entry
	size    int
	// generation counts the transactions that have used the cache.
	generation int
	// uncached are the rows to evict when the transaction ends.
	uncached []rowKey
	// prefetchIDs holds the ids that an invalidated cache had, for tables of which it had few rows. They are
	// read together with the first cache miss.
	prefetchIDs    map[*tableInfo][][16]byte
	pendingIndexes map[*tableInfo]*pendingIndex
}

type rowKey struct {
	table *tableInfo
	id    [16]byte
}

// entry points to a row that no code outside the store references. A nil row does not exist.
type entry struct {
	row  core.Row
	size int
	// generation is the cache's generation when the row was last read from the database or written.
	generation int
}

func (c *cache) set(key rowKey, e entry) {
	if c.rows == nil {
		c.rows = map[rowKey]entry{}
	}
	e.size, e.generation = e.size+entryOverhead, c.generation
	c.size += e.size - c.rows[key].size
	c.rows[key] = e
	if key.table.uncached {
		c.uncached = append(c.uncached, key)
	}
}

func (c *cache) evict(key rowKey) {
	c.size -= c.rows[key].size
	delete(c.rows, key)
}

func (c *cache) clear() { c.rows, c.pendingIndexes, c.size = nil, nil, 0 }

// cachePool holds the caches of companies that no transaction has locked.
type cachePool struct {
	mu     sync.Mutex
	caches map[core.CompanyID]*cache
	size   int
}

// take removes and returns a company's cache if it has the given version, and otherwise an empty one.
func (s *cachePool) take(company core.CompanyID, cacheVersion int64) *cache {
	s.mu.Lock()
	defer s.mu.Unlock()
	old := s.remove(company)
	if old == nil {
		return &cache{version: cacheVersion}
	} else if old.version == cacheVersion {
		return old
	}
	c := &cache{version: cacheVersion, prefetchIDs: old.prefetchIDs}
	if c.prefetchIDs == nil {
		c.prefetchIDs = map[*tableInfo][][16]byte{}
	}
	for key := range old.rows {
		if ids := c.prefetchIDs[key.table]; key.table.pinned && len(ids) <= maxPrefetch && !slices.Contains(ids, key.id) {
			c.prefetchIDs[key.table] = append(ids, key.id)
		}
	}
	return c
}

// takePrefetchIDs removes and returns the ids of the rows of t that are likely to be requested.
func (c *cache) takePrefetchIDs(t *tableInfo) [][16]byte {
	ids := c.prefetchIDs[t]
	delete(c.prefetchIDs, t)
	if len(ids) > maxPrefetch {
		return nil
	}
	return ids
}

func (s *cachePool) remove(company core.CompanyID) *cache {
	c := s.caches[company]
	if c != nil {
		delete(s.caches, company)
		s.size -= c.size
	}
	return c
}

func (s *cachePool) put(company core.CompanyID, c *cache) {
	for _, key := range c.uncached {
		c.evict(key)
	}
	c.uncached = nil
	if c.size > maxCompanyCache {
		for key, e := range c.rows {
			if e.generation < c.generation && !key.table.pinned {
				c.evict(key)
			}
		}
	}
	c.generation++
	if c.size == 0 || c.size > maxCompanyCache {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.remove(company)
	for other := range s.caches {
		if s.size+c.size <= maxCache {
			break
		}
		s.remove(other)
	}
	if s.caches == nil {
		s.caches = map[core.CompanyID]*cache{}
	}
	s.caches[company], s.size = c, s.size+c.size
}

// deepCopier replaces the slices, maps and pointers in a value with copies, and returns the size in bytes of
// the data that it references.
type deepCopier func(reflect.Value) int

// newDeepCopier returns the deepCopier for t, or nil if values of t reference nothing. Strings count only if
// measure is set.
func newDeepCopier(t reflect.Type, measure bool) deepCopier {
	switch t.Kind() {
	case reflect.String:
		if measure {
			return reflect.Value.Len
		}
	case reflect.Struct:
		return newStructCopier(t, measure)
	case reflect.Slice, reflect.Map, reflect.Pointer:
		inner, elementSize := newDeepCopier(t.Elem(), measure), int(t.Elem().Size())
		return func(v reflect.Value) int {
			if v.IsNil() {
				return 0
			}
			return copyElements(v, inner, elementSize)
		}
	}
	return nil
}

func newStructCopier(t reflect.Type, measure bool) deepCopier {
	if t == reflect.TypeFor[time.Time]() {
		return nil
	}
	var indexes []int
	var fields []deepCopier
	for i := range t.NumField() {
		if d := newDeepCopier(t.Field(i).Type, measure); d != nil {
			indexes, fields = append(indexes, i), append(fields, d)
		}
	}
	if fields == nil {
		return nil
	}
	return func(v reflect.Value) (size int) {
		for i, d := range fields {
			size += d(v.Field(indexes[i]))
		}
		return size
	}
}

func copyElements(v reflect.Value, inner deepCopier, elementSize int) (size int) {
	own := func(elem reflect.Value) reflect.Value {
		p := reflect.New(elem.Type())
		p.Elem().Set(elem)
		if inner != nil {
			size += inner(p.Elem())
		}
		size += elementSize
		return p
	}
	switch v.Kind() {
	case reflect.Pointer:
		v.Set(own(v.Elem()))
	case reflect.Map:
		m := reflect.MakeMapWithSize(v.Type(), v.Len())
		for key, elem := range v.Seq2() {
			m.SetMapIndex(key, own(elem).Elem())
		}
		v.Set(m)
	default:
		list := reflect.MakeSlice(v.Type(), v.Len(), v.Len())
		size = reflect.Copy(list, v) * elementSize
		for i := 0; inner != nil && i < list.Len(); i++ {
			size += inner(list.Index(i))
		}
		v.Set(list)
	}
	return size
}
