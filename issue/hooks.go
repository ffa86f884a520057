package issue

import (
	"github.com/paperclip/paperclip/internal/hooks"
	"github.com/paperclip/paperclip/internal/kernel"
)

// Hooks returns the event listeners that the engine wires. A host does not call it.
func Hooks(s *Service) hooks.Issue {
	return hooks.Issue{
		ReplaceGoal:       kernel.NewListener(s.replaceGoal),
		OnProjectDeleted:  kernel.NewListener(s.onProjectDeleted),
		OnMemberRemoved:   kernel.NewListener(s.onMemberRemoved),
		OnAgentChanged:    kernel.NewListener(s.onAgentChanged),
		OnAgentDeleting:   kernel.NewListener(s.onAgentDeleting),
		OnApprovalDecided: kernel.NewListener(s.onDecided),
	}
}
