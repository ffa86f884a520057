package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/internal/sliceutil"
	"github.com/paperclip/paperclip/internal/text"
)

// Store is what this package needs of a store.
type Store interface {
	company.Store
	Agents() core.Table[core.AgentID, Agent, Query]
	Keys() core.Table[KeyID, Key, KeyQuery]
	Sessions() core.Table[SessionID, Session, SessionQuery]
	AgentRevisions() core.Table[RevisionID, Revision, RevisionQuery]
	// CountAgents returns how many of a company's agents have each status.
	CountAgents(ctx context.Context, company core.CompanyID) (map[Status]int, error)
}

// Service manages agents.
type Service struct {
	k        *kernel.Kernel
	store    Store
	adapters *adapter.Set
	deps     dependencies

	setManager kernel.Bulk[core.AgentID, core.AgentID]
	deleteRow  kernel.Bulk[string, core.AgentID]
}

// NewService returns the Service of an engine, and adds the authorization check for agents.
func NewService(k *kernel.Kernel, store Store, adapters *adapter.Set, deps dependencies) *Service {
	s := &Service{k: k, store: store, adapters: adapters, deps: deps}
	s.setManager = kernel.NewBulk(k, "agent.set_manager", store.Agents().Preload, s.saveManager)
	s.deleteRow = kernel.NewBulk(k, "agent.delete", nil, s.deleteAgentRow)
	k.AddAuthorizationCheck(s.authorizeAgent)
	return s
}

func (s *Service) authorizeAgent(ctx context.Context, a core.Actor, company core.CompanyID, _ kernel.Access) error {
	if !a.IsAgent() {
		return nil
	}
	self, ok, err := kernel.Find(ctx, s.store.Agents(), a.Agent)
	if err == nil && (!ok || self.CompanyID != company || !self.Status.IsActive()) {
		return core.Errorf(core.ErrUnauthenticated, "agent %v is terminated or not yet approved", a.Agent)
	}
	return err
}

// redact returns a with the hidden values of its adapter configurations redacted.
func (s *Service) redact(a Agent, err error) (Agent, error) {
	if err != nil {
		return Agent{}, err
	}
	a.AdapterConfig = s.adapters.Redact(a.AdapterType, a.AdapterConfig)
	a.Fallback = s.redactFallback(a.AdapterType, a.Fallback)
	return a, nil
}

// Create adds an agent, ready to work. It is for the board of a company that does not
// supervise hires; see [Service.Hire].
func (s *Service) Create(ctx context.Context, d Draft) (Agent, error) {
	return s.redact(kernel.Write(ctx, s.k, d.CompanyID, kernel.AccessAdmin, d, func(tx *kernel.Tx) (Agent, error) {
		if co, err := s.store.Companies().Get(tx, tx.Company); err != nil || co.SuperviseHires {
			return Agent{}, cmp.Or[error](err, core.Errorf(core.ErrConflict, "the company's hires need approval (requireBoardApprovalForNewAgents); ask for a hire instead"))
		}
		return s.create(tx, d, Idle)
	}))
}

func (s *Service) create(tx *kernel.Tx, d Draft, status Status) (a Agent, err error) {
	a = Agent{
		Record: kernel.NewRecord[core.AgentID](tx), Name: d.Name, Role: cmp.Or(d.Role, General), Title: d.Title, Icon: d.Icon,
		Status: status, ReportsTo: d.ReportsTo, Capabilities: d.Capabilities, Instructions: d.Instructions,
		AdapterType: cmp.Or(d.AdapterType, s.defaultAdapter()), Metadata: d.Metadata,
		Runtime:     Runtime{Context: Thin, Heartbeat: Heartbeat{WakeOnDemand: true, MaxConcurrentRuns: 1, Rotation: defaultRotation}},
		Permissions: Permissions{CanCreateAgents: true, CanCreateSkills: true, CanAssignTasks: true},
	}
	d.Runtime.apply(core.Changes{}, &a.Runtime)
	d.Permissions.apply(core.Changes{}, &a.Permissions)
	if a.AdapterConfig, err = adapter.Merge(nil, d.AdapterConfig, true); err != nil {
		return a, err
	}
	c := core.Changes{}
	if err := setFallback(c, &a, d.Fallback); err != nil {
		return a, err
	}
	if err := setBundle(c, &a, Patch{Files: &d.Files}); err != nil {
		return a, err
	}
	if err := s.setSkills(tx, c, &a, &d.Skills); err != nil {
		return a, err
	}
	if err := s.validateChange(tx, Agent{}, &a); err != nil {
		return a, err
	}
	tx.AppendAuditEvent("agent.created", a.Entity(), kernel.Attrs{"name": a.Name, "role": a.Role, "status": a.Status})
	if a, err = s.save(tx, Agent{}, a); err != nil || d.MonthlyBudget == 0 {
		return a, err
	}
	return s.setBudget(tx, a.ID, d.MonthlyBudget)
}

