package storetest

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/internal/sliceutil"
	"github.com/paperclip/paperclip/issue"
	"github.com/paperclip/paperclip/store"
)

func testDueRuns(t *testing.T, s store.Store) {
	a, b, other := core.NewID[core.AgentID](), core.NewID[core.AgentID](), core.NewID[core.AgentID]()
	lines := []heartbeat.Run{
		{AgentID: a, DueAt: timeAt(1), Priority: issue.Low}, {AgentID: b, DueAt: timeAt(2), Priority: issue.Low}, {AgentID: a, DueAt: timeAt(1), Priority: issue.Low},
		{AgentID: a, DueAt: timeAt(3), Priority: issue.High}, {AgentID: b, DueAt: timeAt(4), Priority: issue.High}, {AgentID: b}, {AgentID: other, DueAt: timeAt(1)},
	}
	for i := range lines {
		lines[i].Status = heartbeat.Queued
	}
	seedRows(t, s, s.Runs(), newCompany(), lines)
	due, err := s.DueRuns(t.Context(), heartbeat.DueQuery{Agents: []core.AgentID{a, b}, By: timeAt(3), Each: 2})
	requireNoError(t, err)
	assertEqual(t, "due runs", due, []heartbeat.Run{lines[3], lines[0], lines[1]})
}

// queueModel applies random writes like those of a scheduling batch, and tracks what the store must hold.
type queueModel struct {
	t       *testing.T
	s       store.Store
	company core.CompanyID
	random  *rand.Rand
	runs    map[core.RunID]heartbeat.Run
	states  map[core.AgentID]heartbeat.State
	issues  map[core.IssueID]issue.Issue
}

// testPendingQueues grows and shrinks the queues, over many commits and rollbacks.
func testPendingQueues(t *testing.T, s store.Store) {
	w := &queueModel{
		t, s, newCompany(), rand.New(rand.NewPCG(1, 0)),
		map[core.RunID]heartbeat.Run{}, map[core.AgentID]heartbeat.State{}, map[core.IssueID]issue.Issue{},
	}
	for i := 0; i < 90 && !t.Failed(); i++ {
		w.update(t.Context(), 0)
		switch i {
		case 20:
			w.fill(700, heartbeat.Queued)
		case 25:
			w.fill(700, heartbeat.Succeeded)
		}
		if i%10 == 9 {
			w.compare(t.Context())
		}
	}
}

func nthRecord[K core.Key](w *queueModel, n int) core.Record[K] {
	return modelRecord[K](modelKey{company: w.company, n: n})
}

func (w *queueModel) fill(n int, status heartbeat.Status) {
	mustCommit(w.t, w.s, w.company, func(ctx context.Context) {
		w.compare(ctx)
		for i := range n {
			w.putRun(ctx, i, status)
		}
		w.compare(ctx)
	})
}

func (w *queueModel) randomDueTime() time.Time {
	if n := w.random.IntN(4); n > 0 {
		return timeAt(n)
	}
	return time.Time{}
}

func (w *queueModel) putRun(ctx context.Context, n int, status heartbeat.Status) {
	r := heartbeat.Run{
		Record: nthRecord[core.RunID](w, n), AgentID: nthRecord[core.AgentID](w, n%3).ID, IssueID: nthRecord[core.IssueID](w, n%7).ID,
		Status: status, Priority: issue.Priority(1 + w.random.IntN(2)),
	}
	if status.Pending() {
		r.DueAt = w.randomDueTime()
	}
	w.runs[r.ID] = r
	w.s.Runs().Put(ctx, r)
}

// update is one Update of random steps, which fails one time in five.
func (w *queueModel) update(ctx context.Context, depth int) {
	var want error
	err := w.s.Update(ctx, w.company, func(ctx context.Context) error {
		runs, states, issues := maps.Clone(w.runs), maps.Clone(w.states), maps.Clone(w.issues)
		for range w.random.IntN(12) {
			w.step(ctx, depth)
		}
		if w.random.IntN(5) == 0 {
			w.runs, w.states, w.issues, want = runs, states, issues, errRejected
		}
		return want
	})
	assertErrorIs(w.t, "Update", err, want)
}

