package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"runtime"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/paperclip/paperclip/adapter"
)

// native confines with Landlock, which restricts a thread and what it starts. So each
// process is started by a thread that is restricted for the purpose and then ends.
//
// While that thread lives it is inside the sandbox, and gives access to the engine's memory,
// environment and files. The process therefore starts traced, which stops it before its first
// instruction, and continues only when the thread is gone.
type native struct{}

func newUnavailableError(format string, args ...any) error {
	return adapter.Fail(adapter.Launch, "the sandbox cannot work here: %s. To run agents unconfined, set Config.Sandbox to sandbox.None() or use `paperclip serve --no-sandbox`", fmt.Sprintf(format, args...))
}

// verified is set once a process has been confined.
var verified atomic.Bool

func (n native) Check() error {
	if verified.Load() {
		return nil
	}
	cmd := exec.Command("/bin/sh", "-c", ":")
	cmd.Env = []string{}
	err := n.Start(cmd, adapter.Access{})
	if errors.Is(err, fs.ErrNotExist) { // a system without a shell, found after all else worked
		return nil
	} else if err != nil {
		return err
	}
	return cmd.Wait()
}

func (native) Start(cmd *exec.Cmd, access adapter.Access) error {
	rules, err := newRuleset()
	if err != nil {
		return err
	}
	defer rules.close()
	if err := addPolicyRules(rules, cmd, access); err != nil {
		return err
	}
	cmd.SysProcAttr = cmp.Or(cmd.SysProcAttr, &syscall.SysProcAttr{})
	cmd.SysProcAttr.Ptrace = true
	runOnDisposableThread(func() { err = startRestricted(cmd, rules) })
	switch {
	case err == nil:
		verified.Store(true)
		_ = cmd.Process.Signal(syscall.SIGCONT) // if it was killed meanwhile, Wait says so
	case cmd.Process != nil:
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	case errors.Is(err, syscall.EACCES):
		return fmt.Errorf("%w; the sandbox may need the program or its interpreter in readPaths", err)
	case errors.Is(err, syscall.EPERM):
		return newUnavailableError("a process may not be started under ptrace (%v), as when kernel.yama.ptrace_scope is above 1 or the engine is itself traced", err)
	}
	return err
}

// startRestricted restricts the calling thread permanently, and starts cmd from it in the
// stopped state.
func startRestricted(cmd *exec.Cmd, rules *ruleset) error {
	err := dropPrivileges()
	if err == nil {
		err = rules.enforce()
	}
	if err != nil {
		return newUnavailableError("cannot restrict a thread (%v)", err)
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	return stopAndDetach(cmd.Process.Pid)
}

// runOnDisposableThread calls f on a thread that then exits, and returns when the kernel has
// released that thread.
func runOnDisposableThread(f func()) {
	ended := make(chan int)
	go func() {
		runtime.LockOSThread()
		thread := unix.Gettid()
		if thread == os.Getpid() { // the main thread never ends; holding it forces another
			runOnDisposableThread(f)
			runtime.UnlockOSThread()
			close(ended)
			return
		}
		f()
		ended <- thread
	}()
	for thread := <-ended; thread != 0 && unix.Tgkill(os.Getpid(), thread, 0) == nil; {
		sleepBriefly()
	}
}

// sleepBriefly sleeps for 20 microseconds. time.Sleep would take a millisecond.
func sleepBriefly() { _ = unix.Nanosleep(&unix.Timespec{Nsec: 20_000}, nil) }

// stopAndDetach turns a traced process that has just started into an ordinary stopped one. It
// polls, because a host that reaps every child would consume the wait status of the stop.
func stopAndDetach(pid int) error {
	const trapped = 4 // CLD_TRAPPED
	for {
		_, err := unix.PtraceGetEventMsg(pid)
		if err == nil { // it has stopped
			if err := unix.Kill(pid, unix.SIGSTOP); err != nil {
				return err
			}
			return unix.PtraceDetach(pid)
		}
		if !errors.Is(err, unix.ESRCH) {
			return err
		}
		var info unix.Siginfo
		if err := unix.Waitid(unix.P_PID, pid, &info, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil); err != nil || info.Signo != 0 && info.Code != trapped {
			return adapter.Fail(adapter.Passing, "process %d was killed as it started", pid)
		}
		sleepBriefly()
	}
}

// dropPrivileges drops all capabilities of this thread, and prevents programs from gaining any.
func dropPrivileges() error {
	// Only root may do the first two, and no_new_privs suffices without them.
	const noRootLocked = 0b11 // SECBIT_NOROOT and its lock
	_ = unix.Prctl(unix.PR_SET_SECUREBITS, noRootLocked, 0, 0, 0)
	for c := uintptr(0); unix.Prctl(unix.PR_CAPBSET_DROP, c, 0, 0, 0) == nil; {
		c++
	}
	var empty [2]unix.CapUserData
	if err := unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &empty[0]); err != nil {
		return err
	}
	return unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
}
