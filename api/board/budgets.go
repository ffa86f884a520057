package board

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/paperclip/paperclip/budget"
	"github.com/paperclip/paperclip/core"
)

// limitView is a policy that limits something. The template "limit-row" shows it.
type limitView struct{ budget.PolicyUsage }

// limitViews leaves out the policies that have no amount.
func limitViews(policies []budget.PolicyUsage) (all []limitView) {
	for _, p := range policies {
		if p.Amount > 0 {
			all = append(all, limitView{p})
		}
	}
	return all
}

// Target is the value of the field that names its scope.
func (l limitView) Target() string { return scopeValue(l.Scope, l.ScopeID.String()) }

// Field shows its amount.
func (l limitView) Field() field {
	if l.Metric == budget.Tokens {
		return newField("number", "limit", "Limit (tokens)", l.Amount)
	}
	return newField("number", "limit", "Limit ($)", core.Money(l.Amount)*core.Cent)
}

func scopeValue(scope budget.ScopeType, id string) string { return string(scope) + ":" + id }

// budgetEditor is one scope's spend and limits. The template "budget-editor" shows it.
type budgetEditor struct {
	Account budget.Account
	Limits  []limitView
	New     newLimit
}

// newLimit is the form that adds a limit, for the scope Target or else for one of Targets.
type newLimit struct {
	Target  string
	Targets []option
	Window  budget.Window
}

// AmountField takes dollars or tokens.
func (newLimit) AmountField() field { return newField("number", "limit", "Limit", core.Money(0)) }

func (rc *requestContext) budgetOf(scope budget.ScopeType, id budget.AccountID) (budgetEditor, error) {
	accounts, err := rc.Budgets.Accounts(rc, rc.company.ID, id)
	e := budgetEditor{Account: accounts[id], Limits: limitViews(accounts[id].Standings("")), New: newLimit{Target: scopeValue(scope, id.String()), Window: budget.Month}}
	if scope == budget.ProjectScope {
		e.New.Window = budget.Lifetime
	}
	return e, err
}

func showBudgets(rc *requestContext) (page, error) {
	var data struct {
		Limits    list[limitView]
		Incidents list[budget.Incident]
		New       newLimit
	}
	o, err := rc.Budgets.Overview(rc, rc.company.ID)
	if err != nil {
		return page{}, err
	}
	all, order := limitViews(o.Policies), []budget.ScopeType{budget.CompanyScope, budget.ProjectScope, budget.AgentScope}
	rank := func(l limitView) int {
		if l.Level == budget.HardStop {
			return -1
		}
		return slices.Index(order, l.Scope)
	}
	slices.SortStableFunc(all, func(a, b limitView) int { return cmp.Or(rank(a)-rank(b), strings.Compare(a.ScopeName, b.ScopeName)) })
	data.Limits = pageOf(rc, "from", all)
	data.Incidents, err = readPage(rc, "incidents", cardPageSize, func(p core.Page[budget.IncidentID]) ([]budget.Incident, error) {
		return rc.Budgets.Incidents(rc, budget.IncidentQuery{Page: p, CompanyID: rc.company.ID})
	})
	if err != nil {
		return page{}, err
	}
	agents, err := rc.agentOptions("")
	if err != nil {
		return page{}, err
	}
	projects, err := rc.projectOptions("")
	if err != nil {
		return page{}, err
	}
	data.New = newLimit{Window: budget.Month, Targets: []option{{scopeValue(budget.CompanyScope, rc.company.ID.String()), "The whole company"}}}
	for _, o := range projects {
		data.New.Targets = append(data.New.Targets, option{scopeValue(budget.ProjectScope, o.Value), "Project: " + o.Label})
	}
	for _, o := range agents {
		data.New.Targets = append(data.New.Targets, option{scopeValue(budget.AgentScope, o.Value), "Agent: " + o.Label})
	}
	return page{Template: "budgets", Title: "Budgets", Section: "costs", Data: data}, nil
}

// pageOf returns one page of rows that are all in memory. The query parameter holds the offset.
func pageOf[T any](rc *requestContext, param string, all []T) list[T] {
	from, _ := strconv.Atoi(rc.formText(param)) // a malformed one means the first page
	from = min(max(from, 0), len(all))
	l := list[T]{Rows: all[from:], Param: param}
	if len(l.Rows) > pageSize {
		l.Rows, l.Next = l.Rows[:pageSize], strconv.Itoa(from+pageSize)
	}
	return l
}

// setLimit stores the policy that the form names, after change has modified it. change receives it
// with its current amount.
func (rc *requestContext) setLimit(notice string, change func(*budget.PolicyDraft) error) (actionResult, error) {
	scope, id, _ := strings.Cut(rc.formText("scope"), ":")
	d := budget.PolicyDraft{
		CompanyID: rc.company.ID, Scope: budget.ScopeType(scope), Active: new(true),
		Metric: cmp.Or(budget.Metric(rc.formText("metric")), budget.Cents), Window: cmp.Or(budget.Window(rc.formText("windowKind")), budget.Month),
	}
	var err error
	if d.ScopeID, err = core.ParseID[budget.AccountID](id); err != nil {
		return actionResult{}, core.Invalid("scope", "must be the company, an agent or a project")
	}
	return actionResult{Notice: notice}, rc.InTx(rc, rc.company.ID, func(tx context.Context) error {
		accounts, err := rc.Budgets.Accounts(tx, rc.company.ID, d.ScopeID)
		if err != nil {
			return err
		}
		for _, p := range accounts[d.ScopeID].Policies {
			if p.Metric == d.Metric && p.Window == d.Window {
				d.Amount = p.Amount
			}
		}
		if err := change(&d); err != nil {
			return err
		}
		_, err = rc.Budgets.SetPolicy(tx, d)
		return err
	})
}

// limitAmount returns the form's limit in a metric's unit. It rejects zero, which the engine reads
// as no limit, and rounds a fraction of a cent up.
func (rc *requestContext) limitAmount(metric budget.Metric) (n int64, err error) {
	if metric == budget.Tokens {
		n, err = formValue[int64](rc, "limit")
	} else {
		var m core.Money
		m, err = formValue[core.Money](rc, "limit")
		n = int64((m + core.Cent - 1) / core.Cent)
	}
	if err == nil && n <= 0 {
		err = core.Invalid("limit", "must be above zero")
	}
	return n, err
}

func addLimit(rc *requestContext) (actionResult, error) {
	return rc.setLimit("Limit added", func(d *budget.PolicyDraft) (err error) {
		if d.Amount > 0 {
			return core.Errorf(core.ErrConflict, "there is such a limit already, of %s; edit that one", formatAmount(d.Metric, d.Amount))
		}
		if err = rc.bindForm(d); err == nil {
			d.Amount, err = rc.limitAmount(d.Metric)
		}
		return err
	})
}

func editLimit(rc *requestContext) (actionResult, error) {
	return rc.setLimit("Saved", func(d *budget.PolicyDraft) (err error) {
		if err = rc.bindEdits(d); err == nil && (rc.isEdited("limit") || d.Amount == 0) {
			d.Amount, err = rc.limitAmount(d.Metric)
		}
		return err
	})
}

func removeLimit(rc *requestContext) (actionResult, error) {
	return rc.setLimit("Limit removed", func(d *budget.PolicyDraft) error {
		d.Amount = 0
		return nil
	})
}
