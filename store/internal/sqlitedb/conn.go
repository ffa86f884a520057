package sqlitedb

import (
	"context"
	"database/sql/driver"
	"errors"
)

// maxPrepared bounds the number of prepared statements that a connection caches.
const maxPrepared = 400

// connector creates connections that cache their parameterized statements. There are a few such statements for
// each table, and preparing one costs more than executing it.
type connector struct{ driver.Connector }

func (c connector) Connect(ctx context.Context) (driver.Conn, error) {
	inner, err := c.Connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	return &conn{inner.(fullConn), map[string]driver.Stmt{}}, nil
}

// fullConn is what database/sql looks for in a connection.
type fullConn interface {
	driver.Conn
	driver.ConnBeginTx
	driver.ConnPrepareContext
	driver.ExecerContext
	driver.QueryerContext
	driver.Pinger
	driver.SessionResetter
	driver.Validator
}

type conn struct {
	fullConn
	prepared map[string]driver.Stmt
}

// prepareCached returns a cached prepared statement, or nil if query has no args or the cache is full.
func (c *conn) prepareCached(ctx context.Context, query string, args []driver.NamedValue) (driver.Stmt, error) {
	if len(args) == 0 {
		return nil, nil
	}
	if stmt := c.prepared[query]; stmt != nil || len(c.prepared) >= maxPrepared {
		return stmt, nil
	}
	stmt, err := c.PrepareContext(ctx, query)
	if err != nil {
		return nil, err
	}
	c.prepared[query] = stmt
	return stmt, nil
}

func (c *conn) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	stmt, err := c.prepareCached(ctx, query, args)
	if err != nil {
		return nil, err
	}
	if stmt == nil {
		return c.fullConn.ExecContext(ctx, query, args)
	}
	return stmt.(driver.StmtExecContext).ExecContext(ctx, args)
}

// QueryContext requires the rows of a cached statement to be closed before it runs again.
func (c *conn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	stmt, err := c.prepareCached(ctx, query, args)
	if err != nil {
		return nil, err
	}
	if stmt == nil {
		return c.fullConn.QueryContext(ctx, query, args)
	}
	return stmt.(driver.StmtQueryContext).QueryContext(ctx, args)
}

func (c *conn) Close() (err error) {
	for _, stmt := range c.prepared {
		err = errors.Join(err, stmt.Close())
	}
	return errors.Join(err, c.fullConn.Close())
}
