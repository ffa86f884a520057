//go:build unix

package main

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/adapter/process"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/testutil/pgtest"
	"github.com/paperclip/paperclip/internal/testutil/progtest"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
)

func TestMain(m *testing.M) {
	if len(os.Args) == 3 && os.Args[1] == "test-agent" {
		os.Exit(actAsAgent(os.Args[2]))
	}
	if len(os.Args) == 4 && os.Args[1] == "stubborn-agent" {
		os.Exit(runLockingAgent(os.Args[2], os.Args[3]))
	}
	progtest.Divert(main)
	testenv.Main(m)
}

// actAsAgent closes its issue. Unless barrierURL is empty, it first waits for a reply from that URL.
func actAsAgent(barrierURL string) (status int) {
	if barrierURL != "" {
		if status, _ := sendRequest("GET", barrierURL, "", nil); status != http.StatusOK {
			return 1
		}
	}
	url := os.Getenv("PAPERCLIP_API_URL") + "/api/issues/" + os.Getenv("PAPERCLIP_TASK_ID")
	if status, _ := sendRequest("PATCH", url, os.Getenv("PAPERCLIP_API_KEY"), object{"status": "done"}); status != http.StatusOK {
		return 1
	}
	return 0
}

type object map[string]any

// sendRequest returns a reply's status and body, or zero and the error's text.
func sendRequest(method, url, token string, body object, edits ...func(*http.Request)) (int, []byte) {
	req, err := http.NewRequest(method, url, nil)
	if err != nil {
		return 0, []byte(err.Error())
	}
	if body != nil {
		req.Body = io.NopCloser(bytes.NewReader(adapter.JSON(body)))
		req.Header.Set("Content-Type", "application/json")
	}
	req.Header.Set("Authorization", "Bearer "+token)
	for _, edit := range edits {
		edit(req)
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return 0, []byte(err.Error())
	}
	defer resp.Body.Close()
	data, _ := io.ReadAll(resp.Body)
	return resp.StatusCode, data
}

// installation is what the starts of one server share.
type installation struct {
	t        *testing.T
	dir, key string
	env      []string
}

func newInstallation(t *testing.T, env ...string) *installation {
	return &installation{t: t, dir: filepath.Join(t.TempDir(), "data dir"), env: env}
}

func forEachStore(t *testing.T, test func(*testing.T, *installation)) {
	t.Run("sqlite", func(t *testing.T) { test(t, newInstallation(t)) })
	t.Run("postgres", func(t *testing.T) { test(t, newInstallation(t, envDatabase+"="+pgtest.URL(t))) })
}

type serverProcess struct {
	*progtest.Program
	*installation
	url string
}

func (s *installation) program(flags ...string) *progtest.Program {
	return progtest.New(s.t, s.env, append([]string{"serve", "--listen", "127.0.0.1:0", "--data-dir", s.dir}, flags...)...)
}

func (s *installation) serve(flags ...string) serverProcess {
	s.t.Helper()
	return s.start(s.program(flags...))
}

// start waits until the server is up, and takes the key from its first start.
func (s *installation) start(p *progtest.Program) serverProcess {
	s.t.Helper()
	url := p.Start().Stdout.Await(`Listening on (\S+)\n`)
	if s.key == "" {
		s.key = p.Stdout.Await(`Board key: (\S+)\n`)
	}
	return serverProcess{p, s, url}
}

func (r serverProcess) stop() {
	r.t.Helper()
	r.Signal(syscall.SIGTERM)
	r.WantExit(0)
}

// record has the fields that the tests read of any record.
type record struct {
	ID, Status, Error, ErrorCode, StdoutExcerpt string
	RetryOfRunID                                core.RunID
}

func callAPI[T any](r serverProcess, method, path string, body object) (reply T) {
	r.t.Helper()
	status, data := sendRequest(method, r.url+"/api"+path, r.key, body)
	if status/100 != 2 {
		r.t.Fatalf("%s %s: %d %s", method, path, status, data)
	}
	testenv.Check(r.t, json.Unmarshal(data, &reply))
	return reply
}

// assignIssue gives an issue to a new agent of a new company, and returns the paths of the
// company and the issue.
func (r serverProcess) assignIssue(adapterType string, config any) (company, issue string) {
	r.t.Helper()
	company = "/companies/" + callAPI[record](r, "POST", "/companies", object{"name": "Acme"}).ID
	hired := callAPI[record](r, "POST", company+"/agents", object{"name": "CTO", "adapterType": adapterType, "adapterConfig": config})
	return company, "/issues/" + callAPI[record](r, "POST", company+"/issues", object{"title": "Ship it", "assigneeAgentId": hired.ID}).ID
}

func (r serverProcess) assignToProcess(barrierURL string) (company, issue string) {
	r.t.Helper()
	return r.assignIssue(process.Type, process.Config{Command: r.Cmd.Path, Args: []string{"test-agent", barrierURL}})
}

// endedRuns returns a company's runs, newest first, once the newest has ended. It
// polls, since the REST API has no call that waits.
func (r serverProcess) endedRuns(company string) []record {
	r.t.Helper()
	for tick := time.Tick(10 * time.Millisecond); ; <-tick {
		runs := callAPI[[]record](r, "GET", company+"/heartbeat-runs", nil)
		if len(runs) > 0 && heartbeat.Status(runs[0].Status).Ended() {
			return runs
		}
	}
}

func (r serverProcess) assertStatus(path, want string) {
	r.t.Helper()
	testenv.Equal(r.t, "status of "+path, callAPI[record](r, "GET", path, nil).Status, want)
}
