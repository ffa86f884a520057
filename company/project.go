package company

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/company/secret"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/internal/text"
)

// ProjectStatus is how far a project has come.
type ProjectStatus string

// The statuses of a project.
const (
	ProjectBacklog    ProjectStatus = "backlog"
	ProjectPlanned    ProjectStatus = "planned"
	ProjectInProgress ProjectStatus = "in_progress"
	ProjectCompleted  ProjectStatus = "completed"
	ProjectCancelled  ProjectStatus = "cancelled"
)

// Project groups issues.
type Project struct {
	core.Record[core.ProjectID]
	Name string `json:"name"`
	// URLKey is Name as a slug. No other project of the company has it.
	URLKey      string        `json:"urlKey"`
	Description string        `json:"description"`
	Status      ProjectStatus `json:"status"`
	// Goals are what the project serves. Its issues trace to the first by default.
	Goals  []core.GoalID `json:"goalIds"`
	LeadID core.AgentID  `json:"leadAgentId"`
	// TargetDate is a day, such as 2030-12-31.
	TargetDate string    `json:"targetDate"`
	Color      string    `json:"color"`
	ArchivedAt time.Time `json:"archivedAt"`
	// Env is added to the environment of runs on the project's issues, over the agent's
	// own. Its plain values are redacted in whatever a service returns.
	Env map[string]adapter.EnvValue `json:"env"`
	// WorkspaceID is the project's primary workspace, if it has one.
	WorkspaceID WorkspaceID `json:"primaryWorkspaceId"`
}

// WorkspaceID names a workspace: see package heartbeat/workspace.
type WorkspaceID = core.ID[workspaceKind]

type workspaceKind struct{}

// Guarded reports whether work in p gives an agent something that only the board can
// grant: an environment or a workspace.
func (p Project) Guarded() bool { return len(p.Env) > 0 || !p.WorkspaceID.IsZero() }

// Redacted returns p with the plain values of Env redacted.
func (p Project) Redacted() Project {
	p.Env = adapter.RedactEnv(p.Env)
	return p
}

func redactProject(p Project, err error) (Project, error) { return p.Redacted(), err }

// ProjectDraft is a new project.
type ProjectDraft struct {
	CompanyID core.CompanyID `json:"-"`
	// Name gets a number after it if it is taken.
	Name        string `json:"name" validate:"filled,name"`
	Description string `json:"description" validate:"prose"`
	// Status defaults to ProjectBacklog.
	Status     ProjectStatus `json:"status" validate:"omitempty,oneof=backlog planned in_progress completed cancelled"`
	Goals      []core.GoalID `json:"goalIds" validate:"max=100,unique,dive,required"`
	LeadID     core.AgentID  `json:"leadAgentId"`
	TargetDate string        `json:"targetDate" validate:"omitempty,datetime=2006-01-02"`
	Color      string        `json:"color" validate:"omitempty,hexcolor"`
	// Only the board may give Env.
	Env map[string]adapter.EnvValue `json:"env" validate:"max=200"`
}

// ProjectPatch edits a project. Nil fields stay as they are; a zero value clears.
type ProjectPatch struct {
	Name        *string        `json:"name,omitzero" validate:"omitnil,filled,name"`
	Description *string        `json:"description,omitzero" validate:"omitnil,prose"`
	Status      *ProjectStatus `json:"status,omitzero" validate:"omitnil,oneof=backlog planned in_progress completed cancelled"`
	Goals       *[]core.GoalID `json:"goalIds,omitzero" validate:"omitnil,max=100,unique,dive,required"`
	LeadID      *core.AgentID  `json:"leadAgentId,omitzero"`
	TargetDate  *string        `json:"targetDate,omitzero" validate:"omitzero,datetime=2006-01-02"`
	Color       *string        `json:"color,omitzero" validate:"omitzero,hexcolor"`
	ArchivedAt  *time.Time     `json:"archivedAt,omitzero"`
	// Env replaces the whole environment, but a redacted value keeps the stored one.
	// Only the board may change it, or change who leads a project that is [Project.Guarded].
	Env *map[string]adapter.EnvValue `json:"env,omitzero" validate:"omitnil,max=200"`
}

