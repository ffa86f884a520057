package api

import (
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/sliceutil"
	"github.com/paperclip/paperclip/issue"
)

type inboxQuery struct {
	core.Page[core.IssueID]
	UserID core.UserID `json:"userId" validate:"filled,name"`
	// Statuses default to all but cancelled.
	Statuses []issue.Status `json:"status"`
}

func (s *server) inboxRoutes() {
	addRoute(s, "GET /agents/me/inbox/mine", "List a person's inbox", s.listUserInbox)
	addRoute(s, "POST /issues/{issueId}/read", "Mark an issue as read", func(c *call, _ none) (issue.Mark, error) {
		return s.Issues.MarkRead(c, c.issue, true)
	})
	addRoute(s, "DELETE /issues/{issueId}/read", "Mark an issue as unread", func(c *call, _ none) (issue.Mark, error) {
		return s.Issues.MarkRead(c, c.issue, false)
	})
	addRoute(s, "POST /issues/{issueId}/inbox-archive", "Take an issue out of the inbox", func(c *call, _ none) (issue.Mark, error) {
		return s.Issues.MarkArchived(c, c.issue, true)
	})
	addRoute(s, "DELETE /issues/{issueId}/inbox-archive", "Put an issue back in the inbox", func(c *call, _ none) (issue.Mark, error) {
		return s.Issues.MarkArchived(c, c.issue, false)
	})
}

func (s *server) listUserInbox(c *call, q inboxQuery) ([]issueSummary, error) {
	if err := c.requireAgent(); err != nil {
		return nil, err
	}
	if err := core.Validate(q); err != nil {
		return nil, err
	}
	if q.Statuses == nil {
		q.Statuses = append(issue.OpenStatuses(), issue.Done)
	}
	list, err := s.Issues.List(c, issue.Query{Page: q.Page, CompanyID: c.actor.Company, Statuses: q.Statuses, TouchedBy: q.UserID, NotArchivedBy: q.UserID})
	return sliceutil.Map(list, summaryOf), err
}
