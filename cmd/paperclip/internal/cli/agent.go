package cli

import (
	"cmp"
	"encoding/json"
	"errors"

	"github.com/spf13/cobra"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/api/client"
	"github.com/paperclip/paperclip/cmd/paperclip/internal/trial"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/text"
)

func agentKind() resourceKind[client.Agent, core.AgentID] {
	return resourceKind[client.Agent, core.AgentID]{
		noun: "agent",
		list: func(s *session, page core.Page[core.AgentID]) []record[client.Agent] {
			return s.collect(s.client().Agents.List, agent.Query{Page: page, CompanyID: s.companyID()})
		},
		get:    func(s *session, id core.AgentID) record[client.Agent] { return s.call(s.client().Agents.Get, id) },
		names:  func(a client.Agent) []string { return []string{a.Name, a.URLKey} },
		lookup: (*session).lookupAgent,
		header: "Name,Role,Status,Adapter,Reports to,Spent this month,Budget",
		row: func(s *session, a client.Agent) []any {
			s.selectCompany(a.CompanyID)
			return []any{a.Name, a.Role, a.Status, a.AdapterType, s.agentName(a.ReportsTo), a.Spent, limitText(a.Budget)}
		},
		more: func(s *session, r client.Agent) {
			s.printQuoted("Error", r.ErrorReason)
			s.printQuoted("Configuration", string(r.AdapterConfig))
		},
	}
}

// lookupAgent selects by urlKey, which is the slug of a name and unique.
func (s *session) lookupAgent(name string) (record[client.Agent], bool) {
	if key := text.Slug(name, ""); key != "" {
		query := agent.Query{Limit: 1, CompanyID: s.companyID(), URLKey: key}
		if found := s.collect(s.client().Agents.List, query); len(found) > 0 {
			return found[0], true
		}
	}
	return record[client.Agent]{}, false
}

// updateAgent applies patch to the agent with a name, and shows the result.
func (s *session) updateAgent(name string, patch agent.Patch) {
	k := agentKind()
	r := s.call2(s.client().Agents.Update, k.findID(s, name), patch)
	k.show(s, r)
	if r.v.Approval != nil {
		s.printNote("Nothing has changed yet: the edit waits for the board's approval.")
	}
}

func (s *session) getOrgChart() record[[]agent.Node] {
	return s.call(s.client().Agents.Org, s.companyID())
}

// agentName returns an agent's name, or "" for the zero id.
func (s *session) agentName(id core.AgentID) string {
	if !id.IsZero() && !s.charted {
		s.charted = true
		s.loadAgentNames(s.getOrgChart().v)
	}
	return nameOf(s, id, func() string { return agentKind().get(s, id).v.Name }) // the chart lacks the terminated
}

func (s *session) loadAgentNames(nodes []agent.Node) {
	for _, n := range nodes {
		s.names[n.ID.String()] = n.Name
		s.loadAgentNames(n.Reports)
	}
}

// agentID returns the id for a name, or zero for "" and "none".
func (s *session) agentID(name string) core.AgentID {
	if name == "" || name == "none" {
		return core.AgentID{}
	}
	return agentKind().findID(s, name)
}

func adapterTypes(s *session) []string {
	types := []string{trial.Type}
	for _, a := range s.clis {
		types = append(types, a.Info().Type)
	}
	return types
}

// agentFlags are what "create" and "update" share.
type agentFlags struct{ adapter, model, config, manager, instructions string }

func (f *agentFlags) add(s *session, cmd *cobra.Command) {
	addStringFlag(s, cmd, &f.adapter, "adapter", "`type` of runtime, such as claude_local or trial", adapterTypes)
	addStringFlag(s, cmd, &f.model, "model", "`name` of the model", nil)
	addStringFlag(s, cmd, &f.config, "config", "the adapter's configuration, as a `JSON` object", nil)
	addStringFlag(s, cmd, &f.manager, "reports-to", "the `agent` that manages it, or none", agentKind().complete)
	cmd.Flags().StringVar(&f.instructions, "instructions", "", "`file` with its instructions; - is standard input")
}

func (f *agentFlags) adapterConfig(s *session) json.RawMessage {
	var config map[string]json.RawMessage
	if json.Unmarshal([]byte(cmp.Or(f.config, "{}")), &config) != nil || config == nil {
		s.recordError(usageError(`--config must be a JSON object, such as {"cwd":"/srv/app"}`))
	} else if f.model != "" {
		config["model"] = adapter.JSON(f.model)
	}
	if len(config) == 0 {
		return nil
	}
	return adapter.JSON(config)
}

