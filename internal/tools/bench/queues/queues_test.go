package queues

import (
	"flag"
	"fmt"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/internal/tools/bench"
)

var (
	items  = flag.Int("items", 2000, "items in a run; River gets a multiple")
	rounds = flag.Int("rounds", 3, "runs of which each figure is the median")
	only   = flag.String("only", "", "a regular expression that selects runs by CONTENDER/LOAD, such as 'Ours on Postgres/backlog'")
)

const (
	callers = 16
	workers = 100
)

// A queue is a contender on an empty database. It is used for one run.
type queue interface {
	// start has it begin to work.
	start()
	// add adds the item numbered i, from any goroutine.
	add(i int) error
	// fill adds n items before the start.
	fill(n int)
	// finish returns once the results of all n items are stored.
	finish(n int)
	// verify fails the test unless each item was done once.
	verify(n int)
}

// opener returns a queue that calls began as the work on each item begins.
type opener func(t *testing.T, url string, began func()) queue

type contender struct {
	name string
	open opener
	peer bool
	// scale has the loads that it takes, each with the multiple of -items that makes a run last some seconds.
	scale map[string]int
}

var contenders = []contender{
	{"Ours on Postgres", setup{companies: 1}.open, false, map[string]int{"singly": 1, "backlog": 1, "wake": 1}},
	{"DBOS", openDBOS, true, map[string]int{"singly": 1}},
	{"Ours on Postgres, four companies", setup{companies: 4}.open, false, map[string]int{"singly": 1, "backlog": 1}},
	{"River", openRiver(false), true, map[string]int{"singly": 1, "backlog": 1, "wake": 1}},
	{"Ours on Postgres, agent's own calls", setup{companies: 1, ownCalls: true}.open, false, map[string]int{"singly": 1, "backlog": 1}},
	{"River, tuned", openRiver(true), true, map[string]int{"singly": 3, "backlog": 20, "wake": 1}},
	{"Ours on Postgres, long texts", setup{companies: 1, long: true}.open, false, map[string]int{"singly": 1, "backlog": 1}},
	{"Ours on SQLite", setup{companies: 1, sqlite: true}.open, false, map[string]int{"singly": 1, "backlog": 1, "wake": 1}},
	{"Ours on SQLite, four companies", setup{companies: 4, sqlite: true}.open, false, map[string]int{"singly": 1, "backlog": 1}},
}

func TestQueues(t *testing.T) {
	selected, pg := testenv.Must(regexp.Compile(*only))(t), startPostgres(t)
	results := map[string][]sample{}
	for range *rounds {
		for _, l := range loads {
			for _, c := range contenders {
				name := c.name + "/" + l.name
				if c.scale[l.name] == 0 || !selected.MatchString(name) {
					continue
				}
				if !t.Run(name, func(t *testing.T) {
					results[name] = append(results[name], l.run(trial{t, c, pg}, *items*c.scale[l.name]))
				}) {
					return
				}
			}
		}
	}
	if len(results) == 0 {
		t.Fatalf("-only %q selects no run", *only)
	}
	writeProfile(t)

	fmt.Printf(`
Each figure is the median of %d runs, taken in turn, each on a new database of one Postgres with default durability.
Our item is a whole heartbeat with budgets on, for %d agents and %d runs at once. The agent's result closes the issue and gives its
cost; with "own calls" it reports the cost and closes the issue itself. DBOS %s runs a workflow of three empty steps.
River %s runs an empty job with %d workers, or tuned as in its own benchmark. A run has %s items, and tuned River's more.
`, *rounds, agents, workers, version(t, "github.com/dbos-inc/dbos-transact-golang"), version(t, "github.com/riverqueue/river"), workers, bench.Number(float64(*items)))
	for _, l := range loads {
		l.print(results)
	}
}

func version(t *testing.T, module string) []byte {
	out := bench.Output(t, "go", "-C", "internal/tools/bench", "list", "-m", "-f={{.Version}}", module)
	return out[:len(out)-1]
}

// print writes a load's table: our rows and then the peers', with ratios to each peer and to our first row.
func (l load) print(results map[string][]sample) {
	median := func(c contender, of func(sample) time.Duration) time.Duration {
		return bench.Median(testenv.Map(results[c.name+"/"+l.name], of))
	}
	wall := func(c contender) time.Duration { return median(c, func(s sample) time.Duration { return s.wall }) }
	var ours, peers []contender
	for _, c := range contenders {
		switch {
		case results[c.name+"/"+l.name] == nil:
		case c.peer:
			peers = append(peers, c)
		default:
			ours = append(ours, c)
		}
	}
	bases := slices.Concat(peers, ours[:min(1, len(ours))])
	if len(bases) == 0 {
		return
	}
	heading := []string{"", "Items a second", "CPU for an item", "Postgres's CPU"}
	if l.latency {
		heading = []string{"", "p50"}
	}
	rows := [][]string{append(heading, testenv.Map(bases, func(c contender) string { return "÷ " + c.name })...)}
	for _, c := range slices.Concat(ours, peers) {
		row := []string{
			c.name, bench.Number(1 / wall(c).Seconds()),
			bench.Millis(median(c, func(s sample) time.Duration { return s.client })),
			bench.Millis(median(c, func(s sample) time.Duration { return s.server })),
		}
		if l.latency {
			row = []string{c.name, bench.Millis(wall(c))}
		}
		rows = append(rows, append(row, testenv.Map(bases, func(base contender) string {
			switch {
			case c.peer || c.name == base.name:
				return ""
			case l.latency:
				return bench.Ratio(wall(c), wall(base))
			}
			return bench.Ratio(wall(base), wall(c))
		})...))
	}
	bench.Print(l.title, rows)
}
