package api_test

import (
	"slices"
	"strings"
	"testing"
)

// descriptiveCostMembers cannot make a cost event fail.
var descriptiveCostMembers = []string{
	"provider", "model", "biller", "billingType", "billingCode", "occurredAt",
	"inputTokens", "cachedInputTokens", "cacheWriteTokens", "longCacheWriteTokens", "outputTokens",
}

// isToleratedInCostEvent reports whether a cost event takes a value that other routes reject.
func isToleratedInCostEvent(name string, value any) bool {
	return slices.Contains(descriptiveCostMembers, name) || name == "costCents" && (value == "1" || value == 0.5)
}

func TestCostEventIsRecordedDespiteMalformedMetadata(t *testing.T) {
	board := newBoard(t)
	agentID, eventCount := board.kit.Hire("CTO", nil).ID, 0
	for _, name := range descriptiveCostMembers {
		for _, value := range list(-1, 0.5, object{}, "a\x00b", "\x00", " ", strings.Repeat("x", 600<<10)) {
			board.create("~/cost-events", object{"agentId": agentID, "costCents": 1, name: value})
			eventCount++
		}
	}
	board.get("~").assertFields("spentMonthlyCents", eventCount)
}

func TestCostEventKeepsAValidCost(t *testing.T) {
	board := newBoard(t)
	agentID := board.kit.Hire("CTO", nil).ID.String()
	buildBody := func(members string) string { return `{"agentId":"` + agentID + `",` + members + `}` }
	const source = `"provider":"p","model":"m",`
	for members, expected := range map[string][]any{
		source + `"costCents":10,"inputTokens":1000.0`:               {"inputTokens", 1000},
		source + `"costCents":"1e1","inputTokens":"1e3"`:             {"inputTokens", 1000},
		source + `"costCents":10.4,"inputTokens":null`:               {"inputTokens", 0},
		source + `"costCents":10,"inputTokens":7,"outputTokens":[1]`: {"inputTokens", 7, "ignored.#", 1},
		source + `"costCents":10,"billingType":"prepaid"`:            {"billingType", "unknown", "ignored.#", 1},
		source + `"costCents":10,"occurredAt":"yesterday"`:           {"ignored.#", 1},
		`"costCents":10,"model":null,"biller":5`:                     {"model", "unknown", "biller", "5"},
	} {
		board.create("~/cost-events", buildBody(members)).assertFields("costCents", 10).assertFields(expected...)
	}
	board.create("~/cost-events", buildBody(source+`"costCents":50,"billingType":"subscription_included"`)).assertFields("costCents", 0)
	board.expectInvalid("costCents", "POST ~/cost-events", buildBody(source+`"costCents":"free"`))
	board.expectInvalid("issueId", "POST ~/cost-events", buildBody(source+`"costCents":10,"issueId":7`))
	board.expectStatus(400, "POST ~/cost-events", buildBody(source+`"inputTokens":"many"`))
	board.get("~").assertFields("spentMonthlyCents", 70)
}
