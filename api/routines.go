package api

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"

	"github.com/paperclip/paperclip/api/internal/wire"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat/routine"
	"github.com/paperclip/paperclip/internal/sliceutil"
	"github.com/paperclip/paperclip/issue"
)

// recentFiringCount is the number of firings that are returned with a routine.
const recentFiringCount = 25

type routineView struct {
	routine.Routine
	Triggers []routine.Trigger `json:"triggers"`
	// ActiveIssue is the routine's last issue, while that is open.
	ActiveIssue *issue.Ref `json:"activeIssue"`
}

type routineSummary struct {
	routineView
	LastRun *routine.Firing `json:"lastRun"`
}

type routineDetail struct {
	routineView
	RecentRuns []firingView     `json:"recentRuns"`
	Assignee   *manager         `json:"assignee"`
	Project    *company.Project `json:"project"`
	Parent     *issue.Ref       `json:"parentIssue"`
}

type firingView struct {
	routine.Firing
	Issue   *issue.Ref       `json:"linkedIssue"`
	Trigger *routine.Trigger `json:"trigger"`
}

// routineExtras holds the fields of upstream's routine input that the engine's types do not have.
type routineExtras struct {
	Env wire.Unsupported `json:"env"`
}

type routineDraft struct {
	routine.Draft
	routineExtras
}

type routinePatch struct {
	routine.Patch
	routineExtras
}

func (s *server) routineRoutes() {
	addRoute(s, "GET ~/routines", "List routines", s.listRoutines)
	addRoute(s, "POST ~/routines", "Create a routine", func(c *call, in routineDraft) (routine.Routine, error) {
		in.CompanyID = c.company
		return s.Routines.Create(c, in.Draft)
	}).withStatuses(http.StatusCreated)
	addRoute(s, "GET /routines/{routineId}", "Get a routine", s.routineDetail)
	addRoute(s, "PATCH /routines/{routineId}", "Update a routine", func(c *call, in routinePatch) (routine.Routine, error) {
		return s.Routines.Update(c, c.id, in.Patch)
	})
	addRoute(s, "POST /routines/{routineId}/run", "Fire a routine", func(c *call, req routine.Request) (routine.Firing, error) {
		return s.Routines.Fire(c, c.id, req)
	}).withStatuses(http.StatusAccepted)
	addRoute(s, "GET /routines/{routineId}/runs", "List a routine's runs", func(c *call, page core.Page[routine.FiringID]) ([]firingView, error) {
		v, err := s.routineView(c)
		if err != nil {
			return nil, err
		}
		return s.listFirings(c, v, page)
	})
}

// routineViews adds their triggers and open issues to routines of the company that q names.
func (s *server) routineViews(c *call, list []routine.Routine, q routine.TriggerQuery) ([]routineView, error) {
	triggers, err := byID(func(page core.Page[routine.TriggerID]) ([]routine.Trigger, error) {
		q.Page = page
		return s.Routines.Triggers(c, q)
	})
	if err != nil {
		return nil, err
	}
	byRoutine := map[routine.ID][]routine.Trigger{}
	for _, t := range slices.SortedFunc(maps.Values(triggers), func(a, b routine.Trigger) int { return slices.Compare(a.ID[:], b.ID[:]) }) {
		byRoutine[t.RoutineID] = append(byRoutine[t.RoutineID], t)
	}
	issues, err := s.loadIssueRefs(c, q.CompanyID, sliceutil.Map(list, func(r routine.Routine) core.IssueID { return r.LastIssueID }))
	maps.DeleteFunc(issues, func(_ core.IssueID, ref issue.Ref) bool { return ref.Status.Closed() })
	return sliceutil.Map(list, func(r routine.Routine) routineView {
		return routineView{r, byRoutine[r.ID], issues.lookup(r.LastIssueID)}
	}), err
}

// routineView returns the routine in the path.
func (s *server) routineView(c *call) (routineView, error) {
	r, err := s.Routines.Get(c, c.id)
	if err != nil {
		return routineView{}, err
	}
	list, err := s.routineViews(c, []routine.Routine{r}, routine.TriggerQuery{CompanyID: r.CompanyID, RoutineID: r.ID})
	if err != nil {
		return routineView{}, err
	}
	return list[0], nil
}

func (s *server) listRoutines(c *call, q routine.Query) ([]routineSummary, error) {
	q.CompanyID = c.company
	routines, err := s.Routines.List(c, q)
	if len(routines) == 0 {
		return nil, err
	}
	list, err := s.routineViews(c, routines, routine.TriggerQuery{CompanyID: c.company})
	return mapViews(list, err, func(v routineView, _ error) (routineSummary, error) {
		last, err := s.Routines.Firings(c, routine.FiringQuery{RoutineID: v.ID, Limit: 1})
		if len(last) == 0 {
			return routineSummary{routineView: v}, err
		}
		return routineSummary{v, &last[0]}, err
	})
}

func (s *server) routineDetail(c *call, _ none) (d routineDetail, err error) {
	if d.routineView, err = s.routineView(c); err != nil {
		return d, err
	}
	assignee, err := getIfExists(c, d.AssigneeID, s.Agents.Get)
	if err != nil {
		return d, err
	}
	if d.Project, err = getIfExists(c, d.ProjectID, s.Projects.Get); err != nil {
		return d, err
	}
	parent, err := s.loadIssueRefs(c, d.CompanyID, []core.IssueID{d.ParentID})
	if err != nil {
		return d, err
	}
	d.Parent = parent.lookup(d.ParentID)
	if assignee != nil {
		d.Assignee = new(managerOf(*assignee))
	}
	d.RecentRuns, err = s.listFirings(c, d.routineView, core.Page[routine.FiringID]{Limit: recentFiringCount})
	return d, err
}

// getIfExists returns a record, or nil if the id is zero or the record has been deleted.
func getIfExists[K core.Key, T any](c *call, id K, get func(context.Context, K) (T, error)) (*T, error) {
	if id == (K{}) {
		return nil, nil
	}
	row, err := get(c, id)
	if errors.Is(err, core.ErrNotFound) {
		return nil, nil
	}
	return &row, err
}

func (s *server) listFirings(c *call, of routineView, page core.Page[routine.FiringID]) ([]firingView, error) {
	list, err := s.Routines.Firings(c, routine.FiringQuery{RoutineID: of.ID, Page: page})
	if err != nil {
		return nil, err
	}
	issues, err := s.loadIssueRefs(c, of.CompanyID, sliceutil.Map(list, func(f routine.Firing) core.IssueID { return f.IssueID }))
	return sliceutil.Map(list, func(f routine.Firing) firingView {
		v := firingView{Firing: f, Issue: issues.lookup(f.IssueID)}
		if i := slices.IndexFunc(of.Triggers, func(t routine.Trigger) bool { return t.ID == f.TriggerID }); i >= 0 {
			v.Trigger = &of.Triggers[i]
		}
		return v
	}), err
}
