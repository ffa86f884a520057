package budget_test

import (
	"testing"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/budget"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	pt "github.com/paperclip/paperclip/papercliptest"
)

// newEstimator returns a function that records one call and returns its amounts.
func newEstimator(t *testing.T) func(provider, model string, tokens core.Tokens) budget.Amounts {
	kit := pt.New(t, nil)
	subject := budget.Subject{AgentID: kit.Hire("Worker", nil).ID}
	return func(provider, model string, tokens core.Tokens) budget.Amounts {
		draft := budget.Draft{CompanyID: kit.Company.ID, Subject: subject, Provider: provider, Model: model, Tokens: tokens}
		return testenv.Must(kit.Budgets.Report(kit.Ctx, draft))(t).Amounts
	}
}

var sampleTokens = core.Tokens{Input: 10_000, CacheRead: 30_000, CacheWrite: 7000, Output: 1000}

func TestSpellingsOfAModelShareItsPrice(t *testing.T) {
	t.Parallel()
	estimateCall := newEstimator(t)
	prices := budget.DefaultPrices()
	for model, spellings := range map[string][]string{
		"claude-sonnet-4-6": {
			"anthropic/claude-sonnet-4.6", "openrouter/anthropic/claude-sonnet-4.6:nitro", "Claude-Sonnet-4-6[1m]", "Claude 4.6 Sonnet",
			"us.anthropic.claude-sonnet-4-6", "claude-sonnet-4-6@default", "anthropic/claude-4.6-sonnet-20260217",
		},
		"claude-sonnet-4-5": {
			"us.anthropic.claude-sonnet-4-5-20250929-v1:0", "anthropic.claude-sonnet-4-5-20250929-v1:0:200k",
			"bedrock/us-gov.anthropic.claude-sonnet-4-5-20250929-v1:0[1m]", "claude-sonnet-4-5@20250929", "claude-sonnet-4-5-v2@20250929",
			"arn:aws:bedrock:us-east-1:123456789012:inference-profile/global.anthropic.claude-sonnet-4-5-20250929-v1:0",
			"projects/p/locations/global/publishers/anthropic/models/claude-sonnet-4-5@20250929",
		},
		"claude-opus-4-6":        {"eu.anthropic.claude-opus-4-6-v1"},
		"claude-opus-4":          {"claude-opus-4-0", "claude-opus-4-20250514"},
		"claude-sonnet-5-6":      {"sonnet", "sonnet[1m]", "~anthropic/claude-sonnet-latest"},
		"gpt-6.1-sol":            {"gpt-6.1-sol-2026-09-29", "us.openai.gpt-6.1-sol", "openai/gpt-6.1-sol:online:nitro"},
		"gemini-2.5-pro":         {"models/gemini-2.5-pro", "auto-gemini-2.5"},
		"gemini-3.1-pro-preview": {"google/auto"},
	} {
		expected := budget.Amounts{Tokens: sampleTokens, Spend: prices[model].Of(sampleTokens), Estimated: prices[model].Of(sampleTokens)}
		for _, spelling := range spellings {
			testenv.Equal(t, spelling, estimateCall("test", spelling, sampleTokens), expected)
		}
	}
	testenv.Equal(t, "Gemini CLI's auto", estimateCall("gemini-cli", "auto", sampleTokens).Spend, prices["gemini-3.1-pro-preview"].Of(sampleTokens))
	testenv.Equal(t, "a free variant", estimateCall("openrouter", "google/gemma-4-31b-it:free", sampleTokens), budget.Amounts{Tokens: sampleTokens})
	testenv.Equal(t, "a snapshot with its own row", estimateCall("openai", "openai/gpt-4o-2024-05-13", core.Tokens{Input: 100_000}).Spend, 50*cent)
}

func TestSimilarNameIsNotPriced(t *testing.T) {
	t.Parallel()
	estimateCall := newEstimator(t)
	for _, model := range []string{
		"auto", "openrouter/auto", "default", "gpt-5.5-ultra", "gpt-5:70b", "gpt-5:free", "claude-sonnet-4-6-fast", "claude-sonnet-9",
		"ft:gpt-4o-2024-08-06:acme::abc", "arn:aws:bedrock:us-east-1:123456789012:application-inference-profile/a1b2c3", "/", "@",
	} {
		testenv.Equal(t, "unpriced tokens of "+model, estimateCall("cursor", model, sampleTokens).Unpriced, sampleTokens.Total())
	}
}

