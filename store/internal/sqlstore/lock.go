package sqlstore

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/paperclip/paperclip/core"
)

// DefaultLockTimeout is how long an Update waits in all for a lock that another process holds.
const DefaultLockTimeout = 30 * time.Second

// How long one attempt to take a lock waits in the database.
const (
	firstLockWait = 100 * time.Millisecond
	retryLockWait = 250 * time.Millisecond
	// nestedLockWait is for a transaction that may hold other locks. It exceeds Postgres's
	// default deadlock_timeout, so that the server detects a deadlock.
	nestedLockWait = 2 * time.Second
)

// errLockHeld ends one attempt to take a lock. It does not fail the session.
var errLockHeld = fmt.Errorf("%w: another transaction holds the lock", core.ErrUnavailable)

// lock takes a company's lock in a transaction that is already open.
func (ses *session) lock(ctx context.Context, company core.CompanyID) error {
	if _, locked := ses.heads[company]; locked {
		return ses.failed
	}
	calledAt := time.Now()
	for {
		err := ses.tryLock(company, min(nestedLockWait, ses.s.db.LockTimeout), 0)
		if !errors.Is(err, errLockHeld) {
			return err
		}
		if err := ses.s.checkLockTimeout(ctx, calledAt); err != nil {
			return err
		}
	}
}

func (s *Store) checkLockTimeout(ctx context.Context, calledAt time.Time) error {
	if time.Since(calledAt) < s.db.LockTimeout {
		return ctx.Err()
	}
	return fmt.Errorf("%w: lock timeout: another transaction has held the write lock for %v; nothing was written", core.ErrUnavailable, s.db.LockTimeout)
}

// tryLock takes a company's lock, which is its row in heads, and checks the schema version.
func (ses *session) tryLock(company core.CompanyID, wait, idleTimeout time.Duration) error {
	acquired := false
	err := ses.withConn(func(ctx context.Context, conn executor) error {
		var seq, cacheVersion int64
		var version int
		err := ses.s.queryHead(ctx, conn, company, wait, idleTimeout).Scan(&seq, &cacheVersion, &version)
		if errors.Is(err, sql.ErrNoRows) && ses.s.db.OneWriter { // the company is new
			if _, err := conn.ExecContext(ctx, "INSERT INTO "+prefix+"heads VALUES ("+headKey(company)+", 0, 0)"); err != nil {
				return err
			}
			err = ses.s.queryHead(ctx, conn, company, wait, idleTimeout).Scan(&seq, &cacheVersion, &version)
		}
		if errors.Is(err, sql.ErrNoRows) {
			return nil
		}
		if err != nil {
			return err
		}
		acquired = true
		ses.heads[company] = &head{ses.s.cachePool.take(company, cacheVersion), seq, ses.savepoints, seq}
		return checkSchemaVersion(version)
	})
	if err == nil && !acquired {
		return errLockHeld
	}
	return err
}

func (s *Store) queryHead(ctx context.Context, conn executor, company core.CompanyID, wait, idleTimeout time.Duration) *sql.Row {
	if s.db.OneWriter { // the transaction has the only lock already
		const statement = "SELECT seq, stamp, (" + selectSchemaVersion + ") FROM " + prefix + "heads WHERE company_id = ?"
		return conn.QueryRowContext(ctx, statement, uuid.UUID(company).String())
	}
	return conn.QueryRowContext(ctx, fmt.Sprintf("SELECT * FROM %slock_head(%s, %d, %d)", prefix, headKey(company), wait.Milliseconds(), idleTimeout.Milliseconds()))
}

// headKey is a company's id as SQL. Unlike elsewhere, the zero id is not NULL.
func headKey(company core.CompanyID) string { return string(appendID(nil, company)) }

// updateWithoutLock runs an instance's Update outside a transaction, and sends its writes as one
// script. The server commits that by itself, so a process that freezes leaves no lock behind.
func (s *Store) updateWithoutLock(ctx context.Context, fn func(context.Context) error) error {
	if err := s.CheckSchema(ctx); err != nil {
		return err
	}
	ses := s.newSession(s.db.Writer)
	ses.autocommit, ses.heads[core.CompanyID{}] = true, &head{cache: &cache{}}
	if err := ses.runUpdate(ctx, core.CompanyID{}, fn); err != nil {
		return err
	}
	if err := ses.flush("", s.written...); err != nil {
		return err
	}
	for _, hook := range ses.hooks {
		hook()
	}
	return nil
}
