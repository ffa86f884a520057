// Package agenttimer wakes agents on their intervals and cron schedules.
package agenttimer

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/cron"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/internal/policy"
	"github.com/paperclip/paperclip/internal/runqueue"
	"github.com/paperclip/paperclip/issue"
)

// Service stores and fires the timers of agents.
type Service struct {
	k     *kernel.Kernel
	store heartbeat.Store
	queue *runqueue.Queue
}

// New returns a Service that wakes agents through queue.
func New(k *kernel.Kernel, store heartbeat.Store, queue *runqueue.Queue) *Service {
	return &Service{k: k, store: store, queue: queue}
}

// Task is the scheduled task that [Service.OnTimer] handles.
const Task = "timer"

func timerID(of core.AgentID, name string) heartbeat.TimerID {
	return core.DeriveID[heartbeat.TimerID](of, name)
}

// parseSchedule returns the function that gives t's first time after another.
func parseSchedule(t heartbeat.Timer) (next func(time.Time) time.Time, err error) {
	if t.Cron == "" {
		return func(after time.Time) time.Time { return after.Add(time.Duration(t.IntervalSec) * time.Second) }, nil
	}
	schedule, err := cron.Parse("", t.Cron, t.Timezone)
	if err != nil {
		return nil, err
	}
	return schedule.Next, nil
}

// Timers implements [heartbeat.Service.Timers].
func (s *Service) Timers(ctx context.Context, id core.AgentID) ([]heartbeat.Timer, error) {
	if _, err := kernel.GetAuthorized(ctx, s.k, s.store.Agents(), id, kernel.AccessRead); err != nil {
		return nil, err
	}
	return s.ListTimers(ctx, id, s.k.Now())
}

// ListTimers returns an agent's timers with their skips counted up to now. It does not authorize.
func (s *Service) ListTimers(ctx context.Context, of core.AgentID, now time.Time) ([]heartbeat.Timer, error) {
	timers, err := s.store.Timers().List(ctx, heartbeat.TimerQuery{AgentID: of})
	for i := 0; i < len(timers) && err == nil; i++ {
		timers[i], err = countSkips(timers[i], now)
	}
	return timers, err
}

// configuredTimers returns the timers that an agent's configuration asks for.
func configuredTimers(a agent.Agent) (timers []heartbeat.Timer) {
	h := a.Runtime.Heartbeat
	if !a.Status.IsActive() {
		return nil
	}
	if h.Enabled && h.IntervalSec > 0 {
		timers = append(timers, heartbeat.Timer{Name: "interval", IntervalSec: h.IntervalSec, Payload: h.Payload})
	}
	for _, s := range h.Schedules {
		timers = append(timers, heartbeat.Timer{Name: s.Name, Cron: s.Cron, Timezone: s.Timezone, Payload: s.Payload})
	}
	return timers
}

// SyncTimers brings an agent's timers in line with its configuration. One that keeps its
// name keeps its counts.
func (s *Service) SyncTimers(tx *kernel.Tx, f agent.Changed) error {
	idOf := func(t heartbeat.Timer) heartbeat.TimerID { return timerID(f.After.ID, t.Name) }
	desired := configuredTimers(f.After)
	for _, old := range configuredTimers(f.Before) {
		if !slices.ContainsFunc(desired, func(t heartbeat.Timer) bool { return t.Name == old.Name }) {
			s.store.Timers().Delete(tx, idOf(old))
			if err := kernel.ScheduleTask(tx, Task, idOf(old), time.Time{}); err != nil {
				return err
			}
		}
	}
	for _, w := range desired {
		t, exists, err := s.loadResumedTimer(tx, idOf(w))
		if err != nil {
			return err
		}
		if !exists {
			t = heartbeat.Timer{Record: kernel.RecordWithID(tx, idOf(w)), AgentID: f.After.ID, Name: w.Name}
		}
		if t.IntervalSec != w.IntervalSec || t.Cron != w.Cron || t.Timezone != w.Timezone {
			t.NextRunAt = time.Time{}
		}
		t.IntervalSec, t.Cron, t.Timezone, t.Payload = w.IntervalSec, w.Cron, w.Timezone, core.OrNil(w.Payload)
		if err := s.scheduleTimer(tx, t); err != nil {
			return err
		}
	}
	return nil
}

