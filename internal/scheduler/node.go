package scheduler

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/executor"
)

// node is a started scheduler. It has no loop: every event changes its state under
// mu and calls advance, which starts whatever has become possible.
//
// Work is done in batches: see schedulingBatch. A company has one active batch at a time, so
// batches grow under load. Companies with due work get the free slots in round-robin order.
type node struct {
	scheduler *Scheduler
	id        heartbeat.NodeID
	// ctx carries the system actor and is never cancelled.
	ctx context.Context
	// backgroundCtx is ctx, but ends as the node begins to stop.
	backgroundCtx                context.Context
	stopWatching, stopBackground context.CancelFunc
	releaseWatchdog              func()
	reportFailure                func(error)
	stopObserving                func() error
	leases                       leaseTracker
	fileLock                     *flock.Flock // on the node's file in the data directory, if it has one
	goroutines                   sync.WaitGroup

	mu        sync.Mutex
	freeSlots int
	live      map[core.RunID]*executor.Job // until their ends are stored
	ready     []core.CompanyID             // companies that may have a run to start, in round-robin order
	// companies holds those that are ready, in a batch or have ends to store.
	companies     map[core.CompanyID]*companyState
	needsBatch    map[core.CompanyID]bool // companies with ends to store, runs to recover or due tasks
	hints         map[core.CompanyID]*dispatchHint
	executing     int // jobs whose agents are working
	activeBatches int
	background    int // goroutines of startBackground
	claiming      int // batches that were started for a slot
	timings       timings
	delayedScan   *time.Timer // nil unless a scan is coming in real time
	deferring     bool        // that scan is for work that was left to another node
	scanning      bool
	rescan        bool
	scanAt        time.Time
	stopTimer     func() bool
	hadRuns       bool          // there has been a run since the lease was last renewed
	leftRuns      bool          // the end of a run was given up
	draining      bool          // no more runs are claimed
	failed        bool          // the store is incompatible with this node
	abandoned     bool          // ends that cannot be stored are given up
	changed       chan struct{} // nil, or closed by the next advance
}

// companyState is a node's view of one company.
type companyState struct {
	ended    []*executor.Job
	lost     []core.RunID
	tasksDue bool
	ready    bool
	inBatch  bool
	// stopRetry is set while the company waits for the store to come back.
	stopRetry func() bool
}

// update changes the node's state and acts on the result.
func (n *node) update(change func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	change()
	n.advance()
}

func (n *node) stateOf(id core.CompanyID) *companyState {
	if n.companies[id] == nil {
		n.companies[id] = &companyState{}
	}
	return n.companies[id]
}

func (c *companyState) isIdle() bool { return !c.inBatch && c.stopRetry == nil }

func (n *node) markReady(id core.CompanyID) {
	if c := n.stateOf(id); !c.ready {
		c.ready, n.ready = true, append(n.ready, id)
	}
}

// isWriting reports whether a batch or a background task is in progress. It needs mu.
func (n *node) isWriting() bool { return n.activeBatches > 0 || n.background > 0 }

// isQuiescent reports whether n has nothing to store or to start. It needs mu.
func (n *node) isQuiescent() bool {
	return !n.isWriting() && !n.scanning && (!n.deferring || n.abandoned)
}

// findJob returns the job of a run that is live on n, which may be nil.
func (n *node) findJob(id core.RunID) *executor.Job {
	if n == nil {
		return nil
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.live[id]
}

// notifyRunDue tells n, which may be nil, that a company may have a run to start at a time.
func (n *node) notifyRunDue(company core.CompanyID, at time.Time) {
	if n == nil {
		return
	}
	n.update(func() {
		if at.After(n.scheduler.k.Now()) {
			n.scanBy(at)
		} else {
			n.markReady(company)
		}
	})
}

// notifyTaskDue tells n, which may be nil, that a company has a scheduled task at a time.
func (n *node) notifyTaskDue(company core.CompanyID, at time.Time) {
	if n == nil {
		return
	}
	n.update(func() {
		if at.After(n.scheduler.k.Now()) {
			n.scanBy(at)
		} else {
			n.markTasksDue(company)
		}
	})
}

func (n *node) markTasksDue(company core.CompanyID) {
	if !n.draining {
		n.stateOf(company).tasksDue, n.needsBatch[company] = true, true
	}
}

// advance starts the batches and the scan that are possible now.
func (n *node) advance() {
	for i := 0; i < len(n.ready) && n.claiming*n.timings.minBatchSize() < n.freeSlots && !n.draining; {
		id := n.ready[i]
		if !n.companies[id].isIdle() {
			i++
			continue
		}
		n.ready = slices.Delete(n.ready, i, i+1)
		n.companies[id].ready = false
		n.startBatch(id, true)
	}
	for id := range n.needsBatch {
		if n.companies[id].isIdle() {
			n.startBatch(id, false)
		}
	}
	if n.rescan && !n.scanning && !n.failed {
		n.rescan, n.scanning = false, true
		n.goroutines.Go(n.scan)
	}
	if n.changed != nil {
		close(n.changed)
		n.changed = nil
	}
}

func (n *node) launchJob(j *executor.Job) {
	j.Bind(n.ctx)
	if n.abandoned {
		j.Stop(heartbeat.Shutdown)
	}
	n.live[j.Run.ID] = j
	n.executing, n.hadRuns = n.executing+1, true
	n.scanBy(n.scheduler.k.Now().Add(n.scheduler.deps.Lease / 4))
	n.goroutines.Go(func() {
		startedAt := time.Now()
		j.Execute(n.ctx)
		n.update(func() {
			n.executing, n.timings.run = n.executing-1, time.Since(startedAt)
			c := n.stateOf(j.Run.CompanyID)
			c.ended, n.needsBatch[j.Run.CompanyID] = append(c.ended, j), true
		})
	})
}

// waitUntil returns once done, which is called with mu held, is true.
func (n *node) waitUntil(ctx context.Context, done func() bool) error {
	for {
		n.mu.Lock()
		ok, changed := done(), n.nextChange()
		n.mu.Unlock()
		if ok {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (n *node) nextChange() <-chan struct{} {
	if n.changed == nil {
		n.changed = make(chan struct{})
	}
	return n.changed
}

// waitForRetry suspends an executing job for delay, during which the node counts as idle.
// It returns false if the node has given up on its runs.
func (n *node) waitForRetry(delay time.Duration) (elapsed bool) {
	stopTimer := n.scheduler.k.Clock.AfterFunc(delay, func() {
		n.update(func() {
			n.executing++
			elapsed = true
		})
	})
	n.update(func() { n.executing-- })
	_ = n.waitUntil(n.ctx, func() bool { return elapsed || n.abandoned }) // n.ctx does not end
	if stopTimer() {
		n.update(func() { n.executing++ })
		return false
	}
	_ = n.waitUntil(n.ctx, func() bool { return elapsed })
	return true
}

// startBackground calls f in a goroutine, with a context that ends when the node begins to stop.
// The caller must have incremented n.background.
func (n *node) startBackground(f func(context.Context)) {
	n.goroutines.Go(func() {
		defer n.update(func() { n.background-- })
		f(n.backgroundCtx)
	})
}
