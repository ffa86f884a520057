package idle

import (
	"context"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"runtime/debug"
	"testing"
	"time"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/company/webhook"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/internal/tools/bench"
)

var (
	agents = flag.Int("agents", 10_000, "agents, each with a timer")
	span   = flag.Duration("span", 20*time.Second, "how long each engine is watched")
)

type setting struct {
	name      string
	companies int
	interval  time.Duration
	webhooks  bool
	// polling has the agents depend on their timers for work.
	polling bool
}

func TestIdle(t *testing.T) {
	rows := [][]string{{"Timers", "Store", "Firings a second", "Engine", "Postgres server"}}
	for _, s := range []setting{
		{"hourly, ten agents to a company", max(*agents/10, 1), time.Hour, false, false},
		{"the same, with a webhook in each company", max(*agents/10, 1), time.Hour, true, false},
		{"hourly, one company", 1, time.Hour, false, false},
		{"each minute, ten agents to a company", max(*agents/10, 1), time.Minute, false, false},
		{"the same, with WakeOnDemand off", max(*agents/10, 1), time.Minute, false, true},
		{"each minute, one company", 1, time.Minute, false, false},
	} {
		for _, store := range []string{"postgres", "sqlite"} {
			t.Run(s.name+"/"+store, func(t *testing.T) { rows = append(rows, append([]string{s.name, store}, s.measure(t, store)...)) })
		}
	}
	bench.Print(fmt.Sprintf(
		"The share of one core that a started engine uses over %s. It has %s agents, whose timers are spread evenly and find nothing to act on.",
		*span, bench.Number(float64(*agents)),
	), rows)
}

// start is far from the companies' daily work.
var start = time.Date(2030, time.January, 7, 13, 0, 0, 0, time.UTC)

// stopped is a clock that is set by hand.
type stopped struct {
	core.SystemClock
	at time.Time
}

func (c *stopped) Now() time.Time { return c.at }

// shifted runs like the system's clock, from another time.
type shifted struct {
	core.SystemClock
	by time.Duration
}

func (c shifted) Now() time.Time { return time.Now().Add(c.by) }

func (s setting) measure(t *testing.T, store string) []string {
	db, server := bench.Open(t, store)
	receiver := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	t.Cleanup(receiver.Close)
	config := paperclip.Config{
		Store: db, DataDir: t.TempDir(), AllowPrivate: []string{receiver.URL},
		Adapters: []paperclip.Adapter{adapter.Func("idle", func(context.Context, *adapter.Request) (adapter.Result, error) {
			t.Error("an agent with nothing to do was run")
			return adapter.Result{}, nil
		})},
	}
	hired := s.hire(t, config, receiver.URL)

	debug.FreeOSMemory() // or the set-up's garbage is collected on the engine's account
	config.Clock = shifted{by: time.Until(start)}
	eng := bench.Start(t, config)
	used := func() (engine, postgres time.Duration) {
		if server != nil {
			first, others := bench.CPU(t, server.PID())
			postgres = first + others
		}
		engine, _ = bench.CPU(t, os.Getpid())
		return engine, postgres
	}
	time.Sleep(3 * time.Second) // for the start's own work
	engineBefore, postgresBefore := used()
	time.Sleep(*span)
	engine, postgres := used()
	testenv.Check(t, eng.Stop(bench.Operator))

	fired, elapsed := 0, eng.Clock().Now().Sub(start)
	config.Clock = &stopped{at: start.Add(elapsed)}
	eng = testenv.Must(paperclip.New(config))(t)
	for _, id := range hired {
		fired += testenv.Must(eng.Runs.Timers(bench.Operator, id))(t)[0].Skips
	}
	if due := int(float64(len(hired)) * (elapsed - 2*time.Second).Seconds() / s.interval.Seconds()); fired < due {
		t.Errorf("%d timers fired, but %d had been due for two seconds", fired, due)
	}
	row := []string{bench.Number(float64(fired) / elapsed.Seconds()), bench.Share(engine-engineBefore, *span), ""}
	if server != nil {
		row[2] = bench.Share(postgres-postgresBefore, *span)
	}
	return row
}

// hire adds the agents, whose turns go round the companies, in the interval before the start.
func (s setting) hire(t *testing.T, c paperclip.Config, receiver string) (hired []core.AgentID) {
	clock := &stopped{}
	c.Clock = clock
	eng := testenv.Must(paperclip.New(c))(t)
	for first := range s.companies {
		clock.at = start.Add(-s.interval)
		name := []byte{'A' + byte(first/26/26%26), 'A' + byte(first/26%26), 'A' + byte(first%26)} // a prefix of its own
		id := testenv.Must(eng.Companies.Create(bench.Operator, company.Draft{Name: string(name)}))(t).ID
		testenv.Check(t, eng.InTx(bench.Operator, id, func(ctx context.Context) error {
			for i := first; i < *agents; i += s.companies {
				clock.at = start.Add(s.interval/time.Duration(*agents)*time.Duration(i) - s.interval)
				d := agent.Draft{CompanyID: id, Name: fmt.Sprint("Worker ", i)}
				d.Runtime.Heartbeat.Enabled, d.Runtime.Heartbeat.IntervalSec = new(true), new(int(s.interval.Seconds()))
				d.Runtime.Heartbeat.WakeOnDemand = new(!s.polling)
				hired = append(hired, testenv.Must(eng.Agents.Create(ctx, d))(t).ID)
			}
			if s.webhooks {
				testenv.Must(eng.Webhooks.Create(ctx, webhook.Draft{CompanyID: id, URL: receiver}))(t)
			}
			return nil
		}))
	}
	return hired
}
