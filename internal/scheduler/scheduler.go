// Package scheduler decides when this process claims and executes runs. It shares the slots
// among companies, polls the store for due work, and keeps the lease by which other nodes
// detect a crash.
package scheduler

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/paperclip/paperclip/budget"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/executor"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/internal/proctree"
	"github.com/paperclip/paperclip/internal/runqueue"
	"github.com/paperclip/paperclip/internal/telemetry"
)

// Deps are the dependencies of a [Scheduler].
type Deps struct {
	Kernel       *kernel.Kernel
	Store        heartbeat.Store
	Queue        *runqueue.Queue
	Executor     *executor.Executor
	Observer     *telemetry.Observer
	Reservations budget.Reservations
	// MaxRuns and Lease are those of the engine's Config, with their defaults applied.
	MaxRuns int
	Lease   time.Duration
	// NodeDir is where nodes on one machine lock a file each while they live. It may be empty.
	NodeDir string
}

// Scheduler starts and stops the execution of runs in this process.
type Scheduler struct {
	deps     Deps
	k        *kernel.Kernel
	store    heartbeat.Store
	queue    *runqueue.Queue
	executor *executor.Executor
	observer *telemetry.Observer
	// node is nil unless the scheduler is started.
	node atomic.Pointer[node]
	// failed is cancelled by fail, with the reason as its cause.
	failed context.Context
	fail   context.CancelCauseFunc
}

// New returns a stopped Scheduler, attached to the queue, the executor and the kernel.
func New(d Deps) *Scheduler {
	s := &Scheduler{deps: d, k: d.Kernel, store: d.Store, queue: d.Queue, executor: d.Executor, observer: d.Observer}
	s.failed, s.fail = context.WithCancelCause(context.Background())
	s.queue.SetDispatcher(s)
	s.executor.SetHost(s)
	s.k.SetPreCommitHook(s.dispatchInline)
	return s
}

// TaskListener returns the listener for [kernel.TaskScheduled].
func (s *Scheduler) TaskListener() kernel.Listener { return kernel.NewListener(s.onTaskScheduled) }

var errNotStarted = errors.New("paperclip: the engine is not started")

// Failed returns a channel that is closed when the scheduler has stopped by itself,
// after a [core.ErrIncompatible] from the store. It cannot be started again.
func (s *Scheduler) Failed() <-chan struct{} { return s.failed.Done() }

// Err returns the reason once [Scheduler.Failed] is closed, and nil until then.
func (s *Scheduler) Err() error { return context.Cause(s.failed) }

// Start begins to run whatever is due. ctx bounds only the start.
func (s *Scheduler) Start(ctx context.Context) error {
	if err := s.Err(); err != nil {
		return err
	}
	due, err := s.store.Agenda(ctx, s.k.Now())
	if err != nil {
		return err
	}
	n := &node{
		scheduler: s, id: core.NewID[heartbeat.NodeID](), ctx: core.WithActor(context.Background(), core.System()), freeSlots: s.deps.MaxRuns,
		live: map[core.RunID]*executor.Job{}, companies: map[core.CompanyID]*companyState{}, needsBatch: map[core.CompanyID]bool{},
		hints: map[core.CompanyID]*dispatchHint{}, reportFailure: s.fail,
	}
	if err := n.lockOwnFile(due.Nodes); err != nil {
		return errors.Join(fmt.Errorf("paperclip: cannot lock a node file in the data directory %q: %w", s.deps.NodeDir, err), n.releaseLease(false))
	}
	if err := n.acquireLease(ctx, due.Nodes); err != nil {
		return errors.Join(err, n.releaseLease(false))
	}
	if n.stopObserving, err = s.observer.ObserveQueue(); err != nil {
		return errors.Join(err, n.releaseLease(false))
	}
	watchCtx, stopWatching := context.WithCancel(n.ctx)
	backgroundCtx, stopBackground := context.WithCancel(n.ctx)
	n.stopWatching, n.stopBackground = stopWatching, stopBackground
	n.background = 1 // recoverAtStart, counted before WaitIdle can see the node
	n.backgroundCtx, n.releaseWatchdog = backgroundCtx, proctree.RetainWatchdog()
	if !s.node.CompareAndSwap(nil, n) {
		stopWatching()
		stopBackground()
		n.releaseWatchdog()
		return errors.Join(errors.New("paperclip: the engine is started already"), n.stopObserving(), n.releaseLease(false))
	}
	s.k.Log.InfoContext(ctx, "engine started", "node", n.id, "maxRuns", s.deps.MaxRuns)
	n.startBackground(n.recoverAtStart)
	n.goroutines.Go(func() { n.watchCommits(watchCtx) })
	n.update(n.requestScan)
	return nil
}

