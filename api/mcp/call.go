package mcp

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"strings"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/core"
)

// none is the argument that clears a field, or overrides a default.
const none = "none"

type callKey struct{}

// call is one request. As a context it acts as the caller and ends with the request.
type call struct {
	context.Context
	eng      *paperclip.Engine
	actor    core.Actor
	logger   *slog.Logger
	response http.ResponseWriter
	// names holds those of the agents that the result has mentioned so far.
	names map[core.AgentID]string
}

// resolveCompany returns the caller's company, of which a person must have just one.
func (c *call) resolveCompany() (core.CompanyID, error) {
	if !c.actor.Company.IsZero() {
		return c.actor.Company, nil
	}
	list, err := c.eng.Companies.List(c, core.Page[core.CompanyID]{Limit: 2})
	if len(list) != 1 {
		return core.CompanyID{}, cmp.Or[error](err, core.Errorf(core.ErrRule, "this tool works in one company: connect with a key of that company"))
	}
	return list[0].ID, nil
}

// issueOrOwn is [call.resolveIssue], except that an empty ref is the issue of the caller's run, if any.
func (c *call) issueOrOwn(ref string) (core.IssueID, error) {
	if ref != "" || c.actor.Run.IsZero() {
		return c.resolveIssue(ref)
	}
	run, err := c.eng.Runs.Get(c, c.actor.Run)
	return run.IssueID, err
}

// target is the argument of a tool that works on one issue.
type target struct {
	Issue string `json:"issue" help:"Such as ACM-12. Default: yours."`
}

func (c *call) resolveTarget(t target) (core.IssueID, error) {
	id, err := c.issueOrOwn(t.Issue)
	if err == nil && id.IsZero() {
		err = core.Invalid("issue", "is required, as you were not woken for one")
	}
	return id, err
}

// resolveIssue finds an issue by identifier or id. An empty ref, or none, is zero.
func (c *call) resolveIssue(ref string) (core.IssueID, error) {
	if ref == "" || ref == none {
		return core.IssueID{}, nil
	}
	return c.eng.Issues.Resolve(c, strings.TrimSpace(ref))
}

func (c *call) resolveIssues(refs []string) (ids []core.IssueID, _ error) {
	for _, ref := range refs {
		id, err := c.resolveIssue(ref)
		if err != nil {
			return nil, err
		}
		if !id.IsZero() {
			ids = append(ids, id)
		}
	}
	return ids, nil
}

// resolveAgent finds an agent by name or id, or as "me". An empty ref, or none, is zero.
func (c *call) resolveAgent(ref string) (core.AgentID, error) {
	switch id, err := core.ParseID[core.AgentID](ref); {
	case ref == "" || ref == none:
		return core.AgentID{}, nil
	case ref == "me" && c.actor.IsAgent():
		return c.actor.Agent, nil
	case err == nil:
		return id, nil
	}
	in, err := c.resolveCompany()
	if err != nil {
		return core.AgentID{}, err
	}
	return c.eng.Agents.Named(c, in, ref)
}

// resolveProject finds a project by name or id. An empty ref is zero.
func (c *call) resolveProject(ref string) (core.ProjectID, error) {
	if id, err := core.ParseID[core.ProjectID](ref); err == nil || ref == "" {
		return id, nil
	}
	in, err := c.resolveCompany()
	if err != nil {
		return core.ProjectID{}, err
	}
	return c.eng.Projects.Named(c, in, ref)
}

// actorName names a person, an agent or nobody. An agent that cannot be read goes by its id.
func (c *call) actorName(id core.AgentID, user core.UserID) string {
	switch {
	case user != "":
		return "board:" + string(user)
	case id.IsZero():
		return ""
	case c.names[id] == "":
		a, _ := c.eng.Agents.Get(c, id)
		c.names[id] = cmp.Or(a.Name, id.String())
	}
	return c.names[id]
}
