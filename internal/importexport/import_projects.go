package importexport

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/budget"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/company/pack"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat/routine"
	"github.com/paperclip/paperclip/heartbeat/workspace"
	"github.com/paperclip/paperclip/internal/sliceutil"
	"github.com/paperclip/paperclip/internal/text"
	"github.com/paperclip/paperclip/issue"
)

func (im *importer) addGoals() error {
	existing, rank := map[string]core.GoalID{}, map[string]int{}
	for _, g := range im.before.goals {
		existing[g.Title] = g.ID
	}
	for i, title := range im.p.Company.Goals {
		rank[title] = i - len(im.p.Company.Goals)
	}
	order := sortedKeys(im.p.Goals) // those of COMPANY.md go first, since the oldest is the default
	slices.SortStableFunc(order, func(a, b string) int { return rank[im.p.Goals[a].Title] - rank[im.p.Goals[b].Title] })
	return visitParentsFirst(im.p.Goals, order, func(g *pack.Goal) string { return g.Parent }, func(slug string, g *pack.Goal) error {
		im.goals[slug] = existing[g.Title]
		if !im.goals[slug].IsZero() {
			return nil
		}
		d := company.GoalDraft{
			CompanyID: im.tx.Company, Title: text.OneLine(g.Title), Description: g.Description, Level: cmp.Or(g.Level, company.CompanyLevel),
			Status: cmp.Or(g.Status, company.GoalActive), ParentID: im.goals[g.Parent], OwnerID: im.agents[g.Owner],
		}
		if brief := text.Truncate(d.Title, core.MaxTitle); brief != d.Title && d.Description == "" {
			d.Title, d.Description = brief, g.Title
		}
		created, err := im.Goals.Create(im.tx, d)
		im.goals[slug], im.provenance.origins[created.ID.String()] = created.ID, origin{Slug: slug}
		return prefixWithFile("the goal "+slug, err)
	})
}

func (im *importer) addProjects() (err error) {
	existing := map[string]company.Project{}
	for _, pr := range im.before.projects {
		existing[pr.URLKey] = pr
	}
	for _, slug := range sortedKeys(im.p.Projects) {
		pr := im.p.Projects[slug]
		pr.Name = cmp.Or(im.req.Names[slug], pr.Name)
		now, taken := existing[text.Slug(pr.Name, "project")]
		action, reason := im.resolveCollision(taken)
		if action == pack.Created {
			now = company.Project{}
		} else if now.Guarded() {
			im.addNote(pack.NoteGrant, pr.Path, "its tasks join the company's own project, which has a workspace or variables")
		}
		if action != pack.Skipped {
			delete(existing, now.URLKey)
			if now, err = im.putProject(slug, pr, now); err != nil {
				return prefixWithFile(pr.Path, err)
			}
		}
		im.projects[slug] = now.ID
		im.out.Projects = append(im.out.Projects, im.newOutcome(slug, pr.Path, now.Name, now.ID, action, reason))
	}
	return nil
}

