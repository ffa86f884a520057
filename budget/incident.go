package budget

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/paperclip/paperclip/company/approval"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
)

// IncidentID names an [Incident].
type IncidentID = core.ID[incidentKind]

type incidentKind struct{}

// Threshold is the level that an incident crossed.
type Threshold string

// The thresholds.
const (
	SoftThreshold Threshold = "soft"
	HardThreshold Threshold = "hard"
)

// IncidentStatus is the state of an incident.
type IncidentStatus string

// The statuses of an incident.
const (
	IncidentOpen IncidentStatus = "open"
	// IncidentResolved no longer holds: the limit was changed, a month began, or the next threshold was crossed.
	IncidentResolved IncidentStatus = "resolved"
	// IncidentDismissed was seen by the board, which changed nothing.
	IncidentDismissed IncidentStatus = "dismissed"
)

// Incident is a policy's crossing of a threshold. A hard one comes with an approval.
type Incident struct {
	core.Record[IncidentID]
	PolicyID    PolicyID        `json:"policyId"`
	Scope       ScopeType       `json:"scopeType"`
	ScopeID     AccountID       `json:"scopeId"`
	ScopeName   string          `json:"scopeName"`
	Metric      Metric          `json:"metric"`
	Window      Window          `json:"windowKind"`
	WindowStart time.Time       `json:"windowStart"`
	WindowEnd   time.Time       `json:"windowEnd"`
	Threshold   Threshold       `json:"thresholdType"`
	Limit       int64           `json:"amountLimit"`
	Observed    int64           `json:"amountObserved"`
	Status      IncidentStatus  `json:"status"`
	ApprovalID  core.ApprovalID `json:"approvalId"`
	ResolvedAt  time.Time       `json:"resolvedAt"`
	// Current says that the policy is still at this threshold.
	Current bool `json:"current"`
}

func (in Incident) entity() kernel.Entity {
	return kernel.Entity{Type: "budget_incident", ID: in.ID.String()}
}

// IncidentQuery selects the incidents of a company, newest first.
type IncidentQuery struct {
	core.Page[IncidentID]
	CompanyID core.CompanyID `json:"-"`
	Status    IncidentStatus `json:"status" validate:"name"`
	Current   bool           `json:"current"`
}

// Incidents returns a company's incidents.
func (s *Service) Incidents(ctx context.Context, q IncidentQuery) ([]Incident, error) {
	return kernel.ListAuthorized(ctx, s.k, s.store.Incidents(), q.CompanyID, kernel.AccessRead, q)
}

// threshold returns the threshold at which p has an incident in an account, or "".
func (p Policy) threshold(a Account) Threshold {
	switch level := p.level(a); {
	case level == HardStop:
		return HardThreshold
	case level == Warning && p.Notify:
		return SoftThreshold
	}
	return ""
}

// updateIncident opens the incident for p's current level, and returns the incident that this
// supersedes, if any.
func (s *Service) updateIncident(tx *kernel.Tx, a Account, p *Policy) (outdated Incident, err error) {
	old, _, err := kernel.Find(tx, s.store.Incidents(), p.IncidentID)
	threshold := p.threshold(a)
	start, end := p.windowBounds(a)
	if err != nil || threshold == old.Threshold && (threshold == "" || start.Equal(old.WindowStart) && p.Amount == old.Limit) {
		return Incident{}, err
	}
	p.IncidentID = (IncidentID{})
	if threshold == "" {
		return old, nil
	}
	in := Incident{
		Record: kernel.NewRecord[IncidentID](tx), PolicyID: p.ID, Scope: a.Scope, ScopeID: a.ID, Metric: p.Metric, Window: p.Window,
		WindowStart: start, WindowEnd: end, Threshold: threshold, Limit: p.Amount, Observed: p.Metric.roundToUnit(p.usedAmount(a)), Status: IncidentOpen, Current: true,
	}
	if in.ScopeName, err = s.scopeName(tx, a.Scope, a.ID); err != nil {
		return old, err
	}
	if threshold == HardThreshold {
		if in.ApprovalID, err = s.requestOverride(tx, in); err != nil {
			return old, err
		}
	}
	p.IncidentID = in.ID
	s.store.Incidents().Put(tx, in)
	tx.AppendAuditEvent("budget."+string(threshold)+"_threshold_crossed", in.entity(), in)
	tx.AfterCommit(func() {
		message := "budget warning"
		if threshold == HardThreshold {
			message = "budget stop"
		}
		s.k.Log.WarnContext(tx, message, "company", tx.Company, "incident", in.ID, "scope", in.Scope, "scopeId", in.ScopeID,
			"metric", in.Metric, "limit", in.Limit, "observed", in.Observed)
	})
	return old, nil
}

