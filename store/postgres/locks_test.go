package postgres_test

import (
	"context"
	"errors"
	"testing"

	"github.com/uptrace/bun"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/testutil/pgtest"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/store/postgres"
)

func appendEvent(ctx context.Context, db *postgres.Store, company core.CompanyID) error {
	return db.Update(ctx, company, func(ctx context.Context) error {
		db.Append(ctx, core.Event{})
		return nil
	})
}

// holdLocks keeps a transaction open for each company, as a frozen node does, until release is called.
func holdLocks(t *testing.T, db *postgres.Store, companies ...core.CompanyID) (release func()) {
	ctx, cancel := context.WithCancel(t.Context())
	locked, ended := make(chan struct{}), make(chan error, len(companies))
	for _, company := range companies {
		go func() {
			ended <- db.Update(ctx, company, func(context.Context) error {
				locked <- struct{}{}
				<-ctx.Done()
				return nil
			})
		}()
		select {
		case <-locked:
		case err := <-ended:
			t.Fatal(err)
		}
	}
	return func() {
		cancel()
		for range companies {
			testenv.Check(t, <-ended)
		}
	}
}

// makeCompanyIDs returns count ids, of which the first is the instance's.
func makeCompanyIDs(count int) []core.CompanyID {
	ids := make([]core.CompanyID, count)
	for i := 1; i < count; i++ {
		ids[i] = core.NewID[core.CompanyID]()
	}
	return ids
}

func openOnHostPool(t *testing.T, url string) *postgres.Store {
	host := hostDB(t, url)
	host.SetMaxOpenConns(4)
	return testenv.Must(postgres.New(t.Context(), host))(t)
}

func renewLease(ctx context.Context, db *postgres.Store, id heartbeat.NodeID) error {
	return db.Update(core.WithoutLock(ctx), core.CompanyID{}, func(ctx context.Context) error {
		db.Leases().Put(ctx, heartbeat.Lease{Record: core.Record[heartbeat.NodeID]{ID: id}, Beats: 7})
		return nil
	})
}

func TestFrozenNodeBlocksOnlyTheCompaniesThatItHasLocked(t *testing.T) {
	for name, openHealthy := range map[string]func(*testing.T, string) *postgres.Store{
		"Open": func(t *testing.T, url string) *postgres.Store { return openStore(t, url+"&pool_max_conns=8") },
		"New":  openOnHostPool,
	} {
		t.Run(name, func(t *testing.T) {
			url, companies := pgtest.URL(t), makeCompanyIDs(16)
			healthy := openHealthy(t, url)
			for _, company := range companies[:8] { // the others' lock rows are new, and not yet committed
				testenv.Check(t, appendEvent(t.Context(), healthy, company))
			}
			frozen := openStore(t, url)
			release := holdLocks(t, frozen, companies...)
			written := make(chan error, len(companies))
			for _, company := range companies {
				go func() { written <- appendEvent(t.Context(), healthy, company) }()
			}
			waitForLockWaiter(t, frozen)

			node := core.NewID[heartbeat.NodeID]()
			testenv.Check(t, appendEvent(t.Context(), healthy, acme))
			testenv.Check(t, renewLease(t.Context(), healthy, node))
			testenv.Equal(t, "beats", testenv.Must(healthy.Leases().Get(t.Context(), node))(t).Beats, 7)
			testenv.Check(t, healthy.CheckWritable(t.Context()))
			testenv.Equal(t, "blocked writes that have returned", len(written), 0)

			release()
			for range companies {
				testenv.Check(t, <-written)
			}
		})
	}
}

func TestStuckWritersLeaveConnectionsForReadsAndLeases(t *testing.T) {
	db := openOnHostPool(t, pgtest.URL(t))
	release := holdLocks(t, db, makeCompanyIDs(3)...)
	written := make(chan error, 1)
	go func() { written <- appendEvent(t.Context(), db, acme) }()
	testenv.AssertContains(t, db.CheckWritable(t.Context()), "did not commit")
	testenv.Must(db.Heads(t.Context()))(t)
	testenv.Check(t, renewLease(t.Context(), db, core.NewID[heartbeat.NodeID]()))
	testenv.Equal(t, "writes beyond the limit that have returned", len(written), 0)
	release()
	testenv.Check(t, <-written)
	waitUntilWritable(t, db)
}

