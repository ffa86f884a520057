package sqlstore

import (
	"reflect"
	"slices"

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

// tables are the tables of a Store. Their columns are declared in migrations.
type tables struct {
	// all has every table but activity and words, and written also has activity. earlyFlush has those whose rows
	// a transaction seldom writes again.
	all, written, earlyFlush []*tableInfo
	activity                 *tableInfo
	schedulerTables
	skillTables
	workspaceTables
	attachmentTables
	pluginTables
	pluginStateTables
	pluginFeatureTables
	deliveryTables
	batchTables

	idempotencyRecords core.Table[core.ID[core.IdempotencyRecord], core.IdempotencyRecord, core.Page[core.ID[core.IdempotencyRecord]]]
	scheduledTasks     core.Table[core.ID[core.ScheduledTask], core.ScheduledTask, core.ScheduledTaskQuery]
	companies          core.Table[core.CompanyID, company.Company, company.Query]
	members            core.Table[core.ID[company.Member], company.Member, company.MemberQuery]
	goals              core.Table[core.GoalID, company.Goal, company.GoalQuery]
	projects           core.Table[core.ProjectID, company.Project, company.ProjectQuery]
	provenances        core.Table[core.CompanyID, company.Provenance, core.Page[core.CompanyID]]
	approvals          core.Table[core.ApprovalID, approval.Approval, approval.Query]
	approvalComments   core.Table[core.ID[approval.Comment], approval.Comment, approval.CommentQuery]
	secrets            core.Table[core.SecretID, secret.Secret, secret.Query]
	secretVersions     core.Table[core.ID[secret.Version], secret.Version, secret.VersionQuery]
	keyrings           core.Table[secret.KeyringID, secret.Keyring, core.Page[secret.KeyringID]]
	agents             core.Table[core.AgentID, agent.Agent, agent.Query]
	keys               core.Table[agent.KeyID, agent.Key, agent.KeyQuery]
	sessions           core.Table[agent.SessionID, agent.Session, agent.SessionQuery]
	agentRevisions     core.Table[agent.RevisionID, agent.Revision, agent.RevisionQuery]
	issues             core.Table[core.IssueID, issue.Issue, issue.Query]
	issueCounts        core.Table[core.CompanyID, issue.Counts, core.Page[core.CompanyID]]
	labels             core.Table[issue.LabelID, issue.Label, issue.LabelQuery]
	comments           core.Table[core.CommentID, issue.Comment, issue.CommentQuery]
	documents          core.Table[issue.DocumentID, issue.Document, issue.DocumentQuery]
	revisions          core.Table[issue.RevisionID, issue.Revision, issue.RevisionQuery]
	workProducts       core.Table[issue.WorkProductID, issue.WorkProduct, issue.WorkProductQuery]
	interactions       core.Table[issue.InteractionID, issue.Interaction, issue.InteractionQuery]
	holds              core.Table[issue.HoldID, issue.Hold, issue.HoldQuery]
	costs              core.Table[budget.CostID, budget.Cost, budget.Query]
	accounts           core.Table[budget.AccountID, budget.Account, budget.AccountQuery]
	runCharges         core.Table[core.RunID, budget.RunCharges, core.Page[core.RunID]]
	incidents          core.Table[budget.IncidentID, budget.Incident, budget.IncidentQuery]
	conversations      core.Table[heartbeat.ConversationID, heartbeat.Conversation, heartbeat.ConversationQuery]
	runEvents          core.Table[core.ID[heartbeat.Event], heartbeat.Event, heartbeat.EventQuery]
	logBlocks          core.Table[core.ID[heartbeat.LogBlock], heartbeat.LogBlock, heartbeat.LogQuery]
	days               core.Table[core.ID[heartbeat.Day], heartbeat.Day, core.Page[core.ID[heartbeat.Day]]]
	pools              core.Table[heartbeat.PoolID, heartbeat.Pool, heartbeat.PoolQuery]
	timers             core.Table[heartbeat.TimerID, heartbeat.Timer, heartbeat.TimerQuery]
	watchlists         core.Table[core.CompanyID, heartbeat.Watchlist, core.Page[core.CompanyID]]
	leases             core.Table[heartbeat.NodeID, heartbeat.Lease, core.Page[heartbeat.NodeID]]
	routines           core.Table[routine.ID, routine.Routine, routine.Query]
	triggers           core.Table[routine.TriggerID, routine.Trigger, routine.TriggerQuery]
	firings            core.Table[routine.FiringID, routine.Firing, routine.FiringQuery]
}

func (s *Store) defineTables() {
	s.activity = newTableInfo(s.bun.Table(reflect.TypeFor[auditRow]()), "activity", "event")
	s.activity.put = s.activity.insertion("")
	defineTable(s, &s.idempotencyRecords, "receipts", "receipt", nil)
	defineTable(s, &s.scheduledTasks, "alarms", "alarm", filterScheduledTasks)
	defineTable(s, &s.companies, "companies", "company", filterCompanies)
	defineTable(s, &s.members, "members", "member", filterMembers)
	defineTable(s, &s.goals, "goals", "goal", filterGoals)
	defineTable(s, &s.projects, "projects", "project", filterProjects)
	defineTable(s, &s.provenances, "provenances", "provenance", nil)
	defineTable(s, &s.approvals, "approvals", "approval", filterApprovals)
	defineTable(s, &s.approvalComments, "approval_comments", "comment", filterApprovalComments)
	defineTable(s, &s.secrets, "secrets", "secret", filterSecrets)
	defineTable(s, &s.secretVersions, "secret_versions", "secret version", filterSecretVersions)
	defineTable(s, &s.keyrings, "keyrings", "keyring", nil)
	defineTable(s, &s.agents, "agents", "agent", filterAgents).pinned = true
	defineTable(s, &s.keys, "keys", "key", filterKeys)
	defineTable(s, &s.sessions, "sessions", "session", filterSessions)
	defineTable(s, &s.agentRevisions, "agent_revisions", "revision", filterAgentRevisions)
	issues := defineTable(s, &s.issues, "issues", "issue", filterIssues)
	issues.isFinal = func(row core.Row) bool {
		is := row.(*issue.Issue)
		return is.Status != issue.Todo && is.Status.Closed() == is.LiveRunID.IsZero()
	}
	s.indexWords(issues, issueEntry)
	defineTable(s, &s.issueCounts, "issue_counts", "count", nil)
	defineTable(s, &s.labels, "labels", "label", filterLabels)
	s.indexWords(defineTable(s, &s.comments, "comments", "comment", filterComments), commentEntry)
	defineTable(s, &s.documents, "documents", "document", filterDocuments)
	defineTable(s, &s.revisions, "revisions", "revision", filterRevisions)
	defineTable(s, &s.workProducts, "work_products", "work product", filterWorkProducts)
	defineTable(s, &s.interactions, "interactions", "interaction", filterInteractions)
	defineTable(s, &s.holds, "holds", "hold", filterHolds)
	s.registerRollups(defineTable(s, &s.costs, "costs", "cost event", filterCosts))
	defineTable(s, &s.accounts, "accounts", "account", filterAccounts).pinned = true
	defineTable(s, &s.runCharges, "tabs", "run", nil)
	defineTable(s, &s.incidents, "incidents", "incident", filterIncidents)
	s.schedulerTables.define(s)
	defineTable(s, &s.conversations, "conversations", "conversation", filterConversations)
	defineTable(s, &s.runEvents, "run_events", "event", filterRunEvents).uncached = true
	defineTable(s, &s.logBlocks, "log_blocks", "log block", filterLogBlocks).uncached = true
	defineTable(s, &s.days, "run_days", "day", nil)
	defineTable(s, &s.pools, "pools", "provider account", filterPools).pinned = true
	defineTable(s, &s.timers, "timers", "timer", filterTimers)
	defineTable(s, &s.watchlists, "watchlists", "watchlist", nil)
	defineTable(s, &s.leases, "leases", "lease", nil)
	defineTable(s, &s.routines, "routines", "routine", filterRoutines)
	defineTable(s, &s.triggers, "triggers", "trigger", filterTriggers)
	defineTable(s, &s.firings, "firings", "routine run", filterFirings)
	s.skillTables.define(s)
	s.pluginTables.define(s)
	s.pluginStateTables.define(s)
	s.pluginFeatureTables.define(s)
	s.deliveryTables.define(s)
	s.batchTables.define(s)
	s.workspaceTables.define(s)
	s.attachmentTables.define(s)
	s.written = append(slices.Clip(s.all), s.activity)
	s.earlyFlush = slices.DeleteFunc(slices.Clone(s.written), func(t *tableInfo) bool {
		return !slices.Contains([]string{"issues", "comments", "runs", "tabs", "costs", "conversations", "activity"}, t.name[len(prefix):])
	})
}

func (t *tables) Receipts() core.Table[core.ID[core.IdempotencyRecord], core.IdempotencyRecord, core.Page[core.ID[core.IdempotencyRecord]]] {
	return t.idempotencyRecords
}

func (t *tables) Alarms() core.Table[core.ID[core.ScheduledTask], core.ScheduledTask, core.ScheduledTaskQuery] {
	return t.scheduledTasks
}

func (t *tables) Companies() core.Table[core.CompanyID, company.Company, company.Query] {
	return t.companies
}

func (t *tables) Members() core.Table[core.ID[company.Member], company.Member, company.MemberQuery] {
	return t.members
}

func (t *tables) Goals() core.Table[core.GoalID, company.Goal, company.GoalQuery] { return t.goals }

func (t *tables) Projects() core.Table[core.ProjectID, company.Project, company.ProjectQuery] {
	return t.projects
}

func (t *tables) Provenances() core.Table[core.CompanyID, company.Provenance, core.Page[core.CompanyID]] {
	return t.provenances
}

func (t *tables) Approvals() core.Table[core.ApprovalID, approval.Approval, approval.Query] {
	return t.approvals
}

func (t *tables) ApprovalComments() core.Table[core.ID[approval.Comment], approval.Comment, approval.CommentQuery] {
	return t.approvalComments
}

func (t *tables) Secrets() core.Table[core.SecretID, secret.Secret, secret.Query] { return t.secrets }

func (t *tables) SecretVersions() core.Table[core.ID[secret.Version], secret.Version, secret.VersionQuery] {
	return t.secretVersions
}

func (t *tables) Agents() core.Table[core.AgentID, agent.Agent, agent.Query] { return t.agents }

func (t *tables) Keys() core.Table[agent.KeyID, agent.Key, agent.KeyQuery] { return t.keys }

func (t *tables) Sessions() core.Table[agent.SessionID, agent.Session, agent.SessionQuery] {
	return t.sessions
}

func (t *tables) AgentRevisions() core.Table[agent.RevisionID, agent.Revision, agent.RevisionQuery] {
	return t.agentRevisions
}

func (t *tables) Issues() core.Table[core.IssueID, issue.Issue, issue.Query] { return t.issues }

func (t *tables) IssueCounts() core.Table[core.CompanyID, issue.Counts, core.Page[core.CompanyID]] {
	return t.issueCounts
}

func (t *tables) Labels() core.Table[issue.LabelID, issue.Label, issue.LabelQuery] { return t.labels }

func (t *tables) Comments() core.Table[core.CommentID, issue.Comment, issue.CommentQuery] {
	return t.comments
}

func (t *tables) Documents() core.Table[issue.DocumentID, issue.Document, issue.DocumentQuery] {
	return t.documents
}

func (t *tables) Revisions() core.Table[issue.RevisionID, issue.Revision, issue.RevisionQuery] {
	return t.revisions
}

func (t *tables) WorkProducts() core.Table[issue.WorkProductID, issue.WorkProduct, issue.WorkProductQuery] {
	return t.workProducts
}

func (t *tables) Interactions() core.Table[issue.InteractionID, issue.Interaction, issue.InteractionQuery] {
	return t.interactions
}

func (t *tables) Holds() core.Table[issue.HoldID, issue.Hold, issue.HoldQuery] { return t.holds }

func (t *tables) Costs() core.Table[budget.CostID, budget.Cost, budget.Query] { return t.costs }

func (t *tables) Accounts() core.Table[budget.AccountID, budget.Account, budget.AccountQuery] {
	return t.accounts
}

func (t *tables) Tabs() core.Table[core.RunID, budget.RunCharges, core.Page[core.RunID]] {
	return t.runCharges
}

func (t *tables) Incidents() core.Table[budget.IncidentID, budget.Incident, budget.IncidentQuery] {
	return t.incidents
}

func (t *tables) Conversations() core.Table[heartbeat.ConversationID, heartbeat.Conversation, heartbeat.ConversationQuery] {
	return t.conversations
}

func (t *tables) RunEvents() core.Table[core.ID[heartbeat.Event], heartbeat.Event, heartbeat.EventQuery] {
	return t.runEvents
}

func (t *tables) LogBlocks() core.Table[core.ID[heartbeat.LogBlock], heartbeat.LogBlock, heartbeat.LogQuery] {
	return t.logBlocks
}

func (t *tables) Days() core.Table[core.ID[heartbeat.Day], heartbeat.Day, core.Page[core.ID[heartbeat.Day]]] {
	return t.days
}

func (t *tables) Pools() core.Table[heartbeat.PoolID, heartbeat.Pool, heartbeat.PoolQuery] {
	return t.pools
}

func (t *tables) Timers() core.Table[heartbeat.TimerID, heartbeat.Timer, heartbeat.TimerQuery] {
	return t.timers
}

func (t *tables) Watchlists() core.Table[core.CompanyID, heartbeat.Watchlist, core.Page[core.CompanyID]] {
	return t.watchlists
}

func (t *tables) Leases() core.Table[heartbeat.NodeID, heartbeat.Lease, core.Page[heartbeat.NodeID]] {
	return t.leases
}

func (t *tables) Routines() core.Table[routine.ID, routine.Routine, routine.Query] { return t.routines }

func (t *tables) Triggers() core.Table[routine.TriggerID, routine.Trigger, routine.TriggerQuery] {
	return t.triggers
}

func (t *tables) Firings() core.Table[routine.FiringID, routine.Firing, routine.FiringQuery] {
	return t.firings
}
