package budget_test

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"pgregory.net/rapid"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/budget"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/sliceutil"
	pt "github.com/paperclip/paperclip/papercliptest"
)

// A job has at most maxCalls model calls, of at most maxCall cents.
const maxCalls, maxCall = 4, 30

type usage struct{ Cents, Tokens int64 }

func usageOf(a budget.Amounts) usage { return usage{a.Spend.Cents(), a.Total()} }

func (u usage) add(v usage) usage { return usage{u.Cents + v.Cents, u.Tokens + v.Tokens} }

func (u usage) amountOf(m budget.Metric) int64 {
	if m == budget.Tokens {
		return u.Tokens
	}
	return u.Cents
}

type modelCall struct {
	Used usage
	// Slow calls come after a one-second sleep.
	Slow bool
}

// runPlan is the calls that an issue still needs, and how they are reported.
type runPlan struct {
	Style string
	Calls []modelCall
}

func drawPlan(t *rapid.T) runPlan {
	p := runPlan{Style: rapid.SampledFrom([]string{"metered", "reported", "both", "totals", "estimated"}).Draw(t, "style")}
	for range rapid.IntRange(1, maxCalls).Draw(t, "calls") {
		u := usage{maxCall - rapid.Int64Range(0, maxCall-1).Draw(t, "cents off"), 1000 * rapid.Int64Range(0, maxCall).Draw(t, "thousands of tokens")}
		if p.Style == "estimated" {
			u.Tokens = 1000 * u.Cents
		}
		p.Calls = append(p.Calls, modelCall{u, rapid.Bool().Draw(t, "slow")})
	}
	return p
}

// reportUsage reports a call of a run that has now used sum.
func (p runPlan) reportUsage(t *pt.Turn, u, sum usage) error {
	metered := adapter.Usage{Provider: scriptedSource.Provider, Model: scriptedSource.Model}
	if p.Style == "totals" {
		u, metered.Span = sum, adapter.RunTotal
	}
	cost := core.Money(u.Cents) * cent
	metered.Tokens.Input = u.Tokens
	if p.Style != "estimated" {
		metered.Cost = &cost
	}
	if p.Style != "reported" {
		t.Report.Usage(metered)
	}
	if p.Style != "reported" && p.Style != "both" {
		return nil
	}
	_, err := t.Engine.Budgets.Report(t, budget.Draft{CompanyID: t.CompanyID, Source: scriptedSource, Tokens: metered.Tokens, Cost: cost})
	return err
}

type policy struct {
	scope  budget.ScopeType
	id     budget.AccountID
	metric budget.Metric
	window budget.Window
}

// period is a scope in one month, or for month 0 in all.
type period struct {
	id    budget.AccountID
	month int
}

func scopesOf(c core.CompanyID, a core.AgentID, p core.ProjectID) []budget.AccountID {
	return slices.DeleteFunc([]budget.AccountID{budget.AccountID(c), budget.AccountID(a), budget.AccountID(p)}, budget.AccountID.IsZero)
}

// referenceModel is the agents' own count of what they use. It reads nothing from the engine's ledger.
type referenceModel struct {
	clock *pt.Clock

	mu     sync.Mutex
	plans  map[string]runPlan // by title
	limits map[policy]int64
	order  []policy
	// made counts a call as it is made, and told once its report has returned.
	made, told map[period]usage
	live       map[budget.AccountID]int
	// These cover the time since the last audit: the most runs that were live at once,
	// and the latest call of each run.
	peak   map[budget.AccountID]int
	latest map[budget.AccountID]map[core.RunID]usage
	faults []error
}

func newReferenceModel(clock *pt.Clock) *referenceModel {
	return &referenceModel{
		clock: clock, plans: map[string]runPlan{}, limits: map[policy]int64{}, made: map[period]usage{}, told: map[period]usage{},
		live: map[budget.AccountID]int{}, peak: map[budget.AccountID]int{}, latest: map[budget.AccountID]map[core.RunID]usage{},
	}
}

func (oracle *referenceModel) withLock(f func()) {
	oracle.mu.Lock()
	defer oracle.mu.Unlock()
	f()
}

func (oracle *referenceModel) getPeriod(id budget.AccountID, w budget.Window) period {
	if w == budget.Lifetime {
		return period{id: id}
	}
	now := oracle.clock.Now()
	return period{id, now.Year()*12 + int(now.Month())}
}

func (oracle *referenceModel) addUsage(to map[period]usage, scopes []budget.AccountID, u usage) {
	for _, id := range scopes {
		for _, w := range []budget.Window{budget.Lifetime, budget.Month} {
			to[oracle.getPeriod(id, w)] = to[oracle.getPeriod(id, w)].add(u)
		}
	}
}

