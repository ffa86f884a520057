package api_test

import (
	"fmt"
	"sync"
	"testing"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/issue"
	"github.com/paperclip/paperclip/papercliptest"
)

func TestBudgetsAndIncidents(t *testing.T) {
	board := newBoard(t)
	cto := board.kit.Hire("CTO", nil)
	project := board.create("~/projects", object{"name": "Site"}).assertFields("budget", nil, "pauseReason", nil).id()
	board.expectInvalid("budgetMonthlyCents", "PATCH ~/budgets", nil)
	board.expectStatus(200, "PATCH ~/budgets", object{"budgetMonthlyCents": 300}).assertFields("name", "Acme", "budgetMonthlyCents", 300)
	board.expectStatus(200, "PATCH /agents/"+cto.ID.String()+"/budgets", object{"budgetMonthlyCents": 120}).assertFields("name", "CTO", "budgetMonthlyCents", 120)
	policy := object{"scopeType": "project", "scopeId": project}
	board.expectInvalid("amount", "POST ~/budgets/policies", policy)
	policy["amount"] = 100
	board.expectStatus(200, "POST ~/budgets/policies", policy).assertFields("scopeName", "Site", "windowKind", "lifetime", "status", "ok", "pauseReason", nil)
	board.create("~/cost-events", object{"agentId": cto.ID, "projectId": project, "provider": "p", "model": "m", "costCents": 100})

	board.expectStatus(200, "POST ~/budgets/policies", policy).assertFields("status", "hard_stop", "paused", true, "pauseReason", "budget", "remainingAmount", 0)
	board.get("~/projects").assertFields("0.budget", object{"amountCents": 100, "windowKind": "lifetime"}, "0.pauseReason", "budget")
	board.get("~/costs/summary").assertFields("spendCents", 100, "estimatedCents", 0, "budgetCents", 300, "utilizationPercent", 33.33)
	board.get("~/dashboard").assertFields("costs.monthBudgetCents", 300, "costs.monthUtilizationPercent", 33.33, "pendingApprovals", 1,
		"budgets", object{"activeIncidents": 2, "pendingApprovals": 1, "pausedAgents": 0, "pausedProjects": 1})
	hard := board.get("~/budgets/overview").assertFields("companyId", board.kit.Company.ID, "policies.#", 3, "pausedProjectCount", 1, "pendingApprovalCount", 1,
		"activeIncidents.*.thresholdType", list("hard", "soft"), "activeIncidents.*.approvalStatus", list("pending", nil)).stringAt("activeIncidents.0.id")

	resolve := "POST ~/budget-incidents/" + hard + "/resolve"
	board.expectStatus(422, resolve, object{"action": "raise_budget_and_resume", "amount": 100})
	board.expectStatus(200, resolve, object{"action": "raise_budget_and_resume", "amount": 200}).assertFields("status", "resolved", "approvalStatus", "approved")
	board.get("/projects/"+project).assertFields("budget.amountCents", 200, "pauseReason", nil)
	board.get("~/budget-incidents?status=open").assertFields("*.scopeName", list("CTO"))
	board.expectStatus(200, "PATCH ~/budgets", object{"budgetMonthlyCents": 0}).assertFields("budgetMonthlyCents", 0)
}

func TestSimultaneousCostsCrossAThresholdOnce(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *papercliptest.Kit) {
		board, cto := startServer(t, kit, nil), kit.Hire("CTO", nil)
		self := "/agents/" + cto.ID.String()
		board.expectStatus(200, "PATCH "+self+"/budgets", object{"budgetMonthlyCents": 100})
		var reports sync.WaitGroup
		for i := range 20 {
			reports.Go(func() {
				t.Run(fmt.Sprint(i), func(t *testing.T) {
					c := board
					c.t = t
					c.create("~/cost-events", object{"agentId": cto.ID, "provider": "p", "model": "m", "costCents": 10})
				})
			})
		}
		reports.Wait()
		board.get(self).assertFields("spentMonthlyCents", 200, "status", "paused", "pauseReason", "budget")
		board.get("~/budget-incidents").assertFields("*.thresholdType", list("hard", "soft"), "*.status", list("open", "resolved"))
		board.get("~/approvals").assertFields("*.type", list("budget_override_required"))
	})
}

func TestAnApprovedOverrideResumesTheWork(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *papercliptest.Kit) {
		board := startServer(t, kit, nil)
		cto := kit.Hire("CTO", papercliptest.InOrder(papercliptest.Spend(60*core.Cent), papercliptest.Finish("Done.")))
		self := "/agents/" + cto.ID.String()
		board.expectStatus(200, "PATCH "+self, object{"budgetMonthlyCents": 50})
		task := kit.Assign(cto, "Work")
		kit.Settle()
		board.expectStatus(200, "PATCH "+self, board.get(self).text).assertFields("status", "paused", "pauseReason", "budget")
		board.expectStatus(200, "POST /approvals/"+board.get("~/approvals").stringAt("0.id")+"/approve", nil)
		kit.Settle()
		kit.WantStatus(task.ID, issue.Done)
		board.get(self).assertFields("status", "idle", "budgetMonthlyCents", 110)
		board.get("~/budgets/overview").assertFields("activeIncidents", list(), "pausedAgentCount", 0, "pendingApprovalCount", 0)
	})
}

func TestAnIssuesToolCalls(t *testing.T) {
	board := newBoard(t)
	cto := board.kit.Hire("CTO", func(turn *papercliptest.Turn) error {
		turn.Report.ToolCall(adapter.ToolCall{Name: "read", Input: "a.txt"})
		turn.Report.ToolCall(adapter.ToolCall{Name: "write", Failed: true})
		return papercliptest.Finish("Done.")(turn)
	})
	board.kit.Assign(cto, "Work")
	board.kit.Settle()
	const calls = "/issues/ACM-1/tool-calls"
	first := board.get(calls).assertFields("*.payload.name", list("read", "write"), "0.payload.input", "a.txt", "0.agentId", cto.ID).stringAt("0.id")
	board.get(calls+"?afterId="+first).assertFields("*.payload.failed", list(true))
}
