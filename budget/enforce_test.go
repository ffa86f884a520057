package budget_test

import (
	"testing"
	"time"

	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/budget"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/issue"
	pt "github.com/paperclip/paperclip/papercliptest"
)

func TestTenSlotsOfSixtyCentsUnderADollar(t *testing.T) {
	for name, pay := range map[string]pt.Script{"metered": pt.Spend(60 * cent), "reported": reportDraft(budget.Draft{Cost: 60 * cent})} {
		t.Run(name, func(t *testing.T) {
			forEachStore(t, func(t *testing.T, b budgetFixture) {
				b.limitCompany(100)
				assigned := pt.NewGate()
				a := b.hireAgent("Worker", 10, 0, pt.Steps(assigned.Wait, pt.Finish(""), pay))
				for range 10 {
					b.Assign(a, "Work")
				}
				b.Settle()
				assigned.Open()
				b.Settle()
				done := func() int { return testenv.Must(b.Issues.Counts(b.Ctx, b.Company.ID))(t)[issue.Done] }
				b.assertSpent(120 * cent)
				testenv.Equal(t, "issues done", done(), 2)

				b.limitCompany(1000)
				b.assertSpent(600 * cent)
				testenv.Equal(t, "issues done", done(), 10)
			})
		})
	}
}

func TestHardStopEndsEveryLiveRunOfItsScope(t *testing.T) {
	forEachStore(t, func(_ *testing.T, b budgetFixture) {
		a, other := b.hireAgent("Worker", 2, 10*cent, pt.Hang()), b.Hire("Other", pt.Hang())
		b.limitAgent(a, 100)
		b.Assign(a, "One")
		b.Assign(a, "Two")
		b.Assign(other, "Three")
		b.Settle()
		b.reportCost(a, 100*cent)
		b.assertRunStatuses(a, heartbeat.Cancelled, heartbeat.Cancelled, heartbeat.Queued, heartbeat.Queued)
		b.assertRunStatuses(other, heartbeat.Running)
		b.limitCompany(99) // a limit below what is spent acts at once
		b.assertRunStatuses(other, heartbeat.Cancelled, heartbeat.Queued)
	})
}

func TestResumeDoesNotLiftABudgetStop(t *testing.T) {
	forEachStore(t, func(t *testing.T, b budgetFixture) {
		a := b.HireDraft(agent.Draft{Name: "Worker", MonthlyBudget: 10 * cent}, finishAfter())
		b.reportCost(a, 10*cent)
		b.Assign(a, "Work")
		_ = testenv.AssertErrorIs(b.Agents.Resume(b.Ctx, a.ID))(t, core.ErrConflict)
		testenv.Must(b.Agents.Pause(b.Ctx, a.ID))(t)
		testenv.Must(b.Agents.Resume(b.Ctx, a.ID))(t)
		b.Settle()
		b.assertAgentStatus(a, agent.Paused, agent.PausedByBudget)
		b.assertRunStatuses(a, heartbeat.Queued)
	})
}

func TestNewMonthResumesMonthlyLimitsOnlyEvenAfterDowntime(t *testing.T) {
	forEachStore(t, func(t *testing.T, b budgetFixture) {
		b.limitCompany(50)
		b.setPolicy(budget.PolicyDraft{Scope: budget.CompanyScope, Window: budget.Lifetime, Amount: 70, Notify: new(false)})
		a := b.Hire("Worker", repeatForever(pt.Spend(10*cent)))
		b.Assign(a, "Never ends")
		b.jumpClock(time.Minute)
		b.jumpClock(untilNextMonth(b.Kit) - time.Millisecond)
		b.assertSpent(50 * cent)

		b.Interrupt()
		b.Clock.Advance(time.Hour)
		b.Restart()
		b.Settle()
		b.assertSpent(70 * cent)
		testenv.Equal(t, "spent this month", b.getAccount().Monthly.Spend, 20*cent)
		testenv.Equal(t, "the open incident's window", b.requireIncident(budget.HardThreshold).Window, budget.Lifetime)
		b.jumpClock(untilNextMonth(b.Kit))
		b.assertSpent(70 * cent)
	})
}

