// Package pgtest gives tests a throwaway PostgreSQL server, started from the
// binaries on this machine.
package pgtest

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/uptrace/bun/driver/pgdriver"
)

// Server is a running PostgreSQL server.
type Server struct {
	bin, dir string
	port     int
	cmd      *exec.Cmd
	exited   chan struct{}
	admin    *sql.DB
	serial   atomic.Int64
	kept     bool // the data outlives the server
}

var shared struct {
	once   sync.Once
	server *Server
	err    error
}

// Main runs a package's tests and then stops the server that [URL] started.
func Main(m *testing.M) int {
	code := m.Run()
	if shared.server != nil {
		shared.server.Close()
	} else if errors.Is(shared.err, errAbsent) {
		fmt.Println("skipped the tests on Postgres:", errAbsent)
	}
	return code
}

var errAbsent = errors.New("no PostgreSQL server binaries on this machine")

// URL returns the URL of a new, empty schema on the package's shared server. It
// skips the test if there is no PostgreSQL, unless PAPERCLIP_TEST_REQUIRE_POSTGRES is 1.
func URL(t testing.TB) string {
	t.Helper()
	shared.once.Do(func() { shared.server, shared.err = start("", "-c", "fsync=off") })
	check(t, shared.err)
	return shared.server.URL(t)
}

// Start returns a server for one test, with default durability.
func Start(t testing.TB) *Server {
	t.Helper()
	return StartIn(t, "")
}

// StartIn is Start with the data kept in dir, where a later server finds it. With "" it is not kept.
func StartIn(t testing.TB, dir string) *Server {
	t.Helper()
	s, err := start(dir)
	check(t, err)
	t.Cleanup(s.Close)
	return s
}

func check(t testing.TB, err error) {
	t.Helper()
	if errors.Is(err, errAbsent) && os.Getenv("PAPERCLIP_TEST_REQUIRE_POSTGRES") != "1" {
		t.Skip(err)
	} else if err != nil {
		t.Fatal(err)
	}
}

// URL returns the URL of a new, empty schema.
func (s *Server) URL(t testing.TB) string {
	t.Helper()
	return s.Schema(t, fmt.Sprint("test", s.serial.Add(1)))
}

// Schema returns the URL of a schema, which it creates if need be.
func (s *Server) Schema(t testing.TB, schema string) string {
	t.Helper()
	if _, err := s.admin.ExecContext(context.Background(), "CREATE SCHEMA IF NOT EXISTS "+schema); err != nil {
		t.Fatal(err)
	}
	return s.url() + "&search_path=" + schema
}

// Port returns the server's port on 127.0.0.1.
func (s *Server) Port() int { return s.port }

// Exec runs a statement as the superuser, in the database "postgres".
func (s *Server) Exec(t testing.TB, statement string) {
	t.Helper()
	_, err := s.admin.ExecContext(context.Background(), statement)
	check(t, err)
}

// PID returns the id of the server's first process, the parent of its others.
func (s *Server) PID() int { return s.cmd.Process.Pid }

func (s *Server) url() string {
	return fmt.Sprintf("postgres://postgres@127.0.0.1:%d/postgres?sslmode=disable", s.port)
}

func binaries() string {
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
	if onPath, err := exec.LookPath("initdb"); err == nil {
		found = append(found, onPath)
	}
	if len(found) == 0 {
		return ""
	}
	return filepath.Dir(found[len(found)-1])
}

func start(dir string, args ...string) (_ *Server, err error) {
	s := &Server{bin: binaries(), dir: dir, kept: dir != ""}
	if s.bin == "" {
		return nil, errAbsent
	}
	if s.kept {
		err = os.MkdirAll(dir, 0o755)
	} else {
		s.dir, err = os.MkdirTemp("", "pgtest")
	}
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			s.Close()
		}
	}()
	if err := s.initialize(); err != nil {
		return nil, err
	}
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	s.port = l.Addr().(*net.TCPAddr).Port
	if err := l.Close(); err != nil {
		return nil, err
	}
	s.admin = sql.OpenDB(pgdriver.NewConnector(pgdriver.WithDSN(s.url())))
	return s, s.launch(args...)
}

// initialize makes the data directory, unless there is one.
func (s *Server) initialize() error {
	if _, err := os.Stat(filepath.Join(s.dir, "data")); err == nil {
		return nil
	}
	initdb, err := s.command("initdb", "-D", "data", "-A", "trust", "-E", "UTF8", "--locale=C", "-U", "postgres", "--no-sync")
	if err != nil {
		return err
	}
	if out, err := initdb.CombinedOutput(); err != nil {
		return fmt.Errorf("initdb: %w\n%s", err, out)
	}
	return nil
}

func (s *Server) command(name string, args ...string) (*exec.Cmd, error) {
	cmd := exec.Command(filepath.Join(s.bin, name), args...)
	cmd.Dir, cmd.Env = s.dir, []string{"PATH=/usr/bin:/bin"}
	return cmd, confine(cmd)
}

func (s *Server) launch(args ...string) (err error) {
	s.cmd, err = s.command("postgres", append([]string{
		"-D", "data", "-p", fmt.Sprint(s.port),
		"-c", "listen_addresses=127.0.0.1", "-c", "unix_socket_directories=", "-c", "max_connections=300",
	}, args...)...)
	if err == nil {
		err = s.cmd.Start()
	}
	if err != nil {
		s.cmd = nil
		return err
	}
	s.exited = make(chan struct{})
	go func(cmd *exec.Cmd, exited chan struct{}) {
		_ = cmd.Wait()
		close(exited)
	}(s.cmd, s.exited)
	for deadline := time.After(time.Minute); ; {
		if err = s.admin.PingContext(context.Background()); err == nil {
			return nil
		}
		select { // the server gives no signal that it is up
		case <-time.After(20 * time.Millisecond):
		case <-s.exited:
			return fmt.Errorf("postgres exited: %w", err)
		case <-deadline:
			return err
		}
	}
}

// Crash stops the server at once, without a checkpoint.
func (s *Server) Crash() {
	if s.cmd != nil {
		_ = s.cmd.Process.Signal(immediateShutdown)
		<-s.exited
		s.cmd = nil
	}
}

// Restart starts a crashed server again, on the same data and port.
func (s *Server) Restart(t testing.TB) {
	t.Helper()
	check(t, s.launch())
}

// Close stops the server and removes its data, unless that is kept.
func (s *Server) Close() {
	if s.admin != nil {
		if s.kept {
			_, _ = s.admin.ExecContext(context.Background(), "CHECKPOINT") // it only shortens the next start
		}
		_ = s.admin.Close()
	}
	s.Crash()
	if !s.kept {
		_ = os.RemoveAll(s.dir)
	}
}
