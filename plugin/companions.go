package plugin

import (
	"errors"
	"fmt"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/agent/skill"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat/routine"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/plugin/sdk"
)

// CompanionKind says what a [Companion] is.
type CompanionKind string

// The kinds of companion.
const (
	CompanionAgent   CompanionKind = "agent"
	CompanionRoutine CompanionKind = "routine"
	CompanionSkill   CompanionKind = "skill"
)

// Companion records an agent, routine or skill that a plugin created. It outlives both, so that nothing is
// created twice.
type Companion struct {
	ManifestEntry
	Kind CompanionKind `json:"kind"`
	// EntityID is that of the agent, routine or skill, which may have been deleted.
	EntityID core.ID[Companion] `json:"entityId"`
}

// syncCompanions creates the missing companions of an enabled plugin, and pauses those of one that is
// disabled.
func (s *Service) syncCompanions(tx *kernel.Tx, f EnablementChanged) error {
	tx = tx.As(f.by)
	if !f.after.Enabled {
		if !f.before.Enabled {
			return nil
		}
		return s.pauseCompanions(tx, f.before)
	}
	e := f.after
	for _, spec := range e.Manifest.Skills {
		if err := createCompanionOnce(s, tx, e, CompanionSkill, spec.Name, spec, s.createSkill); err != nil {
			return err
		}
	}
	for _, spec := range e.Manifest.Agents {
		if err := createCompanionOnce(s, tx, e, CompanionAgent, spec.Key, spec, s.createAgent); err != nil {
			return err
		}
	}
	for _, spec := range e.Manifest.Routines {
		if err := createCompanionOnce(s, tx, e, CompanionRoutine, spec.Key, spec, s.createRoutine); err != nil {
			return err
		}
	}
	return nil
}

// createCompanionOnce creates one companion, unless it was ever created.
func createCompanionOnce[S any, K core.Key](s *Service, tx *kernel.Tx, e Enablement, kind CompanionKind, key string, spec S, create func(*kernel.Tx, Enablement, S) (K, error)) error {
	part := newManifestEntry(tx, e.Name, string(kind), key)
	if _, created, err := kernel.Find(tx, s.store.PluginCompanions(), part.ID); created || err != nil {
		return err
	}
	id, err := create(tx, e, spec)
	if rejection, ok := errors.AsType[*core.Error](err); ok {
		rejection.Message = fmt.Sprintf("the plugin's %s %q: %s", kind, key, rejection.Message)
	}
	if err == nil {
		s.store.PluginCompanions().Put(tx, Companion{part, kind, core.ID[Companion](id)})
	}
	return err
}

// createSkill leaves a skill of the same name, the company's or a built-in one, as it is.
func (s *Service) createSkill(tx *kernel.Tx, _ Enablement, spec sdk.SkillSpec) (skill.ID, error) {
	sk, err := s.deps.Skills.Get(tx, tx.Company, spec.Name)
	if errors.Is(err, core.ErrNotFound) {
		sk, err = s.deps.Skills.Create(tx, skill.Draft{CompanyID: tx.Company, Name: spec.Name, Description: spec.Description, Markdown: spec.Markdown})
	}
	return sk.ID, err
}

// createAgent makes an agent that has no permissions, and waits for the board.
func (s *Service) createAgent(tx *kernel.Tx, e Enablement, spec sdk.AgentSpec) (id core.AgentID, _ error) {
	d := agent.Draft{
		CompanyID: tx.Company, Name: spec.Name, Role: agent.Role(spec.Role), Title: spec.Title, Instructions: spec.Instructions,
		AdapterType: e.Settings.AdapterType,
		Permissions: agent.PermissionsPatch{CanCreateAgents: new(false), CanCreateSkills: new(false), CanAssignTasks: new(false)},
	}
	common, own, err := adapter.Split(core.OrNil(spec.AdapterConfig))
	switch {
	case err != nil:
		return id, err
	case d.Role == agent.CEO:
		return id, core.Invalid("role", "must not be ceo")
	case string(adapter.JSON(common)) != "{}" || spec.Adapter == "" && string(own) != "{}":
		return id, core.Invalid("adapterConfig", "may hold only keys of the plugin's own adapter")
	case spec.Adapter != "":
		d.AdapterType, d.AdapterConfig = e.Name+":"+spec.Adapter, own
	case d.AdapterType == "":
		return id, core.Invalid("adapterType", "is required in the plugin's settings, to say what the agent runs on")
	}
	for _, name := range spec.Skills {
		if _, err := s.deps.Skills.Get(tx, tx.Company, name); err == nil {
			d.Skills = append(d.Skills, name)
		} else if !errors.Is(err, core.ErrNotFound) { // the board may have deleted it
			return id, err
		}
	}
	hired, err := s.deps.Agents.Hire(tx, agent.Hire{Draft: d})
	if err == nil && hired.Status.IsActive() {
		_, err = s.deps.Agents.Pause(tx, hired.ID)
	}
	return hired.ID, err
}

// createRoutine makes a paused routine. It has no assignee if its agent is gone.
func (s *Service) createRoutine(tx *kernel.Tx, e Enablement, spec sdk.RoutineSpec) (id routine.ID, _ error) {
	c, _, err := kernel.Find(tx, s.store.PluginCompanions(), newManifestEntry(tx, e.Name, string(CompanionAgent), spec.Agent).ID)
	if err != nil {
		return id, err
	}
	assignee, _, err := kernel.Find(tx, s.store.Agents(), core.AgentID(c.EntityID))
	if err != nil {
		return id, err
	}
	t := routine.Template{Title: spec.Title, Description: spec.Description, Status: routine.Paused}
	if assignee.Status != agent.Terminated {
		t.AssigneeID = assignee.ID
	}
	r, err := s.deps.Routines.Create(tx, routine.Draft{CompanyID: tx.Company, Template: t})
	if err == nil && spec.Cron != "" {
		when := routine.TriggerPatch{Cron: &spec.Cron}
		if spec.Timezone != "" {
			when.Timezone = &spec.Timezone
		}
		_, err = s.deps.Routines.AddTrigger(tx, r.ID, routine.TriggerDraft{Kind: routine.BySchedule, TriggerPatch: when})
	}
	return r.ID, err
}

func (s *Service) pauseCompanions(tx *kernel.Tx, e Enablement) error {
	all, err := listManifestEntries(tx, s.store.PluginCompanions(), e)
	for i := 0; i < len(all) && err == nil; i++ {
		switch c := all[i]; c.Kind {
		case CompanionAgent:
			var a agent.Agent
			a, _, err = kernel.Find(tx, s.store.Agents(), core.AgentID(c.EntityID))
			if a.Status.IsActive() {
				_, err = s.deps.Agents.Pause(tx, a.ID)
			}
		case CompanionRoutine:
			var r routine.Routine
			r, _, err = kernel.Find(tx, s.store.Routines(), routine.ID(c.EntityID))
			if r.Status == routine.Active {
				_, err = s.deps.Routines.Update(tx, r.ID, routine.Patch{Status: new(routine.Paused)})
			}
		}
	}
	return err
}
