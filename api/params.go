package api

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/paperclip/paperclip/core"
)

// pathParams are what a path's wildcards name.
type pathParams struct {
	company core.CompanyID // {companyId}
	agent   core.AgentID   // {agentId}, an id or a short name
	project core.ProjectID // {projectId}, an id or a short name
	issue   core.IssueID   // {issueId}, an id or an identifier
	user    core.UserID    // {userId}
	key     string         // {key}, {type}, {publicId} or {skillId}, an id or a name
	id      [16]byte       // any other wildcard, of which a path has at most one
}

func (s *server) resolvePathParams(c *call, name, value string) (err error) {
	switch name {
	case "companyId":
		c.company, err = parseID[core.CompanyID](name, value)
	case "issueId":
		c.issue, err = s.Issues.Resolve(c, value)
	case "agentId":
		c.agent, err = idOrShortName(c, "agent", value, s.Agents.Named)
	case "projectId":
		c.project, err = idOrShortName(c, "project", value, s.Projects.Named)
	case "userId":
		c.user = core.UserID(value)
	case "key", "type", "publicId", "skillId":
		c.key = value
	default:
		c.id, err = parseID[[16]byte](name, value)
	}
	return err
}

func parseID[K core.Key](field, value string) (K, error) {
	id, err := core.ParseID[K](value)
	if err != nil {
		return id, core.Invalid(field, "must be a UUID")
	}
	return id, nil
}

// idOrShortName looks a short name up in the query's companyId, or else in the caller's own company.
func idOrShortName[K core.Key](c *call, kind, ref string, find func(context.Context, core.CompanyID, string) (K, error)) (K, error) {
	id, err := core.ParseID[K](ref)
	if err == nil {
		return id, nil
	}
	named := cmp.Or(c.query.Get("companyId"), c.actor.Company.String())
	if named == "" {
		return id, core.Errorf(core.ErrRule, "companyId: add it to the query to find the %s by its short name", kind)
	}
	in, err := parseID[core.CompanyID]("companyId", named)
	if err != nil {
		return id, err
	}
	return find(c, in, ref)
}

// direction is the order of a list. Empty means the list's own.
type direction string

const (
	ascending  direction = "asc"
	descending direction = "desc"
)

// UnmarshalText implements [encoding.TextUnmarshaler].
func (d *direction) UnmarshalText(text []byte) error {
	*d = direction(strings.ToLower(string(text)))
	if *d != ascending && *d != descending {
		return errors.New("must be one of: asc, desc")
	}
	return nil
}
