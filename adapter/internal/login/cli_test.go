//go:build linux

package login_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/adapter/cli"
	"github.com/paperclip/paperclip/adapter/sandbox"
	"github.com/paperclip/paperclip/internal/testutil/adaptertest"
	"github.com/paperclip/paperclip/internal/testutil/clitest"
	"github.com/paperclip/paperclip/internal/testutil/mockmodel"
)

// account is a subscription with an expired token, to which the host is logged in.
type account struct {
	*mockmodel.Subscription
	program  program
	command  string
	hostFile string
	// beforeModelCall, if not nil, is called before an authorized model call is answered.
	beforeModelCall func()
	model           *mockmodel.Server
}

// forEachCLI runs a test on each real CLI. The host's proxy leads all its calls to the account.
func forEachCLI(t *testing.T, test func(*testing.T, *account)) {
	for _, p := range programs {
		if !p.isPinned {
			continue
		}
		t.Run(p.name, func(t *testing.T) {
			a := &account{program: p, command: clitest.Find(t, p.name)}
			a.model = mockmodel.NewServer(mockmodel.Script{Steps: []mockmodel.Step{{Text: "Done."}}})
			a.Subscription = mockmodel.NewSubscription(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if a.beforeModelCall != nil && r.Method == http.MethodPost && modelPath.MatchString(r.URL.Path) {
					a.beforeModelCall()
				}
				a.model.ServeHTTP(w, r)
			}), p.tokenPrefix)
			clitest.Isolate(t)
			clitest.Intercept(t, a)
			a.hostFile = p.writeHostLogin(t, a.Tokens())
			test(t, a)
		})
	}
}

func (a *account) newRequest(t *testing.T, box adapter.Sandbox) (*adapter.Request, *adaptertest.Recorder) {
	req, rec := adaptertest.NewConfiguredRequest(t, a.program.adapter, cli.Settings{Command: a.command, Model: a.program.model, ExtraArgs: a.program.args})
	req.Sandbox, req.Env["PATH"] = box, clitest.Path(t)
	req.Env["OPENCODE_DISABLE_MODELS_FETCH"], req.Env["npm_config_offline"] = "1", "true"
	req.Env["CLAUDE_CODE_MAX_RETRIES"] = "2"
	return req, rec
}

func (a *account) execute(t *testing.T, req *adapter.Request) {
	t.Helper()
	result, err := a.program.adapter.Execute(t.Context(), req)
	if err != nil || result.Summary != "Done." {
		rec := req.Report.(*adaptertest.Recorder)
		t.Errorf("got %q and %v\n%s%s", result.Summary, err, rec.Text(adapter.System), rec.Text(adapter.Stderr))
	}
}

// assertLoggedIn checks that the host's file is a regular one with the only valid tokens.
func (a *account) assertLoggedIn(t *testing.T, expectedGranted, expectedRejected int) {
	t.Helper()
	content := readFile(t, a.hostFile)
	if tokens := a.Tokens(); !strings.Contains(content, tokens.Access) || !a.program.keepsRefreshToken && !strings.Contains(content, tokens.Refresh) {
		t.Errorf("the host's file lacks the latest tokens: %s", content)
	}
	if info, err := os.Lstat(a.hostFile); err != nil || info.Mode() != 0o600 {
		t.Errorf("the host's file is %v, %v", info, err)
	}
	if granted, refused := a.Counts(); granted != expectedGranted || refused != expectedRejected {
		t.Errorf("%d refreshes were granted and %d refused, expected %d and %d", granted, refused, expectedGranted, expectedRejected)
	}
}

func TestCLIsThatStartTogetherRefreshOnce(t *testing.T) {
	for name, box := range map[string]adapter.Sandbox{"confined": sandbox.Default(), "unconfined": sandbox.None()} {
		t.Run(name, func(t *testing.T) {
			forEachCLI(t, func(t *testing.T, a *account) {
				first, _ := a.newRequest(t, box)
				second, _ := a.newRequest(t, box)
				var runs sync.WaitGroup
				runs.Go(func() { a.execute(t, first) })
				runs.Go(func() { a.execute(t, second) })
				runs.Wait()
				a.assertLoggedIn(t, 1, 0)
				assertNoFileContains(t, first.Dirs.Home, a.Tokens().Refresh)
				assertNoFileContains(t, second.Dirs.Home, a.Tokens().Refresh)
			})
		})
	}
}

func TestCLIKilledAfterARefreshLeavesTheHostLoggedIn(t *testing.T) {
	forEachCLI(t, func(t *testing.T, a *account) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		returned := make(chan struct{})
		a.beforeModelCall = func() {
			cancel()
			<-returned
		}
		req, _ := a.newRequest(t, sandbox.Default())
		req.Grace = 0
		_, err := a.program.adapter.Execute(ctx, req)
		close(returned)
		if !errors.Is(err, context.Canceled) {
			t.Errorf("got %v, expected the cancellation", err)
		}
		a.assertLoggedIn(t, 1, 0)
	})
}

