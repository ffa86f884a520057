package routine

import (
	"cmp"
	"context"
	"encoding/json"
	"time"

	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/cron"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/issue"
)

// Origin is the OriginKind of a routine's issues. Their OriginID is the routine's id.
const Origin = "routine_execution"

const (
	scheduleTaskKind = "routine"
	// lateTolerance is how late a schedule may fire without counting as missed.
	lateTolerance = 5 * time.Minute
	// catchUpSpan bounds how far back missed times are looked for.
	catchUpSpan = 366 * 24 * time.Hour
)

// FiringID names a [Firing].
type FiringID = core.ID[firingKind]

type firingKind struct{}

// FiringStatus is the outcome of a firing.
type FiringStatus string

// The statuses.
const (
	// IssueCreated becomes Completed when the issue is done, and Failed while it is blocked or
	// cancelled, or if it is deleted while open.
	IssueCreated FiringStatus = "issue_created"
	Coalesced    FiringStatus = "coalesced"
	Skipped      FiringStatus = "skipped"
	Completed    FiringStatus = "completed"
	Failed       FiringStatus = "failed"
)

// Firing is one entry of a routine's history.
type Firing struct {
	core.Record[FiringID]
	RoutineID ID           `json:"routineId"`
	TriggerID TriggerID    `json:"triggerId"`
	Source    Source       `json:"source"`
	Status    FiringStatus `json:"status"`
	// TriggeredAt is, for a schedule, the time that it fired for.
	TriggeredAt    time.Time       `json:"triggeredAt"`
	IdempotencyKey string          `json:"idempotencyKey"`
	Payload        json.RawMessage `json:"triggerPayload"`
	// IssueID is the issue that it created, or the open one for which it created none.
	IssueID core.IssueID `json:"linkedIssueId"`
	// Created says that IssueID is its own.
	Created     bool       `json:"createdIssue"`
	Reason      string     `json:"failureReason"`
	CompletedAt time.Time  `json:"completedAt"`
	DataStatus  DataStatus `json:"dataStatus"`
	// Deferred is set while DataStatus is DataQueued or DataAttached.
	Deferred *DeferredIssue `json:"-"`
}

// FiringQuery selects the firings of a routine, newest first. The default limit is 50.
type FiringQuery struct {
	core.Page[FiringID]
	RoutineID ID `json:"-"`
	// Created selects the firing that created an issue.
	Created core.IssueID `json:"-"`
	// DataStatus selects the firings that have it, and lists the oldest first.
	DataStatus DataStatus `json:"-"`
}

// Request fires a routine manually or through the API.
type Request struct {
	// Source defaults to ByHand.
	Source    Source    `json:"source" validate:"omitempty,oneof=manual api"`
	TriggerID TriggerID `json:"triggerId"`
	// Payload is added to the issue as data. Its "variables", and then its own fields, fill
	// the variables that Variables does not.
	Payload   json.RawMessage `json:"payload" validate:"object"`
	Variables Values          `json:"variables" validate:"max=50"`
	// IdempotencyKey makes a repeat of the call return the first call's firing.
	IdempotencyKey string `json:"idempotencyKey" validate:"title"`
}

// Firings returns a routine's history.
func (s *Service) Firings(ctx context.Context, q FiringQuery) ([]Firing, error) {
	r, err := s.Get(ctx, q.RoutineID)
	if err != nil {
		return nil, err
	}
	q.Limit = cmp.Or(q.Limit, 50)
	return kernel.ListAuthorized(ctx, s.k, s.store.Firings(), r.CompanyID, kernel.AccessRead, q)
}

// Fire fires a routine now. The board may fire a paused one.
func (s *Service) Fire(ctx context.Context, id ID, req Request) (Firing, error) {
	return editRoutine(ctx, s, id, &req, func(tx *kernel.Tx, r Routine) (Firing, error) {
		t, err := kernel.GetReferenced(tx, s.store.Triggers(), "triggerId", req.TriggerID)
		switch {
		case err != nil:
			return Firing{}, err
		case !t.ID.IsZero() && t.RoutineID != id:
			return Firing{}, core.Errorf(core.ErrNotFound, "triggerId: the routine has no such trigger: %v", req.TriggerID)
		case !t.ID.IsZero() && !t.Enabled:
			return Firing{}, core.Errorf(core.ErrConflict, "triggerId: the trigger is disabled: %v", t.ID)
		case r.Status == Archived || r.Status == Paused && tx.Actor.IsAgent():
			return Firing{}, core.Errorf(core.ErrConflict, "the routine is %s", r.Status)
		case r.AssigneeID.IsZero():
			return Firing{}, core.Errorf(core.ErrRule, "the routine has no assignee; set its assigneeAgentId")
		}
		req.Source = cmp.Or(req.Source, ByHand)
		return s.fireOnce(tx, r, t, req)
	})
}

