// Package workspace manages the directories in which agents work on a project: one shared directory, in which
// runs are serialized, or a git worktree for each issue.
package workspace

import (
	"cmp"
	"context"
	"slices"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/issue"
)

// MaxPerProject is the most workspaces that a project may have.
const MaxPerProject = 20

// ID names a [Workspace].
type ID = company.WorkspaceID

// Mode is how runs share a workspace.
type Mode string

// The modes.
const (
	// Shared serializes runs in one directory.
	Shared Mode = "shared_workspace"
	// Isolated gives each issue a git worktree and a branch.
	Isolated Mode = "isolated_workspace"
)

// Settings are the fields of a workspace that the board sets. It needs a Dir or a RepoURL.
type Settings struct {
	// Name defaults to the last part of Dir or RepoURL.
	Name string `json:"name" validate:"name"`
	// Dir is an existing directory, by its absolute path. It is stored with its links resolved.
	Dir string `json:"cwd" validate:"max=4096,text,line"`
	// RepoURL is cloned into the data directory if there is no Dir.
	RepoURL string `json:"repoUrl" validate:"max=4096,text,line"`
	// RepoRef is the branch, tag or commit that work starts from. It defaults to HEAD.
	RepoRef string `json:"repoRef" validate:"name"`
	// Mode defaults to Isolated for a git repository, and otherwise to Shared.
	Mode Mode `json:"mode" validate:"omitempty,oneof=shared_workspace isolated_workspace"`
	// Setup is a shell command that runs once in each directory, and again when it changes.
	Setup string `json:"setupCommand" validate:"max=8000,text"`
	// Teardown is a shell command that runs in a worktree before it is removed.
	Teardown string `json:"cleanupCommand" validate:"max=8000,text"`
	// TimeoutSec limits each of those commands, and each of git's. It defaults to 600.
	TimeoutSec int `json:"timeoutSec" validate:"min=0,max=3600"`
	// Primary marks the workspace that runs use. A project that has any has exactly one.
	Primary bool `json:"isPrimary"`
}

// Workspace is where a project's files are.
type Workspace struct {
	core.Record[ID]
	ProjectID core.ProjectID `json:"projectId"`
	Settings
}

func (w Workspace) entity() kernel.Entity {
	return kernel.Entity{Type: "project", ID: w.ProjectID.String()}
}

// Patch edits a workspace. Nil fields stay as they are; a zero value restores the default.
type Patch struct {
	Name       *string `json:"name,omitzero"`
	Dir        *string `json:"cwd,omitzero"`
	RepoURL    *string `json:"repoUrl,omitzero"`
	RepoRef    *string `json:"repoRef,omitzero"`
	Mode       *Mode   `json:"mode,omitzero"`
	Setup      *string `json:"setupCommand,omitzero"`
	Teardown   *string `json:"cleanupCommand,omitzero"`
	TimeoutSec *int    `json:"timeoutSec,omitzero"`
	// Primary can be cleared only by setting it on another workspace.
	Primary *bool `json:"isPrimary,omitzero"`
}

func (p Patch) apply(to Settings) (Settings, core.Changes) {
	c := core.Changes{}
	kernel.Set(c, "name", &to.Name, p.Name)
	kernel.Set(c, "cwd", &to.Dir, p.Dir)
	kernel.Set(c, "repoUrl", &to.RepoURL, p.RepoURL)
	kernel.Set(c, "repoRef", &to.RepoRef, p.RepoRef)
	kernel.Set(c, "mode", &to.Mode, p.Mode)
	kernel.Set(c, "setupCommand", &to.Setup, p.Setup)
	kernel.Set(c, "cleanupCommand", &to.Teardown, p.Teardown)
	kernel.Set(c, "timeoutSec", &to.TimeoutSec, p.TimeoutSec)
	kernel.Set(c, "isPrimary", &to.Primary, p.Primary)
	return to, c
}

// Query selects the workspaces of a company, oldest first.
type Query struct {
	core.Page[ID]
	CompanyID core.CompanyID `json:"-"`
	ProjectID core.ProjectID `json:"-"`
}

// Store is what this package needs of a store.
type Store interface {
	issue.Store
	Workspaces() core.Table[ID, Workspace, Query]
	Worktrees() core.Table[WorktreeID, Worktree, WorktreeQuery]
	WorkspaceTurns() core.Table[core.CompanyID, DirectoryLocks, core.Page[core.CompanyID]]
}

// Deps are the parts of an engine that workspaces need.
type Deps struct {
	// Allowed says that boards may make and edit workspaces.
	Allowed bool
	Kernel  *kernel.Kernel
	Store   Store
	DataDir string
	Sandbox adapter.Sandbox
	// Hidden is as in [adapter.Access].
	Hidden []string
}

// Service manages workspaces. Only the board may change any.
type Service struct {
	deps  Deps
	k     *kernel.Kernel
	store Store
	host  Host
	// cleanupSlots is a semaphore for the clean-ups in progress.
	cleanupSlots chan struct{}
}

// NewService returns the Service of an engine.
func NewService(d Deps) *Service {
	s := &Service{deps: d, k: d.Kernel, store: d.Store, cleanupSlots: make(chan struct{}, maxConcurrentCleanups)}
	kernel.RegisterTaskHandler(s.k, cleanupTaskKind, s.onCleanDue)
	return s
}

