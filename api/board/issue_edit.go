package board

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"unicode"

	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/issue"
)

func (s *server) issueEditRoutes() {
	s.addAction("issues", createIssue)
	s.addAction("issues/{issue}", issueAction(editIssue))
	s.addAction("issues/{issue}/labels", issueAction(labelIssue))
	s.addAction("issues/{issue}/blockers", issueAction(editBlockers))
	s.addAction("issues/{issue}/delete", issueAction(func(rc *requestContext, is issue.Issue) (actionResult, error) {
		_, err := rc.Issues.Delete(rc, is.ID)
		return actionResult{To: "issues"}, err
	}))
	s.addAction("issues/{issue}/comments", issueAction(func(rc *requestContext, is issue.Issue) (actionResult, error) {
		var d issue.CommentDraft
		if err := rc.bindForm(&d); err != nil {
			return actionResult{}, err
		}
		return resultOf(rc.Issues.Comment(rc, is.ID, d))
	}))
	s.addAction("issues/{issue}/comments/{id}/delete", issueAction(func(rc *requestContext, is issue.Issue) (actionResult, error) {
		return resultOf(rc.Issues.DeleteComment(rc, is.ID, pathID[core.CommentID](rc, "id")))
	}))
	s.addAction("issues/{issue}/wake", issueAction(func(rc *requestContext, is issue.Issue) (actionResult, error) {
		id, err := formValue[core.AgentID](rc, "agentId")
		if err != nil {
			return actionResult{}, err
		}
		return resultOf(rc.Runs.Wake(rc, id, heartbeat.Request{IssueID: is.ID}))
	}))
	s.addAction("issues/{issue}/check", issueAction(func(rc *requestContext, is issue.Issue) (actionResult, error) {
		return resultOf(rc.Issues.CheckNow(rc, is.ID))
	}))
}

// findIssue returns the company's issue with an identifier or an id.
func (rc *requestContext) findIssue(name string) (is issue.Issue, err error) {
	id, err := rc.Issues.Resolve(rc, name)
	if err == nil {
		is, err = rc.issue(id)
	}
	if err == nil && is.ID.IsZero() {
		err = errNoPage()
	}
	return is, err
}

// pathIssue returns the issue that the path's {issue} names.
func (rc *requestContext) pathIssue() (issue.Issue, error) {
	return rc.findIssue(rc.r.PathValue("issue"))
}

// issueAction returns a page or an action about the path's issue.
func issueAction[T any](serve func(*requestContext, issue.Issue) (T, error)) func(*requestContext) (T, error) {
	return func(rc *requestContext) (none T, _ error) {
		is, err := rc.pathIssue()
		if err != nil {
			return none, err
		}
		return serve(rc, is)
	}
}

// parseIssueRefs returns the issues whose identifiers have been typed into a field, at most limit of them.
func (rc *requestContext) parseIssueRefs(field string, limit int) (ids []core.IssueID, _ error) {
	names := strings.FieldsFunc(rc.formText(field), func(r rune) bool { return unicode.IsSpace(r) || r == ',' || r == ';' })
	if len(names) > limit {
		return nil, core.Invalid(field, "may name at most %s", pluralize(limit, "issue"))
	}
	for _, name := range names {
		is, err := rc.findIssue(name)
		if errors.Is(err, core.ErrNotFound) {
			return nil, core.Invalid(field, "must be like %s-12, and there is no issue %.40q", rc.company.IssuePrefix, name)
		} else if err != nil {
			return nil, err
		}
		ids = append(ids, is.ID)
	}
	return ids, nil
}

func (rc *requestContext) parseParentRef() (core.IssueID, error) {
	ids, err := rc.parseIssueRefs("parent", 1)
	return cmp.Or(ids...), err
}

// userPrefix starts an assignee in a form that is a person. Any other is an agent's id.
const userPrefix = "user:"

func assigneeValue(agent core.AgentID, user core.UserID) string {
	if user != "" {
		return userPrefix + string(user)
	}
	return agent.String()
}

func parseAssignee(value string) (core.AgentID, core.UserID, error) {
	if user, ok := strings.CutPrefix(value, userPrefix); ok || value == "" {
		return core.AgentID{}, core.UserID(user), nil
	}
	id, err := core.ParseID[core.AgentID](value)
	if err != nil {
		return id, "", core.Invalid("assignee", "must be an agent or a member")
	}
	return id, "", nil
}

