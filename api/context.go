package api

import (
	"time"

	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/sliceutil"
	"github.com/paperclip/paperclip/issue"
)

// inboxItem is an issue that waits for the calling agent.
type inboxItem struct {
	issue.Ref
	ProjectID core.ProjectID `json:"projectId"`
	GoalID    core.GoalID    `json:"goalId"`
	ParentID  core.IssueID   `json:"parentId"`
	UpdatedAt time.Time      `json:"updatedAt"`
	ActiveRun *activeRun     `json:"activeRun"`
	Ready     bool           `json:"dependencyReady"`
	Waits     int            `json:"unresolvedBlockerCount"`
	WaitsFor  []core.IssueID `json:"unresolvedBlockerIssueIds"`
}

type contextQuery struct {
	WakeCommentID core.CommentID `json:"wakeCommentId"`
}

// heartbeatContext is what an agent reads before it works on an issue.
type heartbeatContext struct {
	Issue       issueView        `json:"issue"`
	Ancestors   []issue.Ref      `json:"ancestors"`
	Project     *company.Project `json:"project"`
	Goal        *company.Goal    `json:"goal"`
	Cursor      commentCursor    `json:"commentCursor"`
	WakeComment *issue.Comment   `json:"wakeComment"`
	Attachments []attachmentView `json:"attachments"`
	Worktree    *worktreeView    `json:"currentExecutionWorkspace"`
}

type commentCursor struct {
	Total    int            `json:"totalComments"`
	LatestID core.CommentID `json:"latestCommentId"`
	LatestAt time.Time      `json:"latestCommentAt"`
}

func (s *server) contextRoutes() {
	addRoute(s, "GET /agents/me/inbox-lite", "List the calling agent's open work", s.listAgentInbox)
	addRoute(s, "GET /issues/{issueId}/heartbeat-context", "Get an issue's heartbeat context", s.showHeartbeatContext)
	addRoute(s, "GET /issues/{issueId}/activity", "List an issue's activity", func(c *call, q core.EventQuery) ([]core.Event, error) {
		is, err := s.Issues.Get(c, c.issue)
		if err != nil {
			return nil, err
		}
		q.CompanyID, q.EntityType, q.EntityID = is.CompanyID, is.Entity().Type, is.Entity().ID
		return s.Activity.List(c, q)
	})
}

func (s *server) listAgentInbox(c *call, page core.Page[core.IssueID]) ([]inboxItem, error) {
	if err := c.requireAgent(); err != nil {
		return nil, err
	}
	list, err := s.Issues.List(c, issue.Query{
		Page: page, CompanyID: c.actor.Company, AssigneeID: c.actor.Agent, Statuses: []issue.Status{issue.Todo, issue.InProgress, issue.Blocked},
	})
	if err != nil {
		return nil, err
	}
	blockers, err := s.loadBlockers(c, c.actor.Company, list)
	return sliceutil.Map(list, func(is issue.Summary) inboxItem {
		var open []core.IssueID
		for _, b := range blockers.lookupAll(is.BlockedBy) {
			if !b.Status.Closed() {
				open = append(open, b.ID)
			}
		}
		return inboxItem{
			Ref: refOf(is.Issue), ProjectID: is.ProjectID, GoalID: is.GoalID, ParentID: is.ParentID, UpdatedAt: is.UpdatedAt,
			ActiveRun: executionOf(is.Issue).ActiveRun, Ready: len(open) == 0, Waits: len(open), WaitsFor: open,
		}
	}), err
}

func (s *server) showHeartbeatContext(c *call, q contextQuery) (heartbeatContext, error) {
	d, err := s.Issues.Detail(c, c.issue)
	out := heartbeatContext{Issue: issueView{d.Issue, d.Relations, executionOf(d.Issue)}, Ancestors: d.Ancestors, Project: d.Project, Goal: d.Goal}
	if out.Worktree, err = s.worktreeOf(c, d.Issue, err); err == nil && d.CommentCount > 0 {
		var latest []issue.Comment
		latest, err = s.Issues.Comments(c, issue.CommentQuery{Limit: 1, IssueID: c.issue})
		for _, last := range latest {
			out.Cursor = commentCursor{last.Number, last.ID, last.CreatedAt}
		}
	}
	if err == nil && d.AttachmentCount > 0 {
		out.Attachments, err = s.listAttachments(c, core.Page[issue.AttachmentID]{})
	}
	if err != nil || q.WakeCommentID.IsZero() {
		return out, err
	}
	wake, err := s.Issues.GetComment(c, c.issue, q.WakeCommentID)
	out.WakeComment = &wake
	return out, err
}
