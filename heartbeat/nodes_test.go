package heartbeat_test

import (
	"context"
	"fmt"
	"os"
	"sync/atomic"
	"testing"
	"time"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/heartbeat/routine"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/issue"
	pt "github.com/paperclip/paperclip/papercliptest"
	"github.com/paperclip/paperclip/store/postgres"
)

func TestMigrationFiringsAndTimersHappenOnce(t *testing.T) {
	c := newCluster(t)
	migrations := func(db *postgres.Store) int64 {
		return testenv.Must(db.DB().NewSelect().Table("paperclip_migrations").Count(t.Context()))(t)
	}
	testenv.Equal(t, "migrations", migrations(c.a.link.Store.(*postgres.Store)), migrations(testenv.Open(t, "postgres").(*postgres.Store)))

	minutely := agent.HeartbeatPatch{Enabled: new(true), IntervalSec: new(60), LookForWork: new(true)}
	timed := c.hire(agent.Draft{Name: "Timed", Runtime: agent.RuntimePatch{Heartbeat: minutely}}, nil)
	clerk := c.hire(agent.Draft{Name: "Clerk"}, pt.Finish("Done."))
	r := testenv.Must(c.b.Routines.Create(c.b.Ctx, routine.Draft{
		CompanyID: clerk.CompanyID, Title: "Report", AssigneeID: clerk.ID, Concurrency: routine.AlwaysEnqueue,
	}))(t)
	testenv.Must(c.b.Routines.AddTrigger(c.b.Ctx, r.ID, routine.TriggerDraft{Kind: routine.BySchedule, Cron: new("* * * * *")}))(t)
	for range 5 {
		c.settle()
		c.a.Clock.Advance(time.Minute) // both nodes' timers go off together
	}
	c.settle()
	testenv.Equal(t, "firings", len(testenv.Must(c.a.Routines.Firings(c.a.Ctx, routine.FiringQuery{RoutineID: r.ID}))(t)), 5)
	testenv.Equal(t, "runs for the routine", len(c.a.RunsOf(clerk)), 5)
	testenv.Equal(t, "firings of the timer", testenv.Must(c.a.Runs.Timers(c.a.Ctx, timed.ID))(t)[0].Runs, 5)
	testenv.Equal(t, "runs for the timer", len(c.a.RunsOf(timed)), 5)
}

func TestEachWakeRunsOnceAndCapsHoldAcrossNodes(t *testing.T) {
	const wakes, limit = 100, 3 // more than either node's slots, and fewer than both's
	for name, setLimit := range map[string]func(testNode) error{
		"company": func(m testNode) error {
			_, err := m.Companies.Update(m.Ctx, m.Company.ID, company.Patch{MaxRuns: new(limit)})
			return err
		},
		"provider account": func(m testNode) error {
			_, err := m.Runs.SetProvider(m.Ctx, m.Company.ID, heartbeat.ProviderPatch{Name: "team", MaxRuns: new(limit)})
			return err
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t)
			testenv.Check(t, setLimit(c.a))
			var live, calls atomic.Int64
			work := func(turn *pt.Turn) error {
				defer live.Add(-1)
				calls.Add(1)
				if live.Add(1) > limit {
					t.Error("more runs are live than the cap allows")
				}
				return pt.Steps(pt.Sleep(time.Second), pt.Finish(""))(turn)
			}
			var staff []agent.Agent
			for i := range 10 {
				staff = append(staff, c.hire(agent.Draft{Name: fmt.Sprint("A", i), Runtime: agent.RuntimePatch{Provider: new("team")}}, work))
			}
			for i := range wakes {
				[]testNode{c.a, c.b}[i%2].Assign(staff[i/2%len(staff)], "Work")
			}
			c.settle()
			testenv.Equal(t, "live runs", live.Load(), limit)
			c.advance(wakes * time.Second / 2)
			testenv.Equal(t, "done", testenv.Must(c.b.Issues.Counts(c.b.Ctx, c.a.Company.ID))(t)[issue.Done], wakes)
			testenv.Equal(t, "starts of agents", calls.Load(), wakes)
			testenv.Equal(t, "runs", len(c.a.RunsOf(agent.Agent{})), wakes)
		})
	}
}

// The clock stands still, so polling cannot be what carries the news.
func TestOneNodeHearsAndStopsWhatTheOtherDoes(t *testing.T) {
	c := newCluster(t)
	cto, turn := c.startOnA()
	ctx, cancel := context.WithTimeout(c.b.Ctx, time.Minute)
	defer cancel()
	events := testenv.Must(c.b.Activity.Subscribe(ctx, cto.CompanyID))(t)
	heard := make(chan bool, 1)
	go func() {
		defer close(heard)
		for e, err := range events {
			if err == nil && e.Action == "heartbeat.finished" { // which only a writes
				heard <- true
				return
			}
		}
	}()
	testenv.Equal(t, "the cancelled run", testenv.Must(c.b.Runs.Cancel(ctx, turn.RunID))(t).Status, heartbeat.Cancelled)
	testenv.Equal(t, "the agent was stopped", turn.Err() != nil, true)
	testenv.Equal(t, "b's subscriber heard the end", <-heard, true)
}

