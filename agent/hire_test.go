package agent_test

import (
	"encoding/json"
	"testing"

	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/company/approval"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/issue"
	pt "github.com/paperclip/paperclip/papercliptest"
)

func newHire(kit *pt.Kit, name string) agent.Hire {
	return agent.Hire{CompanyID: kit.Company.ID, Name: name, AdapterType: pt.AdapterType}
}

func getAgent(t *testing.T, kit *pt.Kit, id core.AgentID) agent.Agent {
	t.Helper()
	return testenv.Must(kit.Agents.Get(kit.Ctx, id))(t)
}

func TestAgentsHireWaitsForAPerson(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		ceo := kit.HireDraft(agent.Draft{Name: "CEO", Role: agent.CEO}, nil)
		h := newHire(kit, "Dev")
		h.MonthlyBudget = 500 * core.Cent
		testenv.AssertErrorIs(kit.Agents.Create(testenv.As(ceo), h.Draft))(t, core.ErrForbidden)
		dev, other := testenv.Must(kit.Agents.Hire(testenv.As(ceo), h))(t), testenv.Must(kit.Agents.Hire(testenv.As(ceo), newHire(kit, "Other")))(t)
		testenv.Equal(t, "status", dev.Status, agent.PendingApproval)
		testenv.AssertErrorIs(kit.Agents.Get(testenv.As(dev.Agent), dev.ID))(t, core.ErrUnauthenticated)
		testenv.AssertErrorIs(kit.Agents.Resume(kit.Ctx, dev.ID))(t, core.ErrConflict)
		testenv.AssertErrorIs(kit.Keys.CreateForAgent(kit.Ctx, dev.ID, ""))(t, core.ErrConflict)
		testenv.AssertErrorIs(kit.Runs.Wake(kit.Ctx, dev.ID, heartbeat.Request{}))(t, core.ErrConflict)
		testenv.AssertErrorIs(kit.Issues.Create(testenv.As(ceo), issue.Draft{CompanyID: ceo.CompanyID, Title: "Early", AssigneeID: dev.ID}))(t, core.ErrConflict)
		testenv.Must(kit.Issues.Comment(testenv.As(ceo), kit.Create(issue.Draft{Title: "Chat"}).ID, issue.CommentDraft{Body: "@Other, begin."}))(t)

		testenv.Must(kit.Approvals.Approve(kit.Ctx, dev.Approval.ID, approval.Decision{}))(t)
		kit.Settle()
		testenv.Must(kit.Approvals.Reject(kit.Ctx, other.Approval.ID, approval.Decision{}))(t)
		kit.Settle()
		testenv.AssertSliceEqual(t, "statuses", []agent.Status{getAgent(t, kit, dev.ID).Status, getAgent(t, kit, other.ID).Status}, agent.Idle, agent.Terminated)
		testenv.AssertSliceEqual(t, "the requester's wakes", testenv.Map(kit.RunsOf(ceo), func(r heartbeat.Run) string { return r.WakeReason }), "approval_approved", "approval_rejected")
		for _, r := range kit.RunsOf(other.Agent) {
			testenv.Equal(t, "a hire that was never approved ran", r.StartedAt.IsZero(), true)
		}
	})
}

func TestResubmittedHireIsWhatItsPayloadShows(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		_, asCEO := testenv.Poller(kit, agent.Draft{Name: "CEO"})
		h := newHire(kit, "Dev")
		h.AdapterConfig = json.RawMessage(`{"env":{"MODE":"by-the-agent"}}`)
		dev := testenv.Must(kit.Agents.Hire(asCEO, h))(t)
		testenv.AssertContains(t, string(dev.Approval.Payload), "by-the-agent")
		testenv.Must(kit.Agents.Update(kit.Ctx, dev.ID, agent.Patch{AdapterConfig: json.RawMessage(`{"env":{"LOGIN":"by-the-board"}}`)}))(t)
		for _, payload := range []string{`{"title":"Junior"}`, `{"adapterConfig":{"env":{"LOGIN":"***REDACTED***"}},"budgetMonthlyCents":700}`} {
			testenv.Must(kit.Approvals.RequestRevision(kit.Ctx, dev.Approval.ID, approval.Decision{}))(t)
			testenv.AssertErrorIs(kit.Approvals.Resubmit(asCEO, dev.Approval.ID, json.RawMessage(`{"role":"king"}`)))(t, core.ErrInvalid)
			again := testenv.Must(kit.Approvals.Resubmit(asCEO, dev.Approval.ID, json.RawMessage(payload)))(t)
			testenv.AssertContains(t, string(again.Payload), "Junior", "LOGIN")
			testenv.AssertJSONOmits(t, "the approval", again, "by-the-board")
		}
		testenv.Equal(t, "status", getAgent(t, kit, dev.ID).Status, agent.PendingApproval)
		testenv.Equal(t, "title", getAgent(t, kit, dev.ID).Title, "Junior")
		testenv.Must(kit.Agents.Terminate(kit.Ctx, dev.ID))(t)
		testenv.AssertErrorIs(kit.Approvals.Approve(kit.Ctx, dev.Approval.ID, approval.Decision{}))(t, core.ErrRule)
	})
}

