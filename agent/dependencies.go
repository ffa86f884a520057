package agent

import (
	"encoding/json"

	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/company/approval"
	"github.com/paperclip/paperclip/internal/kernel"
)

// dependencies is what a Service needs of the packages that import this one.
type dependencies interface {
	approval.ReferenceChecker
	company.BudgetSetter
	// LockSkills locks the skills that are granted to an agent or proposed for it, and returns
	// their names in a new slice. It rejects an unknown ref.
	LockSkills(tx *kernel.Tx, refs []string) (names []string, err error)
	// CheckAdapterConfig rejects a config that cannot run, for an adapter type that only tx's
	// company has: see [adapter.Set.Extend].
	CheckAdapterConfig(tx *kernel.Tx, adapterType string, config json.RawMessage) error
}
