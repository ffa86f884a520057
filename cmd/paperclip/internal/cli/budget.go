package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/budget"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/core"
)

// formatAmount shows a policy's figure in its unit.
func formatAmount(metric budget.Metric, n int64) string {
	if metric == budget.Tokens {
		return fmt.Sprint(n, " tokens")
	}
	return (core.Money(n) * core.Cent).String()
}

func (s *session) budgetCommands() *cobra.Command {
	list := s.newCommand("list", "List budgets and what is left of them", func([]string) {
		overview := s.call(s.client().Budgets.Overview, s.companyID())
		if s.printJSON(overview) {
			return
		}
		var rows [][]any
		for _, p := range overview.v.Policies {
			if per := map[budget.Window]string{budget.Month: "month", budget.Lifetime: "lifetime"}[p.Window]; p.Active && p.Amount > 0 {
				rows = append(rows, []any{p.Scope, p.ScopeName, per, formatAmount(p.Metric, p.Observed), formatAmount(p.Metric, p.Amount), formatAmount(p.Metric, p.Remaining), p.Level})
			}
		}
		s.printTable("Scope,Name,Per,Spent,Limit,Left,Status", rows)
	})
	list.Aliases = []string{"ls"}

	set := s.newCommand("set DOLLARS [AGENT]", `Set the monthly budget of the company or an agent; "none" lifts it`, func(args []string) {
		limit, err := parseLimit(args[0])
		s.recordError(err)
		if args[1] == "" {
			companyKind().show(s, s.updateCompany(s.companyID(), company.Patch{MonthlyBudget: &limit}))
		} else {
			s.updateAgent(args[1], agent.Patch{MonthlyBudget: &limit})
		}
	})
	return newGroup("budget", "Show and set budgets", list, set)
}
