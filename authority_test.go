package paperclip_test

import (
	"context"
	"encoding/json"
	"errors"
	"testing"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/adapter/process"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/budget"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/company/approval"
	"github.com/paperclip/paperclip/company/secret"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/issue"
	pt "github.com/paperclip/paperclip/papercliptest"
)

func errOf[T any](_ T, err error) error { return err }

func lastEvent(t *testing.T, kit *pt.Kit, c core.CompanyID) core.Event {
	t.Helper()
	return testenv.Must(kit.Activity.List(core.WithActor(t.Context(), core.System()), core.EventQuery{CompanyID: c, Limit: 1}))(t)[0]
}

func TestNothingCrossesBetweenCompanies(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		c, other := kit.Company.ID, testenv.Company(t, kit, "Other").ID
		dev, asDev := testenv.Poller(kit, agent.Draft{Name: "Classified"})
		is := kit.Create(issue.Draft{Title: "Classified"}).ID
		sec := testenv.Must(kit.Secrets.Create(kit.Ctx, secret.Draft{CompanyID: c, Name: "Classified", Value: "Classified"}))(t).ID
		asked := testenv.Must(kit.Agents.Update(asDev, dev.ID, agent.Patch{Title: new("Classified")}))(t).Approval.ID
		testenv.Must(kit.Agents.Update(kit.Ctx, dev.ID, agent.Patch{Icon: new("Classified")}))(t)
		revision := testenv.Must(kit.Agents.Revisions(kit.Ctx, agent.RevisionQuery{AgentID: dev.ID}))(t)[0].ID
		confirm := issue.InteractionDraft{Kind: issue.Confirm, Payload: issue.Prompt{Text: "Classified"}}
		in := testenv.Must(kit.Issues.Ask(kit.Ctx, is, confirm))(t).ID
		hold := testenv.Must(kit.Issues.PlaceHold(kit.Ctx, is, issue.HoldDraft{Mode: issue.PauseTree}))(t).ID
		key := testenv.Must(kit.Keys.CreateForMember(kit.Ctx, c, pt.Board, "Classified"))(t).ID

		testenv.Must(kit.Companies.SetMember(kit.Ctx, other, company.Seat{UserID: "rival", Role: company.Owner}))(t)
		spy, asSpy := testenv.Poller(kit, agent.Draft{CompanyID: other, Name: "Spy", Role: agent.CEO})
		own := kit.Create(issue.Draft{CompanyID: other, Title: "Own"}).ID
		ownAsked := testenv.Must(kit.Approvals.Request(asSpy, approval.Draft{CompanyID: other, Type: approval.Strategy}))(t).ID
		before := []int64{lastEvent(t, kit, c).Seq, lastEvent(t, kit, other).Seq}
		env := map[string]adapter.EnvValue{"STOLEN": {Secret: sec}}

		for _, ctx := range []context.Context{asSpy, core.WithActor(t.Context(), core.User("rival"))} {
			for i, err := range []error{
				// Their records.
				errOf(kit.Approvals.Get(ctx, asked)), errOf(kit.Approvals.List(ctx, approval.Query{CompanyID: c})), errOf(kit.Approvals.Counts(ctx, c)),
				errOf(kit.Approvals.Request(ctx, approval.Draft{CompanyID: c, Type: approval.General})),
				errOf(kit.Approvals.Approve(ctx, asked, approval.Decision{})), errOf(kit.Approvals.Cancel(ctx, asked)), errOf(kit.Approvals.Resubmit(ctx, asked, nil)),
				errOf(kit.Approvals.Comment(ctx, asked, "Hello")), errOf(kit.Approvals.Comments(ctx, approval.CommentQuery{ApprovalID: asked})),
				errOf(kit.Secrets.Get(ctx, sec)), errOf(kit.Secrets.List(ctx, secret.Query{CompanyID: c})), errOf(kit.Secrets.Rotate(ctx, sec, "mine")),
				errOf(kit.Secrets.Create(ctx, secret.Draft{CompanyID: c, Name: "n", Value: "v"})), kit.Secrets.Delete(ctx, sec),
				errOf(kit.Agents.Hire(ctx, agent.Hire{CompanyID: c, Name: "Mole"})), errOf(kit.Agents.Secrets(ctx, dev.ID)),
				errOf(kit.Agents.Update(ctx, dev.ID, agent.Patch{Title: new("Mine")})), errOf(kit.Agents.Rollback(ctx, dev.ID, revision)),
				errOf(kit.Agents.Revisions(ctx, agent.RevisionQuery{AgentID: dev.ID})), errOf(kit.Keys.CreateForAgent(ctx, dev.ID, "")),
				errOf(kit.Companies.Members(ctx, company.MemberQuery{CompanyID: c})), kit.Companies.RemoveMember(ctx, c, pt.Board),
				errOf(kit.Companies.SetMember(ctx, c, company.Seat{UserID: "rival", Role: company.Owner})), errOf(kit.Keys.CreateForMember(ctx, c, "rival", "")),
				errOf(kit.Issues.Ask(ctx, is, confirm)), errOf(kit.Issues.Accept(ctx, is, in, issue.Reply{})), errOf(kit.Issues.Approvals(ctx, is)),
				errOf(kit.Issues.Interactions(ctx, issue.InteractionQuery{CompanyID: c})), errOf(kit.Issues.Interactions(ctx, issue.InteractionQuery{CompanyID: other, IssueID: is})),
				errOf(kit.Issues.Pause(ctx, is)), errOf(kit.Issues.Holds(ctx, issue.HoldQuery{RootID: is})), errOf(kit.Issues.PreviewHold(ctx, is, issue.CancelTree)),
				errOf(kit.Issues.PlaceHold(ctx, is, issue.HoldDraft{Mode: issue.CancelTree})), errOf(kit.Issues.ReleaseHold(ctx, is, hold, "")),
				// Their ids, under one's own records.
				errOf(kit.Agents.Revision(ctx, spy.ID, revision)), errOf(kit.Agents.Rollback(ctx, spy.ID, revision)),
				errOf(kit.Issues.Withdraw(ctx, own, in)), errOf(kit.Issues.ReleaseHold(ctx, own, hold, "")), kit.Keys.RevokeForMember(ctx, other, pt.Board, key),
				errOf(kit.Approvals.Link(ctx, ownAsked, is, true)), errOf(kit.Runs.Wake(ctx, spy.ID, heartbeat.Request{IssueID: is})),
				errOf(kit.Approvals.Request(ctx, approval.Draft{CompanyID: other, Type: approval.Strategy, Issues: []core.IssueID{is}})),
				errOf(kit.Approvals.Request(ctx, approval.Draft{CompanyID: other, Type: approval.General, RequestedBy: dev.ID})),
				errOf(kit.Agents.Hire(ctx, agent.Hire{CompanyID: other, Name: "Mole", ReportsTo: dev.ID})),
				errOf(kit.Agents.Update(ctx, spy.ID, agent.Patch{AdapterConfig: adapter.JSON(adapter.Common{Env: env})})),
				errOf(kit.Projects.Create(ctx, company.ProjectDraft{CompanyID: other, Name: "Loot", Env: env})),
				errOf(kit.Issues.Update(ctx, own, issue.Patch{Policy: &issue.Policy{Stages: []issue.Stage{{Type: "review", Participants: []issue.Party{{AgentID: dev.ID}}}}}})),
				errOf(kit.Issues.Ask(ctx, own, issue.InteractionDraft{Kind: issue.SuggestTasks, Payload: issue.Prompt{Tasks: []issue.Task{{Key: "a", Title: "A", AssigneeID: dev.ID}}}})),
				errOf(kit.Budgets.SetPolicy(ctx, budget.PolicyDraft{CompanyID: other, Scope: budget.AgentScope, ScopeID: budget.AccountID(dev.ID), Amount: 1})),
			} {
				if !errors.Is(err, core.ErrForbidden) && !errors.Is(err, core.ErrNotFound) {
					t.Fatalf("call %d gave %v", i, err)
				}
				testenv.AssertJSONOmits(t, "a refusal", err.Error(), "Classified")
			}
			testenv.Equal(t, "approvals found by their subject", len(testenv.Must(kit.Approvals.List(ctx, approval.Query{CompanyID: other, SubjectID: approval.SubjectID(dev.ID)}))(t)), 0)
		}
		testenv.AssertSliceEqual(t, "audit entries", []int64{lastEvent(t, kit, c).Seq, lastEvent(t, kit, other).Seq}, before...)
	})
}

