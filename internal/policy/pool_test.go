package policy

import (
	"testing"
	"time"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
)

func TestWithQuotaError(t *testing.T) {
	for name, c := range map[string]struct {
		heartbeat.Pool
		reset, hold time.Duration
		strikes     int
	}{
		"until the reset":      {heartbeat.Pool{}, time.Hour, time.Hour, 1},
		"a reset too near":     {heartbeat.Pool{}, time.Millisecond, time.Second, 1},
		"a reset too far":      {heartbeat.Pool{}, 1000 * time.Hour, maxRetryDelay, 1},
		"a reset in the past":  {heartbeat.Pool{}, -time.Hour, time.Minute, 1},
		"doubles":              {heartbeat.Pool{Strikes: 2}, 0, 4 * time.Minute, 3},
		"is bounded":           {heartbeat.Pool{Strikes: 99}, 0, time.Hour, 100},
		"is never shortened":   {heartbeat.Pool{Strikes: 1, Exhausted: true, HeldUntil: noon.Add(time.Hour)}, time.Minute, time.Hour, 1},
		"during a slow return": {heartbeat.Pool{Strikes: 1, HeldUntil: noon.Add(initialSpacing)}, 0, 2 * time.Minute, 2},
	} {
		if p := WithQuotaError(c.Pool, noon, noon.Add(c.reset)); p.HeldUntil.Sub(noon) != c.hold || p.Strikes != c.strikes || !IsOutOfQuota(p, noon) {
			t.Errorf("%s: got a hold of %v and %d strikes, want %v and %d", name, p.HeldUntil.Sub(noon), p.Strikes, c.hold, c.strikes)
		}
	}
}

func TestWithRunStarted(t *testing.T) {
	for name, c := range map[string]struct{ spacing, sinceHold, pause, next time.Duration }{
		"never held":          {0, 0, 0, 0},
		"just after a hold":   {40 * time.Second, time.Minute, 40 * time.Second, 30 * time.Second},
		"at the ramp's end":   {time.Second - 1, 0, 0, 0},
		"long after the hold": {initialSpacing, rampWindow + time.Second, 0, 0},
	} {
		p := WithRunStarted(heartbeat.Pool{Spacing: c.spacing, HeldUntil: noon.Add(-c.sinceHold), Exhausted: true, Line: []core.AgentID{ann, bo}}, noon, ann)
		if max(p.HeldUntil.Sub(noon), 0) != c.pause || p.Spacing != c.next || p.Running != 1 || IsOutOfQuota(p, noon) || len(p.Line) != 1 || p.Line[0] != bo {
			t.Errorf("%s: got %+v", name, p)
		}
	}
}
