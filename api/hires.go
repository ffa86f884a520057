package api

import (
	"cmp"
	"net/http"

	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/company/approval"
	"github.com/paperclip/paperclip/core"
)

type hireDraft struct {
	agent.Hire
	agentExtras
	// Issue is added to sourceIssueIds.
	Issue core.IssueID `json:"sourceIssueId"`
}

type hiredAgent struct {
	Agent    agentView          `json:"agent"`
	Approval *approval.Approval `json:"approval"`
}

func (s *server) hireRoutes() {
	addRoute(s, "POST ~/agent-hires", "Hire an agent", s.hireAgent).withStatuses(http.StatusCreated)
	addRoute(s, "POST /agents/{agentId}/approve", "Approve a hire", s.approveHire)
}

func (s *server) hireAgent(c *call, in hireDraft) (_ hiredAgent, err error) {
	if in.Draft, err = (agentDraft{in.Draft, in.agentExtras}).toDraft(c.company); err != nil {
		return hiredAgent{}, err
	}
	if !in.Issue.IsZero() {
		in.Issues = append(in.Issues, in.Issue)
	}
	out, err := s.Agents.Hire(c, in.Hire)
	view, err := s.showAgent(c)(out.Agent, err)
	return hiredAgent{view, out.Approval}, err
}

func (s *server) approveHire(c *call, _ none) (agentView, error) {
	a, err := s.Agents.Get(c, c.agent)
	if err != nil {
		return agentView{}, err
	}
	asked, err := s.Approvals.List(c, approval.Query{CompanyID: a.CompanyID, Type: approval.Hire, SubjectID: approval.SubjectID(a.ID)})
	if len(asked) == 0 {
		return agentView{}, cmp.Or[error](err, core.Errorf(core.ErrConflict, "the hire of %s needed no approval", a.Name))
	}
	if _, err := s.Approvals.Approve(c, asked[0].ID, approval.Decision{}); err != nil {
		return agentView{}, err
	}
	return s.showAgent(c)(s.Agents.Get(c, a.ID))
}
