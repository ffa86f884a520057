package heartbeat_test

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/issue"
	pt "github.com/paperclip/paperclip/papercliptest"
)

func outOfQuota(after time.Duration, at time.Time) pt.Script {
	return func(*pt.Turn) error {
		return &adapter.Failure{Kind: adapter.Quota, Message: "used up", RetryAfter: after, RetryAt: at}
	}
}

func onAccount(name string, d agent.Draft) agent.Draft {
	d.Name, d.Runtime.Provider = "Worker", &name
	return d
}

// startTimes returns how long after a time each run of an agent, or of all, started.
func startTimes(kit *pt.Kit, a agent.Agent, since time.Time) (after []time.Duration) {
	for _, r := range kit.RunsOf(a) {
		if !r.StartedAt.IsZero() {
			after = append(after, r.StartedAt.Sub(since))
		}
	}
	slices.Sort(after)
	return after
}

// maxConcurrency returns how many of some runs were ever live together.
func maxConcurrency(runs []heartbeat.Run) (most int) {
	for _, r := range runs {
		most = max(most, len(slices.DeleteFunc(slices.Clone(runs), func(other heartbeat.Run) bool {
			return other.StartedAt.After(r.StartedAt) || !other.FinishedAt.After(r.StartedAt)
		})))
	}
	return most
}

func TestQuotaHoldsTheWholeAccount(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		start := kit.Clock.Now()
		retries := kit.HireDraft(onAccount("shared", agent.Draft{}), pt.InOrder(outOfQuota(time.Hour, time.Time{}), pt.Finish("")))
		asked := kit.HireDraft(onAccount("shared", agent.Draft{}), pt.Finish(""))
		kit.HireDraft(onAccount("shared", newIntervalDraft(50*time.Minute, agent.HeartbeatPatch{Payload: []byte(`{"n":1}`)})), nil)
		first := kit.Assign(retries, "Task")
		kit.Settle()
		second := kit.Assign(asked, "Task")
		kit.Comment(first.ID, "Try again.")
		kit.Comment(second.ID, "Hurry.")
		kit.Assign(kit.Hire("Elsewhere", pt.Finish("")), "Task")
		kit.Advance(time.Minute)
		kit.Restart()
		kit.Advance(70 * time.Minute)
		testenv.AssertSliceEqual(t, "starts", startTimes(kit, agent.Agent{}, start), 0, 0, time.Hour, time.Hour+30*time.Second, time.Hour+52500*time.Millisecond)
		kit.WantStatus(first.ID, issue.Done)
		kit.WantStatus(second.ID, issue.Done)
	})
}

func TestRetriesWaitForTheirDelays(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		const m = time.Minute
		start, none := kit.Clock.Now(), outOfQuota(0, time.Time{})
		want := map[*agent.Agent][]time.Duration{
			new(kit.Hire("Seconds", pt.InOrder(outOfQuota(90*time.Second, time.Time{}), pt.Finish("")))): {0, 90 * time.Second},
			new(kit.Hire("Date", pt.InOrder(outOfQuota(0, start.Add(time.Hour)), pt.Finish("")))):        {0, time.Hour},
			new(kit.Hire("Past", pt.InOrder(outOfQuota(0, start.Add(-time.Hour)), pt.Finish("")))):       {0, m},
			new(kit.Hire("Missing", none)): {0, m, 3 * m, 7 * m, 15 * m, 31 * m},
		}
		for a := range want {
			kit.Assign(*a, "Task")
		}
		kit.Advance(24 * time.Hour)
		for a, starts := range want {
			testenv.AssertSliceEqual(t, a.Name, startTimes(kit, *a, start), starts...)
		}
	})
}

func TestAFallbackRunsWhileTheProviderIsHeld(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		var seen spy
		worker := kit.HireDraft(agent.Draft{Name: "Worker", AdapterConfig: []byte(`{"model":"big"}`), Fallback: &agent.Fallback{AdapterConfig: []byte(`{"model":"small"}`)}},
			seen.then(pt.InOrder(pt.Steps(saveState(`"big-1"`), outOfQuota(time.Hour, time.Time{})), pt.Steps(saveState(`"small-1"`), pt.Finish("")), nil)))
		is := kit.Assign(worker, "Task")
		kit.Settle()
		kit.WantStatus(is.ID, issue.Done)
		for _, wait := range []time.Duration{time.Minute, time.Hour} {
			kit.Advance(wait)
			kit.Comment(is.ID, "@Worker, one question.")
		}
		testenv.AssertSliceEqual(t, "models and resume states", testenv.Map(seen.assertRequestCount(t, kit, 4), func(r adapter.Request) string { return string(r.Config) + string(r.Resume) }),
			`{"model":"big"}`, `{"model":"small"}`, `{"model":"small"}"small-1"`, `{"model":"big"}`)
		testenv.AssertSliceEqual(t, "on the fallback", testenv.Map(kit.RunsOf(worker), func(r heartbeat.Run) bool { return r.Fallback }), false, true, true, false)
		testenv.AssertErrorIs(kit.Agents.Update(kit.Ctx, worker.ID, agent.Patch{Fallback: &agent.Fallback{AdapterType: "unknown"}}))(t, core.ErrRule)
	})
}

