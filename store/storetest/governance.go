package storetest

import (
	"testing"

	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/budget"
	"github.com/paperclip/paperclip/company/approval"
	"github.com/paperclip/paperclip/company/secret"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/issue"
	"github.com/paperclip/paperclip/store"
)

func testGovernanceQueries(t *testing.T, s store.Store) {
	c, other, on, ann := newCompany(), newCompany(), core.NewID[core.IssueID](), core.NewID[core.AgentID]()
	seedRows(t, s, s.Approvals(), other, []approval.Approval{{Status: approval.Pending}})
	seedRows(t, s, s.Secrets(), other, []secret.Secret{{Name: "a"}})
	seedRows(t, s, s.Interactions(), other, []issue.Interaction{{Status: "pending"}})
	seedRows(t, s, s.Incidents(), other, []budget.Incident{{}})

	asked := []approval.Approval{{Status: approval.Pending, Type: "a"}, {Type: "a", Issues: []core.IssueID{on}}, {Status: approval.Pending, Type: "b"}}
	asked[2].SubjectID[0] = 1
	approvals := seedRows(t, s, s.Approvals(), c, asked)
	approvals(approval.Query{CompanyID: c, Statuses: []approval.Status{approval.Pending}}, 2, 0)
	approvals(approval.Query{CompanyID: c, Type: "a"}, 1, 0)
	approvals(approval.Query{CompanyID: c, IssueID: on}, 1)
	approvals(approval.Query{CompanyID: c, SubjectID: asked[2].SubjectID}, 2)
	pending, err := s.CountApprovals(t.Context(), c)
	requireNoError(t, err)
	assertEqual(t, "CountApprovals", pending, map[approval.Type]int{"a": 1, "b": 1})
	id := asked[0].ID
	seedRows(t, s, s.ApprovalComments(), c, []approval.Comment{{ApprovalID: id}, {}, {ApprovalID: id}})(approval.CommentQuery{ApprovalID: id}, 0, 2)

	kept := []secret.Secret{{Name: "b"}, {Name: "a"}}
	secrets := seedRows(t, s, s.Secrets(), c, kept)
	secrets(secret.Query{CompanyID: c}, 1, 0)
	secrets(secret.Query{CompanyID: c, Name: "a"}, 1)
	seedRows(t, s, s.SecretVersions(), c, []secret.Version{{}, {SecretID: kept[0].ID}})(secret.VersionQuery{SecretID: kept[0].ID}, 1)

	seedRows(t, s, s.AgentRevisions(), c, []agent.Revision{{AgentID: ann}, {}, {AgentID: ann}})(agent.RevisionQuery{AgentID: ann}, 2, 0)

	interactions := seedRows(t, s, s.Interactions(), c, []issue.Interaction{{IssueID: on}, {Status: "pending"}, {IssueID: on, Status: "pending"}})
	interactions(issue.InteractionQuery{IssueID: on}, 0, 2)
	interactions(issue.InteractionQuery{CompanyID: c, Status: "pending"}, 1, 2)

	holds := seedRows(t, s, s.Holds(), c, []issue.Hold{{RootID: on, Mode: "pause"}, {Active: true}, {RootID: on, Active: true}})
	holds(issue.HoldQuery{RootID: on, Mode: "pause"}, 0)
	holds(issue.HoldQuery{RootID: on, Active: new(true)}, 2)
	holds(issue.HoldQuery{RootID: on, Active: new(false)}, 0)

	incidents := seedRows(t, s, s.Incidents(), c, []budget.Incident{{Status: budget.IncidentOpen, Current: true}, {}, {Current: true}})
	incidents(budget.IncidentQuery{CompanyID: c}, 2, 1, 0)
	incidents(budget.IncidentQuery{CompanyID: c, Current: true}, 2, 0)
	incidents(budget.IncidentQuery{CompanyID: c, Status: budget.IncidentOpen}, 0)

	seedRows(t, s, s.Alarms(), c, []core.ScheduledTask{{DueAt: timeAt(2)}, {DueAt: timeAt(5)}, {DueAt: timeAt(1)}})(core.ScheduledTaskQuery{DueBy: timeAt(2)}, 2, 0)
	agenda, err := s.Agenda(t.Context(), timeAt(2))
	requireNoError(t, err)
	assertEqual(t, "Agenda", agenda, heartbeat.DueWork{CompaniesWithDueTasks: []core.CompanyID{c}, Next: timeAt(5)})
}
