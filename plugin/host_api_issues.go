package plugin

import (
	"cmp"
	"errors"
	"time"

	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/internal/sliceutil"
	"github.com/paperclip/paperclip/issue"
	"github.com/paperclip/paperclip/plugin/sdk"
)

// Origin is the OriginKind of the issues that plugins make. Their OriginID is the plugin's id.
const Origin = "plugin"

const (
	// maxHostPage is the default and the largest size of a page.
	maxHostPage = 100
	// An agent that has had heartbeat.MaxRunsWithoutProgress runs within invokeWindow is not invoked
	// without an issue, where no other limit would stop a loop.
	invokeWindow = 10 * time.Minute
)

// checkOwnership rejects an id of another company with the same message as one that does not exist.
func checkOwnership[K core.Key, T core.Row, Q any](c hostCall, t core.Table[K, T, Q], field string, id K) error {
	company, err := t.CompanyOf(c, id)
	if errors.Is(err, core.ErrNotFound) || err == nil && company != c.e.CompanyID {
		return core.Errorf(core.ErrNotFound, "%s: %v does not exist in this company", field, id)
	}
	return err
}

// scopeIdempotencyKey separates a plugin's idempotency keys from those of other callers.
func (c hostCall) scopeIdempotencyKey(key string) string {
	if key == "" {
		return ""
	}
	return core.DeriveID[ID](c.e.ID, "idempotency", key).String()
}

func toCorePage[K core.Key](p sdk.Page[K]) core.Page[K] {
	return core.Page[K]{After: p.After, Limit: cmp.Or(p.Limit, maxHostPage), MaxBytes: sdk.MaxMessage}
}

func (c hostCall) resolveIssueID(ref string) (core.IssueID, error) {
	id, err := c.s.deps.Issues.Resolve(c, ref)
	if err != nil {
		return id, err
	}
	return id, checkOwnership(c, c.s.store.Issues(), "issueId", id)
}

func parsePriority(word string) (p issue.Priority) {
	_ = p.UnmarshalText([]byte(word)) // it has been validated
	return p
}

func toSDKIssue(is issue.Issue) sdk.Issue {
	return sdk.Issue{
		ID: is.ID, Identifier: is.Identifier, Title: is.Title, Description: is.Description, Status: string(is.Status), Priority: is.Priority.String(),
		ProjectID: is.ProjectID, GoalID: is.GoalID, ParentID: is.ParentID, AssigneeID: is.AssigneeID, CreatedAt: is.CreatedAt, UpdatedAt: is.UpdatedAt,
	}
}

func (c hostCall) listIssues(in sdk.IssueQuery) ([]sdk.Issue, error) {
	q := issue.Query{
		Page: toCorePage(in.Page), CompanyID: c.e.CompanyID, Sort: issue.ByID, Search: in.Search, UpdatedSince: in.UpdatedSince,
		Statuses:   sliceutil.Map(in.Statuses, func(s string) issue.Status { return issue.Status(s) }),
		AssigneeID: in.AssigneeID, ProjectID: in.ProjectID, ParentID: in.ParentID,
	}
	if in.Own {
		q.OriginKind, q.OriginID = Origin, c.e.Name
	}
	list, err := c.s.deps.Issues.List(c, q)
	return sliceutil.Map(list, func(is issue.Summary) sdk.Issue {
		converted := toSDKIssue(is.Issue)
		converted.Truncated = is.Truncated
		return converted
	}), err
}

func (c hostCall) getIssue(in sdk.IssueRef) (sdk.Issue, error) {
	id, err := c.resolveIssueID(in.Issue)
	if err != nil {
		return sdk.Issue{}, err
	}
	is, err := c.s.deps.Issues.Get(c, id)
	return toSDKIssue(is), err
}

