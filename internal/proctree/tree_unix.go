//go:build linux || darwin

package proctree

import (
	"math/rand/v2"
	"os/exec"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/proctree/poll"
	"github.com/paperclip/paperclip/internal/proctree/unixtree"
)

// Tree is the processes of one run. It is not safe for concurrent use.
type Tree struct {
	mark    unixtree.Mark
	leader  unixtree.Identity
	members *unixtree.Tree
}

// Start calls start to run cmd as the leader of a new tree, which is killed if this process
// dies. cmd.Env is its whole environment. The caller waits for cmd, and calls [Tree.End] in any
// case.
func Start(cmd *exec.Cmd, run core.RunID, start func(*exec.Cmd) error) (*Tree, error) {
	label := unixtree.NewLabel(run.String(), rand.Uint64())
	cmd.Env = append(cmd.Env, unixtree.LabelVariable+"="+label.String())
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := watchdog.addTree(label.Mark); err != nil {
		return nil, err
	}
	if err := startMarked(cmd, label, start); err != nil {
		watchdog.removeTree(label.Mark)
		return nil, err
	}
	leader := unixtree.Identify(cmd.Process.Pid)
	watchdog.setLeader(label.Mark, leader)
	return &Tree{label.Mark, leader, unixtree.NewTree(label.Mark, leader)}, nil
}

// Leader identifies the process that was started.
func (t *Tree) Leader() adapter.Process {
	return adapter.Process{PID: t.leader.PID, Started: bootID() + strconv.FormatUint(t.leader.Started, 10)}
}

// End sends sig to every member, or SIGTERM once the leader is gone, and kills
// those that are left after grace, or as soon as kill is closed. It reports whether
// all have ended.
func (t *Tree) End(sig syscall.Signal, grace time.Duration, kill <-chan struct{}) bool {
	defer watchdog.removeTree(t.mark)
	return endTree(t.members, sig, grace, kill)
}

// EndOrphans ends the trees of runs whose engine has provably exited: SIGTERM, then
// SIGKILL after grace. It returns the runs that have a tree of any other engine, which
// it does not signal.
func EndOrphans(runs []core.RunID, grace time.Duration) (inUse map[core.RunID]bool) {
	ids := map[string]core.RunID{}
	for _, id := range runs {
		ids[id.String()] = id
	}
	orphans, runsInUse := unixtree.FindOrphans(func(run string) bool { return !ids[run].IsZero() })
	var ending sync.WaitGroup
	for _, tree := range orphans {
		ending.Go(func() { endTree(tree, syscall.SIGTERM, grace, nil) })
	}
	ending.Wait()
	inUse = map[core.RunID]bool{}
	for _, run := range runsInUse {
		inUse[ids[run]] = true
	}
	return inUse
}

func endTree(tree *unixtree.Tree, sig syscall.Signal, grace time.Duration, kill <-chan struct{}) bool {
	var lastSent syscall.Signal
	ended := poll.Until(grace, kill, func() bool {
		unixtree.Scan(tree)
		if !tree.HasLeader() {
			sig = syscall.SIGTERM
		}
		// Each signal goes out once, so that what a member starts to clean up can finish.
		if sig != lastSent {
			lastSent = sig
			tree.Signal(sig)
			tree.Signal(syscall.SIGCONT)
		}
		return tree.IsEmpty()
	})
	if ended {
		return true
	}
	return unixtree.Kill(tree)
}
