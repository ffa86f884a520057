package heartbeat_test

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/issue"
	pt "github.com/paperclip/paperclip/papercliptest"
)

func issueTitles(requests []adapter.Request) []string {
	return testenv.Map(requests, func(r adapter.Request) string { return r.Wake.Issue.Title })
}

func TestUrgentWorkGoesFirst(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		var seen spy
		worker := kit.Hire("Worker", seen.then(pt.Finish("")))
		kit.Interrupt()
		var last issue.Issue
		for i, p := range []issue.Priority{issue.Low, issue.Medium, issue.Critical, issue.Medium, issue.Low} {
			last = kit.Create(issue.Draft{Title: fmt.Sprint(i), Priority: p, AssigneeID: worker.ID})
		}
		patchIssue(t, kit, last.ID, issue.Patch{Priority: issue.High})
		kit.Restart()
		testenv.AssertSliceEqual(t, "order", issueTitles(seen.assertRequestCount(t, kit, 5)), "2", "4", "1", "3", "0")
	})
}

func TestConcurrencyLimits(t *testing.T) {
	testenv.EachWith(t, paperclip.Config{MaxRuns: 4}, func(t *testing.T, kit *pt.Kit) {
		var seen spy
		script := seen.then(pt.Sleep(time.Minute), pt.Finish(""))
		single := kit.Hire("Single", script)
		double := kit.HireDraft(agent.Draft{Name: "Double", Runtime: agent.RuntimePatch{Heartbeat: agent.HeartbeatPatch{MaxConcurrentRuns: new(2)}}}, script)
		for range 3 {
			kit.Assign(single, "Task")
			kit.Assign(double, "Task")
		}
		seen.assertRequestCount(t, kit, 3)
		testenv.AssertSliceEqual(t, "runs", runStatuses(kit.RunsOf(double)), heartbeat.Running, heartbeat.Running, heartbeat.Queued)
		for range 4 {
			kit.Assign(kit.Hire("Extra", script), "Task")
		}
		seen.assertRequestCount(t, kit, 1)
		kit.Advance(time.Minute)
		seen.assertRequestCount(t, kit, 4)
		kit.Advance(3 * time.Minute)
		testenv.Equal(t, "issues done", testenv.Must(kit.Issues.Counts(kit.Ctx, kit.Company.ID))(t)[issue.Done], 10)
	})
}

func TestCompaniesTakeTurns(t *testing.T) {
	testenv.EachWith(t, paperclip.Config{MaxRuns: 1}, func(t *testing.T, kit *pt.Kit) {
		var seen spy
		gate := pt.NewGate()
		script := seen.then(gate.Wait, pt.Finish(""))
		busy := kit.Hire("Busy", script)
		for range 12 {
			kit.Assign(busy, "Backlog")
		}
		seen.assertRequestCount(t, kit, 1)
		kit.Assign(kit.HireDraft(agent.Draft{CompanyID: testenv.Company(t, kit, "Small").ID, Name: "Small"}, script), "Only one")
		kit.Settle()
		gate.Open()
		if place := slices.Index(issueTitles(seen.assertRequestCount(t, kit, 12)), "Only one"); place > 1 {
			t.Errorf("the small company waited for %d runs", place)
		}
	})
}

func TestLongLineOfRunsThatCannotStartHoldsNothingUp(t *testing.T) {
	kit := pt.New(t, &paperclip.Config{MaxRuns: 1})
	worker := kit.Hire("Worker", pt.Finish(""))
	kit.Interrupt()
	blocker := kit.Create(issue.Draft{Title: "Blocker", Status: issue.Done})
	for range 30 {
		kit.Create(issue.Draft{Title: "Due, then blocked", AssigneeID: worker.ID, BlockedBy: []core.IssueID{blocker.ID}})
	}
	patchIssue(t, kit, blocker.ID, issue.Patch{Reopen: true})
	free := kit.Assign(worker, "Free")
	kit.Restart()
	kit.Settle()
	kit.WantStatus(free.ID, issue.Done)
	patchIssue(t, kit, blocker.ID, issue.Patch{Status: issue.Done})
	kit.Settle()
	testenv.Equal(t, "issues done", testenv.Must(kit.Issues.Counts(kit.Ctx, kit.Company.ID))(t)[issue.Done], 32)
}

