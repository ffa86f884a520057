package sqlstore

import (
	"slices"

	"github.com/uptrace/bun"

	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/budget"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/company/approval"
	"github.com/paperclip/paperclip/company/secret"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/heartbeat/routine"
	"github.com/paperclip/paperclip/issue"
)

func filterScheduledTasks(f *filter, q core.ScheduledTaskQuery) {
	addIfSet(f, "due_at <= ?", q.DueBy)
	f.setOrder(false, "due_at", "id")
}

func filterCompanies(f *filter, q company.Query) {
	addIfSet(f, "id = ?", q.CompanyID)
	addIfSet(f, "issue_prefix = ?", q.IssuePrefix)
	f.joins = addIfSet(f, "id IN (SELECT company_id FROM "+prefix+"members WHERE user_id = ?)", q.Member)
	if q.Complete {
		f.addCheck("NOT EXISTS (SELECT 1 FROM "+prefix+"batches b WHERE b.company_id = t.id AND b.kind IN (?, ?))", company.ImportKind, company.PurgeKind)
	}
}

func filterMembers(f *filter, q company.MemberQuery) {
	f.company = q.CompanyID
	addIfSet(f, "role = ?", q.Role)
	f.setOrder(false, "created_at", "id")
}

func filterGoals(f *filter, q company.GoalQuery) {
	f.company, f.hasIndexPredicate = q.CompanyID, len(q.Parents) > 0
	f.offset = q.Offset
	f.unordered = f.hasIndexPredicate
	addOneOf(f, "parent_id", q.Parents)
	if q.Roots {
		f.and("parent_id IS NULL")
	}
}

func filterProjects(f *filter, q company.ProjectQuery) {
	f.company = q.CompanyID
	addIfSet(f, "url_key = ?", q.URLKey)
	if !q.IncludeArchived {
		f.and("archived_at IS NULL")
	}
}

func filterApprovals(f *filter, q approval.Query) {
	f.company = q.CompanyID
	addOneOf(f, "status", q.Statuses)
	addIfSet(f, "type = ?", q.Type)
	addIndexPredicate(f, "subject_id = ?", q.SubjectID)
	addListContains(f, "issues", q.IssueID)
	f.setOrder(true, "id")
}

func filterApprovalComments(f *filter, q approval.CommentQuery) {
	addIndexPredicate(f, "approval_id = ?", q.ApprovalID)
}

func filterSecrets(f *filter, q secret.Query) {
	f.company = q.CompanyID
	addIfSet(f, "name = ?", q.Name)
	f.setOrder(false, "name", "id")
}

func filterSecretVersions(f *filter, q secret.VersionQuery) {
	addIndexPredicate(f, "secret_id = ?", q.SecretID)
}

func filterAgentRevisions(f *filter, q agent.RevisionQuery) {
	addIndexPredicate(f, "agent_id = ?", q.AgentID)
	f.setOrder(true, "id")
}

func filterAgents(f *filter, q agent.Query) {
	f.company = q.CompanyID
	f.unordered = addIfSet(f, "url_key = ?", q.URLKey) || len(q.URLKeys) > 0
	addOneOf(f, "url_key", q.URLKeys)
	addIndexPredicate(f, "reports_to = ?", q.ReportsTo)
	if !q.IncludeTerminated {
		f.and("status <> ?", agent.Terminated)
	}
	if q.Brief {
		f.columnOverrides = map[string]string{"capabilities": "''", "instructions": "''"}
		for _, column := range []string{"files", "skills", "adapter_config", "runtime", "fallback", "permissions", "metadata"} {
			f.columnOverrides[column] = "NULL"
		}
	}
}

func filterSessions(f *filter, q agent.SessionQuery) {
	addIfSet(f, "user_id = ?", q.UserID)
	addIfSet(f, "expires_at <= ?", q.ExpiredBy)
}

