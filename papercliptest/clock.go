package papercliptest

import (
	"slices"
	"sync"
	"time"
)

// Clock is a fake paperclip.Clock that moves only when it is advanced.
type Clock struct {
	mu     sync.Mutex
	now    time.Time
	timers []*timer // soonest first
}

type timer struct {
	at time.Time
	f  func()
}

// NewClock returns a Clock that is set to start.
func NewClock(start time.Time) *Clock { return &Clock{now: start} }

// Now returns c's current time.
func (c *Clock) Now() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.now
}

// AfterFunc has f called by the Advance that passes d, or at once in a goroutine of
// its own if d is not positive.
func (c *Clock) AfterFunc(d time.Duration, f func()) (stop func() bool) {
	if d <= 0 {
		go f()
		return func() bool { return false }
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	t := &timer{c.now.Add(d), f}
	i := slices.IndexFunc(c.timers, func(other *timer) bool { return other.at.After(t.at) })
	if i < 0 {
		i = len(c.timers)
	}
	c.timers = slices.Insert(c.timers, i, t)
	return func() bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		i := slices.Index(c.timers, t)
		if i >= 0 {
			c.timers = slices.Delete(c.timers, i, i+1)
		}
		return i >= 0
	}
}

// Advance jumps ahead by d and then calls the timers that it passed, as on a machine
// that has slept. [Kit.Advance] lets the engine act along the way.
func (c *Clock) Advance(d time.Duration) {
	c.mu.Lock()
	c.now = c.now.Add(d)
	n := 0
	for n < len(c.timers) && !c.timers[n].at.After(c.now) {
		n++
	}
	due := slices.Clone(c.timers[:n])
	c.timers = slices.Delete(c.timers, 0, n)
	c.mu.Unlock()
	for _, t := range due {
		t.f()
	}
}

// untilNext returns the time to the next timer, or limit if that is shorter.
func (c *Clock) untilNext(limit time.Duration) time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.timers) == 0 {
		return limit
	}
	return min(limit, c.timers[0].at.Sub(c.now))
}
