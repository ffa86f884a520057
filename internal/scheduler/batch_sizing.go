package scheduler

import (
	"time"

	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/kernel"
)

const (
	// maxShortRunDuration is the longest that a short run takes, and how long a node counts as a company's affinity node.
	maxShortRunDuration = 100 * time.Millisecond
	shortRunBatchSize   = 8
)

// timings is how long, in real time, a node's latest run and its latest batch took.
type timings struct{ run, batch time.Duration }

// hasShortRuns reports whether storing a run takes longer than executing it. Batches then limit throughput,
// and more slots or nodes do not help.
func (p timings) hasShortRuns() bool { return p.run > 0 && p.run < min(p.batch, maxShortRunDuration) }

// minBatchSize returns the fewest slots that a batch gets, if that many are free. Short runs free their
// slots too soon to starve another company.
func (p timings) minBatchSize() int {
	if p.hasShortRuns() {
		return shortRunBatchSize
	}
	return 1
}

// updateAffinity makes this node the company's affinity node while it replaces short runs by others, and
// clears that otherwise.
func (n *node) updateAffinity(tx *kernel.Tx, b *schedulingBatch, started int) error {
	if len(b.ended) == 0 {
		return nil
	}
	n.mu.Lock()
	brief := n.timings.hasShortRuns()
	n.mu.Unlock()
	companyPool, err := n.scheduler.queue.LoadPool(tx, tx.Company, "")
	switch {
	case err != nil || companyPool.CreatedAt.IsZero(): // the company may be gone
		return err
	case brief && started > 0:
		companyPool.Drainer, companyPool.DrainedAt = n.id, time.Now().UTC().Truncate(time.Millisecond)
	case companyPool.Drainer == n.id:
		companyPool.Drainer, companyPool.DrainedAt = heartbeat.NodeID{}, time.Time{}
	default:
		return nil
	}
	n.scheduler.queue.PutPool(tx, companyPool)
	return nil
}

// deferToAffinityNode reports whether b should claim nothing because another node has the company's
// affinity. Batches of two nodes would contend for the lock and invalidate each other's row caches.
func (n *node) deferToAffinityNode(tx *kernel.Tx, b *schedulingBatch) (bool, error) {
	companyPool, err := n.scheduler.queue.LoadPool(tx, tx.Company, "")
	if err != nil || companyPool.Drainer == n.id || time.Since(companyPool.DrainedAt).Abs() > maxShortRunDuration {
		return false, err
	}
	b.more = false
	n.mu.Lock()
	defer n.mu.Unlock()
	n.deferring = true
	n.scanLater()
	return true, nil
}
