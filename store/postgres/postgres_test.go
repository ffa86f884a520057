package postgres_test

import (
	"context"
	"database/sql"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/uptrace/bun"
	"github.com/uptrace/bun/dialect/pgdialect"
	"github.com/uptrace/bun/driver/pgdriver"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/internal/testutil/pgtest"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/issue"
	pt "github.com/paperclip/paperclip/papercliptest"
	"github.com/paperclip/paperclip/store/postgres"
)

func TestMain(m *testing.M) { testenv.Main(m) }

var acme = core.CompanyID{1}

func openStore(t *testing.T, url string) *postgres.Store {
	t.Helper()
	db := testenv.Must(postgres.Open(t.Context(), url))(t)
	t.Cleanup(func() { testenv.Check(t, db.Close()) })
	return db
}

func hostDB(t *testing.T, url string) *bun.DB {
	db := bun.NewDB(sql.OpenDB(pgdriver.NewConnector(pgdriver.WithDSN(url))), pgdialect.New())
	t.Cleanup(func() { testenv.Check(t, db.Close()) })
	return db
}

// countRows adds one to a row and an event to the log, and returns the row's number.
func countRows(ctx context.Context, db *postgres.Store) (n int, err error) {
	err = db.Update(ctx, acme, func(ctx context.Context) error {
		c, _, err := kernel.Find(ctx, db.Comments(), core.CommentID{1})
		c.ID, c.CompanyID, c.Number = core.CommentID{1}, acme, c.Number+1
		db.Comments().Put(ctx, c)
		db.Append(ctx, core.Event{})
		n = c.Number
		return err
	})
	return n, err
}

