package sqlstore

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/paperclip/paperclip/budget"
	"github.com/paperclip/paperclip/core"
)

// costSum is a rollup: the sum of the ledger entries of one day or month that agree in a facet's columns. It
// is incremented in the transaction that writes an entry. Entries are immutable.
type costSum struct {
	CompanyID core.CompanyID
	// Facet is the facet's name and the period's.
	Facet string
	// OccurredAt is the start of the period, and ID is derived from the facet's columns.
	OccurredAt time.Time
	ID         budget.CostID
	AgentID    core.AgentID
	ProjectID  core.ProjectID
	GoalID     core.GoalID
	budget.Source
	Biller, BillingCode string
	budget.Amounts
}

const (
	amountColumns = "input,cache_read,cache_write,output,spend,estimated,unpriced"
	modelColumns  = "provider,biller,billing,model"
)

// facet is a set of columns by which the ledger is pre-aggregated. A facet of all columns would have nearly as
// many rows as the ledger.
type facet struct {
	name, columns string
	groupKey      func(budget.Cost) costSum
	// periods go from long to short.
	periods []period
}

var facets = []facet{
	{"all", "", func(budget.Cost) costSum { return costSum{} }, []period{day}},
	{"who", "agent_id," + modelColumns, func(c budget.Cost) costSum {
		return costSum{AgentID: c.AgentID, Source: c.Source, Biller: c.Biller}
	}, []period{month, day}},
	{"what", "project_id,goal_id,billing_code", func(c budget.Cost) costSum {
		return costSum{ProjectID: c.ProjectID, GoalID: c.GoalID, BillingCode: c.BillingCode}
	}, []period{month, day}},
}

type period string

const (
	day   period = "day"
	month period = "month"
)

// bounds returns the start of the UTC period that contains t, and the start of the next.
func (p period) bounds(t time.Time) (start, next time.Time) {
	y, m, d := t.UTC().Date()
	if p == month {
		return time.Date(y, m, 1, 0, 0, 0, 0, time.UTC), time.Date(y, m+1, 1, 0, 0, 0, 0, time.UTC)
	}
	return time.Date(y, m, d, 0, 0, 0, 0, time.UTC), time.Date(y, m, d+1, 0, 0, 0, 0, time.UTC)
}

// The times that mean "unbounded". The engine accepts no time outside them.
var (
	minTime = time.Date(1970, 1, 1, 0, 0, 0, 0, time.UTC)
	maxTime = time.Date(9000, 1, 1, 0, 0, 0, 0, time.UTC)
)

// registerRollups makes each write of a ledger entry increment its rollups.
func (s *Store) registerRollups(ledger *tableInfo) {
	sums := newTableInfo(s.bun.Table(reflect.TypeFor[costSum]()), "cost_sums", "sum")
	s.all = append(s.all, sums)
	var additions []string
	for column := range strings.SplitSeq(amountColumns, ",") {
		additions = append(additions, fmt.Sprintf("%[1]s=%[2]s.%[1]s+excluded.%[1]s", column, sums.name))
	}
	sums.put = sums.insertion(" ON CONFLICT (company_id, facet, occurred_at, id) DO UPDATE SET " + strings.Join(additions, ","))
	ledger.derive = func(out *sender, lines []core.Row) { out.put(sums, aggregateCosts(lines)) }
}

// Key implements [core.Row].
func (c costSum) Key() ([16]byte, core.CompanyID) { return c.ID, c.CompanyID }

func aggregateCosts(lines []core.Row) (sums []change) {
	index := map[costSum]int{}
	for _, line := range lines {
		c := *line.(*budget.Cost)
		for _, f := range facets {
			for _, p := range f.periods {
				key := f.groupKey(c)
				key.CompanyID, key.Facet = c.CompanyID, f.name+" "+string(p)
				key.OccurredAt, _ = p.bounds(cmp.Or(c.OccurredAt, minTime))
				i, seen := index[key]
				if !seen {
					i, index[key] = len(sums), len(sums)
					key.ID = core.DeriveID[budget.CostID](key.AgentID, key.ProjectID.String(), key.GoalID.String(),
						key.BillingCode, key.Provider, key.Biller, string(key.Billing), key.Model)
					sums = append(sums, change{after: new(key)})
				}
				sum := sums[i].after.(*costSum)
				sum.Amounts = sum.Add(c.Amounts)
			}
		}
	}
	return sums
}

func filterCosts(f *filter, q budget.Query) {
	f.company = q.CompanyID
	f.joins = addIfSet(f, "issue_id IN ("+descendants+" UNION ALL SELECT id FROM "+prefix+"issues WHERE id = ?0)", q.Tree)
	f.hasIndexPredicate = f.joins
	addIndexPredicate(f, "run_id = ?", q.RunID)
	f.unordered = f.hasIndexPredicate
	addFallbackIndexPredicate(f, "agent_id = ?", q.AgentID)
	addFallbackIndexPredicate(f, "project_id = ?", q.ProjectID)
	addIfSet(f, "occurred_at >= ?", q.From)
	addIfSet(f, "occurred_at <= ?", q.To)
	f.setOrder(true, "occurred_at", "id")
}

