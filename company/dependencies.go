package company

import (
	"context"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
)

// BudgetSetter sets monthly budgets. The engine implements it.
type BudgetSetter interface {
	// SetMonthlyBudget sets the budget of the agent id or, if id is zero, of tx's company.
	SetMonthlyBudget(tx *kernel.Tx, id core.AgentID, monthly core.Money) error
}

type agentChecker interface {
	// CheckAgent rejects an id, given in the input field, that is not zero or an agent of tx's company.
	CheckAgent(tx *kernel.Tx, field string, id core.AgentID) error
}

type secretPurger interface {
	// PrepareSecretPurge returns a function that has the providers delete the secrets of tx's
	// company, to be called once the company's deletion has committed.
	PrepareSecretPurge(tx *kernel.Tx) (destroy func(context.Context), err error)
}
