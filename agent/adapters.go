package agent

import (
	"cmp"
	"context"
	"encoding/json"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
)

// Adapters describes the engine's adapters, in the order of their types, to any actor.
func (s *Service) Adapters(ctx context.Context) ([]adapter.Info, error) {
	if _, err := core.ActorFrom(ctx); err != nil {
		return nil, err
	}
	var infos []adapter.Info
	for _, typ := range s.adapters.Types() {
		_, info, _ := s.adapters.Get(typ) // the set has it
		infos = append(infos, info)
	}
	return infos, nil
}

// validateAdapterConfig checks a whole configuration for an adapter type in tx's company.
func (s *Service) validateAdapterConfig(tx *kernel.Tx, typ string, config json.RawMessage) error {
	if err := s.adapters.Validate(typ, config); err != nil || !s.adapters.Extends(typ) {
		return err
	}
	return s.deps.CheckAdapterConfig(tx, typ, config)
}

// AdapterCheckRequest is an adapter configuration to check without creating an agent.
type AdapterCheckRequest struct {
	CompanyID     core.CompanyID  `json:"-"`
	AdapterType   string          `json:"-" validate:"name"`
	AdapterConfig json.RawMessage `json:"adapterConfig" validate:"object"`
}

// Try returns the reason why t's configuration cannot run on this node, or "" if it can. It calls
// no model. A configuration that [Service.Create] would reject returns an error. Only the board
// may call it.
func (s *Service) Try(ctx context.Context, t AdapterCheckRequest) (problem string, err error) {
	config := json.RawMessage(cmp.Or(string(core.OrNil(t.AdapterConfig)), "{}"))
	runner, err := kernel.Write(ctx, s.k, t.CompanyID, kernel.AccessAdmin, t, func(tx *kernel.Tx) (adapter.Adapter, error) {
		if _, err := s.listSecretGrants(tx, Agent{AdapterConfig: config}); err != nil {
			return nil, err
		}
		runner, _, _ := s.adapters.Get(t.AdapterType) // Validate rejects an unknown type
		return runner, s.validateAdapterConfig(tx, t.AdapterType, config)
	})
	if checker, ok := runner.(adapter.Checker); ok {
		if err := checker.Check(ctx, config); err != nil {
			return err.Error(), nil //nolint:nilerr // the obstacle is the result
		}
	}
	return "", err
}
