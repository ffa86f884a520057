package agent

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/company/approval"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
)

// Hire asks for a new agent.
type Hire struct {
	Draft
	// Issues are linked to the approval.
	Issues []core.IssueID `json:"sourceIssueIds" validate:"max=500,dive,required"`
	// IdempotencyKey makes a repeat of the call return the first call's agent.
	IdempotencyKey string `json:"idempotencyKey" validate:"title"`
}

// Outcome is an agent, with the approval that a change to it waits for.
type Outcome struct {
	Agent
	// Approval is nil if nothing had to wait.
	Approval *approval.Approval `json:"approval,omitzero"`
}

// Hire adds an agent. If an agent asks, or the company supervises hires, it is
// PendingApproval until the board decides; a rejection terminates it.
func (s *Service) Hire(ctx context.Context, h Hire) (Outcome, error) {
	return s.redactOutcome(kernel.Write(ctx, s.k, h.CompanyID, kernel.AccessWrite, &h, func(tx *kernel.Tx) (out Outcome, err error) {
		if out.Agent, _, err = kernel.CreateIdempotent(tx, s.store.Agents(), "hire", h.IdempotencyKey, func() (Agent, error) { return s.hire(tx, h) }); err != nil {
			return out, err
		}
		requested, err := s.store.Approvals().List(tx, approval.Query{SubjectID: approval.SubjectID(out.ID), Type: approval.Hire})
		if len(requested) > 0 {
			out.Approval = &requested[0]
		}
		return out, err
	}))
}

func (s *Service) redactOutcome(out Outcome, err error) (Outcome, error) {
	if out.Agent, err = s.redact(out.Agent, err); err != nil {
		return Outcome{}, err
	}
	return out, nil
}

func (s *Service) hire(tx *kernel.Tx, h Hire) (Agent, error) {
	co, err := s.store.Companies().Get(tx, tx.Company)
	if err != nil {
		return Agent{}, err
	}
	if !tx.Actor.IsAgentOrPlugin() && !co.SuperviseHires {
		if err := s.deps.CheckIssues(tx, h.Issues); err != nil {
			return Agent{}, err
		}
		return s.create(tx, h.Draft, Idle)
	}
	if err := s.checkRequest(tx, approval.Hire, tx.Actor); err != nil {
		return Agent{}, err
	}
	a, err := s.create(tx, h.Draft, PendingApproval)
	if err != nil {
		return a, err
	}
	payload := s.buildHirePayload(a, h.MonthlyBudget, tx.Actor, h.AdapterConfig)
	_, err = approval.Open(tx, s.store, s.deps, approval.Draft{Type: approval.Hire, Payload: payload, Issues: h.Issues}, approval.SubjectID(a.ID))
	return a, err
}

// checkRequest rejects a hire that is asked for by an agent without the permission.
func (s *Service) checkRequest(tx *kernel.Tx, typ approval.Type, by core.Actor) error {
	switch {
	case typ != approval.Hire || !by.IsAgentOrPlugin():
		return nil
	case by.IsPlugin():
		return core.Errorf(core.ErrForbidden, "a plugin may not propose hires")
	}
	requester, err := s.store.Agents().Get(tx, by.Agent)
	if err == nil && !requester.Permissions.CanCreateAgents {
		return core.Errorf(core.ErrForbidden, "%s may not propose hires: permissions.canCreateAgents is false", requester.Name)
	}
	return err
}

// buildHirePayload returns the payload of a hire's approval. A configuration that an agent wrote
// is included verbatim, so that the board can review it. Any other is redacted.
func (s *Service) buildHirePayload(a Agent, budget core.Money, by core.Actor, written json.RawMessage) json.RawMessage {
	a, _ = s.redact(a, nil)
	if by.IsAgent() && core.OrNil(written) != nil {
		a.AdapterConfig = written
	}
	return adapter.JSON(struct {
		AgentID core.AgentID `json:"agentId"`
		Config
		Budget core.Money `json:"budgetMonthlyCents"`
	}{a.ID, a.toConfig(), budget})
}

// changeProposal is the payload of a ConfigChange: exactly the patch that approving applies.
type changeProposal struct {
	AgentID core.AgentID `json:"agentId"`
	Name    string       `json:"agentName"`
	Patch   storedPatch  `json:"patch"`
}

// storedPatch is a Patch whose JSON distinguishes a cleared manager or list from an unchanged one.
type storedPatch Patch

func (p storedPatch) MarshalJSON() ([]byte, error) {
	h := &p.Runtime.Heartbeat
	p.Files, p.Skills, h.Schedules, h.WakeOn = emptyIfNil(p.Files), emptyIfNil(p.Skills), emptyIfNil(h.Schedules), emptyIfNil(h.WakeOn)
	return json.Marshal(struct {
		Patch
		ReportsTo *core.AgentID `json:"reportsTo,omitempty"`
	}{Patch(p), p.ReportsTo})
}

// emptyIfNil keeps a list that clears a field from being written as null, which is no change.
func emptyIfNil[T any](list *[]T) *[]T {
	if list != nil && *list == nil {
		return &[]T{}
	}
	return list
}

func (p *storedPatch) UnmarshalJSON(data []byte) error {
	var manager struct{ ReportsTo json.RawMessage }
	if err := json.Unmarshal(data, (*Patch)(p)); err != nil {
		return err
	}
	err := json.Unmarshal(data, &manager)
	if string(manager.ReportsTo) == "null" {
		p.ReportsTo = new(core.AgentID)
	}
	return err
}

