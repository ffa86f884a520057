package agent_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/issue"
	pt "github.com/paperclip/paperclip/papercliptest"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func TestNamesStayDistinct(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		first := kit.Hire("Ann Lee", nil)
		testenv.Equal(t, "a name that is taken", kit.Hire(" ann-lee ", nil).Name, "ann-lee 2")
		testenv.Equal(t, "its own name in another case", testenv.Must(kit.Agents.Update(kit.Ctx, first.ID, agent.Patch{Name: new("ANN LEE")}))(t).Name, "ANN LEE")
		testenv.Must(kit.Agents.Terminate(kit.Ctx, first.ID))(t)
		testenv.Equal(t, "a terminated agent's name", kit.Hire("Ann Lee", nil).URLKey, "ann-lee")
		for _, long := range []string{strings.Repeat("é", core.MaxName), strings.Repeat("-", core.MaxName)} {
			kit.Hire(long, nil)
			testenv.Equal(t, "characters in a numbered name", utf8.RuneCountInString(kit.Hire(long, nil).Name), core.MaxName)
		}
	})
}

func TestOrgChartStaysATree(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		ceo := kit.Hire("CEO", nil)
		cto := kit.HireDraft(agent.Draft{Name: "CTO", ReportsTo: ceo.ID}, nil)
		dev := kit.HireDraft(agent.Draft{Name: "Dev", ReportsTo: cto.ID}, nil)
		chain := func() []string {
			return testenv.Map(testenv.Must(kit.Agents.ChainOfCommand(kit.Ctx, dev.ID))(t), func(a agent.Agent) string { return a.Name })
		}
		testenv.AssertSliceEqual(t, "managers", chain(), "CTO", "CEO")
		for _, manager := range []core.AgentID{ceo.ID, dev.ID} {
			testenv.AssertErrorIs(kit.Agents.Update(kit.Ctx, ceo.ID, agent.Patch{ReportsTo: &manager}))(t, core.ErrRule)
		}
		testenv.Must(kit.Agents.Terminate(kit.Ctx, cto.ID))(t)
		testenv.AssertSliceEqual(t, "managers after a termination", chain(), "CEO")
		testenv.AssertErrorIs(kit.Agents.Update(kit.Ctx, dev.ID, agent.Patch{ReportsTo: &cto.ID}))(t, core.ErrConflict)
		org := testenv.Must(kit.Agents.Org(kit.Ctx, kit.Company.ID))(t)
		testenv.Equal(t, "roots", len(org), 1)
		testenv.AssertSliceEqual(t, "reports", testenv.Map(org[0].Reports, func(n agent.Node) string { return n.Name }), "Dev")
	})
}

func TestChainOfCommandIsBounded(t *testing.T) {
	kit := pt.New(t, nil)
	top := kit.Hire("Top", nil)
	last := top
	for i := range agent.MaxChain {
		last = kit.HireDraft(agent.Draft{Name: fmt.Sprint("Level ", i), ReportsTo: last.ID}, nil)
	}
	testenv.AssertErrorIs(kit.Agents.Create(kit.Ctx, agent.Draft{CompanyID: kit.Company.ID, Name: "Below", ReportsTo: last.ID}))(t, core.ErrRule)
	testenv.AssertErrorIs(kit.Agents.Update(kit.Ctx, top.ID, agent.Patch{ReportsTo: new(kit.Hire("Above", nil).ID)}))(t, core.ErrRule)
}

func TestPauseStopsRunsAndKeepsWakes(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		worker := kit.Hire("Worker", pt.InOrder(pt.Hang(), pt.Finish("")))
		live := kit.Assign(worker, "Live")
		kit.Settle()
		testenv.AssertErrorIs(kit.Agents.Pause(testenv.As(worker), worker.ID))(t, core.ErrForbidden)
		testenv.Must(kit.Agents.Pause(kit.Ctx, worker.ID))(t)
		later := kit.Assign(worker, "Later")
		kit.Advance(time.Hour)
		testenv.Equal(t, "status", testenv.Must(kit.Agents.Get(kit.Ctx, worker.ID))(t).Status, agent.Paused)
		testenv.Equal(t, "why the run ended", kit.RunsOf(worker)[0].ErrorCode, heartbeat.AgentPaused)
		kit.WantStatus(later.ID, issue.Todo)

		testenv.Must(kit.Agents.Resume(kit.Ctx, worker.ID))(t)
		kit.Settle()
		kit.WantStatus(live.ID, issue.Done)
		kit.WantStatus(later.ID, issue.Done)
		testenv.Equal(t, "status", testenv.Must(kit.Agents.Get(kit.Ctx, worker.ID))(t).Status, agent.Idle)
	})
}

