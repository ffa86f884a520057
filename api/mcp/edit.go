package mcp

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/issue"
)

type createArgs struct {
	Title       string         `json:"title" validate:"filled"`
	Description string         `json:"description" help:"Markdown. All that the assignee needs to know."`
	Assignee    string         `json:"assignee" help:"An agent's name, or me. Without one the issue waits in the backlog."`
	Parent      string         `json:"parent" help:"Default: your issue. none for a top-level issue."`
	Priority    issue.Priority `json:"priority"`
	BlockedBy   []string       `json:"blockedBy" validate:"max=500" help:"Issues that must close first."`
	Project     string         `json:"project" help:"A project's name. Default: the parent's."`
}

func createIssue(c *call, in createArgs) (issueSummary, error) {
	d := issue.Draft{Title: in.Title, Description: in.Description, Priority: in.Priority}
	var err error
	if d.ParentID, err = c.issueOrOwn(in.Parent); err != nil {
		return issueSummary{}, err
	}
	if d.CompanyID, err = c.resolveCompany(); err != nil {
		return issueSummary{}, err
	}
	if d.AssigneeID, err = c.resolveAgent(in.Assignee); err != nil {
		return issueSummary{}, err
	}
	if d.BlockedBy, err = c.resolveIssues(in.BlockedBy); err != nil {
		return issueSummary{}, err
	}
	if d.ProjectID, err = c.resolveProject(in.Project); err != nil {
		return issueSummary{}, err
	}
	created, err := c.eng.Issues.Create(c, d)
	return c.showIssue(created.Issue, err)
}

type updateArgs struct {
	target
	Status      issue.Status   `json:"status" validate:"omitempty,issue_status" help:"blocked and in_review need something to wait for: blockedBy, needs, another assignee or an open ask_board."`
	Comment     string         `json:"comment" help:"Markdown."`
	Title       string         `json:"title"`
	Description string         `json:"description" help:"Replaces the description."`
	Priority    issue.Priority `json:"priority"`
	Assignee    string         `json:"assignee" help:"An agent's name, me or none."`
	BlockedBy   []string       `json:"blockedBy" validate:"max=500" help:"Replaces the issues that must close first. [\"none\"] clears them."`
	Needs       string         `json:"needs" validate:"max=2000,text" help:"With status blocked: what the board must do."`
	Reopen      bool           `json:"reopen" help:"Needed to open a closed issue."`
}

type updateResult struct {
	issueSummary
	Note string `json:"note"`
}

func updateIssue(c *call, in updateArgs) (out updateResult, _ error) {
	p := issue.Patch{Status: in.Status, Comment: in.Comment, Priority: in.Priority, Reopen: in.Reopen}
	p.Title, p.Description = ifGiven(in.Title != "", in.Title), ifGiven(in.Description != "", in.Description)
	id, err := c.resolveTarget(in.target)
	if err != nil {
		return out, err
	}
	assignee, err := c.resolveAgent(in.Assignee)
	if err != nil {
		return out, err
	}
	blockers, err := c.resolveIssues(in.BlockedBy)
	if err != nil {
		return out, err
	}
	p.AssigneeID, p.AssigneeUserID = ifGiven(in.Assignee != "", assignee), ifGiven[core.UserID](in.Assignee == none, "")
	p.BlockedBy = ifGiven(len(blockers) > 0 || slices.Contains(in.BlockedBy, none), blockers)
	if in.Needs != "" {
		p.UnblockDescriptor, _ = json.Marshal(map[string]string{"owner": "board", "action": in.Needs}) // strings always encode
	}
	u, err := c.eng.Issues.Update(c, id, p)
	if in.Status == issue.Done && u.UnderReview() {
		out.Note = "It went to its next reviewer. There is nothing more for you to do on it."
	}
	out.issueSummary, err = c.showIssue(u.Issue, err)
	return out, err
}

func ifGiven[T any](given bool, v T) *T {
	if !given {
		return nil
	}
	return &v
}

func checkoutIssue(c *call, in target) (issueSummary, error) {
	id, err := c.resolveTarget(in)
	if err != nil {
		return issueSummary{}, err
	}
	if !c.actor.IsAgent() {
		return issueSummary{}, core.Errorf(core.ErrForbidden, "only an agent can take an issue; assign it with update_issue")
	}
	return c.showIssue(c.eng.Issues.Checkout(c, id, issue.Claim{Expect: []issue.Status{issue.Backlog, issue.Todo, issue.InProgress, issue.Blocked}}))
}

func releaseIssue(c *call, in target) (issueSummary, error) {
	id, err := c.resolveTarget(in)
	if err != nil {
		return issueSummary{}, err
	}
	return c.showIssue(c.eng.Issues.Release(c, id))
}

type checkLaterArgs struct {
	target
	Minutes int    `json:"minutes" validate:"required,min=1,max=527040" help:"How long from now."`
	Notes   string `json:"notes" validate:"filled" help:"What to check. You are shown this when woken."`
}

type nextCheck struct {
	At   time.Time `json:"at"`
	Left int       `json:"checksLeft"`
}

func checkLater(c *call, in checkLaterArgs) (nextCheck, error) {
	id, err := c.resolveTarget(in.target)
	if err != nil {
		return nextCheck{}, err
	}
	at := c.eng.Clock().Now().Add(time.Duration(in.Minutes) * time.Minute)
	u, err := c.eng.Issues.Update(c, id, issue.Patch{Monitor: &issue.Monitor{NextCheckAt: at, Notes: in.Notes}})
	if err != nil {
		return nextCheck{}, err
	}
	return nextCheck{truncateToSeconds(at), u.Monitor.MaxAttempts - u.Monitor.Attempts}, nil
}
