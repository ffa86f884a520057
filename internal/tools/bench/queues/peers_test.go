package queues

import (
	"context"
	"log/slog"
	"os"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dbos-inc/dbos-transact-golang/dbos"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"

	"github.com/paperclip/paperclip/internal/testutil/testenv"
)

var quiet = slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError}))

// connect returns a pool as large as DBOS's own. By default pgx's has four connections, which would hold the callers up.
func connect(t *testing.T, url string) *pgxpool.Pool {
	pool := testenv.Must(pgxpool.New(context.Background(), url+"&pool_max_conns=20"))(t)
	t.Cleanup(pool.Close)
	return pool
}

func count(t *testing.T, pool *pgxpool.Pool, from string) (n int) {
	testenv.Check(t, pool.QueryRow(t.Context(), "SELECT count(*) FROM "+from).Scan(&n))
	return n
}

type job struct{ N int }

func (job) Kind() string { return "empty" }

type riverQueue struct {
	t      *testing.T
	pool   *pgxpool.Pool
	client *river.Client[pgx.Tx]
	worked atomic.Int64
}

func openRiver(tuned bool) opener {
	return func(t *testing.T, url string, began func()) queue {
		q := &riverQueue{t: t, pool: connect(t, url)}
		driver := riverpgxv5.New(q.pool)
		testenv.Must(testenv.Must(rivermigrate.New(driver, &rivermigrate.Config{Logger: quiet}))(t).Migrate(t.Context(), rivermigrate.DirectionUp, nil))(t)
		c := &river.Config{Logger: quiet, Workers: river.NewWorkers(), Queues: map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: workers}}}
		if tuned { // the settings of the command "river bench"
			c.FetchCooldown, c.FetchPollInterval = 2*time.Millisecond, 20*time.Millisecond
			c.Queues[river.QueueDefault] = river.QueueConfig{MaxWorkers: 2000}
		}
		river.AddWorker(c.Workers, river.WorkFunc(func(context.Context, *river.Job[job]) error {
			began()
			q.worked.Add(1)
			return nil
		}))
		q.client = testenv.Must(river.NewClient(driver, c))(t)
		return q
	}
}

func (q *riverQueue) start() { testenv.Check(q.t, q.client.Start(q.t.Context())) }

func (q *riverQueue) add(i int) error {
	_, err := q.client.Insert(q.t.Context(), job{i}, nil)
	return err
}

func (q *riverQueue) fill(n int) {
	testenv.Must(q.client.InsertManyFast(q.t.Context(), slices.Repeat([]river.InsertManyParams{{Args: job{}}}, n)))(q.t)
}

// finish stops the client after the last job. That stores the last batch of results at once,
// where a timer would add up to a quarter of a second to a short run.
func (q *riverQueue) finish(n int) {
	for deadline := time.Now().Add(10 * time.Minute); q.worked.Load() < int64(n) && time.Now().Before(deadline); {
		time.Sleep(2 * time.Millisecond)
	}
	testenv.Check(q.t, q.client.Stop(q.t.Context()))
}

func (q *riverQueue) verify(n int) {
	testenv.Equal(q.t, "jobs completed", count(q.t, q.pool, "river_job WHERE state = 'completed' AND attempt = 1"), n)
}

// dbosQueue runs each workflow directly, which is DBOS's quickest way, and its caller waits for it.
type dbosQueue struct {
	t   *testing.T
	url string
	ctx dbos.Context
}

const steps = 3

func workflow(ctx dbos.Context, n int) (_ int, err error) {
	for i := 0; i < steps && err == nil; i++ {
		n, err = dbos.RunAsStep(ctx, func(context.Context) (int, error) { return n + 1, nil })
	}
	return n, err
}

func openDBOS(t *testing.T, url string, _ func()) queue {
	ctx := testenv.Must(dbos.NewContext(context.Background(), dbos.Config{AppName: "bench", DatabaseURL: url, Logger: quiet}))(t)
	t.Cleanup(func() { testenv.Check(t, dbos.Shutdown(ctx, time.Minute)) })
	dbos.RegisterWorkflow(ctx, workflow)
	return &dbosQueue{t, url, ctx}
}

func (q *dbosQueue) start() { testenv.Check(q.t, dbos.Launch(q.ctx)) }

func (q *dbosQueue) add(i int) error {
	handle, err := dbos.RunWorkflow(q.ctx, workflow, i)
	if err == nil {
		_, err = handle.GetResult()
	}
	return err
}

func (q *dbosQueue) fill(int) { q.t.Fatal("a workflow that is run directly has no backlog") }

func (q *dbosQueue) finish(int) {}

func (q *dbosQueue) verify(n int) {
	pool := connect(q.t, q.url)
	testenv.Equal(q.t, "workflows done", count(q.t, pool, "dbos.workflow_status WHERE status = 'SUCCESS'"), n)
	testenv.Equal(q.t, "steps stored", count(q.t, pool, "dbos.operation_outputs"), steps*n)
}
