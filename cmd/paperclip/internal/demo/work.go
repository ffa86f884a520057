package demo

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/company/approval"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/issue"
)

// handleWake does what the wake asks for.
func (t *scriptedRun) handleWake(ctx context.Context) (adapter.Result, error) {
	wake := t.req.Wake
	if wake.Issue.ID.IsZero() {
		return t.checkIn(ctx)
	}
	t.reportMessage("Woken for %s, %q (%s).", wake.Issue.Identifier, wake.Issue.Title, wake.Reason)
	if t.Focus != "" {
		t.reportMessage("My focus is %s.", t.Focus)
	}
	switch {
	case wake.Issue.ID == t.lockedOut && !t.failed.Swap(true):
		return adapter.Result{}, adapter.Fail(adapter.Login, "The scanner's login has expired. In this demo, any comment renews it.")
	case wake.Reviewing:
		return adapter.Result{Done: true, Summary: pickRandom(verdicts)}, t.streamSteps(ctx, reviewing)
	case !wake.CheckedOut:
		return adapter.Result{Summary: pickRandom(answers)}, t.streamSteps(ctx, reading)
	}
	if err := t.streamSteps(ctx, t.roleScript().steps); err != nil {
		return adapter.Result{}, err
	}
	return t.advanceIssue(ctx)
}

func (t *scriptedRun) roleScript() roleScript {
	switch role := t.req.Agent.Role; {
	case t.Delegates:
		return managerScript
	case role == "engineer" || role == "devops" || role == "security" || role == "qa":
		return engineerScript
	}
	return writerScript
}

// advanceIssue leaves the run's issue waiting, delegated or done.
func (t *scriptedRun) advanceIssue(ctx context.Context) (adapter.Result, error) {
	id := t.req.Wake.Issue.ID
	is, err := t.eng.Issues.Get(ctx, id)
	if err != nil {
		return adapter.Result{}, err
	}
	asked, err := t.eng.Approvals.List(ctx, approval.Query{CompanyID: is.CompanyID, IssueID: id, Statuses: approval.OpenStatuses()})
	switch {
	case err != nil:
		return adapter.Result{}, err
	case is.OpenInteractions > 0 || len(asked) > 0:
		return adapter.Result{Summary: "I have done what I can for now. The rest needs the board's answer."}, nil
	case is.OpenChildren > 0:
		return adapter.Result{Summary: fmt.Sprintf("Checked on the sub-issues. Still open: **%d**.", is.OpenChildren)}, nil
	}
	if t.Delegates {
		if summary, err := t.delegateIssue(ctx, is); summary != "" || err != nil {
			return adapter.Result{Summary: summary}, err
		}
	}
	c := t.roleScript()
	if err := t.writeDocument(ctx, c.document, fmt.Sprintf("# %s\n\n%s", is.Title, c.body)); err != nil {
		return adapter.Result{}, err
	}
	if c.product != "" {
		_, err = t.eng.Issues.AddWorkProduct(ctx, id, issue.WorkProductDraft{
			Type: c.product, Provider: provider, Title: is.Title, ExternalID: fmt.Sprint("#", 100+is.Number), Status: "merged",
		})
	}
	return adapter.Result{Done: true, Summary: pickRandom(c.summaries)}, err
}

// writeDocument adds a document to the run's issue, or a revision. One that the board has locked stays as it is.
func (t *scriptedRun) writeDocument(ctx context.Context, name, body string) error {
	id := t.req.Wake.Issue.ID
	old, err := t.eng.Issues.Document(ctx, id, name)
	if err != nil && !errors.Is(err, core.ErrNotFound) || !old.LockedAt.IsZero() {
		return err
	}
	t.reportMessage("Writing the document %q.", name)
	_, err = t.eng.Issues.PutDocument(ctx, id, issue.DocumentDraft{Name: name, Body: body, Base: old.RevisionID})
	return err
}

// delegateIssue splits an issue among the agent's reports, and says so. It returns "" if the issue
// has been split before, or there is nobody to give it to.
func (t *scriptedRun) delegateIssue(ctx context.Context, is issue.Issue) (string, error) {
	children, err := t.eng.Issues.List(ctx, issue.Query{CompanyID: is.CompanyID, ParentID: is.ID})
	if err != nil || len(children) > 0 {
		return "", err
	}
	self, err := t.eng.Agents.Get(ctx, t.req.Agent.ID)
	if err != nil || !self.Permissions.CanAssignTasks {
		return "", err
	}
	staff, err := t.listAvailableAgents(ctx)
	reports := slices.DeleteFunc(slices.Clone(staff), func(a agent.Agent) bool { return a.ReportsTo != self.ID })
	if err != nil || len(reports) == 0 {
		return "", err
	}
	parts, kind := []part{{title: fmt.Sprintf("First draft: %.150s", is.Title)}}, ""
	if i := slices.IndexFunc(stories, func(s story) bool { return s.title == is.Title }); i >= 0 {
		parts, kind = stories[i].parts, origin
	}
	var plan strings.Builder
	for _, p := range parts {
		to, ok := findByName(reports, p.agent)
		if !ok {
			to = pickRandom(reports)
		}
		d := issue.Draft{
			ParentID: is.ID, Title: p.title, AssigneeID: to.ID, Priority: is.Priority, Labels: is.Labels, OriginKind: kind,
			Description: fmt.Sprintf("Part of %s. Keep the change small, and say how you checked it.", is.Identifier),
		}
		if reviewer, ok := findByName(staff, qa); ok && to.Name == backend {
			d.Policy = reviewBy(issue.Party{AgentID: reviewer.ID})
		}
		child, err := t.eng.Issues.Create(ctx, d)
		if err != nil {
			return "", err
		}
		t.reportMessage("Gave %s to %s.", child.Identifier, to.Name)
		fmt.Fprintf(&plan, "- %s, **%s**: %s\n", child.Identifier, to.Name, p.title)
	}
	return "I have handed this on:\n\n" + plan.String(), t.writeDocument(ctx, "plan", "# Plan\n\n"+plan.String())
}

// listAvailableAgents returns the company's agents that can run.
func (t *scriptedRun) listAvailableAgents(ctx context.Context) ([]agent.Agent, error) {
	all, err := t.eng.Agents.List(ctx, agent.Query{CompanyID: t.req.CompanyID})
	return slices.DeleteFunc(all, func(a agent.Agent) bool { return !a.Status.Available() }), err
}

func findByName(agents []agent.Agent, name string) (agent.Agent, bool) {
	if i := slices.IndexFunc(agents, func(a agent.Agent) bool { return a.Name == name }); i >= 0 {
		return agents[i], true
	}
	return agent.Agent{}, false
}

func reviewBy(p issue.Party) *issue.Policy {
	return &issue.Policy{Stages: []issue.Stage{{Type: "review", Participants: []issue.Party{p}}}}
}

func pickRandom[T any](from []T) T { return from[rand.IntN(len(from))] }
