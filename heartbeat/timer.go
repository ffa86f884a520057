package heartbeat

import (
	"context"
	"encoding/json"
	"time"

	"github.com/paperclip/paperclip/core"
)

// TimerID names a [Timer].
type TimerID = core.ID[timerKind]

type timerKind struct{}

// Timer is the state of an agent's interval, named "interval", or of one of its schedules.
// Firings that were missed do not pile up.
type Timer struct {
	core.Record[TimerID]
	AgentID     core.AgentID    `json:"agentId"`
	Name        string          `json:"name"`
	IntervalSec int             `json:"intervalSec"`
	Cron        string          `json:"cronExpression"`
	Timezone    string          `json:"timezone"`
	Payload     json.RawMessage `json:"payload"`
	LastRunAt   time.Time       `json:"lastRunAt"`
	NextRunAt   time.Time       `json:"nextRunAt"`
	// Runs counts the firings that asked for a run, Failures those runs that failed, and
	// Skips the firings at which the agent was paused or had nothing to do.
	Runs     int `json:"runCount"`
	Failures int `json:"failureCount"`
	Skips    int `json:"skipCount"`
	// NapUntil, unless it is zero, is the time before which firings are skipped without being stored.
	NapUntil time.Time `json:"-"`
}

// TimerQuery selects the timers of an agent, by name.
type TimerQuery struct {
	core.Page[TimerID]
	AgentID core.AgentID
}

// Timers returns an agent's timers.
func (s *Service) Timers(ctx context.Context, id core.AgentID) ([]Timer, error) {
	return s.timers.Timers(ctx, id)
}
