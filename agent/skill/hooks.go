package skill

import (
	"github.com/paperclip/paperclip/internal/hooks"
)

// Hooks returns the call handlers that the engine wires. A host does not call it.
func Hooks(s *Service) hooks.Skill {
	return hooks.Skill{
		LockSkills: s.lockSkills,
	}
}
