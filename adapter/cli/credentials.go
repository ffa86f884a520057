package cli

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/paperclip/paperclip/adapter/internal/endpoint"
)

// EndpointRules specify where a program reads its model server's address: the Prefixes of its
// variables, its Options and its settings Files. An agent that names a server there, in its
// arguments or in a baseUrl key gets none of the host's credentials.
type EndpointRules = endpoint.Rules

// findEndpoint describes the setting by which the agent names its own endpoint, if there is one.
func (r Runtime[C]) findEndpoint(a *Attempt, cfg C) string {
	var rules EndpointRules
	if r.Endpoints != nil {
		rules = r.Endpoints(cfg)
	} else {
		for _, name := range r.Logins {
			prefix, _, _ := strings.Cut(name, "_")
			rules.Prefixes = append(rules.Prefixes, prefix)
		}
	}
	var config struct {
		BaseURL string `json:"baseUrl"`
	}
	_ = json.Unmarshal(a.Request.Config, &config) // a key of another type names no server
	return rules.Find(endpoint.Agent{BaseURL: config.BaseURL, Configured: a.Request.Env, Env: a.Env, Args: cfg.settings().ExtraArgs, Dir: a.Dir})
}

// restrictCredentials reclaims the logins of earlier runs and, if the agent names its own
// endpoint, removes the host's credentials from its environment.
func (r Runtime[C]) restrictCredentials(a *Attempt, cfg C) error {
	a.Endpoint = r.findEndpoint(a, cfg)
	if a.Endpoint != "" {
		a.Remark("The agent names its own endpoint (%s), so it gets none of the host's credentials.", a.Endpoint)
		for _, name := range slices.Concat(r.Logins, r.Private) {
			if a.Request.Env[name] == "" {
				delete(a.Env, name)
			}
		}
	}
	return a.ReclaimLogins()
}
