package api

import (
	"cmp"
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/paperclip/paperclip/api/internal/wire"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/heartbeat/workspace"
	"github.com/paperclip/paperclip/internal/sliceutil"
	"github.com/paperclip/paperclip/issue"
)

// execution is who works on an issue, under upstream's names.
type execution struct {
	ExecutionRunID core.RunID `json:"executionRunId"`
	ActiveRun      *activeRun `json:"activeRun"`
	LastActivityAt time.Time  `json:"lastActivityAt"`
}

type activeRun struct {
	ID     core.RunID       `json:"id"`
	Status heartbeat.Status `json:"status"`
}

func executionOf(is issue.Issue) execution {
	e := execution{ExecutionRunID: is.CheckoutRunID, LastActivityAt: is.UpdatedAt}
	if !is.LiveRunID.IsZero() {
		e.ActiveRun = &activeRun{is.LiveRunID, heartbeat.Running}
	}
	return e
}

type issueView struct {
	issue.Issue
	issue.Relations
	execution
}

type issueSummary struct {
	issue.Summary
	execution
	// Blockers is nil unless the query asks for them.
	Blockers []issue.Ref `json:"blockedBy,omitzero"`
}

func summaryOf(is issue.Summary) issueSummary {
	return issueSummary{Summary: is, execution: executionOf(is.Issue)}
}

type issueDetail struct {
	issue.Detail
	execution
	Worktree *worktreeView `json:"currentExecutionWorkspace"`
}

type createdIssue struct {
	issueView
	Repeated bool   `json:"deduplicated,omitzero"`
	Reason   string `json:"deduplicationReason,omitzero"`
}

// issueEdit is what an edit did.
type issueEdit struct {
	Changes core.Changes   `json:"changes"`
	Comment *issue.Comment `json:"comment"`
}

type updatedIssue struct {
	issueView
	issueEdit
}

type minimalIssue struct {
	ID         core.IssueID `json:"id"`
	Identifier string       `json:"identifier"`
	UpdatedAt  time.Time    `json:"updatedAt"`
	issueEdit
}

// issueExtras holds the fields of upstream's issue input that the engine's types do not have.
type issueExtras struct {
	Overrides wire.Unsupported `json:"assigneeAdapterOverrides"`
	Workspace wire.Unsupported `json:"executionWorkspaceId"`
}

// executionPolicy is where upstream keeps an issue's monitor too.
type executionPolicy struct {
	issue.Policy
	Monitor *issue.Monitor `json:"monitor"`
}

// splitMonitor returns what p sets. One that names only a monitor leaves the policy as it is.
func (p *executionPolicy) splitMonitor() (*issue.Policy, *issue.Monitor) {
	switch {
	case p == nil:
		return nil, nil
	case p.Monitor != nil && p.Stages == nil && p.IsZero():
		return nil, p.Monitor
	}
	return &p.Policy, p.Monitor
}

type issueDraft struct {
	issue.Draft
	issueExtras
	Execution *executionPolicy `json:"executionPolicy"`
	Monitor   *issue.Monitor   `json:"monitor"`
}

type issuePatch struct {
	issue.Patch
	issueExtras
	Execution *executionPolicy `json:"executionPolicy"`
	Depth     wire.Unsupported `json:"requestDepth"`
}

type issueQuery struct {
	issue.Query
	// Assignee is an agent's id, or "null" for none.
	Assignee     string               `json:"assigneeAgentId"`
	Direction    direction            `json:"sortDir" validate:"omitempty,oneof=asc desc"`
	WithBlockers bool                 `json:"includeBlockedBy"`
	Worktree     workspace.WorktreeID `json:"executionWorkspaceId"`

	WithDescendants wire.Unsupported `json:"includeLiveDescendantSummary"`
}

// claim is an [issue.Claim] without its defaults.
type claim struct {
	AgentID core.AgentID   `json:"agentId" validate:"required"`
	Expect  []issue.Status `json:"expectedStatuses" validate:"required,min=1"`
}

