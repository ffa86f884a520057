package budget_test

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/budget"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/issue"
	pt "github.com/paperclip/paperclip/papercliptest"
)

func TestTokenLimitIsEnforcedUnderAFlatRate(t *testing.T) {
	forEachStore(t, func(t *testing.T, b budgetFixture) {
		b.setPolicy(budget.PolicyDraft{Scope: budget.CompanyScope, Metric: budget.Tokens, Amount: 1_000_000})
		a := b.Hire("Flat", pt.Steps(pt.Finish(""), pt.Use(adapter.Usage{Billing: core.BillingSubscription, Tokens: core.Tokens{Input: 600_000}})))
		for range 3 {
			b.Assign(a, "Work")
			b.Settle()
		}
		runs := b.RunsOf(a)
		testenv.Equal(t, "the last run", runs[len(runs)-1].Status, heartbeat.Queued)
		testenv.Equal(t, "what it waits for", runs[len(runs)-1].Waiting, heartbeat.BudgetExhausted)
		testenv.Equal(t, "used", b.getAccount().Lifetime, budget.Amounts{Input: 1_200_000})
		in := b.requireIncident(budget.HardThreshold)
		if in.Metric != budget.Tokens || in.Limit != 1_000_000 || in.Observed != 1_200_000 || in.ScopeName != "Acme" {
			t.Fatalf("the incident does not name the limit: %+v", in)
		}
	})
}

func TestEstimatesCountAndAreKeptApart(t *testing.T) {
	forEachStore(t, func(t *testing.T, b budgetFixture) {
		b.limitCompany(100)
		run := b.runScripts(pt.Spend(10*cent), repeatForever(useTokens("claude-sonnet-4-6", core.Tokens{Input: 100_000})))
		testenv.Equal(t, "why the run ended", run.ErrorCode, heartbeat.BudgetExhausted)
		testenv.Equal(t, "used", b.getAccount().Monthly, budget.Amounts{Input: 300_000, Spend: 100 * cent, Estimated: 90 * cent})
	})
}

func TestUnknownModelIsUnpricedNotFree(t *testing.T) {
	forEachStore(t, func(t *testing.T, b budgetFixture) {
		var dearest core.Money
		for _, p := range budget.DefaultPrices() {
			dearest = max(dearest, p.Output)
		}
		tokens := core.Tokens{Output: 500_000}
		run := b.runScripts(useTokens("mystery", tokens), useTokens("mystery", tokens))
		testenv.Equal(t, "used", run.Usage, budget.Amounts{Tokens: tokens.Add(tokens), Spend: dearest, Estimated: dearest, Unpriced: 1_000_000})
		testenv.Equal(t, "unpriced models", string(adapter.JSON(b.getOverview().UnpricedModels)), `["mystery"]`)
		told := 0
		for _, e := range testenv.Must(b.Activity.List(b.Ctx, core.EventQuery{CompanyID: b.Company.ID}))(t) {
			if e.Action == "budget.unpriced_model" {
				told++
			}
		}
		testenv.Equal(t, "times that the board was told", told, 1)
		b.limitCompany(dearest.Cents())
		b.requireIncident(budget.HardThreshold)
	})
}

func TestStreamIsStoppedAtTheLimit(t *testing.T) {
	forEachStore(t, func(t *testing.T, b budgetFixture) {
		b.limitCompany(50)
		a := b.Hire("Streamer", repeatForever(pt.Sleep(time.Second), pt.Spend(10*cent)))
		b.Assign(a, "Never ends")
		b.Advance(time.Minute)
		run := b.assertRunStatuses(a, heartbeat.Cancelled, heartbeat.Queued)[0]
		testenv.Equal(t, "why the run ended", run.ErrorCode, heartbeat.BudgetExhausted)
		testenv.Equal(t, "its duration", run.FinishedAt.Sub(run.StartedAt), 5*time.Second)
		b.assertSpent(50 * cent)
	})
}

func TestBudgetForOneRunStartsOneOfTen(t *testing.T) {
	forEachStore(t, func(t *testing.T, b budgetFixture) {
		b.limitCompany(100)
		for range 10 {
			b.Assign(b.hireAgent("Worker", 1, 60*cent, pt.Hang()), "Work")
		}
		b.Settle()
		for i, r := range b.RunsOf(agent.Agent{}) {
			testenv.Equal(t, "the run has started", r.Status == heartbeat.Running, i == 0)
			testenv.Equal(t, "the run waits for room", r.Waiting == heartbeat.BudgetReserved, i > 0)
		}
		testenv.Equal(t, "reserved", b.getAccount().Reserved.Money, 60*cent)
	})
}

