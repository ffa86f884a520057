package runqueue

import (
	"time"

	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/budget"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/internal/policy"
	"github.com/paperclip/paperclip/issue"
)

// maxClaimRounds bounds one claim, so that a long queue of runs that cannot start does
// not hold the company's lock. The next claim goes on from there.
const maxClaimRounds = 6

// ClaimRequest asks for up to Slots of a company's due runs.
type ClaimRequest struct {
	Node  heartbeat.NodeID
	Slots int
	// SoleRun, unless it is zero, is the only run that the caller knows to be due. It can save the queries for others.
	SoleRun core.RunID
	// OnClaimed is called for each started run before the next one is evaluated, which sees its writes.
	OnClaimed func(*kernel.Tx, ClaimedRun) error
}

// ClaimedRun is a run that has been marked as running.
type ClaimedRun struct {
	Run heartbeat.Run
	// Input is what the admission check evaluated, with the run as it was while pending.
	Input policy.AdmissionInput
	// CheckoutErr is the domain error that rejected the checkout of the run's issue, or nil.
	CheckoutErr error
	// Issue is the run's issue with the run counted, before the checkout. It is zero if there is none.
	Issue issue.Issue
}

// Claim starts due runs of the transaction's company, round-robin among its agents.
// more reports whether further runs may be due.
func (q *Queue) Claim(tx *kernel.Tx, req ClaimRequest) (more bool, err error) {
	sole, ok, err := q.loadSoleRunQueue(tx, req.SoleRun)
	if err != nil {
		return false, err
	}
	if ok {
		_, more, err = q.startQueuedRuns(tx, req, sole, req.Slots)
		return more, err
	}
	slots := req.Slots
	for round := range maxClaimRounds {
		lookahead := 1<<(2*round) - 1 // later rounds are clearing runs that cannot start
		limit := min(slots+lookahead, core.MaxPage)
		agents, err := q.store.DueAgents(tx, tx.Now, limit)
		if err != nil {
			return false, err
		}
		queues, err := q.loadAgentQueues(tx, agents, slots, lookahead)
		if err != nil {
			return false, err
		}
		more = len(agents) == limit
		for _, aq := range queues {
			started, due, err := q.startQueuedRuns(tx, req, aq, slots)
			if err != nil {
				return false, err
			}
			slots, more = slots-started, more || due
		}
		if !more || slots == 0 {
			break
		}
	}
	return more, nil
}

// agentQueue is a prefix of an agent's due runs.
type agentQueue struct {
	agent core.AgentID
	runs  []heartbeat.Run
	// complete says that no other run of the agent is due.
	complete bool
}

// loadAgentQueues reads the due runs of some agents, and all that starting them will need.
func (q *Queue) loadAgentQueues(tx *kernel.Tx, agents []core.AgentID, slots, lookahead int) ([]agentQueue, error) {
	if err := q.store.Agents().Preload(tx, agents); err != nil {
		return nil, err
	}
	queues, shares := make([]agentQueue, len(agents)), map[core.AgentID]int{}
	due := heartbeat.DueQuery{By: tx.Now}
	for i, id := range agents {
		input, err := q.LoadAgentInput(tx, id)
		if err != nil {
			return nil, err
		}
		queues[i].agent = id
		if policy.EvaluateAgent(input).Reason == "" {
			share := min(input.Agent.Runtime.Heartbeat.MaxConcurrentRuns-input.State.Running, (slots+len(agents)-1)/len(agents))
			shares[id] = min(share+lookahead, core.MaxPage)
			due.Agents, due.Each = append(due.Agents, id), max(due.Each, shares[id])
		}
	}
	runs, err := q.store.DueRuns(tx, due)
	if err != nil {
		return nil, err
	}
	byAgent := map[core.AgentID][]heartbeat.Run{}
	var issues []core.IssueID
	var conversations []heartbeat.ConversationID
	for _, r := range runs {
		if len(byAgent[r.AgentID]) < shares[r.AgentID] {
			byAgent[r.AgentID] = append(byAgent[r.AgentID], r)
			issues = append(issues, r.IssueID)
			if !r.First {
				conversations = append(conversations, policy.ConversationID(r))
			}
		}
	}
	for i, aq := range queues {
		queues[i].runs, queues[i].complete = byAgent[aq.agent], len(byAgent[aq.agent]) < shares[aq.agent]
	}
	if err := q.store.Issues().Preload(tx, issues); err != nil {
		return nil, err
	}
	return queues, q.store.Conversations().Preload(tx, conversations)
}

// startQueuedRuns starts up to slots runs of one agent, and sets its next due time. due reports whether
// that time has come.
func (q *Queue) startQueuedRuns(tx *kernel.Tx, req ClaimRequest, aq agentQueue, slots int) (started int, due bool, err error) {
	if slots == 0 {
		return 0, true, nil // the agent keeps its position
	}
	var blocked *policy.AdmissionInput
	for i := 0; i < len(aq.runs) && blocked == nil; i++ {
		if started == slots {
			aq.complete = false
			break
		}
		input, d, err := q.LoadAndEvaluate(tx, aq.runs[i])
		if err != nil {
			return 0, false, err
		}
		if d.StartsRun() {
			err = q.startRun(tx, req, input, d)
			started++
		} else {
			_, err = q.savePendingRun(tx, input, d)
		}
		if d.Result == policy.WaitForAgent {
			blocked = &input
		}
		if err != nil {
			return 0, false, err
		}
	}
	next, err := q.nextDueTime(tx, aq, blocked != nil)
	if err != nil {
		return 0, false, err
	}
	return started, !next.IsZero() && !next.After(tx.Now), q.updateAgentDueTime(tx, aq.agent, next, blocked)
}

