package kernel

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/paperclip/paperclip/core"
)

// Tx is one authorized write to one company. It is also the context that
// carries the transaction, so a service called with it joins in.
type Tx struct {
	context.Context
	Actor   core.Actor
	Company core.CompanyID
	// Now is when the company's lock was taken.
	Now time.Time

	kernel *Kernel
	bulk   *bulkState
}

// Update is the write path. It takes the company's lock, authorizes ctx's actor
// and runs fn; the change, its audit entries and what listeners make of it then
// commit together. The rest of a long [Bulk] change follows before Update returns.
func (k *Kernel) Update(ctx context.Context, company core.CompanyID, need Access, fn func(*Tx) error) error {
	if _, err := core.ActorFrom(ctx); err != nil {
		return err
	}
	ctx = k.prefetchRedactor(ctx)
	if k.store.InTx(ctx) {
		_, err := k.runTransaction(ctx, company, need, false, fn)
		return err
	}
	deferred, err := k.runTransaction(ctx, company, need, true, fn)
	for errors.Is(err, errBatchesPending) {
		if err := k.FinishBatches(ctx, company); err != nil {
			return err
		}
		deferred, err = k.runTransaction(ctx, company, need, true, fn)
	}
	for i := 0; i < len(deferred) && err == nil; i++ {
		err = k.FinishBatches(context.WithoutCancel(ctx), deferred[i])
	}
	return err
}

// runTransaction runs fn in one transaction, and returns the companies for which it has stored batches.
func (k *Kernel) runTransaction(ctx context.Context, company core.CompanyID, need Access, outermost bool, fn func(*Tx) error) (deferred []core.CompanyID, err error) {
	ctx, bulk := k.withBulkState(ctx, outermost)
	if outermost {
		defer func() { bulk.checked = nil }() // a context that outlives the transaction gets a new state
	}
	onEnd := func(error) {}
	defer func() { onEnd(err) }()
	err = core.ErrUnavailable // the outcome that the pre-commit hook receives after a panic
	err = k.store.Update(ctx, company, func(ctx context.Context) error {
		actor, err := k.Authorize(ctx, company, need)
		if err != nil {
			return err
		}
		tx := &Tx{Context: ctx, Actor: actor, Company: company, Now: k.Now(), kernel: k, bulk: bulk}
		if err := k.orderAfterBatches(tx, outermost); err != nil {
			return err
		}
		if err := fn(tx); err != nil || !outermost || k.preCommitHook == nil || len(bulk.deferred) > 0 {
			return err
		}
		if work, end := k.preCommitHook(company); work != nil {
			failed := core.ErrUnavailable
			onEnd = func(err error) { end(cmp.Or(err, failed)) }
			failed = work(core.WithActor(context.WithoutCancel(tx), core.System()))
		}
		return nil
	})
	return bulk.deferred, err
}

// PreCommitHook is called at the end of each transaction of a company, except the host's own. It
// returns work to run in the same commit, or nil. If work is not nil, end is called with the
// outcome of both. A failure of work does not fail the transaction.
type PreCommitHook func(core.CompanyID) (work func(context.Context) error, end func(error))

// SetPreCommitHook sets the kernel's one PreCommitHook.
func (k *Kernel) SetPreCommitHook(r PreCommitHook) { k.preCommitHook = r }

// Write is [Kernel.Update] for a function that has a result and an input to
// validate. input may be nil. If it is a pointer and the actor an agent, that
// agent's secrets are hidden in it before fn runs.
func Write[R any](ctx context.Context, k *Kernel, company core.CompanyID, need Access, input any, fn func(*Tx) (R, error)) (R, error) {
	var result, none R
	if company.IsZero() {
		return none, core.Invalid("companyId", "is required")
	}
	var invalid error
	if input != nil {
		invalid = core.Validate(input) // outside the lock, but returned only to an authorized actor
	}
	err := k.Update(ctx, company, need, func(tx *Tx) (err error) {
		if invalid != nil {
			return invalid
		}
		if err := redactSecrets(tx, input); err != nil {
			return err
		}
		result, err = fn(tx)
		return err
	})
	if err != nil {
		return none, err
	}
	return result, nil
}