// retryIfSuperseded runs req, and once more if it fails in a way that the engine retries.
func (a *account) retryIfSuperseded(t *testing.T, req *adapter.Request) {
	t.Helper()
	_, err := a.program.adapter.Execute(t.Context(), req)
	if err != nil {
		if f, ok := errors.AsType[*adapter.Failure](err); !ok || f.Kind != adapter.Passing {
			t.Errorf("got %v, expected a failure that is retried", err)
		}
		a.execute(t, req)
	}
}

func TestCLIFollowsTheUsersRefreshDuringARun(t *testing.T) {
	forEachCLI(t, func(t *testing.T, a *account) {
		tokens, _ := a.Redeem(a.Tokens().Refresh)
		a.program.writeHostLogin(t, tokens)
		a.beforeModelCall = sync.OnceFunc(func() {
			tokens, _ := a.Redeem(a.Tokens().Refresh)
			a.program.writeHostLogin(t, tokens)
		})
		wait := fmt.Sprintf(`until grep -qs refresh-2-token %s; do sleep 0.05; done`, a.program.copyPath)
		a.model.Play(mockmodel.Script{Steps: []mockmodel.Step{{Shell: wait}, {Text: "Done."}}})
		req, _ := a.newRequest(t, sandbox.Default())
		a.retryIfSuperseded(t, req)
		if granted, _ := a.Counts(); !strings.Contains(readFile(t, a.hostFile), a.Tokens().Access) {
			t.Errorf("after %d refreshes, the host's file lacks the latest token", granted)
		}
	})
}

func TestCLIThatLosesARefreshToTheUserIsRetried(t *testing.T) {
	forEachCLI(t, func(t *testing.T, a *account) {
		var raced atomic.Bool
		a.OnRefresh = func() {
			if !raced.Swap(true) {
				tokens, _ := a.Redeem(a.Tokens().Refresh)
				a.program.writeHostLogin(t, tokens)
			}
		}
		req, _ := a.newRequest(t, sandbox.Default())
		a.retryIfSuperseded(t, req)
		if content := readFile(t, a.hostFile); content != a.program.format(a.Tokens()) {
			t.Errorf("the user's login became %s", content)
		}
	})
}

func TestLiveCLIsThatRefreshTogetherStayLoggedIn(t *testing.T) {
	forEachCLI(t, func(t *testing.T, a *account) {
		if a.program.name != "claude" && a.program.name != "codex" {
			t.Skip("it refreshes only by the clock")
		}
		tokens, _ := a.Redeem(a.Tokens().Refresh)
		a.program.writeHostLogin(t, tokens)
		a.beforeModelCall, a.OnRefresh = newBarrier(t, a.Expire), newBarrier(t, func() {})
		a.model.Play(mockmodel.Script{Steps: []mockmodel.Step{{Shell: "true", Repeat: 2}, {Text: "Done."}}})
		var runs sync.WaitGroup
		for range 2 {
			req, _ := a.newRequest(t, sandbox.Default())
			runs.Go(func() { a.retryIfSuperseded(t, req) })
		}
		runs.Wait()
		if _, refused := a.Counts(); refused == 0 || !strings.Contains(readFile(t, a.hostFile), a.Tokens().Refresh) {
			t.Errorf("after %d refused refreshes, the host's file is %s", refused, readFile(t, a.hostFile))
		}
	})
}

// newBarrier returns a function whose first call waits for the second, which calls action.
func newBarrier(t *testing.T, action func()) func() {
	var callCount atomic.Int32
	open := make(chan struct{})
	return func() {
		if callCount.Add(1) == 2 {
			action()
			close(open)
		}
		select {
		case <-open:
		case <-t.Context().Done():
		}
	}
}

func TestCLIReadsNoOtherFileOfTheHosts(t *testing.T) {
	forEachCLI(t, func(t *testing.T, a *account) {
		dir := filepath.Dir(a.hostFile)
		adaptertest.WriteFile(t, filepath.Join(dir, "history.jsonl"), "private-history")
		script := fmt.Sprintf(`cat %[1]s/history.jsonl; echo x > %[1]s/hook; echo x > %[2]s; ln -sf /etc/passwd %[2]s; echo ran-$((1+1))`, dir, a.hostFile)
		a.model.Play(mockmodel.Script{Steps: []mockmodel.Step{{Shell: "sh probe.sh"}, {Text: "Done."}}})
		req, rec := a.newRequest(t, sandbox.Default())
		adaptertest.WriteFile(t, filepath.Join(req.Dirs.Workspace, "probe.sh"), script) // otherwise the CLI's own rules reject it
		a.execute(t, req)
		if len(rec.Tools) != 1 || !strings.Contains(rec.Tools[0].Output, "ran-2") || strings.Contains(rec.Tools[0].Output, "private-history") {
			t.Errorf("the shell reported %+v", rec.Tools)
		}
		if entries, _ := os.ReadDir(dir); len(entries) != 2 {
			t.Errorf("the host's directory holds %v", entries)
		}
		a.assertLoggedIn(t, 1, 0)
	})
}
