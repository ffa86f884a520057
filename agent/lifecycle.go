package agent

import (
	"context"
	"time"

	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/company/approval"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
)

func errTerminated(a Agent) error { return core.Errorf(core.ErrConflict, "%s is terminated", a.Name) }

// Pause stops an agent's live runs and starts no more. Its wakes are kept, and
// the interrupted work resumes with [Service.Resume].
func (s *Service) Pause(ctx context.Context, id core.AgentID) (Agent, error) {
	return s.changeStatus(ctx, id, "agent.paused", func(tx *kernel.Tx, a *Agent) bool {
		if a.PauseReason == PausedManually {
			return false
		}
		a.Status, a.PauseReason, a.PausedAt = Paused, PausedManually, tx.Now
		return true
	})
}

// Resume lifts a pause, or clears the error status.
func (s *Service) Resume(ctx context.Context, id core.AgentID) (Agent, error) {
	return s.changeStatus(ctx, id, "agent.resumed", func(_ *kernel.Tx, a *Agent) bool {
		if a.Status != Paused && a.Status != Errored {
			return false
		}
		a.Status, a.PauseReason, a.PausedAt, a.ErrorReason = Idle, "", time.Time{}, ""
		return true
	})
}

// changeStatus applies a change of status to an active agent. change reports whether there was anything to do.
func (s *Service) changeStatus(ctx context.Context, id core.AgentID, action string, change func(*kernel.Tx, *Agent) bool) (Agent, error) {
	return s.redact(kernel.Edit(ctx, s.k, s.store.Agents(), id, kernel.AccessAdmin, nil, func(tx *kernel.Tx, before Agent) (Agent, error) {
		a := before
		if !a.Status.IsActive() {
			return a, core.Errorf(core.ErrConflict, "%s is %s", a.Name, a.Status)
		}
		if !change(tx, &a) {
			return a, nil
		}
		tx.AppendAuditEvent(action, a.Entity(), nil)
		return s.save(tx, before, a)
	}))
}

// Terminate ends an agent's employment for good. Its runs stop, its keys are
// revoked, and those who reported to it report to its manager. Its open issues,
// reviews, escalations and routines pass to its nearest manager that can run, or
// else to the board.
func (s *Service) Terminate(ctx context.Context, id core.AgentID) (Agent, error) {
	return s.redact(kernel.Edit(ctx, s.k, s.store.Agents(), id, kernel.AccessAdmin, nil, s.terminate))
}

func (s *Service) terminate(tx *kernel.Tx, before Agent) (a Agent, err error) {
	a = before
	if a.Status == Terminated {
		return a, nil
	}
	a.Status, a.PauseReason, a.PausedAt = Terminated, "", time.Time{}
	tx.AppendAuditEvent("agent.terminated", a.Entity(), nil)
	if err := s.reassignReports(tx, a); err != nil {
		return a, err
	}
	if err := revokeKeys(tx, s.store, KeyQuery{AgentID: a.ID}); err != nil {
		return a, err
	}
	if a, err = s.save(tx, before, a); err != nil {
		return a, err
	}
	return a, approval.CloseAbout(tx, s.store, approval.SubjectID(a.ID), approval.Cancelled, approval.Decision{Note: "The agent was terminated."})
}

// Delete terminates an agent and removes it. Its runs, costs, comments and audit entries stay. It
// is rejected while one of its runs is live.
func (s *Service) Delete(ctx context.Context, id core.AgentID) error {
	_, err := kernel.Edit(ctx, s.k, s.store.Agents(), id, kernel.AccessAdmin, nil, func(tx *kernel.Tx, a Agent) (Agent, error) {
		a, err := s.terminate(tx, a)
		if err != nil {
			return a, err
		}
		if err := tx.Emit(Deleting{a}); err != nil {
			return a, err
		}
		return a, s.deleteRow.Apply(tx, a.Name, []core.AgentID{id}) // after its issues have been handed over
	})
	return err
}

func (s *Service) deleteAgentRow(tx *kernel.Tx, name string, id core.AgentID) error {
	s.store.Agents().Delete(tx, id)
	tx.AppendAuditEvent("agent.deleted", Agent{ID: id}.Entity(), kernel.Attrs{"name": name})
	return tx.Emit(company.AgentDeleted{ID: id})
}
