//go:build unix

package heartbeat_test

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/adapter/process"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/budget"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/issue"
	pt "github.com/paperclip/paperclip/papercliptest"
)

const (
	reportCost = 10 * core.Cent
	reportLine = `{"type":"usage","model":"m","costUsd":0.10}`
)

func setCompanyLimit(t *testing.T, kit *pt.Kit, cents int64) {
	t.Helper()
	testenv.Must(kit.Budgets.SetPolicy(kit.Ctx, budget.PolicyDraft{CompanyID: kit.Company.ID, Scope: budget.CompanyScope, Amount: cents}))(t)
}

// holdCompanyLock takes the company's lock until the returned function is called, or the test ends.
func holdCompanyLock(t *testing.T, kit *pt.Kit) (release func()) {
	t.Helper()
	locked, released := make(chan struct{}), make(chan struct{})
	var holder sync.WaitGroup
	holder.Go(func() {
		_ = kit.InTx(kit.Ctx, kit.Company.ID, func(context.Context) error { // it writes nothing
			close(locked)
			<-released
			return nil
		})
	})
	<-locked
	release = sync.OnceFunc(func() {
		close(released)
		holder.Wait()
	})
	t.Cleanup(release)
	return release
}

// remoteAgents is an adapter whose agents do not wait for the Reporter. The test reports for them.
// They ignore a request to stop until they are killed, or until obeyStops is called.
type remoteAgents struct {
	started   chan remoteRun
	obeying   context.Context
	obeyStops context.CancelFunc
}

// remoteRun is a live attempt of remoteAgents.
type remoteRun struct {
	ctx context.Context
	req *adapter.Request
}

func (remoteAgents) Info() adapter.Info { return adapter.Info{Type: "remote", Async: true} }

// Estimate lets several runs fit under a small limit.
func (remoteAgents) Estimate(json.RawMessage) core.Money { return core.Cent }

func (a remoteAgents) Execute(ctx context.Context, req *adapter.Request) (adapter.Result, error) {
	a.started <- remoteRun{ctx, req}
	<-ctx.Done()
	select {
	case <-req.Kill:
	case <-a.obeying.Done():
	}
	return adapter.Result{}, ctx.Err()
}

func (r remoteRun) report() { r.req.Report.Usage(adapter.Usage{Model: "m", Cost: new(reportCost)}) }

func (r remoteRun) isKilled() bool {
	select {
	case <-r.req.Kill:
		return true
	default:
		return false
	}
}

// spendUntilKilled has runs report in turn, as agents that ignore a request to stop. It returns their spend.
func spendUntilKilled(runs ...remoteRun) (spend core.Money) {
	for range 100 {
		for _, r := range runs {
			if !r.isKilled() {
				r.report()
				spend += reportCost
			}
		}
	}
	return spend
}

// remoteFixture is a node that runs remoteAgents.
type remoteFixture struct {
	testNode
	agents remoteAgents
}

func newRemoteFixture(t *testing.T, db paperclip.Store, c paperclip.Config) remoteFixture {
	agents := remoteAgents{started: make(chan remoteRun, 100)}
	agents.obeying, agents.obeyStops = context.WithCancel(t.Context())
	c.Adapters = []paperclip.Adapter{agents}
	return remoteFixture{startNode(t, db, c), agents}
}

func forEachRemoteFixture(t *testing.T, test func(*testing.T, remoteFixture)) {
	for _, store := range testenv.Stores() {
		t.Run(store, func(t *testing.T) {
			t.Parallel()
			test(t, newRemoteFixture(t, testenv.Open(t, store), paperclip.Config{}))
		})
	}
}

func (f remoteFixture) startRun(settings agent.HeartbeatPatch) remoteRun {
	f.Assign(f.HireDraft(agent.Draft{Name: "Remote", AdapterType: "remote", Runtime: agent.RuntimePatch{Heartbeat: settings}}, nil), "Task")
	return <-f.agents.started
}

