package simulation_test

import (
	"maps"
	"slices"
	"time"

	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/budget"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/issue"
)

// checkAudit checks that the rows are what the audit log says they are.
func (f *firm) checkAudit() {
	if f.company.Status != f.log.status {
		f.breach(core.IssueID{}, "audit: the company is %s, and its log says %s", f.company.Status, f.log.status)
	}
	for _, hired := range f.staff {
		status := f.agents[hired.ID].Status
		if status.Available() {
			status = agent.Idle
		}
		if logged := f.log.agents[hired.ID]; status != logged {
			f.breach(core.IssueID{}, "audit: %v is %q, and its log says %q", hired.ID, status, logged)
		}
	}
	for id, logged := range f.log.issues {
		is, exists := f.issues[id]
		if stored := (facts{is.Status, is.AssigneeID, is.Escalation, is.CommentCount}); exists == logged.deleted || exists && stored != logged.facts {
			f.breach(id, "audit: %v is %+v, and its log says %+v", id, stored, logged.facts)
		}
	}
	for id := range f.issues {
		if f.log.issues[id] == nil {
			f.breach(id, "audit: %v has no entry", id)
		}
	}
	f.checkLogged(f.live)
}

func (f *firm) checkLogged(runs []heartbeat.Run) {
	for _, r := range runs {
		if r.Status.Pending() {
			r.Status = heartbeat.Queued
		}
		if logged := f.log.runs[r.ID]; logged == nil || logged.status != r.Status {
			f.breach(r.IssueID, "audit: %v is %s, and its log does not say so", r.ID, r.Status)
		}
	}
}

// checkAllRuns checks the runs that have ended too, which is too slow to do after every step.
func (f *firm) checkAllRuns() {
	runs := f.runs(nil)
	f.checkLogged(runs)
	for _, r := range runs {
		if limit := f.agents[r.AgentID].Runtime.Heartbeat.MaxRunCost; limit > 0 && r.Usage.Spend >= limit+dearestCall {
			f.breach(r.IssueID, "budget: %v spent %v, and its limit is %v", r.ID, r.Usage.Spend, limit)
		}
	}
}

// checkOwners checks that locks, running runs and executing agents all name each other.
func (f *firm) checkOwners() {
	owners, waiting := map[core.IssueID]core.RunID{}, map[assignment]bool{}
	for _, r := range f.live {
		if r.Status.Pending() {
			if waiting[assignment{r.AgentID, r.IssueID}] {
				f.breach(r.IssueID, "%v has two pending runs on %v", r.AgentID, r.IssueID)
			}
			waiting[assignment{r.AgentID, r.IssueID}] = true
			continue
		}
		if _, executes := f.working[r.ID]; !executes && !f.kit.Clock.Now().Before(f.orphaned) {
			f.breach(r.IssueID, "recovery: %v is running, and nothing executes it", r.ID)
		}
		for _, id := range r.Held {
			if other, taken := owners[id]; taken {
				f.breach(id, "one owner: %v and %v both hold %v", r.ID, other, id)
			}
			owners[id] = r.ID
		}
	}
	for _, is := range f.ordered {
		if owner := owners[is.ID]; is.LiveRunID != owner || !is.CheckoutRunID.IsZero() && is.CheckoutRunID != owner {
			f.breach(is.ID, "one owner: %v is held by %q, but names %q and the checkout of %q", is.ID, owner, is.LiveRunID, is.CheckoutRunID)
		}
	}
	for id, work := range f.working {
		if r := f.log.runs[id]; r != nil && (r.status != heartbeat.Running || r.Stopping != "") {
			f.breach(work.issue, "%v still executes, though it is %s and stopping for %q", id, r.status, r.Stopping)
		}
	}
}

