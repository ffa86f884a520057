package activity

import (
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
)

// SubscriptionID names a subscription.
type SubscriptionID = core.ID[subscriptionKind]

type subscriptionKind struct{}

// Subscription is a durable subscriber's position in its company's audit log.
type Subscription struct {
	core.Record[SubscriptionID]
	Kind    string
	Subject SubscriptionID
	Actions []string
	Paused  bool
	// Revision changes whenever [Dispatcher.Subscribe] is called.
	Revision SubscriptionID
	// Cursor is the Seq up to which nothing is left to deliver.
	Cursor int64
	// Failures counts the failed attempts at the next entry, which is tried again at DueAt.
	Failures int
	DueAt    time.Time
	// Lease belongs to the node that is delivering, until LeaseUntil.
	Lease      SubscriptionID
	LeaseUntil time.Time
}

// EventFilter selects the entries that a subscriber receives.
type EventFilter struct {
	// Actions are filters: "issue.created", "approval.*" or "*". See [CheckActions].
	Actions []string
	// Paused suspends delivery until [Dispatcher.Subscribe] is called without it.
	Paused bool
}

var actionFilter = regexp.MustCompile(`^(\*|[\w-]+(\.[\w-]+)*\.(\*|[\w-]+))$`)

// CheckActions rejects a filter that is not an action, a prefix of actions that ends in ".*", or
// "*". field names the list.
func CheckActions(field string, filters []string) error {
	for i, f := range filters {
		if !actionFilter.MatchString(f) {
			return core.Invalid(field+"."+strconv.Itoa(i), `must be an action such as "issue.created", a group such as "approval.*", or "*"`)
		}
	}
	return nil
}

func (s Subscription) matches(e core.Event) bool {
	return slices.ContainsFunc(s.Actions, func(f string) bool {
		prefix, group := strings.CutSuffix(f, "*")
		return f == e.Action || group && strings.HasPrefix(e.Action, prefix)
	})
}

func subscriptionID(company core.CompanyID, kind string, subject [16]byte) SubscriptionID {
	return core.DeriveID[SubscriptionID](company, "subscription", kind, SubscriptionID(subject).String())
}

// Subscribe makes or changes the subscription of a subject, which is any id, in tx's company. A
// new one starts with tx's own entries. One that exists keeps its cursor, and its backoff is
// reset. The caller writes the audit entry.
func (c *Dispatcher) Subscribe(tx *kernel.Tx, kind string, subject [16]byte, want EventFilter) error {
	id := subscriptionID(tx.Company, kind, subject)
	s, found, err := kernel.Find(tx, c.store.Subscriptions(), id)
	switch {
	case err != nil:
	case !found:
		s = Subscription{Record: kernel.RecordWithID(tx, id), Kind: kind, Subject: subject}
		var latest []core.Event
		latest, err = c.store.Events(tx, core.EventQuery{CompanyID: tx.Company, Limit: 1})
		if len(latest) > 0 {
			s.Cursor = latest[0].Seq
		}
	case !slices.Equal(s.Actions, want.Actions): // what the old filters skipped stays skipped
		var matched []core.Event
		matched, s.Cursor, _, err = c.readMatching(tx, s, s.Cursor)
		if len(matched) > 0 {
			s.Cursor = matched[0].Seq - 1
		}
	}
	if err != nil {
		return err
	}
	s.Actions, s.Paused, s.Revision = want.Actions, want.Paused, core.NewID[SubscriptionID]()
	s.Failures, s.DueAt, s.UpdatedAt = 0, time.Time{}, tx.Now
	c.store.Subscriptions().Put(tx, s)
	tx.AfterCommit(func() { c.withNode(func(n *node) { n.scheduleConsumer(n.getConsumer(s)) }) })
	return nil
}

// Unsubscribe removes a subject's subscription, if it has one, and what was left to deliver.
func (c *Dispatcher) Unsubscribe(tx *kernel.Tx, kind string, subject [16]byte) {
	c.store.Subscriptions().Delete(tx, subscriptionID(tx.Company, kind, subject))
}

// readMatching reads one page of the entries that follow the Seq after. It returns those that
// match s, the Seq at which the page ends, and whether more may follow.
func (c *Dispatcher) readMatching(ctx context.Context, s Subscription, after int64) (matched []core.Event, end int64, more bool, err error) {
	page, err := c.store.Events(ctx, core.EventQuery{CompanyID: s.CompanyID, Oldest: true, After: after, Limit: core.MaxPage})
	end, more = after+int64(len(page)), len(page) == core.MaxPage
	return slices.DeleteFunc(page, func(e core.Event) bool { return !s.matches(e) }), end, more, err
}
