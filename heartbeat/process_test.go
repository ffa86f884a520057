package heartbeat_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/adapter/process"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/testutil/pgtest"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/issue"
	pt "github.com/paperclip/paperclip/papercliptest"
	"github.com/paperclip/paperclip/store/postgres"
	"github.com/paperclip/paperclip/store/sqlite"
)

func withProcesses() paperclip.Config {
	return paperclip.Config{Adapters: []paperclip.Adapter{process.New()}}
}

// newShellDraft returns an agent that is a shell script.
func newShellDraft(t *testing.T, script string, writePaths ...string) agent.Draft {
	if _, err := exec.LookPath("sh"); err != nil || runtime.GOOS == "windows" {
		t.Skip("needs a POSIX shell")
	}
	config := process.Config{Command: "sh", Args: []string{"-c", script}, WritePaths: writePaths}
	return agent.Draft{Name: "Shell", AdapterType: process.Type, AdapterConfig: adapter.JSON(config)}
}

// runOnClosedIssue has an agent run once on a closed issue, and returns that run.
func runOnClosedIssue(t *testing.T, kit *pt.Kit, d agent.Draft) heartbeat.Run {
	t.Helper()
	is := kit.Create(issue.Draft{Title: "Task", Status: issue.Done, Description: strings.Repeat("世", core.MaxText)})
	queued := testenv.Must(kit.Runs.Wake(kit.Ctx, kit.HireDraft(d, nil).ID, heartbeat.Request{IssueID: is.ID}))(t)
	run := testenv.Must(kit.Runs.Wait(kit.Ctx, queued.ID))(t)
	testenv.Equal(t, "status and error", fmt.Sprint(run.Status, run.Error), string(heartbeat.Succeeded))
	return run
}

func TestKilledProcessFreesItsLocks(t *testing.T) {
	testenv.EachWith(t, withProcesses(), func(t *testing.T, kit *pt.Kit) {
		d := newShellDraft(t, "kill -STOP $$")
		worker, second := kit.HireDraft(d, finishIfHeld), kit.Create(issue.Draft{Title: "Second"})
		first := kit.Assign(worker, "First")
		run := kit.RunsOf(worker)[0]
		for run.Process.PID == 0 { // a spawn has no event to wait for
			run = testenv.Must(kit.Runs.Get(kit.Ctx, run.ID))(t)
		}
		testenv.Must(kit.Issues.Checkout(core.WithActor(t.Context(), core.Agent(run.CompanyID, worker.ID, run.ID)), second.ID, issue.Claim{}))(t)
		testenv.Must(kit.Agents.Update(kit.Ctx, worker.ID, agent.Patch{AdapterType: new(pt.AdapterType)}))(t)
		testenv.Check(t, testenv.Must(os.FindProcess(run.Process.PID))(t).Kill())

		testenv.Equal(t, "status", testenv.Must(kit.Runs.Wait(kit.Ctx, run.ID))(t).Status, heartbeat.Failed)
		testenv.AssertSliceEqual(t, "holders", []core.RunID{kit.Issue(first.ID).CheckoutRunID, kit.Issue(second.ID).CheckoutRunID}, core.RunID{}, core.RunID{})
		kit.Advance(5 * time.Second)
		kit.WantStatus(first.ID, issue.Done)
		kit.WantStatus(second.ID, issue.Done)
	})
}

