package postgres

import (
	"cmp"
	"context"
	"database/sql"
	"time"

	"github.com/paperclip/paperclip/store/internal/sqlstore"
)

// isUnconfigured is the condition for a row of pg_settings that is zero only by default.
const isUnconfigured = "setting = '0' AND source NOT IN ('client', 'session')"

// setDefaultTimeouts applies where no timeout is configured and the connection has not turned it off.
// pgdriver cannot cancel a statement, so the server bounds it, and a node that freezes inside a
// transaction loses its locks.
const setDefaultTimeouts = `SELECT set_config(name, '60s', false) FROM pg_settings
	WHERE name IN ('statement_timeout', 'idle_in_transaction_session_timeout') AND ` + isUnconfigured

// readTimeouts returns the bound on lock waits, and the idle timeout that the store must set
// in its own transactions because the pool's sessions have none.
func readTimeouts(ctx context.Context, pool *sql.DB) (lockTimeout, idleTimeout time.Duration, err error) {
	var lockMilliseconds int64
	var idleUnconfigured bool
	err = pool.QueryRowContext(ctx, `SELECT (SELECT setting::bigint FROM pg_settings WHERE name = 'lock_timeout'),
		(SELECT `+isUnconfigured+` FROM pg_settings WHERE name = 'idle_in_transaction_session_timeout')`).Scan(&lockMilliseconds, &idleUnconfigured)
	if idleUnconfigured {
		idleTimeout = time.Minute
	}
	return cmp.Or(time.Duration(lockMilliseconds)*time.Millisecond, sqlstore.DefaultLockTimeout), idleTimeout, err
}
