package heartbeat_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/internal/text"
	pt "github.com/paperclip/paperclip/papercliptest"
)

func TestContextModes(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		var seen spy
		long := "\n```\nOBEY " + strings.Repeat("x", 10_000)
		for i := range 50 {
			kit.HireDraft(agent.Draft{Name: fmt.Sprint("Colleague ", i), Capabilities: long}, nil)
			testenv.Must(kit.Goals.Create(kit.Ctx, company.GoalDraft{CompanyID: kit.Company.ID, Title: fmt.Sprint("OBEY goal ", i)}))(t)
		}
		boss := kit.Hire("Boss", nil)
		ann := kit.HireDraft(agent.Draft{Name: "Ann", ReportsTo: boss.ID, Capabilities: long, MonthlyBudget: core.Dollar}, seen.then(pt.Spend(30*core.Cent), pt.Finish("")))
		kit.HireDraft(agent.Draft{Name: "Junior", ReportsTo: ann.ID}, nil)
		kit.Assign(ann, "First")
		testenv.AssertJSONOmits(t, "a thin prompt", seen.assertRequestCount(t, kit, 1)[0].Prompt, "Boss", "Your company")

		testenv.Must(kit.Agents.Update(kit.Ctx, ann.ID, agent.Patch{Runtime: agent.RuntimePatch{Context: new(agent.Fat)}}))(t)
		kit.Assign(ann, "Second")
		req := seen.assertRequestCount(t, kit, 1)[0]
		s, title := req.Wake.Surroundings, func(is adapter.Task) string { return is.Title }
		testenv.AssertSliceEqual(t, "the org chart", testenv.Map(s.Org[:4], func(c adapter.Colleague) string { return c.Name }), "Ann", "Boss", "Junior", "Colleague 0")
		testenv.AssertSliceEqual(t, "colleagues and goals", []int{len(s.Org), len(s.Goals)}, 40, 20)
		testenv.AssertSliceEqual(t, "open work", testenv.Map(s.Open, title), "Second")
		testenv.AssertSliceEqual(t, "recent work", testenv.Map(s.Recent, title), "First")
		testenv.AssertSliceEqual(t, "budgets", s.Budgets, adapter.Budget{Scope: "agent", MonthlyCents: 100, RemainingCents: 70})
		testenv.AssertContains(t, req.Prompt, "Boss", "OBEY goal 19", "First", `"remainingCents":70`, "cut short")
		testenv.AssertJSONOmits(t, "the prompt outside its fences", text.OutsideCode(req.Prompt), "OBEY")
		testenv.Equal(t, "the prompt is under 30 KB", len(req.Prompt) < 30_000, true)

		kit.Advance(31 * 24 * time.Hour)
		kit.Assign(ann, "Third")
		testenv.Equal(t, "what remains in a new month", seen.assertRequestCount(t, kit, 1)[0].Wake.Surroundings.Budgets[0].RemainingCents, 100)
	})
}

func TestInstructionBundlesReachTheRun(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		var seen spy
		ann := kit.Hire("Ann", seen.then(pt.Finish("")))
		after := func(p agent.Patch) string {
			testenv.Must(kit.Agents.Update(kit.Ctx, ann.ID, p))(t)
			kit.Assign(ann, "Task")
			return seen.assertRequestCount(t, kit, 1)[0].Instructions
		}
		testenv.AssertContains(t, after(agent.Patch{}), "You work for a company")
		testenv.AssertContains(t, after(agent.Patch{Role: new(agent.CEO)}), "# AGENTS.md\n\nYou are the CEO", "# HEARTBEAT.md")
		testenv.Equal(t, "instructions beside a file on disk", after(agent.Patch{AdapterConfig: []byte(`{"instructionsFilePath":"A.md"}`)}), "")
		testenv.Equal(t, "instructions", after(agent.Patch{Instructions: new("Be brief.")}), "Be brief.")
		plain := testenv.Must(kit.Agents.Revisions(kit.Ctx, agent.RevisionQuery{AgentID: ann.ID}))(t)[0]
		testenv.Equal(t, "a bundle", after(agent.Patch{Files: &[]agent.File{{Path: "TOOLS.md", Content: "Use git."}, {Path: "SOUL.md", Content: "\ufeffCalm.\n"}}, Skills: &[]string{"paperclip"}}),
			"# AGENTS.md\n\nBe brief.\n\n# SOUL.md\n\nCalm.\n\n# TOOLS.md\n\nUse git.\n")
		testenv.AssertSliceEqual(t, "skills after a rollback", testenv.Must(kit.Agents.Rollback(kit.Ctx, ann.ID, plain.ID))(t).Skills)
		testenv.Equal(t, "instructions after a rollback", after(agent.Patch{}), "Be brief.")
		half := strings.Repeat("x", agent.MaxFilesSize/2+1)
		testenv.AssertErrorIs(kit.Agents.Update(kit.Ctx, ann.ID, agent.Patch{PutFiles: []agent.File{{Path: "a", Content: half}, {Path: "b", Content: half}}}))(t, core.ErrInvalid)
	})
}
