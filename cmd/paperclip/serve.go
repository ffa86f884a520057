package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"
	_ "time/tzdata" // schedules name time zones, which a small container lacks

	"github.com/spf13/cobra"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/adapter/sandbox"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/cmd/paperclip/internal/local"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/store/memory"
	"github.com/paperclip/paperclip/store/postgres"
	"github.com/paperclip/paperclip/store/sqlite"
)

// boardUser is the operator who holds the first board key.
const boardUser core.UserID = "local-board"

// requestDrainTimeout is how long requests in flight get once the engine has stopped.
const requestDrainTimeout = 5 * time.Second

func serveCommand() *cobra.Command {
	var s server
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve the board's pages and the API, and run agents",
		Long: `Serve the board's pages and the API, and run agents, until SIGINT or SIGTERM.

Environment:
  ` + envDatabase + `
        a postgres:// URL or libpq keywords; without it, SQLite in the data directory
  ` + envBoardToken + `
        the board's key; without it, one is made and shown once
  ` + envMasterKey + `
        32 bytes in base64, the same on every node; without it, one is kept in the data directory
  ` + envAllowList + `
        comma-separated private origins that http agents, OpenClaw gateways, webhooks and plugins may reach`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			s.out = cmd.OutOrStdout()
			s.log, err = s.newLogger(cmd.ErrOrStderr())
			if err := errors.Join(err, protectProcessMemory(), s.resolve()); err != nil {
				return err
			}
			if s.demo {
				if err := s.useDemoDir(cmd); err != nil {
					return err
				}
				defer func() { err = errors.Join(err, os.RemoveAll(s.dataDir)) }()
			}
			stop, abort, release := watchSignals(cmd.Context())
			defer release()
			err = s.run(stop, abort)
			if stop.Err() != nil && errors.Is(err, context.Canceled) {
				return nil // stopped while it was starting
			}
			return err
		},
	}
	s.addFlags(cmd)
	return cmd
}

// watchSignals returns contexts that end at the first and the second SIGINT or
// SIGTERM. A third has its usual effect.
func watchSignals(ctx context.Context) (first, second context.Context, release func()) {
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	second, endSecond := context.WithCancel(ctx)
	first, endFirst := context.WithCancel(second)
	go func() {
		defer signal.Stop(signals)
		for _, end := range []func(){endFirst, endSecond} {
			select {
			case <-signals:
			case <-second.Done():
			}
			end()
		}
	}()
	return first, second, endSecond
}

type server struct {
	settings
	// out gets the URLs and a new board key, and log everything else.
	out io.Writer
	log *slog.Logger
	// localKey is what the commands of this user find in the data directory.
	localKey string
}

// run serves until stop ends, and then lets runs finish until abort ends.
func (s *server) run(stop, abort context.Context) (err error) {
	adapters, err := allAdapters(s.allowPrivate)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", s.listen)
	if err != nil {
		return fmt.Errorf("%w; give --listen a free address such as 127.0.0.1:3100", err)
	}
	defer func() { _ = listener.Close() }() // for the returns before it is served
	addr := listener.Addr().(*net.TCPAddr)
	s.apiURL = cmp.Or(s.apiURL, localURL(addr))
	meters, stopMetrics, err := s.serveMetrics()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, stopMetrics()) }()

	db, err := s.openStore(stop)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	if err := unsetSecretVariables(); err != nil {
		return err
	}
	eng, err := s.newEngine(stop, paperclip.Config{
		Store: db, Adapters: adapters, CheckCommands: true,
		APIURL: s.apiURL, DataDir: s.dataDir, MasterKey: s.masterKey, MaxRuns: s.maxRuns, Logger: s.log,
		Lease: s.lease, Retention: s.retention, Sandbox: s.newSandbox(), AllowPrivate: s.allowPrivate, MeterProvider: meters,
	})
	if err != nil {
		return err
	}
	s.localKey = agent.NewToken()
	web := s.httpServer(s.handler(eng))
	if err := s.setBoardKey(stop, eng); err != nil {
		return err
	}
	signIn, err := s.signInLine(stop, eng, localURL(addr))
	if err != nil {
		return err
	}
	withdraw, err := local.Announce(s.dataDir, local.Server{
		URL: localURL(addr), Key: s.localKey, Postgres: s.databaseURL != "", KeyInEnv: s.masterKey != nil, NoSandbox: s.noSandbox,
		KeyFingerprint: eng.MasterKeyFingerprint(),
	})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, withdraw()) }()
	if err := eng.Start(stop); err != nil {
		return err
	}
	failed := make(chan error, 1)
	go func() { failed <- web.Serve(listener) }()
	s.log.Info("started", "listen", addr, "apiUrl", s.apiURL, "postgres", s.databaseURL != "", "dataDir", s.dataDir, "maxRuns", s.maxRuns)
	if !addr.IP.IsLoopback() {
		s.log.Warn("listening beyond this machine without TLS; keys can be read on the network unless a proxy encrypts them")
	}
	fmt.Fprintf(s.out, "%s\nListening on %s\n", signIn, localURL(addr))

	select {
	case <-stop.Done():
	case err = <-failed:
	case <-eng.Failed():
		err = fmt.Errorf("the server has stopped: %w", eng.Err())
	}
	return errors.Join(err, s.shutDown(abort, eng, web))
}