func TestWorkResumesUnlessAPersonPausedIt(t *testing.T) {
	for name, ease := range map[string]func(budgetFixture, agent.Agent){
		"raise":     func(b budgetFixture, a agent.Agent) { b.limitAgent(a, 100) },
		"no limit":  func(b budgetFixture, a agent.Agent) { b.limitAgent(a, 0) },
		"new month": func(b budgetFixture, _ agent.Agent) { b.jumpClock(untilNextMonth(b.Kit)) },
	} {
		t.Run(name, func(t *testing.T) {
			forEachStore(t, func(t *testing.T, b budgetFixture) {
				stopped := func() (agent.Agent, issue.Issue) {
					a := b.HireDraft(agent.Draft{Name: "Worker", MonthlyBudget: 50 * cent}, pt.InOrder(pt.Spend(50*cent), finishAfter()))
					task := b.Assign(a, "Work")
					b.Settle()
					b.assertAgentStatus(a, agent.Paused, agent.PausedByBudget)
					return a, task
				}
				a, task := stopped()
				ease(b, a)
				b.WantStatus(task.ID, issue.Done)
				b.assertAgentStatus(a, agent.Idle, "")

				a, task = stopped()
				testenv.Must(b.Agents.Pause(b.Ctx, a.ID))(t)
				ease(b, a)
				b.assertAgentStatus(a, agent.Paused, agent.PausedManually)
				b.assertRunStatuses(a, heartbeat.Cancelled, heartbeat.Queued)
				testenv.Must(b.Agents.Resume(b.Ctx, a.ID))(t)
				b.Settle()
				b.WantStatus(task.ID, issue.Done)
			})
		})
	}
}

func TestRunningTotalsAreChargedOnce(t *testing.T) {
	forEachStore(t, func(t *testing.T, b budgetFixture) {
		for span, expected := range map[adapter.Span]int64{adapter.ConversationTotal: 800, adapter.RunTotal: 1800} {
			reports := func(n int64) pt.Script {
				return finishAfter(func(t *pt.Turn) error {
					t.Report.Save(json.RawMessage(`{"id":"one conversation"}`))
					return nil
				}, pt.Use(adapter.Usage{Tokens: core.Tokens{Input: n}, Cost: new(core.Money(n)), Span: span}))
			}
			a := b.Hire("Worker", pt.InOrder(reports(1000), reports(1800)))
			task := b.Assign(a, "Work")
			b.Settle()
			testenv.Must(b.Issues.Comment(b.Ctx, task.ID, issue.CommentDraft{Body: "More.", Reopen: true}))(t)
			b.Settle()
			runs := b.assertRunStatuses(a, heartbeat.Succeeded, heartbeat.Succeeded)
			for i, n := range []int64{1000, expected} {
				testenv.Equal(t, "the run's usage", runs[i].Usage, budget.Amounts{Input: n, Spend: core.Money(n)})
			}
		}
	})
}

func TestFourTokenCountsStaySeparate(t *testing.T) {
	forEachStore(t, func(t *testing.T, b budgetFixture) {
		tokens := core.Tokens{Input: 1000, CacheRead: 20_000, CacheWrite: 400, Output: 50}
		expected := budget.Amounts{Tokens: tokens, Spend: 3000 + 6000 + 1500 + 750, Estimated: 11_250}
		testenv.Equal(t, "the run's usage", b.runScripts(useTokens("claude-sonnet-4-6", tokens)).Usage, expected)
		testenv.Equal(t, "the account", b.getAccount().Monthly, expected)
		b.setPolicy(budget.PolicyDraft{Scope: budget.CompanyScope, Metric: budget.Tokens, Amount: 1_000_000})
		testenv.Equal(t, "tokens that count", b.getOverview().Policies[0].Observed, 21_450)
	})
}

func TestKilledRunIsCharged(t *testing.T) {
	forEachStore(t, func(t *testing.T, b budgetFixture) {
		run := b.runScripts(pt.Spend(7*cent), pt.Hang())
		testenv.Must(b.Runs.Cancel(b.Ctx, run.ID))(t)
		b.runScripts(pt.Spend(20*cent), func(*pt.Turn) error { return adapter.Fail(adapter.Login, "gone") })
		b.assertSpent(27 * cent)
	})
}

func TestSmallRunsAddUp(t *testing.T) {
	t.Parallel()
	b := budgetFixture{pt.New(t, nil), t}
	a := b.hireAgent("Worker", 16, 0, finishAfter(pt.Spend(cent*4/10)))
	for range 1000 {
		b.Assign(a, "Work")
	}
	b.Settle()
	b.assertSpent(400 * cent)
	assertLedgerBalanced(t, b.Kit)
}
