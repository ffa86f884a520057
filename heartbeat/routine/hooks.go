package routine

import (
	"github.com/paperclip/paperclip/internal/hooks"
	"github.com/paperclip/paperclip/internal/kernel"
)

// Hooks returns the event listeners that the engine wires. A host does not call it.
func Hooks(s *Service) hooks.Routine {
	return hooks.Routine{
		OnIssueChanged: kernel.NewListener(s.onIssueChanged),
		OnIssueDeleted: kernel.NewListener(s.onIssueDeleted),
		OnAgentChanged: kernel.NewListener(s.onAgentChanged),
	}
}
