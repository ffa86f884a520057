package api

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/plugin"
	"github.com/paperclip/paperclip/plugin/sdk"
)

type upgradeApproval struct {
	Version string `json:"version" validate:"filled,name"`
}

type pluginToolQuery struct {
	// CompanyID defaults to all of the caller's.
	CompanyID core.CompanyID `json:"companyId"`
	Plugin    string         `json:"pluginId"`
}

type pluginToolCall struct {
	Tool       string          `json:"tool" validate:"filled,name"`
	Parameters json.RawMessage `json:"parameters" validate:"object"`
	RunContext struct {
		// CompanyID defaults to that of the caller's key. An agent's other ids must be its own.
		CompanyID core.CompanyID `json:"companyId"`
		AgentID   core.AgentID   `json:"agentId"`
		RunID     core.RunID     `json:"runId"`
	} `json:"runContext"`
}

type pluginToolAnswer struct {
	Plugin string         `json:"pluginId"`
	Tool   string         `json:"toolName"`
	Result sdk.ToolResult `json:"result"`
}

func (s *server) pluginRoutes() {
	addRoute(s, "GET /plugins", "List installed plugins", func(c *call, _ none) ([]plugin.Plugin, error) { return s.Plugins.List(c) })
	install := addRoute(s, "POST /plugins", "Install a plugin", func(c *call, from plugin.Source) (plugin.Plugin, error) {
		return s.Plugins.Install(c, from)
	})
	install.longRunning, install.statuses = true, []int{http.StatusCreated}
	addRoute(s, "POST /plugins/{key}/upgrade", "Upgrade a plugin", func(c *call, from plugin.Source) (plugin.Plugin, error) {
		return s.Plugins.Upgrade(c, c.key, from)
	}).longRunning = true
	addRoute(s, "POST /plugins/{key}/approve", "Approve a plugin's upgrade", func(c *call, in upgradeApproval) (plugin.Plugin, error) {
		if err := core.Validate(in); err != nil {
			return plugin.Plugin{}, err
		}
		return s.Plugins.Approve(c, c.key, in.Version)
	})
	addRoute(s, "DELETE /plugins/{key}", "Remove a plugin", func(c *call, _ none) (plugin.Plugin, error) { return s.Plugins.Remove(c, c.key) })

	addRoute(s, "GET ~/plugins", "List a company's plugins", func(c *call, _ none) ([]plugin.Status, error) { return s.Plugins.Enabled(c, c.company) })
	addRoute(s, "POST ~/plugins/{key}/enable", "Enable a plugin", func(c *call, in plugin.Settings) (plugin.Enablement, error) {
		if core.OrNil(in.Config) == nil && in.Secrets == nil && in.AdapterType == "" {
			return s.Plugins.Enable(c, c.company, c.key, nil)
		}
		return s.Plugins.Enable(c, c.company, c.key, &in)
	})
	addRoute(s, "PUT ~/plugins/{key}/settings", "Configure a plugin", func(c *call, in plugin.Settings) (plugin.Enablement, error) {
		return s.Plugins.Configure(c, c.company, c.key, in)
	})
	addRoute(s, "POST ~/plugins/{key}/disable", "Disable a plugin", func(c *call, _ none) (plugin.Enablement, error) {
		return s.Plugins.Disable(c, c.company, c.key)
	})

	addRoute(s, "GET /plugins/tools", "List plugins' tools", s.pluginTools)
	addRoute(s, "POST /plugins/tools/execute", "Call a plugin's tool", s.callPluginTool).longRunning = true
}

func (s *server) pluginTools(c *call, q pluginToolQuery) (all []plugin.Tool, err error) {
	companies := map[core.CompanyID]company.Company{cmp.Or(q.CompanyID, c.actor.Company): {}}
	if _, unnamed := companies[core.CompanyID{}]; unnamed {
		companies, err = byID(func(page core.Page[core.CompanyID]) ([]company.Company, error) { return s.Companies.List(c, page) })
	}
	for id := range companies {
		tools, err := s.Plugins.Tools(c, id)
		if err != nil {
			return nil, err
		}
		all = append(all, slices.DeleteFunc(tools, func(t plugin.Tool) bool { return q.Plugin != "" && t.Plugin != q.Plugin })...)
	}
	slices.SortFunc(all, func(a, b plugin.Tool) int { return cmp.Compare(a.Name, b.Name) })
	return slices.CompactFunc(all, func(a, b plugin.Tool) bool { return a.Name == b.Name }), err
}

func (s *server) callPluginTool(c *call, in pluginToolCall) (out pluginToolAnswer, err error) {
	a, named := c.actor, in.RunContext
	where := cmp.Or(named.CompanyID, a.Company)
	switch err := core.Validate(in); {
	case err != nil:
		return out, err
	case where.IsZero():
		return out, core.Invalid("runContext.companyId", "is required")
	case a.IsAgent() && (cmp.Or(named.AgentID, a.Agent) != a.Agent || cmp.Or(named.RunID, a.Run) != a.Run):
		return out, core.Errorf(core.ErrForbidden, "runContext must name the calling agent, and the run of its token or of X-Paperclip-Run-Id")
	}
	out.Plugin, out.Tool, _ = strings.Cut(in.Tool, ":")
	out.Result, err = s.Plugins.Call(c, where, in.Tool, in.Parameters)
	return out, err
}