func TestLimitIsEnforcedBeforeTheNewMonthsTaskHasRun(t *testing.T) {
	forEachStore(t, func(t *testing.T, b budgetFixture) {
		a := b.Hire("Worker", repeatForever(pt.Spend(60*cent)))
		midnight, ended := untilNextMonth(b.Kit), make(chan error, 1)
		b.Clock.AfterFunc(midnight-time.Millisecond, func() { // called ahead of the engine's timers
			run, err := b.Runs.Wake(b.Ctx, a.ID, heartbeat.Request{})
			if err == nil {
				_, err = b.Runs.Wait(b.Ctx, run.ID)
			}
			ended <- err
		})
		b.jumpClock(midnight - time.Minute)
		b.limitCompany(50)
		b.reportCost(a, 50*cent)
		b.jumpClock(time.Minute)
		testenv.Check(t, <-ended)
		testenv.Equal(t, "spent this month", b.getAccount().Monthly.Spend, 60*cent)
	})
}

func TestProjectLimitStopsOnlyItsWork(t *testing.T) {
	forEachStore(t, func(t *testing.T, b budgetFixture) {
		project := b.createProject("Launch", 30)
		a := b.Hire("Worker", finishAfter(pt.Spend(30*cent)))
		inside := func() issue.Issue {
			return b.Create(issue.Draft{Title: "Inside", AssigneeID: a.ID, ProjectID: project})
		}
		first, moved, outside := inside(), inside(), b.Assign(a, "Outside")
		b.Settle()
		b.WantStatus(outside.ID, issue.Done)
		b.assertAgentStatus(a, agent.Idle, "")
		testenv.Equal(t, "paused projects", b.getOverview().PausedProjects, 1)
		b.jumpClock(untilNextMonth(b.Kit)) // a project's limit is for its lifetime
		b.assertSpent(60 * cent)

		leave := issue.Patch{ProjectID: &core.ProjectID{}}
		asAgent := core.WithActor(b.Ctx, core.Agent(b.Company.ID, a.ID, core.RunID{}))
		_ = testenv.AssertErrorIs(b.Issues.Update(asAgent, moved.ID, leave))(t, core.ErrForbidden)
		testenv.Must(b.Issues.Update(b.Ctx, moved.ID, leave))(t)
		b.Settle()
		b.WantStatus(moved.ID, issue.Done)
		b.WantStatus(first.ID, issue.InProgress)

		b.setPolicy(budget.PolicyDraft{Scope: budget.ProjectScope, ScopeID: budget.AccountID(project), Amount: 100})
		b.WantStatus(first.ID, issue.Done)
	})
}

func TestRunLimitFailsTheRunPermanently(t *testing.T) {
	forEachStore(t, func(t *testing.T, b budgetFixture) {
		for _, pay := range []pt.Script{pt.Spend(10 * cent), reportDraft(budget.Draft{Cost: 10 * cent})} {
			a := b.hireAgent("Worker", 1, 25*cent, repeatForever(pay))
			b.Assign(a, "Never ends")
			b.Advance(10 * time.Minute)
			run := b.assertRunStatuses(a, heartbeat.Failed)[0]
			testenv.Equal(t, "why the run ended", run.ErrorCode, heartbeat.RunOverLimit)
			testenv.Equal(t, "its cost", run.Usage.Spend, 30*cent)
		}
	})
}

func TestAdapterReceivesItsAllowance(t *testing.T) {
	forEachStore(t, func(t *testing.T, b budgetFixture) {
		allowance := func(runLimit core.Money) (got core.Money) {
			b.Assign(b.hireAgent("Worker", 1, runLimit, finishAfter(pt.Spend(10*cent), func(t *pt.Turn) error {
				got = t.Allowance
				return nil
			})), "Work")
			b.Settle()
			return got
		}
		testenv.Equal(t, "with no limit", allowance(0), 0)
		b.limitCompany(100)
		testenv.Equal(t, "under the company's limit", allowance(0), 90*cent)
		testenv.Equal(t, "under a lower limit for a run", allowance(25*cent), 25*cent)
		testenv.Equal(t, "under a higher one", allowance(500*cent), 70*cent)
	})
}

