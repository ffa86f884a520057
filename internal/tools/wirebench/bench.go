package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"
)

// budgetCents is the monthly limit of every company and agent, so that the server checks budgets.
const budgetCents = 100_000_000

type bench struct {
	config
	api   client
	fleet *fleet
}

// runPhase runs one phase in a new company, under the phase time limit.
func (b *bench) runPhase(ctx context.Context, name string, rep *report) error {
	ctx, cancel := context.WithTimeout(ctx, b.timeout)
	defer cancel()
	id, err := b.api.create(ctx, "/companies", object{"name": rand.Text()[:8] + " wirebench " + name, "budgetMonthlyCents": budgetCents})
	if err != nil {
		return err
	}
	company := "/companies/" + id
	switch name {
	case "wake":
		rep.Wake, err = b.wake(ctx, company)
	case "throughput":
		rep.Throughput, err = b.throughput(ctx, company)
	case "api":
		rep.API, err = b.apiLatency(ctx, company)
	}
	return err
}

// wake times the interval from sending an assigned issue to the invocation of
// its idle agent. The first issue warms the server up and is not counted.
func (b *bench) wake(ctx context.Context, company string) (*latency, error) {
	agent, err := b.fleet.hire(ctx, company, "Waker", 1)
	if err != nil {
		return nil, err
	}
	var samples []time.Duration
	for i := range b.wakes + 1 {
		start := time.Now()
		issue, err := b.createIssue(ctx, company, i, agent)
		if err != nil {
			return nil, err
		}
		if err := b.awaitIssues(ctx, company, issue); err != nil {
			return nil, err
		}
		samples = append(samples, b.fleet.invokedAt(issue).Sub(start))
		if err := b.awaitIdle(ctx, company, agent); err != nil {
			return nil, err
		}
	}
	result := summarize("wake", samples[1:])
	return &result, nil
}

// throughput deals issues to the agents in turn. The clock runs from the first
// create request until every issue is done and no run is live.
func (b *bench) throughput(ctx context.Context, company string) (*throughput, error) {
	agents := make([]string, b.agents)
	for i := range agents {
		var err error
		if agents[i], err = b.fleet.hire(ctx, company, fmt.Sprint("Worker ", i), b.agentRuns); err != nil {
			return nil, err
		}
	}

	var budgets struct{ Policies []struct{} }
	if err := b.api.get(ctx, company+"/budgets/overview", &budgets); err != nil {
		return nil, err
	}
	if len(budgets.Policies) != 1+len(agents) {
		return nil, fmt.Errorf("server has %d budgets for a company and %d agents", len(budgets.Policies), len(agents))
	}

	start, before := time.Now(), b.fleet.calls.Load()
	issues, err := b.createIssues(ctx, company, b.issues, func(i int) string { return agents[i%len(agents)] })
	if err != nil {
		return nil, err
	}
	if err := b.awaitIssues(ctx, company, issues...); err != nil {
		return nil, err
	}
	if err := b.awaitNoLiveRuns(ctx, company); err != nil {
		return nil, err
	}
	elapsed := time.Since(start).Seconds()
	timed := b.fleet.calls.Load() - before

	if err := sleep(ctx, b.settle); err != nil {
		return nil, err
	}
	recent, err := b.runs(ctx, company)
	if err != nil {
		return nil, err
	}
	var open []struct{}
	if err := b.api.get(ctx, company+"/issues?status=backlog,todo,in_progress,in_review,blocked&limit=1", &open); err != nil {
		return nil, err
	}
	if len(open) > 0 {
		return nil, errors.New("server lists an open issue after agents closed them all")
	}
	return &throughput{
		Issues:           b.issues,
		Agents:           b.agents,
		AgentRuns:        b.agentRuns,
		Seconds:          elapsed,
		IssuesPerSec:     float64(b.issues) / elapsed,
		HeartbeatsPerSec: float64(timed) / elapsed,
		RunsPerIssue:     float64(b.fleet.calls.Load()-before) / float64(b.issues),
		RunsByStatus:     countByStatus(recent),
	}, nil
}

