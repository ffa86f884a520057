//go:build linux || darwin

package proctree

import (
	"fmt"
	"os"
	"os/exec"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/paperclip/paperclip/internal/proctree/unixtree"
)

const (
	// watchdogName omits the product's name, so that killing the engine by name spares it.
	watchdogName = "proctree-watchdog"
	// restartInterval is the minimum time between two starts that replace a watchdog.
	restartInterval = 100 * time.Millisecond
	// writeTimeout is how long a watchdog may leave its pipe full before it is replaced.
	writeTimeout = time.Second
)

// watchdog serves all engines of this process.
var watchdog = watchdogClient{leaders: map[unixtree.Mark]unixtree.Identity{}}

// watchdogClient keeps one watchdog process running, and informed, while any tree exists.
type watchdogClient struct {
	// lifecycle is held while trees are added and removed. It is taken before mu.
	lifecycle sync.Mutex
	// stop ends the supervising goroutine, which closes stopped.
	stop, stopped chan struct{}
	// retainCount is the number of unreleased calls of RetainWatchdog.
	retainCount int

	mu      sync.Mutex
	leaders map[unixtree.Mark]unixtree.Identity
	process *watchdogProcess // nil while there is none
}

// RetainWatchdog keeps the watchdog running between trees until release is called, so that
// consecutive trees do not each wait for one to start and end. It starts nothing itself.
func RetainWatchdog() (release func()) {
	watchdog.lifecycle.Lock()
	defer watchdog.lifecycle.Unlock()
	watchdog.retainCount++
	return func() {
		watchdog.lifecycle.Lock()
		defer watchdog.lifecycle.Unlock()
		watchdog.retainCount--
		watchdog.stopIfUnused()
	}
}

// addTree registers a tree before it starts.
func (c *watchdogClient) addTree(mark unixtree.Mark) error {
	if isLibraryBuild() {
		return nil
	}
	c.lifecycle.Lock()
	defer c.lifecycle.Unlock()
	if c.stop == nil {
		process, err := c.startProcess()
		if err != nil {
			return fmt.Errorf("starting this program's executable as the process watchdog: %w", err)
		}
		c.stop, c.stopped = make(chan struct{}), make(chan struct{})
		go c.supervise(process, c.stop, c.stopped)
	}
	c.update(unixtree.Message{Mark: mark})
	return nil
}

func (c *watchdogClient) setLeader(mark unixtree.Mark, leader unixtree.Identity) {
	c.update(unixtree.Message{Mark: mark, Leader: leader})
}

// removeTree unregisters a tree.
func (c *watchdogClient) removeTree(mark unixtree.Mark) {
	c.lifecycle.Lock()
	defer c.lifecycle.Unlock()
	c.update(unixtree.Message{Mark: mark, Ended: true})
	c.stopIfUnused()
}

// stopIfUnused leaves no process or goroutine unless something needs them. It needs lifecycle.
func (c *watchdogClient) stopIfUnused() {
	c.mu.Lock()
	treeCount := len(c.leaders)
	c.mu.Unlock()
	if treeCount == 0 && c.retainCount == 0 && c.stop != nil {
		close(c.stop)
		<-c.stopped
		c.stop, c.stopped = nil, nil
	}
}

// update applies message to leaders and sends it to the watchdog.
func (c *watchdogClient) update(message unixtree.Message) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if message.Ended {
		delete(c.leaders, message.Mark)
	} else {
		c.leaders[message.Mark] = message.Leader
	}
	if c.process != nil {
		c.process.send(message)
	}
}

// supervise replaces process whenever it exits, until stop is closed.
func (c *watchdogClient) supervise(process *watchdogProcess, stop <-chan struct{}, stopped chan<- struct{}) {
	defer close(stopped)
	var nextStart time.Time
	for {
		if process != nil {
			select {
			case <-process.exited:
				c.endProcess()
			case <-stop:
				c.endProcess()
				return
			}
		}
		select {
		case <-stop:
			return
		case <-time.After(time.Until(nextStart)):
		}
		nextStart = time.Now().Add(restartInterval)
		process, _ = c.startProcess() // the next iteration retries
	}
}

// startProcess starts a watchdog and sends it the registered trees.
func (c *watchdogClient) startProcess() (*watchdogProcess, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	process, err := startWatchdogProcess()
	if err != nil {
		return nil, err
	}
	for mark, leader := range c.leaders {
		process.send(unixtree.Message{Mark: mark, Leader: leader})
	}
	c.process = process
	return process, nil
}

func (c *watchdogClient) endProcess() {
	c.mu.Lock()
	defer c.mu.Unlock()
	_ = c.process.cmd.Process.Kill() // it may have exited
	<-c.process.exited
	_ = c.process.pipe.Close() // only now, because a live watchdog would kill the trees
	c.process = nil
}

// watchdogProcess is one start of the watchdog.
type watchdogProcess struct {
	cmd    *exec.Cmd
	pipe   *os.File
	exited chan struct{}
}

// startWatchdogProcess does not wait for the program to initialize: the pipe buffers messages.
func startWatchdogProcess() (*watchdogProcess, error) {
	path, err := executablePath()
	if err != nil {
		return nil, err
	}
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer func() { _ = reader.Close() }()
	// The dynamic loader's variables are all that it needs of the host's.
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return !strings.HasPrefix(entry, "LD_") && !strings.HasPrefix(entry, "DYLD_")
	})
	cmd := &exec.Cmd{
		Path: path, Args: []string{watchdogName}, Env: append(env, unixtree.WatchdogVariable+"=1", "GOMAXPROCS=1"),
		ExtraFiles:  []*os.File{reader},
		SysProcAttr: &syscall.SysProcAttr{Setsid: true}, // beyond signals to the host's process group
	}
	if err := cmd.Start(); err != nil {
		_ = writer.Close()
		return nil, err
	}
	process := &watchdogProcess{cmd, writer, make(chan struct{})}
	go func() {
		defer close(process.exited)
		_ = cmd.Wait() // every exit is handled alike
	}()
	return process, nil
}

// send kills a watchdog that does not accept message, so that it is replaced.
func (p *watchdogProcess) send(message unixtree.Message) {
	_ = p.pipe.SetWriteDeadline(time.Now().Add(writeTimeout)) // pipes support deadlines
	if _, err := p.pipe.Write(message.Bytes()); err != nil {
		_ = p.cmd.Process.Kill() // it may have exited
	}
}

// isLibraryBuild reports whether the executable's main function is not Go's. Starting
// it again would then run the host, not a watchdog.
var isLibraryBuild = sync.OnceValue(func() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.ContainsFunc(info.Settings, func(s debug.BuildSetting) bool {
		return s.Key == "-buildmode" && (s.Value == "c-shared" || s.Value == "c-archive")
	})
})
