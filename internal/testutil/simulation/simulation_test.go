// Package simulation_test plays random companies for simulated weeks, with agents, a board,
// a store and an engine that all misbehave, and checks the engine's promises after every step.
//
//	go test ./internal/testutil/simulation
//	go test ./internal/testutil/simulation -v -timeout 0 -rapid.seed 0 -rapid.checks 500 -steps 200
//
// A seed fixes the companies and the dice, but not the order in which goroutines run, so a
// failure comes with the history that led to it.
package simulation_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	pt "github.com/paperclip/paperclip/papercliptest"
)

var steps = flag.Int("steps", 60, "steps in each simulated history")

// lease is long because a node renews it four times in that span, which is most of what a hung run costs.
const lease = 8 * time.Minute

func TestMain(m *testing.M) { testenv.Main(m) }

func TestPromisesHold(t *testing.T) {
	given := map[string]bool{}
	flag.Visit(func(f *flag.Flag) { given[f.Name] = true })
	byDefault := func(name, value string) {
		if !given[name] {
			testenv.Check(t, flag.Set(name, value))
		}
	}
	byDefault("rapid.seed", "1")
	byDefault("rapid.shrinktime", "0s") // a history need not repeat itself exactly
	byDefault("rapid.nofailfile", "true")
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		testenv.Check(t, seed.Set(fmt.Sprint(rand.Uint32())))
	}
	histories := map[string]string{"memory": "3", "postgres": "1"}
	for _, store := range []string{"memory", "postgres"} {
		t.Run(store, func(t *testing.T) {
			byDefault("rapid.checks", histories[store])
			t.Logf("-rapid.seed %v -rapid.checks %v -steps %d", flag.Lookup("rapid.seed").Value, flag.Lookup("rapid.checks").Value, *steps)
			seen := map[string]int{}
			rapid.Check(t, func(rt *rapid.T) { newWorld(historyTB{t, rt}, store, seen).play() })
			t.Logf("played: %v", seen)
		})
	}
}

// historyTB is a test whose failures and cleanups are those of one history.
type historyTB struct {
	testing.TB
	rapid *rapid.T
}

func (t historyTB) Cleanup(f func())                  { t.rapid.Cleanup(f) }
func (t historyTB) Fatal(args ...any)                 { t.rapid.Fatal(args...) }
func (t historyTB) Fatalf(format string, args ...any) { t.rapid.Fatalf(format, args...) }

// world is one history: an engine, its companies, and what the simulation knows of them.
type world struct {
	t        historyTB
	kit      *pt.Kit
	db       paperclip.Store // without faults
	store    *faultyStore
	dataDir  string
	maxRuns  int
	dice     dice
	firms    []*firm
	seen     map[string]int // how often each kind of thing happened
	story    []line
	orphaned time.Time // until when a dead node's runs may still count as running

	mu       sync.Mutex                // guards what scripts share, here and in the firms
	working  map[core.RunID]assignment // the scripts that are executing
	breaches []line
}

// line is an entry of the story. One that is about an issue names it.
type line struct {
	about core.IssueID
	text  string
}

type dice struct{ *rand.Rand }

func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }

// pick returns one of some things, or the zero value if there are none.
func pick[T any](d dice, from ...T) (one T) {
	if len(from) > 0 {
		one = from[d.IntN(len(from))]
	}
	return one
}

func newWorld(t historyTB, store string, seen map[string]int) *world {
	w := &world{t: t, db: testenv.Open(t, store), dataDir: t.TempDir(), seen: seen, working: map[core.RunID]assignment{}}
	w.dice = dice{rand.New(rand.NewPCG(rapid.Uint64().Draw(t.rapid, "dice"), rapid.Uint64().Draw(t.rapid, "more dice")))}
	w.store, w.maxRuns = &faultyStore{Store: w.db}, rapid.SampledFrom([]int{16, 3, 2, 5, 1}).Draw(t.rapid, "node cap")
	w.kit = pt.New(t, &paperclip.Config{
		Store: w.store, DataDir: w.dataDir, MaxRuns: w.maxRuns, Lease: lease,
		Clock: pt.NewClock(time.Date(2030, time.January, 22, 9, 0, 0, 0, time.UTC)), // a month ends soon
	})
	w.found(w.kit.Company.ID)
	if rapid.Bool().Draw(t.rapid, "second company") {
		w.found(testenv.Company(t, w.kit, "Bolt").ID)
	}
	return w
}

