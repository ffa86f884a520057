package budget_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/budget"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/issue"
	pt "github.com/paperclip/paperclip/papercliptest"
)

func TestBillReplacesEstimate(t *testing.T) {
	forEachStore(t, func(t *testing.T, b budgetFixture) {
		tokens := core.Tokens{Input: 100_000}
		for _, bill := range []core.Money{12 * cent, 45 * cent} { // the estimate is 30
			run := b.runScripts(useTokens("claude-sonnet-4-6", tokens), pt.Use(adapter.Usage{Model: "claude-sonnet-4-6", Tokens: tokens, Cost: &bill, Span: adapter.RunTotal}))
			testenv.Equal(t, "the run's usage", run.Usage, budget.Amounts{Tokens: tokens, Spend: bill})
		}
		b.assertSpent(57 * cent)
	})
}

func TestReportCountsOnceBesideMeteredUsage(t *testing.T) {
	says := func(cost core.Money) pt.Script { return reportDraft(budget.Draft{Cost: cost}) }
	as := func(model string) pt.Script {
		return reportDraft(budget.Draft{Provider: "test", Model: model, Cost: 60 * cent})
	}
	dated := pt.Use(adapter.Usage{Model: "scripted-20300101", Cost: new(60 * cent)})
	forEachStore(t, func(t *testing.T, b budgetFixture) {
		for name, tt := range map[string]struct {
			first, then pt.Script
			want        core.Money
		}{
			"metered first":              {pt.Spend(60 * cent), says(60 * cent), 60 * cent},
			"reported first":             {says(60 * cent), pt.Spend(60 * cent), 60 * cent},
			"reported less":              {pt.Spend(60 * cent), says(cent), 60 * cent},
			"reported more":              {pt.Spend(60 * cent), says(75 * cent), 75 * cent},
			"another model":              {pt.Spend(10 * cent), as("images"), 70 * cent},
			"another spelling":           {dated, as("test/Scripted"), 60 * cent},
			"another spelling, reported": {as("test/Scripted"), dated, 60 * cent},
		} {
			a := b.HireDraft(agent.Draft{Name: name, MonthlyBudget: 100 * cent}, finishAfter(tt.first, tt.then))
			b.Assign(a, "Work")
			b.Settle()
			testenv.Equal(t, name+": incidents", len(b.listIncidents()), 0) // nothing counts twice even for a moment
			testenv.Equal(t, name, b.assertRunStatuses(a, heartbeat.Succeeded)[0].Usage.Spend, tt.want)
		}
	})
}

func TestBackdatedReportDoesNotRefundTheMonth(t *testing.T) {
	forEachStore(t, func(_ *testing.T, b budgetFixture) {
		b.limitCompany(50)
		b.runScripts(repeatForever(pt.Spend(10*cent), reportDraft(budget.Draft{Cost: 10 * cent, OccurredAt: b.Clock.Now().AddDate(0, -1, 0)})))
		b.assertSpent(50 * cent)
	})
}

func TestCorrectionGivesANewMonthNoCredit(t *testing.T) {
	forEachStore(t, func(t *testing.T, b budgetFixture) {
		b.jumpClock(untilNextMonth(b.Kit) - time.Second)
		b.runScripts(pt.Spend(90*cent), pt.Sleep(time.Minute), pt.Spend(10*cent), reportTotal(40*cent))
		b.Advance(time.Minute)
		b.assertSpent(40 * cent)
		testenv.Equal(t, "spent this month", b.getAccount().Monthly.Spend, 0)
	})
}

func TestStoppedRunStillReportsItsLastCall(t *testing.T) {
	forEachStore(t, func(t *testing.T, b budgetFixture) {
		run := b.runScripts(func(t *pt.Turn) error {
			_ = pt.Hang()(t)
			return reportDraft(budget.Draft{Cost: 30 * cent})(t)
		})
		testenv.Must(b.Runs.Cancel(b.Ctx, run.ID))(t)
		b.Settle()
		b.assertSpent(30 * cent)
	})
}

