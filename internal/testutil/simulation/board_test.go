package simulation_test

import (
	"context"
	"errors"
	"slices"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/budget"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/company/approval"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/heartbeat/routine"
	"github.com/paperclip/paperclip/internal/sliceutil"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/issue"
	pt "github.com/paperclip/paperclip/papercliptest"
)

// colleague is a person who joins and leaves the board.
const colleague core.UserID = "colleague"

// move is the board's turn, with a random agent, issue and run to act on.
type move struct {
	context.Context
	*firm
	who agent.Agent
	on  issue.Issue
	run heartbeat.Run
}

func (m move) update(p issue.Patch) error { return errOf(m.kit.Issues.Update(m, m.on.ID, p)) }

func (m move) draft() issue.Draft {
	d := issue.Draft{CompanyID: m.id, Title: "Task", AssigneeID: pick(m.dice, m.staff...).ID, Priority: issue.Priority(m.dice.IntN(5))}
	if m.dice.oneIn(3) {
		d.ProjectID = m.project
	}
	switch m.dice.IntN(10) {
	case 0:
		d.AssigneeID = core.AgentID{}
	case 1, 2:
		d.ParentID = m.on.ID
	case 3:
		d.BlockedBy = sliceutil.Distinct(filter([]core.IssueID{m.on.ID}, func(id core.IssueID) bool { return !id.IsZero() }))
	case 4, 5:
		d.Policy = &issue.Policy{}
		for range 1 + m.dice.IntN(2) {
			reviewer := pick(m.dice, issue.Party{AgentID: m.who.ID}, issue.Party{AgentID: pick(m.dice, m.staff...).ID}, issue.Party{UserID: pick(m.dice, pt.Board, colleague)})
			d.Policy.Stages = append(d.Policy.Stages, issue.Stage{Type: "review", Participants: []issue.Party{reviewer}})
		}
	}
	return d
}

// action is something that is done between runs. weight is how often, compared with the others.
type action struct {
	name   string
	weight int
	do     func(move) error
}

