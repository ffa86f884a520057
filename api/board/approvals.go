package board

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strconv"

	"github.com/paperclip/paperclip/budget"
	"github.com/paperclip/paperclip/company/approval"
	"github.com/paperclip/paperclip/core"
)

func (s *server) approvalRoutes() {
	s.addPage("approvals", showApprovals)
	s.addPage("approvals/{id}", showApproval)
	s.addAction("approvals/{id}/approve", decisionAction(s.Approvals.Approve, "Approved"))
	s.addAction("approvals/{id}/raise", decisionAction(s.approveBudgetIncrease, "Budget raised"))
	s.addAction("approvals/{id}/reject", decisionAction(s.Approvals.Reject, "Rejected"))
	s.addAction("approvals/{id}/revise", decisionAction(s.Approvals.RequestRevision, "Sent back"))
	s.addAction("approvals/{id}/comments", func(rc *requestContext) (actionResult, error) {
		a, err := loadPathRecord(rc, rc.Approvals.Get)
		if err != nil {
			return actionResult{}, err
		}
		return resultOf(rc.Approvals.Comment(rc, a.ID, rc.formText("body")))
	})
}

// approvalView is an approval as the board sees it. The template "request" shows it.
type approvalView struct {
	approval.Approval
	Title string
	// Facts are what it asks for. Literal is true if they are settings rather than prose.
	Facts   []jsonMember
	Literal bool
	// Rest are a hire's settings that seldom matter.
	Rest []jsonMember
	// Stop is set for a budget stop.
	Stop *budgetStop
	// Linked are the first of its issues.
	Linked []core.IssueID
}

type budgetStop struct {
	budget.Incident
	Proposed int64 `json:"proposedAmount"`
}

// ProposedMoney is Proposed in a budget of money.
func (b budgetStop) ProposedMoney() core.Money { return core.Money(b.Proposed) * core.Cent }

// Version changes with what the approval asks for.
func (r approvalView) Version() string {
	return fingerprint([]string{string(r.Payload), strconv.Itoa(len(r.Issues))})
}

func (rc *requestContext) newApprovalView(a approval.Approval, linked int) (approvalView, error) {
	r := approvalView{Approval: a, Linked: a.Issues[:min(len(a.Issues), linked)]}
	var decoded struct {
		Title     string          `json:"title"`
		Name      string          `json:"name"`
		AgentName string          `json:"agentName"`
		ReportsTo core.AgentID    `json:"reportsTo"`
		Budget    core.Money      `json:"budgetMonthlyCents"`
		Patch     json.RawMessage `json:"patch"`
	}
	_ = json.Unmarshal(a.Payload, &decoded) // a payload may hold anything, and Facts show it all
	r.Facts = jsonMembers(a.Payload)
	switch ours := !a.SubjectID.IsZero(); {
	case a.Type == approval.BudgetOverride && ours:
		r.Stop, r.Facts = &budgetStop{}, nil
		err := json.Unmarshal(a.Payload, r.Stop)
		r.Title = r.Stop.ScopeName + " has used up its budget"
		return r, err
	case a.Type == approval.ConfigChange:
		r.Title, r.Literal, r.Facts = "Change the settings of "+decoded.AgentName, true, jsonMembers(decoded.Patch)
	case a.Type == approval.Hire:
		manager, err := rc.agent(decoded.ReportsTo)
		r.Title, r.Literal = "Hire "+cmp.Or(decoded.Name, "an agent"), true
		r.Facts, r.Rest = hireProperties(r.Facts, manager.Name, decoded.Budget)
		return r, err
	default:
		r.Title = cmp.Or(decoded.Title, "A request to the board")
		r.Facts = slices.DeleteFunc(r.Facts, func(f jsonMember) bool { return f.Key == "title" && f.Text == r.Title })
	}
	return r, nil
}

