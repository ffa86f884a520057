package eventhandler

import (
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/internal/policy"
	"github.com/paperclip/paperclip/issue"
)

// onAgentReconfigured takes up the issues that stopped because an agent could not start.
func (h *handlers) onAgentReconfigured(tx *kernel.Tx, id core.AgentID) error {
	stopped, err := h.queue.ListAllIssues(tx, issue.Query{AssigneeID: id, Escalated: true})
	for _, is := range stopped {
		if policy.IsPermanent(heartbeat.Code(is.EscalationReason)) {
			if err := h.queue.RecordProgress(tx, is.ID, core.System()); err != nil {
				return err
			}
			if err := h.queue.EnsureNextActor(tx, is.ID); err != nil {
				return err
			}
		}
	}
	return err
}

func (h *handlers) onAgentChanged(tx *kernel.Tx, f agent.Changed) error {
	a := f.After
	mine := heartbeat.Query{AgentID: a.ID}
	if err := h.timers.SyncTimers(tx, f); err != nil {
		return err
	}
	if err := h.syncWatchlist(tx, f); err != nil {
		return err
	}
	switch {
	case f.Before.ID.IsZero():
		return nil
	case a.Status == agent.Terminated:
		if err := h.queue.StopRuns(tx, mine, heartbeat.AgentTerminated); err != nil {
			return err
		}
		return h.queue.RescheduleRuns(tx, mine)
	case a.PauseReason == agent.PausedManually:
		if err := h.queue.StopRuns(tx, mine, heartbeat.AgentPaused); err != nil {
			return err
		}
	}
	if a.AdapterType != f.Before.AdapterType || string(a.AdapterConfig) != string(f.Before.AdapterConfig) {
		if err := h.onAgentReconfigured(tx, a.ID); err != nil {
			return err
		}
	}
	if a.Runtime.Heartbeat.WakeOnDemand && !f.Before.Runtime.Heartbeat.WakeOnDemand {
		if err := h.queue.RecoverStalledIssues(tx, a.ID); err != nil {
			return err
		}
	}
	return h.queue.MarkAgentDue(tx, a.ID)
}

func (h *handlers) onAgentDeleting(tx *kernel.Tx, f agent.Deleting) error {
	if err := h.rejectIfRunning(tx, heartbeat.Query{AgentID: f.Agent.ID}, "terminate the agent"); err != nil {
		return err
	}
	return h.queue.DeleteAgentState(tx, f.Agent.ID)
}

func (h *handlers) onCompanyChanged(tx *kernel.Tx, f company.Changed) error {
	if f.After.DigestTime != f.Before.DigestTime || f.After.Timezone != f.Before.Timezone {
		if err := scheduleDailyTask(tx, f.After); err != nil {
			return err
		}
	}
	if f.After.Status != company.Active {
		return h.queue.StopRuns(tx, heartbeat.Query{}, heartbeat.CompanyPaused)
	}
	return h.queue.MarkAllAgentsDue(tx)
}

func (h *handlers) rejectIfRunning(tx *kernel.Tx, q heartbeat.Query, advice string) error {
	q.Statuses, q.Limit = []heartbeat.Status{heartbeat.Running}, 1
	live, err := h.store.Runs().List(tx, q)
	if len(live) > 0 {
		return core.Errorf(core.ErrConflict, "run %s is live; %s, and delete once it has ended", live[0].ID, advice).WithCode("run_live")
	}
	return err
}

func (h *handlers) onCompanyDeleting(tx *kernel.Tx, _ company.Deleting) error {
	return h.rejectIfRunning(tx, heartbeat.Query{}, "pause the company")
}
