//go:build unix

package main

import (
	"encoding/base64"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/paperclip/paperclip/adapter/httpagent"
	"github.com/paperclip/paperclip/adapter/process"
	"github.com/paperclip/paperclip/internal/testutil/progtest"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
)

func TestAgentClosesAnIssueAndARestartKeepsIt(t *testing.T) {
	forEachStore(t, func(t *testing.T, s *installation) {
		first := s.serve()
		company, issue := first.assignToProcess("")
		testenv.Equal(t, "run", first.endedRuns(company)[0].Status, "succeeded")
		first.stop()
		testenv.Equal(t, "the key is in the log", strings.Contains(first.Stderr.String(), s.key), false)
		masterKey := filepath.Join(s.dir, "master.key")
		testenv.Equal(t, "mode of the master key", testenv.Must(os.Stat(masterKey))(t).Mode(), fs.FileMode(0o600))
		_, err := os.Stat(filepath.Join(s.dir, "paperclip.db"))
		testenv.Equal(t, "there is an SQLite file", err == nil, len(s.env) == 0)

		second := s.serve()
		second.assertStatus(issue, "done")
		status, _ := sendRequest("GET", second.url+"/api"+issue, "", nil)
		testenv.Equal(t, "status without the key", status, http.StatusUnauthorized)
		second.stop()
		second.WantNo("Board key", s.key)
	})
}

// barrier blocks agents until it is opened.
type barrier struct {
	url           string
	arrived, open chan struct{}
}

func newBarrier(t *testing.T) barrier {
	g := barrier{arrived: make(chan struct{}, 8), open: make(chan struct{})}
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		g.arrived <- struct{}{}
		select {
		case <-g.open:
		case <-r.Context().Done():
		case <-t.Context().Done():
		}
	}))
	t.Cleanup(server.Close)
	g.url = server.URL
	return g
}

func TestAPIStaysUpWhileRunsDrain(t *testing.T) {
	forEachStore(t, func(t *testing.T, s *installation) {
		g, first := newBarrier(t), s.serve("--drain", "1h")
		company, issue := first.assignToProcess(g.url)
		<-g.arrived
		first.Signal(syscall.SIGTERM)
		first.Stderr.Await("stopping")
		close(g.open)
		first.WantExit(0)

		second := s.serve()
		second.assertStatus(issue, "done")
		runs := second.endedRuns(company)
		testenv.Equal(t, "runs", len(runs), 1)
		testenv.Equal(t, "run", runs[0].Status, "succeeded")
	})
}

func TestInterruptedWorkResumesAtTheNextStart(t *testing.T) {
	for name, drain := range map[string]string{"drain ends": "1ms", "second signal": "1h"} {
		t.Run(name, func(t *testing.T) {
			forEachStore(t, func(t *testing.T, s *installation) {
				g, first := newBarrier(t), s.serve("--drain", drain)
				company, issue := first.assignToProcess(g.url)
				<-g.arrived
				first.Signal(syscall.SIGTERM)
				first.Stderr.Await("stopping")
				if drain == "1h" {
					first.Signal(syscall.SIGINT)
				}
				first.WantExit(0)
				first.Stderr.Await("their work is queued")

				close(g.open)
				second := s.serve()
				runs := second.endedRuns(company)
				second.assertStatus(issue, "done")
				testenv.Equal(t, "runs", len(runs), 2)
				testenv.Equal(t, "first run", runs[1].Status, "interrupted")
				testenv.Equal(t, "what the second takes up", runs[0].RetryOfRunID.String(), runs[1].ID)
			})
		})
	}
}

func TestConfiguredSecretsAreUsedAndNotShown(t *testing.T) {
	forEachStore(t, func(t *testing.T, s *installation) {
		masterKey := base64.StdEncoding.EncodeToString([]byte(strings.Repeat("k", 32)))
		s.env = append(s.env, envMasterKey+"="+masterKey+"\n")
		s.serve().stop()
		replaced := s.key

		s.key = "the-board-token"
		s.env = append(s.env, envBoardToken+"="+s.key)
		r := s.serve()
		callAPI[record](r, "POST", "/companies", object{"name": "Acme"})
		status, _ := sendRequest("GET", r.url+"/api/companies", replaced, nil)
		testenv.Equal(t, "status with the replaced key", status, http.StatusUnauthorized)
		r.stop()
		r.WantNo(s.key, masterKey, "postgres://", "Board key")
		_ = testenv.AssertErrorIs(os.Stat(filepath.Join(s.dir, "master.key")))(t, fs.ErrNotExist)
	})
}