func (w *world) play() {
	began := w.kit.Clock.Now()
	w.check()
	for i := range *steps {
		w.tell("step %d", i)
		w.step(pick(w.dice, w.firms...))
		w.check()
	}
	for _, f := range w.firms {
		f.checkAllRuns()
	}
	w.report()
	w.seen["days"] += int(w.kit.Clock.Now().Sub(began).Hours() / 24)
}

// step has one thing happen, perhaps amid failures of the store or just before a crash, and
// lets the engine come to rest. The board acts only at the start of a step, so the
// settings that are read after it are those that held throughout.
func (w *world) step(f *firm) {
	crashes := w.dice.oneIn(14)
	switch {
	case crashes:
		w.store.plan(slices.Repeat([]fault{none}, w.dice.IntN(8)), true)
	case w.dice.oneIn(5):
		faults := make([]fault, 1+w.dice.IntN(12))
		for i := range faults {
			faults[i] = pick(w.dice, none, none, refused, unconfirmed)
		}
		w.tell("the next writes: %v", faults)
		w.store.plan(faults, false)
	}
	if !crashes && w.dice.oneIn(3) {
		d := pick(w.dice, 10*time.Second, time.Minute, time.Minute, 3*time.Minute, 10*time.Minute)
		if w.dice.oneIn(4) {
			d = pick(w.dice, 2*time.Hour, 24*time.Hour, 7*24*time.Hour)
		}
		w.tell("%v pass", d)
		w.kit.Advance(d)
	} else {
		f.act()
		w.kit.Settle()
	}
	if crashes {
		w.crash()
	} else if failed := w.store.heal(); failed > 0 {
		w.seen["failed writes"] += failed
		w.kit.Advance(2 * time.Second) // the engine's pause before it tries again
	}
}

// crash ends the engine without letting it write, and starts another.
func (w *world) crash() {
	w.store.plan(nil, true)
	w.kit.Interrupt()
	w.store.heal()
	kind := "crash"
	if w.dice.oneIn(2) {
		kind = "crash that loses the data directory"
		testenv.Check(w.t, os.RemoveAll(w.dataDir))
	}
	if now := w.kit.Clock.Now(); kind != "crash" || now.Before(w.orphaned) {
		w.orphaned = now.Add(lease + lease/2)
	}
	w.tell("%s", kind)
	w.seen[kind]++
	for _, f := range w.firms {
		f.forgetUnbooked()
	}
	w.kit.Restart()
	w.kit.Settle()
}

func (w *world) check() {
	for _, f := range w.firms {
		f.read()
		f.replay()
	}
	for _, f := range w.firms {
		f.checkAudit()
		f.checkOwners()
		f.checkCounters()
		f.checkBudgets()
		f.checkWakes()
		f.checkMovers()
		f.checkAssignees()
		f.checkNothingCouldStart()
	}
	w.report()
}

func (w *world) tell(format string, args ...any) {
	w.story = append(w.story, line{text: fmt.Sprintf(format, args...)})
}

// breach notes a broken promise. about may be zero.
func (w *world) breach(about core.IssueID, format string, args ...any) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.breaches = append(w.breaches, line{about, fmt.Sprintf(format, args...)})
}

// report fails the history if a promise is broken, with the story of the first one's issue
// and all that happened last.
func (w *world) report() {
	w.mu.Lock()
	breaches := slices.Clone(w.breaches)
	w.mu.Unlock()
	if len(breaches) == 0 {
		return
	}
	var out []string
	for i, l := range w.story {
		if i >= len(w.story)-40 || !l.about.IsZero() && l.about == breaches[0].about {
			out = append(out, l.text)
		}
	}
	out = out[max(len(out)-200, 0):]
	for _, b := range breaches[:min(len(breaches), 5)] {
		out = append(out, "BROKEN: "+b.text)
	}
	text := strings.Join(out, "\n")
	for _, f := range w.firms {
		text = f.legible(text)
	}
	w.t.Fatalf("\n%s", text)
}