// updateAgentDueTime stores an agent's next due time and its position in a budget's wait queue. blocked is
// the admission input of the run that it could not start, or nil.
func (q *Queue) updateAgentDueTime(tx *kernel.Tx, id core.AgentID, next time.Time, blocked *policy.AdmissionInput) error {
	waiter := budget.Waiter{AgentID: id}
	var from, to budget.AccountID
	if blocked != nil && blocked.Budget.Verdict == budget.FullyReserved {
		waiter.RunID, to = blocked.Run.ID, blocked.Budget.Account
	}
	if err := q.editState(tx, id, func(st *heartbeat.State) { from, st.CrowdedIn, st.DueAt = st.CrowdedIn, to, next }); err != nil {
		return err
	}
	return q.deps.Reservations.Queue(tx, waiter, from, to)
}

// nextDueTime returns when an agent may next start a run, after a claim. If a pool is at its cap, it adds
// the agent to that pool's wait queue.
func (q *Queue) nextDueTime(tx *kernel.Tx, aq agentQueue, blocked bool) (time.Time, error) {
	input, err := q.LoadAgentInput(tx, aq.agent)
	switch obstacle := policy.EvaluateAgent(input); {
	case err != nil || input.State.Pending == 0:
		return time.Time{}, err
	case obstacle.Reason == heartbeat.ProviderBusy:
		q.addPoolWaiter(tx, input.ProviderPool, aq.agent)
		return input.PrimaryHeldUntil, nil
	case obstacle.Reason == heartbeat.CompanyBusy:
		q.addPoolWaiter(tx, input.CompanyPool, aq.agent)
		return time.Time{}, nil
	case obstacle.Reason != "" || blocked:
		return obstacle.Until, nil
	case !aq.complete:
		return tx.Now, nil
	}
	upcoming, err := q.store.Runs().List(tx, heartbeat.Query{AgentID: aq.agent, Upcoming: true, Limit: 1})
	if len(upcoming) == 0 {
		return time.Time{}, err
	}
	return upcoming[0].DueAt, nil
}

// startRun marks a run as running, reserves its budget, checks out its issue and calls req.OnClaimed.
func (q *Queue) startRun(tx *kernel.Tx, req ClaimRequest, input policy.AdmissionInput, d policy.Decision) error {
	r, a, is := input.Run, input.Agent, input.Issue
	var deferred []heartbeat.Cause
	r.Causes = policy.ValidCauses(r.Causes, is)
	r.AnswerOnly = d.Result == policy.Answer
	if r.AnswerOnly && d.Reason != "" { // not a reviewer, who deals with all
		r.Causes, deferred = policy.SplitCauses(r.Causes, is)
	}
	policy.CopyLatestCause(&r)
	r.AdapterType, r.Provider, r.Fallback = input.EffectiveAgent.AdapterType, input.ProviderPool.Name, !input.PrimaryHeldUntil.IsZero()
	q.PutPool(tx, policy.WithRunStarted(input.CompanyPool, tx.Now, a.ID))
	q.PutPool(tx, policy.WithRunStarted(input.ProviderPool, tx.Now, a.ID))
	r.Status, r.NodeID, r.StartedAt, r.UpdatedAt, r.DueAt, r.Waiting = heartbeat.Running, req.Node, tx.Now, tx.Now, time.Time{}, ""
	if !is.ID.IsZero() {
		r.Held = []core.IssueID{is.ID}
		is = issue.RecordRunStart(tx, q.store, is, r.ID, policy.CountRun(is.Effort, r, +1))
	}
	q.store.Runs().Put(tx, r)
	tx.AppendAuditEvent("heartbeat.started", runEntity(r), kernel.Attrs{"issueId": r.IssueID, "reason": r.WakeReason, "usedFallback": r.Fallback})
	a = agent.RecordRunStart(tx, q.store, a)
	if err := q.deps.Reservations.Open(tx, budget.SubjectOf(a.ID, r.ID, is), input.Budget.Reserve); err != nil {
		return err
	}
	if err := q.editState(tx, a.ID, func(st *heartbeat.State) { st.Pending, st.Running = st.Pending-1, st.Running+1 }); err != nil {
		return err
	}
	if len(deferred) > 0 && is.AssigneeID == a.ID && !is.Status.Closed() {
		rest := NewRun(tx, a.ID, is.ID)
		rest.Causes = deferred
		if _, err := q.scheduleRun(tx, rest); err != nil {
			return err
		}
	}
	var checkoutErr error
	if !is.ID.IsZero() && !r.AnswerOnly {
		_, checkoutErr = q.deps.Issues.Checkout(tx.As(policy.RunActor(r)), is.ID, issue.Claim{Expect: []issue.Status{is.Status}})
		if checkoutErr != nil && !core.IsRefusal(checkoutErr) {
			return checkoutErr
		}
		q.store.Runs().Put(tx, r) // the checkout was not the agent's own act
	}
	return req.OnClaimed(tx, ClaimedRun{Run: r, Input: input, CheckoutErr: checkoutErr, Issue: is})
}

// loadSoleRunQueue returns the queue of a run's agent, if that run is due and the agent has no other.
func (q *Queue) loadSoleRunQueue(tx *kernel.Tx, id core.RunID) (_ agentQueue, ok bool, err error) {
	r, _, err := kernel.Find(tx, q.store.Runs(), id)
	if err != nil || r.DueAt.IsZero() || r.DueAt.After(tx.Now) {
		return agentQueue{}, false, err
	}
	st, _, err := kernel.Find(tx, q.store.States(), r.AgentID)
	return agentQueue{agent: r.AgentID, runs: []heartbeat.Run{r}, complete: true}, st.Pending == 1 && !st.DueAt.IsZero(), err
}