func (s *session) agentCommands() *cobra.Command {
	k := agentKind()
	var f agentFlags

	var draft agent.Draft
	create := s.newCommand("create NAME", "Hire an agent", func(args []string) {
		if f.adapter == "" {
			s.recordError(usageError(`give --adapter, such as claude_local or trial; "paperclip doctor" shows which are installed`))
		}
		if f.instructions != "" {
			draft.Instructions = s.readInput(f.instructions)
		}
		draft.Name, draft.AdapterType, draft.AdapterConfig, draft.ReportsTo = args[0], f.adapter, f.adapterConfig(s), s.agentID(f.manager)
		draft.CompanyID = s.companyID()
		k.show(s, s.call(s.client().Agents.Create, draft))
	})
	f.add(s, create)
	addStringFlag(s, create, &draft.Role, "role", "`role`, such as ceo or engineer", nil)
	addStringFlag(s, create, &draft.Title, "title", "job `title`", nil)
	budgetFlag(create, &draft.MonthlyBudget)

	var patch agent.Patch
	update := s.newCommand("update AGENT", "Change an agent", func(args []string) {
		patch.AdapterConfig = f.adapterConfig(s)
		if f.adapter != "" {
			patch.AdapterType = &f.adapter
		}
		if f.manager != "" {
			patch.ReportsTo = new(s.agentID(f.manager))
		}
		if f.instructions != "" {
			patch.Instructions = new(s.readInput(f.instructions))
		}
		s.updateAgent(args[0], patch)
	})
	f.add(s, update)
	addOptionalFlag(update, &patch.Name, "name", "a new `name`")
	addOptionalFlag(update, &patch.Title, "title", "job `title`")

	pause := func(id core.AgentID) record[client.Agent] { return s.call(s.client().Agents.Pause, id) }
	resume := func(id core.AgentID) record[client.Agent] { return s.call(s.client().Agents.Resume, id) }
	terminate := func(id core.AgentID) record[client.Agent] { return s.call(s.client().Agents.Terminate, id) }
	return newGroup("agent", "Hire, wake and pause agents",
		k.listCommand(s, "List agents", nil), k.getCommand(s, "Show an agent"), create, update, s.wakeCommand(),
		k.actionCommand(s, "pause", "Stop an agent from working", pause), k.actionCommand(s, "resume", "Let an agent work again", resume),
		requireConfirmation(k.actionCommand(s, "terminate", "Dismiss an agent for good", terminate)),
		s.newCommand("why AGENT", "Say what an agent is doing or waiting for", func(args []string) {
			s.printExplanation(s.call(s.client().Runs.ExplainAgent, k.findID(s, args[0])))
		}),
		s.newCommand("org", "Show the org chart", func([]string) {
			if chart := s.getOrgChart(); !s.printJSON(chart) {
				for _, top := range chart.v {
					s.printOrgTree(top, "", "")
				}
			}
		}),
	)
}

// printOrgTree prints an agent after lead, and those below it after indent.
func (s *session) printOrgTree(n agent.Node, lead, indent string) {
	s.printResult("%s%s (%s, %s)", lead, formatCell(n.Name), formatCell(cmp.Or(n.Title, string(n.Role))), n.Status)
	for i, report := range n.Reports {
		if i < len(n.Reports)-1 {
			s.printOrgTree(report, indent+"├─ ", indent+"│  ")
		} else {
			s.printOrgTree(report, indent+"└─ ", indent+"   ")
		}
	}
}

func (s *session) wakeCommand() *cobra.Command {
	var req heartbeat.Request
	var on string
	var follow bool
	cmd := s.newCommand("wake AGENT", "Run an agent now", func(args []string) {
		req.IssueID = s.issueID(on)
		r := s.call2(s.client().Runs.Wake, agentKind().findID(s, args[0]), req)
		if errors.Is(s.err, heartbeat.ErrSkipped) {
			s.err = core.Errorf(core.ErrConflict, "the agent was not woken: %v", heartbeat.ErrSkipped)
		}
		if follow {
			s.printLogs(r.v.ID, true)
		} else {
			runKind().show(s, r)
		}
	})
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "print the run's log until it ends")
	cmd.Flags().BoolVar(&req.Fresh, "fresh", false, "start a new conversation")
	addStringFlag(s, cmd, &on, "issue", "the `issue` to work on", issueKind().complete)
	addStringFlag(s, cmd, &req.Reason, "reason", "`text` that tells the agent why", nil)
	return cmd
}
