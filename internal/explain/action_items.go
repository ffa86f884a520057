package explain

import (
	"cmp"
	"context"

	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/budget"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/company/approval"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/internal/policy"
	"github.com/paperclip/paperclip/internal/runqueue"
	"github.com/paperclip/paperclip/issue"
)

const (
	defaultActionItemLimit = 50
	// candidateBatchSize is how many issues are read at once after a first batch that did not fill the page.
	candidateBatchSize = 500
)

// ActionItemPages implements [heartbeat.Service.ActionItemPages].
func (ex *Explainer) ActionItemPages(ctx context.Context, id core.CompanyID, queries ...heartbeat.ActionQuery) ([][]heartbeat.ActionItem, error) {
	if id.IsZero() {
		return nil, core.Invalid("companyId", "is required")
	}
	return kernel.Inspect(ctx, ex.k, ex.store.Companies(), id, kernel.AccessRead, func(tx *kernel.Tx, c company.Company) ([][]heartbeat.ActionItem, error) {
		scanner, err := ex.newActionScanner(tx, c)
		if err != nil {
			return nil, err
		}
		pages := make([][]heartbeat.ActionItem, len(queries))
		for i, q := range queries {
			if err := core.Validate(q); err != nil {
				return nil, err
			}
			pages[i], err = scanner.readPage(tx, q)
			if err != nil {
				return nil, err
			}
		}
		return pages, nil
	})
}

// actionScanner finds action items. The store narrows the open issues to candidates, and
// explainIssue decides about each.
type actionScanner struct {
	cache *readCache
	// queue reads through cache.
	queue *runqueue.Queue
	// obstacles is nil if the whole company is stopped, which makes every open issue a candidate.
	obstacles *issue.Obstacles
}

func (ex *Explainer) newActionScanner(tx *kernel.Tx, c company.Company) (actionScanner, error) {
	approvals, err := kernel.ListAll(tx, ex.store.Approvals(), func(p core.Page[core.ApprovalID]) approval.Query {
		return approval.Query{Page: p, CompanyID: c.ID, Statuses: []approval.Status{approval.Pending}}
	})
	if err != nil {
		return actionScanner{}, err
	}
	agents, err := kernel.ListAll(tx, ex.store.Agents(), func(p core.Page[core.AgentID]) agent.Query {
		return agent.Query{Page: p, CompanyID: c.ID, Brief: true}
	})
	if err != nil {
		return actionScanner{}, err
	}
	accounts, err := kernel.ListAll(tx, ex.store.Accounts(), func(p core.Page[budget.AccountID]) budget.AccountQuery {
		return budget.AccountQuery{Page: p, CompanyID: c.ID}
	})
	cache := newReadCache(ex.store, approvals)
	return actionScanner{cache, ex.queue.WithStore(cache), collectObstacles(c, agents, accounts, approvals)}, err
}

// collectObstacles returns what makes issues wait for a person without showing in their own
// rows, or nil if that applies to all of the company's issues.
func collectObstacles(c company.Company, agents []agent.Agent, accounts []budget.Account, pending []approval.Approval) *issue.Obstacles {
	if c.Status != company.Active {
		return nil
	}
	var obstacles issue.Obstacles
	for _, a := range accounts {
		switch {
		case !a.Stopped:
		case a.Scope == budget.CompanyScope:
			return nil
		case a.Scope == budget.ProjectScope:
			obstacles.Projects = append(obstacles.Projects, core.ProjectID(a.ID))
		}
	}
	for _, a := range agents {
		if !a.Status.Available() {
			obstacles.Agents = append(obstacles.Agents, a.ID)
		}
	}
	for _, a := range pending {
		obstacles.Issues = append(obstacles.Issues, a.Issues...)
	}
	return &obstacles
}

// buildCandidateQuery returns the query for the issues that may be action items of a group.
func buildCandidateQuery(group heartbeat.ActionGroup) issue.Query {
	q := issue.Query{Statuses: issue.OpenStatuses(), IncludeHidden: true, Brief: true}
	switch group {
	case heartbeat.EscalatedGroup:
		q.Escalated = true
	case heartbeat.ReviewGroup:
		q.Statuses = []issue.Status{issue.InReview}
	case heartbeat.ActiveGroup:
		q.Statuses = []issue.Status{issue.Todo, issue.InProgress, issue.Blocked}
	case heartbeat.LinkedBacklogGroup, heartbeat.BacklogGroup:
		q.Statuses, q.Linked = []issue.Status{issue.Backlog}, new(group == heartbeat.LinkedBacklogGroup)
	}
	return q
}

func (sc actionScanner) readPage(tx *kernel.Tx, q heartbeat.ActionQuery) ([]heartbeat.ActionItem, error) {
	limit := min(cmp.Or(q.Limit, defaultActionItemLimit), core.MaxPage)
	candidates := buildCandidateQuery(q.Group)
	candidates.CompanyID, candidates.Obstructed = tx.Company, sc.obstacles
	candidates.After, candidates.Limit = q.After, limit
	skipEscalated := q.Group != "" && q.Group != heartbeat.EscalatedGroup
	seen := map[core.IssueID]bool{} // a concurrent edit can move an issue into a later batch
	items := []heartbeat.ActionItem{}
	for {
		batch, err := sc.cache.loadIssues(tx, candidates)
		if err != nil {
			return nil, err
		}
		for _, is := range batch {
			if seen[is.ID] || skipEscalated && is.Escalation != "" {
				continue
			}
			seen[is.ID] = true
			item, ok, err := sc.evaluateIssue(tx, is)
			if err != nil {
				return nil, err
			}
			if ok {
				items = append(items, item)
			}
			if len(items) == limit {
				return items, nil
			}
		}
		if len(batch) < candidates.Limit {
			return items, nil
		}
		candidates.After, candidates.Limit = batch[len(batch)-1].ID, candidateBatchSize
	}
}

// evaluateIssue reports whether is waits for a person.
func (sc actionScanner) evaluateIssue(tx *kernel.Tx, is issue.Issue) (heartbeat.ActionItem, bool, error) {
	st, err := sc.queue.LoadIssueSnapshot(tx, is)
	if err != nil {
		return heartbeat.ActionItem{}, false, err
	}
	e := policy.ExplainSnapshot(st)
	return heartbeat.ActionItem{Issue: issue.Refs([]issue.Issue{is})[0], Explanation: e}, e.NeedsPerson(), nil
}
