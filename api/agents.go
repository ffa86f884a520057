package api

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"time"

	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/budget"
	"github.com/paperclip/paperclip/company/approval"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/sliceutil"
)

type agentView struct {
	agent.Agent
	monthly
}

type agentDetail struct {
	agentView
	ChainOfCommand []manager `json:"chainOfCommand"`
	Access         access    `json:"access"`
}

// proposed is the approval that an agent's edit waits for. Nothing has changed yet.
type proposed struct {
	Approval *approval.Approval `json:"approval,omitzero"`
}

type editedAgent struct {
	agentView
	proposed
}

type editedAgentDetail struct {
	agentDetail
	proposed
}

type manager struct {
	ID    core.AgentID `json:"id"`
	Name  string       `json:"name"`
	Role  agent.Role   `json:"role"`
	Title string       `json:"title"`
}

func managerOf(a agent.Agent) manager { return manager{a.ID, a.Name, a.Role, a.Title} }

type access struct {
	CanAssignTasks bool   `json:"canAssignTasks"`
	Source         string `json:"taskAssignSource"`
}

type agentConfiguration struct {
	manager
	CompanyID     core.CompanyID    `json:"companyId"`
	Status        agent.Status      `json:"status"`
	ReportsTo     core.AgentID      `json:"reportsTo"`
	AdapterType   string            `json:"adapterType"`
	AdapterConfig json.RawMessage   `json:"adapterConfig"`
	Runtime       agent.Runtime     `json:"runtimeConfig"`
	Fallback      *agent.Fallback   `json:"fallback"`
	Permissions   agent.Permissions `json:"permissions"`
	UpdatedAt     time.Time         `json:"updatedAt"`
}

// agentExtras holds the fields of upstream's agent input that the engine's types do not have.
type agentExtras struct {
	Bundle instructionsBundle `json:"instructionsBundle"`
	// Context is runtimeConfig.contextMode.
	Context *agent.ContextMode `json:"contextMode" validate:"omitnil,oneof=thin fat"`
}

type agentDraft struct {
	agent.Draft
	agentExtras
}

func (in agentDraft) toDraft(company core.CompanyID) (agent.Draft, error) {
	in.CompanyID, in.Runtime.Context = company, cmp.Or(in.Context, in.Runtime.Context)
	if err := core.Validate(in.agentExtras); err != nil {
		return agent.Draft{}, err
	}
	err := in.Bundle.applyTo(&in.Instructions, &in.Files)
	return in.Draft, err
}

type agentPatch struct {
	agent.Patch
	agentExtras
	Status agent.Status `json:"status"`
}

type keyDraft struct {
	Name string `json:"name"`
}