func filterKeys(f *filter, q agent.KeyQuery) {
	f.company = q.CompanyID
	addIfSet(f, "agent_id = ?", q.AgentID)
	addIfSet(f, "user_id = ?", q.UserID)
	if q.Operators {
		f.and("company_id IS NULL")
	}
	f.setOrder(false, "created_at", "id")
}

func filterLabels(f *filter, q issue.LabelQuery) {
	f.company = q.CompanyID
	f.setOrder(false, "name", "id")
}

func filterComments(f *filter, q issue.CommentQuery) {
	addIndexPredicate(f, "issue_id = ?", q.IssueID)
	f.setOrder(!q.Oldest, "number")
}

func filterDocuments(f *filter, q issue.DocumentQuery) {
	addIndexPredicate(f, "issue_id = ?", q.IssueID)
	f.setOrder(false, "name")
	if q.Brief {
		f.columnOverrides = map[string]string{"body": "''"}
	}
}

func filterRevisions(f *filter, q issue.RevisionQuery) {
	addIndexPredicate(f, "issue_id = ?", q.IssueID)
	addIfSet(f, "name = ?", q.Name)
	f.setOrder(true, "number")
	if q.Brief {
		f.columnOverrides = map[string]string{"body": "''"}
	}
}

func filterWorkProducts(f *filter, q issue.WorkProductQuery) {
	addIndexPredicate(f, "issue_id = ?", q.IssueID)
	addIfSet(f, "is_primary = ?", q.Primary)
}

func filterInteractions(f *filter, q issue.InteractionQuery) {
	f.company = q.CompanyID
	addIndexPredicate(f, "issue_id = ?", q.IssueID)
	addIfSet(f, "status = ?", q.Status)
}

func filterHolds(f *filter, q issue.HoldQuery) {
	addIndexPredicate(f, "root_id = ?", q.RootID)
	addIfSet(f, "mode = ?", q.Mode)
	addIfSet(f, "active = ?", q.Active)
}

func filterAccounts(f *filter, q budget.AccountQuery) { f.company = q.CompanyID }

func filterIncidents(f *filter, q budget.IncidentQuery) {
	f.company = q.CompanyID
	addIfSet(f, "status = ?", q.Status)
	if q.Current || q.Status == budget.IncidentOpen {
		f.and(`"current"`)
	}
	f.setOrder(true, "id")
}

func filterRuns(f *filter, q heartbeat.Query) {
	f.company, f.hasIndexPredicate = q.CompanyID, len(q.Issues) > 0
	addOneOf(f, "issue_id", q.Issues)
	addIndexPredicate(f, "node_id = ?", q.NodeID)
	addRunAgentAndStatus(f, q)
	if q.Waiting != "" {
		f.addCheck("waiting = ?", q.Waiting)
	}
	if q.NoIssue {
		f.and("issue_id IS NULL")
	}
	switch {
	case addIfSet(f, "due_at <= ?", q.DueBy):
		f.setOrder(false, "priority DESC", "id")
	case addIfSet(f, "pruned_at IS NULL AND finished_at IS NOT NULL AND log_bytes + event_count > 0 AND finished_at <= ?", q.PrunableBy):
		f.setOrder(false, "finished_at", "id")
	case q.Upcoming:
		f.and("due_at IS NOT NULL AND priority >= 0") // the range makes SQLite use the index of due runs
		f.setOrder(false, "due_at", "id")
	default:
		f.setOrder(true, "id")
	}
	if q.Brief {
		f.columnOverrides = map[string]string{"summary": "''", "stdout_excerpt": "''", "stderr_excerpt": "''"}
	}
}