func (s *Service) requestOverride(tx *kernel.Tx, in Incident) (core.ApprovalID, error) {
	payload, err := json.Marshal(struct {
		Incident
		// Proposed is a second allowance like the first.
		Proposed int64 `json:"proposedAmount"`
	}{in, in.Observed + in.Limit})
	if err != nil {
		return core.ApprovalID{}, err
	}
	a, err := approval.Open(tx.As(core.System()), s.store, s.references, approval.Draft{Type: approval.BudgetOverride, Payload: payload}, approval.SubjectID(in.ID))
	return a.ID, err
}

// closeIncident ends an incident that no longer holds, with its approval.
func (s *Service) closeIncident(tx *kernel.Tx, in Incident) error {
	if in.ID.IsZero() {
		return nil
	}
	in.Current, in.UpdatedAt = false, tx.Now
	if in.Status == IncidentOpen {
		in.Status, in.ResolvedAt = IncidentResolved, tx.Now
		tx.AppendAuditEvent("budget.incident_resolved", in.entity(), kernel.Attrs{"policyId": in.PolicyID})
	}
	s.store.Incidents().Put(tx, in)
	return approval.CloseAbout(tx, s.store, approval.SubjectID(in.ID), approval.Cancelled, approval.Decision{Note: "The limit or its window has changed."})
}

// Resolution is the board's answer to an incident.
type Resolution struct {
	// Action is "raise_budget_and_resume" or "keep_paused".
	Action string `json:"action" validate:"required,oneof=keep_paused raise_budget_and_resume"`
	// Amount is the new limit, which must be above what is used.
	Amount int64  `json:"amount" validate:"min=0,max=1000000000000"`
	Note   string `json:"decisionNote" validate:"max=20000,text"`
}

// Resolve raises an incident's limit, so that work resumes, or dismisses the incident.
// Approving or rejecting its approval does the same.
func (s *Service) Resolve(ctx context.Context, company core.CompanyID, id IncidentID, r Resolution) (Incident, error) {
	return kernel.Write(ctx, s.k, company, kernel.AccessAdmin, r, func(tx *kernel.Tx) (Incident, error) {
		in, err := s.store.Incidents().Get(tx, id)
		raises := r.Action != "keep_paused"
		switch {
		case err != nil:
			return in, err
		case !in.Current:
			return in, core.Errorf(core.ErrConflict, "incident %v is no longer current", id)
		case raises && r.Amount == 0:
			return in, core.Invalid("amount", "is required")
		}
		verdict := approval.Rejected
		if raises {
			verdict = approval.Approved
		}
		decision := approval.Decision{Note: r.Note, Amount: r.Amount}
		if err := approval.CloseAbout(tx, s.store, approval.SubjectID(id), verdict, decision); err != nil {
			return in, err
		}
		if err := s.applyDecision(tx, id, verdict, decision); err != nil { // if there was no open approval to do it
			return in, err
		}
		return s.store.Incidents().Get(tx, id)
	})
}

func (s *Service) onDecided(tx *kernel.Tx, f approval.Decided) error {
	if f.Approval.Type != approval.BudgetOverride || f.Approval.Status.Open() {
		return nil
	}
	return s.applyDecision(tx.As(f.By), IncidentID(f.Approval.SubjectID), f.Approval.Status, f.Decision)
}

// applyDecision carries out a decision on an incident, if that is still current.
func (s *Service) applyDecision(tx *kernel.Tx, id IncidentID, verdict approval.Status, d approval.Decision) error {
	in, _, err := kernel.Find(tx, s.store.Incidents(), id)
	if !in.Current {
		return err
	}
	if verdict != approval.Approved {
		if in.Status == IncidentOpen {
			in.Status, in.ResolvedAt, in.UpdatedAt = IncidentDismissed, tx.Now, tx.Now
			s.store.Incidents().Put(tx, in)
			tx.AppendAuditEvent("budget.incident_dismissed", in.entity(), kernel.Attrs{"policyId": in.PolicyID})
		}
		return nil
	}
	a, err := s.loadAccount(tx, in.Scope, in.ScopeID)
	if err != nil {
		return err
	}
	p := a.Policies[slices.IndexFunc(a.Policies, func(p Policy) bool { return p.ID == in.PolicyID })]
	raise := PolicyDraft{Scope: in.Scope, ScopeID: in.ScopeID, Metric: in.Metric, Window: in.Window, Amount: cmp.Or(d.Amount, in.Observed+in.Limit)}
	if d.Amount == 0 && raise.Amount*p.Metric.unit() <= p.usedAmount(a) { // spending has outrun the proposal
		raise.Amount = p.Metric.roundToUnit(p.usedAmount(a)) + in.Limit
	}
	if err := core.Validate(raise); err != nil {
		return err
	}
	if raise.Amount*p.Metric.unit() <= p.usedAmount(a) {
		return core.Errorf(core.ErrRule, "amount must be above the %d that are used", p.Metric.roundToUnit(p.usedAmount(a)))
	}
	_, err = s.setPolicy(tx, raise)
	return err
}
