// Package progtest runs a main package's test binary as the program itself.
package progtest

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"
)

// patience bounds a program's life, so that one that hangs fails its test.
const patience = 2 * time.Minute

// Divert calls main and exits, unless this process was started to run tests. Call it
// first in TestMain. The program must be given at least one argument.
func Divert(main func()) {
	if len(os.Args) > 1 && !strings.HasPrefix(os.Args[1], "-test.") {
		main()
		os.Exit(0)
	}
}

// Program is one start of the program. Its Cmd may be adjusted before [Program.Start].
type Program struct {
	Cmd            *exec.Cmd
	Stdout, Stderr *Output

	t      testing.TB
	exited chan struct{}
}

// New prepares a start in an empty directory that is also its HOME, with env and
// nothing of this process's environment.
func New(t testing.TB, env []string, args ...string) *Program {
	t.Helper()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	p := &Program{Cmd: exec.CommandContext(ctx, self, args...), t: t, exited: make(chan struct{})}
	p.Stdout, p.Stderr = &Output{p: p, grown: make(chan struct{}, 1)}, &Output{p: p, grown: make(chan struct{}, 1)}
	p.Cmd.Dir, p.Cmd.Stdout, p.Cmd.Stderr = t.TempDir(), p.Stdout, p.Stderr
	// Under the race detector, a program otherwise sleeps for a second as it exits.
	p.Cmd.Env = append([]string{"PATH=/usr/bin:/bin", "HOME=" + p.Cmd.Dir, "GORACE=atexit_sleep_ms=0"}, env...)
	return p
}

// Start starts the program. The test's end kills it.
func (p *Program) Start() *Program {
	p.t.Helper()
	if err := p.Cmd.Start(); err != nil {
		p.t.Fatal(err)
	}
	go func() {
		_ = p.Cmd.Wait() // WantExit judges the status
		close(p.exited)
	}()
	p.t.Cleanup(func() { <-p.exited })
	return p
}

// Signal sends the program a signal.
func (p *Program) Signal(sig os.Signal) {
	p.t.Helper()
	if err := p.Cmd.Process.Signal(sig); err != nil {
		p.fail("signal: %v", err)
	}
}

// WantExit waits for the program, and fails the test unless it exits with a status.
func (p *Program) WantExit(status int) {
	p.t.Helper()
	<-p.exited
	if p.Cmd.ProcessState.ExitCode() != status {
		p.fail("%v, want exit status %d", p.Cmd.ProcessState, status)
	}
}

func (p *Program) fail(format string, args ...any) {
	p.t.Helper()
	p.t.Fatalf(format+"\n--- stdout\n%s--- stderr\n%s", append(args, p.Stdout, p.Stderr)...)
}

// Output is what a program has written to one stream.
type Output struct {
	p     *Program
	mu    sync.Mutex
	text  bytes.Buffer
	grown chan struct{}
}

func (o *Output) Write(data []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	select {
	case o.grown <- struct{}{}:
	default:
	}
	return o.text.Write(data)
}

func (o *Output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

// Await waits for a match of a regular expression, and returns its last group, or all
// of it if it has none. It fails the test if the program exits without one.
func (o *Output) Await(pattern string) string {
	o.p.t.Helper()
	re := regexp.MustCompile(pattern)
	for exited := false; ; {
		if match := re.FindStringSubmatch(o.String()); match != nil {
			return match[len(match)-1]
		}
		if exited {
			o.p.fail("no output matches %q", pattern)
		}
		select {
		case <-o.grown:
		case <-o.p.exited:
			exited = true
		}
	}
}

// WantNo fails the test if the program has written any of the texts to either stream.
func (p *Program) WantNo(texts ...string) {
	p.t.Helper()
	for _, text := range texts {
		if strings.Contains(p.Stdout.String()+p.Stderr.String(), text) {
			p.fail("the output has %q", text)
		}
	}
}
