package proctree_test

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/proctree"
)

// withOrphan is a leader that prints the PID of an orphan, which ignores SIGTERM.
const withOrphan = `(setsid env -i sh -c 'trap "" TERM; echo $$; exec sleep 600' &); exec sleep 600`

// startScript runs a leader that prints a descendant's PID. Nothing reaps the leader
// until the test ends.
func startScript(t *testing.T, run core.RunID, script string) (tree *proctree.Tree, descendant int) {
	cmd := exec.Command("sh", "-c", script)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), proctree.RunVariable + "=" + run.String()}
	out, err := cmd.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	tree, err = proctree.Start(cmd, run, (*exec.Cmd).Start)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if !tree.End(syscall.SIGKILL, 0, nil) {
			t.Error("the tree did not end")
		}
		_ = cmd.Wait()
	})
	if _, err := fmt.Fscan(bufio.NewReader(out), &descendant); err != nil {
		t.Fatal(err)
	}
	return tree, descendant
}

func countRunning(pids ...int) (count int) {
	for _, pid := range pids {
		stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		if err == nil && !strings.Contains(string(stat), ") Z ") && !strings.Contains(string(stat), ") X ") {
			count++
		}
	}
	return count
}

// Runs that end at once share scans, while yet others begin.
func TestManyEndTogether(t *testing.T) {
	bystander, bystandersOrphan := startScript(t, core.NewID[core.RunID](), withOrphan)
	var workers sync.WaitGroup
	for range 16 {
		workers.Go(func() {
			t.Run("worker", func(t *testing.T) {
				for range 4 {
					tree, orphan := startScript(t, core.NewID[core.RunID](), withOrphan)
					if countRunning(tree.Leader().PID, orphan) != 2 {
						t.Error("a run was ended with another")
					}
					tree.End(syscall.SIGTERM, time.Millisecond, nil)
					if countRunning(tree.Leader().PID, orphan) != 0 {
						t.Error("a run's processes survive")
					}
				}
			})
		})
	}
	workers.Wait()
	if countRunning(bystander.Leader().PID, bystandersOrphan) != 2 {
		t.Error("a bystander was ended")
	}
}

// An agent may itself be an engine, whose runs have marks of their own.
func TestARunBelowAMemberIsEnded(t *testing.T) {
	const othersLimit = 0b0101<<60 | 1
	script := fmt.Sprintf(`setsid env -i bash -c 'ulimit -Sx %d && echo $$ && exec sleep 600 23>&-' & wait`, uint64(othersLimit))
	for _, grace := range []time.Duration{time.Second, 0} {
		tree, inner := startScript(t, core.NewID[core.RunID](), script)
		tree.End(syscall.SIGTERM, grace, nil)
		if countRunning(inner) != 0 {
			t.Errorf("the inner run survives a grace period of %v", grace)
		}
	}
}

// Copies of a database start their queued runs under the same ids.
func TestTreesWithOneRunIDEndSeparately(t *testing.T) {
	run := core.NewID[core.RunID]()
	first, firstOrphan := startScript(t, run, withOrphan)
	second, secondOrphan := startScript(t, run, withOrphan)
	first.End(syscall.SIGTERM, 0, nil)
	if countRunning(first.Leader().PID, firstOrphan) != 0 || countRunning(second.Leader().PID, secondOrphan) != 2 {
		t.Error("expected only the first tree to end")
	}
}
