package simulation_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/budget"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/heartbeat/routine"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/issue"
)

// firm is one simulated company.
type firm struct {
	*world
	id      core.CompanyID
	project core.ProjectID
	routine routine.ID
	culture []string
	rows
	log   shadow
	debts []debt

	// The agents' own books, under mu.
	staff     []agent.Agent // all who were ever hired
	heard     map[core.RunID]adapter.Wake
	resets    map[core.RunID]time.Time // what the runs that ran out of quota were told
	spent     core.Money
	delegated int
}

// rows are a company's stored records as they stood after the last step.
type rows struct {
	company  company.Company
	agents   map[core.AgentID]agent.Agent
	issues   map[core.IssueID]issue.Issue
	ordered  []issue.Issue
	live     []heartbeat.Run // pending or running
	pools    map[string]heartbeat.Pool
	accounts map[budget.AccountID]budget.Account
}

var providers = []string{"north", "south"}

// found fills a company with a random staff, limits and a routine.
func (w *world) found(id core.CompanyID) {
	t, d, kit := w.t, w.dice, w.kit
	f := &firm{world: w, id: id, log: newShadow(), heard: map[core.RunID]adapter.Wake{}, resets: map[core.RunID]time.Time{}}
	f.culture, w.firms = pick(d, cultures...), append(w.firms, f)
	testenv.Must(kit.Companies.Update(kit.Ctx, id, company.Patch{MaxRuns: new(pick(d, 0, 1, 2, 3)), MonthlyBudget: new(pick[core.Money](d, 0, 0, 15, 60) * core.Dollar)}))(t)
	f.project = testenv.Must(kit.Projects.Create(kit.Ctx, company.ProjectDraft{CompanyID: id, Name: "Site"}))(t).ID
	testenv.Must(kit.Budgets.SetPolicy(kit.Ctx, budget.PolicyDraft{
		CompanyID: id, Scope: budget.ProjectScope, ScopeID: budget.AccountID(f.project), Amount: pick[int64](d, 300, 2000), Window: pick(d, budget.Month, budget.Lifetime),
	}))(t)
	testenv.Must(kit.Companies.SetMember(kit.Ctx, id, company.Seat{UserID: colleague, Role: company.Regular}))(t)
	for _, name := range providers {
		testenv.Must(kit.Runs.SetProvider(kit.Ctx, id, heartbeat.ProviderPatch{Name: name, MaxRuns: new(pick(d, 0, 1, 2))}))(t)
	}
	for range 2 + d.IntN(5) {
		f.hire()
	}
	template := routine.Template{
		Title: "Report", AssigneeID: pick(d, f.staff...).ID,
		Concurrency: pick[routine.Concurrency](d, "coalesce_if_active", "skip_if_active", "always_enqueue"),
	}
	f.routine = testenv.Must(kit.Routines.Create(kit.Ctx, routine.Draft{CompanyID: id, Template: template}))(t).ID
	schedule := routine.TriggerPatch{Cron: new(pick(d, "0 7 * * 1,4", "30 12 * * 1-5"))}
	testenv.Must(kit.Routines.AddTrigger(kit.Ctx, f.routine, routine.TriggerDraft{Kind: routine.BySchedule, TriggerPatch: schedule}))(t)
}

func (f *firm) hire() {
	d := f.dice
	draft := agent.Draft{
		CompanyID: f.id, Name: fmt.Sprintf("Agent%c", 'A'+len(f.staff)), AdapterConfig: adapter.JSON(adapter.Common{TimeoutSec: 300}),
		MonthlyBudget: pick[core.Money](d, 0, 0, 4, 20) * core.Dollar,
	}
	if !d.oneIn(8) {
		draft.ReportsTo = pick(d, f.staff...).ID
	}
	draft.Runtime.Provider = new(pick(d, "", providers[0], providers[1]))
	if d.oneIn(3) {
		draft.Fallback = &agent.Fallback{Provider: pick(d, "spare", providers[0])}
	}
	h := &draft.Runtime.Heartbeat
	h.MaxConcurrentRuns, h.MaxRunCost, h.WakeOnDemand = new(pick(d, 1, 1, 2, 3)), new(pick[core.Money](d, 0, 0, 2)*core.Dollar), new(!d.oneIn(7))
	if !*h.WakeOnDemand || d.oneIn(4) {
		h.Enabled, h.IntervalSec, h.LookForWork = new(true), new(pick(d, 12, 30)*3600), new(d.oneIn(3))
	}
	if d.oneIn(6) {
		h.Schedules = &[]agent.Schedule{{Name: "weekly", Cron: "0 8 * * 2", Payload: []byte(`{"do":"plan"}`)}}
	}
	if d.oneIn(5) {
		h.WakeOn = &[]agent.Watch{{Event: pick(d, agent.IssueBlocked, agent.IssueUnassigned)}}
	}
	f.staff = append(f.staff, f.kit.HireDraft(draft, f.character(draft.Name)))
}

