package scheduler

import (
	"context"
	"time"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/executor"
	"github.com/paperclip/paperclip/internal/kernel"
)

// schedulingBatch is one transaction for one company. It stores the results of ended jobs, runs due tasks
// and claims runs.
type schedulingBatch struct {
	company  core.CompanyID
	ended    []*executor.Job
	lost     []core.RunID
	tasksDue bool
	// hasSlotGrant says that the company was taken from the ready queue to claim a slot.
	hasSlotGrant bool
	lockWait     lockWait
	// soleRun is the one run that the node knows to be due, if that is why the batch began.
	soleRun core.RunID
	// reservedSlots counts the free slots that the batch has reserved.
	reservedSlots int
	started       int
	// more says that the company may still have a run to start.
	more bool
}

type batchKey struct{}

func (n *node) startBatch(id core.CompanyID, hasSlotGrant bool) {
	b := &schedulingBatch{company: id, hasSlotGrant: hasSlotGrant}
	work, end := n.beginBatch(b)
	if hasSlotGrant {
		n.beginLockWait(b)
	}
	n.goroutines.Go(func() { end(work(n.ctx)) })
}

// beginBatch makes b its company's active batch, until end is called with the result of work. It needs mu.
func (n *node) beginBatch(b *schedulingBatch) (work func(context.Context) error, end func(error)) {
	n.stateOf(b.company).inBatch = true
	n.collectPending(b)
	n.activeBatches++
	if b.hasSlotGrant {
		n.claiming++
	}
	work = func(ctx context.Context) error {
		return n.scheduler.k.Update(context.WithValue(ctx, batchKey{}, b), b.company, kernel.AccessOwner, func(tx *kernel.Tx) error { return n.runBatch(tx, b) })
	}
	startedAt := time.Now()
	return work, func(err error) {
		n.update(func() {
			if b.started+len(b.ended) > 0 {
				n.timings.batch = time.Since(startedAt)
			}
			n.endBatch(b, err)
		})
	}
}

// collectPending moves the company's ended jobs, lost runs and due tasks into b. It needs mu.
func (n *node) collectPending(b *schedulingBatch) {
	c := n.companies[b.company]
	b.ended, b.lost, b.tasksDue = append(b.ended, c.ended...), append(b.lost, c.lost...), b.tasksDue || c.tasksDue
	c.ended, c.lost, c.tasksDue = nil, nil, false
	delete(n.needsBatch, b.company)
}

func (n *node) runBatch(tx *kernel.Tx, b *schedulingBatch) error {
	n.mu.Lock()
	n.endLockWait(b)
	n.collectPending(b) // what has come while the batch waited for the lock
	n.mu.Unlock()
	if err := n.scheduler.executor.FinishJobs(tx, b.ended); err != nil {
		return err
	}
	if err := n.endLostRuns(tx, b.lost); err != nil {
		return err
	}
	if b.tasksDue {
		if err := n.scheduler.k.RunDueTasks(tx); err != nil {
			return err
		}
	}
	if left, err := n.deferToAffinityNode(tx, b); left || err != nil {
		return err
	}
	slots := n.reserveSlots(b)
	if slots == 0 {
		return n.updateAffinity(tx, b, 0)
	}
	b.more = false                                  // from here on, it is what the claim leaves or itself makes due
	if len(b.ended)+len(b.lost) > 0 || b.tasksDue { // which may have made others due
		b.soleRun = core.RunID{}
	}
	jobs, more, err := n.scheduler.executor.ClaimJobs(tx, n.id, slots, b.soleRun)
	if err == nil {
		err = n.updateAffinity(tx, b, len(jobs))
	}
	// Jobs become live with the commit, so that no later stop can miss them.
	tx.AfterCommit(func() {
		n.update(func() {
			b.more, b.started = b.more || more, len(jobs)
			for _, j := range jobs {
				n.launchJob(j)
			}
		})
	})
	return err
}

// reserveSlots returns how many runs a batch may start. It is asked once the company's
// lock is held, so a company that is kept waiting ties up no slot.
func (n *node) reserveSlots(b *schedulingBatch) (slots int) {
	n.mu.Lock()
	defer n.mu.Unlock()
	b.more = b.more || b.hasSlotGrant
	competitorCount := len(n.ready) + n.claiming
	if n.companies[b.company].ready {
		competitorCount--
	}
	if b.hasSlotGrant {
		competitorCount--
	}
	if n.draining || competitorCount > 0 && !b.hasSlotGrant {
		return 0
	}
	available := n.freeSlots + len(b.ended)
	slots = max((available+competitorCount)/(competitorCount+1), min(available, n.timings.minBatchSize()))
	b.reservedSlots = max(slots-len(b.ended), 0)
	n.freeSlots -= b.reservedSlots
	return slots
}

func (n *node) endBatch(b *schedulingBatch, err error) {
	c := n.companies[b.company]
	c.inBatch = false
	n.endLockWait(b)
	n.activeBatches--
	if b.hasSlotGrant {
		n.claiming--
	}
	n.freeSlots += b.reservedSlots - b.started
	if b.more {
		n.markReady(b.company)
	}
	if err != nil {
		n.scheduler.k.Log.Warn("the scheduler cannot write", "company", b.company, "ended", len(b.ended), "err", err)
	}
	n.failIfIncompatible(err)
	if err != nil && !n.abandoned {
		n.retryBatch(b)
		return
	}
	n.freeSlots, n.leftRuns = n.freeSlots+len(b.ended), n.leftRuns || err != nil
	for _, j := range b.ended {
		delete(n.live, j.Run.ID)
		j.Release()
	}
	if !c.ready && !n.needsBatch[b.company] {
		delete(n.companies, b.company)
	}
}

// retryBatch requeues the work of a failed batch, to run after a delay. It needs mu.
func (n *node) retryBatch(b *schedulingBatch) {
	c := n.companies[b.company]
	c.ended, c.lost = append(b.ended, c.ended...), append(b.lost, c.lost...)
	if len(c.ended)+len(c.lost) > 0 {
		n.needsBatch[b.company] = true
	}
	n.markReady(b.company)
	if b.tasksDue {
		n.markTasksDue(b.company)
	}
	c.stopRetry = n.scheduler.k.Clock.AfterFunc(executor.StoreRetryDelay, func() {
		n.update(func() {
			c.stopRetry = nil
			n.requestScan() // the commit may have gone through, with runs that are not live here
		})
	})
}