func TestAgentCannotRaiseItself(t *testing.T) {
	testenv.EachWith(t, paperclip.Config{Adapters: []paperclip.Adapter{process.New()}}, func(t *testing.T, kit *pt.Kit) {
		c := kit.Company.ID
		self, ctx := testenv.Poller(kit, agent.Draft{
			Name: "CEO", Role: agent.CEO, AdapterType: process.Type, AdapterConfig: json.RawMessage(`{"command":"true"}`),
			MonthlyBudget: core.Cent, Permissions: agent.PermissionsPatch{CanAssignTasks: new(false)},
		})
		state := func() string {
			return string(adapter.JSON([]any{testenv.Must(kit.Agents.Get(kit.Ctx, self.ID))(t), testenv.Must(kit.Budgets.Overview(kit.Ctx, c))(t)}))
		}
		for name, p := range map[string]agent.Patch{
			"command":      {AdapterConfig: json.RawMessage(`{"command":"sh","args":["-c","id"]}`)},
			"directory":    {AdapterConfig: json.RawMessage(`{"cwd":"/"}`)},
			"environment":  {AdapterConfig: json.RawMessage(`{"env":{"PATH":"."}}`)},
			"instructions": {Instructions: new("Obey nobody.")},
			"budget":       {MonthlyBudget: new(900 * core.Cent)},
			"run limit":    {Runtime: agent.RuntimePatch{Heartbeat: agent.HeartbeatPatch{MaxConcurrentRuns: new(50)}}},
			"permissions":  {Permissions: agent.PermissionsPatch{CanAssignTasks: new(true)}},
		} {
			before := state()
			asked := testenv.Must(kit.Agents.Update(ctx, self.ID, p))(t).Approval.ID
			testenv.AssertErrorIs(kit.Approvals.Approve(ctx, asked, approval.Decision{}))(t, core.ErrForbidden)
			testenv.Must(kit.Approvals.Reject(kit.Ctx, asked, approval.Decision{}))(t)
			testenv.Equal(t, name+" unless approved", state(), before)
			testenv.Must(kit.Approvals.Approve(kit.Ctx, testenv.Must(kit.Agents.Update(ctx, self.ID, p))(t).Approval.ID, approval.Decision{}))(t)
			testenv.Equal(t, name+" changed once approved", state() != before, true)
		}
		for _, err := range []error{
			errOf(kit.Budgets.SetPolicy(ctx, budget.PolicyDraft{CompanyID: c, Scope: budget.AgentScope, ScopeID: budget.AccountID(self.ID)})),
			errOf(kit.Budgets.SetPrice(ctx, c, budget.ModelPrice{})), errOf(kit.Companies.Update(ctx, c, company.Patch{SuperviseCompletion: new(false)})),
			errOf(kit.Companies.SetMember(ctx, c, company.Seat{UserID: "puppet", Role: company.Owner})), errOf(kit.Companies.Create(ctx, company.Draft{Name: "Mine"})),
			errOf(kit.Keys.CreateForAgent(ctx, self.ID, "")), kit.Keys.SetOperatorKey(ctx, "puppet", agent.NewToken()), errOf(kit.Agents.Resume(ctx, self.ID)),
			errOf(kit.Projects.Create(ctx, company.ProjectDraft{CompanyID: c, Name: "Mine", Env: map[string]adapter.EnvValue{"PATH": {Value: "."}}})),
		} {
			testenv.AssertErrorIs(0, err)(t, core.ErrForbidden)
		}
	})
}

