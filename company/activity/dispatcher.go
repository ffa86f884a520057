package activity

import (
	"context"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
)

// idlePollInterval is how often a node reads the subscriptions if it knows of none, or if no log has grown.
const idlePollInterval = time.Minute

// DispatcherStore is what a Dispatcher needs of a store.
type DispatcherStore interface {
	core.Store
	Subscriptions() core.Table[SubscriptionID, Subscription, core.Page[SubscriptionID]]
}

// Dispatcher delivers the audit log to durable subscribers: to each in order, at least once, and
// from one node at a time. Subscribers do not wait for each other.
type Dispatcher struct {
	k        *kernel.Kernel
	store    DispatcherStore
	handlers map[string]Handler
	attempts atomic.Int64

	mu   sync.Mutex
	node *node // nil unless started
}

// node is a started Dispatcher, whose mutex guards it. It has goroutines only while it has work.
type node struct {
	*Dispatcher
	ctx          context.Context
	cancel       func()
	unsubscribe  func()
	consumers    map[core.CompanyID]map[SubscriptionID]*consumer
	scanner      task
	runningCount int
	idle         chan struct{} // closed while busy is 0
	// latestSequences holds each audit log's latest Seq as of the last scan. Until one changes, or
	// until sequencesValidUntil, the scanner need not read the subscriptions. Only the scanner uses
	// them.
	latestSequences     map[core.CompanyID]int64
	sequencesValidUntil time.Time
}

// task is work that runs once at a time. It returns when it should run next, or the zero time.
type task struct {
	work           func() time.Time
	running, rerun bool
	stopTimer      func() bool // nil unless it waits for a time
}

// NewDispatcher returns the Dispatcher of an engine.
func NewDispatcher(k *kernel.Kernel, store DispatcherStore) *Dispatcher {
	return &Dispatcher{k: k, store: store, handlers: map[string]Handler{}}
}

// Handle sets the handler for a kind of subscriber, while the engine is assembled.
func (c *Dispatcher) Handle(kind string, h Handler) { c.handlers[kind] = h }

// Start begins to deliver.
func (c *Dispatcher) Start() {
	n := &node{Dispatcher: c, consumers: map[core.CompanyID]map[SubscriptionID]*consumer{}}
	n.ctx, n.cancel = context.WithCancel(core.WithActor(context.Background(), core.System()))
	n.scanner.work = n.scanSubscriptions
	n.unsubscribe = c.k.SubscribeChanges(func(company core.CompanyID) { c.withNode(func(n *node) { n.notifyChange(company) }) })
	c.mu.Lock()
	defer c.mu.Unlock()
	c.node = n
	n.startTask(&n.scanner)
}

// Stop interrupts deliveries, and returns when no goroutine is left.
func (c *Dispatcher) Stop() {
	c.mu.Lock()
	n := c.node
	c.node = nil
	if n == nil {
		c.mu.Unlock()
		return
	}
	n.cancel()
	n.scanner.cancelTimer()
	for _, consumers := range n.consumers {
		for _, f := range consumers {
			f.cancelTimer()
		}
	}
	idle := n.idle
	c.mu.Unlock()
	n.unsubscribe()
	<-idle
}

// WaitIdle returns once this node has no delivery that is due, with the number of
// attempts that it has made.
func (c *Dispatcher) WaitIdle(ctx context.Context) (attempts int64, err error) {
	var idle chan struct{}
	c.withNode(func(n *node) { idle = n.idle })
	if idle != nil {
		select {
		case <-idle:
		case <-ctx.Done():
			return 0, ctx.Err()
		}
	}
	return c.attempts.Load(), nil
}

// withNode calls f under the lock, if c is started.
func (c *Dispatcher) withNode(f func(*node)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.node != nil {
		f(c.node)
	}
}

func (t *task) cancelTimer() {
	if t.stopTimer != nil {
		t.stopTimer()
		t.stopTimer = nil
	}
}

// startTask has a task start now, or again if it is running.
func (n *node) startTask(t *task) {
	t.rerun = true
	if t.running || n.ctx.Err() != nil {
		return
	}
	t.cancelTimer()
	t.running, n.runningCount = true, n.runningCount+1
	if n.runningCount == 1 {
		n.idle = make(chan struct{})
	}
	go func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		for t.rerun && n.ctx.Err() == nil {
			t.rerun = false
			n.mu.Unlock()
			next := t.work()
			n.mu.Lock()
			wait := next.Sub(n.k.Now())
			switch {
			case t.rerun || next.IsZero() || n.ctx.Err() != nil:
			case wait <= 0:
				t.rerun = true
			default:
				t.stopTimer = n.k.Clock.AfterFunc(wait, func() {
					n.mu.Lock()
					defer n.mu.Unlock()
					n.startTask(t)
				})
			}
		}
		t.running, n.runningCount = false, n.runningCount-1
		if n.runningCount == 0 {
			close(n.idle)
		}
	}()
}

// notifyChange schedules a company's consumers, except those that wait for a timer.
func (n *node) notifyChange(company core.CompanyID) {
	if company.IsZero() {
		n.startTask(&n.scanner)
	}
	for _, f := range n.consumers[company] {
		if f.stopTimer == nil {
			n.scheduleConsumer(f)
		}
	}
}

func (n *node) scheduleConsumer(f *consumer) { n.startTask(&f.task) }

func (n *node) getConsumer(s Subscription) *consumer {
	f := n.consumers[s.CompanyID][s.ID]
	if f == nil {
		f = &consumer{node: n, company: s.CompanyID, id: s.ID}
		f.work = f.deliverPending
		if n.consumers[s.CompanyID] == nil {
			n.consumers[s.CompanyID] = map[SubscriptionID]*consumer{}
		}
		n.consumers[s.CompanyID][s.ID] = f
	}
	return f
}

// removeConsumer drops a consumer whose subscription is gone or paused, unless that may have changed since.
func (n *node) removeConsumer(f *consumer) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if consumers := n.consumers[f.company]; !f.rerun && consumers[f.id] == f {
		delete(consumers, f.id)
		if len(consumers) == 0 {
			delete(n.consumers, f.company)
		}
	}
}

// scanSubscriptions finds the subscriptions and entries for which no change notification arrived.
func (n *node) scanSubscriptions() time.Time {
	poll := max(n.k.Poll, time.Millisecond)
	sequences, err := n.store.Heads(n.ctx)
	if err == nil && n.k.Now().Before(n.sequencesValidUntil) && maps.Equal(sequences, n.latestSequences) {
		return n.k.Now().Add(poll)
	}
	var all []Subscription
	if err == nil {
		all, err = kernel.ListAll(n.ctx, n.store.Subscriptions(), func(p core.Page[SubscriptionID]) core.Page[SubscriptionID] { return p })
	}
	if err == nil && len(all) == 0 {
		return n.k.Now().Add(max(poll, idlePollInterval))
	} else if err == nil {
		n.latestSequences, n.sequencesValidUntil = sequences, n.k.Now().Add(idlePollInterval)
	}
	if err != nil && n.ctx.Err() == nil {
		n.k.Log.Error("cannot read the subscriptions", "err", err)
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	now := n.k.Now()
	for _, s := range all {
		if s.Paused || n.handlers[s.Kind] == nil {
			continue
		}
		f := n.getConsumer(s)
		behind := f.running || sequences[s.CompanyID] > f.cursor(s) // while it runs, only it may read its cursor
		if waits := f.stopTimer != nil && s.DueAt.After(now); !waits && (behind || f.revision.IsZero()) {
			n.scheduleConsumer(f)
		}
	}
	return now.Add(poll)
}