func hireProperties(all []jsonMember, manager string, monthly core.Money) (primary, rest []jsonMember) {
	for _, f := range all {
		switch {
		case f.Key == "budgetMonthlyCents" && monthly == 0:
			primary = append(primary, jsonMember{Key: "budget", Text: "No limit of its own"})
		case f.Key == "budgetMonthlyCents":
			primary = append(primary, jsonMember{Key: "budget", Text: formatMoney(monthly) + " a month"})
		case f.Key == "reportsTo" && manager != "":
			primary = append(primary, jsonMember{Key: f.Key, Text: manager})
		case slices.Contains([]string{"", "[]", "{}"}, f.Text):
		case slices.Contains([]string{"agentId", "name", "icon", "runtimeConfig", "permissions", "metadata"}, f.Key):
			rest = append(rest, f)
		default:
			primary = append(primary, f)
		}
	}
	return primary, rest
}

// listApprovals returns a page of the company's approvals.
func (rc *requestContext) listApprovals(param string, size int, q approval.Query) (list[approvalView], error) {
	l, err := readPage(rc, param, size, func(p core.Page[core.ApprovalID]) (rows []approvalView, err error) {
		q.Page, q.CompanyID = p, rc.company.ID
		found, err := rc.Approvals.List(rc, q)
		rows = make([]approvalView, len(found))
		for i := 0; i < len(found) && err == nil; i++ {
			rows[i], err = rc.newApprovalView(found[i], cardPageSize/2)
		}
		return rows, err
	})
	if err != nil {
		return l, err
	}
	return l, rc.preloadLinked(l.Rows...)
}

func (rc *requestContext) preloadLinked(rows ...approvalView) error {
	var ids []core.IssueID
	for _, r := range rows {
		ids = append(ids, r.Linked...)
	}
	return preloadIssues(rc, ids, func(id core.IssueID) core.IssueID { return id })
}

func showApprovals(rc *requestContext) (page, error) {
	q := approval.Query{Statuses: approval.OpenStatuses()}
	if rc.formText("show") == "decided" {
		q.Statuses = []approval.Status{approval.Approved, approval.Rejected, approval.Cancelled}
	}
	l, err := rc.listApprovals("after", 2*cardPageSize, q)
	return page{Template: "approvals", Title: "Approvals", Section: "approvals", Data: l}, err
}

func showApproval(rc *requestContext) (page, error) {
	var data struct {
		Request  approvalView
		Comments list[approval.Comment]
	}
	a, err := loadPathRecord(rc, rc.Approvals.Get)
	if err != nil {
		return page{}, err
	}
	if data.Request, err = rc.newApprovalView(a, approval.MaxIssues); err != nil {
		return page{}, err
	}
	data.Comments, err = readPage(rc, "after", pageSize, func(p core.Page[core.ID[approval.Comment]]) ([]approval.Comment, error) {
		return rc.Approvals.Comments(rc, approval.CommentQuery{Page: p, ApprovalID: a.ID})
	})
	if err != nil {
		return page{}, err
	}
	err = rc.preloadLinked(data.Request)
	return page{Template: "approval", Title: data.Request.Title, Section: "approvals", Data: data}, err
}

// approveBudgetIncrease approves a budget stop. It requires an amount, since the engine would
// default to the proposed one.
func (s *server) approveBudgetIncrease(ctx context.Context, id core.ApprovalID, d approval.Decision) (approval.Approval, error) {
	if d.Amount == 0 {
		return approval.Approval{}, core.Errorf(core.ErrInvalid, "the new limit must be above what has been used")
	}
	return s.Approvals.Approve(ctx, id, d)
}

// decisionAction returns the action that makes a decision, unless the approval has changed since the person saw it.
func decisionAction(call func(context.Context, core.ApprovalID, approval.Decision) (approval.Approval, error), notice string) func(*requestContext) (actionResult, error) {
	return func(rc *requestContext) (actionResult, error) {
		var in struct {
			approval.Decision
			Dollars core.Money `json:"dollars"`
			Version string     `json:"version"`
		}
		if err := rc.bindForm(&in); err != nil {
			return actionResult{}, err
		}
		in.Amount = cmp.Or(in.Amount, in.Dollars.Cents())
		return actionResult{Notice: notice}, rc.InTx(rc, rc.company.ID, func(tx context.Context) error {
			a, err := rc.Approvals.Get(tx, pathID[core.ApprovalID](rc, "id"))
			if err != nil {
				return err
			}
			if (approvalView{Approval: a}).Version() != in.Version {
				return core.Errorf(core.ErrConflict, "this request has changed since it was shown; read it again")
			}
			_, err = call(tx, a.ID, in.Decision)
			return err
		})
	}
}
