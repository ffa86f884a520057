package heartbeat_test

import (
	"testing"
	"time"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/issue"
	pt "github.com/paperclip/paperclip/papercliptest"
)

func newHeartbeatDraft(h agent.HeartbeatPatch) agent.Draft {
	return agent.Draft{Name: "Worker", Runtime: agent.RuntimePatch{Heartbeat: h}}
}

// newIntervalDraft is beating with an interval timer.
func newIntervalDraft(d time.Duration, h agent.HeartbeatPatch) agent.Draft {
	h.Enabled, h.IntervalSec = new(true), new(int(d.Seconds()))
	return newHeartbeatDraft(h)
}

// assertTimerCounts checks the runs, failures and skips of each of an agent's timers.
func assertTimerCounts(t *testing.T, kit *pt.Kit, a agent.Agent, want ...[3]int) {
	t.Helper()
	timers := testenv.Must(kit.Runs.Timers(kit.Ctx, a.ID))(t)
	testenv.AssertSliceEqual(t, "runs, failures and skips", testenv.Map(timers, func(t heartbeat.Timer) [3]int { return [3]int{t.Runs, t.Failures, t.Skips} }), want...)
}

func TestIdleTimerStartsNothing(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		var seen spy
		worker := kit.HireDraft(newIntervalDraft(time.Minute, agent.HeartbeatPatch{}), seen.then(pt.Finish("")))
		kit.Create(issue.Draft{Title: "Blocked", AssigneeID: worker.ID, BlockedBy: []core.IssueID{kit.Create(issue.Draft{Title: "Blocker"}).ID}})
		kit.Advance(100 * time.Minute)
		seen.assertRequestCount(t, kit, 0)
		assertTimerCounts(t, kit, worker, [3]int{0, 0, 100})
		kit.Assign(worker, "Task")
		testenv.AssertSliceEqual(t, "runs", issueTitles(seen.assertRequestCount(t, kit, 1)), "Task")
	})
}

func TestAgentThatLooksForWork(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		var seen spy
		worker := kit.HireDraft(newIntervalDraft(time.Minute, agent.HeartbeatPatch{LookForWork: new(true)}), seen.then())
		kit.Advance(time.Minute)
		testenv.AssertContains(t, seen.assertRequestCount(t, kit, 1)[0].Prompt, "nothing is assigned")
		kit.Create(issue.Draft{Title: "Blocked", AssigneeID: worker.ID, BlockedBy: []core.IssueID{kit.Create(issue.Draft{Title: "Blocker"}).ID}})
		kit.Advance(time.Minute)
		testenv.AssertContains(t, seen.assertRequestCount(t, kit, 1)[0].Prompt, "nothing is assigned")
		kit.Script(worker.ID, pt.Hang())
		kit.Advance(3 * time.Minute)
		assertTimerCounts(t, kit, worker, [3]int{3, 0, 2})
	})
}