func (s *Service) fireOnce(tx *kernel.Tx, r Routine, t Trigger, req Request) (Firing, error) {
	scope := "firing " + r.ID.String() + " " + string(req.Source) + " " + t.ID.String()
	f, _, err := kernel.CreateIdempotent(tx, s.store.Firings(), scope, req.IdempotencyKey, func() (Firing, error) { return s.fire(tx, r.ID, t.ID, req, tx.Now) })
	return f, err
}

// fire records a firing for the time at, and creates its issue if the policies allow. If the issue is
// rejected, the firing has failed; invalid variables are the caller's error.
func (s *Service) fire(tx *kernel.Tx, id ID, by TriggerID, req Request, at time.Time) (Firing, error) {
	r, err := s.store.Routines().Get(tx, id)
	if err != nil {
		return Firing{}, err
	}
	nested, top := extractPayloadValues(req.Payload)
	values, err := resolveVariables(r.Variables, at, req.Variables, nested, top)
	if err != nil {
		return Firing{}, err
	}
	f := Firing{
		Record: kernel.NewRecord[FiringID](tx), RoutineID: id, TriggerID: by, Source: req.Source, TriggeredAt: at.UTC(),
		IdempotencyKey: req.IdempotencyKey, Payload: core.OrNil(req.Payload), CompletedAt: tx.Now,
	}
	if err := s.applyFiringPolicy(tx, r, &f); err != nil {
		return f, err
	}
	switch {
	case f.Status == "":
		err = s.startFiring(tx, r, &f, values)
	case f.Status == Coalesced && req.hasData():
		err = s.queueFiring(tx, &r, &f, req, values)
	}
	if err != nil {
		return f, err
	}
	if f.Created {
		r.LastIssueID, r.LastEnqueuedAt = f.IssueID, tx.Now
	}
	r.LastTriggeredAt = tx.Now
	s.store.Routines().Put(tx, r)
	s.store.Firings().Put(tx, f)
	tx.AppendAuditEvent("routine.run_triggered", r.entity(), kernel.Attrs{"routineRunId": f.ID, "source": f.Source, "status": f.Status, "issueId": f.IssueID})
	t, ok, err := kernel.Find(tx, s.store.Triggers(), by)
	t.LastFiredAt, t.LastResult = tx.Now, f.Status
	if ok {
		s.store.Triggers().Put(tx, t)
	}
	if err != nil {
		return f, err
	}
	if err := s.dispatchQueued(tx, id); err != nil {
		return f, err
	}
	return s.store.Firings().Get(tx, f.ID)
}

// startFiring creates a firing's issue. If the issue is rejected, the firing has failed.
func (s *Service) startFiring(tx *kernel.Tx, r Routine, f *Firing, values map[string]string) error {
	is, err := s.createIssue(tx, r, values, f.Payload)
	switch {
	case core.IsRefusal(err):
		f.Status, f.Reason = Failed, err.Error()
		return nil
	case err == nil:
		f.Status, f.IssueID, f.Created, f.CompletedAt = IssueCreated, is.ID, true, time.Time{}
	}
	return err
}

// applyFiringPolicy sets the status of a firing that must create no issue.
func (s *Service) applyFiringPolicy(tx *kernel.Tx, r Routine, f *Firing) error {
	co, err := s.store.Companies().Get(tx, tx.Company)
	if err != nil {
		return err
	}
	a, _, err := kernel.Find(tx, s.store.Agents(), r.AssigneeID)
	if err != nil {
		return err
	}
	last, exists, err := kernel.Find(tx, s.store.Issues(), r.LastIssueID)
	switch {
	case f.Source == BySchedule && (co.Status != company.Active || a.PauseReason == agent.PausedManually):
		f.Status, f.Reason = Skipped, "the company or the agent is paused"
	case !exists || last.Status.Closed() || r.Concurrency == AlwaysEnqueue:
	case r.Concurrency == Coalesce:
		f.Status, f.IssueID = Coalesced, last.ID
	default:
		f.Status, f.IssueID = Skipped, last.ID
	}
	return err
}

// createIssue creates a routine's issue, omitting a project, goal or parent that was deleted.
func (s *Service) createIssue(tx *kernel.Tx, r Routine, values map[string]string, payload json.RawMessage) (issue.Issue, error) {
	project, _, err1 := kernel.Find(tx, s.store.Projects(), r.ProjectID)
	goal, _, err2 := kernel.Find(tx, s.store.Goals(), r.GoalID)
	parent, _, err3 := kernel.Find(tx, s.store.Issues(), r.ParentID)
	if err := cmp.Or(err1, err2, err3); err != nil {
		return issue.Issue{}, err
	}
	d := issue.Draft{
		CompanyID: tx.Company, Status: issue.Todo, Priority: r.Priority, AssigneeID: r.AssigneeID,
		ProjectID: project.ID, GoalID: goal.ID, ParentID: parent.ID, OriginKind: Origin, OriginID: r.ID.String(),
		RequestDepth: r.RequestDepth,
	}
	d.Title, d.Description = r.issueText(values, payload)
	if !r.AuthorID.IsZero() && !tx.Actor.IsAgent() {
		tx = tx.As(core.Agent(tx.Company, r.AuthorID, core.RunID{}))
	}
	created, err := s.issues.Create(tx, d)
	return created.Issue, err
}

