package queues

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"runtime"
	"runtime/pprof"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/internal/tools/bench"
)

var cpuprofile = flag.String("cpuprofile", "", "write one profile of the timed parts of our runs, but for wakes, to this `file` (relative to the repository's root)")

// sample is the time that one item took: on the clock, of this process's CPU and of Postgres's.
type sample struct{ wall, client, server time.Duration }

type load struct {
	name, title string
	latency     bool
	run         func(tr trial, n int) sample
}

var loads = []load{
	{"singly", fmt.Sprintf("Created singly by %d callers, until all are done:", callers), false, singly},
	{"backlog", "Draining a backlog, from the engine's start:", false, backlog},
	{"wake", "From adding an item to the start of its work, on an idle engine:", true, wake},
}

// trial is one run of one contender.
type trial struct {
	t *testing.T
	contender
	pg *server
}

func singly(tr trial, n int) sample {
	q := tr.open(tr.t, tr.pg.database(tr.t), func() {})
	q.start()
	return tr.time(q, n, func() { addAll(tr.t, q, n) })
}

func backlog(tr trial, n int) sample {
	q := tr.open(tr.t, tr.pg.database(tr.t), func() {})
	q.fill(n)
	return tr.time(q, n, q.start)
}

func wake(tr trial, _ int) sample {
	const (
		// The first wakes, in which connections are opened and statements planned, do not count.
		warmUp, n = 10, 35
		pause     = 125 * time.Millisecond // River fetches at most every 100 ms
	)
	began := make(chan time.Time, n)
	q := tr.open(tr.t, tr.pg.database(tr.t), func() { began <- time.Now() })
	q.start()
	var waits []time.Duration
	for i := range n {
		time.Sleep(pause)
		added := time.Now()
		testenv.Check(tr.t, q.add(i))
		waits = append(waits, receive(tr.t, began).Sub(added))
	}
	q.finish(n)
	q.verify(n)
	return sample{wall: bench.Median(waits[warmUp:])}
}

func receive[T any](t *testing.T, from <-chan T) (v T) {
	select {
	case v = <-from:
	case <-time.After(time.Minute):
		t.Fatal("nothing happened for a minute")
	}
	return v
}

func addAll(t *testing.T, q queue, n int) {
	var next atomic.Int64
	var wg sync.WaitGroup
	errs := make([]error, callers)
	for c := range callers {
		wg.Go(func() {
			for i := int(next.Add(1)); i <= n && errs[c] == nil; i = int(next.Add(1)) {
				errs[c] = q.add(i - 1)
			}
		})
	}
	wg.Wait()
	testenv.Check(t, errors.Join(errs...))
}

// time measures from the call of begin until q has finished n items, and then verifies them.
func (tr trial) time(q queue, n int, begin func()) sample {
	runtime.GC()
	if *cpuprofile != "" && !tr.peer {
		part := testenv.Must(os.CreateTemp("", "queues-*.prof"))(tr.t)
		defer func() { testenv.Check(tr.t, part.Close()) }()
		profiles = append(profiles, part.Name())
		testenv.Check(tr.t, pprof.StartCPUProfile(part))
	}
	client, server := tr.pg.cpu(tr.t)
	began := time.Now()
	begin()
	q.finish(n)
	wall := time.Since(began)
	clientAfter, serverAfter := tr.pg.cpu(tr.t)
	pprof.StopCPUProfile()
	q.verify(n)
	each := time.Duration(n)
	return sample{wall / each, (clientAfter - client) / each, (serverAfter - server) / each}
}

// profiles are the files that writeProfile merges.
var profiles []string

func writeProfile(t *testing.T) {
	if len(profiles) > 0 {
		bench.Output(t, "go", append([]string{"tool", "pprof", "-proto", "-output", *cpuprofile}, profiles...)...)
	}
	for _, part := range profiles {
		testenv.Check(t, os.Remove(part))
	}
}