func (oracle *referenceModel) setPlan(title string, p runPlan) {
	oracle.withLock(func() { oracle.plans[title] = p })
}

func (oracle *referenceModel) setLimit(p policy, amount int64) {
	oracle.withLock(func() { oracle.limits[p], oracle.order = amount, sliceutil.Distinct(append(oracle.order, p)) })
}

func (oracle *referenceModel) policies() []policy { return slices.Clone(oracle.order) }

func (oracle *referenceModel) getUsed(p policy) (n int64) {
	oracle.withLock(func() { n = oracle.made[oracle.getPeriod(p.id, p.window)].amountOf(p.metric) })
	return n
}

// totals returns what each scope has used in all and this month.
func (oracle *referenceModel) totals() map[budget.AccountID][2]usage {
	totals := map[budget.AccountID][2]usage{}
	oracle.withLock(func() {
		for p := range oracle.made {
			totals[p.id] = [2]usage{oracle.made[oracle.getPeriod(p.id, budget.Lifetime)], oracle.made[oracle.getPeriod(p.id, budget.Month)]}
		}
	})
	return totals
}

// isExhausted reports whether enough usage has been reported to know that a scope is exhausted.
func (oracle *referenceModel) isExhausted(scopes []budget.AccountID) (yes bool) {
	oracle.withLock(func() {
		for p, limit := range oracle.limits {
			yes = yes || limit > 0 && slices.Contains(scopes, p.id) && oracle.told[oracle.getPeriod(p.id, p.window)].amountOf(p.metric) >= limit
		}
	})
	return yes
}

// runPlan is the script of every agent. It takes up its issue's plan where that was left.
func (oracle *referenceModel) runPlan(t *pt.Turn) error {
	title, scopes := t.Wake.Issue.Title, scopesOf(t.CompanyID, t.Agent.ID, t.Wake.Issue.ProjectID)
	count := func(n int) {
		for _, id := range scopes {
			oracle.live[id] += n
			oracle.peak[id] = max(oracle.peak[id], oracle.live[id])
		}
	}
	var p runPlan
	oracle.withLock(func() { p = oracle.plans[title]; count(1) })
	defer oracle.withLock(func() { count(-1) })
	goesOn := func(when string) bool {
		if oracle.isExhausted(scopes) && t.Err() == nil {
			oracle.withLock(func() {
				oracle.faults = append(oracle.faults, fmt.Errorf("%s %s in a scope that is used up", title, when))
			})
		}
		return t.Err() == nil
	}
	var sum usage
	for ok := goesOn("starts"); ok && len(p.Calls) > 0; ok = goesOn("goes on") {
		c := p.Calls[0]
		if c.Slow && (pt.Sleep(time.Second)(t) != nil || !goesOn("wakes")) {
			break
		}
		p.Calls, sum = p.Calls[1:], sum.add(c.Used)
		oracle.withLock(func() {
			oracle.plans[title] = p
			oracle.addUsage(oracle.made, scopes, c.Used)
			for _, id := range scopes {
				if oracle.latest[id] == nil {
					oracle.latest[id] = map[core.RunID]usage{}
				}
				oracle.latest[id][t.RunID] = c.Used
			}
		})
		err := p.reportUsage(t, c.Used, sum)
		oracle.withLock(func() {
			oracle.addUsage(oracle.told, scopes, c.Used)
			oracle.faults = append(oracle.faults, err)
		})
	}
	if t.Err() != nil {
		return t.Err()
	}
	return pt.Finish("")(t)
}

// checkInvariants returns what has gone wrong, and checks the bound wherever something was used
// since the last audit.
func (oracle *referenceModel) checkInvariants() error {
	oracle.mu.Lock()
	defer oracle.mu.Unlock()
	for p, limit := range oracle.limits {
		var reports []int64
		for _, u := range oracle.latest[p.id] {
			reports = append(reports, u.amountOf(p.metric))
		}
		slices.Sort(reports)
		bound := limit
		for _, n := range reports[max(len(reports)-oracle.peak[p.id], 0):] {
			bound += n
		}
		if used := oracle.made[oracle.getPeriod(p.id, p.window)].amountOf(p.metric); limit > 0 && len(reports) > 0 && used >= bound {
			oracle.faults = append(oracle.faults, fmt.Errorf("%s used %d %s under a limit of %d, with %d live runs", p.scope, used, p.metric, limit, oracle.peak[p.id]))
		}
	}
	oracle.peak = maps.Clone(oracle.live)
	clear(oracle.latest)
	return errors.Join(oracle.faults...)
}
