package paperclip

import (
	"context"
	"encoding/json"

	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/agent/skill"
	"github.com/paperclip/paperclip/budget"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/company/approval"
	"github.com/paperclip/paperclip/company/secret"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat/routine"
	"github.com/paperclip/paperclip/heartbeat/workspace"
	"github.com/paperclip/paperclip/internal/eventhandler"
	"github.com/paperclip/paperclip/internal/hooks"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/internal/runqueue"
	"github.com/paperclip/paperclip/issue"
	"github.com/paperclip/paperclip/plugin"
)

// wiring implements the interfaces through which a package calls one that imports it. The services
// receive it before they all exist; its fields are set before the engine is returned. A call that
// can write or authorize runs as the system, as an event listener does.
type wiring struct {
	store Store
	queue *runqueue.Queue
	runs  eventhandler.Listeners

	companies  hooks.Company
	secrets    hooks.Secret
	agents     hooks.Agent
	skills     hooks.Skill
	issues     hooks.Issue
	workspaces hooks.Workspace
	budgets    hooks.Budget
	routines   hooks.Routine
	plugins    hooks.Plugin
}

// collectHooks sets the hooks of e's services.
func (w *wiring) collectHooks(e *Engine) {
	w.companies = company.Hooks(e.Goals, e.Projects)
	w.secrets = secret.Hooks(e.Secrets)
	w.agents = agent.Hooks(e.Agents, e.Keys)
	w.skills = skill.Hooks(e.Skills)
	w.issues = issue.Hooks(e.Issues)
	w.workspaces = workspace.Hooks(e.Workspaces)
	w.budgets = budget.Hooks(e.Budgets)
	w.routines = routine.Hooks(e.Routines)
	w.plugins = plugin.Hooks(e.Plugins)
}

// CheckAgent implements [approval.ReferenceChecker].
func (w *wiring) CheckAgent(tx *kernel.Tx, field string, id core.AgentID) error {
	_, err := kernel.GetReferenced(tx, w.store.Agents(), field, id)
	return err
}

// CheckIssues implements [approval.ReferenceChecker].
func (w *wiring) CheckIssues(tx *kernel.Tx, ids []core.IssueID) error {
	if err := w.store.Issues().Preload(tx, ids); err != nil {
		return err
	}
	for _, id := range ids {
		if _, err := kernel.GetReferenced(tx, w.store.Issues(), "issueIds", id); err != nil {
			return err
		}
	}
	return nil
}

// SetMonthlyBudget implements [company.BudgetSetter].
func (w *wiring) SetMonthlyBudget(tx *kernel.Tx, id core.AgentID, monthly core.Money) error {
	return w.budgets.SetMonthlyBudget(tx.As(core.System()), id, monthly, tx.Actor)
}

// PrepareSecretPurge passes the call of package company to package secret.
func (w *wiring) PrepareSecretPurge(tx *kernel.Tx) (destroy func(context.Context), err error) {
	return w.secrets.PreparePurge(tx.As(core.System()))
}

// CheckRequest passes the call of package approval to package agent.
func (w *wiring) CheckRequest(tx *kernel.Tx, typ approval.Type) error {
	return w.agents.CheckRequest(tx.As(core.System()), typ, tx.Actor)
}

// ApplyResubmission passes the call of package approval to package agent.
func (w *wiring) ApplyResubmission(tx *kernel.Tx, a approval.Approval) (json.RawMessage, error) {
	return w.agents.ApplyResubmission(tx.As(core.System()), a, tx.Actor)
}

// LockSkills passes the call of package agent to package skill.
func (w *wiring) LockSkills(tx *kernel.Tx, refs []string) (names []string, err error) {
	return w.skills.LockSkills(tx.As(core.System()), refs)
}

// CheckAdapterConfig passes the call of package agent to package plugin.
func (w *wiring) CheckAdapterConfig(tx *kernel.Tx, adapterType string, config json.RawMessage) error {
	return w.plugins.CheckAdapterConfig(tx.As(core.System()), adapterType, config)
}

// ResolveDelegation implements [issue.DelegationResolver].
func (w *wiring) ResolveDelegation(tx *kernel.Tx, run core.RunID, project core.ProjectID, depth int) (core.ProjectID, int, error) {
	tx = tx.As(core.System())
	project, err := w.budgets.ResolveProject(tx, run, project)
	if err != nil {
		return project, depth, err
	}
	depth, err = w.queue.ResolveDepth(tx, run, depth)
	return project, depth, err
}