// assigneeOptions returns one for none, the agents, and then the members who may work.
func (rc *requestContext) assigneeOptions(none string) ([]option, error) {
	all, err := rc.agentOptions(none)
	if err != nil {
		return nil, err
	}
	members, err := rc.Companies.Members(rc, company.MemberQuery{CompanyID: rc.company.ID})
	for _, m := range members {
		if m.Role != company.Viewer {
			all = append(all, option{assigneeValue(core.AgentID{}, m.UserID), string(m.UserID) + " (member)"})
		}
	}
	return all, err
}

func showNewIssue(rc *requestContext) (_ page, err error) {
	data := struct {
		Assignee  string
		Assignees []option
		Parent    issue.Issue
	}{Assignee: rc.formText("assigneeAgentId")}
	if parent := rc.formText("parentId"); parent != "" {
		if data.Parent, err = rc.findIssue(parent); err != nil {
			return page{}, err
		}
	}
	agents, err := rc.agentOptions("")
	if err != nil {
		return page{}, err
	}
	if len(agents) == 1 {
		data.Assignee = cmp.Or(data.Assignee, agents[0].Value)
	}
	data.Assignees, err = rc.assigneeOptions("Nobody yet")
	return page{Template: "new-issue", Title: "New issue", Section: "issues", Data: data}, err
}

func createIssue(rc *requestContext) (_ actionResult, err error) {
	d := issue.Draft{CompanyID: rc.company.ID}
	if err := rc.bindForm(&d); err != nil {
		return actionResult{}, err
	}
	if d.AssigneeID, d.AssigneeUserID, err = parseAssignee(rc.formText("assignee")); err != nil {
		return actionResult{}, err
	}
	if d.ParentID, err = rc.parseParentRef(); err != nil {
		return actionResult{}, err
	}
	is, err := rc.Issues.Create(rc, d)
	return actionResult{To: "issues/" + is.Identifier}, err
}

// editIssue takes an issue.Patch, and the fields assignee and parent.
func editIssue(rc *requestContext, is issue.Issue) (actionResult, error) {
	var p issue.Patch
	if err := rc.bindEdits(&p); err != nil {
		return actionResult{}, err
	}
	p.Reopen = p.Reopen && p.Status != "" // the form of a closed issue always sends it
	if rc.isEdited("assignee") {
		agent, user, err := parseAssignee(rc.formText("assignee"))
		if err != nil {
			return actionResult{}, err
		}
		p.AssigneeID, p.AssigneeUserID = &agent, &user
	}
	if rc.isEdited("parent") {
		parent, err := rc.parseParentRef()
		if err != nil {
			return actionResult{}, err
		}
		p.ParentID = &parent
	}
	return resultOf(rc.Issues.Update(rc, is.ID, p))
}

// updateIssue applies a patch that depends on the issue as it is then.
func (rc *requestContext) updateIssue(id core.IssueID, patch func(tx context.Context, is issue.Issue) (issue.Patch, error)) (actionResult, error) {
	return actionResult{}, rc.InTx(rc, rc.company.ID, func(tx context.Context) error {
		is, err := rc.Issues.Get(tx, id)
		if err != nil {
			return err
		}
		p, err := patch(tx, is)
		if err == nil {
			_, err = rc.Issues.Update(tx, id, p)
		}
		return err
	})
}

// labelIssue sets an issue's labels, and adds a new one if the form names it.
func labelIssue(rc *requestContext, is issue.Issue) (actionResult, error) {
	return rc.updateIssue(is.ID, func(tx context.Context, is issue.Issue) (p issue.Patch, err error) {
		p.Labels = &is.Labels
		if rc.isEdited("labelIds") {
			is.Labels, err = formValue[[]issue.LabelID](rc, "labelIds")
		}
		if name := strings.TrimSpace(rc.formText("name")); name != "" && err == nil {
			var l issue.Label
			l, err = rc.Issues.CreateLabel(tx, issue.LabelDraft{CompanyID: is.CompanyID, Name: name, Color: rc.formText("color")})
			is.Labels = append(slices.Clip(is.Labels), l.ID)
		}
		return p, err
	})
}

// editBlockers adds and removes blockers, and leaves the others as they are.
func editBlockers(rc *requestContext, is issue.Issue) (actionResult, error) {
	added, err := rc.parseIssueRefs("blocker", pageSize)
	if err != nil {
		return actionResult{}, err
	}
	removed, err := formValue[core.IssueID](rc, "unblock")
	if err != nil {
		return actionResult{}, err
	}
	return rc.updateIssue(is.ID, func(_ context.Context, is issue.Issue) (issue.Patch, error) {
		blockers := slices.DeleteFunc(slices.Concat(is.BlockedBy, added), func(id core.IssueID) bool { return id == removed })
		return issue.Patch{BlockedBy: &blockers}, nil
	})
}
