package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
)

// Config is the part of an agent that revisions keep. Budgets have their own history
// in the audit log.
type Config struct {
	Name          string          `json:"name"`
	Role          Role            `json:"role"`
	Title         string          `json:"title"`
	Icon          string          `json:"icon"`
	ReportsTo     core.AgentID    `json:"reportsTo"`
	Capabilities  string          `json:"capabilities"`
	Instructions  string          `json:"instructions"`
	Files         []File          `json:"instructionFiles"`
	Skills        []string        `json:"desiredSkills"`
	AdapterType   string          `json:"adapterType"`
	AdapterConfig json.RawMessage `json:"adapterConfig"`
	Runtime       Runtime         `json:"runtimeConfig"`
	Fallback      *Fallback       `json:"fallback"`
	Permissions   Permissions     `json:"permissions"`
	Metadata      json.RawMessage `json:"metadata"`
}

func (a Agent) toConfig() Config {
	return Config{
		a.Name, a.Role, a.Title, a.Icon, a.ReportsTo, a.Capabilities, a.Instructions, a.Files, a.Skills,
		a.AdapterType, a.AdapterConfig, a.Runtime, a.Fallback, a.Permissions, a.Metadata,
	}
}

// toPatch returns the Patch that gives any agent c. They have the same JSON names.
func (c Config) toPatch() (p Patch, err error) {
	err = json.Unmarshal(adapter.JSON(c), (*storedPatch)(&p))
	p.Runtime, p.Fallback, p.ReplaceAdapterConfig = c.Runtime.toPatch(), cmp.Or(c.Fallback, &Fallback{}), true
	p.Files, p.Skills = &c.Files, &c.Skills
	return p, err
}

// RevisionID names a [Revision].
type RevisionID = core.ID[revisionKind]

type revisionKind struct{}

// Revision records one edit of an agent.
type Revision struct {
	core.Record[RevisionID]
	AgentID core.AgentID `json:"agentId"`
	// Source is "patch", "approval", "resubmission" or "rollback".
	Source           string       `json:"source"`
	ChangedKeys      []string     `json:"changedKeys"`
	Before           Config       `json:"beforeConfig"`
	After            Config       `json:"afterConfig"`
	RolledBackFrom   RevisionID   `json:"rolledBackFromRevisionId"`
	CreatedByAgentID core.AgentID `json:"createdByAgentId"`
	CreatedByUserID  core.UserID  `json:"createdByUserId"`
}

// RevisionQuery selects the revisions of an agent, newest first.
type RevisionQuery struct {
	core.Page[RevisionID]
	AgentID core.AgentID `json:"-"`
}

// update applies a patch and keeps a revision of it.
func (s *Service) update(tx *kernel.Tx, before Agent, p Patch, source string, from RevisionID) (Agent, error) {
	a, changes, err := s.applyPatch(tx, before, p)
	if err == nil && len(changes) > 0 {
		tx.AppendAuditEvent("agent.updated", a.Entity(), changes)
		s.store.AgentRevisions().Put(tx, Revision{
			kernel.NewRecord[RevisionID](tx), a.ID, source, slices.Sorted(maps.Keys(changes)), before.toConfig(), a.toConfig(), from, tx.Actor.Agent, tx.Actor.User,
		})
		a, err = s.save(tx, before, a)
	}
	if err != nil || p.MonthlyBudget == nil {
		return a, err
	}
	return s.setBudget(tx, a.ID, *p.MonthlyBudget)
}

func (s *Service) redactRevision(r Revision) Revision {
	for _, c := range []*Config{&r.Before, &r.After} {
		c.AdapterConfig, c.Fallback = s.adapters.Redact(c.AdapterType, c.AdapterConfig), s.redactFallback(c.AdapterType, c.Fallback)
	}
	return r
}

// Revisions returns an agent's revisions, redacted.
func (s *Service) Revisions(ctx context.Context, q RevisionQuery) ([]Revision, error) {
	a, err := s.Get(ctx, q.AgentID)
	if err != nil {
		return nil, err
	}
	revisions, err := kernel.ListAuthorized(ctx, s.k, s.store.AgentRevisions(), a.CompanyID, kernel.AccessRead, q)
	for i, r := range revisions {
		revisions[i] = s.redactRevision(r)
	}
	return revisions, err
}

// Revision returns one of an agent's revisions, redacted.
func (s *Service) Revision(ctx context.Context, id core.AgentID, revision RevisionID) (Revision, error) {
	if _, err := s.Get(ctx, id); err != nil {
		return Revision{}, err
	}
	r, err := s.getRevision(ctx, id, revision)
	return s.redactRevision(r), err
}

func (s *Service) getRevision(ctx context.Context, id core.AgentID, revision RevisionID) (Revision, error) {
	r, _, err := kernel.Find(ctx, s.store.AgentRevisions(), revision)
	if err == nil && r.AgentID != id {
		return Revision{}, core.Errorf(core.ErrNotFound, "agent %v has no revision %v", id, revision)
	}
	return r, err
}

// Rollback gives an agent the configuration that it had after a revision.
func (s *Service) Rollback(ctx context.Context, id core.AgentID, revision RevisionID) (Agent, error) {
	return s.redact(kernel.Edit(ctx, s.k, s.store.Agents(), id, kernel.AccessAdmin, nil, func(tx *kernel.Tx, a Agent) (Agent, error) {
		r, err := s.getRevision(tx, id, revision)
		if err != nil {
			return a, err
		}
		p, err := r.After.toPatch()
		if err != nil {
			return a, err
		}
		return s.update(tx, a, p, "rollback", revision)
	}))
}
