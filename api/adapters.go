package api

import (
	"encoding/json"
	"time"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/internal/sliceutil"
)

type adapterView struct {
	Type string `json:"type"`
	// Schema is a JSON Schema for the adapter's own keys of adapterConfig.
	Schema   json.RawMessage `json:"schema"`
	Provider string          `json:"provider"`
}

type environmentTest struct {
	AdapterType string `json:"adapterType"`
	// Status is "pass" or "fail".
	Status string `json:"status"`
	// Checks holds what failed.
	Checks   []environmentCheck `json:"checks"`
	TestedAt time.Time          `json:"testedAt"`
}

type environmentCheck struct {
	Code    string `json:"code"`
	Level   string `json:"level"`
	Message string `json:"message"`
}

func (s *server) adapterRoutes() {
	addRoute(s, "GET /adapters", "List adapters", func(c *call, _ none) ([]adapterView, error) {
		infos, err := s.Agents.Adapters(c)
		return sliceutil.Map(infos, func(i adapter.Info) adapterView { return adapterView{i.Type, i.Schema, i.Provider} }), err
	})
	addRoute(s, "POST ~/adapters/{type}/test-environment", "Check that a configuration can run", func(c *call, t agent.AdapterCheckRequest) (environmentTest, error) {
		t.CompanyID, t.AdapterType = c.company, c.key
		obstacle, err := s.Agents.Try(c, t)
		out := environmentTest{AdapterType: c.key, Status: "pass", TestedAt: s.Clock().Now()}
		if obstacle != "" {
			out.Status, out.Checks = "fail", []environmentCheck{{"adapter_unavailable", "error", obstacle}}
		}
		return out, err
	})
}
