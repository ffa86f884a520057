package queues

import (
	"context"
	"fmt"
	"testing"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/budget"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/internal/text"
	"github.com/paperclip/paperclip/internal/tools/bench"
	"github.com/paperclip/paperclip/issue"
	"github.com/paperclip/paperclip/store/postgres"
)

const (
	agents = 20
	limit  = 100_000 * core.Dollar

	title       = "Fix the rounding of tax on invoice %d in the monthly export"
	description = "Customer %d reports that the total in the exported file differs by a cent from the one on the billing page. " +
		"Find where the lines are rounded, make both use the same rule, and add a test with their figures. " +
		"Tell support when the fix is released, so that they can send a corrected invoice."
	summary = "The export rounded each line before summing. It now sums first, as the page does, and a test covers it."
)

// setup is a way to run our engine.
type setup struct {
	companies int
	sqlite    bool
	// ownCalls has the agent report its usage and close its issue, and not leave that to its result.
	ownCalls bool
	// long gives each agent 16 KiB of instructions, and each issue a description of 4 KiB.
	long bool
}

type engine struct {
	*paperclip.Engine
	t         *testing.T
	ctx       context.Context
	companies []core.CompanyID
	agents    []agent.Agent
	// more follows each description.
	more string
}

func (s setup) store(t *testing.T, url string) paperclip.Store {
	if s.sqlite {
		return testenv.Open(t, "sqlite")
	}
	db := testenv.Must(postgres.Open(t.Context(), url))(t)
	t.Cleanup(func() { testenv.Check(t, db.Close()) })
	return db
}

func (s setup) open(t *testing.T, url string, began func()) queue {
	e := &engine{t: t, ctx: paperclip.WithActor(t.Context(), core.Operator("board"))}
	work := adapter.Func("go", func(ctx context.Context, req *adapter.Request) (adapter.Result, error) {
		began()
		usage := adapter.Usage{Provider: "bench", Model: "none", Billing: core.BillingMetered, Tokens: core.Tokens{Input: 2000, Output: 300}, Cost: new(core.Cent)}
		if !s.ownCalls {
			return adapter.Result{Summary: summary, Done: true, Usage: []adapter.Usage{usage}}, nil
		}
		req.Report.Usage(usage)
		_, err := e.Issues.Update(ctx, req.Wake.Issue.ID, issue.Patch{Status: issue.Done, Comment: summary})
		return adapter.Result{}, err
	})
	e.Engine = testenv.Must(paperclip.New(paperclip.Config{Store: s.store(t, url), Adapters: []paperclip.Adapter{work}, MaxRuns: workers}))(t)
	var instructions string
	if s.long {
		manual := string(bench.Output(t, "cat", "docs/execution.md", "docs/api.md", "docs/budgets.md"))
		instructions, e.more = text.HeadBytes(manual, 16<<10), text.HeadBytes(manual, 4<<10)
	}
	for i := range s.companies {
		e.companies = append(e.companies, testenv.Must(e.Companies.Create(e.ctx, company.Draft{Name: fmt.Sprint("Company ", i), MonthlyBudget: limit}))(t).ID)
	}
	for i := range agents {
		d := agent.Draft{CompanyID: e.companies[i%s.companies], Name: fmt.Sprint("Engineer ", i), Instructions: instructions, MonthlyBudget: limit}
		d.Runtime.Heartbeat.MaxConcurrentRuns = new(workers / agents)
		e.agents = append(e.agents, testenv.Must(e.Agents.Create(e.ctx, d))(t))
	}
	return e
}

func (e *engine) start() {
	testenv.Check(e.t, e.Start(e.ctx))
	e.t.Cleanup(func() { testenv.Check(e.t, e.Stop(context.Background())) })
}

func (e *engine) add(i int) error {
	a := e.agents[i%agents]
	_, err := e.Issues.Create(e.ctx, issue.Draft{
		CompanyID: a.CompanyID, AssigneeID: a.ID, Title: fmt.Sprintf(title, 100_000+i), Description: fmt.Sprintf(description, 500_000+i) + e.more,
	})
	return err
}

func (e *engine) fill(n int) { addAll(e.t, e, n) }

func (e *engine) finish(int) { testenv.Check(e.t, e.Runs.WaitIdle(e.ctx)) }

func (e *engine) verify(n int) {
	t, lines, done := e.t, map[core.IssueID]int{}, 0
	for _, id := range e.companies {
		for q := (budget.Query{CompanyID: id}); ; {
			page := testenv.Must(e.Budgets.Costs(e.ctx, q))(t)
			if len(page) == 0 {
				break
			}
			for _, line := range page {
				lines[line.IssueID]++
				q.After = line.ID
			}
		}
		done += testenv.Must(e.Issues.Counts(e.ctx, id))(t)[issue.Done]
	}
	testenv.Equal(t, "issues done", done, n)
	testenv.Equal(t, "issues charged for", len(lines), n)
	for id, count := range lines {
		testenv.Equal(t, "ledger lines of an issue", count, 1)
		testenv.Equal(t, "comments on an issue", len(testenv.Must(e.Issues.Comments(e.ctx, issue.CommentQuery{IssueID: id}))(t)), 1)
	}
}
