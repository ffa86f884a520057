package workspace

import (
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/internal/hooks"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/issue"
)

// Hooks returns the event listeners that the engine wires. A host does not call it.
func Hooks(s *Service) hooks.Workspace {
	return hooks.Workspace{
		OnIssueChanged:   kernel.NewListener(s.onIssueChanged),
		OnIssueDeleted:   kernel.NewListener(s.onIssueDeleted),
		OnProjectDeleted: kernel.NewListener(s.onProjectDeleted),
	}
}

func (s *Service) onIssueDeleted(tx *kernel.Tx, f issue.Deleted) error {
	return s.scheduleIssueCleanup(tx, f.Issue)
}

func (s *Service) onProjectDeleted(tx *kernel.Tx, f company.ProjectDeleted) error {
	if err := s.store.Workspaces().DeleteAll(tx, Query{ProjectID: f.ID}); err != nil {
		return err
	}
	return s.scheduleProjectCleanup(tx, f.ID)
}
