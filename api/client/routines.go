package client

import (
	"context"
	"iter"
	"net/http"

	"github.com/paperclip/paperclip/heartbeat/routine"
)

// Routine is a routine with, from List and Get, its triggers.
type Routine struct {
	routine.Routine
	Triggers []routine.Trigger `json:"triggers"`
}

// NewTrigger is a trigger with, for a webhook, what is not shown again.
type NewTrigger struct {
	routine.Trigger `json:"trigger"`
	Webhook         struct {
		URL    string `json:"webhookUrl"`
		Secret string `json:"webhookSecret"`
	} `json:"secretMaterial,omitzero"`
}

// Routines manages recurring work.
type Routines struct{ c *Client }

// List returns a company's routines.
func (s Routines) List(ctx context.Context, q routine.Query) iter.Seq2[Routine, error] {
	return listByID[Routine](ctx, s.c, s.c.companyPath(q.CompanyID, "/routines"), q)
}

// Create creates a routine.
func (s Routines) Create(ctx context.Context, d routine.Draft) (Routine, error) {
	return post[Routine](ctx, s.c, s.c.companyPath(d.CompanyID, "/routines"), d)
}

// Get returns a routine.
func (s Routines) Get(ctx context.Context, id routine.ID) (Routine, error) {
	return get[Routine](ctx, s.c, formatPath("/routines/%s", id))
}

// Update edits a routine.
func (s Routines) Update(ctx context.Context, id routine.ID, p routine.Patch) (Routine, error) {
	return patch[Routine](ctx, s.c, formatPath("/routines/%s", id), p)
}

// Fire runs a routine now.
func (s Routines) Fire(ctx context.Context, id routine.ID, req routine.Request) (routine.Firing, error) {
	return post[routine.Firing](ctx, s.c, formatPath("/routines/%s/run", id), req)
}

// Firings returns a routine's runs, newest first.
func (s Routines) Firings(ctx context.Context, q routine.FiringQuery) iter.Seq2[routine.Firing, error] {
	return listByID[routine.Firing](ctx, s.c, formatPath("/routines/%s/runs", q.RoutineID), q)
}

// AddTrigger adds a schedule or a webhook.
func (s Routines) AddTrigger(ctx context.Context, id routine.ID, d routine.TriggerDraft) (NewTrigger, error) {
	return post[NewTrigger](ctx, s.c, formatPath("/routines/%s/triggers", id), d)
}

// UpdateTrigger edits a trigger.
func (s Routines) UpdateTrigger(ctx context.Context, id routine.TriggerID, p routine.TriggerPatch) (routine.Trigger, error) {
	return patch[routine.Trigger](ctx, s.c, formatPath("/routine-triggers/%s", id), p)
}

// DeleteTrigger deletes a trigger.
func (s Routines) DeleteTrigger(ctx context.Context, id routine.TriggerID) error {
	return s.c.Do(ctx, http.MethodDelete, formatPath("/routine-triggers/%s", id), nil, nil)
}

// RotateSecret gives a webhook a new secret.
func (s Routines) RotateSecret(ctx context.Context, id routine.TriggerID) (NewTrigger, error) {
	return post[NewTrigger](ctx, s.c, formatPath("/routine-triggers/%s/rotate-secret", id), nil)
}
