package client

import (
	"context"
	"iter"
	"net/http"

	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/company/approval"
	"github.com/paperclip/paperclip/core"
)

// Agent is an agent with its monthly budget and spend.
type Agent struct {
	agent.Agent
	Monthly
	// Approval is set by a hire or an edit that waits for the board.
	Approval *approval.Approval `json:"approval,omitzero"`
}

// Agents manages agents.
type Agents struct{ c *Client }

// List returns a company's agents.
func (s Agents) List(ctx context.Context, q agent.Query) iter.Seq2[Agent, error] {
	return listByID[Agent](ctx, s.c, s.c.companyPath(q.CompanyID, "/agents"), q)
}

// Create adds an agent, as the board.
func (s Agents) Create(ctx context.Context, d agent.Draft) (Agent, error) {
	return post[Agent](ctx, s.c, s.c.companyPath(d.CompanyID, "/agents"), d)
}

// Hire adds an agent, who may have to wait for an approval.
func (s Agents) Hire(ctx context.Context, h agent.Hire) (Agent, error) {
	out, err := post[struct {
		Agent    Agent              `json:"agent"`
		Approval *approval.Approval `json:"approval"`
	}](ctx, s.c, s.c.companyPath(h.CompanyID, "/agent-hires"), h)
	out.Agent.Approval = out.Approval
	return out.Agent, err
}

// Get returns an agent.
func (s Agents) Get(ctx context.Context, id core.AgentID) (Agent, error) {
	return get[Agent](ctx, s.c, formatPath("/agents/%s", id))
}

// Me returns the calling agent.
func (s Agents) Me(ctx context.Context) (Agent, error) {
	return get[Agent](ctx, s.c, "/agents/me")
}

// Update edits an agent. An agent's edit only asks for an approval.
func (s Agents) Update(ctx context.Context, id core.AgentID, p agent.Patch) (Agent, error) {
	return patch[Agent](ctx, s.c, formatPath("/agents/%s", id), p)
}

// Delete deletes an agent.
func (s Agents) Delete(ctx context.Context, id core.AgentID) error {
	return s.c.Do(ctx, http.MethodDelete, formatPath("/agents/%s", id), nil, nil)
}

// Pause stops an agent's runs until it is resumed.
func (s Agents) Pause(ctx context.Context, id core.AgentID) (Agent, error) {
	return post[Agent](ctx, s.c, formatPath("/agents/%s/pause", id), nil)
}

// Resume lets an agent run again.
func (s Agents) Resume(ctx context.Context, id core.AgentID) (Agent, error) {
	return post[Agent](ctx, s.c, formatPath("/agents/%s/resume", id), nil)
}

// Terminate stops an agent permanently.
func (s Agents) Terminate(ctx context.Context, id core.AgentID) (Agent, error) {
	return post[Agent](ctx, s.c, formatPath("/agents/%s/terminate", id), nil)
}

// Check returns why an agent cannot run on the server's machine, or nil.
func (s Agents) Check(ctx context.Context, id core.AgentID) error {
	return s.c.Do(ctx, http.MethodPost, formatPath("/agents/%s/check", id), nil, nil)
}

// Try returns why a configuration cannot run on the server's machine, or "" if it can.
func (s Agents) Try(ctx context.Context, t agent.AdapterCheckRequest) (obstacle string, err error) {
	path := s.c.companyPath(t.CompanyID, formatPath("/adapters/%s/test-environment", t.AdapterType))
	t.AdapterType = ""
	response, err := post[struct {
		Checks []struct {
			Message string `json:"message"`
		} `json:"checks"`
	}](ctx, s.c, path, t)
	if len(response.Checks) > 0 {
		obstacle = response.Checks[0].Message
	}
	return obstacle, err
}

// Org returns a company's org chart.
func (s Agents) Org(ctx context.Context, id core.CompanyID) ([]agent.Node, error) {
	return get[[]agent.Node](ctx, s.c, s.c.companyPath(id, "/org"))
}

// Revisions returns the changes of an agent's configuration.
func (s Agents) Revisions(ctx context.Context, q agent.RevisionQuery) iter.Seq2[agent.Revision, error] {
	return listByID[agent.Revision](ctx, s.c, formatPath("/agents/%s/config-revisions", q.AgentID), q)
}

// Rollback returns an agent to the configuration of a revision.
func (s Agents) Rollback(ctx context.Context, id core.AgentID, to agent.RevisionID) (Agent, error) {
	return post[Agent](ctx, s.c, formatPath("/agents/%s/config-revisions/%s/rollback", id, to), nil)
}

// Keys manages agents' keys and sign-in passes.
type Keys struct{ c *Client }

// ListForAgent returns an agent's keys.
func (s Keys) ListForAgent(ctx context.Context, id core.AgentID, page core.Page[agent.KeyID]) iter.Seq2[agent.Key, error] {
	return listByID[agent.Key](ctx, s.c, formatPath("/agents/%s/keys", id), page)
}

// CreateForAgent returns a new key, whose token is not shown again.
func (s Keys) CreateForAgent(ctx context.Context, id core.AgentID, name string) (agent.NewKey, error) {
	return post[agent.NewKey](ctx, s.c, formatPath("/agents/%s/keys", id), object{"name": name})
}

// Invite returns a one-time pass that signs a member in to the board's pages. The zero
// Invitation signs in the calling operator; any other needs a UserID.
func (s Keys) Invite(ctx context.Context, in agent.Invitation) (agent.SessionToken, error) {
	if in == (agent.Invitation{}) {
		return post[agent.SessionToken](ctx, s.c, "/sign-in-links", nil)
	}
	return post[agent.SessionToken](ctx, s.c, s.c.companyPath(in.CompanyID, formatPath("/members/%s/sign-in-links", in.UserID)), nil)
}

// RevokeForAgent revokes a key.
func (s Keys) RevokeForAgent(ctx context.Context, id core.AgentID, key agent.KeyID) error {
	return s.c.Do(ctx, http.MethodDelete, formatPath("/agents/%s/keys/%s", id, key), nil, nil)
}
