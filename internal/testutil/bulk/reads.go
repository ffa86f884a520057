package bulk

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/budget"
	"github.com/paperclip/paperclip/company/approval"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/issue"
)

// page is how many rows a [Read] asks for.
const page = 50

// Read is one call that a user makes.
type Read struct {
	Name string
	Call func() error
}

// Reads returns the reads of a filled engine, by name.
func Reads(ctx context.Context, eng *paperclip.Engine, at Landmarks) (reads []Read) {
	calls, c := map[string]func() error{}, at.Company
	for name, q := range issueQueries(at) {
		for order, sort := range map[string]issue.Sort{"priority": issue.ByPriority, "updated": issue.ByUpdate, "id": issue.ByID} {
			q.CompanyID, q.Limit, q.Sort = c, page, sort
			calls["issues/"+name+"/"+order] = call(ctx, eng.Issues.List, q)
		}
	}
	for name, q := range map[string]heartbeat.Query{
		"all": {}, "later": {Page: core.Page[core.RunID]{After: core.RunID(at.Root)}}, "agent": {AgentID: at.Agent}, "issue": {Issues: []core.IssueID{at.Issue}},
		"live": {Statuses: heartbeat.LiveStatuses()}, "agent-live": {AgentID: at.Agent, Statuses: heartbeat.LiveStatuses()},
		"failed": {Statuses: []heartbeat.Status{heartbeat.Failed, heartbeat.TimedOut}}, "cancelled": {Statuses: []heartbeat.Status{heartbeat.Cancelled}},
		"agent-cancelled": {AgentID: at.Agent, Statuses: []heartbeat.Status{heartbeat.Cancelled}}, "succeeded": {Statuses: []heartbeat.Status{heartbeat.Succeeded}},
	} {
		q.CompanyID, q.Limit = c, page
		calls["runs/"+name] = call(ctx, eng.Runs.List, q)
	}
	for name, q := range map[string]core.EventQuery{
		"all": {}, "later": {After: 200}, "agent": {AgentID: at.QuietAgent}, "entity": {EntityID: at.Issue.String()},
		"common-type": {EntityType: "issue"}, "rare-type": {EntityType: "label"},
	} {
		q.CompanyID, q.Limit = c, page
		calls["audit/"+name] = call(ctx, eng.Activity.List, q)
	}
	addCosts(ctx, calls, eng, at)
	maps.Copy(calls, map[string]func() error{
		"detail": call(ctx, eng.Issues.Detail, at.Issue), "resolve": call(ctx, eng.Issues.Resolve, at.Identifier),
		"explain/issue": call(ctx, eng.Runs.ExplainIssue, at.Issue), "explain/agent": call(ctx, eng.Runs.ExplainAgent, at.Agent),
		"comments": call(ctx, eng.Issues.Comments, issue.CommentQuery{IssueID: at.Issue}), "run": call(ctx, eng.Runs.Get, at.Run),
		"approvals":    call(ctx, eng.Approvals.List, approval.Query{CompanyID: c, Statuses: []approval.Status{approval.Pending}}),
		"interactions": call(ctx, eng.Issues.Interactions, issue.InteractionQuery{CompanyID: c, Status: issue.Pending}),
		"dashboard":    call(ctx, eng.Dashboard, c), "overview": call(ctx, eng.Budgets.Overview, c),
		"digest": func() error { _, err := eng.Runs.Digest(ctx, c, time.Time{}); return err },
	})
	for _, name := range slices.Sorted(maps.Keys(calls)) {
		reads = append(reads, Read{name, calls[name]})
	}
	return reads
}

func call[In, Out any](ctx context.Context, read func(context.Context, In) (Out, error), in In) func() error {
	return func() error { _, err := read(ctx, in); return err }
}

func issueQueries(at Landmarks) map[string]issue.Query {
	open := issue.OpenStatuses()
	return map[string]issue.Query{
		"all": {}, "later": {Page: core.Page[core.IssueID]{After: at.Root}},
		"open": {Statuses: open}, "todo": {Statuses: []issue.Status{issue.Todo}},
		"done": {Statuses: []issue.Status{issue.Done}}, "cancelled": {Statuses: []issue.Status{issue.Cancelled}},
		"agent": {AssigneeID: at.Agent}, "quiet-agent": {AssigneeID: at.QuietAgent}, "agent-open": {AssigneeID: at.Agent, Statuses: open},
		"user": {AssigneeUserID: at.User}, "quiet-user": {AssigneeUserID: at.QuietUser},
		"project": {ProjectID: at.Project}, "project-open": {ProjectID: at.Project, Statuses: open}, "goal": {GoalID: at.Goal},
		"label": {LabelID: at.Label}, "rare-label": {LabelID: at.RareLabel}, "label-open": {LabelID: at.Label, Statuses: open},
		"children": {ParentID: at.Root}, "descendants": {DescendantOf: at.Root}, "escalated": {Escalated: true},
		"participant": {ParticipantID: at.Agent}, "quiet-participant": {ParticipantID: at.QuietAgent},
		"inbox": {TouchedBy: at.User, NotArchivedBy: at.User}, "quiet-inbox": {TouchedBy: at.QuietUser, NotArchivedBy: at.QuietUser},
		"unread": {UnreadFor: at.User}, "quiet-unread": {UnreadFor: at.QuietUser},
		"search-rare": {Search: at.RareWord}, "search-middling": {Search: at.MiddlingWord}, "search-common": {Search: at.CommonWord},
		"search-nothing": {Search: "xylophone"}, "search-identifier": {Search: at.Identifier}, "search-letter": {Search: "b"},
		"search-common-rare": {Search: at.CommonWord + " " + at.RareWord}, "search-two": {Search: "invoice " + at.MiddlingWord},
		"search-open": {Search: at.MiddlingWord, Statuses: open},
	}
}

func addCosts(ctx context.Context, calls map[string]func() error, eng *paperclip.Engine, at Landmarks) {
	now := eng.Clock().Now()
	for name, q := range map[string]budget.Query{
		"30-days": {From: now.AddDate(0, 0, -30), To: now}, "year": {From: now.AddDate(-1, 0, 0), To: now}, "ever": {},
		"tree": {Tree: at.Root}, "agent": {AgentID: at.QuietAgent}, "project": {ProjectID: at.Project}, "run": {RunID: at.Run},
	} {
		q.CompanyID, q.Limit = at.Company, page
		calls["costs/"+name+"/lines"] = call(ctx, eng.Budgets.Costs, q)
		for _, by := range []budget.Grouping{
			budget.Overall, budget.ByDay, budget.ByAgent, budget.ByProject, budget.ByGoal, budget.ByIssue, budget.ByBillingCode, budget.ByModel, budget.ByAgentModel,
		} {
			calls["costs/"+name+"/"+string(by)] = func() error { _, err := eng.Budgets.Totals(ctx, q, by); return err }
		}
	}
}
