package scheduler

import (
	"cmp"
	"context"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/internal/proctree"
)

const (
	// orphanGrace is how long the processes of a dead node get before they are killed.
	orphanGrace = 2 * time.Second
	// leaseRetention is how long the lease of a node without runs is kept after its last renewal.
	leaseRetention = 30 * 24 * time.Hour
)

// leaseTracker is a node's knowledge of its own lease and of others'. Only the scan uses it.
type leaseTracker struct {
	renewalCount int64
	renewedAt    time.Time
	// observedAt is when the others were last read, and observations since when each has been unchanged.
	observedAt   time.Time
	observations map[heartbeat.NodeID]leaseObservation
}

type leaseObservation struct {
	renewalCount int64
	since        time.Time
	duration     time.Duration
}

// acquireLease stores the node's lease before it can claim a run, so that others know its
// duration from the start. It also deletes the expired leases of nodes that crashed.
func (n *node) acquireLease(ctx context.Context, withRuns []heartbeat.NodeID) error {
	return n.updateLeases(ctx, func(tx *kernel.Tx) error {
		stored, err := n.scheduler.store.Leases().List(tx, core.Page[heartbeat.NodeID]{})
		if err != nil {
			return err
		}
		for _, lease := range stored {
			if tx.Now.Sub(lease.UpdatedAt) > leaseRetention && !slices.Contains(withRuns, lease.ID) {
				n.scheduler.store.Leases().Delete(tx, lease.ID)
			}
		}
		n.putLease(tx)
		return nil
	})
}

// updateLeases takes no lock, so that a node that froze inside a transaction cannot make others look dead.
func (n *node) updateLeases(ctx context.Context, fn func(*kernel.Tx) error) error {
	return n.scheduler.k.Update(core.WithoutLock(core.WithActor(ctx, core.System())), core.CompanyID{}, kernel.AccessOwner, fn)
}

func (n *node) putLease(tx *kernel.Tx) {
	n.leases.renewalCount++
	n.scheduler.store.Leases().Put(tx, heartbeat.Lease{Record: kernel.RecordWithID(tx, n.id), Beats: n.leases.renewalCount, Duration: n.scheduler.deps.Lease})
}

// renewLease renews the lease if a renewal is due and the node has had a run since the last one.
func (n *node) renewLease(now time.Time) error {
	n.mu.Lock()
	worked := n.hadRuns
	n.mu.Unlock()
	if !worked || now.Sub(n.leases.renewedAt) < n.scheduler.deps.Lease/4 {
		return nil
	}
	err := n.updateLeases(n.ctx, func(tx *kernel.Tx) error {
		n.putLease(tx)
		return nil
	})
	if err == nil {
		n.leases.renewedAt = now
		n.update(func() { n.hadRuns = len(n.live) > 0 })
	}
	return err
}

// findDeadNodes returns those of some other nodes that have died.
func (n *node) findDeadNodes(now time.Time, others []heartbeat.NodeID) (dead []heartbeat.NodeID, err error) {
	rows, err := n.scheduler.store.Leases().GetMany(n.ctx, others)
	if err != nil {
		return nil, err
	}
	stored := map[heartbeat.NodeID]heartbeat.Lease{}
	for _, lease := range rows {
		stored[lease.ID] = lease
	}
	previous, gap := n.leases.observations, now.Sub(n.leases.observedAt)
	n.leases.observedAt, n.leases.observations = now, map[heartbeat.NodeID]leaseObservation{}
	for _, id := range others {
		// A holder that stored no duration has the default, or was required to share ours.
		duration := cmp.Or(stored[id].Duration, max(n.scheduler.deps.Lease, heartbeat.DefaultLease))
		seen, known := previous[id]
		// After a gap of our own, such as an outage or a sleep, theirs may have had the same cause.
		if !known || seen.renewalCount != stored[id].Beats || gap > duration/2 {
			seen = leaseObservation{stored[id].Beats, now, duration}
		}
		n.leases.observations[id] = seen
		if now.Sub(seen.since) >= duration || n.scheduler.probeNodeFile(id) == nodeExited {
			dead = append(dead, id)
		}
	}
	return dead, nil
}

// leaseCheckInterval is a quarter of the shortest lease that the node renews or observes.
func (n *node) leaseCheckInterval() time.Duration {
	shortest := n.scheduler.deps.Lease
	for _, seen := range n.leases.observations {
		shortest = min(shortest, seen.duration)
	}
	return shortest / 4
}

