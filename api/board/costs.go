package board

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/paperclip/paperclip/budget"
	"github.com/paperclip/paperclip/core"
)

func (s *server) costRoutes() {
	s.addPage("costs", showCosts)
	s.addAction("costs/prices", setPrice)
	s.addPage("budgets", showBudgets)
	s.addAction("budgets", addLimit)
	s.addAction("budgets/edit", editLimit)
	s.addAction("budgets/remove", removeLimit)
}

// maxNamedShares is how many agents, projects or models get a bar of their own.
const maxNamedShares = 8

// costPeriod is the UTC days from From until before To.
type costPeriod struct {
	option
	From, To time.Time
	// Monthly gives its chart a column for each month rather than each day.
	Monthly bool
}

func costPeriods(now time.Time) []costPeriod {
	tomorrow := now.UTC().Truncate(24*time.Hour).AddDate(0, 0, 1)
	month := time.Date(now.UTC().Year(), now.UTC().Month(), 1, 0, 0, 0, 0, time.UTC)
	return []costPeriod{
		{option: option{"", "This month"}, From: month, To: month.AddDate(0, 1, 0)},
		{option: option{"30d", "30 days"}, From: tomorrow.AddDate(0, 0, -30), To: tomorrow},
		{option: option{"90d", "90 days"}, From: tomorrow.AddDate(0, 0, -90), To: tomorrow},
		{option: option{"year", "12 months"}, From: month.AddDate(0, -11, 0), To: month.AddDate(0, 1, 0), Monthly: true},
	}
}

// costMetric is what the charts show: money, or else tokens.
type costMetric struct{ Tokens bool }

func (m costMetric) valueOf(a budget.Amounts) int64 {
	if m.Tokens {
		return a.Total()
	}
	return int64(a.Spend)
}

func (m costMetric) format(n int64) string {
	if m.Tokens {
		return formatCompactCount(n)
	}
	return formatMoney(core.Money(n))
}

type costReport struct {
	costMetric
	Periods []costPeriod
	Period  costPeriod
	Sum     budget.Amounts
	// Account is the company's own.
	Account  budget.Account
	Unpriced []string
	// Prices are those that the company has set.
	Prices     list[budget.ModelPrice]
	Chart      costChart
	Breakdowns []breakdown
}

// FirstUnpriced is the model that the form for a price starts with, if any.
func (r costReport) FirstUnpriced() string { return cmp.Or(r.Unpriced...) }

// Used reports whether any usage was recorded in the period.
func (r costReport) Used() bool { return r.Sum != budget.Amounts{} }

// EstimatedShare is in percent.
func (r costReport) EstimatedShare() float64 {
	return percentOf(int64(r.Sum.Estimated), int64(r.Sum.Spend))
}

type breakdown struct {
	Title  string
	Shares []costShare
}

type costShare struct {
	link
	Text    string
	Percent float64
}

func showCosts(rc *requestContext) (page, error) {
	r := costReport{Periods: costPeriods(rc.Clock().Now())}
	r.Period = r.Periods[max(slices.IndexFunc(r.Periods, func(p costPeriod) bool { return p.Value == rc.formText("period") }), 0)]
	q, own := budget.Query{CompanyID: rc.company.ID, From: r.Period.From}, budget.AccountID(rc.company.ID)
	days, err := rc.Budgets.Totals(rc, q, budget.ByDay)
	if err != nil {
		return page{}, err
	}
	accounts, err := rc.Budgets.Accounts(rc, rc.company.ID, own)
	if err != nil {
		return page{}, err
	}
	for _, day := range days {
		r.Sum = r.Sum.Add(day.Amounts)
	}
	r.Account = accounts[own]
	r.Unpriced = r.Account.UnpricedModels[:min(len(r.Account.UnpricedModels), pageSize)]
	var prices []budget.ModelPrice
	for _, model := range slices.Sorted(maps.Keys(r.Account.Prices)) {
		prices = append(prices, budget.ModelPrice{Model: model, Price: r.Account.Prices[model]})
	}
	r.Prices = pageOf(rc, "prices", prices)
	r.Tokens = rc.formText("in") == "tokens" || rc.formText("in") == "" && r.Sum.Spend == 0 && r.Sum.Total() > 0 // as under a subscription
	r.Chart = newCostChart(r.Period, r.costMetric, days)
	for _, by := range []budget.Grouping{budget.ByAgent, budget.ByProject, budget.ByModel} {
		if err := r.breakDown(rc, q, by); err != nil {
			return page{}, err
		}
	}
	return page{Template: "costs", Title: "Costs", Section: "costs", Data: r}, nil
}