func TestTimersWithPayloads(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		var seen spy
		noon := agent.Schedule{Name: "noon", Cron: "30 12 * * *", Timezone: "Europe/Paris", Payload: []byte(`{"do":"lunch"}`)}
		worker := kit.HireDraft(newIntervalDraft(2*time.Hour, agent.HeartbeatPatch{Payload: []byte(`{"do":"sweep"}`), Schedules: &[]agent.Schedule{noon}}),
			seen.then(pt.InOrder(nil, pt.Fail(adapter.Passing, "broke"), nil)))
		kit.Advance(3 * time.Hour)
		testenv.AssertSliceEqual(t, "payloads", testenv.Map(seen.assertRequestCount(t, kit, 3), func(r adapter.Request) string { return string(r.Wake.Causes[0].Payload) }),
			`{"do":"sweep"}`, `{"do":"lunch"}`, `{"do":"lunch"}`)
		testenv.Must(kit.Agents.Pause(kit.Ctx, worker.ID))(t)
		kit.Advance(time.Hour)
		testenv.Must(kit.Agents.Resume(kit.Ctx, worker.ID))(t)
		seen.assertRequestCount(t, kit, 0)
		assertTimerCounts(t, kit, worker, [3]int{1, 0, 1}, [3]int{1, 1, 0})

		edit := func(h agent.HeartbeatPatch) error {
			_, err := kit.Agents.Update(kit.Ctx, worker.ID, agent.Patch{Runtime: agent.RuntimePatch{Heartbeat: h}})
			return err
		}
		noon.Cron = "soon"
		testenv.AssertContains(t, testenv.AssertErrorIs(0, edit(agent.HeartbeatPatch{Schedules: &[]agent.Schedule{noon}}))(t, core.ErrRule), "schedules.0.cronExpression")
		noon.Cron = "0 15 * * *"
		testenv.Check(t, edit(agent.HeartbeatPatch{Enabled: new(false), Schedules: &[]agent.Schedule{noon}}))
		kit.Advance(3 * time.Hour)
		assertTimerCounts(t, kit, worker, [3]int{2, 1, 0})
		timer := testenv.Must(kit.Runs.Timers(kit.Ctx, worker.ID))(t)[0]
		testenv.AssertSliceEqual(t, "last and next", []string{timer.LastRunAt.Format(time.DateTime), timer.NextRunAt.Format(time.DateTime)}, "2030-01-07 14:00:00", "2030-01-08 14:00:00")
		testenv.Must(kit.Agents.Terminate(kit.Ctx, worker.ID))(t)
		assertTimerCounts(t, kit, worker)
	})
}

func TestTimerTakesUpTheMostUrgentIssue(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		var seen spy
		worker := kit.HireDraft(newIntervalDraft(time.Hour, agent.HeartbeatPatch{WakeOnDemand: new(false)}), seen.then(pt.Finish("")))
		for _, p := range []issue.Priority{issue.Low, issue.High} {
			kit.Create(issue.Draft{Title: p.String(), Priority: p, AssigneeID: worker.ID})
		}
		seen.assertRequestCount(t, kit, 0)
		kit.Advance(3 * time.Hour)
		testenv.AssertSliceEqual(t, "order", issueTitles(seen.assertRequestCount(t, kit, 2)), "high", "low")
		assertTimerCounts(t, kit, worker, [3]int{2, 0, 1})
	})
}

func TestClockJumpsEightHoursMidRun(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		worker := kit.Hire("Worker", pt.InOrder(pt.Hang(), pt.Finish("")))
		ticker := kit.HireDraft(newIntervalDraft(time.Minute, agent.HeartbeatPatch{
			Payload: []byte(`{"n":1}`), Schedules: &[]agent.Schedule{{Name: "often", Cron: "*/5 * * * *", Payload: []byte(`{"n":2}`)}},
		}), nil)
		is := kit.Assign(worker, "Task")
		kit.Settle()
		kit.Clock.Advance(8 * time.Hour)
		kit.Advance(30 * time.Second)
		testenv.AssertSliceEqual(t, "runs", runStatuses(kit.RunsOf(worker)), heartbeat.TimedOut, heartbeat.Succeeded)
		kit.WantStatus(is.ID, issue.Done)
		assertTimerCounts(t, kit, ticker, [3]int{1, 0, 0}, [3]int{1, 0, 0})
		testenv.AssertSliceEqual(t, "the timers' runs", runStatuses(kit.RunsOf(ticker)), heartbeat.Succeeded)
	})
}

