package runqueue

import (
	"context"
	"errors"
	"time"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/budget"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/internal/policy"
	"github.com/paperclip/paperclip/internal/recovery"
	"github.com/paperclip/paperclip/issue"
)

// estimateCost returns what an agent's adapter expects one run to cost. It is zero if the
// adapter is unknown, is no [adapter.Estimator] or panics.
func (q *Queue) estimateCost(a agent.Agent) (estimate core.Money) {
	runner, _, _ := q.deps.Adapters.Get(a.AdapterType) // without one, the run fails as it starts
	estimator, ok := runner.(adapter.Estimator)
	if !ok {
		return 0
	}
	_, config, _ := adapter.Split(a.AdapterConfig) // it was validated when it was stored
	err := recovery.Call("the adapter's Estimate", func() error {
		estimate = estimator.Estimate(config)
		return nil
	})
	if panicked, ok := errors.AsType[*recovery.PanicError](err); ok { // its value may quote the configuration
		q.k.Log.Error("the adapter's Estimate panicked", "agent", a.ID, "adapter", a.AdapterType, "stack", panicked.Stack)
	}
	return min(max(estimate, 0), core.MaxMoney)
}

// loadAdmissionInput reads the input of the admission check for r, except the budget.
func (q *Queue) loadAdmissionInput(ctx context.Context, now time.Time, r heartbeat.Run) (input policy.AdmissionInput, err error) {
	input = policy.AdmissionInput{Now: now, Run: r}
	if input.Company, err = q.store.Companies().Get(ctx, r.CompanyID); err != nil {
		return input, err
	}
	if input.Agent, _, err = kernel.Find(ctx, q.store.Agents(), r.AgentID); err != nil {
		return input, err
	}
	if input.State, _, err = kernel.Find(ctx, q.store.States(), r.AgentID); err != nil {
		return input, err
	}
	if err := q.loadPools(ctx, &input); err != nil {
		return input, err
	}
	if input.Issue, _, err = kernel.Find(ctx, q.store.Issues(), r.IssueID); err != nil {
		return input, err
	}
	if input.Blockers, err = issue.OpenBlockers(ctx, q.store, input.Issue); err != nil {
		return input, err
	}
	hold, err := issue.PausedBy(ctx, q.store, input.Issue)
	input.Held = !hold.IsZero()
	if err != nil || !policy.EvaluateAdmission(input).StartsRun() {
		return input, err
	}
	input.DirectoryLock, err = q.deps.Workspaces.Holder(ctx, policy.WorkspaceProject(r.AgentID, input.Issue))
	return input, err
}

// LoadAndEvaluate reads the complete input for a pending run and evaluates the admission check.
func (q *Queue) LoadAndEvaluate(tx *kernel.Tx, r heartbeat.Run) (policy.AdmissionInput, policy.Decision, error) {
	input, err := q.loadAdmissionInput(tx, tx.Now, r)
	if d := policy.EvaluateAdmission(input); err != nil || !d.StartsRun() {
		return input, d, err
	}
	request := budget.AdmissionRequest{Subject: budget.SubjectOf(r.AgentID, r.ID, input.Issue), RunLimit: input.Agent.Runtime.Heartbeat.MaxRunCost}
	request.Estimate = q.estimateCost(input.EffectiveAgent)
	input.Budget, err = q.deps.Reservations.Admit(tx, request)
	return input, policy.EvaluateAdmission(input), err
}

// LoadAgentInput reads the part of the admission input that does not depend on a run.
func (q *Queue) LoadAgentInput(tx *kernel.Tx, id core.AgentID) (policy.AdmissionInput, error) {
	return q.loadAdmissionInput(tx, tx.Now, heartbeat.Run{Record: kernel.RecordWithID(tx, core.RunID{}), AgentID: id})
}

// loadPools reads the pools of an input whose agent is known, and switches to the
// agent's fallback while its own account is out of quota.
func (q *Queue) loadPools(ctx context.Context, input *policy.AdmissionInput) (err error) {
	company, a := input.Company.ID, input.Agent
	if input.CompanyPool, err = q.LoadPool(ctx, company, ""); err != nil || a.ID.IsZero() {
		return err
	}
	input.EffectiveAgent = a
	if input.ProviderPool, err = q.LoadPool(ctx, company, q.providerName(a)); err != nil || a.Fallback == nil || !policy.IsOutOfQuota(input.ProviderPool, input.Now) {
		return err
	}
	other, _ := a.OnFallback() // it was checked when it was stored
	name := q.providerName(other)
	if name == input.ProviderPool.Name && a.Fallback.Provider == "" {
		name += "/fallback"
	}
	fallbackPool, err := q.LoadPool(ctx, company, name)
	if fallbackPool.HeldUntil.Before(input.ProviderPool.HeldUntil) {
		input.ProviderPool, input.EffectiveAgent, input.PrimaryHeldUntil = fallbackPool, other, input.ProviderPool.HeldUntil
	}
	return err
}