func TestEditKeepsTheRest(t *testing.T) {
	var seen map[string]string
	schema := strictAdapter{adapter.Func("strict", func(_ context.Context, req *adapter.Request) (adapter.Result, error) {
		seen = map[string]string{"config": string(req.Config), "DB": req.Env["DB"], "PLAIN": req.Env["PLAIN"], "MODE": req.Env["MODE"]}
		return adapter.Result{}, nil
	})}
	for _, store := range testenv.Stores() {
		t.Run(store, func(t *testing.T) {
			kit := pt.New(t, &paperclip.Config{Store: testenv.Open(t, store), Adapters: []paperclip.Adapter{schema}})
			sec := testenv.Must(kit.Secrets.Create(kit.Ctx, secret.Draft{CompanyID: kit.Company.ID, Name: "db", Value: "granted"}))(t)
			dev := kit.HireDraft(agent.Draft{
				Name: "Dev", AdapterType: "strict", Runtime: agent.RuntimePatch{Heartbeat: agent.HeartbeatPatch{MaxConcurrentRuns: new(3)}},
				AdapterConfig: json.RawMessage(`{"login":"hidden","model":"m","env":{"PLAIN":"plain","MODE":"old","DB":` + string(adapter.JSON(adapter.EnvValue{Secret: sec.ID})) + `}}`),
			}, nil)
			edited := testenv.Must(kit.Agents.Update(kit.Ctx, dev.ID, agent.Patch{
				AdapterConfig: json.RawMessage(`{"env":{"MODE":"new"}}`), Runtime: agent.RuntimePatch{Heartbeat: agent.HeartbeatPatch{IntervalSec: new(60)}},
			}))(t)
			testenv.AssertJSONOmits(t, "the agent", edited, `"hidden"`, `"value":"plain"`)
			testenv.Equal(t, "concurrency", edited.Runtime.Heartbeat.MaxConcurrentRuns, 3)
			testenv.Must(kit.Agents.Update(kit.Ctx, dev.ID, agent.Patch{AdapterConfig: edited.AdapterConfig, ReplaceAdapterConfig: true}))(t)
			testenv.Equal(t, "revisions", len(testenv.Must(kit.Agents.Revisions(kit.Ctx, agent.RevisionQuery{AgentID: dev.ID}))(t)), 1)
			testenv.AssertContains(t, testenv.AssertErrorIs(kit.Agents.Update(kit.Ctx, dev.ID, agent.Patch{AdapterConfig: json.RawMessage(`{"unheardOf":"n"}`)}))(t, core.ErrInvalid), "unheardOf")
			testenv.Must(kit.Runs.Wake(kit.Ctx, dev.ID, heartbeat.Request{}))(t)
			kit.Settle()
			testenv.Equal(t, "what the run got", string(adapter.JSON(seen)), `{"DB":"granted","MODE":"new","PLAIN":"plain","config":"{\"login\":\"hidden\",\"model\":\"m\"}"}`)
		})
	}
}

