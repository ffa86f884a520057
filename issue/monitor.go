package issue

import (
	"cmp"
	"context"
	"time"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
)

// DefaultMonitorAttempts is how often a monitor may fire unless it says otherwise.
const DefaultMonitorAttempts = 10

const monitorTaskKind = "monitor"

// Monitor has an issue's agent woken at a time, to look again at something outside. It fires once;
// the agent sets it again if it must. Closing the issue, moving it to the backlog or reassigning
// it unsets it. Its bounds stay until a person sets it or reassigns the issue.
type Monitor struct {
	// NextCheckAt is zero while the monitor is not set.
	NextCheckAt time.Time `json:"nextCheckAt"`
	// Notes are shown to the agent when it fires.
	Notes       string `json:"notes" validate:"max=1000,text"`
	ServiceName string `json:"serviceName" validate:"name"`
	// TimeoutAt and MaxAttempts bound the checks. An agent cannot extend either.
	TimeoutAt   time.Time `json:"timeoutAt"`
	MaxAttempts int       `json:"maxAttempts" validate:"min=0,max=100"`
	// Attempts counts the firings. The engine sets it; a person's edit starts it again.
	Attempts int `json:"attemptCount"`
}

// Monitored reports whether an issue's monitor is set.
func (is Issue) Monitored() bool { return is.Monitor != nil && !is.Monitor.NextCheckAt.IsZero() }

// withoutNextCheck returns m, which may be nil, with its bounds and without its next check.
func (m *Monitor) withoutNextCheck() *Monitor {
	if m == nil {
		return nil
	}
	rest := *m
	rest.NextCheckAt = time.Time{}
	return &rest
}

// setMonitor sets an issue's monitor, or with a zero NextCheckAt unsets it, as a new assignee does.
func setMonitor(tx *kernel.Tx, before Issue, is *Issue, to *Monitor, changes core.Changes) (err error) {
	if !is.sameAssignee(before) {
		is.Monitor = is.Monitor.withoutNextCheck()
		if !tx.Actor.IsAgentOrPlugin() {
			is.Monitor = nil
		}
	}
	if to == nil {
		return nil
	}
	var old Monitor
	if is.Monitor != nil {
		old = *is.Monitor
	}
	m := *to
	if m.NextCheckAt, err = core.InputTime("monitor.nextCheckAt", m.NextCheckAt); err != nil {
		return err
	}
	if m.TimeoutAt, err = core.InputTime("monitor.timeoutAt", m.TimeoutAt); err != nil {
		return err
	}
	m.Attempts, m.MaxAttempts = 0, cmp.Or(m.MaxAttempts, old.MaxAttempts, DefaultMonitorAttempts)
	if tx.Actor.IsAgentOrPlugin() && is.Monitor != nil {
		m.Attempts, m.MaxAttempts, m.TimeoutAt = old.Attempts, min(m.MaxAttempts, old.MaxAttempts), cmp.Or(old.TimeoutAt, m.TimeoutAt)
	}
	switch {
	case m.NextCheckAt.IsZero():
		if !is.Monitored() {
			return nil
		}
	case is.AssigneeID.IsZero() || is.Status.Closed() || is.Status == Backlog:
		return core.Errorf(core.ErrRule, "monitor: the issue must be an agent's, and neither closed nor in the backlog")
	case m.Attempts >= m.MaxAttempts || !m.TimeoutAt.IsZero() && (m.NextCheckAt.After(m.TimeoutAt) || tx.Now.After(m.TimeoutAt)):
		return core.Errorf(core.ErrRule, "monitor: its attempts (maxAttempts is %d) or its time (timeoutAt) are used up; finish the issue, or say that it is blocked", m.MaxAttempts).WithCode("monitor_exhausted")
	}
	kernel.Set(changes, "monitor", &old, &m)
	is.Monitor = &m
	return nil
}

// syncMonitor keeps an issue's scheduled task in sync with its monitor.
func syncMonitor(tx *kernel.Tx, before, is Issue) error {
	next := func(is Issue) (at time.Time) {
		if is.Monitor != nil {
			at = is.Monitor.NextCheckAt
		}
		return at
	}
	if next(before).Equal(next(is)) {
		return nil
	}
	return kernel.ScheduleTask(tx, monitorTaskKind, is.ID, next(is))
}

// CheckNow fires an issue's monitor ahead of its time.
func (s *Service) CheckNow(ctx context.Context, id core.IssueID) (Issue, error) {
	return editIssue(ctx, s, id, nil, func(tx *kernel.Tx, is Issue) (Issue, error) {
		if !is.Monitored() {
			return is, core.Errorf(core.ErrConflict, "%s has no monitor set", is.Identifier)
		}
		if err := s.fireMonitor(tx, id); err != nil {
			return is, err
		}
		return s.store.Issues().Get(tx, id)
	})
}

func (s *Service) fireMonitor(tx *kernel.Tx, id core.IssueID) error {
	is, _, err := kernel.Find(tx, s.store.Issues(), id)
	if !is.Monitored() {
		return err
	}
	is.Monitor.NextCheckAt, is.UpdatedAt = time.Time{}, tx.Now
	is.Monitor.Attempts++
	s.store.Issues().Put(tx, is)
	tx.AppendAuditEvent("issue.monitor_fired", is.Entity(), kernel.Attrs{"attempt": is.Monitor.Attempts})
	if err := kernel.ScheduleTask(tx, monitorTaskKind, id, time.Time{}); err != nil {
		return err
	}
	return tx.Emit(MonitorDue{is})
}
