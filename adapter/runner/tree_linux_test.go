package runner_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/adapter/runner"
	"github.com/paperclip/paperclip/internal/proctree"
	"github.com/paperclip/paperclip/internal/testutil/adaptertest"
)

// evasiveScript starts five processes that are hard to terminate, and lists their PIDs in a file.
const evasiveScript = `
stray() { ("$@" sh -c 'trap "" TERM; echo $$; exec sleep 600 >/dev/null 2>&1' &) | head -n 1 >>pids; }
stray setsid env -i
stray env
stray setsid
stray env -i
cat >/dev/null
stray setsid env -i bash -c 'for fd in {3..99}; do exec {fd}>&-; done; exec "$@"' -
`

func TestNoDescendantSurvives(t *testing.T) {
	for name, reason := range map[string]string{"success": "", "failure": "exit 1", "cancel": "echo ready; sleep 600"} {
		t.Run(name, func(t *testing.T) {
			bystander := exec.CommandContext(t.Context(), "sleep", "600")
			bystander.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
			req, _ := adaptertest.Request(t)
			req.Grace = 20 * time.Millisecond
			req.Report = onSpawn{req.Report, func() {
				if err := bystander.Start(); err != nil {
					t.Error(err)
				}
				t.Cleanup(func() { _ = bystander.Wait() })
			}}
			c := shellCommand(evasiveScript + reason)
			_, err := run(cancelAtFirstLine(t, &c), req, runner.Setup{}, c)
			if (err == nil) != (name == "success") {
				t.Errorf("got %v", err)
			}
			pids, _ := os.ReadFile(filepath.Join(req.Dirs.Workspace, "pids"))
			adaptertest.AssertExited(t, string(pids), 5)
			if !adaptertest.IsAlive(bystander.Process.Pid) {
				t.Error("the bystander was ended")
			}
		})
	}
}

func TestKillEndsTheGracePeriod(t *testing.T) {
	const ignoreStop = `trap 'echo stopping' TERM; echo ready; while :; do sleep 600 & wait; done`
	for name, test := range map[string]struct {
		killAtLine string
		talk       func(context.Context, io.Writer)
	}{
		"with the cancellation":  {killAtLine: "ready"},
		"after the stop signal":  {killAtLine: "stopping"},
		"during an ongoing Talk": {killAtLine: "ready", talk: func(ended context.Context, _ io.Writer) { <-ended.Done() }},
	} {
		t.Run(name, func(t *testing.T) {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			kill := make(chan struct{})
			closeKill := sync.OnceFunc(func() { close(kill) })
			req, _ := adaptertest.Request(t)
			req.Grace, req.Kill = time.Hour, kill
			c := shellCommand(strings.Replace(evasiveScript, "cat >/dev/null", "", 1) + ignoreStop)
			c.Talk = test.talk
			c.Line = func(line []byte) bool {
				cancel()
				if string(line) == test.killAtLine {
					closeKill()
				}
				return false
			}
			exit, err := run(ctx, req, runner.Setup{}, c)
			if !errors.Is(err, context.Canceled) || exit.Signal != "SIGKILL" {
				t.Errorf("Run returned signal %q and error %v, expected SIGKILL and context.Canceled", exit.Signal, err)
			}
			pids, _ := os.ReadFile(filepath.Join(req.Dirs.Workspace, "pids"))
			adaptertest.AssertExited(t, string(pids), 5)
		})
	}
}

type onSpawn struct {
	adapter.Reporter
	do func()
}

func (r onSpawn) Spawn(adapter.Process) { r.do() }

func TestDaemonForkedAtOnceIsEnded(t *testing.T) {
	for range 50 {
		req, rec := adaptertest.Request(t)
		mustRun(t, req, shellCommand("env -i setsid sleep 600 >/dev/null 2>&1 & echo $!"))
		adaptertest.AssertExited(t, rec.Text(adapter.Stdout), 1)
	}
}

func TestOutputHeldByAnOutsiderIsStillClosed(t *testing.T) {
	t.Parallel()
	req, rec := adaptertest.Request(t)
	c := shellCommand("echo open; while [ ! -e held ]; do sleep 0.01; done; echo last")
	c.Line = func(line []byte) bool {
		if string(line) == "open" {
			held, err := os.OpenFile(fmt.Sprintf("/proc/%d/fd/2", rec.Process.PID), os.O_WRONLY, 0)
			t.Cleanup(func() { _ = held.Close() })
			if err := errors.Join(err, os.WriteFile(filepath.Join(req.Dirs.Workspace, "held"), nil, 0o600)); err != nil {
				t.Error(err)
			}
		}
		return false
	}
	mustRun(t, req, c)
	if got := rec.Text(adapter.Stdout); got != "open\nlast\n" {
		t.Errorf("output = %q", got)
	}
}

func TestLiveRunsAreSmallAndLeaveEachOtherAlone(t *testing.T) {
	const runs, budget = 100, 100 << 20 / 500
	inUse := func() int64 {
		var m runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&m)
		return int64(m.HeapInuse + m.StackInuse)
	}
	before := inUse()
	ctx, cancel := context.WithCancel(t.Context())
	var ready, done sync.WaitGroup
	for range runs {
		req, _ := adaptertest.Request(t)
		c := shellCommand("echo ready; exec sleep 600")
		started := sync.OnceFunc(ready.Done)
		c.Line = func([]byte) bool { started(); return false }
		ready.Add(1)
		done.Go(func() {
			defer started()
			if _, err := run(ctx, req, runner.Setup{}, c); !errors.Is(err, context.Canceled) {
				t.Errorf("a run ended with %v", err)
			}
		})
	}
	ready.Wait()
	if each := (inUse() - before) / runs; each > budget {
		t.Errorf("a live run takes %d bytes", each)
	}
	req, _ := adaptertest.Request(t)
	mustRun(t, req, shellCommand("sleep 600 >/dev/null 2>&1 &"))
	cancel()
	done.Wait()
}

func BenchmarkCleanExit(b *testing.B) {
	b.Cleanup(proctree.RetainWatchdog()) // as a started engine does
	req, _ := adaptertest.Request(b)
	for b.Loop() {
		if _, err := run(b.Context(), req, runner.Setup{}, runner.Command{Program: "true"}); err != nil {
			b.Fatal(err)
		}
	}
}
