package client_test

import (
	"encoding/json"
	"strconv"
	"testing"

	"github.com/paperclip/paperclip/api/client"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
)

func TestWithRawJSONStoresTheResponseBody(t *testing.T) {
	c, ctx := newFixture(t)
	var raw json.RawMessage
	testenv.Check(t, c.CheckHealth(client.WithRawJSON(ctx, &raw)))
	testenv.AssertContains(t, string(raw), `"deploymentMode":"authenticated"`)
}

func TestWithRawJSONStoresEachRowOfEachPage(t *testing.T) {
	const goalCount = 502
	c, ctx := newFixture(t)
	for i := range goalCount {
		must(c.kit.Goals.Create(c.kit.Ctx, company.GoalDraft{CompanyID: c.CompanyID, Title: strconv.Itoa(i)}))
	}
	var raw json.RawMessage
	var rowCount int
	for goal, err := range c.Goals.List(client.WithRawJSON(ctx, &raw), company.GoalQuery{}) {
		testenv.Check(t, err)
		var decoded company.Goal
		testenv.Check(t, json.Unmarshal(raw, &decoded))
		assertEqual(t, decoded.ID, goal.ID)
		rowCount++
	}
	assertEqual(t, rowCount, goalCount)
}
