package importexport

import (
	"regexp"

	"github.com/paperclip/paperclip/budget"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/company/pack"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat/routine"
	"github.com/paperclip/paperclip/heartbeat/workspace"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/issue"
)

var urlQueryPattern = regexp.MustCompile(`[?#].*`)

func (ex *exporter) readProjects() error {
	for _, pr := range ex.projects {
		from, file := ex.provenance.origins[pr.ID.String()], pack.PathOf[pack.Project](ex.slug(pr.ID))
		out := &pack.Project{
			Path: file, Body: pr.Description, Extra: from.Extra,
			Name: pr.Name, Description: from.Text, Owner: ex.slug(pr.LeadID), Status: zeroIfDefault(pr.Status, company.ProjectBacklog),
			Archived: !pr.ArchivedAt.IsZero(), TargetDate: pr.TargetDate, Color: pr.Color, Workspaces: map[string]pack.Workspace{},
			Budgets: ex.exportBudgets(budget.AccountID(pr.ID)), Inputs: ex.exportInputs(file, pr.Env, from.Inputs),
		}
		for _, id := range pr.Goals {
			out.Goals = append(out.Goals, ex.slug(id))
		}
		ex.p.Projects[ex.slug(pr.ID)] = out
	}
	all, err := kernel.ListAll(ex.tx, ex.Store.Workspaces(), func(p core.Page[workspace.ID]) workspace.Query { return workspace.Query{Page: p} })
	for _, w := range all {
		pr := ex.p.Projects[ex.slug(w.ProjectID)]
		local := w.RepoURL == "" || machinePath.MatchString(w.RepoURL)
		if local || w.Dir != "" {
			ex.noteOmission(pr.Path, "the directory of the workspace %s", w.Name)
		}
		if !local {
			pr.Workspaces[ex.assignSlug(pr.Path, w.ID, w.Name)] = pack.Workspace{
				Name: w.Name, RepoURL: urlQueryPattern.ReplaceAllString(w.RepoURL, ""), RepoRef: w.RepoRef, Mode: string(zeroIfDefault(w.Mode, workspace.Isolated)),
				Setup: ex.exportCommand(pr.Path, w.Setup), Teardown: ex.exportCommand(pr.Path, w.Teardown), TimeoutSec: w.TimeoutSec, Primary: w.Primary,
			}
		}
	}
	return err
}

func (ex *exporter) readIssues() error {
	all, err := ex.refreshIssues(ex.tx, ex.snapshot)
	for _, is := range all {
		name := is.Title
		if ex.usedSlugs["task"+pack.Slug(name)] { // a routine's issues may be thousands of one title
			name = is.Identifier
		}
		ex.slugs[is.Identifier] = ex.assignSlug("task", is.ID, name)
	}
	for _, is := range all {
		file := pack.PathOf[pack.Task](ex.slug(is.ID))
		t := &pack.Task{
			Path: file, Body: is.Description, Extra: ex.provenance.origins[is.ID.String()].Extra,
			Name: is.Title, Assignee: ex.slug(is.AssigneeID), Project: ex.slug(is.ProjectID), Goal: ex.slug(is.GoalID), Parent: ex.slug(is.ParentID),
			Status: string(portableStatus(is.Status, len(is.BlockedBy) > 0)), Priority: zeroIfDefault(is.Priority, issue.Medium),
			BillingCode: is.BillingCode, WorkMode: zeroIfDefault(is.WorkMode, issue.Standard),
		}
		for _, id := range is.Labels {
			t.Labels = append(t.Labels, ex.slug(id))
		}
		for _, id := range is.BlockedBy {
			t.BlockedBy = append(t.BlockedBy, ex.slug(id))
		}
		if is.Policy != nil && !is.Status.Closed() {
			if is.UnderReview() {
				t.Assignee = ex.slug(is.Review.Executor.AgentID)
			}
			ex.exportPolicy(t, *is.Policy)
		}
		ex.noteOmission(file, "tasks' progress, comments, documents, attachments, work products and assignment to people")
		ex.p.Tasks[ex.slug(is.ID)] = t
	}
	return err
}

func (ex *exporter) exportPolicy(t *pack.Task, p issue.Policy) {
	if command := ex.exportCommand(t.Path, p.Check.Command); command != "" {
		t.Check = (issue.Check{Command: command, TimeoutSec: p.Check.TimeoutSec})
		if p.Check.Dir != "" {
			ex.noteOmission(t.Path, "the directory of the completion check")
		}
	}
	for _, s := range p.Stages {
		stage := pack.Stage{Type: s.Type}
		for _, party := range s.Participants {
			if slug := ex.slug(party.AgentID); slug != "" {
				stage.Agents = append(stage.Agents, slug)
			} else {
				stage.Board = true
			}
		}
		t.Stages = append(t.Stages, stage)
	}
}

func (ex *exporter) readRoutines() error {
	all, err := kernel.ListAll(ex.tx, ex.Store.Routines(), func(p core.Page[routine.ID]) routine.Query { return routine.Query{Page: p} })
	for _, r := range all {
		slug := ex.assignSlug("task", r.ID, r.Title)
		t := &pack.Task{
			Path: pack.PathOf[pack.Task](slug), Body: r.Description, Extra: ex.provenance.origins[r.ID.String()].Extra,
			Name: r.Title, Recurring: true, Assignee: ex.slug(r.AssigneeID), Project: ex.slug(r.ProjectID), Goal: ex.slug(r.GoalID),
			Parent: ex.slug(r.ParentID), Status: string(zeroIfDefault(r.Status, routine.Active)), Priority: zeroIfDefault(r.Priority, issue.Medium),
			Concurrency: zeroIfDefault(r.Concurrency, routine.Coalesce), CatchUp: zeroIfDefault(r.CatchUp, routine.SkipMissed),
			CatchUpLimit: zeroIfDefault(r.CatchUpLimit, routine.DefaultCatchUpLimit), Variables: r.Variables,
		}
		triggers, err := ex.Store.Triggers().List(ex.tx, routine.TriggerQuery{RoutineID: r.ID})
		if err != nil {
			return err
		}
		for _, tr := range triggers {
			t.Triggers = append(t.Triggers, routine.TriggerDraft{Kind: tr.Kind,
				Label: nilIfZero(tr.Label), Enabled: nilIfDefault(tr.Enabled, true), Cron: nilIfZero(tr.Cron), Timezone: nilIfZero(tr.Timezone),
				Signing: nilIfZero(tr.Signing), ReplayWindowSec: nilIfZero(tr.ReplayWindowSec)})
		}
		ex.p.Tasks[slug] = t
	}
	return err
}
