//go:build unix

package runner_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/adapter/runner"
	"github.com/paperclip/paperclip/internal/testutil/adaptertest"
)

func shellCommand(script string) runner.Command {
	return runner.Command{Program: "sh", Args: []string{"-c", script}}
}

func run(ctx context.Context, req *adapter.Request, setup runner.Setup, c runner.Command) (runner.Exit, error) {
	place, err := runner.Prepare(req, setup)
	if err != nil {
		return runner.Exit{}, err
	}
	defer place.Close()
	return place.Run(ctx, c)
}

func mustRun(t *testing.T, req *adapter.Request, c runner.Command) runner.Exit {
	t.Helper()
	exit, err := run(t.Context(), req, runner.Setup{}, c)
	if err != nil {
		t.Fatal(err)
	}
	return exit
}

// collectLines makes c keep its lines.
func collectLines(c *runner.Command) *[]string {
	var lines []string
	c.Line = func(line []byte) bool {
		lines = append(lines, string(line))
		return false
	}
	return &lines
}

// cancelAtFirstLine returns a context that ends when c prints a line.
func cancelAtFirstLine(t *testing.T, c *runner.Command) context.Context {
	ctx, cancel := context.WithCancel(t.Context())
	t.Cleanup(cancel)
	c.Line = func([]byte) bool { cancel(); return false }
	return ctx
}

func TestAgentGetsOnlyWhatItWasGiven(t *testing.T) {
	for _, name := range []string{"DATABASE_URL", "PAPERCLIP_BOARD_TOKEN", "AWS_SECRET_ACCESS_KEY"} {
		t.Setenv(name, "host-secret")
	}
	t.Setenv("ACME_KEY", "login")
	t.Setenv("TZ", "UTC")
	req, rec := adaptertest.Request(t)
	req.Env["MODE"] = "configured"
	setup := runner.Setup{Inherit: []string{"ACME_KEY"}, Defaults: map[string]string{"MODE": "default", "QUIET": "1"}}
	if _, err := run(t.Context(), req, setup, runner.Command{Program: "env"}); err != nil {
		t.Fatal(err)
	}
	out := rec.Text(adapter.Stdout)
	if strings.Contains(out, "host-secret") {
		t.Error("a secret of the host reached the agent")
	}
	for _, want := range []string{
		"ACME_KEY=login", "TZ=UTC", "MODE=configured", "QUIET=1", "PAPERCLIP_API_KEY=run-token", "PAPERCLIP_RUN_ID=" + req.RunID.String(),
		"HOME=" + req.Dirs.Home, "AGENT_HOME=" + req.Dirs.Home, "PWD=" + req.Dirs.Workspace,
		"TMPDIR=" + req.Dirs.Scratch, "PAPERCLIP_RUN_SCRATCH_DIR=" + req.Dirs.Scratch,
	} {
		if !slices.Contains(strings.Split(out, "\n"), want) {
			t.Errorf("the environment lacks %s", want)
		}
	}
	if rec.Invocation.Dir != req.Dirs.Workspace || rec.Process.PID == 0 || rec.Process.Started == "" {
		t.Errorf("recorded directory %q and process %+v", rec.Invocation.Dir, rec.Process)
	}
}

func TestDirectories(t *testing.T) {
	req, rec := adaptertest.Request(t)
	req.Env["HOME"] = "/configured"
	mustRun(t, req, shellCommand(`mkdir -p "$TMPDIR/a/b" && chmod 500 "$TMPDIR/a" && echo "$HOME"`))
	if got := rec.Text(adapter.Stdout); got != "/configured\n" {
		t.Errorf("HOME = %q", got)
	}
	for _, dir := range []string{req.Dirs.Home, req.Dirs.Workspace} {
		if info, err := os.Stat(dir); err != nil || info.Mode().Perm() != 0o700 {
			t.Errorf("%s: %v, %v", dir, info, err)
		}
	}
	if _, err := os.Stat(req.Dirs.Scratch); err == nil {
		t.Error("the scratch directory is still there")
	}

	req, rec = adaptertest.Request(t)
	req.Dirs = adapter.Dirs{}
	mustRun(t, req, shellCommand(`touch file "$HOME/file"`))
	if _, err := os.Stat(rec.Invocation.Dir); err == nil {
		t.Error("the temporary workspace is still there")
	}
}

func TestLaunchFailuresSayWhatToFix(t *testing.T) {
	dir := t.TempDir()
	for name, mode := range map[string]os.FileMode{"plain": 0o600, "script": 0o700} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte("#!/no/such/interpreter\n"), mode); err != nil {
			t.Fatal(err)
		}
	}
	for _, tt := range []struct {
		dir  string
		c    runner.Command
		want string
	}{
		{"", runner.Command{Program: "no-such-program"}, "not on PATH"},
		{dir, runner.Command{Program: "./plain"}, "make it executable"},
		{dir, runner.Command{Program: "./script"}, "interpreter"},
		{filepath.Join(dir, "missing"), shellCommand("true"), "adapterConfig.cwd"},
		{"relative", shellCommand("true"), "absolute"},
		{"", shellCommand(strings.Repeat(" ", 8<<20)), "shorten"},
	} {
		req, _ := adaptertest.Request(t)
		_, err := run(t.Context(), req, runner.Setup{Dir: tt.dir}, tt.c)
		adaptertest.AssertFailure(t, err, adapter.Launch, tt.want)
	}
}

