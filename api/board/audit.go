package board

import (
	"cmp"
	"encoding/json"
	"net/url"
	"strconv"
	"strings"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/text"
)

// auditLine is an audit event as a sentence: the actor, Deed (the verb) and Thing (the object).
type auditLine struct {
	core.Event
	Deed  string
	Thing link
	Facts []jsonMember
}

// Actor is the agent that acted, if one did.
func (l auditLine) Actor() (id core.AgentID) {
	if l.ActorType == core.KindAgent {
		id, _ = core.ParseID[core.AgentID](l.ActorID) // a malformed one names nobody
	}
	return id
}

func entityOf[K core.Key](e core.Event, kind string) (id K) {
	if e.EntityType == kind {
		id, _ = core.ParseID[K](e.EntityID) // a note may name anything
	}
	return id
}

func showAudit(rc *requestContext) (page, error) {
	q := core.EventQuery{CompanyID: rc.company.ID}
	if err := rc.bindForm(&q); err != nil {
		return page{}, err
	}
	q.Limit = pageSize + 1
	events, err := rc.Activity.List(rc, q)
	if err != nil {
		return page{}, err
	}
	l := list[auditLine]{Param: "afterSeq"}
	if len(events) > pageSize {
		events, l.Next = events[:pageSize], strconv.FormatInt(events[pageSize-1].Seq, 10)
	}
	err = preloadIssues(rc, events, func(e core.Event) core.IssueID { return entityOf[core.IssueID](e, "issue") })
	l.Rows = make([]auditLine, len(events))
	for i := 0; i < len(events) && err == nil; i++ {
		line := auditLine{Event: events[i], Deed: describeAction(events[i].Action), Facts: auditProperties(events[i].Details)}
		line.Thing, err = rc.auditSubject(events[i])
		l.Rows[i] = line
	}
	return page{Template: "audit", Title: "Audit log", Section: "audit", Data: l}, err
}

// actionDescriptions holds the descriptions of the actions that describeAction cannot derive.
var actionDescriptions = map[string]string{
	"issue.checked_out": "checked out", "issue.admin_force_release": "forced the release of", "issue.comment_added": "commented on",
	"issue.read_marked": "read", "issue.read_unmarked": "marked as unread",
	"issue.inbox_archived": "took out of their inbox", "issue.inbox_unarchived": "put back in their inbox",
	"approval.created": "asked for", "approval.revision_requested": "sent back", "approval.comment_added": "commented on",
	"agent.hire_approved": "approved the hire of", "member.role_set": "set the role of", "company.digest": "wrote the daily digest of",
	"budget.policy_upserted": "set a budget for", "budget.price_set": "priced a model for", "budget.unpriced_model": "found a model without a price in",
	"budget.soft_threshold_crossed": "warned about", "budget.hard_threshold_crossed": "stopped work at",
	"budget.incident_resolved": "closed an incident of", "budget.incident_dismissed": "dismissed an incident of",
	"heartbeat.stopping": "began to stop", "heartbeat.invoked": "asked for", "heartbeat.logs_pruned": "pruned old run logs of",
	"routine.run_triggered": "fired", "routine.missed": "missed a time of", "routine.loop_stopped": "stopped the loop of",
	"routine.trigger_updated": "updated", "routine.trigger_secret_rotated": "made a new secret for", "webhook.ping": "tested",
	"session.link_created": "made a sign-in link for", "session.started": "signed in as", "session.ended": "signed out as",
	"plugin.job_succeeded": "finished a job of", "plugin.job_failed": "failed a job of", "plugin.job_retrying": "put off a job of",
	"plugin.webhooks_rotated": "made new webhook addresses for", "plugin.state_set": "stored state of", "plugin.state_deleted": "deleted state of",
}

// describeAction puts an action into words: "issue.created" is "created", and "issue.document_locked" is "locked a document of".
func describeAction(action string) string {
	if known, ok := actionDescriptions[action]; ok {
		return known
	}
	area, rest, _ := strings.Cut(action, ".")
	cut := strings.LastIndex(rest, "_")
	switch {
	case area == "note":
		return "noted “" + rest + "” about"
	case cut <= 0:
		return rest
	}
	return rest[cut+1:] + " " + withArticle(rest[:cut]) + " of"
}

