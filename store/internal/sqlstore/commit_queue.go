package sqlstore

import (
	"context"
	"database/sql"
	"slices"
	"time"

	"github.com/paperclip/paperclip/core"
)

// maxBatch is the maximum number of callers in one group commit.
const maxBatch = 64

// commitQueue serializes this process's writers for one lock, and implements group commit. The caller at its
// head runs in its own goroutine, and then either transfers the open transaction to the next waiter or, if
// there is none, commits it for all.
type commitQueue struct {
	waiters []chan struct{} // guarded by Store.mu
	batch   *batch          // owned by the caller at the head
	// lockHeld says that the last attempt found the lock held. It is owned by the caller at the head.
	lockHeld bool
}

// batch is a transaction and the callers who wait for its commit.
type batch struct {
	*session
	conn    *sql.Conn
	tx      *sql.Tx
	callers int
	done    chan struct{}
	err     error
}

// Update implements [core.Store].
func (s *Store) Update(ctx context.Context, company core.CompanyID, fn func(context.Context) error) (err error) {
	sc := s.scope(ctx)
	switch {
	case sc.session != nil:
		return sc.session.runUpdate(ctx, company, fn)
	case ctx.Err() != nil:
		return ctx.Err()
	case sc.host != nil:
		return s.updateInHost(ctx, sc.host, company, fn)
	case company.IsZero() && !s.db.OneWriter && core.IsWithoutLock(ctx):
		return s.updateWithoutLock(ctx, fn)
	}
	key, calledAt := company, time.Now()
	if s.db.OneWriter {
		key = core.CompanyID{}
	}
	queue, err := s.acquire(ctx, key)
	if err != nil {
		return err
	}
	defer func() {
		if committed := s.release(key, queue); err == nil {
			err = committed
		}
	}()
	if queue.batch == nil {
		if queue.batch, err = s.begin(ctx, queue, company, calledAt); err != nil {
			return err
		}
	}
	return queue.batch.runUpdate(ctx, company, fn)
}

// writerCount returns the number of commit queues that have an open transaction.
func (s *Store) writerCount() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.commitQueues)
}

// acquire waits until the caller is at the head of the commit queue for key.
func (s *Store) acquire(ctx context.Context, key core.CompanyID) (*commitQueue, error) {
	s.mu.Lock()
	queue, busy := s.commitQueues[key]
	if !busy {
		queue = &commitQueue{}
		s.commitQueues[key] = queue
		s.mu.Unlock()
		return queue, nil
	}
	acquired := make(chan struct{})
	queue.waiters = append(queue.waiters, acquired)
	s.mu.Unlock()
	select {
	case <-acquired:
		return queue, nil
	case <-ctx.Done():
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	i := slices.Index(queue.waiters, acquired)
	if i < 0 { // ownership was transferred concurrently
		return queue, nil
	}
	queue.waiters = slices.Delete(queue.waiters, i, i+1)
	return nil, ctx.Err()
}

// release gives up the head of a commit queue, and returns the result of the caller's commit.
func (s *Store) release(key core.CompanyID, queue *commitQueue) error {
	b := queue.batch
	if b == nil {
		s.transferOwnership(key, queue, true)
		return nil
	}
	b.callers++
	if b.callers < maxBatch && b.failed == nil && s.transferOwnership(key, queue, false) {
		<-b.done
		return b.err
	}
	queue.batch = nil
	defer close(b.done)
	defer s.transferOwnership(key, queue, true)
	b.err = b.commit()
	if b.err == nil {
		for _, hook := range b.hooks { // before the next batch, so that hooks run in commit order
			hook()
		}
	}
	return b.err
}

// transferOwnership gives the head of a commit queue to the next waiter, and reports whether there was one. If
// there was none and final is set, it deletes the queue.
func (s *Store) transferOwnership(key core.CompanyID, queue *commitQueue, final bool) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(queue.waiters) == 0 {
		if final {
			delete(s.commitQueues, key)
		}
		return false
	}
	close(queue.waiters[0])
	queue.waiters = queue.waiters[1:]
	return true
}

func (b *batch) commit() error {
	wrote, err := b.finish(true)
	if err == nil && wrote {
		err = wrapUnavailable(b.tx.Commit())
	} else {
		_ = b.tx.Rollback() // there is nothing to lose
	}
	b.s.releaseConn(b.conn, err)
	b.s.limits.transactions.Release(1)
	b.s.recordWriteFailure(err)
	if err == nil {
		for company, h := range b.heads {
			b.s.cachePool.put(company, h.cache)
		}
	}
	return err
}

// updateInHost writes within a transaction that the host commits.
func (s *Store) updateInHost(ctx context.Context, tx *sql.Tx, company core.CompanyID, fn func(context.Context) error) error {
	ses := s.newSession(tx)
	if err := ses.runUpdate(ctx, company, fn); err != nil {
		return err
	}
	_, err := ses.finish(false)
	return err
}
