package board

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat/routine"
	"github.com/paperclip/paperclip/issue"
)

func (s *server) routineRoutes() {
	s.addPage("routines", showRoutines)
	s.addPage("routines/new", func(*requestContext) (page, error) {
		blank := routine.Template{Priority: issue.Medium, Concurrency: routine.Coalesce, CatchUp: routine.SkipMissed}
		return page{Template: "new-routine", Title: "New routine", Section: "routines", Data: blank}, nil
	})
	s.addPage("routines/{id}", showRoutine)
	s.addAction("routines", createRoutine)
	s.addAction("routines/{id}", patchByID(s.Routines.Get, s.Routines.Update))
	s.addAction("routines/{id}/fire", fireRoutine)
	s.addAction("routines/{id}/variables", editVariables)
	s.triggerRoutes()
}

// routineRow is a routine with its triggers.
type routineRow struct {
	routine.Routine
	Triggers []routine.Trigger
}

// Next is the trigger that is due first, or a zero one.
func (r routineRow) Next() (next routine.Trigger) {
	for _, t := range r.Triggers {
		if !t.NextRunAt.IsZero() && (next.NextRunAt.IsZero() || t.NextRunAt.Before(next.NextRunAt)) {
			next = t
		}
	}
	return next
}

func showRoutines(rc *requestContext) (page, error) {
	l, err := readPage(rc, "after", pageSize, func(p core.Page[routine.ID]) (rows []routineRow, err error) {
		found, err := rc.Routines.List(rc, routine.Query{Page: p, CompanyID: rc.company.ID})
		if err != nil {
			return nil, err
		}
		// Past a page of triggers, a routine is listed without its next time.
		triggers, err := rc.Routines.Triggers(rc, routine.TriggerQuery{CompanyID: rc.company.ID})
		if err != nil {
			return nil, err
		}
		of := map[routine.ID][]routine.Trigger{}
		for _, t := range triggers {
			of[t.RoutineID] = append(of[t.RoutineID], t)
		}
		for _, r := range found {
			rows = append(rows, routineRow{r, of[r.ID]})
		}
		return rows, nil
	})
	return page{Template: "routines", Title: "Routines", Section: "routines", Data: l}, err
}

type routinePage struct {
	routineRow
	Firings list[routine.Firing]
	// Hooks is as in [requestContext.webhookURL].
	Hooks func(routine.Trigger) string
}

// variablePrefix starts the names of the fields that give variables their values.
const variablePrefix = "variable:"

// Inputs are the fields for its variables, with their defaults.
func (p routinePage) Inputs() (fields []field) {
	for _, x := range p.Variables {
		value := string(core.OrNil(x.Default))
		_ = json.Unmarshal(x.Default, &value) // a number or a boolean stays as it is written
		f := newField("text", variablePrefix+x.Name, cmp.Or(x.Label, humanizeName(x.Name)), value)
		f.Required = x.Required
		switch x.Type {
		case "textarea":
			f.Kind = "area"
		case "number":
			f.Kind, f.Step = "number", "any"
		case "boolean":
			f.Kind, f.Options = "choice", []option{{}, {"true", "Yes"}, {"false", "No"}}
		case "select":
			f.Kind, f.Options = "choice", []option{{}}
			for _, o := range x.Options {
				f.Options = append(f.Options, option{o, o})
			}
		}
		fields = append(fields, f)
	}
	return fields
}

func showRoutine(rc *requestContext) (_ page, err error) {
	data := routinePage{Hooks: rc.webhookURL}
	if data.Routine, err = loadPathRecord(rc, rc.Routines.Get); err != nil {
		return page{}, err
	}
	if data.Triggers, err = rc.Routines.Triggers(rc, routine.TriggerQuery{CompanyID: rc.company.ID, RoutineID: data.ID}); err != nil {
		return page{}, err
	}
	data.Firings, err = readPage(rc, "after", 2*cardPageSize, func(p core.Page[routine.FiringID]) ([]routine.Firing, error) {
		return rc.Routines.Firings(rc, routine.FiringQuery{Page: p, RoutineID: data.ID})
	})
	if err != nil {
		return page{}, err
	}
	err = preloadIssues(rc, data.Firings.Rows, func(f routine.Firing) core.IssueID { return f.IssueID })
	return page{Template: "routine", Title: data.Title, Section: "routines", Data: data}, err
}

// createRoutine adds a routine and, if the form has one, its schedule: both or neither.
func createRoutine(rc *requestContext) (out actionResult, _ error) {
	d, schedule := routine.Draft{CompanyID: rc.company.ID}, routine.TriggerDraft{Kind: routine.BySchedule}
	if err := rc.bindForm(&d); err != nil {
		return out, err
	}
	if err := rc.bindForm(&schedule.TriggerPatch); err != nil {
		return out, err
	}
	err := rc.InTx(rc, rc.company.ID, func(tx context.Context) error {
		r, err := rc.Routines.Create(tx, d)
		out.To = "routines/" + r.ID.String()
		if err == nil && rc.formText("cronExpression") != "" {
			_, err = rc.Routines.AddTrigger(tx, r.ID, schedule)
		}
		return err
	})
	return out, err
}

func fireRoutine(rc *requestContext) (actionResult, error) {
	r, err := loadPathRecord(rc, rc.Routines.Get)
	if err != nil {
		return actionResult{}, err
	}
	values := routine.Values{}
	for _, x := range r.Variables {
		if rc.formValues().Has(variablePrefix + x.Name) {
			values[x.Name], _ = json.Marshal(rc.formText(variablePrefix + x.Name)) // any text is a string
		}
	}
	f, err := rc.Routines.Fire(rc, r.ID, routine.Request{Variables: values})
	switch {
	case err != nil || f.Created:
		return actionResult{Notice: "Issue created"}, err
	case f.Status == routine.Failed:
		return actionResult{}, core.Errorf(core.ErrRule, "no issue was created: %s", f.Reason)
	}
	return actionResult{Notice: "No issue was created. The history says why."}, nil
}

// editVariables adds a variable to a routine, or replaces or drops the one with its name.
func editVariables(rc *requestContext) (actionResult, error) {
	var x routine.Variable
	r, err := loadPathRecord(rc, rc.Routines.Get)
	if err != nil {
		return actionResult{}, err
	}
	if err := rc.bindForm(&x); err != nil {
		return actionResult{}, err
	}
	if value := rc.formText("default"); value != "" {
		x.Default, _ = json.Marshal(value) // any text is a string
	}
	for choice := range strings.SplitSeq(rc.formText("choices"), ",") {
		choice = strings.TrimSpace(choice)
		if choice != "" {
			x.Options = append(x.Options, choice)
		}
	}
	if x.Type == "select" && len(x.Options) == 0 {
		return actionResult{}, core.Invalid("choices", "must list what may be chosen")
	}
	drop := rc.formText("drop")
	return actionResult{}, rc.InTx(rc, rc.company.ID, func(tx context.Context) error {
		if r, err = rc.Routines.Get(tx, r.ID); err != nil {
			return err
		}
		all := slices.DeleteFunc(slices.Clone(r.Variables), func(old routine.Variable) bool { return old.Name == cmp.Or(drop, x.Name) })
		if drop == "" {
			all = append(all, x)
		}
		_, err = rc.Routines.Update(tx, r.ID, routine.Patch{Variables: &all})
		return err
	})
}
