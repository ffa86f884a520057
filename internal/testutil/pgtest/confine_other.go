//go:build !linux

package pgtest

import (
	"os/exec"
	"runtime"
	"syscall"
)

const immediateShutdown = syscall.SIGQUIT

func confine(*exec.Cmd) error {
	if runtime.GOOS == "windows" { // it has no signal that stops the server
		return errAbsent
	}
	return nil
}
