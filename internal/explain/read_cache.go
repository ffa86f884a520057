package explain

import (
	"context"
	"slices"

	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/company/approval"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/internal/policy"
	"github.com/paperclip/paperclip/internal/sliceutil"
	"github.com/paperclip/paperclip/issue"
)

// readCache is a Store for one read-only call that explains many issues. It reads each row
// once, and what a batch of issues refers to in a fixed number of queries.
type readCache struct {
	heartbeat.Store
	companies *cachedTable[core.CompanyID, company.Company, company.Query]
	agents    *cachedTable[core.AgentID, agent.Agent, agent.Query]
	states    *cachedTable[core.AgentID, heartbeat.State, heartbeat.StateQuery]
	pools     *cachedTable[heartbeat.PoolID, heartbeat.Pool, heartbeat.PoolQuery]
	issues    *cachedTable[core.IssueID, issue.Issue, issue.Query]
	runs      *cachedTable[core.RunID, heartbeat.Run, heartbeat.Query]
	approvals pendingApprovals
	// pendingRuns has the runs of the issues from loadIssues.
	pendingRuns map[core.IssueID][]core.RunID
}

func newReadCache(store heartbeat.Store, pending []approval.Approval) *readCache {
	byIssue := map[core.IssueID][]approval.Approval{}
	for _, a := range pending {
		for _, id := range a.Issues {
			byIssue[id] = []approval.Approval{a}
		}
	}
	return &readCache{
		Store: store, companies: newCachedTable(store.Companies()), agents: newCachedTable(store.Agents()),
		states: newCachedTable(store.States()), pools: newCachedTable(store.Pools()), issues: newCachedTable(store.Issues()),
		runs: newCachedTable(store.Runs()), approvals: pendingApprovals{store.Approvals(), byIssue},
	}
}

func (c *readCache) Companies() core.Table[core.CompanyID, company.Company, company.Query] {
	return c.companies
}

func (c *readCache) Agents() core.Table[core.AgentID, agent.Agent, agent.Query] { return c.agents }

func (c *readCache) States() core.Table[core.AgentID, heartbeat.State, heartbeat.StateQuery] {
	return c.states
}

func (c *readCache) Pools() core.Table[heartbeat.PoolID, heartbeat.Pool, heartbeat.PoolQuery] {
	return c.pools
}

func (c *readCache) Issues() core.Table[core.IssueID, issue.Issue, issue.Query] { return c.issues }

func (c *readCache) Runs() core.Table[core.RunID, heartbeat.Run, heartbeat.Query] { return c.runs }

func (c *readCache) Approvals() core.Table[core.ApprovalID, approval.Approval, approval.Query] {
	return c.approvals
}

// PendingRuns answers for the latest batch of loadIssues.
func (c *readCache) PendingRuns(_ context.Context, issues []core.IssueID) (runs []core.RunID, _ error) {
	for _, id := range issues {
		runs = append(runs, c.pendingRuns[id]...)
	}
	return runs, nil
}

// loadIssues lists a batch of issues, and reads their assignees, pending runs, blockers and parents.
func (c *readCache) loadIssues(ctx context.Context, q issue.Query) ([]issue.Issue, error) {
	batch, err := c.issues.List(ctx, q)
	if err != nil {
		return nil, err
	}
	var assigned, related []core.IssueID
	var assignees []core.AgentID
	for _, is := range batch {
		c.issues.rows[is.ID] = &is
		related = append(append(related, is.BlockedBy...), is.ParentID)
		if !is.AssigneeID.IsZero() {
			assigned, assignees = append(assigned, is.ID), append(assignees, is.AssigneeID)
		}
	}
	if err := c.issues.Preload(ctx, related); err != nil {
		return nil, err
	}
	if err := c.agents.Preload(ctx, assignees); err != nil {
		return nil, err
	}
	if err := c.states.Preload(ctx, assignees); err != nil {
		return nil, err
	}
	return batch, c.loadPendingRuns(ctx, assigned)
}

func (c *readCache) loadPendingRuns(ctx context.Context, issues []core.IssueID) error {
	c.pendingRuns = map[core.IssueID][]core.RunID{}
	if len(issues) == 0 {
		return nil
	}
	runs, err := kernel.ListAll(ctx, c.runs.Table, func(p core.Page[core.RunID]) heartbeat.Query {
		return heartbeat.Query{Page: p, Issues: issues, Statuses: policy.PendingStatuses(), Brief: true}
	})
	for _, r := range runs {
		c.runs.rows[r.ID] = &r
		c.pendingRuns[r.IssueID] = append(c.pendingRuns[r.IssueID], r.ID)
	}
	return err
}

// pendingApprovals answers the one query of issue.AwaitsBoard: a pending approval of an issue.
type pendingApprovals struct {
	core.Table[core.ApprovalID, approval.Approval, approval.Query]
	byIssue map[core.IssueID][]approval.Approval
}

func (t pendingApprovals) List(_ context.Context, q approval.Query) ([]approval.Approval, error) {
	return t.byIssue[q.IssueID], nil
}

// cachedTable remembers the rows that are read by id. Callers must not modify them.
type cachedTable[K core.Key, T core.Row, Q any] struct {
	core.Table[K, T, Q]
	// rows has nil for an id that does not exist.
	rows map[K]*T
}

func newCachedTable[K core.Key, T core.Row, Q any](t core.Table[K, T, Q]) *cachedTable[K, T, Q] {
	return &cachedTable[K, T, Q]{t, map[K]*T{K([16]byte{}): nil}}
}

func (t *cachedTable[K, T, Q]) Preload(ctx context.Context, ids []K) error {
	missing := slices.DeleteFunc(sliceutil.Distinct(ids), func(id K) bool {
		_, cached := t.rows[id]
		return cached
	})
	if len(missing) == 0 {
		return nil
	}
	rows, err := t.Table.GetMany(ctx, missing)
	if err != nil {
		return err
	}
	for _, id := range missing {
		t.rows[id] = nil
	}
	for _, row := range rows {
		id, _ := row.Key()
		t.rows[K(id)] = &row
	}
	return nil
}

func (t *cachedTable[K, T, Q]) GetMany(ctx context.Context, ids []K) (rows []T, _ error) {
	if err := t.Preload(ctx, ids); err != nil {
		return nil, err
	}
	for _, id := range ids {
		if row := t.rows[id]; row != nil {
			rows = append(rows, *row)
		}
	}
	return rows, nil
}

func (t *cachedTable[K, T, Q]) Get(ctx context.Context, id K) (row T, _ error) {
	if err := t.Preload(ctx, []K{id}); err != nil {
		return row, err
	}
	if t.rows[id] == nil {
		return row, core.ErrNotFound
	}
	return *t.rows[id], nil
}
