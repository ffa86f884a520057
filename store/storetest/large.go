package storetest

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/paperclip/paperclip/budget"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/issue"
	"github.com/paperclip/paperclip/store"
)

// randomSource picks among values from a fixed seed.
type randomSource struct{ *rand.Rand }

func newRandomSource() randomSource { return randomSource{rand.New(rand.NewPCG(1, 2))} }

// pickSkewed picks the earlier of some values more often.
func pickSkewed[T any](d randomSource, values ...T) T {
	return values[min(int(d.ExpFloat64()*0.9), len(values)-1)]
}

// pickOrZero picks any of some values, or more often the zero value.
func pickOrZero[T any](d randomSource, values ...T) (v T) {
	if d.IntN(4) == 0 {
		v = values[d.IntN(len(values))]
	}
	return v
}

func newIDs[K core.Key](n int) (ids []K) {
	for range n {
		ids = append(ids, core.NewID[K]())
	}
	return ids
}

// testLongLists compares random queries with a filter in Go, on enough issues for a store
// to answer them in different ways.
func testLongLists(t *testing.T, s store.Store) {
	c, d := newCompany(), newRandomSource()
	agents, projects, goals, labels := newIDs[core.AgentID](5), newIDs[core.ProjectID](4), newIDs[core.GoalID](4), newIDs[issue.LabelID](5)
	statuses, words := []issue.Status{issue.Done, issue.Todo, issue.Cancelled, issue.Blocked}, []string{"ant", "bee", "cow", "dog", "elk"}
	users := []core.UserID{"ann", "bo", "cy", "di"}
	rows := make([]issue.Issue, 700)
	for i := range rows {
		rows[i] = issue.Issue{
			Identifier: fmt.Sprint("X-", i), Title: pickSkewed(d, words...) + " " + pickSkewed(d, words...), Status: pickSkewed(d, statuses...),
			Priority: issue.Priority(1 + d.IntN(4)), AssigneeID: pickSkewed(d, agents...), CreatedByUserID: pickSkewed(d, users...), AssigneeUserID: pickOrZero(d, users...),
			ProjectID: pickSkewed(d, projects...), GoalID: pickSkewed(d, goals...), Labels: []issue.LabelID{pickSkewed(d, labels...)}, HiddenAt: pickOrZero(d, time.Time{}, timeAt(1)),
		}
		rows[i].UpdatedAt = timeAt(d.IntN(300))
	}
	seedRows(t, s, s.Issues(), c, rows)
	for range 150 {
		q := issue.Query{
			CompanyID: c, Search: pickOrZero(d, words...) + " " + pickOrZero(d, words...), AssigneeID: pickOrZero(d, agents...),
			ProjectID: pickOrZero(d, projects...), GoalID: pickOrZero(d, goals...), LabelID: pickOrZero(d, labels...), TouchedBy: pickOrZero(d, users...),
			Statuses: pickOrZero(d, statuses[:1], statuses[1:2], statuses[1:3], statuses[3:]), UpdatedSince: pickOrZero(d, timeAt(20), timeAt(280)),
			Sort: []issue.Sort{issue.ByPriority, issue.ByUpdate, issue.ByID}[d.IntN(3)], Reverse: d.IntN(2) == 0, Offset: pickOrZero(d, 3, 70),
		}
		want := slices.DeleteFunc(slices.Clone(rows), func(is issue.Issue) bool { return !matchesQuery(q, is) })
		slices.SortFunc(want, func(a, b issue.Issue) int { return compareIssues(q, a, b) })
		q.Limit = 1 + d.IntN(40)
		if len(want) > 0 && d.IntN(3) == 0 {
			i := d.IntN(len(want))
			q.After, want = want[i].ID, want[i+1:]
		}
		got, err := s.Issues().List(t.Context(), q)
		requireNoError(t, err)
		assertEqual(t, fmt.Sprintf("%+v", q), findIndexes(rows, got), findIndexes(rows, want[min(q.Offset, len(want)):min(q.Offset+q.Limit, len(want))]))
	}
}

// isZeroOrOneOf reports whether a query's field is zero or is one of some values.
func isZeroOrOneOf[T comparable](asked T, values ...T) bool {
	var zero T
	return asked == zero || slices.Contains(values, asked)
}

func matchesQuery(q issue.Query, is issue.Issue) bool {
	lacks := func(word string) bool { return !strings.Contains(is.Title, word) }
	return is.HiddenAt.IsZero() && !slices.ContainsFunc(strings.Fields(q.Search), lacks) && !is.UpdatedAt.Before(q.UpdatedSince) &&
		isZeroOrOneOf(q.AssigneeID, is.AssigneeID) && isZeroOrOneOf(q.ProjectID, is.ProjectID) && isZeroOrOneOf(q.GoalID, is.GoalID) && isZeroOrOneOf(q.LabelID, is.Labels...) &&
		isZeroOrOneOf(q.TouchedBy, is.CreatedByUserID, is.AssigneeUserID) && (q.Statuses == nil || slices.Contains(q.Statuses, is.Status))
}

func compareIssues(q issue.Query, a, b issue.Issue) int {
	if q.Reverse {
		a, b = b, a
	}
	oldest := slices.Compare(a.ID[:], b.ID[:])
	latest := cmp.Or(b.UpdatedAt.Compare(a.UpdatedAt), -oldest)
	return map[issue.Sort]int{issue.ByID: oldest, issue.ByUpdate: latest, issue.ByPriority: cmp.Or(int(b.Priority-a.Priority), latest)}[q.Sort]
}

