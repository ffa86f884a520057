package scheduler

import (
	"time"
)

// lockWaitTimeout is how long a batch may wait for its company's lock and still count as claiming a slot.
const lockWaitTimeout = 250 * time.Millisecond

// lockWait keeps the batches of companies that a frozen node has locked from starving other companies.
type lockWait struct {
	// timer is nil unless the batch waits for the lock.
	timer *time.Timer
	// blocked says that the batch has been subtracted from node.claiming.
	blocked bool
}

// beginLockWait starts the lock wait timeout of a batch with a slot grant. It needs mu.
func (n *node) beginLockWait(b *schedulingBatch) {
	b.lockWait.timer = time.AfterFunc(lockWaitTimeout, func() {
		n.update(func() {
			if b.lockWait.timer != nil {
				b.lockWait.blocked = true
				n.claiming--
			}
		})
	})
}

// endLockWait is for a batch that has the lock or has failed. It needs mu.
func (n *node) endLockWait(b *schedulingBatch) {
	if b.lockWait.timer != nil {
		b.lockWait.timer.Stop()
	}
	if b.lockWait.blocked {
		n.claiming++
	}
	b.lockWait = lockWait{}
}