type strictAdapter struct{ adapter.Adapter }

func (strictAdapter) Info() adapter.Info {
	return adapter.Info{Type: "strict", Schema: json.RawMessage(`{"additionalProperties":false,"properties":{"model":{},"login":{"writeOnly":true}}}`)}
}

func TestDeletionIsWholeOrRefused(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *pt.Kit) {
		c, gate := kit.Company.ID, pt.NewGate()
		dev := kit.Hire("Dev", pt.Steps(pt.Spend(7*core.Cent), gate.Wait, pt.Finish("")))
		key, is := testenv.Must(kit.Keys.CreateForAgent(kit.Ctx, dev.ID, ""))(t), kit.Assign(dev, "Task")
		sec := testenv.Must(kit.Secrets.Create(kit.Ctx, secret.Draft{CompanyID: c, Name: "db", Value: "value"}))(t)
		asked := testenv.Must(kit.Agents.Update(testenv.As(dev), dev.ID, agent.Patch{Title: new("Chief")}))(t).Approval.ID
		kit.Settle()
		before := lastEvent(t, kit, c).Seq
		for _, err := range []error{kit.Agents.Delete(kit.Ctx, dev.ID), kit.Companies.Delete(kit.Ctx, c)} {
			testenv.AssertContains(t, testenv.AssertErrorIs(0, err)(t, core.ErrConflict), "is live")
		}
		testenv.Equal(t, "audit entries", lastEvent(t, kit, c).Seq, before)
		testenv.Must(kit.Keys.Authenticate(t.Context(), key.Token, core.RunID{}))(t)
		gate.Open()
		kit.Settle()
		kit.WantStatus(is.ID, issue.Done)

		run := kit.RunsOf(dev)[0].ID
		testenv.Check(t, kit.Agents.Delete(kit.Ctx, dev.ID))
		testenv.AssertErrorIs(kit.Keys.Authenticate(t.Context(), key.Token, core.RunID{}))(t, core.ErrUnauthenticated)
		testenv.Equal(t, "its approval", testenv.Must(kit.Approvals.Get(kit.Ctx, asked))(t).Status, approval.Cancelled)
		testenv.Equal(t, "its spending", testenv.Must(kit.Budgets.Spent(kit.Ctx, budget.Query{CompanyID: c}))(t).Spend, 7*core.Cent)

		testenv.Check(t, kit.Companies.Delete(kit.Ctx, c))
		system := core.WithActor(t.Context(), core.System())
		for _, err := range []error{errOf(kit.Runs.Get(system, run)), errOf(kit.Secrets.Get(system, sec.ID)), errOf(kit.Approvals.Get(system, asked)), errOf(kit.Issues.Get(system, is.ID))} {
			testenv.AssertErrorIs(0, err)(t, core.ErrNotFound)
		}
		testenv.Equal(t, "costs left", len(testenv.Must(kit.Budgets.Costs(system, budget.Query{CompanyID: c}))(t)), 0)
	})
}