func (c hostCall) createIssue(in sdk.IssueDraft) (sdk.Issue, error) {
	created, err := c.s.deps.Issues.Create(c, issue.Draft{
		CompanyID: c.e.CompanyID, Title: in.Title, Description: in.Description, Status: issue.Status(in.Status), Priority: parsePriority(in.Priority),
		ProjectID: in.ProjectID, GoalID: in.GoalID, ParentID: in.ParentID, AssigneeID: in.AssigneeID,
		OriginKind: Origin, OriginID: c.e.Name, IdempotencyKey: c.scopeIdempotencyKey(in.IdempotencyKey),
	})
	converted := toSDKIssue(created.Issue)
	converted.Repeated = created.Repeated
	return converted, err
}

func (c hostCall) updateIssue(in sdk.IssuePatch) (sdk.Issue, error) {
	id, err := c.resolveIssueID(in.Issue)
	if err == nil && in.Comment != "" {
		err = c.requireCapability(sdk.CreateComments)
	}
	if err != nil {
		return sdk.Issue{}, err
	}
	p := issue.Patch{
		Title: in.Title, Description: in.Description, Status: issue.Status(in.Status), Priority: parsePriority(in.Priority),
		Comment: in.Comment, Reopen: in.Reopen,
	}
	if !in.AssigneeID.IsZero() {
		p.AssigneeID = &in.AssigneeID
	}
	u, err := c.s.deps.Issues.Update(c, id, p)
	if c.requireCapability(sdk.ReadIssues) != nil {
		u.Issue = issue.Issue{Record: u.Record, Identifier: u.Identifier, Status: u.Status}
	}
	return toSDKIssue(u.Issue), err
}

func toSDKComment(m issue.Comment) sdk.Comment {
	return sdk.Comment{
		ID: m.ID, IssueID: m.IssueID, Body: m.Body, CreatedAt: m.CreatedAt,
		AuthorType: m.AuthorType, AuthorID: cmp.Or(m.AuthorAgentID.String(), string(m.AuthorUserID), m.AuthorPlugin),
	}
}

func (c hostCall) listComments(in sdk.CommentQuery) ([]sdk.Comment, error) {
	id, err := c.resolveIssueID(in.Issue)
	if err != nil {
		return nil, err
	}
	list, err := c.s.deps.Issues.Comments(c, issue.CommentQuery{Page: toCorePage(in.Page), IssueID: id, Oldest: true})
	return sliceutil.Map(list, toSDKComment), err
}

func (c hostCall) createComment(in sdk.CommentDraft) (sdk.Comment, error) {
	id, err := c.resolveIssueID(in.Issue)
	if err != nil {
		return sdk.Comment{}, err
	}
	m, err := c.s.deps.Issues.Comment(c, id, issue.CommentDraft{Body: in.Body, IdempotencyKey: c.scopeIdempotencyKey(in.IdempotencyKey)})
	return toSDKComment(m), err
}

func toSDKAgent(a agent.Agent) sdk.Agent {
	return sdk.Agent{ID: a.ID, Name: a.Name, Role: string(a.Role), Title: a.Title, Status: string(a.Status), ReportsTo: a.ReportsTo}
}

func (c hostCall) listAgents(in sdk.Page[core.AgentID]) ([]sdk.Agent, error) {
	list, err := c.s.deps.Agents.List(c, agent.Query{Page: toCorePage(in), CompanyID: c.e.CompanyID})
	return sliceutil.Map(list, toSDKAgent), err
}

func (c hostCall) getAgent(in sdk.AgentRef) (sdk.Agent, error) {
	if err := checkOwnership(c, c.s.store.Agents(), "agentId", in.AgentID); err != nil {
		return sdk.Agent{}, err
	}
	a, err := c.s.deps.Agents.Get(c, in.AgentID)
	return toSDKAgent(a), err
}

