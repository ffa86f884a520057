package nodes

import (
	"cmp"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/budget"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/testutil/pgtest"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/internal/tools/bench"
	"github.com/paperclip/paperclip/issue"
)

var (
	issues  = flag.Int("issues", 2000, "issues in each round, a multiple of four")
	rounds  = flag.Int("rounds", 3, "rounds, of which the median counts")
	maxRuns = flag.Int("max-runs", 100, "MaxRuns of all nodes together")
	asNode  = flag.Bool("node", false, "act as one of the nodes, which the table starts itself")
)

const (
	agents = 20
	// warmUp is how many issues open the connections before a round is timed.
	warmUp = 400
)

// load is a row of the table. A backlog is created while its companies are paused. ownSlots
// gives each of four nodes as many run slots as the one node has.
type load struct {
	companies, callers int
	backlog, ownSlots  bool
}

// order tells a node what to do.
type order struct {
	URL              string
	MaxRuns, Callers int
	Drafts           []draft
}

type draft struct {
	Company core.CompanyID
	Agent   core.AgentID
}

func config(db paperclip.Store, ran func()) paperclip.Config {
	return paperclip.Config{Store: db, MasterKey: make([]byte, paperclip.MasterKeySize), Adapters: []paperclip.Adapter{
		adapter.Func("worker", func(context.Context, *adapter.Request) (adapter.Result, error) {
			ran()
			return bench.Finished(), nil
		}),
	}}
}

func TestNodes(t *testing.T) {
	if *asNode {
		serve(t)
		return
	}
	server := pgtest.Start(t)
	rows := [][]string{{"Load", "Companies", "One node", "Four nodes", "Four against one", "CPU a heartbeat, one node", "Four nodes"}}
	for _, l := range []load{
		{1, 16, true, true}, {agents, 16, true, true}, {1, 16, true, false}, {agents, 16, true, false},
		{1, 64, false, false}, {1, 16, false, false}, {agents, 16, false, false},
	} {
		name := fmt.Sprint("Created singly by ", l.callers, " callers")
		if l.backlog {
			name = "A backlog"
		}
		if l.ownSlots {
			name += fmt.Sprint(", ", *maxRuns, " slots on each node")
		}
		rates, costs := map[int][]float64{}, map[int][]time.Duration{}
		for range *rounds {
			for _, nodes := range []int{1, 4} {
				t.Run(fmt.Sprint(l, "/", nodes), func(t *testing.T) {
					took, cpu := round(t, server, l, nodes)
					rates[nodes], costs[nodes] = append(rates[nodes], float64(*issues)/took.Seconds()), append(costs[nodes], cpu/time.Duration(*issues))
				})
			}
		}
		if len(rates) == 2 {
			one, four := bench.Median(rates[1]), bench.Median(rates[4])
			rows = append(rows, []string{
				name, fmt.Sprint(l.companies), bench.Number(one), bench.Number(four), fmt.Sprintf("%.0f%%", 100*four/one),
				bench.Millis(bench.Median(costs[1])), bench.Millis(bench.Median(costs[4])),
			})
		}
	}
	bench.Print(fmt.Sprintf(
		"Heartbeats a second on one Postgres, each node a process, the median of %d rounds of %s issues for %d agents. The nodes share the callers and, unless stated, %d run slots evenly. CPU includes the server's.",
		*rounds, bench.Number(float64(*issues)), agents, *maxRuns,
	), rows)
}

