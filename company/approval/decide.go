package approval

import (
	"context"
	"encoding/json"
	"time"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
)

// Decision holds the details of the board's answer.
type Decision struct {
	Note string `json:"decisionNote" validate:"max=20000,text"`
	// Amount is the new limit for a BudgetOverride, in the policy's unit. Zero takes
	// the payload's proposedAmount.
	Amount int64 `json:"amount" validate:"min=0"`
}

// Approve grants an approval, does what it asked for, and wakes the requester.
// Repeating a decision changes nothing.
func (s *Service) Approve(ctx context.Context, id core.ApprovalID, d Decision) (Approval, error) {
	return s.decide(ctx, id, Approved, d)
}

// Reject rejects an approval and wakes the requester.
func (s *Service) Reject(ctx context.Context, id core.ApprovalID, d Decision) (Approval, error) {
	return s.decide(ctx, id, Rejected, d)
}

// RequestRevision sends an approval back and wakes the requester.
func (s *Service) RequestRevision(ctx context.Context, id core.ApprovalID, d Decision) (Approval, error) {
	return s.decide(ctx, id, RevisionRequested, d)
}

func (s *Service) decide(ctx context.Context, id core.ApprovalID, to Status, d Decision) (Approval, error) {
	return kernel.Edit(ctx, s.k, s.store.Approvals(), id, kernel.AccessAdmin, d, func(tx *kernel.Tx, a Approval) (Approval, error) {
		return setStatus(tx, s.store, a, to, d)
	})
}

// Cancel withdraws an approval. The board or the requester may.
func (s *Service) Cancel(ctx context.Context, id core.ApprovalID) (Approval, error) {
	return s.editAsRequester(ctx, id, nil, func(tx *kernel.Tx, a Approval) (Approval, error) {
		return setStatus(tx, s.store, a, Cancelled, Decision{})
	})
}

// setStatus gives an open approval a status, without authorization.
func setStatus(tx *kernel.Tx, store Store, a Approval, to Status, d Decision) (Approval, error) {
	if a.Status == to {
		return a, nil
	}
	if !a.Status.Open() {
		return a, core.Errorf(core.ErrRule, "the approval is %s already", a.Status).WithCode("approval_already_decided")
	}
	a.Status, a.DecisionNote, a.DecidedByUserID, a.DecidedAt, a.UpdatedAt = to, d.Note, tx.Actor.User, tx.Now, tx.Now
	store.Approvals().Put(tx, a)
	tx.AppendAuditEvent("approval."+string(to), a.entity(), kernel.Attrs{"type": a.Type, "issueIds": a.Issues})
	if err := tx.Emit(Decided{a, d, tx.Actor}); err != nil {
		return a, err
	}
	return store.Approvals().Get(tx, a.ID)
}

// CloseAbout gives the open approvals about a subject a final status, without authorization.
func CloseAbout(tx *kernel.Tx, store Store, subject SubjectID, to Status, d Decision) error {
	open, err := kernel.ListAll(tx, store.Approvals(), func(p core.Page[core.ApprovalID]) Query {
		return Query{Page: p, SubjectID: subject, Statuses: OpenStatuses()}
	})
	for _, a := range open {
		if _, err := setStatus(tx, store, a, to, d); err != nil {
			return err
		}
	}
	return err
}

type resubmission struct {
	Payload json.RawMessage `json:"payload" validate:"object"`
}

// Resubmit puts an approval that was sent back before the board again. A nil payload
// keeps the old one.
func (s *Service) Resubmit(ctx context.Context, id core.ApprovalID, payload json.RawMessage) (Approval, error) {
	in := resubmission{payload}
	return s.editAsRequester(ctx, id, &in, func(tx *kernel.Tx, a Approval) (Approval, error) {
		if a.Status != RevisionRequested {
			return a, core.Errorf(core.ErrRule, "the approval is %s; only one that was sent back can be resubmitted", a.Status)
		}
		if core.OrNil(in.Payload) != nil {
			a.Payload = in.Payload
			stored, err := s.requests.ApplyResubmission(tx, a)
			if err != nil {
				return a, err
			}
			a.Payload = stored
		}
		a.Status, a.DecisionNote, a.DecidedByUserID, a.DecidedAt, a.UpdatedAt = Pending, "", "", time.Time{}, tx.Now
		s.store.Approvals().Put(tx, a)
		tx.AppendAuditEvent("approval.resubmitted", a.entity(), kernel.Attrs{"type": a.Type})
		return a, nil
	})
}
