package issue

import (
	"cmp"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/internal/sliceutil"
)

// maxDecisions is how many of an issue's latest review decisions it keeps. The audit log has all.
const maxDecisions = 50

const participantsField = "executionPolicy.stages.participants"

// Policy is what an issue must pass before it is done. An agent may give stages to an
// issue that has no policy; all else is for the board.
type Policy struct {
	// Stages are passed in order. Marking the issue done hands it to the first.
	Stages []Stage `json:"stages" validate:"max=10,dive"`
	// Check must pass each time that someone marks the issue done.
	Check Check `json:"completionCheck,omitzero"`
}

// IsZero reports whether p demands nothing.
func (p Policy) IsZero() bool { return len(p.Stages) == 0 && p.Check == Check{} }

// Stage is one review or approval.
type Stage struct {
	Type string `json:"type" validate:"required,oneof=review approval"`
	// Participants may decide the stage. The first who did not do the work gets it. A person
	// must be on the board, and not as a viewer.
	Participants []Party `json:"participants" validate:"min=1,max=20,dive"`
}

// Party is an agent or a person.
type Party struct {
	// Type is filled in by the engine.
	Type    core.ActorKind `json:"type" validate:"omitempty,oneof=agent user"`
	AgentID core.AgentID   `json:"agentId"`
	UserID  core.UserID    `json:"userId" validate:"name"`
}

func newParty(agent core.AgentID, user core.UserID) Party {
	switch {
	case !agent.IsZero():
		return Party{Type: core.KindAgent, AgentID: agent}
	case user != "":
		return Party{Type: core.KindUser, UserID: user}
	}
	return Party{}
}

func (is Issue) assignee() Party { return newParty(is.AssigneeID, is.AssigneeUserID) }

func (is *Issue) assign(to Party) { is.AssigneeID, is.AssigneeUserID = to.AgentID, to.UserID }

// withExecutorAssigned returns is with its executor, not its reviewer, as the assignee.
func (is Issue) withExecutorAssigned() Issue {
	if is.UnderReview() {
		is.assign(is.Review.Executor)
	}
	return is
}

// resolveExecutor returns who did the work that an edit submits. An agent cannot name another.
func resolveExecutor(by core.Actor, before, requested Issue) Party {
	var named Party
	if !by.IsAgentOrPlugin() {
		named = requested.assignee()
	}
	return cmp.Or(before.withExecutorAssigned().assignee(), named, newParty(by.Agent, by.User))
}

// ReviewStatus is how far an issue's review has come.
type ReviewStatus string

// The statuses of a review.
const (
	// ReviewPending waits for the assignee, who is the reviewer, to decide: by marking the
	// issue done with a comment, or by giving it another status with a comment.
	ReviewPending    ReviewStatus = "pending"
	ChangesRequested ReviewStatus = "changes_requested"
	ReviewCompleted  ReviewStatus = "completed"
)

// Review is the state of an issue's passage through its stages.
type Review struct {
	Status ReviewStatus `json:"status"`
	// Stage indexes the policy's stages. One past them is the board's supervision.
	Stage     int    `json:"currentStageIndex"`
	StageType string `json:"currentStageType"`
	Reviewer  Party  `json:"currentParticipant,omitzero"`
	// Executor did the work, and gets the issue back.
	Executor Party `json:"returnAssignee,omitzero"`
	// SubmitterID is the agent that submitted the work, if one did.
	SubmitterID core.AgentID `json:"submittedByAgentId,omitzero"`
	Decisions   []Decision   `json:"decisions"`
}

// Decision is a reviewer's verdict on a stage.
type Decision struct {
	Stage    int       `json:"stageIndex"`
	Approved bool      `json:"approved"`
	By       Party     `json:"by"`
	At       time.Time `json:"at"`
}

// UnderReview reports whether a stage waits for its decision.
func (is Issue) UnderReview() bool { return is.Review != nil && is.Review.Status == ReviewPending }

func errUnderReview(is Issue, kind error) error {
	return core.Errorf(kind, "%s is under review; only its reviewer can move it", is.Identifier).WithCode("issue_under_review")
}

