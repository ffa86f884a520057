package company_test

import (
	"context"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/budget"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/issue"
	pt "github.com/paperclip/paperclip/papercliptest"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func TestPrefixesAreUnique(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		for _, c := range [][2]string{{"acme two", "ACMA"}, {"A. C. M.", "ACMB"}, {"会社", "CMP"}, {"3x", "X"}} {
			testenv.Equal(t, c[0], testenv.Company(t, kit, c[0]).IssuePrefix, c[1])
		}
		var group sync.WaitGroup
		for range 30 {
			group.Go(func() {
				if _, err := kit.Companies.Create(kit.Ctx, company.Draft{Name: "Same"}); err != nil {
					t.Error(err)
				}
			})
		}
		group.Wait()
		all := testenv.Must(kit.Companies.List(kit.Ctx, core.Page[core.CompanyID]{}))(t)
		prefixes := testenv.Map(all, func(c company.Company) string { return c.IssuePrefix })
		slices.Sort(prefixes)
		testenv.Equal(t, "different prefixes", len(slices.Compact(prefixes)), 35)
	})
}

func TestWhoMayManageACompany(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		testenv.Company(t, kit, "Second")
		founder := core.WithActor(t.Context(), core.Operator("founder"))
		own := testenv.Must(kit.Companies.Create(founder, company.Draft{Name: "Own"}))(t)
		member, worker := core.WithActor(t.Context(), core.User("founder")), testenv.As(kit.Hire("Worker", nil))
		rename := company.Patch{Name: new("Renamed")}

		testenv.AssertSliceEqual(t, "a member's companies", testenv.Must(kit.Companies.List(member, core.Page[core.CompanyID]{}))(t), own)
		testenv.Equal(t, "name", testenv.Must(kit.Companies.Update(member, own.ID, rename))(t).Name, "Renamed")
		testenv.AssertErrorIs(kit.Companies.Get(t.Context(), own.ID))(t, core.ErrUnauthenticated)
		for _, ctx := range []context.Context{member, worker} {
			testenv.AssertErrorIs(kit.Companies.Create(ctx, company.Draft{Name: "More"}))(t, core.ErrForbidden)
			testenv.AssertErrorIs(kit.Companies.Update(ctx, kit.Company.ID, rename))(t, core.ErrForbidden)
			testenv.AssertErrorIs(0, kit.Companies.Delete(ctx, kit.Company.ID))(t, core.ErrForbidden)
		}
		for _, name := range []string{" ", "a\nb", "a\x00", "\xff", strings.Repeat("é", core.MaxName+1)} {
			testenv.AssertContains(t, testenv.AssertErrorIs(kit.Companies.Create(kit.Ctx, company.Draft{Name: name}))(t, core.ErrInvalid), "name")
		}
	})
}

