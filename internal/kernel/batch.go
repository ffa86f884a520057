package kernel

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/paperclip/paperclip/core"
)

// batchTaskKind is scheduled exactly while a company has batches. It makes the scheduler write to
// the company, which applies them if their caller has crashed.
const batchTaskKind = "batch"

// errBatchesPending ends a transaction that must follow the company's stored batches.
var errBatchesPending = errors.New("the company has stored batches")

func scheduleBatchTask(tx *Tx) error { return ScheduleTask(tx, batchTaskKind, tx.Company, tx.Now) }

// rescheduleBatchTask handles batchTaskKind, which can fire only in the transaction that has
// stored the batches.
func rescheduleBatchTask(tx *Tx, _ core.ID[core.ScheduledTask]) error { return scheduleBatchTask(tx) }

// bulkState is shared by a transaction and those nested in it.
type bulkState struct {
	// atomic says that no item may be deferred.
	atomic bool
	// remaining is the number of items that the transaction may still apply.
	remaining int
	// depth counts the items that are being applied, one inside the other.
	depth int
	// checked are the companies whose earlier batches need no further look, and deferred those that got new ones.
	checked, deferred []core.CompanyID
}

type bulkStateKey struct{ *Kernel }

// withBulkState returns the state for a transaction, and a context that carries it to nested ones.
func (k *Kernel) withBulkState(ctx context.Context, outermost bool) (context.Context, *bulkState) {
	state, found := ctx.Value(bulkStateKey{k}).(*bulkState)
	if found && !outermost && state.checked != nil {
		return ctx, state
	}
	state = &bulkState{atomic: !outermost, remaining: BatchSize}
	return context.WithValue(ctx, bulkStateKey{k}, state), state
}

// KeepAtomic makes the rest of the transaction apply every [Bulk] change in full.
func (tx *Tx) KeepAtomic() { tx.bulk.atomic = true }

func (tx *Tx) isBatchFull() bool {
	return !tx.bulk.atomic && (tx.bulk.remaining <= 0 || tx.kernel.Now().Sub(tx.Now) > maxBatchDuration)
}

// orderAfterBatches orders tx after the company's stored batches. An outermost transaction gets
// errBatchesPending; a nested one cannot release its lock, and applies them itself.
func (k *Kernel) orderAfterBatches(tx *Tx, outermost bool) error {
	if slices.Contains(tx.bulk.checked, tx.Company) {
		return nil
	}
	var pending bool
	var err error
	if !tx.Company.IsZero() {
		_, pending, err = Find(tx, k.store.Alarms(), getTaskID(batchTaskKind, tx.Company))
	}
	if !pending {
		tx.bulk.checked = append(tx.bulk.checked, tx.Company)
	} else if outermost {
		return errBatchesPending
	}
	for pending && err == nil {
		pending, err = k.applyBatches(tx, tx.Company)
	}
	return err
}

// applyBatches applies one transaction's share of a company's batches, and reports whether any may be left.
func (k *Kernel) applyBatches(ctx context.Context, company core.CompanyID) (pending bool, err error) {
	ctx, state := k.withBulkState(core.WithActor(ctx, core.System()), true)
	state.checked = []core.CompanyID{company}
	err = k.store.Update(ctx, company, func(ctx context.Context) error {
		tx := &Tx{Context: ctx, Actor: core.System(), Company: company, Now: k.Now(), kernel: k, bulk: state}
		for pending = true; ; {
			batches, err := k.store.Batches().List(tx, core.BatchQuery{Limit: 1})
			if err != nil {
				return err
			}
			if len(batches) == 0 {
				pending = false
				return ScheduleTask(tx, batchTaskKind, company, time.Time{})
			}
			batch := batches[0]
			apply := k.bulkKinds[batch.Kind]
			if apply == nil {
				return fmt.Errorf("%w: batch %v has the kind %q, which this release lacks", core.ErrUnavailable, batch.ID, batch.Kind)
			}
			if err := apply(tx.As(*batch.Actor), batch); err != nil || tx.isBatchFull() {
				return err
			}
		}
	})
	return pending, err
}

// FinishBatches applies all of a company's stored batches. ctx must carry no transaction.
func (k *Kernel) FinishBatches(ctx context.Context, company core.CompanyID) error {
	unlock, err := k.lockBatches(ctx, company)
	if err != nil {
		return err
	}
	defer unlock()
	for ctx.Err() == nil {
		pending, err := k.applyBatches(context.Background(), company) // the batches may be another caller's
		if err != nil || !pending {
			return err
		}
	}
	return ctx.Err()
}

// lockBatches admits one goroutine at a time to a company's batches. Otherwise each waiting
// writer would add a batch to the commit that other companies share.
func (k *Kernel) lockBatches(ctx context.Context, company core.CompanyID) (unlock func(), err error) {
	released := make(chan struct{})
	for {
		holder, held := k.batchLocks.LoadOrStore(company, released)
		if !held {
			return func() {
				k.batchLocks.Delete(company)
				close(released)
			}, nil
		}
		select {
		case <-holder.(chan struct{}):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
