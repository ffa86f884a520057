package activity

import (
	"cmp"
	"context"
	"time"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/backoff"
	"github.com/paperclip/paperclip/internal/kernel"
)

const (
	// handlerTimeout bounds an attempt, in real time. A lease outlasts it.
	handlerTimeout = time.Minute
	leaseDuration  = 90 * time.Second
	// The wait after a failure doubles from minBackoff to maxBackoff.
	minBackoff = time.Second
	maxBackoff = 5 * time.Minute
	// cursorSaveInterval is the number of unmatched entries after which the cursor is stored. Together
	// with those added meanwhile, they fit the page that [Dispatcher.Subscribe] reads.
	cursorSaveInterval = core.MaxPage / 2
)

// Handler delivers one entry, as the system and outside any transaction. ctx ends after a
// minute, or when the engine stops. After an error the same entry comes again, without end:
// to give up on it, return nil.
type Handler func(ctx context.Context, p *DeliveryAttempt) error

// DeliveryAttempt is one attempt to deliver an entry.
type DeliveryAttempt struct {
	Subject [16]byte
	Event   core.Event
	// Attempt counts from 1.
	Attempt int

	// RetryIn, if the handler sets it, replaces the backoff after its error.
	RetryIn time.Duration
	// Then, if the handler sets it, runs in the transaction that stores the outcome. It is
	// dropped if the subscription has gone, or if the engine's stopping failed the attempt.
	Then func(*kernel.Tx) error
}

// consumer delivers one subscription's entries.
type consumer struct {
	task
	node    *node
	company core.CompanyID
	id      SubscriptionID
	// skippedSeq is the Seq up to which no entry matches revision's filters. It is ahead of the stored
	// cursor, so that unmatched entries cost no write.
	skippedSeq int64
	revision   SubscriptionID
}

// cursor returns the Seq after which an entry may match s.
func (f *consumer) cursor(s Subscription) int64 {
	if f.revision != s.Revision {
		return s.Cursor
	}
	return max(s.Cursor, f.skippedSeq)
}

func (f *consumer) deliverPending() time.Time {
	n := f.node
	next, err := f.deliverPage()
	if err != nil && n.ctx.Err() == nil {
		n.k.Log.Error("cannot deliver events", "company", f.company, "subscription", f.id, "err", err)
		return n.k.Now().Add(minBackoff)
	}
	return next
}

// deliverPage delivers a page of entries, and returns when to go on.
func (f *consumer) deliverPage() (next time.Time, err error) {
	n, now := f.node, f.node.k.Now()
	s, found, err := kernel.Find(n.ctx, n.store.Subscriptions(), f.id)
	switch {
	case err != nil:
		return next, err
	case !found || s.Paused || n.handlers[s.Kind] == nil:
		n.removeConsumer(f)
		return next, nil
	case s.DueAt.After(now):
		return s.DueAt, nil
	case s.LeaseUntil.After(now):
		return s.LeaseUntil, nil
	}
	matched, end, more, err := n.readMatching(n.ctx, s, f.cursor(s))
	if err != nil {
		return next, err
	}
	if len(matched) > 0 {
		return now, f.deliverEvents(s, matched, end)
	}
	f.skippedSeq, f.revision = end, s.Revision
	if end-s.Cursor >= cursorSaveInterval {
		err = f.editSubscription(n.ctx, func(tx *kernel.Tx, stored Subscription) error {
			if stored.Revision == s.Revision && stored.Cursor < end {
				stored.Cursor = end
				n.store.Subscriptions().Put(tx, stored)
			}
			return nil
		})
	}
	if more {
		next = now
	}
	return next, err
}

// editSubscription calls change with the stored subscription, if there is one, under its company's lock.
func (f *consumer) editSubscription(ctx context.Context, change func(*kernel.Tx, Subscription) error) error {
	return f.node.k.Update(ctx, f.company, kernel.AccessOwner, func(tx *kernel.Tx) error {
		s, found, err := kernel.Find(tx, f.node.store.Subscriptions(), f.id)
		if !found {
			return err
		}
		return change(tx, s)
	})
}

// deliverEvents takes the lease, unless s has changed since it was read, and delivers entries
// until one fails. matched holds all entries that match s up to the Seq end.
func (f *consumer) deliverEvents(s Subscription, matched []core.Event, end int64) error {
	n, lease, held := f.node, core.NewID[SubscriptionID](), false
	uncancelled := context.WithoutCancel(n.ctx) // a node that stops gives its lease back
	err := f.editSubscription(uncancelled, func(tx *kernel.Tx, stored Subscription) error {
		held = stored.Revision == s.Revision && stored.Cursor == s.Cursor && stored.Failures == s.Failures && !stored.LeaseUntil.After(tx.Now)
		if held {
			stored.Lease, stored.LeaseUntil = lease, tx.Now.Add(leaseDuration)
			n.store.Subscriptions().Put(tx, stored)
		}
		return nil
	})
	for ; held && err == nil; matched, s.Failures = matched[1:], 0 {
		p := &DeliveryAttempt{Subject: s.Subject, Event: matched[0], Attempt: s.Failures + 1}
		failure := n.callHandler(s.Kind, p)
		stopping, next := n.ctx.Err() != nil, end
		held = false
		if len(matched) > 1 {
			next = matched[1].Seq - 1
		}
		err = f.editSubscription(uncancelled, func(tx *kernel.Tx, stored Subscription) error {
			if stored.Lease != lease {
				return nil
			}
			same := stored.Revision == s.Revision
			switch {
			case failure == nil && same:
				stored.Cursor, stored.Failures, stored.DueAt = next, 0, time.Time{}
			case failure == nil:
				stored.Cursor = max(stored.Cursor, p.Event.Seq)
			case stopping:
				p.Then = nil
			case same:
				stored.Failures = p.Attempt
				stored.DueAt = tx.Now.Add(cmp.Or(p.RetryIn, backoff.Delay(minBackoff, maxBackoff, s.Failures)))
			}
			stored.LeaseUntil = tx.Now.Add(leaseDuration)
			held = failure == nil && same && !stopping && len(matched) > 1
			if !held {
				stored.Lease, stored.LeaseUntil = SubscriptionID{}, time.Time{}
			}
			n.store.Subscriptions().Put(tx, stored)
			if p.Then == nil {
				return nil
			}
			if err := p.Then(tx); err != nil || !held {
				return err
			}
			stored, _, err := kernel.Find(tx, n.store.Subscriptions(), f.id)
			held = stored.Revision == s.Revision
			if !held && stored.Lease == lease { // Then has changed it
				stored.Lease, stored.LeaseUntil = SubscriptionID{}, time.Time{}
				n.store.Subscriptions().Put(tx, stored)
			}
			return err
		})
	}
	return err
}

func (n *node) callHandler(kind string, p *DeliveryAttempt) error {
	ctx, cancel := context.WithTimeout(n.ctx, handlerTimeout)
	defer cancel()
	defer n.attempts.Add(1)
	err := n.handlers[kind](ctx, p)
	if err != nil && n.ctx.Err() == nil {
		n.k.Log.Warn("an event was not delivered", "company", p.Event.CompanyID, "kind", kind, "action", p.Event.Action, "attempt", p.Attempt, "err", err)
	}
	return err
}
