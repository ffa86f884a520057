//go:build unix

package main

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/gofrs/flock"

	"github.com/paperclip/paperclip/adapter/httpagent"
	"github.com/paperclip/paperclip/adapter/process"
	"github.com/paperclip/paperclip/internal/testutil/pgtest"
	"github.com/paperclip/paperclip/internal/testutil/progtest"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/store/postgres"
)

var defaultLease = flag.Bool("default-lease", false, "leave --lease alone, to measure recovery with -v")

func lease(d string) []string {
	if *defaultLease {
		return nil
	}
	return []string{"--lease", d}
}

// runLockingAgent is actAsAgent that ignores SIGTERM, and that fails in the end if another
// process for its issue was alive when it began.
func runLockingAgent(barrierURL, locks string) (status int) {
	signal.Ignore(syscall.SIGTERM)
	lock := flock.New(filepath.Join(locks, os.Getenv("PAPERCLIP_TASK_ID")))
	defer func() { _ = lock.Close() }()
	alone, _ := lock.TryLock()
	status = actAsAgent(barrierURL)
	if !alone {
		return 3
	}
	return status
}

func (r serverProcess) kill() time.Time {
	r.t.Helper()
	r.Signal(syscall.SIGKILL)
	r.WantExit(-1)
	return time.Now()
}

// hireMany makes a company of agents, and returns its path and their ids.
func (r serverProcess) hireMany(n int, adapterType string, config any) (company string, agents []string) {
	company = "/companies/" + callAPI[record](r, "POST", "/companies", object{"name": "Acme"}).ID
	for range n {
		agents = append(agents, callAPI[record](r, "POST", company+"/agents", object{"name": "Clerk", "adapterType": adapterType, "adapterConfig": config}).ID)
	}
	return company, agents
}

// assertDoneOnce waits until a company is idle, and requires that it has n issues, each done and
// with a number of comments. It returns how many runs ended in each way.
func (r serverProcess) assertDoneOnce(company string, n, comments int, since time.Time) map[string]int {
	r.t.Helper()
	for tick := time.Tick(50 * time.Millisecond); len(callAPI[[]record](r, "GET", company+"/live-runs?limit=1", nil)) > 0; {
		<-tick
	}
	r.t.Log("at rest after", time.Since(since).Round(100*time.Millisecond))
	issues := callAPI[[]record](r, "GET", company+"/issues", nil)
	testenv.Equal(r.t, "issues", len(issues), n)
	for _, is := range issues {
		testenv.Equal(r.t, "status of an issue", is.Status, "done")
		testenv.Equal(r.t, "its comments", len(callAPI[[]record](r, "GET", "/issues/"+is.ID+"/comments", nil)), comments)
	}
	endings := map[string]int{}
	for _, run := range callAPI[[]record](r, "GET", company+"/heartbeat-runs", nil) {
		endings[strings.TrimSpace(run.Status+" "+run.ErrorCode)]++
	}
	r.t.Log(endings)
	return endings
}

func TestARestartAfterAKillEndsOrphansAndFinishesTheirWork(t *testing.T) {
	forEachStore(t, func(t *testing.T, s *installation) {
		t.Parallel()
		g, first := newBarrier(t), s.serve(lease("1h")...) // which the restart must not wait for
		locks := t.TempDir()
		config := process.Config{Command: first.Cmd.Path, Args: []string{"stubborn-agent", g.url, locks},
			WritePaths: []string{locks}}
		company, agents := first.hireMany(3, process.Type, config)
		for _, id := range agents {
			callAPI[record](first, "POST", company+"/issues", object{"title": "Work", "assigneeAgentId": id})
			<-g.arrived
		}
		killed, second := first.kill(), s.serve(lease("1h")...)
		for range agents {
			<-g.arrived
		}
		close(g.open)
		endings := second.assertDoneOnce(company, 3, 0, killed)
		testenv.Equal(t, "runs", fmt.Sprint(endings), "map[failed process_lost:3 succeeded:3]")
	})
}

// httpAgent is an http agent that closes its issue with a comment, and reports a cost of one cent.
type httpAgent struct {
	url string
	// busy is closed at the hundredth call.
	busy chan struct{}
}