// apiLatency times sequential requests against a company of unassigned issues.
// Reads go first so that they see exactly the seeded number of issues.
func (b *bench) apiLatency(ctx context.Context, company string) (*apiLatency, error) {
	issues, err := b.createIssues(ctx, company, b.seed, func(int) string { return "" })
	if err != nil {
		return nil, err
	}
	issue := func(i int) string { return "/issues/" + issues[i%len(issues)] }
	ops := []struct {
		name string
		call func(i int) error
	}{
		{"get issue", func(i int) error { return b.api.get(ctx, issue(i), nil) }},
		// Paperclip briefly caches only view=compact lists, so this one is computed each time.
		{"list issues", func(int) error { return b.api.get(ctx, company+"/issues?limit=50", nil) }},
		{"dashboard", func(int) error { return b.api.get(ctx, company+"/dashboard", nil) }},
		{"add comment", func(i int) error {
			return b.api.do(ctx, http.MethodPost, issue(i)+"/comments", object{"body": fmt.Sprint("Comment ", i)}, nil)
		}},
		{"create issue", func(i int) error {
			_, err := b.createIssue(ctx, company, b.seed+i, "")
			return err
		}},
	}

	const warmup = 5
	result := &apiLatency{Seeded: b.seed}
	for _, op := range ops {
		var samples []time.Duration
		for i := range warmup + b.samples {
			start := time.Now()
			if err := op.call(i); err != nil {
				return nil, err
			}
			samples = append(samples, time.Since(start))
		}
		result.Ops = append(result.Ops, summarize(op.name, samples[warmup:]))
	}
	return result, nil
}

// createIssue numbers its titles because Paperclip merges open issues that
// share one. An empty agent leaves the issue unassigned.
func (b *bench) createIssue(ctx context.Context, company string, n int, agent string) (string, error) {
	in := object{"title": fmt.Sprint("Task ", n), "description": "Created by wirebench.", "status": "todo"}
	if agent != "" {
		in["assigneeAgentId"] = agent
	}
	return b.api.create(ctx, company+"/issues", in)
}

func (b *bench) createIssues(ctx context.Context, company string, n int, assignee func(i int) string) ([]string, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	ids := make([]string, n)
	var wg sync.WaitGroup
	for w := range b.workers {
		wg.Go(func() {
			for i := w; i < n; i += b.workers {
				var err error
				if ids[i], err = b.createIssue(ctx, company, i, assignee(i)); err != nil {
					cancel(err)
					return
				}
			}
		})
	}
	wg.Wait()
	return ids, context.Cause(ctx)
}

type heartbeatRun struct{ Status, Error string }

func (b *bench) runs(ctx context.Context, company string) ([]heartbeatRun, error) {
	var runs []heartbeatRun
	err := b.api.get(ctx, company+"/heartbeat-runs?limit=1000", &runs)
	return runs, err
}

func countByStatus(runs []heartbeatRun) map[string]int {
	counts := make(map[string]int)
	for _, r := range runs {
		counts[r.Status]++
	}
	return counts
}

// awaitIssues waits for the fleet to close the issues. It asks the server
// nothing, except for an occasional look at whether runs are failing.
func (b *bench) awaitIssues(ctx context.Context, company string, issues ...string) error {
	const failureCheck = 5 * time.Second
	checked := time.Now()
	return poll(ctx, "issues to be done", 2*time.Millisecond, func() (bool, error) {
		if done, err := b.fleet.finished(issues...); done || err != nil || time.Since(checked) < failureCheck {
			return done, err
		}
		checked = time.Now()
		var recent []heartbeatRun
		if err := b.api.get(ctx, company+"/heartbeat-runs?limit=10", &recent); err != nil {
			return false, err
		}
		for _, r := range recent {
			if r.Status == "failed" {
				return false, fmt.Errorf("run failed (may the server call %s?): %s", b.fleet.url, r.Error)
			}
		}
		return false, nil
	})
}

func (b *bench) awaitNoLiveRuns(ctx context.Context, company string) error {
	return poll(ctx, "runs to finish", 10*time.Millisecond, func() (bool, error) {
		var live []struct{}
		err := b.api.get(ctx, company+"/live-runs", &live)
		return len(live) == 0, err
	})
}

func (b *bench) awaitIdle(ctx context.Context, company, agent string) error {
	if err := b.awaitNoLiveRuns(ctx, company); err != nil {
		return err
	}
	return poll(ctx, "agent to be idle", 10*time.Millisecond, func() (bool, error) {
		var a struct{ Status string }
		err := b.api.get(ctx, "/agents/"+agent, &a)
		return a.Status == "idle", err
	})
}

// poll calls cond until it holds, it fails, or ctx ends.
func poll(ctx context.Context, what string, every time.Duration, cond func() (bool, error)) error {
	for {
		ok, err := cond()
		if err == nil && ok {
			return nil
		}
		if err == nil {
			err = sleep(ctx, every)
		}
		if err != nil {
			return fmt.Errorf("waiting for %s: %w", what, err)
		}
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
