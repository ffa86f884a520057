package company

import (
	"github.com/paperclip/paperclip/internal/hooks"
	"github.com/paperclip/paperclip/internal/kernel"
)

// Hooks returns the event listeners that the engine wires. A host does not call it.
func Hooks(goals *Goals, projects *Projects) hooks.Company {
	return hooks.Company{
		ClearGoalOwner:     kernel.NewListener(goals.clearDeletedOwner),
		ClearProjectLead:   kernel.NewListener(projects.clearDeletedLead),
		ReplaceProjectGoal: kernel.NewListener(projects.replaceGoal),
		OnSecretDeleting:   kernel.NewListener(projects.onSecretDeleting),
	}
}
