package agent

import (
	"github.com/paperclip/paperclip/internal/hooks"
	"github.com/paperclip/paperclip/internal/kernel"
)

// Hooks returns the event listeners and call handlers that the engine wires. A host does not call it.
func Hooks(s *Service, keys *Keys) hooks.Agent {
	return hooks.Agent{
		RevokeMemberKeys:  kernel.NewListener(keys.revokeMemberKeys),
		OnApprovalDecided: kernel.NewListener(s.onDecided),
		OnSecretDeleting:  kernel.NewListener(s.onSecretDeleting),
		CheckRequest:      s.checkRequest,
		ApplyResubmission: s.applyResubmission,
	}
}
