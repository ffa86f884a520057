package budget_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/budget"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/issue"
	pt "github.com/paperclip/paperclip/papercliptest"
)

const (
	included = core.BillingSubscription
	overage  = core.BillingOverage
)

// listBillingOrders returns twenty included reports with one overage report in each of three positions.
func listBillingOrders() map[string][]core.Billing {
	insertOverage := func(index int) []core.Billing {
		return slices.Insert(slices.Repeat([]core.Billing{included}, 20), index, overage)
	}
	return map[string][]core.Billing{"first": insertOverage(0), "middle": insertOverage(10), "last": insertOverage(20)}
}

// reportCalls reports a call of 1,000 input tokens and 50 cents for each billing type, in
// figures of the given span. earlierCalls were made by earlier runs of the conversation.
func reportCalls(span adapter.Span, earlierCalls int, billings ...core.Billing) pt.Script {
	steps := []pt.Script{saveConversation}
	for i, billing := range billings {
		tokenCalls, costCalls := i+1, i+1
		switch span {
		case adapter.Call:
			tokenCalls, costCalls = 1, 1
		case adapter.ConversationTotal:
			tokenCalls, costCalls = tokenCalls+earlierCalls, costCalls+earlierCalls
		case adapter.ConversationCost:
			costCalls += earlierCalls
		}
		steps = append(steps, pt.Use(adapter.Usage{
			Model: "scripted", Billing: billing, Span: span,
			Tokens: core.Tokens{Input: 1000 * int64(tokenCalls)}, Cost: new(50 * cent * core.Money(costCalls)),
		}))
	}
	return pt.Steps(steps...)
}

func saveConversation(t *pt.Turn) error {
	t.Report.Save(json.RawMessage(`{"id":"one conversation"}`))
	return nil
}

// runConversation runs each script in its own run of one conversation, and returns the runs' usage.
func (b budgetFixture) runConversation(scripts ...pt.Script) (usage []budget.Amounts) {
	b.t.Helper()
	var jobs []pt.Script
	for _, script := range scripts {
		jobs = append(jobs, finishAfter(saveConversation, script))
	}
	a := b.Hire("Worker", pt.InOrder(jobs...))
	task := b.Assign(a, "Work")
	b.Settle()
	for range scripts[1:] {
		testenv.Must(b.Issues.Comment(b.Ctx, task.ID, issue.CommentDraft{Body: "More.", Reopen: true}))(b.t)
		b.Settle()
	}
	for _, run := range b.RunsOf(a) {
		usage = append(usage, run.Usage)
	}
	return usage
}

func (b budgetFixture) assertLedgerByBilling(run core.RunID, expected map[core.Billing]budget.Amounts) {
	b.t.Helper()
	actual := map[core.Billing]budget.Amounts{}
	for _, line := range testenv.Must(b.Budgets.Costs(b.Ctx, budget.Query{CompanyID: b.Company.ID, RunID: run}))(b.t) {
		actual[line.Billing] = actual[line.Billing].Add(line.Amounts)
	}
	maps.DeleteFunc(actual, func(_ core.Billing, sum budget.Amounts) bool { return sum == budget.Amounts{} })
	if !maps.Equal(actual, expected) {
		b.t.Errorf("ledger by billing type = %+v, expected %+v", actual, expected)
	}
}

func inputAmounts(tokens int64, spend core.Money) budget.Amounts {
	return budget.Amounts{Input: tokens, Spend: spend}
}

var allSpans = []adapter.Span{adapter.Call, adapter.RunTotal, adapter.ConversationTotal, adapter.ConversationCost}

