package heartbeat_test

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/budget"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/testutil/pgtest"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	pt "github.com/paperclip/paperclip/papercliptest"
	"github.com/paperclip/paperclip/store/postgres"
)

// faultyStore is a node's connection to its store, which a test can break.
type faultyStore struct {
	paperclip.Store
	// down fails every write and every scan.
	down atomic.Bool
	// unheard is asked at the end of each transaction whether it commits without the node's
	// hearing of it.
	unheard atomic.Pointer[func(context.Context) bool]
}

type hooksKey struct{}

func (l *faultyStore) Update(ctx context.Context, company core.CompanyID, fn func(context.Context) error) error {
	if l.InTx(ctx) {
		return l.Store.Update(ctx, company, fn)
	}
	if l.down.Load() {
		return core.ErrUnavailable
	}
	lost := new(bool)
	err := l.Store.Update(context.WithValue(ctx, hooksKey{}, lost), company, func(ctx context.Context) error {
		err := fn(ctx)
		if ask := l.unheard.Load(); ask != nil && err == nil {
			*lost = (*ask)(ctx)
		}
		return err
	})
	if *lost {
		return core.ErrUnavailable
	}
	return err
}

func (l *faultyStore) AfterCommit(ctx context.Context, f func()) {
	l.Store.AfterCommit(ctx, func() {
		if !*ctx.Value(hooksKey{}).(*bool) {
			f()
		}
	})
}

func (l *faultyStore) Agenda(ctx context.Context, now time.Time) (heartbeat.DueWork, error) {
	if l.down.Load() {
		return heartbeat.DueWork{}, core.ErrUnavailable
	}
	return l.Store.Agenda(ctx, now)
}

// testNode is a node on a faultyStore.
type testNode struct {
	*pt.Kit
	link *faultyStore
}

func startNode(t *testing.T, db paperclip.Store, c paperclip.Config) testNode {
	l := &faultyStore{Store: db}
	c.Store = l
	return testNode{pt.New(t, &c), l}
}

// forEachFaultyStore runs a test on a lone node with one slot, for each store.
func forEachFaultyStore(t *testing.T, test func(*testing.T, testNode)) {
	for _, name := range testenv.Stores() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, startNode(t, testenv.Open(t, name), paperclip.Config{MaxRuns: 1}))
		})
	}
}

// listOutcomes returns the status, and the error code if there is one, of each run of an agent that started.
func (m testNode) listOutcomes(a agent.Agent) (all []string) {
	for _, r := range m.RunsOf(a) {
		switch {
		case r.StartedAt.IsZero():
		case r.ErrorCode == "":
			all = append(all, string(r.Status))
		default:
			all = append(all, string(r.Status)+" "+string(r.ErrorCode))
		}
	}
	return all
}

func (m testNode) totalSpend(t *testing.T) core.Money {
	return testenv.Must(m.Budgets.Spent(m.Ctx, budget.Query{CompanyID: m.Company.ID}))(t).Spend
}

// cluster is two nodes with a store and a data directory each, on one Postgres and one
// clock. They work for a's company, and have two slots each.
type cluster struct {
	t    *testing.T
	a, b testNode
}

func newCluster(t *testing.T) cluster {
	t.Parallel()
	url := pgtest.URL(t)
	var stores [2]*postgres.Store
	var errs [2]error
	var opening sync.WaitGroup
	for i := range stores {
		opening.Go(func() { stores[i], errs[i] = postgres.Open(t.Context(), url) })
	}
	opening.Wait()
	testenv.Check(t, errors.Join(errs[:]...))
	t.Cleanup(func() { testenv.Check(t, errors.Join(stores[0].Close(), stores[1].Close())) })
	a := startNode(t, stores[0], paperclip.Config{MaxRuns: 2})
	return cluster{t, a, startNode(t, stores[1], paperclip.Config{MaxRuns: 2, Clock: a.Clock})}
}

func (c cluster) hire(d agent.Draft, script pt.Script) agent.Agent {
	hired := c.a.HireDraft(d, script)
	c.b.Script(hired.ID, script)
	return hired
}

// settle returns once neither node gives the other anything more to do.
func (c cluster) settle() {
	head := func() int64 {
		return testenv.Must(c.a.Activity.List(c.a.Ctx, core.EventQuery{CompanyID: c.a.Company.ID, Limit: 1}))(c.t)[0].Seq
	}
	for before := int64(0); before != head(); {
		before = head()
		c.a.Settle()
		c.b.Settle()
	}
}

// advance lets time pass a second at a time.
func (c cluster) advance(d time.Duration) {
	for c.settle(); d > 0; c.settle() {
		c.a.Clock.Advance(time.Second)
		d -= time.Second
	}
}

// startOnA has node a start a run that rests until it is stopped. On b, the agent finishes.
func (c cluster) startOnA() (agent.Agent, *pt.Turn) {
	turns := make(chan *pt.Turn, 1)
	hired := c.hire(agent.Draft{Name: "CTO"}, pt.Finish("By b."))
	c.a.Script(hired.ID, func(turn *pt.Turn) error {
		turns <- turn
		return pt.Hang()(turn)
	})
	c.b.Interrupt()
	c.a.Assign(hired, "Work")
	c.a.Settle()
	c.b.Restart()
	c.settle()
	return hired, <-turns
}
