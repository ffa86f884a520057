//go:build linux || darwin

package unixtree

import (
	"runtime"
	"slices"
	"sync"
)

// scan is one pass over the machine's processes, for all the trees that requested it before it began.
type scan struct {
	once  sync.Once
	trees []*Tree
}

var (
	// scanning is held during a scan. Requests that arrive meanwhile are batched into the next.
	scanning sync.Mutex
	// nextMu guards next and its trees.
	nextMu sync.Mutex
	next   = new(scan)
)

// Scan finds the live members of trees, in a scan that begins after the call.
func Scan(trees ...*Tree) {
	nextMu.Lock()
	s := next
	s.trees = append(s.trees, trees...)
	nextMu.Unlock()
	s.once.Do(func() {
		scanning.Lock()
		defer scanning.Unlock()
		runtime.Gosched() // on a single core, others can ask only now
		nextMu.Lock()
		next = new(scan)
		nextMu.Unlock()
		findMembers(s.trees)
	})
}

// findMembers sets what each tree has found. It reads a process only once for all of them.
func findMembers(trees []*Tree) {
	for _, t := range trees {
		t.found = nil
	}
	children, sessions := map[int][]process{}, map[int]bool{}
	readProcess := func(pid int) (process, bool) {
		p, alive := describe(pid)
		if alive {
			children[p.parent], sessions[p.session] = append(children[p.parent], p), true
		}
		return p, alive
	}

	ownSession := sessionOf(0)
	ownLimit := limitOf(0)
	var others []int
	for pid := range pids() {
		// No member can be in the host's session, or in the kernel's.
		session := sessionOf(pid)
		if session == ownSession || session == 0 {
			continue
		}
		// The limit is a quick test for the processes of other runs.
		limit := limitOf(pid)
		unmarked := !limit.isValid() || limit == ownLimit
		mayContain := func(t *Tree) bool {
			return unmarked || limit == t.mark || session == t.session || t.known[pid] != Identity{}
		}
		if !slices.ContainsFunc(trees, mayContain) {
			others = append(others, pid)
		} else if p, alive := readProcess(pid); alive {
			labels := sync.OnceValue(func() []Label { return labelsOf(pid) })
			for _, t := range trees {
				if mayContain(t) {
					t.addIfMember(p, limit, labels)
				}
			}
		}
	}
	// Another run's process belongs to a tree only below a member that is itself an engine.
	if slices.ContainsFunc(trees, func(t *Tree) bool { return len(t.found) > 0 }) {
		for _, pid := range others {
			readProcess(pid)
		}
	}
	for _, t := range trees {
		t.addDescendants(children)
		if !sessions[t.session] {
			t.session = 0
		}
	}
}

// addIfMember adds p to what is found if it is a member, whoever its parent is.
func (t *Tree) addIfMember(p process, limit Mark, labels func() []Label) {
	if p.Started < t.minStarted {
		return
	}
	if p.PID == t.session && p.Identity != t.leader {
		t.session = 0
	}
	hasMark := func(l Label) bool { return l.Mark == t.mark }
	if p.session == t.session || t.known[p.PID] == p.Identity || limit == t.mark || slices.ContainsFunc(labels(), hasMark) {
		t.found, t.known[p.PID] = append(t.found, p), p.Identity
	}
}

// addDescendants adds what is below those found. A child that is known is among them already.
func (t *Tree) addDescendants(children map[int][]process) {
	for i := 0; i < len(t.found); i++ {
		for _, p := range children[t.found[i].PID] {
			if p.Started >= t.minStarted && t.known[p.PID] != p.Identity {
				t.found, t.known[p.PID] = append(t.found, p), p.Identity
			}
		}
	}
}
