package activity_test

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/company/activity"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/papercliptest"
)

// dispatcherFixture is a node with nothing but a dispatcher, on a store whose use it counts.
type dispatcherFixture struct {
	paperclip.Store
	*activity.Dispatcher
	t             testing.TB
	k             *kernel.Kernel
	clock         *papercliptest.Clock
	company       core.CompanyID
	reads, writes atomic.Int64

	mu  sync.Mutex
	got []string
}

func (p *dispatcherFixture) Events(ctx context.Context, q core.EventQuery) ([]core.Event, error) {
	p.reads.Add(1)
	return p.Store.Events(ctx, q)
}

func (p *dispatcherFixture) Update(ctx context.Context, c core.CompanyID, fn func(context.Context) error) error {
	p.writes.Add(1)
	return p.Store.Update(ctx, c, fn)
}

func forEachStore(t *testing.T, test func(*testing.T, *dispatcherFixture)) {
	for _, name := range testenv.Stores() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, newDispatcherFixture(t, name))
		})
	}
}

func newDispatcherFixture(t testing.TB, store string) *dispatcherFixture {
	return (&dispatcherFixture{t: t, Store: testenv.Open(t, store), clock: papercliptest.NewClock(time.Unix(2e9, 0)), company: core.NewID[core.CompanyID]()}).newPeer()
}

// newPeer returns another node, which is not started. Its kind "log" notes what it gets.
func (p *dispatcherFixture) newPeer() *dispatcherFixture {
	n := &dispatcherFixture{t: p.t, Store: p.Store, clock: p.clock, company: p.company}
	n.k = kernel.NewKernel(n, n.clock, slog.New(slog.DiscardHandler), time.Second)
	n.Dispatcher = activity.NewDispatcher(n.k, n)
	n.Handle("log", n.recordDelivery)
	p.t.Cleanup(n.Stop)
	return n
}

func (p *dispatcherFixture) recordDelivery(_ context.Context, delivery *activity.DeliveryAttempt) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.got = append(p.got, delivery.Event.Action)
	return nil
}

func (p *dispatcherFixture) runTransaction(fn func(*kernel.Tx) error) {
	p.t.Helper()
	testenv.Check(p.t, p.k.Update(core.WithActor(p.t.Context(), core.System()), p.company, kernel.AccessOwner, fn))
}

func (p *dispatcherFixture) subscribe(kind string, paused bool, actions ...string) {
	p.runTransaction(func(tx *kernel.Tx) error {
		return p.Subscribe(tx, kind, p.company, activity.EventFilter{Actions: actions, Paused: paused})
	})
}

func (p *dispatcherFixture) appendEvents(times int, actions ...string) {
	p.runTransaction(func(tx *kernel.Tx) error {
		for i := range times * len(actions) {
			tx.AppendAuditEvent(actions[i%len(actions)], kernel.Entity{Type: "test", ID: "1"}, nil)
		}
		return nil
	})
}

func (p *dispatcherFixture) waitIdle() { testenv.Must(p.WaitIdle(p.t.Context()))(p.t) }

// assertDelivered checks what has been delivered since the last check.
func (p *dispatcherFixture) assertDelivered(actions ...string) {
	p.t.Helper()
	p.waitIdle()
	testenv.AssertSliceEqual(p.t, "deliveries", p.got, actions...)
	p.got = nil
}

func TestASubscriberGetsWhatItAsksForInOrder(t *testing.T) {
	forEachStore(t, func(_ *testing.T, p *dispatcherFixture) {
		p.Start()
		p.appendEvents(1, "a.before")
		p.subscribe("log", false, "a.*", "b.one")
		p.appendEvents(1, "a.x", "ab.x", "b.one", "b.one_more", "a.y.z", "c.x")
		p.assertDelivered("a.x", "b.one", "a.y.z")
		p.appendEvents(1, "c.passed_over")
		p.assertDelivered()
		p.subscribe("log", true, "*")
		p.appendEvents(1, "c.held")
		p.assertDelivered()
		p.subscribe("log", false, "*")
		p.assertDelivered("c.held")
		p.runTransaction(func(tx *kernel.Tx) error { p.Unsubscribe(tx, "log", p.company); return nil })
		p.appendEvents(1, "c.after")
		p.assertDelivered()
	})
}

