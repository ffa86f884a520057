package heartbeat_test

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/budget"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/company/approval"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/issue"
	pt "github.com/paperclip/paperclip/papercliptest"
)

func TestDailyDigest(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		c := kit.Company.ID
		digests := func(want int) (d heartbeat.Digest) {
			t.Helper()
			kit.Settle()
			kit.Restart()
			kit.Advance(24 * time.Hour)
			all := listAuditEvents(t, kit, c, "company.digest")
			testenv.Equal(t, "digests", len(all), want)
			if want > 0 {
				testenv.Check(t, json.Unmarshal(all[0].Details, &d))
			}
			return d
		}
		named := func(refs []issue.Ref) []string { return testenv.Map(refs, func(r issue.Ref) string { return r.Title }) }
		testenv.AssertErrorIs(kit.Companies.Update(kit.Ctx, c, company.Patch{Timezone: new("Mars/Olympus")}))(t, core.ErrRule)
		testenv.Must(kit.Companies.Update(kit.Ctx, c, company.Patch{DigestTime: new("18:30"), Timezone: new("Europe/Paris")}))(t)
		digests(0)

		kit.Assign(kit.Hire("Able", pt.Steps(pt.Spend(7*core.Cent), pt.Finish(""))), "Finished")
		kit.Assign(kit.Hire("Unable", pt.Fail(adapter.Login, "bad key")), "Escalated")
		kit.Create(issue.Draft{Title: "Blocked", Status: issue.Blocked})
		person, _ := testenv.Member(t, kit, "ann", company.Owner)
		yours := kit.Create(issue.Draft{Title: "Yours", AssigneeUserID: person})
		asked := testenv.Must(kit.Approvals.Request(kit.Ctx, approval.Draft{CompanyID: c, Type: approval.General, Issues: []core.IssueID{yours.ID}}))(t)
		d := digests(1)
		testenv.Equal(t, "time", d.To.Format(time.DateTime), "2030-01-08 17:30:00")
		testenv.AssertSliceEqual(t, "finished", named(d.Finished), "Finished")
		testenv.AssertSliceEqual(t, "stuck", named(d.Stuck), "Escalated", "Blocked")
		testenv.AssertSliceEqual(t, "yours", named(d.Yours), "Escalated", "Yours", "Blocked")
		testenv.AssertSliceEqual(t, "approvals", testenv.Map(d.Approvals, func(a heartbeat.PendingRequest) string { return a.ID + a.IssueID.String() }), asked.ID.String()+yours.ID.String())
		testenv.Equal(t, "spent", d.Spent.Spend, 7*core.Cent)

		d = digests(2)
		testenv.AssertSliceEqual(t, "finished, stuck and spent a day later", []int{len(d.Finished), len(d.Stuck), int(d.Spent.Spend)}, 0, 2, 0)
		testenv.AssertSliceEqual(t, "finished, on request", named(testenv.Must(kit.Runs.Digest(kit.Ctx, c, kit.Company.CreatedAt))(t).Finished), "Finished")
	})
}

func TestPruningKeepsTheBooks(t *testing.T) {
	const day = 24 * time.Hour
	testenv.EachWith(t, paperclip.Config{Retention: 3 * day}, func(t *testing.T, kit *pt.Kit) {
		c := kit.Company.ID
		worker := kit.Hire("Worker", pt.Steps(writeOutput(adapter.Stdout, "output"), pt.Spend(core.Cent), func(turn *pt.Turn) error {
			turn.Report.ToolCall(adapter.ToolCall{Name: "grep"})
			return nil
		}))
		const old = 51 // more than are pruned at once
		for range old {
			runAlone(t, kit, worker)
		}
		kit.Advance(2 * day)
		runAlone(t, kit, worker)
		entries := func() int {
			return len(testenv.Must(kit.Activity.List(kit.Ctx, core.EventQuery{CompanyID: c, AgentID: worker.ID, Limit: core.MaxPage}))(t))
		}
		before := entries()
		kit.Advance(2 * day)
		runs := kit.RunsOf(worker)
		testenv.Equal(t, "runs", len(runs), old+1)
		for i, r := range runs {
			events := testenv.Must(kit.Runs.Events(kit.Ctx, heartbeat.EventQuery{RunID: r.ID}))(t)
			kept := i == old // any run shows its start and its end as events
			testenv.AssertSliceEqual(t, "log, events and mark", []bool{readLog(t, kit, r.ID, adapter.Stdout) == "output", len(events) > 2, r.PrunedAt.IsZero()}, kept, kept, kept)
			testenv.Equal(t, "the run's cost", r.Usage.Spend, core.Cent)
		}
		testenv.Equal(t, "spent", testenv.Must(kit.Budgets.Spent(kit.Ctx, budget.Query{CompanyID: c}))(t).Spend, (old+1)*core.Cent)
		testenv.Equal(t, "audit entries", entries(), before)
	})
}
