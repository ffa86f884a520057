//go:build linux

package login_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/adapter/sandbox"
	"github.com/paperclip/paperclip/internal/testutil/adaptertest"
)

func TestRefreshReachesTheHostHoweverItIsSaved(t *testing.T) {
	for name, script := range map[string]string{"renamed": `replace "$NEXT"`, "in place": `printf %s "$NEXT" > "$COPY"`} {
		t.Run(name, func(t *testing.T) {
			forEachHost(t, func(t *testing.T, h *host) {
				req, _ := h.newRequest(t, script)
				h.execute(t, req)
				h.assertHostHas(t, 1)
				assertNoFileContains(t, req.Dirs.Home, h.tokens[1].Refresh)
				assertNoFileContains(t, filepath.Join(os.Getenv("HOME"), ".cache"), h.tokens[1].Refresh)
			})
		})
	}
}

func TestLiveRunsFollowEveryRefresh(t *testing.T) {
	forEachHost(t, func(t *testing.T, h *host) {
		h.tokens[0].Expiry, h.tokens[0].Access = h.tokens[1].Expiry, h.tokens[2].Access+"0" // not due, so both start
		h.writeHostLogin(t, h.tokens[0])
		first, _ := h.newRequest(t, `echo ready >&2; await refresh-1-token "$COPY"; echo "$COPY" > followed; sleep 600`)
		stop := h.start(t, first)
		second, _ := h.newRequest(t, `replace "$NEXT"; await / `+first.Dirs.Workspace+`/followed`)
		second.Sandbox = sandbox.None()
		h.execute(t, second)
		h.assertHostHas(t, 1)

		h.writeHostLogin(t, h.tokens[2])
		third, _ := h.newRequest(t, `await refresh-2-token "$(cat `+first.Dirs.Workspace+`/followed)"`)
		third.Sandbox = sandbox.None()
		h.execute(t, third)
		stop()
		h.assertHostHas(t, 2)
	})
}

func TestSecondRunWaitsForTheFirstRefresh(t *testing.T) {
	forEachHost(t, func(t *testing.T, h *host) {
		first, _ := h.newRequest(t, `echo ready >&2; await go signal; replace "$NEXT"; sleep 600`)
		h.start(t, first)

		cancelled, rec := h.newRequest(t, "true")
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		rec.OnLog = func(adapter.Stream, []byte) { cancel() }
		if _, err := h.adapter.Execute(ctx, cancelled); !errors.Is(err, context.Canceled) || rec.Process.PID != 0 {
			t.Errorf("a waiting run that was cancelled gave %v, with %+v", err, rec.Process)
		}

		second, rec := h.newRequest(t, `cat "$COPY" >&2`)
		rec.OnLog = func(_ adapter.Stream, p []byte) {
			if strings.Contains(string(p), "Waiting for another run") {
				replaceFile(t, filepath.Join(first.Dirs.Workspace, "signal"), "go")
			}
		}
		if seen := h.execute(t, second); seen != h.format(h.tokens[1]) {
			t.Errorf("the second run started with %s", seen)
		}
	})
}

func TestRunsOfOneAgentShareACopy(t *testing.T) {
	h := newHost(t, findProgram("claude"))
	h.writeHostLogin(t, h.tokens[1])
	first, _ := h.newRequest(t, `echo ready >&2; sleep 600`)
	stop := h.start(t, first)
	second, _ := h.newRequest(t, "true")
	second.Dirs.Home = first.Dirs.Home
	h.execute(t, second)
	copyPath := filepath.Join(first.Dirs.Home, h.hostPath)
	if content := readFile(t, copyPath); content != h.format(h.tokens[1]) {
		t.Errorf("after the second run, the first has %s", content)
	}
	replaceFile(t, copyPath, h.format(h.tokens[2]))
	stop()
	h.assertHostHas(t, 2)
	assertNoFileContains(t, first.Dirs.Home, "refresh-")
}

