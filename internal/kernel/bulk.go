package kernel

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/paperclip/paperclip/core"
)

// Limits on the share of a [Bulk] change that one transaction applies.
const (
	// BatchSize is the number of items. Each KiB of a stored batch counts as one more.
	BatchSize = 200
	// maxBatchBytes ends a stored batch of large items, and maxBatchDuration a transaction of slow ones.
	maxBatchBytes    = 256 << 10
	maxBatchDuration = 100 * time.Millisecond
	// maxNestedItems is the longest list that an item applies in its own transaction regardless of BatchSize.
	maxNestedItems = 8
)

// Bulk applies a change with arguments A to any number of items T, in short transactions.
//
// The calling transaction applies the first items and stores the rest as batches. Once it has
// committed, [Kernel.Update] applies those before it returns, and before it admits another write to
// the company. Writers therefore see all of the change or none of it, also after a crash, while
// readers may see it in progress. A host's transaction applies every item itself.
type Bulk[A, T any] struct {
	kind    string
	preload func(context.Context, []T) error
	apply   func(*Tx, A, T) error
}

// batchPayload is the content of a stored batch.
type batchPayload[A, T any] struct {
	Args  A
	Items []T
}

// NewBulk registers a kind of bulk change. kind and the JSON of A and T are stored, so they must stay
// readable by later releases. preload, which may be nil, reads ahead for some items. An error from
// apply fails the calling transaction; in a stored batch it skips the item and is audited.
func NewBulk[A, T any](k *Kernel, kind string, preload func(context.Context, []T) error, apply func(tx *Tx, args A, item T) error) Bulk[A, T] {
	b := Bulk[A, T]{kind, preload, apply}
	k.bulkKinds[kind] = b.applyStored
	return b
}

// Apply applies the change to items in order, after the items that tx has deferred already.
func (b Bulk[A, T]) Apply(tx *Tx, args A, items []T) error {
	state := tx.bulk
	count := len(items)
	if !state.atomic && (state.depth == 0 || count > maxNestedItems) {
		count = min(count, max(state.remaining, 0))
	}
	if err := b.preloadItems(tx, items[:count]); err != nil {
		return err
	}
	state.remaining -= count
	for _, item := range items[:count] {
		if err := b.applyItem(tx, args, item); err != nil {
			return err
		}
	}
	return b.storeItems(tx, args, items[count:])
}

// Defer is Apply that leaves every item to later transactions, unless tx is a host's.
func (b Bulk[A, T]) Defer(tx *Tx, args A, items []T) error {
	if tx.bulk.atomic {
		return b.Apply(tx, args, items)
	}
	tx.bulk.remaining = 0
	return b.storeItems(tx, args, items)
}

func (b Bulk[A, T]) preloadItems(tx *Tx, items []T) error {
	if b.preload == nil || len(items) == 0 {
		return nil
	}
	return b.preload(tx, items)
}

func (b Bulk[A, T]) applyItem(tx *Tx, args A, item T) error {
	tx.bulk.depth++
	defer func() { tx.bulk.depth-- }()
	return b.apply(tx, args, item)
}

func (b Bulk[A, T]) storeItems(tx *Tx, args A, items []T) error {
	if len(items) == 0 {
		return nil
	}
	for len(items) > 0 {
		var encoded []json.RawMessage
		for size := 0; len(items) > 0 && len(encoded) < BatchSize && size < maxBatchBytes; items = items[1:] {
			item, err := json.Marshal(items[0])
			if err != nil {
				return err
			}
			encoded = append(encoded, item)
			size += len(item)
		}
		if err := putBatch(tx, core.Batch{Record: NewRecord[core.ID[core.Batch]](tx), Kind: b.kind, Actor: new(tx.Actor)}, args, encoded); err != nil {
			return err
		}
	}
	if !slices.Contains(tx.bulk.deferred, tx.Company) {
		tx.bulk.deferred = append(tx.bulk.deferred, tx.Company)
	}
	return scheduleBatchTask(tx)
}

func putBatch[A, T any](tx *Tx, batch core.Batch, args A, items []T) (err error) {
	batch.Payload, err = json.Marshal(batchPayload[A, T]{args, items})
	if err != nil {
		return err
	}
	tx.kernel.store.Batches().Put(tx, batch)
	return nil
}

// applyStored applies at least one item of batch, and stores those for which tx has no capacity.
func (b Bulk[A, T]) applyStored(tx *Tx, batch core.Batch) error {
	var payload batchPayload[A, T]
	if err := json.Unmarshal(batch.Payload, &payload); err != nil {
		return fmt.Errorf("%w: decode batch %v: %w", core.ErrUnavailable, batch.ID, err)
	}
	if err := b.preloadItems(tx, payload.Items); err != nil {
		return err
	}
	k := tx.kernel
	for i, item := range payload.Items {
		if i > 0 && tx.isBatchFull() {
			return putBatch(tx, batch, payload.Args, payload.Items[i:])
		}
		tx.bulk.remaining--
		err := k.Update(tx.As(core.System()), tx.Company, AccessOwner, func(nested *Tx) error { return b.applyItem(nested.As(tx.Actor), payload.Args, item) })
		if errors.Is(err, core.ErrUnavailable) {
			return err
		}
		if err != nil { // retrying it would block the company's writes for good
			k.Log.Error("an item of a bulk change was skipped", "company", tx.Company, "kind", b.kind, "err", err)
			tx.AppendAuditEvent("company.bulk_item_skipped", Entity{Type: "company", ID: tx.Company.String()}, Attrs{"kind": b.kind, "item": item, "error": err.Error()})
		}
	}
	tx.bulk.remaining -= len(batch.Payload) >> 10
	k.store.Batches().Delete(tx, batch.ID)
	return nil
}
