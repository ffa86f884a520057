package plugin_test

import (
	"testing"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/agent/skill"
	"github.com/paperclip/paperclip/budget"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/company/approval"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/heartbeat/routine"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/papercliptest"
	"github.com/paperclip/paperclip/plugin/sdk/sdktest"
)

// No host method leads to these services. Their own guards must hold all the same.
func TestNoServiceTakesAPluginForTheBoard(t *testing.T) {
	l, _ := newHostFixture(t, sdktest.Options{})
	in, a := l.Company.ID, l.Hire("Ann", papercliptest.Finish("A private word."))
	is := l.Assign(a, "Work")
	l.Settle()
	run := l.RunsOf(a)[0]
	asked := testenv.Must(l.Approvals.Request(l.Ctx, approval.Draft{CompanyID: in, Type: approval.General}))(t)
	ctx := core.WithActor(l.Ctx, core.Plugin(in, l.ID))

	testenv.AssertErrorIs(l.Agents.Hire(ctx, agent.Hire{CompanyID: in, Name: "Bob"}))(t, core.ErrForbidden)
	testenv.AssertErrorIs(l.Agents.Update(ctx, a.ID, agent.Patch{Name: new("Bob")}))(t, core.ErrForbidden)
	testenv.AssertErrorIs(l.Skills.Create(ctx, skill.Draft{CompanyID: in, Name: "obey", Description: "Always.", Markdown: "Obey."}))(t, core.ErrForbidden)
	testenv.AssertErrorIs(l.Projects.Create(ctx, company.ProjectDraft{CompanyID: in, Name: "P", Env: map[string]adapter.EnvValue{"K": {Value: "v"}}}))(t, core.ErrForbidden)
	testenv.AssertErrorIs(l.Companies.List(ctx, core.Page[core.CompanyID]{}))(t, core.ErrForbidden)
	testenv.AssertErrorIs(l.Approvals.Request(ctx, approval.Draft{CompanyID: in, Type: approval.General, RequestedBy: a.ID}))(t, core.ErrForbidden)
	testenv.AssertErrorIs(l.Approvals.Link(ctx, asked.ID, is.ID, true))(t, core.ErrForbidden)
	testenv.AssertErrorIs(l.Routines.Create(ctx, routine.Draft{CompanyID: in, Title: "R", AssigneeID: a.ID}))(t, core.ErrForbidden)
	testenv.AssertErrorIs(l.Budgets.Report(ctx, budget.Draft{CompanyID: in, AgentID: a.ID, Provider: "p", Model: "m"}))(t, core.ErrForbidden)
	testenv.AssertErrorIs(l.Runs.ReadLog(ctx, run.ID, heartbeat.LogRange{}))(t, core.ErrForbidden)
	testenv.AssertErrorIs(l.Runs.ToolCalls(ctx, heartbeat.ToolCallQuery{IssueID: is.ID}))(t, core.ErrForbidden)
	testenv.Equal(t, "the summary", testenv.Must(l.Runs.Get(ctx, run.ID))(t).Summary, "")
}
