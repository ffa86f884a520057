package postgres_test

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/paperclip/paperclip/internal/testutil/pgtest"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/store/postgres"
)

func waitUntilWritable(t *testing.T, db *postgres.Store) {
	for db.CheckWritable(t.Context()) != nil {
		time.Sleep(10 * time.Millisecond) // recovery sends no signal
	}
}

func TestReadOnlyDatabaseIsReportedAndRecovers(t *testing.T) {
	server := pgtest.Start(t)
	server.Exec(t, "CREATE DATABASE shop")
	db := openStore(t, fmt.Sprintf("postgres://postgres@127.0.0.1:%d/shop?sslmode=disable", server.Port()))
	server.Exec(t, "ALTER DATABASE shop SET default_transaction_read_only = on")
	server.Exec(t, "SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity WHERE datname = 'shop'")
	testenv.AssertContains(t, db.CheckWritable(t.Context()), "read-only")
	var reads sync.WaitGroup
	for range 4 { // these leave read-only sessions in the pool
		reads.Go(func() { _, _ = db.DB().Exec("SELECT pg_sleep(0.05)") })
	}
	reads.Wait()
	server.Exec(t, "ALTER DATABASE shop RESET default_transaction_read_only")
	testenv.Check(t, appendEvent(t.Context(), db, acme))
	waitUntilWritable(t, db)
}

func TestFullDiskIsReportedAlthoughSmallWritesFit(t *testing.T) {
	db := openStore(t, pgtest.URL(t))
	testenv.Must(db.DB().Exec(`CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE disk_full; END $$;
		CREATE TRIGGER fail BEFORE INSERT ON paperclip_activity EXECUTE FUNCTION fail();
		CREATE TRIGGER fail BEFORE INSERT ON paperclip_probes FOR EACH ROW WHEN (length(NEW.payload) > 8192) EXECUTE FUNCTION fail()`))(t)
	testenv.Check(t, db.CheckWritable(t.Context()))
	testenv.AssertContains(t, appendEvent(t.Context(), db, acme), "disk_full")
	testenv.AssertContains(t, db.CheckWritable(t.Context()), "disk_full")
	testenv.Must(db.DB().Exec("DROP FUNCTION fail CASCADE"))(t)
	waitUntilWritable(t, db)
}

func TestHealthChecksShareWritesAndLeaveNoRows(t *testing.T) {
	db := openStore(t, pgtest.URL(t))
	testenv.Must(db.DB().Exec("ALTER TABLE paperclip_probes ADD COLUMN serial SERIAL"))(t)
	startedAt := time.Now()
	var checks sync.WaitGroup
	for range 500 {
		checks.Go(func() { _ = db.CheckWritable(t.Context()) })
	}
	checks.Wait()
	waitUntilWritable(t, db)
	limit := 1 + int(time.Since(startedAt)/time.Second)
	var writeCount int
	testenv.Check(t, db.DB().QueryRow("SELECT last_value FROM paperclip_probes_serial_seq WHERE is_called").Scan(&writeCount))
	if writeCount > limit {
		t.Errorf("500 checks made %d writes, expected at most %d", writeCount, limit)
	}
	testenv.Equal(t, "rows", queryText(t, db, "SELECT (SELECT count(*) FROM paperclip_probes) + (SELECT count(*) FROM paperclip_heads)"), "0")
}
