package board

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/sliceutil"
	"github.com/paperclip/paperclip/issue"
)

// recordCaches holds the records that a page has referred to by id. A deleted one is a zero record.
type recordCaches struct {
	agents   recordCache[core.AgentID, agent.Agent]
	projects recordCache[core.ProjectID, company.Project]
	goals    recordCache[core.GoalID, company.Goal]
	issues   recordCache[core.IssueID, issue.Issue]
}

// recordCache holds records of one kind for the duration of a request.
type recordCache[K core.Key, T core.Row] struct {
	byID map[K]T
	// first is the first page of all of them, once listed is set.
	first  []T
	listed bool
}

func (d *recordCache[K, T]) put(id K, row T) {
	if d.byID == nil {
		d.byID = map[K]T{}
	}
	d.byID[id] = row
}

func (d *recordCache[K, T]) list(read func() ([]T, error)) (_ []T, err error) {
	if !d.listed {
		d.first, err = read()
		d.listed = err == nil
		for _, row := range d.first {
			id, _ := row.Key()
			d.put(id, row)
		}
	}
	return d.first, err
}

func (d *recordCache[K, T]) get(rc *requestContext, id K, read func(context.Context, K) (T, error)) (T, error) {
	row, ok := d.byID[id]
	if ok || id == (K{}) {
		return row, nil
	}
	found, err := read(rc, id)
	if _, owner := found.Key(); owner == rc.company.ID {
		row = found
	}
	if errors.Is(err, core.ErrNotFound) || errors.Is(err, core.ErrForbidden) {
		err = nil
	}
	d.put(id, row)
	return row, err
}

// find is get for a kind of which a page names many, and a company has few.
func (d *recordCache[K, T]) find(rc *requestContext, id K, all func() ([]T, error), read func(context.Context, K) (T, error)) (row T, err error) {
	if id != (K{}) {
		_, err = all()
	}
	if err != nil {
		return row, err
	}
	return d.get(rc, id, read)
}

// allAgents returns summaries of the company's agents, including terminated ones.
func (rc *requestContext) allAgents() ([]agent.Agent, error) {
	return rc.names.agents.list(func() ([]agent.Agent, error) {
		return rc.Agents.List(rc, agent.Query{CompanyID: rc.company.ID, IncludeTerminated: true, Brief: true})
	})
}

func (rc *requestContext) allProjects() ([]company.Project, error) {
	return rc.names.projects.list(func() ([]company.Project, error) {
		return rc.Projects.List(rc, company.ProjectQuery{CompanyID: rc.company.ID, IncludeArchived: true})
	})
}

func (rc *requestContext) allGoals() ([]company.Goal, error) {
	return rc.names.goals.list(func() ([]company.Goal, error) { return rc.Goals.List(rc, company.GoalQuery{CompanyID: rc.company.ID}) })
}

func (rc *requestContext) agent(id core.AgentID) (agent.Agent, error) {
	return rc.names.agents.find(rc, id, rc.allAgents, rc.Agents.Get)
}

func (rc *requestContext) project(id core.ProjectID) (company.Project, error) {
	return rc.names.projects.find(rc, id, rc.allProjects, rc.Projects.Get)
}

func (rc *requestContext) goal(id core.GoalID) (company.Goal, error) {
	return rc.names.goals.find(rc, id, rc.allGoals, rc.Goals.Get)
}

func (rc *requestContext) issue(id core.IssueID) (issue.Issue, error) {
	return rc.names.issues.get(rc, id, rc.Issues.Get)
}

// preloadIssues reads in one call the issues that some rows name.
func preloadIssues[T any](rc *requestContext, rows []T, of func(T) core.IssueID) error {
	var ids []core.IssueID
	for _, row := range rows {
		id := of(row)
		if _, known := rc.names.issues.byID[id]; !known && !id.IsZero() {
			ids = append(ids, id)
			rc.names.issues.put(id, issue.Issue{})
		}
	}
	for some := range slices.Chunk(sliceutil.Distinct(ids), issue.DefaultLimit) {
		found, err := rc.Issues.List(rc, issue.Query{CompanyID: rc.company.ID, IDs: some, IncludeHidden: true, Sort: issue.ByID})
		if err != nil {
			return err
		}
		for _, is := range found {
			rc.names.issues.put(is.ID, is.Issue)
		}
	}
	return nil
}

// recordOptions returns the options for the records that have a label, by name, after one for none
// of them unless that is empty.
func recordOptions[T core.Row](rows []T, none string, label func(T) string) (all []option) {
	for _, row := range rows {
		if id, _ := row.Key(); label(row) != "" {
			all = append(all, option{Value: core.ID[T](id).String(), Label: label(row)})
		}
	}
	slices.SortStableFunc(all, func(a, b option) int { return strings.Compare(strings.ToLower(a.Label), strings.ToLower(b.Label)) })
	if none != "" {
		all = slices.Insert(all, 0, option{Label: none})
	}
	return all
}

func (rc *requestContext) agentOptions(none string) ([]option, error) {
	agents, err := rc.allAgents()
	return recordOptions(agents, none, func(a agent.Agent) string {
		if !a.Status.IsActive() {
			return ""
		}
		return a.Name
	}), err
}

func (rc *requestContext) projectOptions(none string) ([]option, error) {
	projects, err := rc.allProjects()
	return recordOptions(projects, none, func(p company.Project) string {
		if !p.ArchivedAt.IsZero() {
			return ""
		}
		return p.Name
	}), err
}

func (rc *requestContext) goalOptions(none string) ([]option, error) {
	goals, err := rc.allGoals()
	return recordOptions(goals, none, func(g company.Goal) string { return g.Title }), err
}
