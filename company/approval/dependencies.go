package approval

import (
	"encoding/json"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
)

// ReferenceChecker rejects references to rows that tx's company does not have. It accepts a zero
// id. The engine implements it.
type ReferenceChecker interface {
	// CheckAgent checks the id that was given in the input field.
	CheckAgent(tx *kernel.Tx, field string, id core.AgentID) error
	// CheckIssues checks the ids that were given in issueIds.
	CheckIssues(tx *kernel.Tx, ids []core.IssueID) error
}

// requestHandler applies the rules that are specific to a type of approval.
type requestHandler interface {
	// CheckRequest rejects a request of type typ that tx's actor may not make.
	CheckRequest(tx *kernel.Tx, typ Type) error
	// ApplyResubmission validates a's new payload, updates a's subject and returns the payload to store.
	ApplyResubmission(tx *kernel.Tx, a Approval) (json.RawMessage, error)
}