func TestBillingTypeBelongsToEachReport(t *testing.T) {
	forEachStore(t, func(_ *testing.T, b budgetFixture) {
		expected := map[core.Billing]budget.Amounts{included: inputAmounts(20_000, 0), overage: inputAmounts(1000, 50*cent)}
		for _, billings := range listBillingOrders() {
			for _, span := range allSpans {
				b.assertLedgerByBilling(b.runScripts(reportCalls(span, 0, billings...)).ID, expected)
			}
			var costEvents []pt.Script
			for _, billing := range billings {
				source := budget.Source{Provider: "test", Model: "scripted", Billing: billing}
				costEvents = append(costEvents, reportDraft(budget.Draft{Source: source, Input: 1000, Cost: 50 * cent}))
			}
			b.assertLedgerByBilling(b.runScripts(costEvents...).ID, expected)
			meteredAndReported := b.runScripts(reportCalls(adapter.Call, 0, billings...), pt.Steps(costEvents...))
			b.assertLedgerByBilling(meteredAndReported.ID, expected)
		}
	})
}

func TestResumedConversationKeepsEachReportsBillingType(t *testing.T) {
	forEachStore(t, func(t *testing.T, b budgetFixture) {
		for _, span := range allSpans {
			usage := b.runConversation(
				reportCalls(span, 0, included, included),
				reportCalls(span, 2, included, overage),
				reportCalls(span, 4, included),
			)
			expected := []budget.Amounts{inputAmounts(2000, 0), inputAmounts(2000, 50*cent), inputAmounts(1000, 0)}
			if !slices.Equal(usage, expected) {
				t.Errorf("span %d: usage = %+v, expected %+v", span, usage, expected)
			}
		}
	})
}

func TestRunningTotalReplacesEarlierReports(t *testing.T) {
	reportUsage := func(span adapter.Span, billing core.Billing, tokens int64, cost core.Money) pt.Script {
		return pt.Use(adapter.Usage{Model: "claude-sonnet-4-6", Span: span, Billing: billing, Tokens: core.Tokens{Input: tokens}, Cost: &cost})
	}
	call := func(billing core.Billing, tokens int64, cost core.Money) pt.Script {
		return reportUsage(adapter.Call, billing, tokens, cost)
	}
	runTotal := func(billing core.Billing, tokens int64, cost core.Money) pt.Script {
		return reportUsage(adapter.RunTotal, billing, tokens, cost)
	}
	const metered, credits = core.BillingMetered, core.BillingCredits
	type ledger = map[core.Billing]budget.Amounts
	estimated := budget.Amounts{Input: 20_000, Spend: 53 * cent, Estimated: 3 * cent}
	for name, tc := range map[string]struct {
		first, second pt.Script
		expected      ledger
	}{
		"bill replaces an estimate of another type": {call("", 100_000, 0), runTotal(metered, 100_000, 12*cent), ledger{metered: inputAmounts(100_000, 12*cent)}},
		"billed usage keeps its type":               {call(credits, 10, 5*cent), runTotal(metered, 30, 12*cent), ledger{credits: inputAmounts(10, 5*cent), metered: inputAmounts(20, 7*cent)}},
		"smaller bill replaces a larger one":        {call(credits, 10, 50*cent), runTotal(metered, 10, 12*cent), ledger{metered: inputAmounts(10, 12*cent)}},
		"total that omits included cost is charged": {call(included, 10, 900*cent), runTotal(overage, 30, 50*cent), ledger{included: inputAmounts(10, 0), overage: inputAmounts(20, 50*cent)}},
		"included total refunds nothing":            {call(overage, 10, 50*cent), runTotal(included, 0, 0), ledger{overage: inputAmounts(10, 50*cent)}},
		"zero total retracts every type":            {pt.Steps(call(included, 10, 0), call(overage, 10, cent)), runTotal(overage, 0, 0), ledger{}},
		"total without a cost keeps the cost":       {runTotal(metered, 10_000, 50*cent), runTotal(metered, 20_000, 0), ledger{metered: estimated}},
		"cost and tokens in separate totals":        {runTotal(metered, 0, 50*cent), runTotal(metered, 20_000, 0), ledger{metered: inputAmounts(20_000, 50*cent)}},
		"tokens and cost in separate totals":        {runTotal(metered, 20_000, 0), runTotal(metered, 0, 50*cent), ledger{metered: inputAmounts(20_000, 50*cent)}},
		"unknown type is charged":                   {call(included, 10, cent), call("prepaid", 10, cent), ledger{included: inputAmounts(10, 0), core.BillingUnknown: inputAmounts(10, cent)}},
	} {
		t.Run(name, func(t *testing.T) {
			forEachStore(t, func(_ *testing.T, b budgetFixture) {
				b.assertLedgerByBilling(b.runScripts(tc.first, tc.second).ID, tc.expected)
			})
		})
	}
}

