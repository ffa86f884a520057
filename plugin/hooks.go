package plugin

import (
	"github.com/paperclip/paperclip/internal/hooks"
	"github.com/paperclip/paperclip/internal/kernel"
)

// Hooks returns the event listeners and call handlers that the engine wires. A host does not call it.
func Hooks(s *Service) hooks.Plugin {
	return hooks.Plugin{
		OnSecretDeleting:   kernel.NewListener(s.onSecretDeleting),
		DeleteState:        kernel.NewListener(s.deleteState),
		SyncSubscription:   kernel.NewListener(s.syncSubscription),
		PlanJobs:           kernel.NewListener(s.planJobs),
		SyncWebhooks:       kernel.NewListener(s.syncWebhooks),
		SyncCompanions:     kernel.NewListener(s.syncCompanions),
		CheckAdapterConfig: s.checkAdapterConfig,
	}
}
