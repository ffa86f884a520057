//go:build !linux && !darwin && !windows

package proctree

import (
	"errors"
	"fmt"
	"os/exec"
	"runtime"
	"syscall"
	"time"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/core"
)

// Tree is never made on this system, where the engine runs no local processes.
type Tree struct{}

// Start returns [errors.ErrUnsupported].
func Start(*exec.Cmd, core.RunID, func(*exec.Cmd) error) (*Tree, error) {
	return nil, fmt.Errorf("local agents on %s: %w", runtime.GOOS, errors.ErrUnsupported)
}

// Leader returns no process.
func (*Tree) Leader() adapter.Process { return adapter.Process{} }

// End has nothing to end.
func (*Tree) End(syscall.Signal, time.Duration, <-chan struct{}) bool { return true }

// EndOrphans has nothing to end.
func EndOrphans([]core.RunID, time.Duration) (inUse map[core.RunID]bool) { return nil }
