package budget_test

import (
	"errors"
	"testing"

	"github.com/paperclip/paperclip/budget"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/issue"
	pt "github.com/paperclip/paperclip/papercliptest"
)

func TestWorkStaysInAProjectThatHasALimit(t *testing.T) {
	kit := pt.New(t, nil)
	project := func(name string) core.ProjectID {
		return testenv.Must(kit.Projects.Create(kit.Ctx, company.ProjectDraft{CompanyID: kit.Company.ID, Name: name}))(t).ID
	}
	limited, free := project("Limited"), project("Free")
	testenv.Must(kit.Budgets.SetPolicy(kit.Ctx, budget.PolicyDraft{
		CompanyID: kit.Company.ID, Scope: budget.ProjectScope, ScopeID: budget.AccountID(limited), Amount: 10_000,
	}))(t)

	var loose issue.Created
	var elsewhere, taken error
	dev := kit.Hire("Dev", pt.InOrder(
		func(turn *pt.Turn) (err error) {
			_, elsewhere = turn.Engine.Issues.Create(turn, issue.Draft{CompanyID: turn.CompanyID, Title: "Elsewhere", ProjectID: free})
			loose, err = turn.Engine.Issues.Create(turn, issue.Draft{CompanyID: turn.CompanyID, Title: "Loose"})
			return errors.Join(err, pt.Finish("")(turn))
		},
		func(turn *pt.Turn) error {
			_, taken = turn.Engine.Issues.Checkout(turn, loose.ID, issue.Claim{})
			return nil
		},
	))
	kit.Create(issue.Draft{Title: "Task", AssigneeID: dev.ID, ProjectID: limited})
	kit.Settle()
	testenv.Equal(t, "project of an issue that named none", loose.ProjectID, limited)
	testenv.AssertErrorIs(0, elsewhere)(t, core.ErrForbidden)

	testenv.Must(kit.Runs.Wake(kit.Ctx, dev.ID, heartbeat.Request{}))(t)
	kit.Settle()
	testenv.AssertErrorIs(0, taken)(t, core.ErrConflict)
}
