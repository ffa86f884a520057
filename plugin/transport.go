package plugin

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/adapter/runner"
	"github.com/paperclip/paperclip/core"
)

const (
	// maxUnread is how many messages a worker may leave unread.
	maxUnread = 256
	// A worker is throttled to outputRate bytes a second, where a line counts as at least lineWeight.
	outputRate = 8 << 20
	lineWeight = 2 << 10
	// exitGracePeriod is how long a worker gets to exit.
	exitGracePeriod = 4 * time.Second
)

// transport carries messages between a connection and a worker's standard input and output. Sending never
// blocks, and output that is not a message is logged.
type transport struct {
	w       *worker
	in, out chan []byte
	limiter *rate.Limiter
	// drained is closed when the connection has stopped reading.
	drained chan struct{}
}

func newTransport(w *worker) *transport {
	return &transport{
		w: w, in: make(chan []byte), out: make(chan []byte, maxUnread),
		limiter: rate.NewLimiter(outputRate, 2*runner.MaxLine), drained: make(chan struct{}),
	}
}

func (t *transport) WriteObject(message any) error {
	line, err := json.Marshal(message)
	if err != nil {
		return err
	}
	select {
	case t.out <- append(line, '\n'):
		return nil
	default:
		t.w.end(fmt.Errorf("it does not read its input: %d messages are unread", maxUnread))
		return context.Cause(t.w.ctx)
	}
}

func (t *transport) ReadObject(message any) error {
	for {
		select {
		case line := <-t.in:
			if bytes.HasPrefix(line, []byte("{")) && json.Unmarshal(line, message) == nil {
				return nil
			}
			t.w.log.write(append(line, '\n'))
		case <-t.w.ctx.Done():
			close(t.drained)
			return io.EOF
		}
	}
}

func (t *transport) Close() error {
	t.w.end(errors.New("its connection broke"))
	return nil
}

// throttle enforces the worker's output rate limit.
func (t *transport) throttle(output []byte) {
	_ = t.limiter.WaitN(t.w.ctx, max(len(output), lineWeight)) // the error means that the worker has ended
}

// readLine handles a line of the worker's output.
func (t *transport) readLine(line []byte) bool {
	t.throttle(line)
	select {
	case t.in <- bytes.Clone(bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\ufeff")))):
	case <-t.w.ctx.Done():
	}
	return false
}

// writeLoop writes messages to stdin until the process or the worker ends.
func (t *transport) writeLoop(ended context.Context, stdin io.Writer) {
	for {
		select {
		case line := <-t.out:
			_, _ = stdin.Write(line) // a worker that does not read fails its health check
		case <-ended.Done():
			return
		case <-t.w.ctx.Done():
			return
		}
	}
}

// runProgram runs the worker's program until it exits or the worker is ended.
func (w *worker) runProgram() error {
	switch {
	case w.e.Source.Command != "":
		return w.runProcess()
	case w.local != nil:
		return w.runInProcess()
	}
	return errors.New("it runs in process, but is not among this engine's Config.Plugins")
}

func (w *worker) runProcess() error {
	deps, from := w.s.deps, w.e.Source
	req := &adapter.Request{
		Sandbox: deps.Sandbox, Access: adapter.Access{Grants: adapter.Common{ReadPaths: from.ReadPaths}.Grants(), Hidden: deps.Hidden},
		Grace: exitGracePeriod, Report: workerOutput{w: w},
	}
	if !w.e.CompanyID.IsZero() {
		own := filepath.Join(deps.DataDir, "companies", w.e.CompanyID.String(), "plugins", w.e.Name)
		home := filepath.Join(own, "home")
		req.Dirs = adapter.Dirs{Home: home, Workspace: home, Scratch: filepath.Join(own, "runs", core.NewID[core.RunID]().String())}
	}
	place, err := runner.Prepare(req, runner.Setup{})
	if err != nil {
		return err
	}
	defer place.Close()
	_, err = place.Run(w.ctx, runner.Command{Program: from.Command, Args: from.Args, Talk: w.transport.writeLoop, Line: w.transport.readLine})
	return err
}

// workerOutput is the Reporter of a worker's process.
type workerOutput struct {
	adapter.Reporter // the runner calls only the methods below
	w                *worker
}

func (workerOutput) Invoke(adapter.Invocation) {}

func (workerOutput) Spawn(adapter.Process) {}

func (o workerOutput) Log(stream adapter.Stream, p []byte) {
	o.w.transport.throttle(p)
	if stream != adapter.Stdout {
		o.w.log.write(p)
	}
}

// runInProcess abandons a plugin that exceeds its grace period, because it cannot be killed.
func (w *worker) runInProcess() error {
	stdin, input := io.Pipe()
	output, stdout := io.Pipe()
	served := make(chan error, 1)
	go func() {
		defer func() {
			if p := recover(); p != nil {
				served <- fmt.Errorf("it panicked: %v", p)
			}
			_ = stdout.Close() // a pipe's Close cannot fail
		}()
		served <- w.local.Serve(w.ctx, stdin, stdout)
	}()
	var writer sync.WaitGroup
	defer writer.Wait()
	writer.Go(func() { w.transport.writeLoop(w.ctx, input) })
	context.AfterFunc(w.ctx, func() { _, _ = input.Close(), output.Close() })
	lines := bufio.NewScanner(output)
	for lines.Buffer(nil, runner.MaxLine); lines.Scan(); {
		w.transport.readLine(lines.Bytes())
	}
	err := lines.Err()
	if err == nil {
		err = <-served
		served <- nil
	}
	w.end(cmp.Or(err, errors.New("it exited")))
	select {
	case <-served: //nolint:errcheck // the worker has ended already
	case <-time.After(exitGracePeriod):
	}
	return nil
}