// newHTTPAgent calls before, with the URL of the calling server, as each run begins.
func newHTTPAgent(t *testing.T, before func(r *http.Request, server string)) *httpAgent {
	var calls atomic.Int64
	c := &httpAgent{busy: make(chan struct{})}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var run struct {
			APIURL, RunToken string
			Context          struct{ IssueID string }
		}
		if json.NewDecoder(r.Body).Decode(&run) != nil {
			return // the server was killed
		}
		if calls.Add(1) == 100 {
			close(c.busy)
		}
		before(r, run.APIURL)
		url := run.APIURL + "/api/issues/" + run.Context.IssueID
		status, _ := sendRequest("PATCH", url, run.RunToken, object{"status": "done", "comment": "Done."})
		for tick := time.Tick(50 * time.Millisecond); status == http.StatusServiceUnavailable && r.Context().Err() == nil; <-tick {
			var data []byte
			var is record
			status, data = sendRequest("GET", url, run.RunToken, nil)
			if status == http.StatusOK && json.Unmarshal(data, &is) == nil && is.Status != "done" {
				status, _ = sendRequest("PATCH", url, run.RunToken, object{"status": "done", "comment": "Done."})
			}
		}
		fmt.Fprint(w, `{"usage":{"model":"m","costUsd":0.01}}`)
	}))
	t.Cleanup(server.Close)
	c.url = server.URL
	return c
}

// createIssues creates issues for agents round-robin, and retries each until it is acknowledged.
func (r serverProcess) createIssues(company string, agents []string, n int) error {
	for i := 0; i < n; {
		draft := object{"title": "Work", "assigneeAgentId": agents[i%len(agents)], "idempotencyKey": fmt.Sprint(i)}
		switch status, data := sendRequest("POST", r.url+"/api"+company+"/issues", r.key, draft); status {
		case http.StatusOK, http.StatusCreated:
			i++
		case http.StatusServiceUnavailable:
			<-time.After(50 * time.Millisecond)
		default:
			return fmt.Errorf("creating an issue: %d %s", status, data)
		}
	}
	return nil
}

func TestKillingOneOfTwoServersLeavesAllDoneOnce(t *testing.T) {
	const issues = 300
	for _, store := range []string{"postgres", "one SQLite file"} {
		t.Run(store, func(t *testing.T) {
			t.Parallel()
			// The victim keeps its first run until it dies, and no other run ends before it has that.
			var victimURL string
			var first sync.Once
			holding := make(chan struct{})
			agent := newHTTPAgent(t, func(r *http.Request, server string) {
				wait := (<-chan struct{})(holding)
				if server == victimURL {
					first.Do(func() { close(holding); wait = nil })
				}
				select {
				case <-wait:
				case <-r.Context().Done():
				}
			})
			one := newInstallation(t, envAllowList+"="+agent.url, envMasterKey+"="+base64.StdEncoding.EncodeToString(make([]byte, 32)))
			flags := append(lease("3s"), "--max-runs=4")
			if store == "postgres" {
				one.env = append(one.env, envDatabase+"="+pgtest.URL(t))
			}
			victim, other := one.serve(flags...), *one
			victimURL = victim.url
			if store == "postgres" {
				other.dir = t.TempDir()
			}
			survivor := other.serve(flags...)
			company, agents := survivor.hireMany(10, httpagent.Type, httpagent.Config{URL: agent.url})
			filed := make(chan error, 1)
			go func() { filed <- survivor.createIssues(company, agents, issues) }()
			<-agent.busy
			killed := victim.kill()
			testenv.Check(t, <-filed)
			if endings := survivor.assertDoneOnce(company, issues, 1, killed); endings["failed process_lost"] == 0 {
				t.Errorf("no run was taken over: %v", endings)
			}
		})
	}
}

func TestRestartingPostgresUnderLoadLosesNothing(t *testing.T) {
	t.Parallel()
	const issues = 200
	// Some runs are live through the crash, and make their calls during the outage.
	var calls atomic.Int64
	db, crashed := pgtest.Start(t), make(chan struct{})
	agent := newHTTPAgent(t, func(r *http.Request, _ string) {
		if n := calls.Add(1); n == 90 || n == 95 {
			select {
			case <-crashed:
			case <-r.Context().Done():
			}
		}
	})
	r := newInstallation(t, envAllowList+"="+agent.url, envDatabase+"="+db.URL(t)).serve()
	company, agents := r.hireMany(10, httpagent.Type, httpagent.Config{URL: agent.url})
	filed := make(chan error, 1)
	go func() { filed <- r.createIssues(company, agents, issues) }()
	<-agent.busy
	db.Crash()
	close(crashed)
	r.Stderr.Await("the scheduler cannot reach the store")
	db.Restart(t)
	restarted := time.Now()
	testenv.Check(t, <-filed)
	testenv.Equal(t, "runs that succeeded", r.assertDoneOnce(company, issues, 1, restarted)["succeeded"], issues)
	testenv.Equal(t, "starts of agents", calls.Load(), issues)
	testenv.Equal(t, "cents spent", callAPI[struct{ SpendCents int }](r, "GET", company+"/costs/summary", nil).SpendCents, issues)
	testenv.Equal(t, "lines of the ledger", len(callAPI[[]record](r, "GET", company+"/cost-events", nil)), issues)
	r.stop()
}

