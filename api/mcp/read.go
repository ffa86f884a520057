package mcp

import (
	"time"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/text"
	"github.com/paperclip/paperclip/issue"
)

type getArgs struct {
	target
	Offset int `json:"offset" validate:"min=0" help:"The description's nextOffset, to read on."`
}

// issueDetail is an issue with its related records.
type issueDetail struct {
	issueSummary
	Description excerpt        `json:"description"`
	Mode        issue.WorkMode `json:"workMode"`
	Project     string         `json:"project"`
	Goal        string         `json:"goal"`
	Labels      []string       `json:"labels"`
	Needs       string         `json:"needs"`
	NextCheck   time.Time      `json:"nextCheckAt"`
	Ancestors   []issueSummary `json:"ancestors"`
	Children    []issueSummary `json:"children"`
	// MoreChildren is true if list_issues has the rest.
	MoreChildren bool           `json:"moreChildren"`
	BlockedBy    []string       `json:"blockedBy"`
	WaitsFor     []issueSummary `json:"openBlockers"`
	Documents    []string       `json:"documents"`
	Products     []product      `json:"workProducts"`
	Requests     []boardRequest `json:"boardRequests"`
	thread
}

type product struct {
	Type   string `json:"type"`
	Title  string `json:"title"`
	URL    string `json:"url"`
	Status string `json:"status"`
}

func getIssue(c *call, in getArgs) (out issueDetail, _ error) {
	id, err := c.resolveTarget(in.target)
	if err != nil {
		return out, err
	}
	d, err := c.eng.Issues.Detail(c, id)
	if err != nil {
		return out, err
	}
	if out.Description, err = excerptOf(d.Description, in.Offset, maxText); err != nil || in.Offset > 0 {
		return out, err
	}
	c.loadIssueContext(&out, d)
	children, err := c.listIssueSummaries(issue.Query{CompanyID: d.CompanyID, ParentID: id, Sort: issue.ByID})
	if err != nil {
		return out, err
	}
	if len(children.Items) > 0 {
		out.Children, out.MoreChildren = children.Items, children.NextOffset > 0
	}
	if out.Requests, err = c.listBoardRequests(id); err != nil {
		return out, err
	}
	out.thread, err = c.readThread(id, core.CommentID{}, 5)
	return out, err
}

// loadIssueContext fills in what d holds.
func (c *call) loadIssueContext(out *issueDetail, d issue.Detail) {
	out.issueSummary, _ = c.showIssue(d.Issue, nil)
	out.Title, out.Ancestors = d.Title, mapRows(d.Ancestors, c.summarizeIssue)
	out.Labels = mapRows(d.Tags, func(l issue.Label) string { return l.Name })
	out.Documents = mapRows(d.Documents, func(doc issue.Document) string { return doc.Name })
	out.Products = mapRows(lastRows(d.WorkProducts, 10), func(w issue.WorkProduct) product {
		return product{w.Type, text.Truncate(w.Title, maxBrief), w.URL, w.Status}
	})
	for _, b := range d.Blockers { // all are named, as update_issue replaces the set
		out.BlockedBy = append(out.BlockedBy, b.Identifier)
		if !b.Status.Closed() && len(out.WaitsFor) < maxRows {
			out.WaitsFor = append(out.WaitsFor, c.summarizeIssue(b))
		}
	}
	if d.WorkMode != issue.Standard {
		out.Mode = d.WorkMode
	}
	if d.Project != nil {
		out.Project = d.Project.Name
	}
	if d.Goal != nil {
		out.Goal = d.Goal.Title
	}
	if d.Status == issue.Blocked {
		out.Needs = text.Truncate(string(d.UnblockDescriptor), maxComment)
	}
	if d.Monitored() {
		out.NextCheck = truncateToSeconds(d.Monitor.NextCheckAt)
	}
}

type listArgs struct {
	Search   string `json:"search" validate:"title" help:"Words in the identifier, title, description or a comment."`
	Status   string `json:"status" validate:"omitempty,issue_status_filter" help:"Default: open, or any with search or parent."`
	Assignee string `json:"assignee" help:"An agent's name, me or none."`
	Parent   string `json:"parent" help:"List this issue's children."`
	Project  string `json:"project" help:"A project's name."`
	Offset   int    `json:"offset" help:"A result's nextOffset."`
}

func listIssues(c *call, in listArgs) (partialList[issueSummary], error) {
	q := issue.Query{Search: in.Search, NoAgent: in.Assignee == none, Offset: in.Offset}
	switch {
	case in.Status == "open", in.Status == "" && in.Search == "" && in.Parent == "":
		q.Statuses = issue.OpenStatuses()
	case in.Status != "" && in.Status != "any":
		q.Statuses = []issue.Status{issue.Status(in.Status)}
	}
	var err error
	if q.CompanyID, err = c.resolveCompany(); err != nil {
		return partialList[issueSummary]{}, err
	}
	if q.AssigneeID, err = c.resolveAgent(in.Assignee); err != nil {
		return partialList[issueSummary]{}, err
	}
	if q.ParentID, err = c.resolveIssue(in.Parent); err != nil {
		return partialList[issueSummary]{}, err
	}
	if q.ProjectID, err = c.resolveProject(in.Project); err != nil {
		return partialList[issueSummary]{}, err
	}
	return c.listIssueSummaries(q)
}

type explainArgs struct {
	target
	Agent string `json:"agent" help:"Explain this agent instead of an issue."`
}

type explanation struct {
	Why    string              `json:"why"`
	Mover  heartbeat.NextActor `json:"nextMover"`
	Advice string              `json:"advice"`
	Who    string              `json:"who"`
	Until  time.Time           `json:"until"`
	Issues []issueSummary      `json:"issues"`
}

func explainIssue(c *call, in explainArgs) (explanation, error) {
	e, err := in.find(c)
	return explanation{e.Why, e.Mover, e.Advice, c.actorName(e.AgentID, e.UserID), truncateToSeconds(e.Until), mapRows(lastRows(e.Issues, maxRows), c.summarizeIssue)}, err
}

func (in explainArgs) find(c *call) (e heartbeat.Explanation, _ error) {
	if in.Agent == "" {
		id, err := c.resolveTarget(in.target)
		if err != nil {
			return e, err
		}
		return c.eng.Runs.ExplainIssue(c, id)
	}
	if in.Issue != "" {
		return e, core.Invalid("agent", "cannot be given with issue")
	}
	id, err := c.resolveAgent(in.Agent)
	if err != nil {
		return e, err
	}
	return c.eng.Runs.ExplainAgent(c, id)
}
