package proctree

import (
	"bytes"
	"os"
	"os/exec"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/paperclip/paperclip/internal/proctree/unixtree"
)

// startMarked starts cmd with the marks that the kernel allows. The limit can be
// set only after the start; the file covers what a quick shell forks before then.
func startMarked(cmd *exec.Cmd, label unixtree.Label, start func(*exec.Cmd) error) error {
	if file := createLabelFile(label); file != nil {
		defer func() { _ = file.Close() }()
		cmd.ExtraFiles = append(make([]*os.File, unixtree.LabelFD-3), file)
	}
	if err := start(cmd); err != nil {
		return err
	}
	_ = unix.Prlimit(cmd.Process.Pid, unix.RLIMIT_LOCKS, &unix.Rlimit{Cur: uint64(label.Mark), Max: unix.RLIM_INFINITY}, nil)
	return nil
}

func createLabelFile(label unixtree.Label) *os.File {
	fd, err := unix.MemfdCreate(unixtree.LabelFilePrefix+label.String(), unix.MFD_CLOEXEC)
	if err != nil {
		return nil
	}
	if fd == unixtree.LabelFD { // here it would mark the host's other children until they exec
		defer func() { _ = unix.Close(unixtree.LabelFD) }()
		return createLabelFile(label)
	}
	return os.NewFile(uintptr(fd), "label")
}

// executablePath stays valid when the file is deleted or replaced by an upgrade.
func executablePath() (string, error) { return "/proc/self/exe", nil }

// bootID qualifies start times, which count from the boot.
var bootID = sync.OnceValue(func() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return string(bytes.TrimSpace(id)) + "/"
})
