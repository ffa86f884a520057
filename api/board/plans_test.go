package board_test

import (
	"fmt"
	"html"
	"net/http"
	"regexp"
	"testing"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat/routine"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/issue"
	"github.com/paperclip/paperclip/papercliptest"
)

// copyableValues returns the values that a page offers to copy.
func copyableValues(r reply) (values []string) {
	for _, found := range regexp.MustCompile(`<input readonly value="([^"]*)"`).FindAllStringSubmatch(r.HTML, -1) {
		values = append(values, html.UnescapeString(found[1]))
	}
	return values
}

func TestGoalsAndProjects(t *testing.T) {
	kit := papercliptest.New(t, nil)
	b := openSignedIn(t, kit)
	viewer := b.as("viewer", company.Viewer)
	for _, path := range []string{"goals", "goals/new", "projects", "new-project"} {
		viewer.get(path)
	}
	b.post("goals", "title", markup, "description", markup)
	top := testenv.Must(kit.Goals.List(kit.Ctx, company.GoalQuery{CompanyID: kit.Company.ID}))(t)[0]
	last := testenv.Must(kit.Goals.Create(kit.Ctx, company.GoalDraft{CompanyID: kit.Company.ID, Title: "Second root"}))(t)
	for i := range 151 {
		testenv.Must(kit.Goals.Create(kit.Ctx, company.GoalDraft{CompanyID: kit.Company.ID, Title: fmt.Sprint("Part ", i), ParentID: top.ID}))(t)
	}
	testenv.AssertContains(t, viewer.get("goals"), "Part 149", last.Title, "More goals lie further down")
	testenv.AssertJSONOmits(t, "the tree", viewer.get("goals").String(), "Part 150")
	parts := testenv.Must(kit.Goals.List(kit.Ctx, company.GoalQuery{CompanyID: kit.Company.ID, Parents: []core.GoalID{top.ID}}))(t)
	testenv.AssertContains(t, viewer.get(fmt.Sprintf("goals/%v?after=%v", top.ID, parts[149].ID)).HTML, "goal-"+parts[150].ID.String())

	b.post("projects", "name", markup, "description", markup, "goalIds", last.ID.String(), "targetDate", "")
	p := testenv.Must(kit.Projects.List(kit.Ctx, company.ProjectQuery{CompanyID: kit.Company.ID}))(t)[0]
	goal, project := "goals/"+top.ID.String(), "projects/"+p.ID.String()
	b.post(project+"/goals", "add", top.ID.String())
	b.post(project, "status", "in_progress", "targetDate", "2030-01-31")
	p = testenv.Must(kit.Projects.Get(kit.Ctx, p.ID))(t)
	testenv.AssertSliceEqual(t, "its goals", p.Goals, last.ID, top.ID)
	kit.Create(issue.Draft{Title: "Ship it", ProjectID: p.ID, GoalID: top.ID})
	for _, who := range []*browserTab{b, viewer} {
		testenv.AssertContains(t, who.get(goal), "Part 48", "Ship it", "Due 2030-01-31", "In progress")
		testenv.AssertContains(t, who.get("projects/"+p.URLKey), markup, "Ship it", last.Title)
	}
	b.post(project + "/archive")
	testenv.AssertContains(t, b.get("projects"), "No projects yet")
	b.post(project + "/restore")
	testenv.AssertContains(t, b.get("projects"), markup)

	b.post(goal, "status", "achieved")
	testenv.Equal(t, "the status", testenv.Must(kit.Goals.Get(kit.Ctx, top.ID))(t).Status, company.GoalAchieved)
	testenv.AssertContains(t, b.expectStatus(http.StatusConflict, http.MethodPost, goal+"/delete"), "has goals under it")
	viewer.expectStatus(http.StatusForbidden, http.MethodPost, project, "name", "Mine")
	b.post(project + "/delete")
	b.expectStatus(http.StatusNotFound, http.MethodGet, project)
	b.post("goals/" + last.ID.String() + "/delete")
	b.expectStatus(http.StatusNotFound, http.MethodGet, "goals/"+last.ID.String())
	foreign := testenv.Must(kit.Goals.Create(kit.Ctx, company.GoalDraft{CompanyID: testenv.Company(t, kit, "Other").ID, Title: "Theirs"}))(t)
	b.expectStatus(http.StatusNotFound, http.MethodPost, "goals/"+foreign.ID.String(), "title", "Ours")
}

