package proctree_test

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/pprof"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/adapter/sandbox"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/proctree"
	"github.com/paperclip/paperclip/internal/proctree/unixtree"
)

// evasiveScript prints the PIDs of evasiveCount processes that only SIGKILL ends. The last but
// one keeps no mark but its limit, and the leader none but that and its session.
const (
	evasiveCount  = 4
	evasiveScript = `trap '' TERM HUP PIPE INT
idle='echo $$; exec sleep 600'
sh -c "$idle" &
(setsid env -i sh -c "$idle" &)
read -r go
(setsid env -i sh -c "$idle" 23>&- &)
exec env -i sh -c "$idle" 23>&-`
)

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == "host" {
		runHost(os.Args[2], os.Args[3:])
	}
	os.Exit(m.Run())
}

// runHost starts evasiveScript for each run, and panics when its standard input ends.
func runHost(sandboxName string, runs []string) {
	box := map[string]adapter.Sandbox{"default": sandbox.Default(), "none": sandbox.None()}[sandboxName]
	_ = unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0) // as paperclip serve does
	for _, id := range runs {
		run, _ := core.ParseID[core.RunID](id)
		cmd := exec.Command("/bin/bash", "-c", evasiveScript)
		cmd.Env, cmd.Dir, cmd.Stdout = []string{"PATH=/usr/bin:/bin"}, "/usr", os.Stdout
		stdin, _ := cmd.StdinPipe()
		_, err := proctree.Start(cmd, run, func(cmd *exec.Cmd) error { return box.Start(cmd, adapter.Access{}) })
		if err != nil {
			panic(err)
		}
		_ = stdin.Close()
	}
	fmt.Println(os.Getpid())
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		// A start waits until a replacement for the watchdog has been sent all trees.
		_, _ = proctree.Start(exec.Command("/nonexistent"), core.NewID[core.RunID](), (*exec.Cmd).Start)
		fmt.Println(os.Getpid())
	}
	panic("the host crashes")
}

// host is a started runHost.
type host struct {
	cmd     *exec.Cmd
	stdin   io.WriteCloser
	stdout  *bufio.Reader
	runs    []core.RunID
	members []int
}

type hostOptions struct {
	sandbox      string
	runCount     int
	unprivileged bool
}

func startHost(t testing.TB, options hostOptions) *host {
	h := &host{cmd: exec.Command("/proc/self/exe", "host", options.sandbox)}
	for range options.runCount {
		run := core.NewID[core.RunID]()
		h.runs, h.cmd.Args = append(h.runs, run), append(h.cmd.Args, run.String())
	}
	h.cmd.Env, h.cmd.Dir, h.cmd.SysProcAttr = []string{}, "/", &syscall.SysProcAttr{Setpgid: true}
	if options.unprivileged && os.Getuid() == 0 {
		const nobody = 65534
		h.cmd.SysProcAttr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	}
	h.stdin, _ = h.cmd.StdinPipe()
	stdout, _ := h.cmd.StdoutPipe()
	if err := h.cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = h.cmd.Process.Kill()
		_ = h.cmd.Wait()
		proctree.EndOrphans(h.runs, 0)
	})
	h.stdout = bufio.NewReader(stdout)
	for range options.runCount*evasiveCount + 1 {
		if pid := h.readPID(t); pid != h.cmd.Process.Pid {
			h.members = append(h.members, pid)
		}
	}
	return h
}

func (h *host) readPID(t testing.TB) (pid int) {
	if _, err := fmt.Fscan(h.stdout, &pid); err != nil {
		t.Fatal("reading a PID from the host:", err)
	}
	return pid
}

// findWatchdog returns the PID of the watchdog of the process parent, or zero.
func findWatchdog(parent int) int {
	paths, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, path := range paths {
		args, _ := os.ReadFile(path)
		status, _ := os.ReadFile(filepath.Join(filepath.Dir(path), "status"))
		if string(args) == "proctree-watchdog\x00" && strings.Contains(string(status), fmt.Sprintf("PPid:\t%d\n", parent)) {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(path)))
			return pid
		}
	}
	return 0
}