// addRunAgentAndStatus adds the conditions on the agent and the status, so that neither causes a scan of the
// whole history.
func addRunAgentAndStatus(f *filter, q heartbeat.Query) {
	status := f.s.gen.FormatQuery("status IN (?)", bun.List(q.Statuses))
	live := !slices.ContainsFunc(q.Statuses, heartbeat.Status.Ended)
	if live {
		status += " AND finished_at IS NULL" // for the indexes of live runs
	}
	switch {
	case len(q.Statuses) == 0:
	case f.hasIndexPredicate || q.NoIssue && !q.AgentID.IsZero() || q.Upcoming || !q.DueBy.IsZero():
		f.and("?", bun.Safe(status))
	case live && (q.AgentID.IsZero() || !slices.ContainsFunc(q.Statuses, heartbeat.Status.Pending)):
		f.and("?", bun.Safe(status))
		f.unordered = len(q.Statuses) > 1
		if !q.AgentID.IsZero() {
			f.addCheck("agent_id = ?", q.AgentID)
		}
		return
	case live:
		f.addCompanyIndexed("runs", "?", bun.Safe(status))
	case !slices.ContainsFunc(q.Statuses, func(s heartbeat.Status) bool { return !s.Ended() || s == heartbeat.Succeeded }):
		f.addCompanyIndexed("runs", "? AND status NOT IN ('queued', 'scheduled_retry', 'running', 'succeeded')", bun.Safe(status))
	default:
		f.addCheck("?", bun.Safe(status))
	}
	addIndexPredicate(f, "agent_id = ?", q.AgentID)
}

func filterStates(f *filter, q heartbeat.StateQuery) {
	if q.Pending {
		f.and("pending > 0")
	}
	if addIfSet(f, "due_at <= ?", q.DueBy) {
		f.setOrder(false, "due_at", "id")
	}
}

func filterConversations(f *filter, q heartbeat.ConversationQuery) {
	addIndexPredicate(f, "agent_id = ?", q.AgentID)
	addIndexPredicate(f, "issue_id = ?", q.IssueID)
}

func filterRunEvents(f *filter, q heartbeat.EventQuery) {
	if calls := q.ToolCalls; !calls.IssueID.IsZero() {
		addIndexPredicate(f, "type = 'tool.call' AND issue_id = ?", calls.IssueID)
		addIfSet(f, "agent_id = ?", calls.AgentID)
		f.setOrder(false, "created_at", "run_id", "seq")
		return
	}
	addIndexPredicate(f, "run_id = ?", q.RunID)
	addIfSet(f, "seq > ?", q.AfterSeq)
	f.setOrder(false, "seq")
}

func filterLogBlocks(f *filter, q heartbeat.LogQuery) {
	addIndexPredicate(f, "run_id = ?", q.RunID)
	addIfSet(f, "stop > ?", q.From)
	addIfSet(f, "start < ?", q.To)
	f.setOrder(false, "start")
}

func filterPools(f *filter, q heartbeat.PoolQuery) {
	if q.Named {
		f.and("name <> ''")
	}
	f.company = q.CompanyID
	f.setOrder(false, "name", "id")
}

func filterTimers(f *filter, q heartbeat.TimerQuery) {
	addIndexPredicate(f, "agent_id = ?", q.AgentID)
	f.setOrder(false, "name", "id")
}

func filterRoutines(f *filter, q routine.Query) {
	f.company = q.CompanyID
	addIfSet(f, "project_id = ?", q.ProjectID)
	addIfSet(f, "assignee_id = ?", q.AssigneeID)
}

func filterTriggers(f *filter, q routine.TriggerQuery) {
	f.company = q.CompanyID
	addIndexPredicate(f, "routine_id = ?", q.RoutineID)
	addIndexPredicate(f, "public_id <> '' AND public_id = ?", q.PublicID)
}

func filterFirings(f *filter, q routine.FiringQuery) {
	addIndexPredicate(f, "routine_id = ?", q.RoutineID)
	addIndexPredicate(f, "created AND issue_id = ?", q.Created)
	oldestFirst := addIfSet(f, "data_status <> '' AND data_status = ?", q.DataStatus)
	f.setOrder(!oldestFirst, "id")
}