var actions = []action{
	{"create issues", 16, func(m move) error {
		return m.kit.InTx(m, m.id, func(ctx context.Context) error {
			for range 1 + m.dice.IntN(3) {
				if _, err := m.kit.Issues.Create(ctx, m.draft()); err != nil && !core.IsRefusal(err) {
					return err
				}
			}
			return nil
		})
	}},
	{"comment", 10, func(m move) error {
		d := issue.CommentDraft{Body: pick(m.dice, "Carry on.", "Have a look, @"+m.who.Name), Reopen: m.dice.oneIn(4), Interrupt: m.dice.oneIn(4)}
		return errOf(m.kit.Issues.Comment(m, m.on.ID, d))
	}},
	{"assign", 5, func(m move) error {
		return m.update(pick(m.dice, issue.Patch{AssigneeID: &m.who.ID}, issue.Patch{AssigneeID: &m.who.ID}, issue.Patch{AssigneeUserID: new(pick(m.dice, pt.Board, colleague))}))
	}},
	{"set status", 6, func(m move) error {
		status := pick(m.dice, issue.Backlog, issue.Todo, issue.InProgress, issue.Blocked, issue.Done, issue.Done, issue.Cancelled)
		return m.update(issue.Patch{Status: status, Comment: pick(m.dice, "", "Decided."), Reopen: true})
	}},
	{"relate issues", 3, func(m move) error {
		other := pick(m.dice, m.open()...).ID
		return m.update(pick(m.dice, issue.Patch{BlockedBy: &[]core.IssueID{other}}, issue.Patch{BlockedBy: &[]core.IssueID{}}, issue.Patch{ParentID: &other}))
	}},
	{"delete issue", 2, func(m move) error { return errOf(m.kit.Issues.Delete(m, m.on.ID)) }},
	{"cancel run", 4, func(m move) error { // in a transaction, it does not wait for the run's end
		return m.kit.InTx(m, m.id, func(ctx context.Context) error { return errOf(m.kit.Runs.Cancel(ctx, m.run.ID)) })
	}},
	{"wake", 3, func(m move) error {
		return errOf(m.kit.Runs.Wake(m, m.who.ID, heartbeat.Request{IssueID: pick(m.dice, m.on.ID, core.IssueID{})}))
	}},
	{"pause agent", 2, func(m move) error { return errOf(m.kit.Agents.Pause(m, m.who.ID)) }},
	{"pause tree", 2, func(m move) error {
		return errOf(m.kit.Issues.PlaceHold(m, m.on.ID, issue.HoldDraft{Mode: issue.PauseTree}))
	}},
	{"pause company", 1, func(m move) error { return m.setStatus(company.Paused) }},
	{"resume", 8, func(m move) error {
		if m.company.Status != company.Active {
			return m.setStatus(company.Active)
		}
		paused := filter(m.staff, func(a agent.Agent) bool { return m.agents[a.ID].PauseReason == agent.PausedManually })
		held := pick(m.dice, filter(m.ordered, func(is issue.Issue) bool { return !is.PauseID.IsZero() })...)
		if len(paused) > 0 && (held.ID.IsZero() || m.dice.oneIn(2)) {
			return errOf(m.kit.Agents.Resume(m, pick(m.dice, paused...).ID))
		}
		return errOf(m.kit.Issues.ReleaseHold(m, held.ID, held.PauseID, ""))
	}},
	{"decide approval", 4, func(m move) error {
		pending := testenv.Must(m.db.Approvals().List(m, approval.Query{CompanyID: m.id, Type: approval.General, Statuses: []approval.Status{approval.Pending}}))(m.t)
		decide := pick(m.dice, m.kit.Approvals.Approve, m.kit.Approvals.Reject, m.kit.Approvals.RequestRevision)
		return errOf(decide(m, pick(m.dice, pending...).ID, approval.Decision{}))
	}},
	{"answer", 3, func(m move) error {
		is := pick(m.dice, filter(m.ordered, func(is issue.Issue) bool { return is.OpenInteractions > 0 })...)
		asked, err := m.kit.Issues.Interactions(m, issue.InteractionQuery{IssueID: is.ID})
		if err != nil {
			return err
		}
		in := pick(m.dice, filter(asked, func(in issue.Interaction) bool { return in.Status == issue.Pending })...)
		if m.dice.oneIn(2) {
			return errOf(m.kit.Issues.Reject(m, is.ID, in.ID, "No."))
		}
		return errOf(m.kit.Issues.Accept(m, is.ID, in.ID, issue.Reply{}))
	}},
	{"raise budget", 4, func(m move) error {
		scopes := []budget.AccountID{budget.AccountID(m.id), budget.AccountID(m.project)}
		for _, a := range m.staff {
			scopes = append(scopes, budget.AccountID(a.ID))
		}
		a := m.accounts[pick(m.dice, filter(scopes, func(id budget.AccountID) bool { return m.accounts[id].Stopped })...)]
		p := pick(m.dice, a.Policies...)
		return errOf(m.kit.Budgets.SetPolicy(m, budget.PolicyDraft{CompanyID: m.id, Scope: a.Scope, ScopeID: a.ID, Window: p.Window, Amount: p.Amount + 1000}))
	}},
	{"set company cap", 1, func(m move) error {
		return errOf(m.kit.Companies.Update(m, m.id, company.Patch{MaxRuns: new(m.dice.IntN(4))}))
	}},
	{"set provider", 2, func(m move) error {
		return errOf(m.kit.Runs.SetProvider(m, m.id, heartbeat.ProviderPatch{Name: pick(m.dice, providers...), MaxRuns: new(m.dice.IntN(3)), Release: m.dice.oneIn(2)}))
	}},
	{"reconfigure", 3, func(m move) error {
		var p agent.Patch
		switch m.dice.IntN(4) {
		case 0:
			p.AdapterConfig = adapter.JSON(adapter.Common{TimeoutSec: float64(200 + m.dice.IntN(200))})
		case 1:
			p.Runtime.Heartbeat.WakeOnDemand = new(!m.agents[m.who.ID].Runtime.Heartbeat.WakeOnDemand)
		case 2:
			p.Runtime.Provider = new(pick(m.dice, providers...))
		default:
			p.Runtime.Heartbeat.MaxConcurrentRuns = new(1 + m.dice.IntN(3))
		}
		return errOf(m.kit.Agents.Update(m, m.who.ID, p))
	}},
	{"add or remove a member", 3, func(m move) error {
		_, err := m.db.Members().Get(m, company.MemberID(m.id, colleague))
		if err == nil {
			return m.kit.Companies.RemoveMember(m, m.id, colleague)
		}
		return errOf(m.kit.Companies.SetMember(m, m.id, company.Seat{UserID: colleague, Role: company.Regular}))
	}},
	{"dismiss agent", 2, func(m move) error {
		if m.dice.oneIn(2) {
			return m.kit.Agents.Delete(m, m.who.ID)
		}
		return errOf(m.kit.Agents.Terminate(m, m.who.ID))
	}},
	{"fire routine", 2, func(m move) error {
		return errOf(m.kit.Routines.Fire(m, m.routine, routine.Request{Payload: pick(m.dice, nil, []byte(`{"order":1}`))}))
	}},
	{"check out without a run", 2, func(m move) error {
		return errOf(m.kit.Issues.Checkout(testenv.As(m.agents[m.on.AssigneeID]), m.on.ID, issue.Claim{}))
	}},
	{"write after the run's end", 3, func(m move) error {
		ended := filter(m.log.runIDs(), func(id core.RunID) bool { return m.log.runs[id].status.Ended() })
		if len(ended) == 0 {
			return nil
		}
		r := m.log.runs[pick(m.dice, ended[max(len(ended)-5, 0):]...)]
		_, err := m.kit.Issues.Comment(core.WithActor(m, core.Agent(m.id, r.AgentID, r.ID)), m.on.ID, issue.CommentDraft{Body: "One more thing."})
		if err == nil {
			m.breach(m.on.ID, "fencing: %v has ended, and could comment on %v", r.ID, m.on.ID)
		}
		return err
	}},
}