// waitUntil polls, because no event reports the state of another process's children.
func waitUntil(t testing.TB, description string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !condition(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("timed out waiting until", description)
		}
	}
}

func (h *host) waitForWatchdog(t testing.TB, previous int) (pid int) {
	waitUntil(t, "the host has a new watchdog", func() bool {
		pid = findWatchdog(h.cmd.Process.Pid)
		return pid != 0 && pid != previous
	})
	_, _ = io.WriteString(h.stdin, "\n") // a failure shows in the read
	h.readPID(t)
	return pid
}

func (h *host) waitForMembersToEnd(t testing.TB) {
	waitUntil(t, "the host's trees have ended", func() bool {
		return !slices.ContainsFunc(h.members, func(pid int) bool { return countRunning(pid) > 0 })
	})
}

func sendSignal(t testing.TB, pid int, sig syscall.Signal) {
	if err := syscall.Kill(pid, sig); err != nil {
		t.Fatal(err)
	}
}

func TestTreesEndWithTheirHost(t *testing.T) {
	crashes := map[string]func(*testing.T, *host){
		"SIGKILL":              func(t *testing.T, h *host) { sendSignal(t, h.cmd.Process.Pid, syscall.SIGKILL) },
		"SIGKILL to the group": func(t *testing.T, h *host) { sendSignal(t, -h.cmd.Process.Pid, syscall.SIGKILL) },
		"panic":                func(_ *testing.T, h *host) { _ = h.stdin.Close() },
	}
	bystander := startHost(t, hostOptions{sandbox: "none", runCount: 1})
	for name, crash := range crashes {
		for _, options := range []hostOptions{{"default", 2, false}, {"default", 2, true}, {"none", 2, false}, {"none", 2, true}} {
			t.Run(fmt.Sprintf("%s %+v", name, options), func(t *testing.T) {
				h := startHost(t, options)
				watchdog := h.waitForWatchdog(t, 0)
				crash(t, h)
				h.waitForMembersToEnd(t)
				waitUntil(t, "the watchdog has exited", func() bool { return countRunning(watchdog) == 0 })
			})
		}
	}
	if countRunning(bystander.members...) != evasiveCount {
		t.Error("another host's processes were ended")
	}
}

func TestAKilledWatchdogIsReplaced(t *testing.T) {
	h := startHost(t, hostOptions{sandbox: "none", runCount: 2})
	watchdog := h.waitForWatchdog(t, 0)
	for _, sig := range []syscall.Signal{syscall.SIGKILL, syscall.SIGTERM} {
		sendSignal(t, watchdog, sig)
		watchdog = h.waitForWatchdog(t, watchdog)
	}
	if countRunning(h.members...) != len(h.members) {
		t.Error("the trees ended with the watchdog")
	}
	sendSignal(t, h.cmd.Process.Pid, syscall.SIGKILL)
	h.waitForMembersToEnd(t)
}

func TestTheWatchdogExistsOnlyWhileItIsNeeded(t *testing.T) {
	assertNoWatchdog := func(when string) {
		t.Helper()
		if findWatchdog(os.Getpid()) != 0 {
			t.Error("a watchdog is running", when)
		}
		waitUntil(t, "no goroutine of the watchdog is left "+when, func() bool {
			var stacks strings.Builder
			_ = pprof.Lookup("goroutine").WriteTo(&stacks, 1)
			return !strings.Contains(stacks.String(), "watchdog_unix.go")
		})
	}
	assertNoWatchdog("before the first tree")
	if _, err := proctree.Start(exec.Command("/nonexistent"), core.NewID[core.RunID](), (*exec.Cmd).Start); err == nil {
		t.Fatal("a missing program was started")
	}
	assertNoWatchdog("after a failed start")
	first, _ := startScript(t, core.NewID[core.RunID](), withOrphan)
	second, _ := startScript(t, core.NewID[core.RunID](), withOrphan)
	first.End(syscall.SIGKILL, 0, nil)
	waitUntil(t, "the second tree has a watchdog", func() bool { return findWatchdog(os.Getpid()) != 0 })
	second.End(syscall.SIGKILL, 0, nil)
	assertNoWatchdog("after the last tree")

	release := proctree.RetainWatchdog()
	assertNoWatchdog("when it is retained before the first tree")
	third, _ := startScript(t, core.NewID[core.RunID](), withOrphan)
	third.End(syscall.SIGKILL, 0, nil)
	waitUntil(t, "the retained watchdog is found", func() bool { return findWatchdog(os.Getpid()) != 0 })
	release()
	assertNoWatchdog("after its release")
}