func TestLockWaitEndsWithTheTimeoutOrTheContext(t *testing.T) {
	url := pgtest.URL(t)
	bounded, unbounded := openStore(t, url+"&lock_timeout=300ms"), openStore(t, url)
	defer holdLocks(t, openStore(t, url), acme)()

	const callerCount = 50
	written := make(chan error, callerCount)
	for range callerCount {
		go func() { written <- appendEvent(t.Context(), bounded, acme) }()
	}
	for range callerCount {
		err := <-written
		testenv.AssertContains(t, err, "lock timeout", "nothing was written")
		testenv.Equal(t, "is ErrUnavailable", errors.Is(err, core.ErrUnavailable), true)
	}

	ctx, cancel := context.WithCancel(t.Context())
	go func() { written <- appendEvent(ctx, unbounded, acme) }()
	waitForLockWaiter(t, unbounded)
	cancel()
	testenv.Equal(t, "error", <-written, context.Canceled)
}

func TestLockTimeoutLeavesTheHostsTransactionUsableAndUnchanged(t *testing.T) {
	url := pgtest.URL(t)
	db := openOnHostPool(t, url+"&lock_timeout=300ms")
	defer holdLocks(t, openStore(t, url), acme)()
	testenv.Check(t, db.DB().RunInTx(t.Context(), nil, func(ctx context.Context, tx bun.Tx) error {
		testenv.Must(tx.Exec("SET LOCAL lock_timeout = '9s'"))(t)
		testenv.AssertContains(t, appendEvent(db.Join(ctx, tx), db, acme), "lock timeout")
		testenv.Check(t, appendEvent(db.Join(ctx, tx), db, core.CompanyID{2}))
		var lockTimeout, idleTimeout string
		err := tx.QueryRow("SELECT current_setting('lock_timeout'), current_setting('idle_in_transaction_session_timeout')").Scan(&lockTimeout, &idleTimeout)
		testenv.Equal(t, "the host's timeouts", lockTimeout+" "+idleTimeout, "9s 0")
		return err
	}))
	testenv.Equal(t, "the last Seq", testenv.Must(db.Heads(t.Context()))(t)[core.CompanyID{2}], 1)
}

func TestTransactionsOnAHostsPoolHaveAnIdleTimeout(t *testing.T) {
	db := openOnHostPool(t, pgtest.URL(t))
	testenv.Must(db.DB().Exec(`CREATE TABLE observed (setting TEXT);
		CREATE FUNCTION observe() RETURNS trigger LANGUAGE plpgsql AS $$
			BEGIN INSERT INTO observed VALUES (current_setting('idle_in_transaction_session_timeout')); RETURN NULL; END $$;
		CREATE TRIGGER observe AFTER INSERT ON paperclip_activity EXECUTE FUNCTION observe()`))(t)
	testenv.Check(t, appendEvent(t.Context(), db, acme))
	testenv.Equal(t, "inside the transaction", queryText(t, db, "SELECT setting FROM observed"), "1min")
	testenv.Equal(t, "afterwards", queryText(t, db, "SHOW idle_in_transaction_session_timeout"), "0")
}

func TestWriteOutwaitsTheDriversReadTimeout(t *testing.T) {
	url := pgtest.URL(t)
	db, holder := openOnHostPool(t, url+"&read_timeout=3s"), openStore(t, url)
	release := holdLocks(t, holder, acme)
	written := make(chan error, 1)
	go func() { written <- appendEvent(t.Context(), db, acme) }()
	for attempts := map[string]bool{}; len(attempts) <= 14 && len(written) == 0; { // of 250 ms each
		attempts[waitForLockWaiter(t, holder)] = true
	}
	release()
	testenv.Check(t, <-written)
}
