// Package poll waits for processes to end. It has the import restriction of package unixtree.
package poll

import "time"

// KillTimeout bounds the wait for killed processes, which can be stuck in the kernel.
const KillTimeout = 5 * time.Second

// The polling interval doubles from firstInterval to lastInterval.
const (
	firstInterval = time.Millisecond
	lastInterval  = 100 * time.Millisecond
)

// Until polls done until it reports true, timeout has passed or abort is closed.
// It returns done's last result, or false without calling it if abort is already closed.
func Until(timeout time.Duration, abort <-chan struct{}, done func() bool) bool {
	deadline := time.Now().Add(timeout)
	for interval := firstInterval; !isClosed(abort); interval = min(2*interval, lastInterval) {
		if done() {
			return true
		}
		remaining := time.Until(deadline)
		if remaining <= 0 {
			return false
		}
		select {
		case <-abort:
		case <-time.After(min(interval, remaining)):
		}
	}
	return false
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
