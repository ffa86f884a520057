package sqlstore

import (
	"testing"

	"github.com/paperclip/paperclip/core"
)

func TestAFullCacheKeepsWhatIsInUse(t *testing.T) {
	company, table := core.NewID[core.CompanyID](), &tableInfo{}
	old, fresh, standing := rowKey{table, [16]byte{1}}, rowKey{table, [16]byte{2}}, rowKey{table: &tableInfo{pinned: true}}
	var s cachePool
	for _, keys := range [][]rowKey{{old, standing}, {fresh}} {
		c := s.take(company, 1)
		for _, key := range keys {
			c.set(key, entry{size: maxCompanyCache * 2 / 5})
		}
		s.put(company, c)
	}
	if c := s.take(company, 1); len(c.rows) != 2 || c.rows[old].size != 0 {
		t.Errorf("the cache has %d rows, want all but the old one", len(c.rows))
	}
}

// No call can tell what is cached, so this looks inside.
func TestOnlyUncachedTablesAreEvictedAfterATransaction(t *testing.T) {
	company, small, bulky := core.NewID[core.CompanyID](), rowKey{table: &tableInfo{}}, rowKey{table: &tableInfo{uncached: true}}
	var s cachePool
	c := s.take(company, 1)
	c.set(small, entry{size: 1})
	c.set(bulky, entry{size: 1})
	c.set(bulky, entry{size: 2 * maxCompanyCache})
	s.put(company, c)
	c = s.take(company, 1)
	if len(c.rows) != 1 || c.rows[small].size == 0 || c.size != 1+entryOverhead {
		t.Errorf("the cache has %d rows of %d bytes, want only the small one", len(c.rows), c.size)
	}
}
