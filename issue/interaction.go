package issue

import (
	"cmp"
	"context"
	"time"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
)

// MaxOpenInteractions is the most that may be pending on one issue.
const MaxOpenInteractions = 50

const interactionTaskKind = "interaction"

// InteractionID names an [Interaction].
type InteractionID = core.ID[interactionKind]

type interactionKind struct{}

// Kind is what an interaction asks of the board.
type Kind string

// The kinds.
const (
	// Confirm asks for a yes or a no. While it is pending, its issue is not worked on.
	Confirm Kind = "request_confirmation"
	// ConfirmOptions is Confirm with a choice among options.
	ConfirmOptions Kind = "request_checkbox_confirmation"
	// AskQuestions asks for answers.
	AskQuestions Kind = "ask_user_questions"
	// SuggestTasks proposes issues, of which accepting creates some or all.
	SuggestTasks Kind = "suggest_tasks"
	// JudgeItems asks for a verdict on each of some items.
	JudgeItems Kind = "request_item_verdicts"
)

func (k Kind) blocksWork() bool { return k == Confirm || k == ConfirmOptions }

// InteractionStatus is the state of an interaction. Only Pending is not final.
type InteractionStatus string

// The statuses of an interaction.
const (
	Pending   InteractionStatus = "pending"
	Accepted  InteractionStatus = "accepted"
	Rejected  InteractionStatus = "rejected"
	Answered  InteractionStatus = "answered"
	Withdrawn InteractionStatus = "cancelled"
	Expired   InteractionStatus = "expired"
)

// Interaction is a structured request to the board on an issue.
type Interaction struct {
	core.Record[InteractionID]
	IssueID core.IssueID      `json:"issueId"`
	Status  InteractionStatus `json:"status"`
	InteractionDraft
	Result           *Resolution  `json:"result"`
	RunID            core.RunID   `json:"sourceRunId"`
	CreatedByAgentID core.AgentID `json:"createdByAgentId"`
	CreatedByUserID  core.UserID  `json:"createdByUserId"`
	ResolvedByUserID core.UserID  `json:"resolvedByUserId"`
	ResolvedAt       time.Time    `json:"resolvedAt"`
}

// InteractionDraft is a new interaction.
type InteractionDraft struct {
	Kind    Kind   `json:"kind" validate:"required,oneof=request_confirmation request_checkbox_confirmation ask_user_questions suggest_tasks request_item_verdicts"`
	Title   string `json:"title" validate:"title"`
	Summary string `json:"summary" validate:"max=4000,text"`
	Payload Prompt `json:"payload"`
	// Continuation says which endings wake the assignee: "wake_assignee" (all, the
	// default), "wake_assignee_on_accept" or "none". A confirmation's all do.
	Continuation string `json:"continuationPolicy" validate:"omitempty,oneof=none wake_assignee wake_assignee_on_accept"`
	// ExpiresAt is when it stops waiting. Zero means never.
	ExpiresAt time.Time `json:"expiresAt"`
	// IdempotencyKey makes a repeat of the call return the first call's interaction.
	IdempotencyKey string `json:"idempotencyKey" validate:"title"`
}

