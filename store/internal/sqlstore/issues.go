package sqlstore

import (
	"fmt"
	"slices"
	"time"

	"github.com/uptrace/bun"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/sliceutil"
	"github.com/paperclip/paperclip/issue"
)

// descendants selects the ids of all the issues below one.
const descendants = `WITH RECURSIVE below(id) AS (
	SELECT id FROM ` + prefix + `issues WHERE parent_id = ?0
	UNION SELECT i.id FROM ` + prefix + `issues i JOIN below ON i.parent_id = below.id
) SELECT id FROM below`

// pausedIssues selects the ids of the issues of the company ?0 that are at or below an active pause.
const pausedIssues = `WITH RECURSIVE paused(id) AS (
	SELECT root_id FROM ` + prefix + `holds WHERE company_id = ?0 AND active AND mode = 'pause'
	UNION SELECT i.id FROM ` + prefix + `issues i JOIN paused ON i.parent_id = paused.id
) SELECT id FROM paused`

// linked is the condition that an issue has a parent or dependents.
const linked = "(parent_id IS NOT NULL OR COALESCE(blocks, '[]') <> '[]')"

func filterIssues(f *filter, q issue.Query) {
	f.company, f.offset = q.CompanyID, q.Offset
	switch q.Sort {
	case issue.ByID:
		f.setOrder(q.Reverse, "id")
	case issue.ByUpdate:
		f.setOrder(!q.Reverse, "updated_at", "id")
	default:
		f.setOrder(!q.Reverse, "priority", "updated_at", "id")
	}
	if q.Brief {
		f.columnOverrides = map[string]string{"description": fmt.Sprintf("SUBSTR(description, 1, %d)", issue.BriefDescription+1)}
	}
	q = addIssueIndexPredicates(f, q)
	addIssueIndexedPredicates(f, q)
	addIssueChecks(f, q)
	f.addSearch(q.Search)
}

// addIssueIndexPredicates adds the conditions that determine the query's index, and returns the rest of q.
// That index either selects few issues, which are then sorted, or provides the order.
func addIssueIndexPredicates(f *filter, q issue.Query) issue.Query {
	f.hasIndexPredicate = len(q.IDs) > 0
	addOneOf(f, "id", q.IDs)
	addIndexPredicate(f, "identifier = ?", q.Identifier)
	addIndexPredicate(f, "parent_id = ?", q.ParentID)
	addIndexPredicate(f, "id IN ("+descendants+")", q.DescendantOf)
	addIndexPredicate(f, "origin_id <> '' AND origin_id = ?", q.OriginID)
	open := len(q.Statuses) > 0 && !slices.ContainsFunc(q.Statuses, issue.Status.Closed)
	switch {
	case f.hasIndexPredicate:
		addOneOf(f, "status", q.Statuses)
		q.Statuses = nil
	case q.Escalated:
		f.and("escalation <> ''")
		f.unordered, q.Escalated = true, false
		return q
	case open && !q.AssigneeID.IsZero():
		addIndexPredicate(f, "assignee_id = ?", q.AssigneeID)
		addOneOf(f, "status", q.Statuses)
		q.AssigneeID, q.Statuses = core.AgentID{}, nil
	case q.Sort == issue.ByUpdate:
		addIfSet(f, "updated_at >= ?", q.UpdatedSince)
		addIfSet(f, "updated_at >= ?", q.CompletedSince)
		q.UpdatedSince = time.Time{}
	case q.Sort == issue.ByID:
	case len(q.Statuses) == 1 && (open || q.ProjectID.IsZero()):
		addOneOf(f, "status", q.Statuses)
		q.Statuses = nil
	case !q.ProjectID.IsZero():
		addIndexPredicate(f, "project_id = ?", q.ProjectID)
		q.ProjectID = core.ProjectID{}
		return q
	}
	f.unordered = f.hasIndexPredicate
	return q
}

// addIssueIndexedPredicates adds the remaining conditions that have an index.
func addIssueIndexedPredicates(f *filter, q issue.Query) {
	statuses := ""
	if len(q.Statuses) > 0 {
		statuses = f.s.gen.FormatQuery(" AND status IN (?)", bun.List(q.Statuses))
		f.addCompanyIndexed("issues", "status IN (?)", bun.List(q.Statuses))
	}
	if !q.AssigneeID.IsZero() {
		f.addIndexed("issues", "assignee_id = ?0 ?1", q.AssigneeID, bun.Safe(statuses))
	}
	if q.AssigneeUserID != "" {
		f.addCompanyIndexed("issues", "assignee_user_id <> '' AND assignee_user_id = ?0 ?1", q.AssigneeUserID, bun.Safe(statuses))
	} else if q.AnyUser {
		f.addCompanyIndexed("issues", "assignee_user_id <> '' AND assignee_user_id > ''") // the range makes SQLite use the index
	}
	if !q.ProjectID.IsZero() {
		f.addIndexed("issues", "project_id = ?", q.ProjectID)
	}
	if !q.UpdatedSince.IsZero() {
		f.addCompanyIndexed("issues", "updated_at >= ?", q.UpdatedSince)
	}
	f.addTagged("goal_id = ?", q.GoalID.String())
	f.addTagged("origin_kind = ?", q.OriginKind)
	f.addTagged("labels LIKE '%' || ? || '%'", q.LabelID.String())
	if id := q.ParticipantID; !id.IsZero() {
		f.addParticipant(id.String(), "agent", "assignee_id = ?0")
	}
	for _, user := range sliceutil.Distinct([]core.UserID{q.TouchedBy, q.UnreadFor}) {
		if user != "" {
			f.addParticipant(string(user), "user", "company_id = ?1 AND assignee_user_id <> '' AND assignee_user_id = ?0")
		}
	}
}