func byID[K core.Key, T core.Row](list []T) map[K]T {
	out := make(map[K]T, len(list))
	for _, row := range list {
		id, _ := row.Key()
		out[K(id)] = row
	}
	return out
}

// read takes the rows from the store itself.
func (f *firm) read() {
	t, ctx, db := f.t, f.kit.Ctx, f.db
	r := rows{company: testenv.Must(db.Companies().Get(ctx, f.id))(t), live: f.runs(heartbeat.LiveStatuses()), pools: map[string]heartbeat.Pool{}}
	r.agents = byID[core.AgentID](testenv.Must(db.Agents().List(ctx, agent.Query{CompanyID: f.id, IncludeTerminated: true}))(t))
	r.ordered = testenv.Must(kernel.ListAll(ctx, db.Issues(), func(p core.Page[core.IssueID]) issue.Query {
		return issue.Query{Page: p, CompanyID: f.id, Sort: issue.ByID, IncludeHidden: true}
	}))(t)
	r.issues = byID[core.IssueID](r.ordered)
	r.accounts = byID[budget.AccountID](testenv.Must(db.Accounts().List(ctx, budget.AccountQuery{CompanyID: f.id}))(t))
	for _, p := range testenv.Must(db.Pools().List(ctx, heartbeat.PoolQuery{CompanyID: f.id}))(t) {
		r.pools[p.Name] = p
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.rows = r
}

func (f *firm) runs(statuses []heartbeat.Status) []heartbeat.Run {
	return testenv.Must(kernel.ListAll(f.kit.Ctx, f.db.Runs(), func(p core.Page[core.RunID]) heartbeat.Query {
		return heartbeat.Query{Page: p, CompanyID: f.id, Statuses: statuses, Brief: true}
	}))(f.t)
}

func filter[T any](list []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(list), func(v T) bool { return !keep(v) })
}

// running counts the running runs that match.
func (r rows) running(match func(heartbeat.Run) bool) int {
	return len(filter(r.live, func(run heartbeat.Run) bool { return run.Status == heartbeat.Running && match(run) }))
}

func anyRun(heartbeat.Run) bool { return true }

func runOf(id core.AgentID) func(heartbeat.Run) bool {
	return func(r heartbeat.Run) bool { return r.AgentID == id }
}

// runOn matches the runs of a provider account, or for "" of any.
func runOn(provider string) func(heartbeat.Run) bool {
	return func(r heartbeat.Run) bool { return provider == "" || r.Provider == provider }
}

func claims(r heartbeat.Run, claim heartbeat.WakePolicy) bool {
	return slices.ContainsFunc(r.Causes, func(c heartbeat.Cause) bool { return c.Claim == claim })
}

func (r rows) open() []issue.Issue {
	return filter(r.ordered, func(is issue.Issue) bool { return !is.Status.Closed() })
}

// held reports whether the board has paused an issue or one above it.
func (r rows) held(id core.IssueID) bool {
	is, ok := r.issues[id]
	return ok && (!is.PauseID.IsZero() || r.held(is.ParentID))
}

// legible replaces the ids in a text with names.
func (f *firm) legible(text string) string {
	var pairs []string
	for _, a := range f.staff {
		pairs = append(pairs, a.ID.String(), a.Name)
	}
	for id, is := range f.log.issues {
		pairs = append(pairs, id.String(), is.name)
	}
	for i, id := range f.log.runIDs() {
		pairs = append(pairs, id.String(), fmt.Sprint(f.company.IssuePrefix, "-run", i))
	}
	return strings.NewReplacer(pairs...).Replace(text)
}

func (s shadow) runIDs() []core.RunID {
	return slices.SortedFunc(maps.Keys(s.runs), func(a, b core.RunID) int { return slices.Compare(a[:], b[:]) })
}
