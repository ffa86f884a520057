package activity

import (
	"context"
	"iter"
	"maps"
	"slices"
	"sync"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
)

// Subscribe returns the entries that are committed from now on, by any node: those
// of one company or, for an operator who passes the zero id, of all.
//
// Each company's entries arrive once and in order. They are read from the store,
// so a slow reader misses none and holds nobody up. The sequence ends with ctx, or
// after an error that says that the actor has lost access. After a failure of the
// store it yields the error and, if the reader goes on, tries again.
func (s *Service) Subscribe(ctx context.Context, company core.CompanyID) (iter.Seq2[core.Event, error], error) {
	if company.IsZero() {
		if _, err := s.k.Authorize(ctx, company, kernel.AccessRead); err != nil {
			return nil, err
		}
		sequences, err := s.store.Heads(ctx)
		return s.streamEvents(ctx, company, sequences), err
	}
	latest, err := s.List(ctx, core.EventQuery{CompanyID: company, Limit: 1})
	if err != nil {
		return nil, err
	}
	var seq int64
	if len(latest) > 0 {
		seq = latest[0].Seq
	}
	return s.Resume(ctx, company, seq)
}

// Resume is Subscribe for one company, starting after the entry with the given
// Seq. Zero starts at the first entry.
func (s *Service) Resume(ctx context.Context, company core.CompanyID, after int64) (iter.Seq2[core.Event, error], error) {
	if err := s.k.AuthorizeQuery(ctx, company, kernel.AccessRead, nil); err != nil {
		return nil, err
	}
	return s.streamEvents(ctx, company, map[core.CompanyID]int64{company: after}), nil
}

// changeSet holds the companies that may have entries that a subscription has not read.
type changeSet struct {
	mu      sync.Mutex
	pending map[core.CompanyID]bool
	signal  chan struct{}
}

func (h *changeSet) add(company core.CompanyID) {
	h.mu.Lock()
	h.pending[company] = true
	h.mu.Unlock()
	select {
	case h.signal <- struct{}{}:
	default:
	}
}

func (h *changeSet) take() []core.CompanyID {
	h.mu.Lock()
	defer h.mu.Unlock()
	defer clear(h.pending)
	return slices.Collect(maps.Keys(h.pending))
}

// streamEvents yields entries after the cursors, which it advances, so that ranging
// over the sequence again goes on where the last loop left off.
func (s *Service) streamEvents(ctx context.Context, scope core.CompanyID, cursors map[core.CompanyID]int64) iter.Seq2[core.Event, error] {
	return func(yield func(core.Event, error) bool) {
		h := &changeSet{pending: map[core.CompanyID]bool{scope: true}, signal: make(chan struct{}, 1)}
		defer s.k.SubscribeChanges(func(company core.CompanyID) {
			switch {
			case scope.IsZero():
				h.add(company)
			case company == scope || company.IsZero():
				h.add(scope)
			}
		})()
		for ctx.Err() == nil {
			more, err := s.yieldUnread(ctx, scope, h.take(), cursors, yield)
			if !more || ctx.Err() != nil || err != nil && (!yield(core.Event{}, err) || core.IsRefusal(err)) {
				return
			}
			stop := s.k.Clock.AfterFunc(s.k.Poll, func() { h.add(scope) })
			select {
			case <-h.signal:
			case <-ctx.Done():
			}
			stop()
		}
	}
}

// yieldUnread yields the unread entries of the changed companies. more is false once the reader has stopped.
func (s *Service) yieldUnread(ctx context.Context, scope core.CompanyID, changed []core.CompanyID,
	cursors map[core.CompanyID]int64, yield func(core.Event, error) bool,
) (more bool, err error) {
	if _, err := s.k.Authorize(ctx, scope, kernel.AccessRead); err != nil {
		return true, err
	}
	if slices.Contains(changed, core.CompanyID{}) {
		sequences, err := s.store.Heads(ctx)
		if err != nil {
			return true, err
		}
		maps.DeleteFunc(sequences, func(company core.CompanyID, seq int64) bool { return seq <= cursors[company] })
		changed = slices.Collect(maps.Keys(sequences))
	}
	for _, company := range changed {
		for full := true; full; {
			events, err := s.store.Events(ctx, core.EventQuery{CompanyID: company, Oldest: true, After: cursors[company], Limit: MaxLimit})
			if err != nil {
				return true, err
			}
			for _, e := range events {
				cursors[company] = e.Seq
				if !yield(e, nil) {
					return false, nil
				}
			}
			full = len(events) == MaxLimit
		}
	}
	return true, nil
}
