package heartbeat

import (
	"context"
	"time"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
)

// PoolID names a [Pool].
type PoolID = core.ID[poolKind]

type poolKind struct{}

// Pool is a company's runs on one provider account or, if Name is empty, all its runs.
type Pool struct {
	core.Record[PoolID]
	Name string `json:"name"`
	// MaxRuns caps a provider account's concurrent runs. Zero means no cap.
	MaxRuns int `json:"maxConcurrentRuns"`
	Running int `json:"runningRuns"`
	// HeldUntil is when the next run may start, after a report that the quota is exhausted.
	HeldUntil time.Time `json:"heldUntil"`
	// Strikes counts such reports since the last success.
	Strikes int `json:"strikes"`
	// Spacing is the pause after the next start, while held runs are being released.
	// Exhausted says that the hold is for quota rather than for that pause.
	Spacing   time.Duration `json:"-"`
	Exhausted bool          `json:"-"`
	// Line holds the agents that wait under the cap, in FIFO order.
	Line []core.AgentID `json:"-"`
	// Drainer is the node that last replaced short runs of the company by others, and DrainedAt the real time of that.
	Drainer   NodeID    `json:"-"`
	DrainedAt time.Time `json:"-"`
}

// PoolQuery selects the pools of a company, by name.
type PoolQuery struct {
	core.Page[PoolID]
	CompanyID core.CompanyID `json:"-"`
	// Named leaves out the company's own pool.
	Named bool `json:"-"`
}

// Providers returns the provider accounts that a company has used or set.
func (s *Service) Providers(ctx context.Context, q PoolQuery) ([]Pool, error) {
	q.Named = true
	return kernel.ListAuthorized(ctx, s.k, s.store.Pools(), q.CompanyID, kernel.AccessRead, q)
}

// ProviderPatch edits a provider account.
type ProviderPatch struct {
	Name    string `json:"name" validate:"filled,name"`
	MaxRuns *int   `json:"maxConcurrentRuns,omitzero" validate:"omitnil,min=0,max=10000"`
	// Release ends a quota hold now.
	Release bool `json:"release,omitzero"`
}

// SetProvider caps a provider account, or releases its hold. Only the board may.
func (s *Service) SetProvider(ctx context.Context, company core.CompanyID, patch ProviderPatch) (Pool, error) {
	return s.queue.SetProvider(ctx, company, patch)
}
