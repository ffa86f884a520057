// Package postgres stores an engine's records in PostgreSQL 13 or later. Any number
// of engines can share one database, and so can the host: every table's name starts
// with "paperclip_".
package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/uptrace/bun"
	"github.com/uptrace/bun/dialect"
	"github.com/uptrace/bun/dialect/pgdialect"

	"github.com/paperclip/paperclip/store"
	"github.com/paperclip/paperclip/store/internal/sqlstore"
)

// beginMigration waits for other migrators. If the tables exist, it then puts their schema first in
// the search path, so that no new table in an earlier schema shadows them.
const beginMigration = `SET LOCAL statement_timeout = 0; SET LOCAL lock_timeout = 0; SET LOCAL client_min_messages = warning;
	SELECT pg_advisory_xact_lock(hashtext('paperclip_migrations'));
	SELECT set_config('search_path', relnamespace::regnamespace || ',' || current_setting('search_path'), true)
		FROM pg_class WHERE oid = to_regclass('paperclip_migrations');`

// Store is a [store.Store] in a PostgreSQL database.
type Store struct {
	store.Store
	sql   *sqlstore.Store
	db    *bun.DB
	owned bool

	credentialFiles []string
}

// Open connects as libpq does, and brings the schema up to date. connString is a postgres:// URL
// or keyword=value pairs. The PG* environment variables, the service file and the password file
// supply what it omits. It may also have server settings such as search_path. A setting that
// cannot be honoured is an error, and no error includes the password.
func Open(ctx context.Context, connString string) (*Store, error) {
	c, err := parseConfig(connString)
	if err != nil {
		return nil, fmt.Errorf("postgres: %w", err)
	}
	pool, err := openPool(ctx, c)
	if err != nil {
		return nil, fmt.Errorf("postgres: %w", err)
	}
	s, err := New(ctx, bun.NewDB(pool, pgdialect.New()))
	if err != nil {
		return nil, errors.Join(err, pool.Close())
	}
	s.owned, s.credentialFiles = true, c.listCredentialFiles()
	return s, nil
}

// New uses the host's database and pool, and brings the schema up to date. The pool
// should have at least four connections. Set its limit first: the store's writes leave a
// fifth of it free. On a driver other than pgdriver, or behind a pooler in transaction mode,
// other nodes' commits are noticed only by polling.
func New(ctx context.Context, db *bun.DB) (*Store, error) {
	if db.Dialect().Name() != dialect.PG {
		return nil, fmt.Errorf("postgres: the database's dialect is %s, expected pg", db.Dialect().Name())
	}
	lockTimeout, idleTimeout, err := readTimeouts(ctx, db.DB)
	if err != nil {
		return nil, fmt.Errorf("postgres: %w", err)
	}
	notifications := newNotifier(db)
	inner, err := sqlstore.Open(ctx, sqlstore.Database{
		Dialect: pgdialect.New(), Writer: db.DB, Reader: db.DB,
		Types:       sqlstore.ColumnTypes{ID: "UUID", Time: "TIMESTAMPTZ", Bool: "BOOLEAN", Key: `TEXT COLLATE "C"`},
		LockTimeout: lockTimeout, IdleTimeout: idleTimeout, Day: "date_trunc('day', occurred_at, 'UTC')",
		MigrationLock: beginMigration,
		WritersLock:   "LOCK TABLE paperclip_heads IN EXCLUSIVE MODE;",
		InSubquery:    "= ANY(ARRAY(%s))", Match: buildMatchClause, Classify: classifyError, Notify: notifications.notify, Watch: notifications.watch,
	})
	if err != nil {
		return nil, fmt.Errorf("postgres: %w", err)
	}
	return &Store{Store: inner, sql: inner, db: db}, nil
}

// Files implements [store.Store].
func (s *Store) Files() []string { return slices.Clone(s.credentialFiles) }

// DB returns the database, for the host's own queries and transactions.
func (s *Store) DB() *bun.DB { return s.db }

// Join returns a context in which the engine reads and writes through the host's
// transaction, so that both commit or neither does. Agents are woken after the commit.
//
// A call that the engine rejects leaves the transaction usable. A company that is written stays locked until
// the transaction ends: keep it short, and make no engine write with another context meanwhile.
func (s *Store) Join(ctx context.Context, tx bun.Tx) context.Context { return s.sql.Join(ctx, tx.Tx) }

// Close closes the pool if [Open] made it. Stop the engine first.
func (s *Store) Close() error {
	if !s.owned {
		return nil
	}
	return s.db.Close()
}

// buildMatchClause also searches the rows that are too long to be indexed, which are under the word "_". The
// query is hidden from the planner, which would estimate that a prefix matches 2% of all companies' rows and,
// on a large table, JIT-compile the statement.
func buildMatchClause(mark, word string, whole bool) string {
	query := "''" + mark + word + "''"
	if !whole {
		query += ":*"
	}
	return "paperclip_words w WHERE paperclip_lexemes(w.company_id, w.words) @@ (SELECT '" + query + " | ''" + mark + "_'''::tsquery) AND " + sqlstore.WordCondition(word, whole)
}