// newSandbox returns what confines agents, and warns if nothing does.
func (s *server) newSandbox() adapter.Sandbox {
	if s.noSandbox {
		s.log.Warn("the sandbox is off; local agents can read all of this user's files")
		return sandbox.None()
	}
	box := sandbox.Default()
	if err := box.Check(); err != nil {
		s.log.Warn("the sandbox does not work here", "err", err)
	}
	return box
}

type closableStore interface {
	paperclip.Store
	io.Closer
}

func (s *server) openStore(ctx context.Context) (db closableStore, err error) {
	if err := os.MkdirAll(s.dataDir, 0o700); err != nil {
		return nil, fmt.Errorf("%w; give --data-dir a directory that this user can write", err)
	}
	if s.demo {
		return memory.New(), nil
	}
	if s.databaseURL == "" {
		return sqlite.Open(ctx, filepath.Join(s.dataDir, local.DatabaseFile))
	}
	if db, err = postgres.Open(ctx, s.databaseURL); err != nil {
		return nil, fmt.Errorf("%w; correct %s, or unset it to use SQLite", err, envDatabase)
	}
	return db, nil
}

// setBoardKey installs the configured key, or shows a new one if there never was any.
func (s *server) setBoardKey(ctx context.Context, eng *paperclip.Engine) error {
	ctx = paperclip.WithActor(ctx, core.System())
	if s.boardToken != "" {
		if err := eng.Keys.SetOperatorKey(ctx, boardUser, s.boardToken); err != nil {
			return fmt.Errorf("%s: %w", envBoardToken, err)
		}
		return nil
	}
	token, err := eng.Keys.EnsureOperatorKey(ctx, boardUser)
	if token != "" {
		fmt.Fprintf(s.out, "Board key: %s\nKeep it: it is not shown again. To replace it, start with %s set.\n", token, envBoardToken)
	}
	return err
}

func (s *server) httpServer(handler http.Handler) *http.Server {
	return &http.Server{
		Handler:           handler,
		ErrorLog:          slog.NewLogLogger(s.log.Handler(), slog.LevelWarn),
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       time.Minute,
		WriteTimeout:      5 * time.Minute, // cancelling a run waits for its agent to stop
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
	}
}

// shutDown stops the engine before the API, which agents need until their runs end.
func (s *server) shutDown(abort context.Context, eng *paperclip.Engine, web *http.Server) error {
	s.log.Info("stopping; signal again to interrupt live runs now", "drain", s.drain)
	draining, cancel := context.WithTimeout(abort, s.drain)
	defer cancel()
	err := eng.Stop(draining)
	if err != nil && errors.Is(err, draining.Err()) {
		s.log.Warn("interrupted live runs; their work is queued for the next start")
		err = nil
	}
	closing, cancel := context.WithTimeout(abort, requestDrainTimeout)
	defer cancel()
	if web.Shutdown(closing) != nil {
		err = errors.Join(err, web.Close())
	}
	s.log.Info("stopped")
	return err
}
