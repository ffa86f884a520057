package simulation_test

import (
	"context"
	"fmt"
	"sync"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/core"
)

// fault is what becomes of one transaction.
type fault string

const (
	none fault = "ok"
	// refused fails before it runs.
	refused fault = "refused"
	// unconfirmed commits, but its caller is told that it failed, and its hooks are not called.
	unconfirmed fault = "unconfirmed"
)

var errInjected = fmt.Errorf("%w: injected", core.ErrUnavailable)

// faultyStore fails transactions according to a plan.
type faultyStore struct {
	paperclip.Store

	mu      sync.Mutex
	faults  []fault
	thenCut bool
	failed  int
}

type unconfirmedKey struct{}

// plan sets the fate of the next transactions. thenCut refuses all that follow them.
func (s *faultyStore) plan(faults []fault, thenCut bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults, s.thenCut = faults, thenCut
}

// heal drops the plan, and returns how many transactions have failed since the last call.
func (s *faultyStore) heal() (failed int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	failed, s.failed, s.faults, s.thenCut = s.failed, 0, nil, false
	return failed
}

func (s *faultyStore) next() fault {
	s.mu.Lock()
	defer s.mu.Unlock()
	f := none
	if len(s.faults) > 0 {
		f, s.faults = s.faults[0], s.faults[1:]
	} else if s.thenCut {
		f = refused
	}
	if f != none {
		s.failed++
	}
	return f
}

func (s *faultyStore) Update(ctx context.Context, company core.CompanyID, fn func(context.Context) error) error {
	if s.InTx(ctx) {
		return s.Store.Update(ctx, company, fn)
	}
	switch s.next() {
	case refused:
		return errInjected
	case unconfirmed:
		if err := s.Store.Update(context.WithValue(ctx, unconfirmedKey{}, true), company, fn); err != nil {
			return err
		}
		return errInjected
	}
	return s.Store.Update(ctx, company, fn)
}

func (s *faultyStore) AfterCommit(ctx context.Context, f func()) {
	if ctx.Value(unconfirmedKey{}) == nil {
		s.Store.AfterCommit(ctx, f)
	}
}