// The test runs itself as the engine that crashes.
func TestWakeSurvivesACrashAfterTheCommit(t *testing.T) {
	const variable = "PAPERCLIP_TEST_CRASH_STORE"
	open := func(where string) paperclip.Store {
		if strings.HasPrefix(where, "postgres://") {
			db := testenv.Must(postgres.Open(t.Context(), where))(t)
			t.Cleanup(func() { testenv.Check(t, db.Close()) })
			return db
		}
		db := testenv.Must(sqlite.Open(t.Context(), where))(t)
		t.Cleanup(func() { testenv.Check(t, db.Close()) })
		return db
	}
	clock := pt.NewClock(time.Date(2030, time.January, 7, 9, 0, 0, 0, time.UTC))
	if where := os.Getenv(variable); where != "" {
		kit := pt.New(t, &paperclip.Config{Store: open(where), Clock: clock, DataDir: "data"})
		kit.Interrupt()
		kit.Hire("Worker", nil)
		kit.Comment(kit.Create(issue.Draft{Title: "Task"}).ID, "@Worker, still there?")
		testenv.Check(t, testenv.Must(os.FindProcess(os.Getpid()))(t).Kill())
		select {}
	}
	for name, place := range map[string]func(testing.TB) string{
		"sqlite": func(t testing.TB) string { return filepath.Join(t.TempDir(), "test.db") }, "postgres": pgtest.URL,
	} {
		t.Run(name, func(sub *testing.T) {
			where := place(sub)
			crash := exec.Command(testenv.Must(os.Executable())(sub), "-test.run=^"+t.Name()+"$")
			crash.Dir, crash.Env = sub.TempDir(), []string{variable + "=" + where}
			if out, err := crash.CombinedOutput(); err == nil || len(out) > 0 {
				sub.Fatalf("the engine did not die silently: %v\n%s", err, out)
			}
			heard := make(chan string, 1)
			eng := testenv.Must(paperclip.New(paperclip.Config{Store: open(where), Clock: clock, MasterKey: make([]byte, paperclip.MasterKeySize), Adapters: []paperclip.Adapter{
				adapter.Func(pt.AdapterType, func(_ context.Context, req *adapter.Request) (adapter.Result, error) {
					heard <- req.Wake.Comments[0].Body
					return adapter.Result{}, nil
				}),
			}}))(sub)
			testenv.Check(sub, eng.Start(sub.Context()))
			defer func() { testenv.Check(sub, eng.Stop(sub.Context())) }()
			testenv.Equal(sub, "the comment", <-heard, "@Worker, still there?")
		})
	}
}

func TestInvalidBytesInOutputAreStoredAsText(t *testing.T) {
	testenv.EachWith(t, withProcesses(), func(t *testing.T, kit *pt.Kit) {
		const want = "nul\uFFFD bad\uFFFD 世 \\u0000\n"
		run := runOnClosedIssue(t, kit, newShellDraft(t, `printf 'nul\000 bad\377 \344'; cat >/dev/null; printf '\270\226 \\u0000\n'; printf '世%.0s' $(seq 4000) >&2`))
		testenv.Equal(t, "log", readLog(t, kit, run.ID, adapter.Stdout), want)
		testenv.Equal(t, "excerpt", run.StdoutExcerpt, want)
		testenv.AssertContains(t, run.Summary, "nul\uFFFD bad", "世 \\u0000")
		testenv.Equal(t, "the cut excerpt", run.StderrExcerpt, strings.Repeat("世", 8<<10/3))

		// A pipe may join writes, so split a character for certain too.
		split := kit.Hire("Split", pt.Steps(writeOutput(adapter.Stdout, "\xe4", "\xb8", "\x96\xf0\x9f"), pt.Finish("")))
		kit.Assign(split, "Task")
		kit.Settle()
		testenv.Equal(t, "log", readLog(t, kit, kit.RunsOf(split)[0].ID, adapter.Stdout), "世\uFFFD")
	})
}

