package agent

import (
	"context"
	"slices"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
)

// MaxChain is the most managers that an agent may have above it.
const MaxChain = 50

// Node is an agent's position in the org chart.
type Node struct {
	ID      core.AgentID `json:"id"`
	Name    string       `json:"name"`
	Role    Role         `json:"role"`
	Title   string       `json:"title"`
	Status  Status       `json:"status"`
	Reports []Node       `json:"reports"`
}

// Org returns the roots of a company's org chart, without terminated agents.
func (s *Service) Org(ctx context.Context, company core.CompanyID) ([]Node, error) {
	if err := s.k.AuthorizeQuery(ctx, company, kernel.AccessRead, nil); err != nil {
		return nil, err
	}
	return s.buildOrgChart(ctx, company, core.AgentID{})
}

// buildOrgChart returns the subtrees of the agents that report to top, or of the roots if top is zero.
func (s *Service) buildOrgChart(ctx context.Context, company core.CompanyID, top core.AgentID) ([]Node, error) {
	agents, err := kernel.ListAll(ctx, s.store.Agents(), func(p core.Page[core.AgentID]) Query { return Query{Page: p, CompanyID: company, Brief: true} })
	if err != nil {
		return nil, err
	}
	reports := map[core.AgentID][]Agent{}
	for _, a := range agents {
		reports[a.ReportsTo] = append(reports[a.ReportsTo], a)
	}
	var under func(core.AgentID) []Node
	under = func(manager core.AgentID) (nodes []Node) {
		for _, a := range reports[manager] {
			nodes = append(nodes, Node{a.ID, a.Name, a.Role, a.Title, a.Status, under(a.ID)})
		}
		return nodes
	}
	return under(top), nil
}

// ChainOfCommand returns an agent's managers, nearest first.
func (s *Service) ChainOfCommand(ctx context.Context, id core.AgentID) ([]Agent, error) {
	a, err := kernel.GetAuthorized(ctx, s.k, s.store.Agents(), id, kernel.AccessRead)
	if err != nil {
		return nil, err
	}
	chain, err := Managers(ctx, s.store, a)
	for i, m := range chain {
		chain[i], _ = s.redact(m, nil)
	}
	return chain, err
}

// ListActiveAgents reads a company's agents that are not terminated, without authorization.
func ListActiveAgents(ctx context.Context, store Store, company core.CompanyID) ([]Agent, error) {
	return kernel.ListAll(ctx, store.Agents(), func(p core.Page[core.AgentID]) Query { return Query{Page: p, CompanyID: company} })
}

// Managers reads a's managers, nearest first, without authorization.
func Managers(ctx context.Context, store Store, a Agent) (chain []Agent, err error) {
	for len(chain) <= MaxChain {
		var ok bool
		a, ok, err = kernel.Find(ctx, store.Agents(), a.ReportsTo)
		if !ok {
			break
		}
		chain = append(chain, a)
	}
	return chain, err
}

// FindRunnableManager returns, without authorization, a's nearest manager that can be woken on
// demand and is not in except, or a zero Agent.
func FindRunnableManager(ctx context.Context, store Store, a Agent, except ...core.AgentID) (Agent, error) {
	managers, err := Managers(ctx, store, a)
	for _, m := range managers {
		if m.Status.Available() && m.Runtime.Heartbeat.WakeOnDemand && !slices.Contains(except, m.ID) {
			return m, nil
		}
	}
	return Agent{}, err
}

func (s *Service) checkManager(tx *kernel.Tx, a Agent) error {
	manager, err := kernel.GetReferenced(tx, s.store.Agents(), "reportsTo", a.ReportsTo)
	if err != nil {
		return err
	}
	if manager.Status == Terminated {
		return errTerminated(manager)
	}
	chain, err := Managers(tx, s.store, a)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(chain, func(m Agent) bool { return m.ID == a.ID }) {
		return core.Errorf(core.ErrRule, "reportsTo: %s would report to itself", a.Name)
	}
	below, err := s.countLevelsBelow(tx, a.ID)
	if err == nil && len(chain)+below > MaxChain {
		return core.Errorf(core.ErrRule, "reportsTo: an agent may have at most %d managers above it", MaxChain)
	}
	return err
}

func (s *Service) countLevelsBelow(tx *kernel.Tx, id core.AgentID) (int, error) {
	first, err := s.store.Agents().List(tx, Query{Limit: 1, ReportsTo: id, Brief: true})
	if len(first) == 0 {
		return 0, err
	}
	reports, err := s.buildOrgChart(tx, tx.Company, id)
	return measureHeight(reports), err
}

func measureHeight(nodes []Node) (levels int) {
	for _, n := range nodes {
		levels = max(levels, measureHeight(n.Reports)+1)
	}
	return levels
}

// reassignReports makes a's reports report to its manager.
func (s *Service) reassignReports(tx *kernel.Tx, a Agent) error {
	reports, err := s.store.Agents().ListIDs(tx, Query{ReportsTo: a.ID})
	if err != nil {
		return err
	}
	return s.setManager.Apply(tx, a.ReportsTo, reports)
}

func (s *Service) saveManager(tx *kernel.Tx, manager, id core.AgentID) error {
	before, err := s.store.Agents().Get(tx, id)
	if err != nil {
		return err
	}
	a, changes := before, core.Changes{}
	kernel.Set(changes, "reportsTo", &a.ReportsTo, &manager)
	tx.AppendAuditEvent("agent.updated", a.Entity(), changes)
	_, err = s.save(tx, before, a)
	return err
}
