package queues

import (
	"context"
	"net/url"
	"os"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/prometheus/procfs"

	"github.com/paperclip/paperclip/internal/testutil/pgtest"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
)

// server is the Postgres that all contenders use.
type server struct {
	url   url.URL
	admin *pgx.Conn
	pid   int
}

func startPostgres(t *testing.T) *server {
	s := &server{url: *testenv.Must(url.Parse(pgtest.Start(t).URL(t)))(t)}
	s.url.RawQuery = "sslmode=disable"
	s.admin = testenv.Must(pgx.Connect(t.Context(), s.url.String()))(t)
	t.Cleanup(func() { testenv.Check(t, s.admin.Close(context.Background())) })
	backend := testenv.Must(procfs.NewProc(int(s.admin.PgConn().PID())))(t)
	s.pid = testenv.Must(backend.Stat())(t).PPID
	return s
}

// database returns the URL of an empty database. The test's end drops it, which leaves the next
// run no vacuuming or checkpoint to pay for.
func (s *server) database(t *testing.T) string {
	testenv.Must(s.admin.Exec(t.Context(), "CREATE DATABASE bench"))(t)
	t.Cleanup(func() { testenv.Must(s.admin.Exec(context.Background(), "DROP DATABASE bench WITH (FORCE)"))(t) })
	u := s.url
	u.Path = "/bench"
	return u.String()
}

// cpu returns the processor time so far of this process, and of all the server's, past and present.
func (s *server) cpu(t *testing.T) (client, server time.Duration) {
	const tick = 10 * time.Millisecond
	for _, p := range testenv.Must(procfs.AllProcs())(t) {
		switch stat, err := p.Stat(); {
		case err != nil: // it has exited
		case p.PID == os.Getpid():
			client = time.Duration(stat.UTime+stat.STime) * tick
		case p.PID == s.pid || stat.PPID == s.pid:
			server += time.Duration(int(stat.UTime+stat.STime)+stat.CUTime+stat.CSTime) * tick
		}
	}
	return client, server
}