// onSchedule fires a schedule for the times that are due, and schedules the next.
func (s *Service) onSchedule(tx *kernel.Tx, id TriggerID) error {
	t, _, err := kernel.Find(tx, s.store.Triggers(), id)
	if err != nil || t.NextRunAt.IsZero() {
		return err
	}
	r, err := s.store.Routines().Get(tx, t.RoutineID)
	if err != nil {
		return err
	}
	schedule, err := cron.Parse("", t.Cron, t.Timezone)
	if err != nil {
		return err
	}
	due, next := dueTimes(schedule, r.Template, t.NextRunAt, tx.Now)
	if len(due) == 0 {
		tx.AppendAuditEvent("routine.missed", r.entity(), kernel.Attrs{"triggerId": id, "since": t.NextRunAt})
	}
	for _, at := range due {
		f, err := s.fire(tx, r.ID, id, Request{Source: BySchedule}, at.In(schedule.Zone()))
		if err != nil {
			return err
		}
		if !f.Created {
			continue
		}
		if paused, err := s.countUnattended(tx, r.ID); paused || err != nil {
			return err
		}
	}
	if t, err = s.store.Triggers().Get(tx, id); err == nil {
		t.NextRunAt = next
		_, err = s.saveTrigger(tx, r, t)
	}
	return err
}

// dueTimes returns the times from first until now that a routine fires for, and the next one.
func dueTimes(schedule cron.Schedule, r Template, first, now time.Time) (due []time.Time, next time.Time) {
	span, maxCount := lateTolerance, 1
	if r.CatchUp == EnqueueMissed {
		span, maxCount = catchUpSpan, r.CatchUpLimit
	}
	// The window doubles, so that a long outage costs no more than the times that are kept.
	for window := lateTolerance; ; window *= 2 {
		from := now.Add(-min(window, span))
		due, next = nil, first
		if first.Before(from) {
			next = schedule.Next(from.Add(-time.Second))
		}
		for ; !next.IsZero() && !next.After(now); next = schedule.Next(next) {
			due = append(due, next)
		}
		if len(due) >= maxCount || window >= span || !first.Before(from) {
			return due[max(len(due)-maxCount, 0):], next
		}
	}
}

// onIssueChanged synchronizes firings with the status of a routine's issue.
func (s *Service) onIssueChanged(tx *kernel.Tx, ch issue.Changed) error {
	before, is := ch.Before, ch.After
	if is.OriginKind != Origin {
		return nil
	}
	if status := firingStatus(is.Status); status != firingStatus(before.Status) {
		if err := s.setStatus(tx, is.ID, status, "the issue is "+string(is.Status)); err != nil {
			return err
		}
	}
	switch {
	case is.Status.Closed() && !before.Status.Closed():
		return s.reconcileAttached(tx, is, true)
	case is.CheckedOut() && !before.CheckedOut(): // the agent gets the description with the checkout
		return s.reconcileAttached(tx, is, false)
	}
	return nil
}

// onIssueDeleted ends the firing of an issue that will now never be done.
func (s *Service) onIssueDeleted(tx *kernel.Tx, f issue.Deleted) error {
	if f.Issue.OriginKind != Origin || f.Issue.Status.Closed() {
		return nil
	}
	if err := s.setStatus(tx, f.Issue.ID, Failed, "the issue was deleted"); err != nil {
		return err
	}
	return s.reconcileAttached(tx, f.Issue, true)
}

// setStatus updates the firing that created an issue. why is kept only for Failed.
func (s *Service) setStatus(tx *kernel.Tx, created core.IssueID, status FiringStatus, reason string) error {
	firings, err := s.store.Firings().List(tx, FiringQuery{Created: created})
	for _, f := range firings {
		f.Status, f.Reason, f.CompletedAt, f.UpdatedAt = status, "", tx.Now, tx.Now
		switch status {
		case Failed:
			f.Reason = reason
		case IssueCreated:
			f.CompletedAt = time.Time{}
		}
		s.store.Firings().Put(tx, f)
	}
	return err
}

func firingStatus(s issue.Status) FiringStatus {
	switch s {
	case issue.Done:
		return Completed
	case issue.Blocked, issue.Cancelled:
		return Failed
	}
	return IssueCreated
}