func (f remoteFixture) waitForEnd(t *testing.T, r remoteRun) heartbeat.Run {
	t.Helper()
	return testenv.Must(f.Runs.Wait(f.Ctx, r.req.RunID))(t)
}

func TestABudgetBindsWhileTheCompanysLockIsHeld(t *testing.T) {
	for _, c := range []struct {
		limit    int64
		runCount int
		expected core.Money
	}{{50, 1, 60 * core.Cent}, {45, 1, 50 * core.Cent}, {50, 3, 80 * core.Cent}, {45, 3, 70 * core.Cent}} {
		t.Run(fmt.Sprintf("%d runs under %d cents", c.runCount, c.limit), func(t *testing.T) {
			forEachRemoteFixture(t, func(t *testing.T, f remoteFixture) {
				setCompanyLimit(t, f.Kit, c.limit)
				var runs []remoteRun
				for range c.runCount {
					runs = append(runs, f.startRun(agent.HeartbeatPatch{}))
				}
				release := holdCompanyLock(t, f.Kit)
				runs[0].req.Report.Log(adapter.Stdout, make([]byte, 1<<20)) // output must not wait either
				testenv.Equal(t, "spend", spendUntilKilled(runs...), c.expected)
				release()
				for _, r := range runs {
					testenv.Equal(t, "error code", f.waitForEnd(t, r).ErrorCode, heartbeat.BudgetExhausted)
				}
				testenv.Equal(t, "recorded spend", f.totalSpend(t), c.expected)
			})
		})
	}
}

func TestARunThatHasNotPassedTheLimitKeepsItsGracePeriod(t *testing.T) {
	forEachRemoteFixture(t, func(t *testing.T, f remoteFixture) {
		setCompanyLimit(t, f.Kit, 15)
		spender, bystander := f.startRun(agent.HeartbeatPatch{}), f.startRun(agent.HeartbeatPatch{})
		holdCompanyLock(t, f.Kit)
		spendUntilKilled(spender)
		testenv.Equal(t, "the other run is stopped", bystander.ctx.Err() != nil, true)
		testenv.Equal(t, "the other run is killed", bystander.isKilled(), false)
	})
}

func TestTheLimitOfOneRunBindsWhileTheCompanysLockIsHeld(t *testing.T) {
	forEachRemoteFixture(t, func(t *testing.T, f remoteFixture) {
		run := f.startRun(agent.HeartbeatPatch{MaxRunCost: new(25 * core.Cent)})
		release := holdCompanyLock(t, f.Kit)
		testenv.Equal(t, "spend", spendUntilKilled(run), 30*core.Cent)
		release()
		testenv.Equal(t, "error code", f.waitForEnd(t, run).ErrorCode, heartbeat.RunOverLimit)
	})
}

func TestAChangeDuringARunMovesItsAllowance(t *testing.T) {
	for name, c := range map[string]struct {
		change   func(*testing.T, remoteFixture, remoteRun)
		expected core.Money
	}{
		"raised limit":  {func(t *testing.T, f remoteFixture, _ remoteRun) { setCompanyLimit(t, f.Kit, 95) }, 100 * core.Cent},
		"lowered limit": {func(t *testing.T, f remoteFixture, _ remoteRun) { setCompanyLimit(t, f.Kit, 15) }, 20 * core.Cent},
		"cost outside the run": {func(t *testing.T, f remoteFixture, r remoteRun) {
			f.reportCost(t, budget.Subject{AgentID: r.req.Agent.ID})
		}, 20 * core.Cent},
		"the same cost reported for the run": {func(t *testing.T, f remoteFixture, r remoteRun) {
			f.reportCost(t, budget.Subject{AgentID: r.req.Agent.ID, RunID: r.req.RunID})
		}, 50 * core.Cent},
	} {
		t.Run(name, func(t *testing.T) {
			forEachRemoteFixture(t, func(t *testing.T, f remoteFixture) {
				setCompanyLimit(t, f.Kit, 45)
				run := f.startRun(agent.HeartbeatPatch{})
				c.change(t, f, run)
				holdCompanyLock(t, f.Kit)
				testenv.Equal(t, "spend", spendUntilKilled(run), c.expected)
			})
		})
	}
}

