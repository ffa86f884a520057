package proctree

import (
	"cmp"
	"errors"
	"fmt"
	"os/exec"
	"strconv"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/proctree/poll"
)

// Tree is the processes of one run. It is not safe for concurrent use.
type Tree struct {
	job    windows.Handle
	leader adapter.Process
}

// Start starts cmd as the leader of a new tree. The caller waits for cmd, and calls
// [Tree.End] in any case.
func Start(cmd *exec.Cmd, _ core.RunID, start func(*exec.Cmd) error) (*Tree, error) {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return nil, fmt.Errorf("creating a job object: %w", err)
	}
	t := &Tree{job: job}
	// The leader is suspended until it is in the job, so that no child is outside.
	cmd.SysProcAttr = cmp.Or(cmd.SysProcAttr, &syscall.SysProcAttr{})
	cmd.SysProcAttr.CreationFlags = windows.CREATE_SUSPENDED | windows.CREATE_NEW_PROCESS_GROUP
	if err = start(cmd); err == nil {
		if err = t.adopt(cmd.Process.Pid); err == nil {
			return t, nil
		}
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}
	_ = windows.CloseHandle(job)
	return nil, err
}

func (t *Tree) adopt(pid int) error {
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	if _, err := windows.SetInformationJobObject(t.job, windows.JobObjectExtendedLimitInformation,
		uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits))); err != nil {
		return err
	}
	handle, leader, err := open(pid)
	if err != nil {
		return err
	}
	defer func() { _ = windows.CloseHandle(handle) }()
	t.leader = leader
	if err := windows.AssignProcessToJobObject(t.job, handle); err != nil {
		return err
	}
	return resume(uint32(pid))
}

func open(pid int) (windows.Handle, adapter.Process, error) {
	const access = windows.PROCESS_SET_QUOTA | windows.PROCESS_TERMINATE | windows.PROCESS_QUERY_LIMITED_INFORMATION
	handle, err := windows.OpenProcess(access, false, uint32(pid))
	if err != nil {
		return 0, adapter.Process{}, err
	}
	var created, exited, kernel, user windows.Filetime
	if err := windows.GetProcessTimes(handle, &created, &exited, &kernel, &user); err != nil {
		return 0, adapter.Process{}, errors.Join(err, windows.CloseHandle(handle))
	}
	return handle, adapter.Process{PID: pid, Started: strconv.FormatInt(created.Nanoseconds(), 10)}, nil
}

// resume starts the only thread of a suspended process.
func resume(pid uint32) error {
	threads, err := windows.CreateToolhelp32Snapshot(windows.TH32CS_SNAPTHREAD, 0)
	if err != nil {
		return err
	}
	defer func() { _ = windows.CloseHandle(threads) }()
	entry := windows.ThreadEntry32{Size: uint32(unsafe.Sizeof(windows.ThreadEntry32{}))}
	for err = windows.Thread32First(threads, &entry); err == nil; err = windows.Thread32Next(threads, &entry) {
		if entry.OwnerProcessID != pid {
			continue
		}
		thread, err := windows.OpenThread(windows.THREAD_SUSPEND_RESUME, false, entry.ThreadID)
		if err != nil {
			return err
		}
		_, err = windows.ResumeThread(thread)
		return errors.Join(err, windows.CloseHandle(thread))
	}
	return err
}

// Leader identifies the process that was started.
func (t *Tree) Leader() adapter.Process { return t.leader }

// EndOrphans has nothing to end: a job object ends with its engine's handle.
func EndOrphans([]core.RunID, time.Duration) (inUse map[core.RunID]bool) { return nil }

// End sends Ctrl-Break if the host has a console, and kills the members that are
// left after grace, or as soon as kill is closed. It reports whether all have ended.
func (t *Tree) End(_ syscall.Signal, grace time.Duration, kill <-chan struct{}) bool {
	defer func() { _ = windows.CloseHandle(t.job) }()
	// Without its leader the group's number may be another's.
	if t.leaderExists() && !t.empty() && windows.GenerateConsoleCtrlEvent(windows.CTRL_BREAK_EVENT, uint32(t.leader.PID)) == nil {
		poll.Until(grace, kill, t.empty)
	}
	return windows.TerminateJobObject(t.job, 1) == nil && poll.Until(poll.KillTimeout, nil, t.empty)
}

func (t *Tree) leaderExists() bool {
	handle, found, err := open(t.leader.PID)
	return err == nil && windows.CloseHandle(handle) == nil && found == t.leader
}

func (t *Tree) empty() bool {
	var accounting struct { // JOBOBJECT_BASIC_ACCOUNTING_INFORMATION
		_      [4]int64
		_      [2]uint32
		active uint32
		_      uint32
	}
	err := windows.QueryInformationJobObject(t.job, windows.JobObjectBasicAccountingInformation,
		uintptr(unsafe.Pointer(&accounting)), uint32(unsafe.Sizeof(accounting)), nil)
	return err == nil && accounting.active == 0
}
