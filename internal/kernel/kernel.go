package kernel

import (
	"context"
	"log/slog"
	"reflect"
	"sync"
	"time"

	"github.com/paperclip/paperclip/core"
)

// Kernel holds what the services of one engine share: the store, the clock, the authorization
// checks and the event listeners. Checks and listeners are added while the engine is assembled,
// before any call.
type Kernel struct {
	Clock core.Clock
	Log   *slog.Logger
	// Poll is the interval of polling for commits whose change notification was lost.
	Poll time.Duration

	store               core.Store
	authorizationChecks []AuthorizationCheck
	listeners           map[reflect.Type][]func(*Tx, any) error
	taskHandlers        map[string]func(*Tx, core.ID[core.ScheduledTask]) error
	redactorSource      RedactorSource
	preCommitHook       PreCommitHook
	bulkKinds           map[string]func(*Tx, core.Batch) error
	// batchLocks has a channel for each company whose batches are being applied.
	batchLocks sync.Map

	mu          sync.Mutex
	subscribers map[*changeSubscriber]struct{}
}

// AuthorizationCheck rejects an actor who lacks the needed access to a company.
type AuthorizationCheck func(ctx context.Context, a core.Actor, company core.CompanyID, need Access) error

type changeSubscriber struct{ notify func(core.CompanyID) }

// NewKernel returns a Kernel with no authorization checks or listeners.
func NewKernel(store core.Store, clock core.Clock, log *slog.Logger, poll time.Duration) *Kernel {
	return &Kernel{
		Clock: clock, Log: log, Poll: poll, store: store,
		listeners:    map[reflect.Type][]func(*Tx, any) error{},
		taskHandlers: map[string]func(*Tx, core.ID[core.ScheduledTask]) error{batchTaskKind: rescheduleBatchTask},
		bulkKinds:    map[string]func(*Tx, core.Batch) error{},
		subscribers:  map[*changeSubscriber]struct{}{},
	}
}

// Now returns the time as it is stored: UTC, to the millisecond.
func (k *Kernel) Now() time.Time { return k.Clock.Now().UTC().Truncate(time.Millisecond) }

// InTx reports whether ctx carries a transaction.
func (k *Kernel) InTx(ctx context.Context) bool { return k.store.InTx(ctx) }

// AddAuthorizationCheck adds a check that every actor but the system must pass.
func (k *Kernel) AddAuthorizationCheck(g AuthorizationCheck) {
	k.authorizationChecks = append(k.authorizationChecks, g)
}

// Authorize returns ctx's actor if it has the needed access to the company.
// The zero company is the instance, which only an operator may use.
func (k *Kernel) Authorize(ctx context.Context, company core.CompanyID, need Access) (core.Actor, error) {
	a, err := core.ActorFrom(ctx)
	switch {
	case err != nil || a.Kind == core.KindSystem:
		return a, err
	case company.IsZero() && (!a.Operator || !a.Company.IsZero()):
		return a, core.Errorf(core.ErrForbidden, "only an operator of this instance may do this")
	case company.IsZero():
		return a, nil
	case !a.Company.IsZero() && a.Company != company:
		return a, core.Errorf(core.ErrForbidden, "this belongs to another company")
	case a.IsAgentOrPlugin() && need > AccessWrite:
		return a, core.Errorf(core.ErrForbidden, "only the board may do this")
	}
	for _, check := range k.authorizationChecks {
		if err := check(ctx, a, company, need); err != nil {
			return a, err
		}
	}
	return a, nil
}

// SubscribeChanges calls notify after commits that add audit events, until stop is called. notify
// must not block. The zero company means "any".
func (k *Kernel) SubscribeChanges(notify func(core.CompanyID)) (stop func()) {
	w := &changeSubscriber{notify}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.subscribers[w] = struct{}{}
	return func() {
		k.mu.Lock()
		defer k.mu.Unlock()
		delete(k.subscribers, w)
	}
}

// NotifyChange notifies the change subscribers that company may have new audit events.
func (k *Kernel) NotifyChange(company core.CompanyID) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for w := range k.subscribers {
		w.notify(company)
	}
}
