package issue

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
)

// Reply is what the board says to an interaction. Each kind uses its own fields.
type Reply struct {
	Reason string `json:"reason,omitempty" validate:"max=4000,text"`
	// Options are those accepted of a ConfirmOptions.
	Options []string `json:"selectedOptionIds,omitempty" validate:"max=200,unique,dive,name"`
	// Tasks are the keys of those accepted of a SuggestTasks. Nil means all.
	Tasks    []string  `json:"selectedClientKeys,omitempty" validate:"max=50,unique,dive,name"`
	Answers  []Answer  `json:"answers,omitempty" validate:"max=10,unique=QuestionID,dive"`
	Verdicts []Verdict `json:"verdicts,omitempty" validate:"max=200,unique=ItemID,dive"`
}

// Answer answers a [Question].
type Answer struct {
	QuestionID string   `json:"questionId" validate:"filled,name"`
	Options    []string `json:"optionIds" validate:"max=10,unique,dive,name"`
	Text       string   `json:"otherText,omitempty" validate:"max=4000,text"`
}

// Resolution is how an interaction ended.
type Resolution struct {
	Version int `json:"version"`
	// Outcome is the final status, "resolved" for judged items, or for an expiry its cause: "stale_target",
	// "superseded_by_comment" or "timed_out".
	Outcome string `json:"outcome"`
	Reply
	// Summary puts the answers or the selection in words.
	Summary string        `json:"summaryMarkdown,omitempty"`
	Created []CreatedTask `json:"createdTasks,omitempty"`
	// Rulings are the verdicts of a JudgeItems, which has a result from the first one on.
	Rulings []VerdictRecord `json:"items,omitempty"`
	// Complete says that each item has one.
	Complete bool `json:"complete,omitzero"`
}

// CreatedTask is the issue that a suggested task became.
type CreatedTask struct {
	Key        string       `json:"clientKey"`
	IssueID    core.IssueID `json:"issueId"`
	Identifier string       `json:"identifier"`
	Title      string       `json:"title"`
	ParentID   core.IssueID `json:"parentIssueId"`
}

// Accept says yes to a confirmation, or creates suggested tasks. Only the board may.
func (s *Service) Accept(ctx context.Context, issue core.IssueID, id InteractionID, r Reply) (Interaction, error) {
	return s.applyReply(ctx, issue, id, kernel.AccessAdmin, r, func(tx *kernel.Tx, in Interaction, out *Resolution) (_ InteractionStatus, err error) {
		switch p := in.Payload; in.Kind {
		case AskQuestions:
			err = core.Errorf(core.ErrRule, "questions are answered, not accepted")
		case JudgeItems:
			err = core.Errorf(core.ErrRule, "items get verdicts, and are not accepted as a whole")
		case SuggestTasks:
			out.Created, err = s.createTasks(tx, in, r.Tasks)
		case ConfirmOptions:
			if n := len(r.Options); n < p.MinSelected || n > cmp.Or(p.MaxSelected, n) {
				return "", core.Invalid("selectedOptionIds", "must have %d to %d items", p.MinSelected, cmp.Or(p.MaxSelected, len(p.Options)))
			}
			out.Summary, err = joinOptionLabels("selectedOptionIds", p.Options, r.Options)
		}
		return Accepted, err
	})
}

// Reject says no to an interaction. Only the board may.
func (s *Service) Reject(ctx context.Context, issue core.IssueID, id InteractionID, reason string) (Interaction, error) {
	return s.applyReply(ctx, issue, id, kernel.AccessAdmin, Reply{Reason: reason}, func(_ *kernel.Tx, in Interaction, _ *Resolution) (InteractionStatus, error) {
		if in.Payload.RejectRequiresReason && strings.TrimSpace(reason) == "" {
			return "", core.Errorf(core.ErrRule, "reason: this confirmation needs one to be rejected")
		}
		return Rejected, nil
	})
}

