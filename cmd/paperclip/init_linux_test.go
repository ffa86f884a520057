package main

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/paperclip/paperclip/internal/testutil/progtest"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
)

// startOnTerminal starts a command on a new terminal, at which the keys have been typed.
func (sh shell) startOnTerminal(keys string, args ...string) *progtest.Program {
	t := sh.t
	keyboard := testenv.Must(os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0))(t)
	testenv.Check(t, unix.IoctlSetPointerInt(int(keyboard.Fd()), unix.TIOCSPTLCK, 0))
	number := testenv.Must(unix.IoctlGetUint32(int(keyboard.Fd()), unix.TIOCGPTN))(t)
	terminal := testenv.Must(os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0))(t)
	t.Cleanup(func() { _, _ = keyboard.Close(), terminal.Close() })
	testenv.Must(keyboard.WriteString(keys))(t)
	p := progtest.New(t, sh.env, args...)
	p.Cmd.Stdin = terminal
	return p.Start()
}

func TestInitAsksOnATerminal(t *testing.T) {
	t.Parallel()
	sh := newShell(t)
	sh.writeFile(filepath.Join(sh.bin, "opencode"), "#!/bin/sh\n: >'"+sh.home+"/ran'\n", 0o700)
	sh.serve()
	sh.startOnTerminal("Acme\n\x04", "init").WantExit(2)
	p := sh.startOnTerminal("Café Ltd\n7\n2\nopenai/some-model\nlots\n$12.5\n", "init")
	p.WantExit(0)
	p.Stderr.Await(`(?s)1\. trial: built in and free.*2\. opencode_local.*Model.*"lots" is not an amount`)
	p.Stdout.Await(`Café Ltd \(monthly budget: \$12.50\) and its agent CEO, on opencode_local`)
	sh.run(0, "agent get ceo", "openai/some-model")
	sh.startOnTerminal("", "secret", "set", "TOKEN").WantExit(2)
	sh.assertPrivateFile("ran", 0)
}
