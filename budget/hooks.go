package budget

import (
	"github.com/paperclip/paperclip/internal/hooks"
	"github.com/paperclip/paperclip/internal/kernel"
)

// Hooks returns the event listeners and call handlers that the engine wires. A host does not call it.
func Hooks(s *Service) hooks.Budget {
	return hooks.Budget{
		OnApprovalDecided: kernel.NewListener(s.onDecided),
		OnAgentChanged:    kernel.NewListener(s.onAgentChanged),
		OnIssueChanged:    kernel.NewListener(s.onIssueChanged),
		OnProjectDeleted:  kernel.NewListener(s.onProjectDeleted),
		SetMonthlyBudget:  s.setMonthlyBudget,
		ResolveProject:    s.resolveProject,
	}
}
