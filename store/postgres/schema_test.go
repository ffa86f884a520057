package postgres_test

import (
	"errors"
	"testing"
	"time"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/testutil/pgtest"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/store/postgres"
)

// waitForLockWaiter returns the start time of a statement that waits for a lock, once there is one.
func waitForLockWaiter(t *testing.T, db *postgres.Store) (startedAt string) {
	t.Helper()
	for ; startedAt == ""; time.Sleep(5 * time.Millisecond) { // the server sends no signal
		startedAt = queryText(t, db, "SELECT COALESCE(MAX(query_start)::text, '') FROM pg_stat_activity WHERE wait_event_type = 'Lock'")
	}
	return startedAt
}

func TestWriteThatWaitsForANewerMigrationIsRejected(t *testing.T) {
	url := pgtest.URL(t)
	db, other := openStore(t, url), openStore(t, url)
	testenv.Must(countRows(t.Context(), db))(t)
	migration := testenv.Must(other.DB().Begin())(t)
	testenv.Must(migration.Exec("LOCK TABLE paperclip_heads IN EXCLUSIVE MODE; INSERT INTO paperclip_migrations VALUES (9999)"))(t)
	written := make(chan error)
	go func() {
		_, err := countRows(t.Context(), db)
		written <- err
	}()
	waitForLockWaiter(t, other)
	testenv.Check(t, db.CheckSchema(t.Context()))
	testenv.Check(t, migration.Commit())
	for _, err := range []error{<-written, db.CheckSchema(t.Context())} {
		if !errors.Is(err, core.ErrIncompatible) || !errors.Is(err, core.ErrUnavailable) {
			t.Errorf("got %v, expected ErrIncompatible and ErrUnavailable", err)
		}
	}
	testenv.Equal(t, "the last Seq", testenv.Must(db.Heads(t.Context()))(t)[acme], 1)
}
