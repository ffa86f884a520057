// Package explain reports why work is not running and what a person should do about it. It
// evaluates the admission check that the scheduler evaluates, and writes nothing.
package explain

import (
	"context"

	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/agenttimer"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/internal/policy"
	"github.com/paperclip/paperclip/internal/runqueue"
	"github.com/paperclip/paperclip/issue"
)

// Explainer builds explanations, action items and digests.
type Explainer struct {
	k      *kernel.Kernel
	store  heartbeat.Store
	queue  *runqueue.Queue
	timers *agenttimer.Service
}

// New returns an Explainer.
func New(k *kernel.Kernel, store heartbeat.Store, queue *runqueue.Queue, timers *agenttimer.Service) *Explainer {
	return &Explainer{k: k, store: store, queue: queue, timers: timers}
}

// explainAttempts bounds how often ExplainIssue reads an issue that seems to have no next actor.
const explainAttempts = 3

// ExplainIssue implements [heartbeat.Service.ExplainIssue].
func (ex *Explainer) ExplainIssue(ctx context.Context, id core.IssueID) (heartbeat.Explanation, error) {
	return kernel.Inspect(ctx, ex.k, ex.store.Issues(), id, kernel.AccessRead, ex.explainIssue)
}

func (ex *Explainer) explainIssue(tx *kernel.Tx, is issue.Issue) (e heartbeat.Explanation, err error) {
	var st policy.IssueSnapshot
	for range explainAttempts { // a commit between two reads can hide the run that it queued
		st, err = ex.queue.LoadIssueSnapshot(tx, is)
		if err != nil {
			return e, err
		}
		if st.Issue.ID.IsZero() {
			return e, core.Errorf(core.ErrNotFound, "issue %v not found", is.ID)
		}
		e, is = policy.ExplainSnapshot(st), st.Issue
		if e.Code != heartbeat.Stranded {
			break
		}
	}
	switch e.Mover {
	case heartbeat.ByRun:
		r, _, err := kernel.Find(tx, ex.store.Runs(), is.LiveRunID)
		e.RunID, e.AgentID = r.ID, r.AgentID
		return e, err
	case heartbeat.ByChildren:
		open, err := ex.store.Issues().List(tx, issue.Query{ParentID: is.ID, Statuses: issue.OpenStatuses(), Brief: true, IncludeHidden: true})
		return policy.WithOpenIssues(e, open), err
	}
	return e, nil
}

// ExplainAgent implements [heartbeat.Service.ExplainAgent].
func (ex *Explainer) ExplainAgent(ctx context.Context, id core.AgentID) (heartbeat.Explanation, error) {
	return kernel.Inspect(ctx, ex.k, ex.store.Agents(), id, kernel.AccessRead, func(tx *kernel.Tx, _ agent.Agent) (heartbeat.Explanation, error) {
		input, err := ex.queue.LoadAgentInput(tx, id)
		if err != nil {
			return heartbeat.Explanation{}, err
		}
		first := core.Page[core.RunID]{Limit: 1}
		for _, q := range []heartbeat.Query{{Statuses: []heartbeat.Status{heartbeat.Running}}, {DueBy: tx.Now}, {Upcoming: true}, {Statuses: policy.PendingStatuses()}} {
			q.CompanyID, q.AgentID, q.Page = tx.Company, id, first
			runs, err := ex.store.Runs().List(tx, q)
			if err != nil {
				return heartbeat.Explanation{}, err
			}
			if len(runs) > 0 {
				return ex.explainRun(tx, input, runs[0])
			}
		}
		return ex.explainIdle(tx, input)
	})
}

func (ex *Explainer) explainRun(tx *kernel.Tx, input policy.AdmissionInput, r heartbeat.Run) (heartbeat.Explanation, error) {
	if r.Status == heartbeat.Running {
		e := policy.NewExplanation(heartbeat.ByRun, "", input)
		e.RunID = r.ID
		return e, nil
	}
	input, d, err := ex.queue.LoadAndEvaluate(tx, r)
	if err != nil {
		return heartbeat.Explanation{}, err
	}
	if d.StartsRun() {
		d.Reason = ""
	}
	e := policy.NewExplanation(heartbeat.ByScheduler, d.Reason, input)
	if !input.Issue.ID.IsZero() {
		e.Issues = issue.Refs([]issue.Issue{input.Issue})
	}
	return e, nil
}

func (ex *Explainer) explainIdle(tx *kernel.Tx, input policy.AdmissionInput) (heartbeat.Explanation, error) {
	switch {
	case input.Agent.Status == agent.Terminated:
		return policy.NewExplanation(heartbeat.ByNobody, heartbeat.AgentTerminated, input), nil
	case input.Agent.Status == agent.PendingApproval:
		return policy.NewExplanation(heartbeat.ByBoard, heartbeat.AgentUnapproved, input), nil
	case policy.SuspensionReason(input) != "":
		return policy.NewExplanation(heartbeat.ByBoard, policy.SuspensionReason(input), input), nil
	}
	e := policy.NewExplanation(heartbeat.ByNobody, heartbeat.NoWork, input)
	if !input.Agent.Runtime.Heartbeat.WakeOnDemand { // a wake would be rejected
		e = policy.NewExplanation(heartbeat.ByAgent, heartbeat.NotOnDemand, input)
	}
	timers, err := ex.timers.ListTimers(tx, input.Agent.ID, tx.Now)
	for _, t := range timers {
		if e.Until.IsZero() || t.NextRunAt.Before(e.Until) {
			e.Mover, e.Until = heartbeat.ByAgent, t.NextRunAt
		}
	}
	if err != nil || e.Mover != heartbeat.ByNobody {
		return e, err
	}
	waiting, err := ex.store.Issues().List(tx, issue.Query{
		Limit: 1, CompanyID: tx.Company, AssigneeID: input.Agent.ID, Statuses: issue.ActiveStatuses(),
	})
	if err != nil || len(waiting) == 0 {
		return e, err
	}
	e, err = ex.explainIssue(tx, waiting[0])
	e.Issues = issue.Refs(waiting)
	return e, err
}
