//go:build unix

package paperclip_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/adapter/claude"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/budget"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/testutil/clitest"
	"github.com/paperclip/paperclip/internal/testutil/mockmodel"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	pt "github.com/paperclip/paperclip/papercliptest"
)

func hireClaude(t *testing.T, cfg claude.Config) (*pt.Kit, agent.Agent) {
	kit := pt.New(t, &paperclip.Config{Adapters: []paperclip.Adapter{claude.New()}})
	return kit, kit.HireDraft(agent.Draft{Name: "CTO", AdapterType: claude.Type, AdapterConfig: adapter.JSON(cfg)}, nil)
}

func TestClaudeCodeThatNeverStopsIsStoppedAtItsLimit(t *testing.T) {
	// 10.0002 cents at Sonnet's prices.
	tenCents := &mockmodel.Usage{Input: 5000, CacheWrite: 4000, Output: 4660, CacheRead: 340}
	for metric, perCall := range map[budget.Metric]int64{budget.Cents: 10, budget.Tokens: 14_000} {
		t.Run(string(metric), func(t *testing.T) {
			cfg, model := clitest.Claude(t, mockmodel.Step{Shell: "true", Usage: tenCents})
			kit, cto := hireClaude(t, cfg)
			for round := range int64(2) { // the second doubles the limit, and resumes the conversation
				calls := 5 * (round + 1)
				policy := budget.PolicyDraft{CompanyID: cto.CompanyID, Scope: budget.CompanyScope, Metric: metric, Amount: calls * perCall}
				testenv.Must(kit.Budgets.SetPolicy(kit.Ctx, policy))(t)
				if round == 0 {
					kit.Assign(cto, "Never ends")
				}
				kit.Settle()

				served := int64(len(slices.DeleteFunc(model.Requests(), func(r mockmodel.Request) bool { return r.Kind == "other" })))
				booked := testenv.Must(kit.Budgets.Spent(kit.Ctx, budget.Query{CompanyID: cto.CompanyID}))(t)
				t.Logf("%d calls served; %s and %d tokens booked", served, booked.Spend, booked.Total())
				// A call that is cut off is served but may not be booked, once in each run.
				if cents := booked.Spend.Cents(); served > calls+round+1 || cents < 10*calls || cents > 10*min(served, calls+1) {
					t.Errorf("want %d calls served and booked, and at most one more for each run", calls)
				}
				runs := kit.RunsOf(cto)
				testenv.Equal(t, "runs", int64(len(runs)), round+2)
				testenv.Equal(t, "why the run ended", runs[round].ErrorCode, heartbeat.BudgetExhausted)
				testenv.Equal(t, "what the next waits for", runs[round+1].Waiting, heartbeat.BudgetExhausted)
			}
		})
	}
}

func TestDefaultPricesAgreeWithClaudeCode(t *testing.T) {
	prices := budget.DefaultPrices()
	for _, name := range slices.Sorted(maps.Keys(prices)) {
		if !strings.HasPrefix(name, "claude-") {
			continue
		}
		t.Run(name, func(t *testing.T) {
			cfg, _ := clitest.Claude(t, mockmodel.Step{Text: "Done.", Usage: &mockmodel.Usage{Input: 50_000, CacheRead: 10_000, CacheWrite: 1000, Output: 100}})
			cfg.Model = name
			kit, cto := hireClaude(t, cfg)
			testenv.Must(kit.Runs.Wake(kit.Ctx, cto.ID, heartbeat.Request{}))(t)
			kit.Settle()
			rows := testenv.Must(kit.Budgets.Totals(kit.Ctx, budget.Query{CompanyID: cto.CompanyID}, budget.ByModel))(t)
			testenv.Equal(t, "models", len(rows), 1)
			bill := rows[0] // for a retired model, the CLI calls and bills its successor
			testenv.Equal(t, "estimated", bill.Estimated, 0)
			testenv.Equal(t, "our price of "+bill.Model, int64(prices[bill.Model].Of(bill.Tokens)), int64(bill.Spend))
		})
	}
}
