package routine

import (
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
)

// MaxUnattended is the number of issues that the schedules of an agent's routine create before the routine is
// paused for the board to review.
const MaxUnattended = 50

// setAuthor makes the actor the routine's author. An agent's routine is work that its run delegates, so it
// takes the depth and the project that an issue from that run would get.
func (s *Service) setAuthor(tx *kernel.Tx, r *Routine) error {
	r.AuthorID = tx.Actor.Agent
	if r.AuthorID.IsZero() {
		r.RequestDepth = 0
		return nil
	}
	var err error
	r.ProjectID, r.RequestDepth, err = s.delegation.ResolveDelegation(tx, tx.Actor.Run, r.ProjectID, r.RequestDepth)
	return err
}

// recordTriggerAuthor makes an agent that sets a routine's trigger the routine's author.
func (s *Service) recordTriggerAuthor(tx *kernel.Tx, r Routine) error {
	if !tx.Actor.IsAgent() {
		return nil
	}
	if r.StoppedByBoard {
		return newStoppedError()
	}
	err := s.setAuthor(tx, &r)
	s.store.Routines().Put(tx, r)
	return err
}

func newStoppedError() error {
	return core.Errorf(core.ErrForbidden, "only the board can start this routine again")
}

// countUnattended counts an issue that a schedule created, and reports whether that paused the routine.
func (s *Service) countUnattended(tx *kernel.Tx, id ID) (paused bool, _ error) {
	r, err := s.store.Routines().Get(tx, id)
	if err != nil || r.AuthorID.IsZero() {
		return false, err
	}
	r.Unattended++
	if r.Unattended < MaxUnattended {
		s.store.Routines().Put(tx, r)
		return false, nil
	}
	before := r
	r.Status = Paused
	tx.AppendAuditEvent("routine.loop_stopped", r.entity(), kernel.Attrs{"issues": r.Unattended})
	_, err = s.saveRoutine(tx, before, r)
	return true, err
}
