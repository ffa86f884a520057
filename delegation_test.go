package paperclip_test

import (
	"testing"

	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/budget"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/issue"
	pt "github.com/paperclip/paperclip/papercliptest"
)

func TestLeadWithTwoChildrenTakesFourRuns(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		first := kit.Hire("First", pt.Steps(pt.Spend(3*core.Cent), pt.Finish("One done.")))
		second := kit.Hire("Second", pt.Steps(pt.Spend(4*core.Cent), pt.Finish("Two done.")))
		split := func(turn *pt.Turn) error {
			one, err := turn.Engine.Issues.Create(turn, issue.Draft{ParentID: turn.IssueID(), Title: "One", AssigneeID: first.ID})
			if err == nil {
				_, err = turn.Engine.Issues.Create(turn, issue.Draft{
					ParentID: turn.IssueID(), Title: "Two", AssigneeID: second.ID, BlockedBy: []core.IssueID{one.ID},
				})
			}
			return err
		}
		merge := func(turn *pt.Turn) error {
			return pt.Finish(turn.Wake.Children[0].Summary + " " + turn.Wake.Children[1].Summary)(turn)
		}
		lead := kit.Hire("Lead", pt.InOrder(split, merge))
		task := kit.Assign(lead, "Both")
		kit.Settle()

		kit.WantStatus(task.ID, issue.Done)
		testenv.Equal(t, "result", kit.Thread(task.ID)[0].Body, "One done. Two done.")
		runs := kit.RunsOf(agent.Agent{})
		testenv.Equal(t, "runs", len(runs), 4)
		for _, r := range runs {
			testenv.Equal(t, "status", r.Status, heartbeat.Succeeded)
		}
		testenv.Equal(t, "the lead's second wake", kit.RunsOf(lead)[1].WakeReason, heartbeat.ReasonChildrenDone)
		spent := testenv.Must(kit.Budgets.Spent(kit.Ctx, budget.Query{CompanyID: kit.Company.ID, Tree: task.ID}))(t)
		testenv.Equal(t, "cost of the tree", spent.Spend, 7*core.Cent)
	})
}

func TestLeadIsNotWokenByAChildThatBeatsItsSibling(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		pause, slow := pt.NewGate(), pt.NewGate()
		quick, late := kit.Hire("Quick", pt.Finish("")), kit.Hire("Late", pt.Steps(slow.Wait, pt.Finish("")))
		lead := kit.Hire("Lead", pt.InOrder(pt.Steps(pt.Delegate(quick.ID, "One"), pause.Wait, pt.Delegate(late.ID, "Two")), pt.Finish("")))
		task := kit.Assign(lead, "Both")
		kit.Settle()
		pause.Open()
		kit.Settle()
		kit.WantStatus(task.ID, issue.InProgress)

		slow.Open()
		kit.Settle()
		kit.WantStatus(task.ID, issue.Done)
		testenv.Equal(t, "runs", len(kit.RunsOf(agent.Agent{})), 4)
	})
}