// putProject creates a project, or gives now its settings.
func (im *importer) putProject(slug string, pr *pack.Project, now company.Project) (company.Project, error) {
	inputs := withEnv(pr.Inputs, pr.Env)
	env, err := im.resolveInputs(pr.Path, pack.Need{Project: slug}, inputs)
	if err == nil && now.ID.IsZero() {
		now, err = im.Projects.Create(im.tx, company.ProjectDraft{CompanyID: im.tx.Company, Name: pr.Name})
	}
	if err != nil {
		return now, err
	}
	from := origin{Slug: slug, Extra: pr.Extra, Inputs: withoutDefaults(inputs)}
	if pr.Body != "" {
		from.Text = pr.Description
	}
	im.provenance.origins[now.ID.String()] = from
	patch := company.ProjectPatch{
		Description: new(cmp.Or(pr.Body, pr.Description)), Status: nilIfZero(pr.Status), Goals: new(sliceutil.Distinct(lookupAll(im.goals, pr.Goals))),
		LeadID: new(im.agents[cmp.Or(pr.Lead, pr.Owner)]), TargetDate: &pr.TargetDate, Color: &pr.Color, Env: &env, ArchivedAt: &time.Time{},
	}
	if pr.Archived {
		patch.ArchivedAt = &im.tx.Now
	}
	if now, err = im.Projects.Update(im.tx, now.ID, patch); err != nil {
		return now, err
	}
	for _, key := range sortedKeys(pr.Workspaces) {
		w := pr.Workspaces[key]
		if w.RepoURL == "" || !now.WorkspaceID.IsZero() {
			im.addNote(pack.NoteOmission, pr.Path, "the workspace %s is left out: it names no repository, or the project has its own", key)
			continue
		}
		im.addNote(pack.NoteGrant, pr.Path, "clones %s", w.RepoURL)
		for _, command := range []string{w.Setup, w.Teardown} {
			if command != "" {
				im.addNote(pack.NoteExecutable, pr.Path, "its workspace runs %q", command)
			}
		}
		if _, err := im.Workspaces.Create(im.tx, now.ID, workspace.Settings{
			Name: cmp.Or(w.Name, key), RepoURL: w.RepoURL, RepoRef: w.RepoRef, Mode: workspace.Mode(w.Mode),
			Setup: w.Setup, Teardown: w.Teardown, TimeoutSec: w.TimeoutSec, Primary: w.Primary,
		}); err != nil {
			return now, err
		}
	}
	return now, im.setBudgets(budget.ProjectScope, budget.AccountID(now.ID), pr.Budgets)
}

func (im *importer) addLabels() error {
	for _, l := range im.before.labels {
		im.labels[strings.ToLower(l.Name)] = l.ID
	}
	labels := im.p.Labels
	for _, slug := range sortedKeys(im.p.Tasks) {
		for _, name := range im.p.Tasks[slug].Labels {
			labels = append(labels, pack.Label{Name: name})
		}
	}
	for _, l := range labels {
		if key := strings.ToLower(l.Name); im.labels[key].IsZero() {
			created, err := im.Issues.CreateLabel(im.tx, issue.LabelDraft{CompanyID: im.tx.Company, Name: l.Name, Color: cmp.Or(l.Color, "#6b7280")})
			im.labels[key] = created.ID
			if err != nil {
				return prefixWithFile("labels", err)
			}
		}
	}
	return nil
}

func (im *importer) addTasks() error {
	order := sortedKeys(im.p.Tasks)
	err := visitParentsFirst(im.p.Tasks, order, func(t *pack.Task) string { return t.Parent }, func(slug string, t *pack.Task) error {
		if t.Recurring {
			return prefixWithFile(t.Path, im.addRoutine(slug, t))
		}
		return prefixWithFile(t.Path, im.addIssue(slug, t))
	})
	if err != nil || im.req.Preview {
		return err
	}
	if len(im.planned) > 0 {
		if err := im.bulk.createIssue.Defer(im.tx, struct{}{}, im.planned); err != nil {
			return err
		}
	}
	return im.bulk.setBlockers.Apply(im.tx, struct{}{}, sliceutil.Map(im.blocked, func(slug string) plannedBlockers {
		return plannedBlockers{im.issues[slug], lookupAll(im.issues, im.p.Tasks[slug].BlockedBy)}
	}))
}

// portableStatus returns the status with which an issue is exported or imported: one that needs no active run,
// review or checkout.
func portableStatus(s issue.Status, hasBlockers bool) issue.Status {
	switch {
	case s == issue.Blocked && !hasBlockers:
		return issue.Backlog
	case s == issue.Blocked || s == issue.InProgress || s == issue.InReview:
		return issue.Todo
	}
	return s
}

