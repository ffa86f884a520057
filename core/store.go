package core

import (
	"context"
	"time"
)

// Store is the part of a store that every package needs: transactions and the
// audit log. A transaction travels in a context.
type Store interface {
	// Update runs fn once, in a transaction that holds the company's lock, and returns when it has
	// committed. Writers of one company therefore are serialized, across all nodes. If fn fails or
	// panics, nothing that it wrote is kept.
	//
	// With a context that already carries a transaction, Update joins it; a
	// failure then undoes only what fn wrote. The zero company is the instance:
	// it has a lock of its own, reads the rows of every company, and writes only
	// rows that have none.
	//
	// fn's context must not be used concurrently, or after fn returns. If the
	// schema is newer than this program, Update returns an ErrIncompatible
	// without calling fn. A wait for another node's lock ends with ctx, or with an
	// ErrUnavailable after the store's lock timeout.
	Update(ctx context.Context, company CompanyID, fn func(context.Context) error) error
	// InTx reports whether ctx carries a transaction.
	InTx(ctx context.Context) bool
	// AfterCommit has f called if what the transaction has written so far
	// commits. f must not block. In a host's own transaction it may be dropped.
	AfterCommit(ctx context.Context, f func())
	// Append gives e the company's next Seq and adds it to the audit log.
	Append(ctx context.Context, e Event) Event
	// Events reads the audit log.
	Events(ctx context.Context, q EventQuery) ([]Event, error)
	// Heads returns the latest Seq of each company that has events.
	Heads(ctx context.Context) (map[CompanyID]int64, error)
	// Watch calls hint for commits that other processes make, until ctx ends.
	// Hints may be lost or repeated; the zero company means "any".
	Watch(ctx context.Context, hint func(CompanyID))
	// CheckSchema returns an ErrIncompatible if the schema is newer than this
	// program. It is one small read that takes no lock, so a node may poll it.
	CheckSchema(ctx context.Context) error
	// CheckWritable returns an ErrUnavailable, within a few seconds, if a write cannot
	// commit now. However often it is called, it makes at most about one small write a second.
	CheckWritable(ctx context.Context) error
	Alarms() Table[ID[ScheduledTask], ScheduledTask, ScheduledTaskQuery]
	Batches() Table[ID[Batch], Batch, BatchQuery]
	Receipts() Table[ID[IdempotencyRecord], IdempotencyRecord, Page[ID[IdempotencyRecord]]]
}

// Table stores rows of type T by ids of type K, and lists them by queries of
// type Q. Inside a transaction it sees that transaction's writes and only its
// company's rows. Rows go in and come out as copies.
type Table[K Key, T Row, Q any] interface {
	// Get returns a row or an ErrNotFound.
	Get(ctx context.Context, id K) (T, error)
	// GetMany returns the rows that exist, in the order of ids.
	GetMany(ctx context.Context, ids []K) ([]T, error)
	// Preload reads rows in one query, so that the transaction has them cached.
	Preload(ctx context.Context, ids []K) error
	// CompanyOf returns the company that owns a row, whatever the transaction,
	// or an ErrNotFound. It may still answer for a row that is gone.
	CompanyOf(ctx context.Context, id K) (CompanyID, error)
	// List returns the rows that match, in the order that Q documents.
	List(ctx context.Context, q Q) ([]T, error)
	// ListIDs returns the ids of all rows that match, whatever q's Page, in ascending order.
	ListIDs(ctx context.Context, q Q) ([]K, error)
	// Put inserts or replaces a row. Put and Delete need a transaction, and it
	// is Update that reports their failure.
	Put(ctx context.Context, row T)
	Delete(ctx context.Context, id K)
	// DeleteAll deletes every row that matches, whatever q's Page. It needs a transaction.
	DeleteAll(ctx context.Context, q Q) error
}

// Row is a struct that embeds a [Record].
type Row interface {
	// Key returns the row's id and its company.
	Key() ([16]byte, CompanyID)
}

// Record holds the fields that every stored row has.
type Record[K Key] struct {
	ID        K         `json:"id"`
	CompanyID CompanyID `json:"companyId"`
	CreatedAt time.Time `json:"createdAt"`
	UpdatedAt time.Time `json:"updatedAt"`
}

// Key implements [Row].
func (r Record[K]) Key() ([16]byte, CompanyID) { return r.ID, r.CompanyID }

// MaxPage is the most rows that one list call returns.
const MaxPage = 1000

// Page selects a part of a list. The query of every [Table] embeds one.
type Page[K Key] struct {
	// After is the id of the last row of the previous page.
	After K `json:"afterId"`
	// Limit is the most rows to return. Zero means the list's default, which is
	// MaxPage unless stated; more than MaxPage means MaxPage.
	Limit int `json:"limit" validate:"min=0"`
	// MaxBytes, unless it is zero, lets a list of several rows whose text and JSON exceed it
	// fail with a [PageSizeError] before it has read them all.
	MaxBytes int `json:"-" validate:"min=0"`
}

// Window returns p, so that a store finds the Page in any query.
func (p Page[K]) Window() Page[K] { return p }

// Size returns the most rows that p selects.
func (p Page[K]) Size() int {
	if p.Limit <= 0 {
		return MaxPage
	}
	return min(p.Limit, MaxPage)
}