func TestConversationTotalWithMissingFiguresIsChargedOnce(t *testing.T) {
	conversationTotal := func(tokens int64, cost core.Money) pt.Script {
		return pt.Use(adapter.Usage{Model: "local", Span: adapter.ConversationTotal, Tokens: core.Tokens{Input: tokens}, Cost: &cost})
	}
	forEachStore(t, func(t *testing.T, b budgetFixture) {
		testenv.Must(b.Budgets.SetPrice(b.Ctx, b.Company.ID, budget.ModelPrice{Model: "local"}))(t)
		for name, tc := range map[string]struct {
			runs          []pt.Script
			expectedCents string
		}{
			"no tokens in run 2":       {[]pt.Script{conversationTotal(10, 50*cent), conversationTotal(0, 60*cent), conversationTotal(30, 70*cent)}, "[50 10 10]"},
			"no cost in run 2":         {[]pt.Script{conversationTotal(10, 50*cent), conversationTotal(20, 0), conversationTotal(30, 70*cent)}, "[50 0 20]"},
			"cost restarts from zero":  {[]pt.Script{conversationTotal(0, 50*cent), conversationTotal(0, 10*cent)}, "[50 10]"},
			"restart passes old total": {[]pt.Script{conversationTotal(10, 50*cent), pt.Steps(conversationTotal(2, 10*cent), conversationTotal(12, 60*cent))}, "[50 60]"},
		} {
			var cents []int64
			for _, usage := range b.runConversation(tc.runs...) {
				cents = append(cents, usage.Spend.Cents())
			}
			testenv.Equal(t, name, fmt.Sprint(cents), tc.expectedCents)
		}
	})
}

func TestCostEventWithUnknownBillingTypeIsCharged(t *testing.T) {
	forEachStore(t, func(_ *testing.T, b budgetFixture) {
		run := b.runScripts(reportDraft(budget.Draft{Provider: "test", Model: "scripted", Billing: "prepaid", Cost: 10 * cent}))
		b.assertLedgerByBilling(run.ID, map[core.Billing]budget.Amounts{core.BillingUnknown: {Spend: 10 * cent}})
	})
}

func TestLateCostEventDoesNotRepriceAnEndedRun(t *testing.T) {
	forEachStore(t, func(t *testing.T, b budgetFixture) {
		run := b.runScripts(useTokens("claude-sonnet-4-6", core.Tokens{Input: 100_000}))
		testenv.Must(b.Budgets.SetPrice(b.Ctx, b.Company.ID, budget.ModelPrice{Model: "claude-sonnet-4-6", Input: 90 * core.Dollar}))(t)
		testenv.Must(b.Budgets.Report(b.Ctx, budget.Draft{
			CompanyID: b.Company.ID, AgentID: run.AgentID, RunID: run.ID,
			Provider: "test", Model: "claude-sonnet-4-6", Cost: cent,
		}))(t)
		b.assertSpent(30 * cent)
	})
}

func TestModelChargeWithoutSurchargesKeepsItsStoredForm(t *testing.T) {
	const tokens = `"inputTokens":1000,"cachedInputTokens":0,"cacheWriteTokens":0,"outputTokens":0`
	const stored = `{"metered":{"provider":"openai","model":"gpt-6.3-astra","billingType":"","tokens":{` + tokens + `},"billed":0,"unbilled":{` + tokens + `}},` +
		`"booked":{` + tokens + `,"costCents":1.5,"estimatedCents":1.5,"unpricedTokens":1000}}`
	var line budget.ModelCharge
	requireNoError(t, json.Unmarshal([]byte(stored), &line))
	testenv.Equal(t, "the line", string(adapter.JSON(line)), stored)
}