// A host's init functions may open ports, write files or exit.
func TestTheWatchdogStartsBeforePackageOSIsInitialized(t *testing.T) {
	empty, err := os.Open(os.DevNull)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = empty.Close() }()
	traceInit := func(env ...string) string {
		cmd := exec.Command("/proc/self/exe", "-test.run=^$")
		cmd.Env, cmd.ExtraFiles = slices.Concat(env, []string{"GODEBUG=inittrace=1"}), []*os.File{empty}
		output, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%v: %s", err, output)
		}
		return string(output)
	}
	if trace := traceInit(); !strings.Contains(trace, "init os @") {
		t.Fatalf("the trace of a normal start lacks package os:\n%s", trace)
	}
	if trace := traceInit(unixtree.WatchdogVariable + "=1"); strings.Contains(trace, "init os @") {
		t.Errorf("package unixtree imports a package that is initialized after os:\n%s", trace)
	}
}

func TestEndOrphansEndsOnlyTheTreesOfAnExitedHost(t *testing.T) {
	h := startHost(t, hostOptions{sandbox: "none", runCount: 2})
	watchdog := h.waitForWatchdog(t, 0)
	for _, sig := range []syscall.Signal{syscall.SIGCONT, syscall.SIGSTOP} {
		sendSignal(t, h.cmd.Process.Pid, sig)
		inUse := proctree.EndOrphans(h.runs, 0)
		if !inUse[h.runs[0]] || !inUse[h.runs[1]] || countRunning(h.members...) != len(h.members) {
			t.Fatalf("after %q to the host, EndOrphans returned %v and left %d processes", sig, inUse, countRunning(h.members...))
		}
	}
	waitUntil(t, "the host has stopped", func() bool {
		var status syscall.WaitStatus
		_, _ = syscall.Wait4(h.cmd.Process.Pid, &status, syscall.WUNTRACED|syscall.WNOHANG, nil)
		return status.Stopped()
	})
	sendSignal(t, watchdog, syscall.SIGKILL)
	sendSignal(t, h.cmd.Process.Pid, syscall.SIGKILL)
	_ = h.cmd.Wait()
	twin, twinOrphan := startScript(t, h.runs[0], withOrphan)

	for index, run := range h.runs {
		inUse := proctree.EndOrphans([]core.RunID{run}, time.Millisecond)
		if expected := len(h.members) - (index+1)*evasiveCount; countRunning(h.members...) != expected || inUse[run] != (index == 0) {
			t.Errorf("run %d: EndOrphans returned %v and left %d processes, expected %d", index, inUse, countRunning(h.members...), expected)
		}
	}
	if countRunning(twin.Leader().PID, twinOrphan) != 2 {
		t.Error("a live host's tree with the same run id was ended")
	}
}

// BenchmarkHostCrash measures the time from the host's SIGKILL to the end of its last process.
func BenchmarkHostCrash(b *testing.B) {
	for _, runCount := range []int{1, 20, 500} {
		b.Run(fmt.Sprint(runCount, " trees"), func(b *testing.B) {
			for b.Loop() {
				b.StopTimer()
				h := startHost(b, hostOptions{sandbox: "none", runCount: runCount})
				b.StartTimer()
				sendSignal(b, h.cmd.Process.Pid, syscall.SIGKILL)
				h.waitForMembersToEnd(b)
			}
		})
	}
}