func TestAbnormalExitIsATransientFailure(t *testing.T) {
	req, _ := adaptertest.Request(t)
	exit, err := run(t.Context(), req, runner.Setup{}, shellCommand("echo broken >&2; exit 3"))
	adaptertest.AssertFailure(t, err, adapter.Passing, "status 3: broken")
	if *exit.ExitCode != 3 {
		t.Errorf("exit code %d", *exit.ExitCode)
	}
	_, err = run(t.Context(), req, runner.Setup{}, shellCommand("kill -KILL $$"))
	adaptertest.AssertFailure(t, err, adapter.Passing, "SIGKILL")
}

func TestLargePromptAndFloodDoNotDeadlock(t *testing.T) {
	req, rec := adaptertest.Request(t)
	c := shellCommand("yes | head -c 2000000; yes | head -c 2000000 >&2")
	c.Stdin = strings.Repeat("p", 5<<20)
	exit := mustRun(t, req, c)
	if len(rec.Text(adapter.Stdout)) != 2e6 || len(rec.Text(adapter.Stderr)) < 2e6 || len(exit.Stderr) > 1100 {
		t.Error("output was lost, or its excerpt is not bounded")
	}
}

func TestLinesAreSplitAndHidden(t *testing.T) {
	req, rec := adaptertest.Request(t)
	c := runner.Command{Program: "cat", Stdin: "one\r\nnoise\n\x00\xff\n" + strings.Repeat("é", 9000) + "\nlast"}
	c.Hide = func(line []byte) bool { return string(line) == "noise" }
	lines := collectLines(&c)
	mustRun(t, req, c)
	if want := []string{"one", "noise", "\x00\xff", strings.Repeat("é", 9000), "last"}; !slices.Equal(*lines, want) {
		t.Errorf("lines = %.20q", *lines)
	}
	if got := rec.Text(adapter.Stdout); got != strings.Replace(c.Stdin, "noise\n", "", 1) {
		t.Errorf("log = %.40q", got)
	}
}

func TestResultAfterAHugeLineIsSeen(t *testing.T) {
	for _, hide := range []func([]byte) bool{nil, func([]byte) bool { return false }} {
		req, rec := adaptertest.Request(t)
		c := shellCommand("head -c 50000000 /dev/zero; echo; echo result")
		c.Hide = hide
		lines := collectLines(&c)
		largest := 0
		rec.OnLog = func(_ adapter.Stream, p []byte) { largest = max(largest, len(p)) }
		mustRun(t, req, c)
		if !slices.Equal(*lines, []string{"result"}) || !strings.Contains(rec.Text(adapter.System), "not parsed") {
			t.Errorf("lines = %.20q, remarks = %q", *lines, rec.Text(adapter.System))
		}
		if n := len(rec.Text(adapter.Stdout)); n != 50_000_008 || largest > runner.MaxLine {
			t.Errorf("logged %d bytes, and %d at once", n, largest)
		}
	}
}

func TestStopAsksAndThenKills(t *testing.T) {
	req, rec := adaptertest.Request(t)
	c := shellCommand(`trap 'echo saved; exit 0' USR1; echo ready; while :; do sleep 1 & wait; done`)
	c.Stop = syscall.SIGUSR1
	_, err := run(cancelAtFirstLine(t, &c), req, runner.Setup{}, c)
	if !errors.Is(err, context.Canceled) || !strings.Contains(rec.Text(adapter.Stdout), "saved") {
		t.Errorf("got %v after %q", err, rec.Text(adapter.Stdout))
	}

	req.Grace = 20 * time.Millisecond
	c = shellCommand(`trap '' TERM; echo ready; sleep 600`)
	exit, err := run(cancelAtFirstLine(t, &c), req, runner.Setup{}, c)
	if !errors.Is(err, context.Canceled) || exit.Signal != "SIGKILL" && *exit.ExitCode != 137 {
		t.Errorf("got %+v, %v", exit, err)
	}
}

func TestLingeringAfterTheResultIsASuccess(t *testing.T) {
	for name, script := range map[string]string{
		"never exits":        "echo result; exec sleep 600",
		"child holds output": "sleep 600 & echo result",
		"result withdrawn":   "echo result; echo more; sleep 3; echo result",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			req, rec := adaptertest.Request(t)
			c := shellCommand(script)
			c.Line = func(line []byte) bool { return string(line) == "result" }
			mustRun(t, req, c)
			if out := rec.Text(adapter.Stdout); !strings.HasSuffix(out, "result\n") {
				t.Errorf("output = %q", out)
			}
		})
	}
}
