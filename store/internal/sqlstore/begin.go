package sqlstore

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/paperclip/paperclip/core"
)

// connectionLimits partition the writer's pool, so that neither writers nor lock waiters can exhaust it.
type connectionLimits struct {
	// transactions has a slot for each open write transaction. The rest of the pool serves reads and leases.
	transactions *semaphore.Weighted
	// waiters has a slot for each transaction that tries again for a lock that was held.
	waiters *semaphore.Weighted
}

// newConnectionLimits takes the pool's size, which is zero if it has no limit.
func newConnectionLimits(poolSize int) connectionLimits {
	transactions, waiters := 1<<30, 4
	if poolSize > 0 {
		transactions = max(1, poolSize-max(1, poolSize/5))
		waiters = max(1, transactions/4)
	}
	return connectionLimits{semaphore.NewWeighted(int64(transactions)), semaphore.NewWeighted(int64(waiters))}
}

// begin starts a commit queue's transaction with the company locked. While another process holds that lock, it
// waits in short attempts and releases its connection between them. The timeout counts from calledAt, so that
// the timeouts of queued callers do not add up.
func (s *Store) begin(ctx context.Context, queue *commitQueue, company core.CompanyID, calledAt time.Time) (b *batch, err error) {
	for {
		if queue.lockHeld {
			b, err = s.retryBegin(ctx, company, calledAt)
		} else {
			b, err = s.tryBegin(ctx, company, firstLockWait)
		}
		if !errors.Is(err, errLockHeld) {
			queue.lockHeld = queue.lockHeld && err != nil
			return b, err
		}
		queue.lockHeld = true
	}
}

func (s *Store) retryBegin(ctx context.Context, company core.CompanyID, calledAt time.Time) (*batch, error) {
	if err := s.checkLockTimeout(ctx, calledAt); err != nil {
		return nil, err
	}
	if err := s.limits.waiters.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer s.limits.waiters.Release(1)
	return s.tryBegin(ctx, company, retryLockWait)
}

// tryBegin returns errLockHeld if the lock is not free within wait. It replaces pooled connections
// that have died or have become read-only.
func (s *Store) tryBegin(ctx context.Context, company core.CompanyID, wait time.Duration) (b *batch, err error) {
	if err := s.limits.transactions.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	err = s.retryIfDropped(func() error {
		b, err = s.openBatch(ctx, company, wait)
		if s.classifyError(err) != SessionReadOnly {
			return err
		}
		for range s.db.Writer.Stats().Idle + 1 { // the last is a new connection
			b, err = s.openBatch(ctx, company, wait)
			if s.classifyError(err) != SessionReadOnly {
				break
			}
		}
		return err
	})
	if err == nil {
		return b, nil
	}
	s.limits.transactions.Release(1)
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case s.classifyError(err) == LockHeld:
		return nil, errLockHeld
	}
	s.recordWriteFailure(err)
	return nil, wrapUnavailable(err)
}

func (s *Store) openBatch(ctx context.Context, company core.CompanyID, wait time.Duration) (*batch, error) {
	conn, err := s.db.Writer.Conn(ctx)
	if err != nil {
		return nil, err
	}
	// The transaction serves several callers, so no one context may end it.
	tx, err := conn.BeginTx(context.Background(), nil)
	if err != nil {
		s.releaseConn(conn, err)
		return nil, err
	}
	ses := s.newSession(tx)
	if err := ses.tryLock(company, wait, s.db.IdleTimeout); err != nil {
		_ = tx.Rollback() // there is nothing to lose
		s.releaseConn(conn, err)
		return nil, err
	}
	return &batch{session: ses, conn: conn, tx: tx, done: make(chan struct{})}, nil
}

// releaseConn returns a connection to the pool, or discards it if err shows that it is read-only.
func (s *Store) releaseConn(conn *sql.Conn, err error) {
	if s.classifyError(err) == SessionReadOnly {
		_ = conn.Raw(func(any) error { return driver.ErrBadConn }) // it returns that error
	}
	_ = conn.Close() // it fails only if it is closed already
}

func (s *Store) classifyError(err error) Failure {
	if err == nil {
		return OtherFailure
	}
	return s.db.Classify(err)
}