func TestCompaniesAreIsolated(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		c := kit.Company.ID
		worker, _ := testenv.Poller(kit, agent.Draft{Name: "Worker"})
		goal := testenv.Must(kit.Goals.Create(kit.Ctx, company.GoalDraft{CompanyID: c, Title: "Goal"}))(t)
		project := testenv.Must(kit.Projects.Create(kit.Ctx, company.ProjectDraft{CompanyID: c, Name: "Project"}))(t)
		label := testenv.Must(kit.Issues.CreateLabel(kit.Ctx, issue.LabelDraft{CompanyID: c, Name: "bug", Color: "#ff0000"}))(t)
		is := kit.Create(issue.Draft{Title: "Secret"})
		other := testenv.Company(t, kit, "Other").ID
		_, outsider := testenv.Poller(kit, agent.Draft{CompanyID: other, Name: "Outsider", Role: agent.CEO})

		for _, ctx := range []context.Context{outsider, core.WithActor(t.Context(), core.User("stranger"))} {
			testenv.AssertErrorIs(kit.Companies.Get(ctx, c))(t, core.ErrForbidden)
			testenv.AssertErrorIs(kit.Dashboard(ctx, c))(t, core.ErrForbidden)
			testenv.AssertErrorIs(kit.Goals.Get(ctx, goal.ID))(t, core.ErrForbidden)
			testenv.AssertErrorIs(kit.Projects.Update(ctx, project.ID, company.ProjectPatch{}))(t, core.ErrForbidden)
			testenv.AssertErrorIs(kit.Agents.Get(ctx, worker.ID))(t, core.ErrForbidden)
			testenv.AssertErrorIs(kit.Agents.Org(ctx, c))(t, core.ErrForbidden)
			testenv.AssertErrorIs(kit.Issues.List(ctx, issue.Query{CompanyID: c}))(t, core.ErrForbidden)
			testenv.AssertErrorIs(kit.Issues.Comments(ctx, issue.CommentQuery{IssueID: is.ID}))(t, core.ErrForbidden)
			testenv.AssertErrorIs(kit.Issues.Checkout(ctx, is.ID, issue.Claim{}))(t, core.ErrForbidden)
			testenv.AssertErrorIs(kit.Issues.Resolve(ctx, is.Identifier))(t, core.ErrNotFound)
			testenv.AssertErrorIs(kit.Runs.List(ctx, heartbeat.Query{CompanyID: c}))(t, core.ErrForbidden)
			testenv.AssertErrorIs(kit.Runs.Wake(ctx, worker.ID, heartbeat.Request{}))(t, core.ErrForbidden)
			testenv.AssertErrorIs(kit.Budgets.Spent(ctx, budget.Query{CompanyID: c}))(t, core.ErrForbidden)
			testenv.AssertErrorIs(kit.Activity.List(ctx, core.EventQuery{CompanyID: c}))(t, core.ErrForbidden)
		}
		// Not even an operator can tie one company's records to another's.
		for _, d := range []issue.Draft{
			{ParentID: is.ID}, {AssigneeID: worker.ID}, {GoalID: goal.ID}, {ProjectID: project.ID},
			{BlockedBy: []core.IssueID{is.ID}}, {Labels: []issue.LabelID{label.ID}},
		} {
			d.CompanyID, d.Title = other, "Tied"
			testenv.AssertErrorIs(kit.Issues.Create(kit.Ctx, d))(t, core.ErrNotFound)
		}
		testenv.AssertErrorIs(kit.Goals.Create(kit.Ctx, company.GoalDraft{CompanyID: other, Title: "G", ParentID: goal.ID}))(t, core.ErrNotFound)
		testenv.AssertErrorIs(kit.Goals.Create(kit.Ctx, company.GoalDraft{CompanyID: other, Title: "G", OwnerID: worker.ID}))(t, core.ErrNotFound)
		testenv.AssertErrorIs(kit.Projects.Create(kit.Ctx, company.ProjectDraft{CompanyID: other, Name: "P", LeadID: worker.ID}))(t, core.ErrNotFound)
		testenv.AssertErrorIs(kit.Agents.Create(kit.Ctx, agent.Draft{CompanyID: other, Name: "A", ReportsTo: worker.ID}))(t, core.ErrNotFound)
	})
}

func TestPauseAndDeleteACompany(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		c, worker := kit.Company.ID, kit.Hire("Worker", pt.InOrder(pt.Hang(), pt.Finish("")))
		key := testenv.Must(kit.Keys.CreateForAgent(kit.Ctx, worker.ID, ""))(t)
		is := kit.Assign(worker, "Task")
		kit.Settle()
		testenv.AssertErrorIs(0, kit.Companies.Delete(kit.Ctx, c))(t, core.ErrConflict)

		testenv.Must(kit.Companies.Update(kit.Ctx, c, company.Patch{Status: new(company.Paused)}))(t)
		kit.Settle()
		testenv.AssertSliceEqual(t, "runs", testenv.Map(kit.RunsOf(worker), func(r heartbeat.Run) heartbeat.Status { return r.Status }), heartbeat.Cancelled, heartbeat.Queued)
		testenv.Must(kit.Companies.Update(kit.Ctx, c, company.Patch{Status: new(company.Active)}))(t)
		kit.Settle()
		kit.WantStatus(is.ID, issue.Done)

		testenv.Check(t, kit.Companies.Delete(kit.Ctx, c))
		testenv.AssertErrorIs(kit.Companies.Get(kit.Ctx, c))(t, core.ErrNotFound)
		testenv.AssertErrorIs(kit.Issues.Get(kit.Ctx, is.ID))(t, core.ErrNotFound)
		testenv.AssertErrorIs(kit.Keys.Authenticate(t.Context(), key.Token, core.RunID{}))(t, core.ErrUnauthenticated)
		log := testenv.Must(kit.Activity.List(core.WithActor(t.Context(), core.System()), core.EventQuery{CompanyID: c}))(t)
		testenv.Equal(t, "the last audit entry", log[0].Action, "company.deleted")
	})
}

