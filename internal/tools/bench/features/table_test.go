//go:build unix

// Package features times each feature through each interface that offers it, small and large.
package features

import (
	"flag"
	"fmt"
	"regexp"
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/internal/tools/bench"
)

var (
	only  = flag.String("only", "", "time only the features that match this pattern")
	store = flag.String("store", "sqlite", "sqlite, memory or postgres, whose server's time is not counted")
	space = flag.Bool("bytes", false, "add the bytes that each call allocates")
)

func TestMain(m *testing.M) { testenv.Main(m) }

// feature is two rows of the table: its small size and its large one.
type feature struct {
	// name has a verb for the size.
	name  string
	sizes [2]int
	// prepare fills a new company for a size.
	prepare func(w *world, n int) ways
}

// ways are a feature's interfaces. A nil one does not offer it.
type ways struct {
	// before, if set, is called ahead of each call, and is not timed.
	before                         func()
	engine, rest, mcp, plugin, cli func()
}

func TestFeatures(t *testing.T) {
	chosen := testenv.Must(regexp.Compile(*only))(t)
	program := build(t)
	rows := [][]string{{"Feature", "Engine", "REST", "MCP", "Plugin", "Command"}}
	for _, f := range features {
		for _, n := range f.sizes {
			name := fmt.Sprintf(f.name, humanize.Comma(int64(n)))
			if !chosen.MatchString(name) {
				continue
			}
			t.Run(name, func(t *testing.T) {
				by, row := f.prepare(newWorld(t, program), n), []string{name}
				for _, call := range []func(){by.engine, by.rest, by.mcp, by.plugin, by.cli} {
					row = append(row, measure(t, by.before, call))
				}
				rows = append(rows, row)
			})
		}
	}
	bench.Print("Processor time of one call on "+*store+", the caller's included: the median of up to 15.", rows)
}

// measure repeats a call for about a tenth of a second.
func measure(t *testing.T, before, call func()) string {
	if call == nil {
		return ""
	}
	var times []time.Duration
	var from, to runtime.MemStats
	runtime.GC()
	for start := cpu(t); len(times) == 0 || len(times) < 15 && cpu(t)-start < 100*time.Millisecond; {
		if before != nil {
			before()
		}
		runtime.ReadMemStats(&from)
		began := cpu(t)
		call()
		times = append(times, cpu(t)-began)
		runtime.ReadMemStats(&to)
	}
	if *space {
		return bench.Millis(bench.Median(times)) + ", " + humanize.IBytes(to.TotalAlloc-from.TotalAlloc)
	}
	return bench.Millis(bench.Median(times))
}

// cpu returns the processor time of this process and of its children that have ended.
func cpu(t *testing.T) (used time.Duration) {
	for _, who := range []int{syscall.RUSAGE_SELF, syscall.RUSAGE_CHILDREN} {
		var u syscall.Rusage
		testenv.Check(t, syscall.Getrusage(who, &u))
		used += time.Duration(u.Utime.Nano() + u.Stime.Nano())
	}
	return used
}