// setBudget sets an agent's monthly budget and returns the agent, which that may have paused or resumed.
func (s *Service) setBudget(tx *kernel.Tx, id core.AgentID, monthly core.Money) (Agent, error) {
	if err := s.deps.SetMonthlyBudget(tx, id, monthly); err != nil {
		return Agent{}, err
	}
	return s.store.Agents().Get(tx, id)
}

func (s *Service) defaultAdapter() string {
	if types := s.adapters.Types(); len(types) == 1 {
		return types[0]
	}
	return "process"
}

// Get returns an agent.
func (s *Service) Get(ctx context.Context, id core.AgentID) (Agent, error) {
	return s.redact(kernel.GetAuthorized(ctx, s.k, s.store.Agents(), id, kernel.AccessRead))
}

// List returns a company's agents.
func (s *Service) List(ctx context.Context, q Query) ([]Agent, error) {
	agents, err := kernel.ListAuthorized(ctx, s.k, s.store.Agents(), q.CompanyID, kernel.AccessRead, q)
	for i, a := range agents {
		agents[i], _ = s.redact(a, nil)
	}
	return agents, err
}

// Counts returns how many of a company's agents have each status.
func (s *Service) Counts(ctx context.Context, company core.CompanyID) (map[Status]int, error) {
	if err := s.k.AuthorizeQuery(ctx, company, kernel.AccessRead, nil); err != nil {
		return nil, err
	}
	return s.store.CountAgents(ctx, company)
}

// Check reports whether this node could run an agent, with an error that says
// what to install or set if not.
func (s *Service) Check(ctx context.Context, id core.AgentID) error {
	a, err := kernel.GetAuthorized(ctx, s.k, s.store.Agents(), id, kernel.AccessAdmin)
	if err != nil {
		return err
	}
	if s.adapters.Extends(a.AdapterType) {
		return s.k.Update(ctx, a.CompanyID, kernel.AccessAdmin, func(tx *kernel.Tx) error { return s.validateAdapterConfig(tx, a.AdapterType, a.AdapterConfig) })
	}
	runner, _, err := s.adapters.Get(a.AdapterType)
	checker, ok := runner.(adapter.Checker)
	if !ok {
		return err
	}
	if err := checker.Check(ctx, a.AdapterConfig); err != nil {
		return core.Errorf(core.ErrRule, "%s cannot run: %v", a.Name, err).WithCode("adapter_unavailable")
	}
	return nil
}

// Update edits an agent. Runs that are live keep the configuration they began with.
//
// An agent may ask for an edit of itself or of one under it. Nothing changes then
// until a person grants the approval that the result names.
func (s *Service) Update(ctx context.Context, id core.AgentID, p Patch) (Outcome, error) {
	return s.redactOutcome(kernel.Edit(ctx, s.k, s.store.Agents(), id, kernel.AccessWrite, &p, func(tx *kernel.Tx, a Agent) (Outcome, error) {
		if tx.Actor.IsAgentOrPlugin() {
			return s.proposeUpdate(tx, a, p)
		}
		a, err := s.update(tx, a, p, "patch", RevisionID{})
		return Outcome{Agent: a}, err
	}))
}