func TestEveryIssueTracesToAGoal(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		goal := func(d company.GoalDraft) core.GoalID {
			d.CompanyID, d.Title = kit.Company.ID, "Goal"
			return testenv.Must(kit.Goals.Create(kit.Ctx, d))(t).ID
		}
		early := kit.Create(issue.Draft{Title: "Before any goal"})
		root := goal(company.GoalDraft{Level: company.CompanyLevel})
		team := goal(company.GoalDraft{ParentID: root})
		project := testenv.Must(kit.Projects.Create(kit.Ctx, company.ProjectDraft{CompanyID: kit.Company.ID, Name: "P", Goals: []core.GoalID{team}}))(t)
		inProject := kit.Create(issue.Draft{Title: "In the project", ProjectID: project.ID})
		child := kit.Create(issue.Draft{Title: "Child", ParentID: inProject.ID})
		goals := func() []core.GoalID {
			return testenv.Map([]issue.Issue{early, inProject, child}, func(is issue.Issue) core.GoalID { return kit.Issue(is.ID).GoalID })
		}
		testenv.AssertSliceEqual(t, "goals", goals(), root, team, team)
		testenv.Equal(t, "a cleared goal", testenv.Must(kit.Issues.Update(kit.Ctx, early.ID, issue.Patch{GoalID: new(core.GoalID{})}))(t).GoalID, root)

		for _, parent := range []core.GoalID{root, team} {
			testenv.AssertErrorIs(kit.Goals.Update(kit.Ctx, root, company.GoalPatch{ParentID: &parent}))(t, core.ErrRule)
		}
		testenv.AssertErrorIs(kit.Goals.Delete(kit.Ctx, root))(t, core.ErrConflict)
		testenv.Must(kit.Goals.Delete(kit.Ctx, team))(t)
		testenv.AssertSliceEqual(t, "goals after a deletion", goals(), root, root, root)
		testenv.AssertSliceEqual(t, "the project's goals", testenv.Must(kit.Projects.Get(kit.Ctx, project.ID))(t).Goals, root)
		testenv.Must(kit.Goals.Delete(kit.Ctx, root))(t)
		testenv.AssertSliceEqual(t, "goals when none is left", goals(), make([]core.GoalID, 3)...)
	})
}

func TestProjects(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		d := company.ProjectDraft{CompanyID: kit.Company.ID, Name: "Web Site", TargetDate: "2030-12-31", Color: "#123456"}
		first, second := testenv.Must(kit.Projects.Create(kit.Ctx, d))(t), testenv.Must(kit.Projects.Create(kit.Ctx, d))(t)
		testenv.AssertSliceEqual(t, "names", []string{first.URLKey, second.URLKey, second.Name}, "web-site", "web-site-2", "Web Site 2")
		testenv.AssertContains(t, testenv.AssertErrorIs(kit.Projects.Update(kit.Ctx, first.ID, company.ProjectPatch{TargetDate: new("2030-02-30")}))(t, core.ErrInvalid), "targetDate")
		cleared := testenv.Must(kit.Projects.Update(kit.Ctx, first.ID, company.ProjectPatch{TargetDate: new(""), Color: new(""), ArchivedAt: new(kit.Clock.Now())}))(t)
		testenv.Equal(t, "cleared fields", cleared.TargetDate+cleared.Color, "")
		testenv.Equal(t, "projects not archived", len(testenv.Must(kit.Projects.List(kit.Ctx, company.ProjectQuery{CompanyID: kit.Company.ID}))(t)), 1)

		is := kit.Create(issue.Draft{Title: "Task", ProjectID: second.ID})
		testenv.Must(kit.Projects.Delete(kit.Ctx, second.ID))(t)
		testenv.Equal(t, "the issue's project", kit.Issue(is.ID).ProjectID, core.ProjectID{})
	})
}
