package mcp

import (
	"time"
	"unicode/utf8"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/text"
	"github.com/paperclip/paperclip/issue"
)

// Bounds on results. Texts are in characters.
const (
	maxRows  = 20
	maxText  = 12_000
	maxBrief = 200
	// maxComment bounds each comment of a list.
	maxComment = 1500
	maxAnswer  = 5000
)

// partialList is the start of a list.
type partialList[T any] struct {
	Items []T `json:"items"`
	// NextOffset is set if there are more.
	NextOffset int `json:"nextOffset"`
}

// firstRows shows the first of some rows, of which offset came before.
func firstRows[T, V any](rows []T, offset int, show func(T) V) (out partialList[V]) {
	if len(rows) > maxRows {
		rows, out.NextOffset = rows[:maxRows], offset+maxRows
	}
	out.Items = append([]V{}, mapRows(rows, show)...)
	return out
}

// mapRows converts every row. It returns nil for no rows, which omits the field from a result.
func mapRows[T, V any](rows []T, show func(T) V) (out []V) {
	for _, row := range rows {
		out = append(out, show(row))
	}
	return out
}

// lastRows returns the last n rows.
func lastRows[T any](rows []T, n int) []T { return rows[max(len(rows)-n, 0):] }

// excerpt is a part of a text.
type excerpt struct {
	Text string `json:"text"`
	// NextOffset is set if the text goes on.
	NextOffset int `json:"nextOffset"`
}

func excerptOf(s string, offset, most int) (e excerpt, _ error) {
	skipped, more := text.Head(s, offset)
	if offset > 0 && !more {
		return e, core.Invalid("offset", "must be less than the text's %d characters", utf8.RuneCountInString(s))
	}
	e.Text, more = text.Head(s[len(skipped):], most)
	if more {
		e.NextOffset = offset + most
	}
	return e, nil
}

// issueSummary is the short form of an issue.
type issueSummary struct {
	Issue    string         `json:"issue"`
	Title    string         `json:"title"`
	Status   issue.Status   `json:"status"`
	Priority issue.Priority `json:"priority"`
	Assignee string         `json:"assignee"`
}

func (c *call) summarizeIssue(r issue.Ref) issueSummary {
	return issueSummary{r.Identifier, text.Truncate(r.Title, maxBrief), r.Status, r.Priority, c.actorName(r.AssigneeID, r.AssigneeUserID)}
}

func (c *call) showIssue(is issue.Issue, err error) (issueSummary, error) {
	if err != nil {
		return issueSummary{}, err
	}
	return c.summarizeIssue(issue.Refs([]issue.Issue{is})[0]), nil
}

// listIssueSummaries lists a page of issues.
func (c *call) listIssueSummaries(q issue.Query) (partialList[issueSummary], error) {
	q.Limit = maxRows + 1
	list, err := c.eng.Issues.List(c, q)
	return firstRows(list, q.Offset, func(is issue.Summary) issueSummary {
		r, _ := c.showIssue(is.Issue, nil)
		return r
	}), err
}

func truncateToSeconds(t time.Time) time.Time { return t.UTC().Truncate(time.Second) }
