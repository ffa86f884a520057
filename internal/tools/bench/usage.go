package bench

import (
	"errors"
	"fmt"
	"os"
	"runtime/pprof"
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"github.com/paperclip/paperclip/internal/testutil/testenv"
)

// Self returns what the system knows of this process.
func Self(t testing.TB) procfs.Proc { return testenv.Must(procfs.Self())(t) }

// CPU returns the processor time that a process has used, and that of its children, living and dead.
func CPU(t testing.TB, pid int) (own, children time.Duration) {
	const tick = 10 * time.Millisecond
	for _, p := range testenv.Must(procfs.AllProcs())(t) {
		switch s, err := p.Stat(); {
		case err != nil: // it has ended
		case s.PID == pid:
			own, children = time.Duration(s.UTime+s.STime)*tick, children+time.Duration(s.CUTime+s.CSTime)*tick
		case s.PPID == pid:
			children += time.Duration(s.UTime+s.STime) * tick
		}
	}
	return own, children
}

// Share formats processor time as a share of one core over a span.
func Share(cpu, span time.Duration) string {
	return fmt.Sprintf("%.2f%%", 100*cpu.Seconds()/span.Seconds())
}

// MiB formats a number of bytes.
func MiB(bytes uint64) string { return Number(float64(bytes)/(1<<20)) + " MiB" }

// ProfileHeap writes a profile of the heap as the last collection left it.
func ProfileHeap(t testing.TB, path string) {
	file := testenv.Must(os.Create(path))(t)
	testenv.Check(t, errors.Join(pprof.WriteHeapProfile(file), file.Close()))
}
