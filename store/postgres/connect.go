package postgres

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/uptrace/bun/driver/pgdriver"
)

// openPool returns a pool that has connected once.
func openPool(ctx context.Context, c config) (*sql.DB, error) {
	if err := checkDefaultDatabase(ctx, c); err != nil {
		return nil, err
	}
	pool := sql.OpenDB(pgdriver.NewConnector(pgdriver.WithReadTimeout(c.readTimeout), pgdriver.WithWriteTimeout(c.writeTimeout),
		func(driver *pgdriver.Config) {
			driver.TLSConfig, driver.EnableTracing = nil, false // it knows neither the real transport nor the real address
			driver.Dialer = func(ctx context.Context, _, _ string) (net.Conn, error) { return c.dial(ctx) }
		}))
	pool.SetMaxOpenConns(c.poolSize)
	pool.SetMaxIdleConns(c.poolSize)
	if err := pool.PingContext(ctx); err != nil {
		return nil, errors.Join(err, pool.Close())
	}
	return pool, nil
}

// dial returns an authenticated connection for pgdriver.
func (c config) dial(ctx context.Context) (net.Conn, error) {
	conn, err := c.connect(ctx)
	if err != nil {
		return nil, err
	}
	defer func() { _ = conn.Close(ctx) }() // a no-op after the handoff
	if err := checkSession(conn); err != nil {
		return nil, err
	}
	return handOff(ctx, conn)
}

// connect has pgconn choose a host, negotiate TLS and authenticate, and then applies the server settings.
func (c config) connect(ctx context.Context) (*pgconn.PgConn, error) {
	return pgconn.Connect2(ctx, c.format(), pgconn.ConnectOptions2{AfterConnect: c.applyServerSettings})
}

// applyServerSettings uses statements, since a pooler rejects unknown startup parameters.
func (c config) applyServerSettings(ctx context.Context, conn *pgconn.PgConn) error {
	var batch pgconn.Batch
	for name, value := range c.serverSettings {
		batch.ExecParams("SELECT set_config($1, $2, false)", [][]byte{[]byte(name), []byte(value)}, nil, nil, nil)
	}
	batch.ExecParams(setDefaultTimeouts, nil, nil, nil, nil)
	return conn.ExecBatch(ctx, &batch).Close()
}

// checkSession rejects the settings under which the store's SQL or pgdriver's parsing would be wrong.
func checkSession(conn *pgconn.PgConn) error {
	for _, required := range []struct{ name, prefix, remedy string }{
		{"server_encoding", "UTF8", "create the database with ENCODING 'UTF8'"},
		{"client_encoding", "UTF8", "set client_encoding=UTF8"},
		{"standard_conforming_strings", "on", "set standard_conforming_strings=on"},
		{"DateStyle", "ISO", "set datestyle=ISO"},
	} {
		value := conn.ParameterStatus(required.name)
		if !strings.HasPrefix(value, required.prefix) {
			return fmt.Errorf("%s is %q; %s", required.name, value, required.remedy)
		}
	}
	return nil
}