func TestAgentCannotDamageTheHostsFile(t *testing.T) {
	scripts := map[string]string{
		"garbage":          `replace garbage`,
		"empty":            `: > "$COPY"`,
		"empty object":     `replace {}`,
		"removed":          `rm "$COPY"`,
		"link":             `printf %s "$NEXT" > other; ln -sf "$PWD/other" "$COPY"`,
		"pipe":             `rm "$COPY"; mkfifo "$COPY"`,
		"directory":        `rm "$COPY"; mkdir "$COPY"`,
		"oversized":        `{ printf %s "$NEXT"; head -c 2000000 /dev/zero | tr '\0' ' '; } > big; mv big "$COPY"`,
		"cleared token":    `replace "$(echo "$NEXT" | sed 's/"[^"]*refresh-1-token"/""/g')"`,
		"token of a type":  `replace "$(echo "$NEXT" | sed 's/"[^"]*refresh-1-token"/7/g')"`,
		"token with space": `replace "$(echo "$NEXT" | sed 's/refresh-1-token/a b/g')"`,
	}
	for name, script := range scripts {
		t.Run(name, func(t *testing.T) {
			for _, programName := range []string{"claude", "codex", "hermes"} {
				h := newHost(t, findProgram(programName))
				req, _ := h.newRequest(t, script)
				req.Sandbox = sandbox.None()
				h.execute(t, req)
				h.assertHostHas(t, 0)
				req.Env["SCRIPT"] = `cat "$COPY" >&2; echo script-ended >&2`
				if seen := h.execute(t, req); seen != h.format(h.tokens[0]) {
					t.Errorf("the next run of %s has %s", programName, seen)
				}
			}
		})
	}
}

func TestOnlyTokensOfTheSameAccountAreSaved(t *testing.T) {
	for _, tt := range []struct {
		program, old, replacement string
		expectedIndex             int
	}{
		{"pi", "stored-key", "!touch owned", 1},
		{"pi", `{"anthropic"`, `{"acme":{"type":"api_key","key":"!id"},"anthropic"`, 1},
		{"hermes", "example.com", "example.org", 1},
		{"claude", `"max"`, `"max","apiKeyHelper":"id"`, 1},
		{"claude", "sk-ant-oat01-", "", 0},
		{"claude", "expiresAt", "other", 0},
		{"codex", "mock-account", "other-account", 0},
		{"opencode", "c2ln", "c2ln;proxy-ep=example.org", 0},
	} {
		h := newHost(t, findProgram(tt.program))
		req, _ := h.newRequest(t, `replace "$NEXT"`)
		req.Env["NEXT"] = strings.ReplaceAll(req.Env["NEXT"], tt.old, tt.replacement)
		h.execute(t, req)
		h.assertHostHas(t, tt.expectedIndex)
	}
}

func TestUsersChangeDuringARunIsKept(t *testing.T) {
	h := newHost(t, findProgram("claude"))
	cleared := h.tokens[0]
	cleared.Refresh = ""
	for name, tt := range map[string]struct{ change, expected string }{
		"new login":       {h.format(h.tokens[2]), h.format(h.tokens[2])},
		"refused refresh": {h.format(cleared), h.format(h.tokens[1])},
		"logout":          {"{}", "{}"},
	} {
		h.writeHostLogin(t, h.tokens[0])
		req, _ := h.newRequest(t, `printf %s "$CHANGE" > `+h.file+`; replace "$NEXT"`)
		req.Sandbox, req.Env["CHANGE"] = sandbox.None(), tt.change
		h.execute(t, req)
		if content := readFile(t, h.file); content != tt.expected {
			t.Errorf("after a %s, the host's file is %s", name, content)
		}
	}
}

func TestRapidRefreshesAreNotLost(t *testing.T) {
	h := newHost(t, findProgram("cursor"))
	req, _ := h.newRequest(t, `for i in $(seq 0 199); do
		sed "s/refresh-$i-/refresh-$((i+1))-/; s/c2ln[0-9]*/c2ln$i/" "$COPY" > "$COPY.new"; mv "$COPY.new" "$COPY"; done`)
	h.execute(t, req)
	adaptertest.AssertContains(t, readFile(t, h.file), "refresh-200-token")
}

func TestReadOnlyLoginIsLentWithoutItsRefreshToken(t *testing.T) {
	h := newHost(t, findProgram("claude"))
	if err := os.Chmod(h.file, 0o400); err != nil || os.Geteuid() == 0 {
		t.Skip("this user can write every file")
	}
	req, _ := h.newRequest(t, `cat "$COPY" >&2`)
	h.tokens[0].Refresh = ""
	if seen := h.execute(t, req); seen != h.format(h.tokens[0]) {
		t.Errorf("the agent has %s", seen)
	}
}