// setPolicy gives an issue a policy, if the actor may. A review that is under way starts again.
func (s *Service) setPolicy(tx *kernel.Tx, is *Issue, p *Policy, changes core.Changes) error {
	if p == nil {
		return nil
	}
	policy, err := s.normalizePolicy(tx, *p, is.stages())
	if err != nil || reflect.DeepEqual(policy, is.Policy) {
		return err
	}
	if tx.Actor.IsAgentOrPlugin() {
		if err := s.checkAgentPolicy(tx, *is, *p); err != nil {
			return err
		}
	}
	if p.Check.Command != "" && s.checks.Command == nil {
		return errNoCommands()
	}
	changes["executionPolicy"] = core.Change{From: is.Policy, To: policy}
	is.Policy = policy
	if is.UnderReview() {
		is.Status = Todo
		if err := s.returnToExecutor(tx, is); err != nil {
			return err
		}
	}
	is.Review = nil
	return nil
}

// checkAgentPolicy rejects a policy that the acting agent may not give. To name a colleague as a
// reviewer is to give them work.
func (s *Service) checkAgentPolicy(tx *kernel.Tx, is Issue, p Policy) error {
	if tx.Actor.IsPlugin() || is.Policy != nil || is.UnderReview() || p.Check != (Check{}) {
		return core.Errorf(core.ErrForbidden, "executionPolicy: only the board may change a policy or set a completion check")
	}
	colleague := func(p Party) bool { return !p.AgentID.IsZero() && p.AgentID != tx.Actor.Agent }
	if !slices.ContainsFunc(p.Stages, func(st Stage) bool { return slices.ContainsFunc(st.Participants, colleague) }) {
		return nil
	}
	self, err := s.store.Agents().Get(tx, tx.Actor.Agent)
	if err != nil {
		return err
	}
	co, err := s.store.Companies().Get(tx, tx.Company)
	if err == nil && (co.SuperviseDelegation || !self.Permissions.CanAssignTasks) {
		return core.Errorf(core.ErrForbidden, "executionPolicy: %s may not choose another agent as a reviewer; ask the board", self.Name)
	}
	return err
}

// normalizePolicy checks the parties that p adds to those of current, and returns p as it is stored.
func (s *Service) normalizePolicy(tx *kernel.Tx, p Policy, current []Stage) (*Policy, error) {
	if p.IsZero() {
		return nil, nil
	}
	out := &Policy{Check: p.Check}
	for _, stage := range p.Stages {
		var parties []Party
		for _, party := range stage.Participants {
			if party.AgentID.IsZero() == (party.UserID == "") {
				return nil, core.Invalid(participantsField, "must each have an agentId or a userId")
			}
			party = newParty(party.AgentID, party.UserID)
			parties = append(parties, party)
			if slices.ContainsFunc(current, func(st Stage) bool { return slices.Contains(st.Participants, party) }) {
				continue
			}
			if err := s.checkParticipant(tx, party); err != nil {
				return nil, err
			}
		}
		out.Stages = append(out.Stages, Stage{stage.Type, sliceutil.Distinct(parties)})
	}
	return out, nil
}

func (is Issue) stages() []Stage {
	if is.Policy == nil {
		return nil
	}
	return is.Policy.Stages
}

// applyReviewRules applies the review rules to the status and assignee that an edit asks for.
func (s *Service) applyReviewRules(tx *kernel.Tx, before Issue, is *Issue, comment string) error {
	moves := is.Status != before.Status
	switch {
	case is.UnderReview() && (moves || !is.sameAssignee(before)):
		return s.decideStage(tx, before, is, comment)
	case before.Status.Closed() && !is.Status.Closed():
		is.Review = nil
		if is.isAssigned() && is.sameAssignee(before) {
			return s.unassignIfDeparted(tx, is)
		}
	case !moves:
	case is.Status == Cancelled && is.Policy != nil && tx.Actor.IsAgentOrPlugin() && !tx.Actor.Is(is.CreatedByAgentID):
		return core.Errorf(core.ErrForbidden, "%s has an executionPolicy; only its creator or the board may cancel it", is.Identifier)
	case is.Status == Done, is.Status == InReview && len(is.stages()) > 0:
		review := Review{Executor: resolveExecutor(tx.Actor, before, *is), SubmitterID: tx.Actor.Agent}
		if was := is.Review; was != nil && was.Status == ChangesRequested {
			review.Stage, review.Decisions = was.Stage, was.Decisions
		}
		return s.enterStage(tx, is, review)
	}
	return nil
}