func withArticle(name string) string {
	name = strings.ReplaceAll(name, "_", " ")
	if strings.IndexAny(name, "aeiou") == 0 {
		return "an " + name
	}
	return "a " + name
}

// auditSubject names what an entry is about. It reads no single record, so one that is gone, or
// beyond the first page of its kind, has the name that the entry gives it.
func (rc *requestContext) auditSubject(e core.Event) (_ link, err error) {
	var decoded struct {
		Identifier string     `json:"identifier"`
		Title      string     `json:"title"`
		Name       string     `json:"name"`
		Slug       string     `json:"slug"`
		UserID     string     `json:"userId"`
		ScopeName  string     `json:"scopeName"`
		Model      string     `json:"model"`
		Cost       core.Money `json:"costCents"`
	}
	_ = json.Unmarshal(e.Details, &decoded) // details may hold anything
	id, name, to := url.PathEscape(e.EntityID), "", ""
	switch e.EntityType {
	case "issue":
		if is := rc.names.issues.byID[entityOf[core.IssueID](e, "issue")]; is.Identifier != "" {
			return link{is.Identifier + " " + is.Title, "issues/" + is.Identifier}, nil
		}
		return link{Label: cmp.Or(decoded.Identifier, "a deleted issue")}, nil
	case "agent":
		_, err = rc.allAgents()
		name, to = rc.names.agents.byID[entityOf[core.AgentID](e, "agent")].Name, "agents/"+id
	case "project":
		_, err = rc.allProjects()
		name, to = rc.names.projects.byID[entityOf[core.ProjectID](e, "project")].Name, "projects/"+id
	case "goal":
		_, err = rc.allGoals()
		name, to = rc.names.goals.byID[entityOf[core.GoalID](e, "goal")].Title, "goals/"+id
	case "heartbeat_run":
		_, err = rc.allAgents()
		return link{"a run of " + cmp.Or(rc.names.agents.byID[e.AgentID].Name, "a former agent"), "runs/" + id}, err
	case "cost_event":
		return link{formatMoney(decoded.Cost) + " on " + decoded.Model, "costs"}, nil
	case "company":
		return link{Label: "the company"}, nil
	case "budget_incident":
		return link{strings.TrimSuffix("a budget of "+decoded.ScopeName, " of "), "budgets"}, nil
	case "session":
		return link{Label: decoded.UserID}, nil
	case "member":
		return link{e.EntityID, "members"}, nil
	case "plugin":
		name, to = e.EntityID, "plugins/"+id
	case "secret":
		to = "secrets"
	case "approval", "routine":
		to = e.EntityType + "s/" + id
	}
	if strings.HasSuffix(e.Action, ".deleted") {
		to = ""
	}
	name = cmp.Or(name, decoded.Name, decoded.Title, decoded.Slug)
	if name == "" {
		return link{withArticle(e.EntityType), to}, err
	}
	return link{"the " + strings.ReplaceAll(e.EntityType, "_", " ") + " " + name, to}, err
}

// Limits on what is shown of one entry's details.
const (
	maxPropertyCount  = 40
	maxPropertyLength = 2000
)

// auditProperties returns an entry's details without the empty ones, and with each change on a line.
func auditProperties(details json.RawMessage) (shown []jsonMember) {
	for _, f := range jsonMembers(details) {
		if pair := jsonMembers(json.RawMessage(f.Text)); f.Block && len(pair) == 2 && pair[0].Key == "from" && pair[1].Key == "to" {
			f.Text = cmp.Or(pair[0].Text, "none") + " → " + cmp.Or(pair[1].Text, "none")
			if pair[0].Text == pair[1].Text {
				f.Text = "changed"
			}
			f.Block = strings.Contains(f.Text, "\n")
		}
		f.Text = text.Truncate(f.Text, maxPropertyLength)
		if f.Text != "" && len(shown) < maxPropertyCount {
			shown = append(shown, f)
		}
	}
	return shown
}
