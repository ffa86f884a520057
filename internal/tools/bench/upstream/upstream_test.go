package upstream

import (
	"encoding/json"
	"flag"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/internal/tools/bench"
)

var (
	issues         = flag.Int("issues", 5000, "issues in the company whose calls are timed, and that our agents work through")
	upstreamIssues = flag.Int("upstream-issues", 200, "issues that upstream's agents work through")
	samples        = flag.Int("samples", 100, "requests of each kind, and wakes")
	only           = flag.String("only", "", "print wirebench's own report of one server: upstream, postgres or sqlite")
)

const (
	agents = 20
	token  = "only-for-this-throwaway-server"
	peer   = "internal/tools/wirebench/peer.sh"
)

// report is what the table needs of wirebench's.
type report struct {
	ServerVersion string
	StartSeconds  float64
	Wake          latency
	Throughput    struct{ IssuesPerSec, RunsPerIssue float64 }
	API           struct{ Ops []latency }
	Memory        []struct{ Start, Peak struct{ RSSMiB float64 } }
}

type latency struct {
	Name  string
	P50Ms float64
}

func call(name string) func(report) float64 {
	return func(r report) float64 {
		return r.API.Ops[slices.IndexFunc(r.API.Ops, func(l latency) bool { return l.Name == name })].P50Ms
	}
}

var figures = []struct {
	name, unit string
	of         func(report) float64
}{
	// An issue counts once, however many runs a server spends on it.
	{"Heartbeats", "/s", func(r report) float64 { return r.Throughput.IssuesPerSec }},
	{"Assignment to agent invoked, p50", " ms", func(r report) float64 { return r.Wake.P50Ms }},
	{"Get an issue, p50", " ms", call("get issue")},
	{"List 50 issues, p50", " ms", call("list issues")},
	{"Create an issue, p50", " ms", call("create issue")},
	{"Comment, p50", " ms", call("add comment")},
	{"Dashboard, p50", " ms", call("dashboard")},
	{"Resident memory, idle", " MiB", func(r report) float64 { return r.Memory[0].Start.RSSMiB }},
	{"Resident memory, peak", " MiB", func(r report) float64 { return r.Memory[0].Peak.RSSMiB }},
	{"Start to healthy on an empty database", " s", func(r report) float64 { return r.StartSeconds }},
}

func TestUpstream(t *testing.T) {
	bin := t.TempDir()
	bench.Output(t, "go", "build", "-o", bin, "./cmd/paperclip", "./internal/tools/wirebench")
	t.Cleanup(func() { testenv.Check(t, exec.Command(filepath.Join(bench.Root, peer), "stop").Run()) })
	if *only != "" {
		measure(t, bin, *only)
		return
	}
	theirs, postgres, sqlite := measure(t, bin, "upstream"), measure(t, bin, "postgres"), measure(t, bin, "sqlite")

	rows := [][]string{{"", "Upstream " + theirs.ServerVersion, "Ours on Postgres", "Times better", "Ours on SQLite"}}
	for _, f := range figures {
		cell := func(r report) string { return bench.Number(f.of(r)) + f.unit }
		ratio := bench.Ratio(f.of(theirs), f.of(postgres))
		if f.unit == "/s" {
			ratio = bench.Ratio(f.of(postgres), f.of(theirs))
		}
		rows = append(rows, []string{f.name, cell(theirs), cell(postgres), ratio, cell(sqlite)})
	}
	bench.Print(fmt.Sprintf(strings.Join([]string{
		"One run of each server over HTTP, with %d `http` agents and with budgets on the company and every agent. Memory is without Postgres's.",
		"Calls are timed in a company of %[2]s issues. For the rate of heartbeats, and so for the peak of memory, our agents work through",
		"%[2]s issues and upstream's through %s. Runs for each issue: upstream %.2f, ours %.2f.",
	}, "\n"), agents, bench.Number(float64(*issues)), bench.Number(float64(*upstreamIssues)), theirs.Throughput.RunsPerIssue, postgres.Throughput.RunsPerIssue), rows)
}

// measure runs wirebench on one server. Each gets a new namespace and Postgres from peer.sh.
func measure(t *testing.T, bin, server string) (r report) {
	ours := func(database string) []string {
		return []string{
			fmt.Sprint("-m=", *issues), "-token=" + token,
			"env", "-i", "PATH=/usr/bin:/bin", "DATABASE_URL=" + database, "PAPERCLIP_BOARD_TOKEN=" + token,
			"PAPERCLIP_HTTP_ADAPTER_PRIVATE_ENDPOINT_ALLOWLIST=http://127.0.0.1:3199",
			filepath.Join(bin, "paperclip"), "serve", "--data-dir", t.TempDir(),
		}
	}
	var args []string
	switch server {
	case "upstream":
		bench.Output(t, peer, "install")
		args = []string{fmt.Sprint("-m=", *upstreamIssues), peer, "serve"}
	case "postgres":
		args = ours("postgres://postgres@127.0.0.1:55432/postgres")
	case "sqlite":
		args = ours("")
	default:
		t.Fatalf("no server is called %q", server)
	}
	bench.Output(t, peer, "start")
	testenv.Check(t, json.Unmarshal(bench.Output(t, peer, append([]string{
		"exec", filepath.Join(bin, "wirebench"), "-url=http://127.0.0.1:3100", "-timeout=2h",
		fmt.Sprint("-k=", agents), fmt.Sprint("-seed=", *issues), fmt.Sprint("-n=", *samples), fmt.Sprint("-samples=", *samples),
	}, args...)...), &r))
	return r
}