// Create adds a workspace to a project. The first becomes the primary one.
func (s *Service) Create(ctx context.Context, id core.ProjectID, set Settings) (Workspace, error) {
	p, err := kernel.GetAuthorized(ctx, s.k, s.store.Projects(), id, kernel.AccessAdmin)
	if err != nil {
		return Workspace{}, err
	}
	return s.CreateWith(ctx, p.CompanyID, set, func(context.Context) (core.ProjectID, error) { return id, nil })
}

// CreateWith is Create for the project that a function makes in the same transaction.
func (s *Service) CreateWith(ctx context.Context, in core.CompanyID, set Settings, project func(context.Context) (core.ProjectID, error)) (Workspace, error) {
	set, err := s.normalizeSettings(ctx, in, set)
	if err != nil {
		return Workspace{}, err
	}
	return kernel.Write(ctx, s.k, in, kernel.AccessAdmin, nil, func(tx *kernel.Tx) (w Workspace, err error) {
		w = Workspace{Record: kernel.NewRecord[ID](tx), Settings: set}
		if w.ProjectID, err = project(tx); err != nil {
			return w, err
		}
		tx.AppendAuditEvent("project.workspace_created", w.entity(), kernel.Attrs{"workspaceId": w.ID, "settings": set})
		return s.saveWorkspace(tx, w)
	})
}

// Get returns a workspace.
func (s *Service) Get(ctx context.Context, id ID) (Workspace, error) {
	return kernel.GetAuthorized(ctx, s.k, s.store.Workspaces(), id, kernel.AccessRead)
}

// List returns a company's workspaces.
func (s *Service) List(ctx context.Context, q Query) ([]Workspace, error) {
	return kernel.ListAuthorized(ctx, s.k, s.store.Workspaces(), q.CompanyID, kernel.AccessRead, q)
}

// Update edits a workspace. Live runs stay where they are.
func (s *Service) Update(ctx context.Context, id ID, p Patch) (Workspace, error) {
	seen, err := kernel.GetAuthorized(ctx, s.k, s.store.Workspaces(), id, kernel.AccessAdmin)
	if err != nil {
		return seen, err
	}
	set, changes := p.apply(seen.Settings)
	if seen.Primary && !set.Primary {
		return seen, core.Invalid("isPrimary", "is cleared by making another workspace the primary one")
	}
	if set, err = s.normalizeSettings(ctx, seen.CompanyID, set); err != nil || set == seen.Settings {
		return seen, err
	}
	return kernel.Edit(ctx, s.k, s.store.Workspaces(), id, kernel.AccessAdmin, nil, func(tx *kernel.Tx, w Workspace) (Workspace, error) {
		if w.Settings != seen.Settings {
			return w, core.Errorf(core.ErrConflict, "the workspace %v was changed concurrently; try again", id)
		}
		w.Settings, w.UpdatedAt = set, tx.Now
		tx.AppendAuditEvent("project.workspace_updated", w.entity(), kernel.Attrs{"workspaceId": id, "changes": changes})
		return s.saveWorkspace(tx, w)
	})
}

// Delete removes a workspace from its project, and leaves its files. If it was the
// primary one, the oldest of the rest takes its place.
func (s *Service) Delete(ctx context.Context, id ID) (Workspace, error) {
	return kernel.Edit(ctx, s.k, s.store.Workspaces(), id, kernel.AccessAdmin, nil, func(tx *kernel.Tx, w Workspace) (Workspace, error) {
		s.store.Workspaces().Delete(tx, id)
		tx.AppendAuditEvent("project.workspace_deleted", w.entity(), kernel.Attrs{"workspaceId": id, "name": w.Name})
		return w, s.selectPrimary(tx, w.ProjectID, ID{})
	})
}

func (s *Service) saveWorkspace(tx *kernel.Tx, w Workspace) (Workspace, error) {
	s.store.Workspaces().Put(tx, w)
	var chosen ID
	if w.Primary {
		chosen = w.ID
	}
	if err := s.selectPrimary(tx, w.ProjectID, chosen); err != nil {
		return w, err
	}
	return s.store.Workspaces().Get(tx, w.ID)
}

// selectPrimary makes one of a project's workspaces primary: chosen or, if that is zero, the current primary,
// or else the oldest.
func (s *Service) selectPrimary(tx *kernel.Tx, id core.ProjectID, chosen ID) error {
	p, lookupErr := s.store.Projects().Get(tx, id)
	all, err := s.store.Workspaces().List(tx, Query{ProjectID: id})
	switch {
	case lookupErr != nil || err != nil:
		return cmp.Or(lookupErr, err)
	case len(all) > MaxPerProject:
		return core.Errorf(core.ErrRule, "a project may have at most %d workspaces", MaxPerProject)
	case len(all) > 0 && chosen.IsZero():
		chosen = all[max(slices.IndexFunc(all, func(w Workspace) bool { return w.Primary }), 0)].ID
	}
	for _, w := range all {
		w.Primary = w.ID == chosen
		s.store.Workspaces().Put(tx, w)
	}
	p.WorkspaceID = chosen
	s.store.Projects().Put(tx, p)
	return s.scheduleProjectCleanup(tx, id)
}
