package processes

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/adapter/process"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/internal/tools/bench"
	"github.com/paperclip/paperclip/issue"
)

var (
	children = flag.Int("children", 500, "live child processes")
	lines    = flag.Int("lines", 5, "lines a second that each prints")
	span     = flag.Duration("span", 30*time.Second, "how long they all stream")
	profile  = flag.String("heap", "", "a file for a heap profile, taken while they stream")
	only     = flag.String("store", "", "print the cells of one store, which the table does in a process for each")
)

const lineSize = 200

func TestProcesses(t *testing.T) {
	if *only != "" {
		testenv.Check(t, json.NewEncoder(os.Stdout).Encode(measure(t, *only)))
		return
	}
	rows := [][]string{{"Store", "Resident before", "Resident at most", "Heap after GC", "Stacks", "Threads", "Goroutines", "Share of a core", "All started in", "All stopped in"}}
	for _, store := range []string{"postgres", "sqlite"} {
		out, err := exec.Command(os.Args[0], slices.Concat(os.Args[1:], []string{"-store", store})...).CombinedOutput()
		var cells []string
		if err != nil || json.NewDecoder(bytes.NewReader(out)).Decode(&cells) != nil {
			t.Fatalf("%s: %v\n%s", store, err, out)
		}
		rows = append(rows, append([]string{store}, cells...))
	}
	bench.Print(fmt.Sprintf(
		"The engine's whole process while %d children in the default sandbox each print %d lines of %d bytes a second for %s. The most includes their start.",
		*children, *lines, lineSize, *span,
	), rows)
}

func measure(t *testing.T, store string) []string {
	db, _ := bench.Open(t, store)
	eng := bench.Start(t, paperclip.Config{Store: db, DataDir: t.TempDir(), MaxRuns: *children, Adapters: []paperclip.Adapter{process.New()}})
	ctx, self := bench.Operator, bench.Self(t)
	acme := testenv.Must(eng.Companies.Create(ctx, company.Draft{Name: "Acme"}))(t)
	debug.FreeOSMemory()
	testenv.Check(t, os.WriteFile("/proc/self/clear_refs", []byte("5"), 0)) // resets the peak
	before := testenv.Must(self.NewStatus())(t)

	// A shell would start a process for each sleep.
	script := fmt.Sprintf(`$| = 1; while (1) { print "%s\n"; select undef, undef, undef, 1 / %d }`, strings.Repeat("word ", lineSize/5)[1:], *lines)
	began := time.Now()
	for i := range *children {
		a := testenv.Must(eng.Agents.Create(ctx, agent.Draft{
			CompanyID: acme.ID, Name: fmt.Sprint("Worker ", i), AdapterConfig: adapter.JSON(process.Config{Command: "perl", Args: []string{"-e", script}}),
		}))(t)
		testenv.Must(eng.Issues.Create(ctx, issue.Draft{CompanyID: acme.ID, Title: "Stream", AssigneeID: a.ID}))(t)
	}
	// logged returns the size of each live run's log, if it has begun.
	logged := func() map[core.RunID]int64 {
		sizes := map[core.RunID]int64{}
		for q := (heartbeat.Query{CompanyID: acme.ID, Limit: 50}); ; {
			runs := testenv.Must(eng.Runs.List(ctx, q))(t)
			if len(runs) == 0 {
				return sizes
			}
			for _, r := range runs {
				q.After = r.ID
				if !r.FinishedAt.IsZero() {
					t.Fatalf("a run has ended: %s", r.Error)
				} else if r.LogBytes > 0 {
					sizes[r.ID] = r.LogBytes
				}
			}
		}
	}
	first := logged()
	for ; len(first) < *children; first = logged() {
		time.Sleep(200 * time.Millisecond)
	}
	started := time.Since(began)

	cpuBefore, _ := bench.CPU(t, self.PID)
	time.Sleep(*span)
	cpu, _ := bench.CPU(t, self.PID)
	after, threads, goroutines := testenv.Must(self.NewStatus())(t), testenv.Must(self.Stat())(t).NumThreads, runtime.NumGoroutine()
	var mem runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&mem)
	if *profile != "" {
		bench.ProfileHeap(t, *profile)
	}
	for id, size := range logged() {
		if printed := int64(span.Seconds()) * int64(*lines) * lineSize; size-first[id] < printed/2 {
			t.Fatalf("run %s has stored %d bytes of about %d", id, size-first[id], printed)
		}
	}
	began = time.Now()
	testenv.Must(eng.Companies.Update(ctx, acme.ID, company.Patch{Status: new(company.Archived)}))(t)
	testenv.Check(t, eng.Runs.WaitIdle(ctx))
	return []string{
		bench.MiB(before.VmRSS), bench.MiB(after.VmHWM), bench.MiB(mem.HeapAlloc), bench.MiB(mem.StackInuse), fmt.Sprint(threads), bench.Number(float64(goroutines)),
		bench.Share(cpu-cpuBefore, *span), bench.Millis(started), bench.Millis(time.Since(began)),
	}
}