func TestStoresOnOneDatabaseMigrateOnceAndSerializeWrites(t *testing.T) {
	url := pgtest.URL(t)
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() {
			db, err := postgres.Open(t.Context(), url)
			for i := 0; i < 10 && err == nil; i++ {
				_, err = countRows(t.Context(), db)
			}
			if err != nil || db.Close() != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
	db := openStore(t, url)
	testenv.Equal(t, "the count", testenv.Must(countRows(t.Context(), db))(t), 41)
	testenv.Equal(t, "the last Seq", testenv.Must(db.Heads(t.Context()))(t)[acme], 41)
}

func TestStoreSeesWhatAnotherWroteSinceItsLastCommit(t *testing.T) {
	url := pgtest.URL(t)
	stores := []*postgres.Store{openStore(t, url), openStore(t, url)}
	for i, which := range []int{0, 0, 1, 0, 1, 1} {
		testenv.Equal(t, "the count", testenv.Must(countRows(t.Context(), stores[which]))(t), i+1)
	}
}

func TestNewerSchemaIsRejected(t *testing.T) {
	url := pgtest.URL(t)
	testenv.Must(openStore(t, url).DB().Exec("INSERT INTO paperclip_migrations VALUES (9999)"))(t)
	_, err := postgres.Open(t.Context(), url)
	testenv.AssertContains(t, err, "upgrade")
}

func TestAuditLogIsAppendOnly(t *testing.T) {
	db := openStore(t, pgtest.URL(t))
	testenv.Must(countRows(t.Context(), db))(t)
	for _, statement := range []string{"UPDATE paperclip_activity SET actor_id = 'x'", "DELETE FROM paperclip_activity", "TRUNCATE paperclip_activity"} {
		_, err := db.DB().Exec(statement)
		testenv.AssertContains(t, err, "append-only")
	}
}

func TestJoinTheHostsTransaction(t *testing.T) {
	host := hostDB(t, pgtest.URL(t))
	testenv.Must(host.Exec("CREATE TABLE orders (id INT)"))(t)
	db := testenv.Must(postgres.New(t.Context(), host))(t)
	kit := pt.New(t, &paperclip.Config{Store: db})
	worker := kit.Hire("Worker", pt.Finish("Packed."))
	order := func() (bun.Tx, issue.Issue) {
		tx := testenv.Must(host.BeginTx(t.Context(), nil))(t)
		ctx := db.Join(kit.Ctx, tx)
		testenv.AssertErrorIs(kit.Issues.Create(ctx, issue.Draft{CompanyID: kit.Company.ID, Title: "Orphan", AssigneeID: worker.ID, BlockParent: true}))(t, core.ErrInvalid)
		is := testenv.Must(kit.Issues.Create(ctx, issue.Draft{CompanyID: kit.Company.ID, Title: "Pack", AssigneeID: worker.ID}))(t)
		testenv.Must(kit.Issues.Get(ctx, is.ID))(t)
		testenv.AssertErrorIs(kit.Issues.Get(kit.Ctx, is.ID))(t, core.ErrNotFound)
		testenv.Must(tx.Exec("INSERT INTO orders VALUES (1)"))(t)
		return tx, is.Issue
	}
	tx, undone := order()
	testenv.Check(t, tx.Rollback())
	testenv.AssertErrorIs(kit.Issues.Get(kit.Ctx, undone.ID))(t, core.ErrNotFound)
	testenv.Equal(t, "runs after the rollback", len(kit.RunsOf(worker)), 0)

	tx, kept := order()
	testenv.Check(t, tx.Commit())
	// Nothing polls or settles: only the commit's notification can start the run.
	testenv.Equal(t, "identifier", testenv.Must(kit.Issues.Wait(kit.Ctx, kept.ID))(t).Identifier, "ACM-1")
	kit.Interrupt()
	testenv.Check(t, db.Close())
	testenv.Equal(t, "orders, through a pool that is still open", testenv.Must(host.NewSelect().Table("orders").Count(t.Context()))(t), 1)
}

func TestKilledConnectionsAreReplaced(t *testing.T) {
	url := pgtest.URL(t)
	db, other := openStore(t, url+"&application_name=doomed"), openStore(t, url)
	ctx, cancel := context.WithCancel(t.Context())
	notifications, done := make(chan core.CompanyID, 1000), make(chan struct{})
	go func() {
		defer close(done)
		db.Watch(ctx, func(c core.CompanyID) { notifications <- c })
	}()
	defer func() {
		cancel()
		<-done
	}()
	kill := func() {
		testenv.Must(other.DB().Exec("SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity WHERE application_name = 'doomed'"))(t)
	}
	testenv.Equal(t, "the hint once subscribed", <-notifications, core.CompanyID{})
	testenv.Must(countRows(t.Context(), other))(t)
	for <-notifications != acme {
		continue
	}
	kill()
	testenv.Equal(t, "the count", testenv.Must(countRows(t.Context(), db))(t), 2)
	kill()
	testenv.Equal(t, "the last Seq", testenv.Must(db.Heads(t.Context()))(t)[acme], 2)
	for len(notifications) > 0 {
		<-notifications
	}
	testenv.Must(countRows(t.Context(), other))(t)
	if hint := <-notifications; hint != acme && !hint.IsZero() {
		t.Errorf("the hint after reconnecting is %v", hint)
	}
}

func TestURLForms(t *testing.T) {
	u := testenv.Must(url.Parse(pgtest.URL(t)))(t)
	schema := u.Query().Get("search_path")
	base := "postgresql://postgres@" + u.Host + "/postgres?"
	for _, form := range []string{
		base + "search_path=" + schema,
		" " + base + "sslmode=prefer&search_path=" + schema + "\n",
		base + "options=-c%20search_path%3D" + schema + "&channel_binding=prefer&pool_max_conns=4",
		base + "connect_timeout=0&read_timeout=0&write_timeout=0&search_path=" + schema,
		base + "pgbouncer=true&gssencmode=prefer&search_path=" + schema,
		"postgresql://postgres:p%40ss?word@" + u.Host + "?search_path=" + schema,
		"host=" + u.Hostname() + " port = " + u.Port() + ` user=postgres password='a \' b' options='-c search_path=` + schema + "'",
		"hostaddr=" + u.Hostname() + " port=" + u.Port() + " user=postgres search_path=" + schema + " password=",
		"postgres://?user=postgres&password=un@used&dbname=postgres&host=" + u.Hostname() + "&port=" + u.Port() + "&search_path=" + schema,
	} {
		t.Run("", func(t *testing.T) {
			var got string
			testenv.Check(t, openStore(t, form).DB().QueryRow("SELECT current_schema()").Scan(&got))
			testenv.Equal(t, form, got, schema)
		})
	}
	const password = "hunter2"
	for _, bad := range []string{
		"host=" + u.Hostname() + " port=" + u.Port() + " user=postgres password=my " + password,
		"host=" + u.Hostname() + " port=" + u.Port() + " user=postgres password='" + password,
		"postgres://postgres:my@" + password + "@" + u.Host + "/postgres",
		"postgres://postgres:1/" + password + "@" + u.Host + "/postgres",
		"postgres://postgres:my?a=" + password + "@" + u.Host + "/postgres",
		"postgres://postgres:" + password + "%zz@" + u.Host,
		"postgres://postgres:" + password + "@" + u.Host + "/missing",
		"postgres://postgres:" + password + "@" + u.Host + "/postgres?sslmode=sometimes",
		"postgres://postgres:" + password + "@" + u.Host + "/postgres?sslmode=require",
		"postgres://postgres@" + u.Host + "/missing?password=" + password,
	} {
		if _, err := postgres.Open(t.Context(), bad); err == nil || strings.Contains(err.Error(), password) {
			t.Errorf("%s: got %v, want an error without the password", bad, err)
		}
	}
}

func TestSessionTimeZoneDoesNotMatter(t *testing.T) {
	for _, zone := range []string{"Asia/Kolkata", "America/St_Johns"} {
		kit := pt.New(t, &paperclip.Config{Store: openStore(t, pgtest.URL(t)+"&timezone="+zone)})
		is := kit.Assign(kit.Hire("Worker", pt.Finish("")), "Task")
		kit.Settle()
		testenv.Equal(t, zone, kit.Issue(is.ID).CompletedAt, kit.Clock.Now())
	}
}