// Stop starts no more runs, and waits for the live ones until ctx ends. It then
// interrupts the rest, whose work is queued again, and returns ctx's error. When it
// returns, no goroutine of the scheduler is left.
func (s *Scheduler) Stop(ctx context.Context) error {
	n := s.node.Load()
	if n == nil {
		return nil
	}
	n.stopBackground()
	n.update(func() { n.draining = true })
	drained := func() bool { return len(n.live) == 0 && !n.isWriting() }
	err := n.waitUntil(ctx, drained)
	n.update(func() {
		if len(n.live) == 0 {
			err = nil // ctx ended, but nothing was cut short
		}
		n.interruptRuns()
	})
	_ = n.waitUntil(n.ctx, drained) // n.ctx does not end
	n.stopWatching()
	n.goroutines.Wait()
	n.update(func() {
		if n.stopTimer != nil {
			n.stopTimer()
		}
		if n.delayedScan != nil {
			n.delayedScan.Stop()
		}
		n.scanAt = n.scheduler.k.Now().AddDate(-1, 0, 0) // no later time arms the timer again
		n.stopTimer = func() bool { return false }
	})
	if s.node.CompareAndSwap(n, nil) {
		n.releaseWatchdog()
		s.k.Log.InfoContext(ctx, "engine stopped", "node", n.id, "interrupted", err != nil)
		if failed := errors.Join(n.stopObserving(), n.releaseLease(n.leftRuns)); failed != nil {
			return errors.Join(err, failed)
		}
	}
	return err
}

// interruptRuns stops the live runs, and ends the retries of failed writes. It needs mu.
func (n *node) interruptRuns() {
	n.abandoned = true
	for _, j := range n.live {
		j.Stop(heartbeat.Shutdown)
	}
	for _, c := range n.companies {
		if c.stopRetry != nil {
			c.stopRetry()
			c.stopRetry = nil
		}
	}
}

// failIfIncompatible stops the node for good if err says that it may no longer use the
// store. The ends of its runs cannot be stored, so another node recovers them. It needs mu.
func (n *node) failIfIncompatible(err error) {
	if n.failed || !errors.Is(err, core.ErrIncompatible) {
		return
	}
	n.scheduler.k.Log.Error("this node can no longer use the store, and interrupts its runs", "node", n.id, "runs", len(n.live), "err", err)
	n.failed, n.draining = true, true
	n.stopBackground()
	n.interruptRuns()
	n.reportFailure(err)
}

// WaitQuiescent implements [heartbeat.Service.WaitQuiescent].
func (s *Scheduler) WaitQuiescent(ctx context.Context) (l heartbeat.IdleState, err error) {
	n := s.node.Load()
	if n == nil {
		return l, errNotStarted
	}
	n.update(n.requestScan)
	err = n.waitUntil(ctx, func() bool {
		l = heartbeat.IdleState{Executing: n.executing, Over: n.nextChange()}
		return n.isQuiescent()
	})
	return l, err
}

// WaitIdle implements [heartbeat.Service.WaitIdle].
func (s *Scheduler) WaitIdle(ctx context.Context) error {
	n := s.node.Load()
	if n == nil {
		return errNotStarted
	}
	n.update(n.requestScan)
	return n.waitUntil(ctx, func() bool { return n.isQuiescent() && n.executing == 0 })
}