func TestTerminateAndDelete(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		worker := kit.Hire("Worker", pt.Hang())
		key := testenv.Must(kit.Keys.CreateForAgent(kit.Ctx, worker.ID, ""))(t)
		goal := testenv.Must(kit.Goals.Create(kit.Ctx, company.GoalDraft{CompanyID: kit.Company.ID, Title: "Goal", OwnerID: worker.ID}))(t)
		project := testenv.Must(kit.Projects.Create(kit.Ctx, company.ProjectDraft{CompanyID: kit.Company.ID, Name: "P", LeadID: worker.ID}))(t)
		issues := []issue.Issue{kit.Assign(worker, "Live"), kit.Assign(worker, "Queued")}
		kit.Settle()
		testenv.AssertErrorIs(0, kit.Agents.Delete(kit.Ctx, worker.ID))(t, core.ErrConflict)
		testenv.Must(kit.Keys.Authenticate(t.Context(), key.Token, core.RunID{}))(t)

		testenv.Must(kit.Agents.Terminate(kit.Ctx, worker.ID))(t)
		kit.Settle()
		for i, is := range issues {
			kit.WantStatus(is.ID, issue.Todo)
			testenv.Equal(t, "assignee", kit.Issue(is.ID).AssigneeID, core.AgentID{})
			testenv.Equal(t, "why the run ended", kit.RunsOf(worker)[i].ErrorCode, heartbeat.AgentTerminated)
		}
		testenv.AssertErrorIs(kit.Keys.Authenticate(t.Context(), key.Token, core.RunID{}))(t, core.ErrUnauthenticated)
		testenv.AssertErrorIs(kit.Issues.Get(testenv.As(worker), issues[0].ID))(t, core.ErrUnauthenticated)
		testenv.AssertErrorIs(kit.Agents.Resume(kit.Ctx, worker.ID))(t, core.ErrConflict)
		testenv.AssertErrorIs(kit.Agents.Update(kit.Ctx, worker.ID, agent.Patch{Title: new("Back")}))(t, core.ErrConflict)
		testenv.AssertErrorIs(kit.Issues.Update(kit.Ctx, issues[0].ID, issue.Patch{AssigneeID: &worker.ID}))(t, core.ErrConflict)

		testenv.Check(t, kit.Agents.Delete(kit.Ctx, worker.ID))
		testenv.AssertErrorIs(kit.Agents.Get(kit.Ctx, worker.ID))(t, core.ErrNotFound)
		testenv.Equal(t, "runs kept", len(kit.RunsOf(worker)), 2)
		testenv.Equal(t, "the goal's owner", testenv.Must(kit.Goals.Get(kit.Ctx, goal.ID))(t).OwnerID, core.AgentID{})
		testenv.Equal(t, "the project's lead", testenv.Must(kit.Projects.Get(kit.Ctx, project.ID))(t).LeadID, core.AgentID{})
	})
}

func TestConfigurationIsRedactedAndSurvivesASaveBack(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		var env map[string]string
		worker := kit.HireDraft(agent.Draft{Name: "Worker", AdapterConfig: json.RawMessage(`{"env":{"TOKEN":"s3cret"}}`)}, func(turn *pt.Turn) error {
			env = turn.Env
			return pt.Finish("")(turn)
		})
		saved := testenv.Must(kit.Agents.Update(kit.Ctx, worker.ID, agent.Patch{AdapterConfig: worker.AdapterConfig, ReplaceAdapterConfig: true}))(t)
		merged := testenv.Must(kit.Agents.Update(kit.Ctx, worker.ID, agent.Patch{AdapterConfig: json.RawMessage(`{"env":{"MORE":"s3cret too"}}`)}))(t)
		report := kit.HireDraft(agent.Draft{Name: "Report", ReportsTo: worker.ID}, nil)
		for _, shown := range []json.RawMessage{
			adapter.JSON([]agent.Outcome{saved, merged}),
			adapter.JSON([]agent.Agent{worker, testenv.Must(kit.Agents.Get(kit.Ctx, worker.ID))(t)}),
			adapter.JSON(testenv.Must(kit.Agents.List(kit.Ctx, agent.Query{CompanyID: kit.Company.ID}))(t)),
			adapter.JSON(testenv.Must(kit.Agents.ChainOfCommand(kit.Ctx, report.ID))(t)),
			adapter.JSON(testenv.Must(kit.Activity.List(kit.Ctx, core.EventQuery{CompanyID: kit.Company.ID}))(t)),
		} {
			testenv.Equal(t, "the secret is shown", bytes.Contains(shown, []byte("s3cret")), false)
		}
		kit.Assign(worker, "Task")
		kit.Settle()
		testenv.AssertSliceEqual(t, "the run's variables", []string{env["TOKEN"], env["MORE"]}, "s3cret", "s3cret too")
		testenv.AssertContains(t, testenv.AssertErrorIs(kit.Agents.Create(kit.Ctx, agent.Draft{CompanyID: kit.Company.ID, Name: "A", AdapterType: "absent"}))(t, core.ErrRule), "adapterType")
	})
}