// ProjectQuery selects the projects of a company, oldest first.
type ProjectQuery struct {
	core.Page[core.ProjectID]
	CompanyID       core.CompanyID `json:"-"`
	URLKey          string         `json:"urlKey" validate:"text"`
	IncludeArchived bool           `json:"includeArchived"`
}

// ProjectDeleted is emitted when a project is gone.
type ProjectDeleted struct{ ID core.ProjectID }

// Projects manages projects.
type Projects struct {
	k      *kernel.Kernel
	store  Store
	agents agentChecker
}

// NewProjects returns the Projects of an engine.
func NewProjects(k *kernel.Kernel, store Store, agents agentChecker) *Projects {
	return &Projects{k, store, agents}
}

func (p Project) entity() kernel.Entity { return kernel.Entity{Type: "project", ID: p.ID.String()} }

// Create adds a project.
func (s *Projects) Create(ctx context.Context, d ProjectDraft) (Project, error) {
	return kernel.Write(ctx, s.k, d.CompanyID, kernel.AccessWrite, &d, func(tx *kernel.Tx) (Project, error) {
		p, err := s.save(tx, Project{}, Project{
			Record: kernel.NewRecord[core.ProjectID](tx), Name: d.Name, Description: d.Description,
			Status: cmp.Or(d.Status, ProjectBacklog), Goals: slices.Clone(d.Goals), LeadID: d.LeadID, TargetDate: d.TargetDate, Color: d.Color,
			Env: d.Env,
		})
		tx.AppendAuditEvent("project.created", p.entity(), kernel.Attrs{"name": p.Name})
		return redactProject(p, err)
	})
}

// Get returns a project.
func (s *Projects) Get(ctx context.Context, id core.ProjectID) (Project, error) {
	return redactProject(kernel.GetAuthorized(ctx, s.k, s.store.Projects(), id, kernel.AccessRead))
}

// List returns a company's projects.
func (s *Projects) List(ctx context.Context, q ProjectQuery) ([]Project, error) {
	projects, err := kernel.ListAuthorized(ctx, s.k, s.store.Projects(), q.CompanyID, kernel.AccessRead, q)
	for i, p := range projects {
		projects[i] = p.Redacted()
	}
	return projects, err
}

// Update edits a project.
func (s *Projects) Update(ctx context.Context, id core.ProjectID, patch ProjectPatch) (Project, error) {
	return kernel.Edit(ctx, s.k, s.store.Projects(), id, kernel.AccessWrite, &patch, func(tx *kernel.Tx, before Project) (Project, error) {
		p, changes := before, core.Changes{}
		kernel.Set(changes, "name", &p.Name, patch.Name)
		kernel.Set(changes, "description", &p.Description, patch.Description)
		kernel.Set(changes, "status", &p.Status, patch.Status)
		kernel.SetList(changes, "goalIds", &p.Goals, patch.Goals)
		kernel.Set(changes, "leadAgentId", &p.LeadID, patch.LeadID)
		kernel.Set(changes, "targetDate", &p.TargetDate, patch.TargetDate)
		kernel.Set(changes, "color", &p.Color, patch.Color)
		if patch.Env != nil {
			p.Env = adapter.RestoreEnv(*patch.Env, before.Env)
			if !maps.Equal(p.Env, before.Env) {
				changes["env"] = core.Change{}
			}
		}
		if err := kernel.SetTime(changes, "archivedAt", &p.ArchivedAt, patch.ArchivedAt); err != nil || len(changes) == 0 {
			return redactProject(p, err)
		}
		p.UpdatedAt = tx.Now
		tx.AppendAuditEvent("project.updated", p.entity(), changes)
		return redactProject(s.save(tx, before, p))
	})
}

