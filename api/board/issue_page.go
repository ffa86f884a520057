package board

import (
	"html/template"
	"slices"

	"github.com/paperclip/paperclip/budget"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/company/approval"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/mention"
	"github.com/paperclip/paperclip/issue"
)

const (
	// threadSize is the maximum number of comments on a page, which also ends once they total threadBytes.
	threadSize  = 30
	threadBytes = 128 << 10
	// maxGoalChainLength bounds the chain of goals.
	maxGoalChainLength = 16
)

// issueView is an issue with all that its page shows.
type issueView struct {
	issue.Detail
	// Goals and Above are the issue's goal chain and its ancestors, from the top down.
	Goals []company.Goal
	Above []issue.Ref
	// Why has the issue itself in Issues, unless it waits for others.
	Why heartbeat.Explanation
	// Pause may be on an issue above, and Restorable is true if a cancellation of the subtree can be undone.
	Pause      *issue.Hold
	Restorable bool

	// Interactions are pending, and Answered are the others.
	Interactions, Answered list[issue.Interaction]
	Requests               list[approvalView]
	Children               list[issue.Summary]
	// MoreDependents counts those that Dependents leaves out.
	MoreDependents int
	Products       list[issue.WorkProduct]
	Files          list[issue.Attachment]
	Runs           list[heartbeat.Run]
	Cost           budget.Amounts
	// Thread is oldest first. Earlier leads to the comments before it.
	Thread  []threadEntry
	Earlier string

	Assignees, AllLabels []option
}

type threadEntry struct {
	issue.Comment
	HTML template.HTML
}

func showIssue(rc *requestContext) (page, error) {
	id, err := rc.Issues.Resolve(rc, rc.r.PathValue("issue"))
	if err != nil {
		return page{}, err
	}
	var is issueView
	if is.Detail, err = rc.Issues.Detail(rc, id); err != nil {
		return page{}, err
	}
	if is.CompanyID != rc.company.ID {
		return page{}, errNoPage()
	}
	rc.names.issues.put(id, is.Issue)
	for _, read := range []func(*requestContext) error{is.readHierarchy, is.readState, is.readRequests, is.readWork, is.readThread} {
		if err := read(rc); err != nil {
			return page{}, err
		}
	}
	return page{Template: "issue", Title: is.Identifier + " " + is.Title, Section: "issues", Data: is}, nil
}

// readHierarchy reads the issue's ancestors, children and related issues, and the options for moving it.
func (is *issueView) readHierarchy(rc *requestContext) (err error) {
	for id := is.GoalID; !id.IsZero() && len(is.Goals) < maxGoalChainLength; {
		g, err := rc.goal(id)
		if err != nil {
			return err
		}
		is.Goals, id = slices.Insert(is.Goals, 0, g), g.ParentID
	}
	is.Above = slices.Clone(is.Ancestors)
	slices.Reverse(is.Above)
	if len(is.Dependents) > pageSize {
		is.Dependents, is.MoreDependents = is.Dependents[:pageSize], len(is.Dependents)-pageSize
	}
	if is.Children, err = rc.issuePage("children", 2*cardPageSize, issue.Query{ParentID: is.ID, Sort: issue.ByID}); err != nil {
		return err
	}
	if is.Assignees, err = rc.assigneeOptions("Nobody"); err != nil {
		return err
	}
	is.AllLabels, err = rc.labelOptions()
	return err
}

func (is *issueView) readState(rc *requestContext) (err error) {
	if is.Why, err = rc.Runs.ExplainIssue(rc, is.ID); err != nil {
		return err
	}
	if len(is.Why.Issues) == 0 {
		is.Why.Issues = issue.Refs([]issue.Issue{is.Issue})
	}
	if is.Pause, err = rc.Issues.Pause(rc, is.ID); err != nil {
		return err
	}
	cancelled, err := rc.Issues.Holds(rc, issue.HoldQuery{Limit: 1, RootID: is.ID, Mode: issue.CancelTree, Active: new(true)})
	is.Restorable = len(cancelled) > 0
	return err
}

func (is *issueView) readRequests(rc *requestContext) (err error) {
	if is.Requests, err = rc.listApprovals("approvals", cardPageSize, approval.Query{IssueID: is.ID, Statuses: approval.OpenStatuses()}); err != nil {
		return err
	}
	is.Answered, err = rc.listInteractions("answered", issue.InteractionQuery{IssueID: is.ID})
	is.Answered.Rows = slices.DeleteFunc(is.Answered.Rows, func(in issue.Interaction) bool { return in.Status == issue.Pending })
	if err == nil && is.OpenInteractions > 0 {
		is.Interactions, err = rc.listInteractions("questions", issue.InteractionQuery{IssueID: is.ID, Status: issue.Pending})
	}
	return err
}

func (is *issueView) readWork(rc *requestContext) (err error) {
	if len(is.WorkProducts) > 0 {
		is.Products, err = readPage(rc, "products", 2*cardPageSize, func(p core.Page[issue.WorkProductID]) ([]issue.WorkProduct, error) {
			return rc.Issues.WorkProducts(rc, issue.WorkProductQuery{Page: p, IssueID: is.ID})
		})
		if err != nil {
			return err
		}
	}
	if is.AttachmentCount > 0 {
		is.Files, err = readPage(rc, "files", 2*cardPageSize, func(p core.Page[issue.AttachmentID]) ([]issue.Attachment, error) {
			return rc.Issues.Attachments(rc, issue.AttachmentQuery{Page: p, IssueID: is.ID})
		})
		if err != nil {
			return err
		}
	}
	is.Runs, err = rc.listRuns("runs", cardPageSize, heartbeat.Query{Issues: []core.IssueID{is.ID}})
	if err != nil {
		return err
	}
	is.Cost, err = rc.Budgets.Spent(rc, budget.Query{CompanyID: is.CompanyID, Tree: is.ID})
	return err
}

func (is *issueView) readThread(rc *requestContext) error {
	comments, err := readPage(rc, "before", threadSize, func(p core.Page[core.CommentID]) ([]issue.Comment, error) {
		return rc.Issues.Comments(rc, issue.CommentQuery{Page: p, IssueID: is.ID})
	})
	if err != nil {
		return err
	}
	agents, err := rc.allAgents()
	names, size := mention.Of(agents), 0
	is.Earlier = comments.Next
	for i := 0; i < len(comments.Rows) && err == nil; i++ {
		c := threadEntry{Comment: comments.Rows[i]}
		size += len(c.Body)
		if size > threadBytes && i > 0 {
			is.Earlier = comments.Rows[i-1].ID.String()
			break
		}
		var woken []reference
		for _, m := range names.Find(mention.Parse(c.Body)) {
			if m.Agent != c.AuthorAgentID { // nobody is woken by their own comment
				woken = append(woken, reference{m.Start, m.End, "agents/" + m.Agent.String()})
			}
		}
		c.HTML, err = rc.renderMarkdown(c.Body, woken...)
		is.Thread = append(is.Thread, c)
	}
	slices.Reverse(is.Thread)
	return err
}

// Assignee is the issue's among Assignees.
func (is issueView) Assignee() string { return assigneeValue(is.AssigneeID, is.AssigneeUserID) }

// Parent is the identifier of the parent, or "".
func (is issueView) Parent() string {
	if len(is.Ancestors) == 0 {
		return ""
	}
	return is.Ancestors[0].Identifier
}

// AwaitsReview reports whether a person is to review the issue.
func (is issueView) AwaitsReview() bool { return is.UnderReview() && is.AssigneeUserID != "" }