func (s *Service) decideStage(tx *kernel.Tx, before Issue, is *Issue, comment string) error {
	review, by := *is.Review, newParty(tx.Actor.Agent, tx.Actor.User)
	if is.Status == Cancelled && !tx.Actor.IsAgentOrPlugin() {
		err := s.returnToExecutor(tx, is) // in case it is opened again
		is.Review = nil
		return err
	}
	allowed, err := s.mayDecide(tx, *is)
	if err != nil {
		return err
	}
	if !allowed || !is.sameAssignee(before) && is.Status == InReview {
		return errUnderReview(before, core.ErrRule)
	}
	if strings.TrimSpace(comment) == "" {
		return core.Errorf(core.ErrRule, "comment: a review decision needs one").WithCode("review_needs_comment")
	}
	verdict := Decision{review.Stage, is.Status == Done, by, tx.Now}
	review.Decisions = append(slices.Clone(review.Decisions[max(len(review.Decisions)+1-maxDecisions, 0):]), verdict)
	tx.AppendAuditEvent("issue.review_decided", is.Entity(), verdict)
	if verdict.Approved {
		review.Stage++
		return s.enterStage(tx, is, review)
	}
	review.Status, review.Reviewer = ChangesRequested, Party{}
	is.Review, is.Status = &review, InProgress
	return s.returnToExecutor(tx, is)
}

// returnToExecutor returns an issue to its executor. If the issue is open and the executor has
// left, it goes to the executor's successor.
func (s *Service) returnToExecutor(tx *kernel.Tx, is *Issue) error {
	is.assign(is.Review.Executor)
	ok, err := s.isAssignable(tx, is.assignee())
	if ok || err != nil {
		return err
	}
	if is.Status.Closed() {
		is.assign(Party{})
		return nil
	}
	return s.handOverWork(tx, handoverArgs{}, is)
}

// unassignIfDeparted unassigns an issue whose assignee has been terminated or removed.
func (s *Service) unassignIfDeparted(tx *kernel.Tx, is *Issue) error {
	ok, err := s.isAssignable(tx, is.assignee())
	if ok {
		return err
	}
	is.assign(Party{})
	if is.Status == InProgress {
		is.Status = Todo
	}
	return err
}

// isAssignable reports whether a party can still be assigned work.
func (s *Service) isAssignable(tx *kernel.Tx, p Party) (bool, error) {
	if p.UserID == "" {
		return s.canAct(tx, p)
	}
	role, err := s.findRole(tx, p.UserID)
	return role != "", err
}

// enterStage hands an issue to the reviewer of review.Stage, or finishes it if no stage is left.
func (s *Service) enterStage(tx *kernel.Tx, is *Issue, review Review) error {
	stage, err := s.stageAt(tx, *is, review)
	switch {
	case err != nil:
		return err
	case stage.Type == "" && len(review.Decisions) == 0:
		return nil
	case stage.Type == "":
		review.Status, review.Reviewer = ReviewCompleted, Party{}
		is.Review, is.Status = &review, Done
		return s.returnToExecutor(tx, is)
	}
	// An agent that submits the work for another does not get to pass it either.
	submitter := review.SubmitterID
	if is.UnderReview() {
		submitter = core.AgentID{}
	}
	independent := func(p Party) bool { return p != review.Executor && p != newParty(submitter, "") }
	if len(stage.Participants) > 0 && !slices.ContainsFunc(stage.Participants, independent) {
		return core.Errorf(core.ErrRule, "stage %d has no participant other than whoever did the work; the board must change executionPolicy", review.Stage+1).
			WithCode("review_has_no_participant")
	}
	reviewer, err := s.selectReviewer(tx, handoverArgs{}, stage.Participants, review, submitter)
	review.Status, review.StageType, review.Reviewer = ReviewPending, stage.Type, reviewer
	is.Review, is.Status = &review, InReview
	is.assign(reviewer)
	return err
}

// stageAt returns the stage that a review has reached, or a zero one. The board's
// supervision is a stage without participants.
func (s *Service) stageAt(tx *kernel.Tx, is Issue, review Review) (Stage, error) {
	stages := is.stages()
	if review.Stage < len(stages) {
		return stages[review.Stage], nil
	}
	co, err := s.store.Companies().Get(tx, tx.Company)
	if err != nil || !co.SuperviseCompletion || !tx.Actor.IsAgentOrPlugin() {
		return Stage{}, err
	}
	return Stage{Type: "approval"}, nil
}
