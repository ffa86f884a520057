package writepaths_test

import (
	"context"
	"runtime"
	"testing"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/internal/testutil/writepaths"
)

// countingStore records the most audit entries that one transaction has appended.
type countingStore struct {
	paperclip.Store
	entryCount, maxEntryCount int
}

func (s *countingStore) Update(ctx context.Context, company core.CompanyID, fn func(context.Context) error) error {
	if !s.InTx(ctx) {
		s.entryCount = 0
	}
	return s.Store.Update(ctx, company, fn)
}

func (s *countingStore) Append(ctx context.Context, e core.Event) core.Event {
	s.entryCount++
	s.maxEntryCount = max(s.maxEntryCount, s.entryCount)
	return s.Store.Append(ctx, e)
}

type cost struct{ allocationCount, maxEntryCount int }

// measureCost counts the allocations of the whole process, so tests here must not run in parallel.
func measureCost(t *testing.T, path writepaths.Path, n int) cost {
	store := &countingStore{Store: testenv.Open(t, "memory")}
	call := path.Prepare(writepaths.NewFixture(t, store), n)
	store.maxEntryCount = 0
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	err := call()
	runtime.ReadMemStats(&after)
	testenv.Check(t, err)
	return cost{int(after.Mallocs - before.Mallocs), store.maxEntryCount}
}

func TestLargeWritesGrowLinearlyInShortTransactions(t *testing.T) {
	// An item has at most four audit entries: its change, a comment, and a run that is queued and one that is dropped.
	const maxEntryCount = 4*kernel.BatchSize + 10
	for _, path := range writepaths.Linear() {
		t.Run(path.Name, func(t *testing.T) {
			small, large := measureCost(t, path, 90), measureCost(t, path, 900)
			if large.allocationCount > 15*small.allocationCount {
				t.Errorf("%d allocations at n=900 and %d at n=90, expected at most 15 times as many", large.allocationCount, small.allocationCount)
			}
			if large.maxEntryCount > maxEntryCount {
				t.Errorf("one transaction has %d audit entries, expected at most %d", large.maxEntryCount, maxEntryCount)
			}
		})
	}
}

func TestSmallWritesIgnoreTheSizeOfTheCompany(t *testing.T) {
	for _, path := range writepaths.Constant() {
		t.Run(path.Name, func(t *testing.T) {
			small, large := measureCost(t, path, 30), measureCost(t, path, 300)
			if large.allocationCount > 2*small.allocationCount {
				t.Errorf("%d allocations at n=300 and %d at n=30, expected at most twice as many", large.allocationCount, small.allocationCount)
			}
		})
	}
}