func (r *costReport) breakDown(rc *requestContext, q budget.Query, by budget.Grouping) error {
	totals, err := rc.Budgets.Totals(rc, q, by)
	if err != nil {
		return err
	}
	if by == budget.ByModel {
		totals = mergeModels(totals)
	}
	slices.SortStableFunc(totals, func(a, b budget.Total) int { return cmp.Compare(r.valueOf(b.Amounts), r.valueOf(a.Amounts)) })
	b, others := breakdown{Title: "By " + string(by)}, r.valueOf(r.Sum)
	add := func(l link, n int64) {
		b.Shares = append(b.Shares, costShare{link: l, Text: r.format(n), Percent: percentOf(n, r.valueOf(r.Sum))})
	}
	for _, t := range totals[:min(len(totals), maxNamedShares)] {
		l, err := rc.shareLabel(t, by)
		if err != nil {
			return err
		}
		add(l, r.valueOf(t.Amounts))
		others -= r.valueOf(t.Amounts)
	}
	if len(totals) > maxNamedShares {
		add(link{Label: "All others"}, others)
	}
	r.Breakdowns = append(r.Breakdowns, b)
	return nil
}

// mergeModels sums the rows of a model, which has one for each way in which it is billed.
func mergeModels(totals []budget.Total) (merged []budget.Total) {
	at := map[string]int{}
	for _, t := range totals {
		if i, seen := at[t.Model]; seen {
			merged[i].Amounts = merged[i].Add(t.Amounts)
		} else {
			at[t.Model], merged = len(merged), append(merged, t)
		}
	}
	return merged
}

// shareLabel names what a report's row is for.
func (rc *requestContext) shareLabel(t budget.Total, by budget.Grouping) (link, error) {
	switch {
	case by == budget.ByModel:
		return link{Label: t.Model}, nil
	case by == budget.ByAgent:
		a, err := rc.agent(t.AgentID)
		return linkOr("A former agent", a.Name, "agents/"+a.ID.String()), err
	case t.ProjectID.IsZero():
		return link{Label: "No project"}, nil
	}
	p, err := rc.project(t.ProjectID)
	return linkOr("A former project", p.Name, "projects/"+p.ID.String()), err
}

// linkOr returns a link to a record, or plain fallback text if the record was deleted and has no name.
func linkOr(gone, name, to string) link {
	if name == "" {
		return link{Label: gone}
	}
	return link{name, to}
}

// setPrice prices a model. Cached tokens that are given no price cost what other input does.
func setPrice(rc *requestContext) (actionResult, error) {
	var p budget.ModelPrice
	if err := rc.bindForm(&p); err != nil {
		return actionResult{}, err
	}
	for _, name := range []string{"inputCentsPerMillion", "outputCentsPerMillion"} {
		if rc.formText(name) == "" {
			return actionResult{}, core.Invalid(name, "is required; it may be 0")
		}
	}
	if rc.formText("cachedInputCentsPerMillion") == "" {
		p.CacheRead = p.Input
	}
	if rc.formText("cacheWriteCentsPerMillion") == "" {
		p.CacheWrite = p.Input
	}
	return savedResultOf(rc.Budgets.SetPrice(rc, rc.company.ID, p))
}
