package agent

import (
	"cmp"
	"context"
	"encoding/json"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/company/secret"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
)

func (s *Service) listSecretGrants(tx *kernel.Tx, a Agent) ([]secret.Grant, error) {
	common, _, err := adapter.Split(a.AdapterConfig)
	if err != nil {
		return nil, err
	}
	return secret.Grants(tx, s.store, "adapterConfig.env", common.Env)
}

// Secrets lists the secrets in an agent's own environment, without their values. An
// agent may ask only about itself.
func (s *Service) Secrets(ctx context.Context, id core.AgentID) ([]secret.Grant, error) {
	need := kernel.AccessAdmin
	if a, _ := core.ActorFrom(ctx); a.Agent == id {
		need = kernel.AccessRead
	}
	return kernel.Inspect(ctx, s.k, s.store.Agents(), id, need, s.listSecretGrants)
}

func (s *Service) onSecretDeleting(tx *kernel.Tx, f secret.Deleting) error {
	agents, err := ListActiveAgents(tx, s.store, tx.Company)
	for _, a := range agents {
		for _, config := range []json.RawMessage{a.AdapterConfig, cmp.Or(a.Fallback, &Fallback{}).AdapterConfig} {
			common, _, _ := adapter.Split(config) // it was checked when it was stored
			if err := f.RefusalIfUsed("the agent "+a.Name, common.Env); err != nil {
				return err
			}
		}
	}
	return err
}
