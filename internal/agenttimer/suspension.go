package agenttimer

import (
	"encoding/binary"
	"time"

	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/internal/runqueue"
	"github.com/paperclip/paperclip/issue"
)

// maxSuspension bounds a suspension. A timer is suspended while every firing is certain to be skipped, so
// that idle agents cost almost nothing: its task fires once per maxSuspension, and the skips are counted on
// read. A change to its agent, or an issue for that agent, resumes it.
const maxSuspension = time.Hour

// suspensionEnd returns the timer's next time in a cycle of maxSuspension. Its id spreads the timers over that cycle.
func suspensionEnd(t heartbeat.Timer, now time.Time) time.Time {
	phase := time.Duration(binary.BigEndian.Uint32(t.ID[:])) * time.Millisecond % maxSuspension
	return now.Add(-phase).Truncate(maxSuspension).Add(maxSuspension + phase)
}

// countSkips returns t with the firings of its suspension up to now counted as skips.
func countSkips(t heartbeat.Timer, now time.Time) (_ heartbeat.Timer, err error) {
	if t.NapUntil.IsZero() {
		return t, nil
	}
	next, err := parseSchedule(t)
	for err == nil && !t.NextRunAt.IsZero() && !t.NextRunAt.After(now) && t.NextRunAt.Before(t.NapUntil) {
		t.Skips, t.UpdatedAt, t.NextRunAt = t.Skips+1, t.NextRunAt, next(t.NextRunAt)
	}
	return t, err
}

// loadResumedTimer returns a timer, if it exists, with its suspension ended.
func (s *Service) loadResumedTimer(tx *kernel.Tx, id heartbeat.TimerID) (heartbeat.Timer, bool, error) {
	t, exists, err := kernel.Find(tx, s.store.Timers(), id)
	if exists {
		t, err = countSkips(t, tx.Now)
		t.NapUntil = time.Time{}
	}
	return t, exists && err == nil, err
}

// canSuspend reports whether only a change to a timer's agent, or to an issue that it is then assigned, can have the timer fire.
func (s *Service) canSuspend(tx *kernel.Tx, t heartbeat.Timer) (bool, error) {
	a, _, err := kernel.Find(tx, s.store.Agents(), t.AgentID)
	switch h := a.Runtime.Heartbeat; {
	case err != nil || a.PauseReason == agent.PausedManually:
		return err == nil, err
	case t.Payload != nil || h.LookForWork:
		return false, nil
	case h.WakeOnDemand:
		return true, nil
	}
	q := runqueue.UnattendedIssuesQuery(a.ID)
	q.Unattended, q.IncludeHidden, q.Brief, q.Limit = false, true, true, 1
	issues, err := s.store.Issues().List(tx, q)
	return err == nil && len(issues) == 0, err
}

// ResumeTimers ends the suspensions of the timers of an issue's agent, if that agent depends on them for its work.
func (s *Service) ResumeTimers(tx *kernel.Tx, f issue.Changed) error {
	if f.After.AssigneeID == f.Before.AssigneeID && f.After.Status == f.Before.Status {
		return nil
	}
	a, _, err := kernel.Find(tx, s.store.Agents(), f.After.AssigneeID)
	if err != nil || a.Runtime.Heartbeat.WakeOnDemand {
		return err
	}
	for _, desired := range configuredTimers(a) {
		t, exists, err := s.loadResumedTimer(tx, timerID(a.ID, desired.Name))
		if exists {
			err = s.scheduleTimer(tx, t)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
