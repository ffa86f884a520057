package api

import (
	"context"
	"errors"
	"net/http"
	"slices"

	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/api/internal/wire"
	"github.com/paperclip/paperclip/budget"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat/workspace"
	"github.com/paperclip/paperclip/internal/sliceutil"
)

func (s *server) goalRoutes() {
	addRoute(s, "GET ~/goals", "List goals", func(c *call, q company.GoalQuery) ([]company.Goal, error) {
		q.CompanyID = c.company
		return s.Goals.List(c, q)
	})
	addRoute(s, "POST ~/goals", "Create a goal", func(c *call, d company.GoalDraft) (company.Goal, error) {
		d.CompanyID = c.company
		return s.Goals.Create(c, d)
	}).withStatuses(http.StatusCreated)
	addRoute(s, "GET /goals/{goalId}", "Get a goal", func(c *call, _ none) (company.Goal, error) {
		return s.Goals.Get(c, c.id)
	})
	addRoute(s, "PATCH /goals/{goalId}", "Update a goal", func(c *call, p company.GoalPatch) (company.Goal, error) {
		return s.Goals.Update(c, c.id, p)
	})
	addRoute(s, "DELETE /goals/{goalId}", "Delete a goal", func(c *call, _ none) (company.Goal, error) {
		return s.Goals.Delete(c, c.id)
	})
}

type projectView struct {
	company.Project
	// GoalID is the first of the project's goals.
	GoalID   core.GoalID `json:"goalId"`
	GoalRefs []goalRef   `json:"goals"`
	// Budget is the first of the project's limits on money, or nil.
	Budget      *projectBudget        `json:"budget"`
	PauseReason agent.PauseReason     `json:"pauseReason"`
	Workspaces  []workspace.Workspace `json:"workspaces"`
	Primary     *workspace.Workspace  `json:"primaryWorkspace"`
}

type projectBudget struct {
	Cents  int64         `json:"amountCents"`
	Window budget.Window `json:"windowKind"`
}

func projectBudgetOf(a budget.Account) *projectBudget {
	for _, p := range a.Policies {
		if p.Active && p.Metric == budget.Cents && p.Amount > 0 {
			return &projectBudget{p.Amount, p.Window}
		}
	}
	return nil
}

type goalRef struct {
	ID    core.GoalID `json:"id"`
	Title string      `json:"title"`
}

// projectExtras holds the fields of upstream's project input that the engine's types do not have.
type projectExtras struct {
	// GoalID stands for a goalIds of one, unless that is given.
	GoalID *core.GoalID     `json:"goalId"`
	Icon   wire.Unsupported `json:"icon"`
}

func (e projectExtras) goals() []core.GoalID {
	if e.GoalID == nil || e.GoalID.IsZero() {
		return nil
	}
	return []core.GoalID{*e.GoalID}
}

type projectDraft struct {
	company.ProjectDraft
	projectExtras
	Workspace *workspace.Settings `json:"workspace"`
}

type projectPatch struct {
	company.ProjectPatch
	projectExtras
	Workspace wire.Unsupported `json:"workspace"`
}

func (s *server) projectRoutes() {
	addRoute(s, "GET ~/projects", "List projects", func(c *call, q company.ProjectQuery) ([]projectView, error) {
		q.CompanyID = c.company
		projects, err := s.Projects.List(c, q)
		if err != nil {
			return nil, err
		}
		return s.projectViews(c, projects)
	})
	addRoute(s, "POST ~/projects", "Create a project", func(c *call, in projectDraft) (projectView, error) {
		in.CompanyID = c.company
		if in.Goals == nil {
			in.Goals = in.goals()
		}
		return s.showProject(c)(s.createProject(c, in))
	}).withStatuses(http.StatusCreated)
	addRoute(s, "GET /projects/{projectId}", "Get a project", func(c *call, _ none) (projectView, error) {
		return s.showProject(c)(s.Projects.Get(c, c.project))
	})
	addRoute(s, "PATCH /projects/{projectId}", "Update a project", func(c *call, in projectPatch) (projectView, error) {
		if in.Goals == nil && in.GoalID != nil {
			in.Goals = new(in.goals())
		}
		return s.showProject(c)(s.Projects.Update(c, c.project, in.ProjectPatch))
	})
	addRoute(s, "DELETE /projects/{projectId}", "Delete a project", func(c *call, _ none) (projectView, error) {
		return s.showProject(c)(s.Projects.Delete(c, c.project))
	})
}

func (s *server) createProject(c *call, in projectDraft) (p company.Project, err error) {
	if in.Workspace == nil {
		return s.Projects.Create(c, in.ProjectDraft)
	}
	var rejected error
	w, err := s.Workspaces.CreateWith(c, in.CompanyID, *in.Workspace, func(ctx context.Context) (core.ProjectID, error) {
		p, rejected = s.Projects.Create(ctx, in.ProjectDraft)
		return p.ID, rejected
	})
	if bad, ok := errors.AsType[*core.Error](err); ok && rejected == nil && len(bad.Fields) > 0 {
		err = core.Invalid("workspace."+bad.Fields[0].Path[0], "%s", bad.Fields[0].Message)
	}
	p.WorkspaceID = w.ID
	return p, err
}

func (s *server) showProject(c *call) func(company.Project, error) (projectView, error) {
	return func(p company.Project, err error) (projectView, error) {
		if err != nil {
			return projectView{}, err
		}
		list, err := s.projectViews(c, []company.Project{p})
		if err != nil {
			return projectView{}, err
		}
		return list[0], nil
	}
}

// projectViews shows projects of one company.
func (s *server) projectViews(c *call, projects []company.Project) ([]projectView, error) {
	if len(projects) == 0 {
		return nil, nil
	}
	accounts, err := s.Budgets.Accounts(c, projects[0].CompanyID, sliceutil.Map(projects, func(p company.Project) budget.AccountID { return budget.AccountID(p.ID) })...)
	if err != nil {
		return nil, err
	}
	spaces, err := s.workspacesOf(c, projects)
	if err != nil {
		return nil, err
	}
	var goals map[core.GoalID]company.Goal
	if slices.ContainsFunc(projects, func(p company.Project) bool { return len(p.Goals) > 0 }) {
		goals, err = byID(func(page core.Page[core.GoalID]) ([]company.Goal, error) {
			return s.Goals.List(c, company.GoalQuery{Page: page, CompanyID: projects[0].CompanyID})
		})
	}
	return sliceutil.Map(projects, func(p company.Project) projectView {
		account := accounts[budget.AccountID(p.ID)]
		v := projectView{
			Project: p, GoalRefs: sliceutil.Map(p.Goals, func(id core.GoalID) goalRef { return goalRef{id, goals[id].Title} }),
			Budget: projectBudgetOf(account), PauseReason: pauseReason(account.Exhausted()),
		}
		v.Workspaces = spaces[p.ID]
		if i := slices.IndexFunc(v.Workspaces, func(w workspace.Workspace) bool { return w.Primary }); i >= 0 {
			v.Primary = &v.Workspaces[i]
		}
		if len(p.Goals) > 0 {
			v.GoalID = p.Goals[0]
		}
		return v
	}), err
}
