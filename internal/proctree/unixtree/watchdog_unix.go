//go:build linux || darwin

package unixtree

import (
	"syscall"
	"unsafe"
)

// WatchdogVariable makes the host's executable a watchdog when it is set in its environment.
const WatchdogVariable = "PAPERCLIP_INTERNAL_WATCHDOG"

// messageFD is the watchdog's end of the pipe: the first of exec.Cmd's ExtraFiles.
const messageFD = 3

// Message reports the state of one tree to the watchdog.
type Message struct {
	Mark Mark
	// Leader is zero until the tree has started.
	Leader Identity
	Ended  bool
}

// Bytes returns the memory of m, which is its encoding: both ends run the same executable.
// It is shorter than PIPE_BUF, so it is written and read whole.
func (m *Message) Bytes() []byte { return unsafe.Slice((*byte)(unsafe.Pointer(m)), unsafe.Sizeof(*m)) }

func init() {
	if _, isWatchdog := syscall.Getenv(WatchdogVariable); isWatchdog {
		syscall.Exit(runWatchdog())
	}
}

// runWatchdog reads messages until the engine's end of the pipe is closed, which happens
// only when the engine dies. It then kills the trees that have not ended.
func runWatchdog() (exitCode int) {
	leaders := map[Mark]Identity{}
	for {
		var message Message
		count, err := syscall.Read(messageFD, message.Bytes())
		switch {
		case err == syscall.EINTR:
		case count == 0:
			return killTrees(leaders)
		case count != len(message.Bytes()) || !message.Mark.isValid():
			return 2 // the engine may be alive, and then starts another watchdog
		case message.Ended:
			delete(leaders, message.Mark)
		default:
			leaders[message.Mark] = message.Leader
		}
	}
}

func killTrees(leaders map[Mark]Identity) (exitCode int) {
	var trees []*Tree
	for mark, leader := range leaders {
		trees = append(trees, NewTree(mark, leader))
	}
	if !Kill(trees...) {
		return 1
	}
	return 0
}
