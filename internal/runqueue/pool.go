package runqueue

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/internal/policy"
)

func poolEntity(p heartbeat.Pool) kernel.Entity {
	return kernel.Entity{Type: "provider_account", ID: p.Name}
}

// LoadPool returns the pool of a provider account, or the company's if name is empty. One that is not
// stored has a zero CreatedAt.
func (q *Queue) LoadPool(ctx context.Context, company core.CompanyID, name string) (heartbeat.Pool, error) {
	id := core.DeriveID[heartbeat.PoolID](company, "pool", name)
	p, _, err := kernel.Find(ctx, q.store.Pools(), id)
	p.ID, p.CompanyID, p.Name = id, company, name
	return p, err
}

// PutPool stores p. It does not advance UpdatedAt, so that one run's end and another's start together write
// nothing.
func (q *Queue) PutPool(tx *kernel.Tx, p heartbeat.Pool) {
	p.CreatedAt, p.UpdatedAt = cmp.Or(p.CreatedAt, tx.Now), cmp.Or(p.UpdatedAt, tx.Now)
	q.store.Pools().Put(tx, p)
}

// providerName returns the name of the provider account that an agent runs on.
func (q *Queue) providerName(a agent.Agent) string {
	_, info, _ := q.deps.Adapters.Get(a.AdapterType) // without the adapter, its runs fail as they start
	return cmp.Or(a.Runtime.Provider, info.Provider, a.ID.String())
}

// addPoolWaiter adds an agent to the wait queue of a pool that is at its cap.
func (q *Queue) addPoolWaiter(tx *kernel.Tx, p heartbeat.Pool, id core.AgentID) {
	if !slices.Contains(p.Line, id) {
		p.Line = append(p.Line, id)
		q.PutPool(tx, p)
	}
}

// wakePoolWaiters stores a pool that may have a free slot, and marks its waiting agents as due in queue
// order.
func (q *Queue) wakePoolWaiters(tx *kernel.Tx, p heartbeat.Pool) error {
	waiters := p.Line
	p.Line = nil
	for i, id := range waiters {
		err := q.editState(tx, id, func(st *heartbeat.State) {
			advanceDueTime(st, tx.Now.Add(time.Duration(i-len(waiters))*time.Millisecond))
			if st.Pending > 0 {
				p.Line = append(p.Line, id)
			}
		})
		if err != nil {
			return err
		}
	}
	q.PutPool(tx, p)
	return nil
}

// releasePools frees the slots of a run that has ended, and holds its provider
// account if the run found the quota exhausted.
func (q *Queue) releasePools(tx *kernel.Tx, r heartbeat.Run, out policy.Outcome) error {
	for _, name := range []string{"", r.Provider} {
		p, err := q.LoadPool(tx, tx.Company, name)
		if err != nil {
			return err
		}
		p.Running--
		switch {
		case name == "":
		case policy.IsQuota(out.Code):
			p = policy.WithQuotaError(p, tx.Now, out.NotBefore)
			tx.AppendAuditEvent("provider_account.held", poolEntity(p), kernel.Attrs{"until": p.HeldUntil, "runId": r.ID})
		case out.Status == heartbeat.Succeeded:
			p.Strikes = 0
		}
		if err := q.wakePoolWaiters(tx, p); err != nil {
			return err
		}
	}
	return nil
}

// SetProvider implements [heartbeat.Service.SetProvider].
func (q *Queue) SetProvider(ctx context.Context, company core.CompanyID, patch heartbeat.ProviderPatch) (heartbeat.Pool, error) {
	return kernel.Write(ctx, q.k, company, kernel.AccessAdmin, patch, func(tx *kernel.Tx) (heartbeat.Pool, error) {
		p, err := q.LoadPool(tx, company, patch.Name)
		changes := core.Changes{}
		kernel.Set(changes, "maxConcurrentRuns", &p.MaxRuns, patch.MaxRuns)
		if patch.Release && p.HeldUntil.After(tx.Now) {
			kernel.Set(changes, "heldUntil", &p.HeldUntil, &tx.Now)
		}
		if err != nil || len(changes) == 0 {
			return p, err
		}
		p.UpdatedAt = tx.Now
		q.PutPool(tx, p)
		tx.AppendAuditEvent("provider_account.updated", poolEntity(p), changes)
		if err := q.MarkAllAgentsDue(tx); err != nil {
			return p, err
		}
		return q.LoadPool(tx, company, patch.Name)
	})
}