func (s *server) agentRoutes() {
	addRoute(s, "GET ~/agents", "List agents", s.listAgents)
	addRoute(s, "POST ~/agents", "Create an agent", func(c *call, in agentDraft) (agentView, error) {
		d, err := in.toDraft(c.company)
		if err != nil {
			return agentView{}, err
		}
		return s.showAgent(c)(s.Agents.Create(c, d))
	}).withStatuses(http.StatusCreated)
	addRoute(s, "GET ~/org", "Get the org chart", func(c *call, _ none) ([]agent.Node, error) {
		return s.Agents.Org(c, c.company)
	})
	addRoute(s, "GET /agents/me", "Get the calling agent", func(c *call, _ none) (agentDetail, error) {
		if err := c.requireAgent(); err != nil {
			return agentDetail{}, err
		}
		return s.showAgentDetail(c)(s.Agents.Get(c, c.actor.Agent))
	})
	addRoute(s, "GET /agents/{agentId}", "Get an agent", func(c *call, _ none) (agentDetail, error) {
		return s.showAgentDetail(c)(s.Agents.Get(c, c.agent))
	})
	addRoute(s, "PATCH /agents/{agentId}", "Update an agent", func(c *call, in agentPatch) (editedAgent, error) {
		return s.showEdit(c)(s.updateAgent(c, in))
	}).mayNeedApproval()
	addRoute(s, "DELETE /agents/{agentId}", "Delete an agent", func(c *call, _ none) (okBody, error) {
		return acknowledge(s.Agents.Delete(c, c.agent))
	})
	addRoute(s, "PATCH /agents/{agentId}/permissions", "Update an agent's permissions", func(c *call, p agent.PermissionsPatch) (editedAgentDetail, error) {
		out, err := s.Agents.Update(c, c.agent, agent.Patch{Permissions: p})
		detail, err := s.showAgentDetail(c)(out.Agent, err)
		return editedAgentDetail{detail, c.pendingEditApproval(out)}, err
	}).mayNeedApproval()
	addRoute(s, "POST /agents/{agentId}/pause", "Pause an agent", func(c *call, _ none) (agentView, error) {
		return s.showAgent(c)(s.Agents.Pause(c, c.agent))
	})
	addRoute(s, "POST /agents/{agentId}/resume", "Resume an agent", func(c *call, _ none) (agentView, error) {
		return s.showAgent(c)(s.Agents.Resume(c, c.agent))
	})
	addRoute(s, "POST /agents/{agentId}/terminate", "Terminate an agent", func(c *call, _ none) (agentView, error) {
		return s.showAgent(c)(s.Agents.Terminate(c, c.agent))
	})
	addRoute(s, "POST /agents/{agentId}/check", "Check that an agent can run", func(c *call, _ none) (okBody, error) {
		return acknowledge(s.Agents.Check(c, c.agent))
	})
	addRoute(s, "GET /agents/{agentId}/configuration", "Get an agent's configuration", func(c *call, _ none) (agentConfiguration, error) {
		a, err := s.Agents.Get(c, c.agent)
		return agentConfiguration{managerOf(a), a.CompanyID, a.Status, a.ReportsTo, a.AdapterType, a.AdapterConfig, a.Runtime, a.Fallback, a.Permissions, a.UpdatedAt}, err
	})
	addRoute(s, "GET /agents/{agentId}/keys", "List an agent's keys", func(c *call, page core.Page[agent.KeyID]) ([]agent.Key, error) {
		return s.Keys.ListForAgent(c, c.agent, page)
	})
	addRoute(s, "POST /agents/{agentId}/keys", "Create an agent's key", func(c *call, in keyDraft) (agent.NewKey, error) {
		return s.Keys.CreateForAgent(c, c.agent, in.Name)
	}).withStatuses(http.StatusCreated)
	addRoute(s, "DELETE /agents/{agentId}/keys/{keyId}", "Revoke an agent's key", func(c *call, _ none) (okBody, error) {
		return acknowledge(s.Keys.RevokeForAgent(c, c.agent, c.id))
	})
}

func (s *server) revisionRoutes() {
	const revisions = "/agents/{agentId}/config-revisions"
	addRoute(s, "GET "+revisions, "List an agent's revisions", func(c *call, q agent.RevisionQuery) ([]agent.Revision, error) {
		q.AgentID = c.agent
		return s.Agents.Revisions(c, q)
	})
	addRoute(s, "GET "+revisions+"/{configRevisionId}", "Get an agent's revision", func(c *call, _ none) (agent.Revision, error) {
		return s.Agents.Revision(c, c.agent, c.id)
	})
	addRoute(s, "POST "+revisions+"/{configRevisionId}/rollback", "Roll an agent back", func(c *call, _ none) (agentView, error) {
		return s.showAgent(c)(s.Agents.Rollback(c, c.agent, c.id))
	})
}

// pendingEditApproval sets the status to 202 if an edit created an approval instead of being applied.
func (c *call) pendingEditApproval(out agent.Outcome) proposed {
	if out.Approval != nil {
		c.status = http.StatusAccepted
	}
	return proposed{out.Approval}
}

func (s *server) showEdit(c *call) func(agent.Outcome, error) (editedAgent, error) {
	return func(out agent.Outcome, err error) (editedAgent, error) {
		view, err := s.showAgent(c)(out.Agent, err)
		return editedAgent{view, c.pendingEditApproval(out)}, err
	}
}

// requireAgent rejects a person on a route that is about the calling agent.
func (c *call) requireAgent() error {
	if !c.actor.IsAgent() {
		return core.Errorf(core.ErrUnauthenticated, "this route needs an agent's key or run token")
	}
	return nil
}

