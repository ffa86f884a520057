package adapter

import "os/exec"

// Sandbox confines local processes. Package adapter/sandbox has the drivers.
type Sandbox interface {
	// Check returns nil if Start can work on this machine, or else says what is missing.
	Check() error
	// Start does cmd.Start so that the process and its descendants can use the system, the
	// PATH in cmd.Env, the install tree of cmd.Path, the network, and what access grants. It
	// may change cmd. If access cannot be enforced, it starts nothing and returns a [Launch]
	// failure.
	Start(cmd *exec.Cmd, access Access) error
}

// Access is what a confined process may use of the file system. Its paths are absolute.
type Access struct {
	Grants []Grant
	// Hidden are the engine's own files and directories. Only an Own grant reaches into one.
	Hidden []string
}

// Grant lets a process read and execute a file, or all that is in a directory.
type Grant struct {
	Path  string
	Write bool
	// Own means that the engine made Path for this agent, so it may be inside a hidden directory.
	Own bool
}
