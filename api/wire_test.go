package api_test

import (
	"strings"
	"testing"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/papercliptest"
)

func TestUnsetValuesAreNull(t *testing.T) {
	board := newBoard(t)
	board.create("~/issues", object{"title": "T", "unknownField": 1}).assertFields(
		"createdAt", "2030-01-07T09:00:00.000Z", "startedAt", nil, "description", nil, "assigneeUserId", nil, "parentId", nil,
		"unblockDescriptor", nil, "labels", list(), "labelIds", list(), "blockedBy", list(), "priority", "medium", "deduplicated", absent)
	board.expectStatus(201, "PUT /issues/ACM-1/documents/empty", object{"body": ""}).assertFields("body", "", "title", nil)
}

func TestNullClearsInAPatchOnly(t *testing.T) {
	board := newBoard(t)
	cto := board.kit.Hire("CTO", nil)
	label := board.create("~/labels", object{"name": "bug", "color": "#ff0000"}).id()
	board.create("~/issues", object{"title": "T", "description": "D", "status": "backlog", "assigneeAgentId": cto.ID, "labelIds": list(label), "billingCode": "B", "parentId": nil})
	board.expectStatus(200, "PATCH /issues/ACM-1", object{"hiddenAt": "2030-01-07T12:00:00.1234+02:00"}).assertFields("hiddenAt", "2030-01-07T10:00:00.123Z", "labels.0.name", "bug")
	board.expectStatus(200, "PATCH /issues/ACM-1", object{"description": nil, "assigneeAgentId": nil, "labelIds": nil, "hiddenAt": nil}).assertFields(
		"description", nil, "assigneeAgentId", nil, "labelIds", list(), "hiddenAt", nil, "billingCode", "B", "changes.description", object{"from": "D", "to": nil})
	board.expectInvalid("title", "PATCH /issues/ACM-1", object{"title": nil})
	board.expectInvalid("body", "PUT /issues/ACM-1/documents/plan", object{"body": nil})
	board.expectStatus(200, "PATCH /agents/"+cto.ID.String()+"/permissions", object{"canAssignTasks": nil}).assertFields("permissions.canAssignTasks", true)
}

func TestMoneyIsSummedAndThenRounded(t *testing.T) {
	board := newBoard(t)
	const call = core.Cent * 4 / 10
	cto := board.kit.Hire("CTO", papercliptest.Steps(papercliptest.Spend(call), papercliptest.Finish("Done.")))
	for range 4 {
		board.kit.Assign(cto, "Work")
	}
	board.kit.Settle()
	board.get("~/cost-events").assertFields("*.costCents", list(0, 0, 0, 0))
	board.get("~").assertFields("spentMonthlyCents", 2, "budgetMonthlyCents", 0)
	board.get("~/agents").assertFields("0.spentMonthlyCents", 2)
	board.expectInvalid("budgetMonthlyCents", "PATCH /agents/"+cto.ID.String(), object{"budgetMonthlyCents": 1.5})
}

func TestTextMustBeUTF8(t *testing.T) {
	board := newBoard(t)
	const comments = "POST /issues/ACM-1/comments"
	board.create("~/issues", "\ufeff"+`{"title":"Café <b>"}`).assertFields("title", "Café <b>")
	board.expectInvalid("body", comments, "{\"body\":\"caf\xe9\"}").assertFields("details.0.message", "must be encoded as UTF-8")
	board.withHeader("Content-Type", "application/json; charset=windows-1252").expectInvalid("Content-Type", comments, `{"body":"cafe"}`)
	board.get("/issues/ACM-1/comments").assertFields("#", 0)
	board.withHeader("Content-Type", "application/json; charset=UTF-8").expectStatus(201, comments, `{"body":"café"}`)
}

func TestErrorsNameTheField(t *testing.T) {
	board := newBoard(t)
	for _, tc := range []struct{ request, body, field, message string }{
		{"POST ~/issues", ``, "title", "is required"},
		{"POST ~/issues", `{"title":5}`, "title", "must be a string"},
		{"POST ~/issues", `{"title":"T","priority":"now"}`, "priority", "must be one of: critical, high, medium, low"},
		{"POST ~/issues", `{"title":"T","labelIds":["ACM-1"]}`, "labelIds.0", "must be a UUID"},
		{"POST ~/issues", `{"title":"T","assigneeAdapterOverrides":{"model":"m"}}`, "assigneeAdapterOverrides", "is not supported by this server"},
		{"POST ~/agents", `{"name":"A","runtimeConfig":{"heartbeat":{"enable":true}}}`, "runtimeConfig.heartbeat.enable", "is not a known setting"},
		{"POST ~/agents", `{"name":"A","runtimeConfig":{"heartbeat":{"intervalSec":1.5}}}`, "runtimeConfig.heartbeat.intervalSec", "must be an integer"},
		{"GET /goals/abc", ``, "goalId", "must be a UUID"},
		{"GET ~/issues?limit=many", ``, "limit", "must be an integer"},
		{"GET ~/issues?limit=1&limit=2", ``, "limit", "must be given once"},
		{"GET ~/issues?includeHidden=maybe", ``, "includeHidden", "must be a boolean"},
		{"GET ~/issues?sortDir=up", ``, "sortDir", "must be one of: asc, desc"},
		{"GET ~/issues?projectId=00000000-0000-0000-0000-000000000000", ``, "projectId", "must be a UUID"},
		{"GET ~/issues?updatedSince=yesterday", ``, "updatedSince", "must be a time such as 2030-01-07T09:00:00Z"},
		{"GET ~/issues?includeLiveDescendantSummary=true", ``, "includeLiveDescendantSummary", "is not supported by this server"},
	} {
		board.expectInvalid(tc.field, tc.request, tc.body).assertFields("details.0.message", tc.message)
	}
	nested := strings.Repeat(`{"a":`, core.MaxJSONDepth+1) + "1" + strings.Repeat("}", core.MaxJSONDepth+1)
	board.expectInvalid("metadata", "POST ~/agents", `{"name":"A","metadata":`+nested+`}`)
	board.create("~/issues", `{"title":"T","executionPolicy":null}`)
	board.get("~/issues?includeBlockedBy=false&view=compact&projectId=").assertFields("#", 1)
}
