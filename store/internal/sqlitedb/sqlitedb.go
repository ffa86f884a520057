// Package sqlitedb holds the code shared by the SQLite file store and the in-memory store.
package sqlitedb

import (
	"context"
	"database/sql"
	"errors"

	"github.com/uptrace/bun/dialect/sqlitedialect"
	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/paperclip/paperclip/store/internal/sqlstore"
)

// Pool returns a pool of up to size connections to a DSN that ends in a query.
func Pool(dsn string, size int) (*sql.DB, error) {
	return openPool(dsn+"&_pragma=busy_timeout(30000)", size)
}

// WriterPool is Pool for a store's one writer. Its busy timeout is short, as no context can
// interrupt that wait; the store tries again until its own timeout.
func WriterPool(dsn string) (*sql.DB, error) {
	return openPool(dsn+"&_pragma=busy_timeout(100)", 1)
}

func openPool(dsn string, size int) (*sql.DB, error) {
	inner, err := sqlite.NewConnector(dsn + "&_txlock=immediate&_dqs=0&_pragma=temp_store(MEMORY)")
	if err != nil {
		return nil, err
	}
	db := sql.OpenDB(connector{inner})
	db.SetMaxOpenConns(size)
	db.SetMaxIdleConns(size)
	return db, nil
}

// Open returns a store on the pools. The writer must have one connection.
func Open(ctx context.Context, writer, reader *sql.DB) (*sqlstore.Store, error) {
	return sqlstore.Open(ctx, sqlstore.Database{
		Dialect: sqlitedialect.New(), Writer: writer, Reader: reader, OneWriter: true, Binds: true, InSubquery: "IN (%s)", Match: buildMatchClause,
		LockTimeout: sqlstore.DefaultLockTimeout, Classify: classifyError,
		Day:   "SUBSTR(occurred_at, 1, 10) || ' 00:00:00+00:00'",
		Types: sqlstore.ColumnTypes{ID: "TEXT", Time: "TEXT", Bool: "INTEGER", Key: "TEXT", Clustered: "WITHOUT ROWID"},
	})
}

func classifyError(err error) sqlstore.Failure {
	failure, ok := errors.AsType[*sqlite.Error](err)
	if !ok {
		return sqlstore.OtherFailure
	}
	switch failure.Code() & 0xff { // the primary result code
	case sqlite3.SQLITE_BUSY:
		return sqlstore.LockHeld
	case sqlite3.SQLITE_READONLY:
		return sqlstore.SessionReadOnly
	case sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR:
		return sqlstore.StorageFailed
	}
	return sqlstore.OtherFailure
}

// buildMatchClause uses an outer join, which SQLite omits when it only counts rows.
func buildMatchClause(mark, word string, whole bool) string {
	query := `"` + mark + word + `"`
	if !whole {
		query += "*"
	}
	return "paperclip_word_index x LEFT JOIN paperclip_words w ON w.n = x.rowid WHERE paperclip_word_index MATCH '" + query + "'"
}
