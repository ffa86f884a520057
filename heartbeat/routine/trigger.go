package routine

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/hex"
	"time"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/cron"
	"github.com/paperclip/paperclip/internal/kernel"
)

// MaxTriggers is the most triggers that one routine may have.
const MaxTriggers = 20

// TriggerID names a [Trigger].
type TriggerID = core.ID[triggerKind]

type triggerKind struct{}

// Source is what fires a routine.
type Source string

// The sources. A trigger's kind is one of the first three.
const (
	BySchedule Source = "schedule"
	ByWebhook  Source = "webhook"
	ByAPI      Source = "api"
	ByHand     Source = "manual"
)

// Trigger is one way in which a routine fires.
type Trigger struct {
	core.Record[TriggerID]
	RoutineID ID     `json:"routineId"`
	Kind      Source `json:"kind"`
	Label     string `json:"label"`
	Enabled   bool   `json:"enabled"`
	// StoppedByBoard says that the board has disabled the trigger, and that no agent may change it.
	StoppedByBoard bool `json:"stoppedByBoard"`

	Cron      string    `json:"cronExpression"`
	Timezone  string    `json:"timezone"`
	NextRunAt time.Time `json:"nextRunAt"`

	// PublicID names a webhook in its URL.
	PublicID        string    `json:"publicId"`
	Signing         Signing   `json:"signingMode"`
	ReplayWindowSec int       `json:"replayWindowSec"`
	LastRotatedAt   time.Time `json:"lastRotatedAt"`
	// Salt makes the webhook's secret, together with the data key that it names.
	Salt string `json:"-"`

	LastFiredAt time.Time    `json:"lastFiredAt"`
	LastResult  FiringStatus `json:"lastResult"`
}

func (t Trigger) entity() kernel.Entity {
	return kernel.Entity{Type: "routine_trigger", ID: t.ID.String()}
}

// NewTrigger is a trigger with its webhook's secret, which is shown only now.
type NewTrigger struct {
	Trigger
	Secret string `json:"-"`
}

// TriggerDraft is a new trigger.
type TriggerDraft struct {
	Kind Source `json:"kind" validate:"required,oneof=schedule webhook api"`
	TriggerPatch
}

// TriggerPatch edits a trigger. Nil fields stay as they are, or in a new one get their defaults.
type TriggerPatch struct {
	Label *string `json:"label,omitzero" validate:"omitnil,name"`
	// Enabled defaults to true.
	Enabled *bool `json:"enabled,omitzero"`
	// Cron has five fields. Timezone is an IANA name, and UTC by default.
	Cron     *string `json:"cronExpression,omitzero" validate:"omitnil,name"`
	Timezone *string `json:"timezone,omitzero" validate:"omitnil,name"`
	// Signing defaults to Bearer, and ReplayWindowSec to 300.
	Signing         *Signing `json:"signingMode,omitzero" validate:"omitnil,oneof=bearer hmac_sha256 github_hmac none"`
	ReplayWindowSec *int     `json:"replayWindowSec,omitzero" validate:"omitnil,min=30,max=86400"`
}

func (p TriggerPatch) apply(t *Trigger) core.Changes {
	c := core.Changes{}
	kernel.Set(c, "label", &t.Label, p.Label)
	kernel.Set(c, "enabled", &t.Enabled, p.Enabled)
	switch t.Kind {
	case BySchedule:
		kernel.Set(c, "cronExpression", &t.Cron, p.Cron)
		kernel.Set(c, "timezone", &t.Timezone, p.Timezone)
	case ByWebhook:
		kernel.Set(c, "signingMode", &t.Signing, p.Signing)
		kernel.Set(c, "replayWindowSec", &t.ReplayWindowSec, p.ReplayWindowSec)
	}
	return c
}

// TriggerQuery selects triggers, oldest first.
type TriggerQuery struct {
	core.Page[TriggerID]
	CompanyID core.CompanyID `json:"-"`
	RoutineID ID             `json:"routineId"`
	PublicID  string         `json:"-"`
}

// Triggers returns the triggers of a company, or of one of its routines. Only actors who may manage a webhook
// see its PublicID, which is the only credential of an unsigned one.
func (s *Service) Triggers(ctx context.Context, q TriggerQuery) ([]Trigger, error) {
	triggers, err := kernel.ListAuthorized(ctx, s.k, s.store.Triggers(), q.CompanyID, kernel.AccessRead, q)
	if s.k.AuthorizeQuery(ctx, q.CompanyID, kernel.AccessAdmin, nil) != nil {
		for i := range triggers {
			triggers[i].PublicID = ""
		}
	}
	return triggers, err
}

// authorizeWebhook forbids an agent to manage a webhook, which would let outsiders create work.
func authorizeWebhook(tx *kernel.Tx, t Trigger) error {
	if t.Kind == ByWebhook && tx.Actor.IsAgent() {
		return core.Errorf(core.ErrForbidden, "only the board may manage a webhook")
	}
	return nil
}

