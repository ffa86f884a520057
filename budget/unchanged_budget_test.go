package budget_test

import (
	"testing"

	"github.com/paperclip/paperclip/budget"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/papercliptest"
)

func TestSavingACompanyBackKeepsAnInactivePolicy(t *testing.T) {
	kit := papercliptest.New(t, nil)
	testenv.Must(kit.Budgets.SetPolicy(kit.Ctx, budget.PolicyDraft{CompanyID: kit.Company.ID, Scope: budget.CompanyScope, Amount: 700, Active: new(false)}))(t)
	testenv.Must(kit.Companies.Update(kit.Ctx, kit.Company.ID, company.Patch{MonthlyBudget: new(core.Money)}))(t)
	policy := testenv.Must(kit.Budgets.Overview(kit.Ctx, kit.Company.ID))(t).Policies[0]
	testenv.Equal(t, "amount", policy.Amount, 700)
	testenv.Equal(t, "active", policy.Active, false)
}