// reportCost records 30 cents for the model that remoteRun.report names.
func (f remoteFixture) reportCost(t *testing.T, subject budget.Subject) {
	draft := budget.Draft{CompanyID: f.Company.ID, Subject: subject, Provider: "p", Model: "m", Cost: 30 * core.Cent}
	testenv.Must(f.Budgets.Report(f.Ctx, draft))(t)
}

func TestNodesDivideALimitWhileTheCompanysLockIsHeld(t *testing.T) {
	for _, store := range testenv.Stores() {
		t.Run(store, func(t *testing.T) {
			t.Parallel()
			db := testenv.Open(t, store)
			first, second := newRemoteFixture(t, db, paperclip.Config{MaxRuns: 1}), newRemoteFixture(t, db, paperclip.Config{MaxRuns: 1})
			setCompanyLimit(t, first.Kit, 90)
			one := first.startRun(agent.HeartbeatPatch{})
			second.Company = first.Company
			other := second.startRun(agent.HeartbeatPatch{})
			testenv.Must(first.Runs.WaitQuiescent(first.Ctx))(t) // a scan, which finds the other node's run
			release := holdCompanyLock(t, first.Kit)
			testenv.Equal(t, "spend", spendUntilKilled(one, other), 100*core.Cent)
			release()
			first.waitForEnd(t, one)
			second.waitForEnd(t, other)
			testenv.Equal(t, "recorded spend", first.totalSpend(t), 100*core.Cent)
		})
	}
}

func TestUsageThatADeadNodeCouldNotStoreIsChargedBeforeTheRetry(t *testing.T) {
	forEachRemoteFixture(t, func(t *testing.T, f remoteFixture) {
		run := f.startRun(agent.HeartbeatPatch{})
		f.link.down.Store(true) // so the node ends without a commit, as if killed
		run.report()
		run.report()
		f.agents.obeyStops()
		f.Interrupt()
		f.link.down.Store(false)
		setCompanyLimit(t, f.Kit, 20)

		f.Restart()
		testenv.Equal(t, "usage of the lost run", f.waitForEnd(t, run).Usage.Spend, 20*core.Cent)
		f.Settle()
		testenv.Equal(t, "retries that started", len(f.agents.started), 0)
		f.Restart()
		f.Settle()
		testenv.Equal(t, "recorded spend", f.totalSpend(t), 20*core.Cent)
	})
}

func TestAReportAfterABudgetStopKillsAProcessThatIgnoresSignals(t *testing.T) {
	testenv.EachWith(t, withProcesses(), func(t *testing.T, kit *pt.Kit) {
		script := fmt.Sprintf(`trap '' TERM INT; for _ in 1 2 3 4 5 6; do echo '%s'; done; sleep 600`, reportLine)
		config := process.Config{Command: "sh", Args: []string{"-c", script}, GraceSec: 300}
		setCompanyLimit(t, kit, 50)
		worker := kit.HireDraft(agent.Draft{Name: "Worker", AdapterType: process.Type, AdapterConfig: adapter.JSON(config)}, nil)
		task := kit.Assign(worker, "Task")

		ctx, cancel := context.WithTimeout(kit.Ctx, 2*time.Minute) // shorter than the grace period
		defer cancel()
		run := testenv.Must(kit.Runs.Wait(ctx, kit.RunsOf(worker)[0].ID))(t)
		testenv.Equal(t, "error code", run.ErrorCode, heartbeat.BudgetExhausted)
		testenv.Equal(t, "signal", run.Signal, "SIGKILL")
		testenv.Equal(t, "recorded spend", run.Usage.Spend, 60*core.Cent)
		kit.WantStatus(task.ID, issue.InProgress)
	})
}
