package issue

import (
	"slices"

	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
)

// findRole returns a person's role in tx's company, or "" if they are not on its board. An
// operator without a membership is known only while they are the actor.
func (s *Service) findRole(tx *kernel.Tx, user core.UserID) (company.Role, error) {
	if tx.Actor.Operator && tx.Actor.User == user {
		return company.Owner, nil
	}
	member, _, err := kernel.Find(tx, s.store.Members(), company.MemberID(tx.Company, user))
	return member.Role, err
}

// requireMember returns the role of the person whom an input field names, or an ErrNotFound.
func (s *Service) requireMember(tx *kernel.Tx, field string, user core.UserID) (company.Role, error) {
	role, err := s.findRole(tx, user)
	if err == nil && role == "" {
		err = core.Errorf(core.ErrNotFound, "%s: the user %q is not on this company's board", field, user)
	}
	return role, err
}

// checkParticipant rejects a participant who could never decide a stage.
func (s *Service) checkParticipant(tx *kernel.Tx, p Party) error {
	if p.UserID != "" {
		role, err := s.requireMember(tx, participantsField, p.UserID)
		if role == company.Viewer {
			return core.Errorf(core.ErrRule, "%s: the user %q is a viewer, and cannot decide a review", participantsField, p.UserID)
		}
		return err
	}
	a, err := kernel.GetReferenced(tx, s.store.Agents(), participantsField, p.AgentID)
	if a.Status == agent.Terminated {
		return core.Errorf(core.ErrConflict, "%s: %s is terminated", participantsField, a.Name)
	}
	return err
}

// canAct reports whether p is an active agent, or a board member who may edit issues.
func (s *Service) canAct(tx *kernel.Tx, p Party) (bool, error) {
	if p.UserID != "" {
		role, err := s.findRole(tx, p.UserID)
		return role != "" && role != company.Viewer, err
	}
	a, _, err := kernel.Find(tx, s.store.Agents(), p.AgentID)
	return a.Status.IsActive(), err
}

// participants returns those of the stage that a pending review has reached. The board's
// supervision has none.
func (is Issue) participants() []Party {
	stages := is.stages()
	if is.Review.Stage >= len(stages) {
		return nil
	}
	return stages[is.Review.Stage].Participants
}

// selectReviewer returns the first participant who can act and is neither the executor nor
// submitter. In place of participants who cannot act it returns the nearest such manager of
// one of them, or else a board member.
func (s *Service) selectReviewer(tx *kernel.Tx, d handoverArgs, participants []Party, review Review, submitter core.AgentID) (Party, error) {
	var absent []Party
	for _, p := range participants {
		if p == review.Executor || p == newParty(submitter, "") {
			continue
		}
		ok, err := s.canAct(tx, p)
		if ok || err != nil {
			return p, err
		}
		absent = append(absent, p)
	}
	for _, p := range absent {
		manager, err := s.findManager(tx, d, p.AgentID, review.Executor.AgentID, submitter)
		if err != nil || manager != (Party{}) {
			return manager, err
		}
	}
	return s.selectBoardReviewer(tx, review.Executor)
}

// selectBoardReviewer returns the first owner, and prefers one who is not the executor.
func (s *Service) selectBoardReviewer(tx *kernel.Tx, executor Party) (Party, error) {
	owner, err := company.FindOwner(tx, s.store, executor.UserID)
	return newParty(core.AgentID{}, owner), err
}

// mayDecide reports whether tx's actor may decide the pending review of is. Any member may
// if it is assigned to a person whom the stage does not name, or who cannot act.
func (s *Service) mayDecide(tx *kernel.Tx, is Issue) (bool, error) {
	reviewer := is.Review.Reviewer
	switch {
	case tx.Actor.IsPlugin():
		return false, nil
	case newParty(tx.Actor.Agent, tx.Actor.User) == reviewer:
		return true, nil
	case !tx.Actor.IsPerson() || reviewer.UserID == "":
		return false, nil
	case !slices.Contains(is.participants(), reviewer):
		return true, nil
	}
	ok, err := s.canAct(tx, reviewer)
	return !ok, err
}