func TestFallbackThatIsOutOfQuotaToo(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		start := kit.Clock.Now()
		worker := kit.HireDraft(agent.Draft{Name: "Worker", Fallback: &agent.Fallback{Provider: "spare"}},
			pt.InOrder(outOfQuota(time.Hour, time.Time{}), outOfQuota(2*time.Hour, time.Time{}), pt.Finish("")))
		kit.Assign(worker, "Task")
		kit.Advance(3 * time.Hour)
		testenv.AssertSliceEqual(t, "starts", startTimes(kit, worker, start), 0, 0, time.Hour)
		own := worker.ID.String()
		testenv.AssertSliceEqual(t, "accounts", testenv.Map(kit.RunsOf(worker), func(r heartbeat.Run) string { return r.Provider }), own, "spare", own)
	})
}

func TestBoardReleasesAQuotaHold(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		worker := kit.HireDraft(onAccount("shared", agent.Draft{}), pt.InOrder(outOfQuota(time.Hour, time.Time{}), pt.Finish("")))
		is := kit.Assign(worker, "Task")
		kit.Settle()
		testenv.Equal(t, "held for", testenv.Must(kit.Runs.Providers(kit.Ctx, heartbeat.PoolQuery{CompanyID: is.CompanyID}))(t)[0].HeldUntil.Sub(kit.Clock.Now()), time.Hour)
		release := heartbeat.ProviderPatch{Name: "shared", Release: true}
		testenv.AssertErrorIs(kit.Runs.SetProvider(testenv.As(worker), is.CompanyID, release))(t, core.ErrForbidden)
		testenv.Must(kit.Runs.SetProvider(kit.Ctx, is.CompanyID, release))(t)
		kit.Settle()
		kit.WantStatus(is.ID, issue.Done)
	})
}

func TestConcurrencyLimitsHold(t *testing.T) {
	for name, config := range map[string]paperclip.Config{"node": {MaxRuns: 3}, "company": {}} {
		t.Run(name, func(t *testing.T) {
			testenv.EachWith(t, config, func(t *testing.T, kit *pt.Kit) {
				c := kit.Company.ID
				testenv.Must(kit.Companies.Update(kit.Ctx, c, company.Patch{MaxRuns: new(3 - config.MaxRuns)}))(t)
				testenv.Must(kit.Runs.SetProvider(kit.Ctx, c, heartbeat.ProviderPatch{Name: "0", MaxRuns: new(1)}))(t)
				kit.Interrupt()
				for i := range 20 {
					kit.Assign(kit.HireDraft(onAccount(fmt.Sprint(i%3), agent.Draft{}), pt.Steps(pt.Sleep(time.Second), pt.Finish(""))), "Task")
				}
				kit.Restart()
				kit.Advance(20 * time.Second)
				testenv.Equal(t, "issues done", testenv.Must(kit.Issues.Counts(kit.Ctx, c))(t)[issue.Done], 20)
				runs := kit.RunsOf(agent.Agent{})
				testenv.Equal(t, "most at once", maxConcurrency(runs), 3)
				testenv.Equal(t, "most on the account", maxConcurrency(slices.DeleteFunc(runs, func(r heartbeat.Run) bool { return r.Provider != "0" })), 1)
			})
		})
	}
}

func TestBacklogDoesNotHoldUpAnotherCompany(t *testing.T) {
	testenv.EachWith(t, paperclip.Config{MaxRuns: 1}, func(t *testing.T, kit *pt.Kit) {
		script := pt.Steps(pt.Sleep(time.Second), pt.Finish(""))
		busy := kit.Hire("Busy", script)
		testenv.Check(t, kit.InTx(kit.Ctx, busy.CompanyID, func(ctx context.Context) (err error) {
			for i := 0; i < 1000 && err == nil; i++ {
				_, err = kit.Issues.Create(ctx, issue.Draft{CompanyID: busy.CompanyID, Title: "Backlog", AssigneeID: busy.ID})
			}
			return err
		}))
		kit.Settle()
		is := kit.Assign(kit.HireDraft(agent.Draft{CompanyID: testenv.Company(t, kit, "Small").ID, Name: "Small"}, script), "Only one")
		kit.Advance(3 * time.Second)
		kit.WantStatus(is.ID, issue.Done)
	})
}
