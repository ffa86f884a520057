package board

import (
	"slices"

	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/issue"
)

func (s *server) goalRoutes() {
	s.addPage("goals", func(rc *requestContext) (page, error) {
		tree, err := rc.goalTree(core.GoalID{})
		return page{Template: "goals", Title: "Goals", Section: "goals", Data: tree}, err
	})
	s.addPage("goals/new", func(rc *requestContext) (page, error) {
		g := company.Goal{Level: company.CompanyLevel, Status: company.GoalActive}
		g.ParentID, _ = core.ParseID[core.GoalID](rc.formText("parentId"))
		if !g.ParentID.IsZero() { // a malformed one means none
			g.Level = company.TeamLevel
		}
		return page{Template: "new-goal", Title: "New goal", Section: "goals", Data: g}, nil
	})
	s.addPage("goals/{id}", showGoal)
	s.addAction("goals", func(rc *requestContext) (actionResult, error) {
		d := company.GoalDraft{CompanyID: rc.company.ID}
		if err := rc.bindForm(&d); err != nil {
			return actionResult{}, err
		}
		g, err := rc.Goals.Create(rc, d)
		return actionResult{To: "goals/" + g.ID.String()}, err
	})
	s.addAction("goals/{id}", patchByID(s.Goals.Get, s.Goals.Update))
	s.addAction("goals/{id}/delete", deleteByID(s.Goals.Get, s.Goals.Delete, "goals"))
}

// Limits on a goal tree: the descendants shown below one page of goals, and the total depth.
const (
	maxTreeGoals = 150
	maxTreeDepth = 8
)

// goalTree is a page of goals, each before those under it.
type goalTree struct {
	list[goalRow]
	// Cut is true if some descendants are omitted.
	Cut bool
}

type goalRow struct {
	company.Goal
	Depth int
}

// goalTree reads the goals under one, or under none, a level at a time.
func (rc *requestContext) goalTree(root core.GoalID) (tree goalTree, _ error) {
	top, err := readPage(rc, "after", pageSize, func(p core.Page[core.GoalID]) ([]company.Goal, error) {
		q := company.GoalQuery{Page: p, CompanyID: rc.company.ID, Roots: root.IsZero()}
		if !q.Roots {
			q.Parents = []core.GoalID{root}
		}
		return rc.Goals.List(rc, q)
	})
	under, level, room := map[core.GoalID][]company.Goal{root: top.Rows}, top.Rows, maxTreeGoals
	for depth := 1; err == nil && len(level) > 0 && !tree.Cut; depth++ {
		if depth == maxTreeDepth {
			room = 0
		}
		q := company.GoalQuery{Limit: room + 1, CompanyID: rc.company.ID}
		for _, g := range level {
			q.Parents = append(q.Parents, g.ID)
		}
		level, err = rc.Goals.List(rc, q)
		tree.Cut, level = len(level) > room, level[:min(len(level), room)]
		room -= len(level)
		for _, g := range level {
			under[g.ParentID] = append(under[g.ParentID], g)
		}
	}
	var walk func(core.GoalID, int)
	walk = func(id core.GoalID, depth int) {
		goals := under[id]
		delete(under, id) // levels that were read around a move may hold a cycle
		for _, g := range goals {
			tree.Rows = append(tree.Rows, goalRow{g, depth})
			walk(g.ID, depth+1)
		}
	}
	walk(root, 0)
	tree.pager = top.pager
	return tree, err
}

func showGoal(rc *requestContext) (page, error) {
	var data struct {
		company.Goal
		Under    goalTree
		Issues   list[issue.Summary]
		Projects list[company.Project]
	}
	var err error
	if data.Goal, err = loadPathRecord(rc, rc.Goals.Get); err != nil {
		return page{}, err
	}
	if data.Under, err = rc.goalTree(data.ID); err != nil {
		return page{}, err
	}
	if data.Issues, err = rc.issuePage("issues", 2*cardPageSize, issue.Query{GoalID: data.ID}); err != nil {
		return page{}, err
	}
	projects, err := rc.allProjects()
	if err != nil {
		return page{}, err
	}
	data.Projects = pageOf(rc, "projects", slices.DeleteFunc(slices.Clone(projects), func(p company.Project) bool { return !slices.Contains(p.Goals, data.ID) }))
	p := page{Template: "goal", Title: data.Title, Section: "goals", Data: data}
	parent, err := rc.goal(data.ParentID)
	if parent.Title != "" {
		p.Crumbs = []link{{parent.Title, "goals/" + parent.ID.String()}}
	}
	return p, err
}