func TestHireAsAPlainApproval(t *testing.T) {
	kit := pt.New(t, nil)
	ceo, asCEO := testenv.Poller(kit, agent.Draft{Name: "CEO"})
	draft := approval.Draft{CompanyID: ceo.CompanyID, Type: approval.Hire}
	var id core.ApprovalID
	for _, payload := range []string{`{"name":"Dev"}`, `{"plan":"someone good"}`} {
		draft.Payload = json.RawMessage(payload)
		id = testenv.Must(kit.Approvals.Request(asCEO, draft))(t).ID
		testenv.Must(kit.Approvals.Approve(kit.Ctx, id, approval.Decision{}))(t)
	}
	testenv.AssertSliceEqual(t, "agents", testenv.Map(testenv.Must(kit.Agents.List(kit.Ctx, agent.Query{CompanyID: ceo.CompanyID}))(t), func(a agent.Agent) string { return a.Name }), "CEO", "Dev")
	testenv.AssertContains(t, testenv.Must(kit.Approvals.Comments(kit.Ctx, approval.CommentQuery{ApprovalID: id}))(t)[0].Body, "name is required")

	testenv.Must(kit.Agents.Update(kit.Ctx, ceo.ID, agent.Patch{Permissions: agent.PermissionsPatch{CanCreateAgents: new(false)}}))(t)
	testenv.AssertErrorIs(kit.Approvals.Request(asCEO, draft))(t, core.ErrForbidden)
	testenv.AssertErrorIs(kit.Agents.Hire(asCEO, newHire(kit, "More")))(t, core.ErrForbidden)
}

func TestSupervisedHires(t *testing.T) {
	kit := pt.New(t, nil)
	h := newHire(kit, "Dev")
	h.AdapterConfig = json.RawMessage(`{"env":{"LOGIN":"by-the-board"}}`)
	testenv.Equal(t, "unsupervised", testenv.Must(kit.Agents.Hire(kit.Ctx, h))(t).Status, agent.Idle)
	testenv.Must(kit.Companies.Update(kit.Ctx, h.CompanyID, company.Patch{SuperviseHires: new(true)}))(t)
	testenv.AssertErrorIs(kit.Agents.Create(kit.Ctx, h.Draft))(t, core.ErrConflict)
	dev := testenv.Must(kit.Agents.Hire(kit.Ctx, h))(t)
	testenv.Equal(t, "supervised", dev.Status, agent.PendingApproval)
	testenv.AssertJSONOmits(t, "the hire", dev, "by-the-board")
	testenv.Must(kit.Approvals.Cancel(kit.Ctx, dev.Approval.ID))(t)
	testenv.Equal(t, "cancelled", getAgent(t, kit, dev.ID).Status, agent.Terminated)
}

