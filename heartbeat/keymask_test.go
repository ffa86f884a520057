package heartbeat_test

import (
	"testing"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/budget"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/company/secret"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/issue"
	pt "github.com/paperclip/paperclip/papercliptest"
)

func TestAProjectsSecretIsMaskedInWhatItsAgentWritesWithAKey(t *testing.T) {
	kit := pt.New(t, nil)
	const value = "only-the-project-has-this"
	sec := testenv.Must(kit.Secrets.Create(kit.Ctx, secret.Draft{CompanyID: kit.Company.ID, Name: "deploy", Value: value}))(t)
	project := testenv.Must(kit.Projects.Create(kit.Ctx, company.ProjectDraft{
		CompanyID: kit.Company.ID, Name: "Site", Env: map[string]adapter.EnvValue{"DEPLOY": {Secret: sec.ID}},
	}))(t)
	cto := kit.Hire("CTO", pt.Hang())
	task := kit.Create(issue.Draft{Title: "Ship it", AssigneeID: cto.ID, ProjectID: project.ID})
	kit.Settle()

	byKey := paperclip.WithActor(kit.Ctx, core.Agent(kit.Company.ID, cto.ID, core.RunID{}))
	comment := testenv.Must(kit.Issues.Comment(byKey, task.ID, issue.CommentDraft{Body: value}))(t)
	testenv.Equal(t, "comment", comment.Body, adapter.Redacted)
	cost := testenv.Must(kit.Budgets.Report(byKey, budget.Draft{
		CompanyID: kit.Company.ID, Provider: "acme", Model: value, Cost: core.Cent,
	}))(t)
	testenv.Equal(t, "model", cost.Model, adapter.Redacted)
}

func TestSavedResumeStateHoldsNoToken(t *testing.T) {
	kit := pt.New(t, nil)
	cto := kit.Hire("CTO", func(turn *pt.Turn) error {
		turn.Report.Save(adapter.JSON([]string{"thread", turn.Token}))
		return pt.Finish("")(turn)
	})
	kit.Assign(cto, "Ship it")
	kit.Settle()
	saved := testenv.Must(kit.Runs.Conversations(kit.Ctx, heartbeat.ConversationQuery{AgentID: cto.ID}))(t)
	testenv.Equal(t, "state", string(saved[0].State), `["thread","`+adapter.Redacted+`"]`)
}
