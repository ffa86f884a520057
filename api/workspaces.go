package api

import (
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat/workspace"
	"github.com/paperclip/paperclip/internal/sliceutil"
	"github.com/paperclip/paperclip/issue"
)

// worktreeView is a worktree as upstream's execution workspace.
type worktreeView struct {
	workspace.Worktree
	Mode     workspace.Mode `json:"mode"`
	Strategy string         `json:"strategyType"`
}

func worktreeViewOf(t workspace.Worktree) worktreeView {
	return worktreeView{t, workspace.Isolated, "git_worktree"}
}

func (s *server) workspaceRoutes() {
	addRoute(s, "GET /projects/{projectId}/workspaces", "List a project's workspaces", func(c *call, _ none) ([]workspace.Workspace, error) {
		p, err := s.Projects.Get(c, c.project)
		if err != nil {
			return nil, err
		}
		return s.Workspaces.List(c, workspace.Query{CompanyID: p.CompanyID, ProjectID: p.ID})
	})
	addRoute(s, "POST /projects/{projectId}/workspaces", "Add a workspace to a project", func(c *call, set workspace.Settings) (workspace.Workspace, error) {
		return s.Workspaces.Create(c, c.project, set)
	}).withStatuses(http.StatusCreated)
	addRoute(s, "PATCH /projects/{projectId}/workspaces/{workspaceId}", "Update a workspace", func(c *call, p workspace.Patch) (w workspace.Workspace, err error) {
		if err := s.inProject(c); err != nil {
			return w, err
		}
		return s.Workspaces.Update(c, c.id, p)
	})
	addRoute(s, "DELETE /projects/{projectId}/workspaces/{workspaceId}", "Remove a workspace, but not its files", func(c *call, _ none) (w workspace.Workspace, err error) {
		if err := s.inProject(c); err != nil {
			return w, err
		}
		return s.Workspaces.Delete(c, c.id)
	})
	addRoute(s, "GET ~/execution-workspaces", "List the worktrees of issues", func(c *call, q workspace.WorktreeQuery) ([]worktreeView, error) {
		q.CompanyID = c.company
		trees, err := s.Workspaces.Worktrees(c, q)
		return sliceutil.Map(trees, worktreeViewOf), err
	})
	addRoute(s, "GET /execution-workspaces/{executionWorkspaceId}", "Get a worktree", func(c *call, _ none) (worktreeView, error) {
		t, err := s.Workspaces.Worktree(c, c.id)
		return worktreeViewOf(t), err
	})
	addRoute(s, "POST /execution-workspaces/{executionWorkspaceId}/cleanup", "Remove a worktree now, unless that could lose work", func(c *call, _ none) (worktreeView, error) {
		t, err := s.Workspaces.Clean(c, c.id)
		return worktreeViewOf(t), err
	}).longRunning = true
}

// inProject rejects a path whose workspace is not its project's.
func (s *server) inProject(c *call) error {
	w, err := s.Workspaces.Get(c, c.id)
	if err == nil && w.ProjectID != c.project {
		return core.Errorf(core.ErrNotFound, "the project has no workspace %s", w.ID)
	}
	return err
}

// workspacesOf returns the workspaces of some projects of one company, oldest first.
func (s *server) workspacesOf(c *call, projects []company.Project) (map[core.ProjectID][]workspace.Workspace, error) {
	if !slices.ContainsFunc(projects, func(p company.Project) bool { return !p.WorkspaceID.IsZero() }) {
		return nil, nil
	}
	all, err := byID(func(page core.Page[workspace.ID]) ([]workspace.Workspace, error) {
		return s.Workspaces.List(c, workspace.Query{Page: page, CompanyID: projects[0].CompanyID})
	})
	out := map[core.ProjectID][]workspace.Workspace{}
	for _, w := range slices.SortedFunc(maps.Values(all), func(a, b workspace.Workspace) int { return strings.Compare(a.ID.String(), b.ID.String()) }) {
		out[w.ProjectID] = append(out[w.ProjectID], w)
	}
	return out, err
}

// worktreeOf returns the worktree of an issue that an engine call returned, or nil.
func (s *server) worktreeOf(c *call, is issue.Issue, err error) (*worktreeView, error) {
	if err != nil {
		return nil, err
	}
	t, err := s.Workspaces.WorktreeOf(c, is)
	if t == nil {
		return nil, err
	}
	return new(worktreeViewOf(*t)), err
}
