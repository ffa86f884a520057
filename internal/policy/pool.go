package policy

import (
	"slices"
	"time"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/backoff"
)

// How a provider account is held and released.
const (
	// Without a reset time, a hold doubles from minHold to maxHold.
	minHold = time.Minute
	maxHold = time.Hour
	// After a hold, runs start initialSpacing apart, and then ever closer together.
	initialSpacing = 30 * time.Second
	// rampWindow is how long after its hold an account still starts runs one by one.
	rampWindow = 5 * time.Minute
)

// IsOutOfQuota reports whether p is held at now after a quota error.
func IsOutOfQuota(p heartbeat.Pool, now time.Time) bool { return p.Exhausted && p.HeldUntil.After(now) }

// WithRunStarted returns p after a run has started on it.
func WithRunStarted(p heartbeat.Pool, now time.Time, agentID core.AgentID) heartbeat.Pool {
	p.Running, p.Exhausted = p.Running+1, false
	p.Line = slices.DeleteFunc(p.Line, func(id core.AgentID) bool { return id == agentID })
	if p.Spacing < time.Second || now.Sub(p.HeldUntil) > rampWindow {
		p.Spacing = 0
		return p
	}
	p.HeldUntil, p.Spacing = now.Add(p.Spacing).Truncate(time.Millisecond), p.Spacing*3/4
	return p
}

// WithQuotaError returns p after a run has found its quota exhausted until reset, which may be unknown.
func WithQuotaError(p heartbeat.Pool, now, reset time.Time) heartbeat.Pool {
	if !IsOutOfQuota(p, now) { // runs that were live together count as one quota error
		p.Strikes++
	}
	wait := min(reset.Sub(now), maxRetryDelay)
	if wait <= 0 {
		wait = backoff.Delay(minHold, maxHold, p.Strikes-1)
	}
	if until := now.Add(max(wait, time.Second)).Truncate(time.Millisecond); until.After(p.HeldUntil) || !p.Exhausted {
		p.HeldUntil = until
	}
	p.Spacing, p.Exhausted, p.UpdatedAt = initialSpacing, true, now
	return p
}