// proposeUpdate turns an agent's edit of itself, or of one that it manages, into an approval.
func (s *Service) proposeUpdate(tx *kernel.Tx, a Agent, p Patch) (Outcome, error) {
	if tx.Actor.IsPlugin() {
		return Outcome{}, core.Errorf(core.ErrForbidden, "a plugin may not edit agents")
	}
	self, err := s.store.Agents().Get(tx, tx.Actor.Agent)
	if err != nil {
		return Outcome{}, err
	}
	managers, err := Managers(tx, s.store, a)
	if err != nil {
		return Outcome{}, err
	}
	if self.ID != a.ID && self.Role != CEO && !slices.ContainsFunc(managers, func(m Agent) bool { return m.ID == self.ID }) {
		return Outcome{}, core.Errorf(core.ErrForbidden, "an agent may propose changes only to itself and to those under it; %s does not report to %s", a.Name, self.Name)
	}
	if _, changes, err := s.applyPatch(tx, a, p); err != nil || len(changes) == 0 && p.MonthlyBudget == nil {
		return Outcome{Agent: a}, err
	}
	payload, subject := adapter.JSON(changeProposal{a.ID, a.Name, storedPatch(p)}), approval.SubjectID(a.ID)
	open, err := s.store.Approvals().List(tx, approval.Query{SubjectID: subject, Statuses: []approval.Status{approval.Pending}})
	if err != nil {
		return Outcome{}, err
	}
	for _, same := range open {
		if string(same.Payload) == string(payload) && same.RequestedByAgentID == self.ID {
			return Outcome{a, &same}, nil
		}
	}
	requested, err := approval.Open(tx, s.store, s.deps, approval.Draft{Type: approval.ConfigChange, Payload: payload}, subject)
	return Outcome{a, &requested}, err
}

func decodePayload(payload json.RawMessage, into any) error {
	if err := json.Unmarshal(payload, into); err != nil {
		return core.Invalid("payload", "does not describe an agent: %v", err)
	}
	return nil
}

// applyResubmission checks ap's new payload, makes a hire's agent match it, and returns the payload to store.
func (s *Service) applyResubmission(tx *kernel.Tx, ap approval.Approval, by core.Actor) (json.RawMessage, error) {
	if ap.Type != approval.Hire && ap.Type != approval.ConfigChange || ap.SubjectID.IsZero() {
		return ap.Payload, nil
	}
	a, err := s.store.Agents().Get(tx, core.AgentID(ap.SubjectID))
	if err != nil {
		return nil, err
	}
	var in changeProposal
	var target any = &in
	if ap.Type == approval.Hire {
		target = &in.Patch
	}
	if err := decodePayload(ap.Payload, target); err != nil {
		return nil, err
	}
	p := Patch(in.Patch)
	if err := core.Validate(p); err != nil {
		return nil, err
	}
	if ap.Type == approval.ConfigChange {
		payload := adapter.JSON(changeProposal{a.ID, a.Name, in.Patch})
		_, _, err = s.applyPatch(tx, a, p)
		return payload, err
	}
	if p.MonthlyBudget == nil { // the payload shows all that is approved
		p.MonthlyBudget = new(core.Money)
	}
	p.ReplaceAdapterConfig = true
	if a, err = s.update(tx, a, p, "resubmission", RevisionID{}); err != nil {
		return nil, err
	}
	return s.buildHirePayload(a, *p.MonthlyBudget, by, p.AdapterConfig), nil
}

// onDecided carries out the board's decision on a hire or an edit, in the board's name.
func (s *Service) onDecided(tx *kernel.Tx, f approval.Decided) error {
	ap := f.Approval
	if ap.Type != approval.Hire && ap.Type != approval.ConfigChange || ap.Status.Open() {
		return nil
	}
	tx = tx.As(f.By)
	if ap.SubjectID.IsZero() {
		return s.hireFromPayload(tx, ap)
	}
	before, exists, err := kernel.Find(tx, s.store.Agents(), core.AgentID(ap.SubjectID))
	switch {
	case !exists || ap.Type == approval.Hire && before.Status != PendingApproval:
	case ap.Type == approval.Hire && ap.Status == approval.Approved:
		a := before
		a.Status = Idle
		tx.AppendAuditEvent("agent.hire_approved", a.Entity(), kernel.Attrs{"approvalId": ap.ID})
		_, err = s.save(tx, before, a)
	case ap.Type == approval.Hire:
		_, err = s.terminate(tx, before)
	case ap.Status == approval.Approved:
		var in changeProposal
		if err = decodePayload(ap.Payload, &in); err == nil {
			_, err = s.update(tx, before, Patch(in.Patch), "approval", RevisionID{})
		}
	}
	return err
}

// hireFromPayload serves a hire that was asked for as a plain approval, whose payload
// is a Draft. If it is not a usable one, the approval gets a comment that says why.
func (s *Service) hireFromPayload(tx *kernel.Tx, ap approval.Approval) error {
	if ap.Status != approval.Approved {
		return nil
	}
	var d Draft
	err := decodePayload(ap.Payload, &d)
	if err == nil {
		_, err = kernel.Write(tx, s.k, tx.Company, kernel.AccessAdmin, d, func(tx *kernel.Tx) (Agent, error) { return s.create(tx, d, Idle) })
	}
	if core.IsRefusal(err) {
		_, err = approval.Remark(tx.As(core.System()), s.store, ap, "No agent was created from the payload: "+err.Error())
	}
	return err
}
