package wakecontext

import (
	"slices"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/budget"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/internal/text"
	"github.com/paperclip/paperclip/issue"
)

// Size limits of the company context, in items or characters.
const (
	maxGoalsShown  = 20
	maxOrgShown    = 40
	maxOpenShown   = 20
	maxRecentShown = 10
	maxLine        = 200
	maxOwnText     = 2000 // of the company's description, and of the agent's own capabilities
)

// BuildCompanyContext returns the goals, org chart, issues and budgets that concern a.
func (wb *Builder) BuildCompanyContext(tx *kernel.Tx, a agent.Agent) (*adapter.Surroundings, error) {
	co, err := wb.store.Companies().Get(tx, tx.Company)
	if err != nil {
		return nil, err
	}
	out := &adapter.Surroundings{Company: co.Name, Description: text.Truncate(co.Description, maxOwnText)}
	if err := wb.addGoals(tx, out); err != nil {
		return nil, err
	}
	if err := wb.addOrgChart(tx, a, out); err != nil {
		return nil, err
	}
	if err := wb.addIssues(tx, a, out); err != nil {
		return nil, err
	}
	return out, wb.addBudgets(tx, a, out)
}

// truncateList returns at most n of a list, and notes if that leaves some out.
func truncateList[T any](list []T, n int, out *adapter.Surroundings) []T {
	out.Truncated = out.Truncated || len(list) > n
	return list[:min(len(list), n)]
}

func (wb *Builder) addGoals(tx *kernel.Tx, out *adapter.Surroundings) error {
	goals, err := wb.store.Goals().List(tx, company.GoalQuery{})
	var all []adapter.Goal
	for _, status := range []company.GoalStatus{company.GoalActive, company.GoalPlanned} {
		for _, g := range goals {
			if g.Status == status {
				all = append(all, adapter.Goal{ID: g.ID, Title: text.Truncate(g.Title, maxLine), Status: string(status)})
			}
		}
	}
	out.Goals = truncateList(all, maxGoalsShown, out)
	return err
}

func (wb *Builder) addOrgChart(tx *kernel.Tx, self agent.Agent, out *adapter.Surroundings) error {
	managers, err := agent.Managers(tx, wb.store, self)
	org, page := append([]agent.Agent{self}, managers...), core.Page[core.AgentID]{Limit: maxOrgShown + 1}
	for _, q := range []agent.Query{{Page: page, ReportsTo: self.ID}, {Page: page}} {
		if err != nil || len(org) > maxOrgShown {
			break
		}
		var more []agent.Agent
		more, err = wb.store.Agents().List(tx, q)
		org = append(org, slices.DeleteFunc(more, func(a agent.Agent) bool {
			return slices.ContainsFunc(org, func(listed agent.Agent) bool { return listed.ID == a.ID })
		})...)
	}
	for _, a := range truncateList(org, maxOrgShown, out) {
		out.Org = append(out.Org, adapter.Colleague{
			ID: a.ID, Name: a.Name, Role: string(a.Role), Title: a.Title, Status: string(a.Status), ReportsTo: a.ReportsTo,
			Capabilities: text.Truncate(a.Capabilities, maxLine),
		})
	}
	out.Org[0].Capabilities = text.Truncate(self.Capabilities, maxOwnText)
	return err
}

func (wb *Builder) addIssues(tx *kernel.Tx, a agent.Agent, out *adapter.Surroundings) error {
	list := func(limit int, sort issue.Sort, statuses ...issue.Status) (tasks []adapter.Task, _ error) {
		issues, err := wb.store.Issues().List(tx, issue.Query{AssigneeID: a.ID, Statuses: statuses, Sort: sort, Brief: true, Limit: limit})
		for _, is := range issues {
			tasks = append(tasks, adapter.Task{Identifier: is.Identifier, Title: text.Truncate(is.Title, maxLine), Status: string(is.Status), Priority: is.Priority.String()})
		}
		return tasks, err
	}
	open, err := list(maxOpenShown+1, issue.ByPriority, issue.ActiveStatuses()...)
	out.Open = truncateList(open, maxOpenShown, out)
	if err == nil {
		out.Recent, err = list(maxRecentShown, issue.ByUpdate, issue.Done)
	}
	return err
}

func (wb *Builder) addBudgets(tx *kernel.Tx, a agent.Agent, out *adapter.Surroundings) error {
	accounts, err := wb.store.Accounts().GetMany(tx, []budget.AccountID{budget.AccountID(a.ID), budget.AccountID(tx.Company)})
	for _, account := range accounts {
		limit := account.MonthlyBudget()
		left := limit
		if tx.Now.Before(account.Month.AddDate(0, 1, 0)) {
			left = max(limit-account.Monthly.Spend, 0)
		}
		if limit > 0 {
			out.Budgets = append(out.Budgets, adapter.Budget{Scope: string(account.Scope), MonthlyCents: limit.Cents(), RemainingCents: left.Cents()})
		}
	}
	return err
}