// AddTrigger gives a routine a trigger. Only the board may add a webhook.
func (s *Service) AddTrigger(ctx context.Context, id ID, d TriggerDraft) (NewTrigger, error) {
	return editRoutine(ctx, s, id, &d, func(tx *kernel.Tx, r Routine) (out NewTrigger, err error) {
		others, err := s.store.Triggers().List(tx, TriggerQuery{RoutineID: id})
		if err != nil || len(others) >= MaxTriggers {
			return out, cmp.Or[error](err, core.Errorf(core.ErrRule, "a routine may have at most %d triggers", MaxTriggers))
		}
		t := Trigger{Record: kernel.NewRecord[TriggerID](tx), RoutineID: id, Kind: d.Kind, Enabled: true}
		switch t.Kind {
		case BySchedule:
			t.Timezone = "UTC"
		case ByWebhook:
			var public [12]byte
			_, _ = rand.Read(public[:]) // it cannot fail
			t.PublicID, t.Signing, t.ReplayWindowSec = hex.EncodeToString(public[:]), Bearer, 300
		}
		d.apply(&t)
		t.StoppedByBoard = !t.Enabled && !tx.Actor.IsAgent()
		if err := s.recordTriggerAuthor(tx, r); err != nil {
			return NewTrigger{}, err
		}
		tx.AppendAuditEvent("routine.trigger_created", r.entity(), kernel.Attrs{"triggerId": t.ID, "kind": t.Kind})
		return s.saveWithNewSecret(tx, r, t)
	})
}

// saveWithNewSecret saves a trigger, and gives a webhook a new secret.
func (s *Service) saveWithNewSecret(tx *kernel.Tx, r Routine, t Trigger) (out NewTrigger, err error) {
	if err := authorizeWebhook(tx, t); err != nil {
		return out, err
	}
	if t.Kind == ByWebhook {
		t.Salt, err = s.ring.NewSalt(tx)
		if err != nil {
			return out, err
		}
		out.Secret, err = s.deriveSecret(tx, t)
		if err != nil {
			return out, err
		}
	}
	out.Trigger, err = s.saveTrigger(tx, r, t)
	return out, err
}

func editTrigger[R any](ctx context.Context, s *Service, id TriggerID, input any, fn func(*kernel.Tx, Routine, Trigger) (R, error)) (R, error) {
	return kernel.Edit(ctx, s.k, s.store.Triggers(), id, kernel.AccessWrite, input, func(tx *kernel.Tx, t Trigger) (R, error) {
		return editRoutine(tx, s, t.RoutineID, nil, func(tx *kernel.Tx, r Routine) (none R, _ error) {
			if err := authorizeWebhook(tx, t); err != nil {
				return none, err
			}
			if t.StoppedByBoard && tx.Actor.IsAgent() {
				return none, core.Errorf(core.ErrForbidden, "the board has disabled this trigger: %v", t.ID)
			}
			return fn(tx, r, t)
		})
	})
}

// UpdateTrigger edits a trigger. A schedule that is changed or enabled goes on from now.
func (s *Service) UpdateTrigger(ctx context.Context, id TriggerID, p TriggerPatch) (Trigger, error) {
	return editTrigger(ctx, s, id, &p, func(tx *kernel.Tx, r Routine, t Trigger) (Trigger, error) {
		before := t
		changes := p.apply(&t)
		if len(changes) == 0 {
			return t, nil
		}
		if err := s.recordTriggerAuthor(tx, r); err != nil {
			return t, err
		}
		t.StoppedByBoard = !t.Enabled && !tx.Actor.IsAgent()
		if t.Cron != before.Cron || t.Timezone != before.Timezone {
			t.NextRunAt = time.Time{}
		}
		tx.AppendAuditEvent("routine.trigger_updated", t.entity(), changes)
		return s.saveTrigger(tx, r, t)
	})
}

// RotateSecret gives a webhook a new secret. The old one stops working at once.
func (s *Service) RotateSecret(ctx context.Context, id TriggerID) (NewTrigger, error) {
	return editTrigger(ctx, s, id, nil, func(tx *kernel.Tx, r Routine, t Trigger) (NewTrigger, error) {
		if t.Kind != ByWebhook {
			return NewTrigger{}, core.Errorf(core.ErrRule, "only a webhook has a secret; this trigger's kind is %s", t.Kind)
		}
		t.LastRotatedAt = tx.Now
		tx.AppendAuditEvent("routine.trigger_secret_rotated", t.entity(), nil)
		return s.saveWithNewSecret(tx, r, t)
	})
}

// DeleteTrigger removes a trigger.
func (s *Service) DeleteTrigger(ctx context.Context, id TriggerID) error {
	_, err := editTrigger(ctx, s, id, nil, func(tx *kernel.Tx, r Routine, t Trigger) (Trigger, error) {
		s.store.Triggers().Delete(tx, id)
		tx.AppendAuditEvent("routine.trigger_deleted", r.entity(), kernel.Attrs{"triggerId": id, "kind": t.Kind})
		return t, kernel.ScheduleTask(tx, scheduleTaskKind, id, time.Time{})
	})
	return err
}

// saveTrigger stores a trigger. A schedule that is live and has no next time gets the first after now.
func (s *Service) saveTrigger(tx *kernel.Tx, r Routine, t Trigger) (Trigger, error) {
	t.UpdatedAt = tx.Now
	if t.Kind != BySchedule {
		s.store.Triggers().Put(tx, t)
		return t, nil
	}
	if t.Cron == "" {
		return t, core.Invalid("cronExpression", "is required")
	}
	schedule, err := cron.Parse("", t.Cron, t.Timezone)
	if err != nil {
		return t, err
	}
	if r.Status != Active || !t.Enabled {
		t.NextRunAt = time.Time{}
	} else {
		if _, err := resolveVariables(r.Variables, tx.Now); err != nil {
			return t, core.Errorf(core.ErrRule, "a schedule needs a default for each required variable: %v", err)
		}
		if t.NextRunAt.IsZero() {
			t.NextRunAt = schedule.Next(tx.Now)
		}
	}
	s.store.Triggers().Put(tx, t)
	return t, kernel.ScheduleTask(tx, scheduleTaskKind, t.ID, t.NextRunAt)
}
