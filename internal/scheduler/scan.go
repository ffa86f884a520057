package scheduler

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/executor"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/internal/runqueue"
)

// taskScanInterval is the minimum delay after a scan that found due tasks, so that many timers share scans
// and batches.
const taskScanInterval = time.Second

// scanBy has the store scanned no later than at. It needs mu.
func (n *node) scanBy(at time.Time) {
	if n.stopTimer != nil {
		if !at.Before(n.scanAt) {
			return
		}
		n.stopTimer()
	}
	n.scanAt = at
	n.stopTimer = n.scheduler.k.Clock.AfterFunc(at.Sub(n.scheduler.k.Clock.Now()), func() {
		n.update(func() {
			if n.scanAt.Equal(at) {
				n.stopTimer = nil
			}
			n.requestScan()
		})
	})
}

// requestScan needs mu. A node that is draining scans only for the sake of its runs.
func (n *node) requestScan() { n.rescan = n.rescan || !n.draining || len(n.live) > 0 }

// busyScanDelay is how long, in real time, a node with an active batch defers the scan for other nodes'
// commits. Those nodes start most of that work themselves, and a batch here would contend with them.
const busyScanDelay = 250 * time.Millisecond

// scanLater has the store scanned within busyScanDelay. It needs mu.
func (n *node) scanLater() {
	if n.delayedScan == nil && !n.abandoned {
		n.delayedScan = time.AfterFunc(busyScanDelay, func() {
			n.update(func() {
				n.delayedScan, n.deferring = nil, false
				n.requestScan()
			})
		})
	}
}

// watchCommits has the store scanned after other nodes' commits, until ctx ends.
func (n *node) watchCommits(ctx context.Context) {
	n.scheduler.store.Watch(ctx, func(company core.CompanyID) {
		n.scheduler.k.NotifyChange(company)
		n.update(func() {
			if !n.isWriting() {
				n.requestScan()
			} else {
				n.scanLater()
			}
		})
	})
}

// scan looks for what no commit on this node has announced: work whose time has
// come, and what other nodes did. Its cost depends on what is due, not on history.
func (n *node) scan() {
	now := n.scheduler.k.Now()
	var due heartbeat.DueWork
	err := n.scheduler.store.CheckSchema(n.ctx) // an idle node makes no write that would reveal a change
	if err == nil {
		due, err = n.scheduler.store.Agenda(n.ctx, now)
	}
	if err == nil {
		err = n.scheduler.deps.Reservations.Refresh(n.ctx)
	}
	if err == nil {
		err = n.maintainLeases(now, due.Nodes)
	}
	if err != nil && !errors.Is(err, core.ErrIncompatible) {
		n.scheduler.k.Log.Warn("the scheduler cannot reach the store", "err", err)
		due.Next, n.leases.observations = now.Add(executor.StoreRetryDelay), nil
	}
	n.update(func() {
		n.scanning = false
		n.failIfIncompatible(err)
		for _, id := range due.Ready {
			n.markReady(id)
		}
		for _, id := range due.CompaniesWithDueTasks {
			n.markTasksDue(id)
		}
		if soonest := now.Add(taskScanInterval); len(due.CompaniesWithDueTasks) > 0 && due.Next.Before(soonest) && !due.Next.IsZero() {
			n.scanBy(soonest)
		} else if !due.Next.IsZero() {
			n.scanBy(due.Next)
		}
		if n.hadRuns || len(due.Nodes) > 0 {
			n.scanBy(now.Add(n.leaseCheckInterval()))
		}
		n.scanBy(now.Add(n.scheduler.k.Poll))
	})
}

// maintainLeases keeps this node's lease and runs in order, and takes over from dead nodes.
func (n *node) maintainLeases(now time.Time, withRuns []heartbeat.NodeID) error {
	renewErr := n.renewLease(now)
	reconcileErr := n.reconcileJobs(slices.Contains(withRuns, n.id)) // jobs must stop even if the renewal failed
	if err := cmp.Or(renewErr, reconcileErr); err != nil {
		return err
	}
	dead, err := n.findDeadNodes(now, slices.DeleteFunc(slices.Clone(withRuns), func(id heartbeat.NodeID) bool { return id == n.id }))
	for i := 0; i < len(dead) && err == nil; i++ {
		err = n.takeOverRuns(dead[i])
	}
	return err
}

// recoverAtStart looks once, as the node starts, for usage that was never stored and for issues that nothing will move.
func (n *node) recoverAtStart(ctx context.Context) {
	if err := n.scheduler.executor.RecoverUsage(ctx, heartbeat.NodeID{}); err != nil && ctx.Err() == nil {
		n.scheduler.k.Log.Warn("cannot recover the usage journal; the next start will retry", "err", err)
	}
	issues, err := n.scheduler.queue.ListAllIssues(ctx, runqueue.UnattendedIssuesQuery(core.AgentID{}))
	for i := 0; i < len(issues) && err == nil; i++ {
		err = n.scheduler.k.Update(ctx, issues[i].CompanyID, kernel.AccessOwner, func(tx *kernel.Tx) error { return n.scheduler.queue.EnsureNextActor(tx, issues[i].ID) })
	}
	if err != nil && ctx.Err() == nil {
		n.scheduler.k.Log.Warn("cannot recover stalled issues; the daily task will retry", "err", err)
	}
}