func TestAQuietRunIsTakenOverOnlyWhenRenewalStops(t *testing.T) {
	c := newCluster(t)
	cto, turn := c.startOnA()
	c.advance(4 * heartbeat.DefaultLease)
	testenv.AssertSliceEqual(t, "runs while a renews", c.b.listOutcomes(cto), "running")

	c.b.Script(cto.ID, pt.Steps(pt.Sleep(time.Minute), pt.Finish("By b.")))
	c.a.link.down.Store(true)
	c.advance(heartbeat.DefaultLease / 2)
	testenv.AssertSliceEqual(t, "runs within the lease", c.b.listOutcomes(cto), "running")
	c.advance(heartbeat.DefaultLease)
	testenv.AssertSliceEqual(t, "runs after the lease", c.b.listOutcomes(cto), "failed process_lost", "running")

	testenv.Check(t, turn.Err())
	_ = testenv.AssertErrorIs(c.b.Issues.Update(turn, turn.IssueID(), issue.Patch{Status: issue.Done, Comment: "By a."}))(t, core.ErrUnauthenticated)
	_ = testenv.AssertErrorIs(c.b.Keys.Authenticate(t.Context(), turn.Token, core.RunID{}))(t, core.ErrUnauthenticated)
	testenv.Check(t, pt.Spend(core.Cent)(turn))

	c.a.link.down.Store(false)
	c.advance(time.Second)
	testenv.Equal(t, "a has stopped its agent", turn.Err() != nil, true)
	testenv.AssertSliceEqual(t, "runs once a is back", c.b.listOutcomes(cto), "failed process_lost", "running")
	testenv.Equal(t, "what the lost run spent", c.a.totalSpend(t), core.Cent)
	c.advance(time.Minute)
	c.b.WantStatus(turn.IssueID(), issue.Done)
	testenv.AssertSliceEqual(t, "comments", commentBodies(c.b.Thread(turn.IssueID())), "By b.")
}

func TestANodeThatWasCutOffWaitsOneLease(t *testing.T) {
	for name, gap := range map[string]func(cluster){
		"outage": func(c cluster) {
			c.b.link.down.Store(true)
			c.advance(2 * heartbeat.DefaultLease)
			c.b.link.down.Store(false)
		},
		"sleep": func(c cluster) { c.a.Clock.Advance(2 * heartbeat.DefaultLease) },
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t)
			cto, _ := c.startOnA()
			c.a.link.down.Store(true)
			gap(c)
			c.advance(heartbeat.DefaultLease - time.Second)
			testenv.AssertSliceEqual(t, "runs within a lease of b's return", c.b.listOutcomes(cto), "running")
			c.advance(time.Second)
			testenv.AssertSliceEqual(t, "runs after it", c.b.listOutcomes(cto), "failed process_lost", "succeeded")
		})
	}
}

// A copy holds the file of a live node without its lock.
func TestACopiedDataDirectoryLeavesTheOriginalsRunsAlone(t *testing.T) {
	t.Parallel()
	db, dir, copied := testenv.Open(t, "memory"), t.TempDir(), t.TempDir()
	a := startNode(t, db, paperclip.Config{DataDir: dir})
	cto := a.Hire("CTO", pt.Hang())
	a.Assign(cto, "Work")
	a.Settle()
	testenv.Check(t, os.CopyFS(copied, os.DirFS(dir)))
	c := cluster{t, a, startNode(t, db, paperclip.Config{DataDir: copied, Clock: a.Clock})}
	c.b.Script(cto.ID, pt.Hang())
	c.advance(2 * heartbeat.DefaultLease)
	testenv.AssertSliceEqual(t, "a's runs", a.listOutcomes(cto), "running")
}

func TestACrashBetweenClaimAndLaunchReturnsTheSlot(t *testing.T) {
	c := newCluster(t)
	testenv.Must(c.a.Companies.Update(c.a.Ctx, c.a.Company.ID, company.Patch{MaxRuns: new(1)}))(t)
	cto := c.hire(agent.Draft{Name: "CTO"}, pt.Finish("By b."))
	c.a.Script(cto.ID, pt.Say("By a."))
	c.b.Interrupt()
	c.a.link.unheard.Store(new(func(ctx context.Context) bool {
		claimed, _ := c.a.link.Runs().List(ctx, heartbeat.Query{AgentID: cto.ID, Statuses: []heartbeat.Status{heartbeat.Running}})
		c.a.link.down.Store(len(claimed) > 0)
		return len(claimed) > 0
	}))
	c.a.Interrupt()
	task := c.b.Assign(cto, "Work")
	c.a.Restart()
	c.a.Settle()
	c.b.Restart()
	c.advance(heartbeat.DefaultLease - time.Second)
	testenv.AssertSliceEqual(t, "runs within the lease", c.b.listOutcomes(cto), "running")
	c.advance(time.Second)
	testenv.AssertSliceEqual(t, "runs after it", c.b.listOutcomes(cto), "failed process_lost", "succeeded")
	testenv.AssertSliceEqual(t, "comments", commentBodies(c.b.Thread(task.ID)), "By b.")
}

// The clock stands still, so polling cannot be what starts the last runs.
func TestANodeThatDrainsBriefRunsLeavesLongOnesToTheOther(t *testing.T) {
	const brief, long = 60, 4 // as many as both nodes have slots
	c := newCluster(t)
	var calls atomic.Int64
	started := make(chan bool, long)
	worker := c.hire(agent.Draft{Name: "Worker", Runtime: agent.RuntimePatch{Heartbeat: agent.HeartbeatPatch{MaxConcurrentRuns: new(long)}}}, func(turn *pt.Turn) error {
		if calls.Add(1) <= brief {
			return pt.Finish("")(turn)
		}
		started <- true
		return pt.Hang()(turn)
	})
	testenv.Check(t, c.a.InTx(c.a.Ctx, worker.CompanyID, func(ctx context.Context) (err error) {
		for i := 0; i < brief+long && err == nil; i++ {
			_, err = c.a.Issues.Create(ctx, issue.Draft{CompanyID: worker.CompanyID, Title: "Work", AssigneeID: worker.ID})
		}
		return err
	}))
	for range long {
		select {
		case <-started:
		case <-time.After(time.Minute):
			t.Fatalf("only %d runs began", calls.Load())
		}
	}
}