func (s *server) issueRoutes() {
	addRoute(s, "GET ~/issues", "List issues", s.listIssues)
	addRoute(s, "POST ~/issues", "Create an issue", func(c *call, in issueDraft) (createdIssue, error) {
		in.CompanyID = c.company
		return s.createIssue(c, in)
	}).withStatuses(http.StatusCreated, http.StatusOK)
	addRoute(s, "POST /issues/{issueId}/children", "Create a child issue", func(c *call, in issueDraft) (createdIssue, error) {
		parent, err := s.Issues.Get(c, c.issue)
		if err != nil {
			return createdIssue{}, err
		}
		if !in.ParentID.IsZero() && in.ParentID != parent.ID {
			return createdIssue{}, core.Invalid("parentId", "must be the issue in the path, or left out")
		}
		in.CompanyID, in.ParentID = parent.CompanyID, parent.ID
		return s.createIssue(c, in)
	}).withStatuses(http.StatusCreated, http.StatusOK)
	addRoute(s, "GET /issues/{issueId}", "Get an issue", func(c *call, _ none) (issueDetail, error) {
		d, err := s.Issues.Detail(c, c.issue)
		tree, err := s.worktreeOf(c, d.Issue, err)
		return issueDetail{d, executionOf(d.Issue), tree}, err
	})
	addRoute(s, "PATCH /issues/{issueId}", "Update an issue", s.updateIssue).longRunning = true // it may run a completion check
	addRoute(s, "DELETE /issues/{issueId}", "Delete an issue", func(c *call, _ none) (issue.Issue, error) {
		return s.Issues.Delete(c, c.issue)
	})
	addRoute(s, "POST /issues/{issueId}/checkout", "Check out an issue", func(c *call, in claim) (issueView, error) {
		if err := core.Validate(in); err != nil {
			return issueView{}, err
		}
		return s.showIssue(c)(s.Issues.Checkout(c, c.issue, issue.Claim{AgentID: in.AgentID, Expect: in.Expect}))
	})
	addRoute(s, "POST /issues/{issueId}/release", "Release an issue", func(c *call, _ none) (issueView, error) {
		return s.showIssue(c)(s.Issues.Release(c, c.issue))
	})
	addRoute(s, "POST /issues/{issueId}/admin/force-release", "Break an issue's checkout", s.forceRelease)
}

func (s *server) showIssue(c *call) func(issue.Issue, error) (issueView, error) {
	return func(is issue.Issue, err error) (issueView, error) {
		if err != nil {
			return issueView{}, err
		}
		relations, err := s.Issues.Relations(c, is)
		return issueView{is, relations, executionOf(is)}, err
	}
}

func (s *server) listIssues(c *call, in issueQuery) (_ []issueSummary, err error) {
	q := in.Query
	q.CompanyID, q.NoAgent = c.company, in.Assignee == "null"
	if in.Assignee != "" && !q.NoAgent {
		if q.AssigneeID, err = core.ParseID[core.AgentID](in.Assignee); err != nil || q.AssigneeID.IsZero() {
			return nil, core.Errorf(core.ErrRule, "assigneeAgentId must be a UUID or null")
		}
	}
	for _, user := range []*core.UserID{&q.AssigneeUserID, &q.TouchedBy, &q.UnreadFor, &q.NotArchivedBy} {
		if *user == "me" && c.actor.IsPerson() {
			*user = c.actor.User
		}
	}
	if !in.Worktree.IsZero() {
		tree, err := s.Workspaces.Worktree(c, in.Worktree)
		if err != nil {
			return nil, err
		}
		q.IDs = []core.IssueID{tree.IssueID}
	}
	q.Reverse = in.Direction == ascending
	if q.Sort == issue.ByID {
		q.Reverse = in.Direction == descending
	}
	list, err := s.Issues.List(c, q)
	out := sliceutil.Map(list, summaryOf)
	if err != nil || !in.WithBlockers {
		return out, err
	}
	blockers, err := s.loadBlockers(c, c.company, list)
	for i, is := range list {
		out[i].Blockers = blockers.lookupAll(is.BlockedBy)
	}
	return out, err
}

func (s *server) createIssue(c *call, in issueDraft) (out createdIssue, err error) {
	policy, monitor := in.Execution.splitMonitor()
	in.Policy, in.Monitor = policy, cmp.Or(monitor, in.Monitor)
	var created issue.Created
	if in.Monitor == nil {
		created, err = s.Issues.Create(c, in.Draft)
	} else {
		created, err = s.createMonitoredIssue(c, in)
	}
	out.issueView, err = s.showIssue(c)(created.Issue, err)
	if created.Repeated {
		c.status, out.Repeated, out.Reason = http.StatusOK, true, "idempotency_key"
	}
	return out, err
}

// createMonitoredIssue commits an issue with its monitor, so that the assignee's run finds it.
func (s *server) createMonitoredIssue(c *call, in issueDraft) (created issue.Created, err error) {
	err = s.InTx(c, in.CompanyID, func(ctx context.Context) (err error) {
		if created, err = s.Issues.Create(ctx, in.Draft); err != nil || created.Repeated {
			return err
		}
		monitored, err := s.Issues.Update(ctx, created.ID, issue.Patch{Monitor: in.Monitor})
		created.Issue = monitored.Issue
		return err
	})
	return created, err
}

func (s *server) updateIssue(c *call, in issuePatch) (out wire.Either[updatedIssue, minimalIssue], err error) {
	policy, monitor := in.Execution.splitMonitor()
	in.Policy, in.Monitor = policy, cmp.Or(monitor, in.Monitor)
	u, err := s.Issues.Update(c, c.issue, in.Patch)
	edit := issueEdit{u.Changes, u.Comment}
	if strings.Contains(strings.ToLower(strings.Join(c.request.Header.Values("Prefer"), ",")), "return=minimal") {
		out.B = &minimalIssue{u.ID, u.Identifier, u.UpdatedAt, edit}
		return out, err
	}
	view, err := s.showIssue(c)(u.Issue, err)
	out.A = &updatedIssue{view, edit}
	return out, err
}
