package storetest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/issue"
	"github.com/paperclip/paperclip/store"
)

// modelKey is one of the few rows that random histories write, so that writes collide.
type modelKey struct {
	company core.CompanyID
	label   bool // or else a comment
	n       int
}

// modelState is what a store must hold.
type modelState struct {
	rows   map[modelKey]string
	events map[core.CompanyID]int64
	hooks  []int
}

func (w modelState) clone() modelState {
	return modelState{maps.Clone(w.rows), maps.Clone(w.events), slices.Clone(w.hooks)}
}

// history applies random operations to a store and to a modelState, and compares the two.
type history struct {
	t         *testing.T
	s         store.Store
	companies []core.CompanyID
	random    *rand.Rand
	modelState
	serial int

	mu     sync.Mutex
	called []int
}

const keyCount = 3

func newHistory(t *testing.T, s store.Store, seed uint64, companies int) *history {
	h := &history{t: t, s: s, random: rand.New(rand.NewPCG(seed, 0)), rows: map[modelKey]string{}, events: map[core.CompanyID]int64{}}
	for range companies {
		h.companies = append(h.companies, newCompany())
	}
	return h
}

func modelID[K core.Key](sl modelKey) K { return core.DeriveID[K](sl.company, fmt.Sprint(sl.n)) }

func modelRecord[K core.Key](sl modelKey) core.Record[K] {
	return core.Record[K]{ID: modelID[K](sl), CompanyID: sl.company}
}

// update is one Update of random steps, which fails one time in three.
func (h *history) update(ctx context.Context, company core.CompanyID, depth int) {
	var want error
	err := h.s.Update(ctx, company, func(ctx context.Context) error {
		before := h.clone()
		for range h.random.IntN(7) {
			h.step(ctx, company, depth)
		}
		if h.random.IntN(3) == 0 {
			h.modelState, want = before, errRejected
		}
		return want
	})
	assertErrorIs(h.t, "Update", err, want)
}

func (h *history) step(ctx context.Context, company core.CompanyID, depth int) {
	h.serial++
	sl, serial := modelKey{company, h.random.IntN(2) == 0, h.random.IntN(keyCount)}, h.serial
	switch op := h.random.IntN(13); {
	case op < 4:
		h.rows[sl] = fmt.Sprint(serial)
		if sl.label {
			h.s.Labels().Put(ctx, issue.Label{Record: modelRecord[issue.LabelID](sl), Name: h.rows[sl]})
		} else {
			h.s.Comments().Put(ctx, issue.Comment{Record: modelRecord[core.CommentID](sl), IssueID: core.IssueID(company), Body: h.rows[sl]})
		}
	case op == 4:
		delete(h.rows, sl)
		if sl.label {
			h.s.Labels().Delete(ctx, modelID[issue.LabelID](sl))
		} else {
			h.s.Comments().Delete(ctx, modelID[core.CommentID](sl))
		}
	case op == 5:
		maps.DeleteFunc(h.rows, func(other modelKey, _ string) bool { return other.company == company && other.label })
		assertErrorIs(h.t, "DeleteAll", h.s.Labels().DeleteAll(ctx, issue.LabelQuery{}), nil)
	case op == 6:
		h.compareRow(ctx, sl)
	case op < 9:
		h.compareList(ctx, company, sl.label)
	case op == 9:
		h.events[company]++
		assertEqual(h.t, "Seq", h.s.Append(ctx, core.Event{}).Seq, h.events[company])
		h.hooks = append(h.hooks, serial)
		h.s.AfterCommit(ctx, func() {
			h.mu.Lock()
			defer h.mu.Unlock()
			h.called = append(h.called, serial)
		})
	case depth < 3:
		h.update(ctx, h.companies[h.random.IntN(len(h.companies))], depth+1)
	}
}

func (h *history) compareRow(ctx context.Context, sl modelKey) {
	label, _, labelErr := kernel.Find(ctx, h.s.Labels(), modelID[issue.LabelID](sl))
	comment, _, commentErr := kernel.Find(ctx, h.s.Comments(), modelID[core.CommentID](sl))
	assertErrorIs(h.t, "Get", errors.Join(labelErr, commentErr), nil)
	assertEqual(h.t, "rows by id", [2]string{label.Name, comment.Body}, [2]string{h.rows[modelKey{sl.company, true, sl.n}], h.rows[modelKey{sl.company, false, sl.n}]})
}

func (h *history) compareList(ctx context.Context, company core.CompanyID, label bool) {
	var got, want []string
	if label {
		rows, err := h.s.Labels().List(ctx, issue.LabelQuery{CompanyID: company})
		assertErrorIs(h.t, "List", err, nil)
		for _, row := range rows {
			got = append(got, row.Name)
		}
	} else {
		rows, err := h.s.Comments().List(ctx, issue.CommentQuery{IssueID: core.IssueID(company)})
		assertErrorIs(h.t, "List", err, nil)
		for _, row := range rows {
			got = append(got, row.Body)
		}
	}
	for sl, value := range h.rows {
		if sl.company == company && sl.label == label {
			want = append(want, value)
		}
	}
	slices.Sort(got)
	slices.Sort(want)
	assertEqual(h.t, "listed rows", got, want)
}

// compare checks what has been committed.
func (h *history) compare(seed uint64) {
	for _, company := range h.companies {
		h.compareList(h.t.Context(), company, true)
		h.compareList(h.t.Context(), company, false)
		assertEqual(h.t, "events", int64(len(listSequences(h.t, h.s, core.EventQuery{CompanyID: company}))), h.events[company])
	}
	if !slices.Equal(h.called, h.hooks) {
		h.t.Errorf("hooks called: %v, want %v", h.called, h.hooks)
	}
	if h.t.Failed() {
		h.t.Fatalf("the seed was %d", seed)
	}
}

func testNestedUpdates(t *testing.T, s store.Store) {
	for seed := range uint64(12) {
		h := newHistory(t, s, seed, 3)
		for i := range 15 {
			h.update(t.Context(), h.companies[i%2], 0)
			h.compare(seed)
		}
	}
}

// testSharedCommits has callers queue for one company, whose lock guards the history.
func testSharedCommits(t *testing.T, s store.Store) {
	for seed := range uint64(6) {
		h := newHistory(t, s, seed, 1)
		var group sync.WaitGroup
		for range 8 {
			group.Go(func() {
				for range 5 {
					h.update(t.Context(), h.companies[0], 0)
				}
			})
		}
		group.Wait()
		h.compare(seed)
	}
}