func TestAHugeLineOfOutputIsHandled(t *testing.T) {
	config := withProcesses()
	config.Store = testenv.Open(t, "sqlite")
	kit := pt.New(t, &config)
	live := func() uint64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return stats.HeapAlloc
	}
	// The agent pauses with the line still unfinished, and the heap is measured then.
	fifo := filepath.Join(t.TempDir(), "fifo")
	d := newShellDraft(t, `head -c 50000000 /dev/zero | tr '\000' x; cat '`+fifo+`'
		echo '{"type":"usage","model":"m","outputTokens":40,"costUsd":0.25}'; echo '{"type":"summary","text":"Survived."}'`, fifo)
	testenv.Check(t, exec.Command("mkfifo", fifo).Run())
	before, during := live(), make(chan uint64, 1)
	go func() {
		f, err := os.OpenFile(fifo, os.O_WRONLY, 0) // returns once the agent reads
		during <- live()
		if err == nil {
			_, _ = f.WriteString("\n")
			_ = f.Close()
		}
	}()
	run := runOnClosedIssue(t, kit, d)
	if grown := int64(<-during - before); grown > 32<<20 {
		t.Errorf("the line takes %d MiB of memory", grown>>20)
	}
	testenv.Equal(t, "summary and cost", fmt.Sprint(run.Summary, run.Usage.Spend, run.Usage.Output), "Survived.$0.25 40")
	testenv.Equal(t, "the log is bounded", run.LogBytes < heartbeat.MaxLog+100<<10, true)
	testenv.AssertContains(t, readLog(t, kit, run.ID, adapter.System), "truncated")
	testenv.AssertContains(t, run.StdoutExcerpt, "Survived.")
}

func TestMegabytesOfCommentsDoNotStopARun(t *testing.T) {
	config := withProcesses()
	kit, dir := pt.New(t, &config), t.TempDir()
	worker := kit.HireDraft(newShellDraft(t, `cd '`+dir+`'; env >env; cat >prompt`, dir), nil)
	is := kit.Create(issue.Draft{Title: "Task", Status: issue.Done})
	kit.Interrupt()
	for i := range 20 {
		kit.Comment(is.ID, fmt.Sprintf("@Shell, comment %d: %s", i, strings.Repeat("x", 250_000)))
	}
	kit.Restart()
	testenv.Equal(t, "status", testenv.Must(kit.Runs.Wait(kit.Ctx, kit.RunsOf(worker)[0].ID))(t).Status, heartbeat.Succeeded)
	env, prompt := testenv.Must(os.ReadFile(filepath.Join(dir, "env")))(t), string(testenv.Must(os.ReadFile(filepath.Join(dir, "prompt")))(t))
	if len(env) > 32<<10 || len(prompt) > 16<<10 || strings.Contains(prompt, "comment 11:") {
		t.Errorf("the environment has %d bytes and the prompt %d", len(env), len(prompt))
	}
	testenv.AssertContains(t, prompt, "comment 12:", "comment 19:", "/api/issues/"+is.ID.String()+"/comments")
}

func TestFailedLaunchIsShownAndNotRepeated(t *testing.T) {
	config := withProcesses()
	kit := pt.New(t, &config)
	hire := func(c process.Config) (agent.Agent, error) {
		return kit.Agents.Create(kit.Ctx, agent.Draft{CompanyID: kit.Company.ID, Name: "Worker", AdapterType: process.Type, AdapterConfig: adapter.JSON(c)})
	}
	oversized := adapter.Common{Env: map[string]adapter.EnvValue{"HUGE": {Value: strings.Repeat("x", adapter.MaxEnvValue+1)}}}
	testenv.AssertContains(t, testenv.AssertErrorIs(hire(process.Config{Command: "sh", Common: oversized}))(t, core.ErrInvalid), "HUGE")

	missing := filepath.Join(t.TempDir(), "missing-program")
	worker := testenv.Must(hire(process.Config{Command: missing}))(t)
	is := kit.Assign(worker, "Task")
	kit.Advance(24 * time.Hour)
	testenv.AssertSliceEqual(t, "runs", runStatuses(kit.RunsOf(worker)), heartbeat.Failed)
	testenv.AssertContains(t, kit.Thread(is.ID)[0].Body, "missing-program", string(adapter.Launch))
}

func TestAFloodOfOutputWithUnreadInputDoesNotBlock(t *testing.T) {
	testenv.EachWith(t, withProcesses(), func(t *testing.T, kit *pt.Kit) {
		d := newShellDraft(t, `yes flood | head -c 400000; yes flood | head -c 400000 >&2`)
		d.Instructions = strings.Repeat("世", core.MaxText)
		run := runOnClosedIssue(t, kit, d)
		testenv.Equal(t, "bytes logged", len(readLog(t, kit, run.ID, adapter.Stdout)), 400_000)
	})
}