// Respond answers questions. Only the board may.
func (s *Service) Respond(ctx context.Context, issue core.IssueID, id InteractionID, answers []Answer) (Interaction, error) {
	return s.applyReply(ctx, issue, id, kernel.AccessAdmin, Reply{Answers: answers}, func(_ *kernel.Tx, in Interaction, out *Resolution) (_ InteractionStatus, err error) {
		if in.Kind != AskQuestions {
			return "", core.Errorf(core.ErrRule, "only questions are answered; accept or reject this %s", in.Kind)
		}
		out.Summary, err = summarizeAnswers(in.Payload.Questions, answers)
		return Answered, err
	})
}

// Withdraw cancels an interaction. The board or the agent that asked may.
func (s *Service) Withdraw(ctx context.Context, issue core.IssueID, id InteractionID) (Interaction, error) {
	return s.applyReply(ctx, issue, id, kernel.AccessWrite, Reply{}, func(tx *kernel.Tx, in Interaction, _ *Resolution) (InteractionStatus, error) {
		if tx.Actor.IsAgentOrPlugin() && !tx.Actor.Is(in.CreatedByAgentID) {
			return "", core.Errorf(core.ErrForbidden, "an agent may withdraw only its own interactions; %v has another creator", id)
		}
		return Withdrawn, nil
	})
}

func (s *Service) applyReply(ctx context.Context, issue core.IssueID, id InteractionID, need kernel.Access, r Reply,
	decide func(*kernel.Tx, Interaction, *Resolution) (InteractionStatus, error),
) (Interaction, error) {
	return kernel.Edit(ctx, s.k, s.store.Issues(), issue, need, r, func(tx *kernel.Tx, is Issue) (Interaction, error) {
		in, _, err := kernel.Find(tx, s.store.Interactions(), id)
		switch {
		case err != nil:
			return in, err
		case in.IssueID != issue:
			return in, core.Errorf(core.ErrNotFound, "%s has no interaction %v", is.Identifier, id)
		case in.Status != Pending:
			return in, core.Errorf(core.ErrConflict, "the interaction is %s already", in.Status).WithCode("interaction_already_resolved")
		}
		out := Resolution{Version: 1, Reply: r}
		status, err := decide(tx, in, &out)
		if err != nil {
			return in, err
		}
		if status != Pending {
			return s.resolveInteraction(tx, in, status, out)
		}
		in.Result, in.UpdatedAt = &out, tx.Now
		s.store.Interactions().Put(tx, in)
		tx.AppendAuditEvent("issue.interaction_updated", is.Entity(), kernel.Attrs{"interactionId": in.ID, "kind": in.Kind})
		return in, nil
	})
}

func (s *Service) resolveInteraction(tx *kernel.Tx, in Interaction, status InteractionStatus, out Resolution) (Interaction, error) {
	is, err := s.store.Issues().Get(tx, in.IssueID)
	if err != nil {
		return in, err
	}
	if out.Rulings == nil {
		out.Rulings = in.rulings()
	}
	out.Version, out.Outcome = 1, cmp.Or(out.Outcome, string(status))
	in.Status, in.Result, in.ResolvedByUserID, in.ResolvedAt, in.UpdatedAt = status, &out, tx.Actor.User, tx.Now, tx.Now
	s.store.Interactions().Put(tx, in)
	is = s.addOpenInteractions(tx, is, in, -1)
	tx.AppendAuditEvent("issue.interaction_"+string(status), is.Entity(), kernel.Attrs{"interactionId": in.ID, "kind": in.Kind, "outcome": out.Outcome})
	wakes := in.Continuation == "wake_assignee" || in.Continuation == "wake_assignee_on_accept" && (status == Accepted || status == Answered)
	if err := kernel.ScheduleTask(tx, interactionTaskKind, in.ID, time.Time{}); err != nil {
		return in, err
	}
	return in, tx.Emit(Resolved{is, in, tx.Actor, wakes})
}

