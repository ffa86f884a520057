package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/adapter/runner"
	"github.com/paperclip/paperclip/internal/mask"
	"github.com/paperclip/paperclip/internal/tail"
	"github.com/paperclip/paperclip/internal/text"
)

const (
	defaultTimeout = 10 * time.Minute
	// maxOutput is how much of a command's output is kept for its result or its error, in bytes.
	maxOutput = 1500
)

// shell runs commands in the sandbox. Nothing in this package starts a process in any other way, because
// agents can write files that git and scripts would execute.
type shell struct {
	s *Service
	// req gives the environment, and the run's log if it has a Report.
	req     adapter.Request
	secrets mask.Masker
	timeout time.Duration
}

func (s *Service) newShell(w Workspace, req adapter.Request, secrets mask.Masker) shell {
	req.Sandbox, req.Access.Hidden = s.deps.Sandbox, s.deps.Hidden
	return shell{s, req, secrets, cmp.Or(time.Duration(w.TimeoutSec)*time.Second, defaultTimeout)}
}

// withDir returns a shell that works in dir, with some more grants.
func (sh shell) withDir(dir string, grants ...adapter.Grant) shell {
	sh.req.Dirs.Project, sh.req.Access.Grants = dir, append(grants, sh.req.Access.Grants...)
	return sh
}

// run returns the tail of a command's output, which an error includes too.
func (sh shell) run(ctx context.Context, what string, c runner.Command) (string, error) {
	out := &output{log: sh.req.Report, stream: mask.Stream{Masker: sh.secrets}, tail: tail.Buffer{Max: maxOutput}}
	sh.req.Report = out
	environment, err := runner.Prepare(&sh.req, runner.Setup{Defaults: map[string]string{"GIT_TERMINAL_PROMPT": "0"}})
	if err != nil {
		return "", err
	}
	defer environment.Close()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer sh.s.k.Clock.AfterFunc(sh.timeout, func() { cancel(fmt.Errorf("it took more than %s", sh.timeout)) })()
	exit, err := environment.Run(ctx, c)
	end := strings.TrimSpace(text.SanitizeUTF8(out.tail.String() + out.stream.Flush()))
	switch {
	case err == nil:
		return end, nil
	case errors.Is(err, runner.ErrMissing):
		return "", adapter.Fail(adapter.Launch, "the project's workspace needs %s, which is not on PATH; install it", c.Program)
	case exit.ExitCode != nil && ctx.Err() == nil:
		err = exitStatus(*exit.ExitCode)
	}
	return "", fmt.Errorf("%s failed: %w%s", what, err, strings.TrimRight("\n"+end, "\n"))
}

type exitStatus int

func (e exitStatus) Error() string { return fmt.Sprint("it exited with status ", int(e)) }

// Script returns the command that runs a shell script. Its output is one stream, which
// keeps it in order and a secret in one piece.
func Script(script string) runner.Command {
	if runtime.GOOS == "windows" {
		return runner.Command{Program: "cmd", Args: []string{"/C", script}}
	}
	return runner.Command{Program: "sh", Args: []string{"-c", "exec 2>&1\n" + script}}
}

// git runs git without hooks, and with an empty home rather than an agent's.
func (sh shell) git(ctx context.Context, args ...string) (string, error) {
	return sh.gitLines(ctx, nil, args...)
}

// gitLines is git with a [runner.Command.Line].
func (sh shell) gitLines(ctx context.Context, line func([]byte) bool, args ...string) (string, error) {
	sh.req.Dirs = adapter.Dirs{Project: sh.req.Dirs.Project}
	safe := []string{"-c", "core.hooksPath=" + os.DevNull, "-c", "core.fsmonitor=false", "-c", "gc.auto=0", "-c", "maintenance.auto=false"}
	return sh.run(ctx, "git "+args[0], runner.Command{Program: "git", Args: append(safe, args...), Line: line})
}

// resolveCommit returns the id of the first of some revisions that exists, or "".
func (sh shell) resolveCommit(ctx context.Context, revisions ...string) (string, error) {
	sh.req.Report = nil
	for _, revision := range revisions {
		out, err := sh.git(ctx, "rev-parse", "--verify", "--quiet", "--end-of-options", revision+"^{commit}")
		if !errors.Is(err, exitStatus(1)) {
			return out[strings.LastIndexByte(out, '\n')+1:], err // after any warning
		}
	}
	return "", nil
}

// withEnv returns a shell with some more variables.
func (sh shell) withEnv(env map[string]string) shell {
	all := map[string]string{}
	maps.Copy(all, sh.req.Env)
	maps.Copy(all, env)
	sh.req.Env = all
	return sh
}

// output is a Reporter that keeps the tail of the output, and forwards all of it.
type output struct {
	adapter.Reporter // the runner calls only the methods below
	// log may be nil.
	log    adapter.Reporter
	mu     sync.Mutex
	stream mask.Stream
	tail   tail.Buffer
}

func (*output) Invoke(adapter.Invocation) {}

func (o *output) Spawn(p adapter.Process) {
	if o.log != nil {
		o.log.Spawn(p)
	}
}

func (o *output) Log(_ adapter.Stream, p []byte) {
	o.mu.Lock()
	defer o.mu.Unlock()
	tail.Add(&o.tail, o.stream.Write(p))
	if o.log != nil {
		o.log.Log(adapter.System, p)
	}
}

// dirMetadata is the engine's record of a directory on this machine, which agents cannot access.
type dirMetadata string

// The keys of dirMetadata.
const (
	// stateKey has the value stateCreating or stateReady.
	stateKey, stateCreating, stateReady = "state", "making", "made"
	// setupKey is the last set-up command that succeeded.
	setupKey = "setup"
	// startCommitKey is the commit that the branch started from.
	startCommitKey = "start"
)

func (s *Service) metadataFor(dir string) dirMetadata {
	return dirMetadata(filepath.Join(s.deps.DataDir, "workspaces", shortHash(dir)))
}

func (n dirMetadata) get(name string) string {
	content, _ := os.ReadFile(filepath.Join(string(n), name)) // a note may be absent
	return string(content)
}

// set stores a value atomically. The caller must hold the lock.
func (n dirMetadata) set(name, content string) error {
	file := filepath.Join(string(n), name)
	if err := os.WriteFile(file+".new", []byte(content), 0o600); err != nil {
		return err
	}
	return os.Rename(file+".new", file)
}

// withLock calls f while no other process on this machine creates or removes the directory.
func (n dirMetadata) withLock(ctx context.Context, f func() error) error {
	if err := os.MkdirAll(string(n), 0o700); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(string(n), "lock"))
	if _, err := lock.TryLockContext(ctx, 10*time.Millisecond); err != nil {
		return err
	}
	defer func() { _ = lock.Unlock() }() // closing the file frees it in any case
	return f()
}
