package agent

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/cron"
	"github.com/paperclip/paperclip/internal/kernel"
)

// Runtime is how the engine schedules an agent.
type Runtime struct {
	Heartbeat Heartbeat `json:"heartbeat"`
	// Provider names the provider account that the agent runs on. A company's agents that
	// name the same one share its quota holds and its cap. The default is the adapter's
	// own, if it has one login for all, and otherwise one for this agent alone.
	Provider string      `json:"providerAccount"`
	Context  ContextMode `json:"contextMode"`
}

// ContextMode selects how much company context each run receives.
type ContextMode string

// The context modes.
const (
	// Thin, the default, includes the wake and its issue.
	Thin ContextMode = "thin"
	// Fat adds goals, the agent's role, the org chart, its open and recent work, and its budget.
	Fat ContextMode = "fat"
)

// Heartbeat says when and how often an agent runs.
type Heartbeat struct {
	// Enabled switches the interval timer on. Payload is shown to the agent when it fires.
	Enabled     bool            `json:"enabled"`
	IntervalSec int             `json:"intervalSec"`
	Payload     json.RawMessage `json:"payload,omitempty"`
	// Schedules are further timers.
	Schedules []Schedule `json:"schedules"`
	// LookForWork has a timer start a run even when it has no payload and the agent nothing to do.
	LookForWork bool `json:"lookForWork"`
	// WakeOn are events in the company that wake the agent.
	WakeOn []Watch `json:"wakeOn"`
	// WakeOnDemand lets assignments, comments and requests start runs. It is on by
	// default; switch it off for an agent that runs only on timers, WakeOn and its issues'
	// monitors, or polls with its key.
	WakeOnDemand bool `json:"wakeOnDemand"`
	// MaxConcurrentRuns is 1 by default.
	MaxConcurrentRuns int `json:"maxConcurrentRuns"`
	// MaxRunCost stops a run that has spent this much, and is what each run reserves
	// in a budget. Zero means no limit.
	MaxRunCost core.Money `json:"maxRunCostCents"`
	Rotation   Rotation   `json:"sessionCompaction"`
}

// Rotation sets the limits at which a run starts a new session. A zero limit is disabled.
type Rotation struct {
	// Enabled is on by default.
	Enabled bool `json:"enabled"`
	// MaxRuns is 200 by default, and MaxAgeHours 72.
	MaxRuns     int `json:"maxSessionRuns"`
	MaxAgeHours int `json:"maxSessionAgeHours"`
	// MaxTokens limits the input tokens of the latest run, cached ones included. It is [AutoTokens] by default.
	MaxTokens int64 `json:"maxRawInputTokens"`
}

// AutoTokens is a [Rotation.MaxTokens] of 2,000,000, or of none for an adapter that compacts its conversations.
const AutoTokens = -1

var defaultRotation = Rotation{Enabled: true, MaxRuns: 200, MaxAgeHours: 72, MaxTokens: AutoTokens}

// RotationPatch edits a [Rotation]. Nil fields stay as they are.
type RotationPatch struct {
	Enabled     *bool  `json:"enabled,omitzero"`
	MaxRuns     *int   `json:"maxSessionRuns,omitzero" validate:"omitnil,min=0"`
	MaxAgeHours *int   `json:"maxSessionAgeHours,omitzero" validate:"omitnil,min=0,max=1000000"`
	MaxTokens   *int64 `json:"maxRawInputTokens,omitzero" validate:"omitnil,min=-1"`
}

// Schedule is a timer that follows a cron expression.
type Schedule struct {
	// Name tells the agent's schedules apart.
	Name string `json:"name" validate:"slug,ne=interval"`
	// Cron has five fields. Timezone is an IANA name, and UTC by default.
	Cron     string `json:"cronExpression" validate:"filled,name"`
	Timezone string `json:"timezone" validate:"name"`
	// Payload is a JSON object of at most 2 KiB that is shown to the agent.
	Payload json.RawMessage `json:"payload,omitempty" validate:"max=2048,object"`
}

// Event is something that an agent can watch for.
type Event string

// The events.
const (
	// IssueUnassigned is an open issue that is created without an assignee, loses its
	// assignee, or while it has none rises to the priority that is watched for.
	IssueUnassigned Event = "issue_unassigned"
	// IssueBlocked is an issue that gets the status blocked.
	IssueBlocked Event = "issue_blocked"
)