func TestWatches(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		var seen spy
		project := testenv.Must(kit.Projects.Create(kit.Ctx, company.ProjectDraft{CompanyID: kit.Company.ID, Name: "Site"}))(t)
		watcher := kit.HireDraft(newHeartbeatDraft(agent.HeartbeatPatch{WakeOnDemand: new(false), WakeOn: &[]agent.Watch{
			{Event: agent.IssueUnassigned, MinPriority: "high"}, {Event: agent.IssueBlocked, ProjectID: project.ID},
		}}), seen.then())
		owner, _ := testenv.Poller(kit, agent.Draft{Name: "Owner"})
		rising := kit.Create(issue.Draft{Title: "Rising"})
		owned := kit.Create(issue.Draft{Title: "Owned", Priority: issue.High, AssigneeID: owner.ID, ProjectID: project.ID})
		kit.Create(issue.Draft{Title: "Elsewhere", Status: issue.Blocked, AssigneeID: owner.ID})
		testenv.Must(kit.Issues.Create(testenv.As(watcher), issue.Draft{CompanyID: watcher.CompanyID, Title: "Its own", Priority: issue.High}))(t)
		seen.assertRequestCount(t, kit, 0)
		woken := func(title string, why agent.Event) {
			t.Helper()
			w := seen.assertRequestCount(t, kit, 1)[0].Wake
			testenv.AssertSliceEqual(t, "wake", []any{w.Issue.Title, w.Reason, w.Triage, w.CheckedOut}, []any{title, string(why), true, false}...)
		}
		kit.Create(issue.Draft{Title: "New", Priority: issue.Critical})
		woken("New", agent.IssueUnassigned)
		patchIssue(t, kit, rising.ID, issue.Patch{Priority: issue.High})
		woken("Rising", agent.IssueUnassigned)
		patchIssue(t, kit, rising.ID, issue.Patch{Priority: issue.Critical})
		patchIssue(t, kit, owned.ID, issue.Patch{Status: issue.Blocked})
		woken("Owned", agent.IssueBlocked)
		testenv.Must(kit.Issues.Release(kit.Ctx, owned.ID))(t)
		woken("Owned", agent.IssueUnassigned)

		kit.Interrupt()
		patchIssue(t, kit, kit.Create(issue.Draft{Title: "Taken meanwhile", Priority: issue.High}).ID, issue.Patch{AssigneeID: &owner.ID})
		kit.Restart()
		seen.assertRequestCount(t, kit, 0)
	})
}

func TestMonitor(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		var seen spy
		var refusal error
		worker := kit.Hire("Worker", seen.then(func(turn *pt.Turn) error {
			m := issue.Monitor{NextCheckAt: kit.Clock.Now().Add(time.Hour), Notes: "Is the build green?", MaxAttempts: 1 + turn.N}
			refusal = pt.Update(issue.Patch{Status: issue.Blocked, Monitor: &m})(turn)
			if refusal != nil {
				return pt.Finish("")(turn)
			}
			return nil
		}))
		is := kit.Assign(worker, "Task")
		kit.Advance(time.Hour - time.Second)
		seen.assertRequestCount(t, kit, 1)
		kit.Restart()
		kit.Advance(time.Second)
		testenv.AssertContains(t, seen.assertRequestCount(t, kit, 1)[0].Prompt, heartbeat.ReasonMonitor, "check 1 of at most 2", "Is the build green?", "checked out to this run")
		testenv.Must(kit.Issues.CheckNow(kit.Ctx, is.ID))(t)
		kit.Advance(3 * time.Hour)
		seen.assertRequestCount(t, kit, 1)
		testenv.AssertContains(t, testenv.AssertErrorIs(0, refusal)(t, core.ErrRule), "used up")
		testenv.AssertErrorIs(kit.Issues.CheckNow(kit.Ctx, is.ID))(t, core.ErrConflict)
	})
}