// Prompt is what an interaction shows. Each kind uses its own fields.
type Prompt struct {
	Version int `json:"version" validate:"min=0,max=1"`

	// Text is what a confirmation asks.
	Text                 string `json:"prompt,omitempty" validate:"max=1000,text"`
	Details              string `json:"detailsMarkdown,omitempty" validate:"max=20000,text"`
	AcceptLabel          string `json:"acceptLabel,omitempty" validate:"name"`
	RejectLabel          string `json:"rejectLabel,omitempty" validate:"name"`
	RejectRequiresReason bool   `json:"rejectRequiresReason,omitzero"`
	// Supersede has the interaction expire when a person comments on its issue.
	Supersede bool `json:"supersedeOnUserComment,omitzero"`
	// Target ties the interaction to a document's latest revision; a newer one makes it expire.
	Target Target `json:"target,omitzero"`

	Options     []Option `json:"options,omitempty" validate:"max=200,unique=ID,dive"`
	MinSelected int      `json:"minSelected,omitzero" validate:"min=0"`
	MaxSelected int      `json:"maxSelected,omitzero" validate:"min=0"`

	Questions []Question `json:"questions,omitempty" validate:"max=10,unique=ID,dive"`

	// Tasks may be nested, each after its parent.
	Tasks []Task `json:"tasks,omitempty" validate:"max=50,unique=Key,dive"`

	Items []Item `json:"items,omitempty" validate:"max=200,unique=ID,dive"`
	// Verdicts are those that an item may get: by default, approve and reject.
	Verdicts []string `json:"verdicts,omitempty" validate:"max=3,unique,dive,oneof=approve reject defer"`
	// RequireReasonOn are those that need a reason: if nil, reject.
	RequireReasonOn []string `json:"requireReasonOn,omitzero" validate:"max=3,unique,dive,oneof=approve reject defer"`
	ReasonLabel     string   `json:"reasonLabel,omitempty" validate:"name"`
}

// Target is what a confirmation is about.
type Target struct {
	// Type is "issue_document", or "custom" for what the engine does not follow.
	Type string `json:"type" validate:"omitempty,oneof=issue_document custom"`
	Name string `json:"key" validate:"name"`
	// RevisionID defaults to the document's latest.
	RevisionID string `json:"revisionId" validate:"name"`
	Label      string `json:"label,omitempty" validate:"title"`
}

const documentTarget = "issue_document"

// Option is something to choose.
type Option struct {
	ID          string `json:"id" validate:"filled,name"`
	Label       string `json:"label" validate:"filled,title"`
	Description string `json:"description,omitempty" validate:"max=2000,text"`
}

// Question is answered by options, by text, or by both.
type Question struct {
	ID   string `json:"id" validate:"filled,name"`
	Text string `json:"prompt" validate:"filled,max=1000,text"`
	// Mode is "single", the default, or "multi".
	Mode     string   `json:"selectionMode,omitempty" validate:"omitempty,oneof=single multi"`
	Required bool     `json:"required,omitzero"`
	Options  []Option `json:"options" validate:"max=10,unique=ID,dive"`
}

// Task is a suggested issue.
type Task struct {
	Key         string       `json:"clientKey" validate:"filled,name"`
	ParentKey   string       `json:"parentClientKey,omitempty" validate:"name"`
	Title       string       `json:"title" validate:"filled,title"`
	Description string       `json:"description,omitempty" validate:"max=20000,text"`
	Priority    Priority     `json:"priority,omitzero" validate:"min=0,max=4"`
	AssigneeID  core.AgentID `json:"assigneeAgentId,omitzero"`
}

// InteractionQuery selects interactions, oldest first.
type InteractionQuery struct {
	core.Page[InteractionID]
	CompanyID core.CompanyID    `json:"-"`
	IssueID   core.IssueID      `json:"issueId"`
	Status    InteractionStatus `json:"status" validate:"name"`
}

// Ask puts an interaction before the board.
func (s *Service) Ask(ctx context.Context, id core.IssueID, d InteractionDraft) (Interaction, error) {
	return editIssue(ctx, s, id, &d, func(tx *kernel.Tx, is Issue) (Interaction, error) {
		in, _, err := kernel.CreateIdempotent(tx, s.store.Interactions(), "interaction "+id.String(), d.IdempotencyKey, func() (Interaction, error) {
			return s.createInteraction(tx, is, d)
		})
		return in, err
	})
}

