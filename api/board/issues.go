package board

import (
	"cmp"
	"slices"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/issue"
)

// maxColumnCards is the maximum number of cards in a column.
const maxColumnCards = 20

func (s *server) issueRoutes() {
	s.addPage("issues", showIssues)
	s.addPage("issues/new", showNewIssue)
	s.addPage("issues/{issue}", showIssue)
	s.issueEditRoutes()
	s.issueHoldRoutes()
	s.attachmentRoutes()
	s.documentRoutes()
}

func issueStatuses() []issue.Status {
	return append(issue.OpenStatuses(), issue.Done, issue.Cancelled)
}

// issueList is the company's issues, as rows or in Lanes.
type issueList struct {
	list[issue.Summary]
	Lanes []statusColumn
	// Assignee is the filter's value among Assignees.
	Assignee          string
	Assignees, Labels []option
	// Narrowed is true if a search or a filter other than the status is set, and Any if the company has issues.
	Narrowed, Any bool
}

// statusColumn is the column of a status.
type statusColumn struct {
	Status issue.Status
	Cards  []issueCard
	// More is true if the cards are truncated. Count is their total number, or 0 if that is unknown.
	More  bool
	Count int
}

type issueCard struct{ issue.Summary }

// Moves are the statuses that it may be given.
func (c issueCard) Moves() []issue.Status {
	return slices.DeleteFunc(issueStatuses(), func(s issue.Status) bool { return s == c.Status })
}

func showIssues(rc *requestContext) (page, error) {
	l := issueList{Assignee: cmp.Or(rc.formText("assignee"), rc.formText("assigneeAgentId"))}
	q, err := l.buildQuery(rc)
	if err != nil {
		return page{}, err
	}
	counts, err := rc.Issues.Counts(rc, rc.company.ID)
	if err != nil {
		return page{}, err
	}
	l.Any = sumCounts(counts) > 0
	if rc.formText("view") == "columns" {
		err = l.readColumns(rc, q, counts)
	} else {
		l.list, err = rc.issuePage("after", pageSize, q)
	}
	if err == nil {
		l.Assignees, err = rc.assigneeOptions("Any assignee")
	}
	if err == nil {
		l.Assignees = slices.Insert(l.Assignees, 1, option{noAgent, "No agent"})
		l.Labels, err = rc.labelOptions()
	}
	return page{Template: "issues", Title: "Issues", Section: "issues", Data: l}, err
}

// noAgent is the filter's value for the issues that no agent has.
const noAgent = "none"

// buildQuery returns the query that the URL selects. A search includes closed issues, unless it
// names a status.
func (l *issueList) buildQuery(rc *requestContext) (q issue.Query, err error) {
	var in struct {
		Search    string         `json:"q"`
		ProjectID core.ProjectID `json:"projectId"`
		GoalID    core.GoalID    `json:"goalId"`
		LabelID   issue.LabelID  `json:"labelId"`
	}
	blank := in
	if err := rc.bindForm(&in); err != nil {
		return q, err
	}
	l.Narrowed = in != blank || l.Assignee != ""
	q = issue.Query{Search: in.Search, ProjectID: in.ProjectID, GoalID: in.GoalID, LabelID: in.LabelID, NoAgent: l.Assignee == noAgent}
	switch status := rc.formText("status"); {
	case status == "open", status == "" && q.Search == "":
		q.Statuses = issue.OpenStatuses()
	case status != "all" && status != "":
		q.Statuses = []issue.Status{issue.Status(status)}
	}
	switch order := rc.formText("order"); order {
	case "updated":
		q.Sort = issue.ByUpdate
	case "newest", "oldest":
		q.Sort, q.Reverse = issue.ByID, order == "newest"
	}
	if !q.NoAgent {
		q.AssigneeID, q.AssigneeUserID, err = parseAssignee(l.Assignee)
	}
	return q, err
}

// readColumns reads each column by itself. A search costs too much for that, so the open columns
// share one and the closed ones another.
func (l *issueList) readColumns(rc *requestContext, q issue.Query, counts map[issue.Status]int) error {
	groups := slices.Collect(slices.Chunk(issueStatuses(), 1))
	if q.Search != "" {
		groups = [][]issue.Status{issue.OpenStatuses(), {issue.Done, issue.Cancelled}}
	}
	for _, q.Statuses = range groups {
		q.CompanyID, q.Limit = rc.company.ID, maxColumnCards*len(q.Statuses)+1
		rows, err := rc.Issues.List(rc, q)
		if err != nil {
			return err
		}
		for _, status := range q.Statuses {
			column := statusColumn{Status: status, More: len(rows) == q.Limit}
			for _, is := range rows {
				if is.Status == status {
					column.Cards = append(column.Cards, issueCard{is})
				}
			}
			if !column.More {
				column.Count = len(column.Cards)
			} else if !l.Narrowed {
				column.Count = counts[status]
			}
			if len(column.Cards) > maxColumnCards {
				column.Cards, column.More = column.Cards[:maxColumnCards], true
			}
			l.Lanes = append(l.Lanes, column)
		}
	}
	return nil
}

// issuePage returns a page of the company's issues.
func (rc *requestContext) issuePage(param string, size int, q issue.Query) (list[issue.Summary], error) {
	return readPage(rc, param, size, func(p core.Page[core.IssueID]) ([]issue.Summary, error) {
		q.Page, q.CompanyID = p, rc.company.ID
		return rc.Issues.List(rc, q)
	})
}

func (rc *requestContext) labelOptions() ([]option, error) {
	labels, err := rc.Issues.Labels(rc, issue.LabelQuery{CompanyID: rc.company.ID})
	return recordOptions(labels, "", func(l issue.Label) string { return l.Name }), err
}

// StatusFilter lists first the default that [issueList.buildQuery] uses when no status is given.
func (issueList) StatusFilter(search string) []option {
	if search != "" {
		return append([]option{{"", "Any status"}, {"open", "Open"}}, enumOptions(issueStatuses()...)...)
	}
	return append([]option{{"", "Open"}, {"all", "Any status"}}, enumOptions(issueStatuses()...)...)
}