func TestRetriesBackOff(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		var seen spy
		fail := pt.Fail(adapter.Passing, "overloaded")
		worker := kit.Hire("Worker", seen.then(pt.InOrder(fail, func(*pt.Turn) error { panic("oops") }, fail, pt.Finish(""))))
		is := kit.Assign(worker, "Task")
		seen.assertRequestCount(t, kit, 1)
		testenv.Equal(t, "the agent's error", testenv.Must(kit.Agents.Get(kit.Ctx, worker.ID))(t).ErrorReason, "overloaded")
		for _, delay := range []time.Duration{5 * time.Second, 30 * time.Second, 5 * time.Minute} {
			kit.Restart()
			kit.Advance(delay - time.Millisecond)
			seen.assertRequestCount(t, kit, 0)
			kit.Advance(time.Millisecond)
			testenv.AssertSliceEqual(t, "reasons", wakeReasons(seen.assertRequestCount(t, kit, 1)[0].Wake), heartbeat.ReasonAssigned, heartbeat.ReasonRetry)
		}
		kit.WantStatus(is.ID, issue.Done)
		runs := kit.RunsOf(worker)
		testenv.AssertContains(t, runs[1].Error, "oops")
		testenv.Equal(t, "retry of", runs[3].RetryOf, runs[2].ID)
		today := testenv.Must(kit.Dashboard(kit.Ctx, kit.Company.ID))(t).Days[13]
		testenv.AssertSliceEqual(t, "the day's counts", []int{today.Total, today.Failed, today.Recovered}, 4, 3, 1)
	})
}

func TestTimeouts(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		config := adapter.JSON(adapter.Common{TimeoutSec: 600, IdleTimeoutSec: 60})
		chatter := pt.Steps(slices.Repeat([]pt.Script{pt.Sleep(50 * time.Second), writeOutput(adapter.Stdout, ".")}, 20)...)
		for _, c := range []struct {
			config json.RawMessage
			script pt.Script
			code   heartbeat.Code
			after  time.Duration
		}{
			{nil, pt.Hang(), heartbeat.Timeout, time.Hour},
			{config, pt.Hang(), heartbeat.IdleTimeout, time.Minute},
			{config, chatter, heartbeat.Timeout, 10 * time.Minute},
		} {
			worker := kit.HireDraft(agent.Draft{Name: "Worker", AdapterConfig: c.config}, pt.InOrder(c.script, pt.Finish("")))
			is := kit.Assign(worker, "Task")
			kit.Advance(c.after + time.Minute)
			run := kit.RunsOf(worker)[0]
			testenv.Equal(t, "end", fmt.Sprint(run.Status, run.ErrorCode, run.FinishedAt.Sub(run.StartedAt)), fmt.Sprint(heartbeat.TimedOut, c.code, c.after))
			kit.WantStatus(is.ID, issue.Done)
		}
	})
}

func TestCancelledRunStaysCancelled(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		var late error
		worker := kit.Hire("Worker", pt.InOrder(func(turn *pt.Turn) error {
			err := pt.Hang()(turn)
			_, late = turn.Engine.Issues.Update(context.WithoutCancel(turn), turn.IssueID(), issue.Patch{Status: issue.Done})
			return err
		}, pt.Finish("")))
		is := kit.Assign(worker, "Live")
		kit.Assign(worker, "Queued")
		kit.Settle()
		for _, r := range slices.Backward(kit.RunsOf(worker)) {
			testenv.Equal(t, "code", testenv.Must(kit.Runs.Cancel(kit.Ctx, r.ID))(t).ErrorCode, heartbeat.CancelledByPerson)
		}
		testenv.AssertErrorIs(0, late)(t, core.ErrUnauthenticated)
		kit.Advance(time.Hour)
		testenv.AssertSliceEqual(t, "runs", runStatuses(kit.RunsOf(worker)), heartbeat.Cancelled, heartbeat.Cancelled)
		kit.Comment(is.ID, "Go on.")
		kit.Settle()
		kit.WantStatus(is.ID, issue.Done)
	})
}
