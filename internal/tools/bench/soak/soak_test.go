package soak

import (
	"flag"
	"fmt"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/internal/tools/bench"
)

var (
	span = flag.Duration("span", 10*time.Minute, "how long the work goes on")
	pace = flag.Duration("pace", 400*time.Millisecond, "how often each engine does each kind of work")
	heap = flag.String("heap", "", "a directory for a heap profile of each sample")
)

const samples = 5

// TestSoak works an engine on each store, both in this process, and takes samples at rest.
func TestSoak(t *testing.T) {
	firms := []*firm{found(t, "postgres"), found(t, "sqlite")}
	self, began, rounds := bench.Self(t), time.Now(), 0
	rows := [][]string{{"After", "Runs", "Heap after GC", "Resident", "Goroutines", "Descriptors", "Threads", "Share of a core"}}
	tick := time.Tick(*pace)
	for i := range samples {
		for ; time.Since(began) < *span*time.Duration(i+1)/samples; rounds++ {
			<-tick
			for _, f := range firms {
				f.round()
			}
		}
		for _, f := range firms {
			f.rest()
		}
		time.Sleep(time.Second) // for the servers to see their connections closed
		runtime.GC()
		runtime.GC() // the first only ages the pools
		var mem runtime.MemStats
		runtime.ReadMemStats(&mem)
		if *heap != "" {
			bench.ProfileHeap(t, filepath.Join(*heap, fmt.Sprint("heap", i+1)))
		}
		cpu, _ := bench.CPU(t, self.PID)
		stat := testenv.Must(self.Stat())(t)
		rows = append(rows, []string{
			time.Since(began).Round(time.Second).String(), bench.Number(float64(rounds * len(firms) * runsInRound)),
			bench.MiB(mem.HeapAlloc), bench.MiB(uint64(stat.ResidentMemory())), fmt.Sprint(runtime.NumGoroutine()),
			fmt.Sprint(testenv.Must(self.FileDescriptorsLen())(t)), fmt.Sprint(stat.NumThreads), bench.Share(cpu, time.Since(began)),
		})
	}
	bench.Print("Two engines in one process, on Postgres and SQLite, under steady work: Go-function and process agents, REST calls, "+
		"event streams that are dropped, and cancelled runs. Each sample is taken at rest, with the row caches emptied. "+
		"The cache of which company owns a row still grows, by about 100 bytes a run, until it is emptied at 16,384 rows of a table.", rows)
}