func (im *importer) addIssue(slug string, t *pack.Task) error {
	requested := issue.Status(strings.ToLower(t.Status))
	d := issue.Draft{
		CompanyID: im.tx.Company, Title: t.Name, Description: t.Body, Status: portableStatus(requested, len(t.BlockedBy) > 0), Priority: t.Priority,
		WorkMode: t.WorkMode, ProjectID: im.projects[t.Project], GoalID: im.goals[t.Goal], ParentID: im.issues[t.Parent],
		AssigneeID: im.agents[t.Assignee], BillingCode: t.BillingCode,
	}
	if (im.unpaused[t.Assignee] || !im.isNewCompany && t.Assignee == "") && !d.Status.Closed() {
		d.Status = issue.Backlog
	}
	if t.Assignee == "" && !d.Status.Closed() && slices.ContainsFunc(im.before.agents, func(a agent.Agent) bool { return len(a.Runtime.Heartbeat.WakeOn) > 0 }) {
		d.AssigneeUserID = im.tx.Actor.User
		im.addNote(pack.NoteDefault, t.Path, "is assigned to the importer, so that it wakes no agent that watches for work")
	}
	if requested != "" && d.Status != requested {
		im.addNote(pack.NoteDefault, t.Path, "starts in %s, not %s", d.Status, requested)
	}
	for _, name := range t.Labels {
		d.Labels = append(d.Labels, im.labels[strings.ToLower(name)])
	}
	policy := issue.Policy{Check: t.Check}
	for _, s := range t.Stages {
		stage := issue.Stage{Type: s.Type}
		for _, id := range lookupAll(im.agents, s.Agents) {
			stage.Participants = append(stage.Participants, issue.Party{AgentID: id})
		}
		if s.Board || len(s.Agents) == 0 {
			stage.Participants = append(stage.Participants, issue.Party{UserID: im.tx.Actor.User})
		}
		policy.Stages = append(policy.Stages, stage)
	}
	if !policy.IsZero() && !d.Status.Closed() {
		d.Policy = &policy
		if t.Check.Command != "" {
			im.addNote(pack.NoteExecutable, t.Path, "its completion check is %s", adapter.JSON(t.Check))
		}
	}
	id, err := im.createOrPlanIssue(slug, d)
	im.issues[slug], im.provenance.origins[id.String()] = id, origin{Slug: slug, Extra: t.Extra}
	o := im.newOutcome(slug, t.Path, t.Name, id, pack.Created, "")
	o.Project = t.Project
	im.out.Issues = append(im.out.Issues, o)
	return err
}

// createOrPlanIssue creates a task's issue, or if the task is deferred checks d and reserves an id.
func (im *importer) createOrPlanIssue(slug string, d issue.Draft) (core.IssueID, error) {
	if !im.deferred[slug] {
		created, err := im.Issues.Create(im.tx, d)
		return created.ID, err
	}
	id := core.NewID[core.IssueID]()
	im.planned = append(im.planned, plannedIssue{id, d})
	if err := core.Validate(d); err != nil {
		return id, err
	}
	d.ParentID = core.IssueID{} // which does not exist yet; checkTaskGraph has its rules
	return id, issue.CheckDraft(im.tx, im.Issues, d)
}

func (im *importer) addRoutine(slug string, t *pack.Task) error {
	status := routine.Status(strings.ToLower(t.Status))
	if (!im.isNewCompany || t.Assignee == "") && status != routine.Archived {
		status = routine.Paused
	}
	created, err := im.Routines.Create(im.tx, routine.Draft{CompanyID: im.tx.Company,
		Title: t.Name, Description: t.Body, AssigneeID: im.agents[t.Assignee], ProjectID: im.projects[t.Project], GoalID: im.goals[t.Goal],
		ParentID: im.issues[t.Parent], Priority: t.Priority, Status: status,
		Concurrency: t.Concurrency, CatchUp: t.CatchUp, CatchUpLimit: t.CatchUpLimit, Variables: t.Variables})
	for i := 0; i < len(t.Triggers) && err == nil; i++ {
		var added routine.NewTrigger
		added, err = im.Routines.AddTrigger(im.tx, created.ID, t.Triggers[i])
		switch added.Kind {
		case routine.ByWebhook:
			im.addNote(pack.NoteGrant, t.Path, "opens a webhook with the signing mode %s; rotate its secret to learn it", added.Signing)
		case routine.BySchedule:
			im.addNote(pack.NoteGrant, t.Path, "once resumed, creates work on the schedule %q in %s", added.Cron, added.Timezone)
		}
	}
	im.provenance.origins[created.ID.String()] = origin{Slug: slug, Extra: t.Extra}
	o := im.newOutcome(slug, t.Path, t.Name, created.ID, pack.Created, "")
	o.Project = t.Project
	im.out.Routines = append(im.out.Routines, o)
	return err
}
