package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/internal/proctree"
	"github.com/paperclip/paperclip/internal/tail"
)

const (
	// exitTimeout is how long a process may keep running after its result, and how long its
	// children may hold its output open after it has exited.
	exitTimeout = 2 * time.Second
	// maxStderr bounds [Exit.Stderr].
	maxStderr = 1000
)

// Command is a program to run, and how to read it.
type Command struct {
	// Program is a name on the agent's PATH, or a path, which may be relative to the
	// working directory.
	Program string
	// Args are recorded and visible to other processes. Keep secrets out of them.
	Args []string
	// Stdin is written to standard input, which is then closed.
	Stdin string
	// Talk, if not nil, runs an interactive protocol: it writes standard input itself, and
	// Stdin is only recorded. It must return once ended is done, which is when Line has
	// received the last line. Its return closes standard input and completes the result,
	// whatever Line reports. When the run is stopped, it has half the grace period to do so
	// before any signal is sent.
	Talk func(ended context.Context, stdin io.Writer)
	// Stop asks the program to stop. Zero means SIGTERM.
	Stop syscall.Signal
	// Line, if not nil, is given each line of standard output of up to [MaxLine]
	// bytes, in order and without its ending. It must not keep the slice. It reports
	// whether the result is now complete. While that holds, a process that does not
	// exit is ended after two seconds, which is no failure.
	Line func(line []byte) (finished bool)
	// Hide, if not nil, selects lines of standard output to omit from the log. Output is then
	// logged by whole lines.
	Hide func(line []byte) bool
	// Stderr, if not nil, is given standard error as it arrives, perhaps while Line runs.
	// It must not keep the slice.
	Stderr func(chunk []byte)
}

// Exit is how a process ended.
type Exit struct {
	// Result has the exit code or the signal.
	adapter.Result
	// Stderr is the end of standard error.
	Stderr string
}

// Run runs c and returns when neither it nor any descendant is alive, and all its
// output has been reported. When ctx ends, they get c.Stop and the request's Grace
// before they are killed. Closing the request's Kill ends that grace period.
//
// The error is an [adapter.Launch] failure if the program cannot be started as
// configured, the context's cause if it was stopped before its result, or an
// [adapter.Passing] failure if it ended by itself with a status other than 0.
func (p *Place) Run(ctx context.Context, c Command) (Exit, error) {
	if ctx.Err() != nil {
		return Exit{}, context.Cause(ctx)
	}
	report := p.req.Report
	report.Invoke(adapter.Invocation{Command: append([]string{c.Program}, c.Args...), Dir: p.Dir, Prompt: c.Stdin, Env: p.Env})
	child, err := p.startChild(c)
	if err != nil {
		return Exit{}, err
	}
	defer closeAll(child.stdin, child.stdout, child.stderr)
	report.Spawn(child.tree.Leader())

	ended, endOutput := context.WithCancel(context.Background())
	monitor := &processMonitor{exited: make(chan struct{}), stdoutClosed: ended.Done(), changed: make(chan struct{}, 1)}
	out := &lineSplitter{place: p, hide: c.Hide, lastLogTime: time.Now(), parse: func(line []byte) {
		finished := c.Line != nil && c.Line(line)
		if c.Talk == nil {
			monitor.setFinished(finished)
		}
	}}
	stderr := tail.Buffer{Max: maxStderr}
	var tasks sync.WaitGroup
	stdinDone := make(chan struct{})
	tasks.Go(func() {
		defer close(stdinDone)
		defer closeAll(child.stdin)
		if c.Talk == nil {
			_, _ = child.stdin.WriteString(c.Stdin) // a program need not read its input
			c.Stdin = ""                            // which may be large, and the run long
			return
		}
		c.Talk(ended, child.stdin)
		if ended.Err() == nil {
			monitor.setFinished(true)
		}
	})
	tasks.Go(func() {
		defer endOutput()
		readPipe(child.stdout, out.write)
		out.endLine()
	})
	tasks.Go(func() {
		readPipe(child.stderr, func(chunk []byte) {
			report.Log(adapter.Stderr, chunk)
			tail.Add(&stderr, chunk)
			if c.Stderr != nil {
				c.Stderr(chunk)
			}
		})
	})
	go func() {
		defer close(monitor.exited)
		awaitExit(child.cmd.Process.Pid)
		_ = child.cmd.Wait() // the status is in ProcessState
	}()

	reason, grace := monitor.wait(ctx), p.req.Grace
	if reason == stopped && c.Talk != nil {
		grace /= 2
		select {
		case <-stdinDone:
		case <-p.req.Kill:
		case <-time.After(grace):
		}
	}
	allEnded := child.tree.End(cmp.Or(c.Stop, syscall.SIGTERM), grace, p.req.Kill)
	closeAll(child.stdin)
	drainPipe(child.stdout)
	drainPipe(child.stderr)
	tasks.Wait()

	exit := Exit{Stderr: stderr.Words()}
	if !allEnded {
		p.Remark("Some processes in the tree of PID %d could not be ended.", child.cmd.Process.Pid)
	}
	if allEnded || reason == exited {
		_ = child.cmd.Process.Kill() // in case the system hides it from the tree
		<-monitor.exited
		exit.Result = newResult(child.cmd.ProcessState)
	}
	switch reason {
	case stopped:
		return exit, context.Cause(ctx)
	case terminatedAfterResult:
		return exit, nil
	default:
		return exit, exit.classifyFailure(c.Program)
	}
}

