package board

import (
	"context"
	"slices"
	"time"

	"github.com/paperclip/paperclip/budget"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat/workspace"
	"github.com/paperclip/paperclip/issue"
)

func (s *server) projectRoutes() {
	s.addPage("projects", func(rc *requestContext) (page, error) {
		l, err := readPage(rc, "after", pageSize, func(p core.Page[core.ProjectID]) ([]company.Project, error) {
			return rc.Projects.List(rc, company.ProjectQuery{Page: p, CompanyID: rc.company.ID, IncludeArchived: rc.formText("show") == "all"})
		})
		return page{Template: "projects", Title: "Projects", Section: "projects", Data: l}, err
	})
	s.addPage("new-project", func(*requestContext) (page, error) { // below projects/ it would hide one named "New"
		return page{Template: "new-project", Title: "New project", Section: "projects", Data: company.Project{Status: company.ProjectPlanned}}, nil
	})
	s.addPage("projects/{id}", showProject)
	s.addAction("projects", func(rc *requestContext) (actionResult, error) {
		d := company.ProjectDraft{CompanyID: rc.company.ID}
		if err := rc.bindForm(&d); err != nil {
			return actionResult{}, err
		}
		p, err := rc.Projects.Create(rc, d)
		return actionResult{To: "projects/" + p.ID.String()}, err
	})
	s.addAction("projects/{id}", patchByID(s.Projects.Get, s.Projects.Update))
	s.addAction("projects/{id}/delete", deleteByID(s.Projects.Get, s.Projects.Delete, "projects"))
	s.addAction("projects/{id}/goals", editProjectGoals)
	s.addAction("projects/{id}/archive", func(rc *requestContext) (actionResult, error) { return rc.archiveProject(rc.Clock().Now()) })
	s.addAction("projects/{id}/restore", func(rc *requestContext) (actionResult, error) { return rc.archiveProject(time.Time{}) })
	s.addAction("projects/{id}/workspaces", func(rc *requestContext) (actionResult, error) {
		var set workspace.Settings
		p, err := loadPathRecord(rc, rc.Projects.Get)
		if err != nil {
			return actionResult{}, err
		}
		if err := rc.bindForm(&set); err != nil {
			return actionResult{}, err
		}
		return savedResultOf(rc.Workspaces.Create(rc, p.ID, set))
	})
	s.addAction("workspaces/{id}", patchByID(s.Workspaces.Get, s.Workspaces.Update))
	s.addAction("workspaces/{id}/delete", deleteByID(s.Workspaces.Get, s.Workspaces.Delete, ""))
}

func (rc *requestContext) archiveProject(at time.Time) (actionResult, error) {
	p, err := loadPathRecord(rc, rc.Projects.Get)
	if err != nil {
		return actionResult{}, err
	}
	return resultOf(rc.Projects.Update(rc, p.ID, company.ProjectPatch{ArchivedAt: &at}))
}

// editProjectGoals adds one goal to a project or removes one. The others keep their order, which matters.
func editProjectGoals(rc *requestContext) (actionResult, error) {
	var in struct {
		Add    core.GoalID `json:"add"`
		Remove core.GoalID `json:"drop"`
	}
	p, err := loadPathRecord(rc, rc.Projects.Get)
	if err != nil {
		return actionResult{}, err
	}
	if err := rc.bindForm(&in); err != nil {
		return actionResult{}, err
	}
	return actionResult{}, rc.InTx(rc, rc.company.ID, func(tx context.Context) error {
		if p, err = rc.Projects.Get(tx, p.ID); err != nil {
			return err
		}
		goals := slices.DeleteFunc(slices.Clone(p.Goals), func(id core.GoalID) bool { return id == in.Remove })
		if !in.Add.IsZero() && !slices.Contains(goals, in.Add) {
			goals = append(goals, in.Add)
		}
		_, err = rc.Projects.Update(tx, p.ID, company.ProjectPatch{Goals: &goals})
		return err
	})
}

type projectPage struct {
	company.Project
	Issues     list[issue.Summary]
	Budget     budgetEditor
	Workspaces list[workspace.Workspace]
	// Blank fills the form for a new workspace.
	Blank workspace.Settings
}

func showProject(rc *requestContext) (page, error) {
	var data projectPage
	var err error
	data.Project, err = loadPathRecord(rc, func(ctx context.Context, id core.ProjectID) (_ company.Project, err error) {
		if id.IsZero() {
			if id, err = rc.Projects.Named(ctx, rc.company.ID, rc.r.PathValue("id")); err != nil {
				return company.Project{}, err
			}
		}
		return rc.Projects.Get(ctx, id)
	})
	if err != nil {
		return page{}, err
	}
	if data.Issues, err = rc.issuePage("issues", 2*cardPageSize, issue.Query{ProjectID: data.ID}); err != nil {
		return page{}, err
	}
	if data.Budget, err = rc.budgetOf(budget.ProjectScope, budget.AccountID(data.ID)); err != nil {
		return page{}, err
	}
	data.Workspaces, err = readPage(rc, "workspaces", cardPageSize, func(p core.Page[workspace.ID]) ([]workspace.Workspace, error) {
		return rc.Workspaces.List(rc, workspace.Query{Page: p, CompanyID: rc.company.ID, ProjectID: data.ID})
	})
	return page{Template: "project", Title: data.Name, Section: "projects", Data: data}, err
}