// checkCounters checks the counts that the engine keeps against the rows that they count.
func (f *firm) checkCounters() {
	same := func(about core.IssueID, what, of string, kept, counted int) {
		if kept != counted {
			f.breach(about, "counter: %s of %s is %d, and the rows make it %d", what, of, kept, counted)
		}
	}
	var nothing core.IssueID
	states := byID[core.AgentID](testenv.Must(f.db.States().GetMany(f.kit.Ctx, testenv.Map(f.staff, func(a agent.Agent) core.AgentID { return a.ID })))(f.t))
	for _, a := range f.staff {
		running := f.running(runOf(a.ID))
		same(nothing, "State.Running", a.Name, states[a.ID].Running, running)
		same(nothing, "State.Pending", a.Name, states[a.ID].Pending, len(filter(f.live, runOf(a.ID)))-running)
	}
	for name, p := range f.pools {
		same(nothing, "Pool.Running", name, p.Running, f.running(runOn(name)))
	}
	tabs := byID[core.RunID](testenv.Must(f.db.Tabs().GetMany(f.kit.Ctx, testenv.Map(f.live, func(r heartbeat.Run) core.RunID { return r.ID })))(f.t))
	for id, a := range f.accounts {
		var live int
		var reserved core.Money
		for _, tab := range tabs {
			if slices.Contains([]budget.AccountID{budget.AccountID(f.id), budget.AccountID(tab.AgentID), budget.AccountID(tab.ProjectID)}, id) {
				live, reserved = live+1, reserved+max(tab.Reserved.Money-tab.Total().Spend, 0)
			}
		}
		same(nothing, "Account.Live", id.String(), a.Live, live)
		same(nothing, "Account.Reserved", id.String(), int(a.Reserved.Money), int(reserved))
	}
	statuses, children := map[issue.Status]int{}, map[core.IssueID]int{}
	for _, is := range f.ordered {
		statuses[is.Status]++
		if !is.Status.Closed() {
			children[is.ParentID]++
		}
	}
	for _, is := range f.ordered {
		same(is.ID, "OpenChildren", is.Identifier, is.OpenChildren, children[is.ID])
	}
	kept := testenv.Must(f.kit.Issues.Counts(f.kit.Ctx, f.id))(f.t)
	maps.DeleteFunc(kept, func(_ issue.Status, n int) bool { return n == 0 })
	if !maps.Equal(kept, statuses) {
		f.breach(nothing, "counter: the issue counts are %v, and the rows make them %v", kept, statuses)
	}
}

// ledger sums the cost rows of an account within a window.
func (f *firm) ledger(a budget.Account, window budget.Window) (sum core.Money) {
	q := budget.Query{CompanyID: f.id}
	switch a.Scope {
	case budget.AgentScope:
		q.AgentID = core.AgentID(a.ID)
	case budget.ProjectScope:
		q.ProjectID = core.ProjectID(a.ID)
	}
	if now := f.kit.Clock.Now(); window == budget.Month {
		q.From = time.Date(now.Year(), now.Month(), 1, 0, 0, 0, 0, time.UTC)
	}
	for _, total := range testenv.Must(f.db.SumCosts(f.kit.Ctx, q, budget.Overall))(f.t) {
		sum += total.Spend
	}
	return sum
}

// forgetUnbooked strikes from the agents' books what a crash kept out of the ledger.
func (f *firm) forgetUnbooked() { f.spent = min(f.spent, f.ledger(budget.Account{}, budget.Lifetime)) }

// checkBudgets checks that the ledger has what the agents spent, and that this passes no
// limit by more than one report for each run that can be live.
func (f *firm) checkBudgets() {
	booked, kept := f.ledger(budget.Account{}, budget.Lifetime), f.accounts[budget.AccountID(f.id)].Lifetime.Spend
	if booked != f.spent || kept != f.spent {
		f.breach(core.IssueID{}, "budget: the agents spent %v, the ledger has %v and the account %v", f.spent, booked, kept)
	}
	for id, a := range f.accounts {
		for _, p := range a.Policies {
			limit := core.Money(p.Amount) * core.Cent
			if spent := f.ledger(a, p.Window); limit > 0 && spent > limit+core.Money(f.log.mostAtOnce[id])*dearestCall {
				f.breach(core.IssueID{}, "budget: the %s %v has spent %v of %v", a.Scope, id, spent, limit)
			}
		}
	}
}

// usedUp reports whether the ledger has reached one of an account's limits.
func (f *firm) usedUp(a budget.Account) bool {
	return slices.ContainsFunc(a.Policies, func(p budget.Policy) bool {
		return p.Amount > 0 && f.ledger(a, p.Window) >= core.Money(p.Amount)*core.Cent
	})
}
