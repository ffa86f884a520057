package demo

import (
	"context"
	"slices"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/issue"
)

const (
	// origin marks the issues that come of stories.
	origin = "demo"
	// maxOpenStories keeps work from piling up behind a lead who is stuck.
	maxOpenStories = 2
	// keptIssues is how many finished issues of stories are not yet deleted.
	keptIssues = 100
)

// checkIn is a run without an issue. The product manager's are what keeps the company in work.
func (t *scriptedRun) checkIn(ctx context.Context) (adapter.Result, error) {
	t.reportMessage("Woken with no issue (%s).", t.req.Wake.Reason)
	if t.req.Agent.Role != "pm" {
		return adapter.Result{Summary: "Looked over my queue. Nothing needs me now."}, t.streamSteps(ctx, reading)
	}
	summary, err := t.createStory(ctx)
	if err != nil {
		return adapter.Result{}, err
	}
	t.reportMessage("%s", summary)
	if result, err := t.eng.Plugins.Call(ctx, t.req.CompanyID, pluginID+":summary", []byte("{}")); err == nil { // the board may have disabled it
		t.reportMessage("The %s plugin reports: %s", pluginID, result.Content)
	}
	if err := t.streamSteps(ctx, planning); err != nil {
		return adapter.Result{}, err
	}
	return adapter.Result{Summary: summary}, t.pruneStories(ctx)
}

// createStory gives the next story to its lead, skipping those whose lead cannot take it.
func (t *scriptedRun) createStory(ctx context.Context) (string, error) {
	id := t.req.CompanyID
	staff, err := t.listAvailableAgents(ctx)
	if err != nil {
		return "", err
	}
	projects, err := t.eng.Projects.List(ctx, company.ProjectQuery{CompanyID: id})
	if err != nil {
		return "", err
	}
	for range stories {
		s := stories[int(t.planned.Add(1)-1)%len(stories)]
		lead, ok := findByName(staff, s.lead)
		if !ok {
			continue
		}
		open, err := t.eng.Issues.List(ctx, issue.Query{CompanyID: id, AssigneeID: lead.ID, OriginKind: origin, Statuses: issue.OpenStatuses()})
		if err != nil {
			return "", err
		}
		if len(open) >= maxOpenStories {
			continue
		}
		d := issue.Draft{CompanyID: id, Title: s.title, Description: s.why, Priority: s.priority, AssigneeID: lead.ID, OriginKind: origin}
		if i := slices.IndexFunc(projects, func(p company.Project) bool { return p.Name == s.project }); i >= 0 && !projects[i].Guarded() {
			d.ProjectID = projects[i].ID
		}
		is, err := t.eng.Issues.Create(ctx, d)
		return "Filed " + is.Identifier + " for " + lead.Name + ".", err
	}
	return "Every lead has enough to do.", nil
}

// pruneStories deletes the oldest finished issues of stories, which no agent may do in its own name.
func (t *scriptedRun) pruneStories(ctx context.Context) error {
	ctx = core.WithActor(ctx, core.System())
	old, err := t.eng.Issues.List(ctx, issue.Query{
		CompanyID: t.req.CompanyID, OriginKind: origin, Statuses: []issue.Status{issue.Done}, Sort: issue.ByUpdate, Offset: keptIssues,
	})
	for i := 0; i < len(old) && err == nil; i++ {
		_, err = t.eng.Issues.Delete(ctx, old[i].ID)
	}
	return err
}