func TestAgentsEditIsAppliedExactlyWhenApproved(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		lead, asLead := testenv.Poller(kit, agent.Draft{Name: "Lead"})
		dev, asDev := testenv.Poller(kit, agent.Draft{Name: "Dev", ReportsTo: lead.ID})
		testenv.AssertErrorIs(kit.Agents.Update(asDev, lead.ID, agent.Patch{Title: new("Intern")}))(t, core.ErrForbidden)
		testenv.Equal(t, "an edit that changes nothing waits", testenv.Must(kit.Agents.Update(asDev, dev.ID, agent.Patch{Name: &dev.Name}))(t).Approval != nil, false)
		p := agent.Patch{Title: new("Free"), ReportsTo: new(core.AgentID)}
		id := testenv.Must(kit.Agents.Update(asLead, dev.ID, p))(t).Approval.ID
		testenv.Equal(t, "a repeat", testenv.Must(kit.Agents.Update(asLead, dev.ID, p))(t).Approval.ID, id)
		testenv.Must(kit.Approvals.Approve(kit.Ctx, id, approval.Decision{}))(t)
		testenv.Equal(t, "title", getAgent(t, kit, dev.ID).Title, "Free")
		testenv.Equal(t, "manager", getAgent(t, kit, dev.ID).ReportsTo, core.AgentID{})

		id = testenv.Must(kit.Agents.Update(asDev, dev.ID, agent.Patch{Title: new("Chief")}))(t).Approval.ID
		testenv.Must(kit.Approvals.RequestRevision(kit.Ctx, id, approval.Decision{}))(t)
		redirected := `{"agentId":"` + lead.ID.String() + `","patch":{"title":"Senior"}}`
		testenv.AssertContains(t, string(testenv.Must(kit.Approvals.Resubmit(asDev, id, json.RawMessage(redirected)))(t).Payload), dev.ID.String())
		testenv.Must(kit.Approvals.Approve(kit.Ctx, id, approval.Decision{}))(t)
		testenv.AssertSliceEqual(t, "titles", []string{getAgent(t, kit, lead.ID).Title, getAgent(t, kit, dev.ID).Title}, "", "Senior")
		revision := testenv.Must(kit.Agents.Revisions(kit.Ctx, agent.RevisionQuery{AgentID: dev.ID}))(t)[0]
		testenv.AssertSliceEqual(t, "revision", []string{revision.Source, string(revision.CreatedByUserID)}, "approval", string(pt.Board))
	})
}

func TestRevisionsAndRollback(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		var login string
		lead, dev := kit.Hire("Lead", nil), kit.Hire("Dev", func(turn *pt.Turn) error {
			login = turn.Env["LOGIN"] + turn.Env["MORE"]
			return pt.Finish("")(turn)
		})
		good := testenv.Must(kit.Agents.Update(kit.Ctx, dev.ID, agent.Patch{AdapterConfig: json.RawMessage(`{"env":{"LOGIN":"first-login"}}`)}))(t)
		testenv.Must(kit.Agents.Update(kit.Ctx, dev.ID, agent.Patch{
			Title: new("Changed"), ReportsTo: &lead.ID, Metadata: json.RawMessage(`{"a":1}`), Permissions: agent.PermissionsPatch{CanAssignTasks: new(false)},
			AdapterConfig: json.RawMessage(`{"env":{"LOGIN":"second-login","MORE":"x"}}`),
		}))(t)
		revisions := testenv.Must(kit.Agents.Revisions(testenv.As(lead), agent.RevisionQuery{AgentID: dev.ID}))(t)
		testenv.AssertSliceEqual(t, "changed", revisions[0].ChangedKeys, "adapterConfig", "metadata", "permissions.canAssignTasks", "reportsTo", "title")
		first := revisions[1].ID
		testenv.AssertJSONOmits(t, "revisions", []any{revisions, testenv.Must(kit.Agents.Revision(kit.Ctx, dev.ID, first))(t)}, "-login")
		testenv.AssertErrorIs(kit.Agents.Rollback(testenv.As(dev), dev.ID, first))(t, core.ErrForbidden)
		testenv.AssertErrorIs(kit.Agents.Rollback(kit.Ctx, lead.ID, first))(t, core.ErrNotFound)

		back := testenv.Must(kit.Agents.Rollback(kit.Ctx, dev.ID, first))(t)
		testenv.Equal(t, "rolled back", string(testenv.Must(json.Marshal(back))(t)), string(testenv.Must(json.Marshal(good.Agent))(t)))
		testenv.Equal(t, "rolled back from", testenv.Must(kit.Agents.Revisions(kit.Ctx, agent.RevisionQuery{AgentID: dev.ID}))(t)[0].RolledBackFrom, first)
		kit.Assign(dev, "Log in")
		kit.Settle()
		testenv.Equal(t, "the run's login", login, "first-login")
	})
}
