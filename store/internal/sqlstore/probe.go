package sqlstore

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/paperclip/paperclip/core"
)

const (
	// probeInterval is how long the result of a probe is reused.
	probeInterval = time.Second
	// probeTimeout is how long a probe may take before the store counts as not writable.
	probeTimeout = 3 * time.Second
	// recoveryBytes is what a probe writes after a storage failure. On a full disk a small
	// write can still fit in space that the database has allocated.
	recoveryBytes = 1 << 20
)

var errProbeTimeout = fmt.Errorf("%w: a write did not commit within %v", core.ErrUnavailable, probeTimeout)

// prober is the state of CheckWritable.
type prober struct {
	mu     sync.Mutex
	latest *probe
	// storageFailed is set by a write's StorageFailed, and cleared when a probe starts.
	storageFailed bool
}

// probe is one trial write. err and endedAt are set before done is closed.
type probe struct {
	deadline, endedAt time.Time
	done              chan struct{}
	err               error
}

// isCurrent reports whether p's result can be used. It needs prober.mu.
func (p *probe) isCurrent(storageFailed bool) bool {
	if p.endedAt.IsZero() {
		return time.Since(p.deadline) < probeTimeout // later, its connection may be dead
	}
	return time.Since(p.endedAt) < probeInterval && (p.err != nil || !storageFailed)
}

// CheckWritable implements [core.Store].
func (s *Store) CheckWritable(ctx context.Context) error {
	p := s.getOrStartProbe()
	select {
	case <-p.done:
		return p.err
	default: // a finished probe counts even after its deadline
	}
	select {
	case <-p.done:
		return p.err
	case <-time.After(time.Until(p.deadline)):
		return errProbeTimeout
	case <-ctx.Done():
		return ctx.Err()
	}
}

// getOrStartProbe returns the probe that is running or recent, or else starts one.
func (s *Store) getOrStartProbe() *probe {
	s.prober.mu.Lock()
	defer s.prober.mu.Unlock()
	if p := s.prober.latest; p != nil && p.isCurrent(s.prober.storageFailed) {
		return p
	}
	p := &probe{deadline: time.Now().Add(probeTimeout), done: make(chan struct{})}
	recovering := s.prober.storageFailed
	s.prober.latest, s.prober.storageFailed = p, false
	go func() { // a driver may block beyond the deadline
		defer close(p.done)
		err := s.writeProbe(p.deadline, recovering)
		s.prober.mu.Lock()
		defer s.prober.mu.Unlock()
		p.err, p.endedAt = err, time.Now()
		s.prober.storageFailed = s.prober.storageFailed || recovering && err != nil
	}()
	return p
}

// writeProbe commits a write that leaves no row. It queues like any other write, but under a unique lock, so
// that no frozen node can block it.
func (s *Store) writeProbe(deadline time.Time, recovering bool) error {
	ctx, cancel := context.WithDeadline(context.Background(), deadline)
	defer cancel()
	var payload []byte
	if recovering {
		payload = make([]byte, recoveryBytes/2)
		_, _ = rand.Read(payload) // it cannot fail; random data does not compress
	}
	id := core.NewID[core.CompanyID]()
	script := fmt.Sprintf("INSERT INTO %[1]sprobes VALUES (%[2]s, '%[3]s'); DELETE FROM %[1]sprobes WHERE id = %[2]s; DELETE FROM %[1]sheads WHERE company_id = %[2]s",
		prefix, headKey(id), hex.EncodeToString(payload))
	err := s.Update(ctx, id, func(ctx context.Context) error { return s.scope(ctx).session.flush(script) })
	if errors.Is(err, context.DeadlineExceeded) {
		return errProbeTimeout
	}
	return err
}

// recordWriteFailure records a storage failure for the next probe.
func (s *Store) recordWriteFailure(err error) {
	if s.classifyError(err) == StorageFailed {
		s.prober.mu.Lock()
		defer s.prober.mu.Unlock()
		s.prober.storageFailed = true
	}
}