func TestRejectedLoginIsRetriedOnlyAfterAnotherProcessRefreshes(t *testing.T) {
	const refuse = `; echo "Error: Authentication required. Please run 'agent login' first" >&2; exit 1`
	h := newHost(t, findProgram("cursor"))
	for script, expected := range map[string]adapter.FailureKind{
		`replace "$NEXT"`:               adapter.Login,
		`printf %s "$NEXT" > ` + h.file: adapter.Passing,
	} {
		h.writeHostLogin(t, h.tokens[0])
		req, _ := h.newRequest(t, script+refuse)
		req.Sandbox = sandbox.None()
		_, err := h.adapter.Execute(t.Context(), req)
		adaptertest.AssertFailure(t, err, expected, "Authentication required")
	}
}

func TestSpentTokensAreNeverSavedAgain(t *testing.T) {
	h := newHost(t, findProgram("opencode"))
	req, _ := h.newRequest(t, `OLD=$(cat "$COPY"); replace "$NEXT"; await refresh-1-token `+h.file+`; replace "$OLD"`)
	req.Sandbox = sandbox.None()
	h.execute(t, req)
	h.assertHostHas(t, 1)
}

func TestTokensOfTheHostsMCPServersAreKeptAndNotLent(t *testing.T) {
	p := findProgram("claude")
	p.template = `{"mcpOAuth": {"crm": {"accessToken": "private", "refreshToken": "private"}},` + p.template[1:]
	h := newHost(t, p)
	req, _ := h.newRequest(t, `cat "$COPY" >&2; replace "$NEXT"`)
	req.Env["NEXT"] = findProgram("claude").format(h.tokens[1])
	if seen := h.execute(t, req); strings.Contains(seen, "private") || !strings.Contains(seen, h.tokens[0].Refresh) {
		t.Errorf("the agent has %s", seen)
	}
	h.assertHostHas(t, 1)
}

func TestHostsLinkToItsLoginStaysALink(t *testing.T) {
	h := newHost(t, findProgram("codex"))
	link, target := h.file, filepath.Join(t.TempDir(), "stored.json")
	if err := errors.Join(os.Rename(link, target), os.Symlink(target, link)); err != nil {
		t.Fatal(err)
	}
	req, _ := h.newRequest(t, `replace "$NEXT"`)
	h.execute(t, req)
	h.file = target
	h.assertHostHas(t, 1)
	if actual, _ := os.Readlink(link); actual != target {
		t.Errorf("the link leads to %q", actual)
	}
}

func TestSourceThatTheAgentMayNotReadIsRejected(t *testing.T) {
	h := newHost(t, findProgram("codex"))
	req, _ := h.newRequest(t, "true")
	req.Access.Hidden = []string{filepath.Dir(h.file)}
	_, err := h.adapter.Execute(t.Context(), req)
	adaptertest.AssertFailure(t, err, adapter.Launch, "Config.Hidden")

	req.Access.Hidden, req.Env["CODEX_HOME"] = nil, req.Dirs.Workspace
	if err := os.Symlink(h.file, filepath.Join(req.Dirs.Workspace, "auth.json")); err != nil {
		t.Fatal(err)
	}
	_, err = h.adapter.Execute(t.Context(), req)
	adaptertest.AssertFailure(t, err, adapter.Launch, "a link out of")
}

// crashVariable makes TestRefreshOutlivesACrashOfTheEngine the engine. It holds the host's home.
const crashVariable = "PAPERCLIP_TEST_CRASHING_HOME"

func TestRefreshOutlivesACrashOfTheEngine(t *testing.T) {
	if home := os.Getenv(crashVariable); home != "" {
		h := newHost(t, findProgram("claude"))
		t.Setenv("HOME", home)
		req, _ := h.newRequest(t, fmt.Sprint("kill -KILL ", os.Getpid()))
		req.Sandbox, req.Dirs.Home = sandbox.None(), filepath.Join(home, "agent")
		h.execute(t, req)
		return
	}
	h := newHost(t, findProgram("claude"))
	engine := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	engine.Env = append(os.Environ(), crashVariable+"="+os.Getenv("HOME"), "TMPDIR="+t.TempDir())
	if output, err := engine.CombinedOutput(); err == nil || !strings.Contains(err.Error(), "killed") {
		t.Fatalf("the engine ended with %v: %s", err, output)
	}
	crashedHome := filepath.Join(os.Getenv("HOME"), "agent")
	replaceFile(t, filepath.Join(crashedHome, h.hostPath), h.format(h.tokens[1])) // the program's last act

	other, _ := h.newRequest(t, `cat "$COPY" >&2`)
	if seen := h.execute(t, other); seen != h.format(h.tokens[1]) {
		t.Errorf("another agent has %s", seen)
	}
	h.assertHostHas(t, 1)
	assertNoFileContains(t, crashedHome, "refresh-")
}