func (c hostCall) invokeAgent(in sdk.Invocation) (_ sdk.RunRef, err error) {
	req := heartbeat.Request{
		Source: heartbeat.FromAutomation, Trigger: "callback", Reason: in.Reason, Payload: in.Payload, IdempotencyKey: c.scopeIdempotencyKey(in.IdempotencyKey),
	}
	if in.Issue != "" {
		if req.IssueID, err = c.resolveIssueID(in.Issue); err != nil {
			return sdk.RunRef{}, err
		}
	}
	if err := checkOwnership(c, c.s.store.Agents(), "agentId", in.AgentID); err != nil {
		return sdk.RunRef{}, err
	}
	return kernel.Write(c, c.s.k, c.e.CompanyID, kernel.AccessWrite, nil, func(tx *kernel.Tx) (sdk.RunRef, error) {
		r, err := c.s.deps.Runs.Wake(tx, in.AgentID, req)
		if err == nil && r.Status.Pending() { // a repeated key's run may be over
			err = c.checkInvocation(tx, r)
		}
		return sdk.RunRef{RunID: r.ID}, err
	})
}

// checkInvocation rejects a run on an issue that its agent was not assigned, or that appears to be part of a
// loop.
func (c hostCall) checkInvocation(tx *kernel.Tx, r heartbeat.Run) error {
	if !r.IssueID.IsZero() {
		is, err := c.s.store.Issues().Get(tx, r.IssueID)
		if err == nil && (is.AssigneeID != r.AgentID || is.Status == issue.Backlog) {
			return core.Errorf(core.ErrRule, "issueId: %s must be assigned to the agent, and not in the backlog", is.Identifier)
		}
		return err
	}
	const most = heartbeat.MaxRunsWithoutProgress
	latest, err := c.s.deps.Runs.List(tx, heartbeat.Query{Limit: most + 1, CompanyID: tx.Company, AgentID: r.AgentID})
	if len(latest) > most && tx.Now.Sub(latest[most].CreatedAt) < invokeWindow {
		return core.Errorf(core.ErrTooMany, "the agent has had %d runs within %v; wait, or put the work in an issue", most, invokeWindow)
	}
	return err
}

func toSDKGoal(g company.Goal) sdk.Goal {
	return sdk.Goal{
		ID: g.ID, Title: g.Title, Description: g.Description, Level: string(g.Level), Status: string(g.Status), ParentID: g.ParentID, OwnerID: g.OwnerID,
	}
}

func (c hostCall) listGoals(in sdk.Page[core.GoalID]) ([]sdk.Goal, error) {
	list, err := c.s.deps.Goals.List(c, company.GoalQuery{Page: toCorePage(in), CompanyID: c.e.CompanyID})
	return sliceutil.Map(list, toSDKGoal), err
}

func (c hostCall) getGoal(in sdk.GoalRef) (sdk.Goal, error) {
	if err := checkOwnership(c, c.s.store.Goals(), "goalId", in.GoalID); err != nil {
		return sdk.Goal{}, err
	}
	g, err := c.s.deps.Goals.Get(c, in.GoalID)
	return toSDKGoal(g), err
}

func (c hostCall) createGoal(in sdk.GoalDraft) (sdk.Goal, error) {
	g, err := c.s.deps.Goals.Create(c, company.GoalDraft{
		CompanyID: c.e.CompanyID, Title: in.Title, Description: in.Description,
		Level: company.GoalLevel(in.Level), Status: company.GoalStatus(in.Status), ParentID: in.ParentID, OwnerID: in.OwnerID,
	})
	return toSDKGoal(g), err
}

func (c hostCall) updateGoal(in sdk.GoalPatch) (sdk.Goal, error) {
	if err := checkOwnership(c, c.s.store.Goals(), "goalId", in.GoalID); err != nil {
		return sdk.Goal{}, err
	}
	p := company.GoalPatch{Title: in.Title, Description: in.Description}
	if in.Status != "" {
		p.Status = new(company.GoalStatus(in.Status))
	}
	g, err := c.s.deps.Goals.Update(c, in.GoalID, p)
	if c.requireCapability(sdk.ReadGoals) != nil {
		g = company.Goal{Record: g.Record, Status: g.Status}
	}
	return toSDKGoal(g), err
}
