package api

import (
	"time"

	"github.com/paperclip/paperclip/heartbeat"
)

type digestQuery struct {
	// From defaults to a day ago.
	From time.Time `json:"from"`
}

// unattendedRoutes are about what the engine does while nobody watches.
func (s *server) unattendedRoutes() {
	addRoute(s, "GET /issues/{issueId}/explain", "Explain an issue", func(c *call, _ none) (heartbeat.Explanation, error) {
		return s.Runs.ExplainIssue(c, c.issue)
	})
	addRoute(s, "GET /agents/{agentId}/explain", "Explain an agent", func(c *call, _ none) (heartbeat.Explanation, error) {
		return s.Runs.ExplainAgent(c, c.agent)
	})
	addRoute(s, "GET /agents/{agentId}/timers", "List an agent's timers", func(c *call, _ none) ([]heartbeat.Timer, error) {
		return s.Runs.Timers(c, c.agent)
	})
	addRoute(s, "POST /issues/{issueId}/monitor/check-now", "Fire an issue's monitor", func(c *call, _ none) (issueView, error) {
		return s.showIssue(c)(s.Issues.CheckNow(c, c.issue))
	})
	addRoute(s, "GET ~/provider-accounts", "List provider accounts", func(c *call, q heartbeat.PoolQuery) ([]heartbeat.Pool, error) {
		q.CompanyID = c.company
		return s.Runs.Providers(c, q)
	})
	addRoute(s, "POST ~/provider-accounts", "Set a provider account", func(c *call, p heartbeat.ProviderPatch) (heartbeat.Pool, error) {
		return s.Runs.SetProvider(c, c.company, p)
	})
	addRoute(s, "GET ~/action-items", "List the issues that wait for a person", func(c *call, q heartbeat.ActionQuery) ([]heartbeat.ActionItem, error) {
		q.CompanyID = c.company
		return s.Runs.ActionItems(c, q)
	})
	addRoute(s, "GET ~/digest", "Get the digest", func(c *call, q digestQuery) (heartbeat.Digest, error) {
		return s.Runs.Digest(c, c.company, q.From)
	})
}
