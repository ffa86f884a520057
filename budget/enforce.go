package budget

import (
	"cmp"
	"slices"
	"time"

	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/issue"
)

const monthTaskKind = "budget month"

// The domain events that this package emits inside its transactions.
type (
	// Exhausted is emitted when a scope has exhausted a hard limit, so its runs must stop.
	Exhausted struct {
		Scope ScopeType
		ID    AccountID
	}

	// LimitRaised is emitted when a scope may have budget for work that waited.
	LimitRaised struct {
		Scope ScopeType
		ID    AccountID
	}

	// Charged is emitted when a cost report or recovered usage has changed a run's total.
	Charged struct {
		RunID core.RunID
		Total Amounts
	}

	// ReservationReleased is emitted when the agents in an account's wait queue should retry admission.
	ReservationReleased struct{ Line []Waiter }
)

func (s *Service) onProjectDeleted(tx *kernel.Tx, f company.ProjectDeleted) error {
	return s.dropPolicies(tx, ProjectScope, AccountID(f.ID))
}

func (s *Service) reconcileStoredAccount(tx *kernel.Tx, id AccountID) error {
	a, ok, err := kernel.Find(tx, s.store.Accounts(), id)
	if ok {
		_, err = s.reconcileAccount(tx, a.asOf(tx.Now))
	}
	return err
}

// reconcileAccount stores an account whose totals or policies have changed, with all that follows:
// incidents, and the stopping or resuming of its work.
func (s *Service) reconcileAccount(tx *kernel.Tx, a Account) (Account, error) {
	var outdated []Incident
	var nextMonth time.Time
	for i := range a.Policies {
		p := &a.Policies[i]
		old, err := s.updateIncident(tx, a, p)
		if err != nil {
			return a, err
		}
		outdated = append(outdated, old)
		if p.Window == Month && !p.IncidentID.IsZero() {
			_, nextMonth = p.windowBounds(a)
		}
	}
	wasStopped := a.Stopped
	a.Stopped = a.Exhausted()
	s.store.Accounts().Put(tx, a)
	for _, in := range outdated {
		if err := s.closeIncident(tx, in); err != nil {
			return a, err
		}
	}
	if !nextMonth.IsZero() {
		if err := kernel.ScheduleTask(tx, monthTaskKind, a.ID, nextMonth); err != nil {
			return a, err
		}
	}
	// A scope can exhaust a new month before it was marked as resumed, so a new incident stops it too.
	renewed := slices.ContainsFunc(outdated, func(in Incident) bool { return !in.ID.IsZero() })
	if a.Stopped == wasStopped && (!a.Stopped || !renewed) {
		return a, nil
	}
	if err := s.syncAgentStatus(tx.As(core.System()), a); err != nil {
		return a, err
	}
	if a.Stopped {
		return a, tx.Emit(Exhausted{a.Scope, a.ID})
	}
	return a, tx.Emit(LimitRaised{a.Scope, a.ID})
}

// syncAgentStatus makes an agent's status show whether its account has stopped it. A person's
// pause is left alone.
func (s *Service) syncAgentStatus(tx *kernel.Tx, account Account) error {
	if account.Scope != AgentScope {
		return nil
	}
	a, ok, err := kernel.Find(tx, s.store.Agents(), core.AgentID(account.ID))
	if ok {
		agent.SetBudgetPause(tx, s.store, a, account.Stopped)
	}
	return err
}

func (s *Service) onAgentChanged(tx *kernel.Tx, f agent.Changed) error {
	id := AccountID(f.After.ID)
	if f.After.Status == agent.Terminated {
		return s.dropPolicies(tx, AgentScope, id)
	}
	if f.Before.Status.Available() || !f.After.Status.Available() {
		return nil
	}
	a, err := s.loadAccount(tx, AgentScope, id)
	if err != nil {
		return err
	}
	if a.Stopped && f.Before.PauseReason == agent.PausedByBudget {
		return core.Errorf(core.ErrConflict, "%s has exhausted its budget; raise the limit instead", f.After.Name).WithCode("budget_exhausted")
	}
	return s.syncAgentStatus(tx, a)
}

// dropPolicies ends the limits of a scope that is gone. Its totals stay.
func (s *Service) dropPolicies(tx *kernel.Tx, scope ScopeType, id AccountID) error {
	a, err := s.loadAccount(tx, scope, id)
	if err != nil || len(a.Policies) == 0 {
		return err
	}
	for i := range a.Policies {
		a.Policies[i].Active = false
	}
	if a, err = s.reconcileAccount(tx, a); err == nil {
		a.Policies = nil
		s.store.Accounts().Put(tx, a)
	}
	return err
}

// loadProjectLimit returns a project's account, and whether it has an enforced limit.
func (s *Service) loadProjectLimit(tx *kernel.Tx, project core.ProjectID) (Account, bool, error) {
	a, err := s.loadAccount(tx, ProjectScope, AccountID(project))
	return a, slices.ContainsFunc(a.Policies, Policy.isEnforced), err
}

// resolveProject returns the project of work that run creates: the run's own if that has a budget,
// and otherwise requested.
func (s *Service) resolveProject(tx *kernel.Tx, run core.RunID, requested core.ProjectID) (core.ProjectID, error) {
	charges, _, err := kernel.Find(tx, s.store.Tabs(), run)
	if err != nil {
		return requested, err
	}
	if _, limited, err := s.loadProjectLimit(tx, charges.ProjectID); !limited {
		return requested, err
	}
	if cmp.Or(requested, charges.ProjectID) != charges.ProjectID {
		return requested, core.Errorf(core.ErrForbidden, "projectId: this run's project has a budget, and the work that it creates stays there")
	}
	return charges.ProjectID, nil
}

// onIssueChanged keeps an agent or a plugin from moving work out of a project's budget, and
// from taking it in a run that the project is not charged for.
func (s *Service) onIssueChanged(tx *kernel.Tx, f issue.Changed) error {
	before, is := f.Before, f.After
	moves, takes := before.ProjectID != is.ProjectID, is.CheckedOut() && !before.CheckedOut()
	if !f.By.IsAgentOrPlugin() || !moves && !takes {
		return nil
	}
	a, limited, err := s.loadProjectLimit(tx, before.ProjectID)
	if !limited {
		return err
	}
	charges, inRun, err := kernel.Find(tx, s.store.Tabs(), is.CheckoutRunID)
	switch {
	case moves:
		return core.Errorf(core.ErrForbidden, "projectId: only the board may move an issue out of a project that has a budget")
	case inRun && charges.ProjectID != is.ProjectID:
		return core.Errorf(core.ErrConflict, "the project of %s has a budget that this run does not count in; assign the issue to yourself, and it gets a run of its own", is.Identifier).
			WithCode("project_budget")
	case !inRun && a.Exhausted():
		return core.Errorf(core.ErrConflict, "the project of %s has exhausted its budget", is.Identifier).WithCode("budget_exhausted")
	}
	return err
}