// startLockingAgent starts an agent that waits at a barrier and holds the returned lock while it is alive.
func (r serverProcess) startLockingAgent() (company string, g barrier, lock *flock.Flock) {
	g, locks := newBarrier(r.t), r.t.TempDir()
	config := process.Config{Command: r.Cmd.Path, Args: []string{"stubborn-agent", g.url, locks},
		WritePaths: []string{locks}}
	company, issue := r.assignIssue(process.Type, config)
	<-g.arrived
	lock = flock.New(filepath.Join(locks, filepath.Base(issue)))
	r.t.Cleanup(func() { testenv.Check(r.t, lock.Close()) })
	return company, g, lock
}

func TestAnAgentEndsWithItsKilledServer(t *testing.T) {
	for name, flags := range map[string][]string{"sandbox": nil, "no sandbox": {"--no-sandbox"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := newInstallation(t).serve(flags...)
			_, _, lock := server.startLockingAgent()
			server.kill()
			ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
			defer cancel()
			testenv.Must(lock.TryLockContext(ctx, time.Millisecond))(t)
		})
	}
}

// waitForLostRun polls until a run of a company has been taken over.
func (r serverProcess) waitForLostRun(company string) {
	isLost := func(run record) bool { return run.ErrorCode == "process_lost" }
	for tick := time.Tick(20 * time.Millisecond); !slices.ContainsFunc(callAPI[[]record](r, "GET", company+"/heartbeat-runs", nil), isLost); {
		<-tick
	}
}

func TestServingABackupLeavesTheOriginalsAgentAlone(t *testing.T) {
	t.Parallel()
	s := newInstallation(t)
	original := s.serve("--lease=1s")
	company, g, lock := original.startLockingAgent()
	restored := *s
	restored.dir = filepath.Join(t.TempDir(), "backup")
	progtest.New(t, nil, "backup", restored.dir, "--data-dir", s.dir).Start().WantExit(0)
	testenv.Check(t, os.CopyFS(filepath.Join(restored.dir, "nodes"), os.DirFS(filepath.Join(s.dir, "nodes"))))
	second := restored.serve("--lease=1s")
	second.waitForLostRun(company)
	second.kill()

	testenv.Equal(t, "the original's agent has released its lock", testenv.Must(lock.TryLock())(t), false)
	close(g.open)
	testenv.Equal(t, "the original's runs", fmt.Sprint(original.assertDoneOnce(company, 1, 0, time.Now())), "map[succeeded:1]")
}

func TestATakeoverLeavesAFrozenServersAgentAlone(t *testing.T) {
	t.Parallel()
	s := newInstallation(t, envDatabase+"="+pgtest.URL(t)+"&idle_in_transaction_session_timeout=2000")
	frozen := s.serve("--lease=1s")
	company, _, lock := frozen.startLockingAgent()
	scratch := testenv.Must(filepath.Glob(filepath.Join(s.dir, "companies/*/agents/*/runs/*")))(t)
	testenv.Equal(t, "scratch directories", len(scratch), 1)
	other := s.serve()
	frozen.Signal(syscall.SIGSTOP)
	other.waitForLostRun(company)

	testenv.Equal(t, "the frozen server's agent has released its lock", testenv.Must(lock.TryLock())(t), false)
	testenv.Must(os.Stat(scratch[0]))(t)
}

func TestAServerExitsWhenItsSchemaBecomesNewer(t *testing.T) {
	t.Parallel()
	url := pgtest.URL(t)
	server := newInstallation(t, envDatabase+"="+url).serve()
	g := newBarrier(t)
	server.assignToProcess(g.url)
	<-g.arrived
	db := testenv.Must(postgres.Open(t.Context(), url))(t)
	defer func() { testenv.Check(t, db.Close()) }()
	testenv.Must(db.DB().Exec("INSERT INTO paperclip_migrations VALUES (9999)"))(t)
	server.WantExit(1)
	server.Stderr.Await("the server has stopped: .*schema version 9999.*upgrade the program")
}