func newResult(state *os.ProcessState) adapter.Result {
	if state == nil { // the host ignores SIGCHLD, or reaps every child itself
		return adapter.Result{}
	}
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return adapter.Result{Signal: signalName(status.Signal())}
	}
	return adapter.Result{ExitCode: new(state.ExitCode())}
}

func (e Exit) classifyFailure(program string) error {
	var description string
	switch {
	case e.ExitCode == nil:
		description = "was ended by " + cmp.Or(e.Signal, "an unknown cause")
	case *e.ExitCode != 0:
		description = fmt.Sprint("exited with status ", *e.ExitCode)
	default:
		return nil
	}
	if e.Stderr != "" {
		description += ": " + e.Stderr
	}
	return adapter.Fail(adapter.Passing, "%s %s", program, description)
}

// child is a started process, with the parent's ends of its pipes.
type child struct {
	cmd                   *exec.Cmd
	tree                  *proctree.Tree
	stdin, stdout, stderr *os.File
}

func (p *Place) startChild(c Command) (*child, error) {
	path, err := findProgram(c.Program, p.Dir, p.Env["PATH"])
	if err != nil {
		return nil, err
	}
	cmd, err := command(path, c.Args)
	if err != nil {
		return nil, err
	}
	cmd.Dir = p.Dir
	for name, value := range p.Env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	inR, inW, inErr := os.Pipe()
	outR, outW, outErr := os.Pipe()
	errR, errW, errErr := os.Pipe()
	defer closeAll(inR, outW, errW)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = inR, outW, errW
	var tree *proctree.Tree
	if err = cmp.Or(inErr, outErr, errErr); err == nil {
		tree, err = proctree.Start(cmd, p.runID, p.startConfined)
	}
	if err != nil {
		closeAll(inW, outR, errR)
		return nil, classifyStartError(c.Program, err)
	}
	cmd.Env, cmd.ExtraFiles = nil, nil // cmd lasts as long as the process, which has its copies
	return &child{cmd, tree, inW, outR, errR}, nil
}

func classifyStartError(program string, err error) error {
	if f, ok := errors.AsType[*adapter.Failure](err); ok {
		return f
	}
	kind, advice := adapter.Launch, "check adapterConfig.command, its arguments and cwd"
	switch {
	case errors.Is(err, syscall.E2BIG):
		advice = "shorten the configured arguments or environment"
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOEXEC):
		advice = "it must be built for this system, or begin with a #! line that names an installed interpreter"
	case errors.Is(err, syscall.EAGAIN), errors.Is(err, syscall.ENOMEM), errors.Is(err, syscall.EMFILE),
		errors.Is(err, syscall.ENFILE), errors.Is(err, syscall.ETXTBSY):
		kind, advice = adapter.Passing, "the system is busy"
	}
	return adapter.Fail(kind, "cannot start %q (%v); %s", program, err, advice)
}

func closeAll(files ...*os.File) {
	for _, f := range files {
		_ = f.Close() // a pipe holds nothing to flush
	}
}

// endReason is why the wait for a process is over.
type endReason int

const (
	exited                endReason = iota // by itself
	stopped                                // by the context, before its result
	terminatedAfterResult                  // by the runner, after its result
)

// processMonitor tracks the state of a running process.
type processMonitor struct {
	exited       chan struct{}   // closed when the process has exited
	stdoutClosed <-chan struct{} // closed when standard output has ended
	changed      chan struct{}   // signalled when finished changes
	finished     atomic.Bool
}

func (w *processMonitor) setFinished(finished bool) {
	if w.finished.Swap(finished) != finished {
		select {
		case w.changed <- struct{}{}:
		default:
		}
	}
}

func (w *processMonitor) wait(ctx context.Context) endReason {
	var timeout <-chan time.Time
	for {
		select {
		case <-w.changed:
			timeout = nil
			if w.finished.Load() {
				timeout = time.After(exitTimeout)
			}
		case <-timeout:
			return terminatedAfterResult
		case <-ctx.Done():
			if w.finished.Load() {
				return terminatedAfterResult
			}
			return stopped
		case <-w.exited:
			// A child such as tee may still be forwarding the last output.
			select {
			case <-w.stdoutClosed:
			case <-ctx.Done():
			case <-time.After(exitTimeout):
			}
			return exited
		}
	}
}
