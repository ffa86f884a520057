// Package sqlstore is the one implementation of store.Store, for Postgres and SQLite.
//
// A write transaction holds its company's lock, so its reads stay valid. It can therefore serve reads by id
// from a cache, and send its writes at the end as one statement for each table. Callers that queue for a
// company share a group commit.
package sqlstore

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/uptrace/bun"
	"github.com/uptrace/bun/schema"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/store"
)

// prefix starts the name of every table, so that they can share a host's database.
const prefix = "paperclip_"

// Database is all that differs between the databases.
type Database struct {
	Dialect schema.Dialect
	// Writer and Reader may be the same pool.
	Writer, Reader *sql.DB
	// Types are the column types that stand for {id}, {time}, {bool}, {key} and {clustered} in migrations.
	Types ColumnTypes
	// OneWriter says that a write transaction excludes every other.
	OneWriter bool
	// Binds means that a call is cheap and compiling is expensive, so rows are inserted one at a time, as
	// parameters. Otherwise they are sent together to a stored procedure, whose plan the server caches.
	Binds bool
	// LockTimeout bounds an Update's wait for a lock that another process holds.
	LockTimeout time.Duration
	// IdleTimeout, unless it is zero, is set as each write transaction's limit on idle time.
	IdleTimeout time.Duration
	// MigrationLock is the statement that makes other migrators wait, if one is needed.
	MigrationLock string
	// WritersLock is the statement with which a migration waits for the open write transactions
	// and blocks new ones, if one is needed.
	WritersLock string
	// Match returns a FROM and a WHERE clause for the rows w of the words table that the full-text index has
	// under a company's prefix mark and word or, unless whole is set, a word that starts with it. Neither mark
	// nor word needs escaping.
	Match func(mark, word string, whole bool) string
	// InSubquery is a format that makes a subquery the right side of a membership test, so that its rows are
	// found first and then looked up.
	InSubquery string
	// Day is the expression for the first instant of the UTC day of occurred_at.
	Day string
	// Classify returns the kind of an error that is not nil.
	Classify func(error) Failure
	// Notify returns the statement that notifies other processes of a commit. own means that this process
	// observes the commit; Notify may then return a function that notifies them instead. Notify and Watch may be
	// nil.
	Notify func(company core.CompanyID, own bool) (statement string, afterCommit func())
	Watch  func(ctx context.Context, hint func(core.CompanyID))
}

// ColumnTypes are a database's names for our column types. Clustered ends the definition
// of a table that is best kept in the order of its key.
type ColumnTypes struct{ ID, Time, Bool, Key, Clustered string }

// Store implements [store.Store].
type Store struct {
	tables
	db  Database
	bun *bun.DB
	gen schema.QueryGen

	cachePool cachePool
	// unchangedMarker is sent instead of a field that has not changed. It is random, so that no user's text
	// equals it.
	unchangedMarker string
	// buffers hold statements while they are built.
	buffers chan []byte

	limits connectionLimits
	prober prober

	mu           sync.Mutex
	commitQueues map[core.CompanyID]*commitQueue
}

var _ store.Store = (*Store)(nil)

// Open brings the schema up to date and returns a Store. The pools stay the caller's.
func Open(ctx context.Context, db Database) (*Store, error) {
	dialect := dialectFor(db.Dialect)
	s := &Store{db: db, bun: bun.NewDB(db.Reader, dialect), gen: schema.NewQueryGen(dialect), commitQueues: map[core.CompanyID]*commitQueue{}}
	s.buffers, s.unchangedMarker = make(chan []byte, 2), rand.Text()
	s.limits = newConnectionLimits(db.Writer.Stats().MaxOpenConnections)
	s.defineTables()
	if err := s.migrate(ctx); err != nil {
		return nil, fmt.Errorf("migrate: %w", err)
	}
	return s, nil
}

// Files implements [store.Store]. A store that has files overrides it.
func (s *Store) Files() []string { return nil }

// Watch implements [core.Store].
func (s *Store) Watch(ctx context.Context, hint func(core.CompanyID)) {
	if s.db.Watch != nil {
		s.db.Watch(ctx, hint)
	}
}

// droppedRetries exceeds the size of our own pools, each of whose connections may be dead.
const droppedRetries = 32

// retryIfDropped repeats an action without side effects until it runs on a live connection.
func (s *Store) retryIfDropped(action func() error) (err error) {
	for range droppedRetries {
		if err = action(); s.classifyError(err) != ConnectionDropped {
			break
		}
	}
	return err
}

// query returns the rows of a SELECT. See read.
func query[T any](ctx context.Context, s *Store, statement string) (rows []T, err error) {
	err = s.read(ctx, statement, func(ctx context.Context, result *sql.Rows) error {
		rows = nil
		return s.bun.ScanRows(ctx, result, &rows)
	})
	return rows, err
}

// read runs a SELECT, inside ctx's transaction if it has one, whose writes it does not flush.
// scanRows must close the result, and is called again if the statement is retried.
func (s *Store) read(ctx context.Context, statement string, scanRows func(context.Context, *sql.Rows) error) (err error) {
	scan := func(ctx context.Context, conn bun.IConn) error {
		result, err := conn.QueryContext(ctx, statement)
		if err != nil {
			return err
		}
		return scanRows(ctx, result)
	}
	sc := s.scope(ctx)
	switch {
	case sc.session != nil:
		return sc.session.withConn(func(ctx context.Context, tx executor) error { return scan(ctx, tx) })
	case ctx.Err() != nil:
		return ctx.Err()
	case sc.host != nil:
		err = scan(context.WithoutCancel(ctx), sc.host)
	case s.db.OneWriter: // an interrupted connection could take an in-memory database with it
		err = scan(context.WithoutCancel(ctx), s.db.Reader)
	default:
		err = s.retryIfDropped(func() error { return scan(ctx, s.db.Reader) })
	}
	if err != nil && ctx.Err() != nil {
		return ctx.Err()
	}
	return wrapUnavailable(err)
}

func wrapUnavailable(err error) error {
	if err == nil || errors.Is(err, core.ErrUnavailable) {
		return err
	}
	return fmt.Errorf("%w: %w", core.ErrUnavailable, err)
}
