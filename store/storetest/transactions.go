package storetest

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/issue"
	"github.com/paperclip/paperclip/store"
)

func testIsolation(t *testing.T, s store.Store) {
	ours, theirs := []issue.Label{{Name: "ours"}}, []issue.Label{{Name: "theirs"}}
	seedRows(t, s, s.Labels(), newCompany(), ours)
	seedRows(t, s, s.Labels(), newCompany(), theirs)
	mustCommit(t, s, ours[0].CompanyID, func(ctx context.Context) {
		_, err := s.Labels().Get(ctx, theirs[0].ID)
		assertErrorIs(t, "Get of another company's row", err, core.ErrNotFound)
		listed, err := s.Labels().List(ctx, issue.LabelQuery{})
		requireNoError(t, err)
		assertEqual(t, "List", listed, ours)
		listed, err = s.Labels().List(ctx, issue.LabelQuery{CompanyID: theirs[0].CompanyID})
		requireNoError(t, err)
		assertEqual(t, "rows listed of another company", len(listed), 0)
		owner, err := s.Labels().CompanyOf(ctx, theirs[0].ID)
		requireNoError(t, err)
		assertEqual(t, "CompanyOf", owner, theirs[0].CompanyID)
		_, err = s.Labels().CompanyOf(ctx, core.NewID[issue.LabelID]())
		assertErrorIs(t, "CompanyOf an unknown row", err, core.ErrNotFound)
		s.Labels().Delete(ctx, theirs[0].ID)
		requireNoError(t, s.Labels().DeleteAll(ctx, issue.LabelQuery{}))
	})
	mustCommit(t, s, core.CompanyID{}, func(instance context.Context) {
		s.Labels().Delete(instance, theirs[0].ID)
		requireNoError(t, s.Labels().DeleteAll(instance, issue.LabelQuery{}))
		listed, err := s.Labels().List(instance, issue.LabelQuery{})
		requireNoError(t, err)
		assertEqual(t, "what the instance reads and cannot delete", listed, theirs)
	})
}

func testRollback(t *testing.T, s store.Store) {
	company, hooks := newCompany(), 0
	label := issue.Label{Record: newRecord[issue.LabelID](company)}
	write := func(ctx context.Context) {
		assertEqual(t, "InTx inside", s.InTx(ctx), true)
		s.Labels().Put(ctx, label)
		s.Append(ctx, core.Event{})
		s.AfterCommit(ctx, func() { hooks++ })
		_, err := s.Labels().List(ctx, issue.LabelQuery{})
		requireNoError(t, err)
		assertEqual(t, "hooks before the commit", hooks, 0)
	}
	assertErrorIs(t, "Update", s.Update(t.Context(), company, func(ctx context.Context) error {
		write(ctx)
		return errRejected
	}), errRejected)
	func() {
		defer func() { assertEqual(t, "the panic", recover(), any(errRejected)) }()
		mustCommit(t, s, company, func(ctx context.Context) {
			write(ctx)
			panic(errRejected)
		})
	}()
	_, err := s.Labels().Get(t.Context(), label.ID)
	assertErrorIs(t, "Get after a rollback", err, core.ErrNotFound)

	mustCommit(t, s, company, write)
	assertEqual(t, "hooks", hooks, 1)
	assertEqual(t, "events", listSequences(t, s, core.EventQuery{CompanyID: company}), []int64{1})
	assertEqual(t, "InTx outside", s.InTx(t.Context()), false)
}

func testCancelled(t *testing.T, s store.Store) {
	company := newCompany()
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	never := func(context.Context) error { return errRejected }
	assertErrorIs(t, "Update", s.Update(ended, company, never), context.Canceled)
	_, err := s.Labels().List(ended, issue.LabelQuery{})
	assertErrorIs(t, "List", err, context.Canceled)

	mustCommit(t, s, company, func(context.Context) {
		waiting, cancel := context.WithCancel(t.Context())
		result := make(chan error)
		go func() { result <- s.Update(waiting, company, never) }()
		cancel()
		assertErrorIs(t, "an Update that waits for the lock", <-result, context.Canceled)
	})

	// Whichever way a write that is cancelled midway goes, Update says so.
	label := issue.Label{Record: newRecord[issue.LabelID](company)}
	midway, cancel := context.WithCancel(t.Context())
	defer cancel()
	outcome := s.Update(midway, company, func(ctx context.Context) error {
		s.Labels().Put(ctx, label)
		cancel()
		return nil
	})
	_, stored, err := kernel.Find(t.Context(), s.Labels(), label.ID)
	requireNoError(t, err)
	assertEqual(t, "stored", stored, outcome == nil)
}

// testExclusion has writers count in one row, while every third of them fails.
func testExclusion(t *testing.T, s store.Store) {
	const writers, rounds, commits = 8, 9, 8 * 6
	counters := []issue.Comment{{}}
	company := newCompany()
	seedRows(t, s, s.Comments(), company, counters)
	var inside, hooks atomic.Int64
	var group sync.WaitGroup
	for range writers {
		group.Go(func() {
			for round := range rounds {
				var want error
				if round%3 == 0 {
					want = errRejected
				}
				assertErrorIs(t, "Update", s.Update(t.Context(), company, func(ctx context.Context) error {
					assertEqual(t, "writers at once", inside.Add(1), 1)
					defer inside.Add(-1)
					c, err := s.Comments().Get(ctx, counters[0].ID)
					if err != nil {
						return err
					}
					c.Number++
					s.Comments().Put(ctx, c)
					s.AfterCommit(ctx, func() { hooks.Add(1) })
					assertEqual(t, "Seq", s.Append(ctx, core.Event{}).Seq, int64(c.Number))
					return want
				}), want)
			}
		})
	}
	group.Wait()
	c, err := s.Comments().Get(t.Context(), counters[0].ID)
	requireNoError(t, err)
	assertEqual(t, "the count", c.Number, commits)
	assertEqual(t, "hooks", hooks.Load(), commits)
	logged := listSequences(t, s, core.EventQuery{CompanyID: company})
	assertEqual(t, "events and the last Seq", [2]int64{int64(len(logged)), logged[0]}, [2]int64{commits, commits})
}

// testLongTransactions writes enough in nested Updates that a store may send some of it early.
// Every third of them fails, and then the whole transaction does.
func testLongTransactions(t *testing.T, s store.Store) {
	const steps, rows = 9, 100
	company, comments := newCompany(), make([]issue.Comment, rows)
	seedRows(t, s, s.Comments(), company, comments)
	for _, outcome := range []error{nil, errRejected} {
		assertErrorIs(t, "Update", s.Update(t.Context(), company, func(ctx context.Context) error {
			for step := range steps {
				want := map[bool]error{true: errRejected}[step%3 == 1]
				assertErrorIs(t, "a nested Update", s.Update(ctx, company, func(ctx context.Context) error {
					for _, c := range comments {
						c, err := s.Comments().Get(ctx, c.ID)
						requireNoError(t, err)
						c.Number++
						s.Comments().Put(ctx, c)
						s.Append(ctx, core.Event{})
					}
					return want
				}), want)
			}
			return outcome
		}), outcome)
		stored, err := s.Comments().List(t.Context(), issue.CommentQuery{})
		requireNoError(t, err)
		assertEqual(t, "rows", len(stored), rows)
		for _, c := range stored {
			assertEqual(t, "a row's count", c.Number, 6)
		}
		logged := listSequences(t, s, core.EventQuery{CompanyID: company})
		assertEqual(t, "events and the last Seq", [2]int64{int64(len(logged)), logged[0]}, [2]int64{6 * rows, 6 * rows})
	}
}
