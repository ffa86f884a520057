package board_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/paperclip/paperclip/budget"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/papercliptest"
)

func TestCostsOfAPeriod(t *testing.T) {
	kit := papercliptest.New(t, nil)
	b, a := openSignedIn(t, kit), kit.Hire(markup, nil)
	testenv.AssertContains(t, b.get("costs"), "Nothing was spent")
	spend := func(model string, cost core.Money, daysAgo int) {
		testenv.Must(kit.Budgets.Report(kit.Ctx, budget.Draft{
			CompanyID: kit.Company.ID, AgentID: a.ID, Provider: "test", Model: model,
			Input: 1000, Cost: cost, OccurredAt: kit.Engine.Clock().Now().AddDate(0, 0, -daysAgo),
		}))(t)
	}
	for i := range 10 {
		spend(fmt.Sprint("model-", i), core.Money(i+1)*core.Dollar, 0)
	}
	spend("model-9", 100*core.Dollar, 30)
	spend("model-9", 1000*core.Dollar, 200)
	testenv.AssertContains(t, b.get("costs"), "Spent $55.00", markup+" $55.00", "No project $55.00", "model-9 $10.00", "All others $3.00", "$60")
	testenv.AssertContains(t, b.get("costs?period=30d"), "Spent $55.00")
	testenv.AssertContains(t, b.get("costs?period=90d"), "Spent $155.00", "model-9 $110.00")
	testenv.AssertContains(t, b.get("costs?period=year&in=tokens"), "Spent $1,155.00", "model-9 3k")

	spend(markup, 0, 0)
	testenv.AssertContains(t, b.as("viewer", company.Viewer).get("costs"), "No price is known for "+markup)
	b.expectStatus(http.StatusBadRequest, http.MethodPost, "costs/prices", "model", markup, "inputCentsPerMillion", "2")
	b.post("costs/prices", "model", markup, "inputCentsPerMillion", "2", "outputCentsPerMillion", "0")
	testenv.AssertJSONOmits(t, "the page", b.get("costs").String(), "No price is known")
	testenv.AssertContains(t, b.get("costs").HTML, "$2.00 in, $0.00 out", `name="outputCentsPerMillion" required value="0"`)
	testenv.Equal(t, "the price", testenv.Must(kit.Budgets.Prices(kit.Ctx, kit.Company.ID))(t)[0].Price,
		budget.Price{Input: 2 * core.Dollar, CacheRead: 2 * core.Dollar, CacheWrite: 2 * core.Dollar})
}

func TestOnlyRemovingALimitDisablesIt(t *testing.T) {
	kit := papercliptest.New(t, nil)
	b, a := openSignedIn(t, kit), kit.Hire(markup, nil)
	scope := "agent:" + a.ID.String()
	policy := func() budget.PolicyUsage {
		return testenv.Must(kit.Budgets.Overview(kit.Ctx, kit.Company.ID))(t).Policies[0]
	}
	b.post("budgets", "scope", scope, "limit", "0.001")
	testenv.Equal(t, "a part of a cent", policy().Amount, 1)
	b.expectStatus(http.StatusConflict, http.MethodPost, "budgets", "scope", scope, "limit", "5")
	for _, limit := range []string{"", "0", "0.0000001", "-1", "ten"} {
		b.expectStatus(http.StatusBadRequest, http.MethodPost, "budgets/edit", "scope", scope, "limit", limit)
	}
	_, form, _ := strings.Cut(b.get("budgets").HTML, `action="budgets/edit"`)
	shown := b.hiddenFieldValue(reply{HTML: form}, "was:limit")
	b.post("budgets/edit", "scope", scope, "limit", "12.5")
	b.post("budgets/edit", "scope", scope, "limit", "0.01", "was:limit", shown, "warnPercent", "50", "hardStopEnabled", "")
	testenv.Equal(t, "after a stale form", fmt.Sprint(policy().Amount, policy().WarnPercent, policy().Hard), "1250 50 false")

	b.post("budgets", "scope", scope, "metric", "total_tokens", "windowKind", "lifetime", "limit", "1000")
	testenv.Must(kit.Budgets.Report(kit.Ctx, budget.Draft{
		CompanyID: kit.Company.ID, AgentID: a.ID, Provider: "test", Model: "m", Input: 2000, Cost: core.Dollar,
	}))(t)
	viewer := b.as("viewer", company.Viewer)
	testenv.AssertContains(t, viewer.get("budgets"), markup, "$1.00 of $12.50 this month", "Stopped", "Reached 2k tokens of 1k tokens")
	viewer.expectStatus(http.StatusForbidden, http.MethodPost, "budgets/remove", "scope", scope)
	b.expectStatus(http.StatusNotFound, http.MethodPost, "budgets", "scope", "company:"+testenv.Company(t, kit, "Other").ID.String(), "limit", "1")
	b.post("budgets/remove", "scope", scope)
	testenv.Equal(t, "a removed limit", policy().Amount, 0)
}

func TestALimitOfZeroIsNotTreatedAsNoLimit(t *testing.T) {
	kit := papercliptest.New(t, nil)
	b, a := openSignedIn(t, kit), kit.Hire("Builder", nil)
	for path, field := range map[string]string{
		"/companies": "budgetMonthlyCents", "agents": "budgetMonthlyCents", "agents/" + a.ID.String(): "runtimeConfig.heartbeat.maxRunCostCents",
	} {
		for _, typed := range []string{"0", "0.00", "0.004", "1e-12"} {
			testenv.AssertContains(t, b.expectStatus(http.StatusBadRequest, http.MethodPost, path, "name", "Frugal", field, typed), "at least $0.01")
		}
	}
	testenv.AssertContains(t, b.expectStatus(http.StatusBadRequest, http.MethodPost, "settings", "maxConcurrentRuns", "0"), "at least 1")
	b.post("/companies", "name", "Lavish", "budgetMonthlyCents", "")
}
