package board

import (
	"cmp"
	"context"
	"slices"

	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/agent/skill"
	"github.com/paperclip/paperclip/budget"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/issue"
)

func (s *server) agentRoutes() {
	s.addPage("agents", showOrg)
	s.addPage("agents/new", showHire)
	s.addAction("agents", hireAgent)
	s.addPage("agents/{id}", agentTab("overview", readOverview))
	for tab, read := range map[string]tabReader{
		"configuration": readConfiguration, "instructions": readInstructions, "skills": readSkills,
		"schedules": readSchedules, "keys": readKeys, "budget": readAgentBudget,
		"runs": func(rc *requestContext, a agent.Agent) (any, error) {
			return rc.listRuns("after", pageSize, heartbeat.Query{AgentID: a.ID})
		},
	} {
		s.addPage("agents/{id}/"+tab, agentTab(tab, read))
	}
	for path, do := range map[string]func(*requestContext, agent.Agent) (actionResult, error){
		"": editAgent, "/variables": editVariable, "/instructions": editInstructions, "/schedules": editSchedule,
		"/pause": withID(s.Agents.Pause), "/resume": withID(s.Agents.Resume), "/terminate": withID(s.Agents.Terminate),
		"/wake": wakeAgent, "/try": checkAgentConfig, "/keys": createAgentKey,
		"/keys/{key}/revoke": func(rc *requestContext, a agent.Agent) (actionResult, error) {
			return actionResult{Notice: "Revoked"}, rc.Keys.RevokeForAgent(rc, a.ID, pathID[agent.KeyID](rc, "key"))
		},
		"/revisions/{revision}/restore": func(rc *requestContext, a agent.Agent) (actionResult, error) {
			return savedResultOf(rc.Agents.Rollback(rc, a.ID, pathID[agent.RevisionID](rc, "revision")))
		},
	} {
		s.addAction("agents/{id}"+path, func(rc *requestContext) (actionResult, error) {
			a, err := rc.pathAgent()
			if err != nil {
				return actionResult{}, err
			}
			return do(rc, a)
		})
	}
}

func withID(call func(context.Context, core.AgentID) (agent.Agent, error)) func(*requestContext, agent.Agent) (actionResult, error) {
	return func(rc *requestContext, a agent.Agent) (actionResult, error) { return resultOf(call(rc, a.ID)) }
}

// pathAgent returns the agent that the path's {id} names, by its id or its URL key.
func (rc *requestContext) pathAgent() (agent.Agent, error) {
	if !pathID[core.AgentID](rc, "id").IsZero() {
		return loadPathRecord(rc, rc.Agents.Get)
	}
	id, err := rc.Agents.Named(rc, rc.company.ID, rc.r.PathValue("id"))
	if err != nil {
		return agent.Agent{}, err
	}
	return rc.Agents.Get(rc, id)
}

// agentPage is one tab of an agent.
type agentPage struct {
	agent.Agent
	Tab, RuntimeName string
	// Data is what the tab's reader returned.
	Data any
}

// At is the agent's address.
func (p agentPage) At() string { return "agents/" + p.ID.String() }

// NewSchedule is what the form for one starts with.
func (agentPage) NewSchedule() agent.Schedule { return agent.Schedule{} }

type tabReader func(*requestContext, agent.Agent) (any, error)

func agentTab(tab string, read tabReader) func(*requestContext) (page, error) {
	return func(rc *requestContext) (_ page, err error) {
		p := agentPage{Tab: tab}
		if p.Agent, err = rc.pathAgent(); err != nil {
			return page{}, err
		}
		if p.RuntimeName, err = rc.runtimeName(p.AdapterType); err != nil {
			return page{}, err
		}
		p.Data, err = read(rc, p.Agent)
		return page{Template: "agent-" + tab, Title: p.Name, Section: "agents", Data: p}, err
	}
}