func (m move) setStatus(s company.Status) error {
	return errOf(m.kit.Companies.Update(m, m.id, company.Patch{Status: &s}))
}

// act makes one random move, which the engine may refuse.
func (f *firm) act() {
	var urn []action
	for _, a := range actions {
		urn = append(urn, slices.Repeat([]action{a}, a.weight)...)
	}
	a, m := pick(f.dice, urn...), move{f.kit.Ctx, f, pick(f.dice, f.staff...), pick(f.dice, f.open()...), pick(f.dice, f.live...)}
	rescues := filter(f.live, func(r heartbeat.Run) bool { return claims(r, heartbeat.PolicyEscalation) })
	if len(rescues) > 0 && f.dice.oneIn(2) { // these are rare
		a, m.run = pick(f.dice, actions...), pick(f.dice, rescues...)
	}
	if f.dice.oneIn(2) && !m.run.IssueID.IsZero() {
		m.on = f.issues[m.run.IssueID]
	} else if f.dice.oneIn(5) {
		m.on = pick(f.dice, f.ordered...)
	}
	if who, exists := f.agents[m.run.AgentID]; exists && f.dice.oneIn(2) {
		m.who = who
	}
	err := a.do(m)
	f.tell("%s (%v, %v): %v", a.name, m.who.ID, m.on.ID, err)
	if err != nil && !core.IsRefusal(err) && !errors.Is(err, errInjected) {
		f.breach(m.on.ID, "%s fails: %v", a.name, err)
	}
}