func TestUnpricedModelCostsAtLeastAnyListedModel(t *testing.T) {
	t.Parallel()
	estimateCall := newEstimator(t)
	testenv.Equal(t, "the ceiling", estimateCall("test", "mystery", core.Tokens{Input: 100_000, Output: 100_000}).Spend, 21*core.Dollar)
	for _, n := range []int64{1000, 100_001, 200_001, 272_000, 272_001, 600_000, 1_050_000, 5_000_000} {
		for _, tokens := range []core.Tokens{{Input: n}, {CacheRead: n}, {CacheWrite: n}, {Input: n, Output: 1e9}} {
			ceiling := estimateCall("test", "mystery", tokens).Spend
			for model := range budget.DefaultPrices() {
				if cost := estimateCall("test", model, tokens).Spend; cost > ceiling {
					t.Errorf("%+v cost %s on %s, above the ceiling of %s", tokens, cost, model, ceiling)
				}
			}
		}
	}
}

func TestSurchargesApplyToEachCall(t *testing.T) {
	runTotal := func(u adapter.Usage) pt.Script {
		u.Span = adapter.RunTotal
		return pt.Use(u)
	}
	// gpt-5.5 costs $5 and $30, or above 272,000 prompt tokens $10 and $45.
	short, long := core.Tokens{Input: 200_000, Output: 10_000}, core.Tokens{Input: 300_000, Output: 10_000}
	// Sonnet 4.6 writes its cache at $3.75, or for an hour at $6.
	hourCache := adapter.Usage{Model: "claude-sonnet-4-6", Tokens: core.Tokens{CacheWrite: 140_000}, LongCacheWrite: 100_000}
	forEachStore(t, func(t *testing.T, b budgetFixture) {
		for name, tc := range map[string]struct {
			script   pt.Script
			expected core.Money
		}{
			"two short calls":           {pt.Steps(useTokens("gpt-5.5", short), useTokens("gpt-5.5", short)), 260 * cent},
			"a short and a long call":   {pt.Steps(useTokens("gpt-5.5", short), useTokens("gpt-5.5", long)), 475 * cent},
			"at the threshold":          {useTokens("gpt-5.5", core.Tokens{Input: 272_000}), 136 * cent},
			"cached tokens count":       {useTokens("gpt-5.5", core.Tokens{Input: 10_000, CacheRead: 270_000}), 37 * cent},
			"beyond the context window": {useTokens("gpt-5.5", core.Tokens{Input: 2_000_000}), 1000 * cent},
			"a total is not one call":   {runTotal(adapter.Usage{Model: "gpt-5.5", Tokens: long}), 180 * cent},
			"a total keeps long calls":  {pt.Steps(useTokens("gpt-5.5", long), runTotal(adapter.Usage{Model: "gpt-5.5", Tokens: long.Add(short)})), 475 * cent},
			"a cost event":              {reportDraft(budget.Draft{Provider: "test", Model: "gpt-5.5", Tokens: long}), 345 * cent},
			"long cache":                {pt.Use(hourCache), 75 * cent},
			"long cache in a total":     {pt.Steps(pt.Use(hourCache), runTotal(hourCache)), 75 * cent},
			"long cache, long context":  {pt.Use(adapter.Usage{Model: "haiku", Tokens: core.Tokens{CacheWrite: 200_000}, LongCacheWrite: 1e9}), 20 * cent},
		} {
			testenv.Equal(t, name, b.runScripts(tc.script).Usage.Spend, tc.expected)
		}
	})
}

func TestHostPriceHasNoSurchargesUnlessItIsTheBuiltInOne(t *testing.T) {
	t.Parallel()
	prices := budget.DefaultPrices()
	prices["Claude-Sonnet-5-6"], prices["gpt-5.4"] = budget.Price{Input: core.Dollar}, budget.Price{Input: core.Dollar}
	prices["expensive"] = budget.Price{Input: 1000 * core.Dollar}
	delete(prices, "claude-sonnet-5-6")
	b := budgetFixture{pt.New(t, &paperclip.Config{Prices: prices}), t}
	for model, expected := range map[string]core.Money{"gpt-5.4": 30 * cent, "sonnet": 30 * cent, "gpt-5.5": 300 * cent, "mystery": 300 * core.Dollar} {
		testenv.Equal(t, model, b.runScripts(useTokens(model, core.Tokens{Input: 300_000})).Usage.Spend, expected)
	}
}
