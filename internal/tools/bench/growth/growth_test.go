package growth

import (
	"flag"
	"runtime"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/internal/testutil/writepaths"
	"github.com/paperclip/paperclip/internal/tools/bench"
	"github.com/paperclip/paperclip/issue"
)

var scale = flag.Float64("scale", 1, "factor for every size")

// sample is the cost of one call.
type sample struct {
	cpu         time.Duration
	allocations int64
}

func TestGrowth(t *testing.T) {
	rows := [][]string{{"Call", "n", "CPU at n/10", "CPU at n", "Ratio", "Ratio of allocations", "Longest wait of another company", "… in CPU time"}}
	for _, path := range slices.Concat(writepaths.Linear(), writepaths.Constant()) {
		t.Run(path.Name, func(t *testing.T) {
			n := int(float64(path.Size) * *scale)
			small, large := measureCost(t, path, n/10), measureCost(t, path, n)
			wait, waitCPU := measureLongestWait(t, path, n)
			rows = append(rows, []string{
				path.Name, bench.Number(float64(n)), bench.Millis(small.cpu), bench.Millis(large.cpu), bench.Ratio(large.cpu, small.cpu),
				bench.Ratio(large.allocations, small.allocations), bench.Millis(wait), bench.Millis(waitCPU),
			})
			t.Log(rows[len(rows)-1])
		})
	}
	bench.Print("Each write on a new SQLite file at two sizes. The wait is measured in a third run, at size n.", rows)
}

func measureCost(t *testing.T, path writepaths.Path, n int) sample {
	call := path.Prepare(writepaths.NewFixture(t, testenv.Open(t, "sqlite")), n)
	runtime.GC()
	before := readUsage(t)
	testenv.Check(t, call())
	after := readUsage(t)
	return sample{cpu: after.cpu - before.cpu, allocations: after.allocations - before.allocations}
}

func readUsage(t *testing.T) sample {
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	return sample{cpu: readCPU(t), allocations: int64(memory.Mallocs)}
}

func readCPU(t *testing.T) time.Duration {
	var usage syscall.Rusage
	testenv.Check(t, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// measureLongestWait returns the slowest of the writes that another company makes, one after another, during the call.
// longestCPU is the most CPU time that the process has used during one of them, which other load does not lengthen.
func measureLongestWait(t *testing.T, path writepaths.Path, n int) (longest, longestCPU time.Duration) {
	f := writepaths.NewFixture(t, testenv.Open(t, "sqlite"))
	other := testenv.Must(f.Companies.Create(f.Ctx, company.Draft{Name: "Other"}))(t)
	call, result := path.Prepare(f, n), make(chan error, 1)
	go func() { result <- call() }()
	for len(result) == 0 {
		start, startCPU := time.Now(), readCPU(t)
		f.Create(issue.Draft{CompanyID: other.ID, Title: "Probe"})
		longest, longestCPU = max(longest, time.Since(start)), max(longestCPU, readCPU(t)-startCPU)
	}
	testenv.Check(t, <-result)
	return longest, longestCPU
}