func readOverview(rc *requestContext, a agent.Agent) (_ any, err error) {
	var o struct {
		Explanation heartbeat.Explanation
		Issues      list[issue.Summary]
		Runs        list[heartbeat.Run]
		Reports     list[agent.Agent]
		Account     budget.Account
	}
	if o.Explanation, err = rc.Runs.ExplainAgent(rc, a.ID); err != nil {
		return nil, err
	}
	o.Issues, err = rc.issuePage("issues", cardPageSize, issue.Query{AssigneeID: a.ID, Statuses: issue.ActiveStatuses()})
	if err != nil {
		return nil, err
	}
	o.Reports, err = readPage(rc, "reports", 2*cardPageSize, func(p core.Page[core.AgentID]) ([]agent.Agent, error) {
		return rc.Agents.List(rc, agent.Query{Page: p, CompanyID: rc.company.ID, ReportsTo: a.ID, Brief: true})
	})
	if err != nil {
		return nil, err
	}
	if o.Runs, err = rc.listRuns("after", cardPageSize, heartbeat.Query{AgentID: a.ID}); err != nil {
		return nil, err
	}
	accounts, err := rc.Budgets.Accounts(rc, rc.company.ID, budget.AccountID(a.ID))
	o.Account = accounts[budget.AccountID(a.ID)]
	return o, err
}

func readAgentBudget(rc *requestContext, a agent.Agent) (any, error) {
	return rc.budgetOf(budget.AgentScope, budget.AccountID(a.ID))
}

func wakeAgent(rc *requestContext, a agent.Agent) (actionResult, error) {
	r, err := rc.Runs.Wake(rc, a.ID, heartbeat.Request{})
	return actionResult{To: "runs/" + r.ID.String()}, err
}

func readSkills(rc *requestContext, a agent.Agent) (any, error) {
	var data struct {
		Has     []skill.Skill
		Options []option
	}
	all, err := rc.Skills.List(rc, rc.company.ID)
	if err != nil {
		return nil, err
	}
	for _, s := range all {
		data.Options = append(data.Options, option{s.Name, cmp.Or(s.Title, s.Name)})
	}
	data.Has, err = rc.Skills.Of(rc, a.ID)
	return data, err
}

// readInstructions returns the file of the agent's bundle that is asked for, or else the first.
func readInstructions(rc *requestContext, a agent.Agent) (any, error) {
	b := a.Bundle()
	return b[max(slices.IndexFunc(b, func(f agent.File) bool { return f.Path == rc.formText("file") }), 0)], nil
}

func editInstructions(rc *requestContext, a agent.Agent) (actionResult, error) {
	path := rc.formText("path")
	var p agent.Patch
	out := actionResult{Notice: "Saved"}
	switch rc.formText("step") {
	case "remove":
		p.RemoveFiles = []string{path}
	case "defaults":
		p.Instructions, p.Files = new(""), &[]agent.File{}
	case "add":
		if slices.ContainsFunc(a.Bundle(), func(f agent.File) bool { return f.Path == path }) {
			return out, core.Invalid("path", "is taken")
		}
		p.PutFiles = []agent.File{{Path: path, Content: rc.formText("content")}}
	default:
		if rc.isEdited("content") {
			p.PutFiles = []agent.File{{Path: path, Content: rc.formText("content")}}
		}
	}
	_, err := rc.Agents.Update(rc, a.ID, p)
	return out, err
}

func readKeys(rc *requestContext, a agent.Agent) (any, error) {
	if rc.role == company.Viewer {
		return nil, nil
	}
	return readPage(rc, "after", pageSize, func(p core.Page[agent.KeyID]) ([]agent.Key, error) { return rc.Keys.ListForAgent(rc, a.ID, p) })
}

func createAgentKey(rc *requestContext, a agent.Agent) (actionResult, error) {
	key, err := rc.Keys.CreateForAgent(rc, a.ID, rc.formText("name"))
	return actionResult{Result: page{Template: "agent-key", Title: "New key", Section: "agents", Data: key}}, err
}