// applyPatch returns what p would make of an agent, checked but not saved.
func (s *Service) applyPatch(tx *kernel.Tx, before Agent, p Patch) (Agent, core.Changes, error) {
	a, changes := before, core.Changes{}
	if a.Status == Terminated {
		return a, nil, errTerminated(a)
	}
	kernel.Set(changes, "name", &a.Name, p.Name)
	kernel.Set(changes, "role", &a.Role, p.Role)
	kernel.Set(changes, "title", &a.Title, p.Title)
	kernel.Set(changes, "icon", &a.Icon, p.Icon)
	kernel.Set(changes, "reportsTo", &a.ReportsTo, p.ReportsTo)
	kernel.Set(changes, "capabilities", &a.Capabilities, p.Capabilities)
	kernel.Set(changes, "adapterType", &a.AdapterType, p.AdapterType)
	kernel.SetJSON(changes, "metadata", &a.Metadata, p.Metadata)
	p.Runtime.apply(changes, &a.Runtime)
	p.Permissions.apply(changes, &a.Permissions)
	config, err := mergeAdapterConfig(before, a.AdapterType, p)
	if err != nil {
		return a, nil, err
	}
	if err := setFallback(changes, &a, p.Fallback); err != nil {
		return a, nil, err
	}
	if err := setBundle(changes, &a, p); err != nil {
		return a, nil, err
	}
	if err := s.setSkills(tx, changes, &a, p.Skills); err != nil {
		return a, nil, err
	}
	kernel.SetJSON(changes, "adapterConfig", &a.AdapterConfig, config)
	err = s.validateChange(tx, before, &a)
	return a, changes, err
}

func (s *Service) setSkills(tx *kernel.Tx, c core.Changes, a *Agent, refs *[]string) error {
	if refs == nil {
		return nil
	}
	names, err := s.deps.LockSkills(tx, *refs)
	if err != nil {
		return err
	}
	slices.Sort(names)
	kernel.SetList(c, "desiredSkills", &a.Skills, new(sliceutil.Distinct(names)))
	return nil
}

func mergeAdapterConfig(a Agent, adapterType string, p Patch) (json.RawMessage, error) {
	stored := a.AdapterConfig
	if adapterType != a.AdapterType {
		common, _, err := adapter.Split(stored)
		if err != nil {
			return nil, err
		}
		stored = adapter.JSON(common)
	}
	if p.AdapterConfig == nil {
		return stored, nil
	}
	return adapter.Merge(stored, p.AdapterConfig, p.ReplaceAdapterConfig)
}

// validateChange verifies what differs between before and a, and makes a's name unique.
func (s *Service) validateChange(tx *kernel.Tx, before Agent, a *Agent) (err error) {
	if a.AdapterType != before.AdapterType || string(a.AdapterConfig) != string(before.AdapterConfig) {
		if len(a.AdapterConfig) > core.MaxJSON {
			return core.Invalid("adapterConfig", "must be at most %d KiB", core.MaxJSON>>10)
		}
		if err := s.validateAdapterConfig(tx, a.AdapterType, a.AdapterConfig); err != nil {
			return err
		}
		if _, err := s.listSecretGrants(tx, *a); err != nil {
			return err
		}
	}
	if err := s.checkRuntime(tx, before.Runtime, a.Runtime); err != nil {
		return err
	}
	if err := s.checkFallback(tx, *a); err != nil {
		return err
	}
	if a.ReportsTo != before.ReportsTo {
		if err := s.checkManager(tx, *a); err != nil {
			return err
		}
	}
	if a.Name != before.Name {
		a.Name, a.URLKey, err = text.UniqueName(a.Name, NamelessKey, core.MaxName, func(key string) (bool, error) {
			same, err := s.store.Agents().List(tx, Query{URLKey: key})
			return len(same) > 0 && same[0].ID != a.ID, err
		})
	}
	return err
}

// save stores a, emits [Changed], and returns a as the listeners left it.
func (s *Service) save(tx *kernel.Tx, before, a Agent) (Agent, error) {
	a.UpdatedAt = tx.Now
	s.store.Agents().Put(tx, a)
	if err := tx.Emit(Changed{before, a}); err != nil {
		return a, err
	}
	return s.store.Agents().Get(tx, a.ID)
}