// testCostSums checks that a report equals the sums of its lines, for ranges that start and end
// on and beside the edges of days and months.
func testCostSums(t *testing.T, s store.Store) {
	c, d := newCompany(), newRandomSource()
	agents, projects, goals, issues := newIDs[core.AgentID](3), newIDs[core.ProjectID](2), newIDs[core.GoalID](2), newIDs[core.IssueID](2)
	moment := func() time.Time {
		return time.Date(2031, time.Month(11+d.IntN(5)), []int{0, 1, 2, 15}[d.IntN(4)], 0, 0, 0, 0, time.UTC).
			Add([]time.Duration{0, time.Millisecond, -time.Millisecond, 7 * time.Hour}[d.IntN(4)])
	}
	var lines []budget.Cost
	book := func(ctx context.Context) budget.Cost {
		line := budget.Cost{
			Record: newRecord[budget.CostID](c), OccurredAt: moment(), Biller: pickOrZero(d, "b"),
			AgentID: pickSkewed(d, agents...), ProjectID: pickOrZero(d, projects...), GoalID: pickOrZero(d, goals...),
			IssueID: pickOrZero(d, issues...), BillingCode: pickOrZero(d, "x", specialCharacters),
			Provider: pickOrZero(d, "p"), Model: pickSkewed(d, "m", "n"), Billing: pickOrZero(d, core.BillingUnknown),
			Input: d.Int64N(99), CacheRead: d.Int64N(99), CacheWrite: d.Int64N(99), Output: d.Int64N(99),
			Spend: core.Money(d.Int64N(999) - 99), Estimated: core.Money(d.Int64N(99)), Unpriced: d.Int64N(99),
		}
		s.Costs().Put(ctx, line)
		return line
	}
	for range 10 {
		mustCommit(t, s, c, func(ctx context.Context) {
			for range 30 {
				lines = append(lines, book(ctx))
			}
			assertErrorIs(t, "the undone line", s.Update(ctx, c, func(ctx context.Context) error {
				book(ctx)
				_, err := s.SumCosts(ctx, budget.Query{CompanyID: c}, budget.Overall) // which sends all the lines so far
				return cmp.Or(err, errRejected)
			}), errRejected)
		})
	}
	seedRows(t, s, s.Costs(), newCompany(), []budget.Cost{{Subject: lines[0].Subject, Amounts: lines[0].Amounts, OccurredAt: moment()}})
	for range 25 {
		q := budget.Query{CompanyID: c, AgentID: pickOrZero(d, agents...), ProjectID: pickOrZero(d, projects...), From: moment(), To: moment()}
		if q.To.Before(q.From) && d.IntN(4) > 0 {
			q.From, q.To = pickSkewed(d, q.To, time.Time{}), pickSkewed(d, q.From, time.Time{})
		}
		for _, by := range []budget.Grouping{
			budget.Overall, budget.ByDay, budget.ByAgent, budget.ByProject, budget.ByGoal, budget.ByIssue, budget.ByBillingCode, budget.ByModel, budget.ByAgentModel,
		} {
			totals, err := s.SumCosts(t.Context(), q, by)
			requireNoError(t, err)
			got := map[budget.Total]budget.Amounts{}
			for _, total := range totals {
				sum := total.Amounts
				total.Amounts = budget.Amounts{}
				got[total] = sum
			}
			what := fmt.Sprintf("%+v by %s", q, by)
			assertEqual(t, what, got, sumCosts(lines, q, by))
			assertEqual(t, what+" is in order", slices.IsSortedFunc(totals, func(a, b budget.Total) int { return cmp.Or(a.Day.Compare(b.Day), cmp.Compare(b.Spend, a.Spend)) }), true)
		}
	}
}

// sumCosts returns a report's amounts, by the rest of their rows.
func sumCosts(lines []budget.Cost, q budget.Query, by budget.Grouping) map[budget.Total]budget.Amounts {
	sums := map[budget.Total]budget.Amounts{}
	if by == budget.Overall {
		sums[budget.Total{}] = budget.Amounts{}
	}
	for _, l := range lines {
		if l.OccurredAt.Before(q.From) || !q.To.IsZero() && l.OccurredAt.After(q.To) || !isZeroOrOneOf(q.AgentID, l.AgentID) || !isZeroOrOneOf(q.ProjectID, l.ProjectID) {
			continue
		}
		key := map[budget.Grouping]budget.Total{
			budget.ByDay:         {Day: l.OccurredAt.Truncate(24 * time.Hour)},
			budget.ByAgent:       {Subject: budget.Subject{AgentID: l.AgentID}},
			budget.ByProject:     {Subject: budget.Subject{ProjectID: l.ProjectID}},
			budget.ByGoal:        {Subject: budget.Subject{GoalID: l.GoalID}},
			budget.ByIssue:       {Subject: budget.Subject{IssueID: l.IssueID}},
			budget.ByBillingCode: {Subject: budget.Subject{BillingCode: l.BillingCode}},
			budget.ByModel:       {Source: l.Source, Biller: l.Biller},
			budget.ByAgentModel:  {Subject: budget.Subject{AgentID: l.AgentID}, Source: l.Source, Biller: l.Biller},
		}[by]
		sums[key] = sums[key].Add(l.Amounts)
	}
	return sums
}