// releaseLease gives up the node's lease and its file. Both stay if runs were left behind,
// so that the next node on the data directory recovers them at once.
func (n *node) releaseLease(leftRuns bool) error {
	if n.leases.renewalCount > 0 && !leftRuns {
		_ = n.updateLeases(n.ctx, func(tx *kernel.Tx) error { // a leftover expires
			n.scheduler.store.Leases().Delete(tx, n.id)
			return nil
		})
	}
	return n.unlockOwnFile(leftRuns)
}

func (n *node) listRunningRuns(id heartbeat.NodeID) ([]heartbeat.Run, error) {
	return kernel.ListAll(n.ctx, n.scheduler.store.Runs(), func(p core.Page[core.RunID]) heartbeat.Query {
		return heartbeat.Query{Page: p, NodeID: id, Statuses: []heartbeat.Status{heartbeat.Running}, Brief: true}
	})
}

// takeOverRuns has the runs of an unresponsive node recovered. That node may be frozen, or serve
// the original of a copied database, so its processes and scratch directories are left
// alone while it is alive on this machine. Its lease stays in case it returns.
func (n *node) takeOverRuns(dead heartbeat.NodeID) error {
	runs, err := n.listRunningRuns(dead)
	if err != nil {
		return err
	}
	n.scheduler.k.Log.Warn("taking over the runs of a node that has died", "node", dead, "runs", len(runs))
	var ids []core.RunID
	for _, r := range runs {
		ids = append(ids, r.ID)
	}
	inUse := proctree.EndOrphans(ids, min(orphanGrace, n.scheduler.deps.Lease/4))
	state := n.scheduler.probeNodeFile(dead)
	for _, r := range runs {
		if state != nodeAlive && !inUse[r.ID] {
			n.scheduler.executor.RemoveScratchDir(r)
		}
	}
	if err := n.scheduler.executor.RecoverUsage(n.ctx, dead); err != nil {
		return err
	}
	n.update(func() { n.queueRecovery(runs) })
	if state == nodeExited { // an empty file may be a copy of a live node's, so it counts only once
		_ = os.Remove(n.scheduler.nodeFile(dead)) // the next start tries again
	}
	delete(n.leases.observations, dead) // so that the takeover is not repeated while the runs are recovered
	return nil
}

// reconcileJobs compares the node's jobs with what the store says of them. It stops those
// that another node has told to stop or has taken over, and has the runs recovered that
// a commit gave this node without its being notified.
func (n *node) reconcileJobs(hasRuns bool) error {
	n.mu.Lock()
	live := maps.Clone(n.live)
	n.mu.Unlock()
	if len(live) == 0 && !hasRuns {
		return nil
	}
	runs, err := n.listRunningRuns(n.id)
	if err != nil {
		return err
	}
	var unknown []heartbeat.Run
	for _, r := range runs {
		if j := live[r.ID]; j == nil {
			unknown = append(unknown, r)
		} else if r.Stopping != "" {
			j.Stop(r.Stopping)
		}
		delete(live, r.ID)
	}
	for _, j := range live {
		j.Stop(heartbeat.ProcessLost)
	}
	n.update(func() {
		n.queueRecovery(slices.DeleteFunc(unknown, func(r heartbeat.Run) bool { return n.live[r.ID] != nil }))
	})
	return nil
}

// queueRecovery adds runs to the lost runs of their companies' next batches. It needs mu.
func (n *node) queueRecovery(runs []heartbeat.Run) {
	for _, r := range runs {
		c := n.stateOf(r.CompanyID)
		c.lost, n.needsBatch[r.CompanyID] = append(c.lost, r.ID), true
	}
}

// endLostRuns ends those of some runs that are running still, and not on this node.
func (n *node) endLostRuns(tx *kernel.Tx, ids []core.RunID) error {
	for _, id := range ids {
		r, _, err := kernel.Find(tx, n.scheduler.store.Runs(), id)
		if err != nil {
			return err
		}
		if r.Status != heartbeat.Running || n.findJob(id) != nil {
			continue
		}
		if err := n.scheduler.queue.EndLostRun(tx, r); err != nil {
			return err
		}
	}
	return nil
}