func (w *queueModel) step(ctx context.Context, depth int) {
	switch op, n := w.random.IntN(12), w.random.IntN(14); {
	case op < 3:
		w.putRun(ctx, n, []heartbeat.Status{heartbeat.Queued, heartbeat.ScheduledRetry, heartbeat.Running}[op])
	case op == 3:
		delete(w.runs, nthRecord[core.RunID](w, n).ID)
		w.s.Runs().Delete(ctx, nthRecord[core.RunID](w, n).ID)
	case op == 4:
		st := heartbeat.State{Record: nthRecord[core.AgentID](w, n%5), DueAt: w.randomDueTime()}
		w.states[st.ID] = st
		w.s.States().Put(ctx, st)
	case op < 8:
		is := issue.Issue{
			Record: nthRecord[core.IssueID](w, n%7), Identifier: fmt.Sprint("LINE-", n%7),
			Status: []issue.Status{issue.Todo, issue.Done}[op%2], Description: []string{"", "One.", "Two."}[w.random.IntN(3)],
		}
		w.issues[is.ID] = is
		w.s.Issues().Put(ctx, is)
	case op == 8:
		for range 50 { // enough for a store to send some of its writes early
			w.s.Append(ctx, core.Event{})
		}
	case op == 9:
		w.compare(ctx)
	case depth < 2:
		w.update(ctx, depth+1)
	}
}

func (w *queueModel) compare(ctx context.Context) {
	byID := func(a, b heartbeat.Run) int { return bytes.Compare(a.ID[:], b.ID[:]) }
	idOf := func(r heartbeat.Run) core.RunID { return r.ID }
	runs := slices.SortedFunc(maps.Values(w.runs), byID)

	on := []core.IssueID{nthRecord[core.IssueID](w, 0).ID, nthRecord[core.IssueID](w, 4).ID}
	pending := slices.DeleteFunc(slices.Clone(runs), func(r heartbeat.Run) bool { return !r.Status.Pending() || !slices.Contains(on, r.IssueID) })
	slices.Reverse(pending)
	gotPending, err := w.s.PendingRuns(ctx, on)
	requireNoError(w.t, err)
	assertEqual(w.t, "pending runs", fmt.Sprint(gotPending), fmt.Sprint(sliceutil.Map(pending, idOf)))

	q := heartbeat.DueQuery{Agents: []core.AgentID{nthRecord[core.AgentID](w, 0).ID, nthRecord[core.AgentID](w, 1).ID}, By: timeAt(2), Each: 2}
	slices.SortStableFunc(runs, func(a, b heartbeat.Run) int { return cmp.Compare(b.Priority, a.Priority) })
	due, taken := []core.RunID{}, map[core.AgentID]int{}
	for _, r := range runs {
		if slices.Contains(q.Agents, r.AgentID) && !r.DueAt.IsZero() && !r.DueAt.After(q.By) && taken[r.AgentID] < q.Each {
			due = append(due, r.ID)
			taken[r.AgentID]++
		}
	}
	gotDue, err := w.s.DueRuns(ctx, q)
	requireNoError(w.t, err)
	assertEqual(w.t, "due runs", sliceutil.Map(gotDue, idOf), due)

	states := slices.SortedFunc(maps.Values(w.states), func(a, b heartbeat.State) int {
		return cmp.Or(a.DueAt.Compare(b.DueAt), bytes.Compare(a.ID[:], b.ID[:]))
	})
	states = slices.DeleteFunc(states, func(st heartbeat.State) bool { return st.DueAt.IsZero() || st.DueAt.After(timeAt(2)) })
	agents, err := w.s.DueAgents(ctx, timeAt(2), 2)
	requireNoError(w.t, err)
	assertEqual(w.t, "due agents", fmt.Sprint(agents), fmt.Sprint(sliceutil.Map(states[:min(2, len(states))], func(st heartbeat.State) core.AgentID { return st.ID })))

	for n := range 7 {
		id := nthRecord[core.IssueID](w, n).ID
		is, _, err := kernel.Find(ctx, w.s.Issues(), id)
		requireNoError(w.t, err)
		assertEqual(w.t, "an issue", is, w.issues[id])
	}
}