// addParticipant restricts a query to the issues that an agent or a user is assigned, created or commented on.
func (f *filter) addParticipant(id, kind, assigned string) {
	const did = "(%[1]s OR created_by_%[2]s_id = ?0 OR (SELECT 1 FROM " + prefix + "comments c WHERE c.issue_id = t.id AND c.author_%[2]s_id = ?0 LIMIT 1) = 1)"
	f.addIndexedByID(f.matchingIssueIDs(hashTag(id), true)+f.s.gen.FormatQuery(" UNION ALL SELECT id FROM "+prefix+"issues WHERE "+assigned, id, f.companyID()),
		f.s.gen.FormatQuery(fmt.Sprintf(did, assigned, kind), id, f.companyID()), false)
}

// The conditions on an issue t and the user ?0. As subqueries with a limit, they are always evaluated per
// issue.
const (
	selectMark = `(SELECT 1 FROM ` + prefix + `marks m WHERE m.issue_id = t.id AND m.user_id = ?0 AND `
	unread     = `comment_count > 0 AND ` + selectMark + `m.comments_read = t.comment_count LIMIT 1) IS NULL AND (
		SELECT 1 FROM ` + prefix + `comments c WHERE c.issue_id = t.id AND c.number = t.comment_count AND c.author_user_id <> ?0 LIMIT 1) = 1`
	unarchived = selectMark + `m.archived_at IS NOT NULL AND m.archived_version = t.comment_count + t.status_version AND (
		SELECT 1 FROM ` + prefix + `interactions i WHERE i.issue_id = t.id AND i.created_at > m.archived_at LIMIT 1) IS NULL LIMIT 1) IS NULL`
	unattended = `assignee_id IS NOT NULL AND live_run_id IS NULL AND escalation = '' AND (SELECT 1 FROM ` + prefix + `runs r
		WHERE r.issue_id = t.id AND (r.agent_id = t.assignee_id AND r.finished_at IS NULL AND r.due_at IS NOT NULL) IS TRUE LIMIT 1) IS NULL`
)

// addIssueChecks adds the conditions that have no index.
func addIssueChecks(f *filter, q issue.Query) {
	for _, c := range []struct {
		asked     bool
		condition string
		value     any
	}{
		{!q.IncludeHidden, "hidden_at IS NULL", nil},
		{q.Escalated, "escalation <> ''", nil},
		{q.NoAgent, "assignee_id IS NULL", nil},
		{q.NoGoal, "goal_id IS NULL", nil},
		{!q.CompletedSince.IsZero(), "updated_at >= ?0 AND completed_at >= ?0", q.CompletedSince},
		{q.Unattended, unattended, nil},
		{q.Linked != nil && *q.Linked, linked, nil},
		{q.Linked != nil && !*q.Linked, "NOT " + linked, nil},
		{q.UnreadFor != "", unread, q.UnreadFor},
		{q.NotArchivedBy != "", unarchived, q.NotArchivedBy},
	} {
		if c.asked {
			f.addCheck(c.condition, c.value)
		}
	}
	if q.Obstructed != nil {
		addObstructedCheck(f, *q.Obstructed)
	}
	f.joins = f.joins || q.Unattended || q.NotArchivedBy != "" || q.Obstructed != nil
}

// addObstructedCheck adds the condition of [issue.Query.Obstructed].
func addObstructedCheck(f *filter, o issue.Obstacles) {
	condition := "assignee_id IS NULL OR status NOT IN ('todo', 'in_progress') OR escalation <> '' OR open_interactions > 0 OR id IN (" + pausedIssues + ")"
	if len(o.Agents) > 0 {
		condition += " OR assignee_id IN (?1)"
	}
	if len(o.Projects) > 0 {
		condition += " OR project_id IN (?2)"
	}
	if len(o.Issues) > 0 {
		condition += " OR id IN (?3)"
	}
	f.addCheck("live_run_id IS NULL AND ("+condition+")", f.companyID(), bun.List(o.Agents), bun.List(o.Projects), bun.List(o.Issues))
}
