package unixtree

import (
	"iter"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"unsafe"
)

// The members of a tree inherit, as LabelFD, a file named LabelFilePrefix and their [Label].
// The descriptor is above those that scripts use.
const (
	LabelFD         = 23
	LabelFilePrefix = "paperclip-run-"
)

// Constants that package syscall lacks.
const (
	rlimitLocks        = 10
	sysPidfdSendSignal = 424
	sysPidfdOpen       = 434
)

// sessionOf returns the session of pid, or zero if it has exited.
func sessionOf(pid int) int {
	session, _, errno := syscall.RawSyscall(syscall.SYS_GETSID, uintptr(pid), 0, 0)
	if errno != 0 {
		return 0
	}
	return int(session)
}

// limitOf returns the soft RLIMIT_LOCKS of pid, or zero if it cannot be read.
func limitOf(pid int) Mark {
	var limit syscall.Rlimit
	_, _, _ = syscall.RawSyscall6(syscall.SYS_PRLIMIT64, uintptr(pid), rlimitLocks, 0, uintptr(unsafe.Pointer(&limit)), 0, 0)
	return Mark(limit.Cur)
}

func labelsOf(pid int) []Label {
	labels := parseEnvironLabels(readFile(procPath(pid, "environ")))
	target := readLink(procPath(pid, "fd/"+strconv.Itoa(LabelFD)))
	return appendLabel(labels, splitBytes(target, ' ')[0], "/memfd:"+LabelFilePrefix) // " (deleted)" follows the name
}

// signalProcess signals id if it is alive. A failure shows as a survivor in the next scan.
func signalProcess(id Identity, sig syscall.Signal) {
	// The descriptor pins the process before its identity is checked.
	pidfd, _, errno := syscall.RawSyscall(sysPidfdOpen, uintptr(id.PID), 0, 0)
	if errno != 0 { // before Linux 5.3, or out of descriptors
		signalPID(id, sig)
		return
	}
	if id.isAlive() {
		_, _, _ = syscall.RawSyscall6(sysPidfdSendSignal, pidfd, uintptr(sig), 0, 0, 0, 0)
	}
	_ = syscall.Close(int(pidfd))
}

// pids yields the PID of every process. It lists them a second time for those that are new,
// since a daemon's parent can fork and exit between listing and inspection.
func pids() iter.Seq[int] {
	return func(yield func(int) bool) {
		seen := map[string]bool{}
		for range 2 {
			_, _, names := syscall.ParseDirent(readAll("/proc", syscall.ReadDirent), -1, nil)
			for _, name := range names {
				if seen[name] || name[0] > '9' {
					continue
				}
				seen[name] = true
				pid, err := strconv.Atoi(name)
				if err == nil && !yield(pid) {
					return
				}
			}
		}
	}
}

// describe reports whether pid is alive. For a zombie it still gives the identity.
func describe(pid int) (p process, alive bool) {
	// The indexes of proc_pid_stat(5), counted from the end of the name.
	const state, parent, session, threads, started = 1, 2, 4, 18, 20
	aroundName := splitBytes(readFile(procPath(pid, "stat")), ')')
	fields := splitBytes(aroundName[len(aroundName)-1], ' ')
	if len(fields) <= started {
		return p, false
	}
	p = process{Identity{pid, parseUint(fields[started])}, int(parseUint(fields[parent])), int(parseUint(fields[session]))}
	// A process whose first thread has exited shows as a zombie while others run.
	return p, string(fields[state]) != "Z" && string(fields[state]) != "X" || parseUint(fields[threads]) > 1
}

var pidNamespace = sync.OnceValue(func() string { return string(readLink("/proc/self/ns/pid")) })

func procPath(pid int, name string) string { return "/proc/" + strconv.Itoa(pid) + "/" + name }

func readFile(path string) []byte { return readAll(path, syscall.Read) }

// readAll returns what read yields for path until its end or an error.
func readAll(path string, read func(fd int, buffer []byte) (int, error)) (data []byte) {
	fd, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	defer func() { _ = syscall.Close(fd) }()
	for {
		data = slices.Grow(data, max(512, len(data)))
		count, _ := read(fd, data[len(data):cap(data)])
		if count <= 0 {
			return data
		}
		data = data[:len(data)+count]
	}
}

// readLink returns the start of a link's target, or nothing after an error.
func readLink(path string) []byte {
	target := make([]byte, 256)
	count, _ := syscall.Readlink(path, target)
	return target[:max(count, 0)]
}