func TestAgentsCannotReadTheServersEnvironment(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("needs /proc")
	}
	s := newInstallation(t, envBoardToken+"=the-board-token")
	s.key = "the-board-token"
	s.dir = testenv.Must(os.MkdirTemp("", "serve"))(t) // another user cannot enter a TempDir
	t.Cleanup(func() { testenv.Check(t, os.RemoveAll(s.dir)) })
	p := s.program()
	if os.Geteuid() == 0 { // root reads everything
		const nobody = 65534
		testenv.Check(t, os.Chown(s.dir, nobody, nobody))
		p.Cmd.Path, p.Cmd.Dir = "/proc/self/exe", s.dir
		p.Cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
	r := s.start(p)
	// The orphan shows that the server can still find and end what an agent leaves behind.
	const script = `env; cat /proc/$PPID/environ 2>&1; (setsid sleep 600 >/dev/null 2>&1 & echo orphan $!)`
	company, _ := r.assignIssue(process.Type, process.Config{Command: "sh", Args: []string{"-c", script}})
	seen := callAPI[record](r, "GET", "/heartbeat-runs/"+r.endedRuns(company)[0].ID, nil).StdoutExcerpt
	orphan := regexp.MustCompile(`environ: Permission denied\norphan (\d+)`).FindStringSubmatch(seen)
	if orphan == nil || strings.Contains(seen, s.key) {
		t.Fatalf("the agent saw:\n%s", seen)
	}
	command, _ := os.ReadFile("/proc/" + orphan[1] + "/cmdline")
	testenv.Equal(t, "the orphan's command line", string(command), "")
	r.stop()
}

func TestHTTPAgentsReachOnlyListedPrivateOrigins(t *testing.T) {
	listed, unlisted := newBarrier(t), newBarrier(t)
	close(listed.open)
	close(unlisted.open)
	r := newInstallation(t, envAllowList+"= http://127.0.0.1:1 , "+listed.url+"/ ,").serve()
	for url, want := range map[string]string{listed.url: "succeeded", unlisted.url: "failed"} {
		company, _ := r.assignIssue(httpagent.Type, httpagent.Config{URL: url + "/hook"})
		testenv.Equal(t, "run at "+url, r.endedRuns(company)[0].Status, want)
	}
	testenv.Equal(t, "calls of the unlisted origin", len(unlisted.arrived), 0)
}

func TestAgentsReceiveTheAPIURL(t *testing.T) {
	for flag, want := range map[string]string{"--listen=:0": `^http://127\.0\.0\.1:[1-9]\d*$`, "--api-url=https://agents.example/": `^https://agents\.example$`} {
		r := newInstallation(t).serve(flag)
		company, _ := r.assignIssue(process.Type, process.Config{Command: "sh", Args: []string{"-c", `printf %s "$PAPERCLIP_API_URL"`}})
		got := callAPI[record](r, "GET", "/heartbeat-runs/"+r.endedRuns(company)[0].ID, nil).StdoutExcerpt
		if !regexp.MustCompile(want).MatchString(strings.TrimSpace(got)) {
			t.Errorf("with %s, agents are told %q", flag, got)
		}
		r.stop()
	}
}

func TestAllowHostAddsNames(t *testing.T) {
	r := newInstallation(t).serve("--allow-host", "board.example", "--api-url", "https://agents.example")
	for host, want := range map[string]int{"board.example": 200, "agents.example": 200, "localhost:1": 200, "127.0.0.1": 200, "other.example": 403} {
		status, _ := sendRequest("GET", r.url+"/api/companies", r.key, nil, func(req *http.Request) { req.Host = host })
		testenv.Equal(t, "status for the host "+host, status, want)
	}
}

func TestBadSettingsFailClearly(t *testing.T) {
	taken := strings.TrimPrefix(newBarrier(t).url, "http://")
	for _, tt := range []struct{ flag, env, want string }{
		{flag: "--max-runs=0", want: "--max-runs must be at least 1"},
		{flag: "--drain=-1s", want: "--drain must not be negative"},
		{flag: "--lease=10ms", want: "--lease must be at least 1s"},
		{flag: "--retention=0", want: "--retention must be a time"},
		{flag: "--api-url=example.com", want: "--api-url must be a URL"},
		{flag: "--api-url=http://me:hunter2@example.com", want: "--api-url must be a URL"},
		{flag: "--listen=", want: "--listen must be an address"},
		{flag: "--listen=3100", want: "missing port.*give --listen"},
		{flag: "--listen=" + taken, want: "in use.*give --listen"},
		{flag: "--data-dir=", want: "--data-dir must name"},
		{flag: "--data-dir=/dev/null/data", want: "not a directory.*give --data-dir"},
		{env: envMasterKey + "=hunter2", want: envMasterKey + " must be 32 bytes in base64"},
		{env: envMasterKey + "=hunter22", want: envMasterKey + " must be 32 bytes in base64"},
		{env: envBoardToken + "=hunter2 hunter2", want: envBoardToken + ": .*token"},
		{env: envAllowList + "=localhost:8080", want: envAllowList + ": .*not an origin"},
		{env: envDatabase + "=mysql://me:hunter2@127.0.0.1/db", want: "must look like postgres://.*" + envDatabase},
		{env: envDatabase + "=postgres://me:hunter2@" + taken + "/db?connect_timeout=1&read_timeout=1s", want: "connect " + taken + ".*" + envDatabase},
	} {
		s, flags := newInstallation(t), []string{tt.flag}
		if tt.env != "" {
			s.env, flags = []string{tt.env}, nil
		}
		p := s.program(flags...).Start()
		p.WantExit(1)
		p.Stderr.Await("^paperclip: .*" + tt.want)
		p.WantNo("hunter2", "Board key", "Listening")
	}
}

func TestVersion(t *testing.T) {
	p := progtest.New(t, nil, "version").Start()
	p.WantExit(0)
	p.Stdout.Await(`^paperclip \S+ go1\.`)
}