// round has some nodes do all the issues, and returns how long that took and how much processor time.
func round(t *testing.T, server *pgtest.Server, l load, nodes int) (took, cpu time.Duration) {
	ctx, o := bench.Operator, order{URL: server.URL(t), MaxRuns: *maxRuns / nodes, Callers: l.callers / nodes}
	if l.ownSlots {
		o.MaxRuns = *maxRuns
	}
	eng := testenv.Must(paperclip.New(config(bench.Connect(t, o.URL), nil)))(t)
	var ids []core.CompanyID
	for i := range agents {
		if i < l.companies {
			ids = append(ids, testenv.Must(eng.Companies.Create(ctx, company.Draft{Name: fmt.Sprint("Company ", i), MonthlyBudget: 1_000_000 * core.Cent}))(t).ID)
		}
		d := agent.Draft{CompanyID: ids[i%l.companies], Name: fmt.Sprint("Worker ", i)}
		d.Runtime.Heartbeat.MaxConcurrentRuns = new(max(*maxRuns/agents, 1))
		a := testenv.Must(eng.Agents.Create(ctx, d))(t)
		o.Drafts = append(o.Drafts, draft{a.CompanyID, a.ID})
	}
	var peers []peer
	for range nodes {
		peers = append(peers, launch(t, o))
	}
	used := func() time.Duration {
		_, inNodes := bench.CPU(t, os.Getpid())
		_, inServer := bench.CPU(t, server.PID())
		return inNodes + inServer
	}
	setStatus := func(s company.Status) {
		for _, id := range ids {
			testenv.Must(eng.Companies.Update(ctx, id, company.Patch{Status: &s}))(t)
		}
	}
	create(t, peers, warmUp)
	await(t, eng, ids)
	begin := func() { create(t, peers, *issues) }
	if l.backlog {
		setStatus(company.Paused)
		begin()
		begin = func() { setStatus(company.Active) }
	}
	cpuBefore, began := used(), time.Now()
	begin()
	await(t, eng, ids)
	took, cpu = time.Since(began), used()-cpuBefore

	var ran, done int
	var spent core.Money
	for _, p := range peers {
		var n int
		testenv.Check(t, cmp.Or(p.tell.Encode(0), p.hear.Decode(&n), p.Wait()))
		ran += n
	}
	for _, id := range ids {
		done, spent = done+testenv.Must(eng.Issues.Counts(ctx, id))(t)[issue.Done], spent+testenv.Must(eng.Budgets.Spent(ctx, budget.Query{CompanyID: id}))(t).Spend
	}
	testenv.Equal(t, "issues done", done, warmUp+*issues)
	testenv.Equal(t, "calls of agents", ran, warmUp+*issues)
	testenv.Equal(t, "spent", spent, core.Money(warmUp+*issues)*core.Cent)
	return took, cpu
}

// create has the nodes create some issues.
func create(t *testing.T, peers []peer, issues int) {
	for _, p := range peers {
		testenv.Check(t, p.tell.Encode(issues/len(peers)))
	}
	for _, p := range peers {
		testenv.Check(t, p.hear.Decode(new(string)))
	}
}

// await returns when no issue is open.
func await(t *testing.T, eng *paperclip.Engine, companies []core.CompanyID) {
	deadline := time.Now().Add(5 * time.Minute)
	for _, id := range companies {
		for {
			counts := testenv.Must(eng.Issues.Counts(bench.Operator, id))(t)
			if counts[issue.Todo]+counts[issue.InProgress] == 0 {
				break
			} else if time.Now().After(deadline) {
				t.Fatalf("the nodes are stuck at %v", counts)
			}
			time.Sleep(10 * time.Millisecond)
		}
	}
}

// peer is a node's process.
type peer struct {
	*exec.Cmd
	tell *json.Encoder
	hear *json.Decoder
}

// launch returns once a node has started.
func launch(t *testing.T, o order) peer {
	cmd := exec.CommandContext(t.Context(), testenv.Must(os.Executable())(t), "-node")
	cmd.Stderr = os.Stderr
	p := peer{cmd, json.NewEncoder(testenv.Must(cmd.StdinPipe())(t)), json.NewDecoder(testenv.Must(cmd.StdoutPipe())(t))}
	testenv.Check(t, cmp.Or(cmd.Start(), p.tell.Encode(o), p.hear.Decode(new(string))))
	return p
}
