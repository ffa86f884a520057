package bulk_test

import (
	"testing"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/budget"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/testutil/bulk"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/issue"
	pt "github.com/paperclip/paperclip/papercliptest"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func TestAnEngineGoesOnFromTheHistory(t *testing.T) {
	for _, name := range testenv.Stores() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			db := testenv.Open(t, name)
			kit := pt.New(t, &paperclip.Config{Store: db})
			at := testenv.Must(bulk.Fill(kit.Ctx, kit.Engine, db, bulk.Size{Companies: 2, Agents: 7, Issues: 301, Runs: 400}))(t)
			kit.Restart()
			kit.Settle()
			busy := testenv.Must(kit.Agents.Get(kit.Ctx, at.Agent))(t)
			testenv.Equal(t, "ledger lines", len(testenv.Must(kit.Budgets.Costs(kit.Ctx, budget.Query{CompanyID: at.Company}))(t)), 200)
			before := len(kit.RunsOf(busy))

			kit.Script(at.Agent, pt.Steps(pt.Spend(core.Cent), pt.Finish("Done.")))
			task := kit.Assign(busy, "One more")
			kit.Settle()
			kit.WantStatus(task.ID, issue.Done)
			testenv.Equal(t, "its number", task.Number, 152)
			testenv.Equal(t, "runs", len(kit.RunsOf(busy)), before+1)

			board := testenv.Must(kit.Dashboard(kit.Ctx, at.Company))(t)
			testenv.Equal(t, "the account", board.Account.Lifetime, testenv.Must(kit.Budgets.Spent(kit.Ctx, budget.Query{CompanyID: at.Company}))(t))
			for status, n := range board.Issues {
				testenv.Equal(t, string(status), len(testenv.Must(kit.Issues.List(kit.Ctx, issue.Query{CompanyID: at.Company, Statuses: []issue.Status{status}}))(t)), n)
			}
			testenv.Equal(t, "issues with the rare word", len(testenv.Must(kit.Issues.List(kit.Ctx, issue.Query{CompanyID: at.Company, Search: at.RareWord}))(t)), 3)
		})
	}
}