// Watch selects events. An agent is not woken by its own actions.
type Watch struct {
	Event Event `json:"event" validate:"required,oneof=issue_unassigned issue_blocked"`
	// MinPriority and ProjectID narrow the issues.
	MinPriority string         `json:"minPriority,omitempty" validate:"omitempty,oneof=low medium high critical"`
	ProjectID   core.ProjectID `json:"projectId,omitzero"`
}

// RuntimePatch edits a [Runtime]. Nil fields stay as they are.
type RuntimePatch struct {
	Heartbeat HeartbeatPatch `json:"heartbeat,omitzero"`
	Provider  *string        `json:"providerAccount,omitzero" validate:"omitnil,name"`
	Context   *ContextMode   `json:"contextMode,omitzero" validate:"omitnil,oneof=thin fat"`
}

// HeartbeatPatch edits a [Heartbeat]. Nil fields stay as they are; a list is replaced whole.
type HeartbeatPatch struct {
	Enabled           *bool           `json:"enabled,omitzero"`
	IntervalSec       *int            `json:"intervalSec,omitzero" validate:"omitnil,min=0,max=31622400"`
	Payload           json.RawMessage `json:"payload,omitzero" validate:"max=2048,object"`
	Schedules         *[]Schedule     `json:"schedules,omitzero" validate:"omitnil,max=20,unique=Name,dive"`
	LookForWork       *bool           `json:"lookForWork,omitzero"`
	WakeOn            *[]Watch        `json:"wakeOn,omitzero" validate:"omitnil,max=20,dive"`
	WakeOnDemand      *bool           `json:"wakeOnDemand,omitzero"`
	MaxConcurrentRuns *int            `json:"maxConcurrentRuns,omitzero" validate:"omitnil,min=1,max=50"`
	MaxRunCost        *core.Money     `json:"maxRunCostCents,omitzero" validate:"omitnil,money"`
	Rotation          RotationPatch   `json:"sessionCompaction,omitzero"`
}

const heartbeatPath = "runtimeConfig.heartbeat."

func (p RuntimePatch) apply(c core.Changes, r *Runtime) {
	h, to := &r.Heartbeat, p.Heartbeat
	kernel.Set(c, "runtimeConfig.providerAccount", &r.Provider, p.Provider)
	kernel.Set(c, "runtimeConfig.contextMode", &r.Context, p.Context)
	kernel.Set(c, heartbeatPath+"enabled", &h.Enabled, to.Enabled)
	kernel.Set(c, heartbeatPath+"intervalSec", &h.IntervalSec, to.IntervalSec)
	kernel.SetJSON(c, heartbeatPath+"payload", &h.Payload, to.Payload)
	kernel.Set(c, heartbeatPath+"lookForWork", &h.LookForWork, to.LookForWork)
	kernel.SetList(c, heartbeatPath+"wakeOn", &h.WakeOn, to.WakeOn)
	kernel.Set(c, heartbeatPath+"wakeOnDemand", &h.WakeOnDemand, to.WakeOnDemand)
	kernel.Set(c, heartbeatPath+"maxConcurrentRuns", &h.MaxConcurrentRuns, to.MaxConcurrentRuns)
	kernel.Set(c, heartbeatPath+"maxRunCostCents", &h.MaxRunCost, to.MaxRunCost)
	kernel.Set(c, heartbeatPath+"sessionCompaction.enabled", &h.Rotation.Enabled, to.Rotation.Enabled)
	kernel.Set(c, heartbeatPath+"sessionCompaction.maxSessionRuns", &h.Rotation.MaxRuns, to.Rotation.MaxRuns)
	kernel.Set(c, heartbeatPath+"sessionCompaction.maxSessionAgeHours", &h.Rotation.MaxAgeHours, to.Rotation.MaxAgeHours)
	kernel.Set(c, heartbeatPath+"sessionCompaction.maxRawInputTokens", &h.Rotation.MaxTokens, to.Rotation.MaxTokens)
	if to.Schedules != nil && !slices.EqualFunc(h.Schedules, *to.Schedules, func(a, b Schedule) bool { return reflect.DeepEqual(a, b) }) {
		c[heartbeatPath+"schedules"], h.Schedules = core.Change{From: h.Schedules, To: *to.Schedules}, slices.Clone(*to.Schedules)
	}
}

