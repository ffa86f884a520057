package scheduler

import (
	"context"
	"time"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/executor"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/internal/telemetry"
)

// NotifyRunQueued implements [runqueue.Dispatcher].
func (s *Scheduler) NotifyRunQueued(r heartbeat.Run) { s.node.Load().recordQueuedRun(r) }

// StopJob implements [runqueue.Dispatcher].
func (s *Scheduler) StopJob(id core.RunID, reason heartbeat.Code) {
	if j := s.FindJob(id); j != nil {
		j.Stop(reason)
	}
}

// FindRunSpan implements [telemetry.SpanFinder].
func (s *Scheduler) FindRunSpan(id core.RunID) (telemetry.Span, bool) {
	if j := s.FindJob(id); j != nil {
		return j.Span, true
	}
	return telemetry.Span{}, false
}

// FindJob implements [executor.Host].
func (s *Scheduler) FindJob(id core.RunID) *executor.Job { return s.node.Load().findJob(id) }

// WaitForRetry implements [executor.Host].
func (s *Scheduler) WaitForRetry(delay time.Duration) bool { return s.node.Load().waitForRetry(delay) }

func (s *Scheduler) onTaskScheduled(tx *kernel.Tx, f kernel.TaskScheduled) error {
	tx.AfterCommit(func() { s.node.Load().notifyTaskDue(tx.Company, f.DueAt) })
	return nil
}

// NotifyAgentDue implements [runqueue.Dispatcher]. If tx commits, the company is scheduled at the agent's
// due time.
func (s *Scheduler) NotifyAgentDue(tx *kernel.Tx, st heartbeat.State) {
	if b, ok := tx.Value(batchKey{}).(*schedulingBatch); ok && !st.DueAt.After(tx.Now) {
		b.more = true // the batch requeues the company when it ends
		return
	}
	company, at, hint := tx.Company, st.DueAt, &dispatchHint{agent: st.ID}
	if n := s.node.Load(); n != nil && !at.After(tx.Now) {
		n.mu.Lock()
		hint.several, n.hints[company] = n.hints[company] != nil, hint
		n.mu.Unlock()
	}
	tx.AfterCommit(func() {
		if !hint.consumed {
			s.node.Load().notifyRunDue(company, at)
		}
	})
}

// RunInBackground implements [executor.Host]. f's context ends when the node begins to stop.
func (s *Scheduler) RunInBackground(f func(context.Context)) {
	n := s.node.Load()
	if n == nil {
		return
	}
	n.update(func() {
		if n.draining {
			return
		}
		n.background++
		n.startBackground(f)
	})
}
