package issue

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
)

// Item is something that the board is to judge.
type Item struct {
	ID          string `json:"id" validate:"filled,name"`
	Label       string `json:"label" validate:"filled,title"`
	Description string `json:"description,omitempty" validate:"max=2000,text"`
	Preview     string `json:"previewMarkdown,omitempty" validate:"max=20000,text"`
	// Link is an http or https URL, a path or a fragment.
	Link         string       `json:"href,omitempty" validate:"omitempty,max=2000,text,http_url|startswith=/|startswith=#"`
	AttachmentID AttachmentID `json:"attachmentId,omitzero"`
}

// Verdict judges an [Item].
type Verdict struct {
	ItemID  string `json:"id" validate:"filled,name"`
	Verdict string `json:"verdict" validate:"required,oneof=approve reject defer"`
	Reason  string `json:"reason,omitempty" validate:"max=4000,text"`
}

// VerdictRecord is a recorded verdict, with its author and time.
type VerdictRecord struct {
	Verdict
	UserID core.UserID `json:"resolvedByUserId"`
	At     time.Time   `json:"resolvedAt"`
}

// checkItems verifies the prompt of a JudgeItems, and gives it its defaults.
func (s *Service) checkItems(tx *kernel.Tx, p *Prompt) error {
	if len(p.Items) == 0 {
		return core.Invalid("payload.items", "is required")
	}
	if len(p.Verdicts) == 0 {
		p.Verdicts = []string{"approve", "reject"}
	}
	if p.RequireReasonOn == nil {
		p.RequireReasonOn = []string{"reject"}
	}
	for _, item := range p.Items {
		if _, err := kernel.GetReferenced(tx, s.store.Attachments(), "payload.items.attachmentId", item.AttachmentID); err != nil {
			return err
		}
	}
	return nil
}

// Judge gives verdicts on some of a JudgeItems' items. The interaction is answered once
// each has one, and a verdict is final. Only the board may.
func (s *Service) Judge(ctx context.Context, issue core.IssueID, id InteractionID, verdicts []Verdict) (Interaction, error) {
	return s.applyReply(ctx, issue, id, kernel.AccessAdmin, Reply{Verdicts: verdicts}, func(tx *kernel.Tx, in Interaction, out *Resolution) (InteractionStatus, error) {
		switch {
		case in.Kind != JudgeItems:
			return "", core.Errorf(core.ErrRule, "only a %s takes verdicts", JudgeItems)
		case len(verdicts) == 0:
			return "", core.Invalid("verdicts", "is required")
		}
		out.Verdicts, out.Rulings = nil, in.rulings()
		for _, v := range verdicts {
			if err := checkVerdict(in.Payload, v); err != nil {
				return "", err
			}
			if i := slices.IndexFunc(out.Rulings, func(r VerdictRecord) bool { return r.ItemID == v.ItemID }); i < 0 {
				out.Rulings = append(out.Rulings, VerdictRecord{v, tx.Actor.User, tx.Now})
			} else if given := out.Rulings[i].Verdict; given != v {
				return "", core.Errorf(core.ErrConflict, "verdicts: %q has the verdict %s already", v.ItemID, given.Verdict)
			}
		}
		out.Complete = len(out.Rulings) == len(in.Payload.Items)
		if !out.Complete {
			return Pending, nil
		}
		var summary strings.Builder
		for _, r := range out.Rulings {
			fmt.Fprintln(&summary, strings.TrimSpace("- "+r.ItemID+": "+r.Verdict.Verdict+". "+r.Reason))
		}
		out.Outcome, out.Summary = "resolved", summary.String()
		return Answered, nil
	})
}

func checkVerdict(p Prompt, v Verdict) error {
	switch {
	case !slices.ContainsFunc(p.Items, func(item Item) bool { return item.ID == v.ItemID }):
		return core.Invalid("verdicts.id", "%q is not an item", v.ItemID)
	case !slices.Contains(p.Verdicts, v.Verdict):
		return core.Invalid("verdicts.verdict", "must be one of: %s", strings.Join(p.Verdicts, ", "))
	case slices.Contains(p.RequireReasonOn, v.Verdict) && strings.TrimSpace(v.Reason) == "":
		return core.Invalid("verdicts.reason", "is required to %s %q", v.Verdict, v.ItemID)
	}
	return nil
}

// rulings returns the verdicts given so far.
func (in Interaction) rulings() []VerdictRecord {
	if in.Result == nil {
		return nil
	}
	return in.Result.Rulings
}
