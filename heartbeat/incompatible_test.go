package heartbeat_test

import (
	"database/sql"
	"errors"
	"path/filepath"
	"testing"
	"time"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	pt "github.com/paperclip/paperclip/papercliptest"
	"github.com/paperclip/paperclip/store/postgres"
	"github.com/paperclip/paperclip/store/sqlite"
)

// newMigratableKit returns an engine with one slot, and a function that migrates its database as a newer release would.
func newMigratableKit(t *testing.T, storeName string) (kit *pt.Kit, migrate func()) {
	config := paperclip.Config{MaxRuns: 1, Poll: paperclip.DefaultPoll}
	var db *sql.DB
	if storeName == "postgres" {
		store := testenv.Open(t, storeName).(*postgres.Store)
		config.Store, db = store, store.DB().DB
	} else {
		path := filepath.Join(t.TempDir(), "paperclip.db")
		store := testenv.Must(sqlite.Open(t.Context(), path))(t)
		config.Store, db = store, testenv.Must(sql.Open("sqlite", path+"?_pragma=busy_timeout(60000)"))(t)
		t.Cleanup(func() { testenv.Check(t, errors.Join(db.Close(), store.Close())) })
	}
	return pt.New(t, &config), func() {
		testenv.Must(db.Exec("INSERT INTO paperclip_migrations VALUES (9999); UPDATE paperclip_heads SET stamp = ~stamp"))(t)
	}
}

func assertFailed(t *testing.T, kit *pt.Kit) {
	t.Helper()
	select {
	case <-kit.Failed():
	case <-time.After(time.Minute):
		t.Fatal("the engine is still running")
	}
	if !errors.Is(kit.Err(), core.ErrIncompatible) {
		t.Errorf("Err returned %v, expected core.ErrIncompatible", kit.Err())
	}
}

func TestAnIdleNodeStopsOnANewerSchema(t *testing.T) {
	for _, storeName := range []string{"sqlite", "postgres"} {
		t.Run(storeName, func(t *testing.T) {
			t.Parallel()
			kit, migrate := newMigratableKit(t, storeName)
			kit.Settle()
			testenv.Check(t, kit.Err())
			migrate()
			kit.Clock.Advance(paperclip.DefaultPoll)
			assertFailed(t, kit)
			testenv.Check(t, kit.Stop(t.Context()))
			if err := kit.Start(t.Context()); !errors.Is(err, core.ErrIncompatible) {
				t.Errorf("Start returned %v, expected core.ErrIncompatible", err)
			}
		})
	}
}

func TestANodeInterruptsItsRunsOnANewerSchema(t *testing.T) {
	for _, storeName := range []string{"sqlite", "postgres"} {
		t.Run(storeName, func(t *testing.T) {
			t.Parallel()
			kit, migrate := newMigratableKit(t, storeName)
			turns := make(chan *pt.Turn, 2)
			cto := kit.Hire("CTO", func(turn *pt.Turn) error {
				turns <- turn
				return pt.Hang()(turn)
			})
			kit.Assign(cto, "Live")
			kit.Assign(cto, "Queued")
			kit.Settle()
			live := <-turns
			migrate()
			testenv.Check(t, pt.Spend(core.Cent)(live))
			kit.Clock.Advance(paperclip.DefaultPoll)
			assertFailed(t, kit)
			<-live.Done()
			testenv.Check(t, kit.Stop(t.Context())) // which has no deadline
			testenv.Equal(t, "runs started after the migration", len(turns), 0)
		})
	}
}
