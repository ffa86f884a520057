package pgtest

import (
	"os"
	"os/exec"
	"syscall"
)

const immediateShutdown = syscall.SIGQUIT

// confine has cmd end with the test, and run as nobody if we are root, which
// PostgreSQL refuses to be.
func confine(cmd *exec.Cmd) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: immediateShutdown}
	if os.Geteuid() != 0 {
		return nil
	}
	const nobody = 65534
	cmd.SysProcAttr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	return os.Chown(cmd.Dir, nobody, nobody)
}
