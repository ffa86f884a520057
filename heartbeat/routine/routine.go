// Package routine creates issues from templates: on a cron schedule, when a signed
// webhook arrives, or on request.
package routine

import (
	"cmp"
	"context"
	"reflect"
	"time"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/internal/keyring"
	"github.com/paperclip/paperclip/issue"
)

// ID names a [Routine].
type ID = core.ID[routineKind]

type routineKind struct{}

// Status says whether a routine fires.
type Status string

// The statuses. Only an active routine fires, and it needs an assignee.
const (
	Active   Status = "active"
	Paused   Status = "paused"
	Archived Status = "archived"
)

// Concurrency says what a firing does while the routine's last issue is still open.
type Concurrency string

// The policies. Coalesce creates no issue, but a payload or variables still reach the agent:
// see [DataStatus]. SkipIfActive only records the firing.
const (
	Coalesce      Concurrency = "coalesce_if_active"
	SkipIfActive  Concurrency = "skip_if_active"
	AlwaysEnqueue Concurrency = "always_enqueue"
)

// CatchUp is the policy for the times that a schedule missed while no engine ran.
type CatchUp string

// The policies.
const (
	// SkipMissed fires for none that is more than five minutes past.
	SkipMissed CatchUp = "skip_missed"
	// EnqueueMissed fires for the latest of them, up to CatchUpLimit.
	EnqueueMissed CatchUp = "enqueue_missed_with_cap"
)

// DefaultCatchUpLimit is the default of [Template.CatchUpLimit].
const DefaultCatchUpLimit = 25

// Template holds the fields of a routine that the board or an agent sets.
type Template struct {
	// Title and Description may hold {{name}} for a variable, {{date}} and {{timestamp}}.
	Title       string         `json:"title" validate:"filled,title"`
	Description string         `json:"description" validate:"max=100000,text"`
	AssigneeID  core.AgentID   `json:"assigneeAgentId"`
	ProjectID   core.ProjectID `json:"projectId"`
	GoalID      core.GoalID    `json:"goalId"`
	ParentID    core.IssueID   `json:"parentIssueId"`
	Priority    issue.Priority `json:"priority" validate:"min=0,max=4"`
	// Status defaults to Active with an assignee, and to Paused without.
	Status Status `json:"status" validate:"omitempty,oneof=active paused archived"`
	// Concurrency defaults to Coalesce, and CatchUp to SkipMissed.
	Concurrency  Concurrency `json:"concurrencyPolicy" validate:"omitempty,oneof=coalesce_if_active skip_if_active always_enqueue"`
	CatchUp      CatchUp     `json:"catchUpPolicy" validate:"omitempty,oneof=skip_missed enqueue_missed_with_cap"`
	CatchUpLimit int         `json:"catchUpLimit" validate:"min=0,max=100"`
	Variables    []Variable  `json:"variables" validate:"max=50,unique=Name,dive"`
}

// Routine is a template for issues.
type Routine struct {
	core.Record[ID]
	Template
	// AuthorID is the agent that last edited the routine, if one did. Its issues are then
	// created with that agent's rights. A person's change of the status alone keeps it.
	AuthorID core.AgentID `json:"updatedByAgentId"`
	// RequestDepth is that of its issues: above zero if an agent wrote it in a run.
	RequestDepth int `json:"requestDepth"`
	// Unattended counts the issues that the schedules of an agent's routine have created
	// since a person last edited it. See [MaxUnattended].
	Unattended int `json:"unattendedIssues"`
	// PendingFirings counts the coalesced firings whose data has not reached the agent.
	PendingFirings int `json:"pendingRunCount"`
	// StoppedByBoard says that the routine is not active, and that no agent may edit it.
	StoppedByBoard  bool         `json:"stoppedByBoard"`
	LastIssueID     core.IssueID `json:"lastIssueId"`
	LastTriggeredAt time.Time    `json:"lastTriggeredAt"`
	LastEnqueuedAt  time.Time    `json:"lastEnqueuedAt"`
}

func (r Routine) entity() kernel.Entity { return kernel.Entity{Type: "routine", ID: r.ID.String()} }

// Draft is a new routine.
type Draft struct {
	CompanyID core.CompanyID `json:"-"`
	Template
	// IdempotencyKey makes a repeat of the call return the first call's routine.
	IdempotencyKey string `json:"idempotencyKey" validate:"title"`
}

