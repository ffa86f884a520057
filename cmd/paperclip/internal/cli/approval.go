package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/paperclip/paperclip/api/client"
	"github.com/paperclip/paperclip/budget"
	"github.com/paperclip/paperclip/company/approval"
	"github.com/paperclip/paperclip/core"
)

// approvalPayload is what the payloads of approvals say about their subjects.
type approvalPayload struct {
	budget.Incident
	Proposed    int64 `json:"proposedAmount"`
	Name, Title string
}

func approvalPayloadOf(a approval.Approval) (r approvalPayload) {
	_ = json.Unmarshal(a.Payload, &r) // a payload may have any shape, and "get" shows it whole
	return r
}

func approvalKind() resourceKind[approval.Approval, core.ApprovalID] {
	return resourceKind[approval.Approval, core.ApprovalID]{
		noun: "approval",
		list: func(s *session, page core.Page[core.ApprovalID]) []record[approval.Approval] {
			return s.collect(s.client().Approvals.List, approval.Query{Page: page, CompanyID: s.companyID()})
		},
		get: func(s *session, id core.ApprovalID) record[approval.Approval] {
			return s.call(s.client().Approvals.Get, id)
		},
		header: "Approval,Status,Type,From,Asked,About",
		row: func(s *session, a approval.Approval) []any {
			asked := approvalPayloadOf(a)
			about := cmp.Or(asked.Name, asked.Title)
			s.selectCompany(a.CompanyID)
			if a.Type == approval.BudgetOverride {
				about = fmt.Sprintf("raise from %s to %s for %s", formatAmount(asked.Metric, asked.Limit), formatAmount(asked.Metric, asked.Proposed), asked.ScopeName)
			}
			return []any{shortID(a.ID.String()), a.Status, a.Type, s.actorName(a.RequestedByAgentID, a.RequestedByUserID), a.CreatedAt, about}
		},
		more: func(s *session, r approval.Approval) {
			payload, err := json.MarshalIndent(r.Payload, "", "  ")
			s.recordError(err)
			s.printQuoted("Request", string(payload))
			s.printQuoted("Decision", r.DecisionNote)
		},
	}
}

// decisionMethod is a method expression such as client.Approvals.Approve.
type decisionMethod func(client.Approvals, context.Context, core.ApprovalID, approval.Decision) (approval.Approval, error)

func (s *session) approvalCommands() *cobra.Command {
	k := approvalKind()
	var statuses []approval.Status
	var limit string
	list := k.listCommand(s, "List the approvals that wait for a decision", func(page core.Page[core.ApprovalID]) []record[approval.Approval] {
		query := approval.Query{Page: page, CompanyID: s.companyID(), Statuses: statuses}
		if len(statuses) == 0 {
			query.Statuses = []approval.Status{approval.Pending}
		} else if slices.Contains(statuses, "all") {
			query.Statuses = nil
		}
		return s.collect(s.client().Approvals.List, query)
	})
	s.statusFlag(list, &statuses, "these `statuses` instead, or all", "all", "pending", "approved", "rejected", "revision_requested", "cancelled")

	var d approval.Decision
	decide := func(verb, short string, method decisionMethod) *cobra.Command {
		cmd := s.newCommand(k.usageLine(verb), short, func(args []string) {
			r := k.find(s, args[0])
			if limit != "" {
				dollars, err := parseLimit(limit)
				d.Amount = dollars.Cents()
				if err == nil && (dollars == 0 || r.v.Type != approval.BudgetOverride || approvalPayloadOf(r.v).Metric != budget.Cents) {
					err = usageError("--budget must be an amount, and is only for an approval that raises a budget of money")
				}
				s.recordError(err)
			}
			k.show(s, s.send(func(ctx context.Context) (approval.Approval, error) {
				return method(s.client().Approvals, ctx, r.v.ID, d)
			}))
		})
		addStringFlag(s, cmd, &d.Note, "note", "`text` that gives the reason", nil)
		return cmd
	}
	approve := decide("approve", "Grant an approval", client.Approvals.Approve)
	addStringFlag(s, approve, &limit, "budget", "for a budget stop, the new limit in `dollars` (default: the proposed one)", nil)
	return newGroup("approval", "Decide what agents ask for",
		list, k.getCommand(s, "Show an approval"), approve,
		decide("reject", "Refuse an approval", client.Approvals.Reject),
		decide("request-revision", "Send an approval back", client.Approvals.RequestRevision))
}