func (s *server) showAgent(c *call) func(agent.Agent, error) (agentView, error) {
	return func(a agent.Agent, err error) (agentView, error) {
		if err != nil {
			return agentView{}, err
		}
		account, err := s.loadMonthlyAccount(c, a.CompanyID, budget.AccountID(a.ID))
		return agentView{a, monthlyOf(account)}, err
	}
}

func (s *server) showAgentDetail(c *call) func(agent.Agent, error) (agentDetail, error) {
	return func(a agent.Agent, err error) (d agentDetail, _ error) {
		d.Access.Source = "none"
		if a.Permissions.CanAssignTasks {
			d.Access = access{true, "explicit_grant"}
		}
		if d.agentView, err = s.showAgent(c)(a, err); err != nil || a.ReportsTo.IsZero() {
			return d, err
		}
		chain, err := s.Agents.ChainOfCommand(c, a.ID)
		d.ChainOfCommand = sliceutil.Map(chain, managerOf)
		return d, err
	}
}

func (s *server) listAgents(c *call, q agent.Query) ([]agentView, error) {
	q.CompanyID = c.company
	agents, err := s.Agents.List(c, q)
	if len(agents) == 0 {
		return nil, err
	}
	accounts, err := s.Budgets.Accounts(c, c.company, sliceutil.Map(agents, func(a agent.Agent) budget.AccountID { return budget.AccountID(a.ID) })...)
	return sliceutil.Map(agents, func(a agent.Agent) agentView { return agentView{a, monthlyOf(accounts[budget.AccountID(a.ID)])} }), err
}

// loadCompanyAgents returns a company's agents, terminated ones included. brief is as in [agent.Query].
func (s *server) loadCompanyAgents(c *call, company core.CompanyID, brief bool) (map[core.AgentID]agent.Agent, error) {
	return byID(func(page core.Page[core.AgentID]) ([]agent.Agent, error) {
		return s.Agents.List(c, agent.Query{Page: page, CompanyID: company, IncludeTerminated: true, Brief: brief})
	})
}

// editAgent validates a route's input, builds a patch from the agent's current state and applies it.
func (s *server) editAgent(c *call, in any, patch func(context.Context, agent.Agent) (agent.Patch, error)) (out agent.Outcome, err error) {
	a, err := s.Agents.Get(c, c.agent)
	if err != nil {
		return out, err
	}
	err = s.InTx(c, a.CompanyID, func(ctx context.Context) error {
		a, err := s.Agents.Get(ctx, c.agent)
		if err != nil {
			return err
		}
		if err := core.Validate(in); err != nil {
			return err
		}
		p, err := patch(ctx, a)
		if err == nil {
			out, err = s.Agents.Update(ctx, c.agent, p)
		}
		return err
	})
	return out, err
}

// updateAgent commits an edit together with the change of status that comes with it.
func (s *server) updateAgent(c *call, in agentPatch) (out agent.Outcome, err error) {
	if len(in.Bundle.Files) > 0 {
		in.Instructions, in.Files = cmp.Or(in.Instructions, new("")), cmp.Or(in.Files, &[]agent.File{})
	}
	if err := core.Validate(in.agentExtras); err != nil {
		return out, err
	}
	if err := in.Bundle.applyTo(in.Instructions, in.Files); err != nil {
		return out, err
	}
	in.Runtime.Context = cmp.Or(in.Context, in.Runtime.Context)
	if in.Status == "" {
		return s.Agents.Update(c, c.agent, in.Patch)
	}
	before, err := s.Agents.Get(c, c.agent)
	if err != nil {
		return out, err
	}
	err = s.InTx(c, before.CompanyID, func(ctx context.Context) (err error) {
		if out, err = s.Agents.Update(ctx, c.agent, in.Patch); err != nil {
			return err
		}
		switch in.Status {
		case before.Status: // a copy that is saved back
		case agent.Paused:
			out.Agent, err = s.Agents.Pause(ctx, c.agent)
		case agent.Idle, "active":
			out.Agent, err = s.Agents.Resume(ctx, c.agent)
		case agent.Terminated:
			out.Agent, err = s.Agents.Terminate(ctx, c.agent)
		default:
			err = core.Invalid("status", "must be one of: idle, active, paused, terminated")
		}
		return err
	})
	return out, err
}
