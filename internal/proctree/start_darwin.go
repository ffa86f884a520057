package proctree

import (
	"os"
	"os/exec"

	"github.com/paperclip/paperclip/internal/proctree/unixtree"
)

func startMarked(cmd *exec.Cmd, _ unixtree.Label, start func(*exec.Cmd) error) error {
	return start(cmd)
}

func executablePath() (string, error) { return os.Executable() }

// bootID is empty, since start times are dates.
func bootID() string { return "" }