// scheduleTimer stores a timer, and if it has no next time gives it the first one after now.
func (s *Service) scheduleTimer(tx *kernel.Tx, t heartbeat.Timer) error {
	if t.NextRunAt.IsZero() {
		next, err := parseSchedule(t)
		if err != nil {
			return err
		}
		t.NextRunAt = next(tx.Now)
	}
	if end := suspensionEnd(t, tx.Now); t.NextRunAt.After(tx.Now) && t.NextRunAt.Before(end) {
		if suspend, err := s.canSuspend(tx, t); err != nil {
			return err
		} else if suspend {
			t.NapUntil = end
		}
	}
	t.UpdatedAt = tx.Now
	s.store.Timers().Put(tx, t)
	return kernel.ScheduleTask(tx, Task, t.ID, cmp.Or(t.NapUntil, t.NextRunAt))
}

// OnTimer fires or skips a timer that is due, and schedules its next firing.
func (s *Service) OnTimer(tx *kernel.Tx, id heartbeat.TimerID) error {
	t, exists, err := s.loadResumedTimer(tx, id)
	if !exists {
		return err
	}
	if t.NextRunAt.After(tx.Now) { // it was only the end of a suspension
		return s.scheduleTimer(tx, t)
	}
	fired, err := s.fireTimer(tx, t)
	if err != nil {
		return err
	}
	t.NextRunAt = (time.Time{})
	if fired {
		t.Runs, t.LastRunAt = t.Runs+1, tx.Now
	} else {
		t.Skips++
	}
	return s.scheduleTimer(tx, t)
}

// fireTimer wakes a timer's agent if that is worth a run, and reports whether it was.
func (s *Service) fireTimer(tx *kernel.Tx, t heartbeat.Timer) (bool, error) {
	a, _, err := kernel.Find(tx, s.store.Agents(), t.AgentID)
	if err != nil || a.PauseReason == agent.PausedManually {
		return false, err
	}
	c := policy.NewCause(heartbeat.ReasonTimer, heartbeat.PolicyWork)
	c.Source, c.Timer, c.Note, c.Payload = heartbeat.FromTimer, t.ID, t.Name, t.Payload
	var work issue.Issue
	if t.Payload == nil {
		if work, err = s.findActionableIssue(tx, a); err != nil {
			return false, err
		}
	}
	if t.Payload == nil && work.ID.IsZero() {
		if looks, err := s.looksForWork(tx, a); !looks {
			return false, err
		}
		c.Note += ": nothing is assigned to you that you can act on, so look for work yourself"
	}
	if own, err := s.store.Companies().Get(tx, tx.Company); err != nil || own.Status != company.Active {
		return false, err
	}
	return true, s.queue.WakeAgent(tx, a.ID, work, c)
}

// looksForWork reports whether an agent with nothing to act on is to be run all the same.
func (s *Service) looksForWork(tx *kernel.Tx, a agent.Agent) (bool, error) {
	if !a.Runtime.Heartbeat.LookForWork {
		return false, nil
	}
	if st, _, err := kernel.Find(tx, s.store.States(), a.ID); err != nil || st.Running > 0 {
		return false, err
	}
	// A run that is deferred until its issue changes is nothing to act on.
	upcoming, err := s.store.Runs().List(tx, heartbeat.Query{AgentID: a.ID, Upcoming: true, Limit: 1})
	return err == nil && len(upcoming) == 0, err
}

// findActionableIssue returns the most urgent issue that waits only for an agent's own timer.
func (s *Service) findActionableIssue(tx *kernel.Tx, a agent.Agent) (best issue.Issue, err error) {
	if a.Runtime.Heartbeat.WakeOnDemand { // its work has runs already
		return best, nil
	}
	issues, err := s.queue.ListAllIssues(tx, runqueue.UnattendedIssuesQuery(a.ID))
	for _, is := range issues {
		if cmp.Compare(is.Priority, best.Priority) <= 0 {
			continue
		}
		st, err := s.queue.LoadIssueSnapshot(tx, is)
		if err != nil {
			return best, err
		}
		if _, reason := policy.NextActor(st); reason == heartbeat.NotOnDemand {
			best = st.Issue
		}
	}
	return best, err
}
