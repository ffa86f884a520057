package issue

import (
	"fmt"
	"slices"

	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
)

// handoverArgs is the argument of a handover. It has a departed agent's manager, because the
// later batches of a deletion run when the agent's row is gone. It is zero outside a handover.
type handoverArgs struct {
	AgentID, ReportsTo core.AgentID
	Reason             string
}

// findManager returns the nearest manager of the agent id that can run and is not in except.
func (s *Service) findManager(tx *kernel.Tx, d handoverArgs, id core.AgentID, except ...core.AgentID) (Party, error) {
	a, _, err := kernel.Find(tx, s.store.Agents(), id)
	if err != nil {
		return Party{}, err
	}
	if id == d.AgentID {
		a.ReportsTo = d.ReportsTo
	}
	manager, err := agent.FindRunnableManager(tx, s.store, a, except...)
	return newParty(manager.ID, ""), err
}

// onAgentChanged hands over the open issues of a terminated agent.
func (s *Service) onAgentChanged(tx *kernel.Tx, f agent.Changed) error {
	if f.After.Status != agent.Terminated {
		return nil
	}
	return s.handOverAll(tx, Query{AssigneeID: f.After.ID}, handoverArgs{f.After.ID, f.After.ReportsTo, f.After.Name + " was terminated"})
}

// onMemberRemoved hands over the open issues of a person who has left the board.
func (s *Service) onMemberRemoved(tx *kernel.Tx, f company.MemberRemoved) error {
	return s.handOverAll(tx, Query{AssigneeUserID: f.UserID}, handoverArgs{Reason: string(f.UserID) + " has left the board"})
}

// onAgentDeleting replaces the agent as the executor of pending reviews, while its managers
// can still be looked up.
func (s *Service) onAgentDeleting(tx *kernel.Tx, f agent.Deleting) error {
	return applyToMatching(tx, s, Query{Statuses: []Status{InReview}}, s.bulk.replaceExecutor, handoverArgs{AgentID: f.Agent.ID, ReportsTo: f.Agent.ReportsTo})
}

func (s *Service) replaceExecutor(tx *kernel.Tx, d handoverArgs, id core.IssueID) error {
	return s.tryApplySystemUpdate(tx, id, func(is *Issue, changes core.Changes) error {
		if !is.UnderReview() || is.Review.Executor.AgentID != d.AgentID {
			return nil
		}
		successor, err := s.prepareSuccessor(tx, d, is, is.Review.Executor)
		kernel.Set(changes, "executionState.returnAssignee", &is.Review.Executor, &successor)
		return err
	})
}

// handOverAll reassigns the open issues that q selects, and comments on each with the reason.
func (s *Service) handOverAll(tx *kernel.Tx, q Query, d handoverArgs) error {
	q.Statuses = OpenStatuses()
	return applyToMatching(tx, s, q, s.bulk.handOver, d)
}

func (s *Service) handOverIssue(tx *kernel.Tx, d handoverArgs, id core.IssueID) error {
	if err := s.tryApplySystemUpdate(tx, id, func(is *Issue, _ core.Changes) error { return s.handOver(tx, d, is) }); err != nil {
		return err
	}
	return s.commentOnHandover(tx, id, d.Reason)
}

// tryApplySystemUpdate is applySystemUpdate for a change that can fail, and that may replace the policy.
func (s *Service) tryApplySystemUpdate(tx *kernel.Tx, id core.IssueID, change func(*Issue, core.Changes) error) error {
	var changeErr error
	err := s.applySystemUpdate(tx, id, func(is *Issue, changes core.Changes) {
		policy := is.Policy
		changeErr = change(is, changes)
		if is.Policy != policy {
			changes["executionPolicy"] = core.Change{From: policy, To: is.Policy}
		}
	})
	if changeErr != nil {
		return changeErr
	}
	return err
}

// handOver replaces an assignee who has left. A pending review stays at its stage.
func (s *Service) handOver(tx *kernel.Tx, d handoverArgs, is *Issue) error {
	if !is.UnderReview() {
		return s.handOverWork(tx, d, is)
	}
	reviewer, err := s.selectReviewer(tx, d, is.participants(), *is.Review, is.Review.SubmitterID)
	is.Review.Reviewer = reviewer
	is.assign(reviewer)
	is.StatusVersion++ // so that the new reviewer is woken for a review
	return err
}

// handOverWork assigns an issue to the successor of its assignee.
func (s *Service) handOverWork(tx *kernel.Tx, d handoverArgs, is *Issue) error {
	successor, err := s.prepareSuccessor(tx, d, is, is.assignee())
	is.assign(successor)
	if is.Status == InProgress {
		is.Status = Todo
	}
	return err
}

// prepareSuccessor returns who takes over the work on is from former: an agent's nearest
// manager that can run, or the zero Party for the board. Nobody reviews their own work, so
// it adds a board member to each stage that has only that manager.
func (s *Service) prepareSuccessor(tx *kernel.Tx, d handoverArgs, is *Issue, former Party) (Party, error) {
	successor, err := s.findManager(tx, d, former.AgentID)
	if err != nil {
		return Party{}, err
	}
	stages := slices.Clone(is.stages())
	for i, stage := range stages {
		if !slices.Equal(stage.Participants, []Party{successor}) {
			continue
		}
		member, err := s.selectBoardReviewer(tx, successor)
		if err != nil {
			return Party{}, err
		}
		stages[i].Participants = []Party{successor, member}
		is.Policy = &Policy{Stages: stages, Check: is.Policy.Check}
	}
	return successor, nil
}

func (s *Service) commentOnHandover(tx *kernel.Tx, id core.IssueID, reason string) error {
	is, err := s.store.Issues().Get(tx, id)
	if err != nil {
		return err
	}
	assignee, _, err := kernel.Find(tx, s.store.Agents(), is.AssigneeID)
	if err != nil {
		return err
	}
	subject, recipient := "This issue", "the board"
	if is.UnderReview() {
		subject = "The review"
	}
	if !assignee.ID.IsZero() {
		recipient = assignee.Name
	}
	_, err = s.addComment(tx, is, fmt.Sprintf("%s. %s passes to %s.", reason, subject, recipient), nil, false)
	return err
}
