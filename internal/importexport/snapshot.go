package importexport

import (
	"bytes"
	"context"
	"maps"
	"slices"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/issue"
)

// issueSnapshot is a company's issues, read without its lock. Those that have an audit entry after seq may be stale.
type issueSnapshot struct {
	seq    int64
	issues map[core.IssueID]issue.Issue
}

func (e Engine) readIssueSnapshot(ctx context.Context, company core.CompanyID) (issueSnapshot, error) {
	snapshot := issueSnapshot{issues: map[core.IssueID]issue.Issue{}}
	latest, err := e.Store.Events(ctx, core.EventQuery{CompanyID: company, Limit: 1})
	if err != nil || len(latest) == 0 {
		return snapshot, err
	}
	snapshot.seq = latest[0].Seq
	issues, err := kernel.ListAll(ctx, e.Store.Issues(), func(p core.Page[core.IssueID]) issue.Query {
		return issue.Query{Page: p, CompanyID: company, Sort: issue.ByID}
	})
	for _, is := range issues {
		snapshot.issues[is.ID] = is
	}
	return snapshot, err
}

// refreshIssues brings a snapshot up to date under the company's lock, and returns the issues that are not hidden, oldest first.
func (e Engine) refreshIssues(tx *kernel.Tx, snapshot issueSnapshot) ([]issue.Issue, error) {
	for q := (core.EventQuery{CompanyID: tx.Company, Oldest: true, After: snapshot.seq}); ; {
		events, err := e.Store.Events(tx, q)
		if err != nil {
			return nil, err
		}
		if len(events) == 0 {
			return slices.SortedFunc(maps.Values(snapshot.issues), func(a, b issue.Issue) int { return bytes.Compare(a.ID[:], b.ID[:]) }), nil
		}
		var changed []core.IssueID
		for _, event := range events {
			if id, err := core.ParseID[core.IssueID](event.EntityID); err == nil && event.EntityType == "issue" {
				changed = append(changed, id)
				delete(snapshot.issues, id)
			}
			q.After = event.Seq
		}
		issues, err := e.Store.Issues().GetMany(tx, changed)
		if err != nil {
			return nil, err
		}
		for _, is := range issues {
			if is.HiddenAt.IsZero() {
				snapshot.issues[is.ID] = is
			}
		}
	}
}
