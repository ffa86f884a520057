package board_test

import (
	"cmp"
	"context"
	"flag"
	"strconv"
	"strings"
	"testing"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/testutil/bulk"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/papercliptest"
)

var (
	issues = flag.Int("issues", 100_000, "issues, and as many runs, in the company of BenchmarkPages")
	goals  = flag.Int("goals", 0, "further goals in that company, five under each")
)

// BenchmarkPages times each page over HTTP, in a company of 170 agents with a year of history.
func BenchmarkPages(b *testing.B) {
	for _, name := range testenv.Stores() {
		b.Run(name, func(b *testing.B) {
			db := testenv.Open(b, name)
			kit := papercliptest.New(b, &paperclip.Config{Store: db})
			at := testenv.Must(bulk.Fill(kit.Ctx, kit.Engine, db, bulk.Size{Companies: 1, Agents: 170, Issues: *issues, Runs: *issues}))(b)
			kit.Company = testenv.Must(kit.Companies.Get(kit.Ctx, at.Company))(b)
			testenv.Check(b, kit.InTx(kit.Ctx, at.Company, func(tx context.Context) error {
				tree := []core.GoalID{at.Goal}
				for i := range *goals {
					g := company.Goal{Title: "Goal " + strconv.Itoa(i), Level: company.TeamLevel, Status: company.GoalActive, ParentID: tree[i/5]}
					g.ID, g.CompanyID = core.NewID[core.GoalID](), at.Company
					db.Goals().Put(tx, g)
					tree = append(tree, g.ID)
				}
				return nil
			}))
			tab := openSignedIn(b, kit)
			for _, p := range bulk.Pages(at) {
				b.Run(strings.ReplaceAll(cmp.Or(p.Name, "home"), "/", " "), func(b *testing.B) {
					tab.t = b
					tab.get(p.Path)
					for b.Loop() {
						tab.get(p.Path)
					}
				})
			}
		})
	}
}
