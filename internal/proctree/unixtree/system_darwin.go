package unixtree

import (
	"iter"
	"syscall"

	"golang.org/x/sys/unix"
)

// sessionOf returns the session of pid, or zero if it has exited.
func sessionOf(pid int) int {
	session, _ := unix.Getsid(pid)
	return max(session, 0)
}

// limitOf is zero, since no limit is a mark on this system.
func limitOf(int) Mark { return 0 }

func labelsOf(pid int) []Label {
	argsAndEnviron, _ := unix.SysctlRaw("kern.procargs2", pid)
	return parseEnvironLabels(argsAndEnviron)
}

func signalProcess(id Identity, sig syscall.Signal) { signalPID(id, sig) }

func pidNamespace() string { return "" }

func pids() iter.Seq[int] {
	return func(yield func(int) bool) {
		all, _ := unix.SysctlKinfoProcSlice("kern.proc.all")
		for i := range all {
			if !yield(int(all[i].Proc.P_pid)) {
				return
			}
		}
	}
}

// describe reports whether pid is alive. For a zombie it still gives the identity.
func describe(pid int) (p process, alive bool) {
	const zombie = 5 // SZOMB
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil || pid <= 0 {
		return p, false
	}
	p.Identity = Identity{pid, uint64(info.Proc.P_starttime.Nano())}
	p.parent = int(info.Eproc.Ppid)
	p.session, err = unix.Getsid(pid)
	return p, err == nil && info.Proc.P_stat != zombie
}