// endInteractions gives status to each pending interaction of an issue for which outcome returns a cause.
func (s *Service) endInteractions(tx *kernel.Tx, is Issue, status InteractionStatus, outcome func(Interaction) string) error {
	if is.OpenInteractions == 0 {
		return nil
	}
	pending, err := s.store.Interactions().List(tx, InteractionQuery{IssueID: is.ID, Status: Pending})
	for _, in := range pending {
		if cause := outcome(in); cause != "" {
			if _, err := s.resolveInteraction(tx, in, status, Resolution{Outcome: cause}); err != nil {
				return err
			}
		}
	}
	return err
}

// expireIf expires the pending interactions for which match returns true.
func (s *Service) expireIf(tx *kernel.Tx, is Issue, cause string, match func(Interaction) bool) error {
	return s.endInteractions(tx, is, Expired, func(in Interaction) string {
		if match(in) {
			return cause
		}
		return ""
	})
}

func (s *Service) expireByDocument(tx *kernel.Tx, is Issue, document string) error {
	return s.expireIf(tx, is, "stale_target", func(in Interaction) bool {
		return in.Payload.Target.Type == documentTarget && in.Payload.Target.Name == document
	})
}

func (s *Service) expireInteraction(tx *kernel.Tx, id InteractionID) error {
	in, _, err := kernel.Find(tx, s.store.Interactions(), id)
	if in.Status == Pending {
		_, err = s.resolveInteraction(tx, in, Expired, Resolution{Outcome: "timed_out"})
	}
	return err
}

func (s *Service) createTasks(tx *kernel.Tx, in Interaction, keys []string) (created []CreatedTask, err error) {
	for _, key := range keys {
		if !slices.ContainsFunc(in.Payload.Tasks, func(t Task) bool { return t.Key == key }) {
			return nil, core.Invalid("selectedClientKeys", "has %q, which was not suggested", key)
		}
	}
	made := map[string]core.IssueID{"": in.IssueID}
	for _, t := range in.Payload.Tasks {
		if keys != nil && !slices.Contains(keys, t.Key) {
			continue
		}
		if made[t.ParentKey].IsZero() {
			return nil, core.Errorf(core.ErrRule, "selectedClientKeys has %q but not its parent %q", t.Key, t.ParentKey)
		}
		is, err := s.create(tx, Draft{
			Title: t.Title, Description: t.Description, Priority: t.Priority, AssigneeID: t.AssigneeID, ParentID: made[t.ParentKey], Status: Todo,
		})
		if err != nil {
			return nil, err
		}
		made[t.Key], created = is.ID, append(created, CreatedTask{t.Key, is.ID, is.Identifier, is.Title, is.ParentID})
	}
	return created, nil
}

// joinOptionLabels returns the labels of the chosen options.
func joinOptionLabels(field string, options []Option, chosen []string) (string, error) {
	names := make([]string, len(chosen))
	for n, id := range chosen {
		i := slices.IndexFunc(options, func(o Option) bool { return o.ID == id })
		if i < 0 {
			return "", core.Invalid(field, "has %q, which is not an option", id)
		}
		names[n] = options[i].Label
	}
	return strings.Join(names, ", "), nil
}

// summarizeAnswers checks answers against their questions and puts them in words.
func summarizeAnswers(questions []Question, answers []Answer) (string, error) {
	given := map[string]Answer{}
	for _, a := range answers {
		given[a.QuestionID] = a
	}
	var summary strings.Builder
	for _, q := range questions {
		a := given[q.ID]
		delete(given, q.ID)
		chosen, err := joinOptionLabels("answers.optionIds", q.Options, a.Options)
		answerText := strings.TrimSpace(chosen + " " + a.Text)
		switch {
		case err != nil:
			return "", err
		case q.Mode != "multi" && len(a.Options) > 1:
			return "", core.Invalid("answers.optionIds", "may have one option for %q", q.ID)
		case q.Required && answerText == "":
			return "", core.Invalid("answers", "must answer %q", q.ID)
		}
		fmt.Fprintf(&summary, "- %s: %s\n", q.Text, cmp.Or(answerText, "(no answer)"))
	}
	for id := range given {
		return "", core.Invalid("answers.questionId", "%q was not asked", id)
	}
	return summary.String(), nil
}