// Edit is [Write] in the company of an existing row, which fn receives.
func Edit[K core.Key, T core.Row, Q, R any](ctx context.Context, k *Kernel, t core.Table[K, T, Q], id K, need Access, input any, fn func(*Tx, T) (R, error)) (R, error) {
	var none R
	if _, err := core.ActorFrom(ctx); err != nil {
		return none, err
	}
	company, err := t.CompanyOf(ctx, id)
	if err != nil {
		return none, err
	}
	return Write(ctx, k, company, need, input, func(tx *Tx) (R, error) {
		row, err := t.Get(tx, id)
		if err != nil {
			return none, err
		}
		return fn(tx, row)
	})
}

// GetAuthorized returns a row if ctx's actor has the needed access to its company.
func GetAuthorized[K core.Key, T core.Row, Q any](ctx context.Context, k *Kernel, t core.Table[K, T, Q], id K, need Access) (T, error) {
	var none T
	if _, err := core.ActorFrom(ctx); err != nil {
		return none, err
	}
	row, err := t.Get(ctx, id)
	if err != nil {
		return none, err
	}
	_, company := row.Key()
	if _, err := k.Authorize(ctx, company, need); err != nil {
		return none, err
	}
	return row, nil
}

// ListAuthorized validates q and lists its rows if ctx's actor has the needed access to
// the company, to which q must be confined.
func ListAuthorized[K core.Key, T core.Row, Q any](ctx context.Context, k *Kernel, t core.Table[K, T, Q], company core.CompanyID, need Access, q Q) ([]T, error) {
	if err := k.AuthorizeQuery(ctx, company, need, q); err != nil {
		return nil, err
	}
	return t.List(ctx, q)
}

// AuthorizeQuery authorizes a read of one company and validates its query, which may be nil.
func (k *Kernel) AuthorizeQuery(ctx context.Context, company core.CompanyID, need Access, query any) error {
	if company.IsZero() {
		return core.Invalid("companyId", "is required")
	}
	if _, err := k.Authorize(ctx, company, need); err != nil || query == nil {
		return err
	}
	return core.Validate(query)
}

// As returns the same transaction with another actor, whom it does not authorize.
func (tx *Tx) As(a core.Actor) *Tx {
	if a == tx.Actor {
		return tx
	}
	as := *tx
	as.Context, as.Actor = core.WithActor(tx.Context, a), a
	if a.IsAgent() {
		as.Context = context.WithValue(as.Context, impersonatedKey{}, a)
	}
	return &as
}

// AppendAuditEvent adds an entry to the audit log. details may be nil.
func (tx *Tx) AppendAuditEvent(action string, about Entity, details any) core.Event {
	e := core.Event{
		ID: core.NewID[core.ID[core.Event]](), CompanyID: tx.Company, ActorType: tx.Actor.Kind, ActorID: tx.Actor.ID(),
		Action: action, EntityType: about.Type, EntityID: about.ID,
		AgentID: about.Agent, RunID: about.Run, CreatedAt: tx.Now,
	}
	if tx.Actor.IsAgent() {
		e.AgentID, e.RunID = tx.Actor.Agent, tx.Actor.Run
	}
	if details != nil {
		var err error
		if e.Details, err = json.Marshal(details); err != nil {
			panic(fmt.Errorf("kernel: encode the details of audit event %s: %w", action, err))
		}
	}
	tx.AfterCommit(func() { tx.kernel.NotifyChange(tx.Company) })
	return tx.kernel.store.Append(tx, e)
}

// Emit passes a domain event to the listeners that [Listen] registered for its type.
func (tx *Tx) Emit(event any) error {
	system := tx.As(core.System())
	for _, f := range tx.kernel.listeners[reflect.TypeOf(event)] {
		if err := f(system, event); err != nil {
			return err
		}
	}
	return nil
}

// AfterCommit calls [core.Store.AfterCommit].
func (tx *Tx) AfterCommit(f func()) { tx.kernel.store.AfterCommit(tx, f) }