func TestMonitorBounds(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		worker, asWorker := testenv.Poller(kit, agent.Draft{Name: "Worker"})
		start, is := kit.Clock.Now(), kit.Assign(worker, "Task")
		set := func(next, timeout time.Duration) issue.Patch {
			return issue.Patch{Monitor: &issue.Monitor{NextCheckAt: start.Add(next * time.Hour), TimeoutAt: start.Add(timeout * time.Hour)}}
		}
		testenv.AssertErrorIs(kit.Issues.Update(kit.Ctx, kit.Create(issue.Draft{Title: "Nobody's"}).ID, set(1, 2)))(t, core.ErrRule)
		patchIssue(t, kit, is.ID, set(1, 2))
		testenv.Must(kit.Issues.Update(asWorker, is.ID, issue.Patch{Monitor: &issue.Monitor{}}))(t)
		testenv.AssertErrorIs(kit.Issues.Update(asWorker, is.ID, set(3, 9)))(t, core.ErrRule)
		kit.Advance(3 * time.Hour)
		testenv.AssertErrorIs(kit.Issues.Update(asWorker, is.ID, set(1, 9)))(t, core.ErrRule) // a time in the past would fire now
		testenv.Must(kit.Issues.Update(asWorker, is.ID, issue.Patch{Status: issue.Backlog}))(t)
		testenv.Must(kit.Issues.Update(asWorker, is.ID, issue.Patch{Status: issue.Todo}))(t)
		testenv.AssertErrorIs(kit.Issues.Update(asWorker, is.ID, set(4, 9)))(t, core.ErrRule)

		other, _ := testenv.Poller(kit, agent.Draft{Name: "Other"})
		for _, removal := range []issue.Patch{{AssigneeID: &other.ID}, {Status: issue.Backlog}, {Status: issue.Done}} {
			patchIssue(t, kit, is.ID, issue.Patch{Status: issue.Todo, Monitor: set(4, 9).Monitor})
			patchIssue(t, kit, is.ID, removal)
			testenv.Equal(t, "monitored", kit.Issue(is.ID).Monitored(), false)
		}
		kit.Advance(3 * time.Hour)
		testenv.Equal(t, "runs", len(kit.RunsOf(agent.Agent{})), 0)
	})
}

// Firings that are sure to be skipped are not stored one by one. Nobody must be able to tell.
func TestAnIdleTimerKeepsItsTimesAndCounts(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		var seen spy
		began := kit.Clock.Now()
		tens := agent.Schedule{Name: "tens", Cron: "*/10 * * * *"}
		worker := kit.HireDraft(newIntervalDraft(7*time.Minute, agent.HeartbeatPatch{WakeOnDemand: new(false), Schedules: &[]agent.Schedule{tens}}), seen.then(pt.Finish("")))
		wantNext := func(minutes int) {
			t.Helper()
			want := began.Add(time.Duration(minutes) * time.Minute)
			testenv.Equal(t, "the next firing", testenv.Must(kit.Runs.Timers(kit.Ctx, worker.ID))(t)[0].NextRunAt, want)
		}
		for minutes := 13; minutes <= 130; minutes += 13 {
			kit.Advance(13 * time.Minute)
			assertTimerCounts(t, kit, worker, [3]int{0, 0, minutes / 7}, [3]int{0, 0, minutes / 10})
			wantNext(minutes/7*7 + 7)
		}

		parked := kit.Create(issue.Draft{Title: "Parked", AssigneeID: worker.ID, Status: issue.Backlog})
		kit.Advance(time.Minute)
		patchIssue(t, kit, parked.ID, issue.Patch{Status: issue.Todo})
		kit.Advance(time.Minute)
		seen.assertRequestCount(t, kit, 0)
		kit.Advance(time.Minute)
		testenv.AssertSliceEqual(t, "runs at minute 133", issueTitles(seen.assertRequestCount(t, kit, 1)), "Parked")

		kit.Advance(15 * time.Minute)
		kit.Script(worker.ID, nil)
		look := agent.HeartbeatPatch{LookForWork: new(true)}
		testenv.Must(kit.Agents.Update(kit.Ctx, worker.ID, agent.Patch{Runtime: agent.RuntimePatch{Heartbeat: look}}))(t)
		kit.Advance(2 * time.Minute)
		assertTimerCounts(t, kit, worker, [3]int{1, 0, 20}, [3]int{1, 0, 14})
		wantNext(154)
	})
}