// Patch edits a routine. Nil fields stay as they are; a zero id clears. The result must
// be a valid template.
type Patch struct {
	Title        *string         `json:"title,omitzero"`
	Description  *string         `json:"description,omitzero"`
	AssigneeID   *core.AgentID   `json:"assigneeAgentId,omitzero"`
	ProjectID    *core.ProjectID `json:"projectId,omitzero"`
	GoalID       *core.GoalID    `json:"goalId,omitzero"`
	ParentID     *core.IssueID   `json:"parentIssueId,omitzero"`
	Priority     *issue.Priority `json:"priority,omitzero"`
	Status       *Status         `json:"status,omitzero"`
	Concurrency  *Concurrency    `json:"concurrencyPolicy,omitzero"`
	CatchUp      *CatchUp        `json:"catchUpPolicy,omitzero"`
	CatchUpLimit *int            `json:"catchUpLimit,omitzero"`
	Variables    *[]Variable     `json:"variables,omitzero"`
}

// Query selects the routines of a company, oldest first.
type Query struct {
	core.Page[ID]
	CompanyID  core.CompanyID `json:"-"`
	ProjectID  core.ProjectID `json:"projectId"`
	AssigneeID core.AgentID   `json:"assigneeAgentId"`
}

// Store is what this package needs of a store.
type Store interface {
	issue.Store
	Routines() core.Table[ID, Routine, Query]
	Triggers() core.Table[TriggerID, Trigger, TriggerQuery]
	Firings() core.Table[FiringID, Firing, FiringQuery]
}

// Service manages routines. An agent may manage only those that are assigned to it.
type Service struct {
	k          *kernel.Kernel
	store      Store
	issues     *issue.Service
	ring       *keyring.Ring
	delegation issue.DelegationResolver
}

// NewService returns the Service of an engine. Webhooks' secrets are derived from ring,
// and with an empty one there are no webhooks.
func NewService(k *kernel.Kernel, store Store, issues *issue.Service, ring *keyring.Ring, delegation issue.DelegationResolver) *Service {
	s := &Service{k, store, issues, ring, delegation}
	kernel.RegisterTaskHandler(k, scheduleTaskKind, s.onSchedule)
	return s
}

// Create adds a routine. It fires once it has a trigger, or on request.
func (s *Service) Create(ctx context.Context, d Draft) (Routine, error) {
	return kernel.Write(ctx, s.k, d.CompanyID, kernel.AccessWrite, &d, func(tx *kernel.Tx) (Routine, error) {
		r, _, err := kernel.CreateIdempotent(tx, s.store.Routines(), "routine", d.IdempotencyKey, func() (Routine, error) {
			r := Routine{Record: kernel.NewRecord[ID](tx), Template: d.Template}
			if err := s.setAuthor(tx, &r); err != nil {
				return r, err
			}
			r.AssigneeID = cmp.Or(r.AssigneeID, tx.Actor.Agent)
			if r.AssigneeID.IsZero() {
				r.Status = cmp.Or(r.Status, Paused)
			}
			tx.AppendAuditEvent("routine.created", r.entity(), kernel.Attrs{"title": r.Title})
			return s.saveRoutine(tx, Routine{}, r)
		})
		return r, err
	})
}

// Get returns a routine.
func (s *Service) Get(ctx context.Context, id ID) (Routine, error) {
	return kernel.GetAuthorized(ctx, s.k, s.store.Routines(), id, kernel.AccessRead)
}

// List returns a company's routines.
func (s *Service) List(ctx context.Context, q Query) ([]Routine, error) {
	return kernel.ListAuthorized(ctx, s.k, s.store.Routines(), q.CompanyID, kernel.AccessRead, q)
}

func authorizeManage(tx *kernel.Tx, r Routine) error {
	if tx.Actor.IsAgentOrPlugin() && !tx.Actor.Is(r.AssigneeID) {
		return core.Errorf(core.ErrForbidden, "an agent may manage only routines that are assigned to it")
	}
	return nil
}

func editRoutine[R any](ctx context.Context, s *Service, id ID, input any, fn func(*kernel.Tx, Routine) (R, error)) (R, error) {
	return kernel.Edit(ctx, s.k, s.store.Routines(), id, kernel.AccessWrite, input, func(tx *kernel.Tx, r Routine) (none R, _ error) {
		if err := authorizeManage(tx, r); err != nil {
			return none, err
		}
		return fn(tx, r)
	})
}

