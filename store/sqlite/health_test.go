package sqlite_test

import (
	"context"
	"testing"
	"time"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/store/sqlite"
)

func openStore(t *testing.T, path string) *sqlite.Store {
	db := testenv.Must(sqlite.Open(t.Context(), path))(t)
	t.Cleanup(func() { testenv.Check(t, db.Close()) })
	return db
}

func waitUntilWritable(t *testing.T, db *sqlite.Store) {
	for db.CheckWritable(t.Context()) != nil {
		time.Sleep(10 * time.Millisecond) // recovery sends no signal
	}
}

func TestAnotherProcessesWriteLockDelaysOnlyWrites(t *testing.T) {
	path, other := openRawDatabase(t)
	db := openStore(t, path)
	holder := testenv.Must(other.Begin())(t)
	testenv.Must(holder.Exec("UPDATE paperclip_heads SET seq = seq"))(t)
	write := func(ctx context.Context) <-chan error {
		written := make(chan error, 1)
		go func() { written <- db.Update(ctx, core.CompanyID{1}, func(context.Context) error { return nil }) }()
		return written
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancelled, waiting := write(ctx), write(t.Context())
	opened := make(chan error, 1)
	go func() {
		_, err := appendEvent(t.Context(), path)
		opened <- err
	}()

	testenv.AssertContains(t, db.CheckWritable(t.Context()), "did not commit")
	testenv.Equal(t, "the last Seq", testenv.Must(db.Heads(t.Context()))(t)[core.CompanyID{1}], 1)
	cancel()
	testenv.Equal(t, "error", <-cancelled, context.Canceled)

	testenv.Check(t, holder.Rollback())
	testenv.Check(t, <-waiting)
	testenv.Check(t, <-opened)
	waitUntilWritable(t, db)
}
