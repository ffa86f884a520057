//go:build linux || darwin

package unixtree

import (
	"slices"
	"syscall"

	"github.com/paperclip/paperclip/internal/proctree/poll"
)

// Identity distinguishes a process from a later one with its PID.
type Identity struct {
	PID     int
	Started uint64
}

// Identify returns the identity of a live or zombie process. Started is zero if there is none.
func Identify(pid int) Identity {
	p, _ := describe(pid)
	return Identity{pid, p.Started}
}

// hasExited reports whether the process has provably exited. One that the system hides
// from this user has not.
func (id Identity) hasExited() bool {
	p, alive := describe(id.PID)
	if p.PID == 0 {
		return syscall.Kill(id.PID, 0) == syscall.ESRCH
	}
	return !alive || p.Identity != id
}

// process is a live process.
type process struct {
	Identity
	parent, session int
}

// Tree is the processes that descend from one leader. It is not safe for concurrent use.
type Tree struct {
	mark   Mark
	leader Identity
	// minStarted is the earliest possible start time of a member.
	minStarted uint64
	// session is the leader's session, or zero once that number may be another's.
	session int
	// known holds the members found so far, by PID. They stay members when orphaned.
	known map[int]Identity
	// found holds the members that the latest scan saw alive.
	found []process
}

// NewTree returns the tree with a mark. leader is zero if it is unknown.
func NewTree(mark Mark, leader Identity) *Tree {
	return &Tree{mark: mark, leader: leader, minStarted: leader.Started, session: leader.PID, known: map[int]Identity{}}
}

// IsEmpty reports whether the latest scan found no member.
func (t *Tree) IsEmpty() bool { return len(t.found) == 0 }

// HasLeader reports whether the latest scan found the leader.
func (t *Tree) HasLeader() bool {
	return slices.ContainsFunc(t.found, func(p process) bool { return p.Identity == t.leader })
}

// Signal sends sig to the members that the latest scan found.
func (t *Tree) Signal(sig syscall.Signal) {
	for _, member := range t.found {
		signalProcess(member.Identity, sig)
	}
}

// signalPID signals id, by its PID, if it is alive.
func signalPID(id Identity, sig syscall.Signal) {
	if id.isAlive() {
		_ = syscall.Kill(id.PID, sig) // a failure shows as a survivor in the next scan
	}
}

func (id Identity) isAlive() bool {
	p, alive := describe(id.PID)
	return alive && p.Identity == id
}

// Kill sends SIGKILL to every member of trees, and reports whether all have ended
// within [poll.KillTimeout].
func Kill(trees ...*Tree) bool {
	for _, t := range trees {
		t.suspendGroup()
	}
	return poll.Until(poll.KillTimeout, nil, func() bool {
		Scan(trees...)
		allEmpty := true
		for _, t := range trees {
			t.Signal(syscall.SIGKILL)
			allEmpty = allEmpty && t.IsEmpty()
		}
		return allEmpty
	})
}

// suspendGroup halts the leader's process group without waiting for a scan. Unlike
// SIGKILL, SIGSTOP preserves the parent links that the scan follows.
func (t *Tree) suspendGroup() {
	// Once the leader has been reaped, its PID may be the id of an unrelated group.
	if t.leader.PID > 1 && t.leader.Started != 0 && Identify(t.leader.PID) == t.leader {
		_ = syscall.Kill(-t.leader.PID, syscall.SIGSTOP) // the scan also finds these processes
	}
}