func TestReportRules(t *testing.T) {
	forEachStore(t, func(t *testing.T, b budgetFixture) {
		run, other := b.runScripts(), b.runScripts()
		ctx := core.WithActor(b.Ctx, core.Agent(b.Company.ID, run.AgentID, run.ID))
		d := budget.Draft{CompanyID: b.Company.ID, Source: scriptedSource, Cost: 5 * cent, IdempotencyKey: "call 1", OccurredAt: b.Clock.Now().AddDate(1, 0, 0)}
		first := testenv.Must(b.Budgets.Report(ctx, d))(t)
		testenv.Equal(t, "a repeat's line", testenv.Must(b.Budgets.Report(ctx, d))(t).ID, first.ID)
		testenv.Equal(t, "the line's issue", first.IssueID, run.IssueID)
		testenv.Equal(t, "a time to come counts as now", first.OccurredAt.Equal(b.Clock.Now()), true)
		testenv.Equal(t, "the ended run's cost", testenv.Must(b.Runs.Get(b.Ctx, run.ID))(t).Usage.Spend, 5*cent)

		for expected, edit := range map[error]func(*budget.Draft){
			core.ErrForbidden: func(d *budget.Draft) { d.AgentID = other.AgentID },
			core.ErrRule:      func(d *budget.Draft) { d.RunID = other.ID },
			core.ErrInvalid:   func(d *budget.Draft) { d.Cost = -cent },
		} {
			bad := budget.Draft{CompanyID: b.Company.ID, Source: scriptedSource, Cost: cent}
			edit(&bad)
			_ = testenv.AssertErrorIs(b.Budgets.Report(ctx, bad))(t, expected)
		}
		b.assertSpent(5 * cent)

		d.AgentID, d.OccurredAt = other.AgentID, b.Clock.Now().AddDate(0, -1, 0) // keys are each agent's own
		testenv.Must(b.Budgets.Report(b.Ctx, d))(t)
		b.assertSpent(10 * cent)
		testenv.Equal(t, "spent this month", b.getAccount().Monthly.Spend, 5*cent)
	})
}

func TestBoardPricesAModelFromNowOn(t *testing.T) {
	forEachStore(t, func(t *testing.T, b budgetFixture) {
		cost := func(model string) core.Money {
			return b.runScripts(useTokens(model, core.Tokens{Input: 1_000_000})).Usage.Spend
		}
		unpriced := cost("ollama/Llama")
		testenv.Must(b.Budgets.SetPrice(b.Ctx, b.Company.ID, budget.ModelPrice{Model: "llama"}))(t)
		testenv.Equal(t, "unpriced models", len(b.getOverview().UnpricedModels), 0)
		testenv.Equal(t, "a local model", cost("ollama/Llama"), 0)
		b.assertSpent(unpriced)

		testenv.Equal(t, "a decorated name", cost("anthropic/claude-sonnet-4-5-20250929[1m]"), 300*cent)
		testenv.Must(b.Budgets.SetPrice(b.Ctx, b.Company.ID, budget.ModelPrice{Model: "claude-sonnet-4-5", Input: 7 * cent}))(t)
		testenv.Equal(t, "the board's price", cost("claude-sonnet-4-5"), 7*cent)
		testenv.Equal(t, "prices", len(testenv.Must(b.Budgets.Prices(b.Ctx, b.Company.ID))(t)), len(budget.DefaultPrices())+1)
	})
}