// Update edits a routine. Making it active again fires nothing for the time that has passed.
func (s *Service) Update(ctx context.Context, id ID, p Patch) (Routine, error) {
	return editRoutine(ctx, s, id, &p, func(tx *kernel.Tx, before Routine) (Routine, error) {
		r, c := before, core.Changes{}
		kernel.Set(c, "title", &r.Title, p.Title)
		kernel.Set(c, "description", &r.Description, p.Description)
		kernel.Set(c, "assigneeAgentId", &r.AssigneeID, p.AssigneeID)
		kernel.Set(c, "projectId", &r.ProjectID, p.ProjectID)
		kernel.Set(c, "goalId", &r.GoalID, p.GoalID)
		kernel.Set(c, "parentIssueId", &r.ParentID, p.ParentID)
		kernel.Set(c, "priority", &r.Priority, p.Priority)
		kernel.Set(c, "status", &r.Status, p.Status)
		kernel.Set(c, "concurrencyPolicy", &r.Concurrency, p.Concurrency)
		kernel.Set(c, "catchUpPolicy", &r.CatchUp, p.CatchUp)
		kernel.Set(c, "catchUpLimit", &r.CatchUpLimit, p.CatchUpLimit)
		if p.Variables != nil && !reflect.DeepEqual(r.Variables, *p.Variables) {
			c["variables"], r.Variables = core.Change{}, *p.Variables
		}
		if err := core.Validate(r.Template); err != nil || len(c) == 0 {
			return r, err
		}
		if tx.Actor.IsAgent() && before.StoppedByBoard {
			return r, newStoppedError()
		}
		if _, status := c["status"]; !status || len(c) > 1 {
			if err := s.setAuthor(tx, &r); err != nil {
				return r, err
			}
		}
		if tx.Actor.IsPerson() {
			r.Unattended = 0
		}
		tx.AppendAuditEvent("routine.updated", r.entity(), c)
		r, err := s.saveRoutine(tx, before, r)
		if err != nil || r.Status == before.Status || r.Status == Paused {
			return r, err
		}
		if err := s.cancelHandoverIssue(tx, r); err != nil {
			return r, err
		}
		if err := s.dispatchQueued(tx, id); err != nil {
			return r, err
		}
		return s.store.Routines().Get(tx, id)
	})
}

func (s *Service) saveRoutine(tx *kernel.Tx, before, r Routine) (Routine, error) {
	r.Status, r.Concurrency, r.CatchUp = cmp.Or(r.Status, Active), cmp.Or(r.Concurrency, Coalesce), cmp.Or(r.CatchUp, SkipMissed)
	r.Priority, r.CatchUpLimit, r.UpdatedAt = cmp.Or(r.Priority, issue.Medium), cmp.Or(r.CatchUpLimit, DefaultCatchUpLimit), tx.Now
	r.StoppedByBoard = r.Status != Active && !tx.Actor.IsAgent()
	if err := authorizeManage(tx, r); err != nil {
		return r, err
	}
	if err := s.checkReferences(tx, before, r); err != nil {
		return r, err
	}
	if err := checkVariables(r.Variables); err != nil {
		return r, err
	}
	s.store.Routines().Put(tx, r)
	triggers, err := s.store.Triggers().List(tx, TriggerQuery{RoutineID: r.ID})
	for _, t := range triggers {
		if r.Status != before.Status {
			t.NextRunAt = time.Time{}
		}
		if _, err := s.saveTrigger(tx, r, t); err != nil {
			return r, err
		}
	}
	return r, err
}

// checkReferences validates r's assignee, and the references that differ from before.
func (s *Service) checkReferences(tx *kernel.Tx, before, r Routine) error {
	assignee, err := kernel.GetReferenced(tx, s.store.Agents(), "assigneeAgentId", r.AssigneeID)
	if err == nil && r.Status == Active && !assignee.Status.IsActive() {
		return core.Errorf(core.ErrRule, "assigneeAgentId: an active routine needs an agent that can be given work; the assignee's status is %q", assignee.Status)
	}
	if err == nil && r.ProjectID != before.ProjectID {
		_, err = kernel.GetReferenced(tx, s.store.Projects(), "projectId", r.ProjectID)
	}
	if err == nil && r.GoalID != before.GoalID {
		_, err = kernel.GetReferenced(tx, s.store.Goals(), "goalId", r.GoalID)
	}
	if err == nil && r.ParentID != before.ParentID {
		_, err = kernel.GetReferenced(tx, s.store.Issues(), "parentIssueId", r.ParentID)
	}
	return err
}