func TestRoutinesAndTheirTriggers(t *testing.T) {
	kit := papercliptest.New(t, &paperclip.Config{MasterKey: make([]byte, paperclip.MasterKeySize)})
	b, a := openSignedIn(t, kit), kit.Hire("Writer", nil)
	b.get("routines/new")
	b.expectStatus(http.StatusUnprocessableEntity, http.MethodPost, "routines", "title", "Never", "cronExpression", "often")
	b.post("routines", "title", "Report on {{topic}}", "description", markup, "assigneeAgentId", a.ID.String(), "cronExpression", "0 9 * * *", "timezone", "UTC", "priority", "high")
	all := testenv.Must(kit.Routines.List(kit.Ctx, routine.Query{CompanyID: kit.Company.ID}))(t)
	testenv.Equal(t, "routines", len(all), 1)
	at := "routines/" + all[0].ID.String()
	testenv.AssertContains(t, b.get("routines"), "Next in", "Active")
	b.post(at+"/variables", "name", "topic", "type", "select", "choices", "sales, "+markup, "default", "sales")
	b.post(at+"/fire", "variable:topic", markup)
	testenv.AssertContains(t, b.get(at), "Report on "+markup, "0 9 * * *")

	shown := copyableValues(b.post(at+"/triggers", "kind", "webhook", "label", markup))
	hook := testenv.Must(kit.Routines.Triggers(kit.Ctx, routine.TriggerQuery{CompanyID: kit.Company.ID}))(t)[1]
	trigger := at + "/triggers/" + hook.ID.String()
	testenv.AssertContains(t, shown[0], hook.PublicID)
	testenv.AssertJSONOmits(t, "the routine's page", b.get(at).HTML, shown[1])
	rotated := copyableValues(b.post(trigger + "/rotate"))[1]
	testenv.AssertErrorIs(kit.Routines.Deliver(kit.Ctx, hook.PublicID, routine.Delivery{Token: shown[1]}))(t, core.ErrUnauthenticated)
	testenv.Must(kit.Routines.Deliver(kit.Ctx, hook.PublicID, routine.Delivery{Token: rotated}))(t)
	viewer := b.as("viewer", company.Viewer)
	testenv.AssertJSONOmits(t, "a viewer's page", viewer.get(at).HTML, hook.PublicID)
	viewer.expectStatus(http.StatusForbidden, http.MethodPost, at+"/fire")

	b.post(trigger, "enabled", "")
	testenv.AssertContains(t, b.get(at), "Off")
	b.post(trigger + "/delete")
	b.expectStatus(http.StatusNotFound, http.MethodPost, trigger+"/rotate")
	b.post(at, "status", "paused")
	b.post(at+"/variables", "drop", "topic")
	r := testenv.Must(kit.Routines.Get(kit.Ctx, all[0].ID))(t)
	testenv.Equal(t, "the routine", fmt.Sprint(r.Status, " ", r.Priority, len(r.Variables)), "paused high 0")
}

func TestAProjectsWorkspace(t *testing.T) {
	kit := papercliptest.New(t, &paperclip.Config{Workspaces: true, DataDir: t.TempDir()})
	b, dir := openSignedIn(t, kit), t.TempDir()
	p := testenv.Must(kit.Projects.Create(kit.Ctx, company.ProjectDraft{CompanyID: kit.Company.ID, Name: "Site"}))(t)
	b.post("projects/"+p.ID.String()+"/workspaces", "cwd", dir, "repoUrl", "", "mode", "")
	id := testenv.Must(kit.Projects.Get(kit.Ctx, p.ID))(t).WorkspaceID
	b.post("workspaces/"+id.String(), "setupCommand", markup)
	testenv.AssertContains(t, b.get("projects/site"), "In use", markup)
	b.as("viewer", company.Viewer).get("projects/site")
	b.post("workspaces/" + id.String() + "/delete")
	testenv.AssertErrorIs(kit.Workspaces.Get(kit.Ctx, id))(t, core.ErrNotFound)
}
