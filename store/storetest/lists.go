package storetest

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"testing"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/issue"
	"github.com/paperclip/paperclip/store"
)

// seedRows gives rows ids in their order, stores them in a company, and returns a function
// that checks a query against the indexes of the rows that it must select: outside and
// inside a transaction, whole and a page at a time.
func seedRows[K core.Key, T core.Row, Q any](t *testing.T, s store.Store, table core.Table[K, T, Q], company core.CompanyID, rows []T) func(Q, ...int) {
	t.Helper()
	index := map[[16]byte]int{}
	mustCommit(t, s, company, func(ctx context.Context) {
		for i := range rows {
			r := reflect.ValueOf(&rows[i]).Elem().FieldByName("Record").Addr().Interface().(*core.Record[K])
			r.CompanyID = company
			if r.ID == (K{}) {
				r.ID = core.NewID[K]()
			}
			if r.CreatedAt.IsZero() {
				r.CreatedAt = timeAt(0)
			}
			index[r.ID] = i
			table.Put(ctx, rows[i])
		}
	})
	read := func(ctx context.Context, q Q, limit int) (got []int) {
		page := reflect.ValueOf(&q).Elem().FieldByName("Page").Addr().Interface().(*core.Page[K])
		for page.Limit = limit; len(got) <= len(rows); {
			found, err := table.List(ctx, q)
			requireNoError(t, err)
			for _, row := range found {
				id, _ := row.Key()
				i, known := index[id]
				if !known {
					i = -1
				}
				got, page.After = append(got, i), K(id)
			}
			if len(found) != limit || limit == 0 {
				break
			}
		}
		return got
	}
	return func(q Q, want ...int) {
		t.Helper()
		what := fmt.Sprintf("%T", q)
		assertEqual(t, what, read(t.Context(), q, 0), want)
		assertEqual(t, what+" by pages", read(t.Context(), q, 1), want)
		var inside []int
		mustCommit(t, s, company, func(ctx context.Context) { inside = read(ctx, q, 2) })
		assertEqual(t, what+" in a transaction", inside, want)
	}
}

func testPageLimit(t *testing.T, s store.Store) {
	company, labels := newCompany(), make([]issue.Label, core.MaxPage+1)
	seedRows(t, s, s.Labels(), company, labels)
	for _, limit := range []int{0, core.MaxPage + 1} {
		page, err := s.Labels().List(t.Context(), issue.LabelQuery{CompanyID: company, Limit: limit})
		requireNoError(t, err)
		assertEqual(t, "rows in a page", len(page), core.MaxPage)
	}
	some, err := s.Labels().GetMany(t.Context(), []issue.LabelID{labels[2].ID, core.NewID[issue.LabelID](), {}, labels[0].ID})
	requireNoError(t, err)
	assertEqual(t, "GetMany", some, []issue.Label{labels[2], labels[0]})

	mustCommit(t, s, company, func(ctx context.Context) {
		requireNoError(t, s.Labels().DeleteAll(ctx, issue.LabelQuery{Page: core.Page[issue.LabelID]{Limit: 1, After: labels[5].ID}}))
	})
	left, err := s.Labels().List(t.Context(), issue.LabelQuery{CompanyID: company})
	requireNoError(t, err)
	assertEqual(t, "rows after DeleteAll", len(left), 0)
}

func listSequences(t *testing.T, s store.Store, q core.EventQuery) (out []int64) {
	t.Helper()
	events, err := s.Events(t.Context(), q)
	requireNoError(t, err)
	for _, e := range events {
		out = append(out, e.Seq)
	}
	return out
}

func testEvents(t *testing.T, s store.Store) {
	company, other := newCompany(), newCompany()
	var full core.Event
	new(filler).fill(reflect.ValueOf(&full).Elem())
	mustCommit(t, s, other, func(ctx context.Context) { s.Append(ctx, full) })
	mustCommit(t, s, company, func(ctx context.Context) {
		full = s.Append(ctx, full)
		s.Append(ctx, core.Event{EntityType: "issue", EntityID: "x"})
		s.Append(ctx, core.Event{EntityType: "issue", EntityID: "y", AgentID: full.AgentID})
	})
	mustCommit(t, s, newCompany(), func(context.Context) {})

	first, err := s.Events(t.Context(), core.EventQuery{CompanyID: company, Oldest: true, Limit: 1})
	requireNoError(t, err)
	assertEqual(t, "the first event", first, []core.Event{full})
	for q, want := range map[core.EventQuery][]int64{
		{}: {3, 2, 1}, {Oldest: true}: {1, 2, 3}, {After: 3, Limit: 1}: {2}, {After: 1, Oldest: true}: {2, 3},
		{EntityType: "issue"}: {3, 2}, {EntityID: "x"}: {2}, {EntityID: full.EntityID}: {1}, {AgentID: full.AgentID}: {3, 1},
	} {
		q.CompanyID = company
		if got := listSequences(t, s, q); !slices.Equal(got, want) {
			t.Errorf("%+v selects %v, want %v", q, got, want)
		}
	}
	heads, err := s.Heads(t.Context())
	requireNoError(t, err)
	assertEqual(t, "heads", heads, map[core.CompanyID]int64{company: 3, other: 1})
}
