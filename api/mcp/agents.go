package mcp

import (
	"slices"
	"strings"
	"time"

	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/text"
	"github.com/paperclip/paperclip/issue"
)

type agentSummary struct {
	Name      string       `json:"name"`
	Role      agent.Role   `json:"role"`
	Title     string       `json:"title"`
	Status    agent.Status `json:"status"`
	ReportsTo string       `json:"reportsTo"`
	Can       string       `json:"capabilities"`
}

func (c *call) summarizeAgent(a agent.Agent) agentSummary {
	c.names[a.ID] = a.Name
	return agentSummary{a.Name, a.Role, text.Truncate(a.Title, maxBrief), a.Status, c.actorName(a.ReportsTo, ""), text.Truncate(a.Capabilities, maxBrief)}
}

type identity struct {
	agentSummary
	Company    string                    `json:"company"`
	Now        time.Time                 `json:"now"`
	WokenFor   string                    `json:"wokenFor"`
	Inbox      partialList[issueSummary] `json:"inbox"`
	Colleagues partialList[agentSummary] `json:"colleagues"`
}

func whoami(c *call, _ struct{}) (out identity, _ error) {
	id, err := c.resolveCompany()
	if err != nil {
		return out, err
	}
	co, err := c.eng.Companies.Get(c, id)
	if err != nil {
		return out, err
	}
	out.Name, out.Company, out.Now = c.actorName(core.AgentID{}, c.actor.User), co.Name, truncateToSeconds(c.eng.Clock().Now())
	if c.actor.IsAgent() {
		me, err := c.eng.Agents.Get(c, c.actor.Agent)
		if err != nil {
			return out, err
		}
		out.agentSummary = c.summarizeAgent(me)
	}
	own, err := c.issueOrOwn("")
	if err != nil {
		return out, err
	}
	if !own.IsZero() {
		is, err := c.eng.Issues.Get(c, own)
		if err != nil {
			return out, err
		}
		out.WokenFor = is.Identifier
	}
	inbox := issue.Query{CompanyID: id, AssigneeID: c.actor.Agent, AssigneeUserID: c.actor.User, Statuses: issue.OpenStatuses()}
	if out.Colleagues, err = listAgents(c, agentsArgs{}); err != nil {
		return out, err
	}
	out.Inbox, err = c.listIssueSummaries(inbox)
	return out, err
}

type agentsArgs struct {
	Search string `json:"search" validate:"title" help:"Text in the name, role, title or capabilities."`
	Offset int    `json:"offset" validate:"min=0" help:"A result's nextOffset."`
}

func listAgents(c *call, in agentsArgs) (partialList[agentSummary], error) {
	id, err := c.resolveCompany()
	q, search := agent.Query{Limit: maxRows + 2, CompanyID: id}, strings.ToLower(strings.TrimSpace(in.Search))
	var found []agent.Agent
	for more := err == nil; more && len(found)-maxRows <= in.Offset; {
		var page []agent.Agent
		page, err = c.eng.Agents.List(c, q)
		more = len(page) == q.Limit
		if more {
			q.After, q.Limit = page[len(page)-1].ID, core.MaxPage
		}
		found = append(found, slices.DeleteFunc(page, func(a agent.Agent) bool {
			about := strings.ToLower(a.Name + "\n" + string(a.Role) + "\n" + a.Title + "\n" + a.Capabilities)
			return a.ID == c.actor.Agent || !strings.Contains(about, search)
		})...)
	}
	return firstRows(found[min(in.Offset, len(found)):], in.Offset, c.summarizeAgent), err
}