func TestEventsOutlastFailuresAndDowntime(t *testing.T) {
	forEachStore(t, func(t *testing.T, p *dispatcherFixture) {
		var ids []core.ID[core.Event]
		p.Handle("flaky", func(ctx context.Context, delivery *activity.DeliveryAttempt) error {
			ids = append(ids, delivery.Event.ID)
			if len(ids) <= 3 {
				return errors.New("crashed")
			}
			return p.recordDelivery(ctx, delivery)
		})
		p.Start()
		p.subscribe("flaky", false, "*")
		p.appendEvents(1, "a.first", "a.second")
		for i, wait := range []time.Duration{time.Second, 2 * time.Second, 4 * time.Second} {
			p.assertDelivered()
			p.clock.Advance(wait - time.Millisecond)
			p.assertDelivered()
			testenv.Equal(t, "attempts", len(ids), i+1)
			p.Stop()
			p.Start()
			p.assertDelivered()
			p.clock.Advance(time.Millisecond)
		}
		p.assertDelivered("a.first", "a.second")
		testenv.AssertSliceEqual(t, "ids", ids[:4], ids[0], ids[0], ids[0], ids[0])
		p.Stop()
		p.appendEvents(1500, "a.down")
		p.subscribe("flaky", false, "a.last")
		p.appendEvents(1, "a.last")
		p.Start()
		p.assertDelivered("a.last")
		testenv.Equal(t, "audit entries", testenv.Must(p.Heads(t.Context()))(t)[p.company], 1503)
	})
}

func TestOneNodeDeliversUntilItsLeaseEnds(t *testing.T) {
	forEachStore(t, func(_ *testing.T, a *dispatcherFixture) {
		b, began, release := a.newPeer(), make(chan struct{}), make(chan struct{})
		a.Handle("log", func(context.Context, *activity.DeliveryAttempt) error {
			close(began) // which panics if it is called again
			<-release
			return nil
		})
		a.subscribe("log", false, "*")
		a.appendEvents(1, "a.one", "a.two")
		a.Start()
		<-began
		b.Start()
		b.assertDelivered()
		b.clock.Advance(time.Minute)
		b.assertDelivered()
		b.clock.Advance(time.Minute)
		b.assertDelivered("a.one", "a.two")
		close(release)
		a.assertDelivered()
		b.assertDelivered()
	})
}

func TestHangingSubscriberDoesNotBlockOthers(t *testing.T) {
	p, hung, heard := newDispatcherFixture(t, "memory"), make(chan struct{}), make(chan struct{})
	p.Handle("hung", func(ctx context.Context, _ *activity.DeliveryAttempt) error {
		close(hung)
		<-ctx.Done()
		return ctx.Err()
	})
	p.Handle("quick", func(context.Context, *activity.DeliveryAttempt) error { close(heard); return nil })
	p.Start()
	p.subscribe("hung", false, "*")
	p.subscribe("quick", false, "a.two")
	p.appendEvents(1, "a.one")
	<-hung
	p.appendEvents(1, "a.two")
	<-heard
	p.Stop()
	next := p.newPeer() // which need not wait for the lease or a backoff
	next.Handle("hung", next.recordDelivery)
	next.Start()
	next.assertDelivered("a.one", "a.two")
}

func TestASubscriptionOfAnotherProcessIsFound(t *testing.T) {
	p := newDispatcherFixture(t, "memory")
	p.Start()
	p.assertDelivered()
	other := p.newPeer()
	other.subscribe("log", false, "*")
	other.appendEvents(1, "a.one")
	p.clock.Advance(time.Minute)
	p.assertDelivered("a.one")
	other.appendEvents(1, "a.two")
	p.clock.Advance(time.Second)
	p.assertDelivered("a.two")
}

func TestUnmatchedEntriesCostLittle(t *testing.T) {
	p := newDispatcherFixture(t, "memory")
	p.Start()
	commit := func(n int) (reads, writes int64) {
		reads, writes = p.reads.Load(), p.writes.Load()
		for range n {
			p.appendEvents(10, "a.noise")
			p.assertDelivered()
		}
		return p.reads.Load() - reads, p.writes.Load() - writes - int64(n)
	}
	reads, writes := commit(10)
	testenv.Equal(t, "reads and writes with no subscription", reads+writes, 0)
	p.subscribe("log", false, "b.*")
	_, writes = commit(100)
	testenv.Equal(t, "writes for 1,000 unwanted entries", writes, 2)
	reads = p.reads.Load()
	p.clock.Advance(time.Hour)
	p.assertDelivered()
	testenv.Equal(t, "reads of the log while idle", p.reads.Load(), reads)
}

func BenchmarkCourier(b *testing.B) {
	for _, store := range testenv.Stores() {
		b.Run(store, func(b *testing.B) {
			p := newDispatcherFixture(b, store)
			p.subscribe("log", false, "*")
			p.appendEvents(b.N, "a.x")
			b.ResetTimer()
			p.Start()
			p.waitIdle()
			testenv.Equal(b, "deliveries", len(p.got), b.N)
		})
	}
}
