//go:build linux || darwin

package unixtree

import (
	"slices"
	"strconv"
	"sync"
	"syscall"
)

// LabelVariable is the environment variable that holds a tree's [Label].
const LabelVariable = "PAPERCLIP_PROCESS_TREE"

// Mark identifies a tree. On Linux it is also the members' soft RLIMIT_LOCKS.
type Mark uint64

// A mark has markTag above markBits random bits.
const (
	markTag  = 0b0101
	markBits = 60
)

func (m Mark) isValid() bool { return m>>markBits == markTag }

// Label is what the members of a tree inherit. It lets any process determine whether
// their engine is alive, without stored state.
type Label struct {
	Mark Mark
	Run  string
	// engine started the tree. Its PID is valid in the PID namespace named by namespace.
	engine    Identity
	namespace string
}

var ownIdentity = sync.OnceValue(func() Identity { return Identify(syscall.Getpid()) })

// NewLabel returns the label of a new tree of this process.
func NewLabel(run string, random uint64) Label {
	return Label{Mark(markTag<<markBits | random&(1<<markBits-1)), run, ownIdentity(), pidNamespace()}
}

func (l Label) String() string {
	return l.Run + "," + l.namespace + "," + strconv.FormatUint(uint64(l.Mark), 10) + "," +
		strconv.Itoa(l.engine.PID) + "," + strconv.FormatUint(l.engine.Started, 10)
}

// isOrphaned reports whether the engine that started the tree has provably exited.
func (l Label) isOrphaned() bool { return l.namespace == pidNamespace() && l.engine.hasExited() }

// appendLabel appends the label that follows prefix in text, if there is a valid one.
func appendLabel(labels []Label, text []byte, prefix string) []Label {
	if len(text) < len(prefix) || string(text[:len(prefix)]) != prefix {
		return labels
	}
	fields := splitBytes(text[len(prefix):], ',')
	if len(fields) != 5 {
		return labels
	}
	mark, pid, started := Mark(parseUint(fields[2])), int(parseUint(fields[3])), parseUint(fields[4])
	if !mark.isValid() || pid <= 0 {
		return labels
	}
	return append(labels, Label{mark, string(fields[0]), Identity{pid, started}, string(fields[1])})
}

// parseEnvironLabels returns the labels among NUL-separated variables.
func parseEnvironLabels(environ []byte) (labels []Label) {
	for _, entry := range splitBytes(environ, 0) {
		labels = appendLabel(labels, entry, LabelVariable+"=")
	}
	return labels
}

// FindOrphans looks up the trees of the runs that isSelected accepts. It returns those
// whose engine has exited, and the runs that have any other tree.
func FindOrphans(isSelected func(run string) bool) (orphans []*Tree, runsInUse []string) {
	trees := map[Label]*Tree{} // nil for a tree that is not orphaned
	for pid := range pids() {
		for _, label := range labelsOf(pid) {
			if !isSelected(label.Run) {
				continue
			}
			if _, seen := trees[label]; !seen && label.isOrphaned() {
				trees[label] = NewTree(label.Mark, Identity{})
				orphans = append(orphans, trees[label])
			} else if !seen {
				trees[label] = nil
				runsInUse = append(runsInUse, label.Run)
			}
			if tree := trees[label]; tree != nil {
				tree.considerLeader(pid)
			}
		}
	}
	return orphans, runsInUse
}

// considerLeader makes the member pid the leader if it is the oldest session leader so far.
func (t *Tree) considerLeader(pid int) {
	p, alive := describe(pid)
	if alive && p.session == pid && (t.session == 0 || p.Started < t.leader.Started) {
		t.leader, t.session = p.Identity, pid
	}
}

// splitBytes replaces bytes.Split, which this package must not import.
func splitBytes(data []byte, separator byte) (parts [][]byte) {
	for {
		index := slices.Index(data, separator)
		if index < 0 {
			return append(parts, data)
		}
		parts, data = append(parts, data[:index]), data[index+1:]
	}
}

// parseUint returns zero unless digits is a decimal number.
func parseUint(digits []byte) uint64 {
	value, _ := strconv.ParseUint(string(digits), 10, 64)
	return value
}