// toPatch returns the RuntimePatch that gives any agent r.
func (r Runtime) toPatch() RuntimePatch {
	h := r.Heartbeat
	return RuntimePatch{Provider: &r.Provider, Context: &r.Context, Heartbeat: HeartbeatPatch{
		&h.Enabled, &h.IntervalSec, adapter.JSON(h.Payload), &h.Schedules, &h.LookForWork, &h.WakeOn, &h.WakeOnDemand, &h.MaxConcurrentRuns, &h.MaxRunCost,
		RotationPatch{&h.Rotation.Enabled, &h.Rotation.MaxRuns, &h.Rotation.MaxAgeHours, &h.Rotation.MaxTokens},
	}}
}

func (s *Service) checkRuntime(tx *kernel.Tx, before, r Runtime) error {
	for i, schedule := range r.Heartbeat.Schedules {
		if _, err := cron.Parse(fmt.Sprint(heartbeatPath, "schedules.", i, "."), schedule.Cron, schedule.Timezone); err != nil {
			return err
		}
	}
	for _, w := range r.Heartbeat.WakeOn {
		if slices.Contains(before.Heartbeat.WakeOn, w) {
			continue
		}
		if _, err := kernel.GetReferenced(tx, s.store.Projects(), heartbeatPath+"wakeOn.projectId", w.ProjectID); err != nil {
			return err
		}
	}
	return nil
}

// Fallback is what an agent runs on while its provider account is out of quota.
type Fallback struct {
	// AdapterType defaults to the agent's own.
	AdapterType string `json:"adapterType" validate:"name"`
	// AdapterConfig is merged over the agent's, or for another adapter over its keys of
	// adapter.Common. {"model":"..."} is often all that it takes.
	AdapterConfig json.RawMessage `json:"adapterConfig" validate:"object"`
	// Provider names its provider account. The default is an account separate from the agent's own.
	Provider string `json:"providerAccount" validate:"name"`
}

// OnFallback returns a as it runs on its fallback, which it must have.
func (a Agent) OnFallback() (_ Agent, err error) {
	f := a.Fallback
	typ := cmp.Or(f.AdapterType, a.AdapterType)
	a.AdapterConfig, err = mergeAdapterConfig(a, typ, Patch{AdapterConfig: f.AdapterConfig})
	a.AdapterType, a.Runtime.Provider = typ, f.Provider
	return a, err
}

// setFallback replaces a's fallback, in which redacted values keep the stored ones. A zero one removes it.
func setFallback(c core.Changes, a *Agent, to *Fallback) (err error) {
	if to == nil {
		return nil
	}
	var stored json.RawMessage
	if a.Fallback != nil {
		stored = a.Fallback.AdapterConfig
	}
	f := new(*to)
	if f.AdapterType == "" && f.Provider == "" && core.OrNil(f.AdapterConfig) == nil {
		f = nil
	} else {
		f.AdapterConfig, err = adapter.Merge(stored, f.AdapterConfig, true)
		if err != nil {
			return err
		}
	}
	if !reflect.DeepEqual(f, a.Fallback) {
		c["fallback"], a.Fallback = core.Change{}, f
	}
	return nil
}

func (s *Service) checkFallback(tx *kernel.Tx, a Agent) error {
	if a.Fallback == nil {
		return nil
	}
	other, err := a.OnFallback()
	if err == nil {
		err = s.validateAdapterConfig(tx, other.AdapterType, other.AdapterConfig)
	}
	if err == nil {
		_, err = s.listSecretGrants(tx, other)
	}
	if domainErr, ok := errors.AsType[*core.Error](err); ok {
		domainErr.Message = "fallback: " + domainErr.Message
		for i, f := range domainErr.Fields {
			domainErr.Fields[i].Path = append([]string{"fallback"}, f.Path...)
		}
	}
	return err
}

// redactFallback returns f with its hidden values redacted. own is the agent's adapter type.
func (s *Service) redactFallback(own string, f *Fallback) *Fallback {
	if f == nil {
		return nil
	}
	return &Fallback{f.AdapterType, s.adapters.Redact(cmp.Or(f.AdapterType, own), f.AdapterConfig), f.Provider}
}
