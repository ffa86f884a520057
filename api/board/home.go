package board

import (
	"cmp"
	"slices"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/budget"
	"github.com/paperclip/paperclip/company/approval"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/issue"
)

// cardPageSize is the page size of pending requests, and of the lists beside them.
const cardPageSize = 10

// maxExpandedRequests is the number of pending requests above which each is collapsed to a line.
const maxExpandedRequests = 3

func (s *server) homeRoutes() { s.addPage("", showHome) }

type homePage struct {
	paperclip.Dashboard
	Requests     list[approvalView]
	Interactions list[issue.Interaction]
	// These are the groups of the issues that wait for a person.
	Escalated, Reviews, Active, LinkedBacklog, Backlog list[actionItem]
	Running                                            list[heartbeat.Run]
	Finished                                           []issue.Summary
	// Limits are the budgets that are closest to exhaustion.
	Limits []budget.PolicyUsage
}

// actionItem is an issue that waits for a person.
type actionItem struct {
	issue.Issue
	Why heartbeat.Explanation
}

func showHome(rc *requestContext) (_ page, err error) {
	var h homePage
	if h.Dashboard, err = rc.Dashboard(rc, rc.company.ID); err != nil {
		return page{}, err
	}
	if err := h.readPendingRequests(rc); err != nil {
		return page{}, err
	}
	if err := h.readWork(rc); err != nil {
		return page{}, err
	}
	err = h.readLimits(rc)
	return page{Template: "home", Title: "Home", Section: ".", Data: h}, err
}

func (h *homePage) readPendingRequests(rc *requestContext) (err error) {
	if h.Requests, err = rc.listApprovals("approvals", cardPageSize, approval.Query{Statuses: []approval.Status{approval.Pending}}); err != nil {
		return err
	}
	if h.Interactions, err = rc.listInteractions("questions", issue.InteractionQuery{Status: issue.Pending}); err != nil {
		return err
	}
	if err := h.readActionItems(rc); err != nil {
		return err
	}
	rc.collapsed = h.Needs() > maxExpandedRequests
	return preloadIssues(rc, h.Interactions.Rows, func(in issue.Interaction) core.IssueID { return in.IssueID })
}

func (h *homePage) readActionItems(rc *requestContext) error {
	groups := []struct {
		list *list[actionItem]
		name heartbeat.ActionGroup
		size int
	}{
		{&h.Escalated, heartbeat.EscalatedGroup, 2 * cardPageSize},
		{&h.Reviews, heartbeat.ReviewGroup, 2 * cardPageSize},
		{&h.Active, heartbeat.ActiveGroup, 2 * cardPageSize},
		{&h.LinkedBacklog, heartbeat.LinkedBacklogGroup, cardPageSize},
		{&h.Backlog, heartbeat.BacklogGroup, cardPageSize},
	}
	queries := make([]heartbeat.ActionQuery, len(groups))
	for i, g := range groups {
		queries[i] = heartbeat.ActionQuery{Group: g.name, Page: requestedPage[core.IssueID](rc, string(g.name), g.size)}
	}
	pages, err := rc.Runs.ActionItemPages(rc, rc.company.ID, queries...)
	if err != nil {
		return err
	}
	if err := preloadIssues(rc, slices.Concat(pages...), func(item heartbeat.ActionItem) core.IssueID { return item.Issue.ID }); err != nil {
		return err
	}
	for i, g := range groups {
		var rows []actionItem
		for _, item := range pages[i] {
			is, err := rc.issue(item.Issue.ID)
			if err != nil {
				return err
			}
			if !is.ID.IsZero() { // or it was deleted since
				rows = append(rows, actionItem{is, item.Explanation})
			}
		}
		*g.list = newList(rows, string(g.name), g.size)
	}
	return nil
}

func (h *homePage) readWork(rc *requestContext) (err error) {
	if h.Running, err = rc.listRuns("running", 2*cardPageSize, heartbeat.Query{Statuses: []heartbeat.Status{heartbeat.Running}}); err != nil {
		return err
	}
	h.Finished, err = rc.Issues.List(rc, issue.Query{
		Limit: cardPageSize / 2, CompanyID: rc.company.ID, Statuses: []issue.Status{issue.Done}, Sort: issue.ByUpdate,
	})
	return err
}

func (h *homePage) readLimits(rc *requestContext) error {
	o, err := rc.Budgets.Overview(rc, rc.company.ID)
	h.Limits = slices.DeleteFunc(o.Policies, func(p budget.PolicyUsage) bool { return !p.Active || p.Amount == 0 })
	slices.SortStableFunc(h.Limits, func(a, b budget.PolicyUsage) int { return cmp.Compare(b.Utilization, a.Utilization) })
	h.Limits = h.Limits[:min(len(h.Limits), cardPageSize/2)]
	return err
}

// Needs counts what waits for the person on this page, apart from the backlog that no other
// issue waits for. An issue that waits for an answer counts through its request.
func (h homePage) Needs() int {
	count := len(h.Requests.Rows) + len(h.Interactions.Rows)
	for _, item := range slices.Concat(h.Escalated.Rows, h.Reviews.Rows, h.Active.Rows, h.LinkedBacklog.Rows) {
		if item.Why.Code != heartbeat.AwaitsAnswer {
			count++
		}
	}
	return count
}

// Staff counts the agents that are not terminated, and Working those that are running.
func (h homePage) Staff() int { return sumCounts(h.Agents) - h.Agents[agent.Terminated] }

func (h homePage) Working() int { return h.Agents[agent.Running] }

// AllIssues counts the issues, and Open those that are not closed.
func (h homePage) AllIssues() int { return sumCounts(h.Issues) }

func (h homePage) Open() int {
	return sumCounts(h.Issues) - h.Issues[issue.Done] - h.Issues[issue.Cancelled]
}

func (h homePage) Blocked() int { return h.Issues[issue.Blocked] }

// Today is the last of the dashboard's days.
func (h homePage) Today() heartbeat.Day { return h.Days[len(h.Days)-1] }

func sumCounts[K comparable](counts map[K]int) (sum int) {
	for _, n := range counts {
		sum += n
	}
	return sum
}