// SumCosts implements [budget.Store]. Its single statement reads whole months and days from the rollups, if a
// facet has the required columns, and the remainder from the ledger.
func (s *Store) SumCosts(ctx context.Context, q budget.Query, by budget.Grouping) ([]budget.Total, error) {
	keys := map[budget.Grouping]string{
		budget.ByAgent: "agent_id", budget.ByProject: "project_id", budget.ByGoal: "goal_id", budget.ByIssue: "issue_id",
		budget.ByBillingCode: "billing_code", budget.ByModel: modelColumns, budget.ByAgentModel: "agent_id," + modelColumns,
	}[by]
	c := costQuery{s: s, scope: s.scope(ctx), q: q, columns: "occurred_at," + amountColumns}
	selected, groupBy := "", ""
	if keys != "" {
		c.columns += "," + keys
		selected, groupBy = keys+",", fmt.Sprintf("GROUP BY %[1]s ORDER BY SUM(spend) DESC, %[1]s", keys)
	}
	var periods []period
	c.facet, periods = findFacet(q, keys)
	if by == budget.ByDay {
		selected, groupBy, periods = s.db.Day+" AS day,", "GROUP BY 1 ORDER BY 1 DESC", periods[max(len(periods)-1, 0):]
	}
	for column := range strings.SplitSeq(amountColumns, ",") {
		selected += fmt.Sprintf("CAST(COALESCE(SUM(%[1]s), 0) AS BIGINT) AS %[1]s,", column)
	}
	end := maxTime
	if !q.To.IsZero() {
		end = q.To.Truncate(time.Microsecond).Add(time.Microsecond)
	}
	c.q.From, c.q.To = time.Time{}, time.Time{} // SQLite would take these rather than a part's narrower bounds
	parts := c.buildSubqueries(cmp.Or(q.From, minTime), end, periods)
	if len(parts) == 0 { // From is after To
		parts = c.buildSubqueries(maxTime, maxTime.Add(time.Hour), nil)
	}
	totals, err := queryFlushed[budget.Total](ctx, s, fmt.Sprintf("SELECT %s FROM (%s) parts %s LIMIT %d",
		strings.TrimSuffix(selected, ","), strings.Join(parts, " UNION ALL "), groupBy, core.MaxPage))
	if by == budget.ByDay {
		slices.Reverse(totals)
	}
	return totals, err
}

// findFacet returns the first facet with every column that a report filters and groups by, or nil periods.
func findFacet(q budget.Query, keys string) (name string, periods []period) {
	needed := strings.FieldsFunc(keys, func(r rune) bool { return r == ',' })
	if !q.AgentID.IsZero() {
		needed = append(needed, "agent_id")
	}
	if !q.ProjectID.IsZero() {
		needed = append(needed, "project_id")
	}
	for _, f := range facets {
		lacks := func(column string) bool { return !slices.Contains(strings.Split(f.columns, ","), column) }
		if q.RunID.IsZero() && q.Tree.IsZero() && !slices.ContainsFunc(needed, lacks) {
			return f.name, f.periods
		}
	}
	return "", nil
}

// costQuery holds the parameters of a report while its subqueries are built.
type costQuery struct {
	s              *Store
	scope          scope
	q              budget.Query
	facet, columns string
}

// buildSubqueries returns statements that together select the costs in the interval [from, end), in as few
// rows as periods allow.
func (c costQuery) buildSubqueries(from, end time.Time, periods []period) []string {
	if !from.Before(end) {
		return nil
	}
	f, table := c.s.newFilter(c.scope), "costs"
	var edges []string
	if len(periods) == 0 {
		filterCosts(f, c.q)
	} else {
		p := periods[0]
		_, first := p.bounds(from.Add(-time.Nanosecond))
		last, _ := p.bounds(end)
		if !first.Before(last) {
			return c.buildSubqueries(from, end, periods[1:])
		}
		edges = slices.Concat(c.buildSubqueries(from, first, periods[1:]), c.buildSubqueries(last, end, periods[1:]))
		f.company, table, from, end = c.q.CompanyID, "cost_sums", first, last
		f.and("facet = ?", c.facet+" "+string(p))
		addIfSet(f, "agent_id = ?", c.q.AgentID)
		addIfSet(f, "project_id = ?", c.q.ProjectID)
	}
	f.and("occurred_at >= ? AND occurred_at < ?", from, end)
	return append(edges, "SELECT "+c.columns+" FROM "+prefix+table+" t WHERE "+f.where())
}