// Delete removes a project. Its issues stay, without a project.
func (s *Projects) Delete(ctx context.Context, id core.ProjectID) (Project, error) {
	return kernel.Edit(ctx, s.k, s.store.Projects(), id, kernel.AccessAdmin, nil, func(tx *kernel.Tx, p Project) (Project, error) {
		s.store.Projects().Delete(tx, id)
		tx.AppendAuditEvent("project.deleted", p.entity(), kernel.Attrs{"name": p.Name})
		return redactProject(p, tx.Emit(ProjectDeleted{id}))
	})
}

func (s *Projects) save(tx *kernel.Tx, before, p Project) (_ Project, err error) {
	if err := s.checkEnv(tx, before, p); err != nil {
		return p, err
	}
	for _, id := range p.Goals {
		if _, err := kernel.GetReferenced(tx, s.store.Goals(), "goalIds", id); err != nil {
			return p, err
		}
	}
	if p.LeadID != before.LeadID {
		if err := s.agents.CheckAgent(tx, "leadAgentId", p.LeadID); err != nil {
			return p, err
		}
	}
	if p.Name != before.Name {
		p.Name, p.URLKey, err = text.UniqueName(p.Name, "project", core.MaxName, func(key string) (bool, error) {
			same, err := s.store.Projects().List(tx, ProjectQuery{URLKey: key, IncludeArchived: true})
			return len(same) > 0 && same[0].ID != p.ID, err
		})
	}
	s.store.Projects().Put(tx, p)
	return p, err
}

func (s *Projects) listAll(tx *kernel.Tx) ([]Project, error) {
	return kernel.ListAll(tx, s.store.Projects(), func(p core.Page[core.ProjectID]) ProjectQuery {
		return ProjectQuery{Page: p, IncludeArchived: true}
	})
}

func (s *Projects) clearDeletedLead(tx *kernel.Tx, f AgentDeleted) error {
	projects, err := s.listAll(tx)
	for i := 0; i < len(projects) && err == nil; i++ {
		if projects[i].LeadID == f.ID {
			_, err = s.Update(tx, projects[i].ID, ProjectPatch{LeadID: &core.AgentID{}})
		}
	}
	return err
}

func (s *Projects) replaceGoal(tx *kernel.Tx, f GoalReplaced) error {
	if f.Old.IsZero() {
		return nil
	}
	projects, err := s.listAll(tx)
	for _, p := range projects {
		i := slices.Index(p.Goals, f.Old)
		if i < 0 {
			continue
		}
		goals, changes := slices.Clone(p.Goals), core.Changes{}
		goals[i] = f.New
		if f.New.IsZero() || slices.Contains(p.Goals, f.New) {
			goals = slices.Delete(goals, i, i+1)
		}
		kernel.SetList(changes, "goalIds", &p.Goals, &goals)
		s.store.Projects().Put(tx, p)
		tx.AppendAuditEvent("project.updated", p.entity(), changes)
	}
	return err
}

func (s *Projects) checkEnv(tx *kernel.Tx, before, p Project) error {
	changed := !maps.Equal(p.Env, before.Env)
	if tx.Actor.IsAgentOrPlugin() && (changed || p.Guarded() && p.LeadID != before.LeadID) {
		return core.Errorf(core.ErrForbidden, "only the board may change a project's environment, or the lead of one that has an environment or a workspace")
	}
	if !changed {
		return nil
	}
	if err := adapter.ValidateEnv("env", p.Env); err != nil {
		return err
	}
	_, err := secret.Grants(tx, s.store, "env", p.Env)
	return err
}

func (s *Projects) onSecretDeleting(tx *kernel.Tx, f secret.Deleting) error {
	projects, err := s.listAll(tx)
	for _, p := range projects {
		if err := f.RefusalIfUsed("the project "+p.Name, p.Env); err != nil {
			return err
		}
	}
	return err
}