func TestExpensiveRunIsNotStarved(t *testing.T) {
	for name, leave := range map[string]func(budgetFixture, agent.Agent, issue.Issue) error{
		"it runs": func(budgetFixture, agent.Agent, issue.Issue) error { return nil },
		"its agent is paused": func(b budgetFixture, a agent.Agent, _ issue.Issue) error {
			_, err := b.Agents.Pause(b.Ctx, a.ID)
			return err
		},
		"its agent is terminated": func(b budgetFixture, a agent.Agent, _ issue.Issue) error {
			_, err := b.Agents.Terminate(b.Ctx, a.ID)
			return err
		},
		"its issue is cancelled": func(b budgetFixture, _ agent.Agent, is issue.Issue) error {
			_, err := b.Issues.Update(b.Ctx, is.ID, issue.Patch{Status: issue.Cancelled})
			return err
		},
	} {
		t.Run(name, func(t *testing.T) {
			forEachStore(t, func(t *testing.T, b budgetFixture) {
				b.limitCompany(100)
				first, second := pt.NewGate(), pt.NewGate()
				b.Assign(b.hireAgent("First", 1, 10*cent, finishAfter(first.Wait)), "Live")
				b.Settle()
				dear, cheap := b.hireAgent("Dear", 1, 95*cent, finishAfter(second.Wait)), b.hireAgent("Cheap", 1, 10*cent, finishAfter())
				waiting := b.Assign(dear, "Older")
				b.Settle()
				younger := b.Assign(cheap, "Younger")
				b.Settle()
				b.assertRunStatuses(cheap, heartbeat.Queued)

				testenv.Check(t, leave(b, dear, waiting))
				first.Open()
				b.Settle()
				if name == "it runs" {
					b.assertRunStatuses(dear, heartbeat.Running)
					b.assertRunStatuses(cheap, heartbeat.Queued)
					second.Open()
					b.Settle()
				}
				b.WantStatus(younger.ID, issue.Done)
			})
		})
	}
}

func TestOnlyTheBoardSetsValidPolicies(t *testing.T) {
	forEachStore(t, func(t *testing.T, b budgetFixture) {
		a, id := b.Hire("Worker", nil), b.Company.ID
		other := testenv.Must(b.Companies.Create(b.Ctx, company.Draft{Name: "Other"}))(t)
		stranger := b.HireDraft(agent.Draft{CompanyID: other.ID, Name: "Stranger"}, nil)
		for _, tt := range []struct {
			draft budget.PolicyDraft
			want  error
		}{
			{budget.PolicyDraft{Scope: budget.CompanyScope, Amount: -1}, core.ErrInvalid},
			{budget.PolicyDraft{Scope: budget.CompanyScope, Amount: 1, Metric: "euros"}, core.ErrInvalid},
			{budget.PolicyDraft{Scope: budget.AgentScope, Amount: 1}, core.ErrInvalid},
			{budget.PolicyDraft{Scope: budget.ProjectScope, ScopeID: budget.AccountID(a.ID), Amount: 1}, core.ErrNotFound},
			{budget.PolicyDraft{Scope: budget.AgentScope, ScopeID: budget.AccountID(stranger.ID), Amount: 1}, core.ErrNotFound},
			{budget.PolicyDraft{Scope: budget.CompanyScope, ScopeID: budget.AccountID(other.ID), Amount: 1}, core.ErrNotFound},
		} {
			tt.draft.CompanyID = id
			_ = testenv.AssertErrorIs(b.Budgets.SetPolicy(b.Ctx, tt.draft))(t, tt.want)
		}
		asAgent := core.WithActor(b.Ctx, core.Agent(id, a.ID, core.RunID{}))
		_ = testenv.AssertErrorIs(b.Budgets.SetPolicy(asAgent, budget.PolicyDraft{CompanyID: id, Scope: budget.CompanyScope, Amount: 1}))(t, core.ErrForbidden)
		_ = testenv.AssertErrorIs(b.Budgets.SetPrice(asAgent, id, budget.ModelPrice{Model: "gpt-5"}))(t, core.ErrForbidden)
		testenv.Equal(t, "policies", len(b.getOverview().Policies), 0)
	})
}