func (s *Service) createInteraction(tx *kernel.Tx, is Issue, d InteractionDraft) (in Interaction, err error) {
	switch {
	case is.Status.Closed():
		return in, core.Errorf(core.ErrConflict, "%s is %s", is.Identifier, is.Status).WithCode("issue_closed")
	case is.OpenInteractions >= MaxOpenInteractions:
		return in, core.Errorf(core.ErrRule, "an issue may have at most %d pending interactions", MaxOpenInteractions)
	}
	if d.ExpiresAt, err = core.InputTime("expiresAt", d.ExpiresAt); err != nil {
		return in, err
	}
	if err := s.checkPrompt(tx, is, d.Kind, &d.Payload); err != nil {
		return in, err
	}
	d.Payload.Version = 1
	if d.Continuation == "" || d.Kind.blocksWork() {
		d.Continuation = "wake_assignee"
	}
	in = Interaction{
		Record: kernel.NewRecord[InteractionID](tx), IssueID: is.ID, Status: Pending, InteractionDraft: d,
		RunID: tx.Actor.Run, CreatedByAgentID: tx.Actor.Agent, CreatedByUserID: tx.Actor.User,
	}
	s.store.Interactions().Put(tx, in)
	s.addOpenInteractions(tx, is, in, +1)
	tx.AppendAuditEvent("issue.interaction_created", is.Entity(), kernel.Attrs{"interactionId": in.ID, "kind": in.Kind})
	if d.ExpiresAt.IsZero() {
		return in, nil
	}
	return in, kernel.ScheduleTask(tx, interactionTaskKind, in.ID, d.ExpiresAt)
}

func (s *Service) addOpenInteractions(tx *kernel.Tx, is Issue, in Interaction, n int) Issue {
	is.OpenInteractions, is.UpdatedAt = is.OpenInteractions+n, tx.Now
	if in.Kind.blocksWork() {
		is.OpenConfirmations += n
	}
	s.store.Issues().Put(tx, is)
	return is
}

// checkPrompt verifies that a prompt has what its kind needs, and completes its target.
func (s *Service) checkPrompt(tx *kernel.Tx, is Issue, kind Kind, p *Prompt) error {
	switch {
	case (kind.blocksWork() || kind == JudgeItems) && p.Text == "":
		return core.Invalid("payload.prompt", "is required")
	case kind == ConfirmOptions && len(p.Options) == 0:
		return core.Invalid("payload.options", "is required")
	case p.MinSelected > min(len(p.Options), cmp.Or(p.MaxSelected, len(p.Options))):
		return core.Invalid("payload.minSelected", "is %d, which is more than can be selected", p.MinSelected)
	case kind == AskQuestions && len(p.Questions) == 0:
		return core.Invalid("payload.questions", "is required")
	case kind == SuggestTasks && len(p.Tasks) == 0:
		return core.Invalid("payload.tasks", "is required")
	case kind == JudgeItems:
		if err := s.checkItems(tx, p); err != nil {
			return err
		}
	}
	earlier := map[string]bool{"": true}
	for _, t := range p.Tasks {
		if !earlier[t.ParentKey] {
			return core.Invalid("payload.tasks", "has %q, whose parentClientKey names no task before it", t.Key)
		}
		if _, err := kernel.GetReferenced(tx, s.store.Agents(), "payload.tasks.assigneeAgentId", t.AssigneeID); err != nil {
			return err
		}
		earlier[t.Key] = true
	}
	if p.Target.Type != documentTarget {
		return nil
	}
	doc, exists, err := kernel.Find(tx, s.store.Documents(), documentID(is.ID, p.Target.Name))
	if !exists {
		return cmp.Or[error](err, core.Errorf(core.ErrNotFound, "payload.target.key: the issue has no document %q", p.Target.Name))
	}
	p.Target.RevisionID = cmp.Or(p.Target.RevisionID, doc.RevisionID.String())
	if p.Target.RevisionID != doc.RevisionID.String() {
		return core.Errorf(core.ErrRule, "payload.target.revisionId is not the document's latest, which is %s", doc.RevisionID)
	}
	return nil
}

// Interactions returns the interactions of an issue or, if q names none, of a company.
func (s *Service) Interactions(ctx context.Context, q InteractionQuery) ([]Interaction, error) {
	if q.IssueID.IsZero() {
		return kernel.ListAuthorized(ctx, s.k, s.store.Interactions(), q.CompanyID, kernel.AccessRead, q)
	}
	return listForIssue(ctx, s, q.IssueID, s.store.Interactions(), q)
}
