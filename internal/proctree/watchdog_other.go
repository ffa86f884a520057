//go:build !linux && !darwin

package proctree

// RetainWatchdog does nothing, since this system has no watchdog.
func RetainWatchdog() (release func()) { return func() {} }