func TestReportsByEachGrouping(t *testing.T) {
	forEachStore(t, func(t *testing.T, b budgetFixture) {
		project := b.createProject("Launch", 0)
		goal := testenv.Must(b.Goals.Create(b.Ctx, company.GoalDraft{CompanyID: b.Company.ID, Title: "Grow"}))(t)
		lead := b.Hire("Lead", finishAfter(pt.Spend(cent)))
		worker := b.Hire("Worker", finishAfter(pt.Spend(2*cent), pt.Use(adapter.Usage{Model: "big", Cost: new(8 * cent)})))
		root := b.Create(issue.Draft{Title: "Root", ProjectID: project, GoalID: goal.ID, BillingCode: "client"})
		child := b.Create(issue.Draft{Title: "Child", ParentID: root.ID, AssigneeID: lead.ID})
		b.Settle()
		leaf := b.Create(issue.Draft{Title: "Leaf", ParentID: b.Create(issue.Draft{Title: "Middle", ParentID: root.ID}).ID, AssigneeID: worker.ID})
		b.Settle()
		b.jumpClock(time.Hour)
		b.reportCost(lead, 100*cent)

		names := strings.NewReplacer(lead.ID.String(), "lead", worker.ID.String(), "worker", project.String(), "launch", goal.ID.String(), "grow",
			child.ID.String(), "child", leaf.ID.String(), "leaf", core.RunID{}.String(), "")
		for by, expected := range map[budget.Grouping]string{
			budget.Overall: "111", budget.ByAgent: "lead 101, worker 10", budget.ByProject: "100, launch 11", budget.ByGoal: "100, grow 11",
			budget.ByIssue: "100, leaf 10, child 1", budget.ByBillingCode: "100, client 11", budget.ByModel: "scripted 103, big 8",
			budget.ByAgentModel: "lead scripted 101, worker big 8, worker scripted 2",
		} {
			var rows []string
			for _, r := range testenv.Must(b.Budgets.Totals(b.Ctx, budget.Query{CompanyID: b.Company.ID}, by))(t) {
				row := names.Replace(fmt.Sprintln(r.AgentID, r.ProjectID, r.GoalID, r.IssueID, r.BillingCode, r.Model, r.Spend.Cents()))
				rows = append(rows, strings.Join(strings.Fields(row), " "))
			}
			testenv.Equal(t, "by "+string(by), strings.Join(rows, ", "), expected)
		}
		for expected, q := range map[int64]budget.Query{
			11: {Tree: root.ID}, 10: {Tree: leaf.ID}, 100: {From: b.Clock.Now()}, 1: {AgentID: lead.ID, To: b.Clock.Now().Add(-time.Minute)},
		} {
			q.CompanyID = b.Company.ID
			testenv.Equal(t, "cents selected", testenv.Must(b.Budgets.Spent(b.Ctx, q))(t).Spend.Cents(), expected)
		}
		_ = testenv.AssertErrorIs(b.Budgets.Totals(b.Ctx, budget.Query{CompanyID: b.Company.ID}, "colour"))(t, core.ErrInvalid)
	})
}

func TestToolCallsAreRecordedButNotCharged(t *testing.T) {
	forEachStore(t, func(t *testing.T, b budgetFixture) {
		run := b.runScripts(func(t *pt.Turn) error {
			t.Report.ToolCall(adapter.ToolCall{Name: "search", Input: "go", Output: strings.Repeat("x", 1<<20), Duration: 2 * time.Second, Cost: 3 * cent})
			return nil
		})
		events := testenv.Must(b.Runs.ToolCalls(b.Ctx, heartbeat.ToolCallQuery{IssueID: run.IssueID}))(t)
		testenv.Equal(t, "tool calls", len(events), 1)
		testenv.Equal(t, "their run", events[0].RunID, run.ID)
		var call heartbeat.ToolCall
		testenv.Check(t, json.Unmarshal(events[0].Payload, &call))
		testenv.Equal(t, "the output is kept in part", len(call.Output) > 100 && len(call.Output) < 20_000, true)
		call.Output = ""
		testenv.Equal(t, "the call", call, heartbeat.ToolCall{Name: "search", Input: "go", DurationMS: 2000, Cost: 3 * cent})
		b.assertSpent(0)
	})
}
