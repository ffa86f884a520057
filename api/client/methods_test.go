package client_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/agent/skill"
	"github.com/paperclip/paperclip/budget"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/company/activity"
	"github.com/paperclip/paperclip/company/approval"
	"github.com/paperclip/paperclip/company/secret"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/heartbeat/routine"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/issue"
	"github.com/paperclip/paperclip/papercliptest"
)

func TestCompaniesGoalsAndProjects(t *testing.T) {
	c, ctx := newFixture(t)
	c.CompanyID = must(c.Companies.Create(ctx, company.Draft{Name: "Other", MonthlyBudget: core.Dollar})).ID
	assertEqual(t, must(c.Companies.Update(ctx, c.CompanyID, company.Patch{Name: new("New")})).Name, "New")
	assertEqual(t, must(c.Companies.Get(ctx, c.CompanyID)).Budget, core.Dollar)
	assertEqual(t, must(c.Dashboard(ctx, c.CompanyID)).Costs.Budget, core.Dollar)
	assertEqual(t, must(c.Activity.Add(ctx, activity.Note{Action: "a", EntityType: "b", EntityID: "c"})).Action, "note.a")

	g := must(c.Goals.Create(ctx, company.GoalDraft{Title: "G"}))
	g = must(c.Goals.Update(ctx, g.ID, company.GoalPatch{Title: new("H")}))
	assertEqual(t, collectAll(c.Goals.List(ctx, company.GoalQuery{})), []company.Goal{must(c.kit.Goals.Get(c.kit.Ctx, g.ID))})
	assertEqual(t, must(c.Goals.Get(ctx, g.ID)).Title, "H")
	p := must(c.Projects.Create(ctx, company.ProjectDraft{Name: "P", Goals: []core.GoalID{g.ID}, Env: map[string]adapter.EnvValue{"A": {Value: "b"}}}))
	assertEqual(t, must(c.Projects.Get(ctx, p.ID)).Env, must(c.kit.Projects.Get(c.kit.Ctx, p.ID)).Env)
	assertEqual(t, len(p.Env), 1)
	assertEqual(t, len(must(c.Projects.Update(ctx, p.ID, company.ProjectPatch{Env: new(map[string]adapter.EnvValue)})).Env), 0)
	assertEqual(t, collectAll(c.Projects.List(ctx, company.ProjectQuery{URLKey: "p"}))[0].Goals, p.Goals)
	assertEqual(t, must(c.Projects.Delete(ctx, p.ID)).ID, p.ID)
	assertEqual(t, must(c.Goals.Delete(ctx, g.ID)).ID, g.ID)
	testenv.Check(t, c.Companies.Delete(ctx, c.CompanyID))
	assertEqual(t, len(collectAll(c.Companies.List(ctx, core.Page[core.CompanyID]{}))), 1)
}

func TestAgentsKeysAndSkills(t *testing.T) {
	c, ctx := newFixture(t)
	must(c.Companies.Update(ctx, c.CompanyID, company.Patch{SuperviseHires: new(true)}))
	a := must(c.Agents.Hire(ctx, agent.Hire{Name: "A", AdapterType: papercliptest.AdapterType}))
	assertEqual(t, must(c.Approvals.Approve(ctx, a.Approval.ID, approval.Decision{Note: "Yes"})).DecisionNote, "Yes")
	testenv.Check(t, c.Agents.Check(ctx, a.ID))
	assertEqual(t, must(c.Agents.Org(ctx, c.CompanyID))[0].ID, a.ID)
	assertEqual(t, must(c.Agents.Pause(ctx, a.ID)).Status, agent.Paused)
	assertEqual(t, must(c.Runs.ExplainAgent(ctx, a.ID)).Why, must(c.kit.Runs.ExplainAgent(c.kit.Ctx, a.ID)).Why)
	assertEqual(t, must(c.Agents.Resume(ctx, a.ID)).Status, agent.Idle)
	must(c.Agents.Update(ctx, a.ID, agent.Patch{Title: new("One")}))
	revision := collectAll(c.Agents.Revisions(ctx, agent.RevisionQuery{AgentID: a.ID}))[0]
	must(c.Agents.Update(ctx, a.ID, agent.Patch{Title: new("Two")}))
	assertEqual(t, must(c.Agents.Rollback(ctx, a.ID, revision.ID)).Title, "One")
	key := must(c.Keys.CreateForAgent(ctx, a.ID, "k"))
	testenv.Check(t, c.Keys.RevokeForAgent(ctx, a.ID, key.ID))
	assertEqual(t, collectAll(c.Keys.ListForAgent(ctx, a.ID, core.Page[agent.KeyID]{}))[0].RevokedAt.IsZero(), false)
	assertEqual(t, must(c.Agents.Terminate(ctx, a.ID)).Status, agent.Terminated)
	testenv.Check(t, c.Agents.Delete(ctx, a.ID))
	assertEqual(t, len(collectAll(c.Agents.List(ctx, agent.Query{IncludeTerminated: true}))), 0)

	binary, script := skill.File{Path: "a.bin", Content: "\xff\x00"}, skill.File{Path: "b c.sh", Content: "#!/bin/sh"}
	must(c.Skills.Create(ctx, skill.Draft{Name: "method", Description: "D", Markdown: "Do it.", Files: []skill.File{binary}}))
	testenv.Check(t, c.Skills.PutFile(ctx, c.CompanyID, "method", script))
	assertEqual(t, must(c.Skills.File(ctx, c.CompanyID, "method", binary.Path)), binary)
	assertEqual(t, must(c.Skills.File(ctx, c.CompanyID, "method", script.Path)), script)
	testenv.Check(t, c.Skills.DeleteFile(ctx, c.CompanyID, "method", script.Path))
	assertEqual(t, must(c.Skills.Update(ctx, c.CompanyID, "method", skill.Patch{License: new("MIT")})).Description, "D")
	assertEqual(t, len(must(c.Skills.Get(ctx, c.CompanyID, "method")).Inventory), 2)
	before := len(must(c.Skills.List(ctx, c.CompanyID)))
	must(c.Skills.Delete(ctx, c.CompanyID, "method"))
	assertEqual(t, len(must(c.Skills.List(ctx, c.CompanyID))), before-1)
}

func TestWhatIsAttachedToIssues(t *testing.T) {
	c, ctx := newFixture(t)
	label := must(c.Issues.CreateLabel(ctx, issue.LabelDraft{Name: "L", Color: "#112233"}))
	must(c.Issues.Create(ctx, issue.Draft{Title: "T", Labels: []issue.LabelID{label.ID}}))
	id := must(c.Issues.Resolve(ctx, "acm-1"))
	assertEqual(t, must(c.Issues.Detail(ctx, id)).Tags, collectAll(c.Issues.Labels(ctx, issue.LabelQuery{})))
	assertEqual(t, must(c.Issues.DeleteLabel(ctx, label.ID)), label)
	assertEqual(t, must(c.Runs.ExplainIssue(ctx, id)).Why, must(c.kit.Runs.ExplainIssue(c.kit.Ctx, id)).Why)
	comment := must(c.Issues.Comment(ctx, id, issue.CommentDraft{Body: "<Hi>"}))
	assertEqual(t, must(c.Issues.GetComment(ctx, id, comment.ID)), c.kit.Thread(id)[0])
	assertEqual(t, must(c.Issues.DeleteComment(ctx, id, comment.ID)).Body, "")
	doc := must(c.Issues.PutDocument(ctx, id, issue.DocumentDraft{Name: "plan", Body: "B"}))
	assertEqual(t, must(c.Issues.Document(ctx, id, "plan")), collectAll(c.Issues.Documents(ctx, issue.DocumentQuery{IssueID: id}))[0])
	assertEqual(t, collectAll(c.Issues.Revisions(ctx, issue.RevisionQuery{IssueID: id, Name: "plan"}))[0].ID, doc.RevisionID)
	testenv.Check(t, c.Issues.DeleteDocument(ctx, id, "plan"))
	product := must(c.Issues.AddWorkProduct(ctx, id, issue.WorkProductDraft{Type: "branch", Provider: "git", Title: "W"}))
	product = must(c.Issues.UpdateWorkProduct(ctx, product.ID, issue.WorkProductPatch{Title: new("X")}))
	assertEqual(t, collectAll(c.Issues.WorkProducts(ctx, issue.WorkProductQuery{IssueID: id}))[0].Title, "X")
	assertEqual(t, len(collectAll(c.Issues.WorkProducts(ctx, issue.WorkProductQuery{IssueID: id, Primary: true}))), 0)
	must(c.Issues.DeleteWorkProduct(ctx, product.ID))

	ask := func(kind issue.Kind, p issue.Prompt) issue.InteractionID {
		return must(c.Issues.Ask(ctx, id, issue.InteractionDraft{Kind: kind, Payload: p})).ID
	}
	confirm := func() issue.InteractionID { return ask("request_confirmation", issue.Prompt{Text: "Go?"}) }
	assertEqual(t, must(c.Issues.Accept(ctx, id, confirm(), issue.Reply{})).Status, "accepted")
	assertEqual(t, must(c.Issues.Reject(ctx, id, confirm(), "No")).Result.Reason, "No")
	assertEqual(t, must(c.Issues.Withdraw(ctx, id, confirm())).Status != issue.Pending, true)
	questions := ask("ask_user_questions", issue.Prompt{Questions: []issue.Question{{ID: "q", Text: "Why?"}}})
	assertEqual(t, len(collectAll(c.Issues.Interactions(ctx, issue.InteractionQuery{}))), 1)
	assertEqual(t, must(c.Issues.Respond(ctx, id, questions, []issue.Answer{{QuestionID: "q", Text: "So"}})).Result.Answers[0].Text, "So")
	assertEqual(t, len(collectAll(c.Issues.Interactions(ctx, issue.InteractionQuery{IssueID: id}))), 4)

	request := func() core.ApprovalID {
		return must(c.Approvals.Request(ctx, approval.Draft{Type: "request_board_approval", Payload: json.RawMessage(`{"a":1}`), Issues: []core.IssueID{id}})).ID
	}
	asked := request()
	must(c.Approvals.RequestRevision(ctx, asked, approval.Decision{}))
	assertEqual(t, string(must(c.Approvals.Resubmit(ctx, asked, nil)).Payload), `{"a":1}`)
	remark := must(c.Approvals.Comment(ctx, asked, "Hm"))
	assertEqual(t, collectAll(c.Approvals.Comments(ctx, approval.CommentQuery{ApprovalID: asked}))[0], remark)
	assertEqual(t, must(c.Issues.Approvals(ctx, id))[0], must(c.Approvals.Get(ctx, asked)))
	assertEqual(t, must(c.Approvals.Reject(ctx, asked, approval.Decision{})).Status, "rejected")
	assertEqual(t, must(c.Approvals.Cancel(ctx, request())).Status, "cancelled")
	assertEqual(t, len(collectAll(c.Approvals.List(ctx, approval.Query{Statuses: []approval.Status{"rejected"}}))), 1)
	assertEqual(t, must(c.Issues.Release(ctx, id)).ID, must(c.Issues.Delete(ctx, id)).ID)
}

func TestBudgetsSecretsAndRoutines(t *testing.T) {
	c, ctx := newFixture(t)
	a := c.kit.Hire("A", papercliptest.Finish(""))
	r := must(c.Routines.Create(ctx, routine.Draft{Title: "R", AssigneeID: a.ID}))
	assertEqual(t, must(c.Routines.Update(ctx, r.ID, routine.Patch{Title: new("S")})).Title, "S")
	hook := must(c.Routines.AddTrigger(ctx, r.ID, routine.TriggerDraft{Kind: routine.ByWebhook}))
	testenv.AssertContains(t, hook.Webhook.URL, hook.PublicID)
	assertEqual(t, must(c.Routines.RotateSecret(ctx, hook.ID)).Webhook.Secret != hook.Webhook.Secret, true)
	assertEqual(t, must(c.Routines.UpdateTrigger(ctx, hook.ID, routine.TriggerPatch{Enabled: new(false)})).Enabled, false)
	assertEqual(t, must(c.Routines.Get(ctx, r.ID)).Triggers[0].ID, hook.ID)
	testenv.Check(t, c.Routines.DeleteTrigger(ctx, hook.ID))
	fired := must(c.Routines.Fire(ctx, r.ID, routine.Request{}))
	assertEqual(t, collectAll(c.Routines.Firings(ctx, routine.FiringQuery{RoutineID: r.ID}))[0].ID, fired.ID)
	assertEqual(t, len(collectAll(c.Routines.List(ctx, routine.Query{}))[0].Triggers), 0)
	c.kit.Settle()
	assertEqual(t, len(must(c.Runs.Digest(ctx, c.CompanyID, time.Time{})).Finished), 1)
	assigned := c.kit.Create(issue.Draft{CompanyID: c.CompanyID, Title: "Sign", Priority: issue.Critical, AssigneeUserID: papercliptest.Board})
	assertEqual(t, collectAll(c.Runs.ActionItems(ctx, heartbeat.ActionQuery{Group: heartbeat.ActiveGroup}))[0].Issue.ID, assigned.ID)

	policy := budget.PolicyDraft{Scope: "agent", ScopeID: budget.AccountID(a.ID), Amount: 1}
	assertEqual(t, must(c.Budgets.SetPolicy(ctx, policy)).Hard, true)
	must(c.Budgets.Report(ctx, budget.Draft{AgentID: a.ID, Provider: "p", Model: "m", Cost: core.Cent}))
	assertEqual(t, len(collectAll(c.Budgets.Costs(ctx, budget.Query{From: c.kit.Clock.Now().Add(-time.Hour)}))), 1)
	assertEqual(t, must(c.Budgets.Totals(ctx, budget.Query{}, budget.ByAgent))[0].AgentName, "A")
	assertEqual(t, must(c.Budgets.Overview(ctx, c.CompanyID)).PausedAgents, 1)
	incident := collectAll(c.Budgets.Incidents(ctx, budget.IncidentQuery{Status: "open"}))[0]
	assertEqual(t, must(c.Budgets.Resolve(ctx, c.CompanyID, incident.ID, budget.Resolution{Action: "raise_budget_and_resume", Amount: 5})).Status, "resolved")
	policy.Amount = 0
	assertEqual(t, must(c.Budgets.SetPolicy(ctx, policy)).Amount, 0)
	price := budget.ModelPrice{Model: "mine", Input: core.Cent / 2}
	assertEqual(t, must(c.Budgets.SetPrice(ctx, c.CompanyID, price)), price)
	assertEqual(t, must(c.Budgets.Prices(ctx, c.CompanyID)), must(c.kit.Budgets.Prices(c.kit.Ctx, c.CompanyID)))

	s := must(c.Secrets.Create(ctx, secret.Draft{Name: "S", Value: "first-value"}))
	assertEqual(t, must(c.Secrets.Rotate(ctx, s.ID, "second-value")).LatestVersion, 2)
	assertEqual(t, must(c.Secrets.Update(ctx, s.ID, secret.Patch{Name: new("T")})), must(c.Secrets.Get(ctx, s.ID)))
	testenv.Check(t, c.Secrets.Delete(ctx, s.ID))
	assertEqual(t, len(collectAll(c.Secrets.List(ctx, secret.Query{}))), 0)
}

func TestFollowReadsALogToItsEnd(t *testing.T) {
	c, ctx := newFixture(t)
	long := strings.Repeat("é and more\n", 60_000)
	a := c.kit.Hire("A", func(turn *papercliptest.Turn) error {
		turn.Report.Log(adapter.Stdout, []byte(long))
		err := papercliptest.Hang()(turn)
		turn.Report.Log(adapter.Stdout, []byte("Bye\n"))
		return err
	})
	run := must(c.Runs.Wake(ctx, a.ID, heartbeat.Request{}))
	var got strings.Builder
	for e, err := range c.Runs.Follow(ctx, run.ID) {
		testenv.Check(t, err)
		if got.Len() == 0 {
			must(c.Runs.Cancel(ctx, run.ID))
		}
		got.WriteString(e.Text)
	}
	assertEqual(t, got.String() == long+"Bye\n", true)
	assertEqual(t, len(collectAll(c.Runs.Log(ctx, run.ID))), len(collectAll(c.kit.Runs.Log(c.kit.Ctx, run.ID))))
	events := collectAll(c.Runs.Events(ctx, heartbeat.EventQuery{RunID: run.ID}))
	assertEqual(t, testenv.Map(events, func(e heartbeat.Event) string { return e.Message }), []string{"run started", "run cancelled"})
}

func TestInviteReturnsAPassForAnOperatorOrAMember(t *testing.T) {
	c, ctx := newFixture(t)
	assertEqual(t, must(c.Keys.Invite(ctx, agent.Invitation{})).Token == "", false)
	assertErrorKind(t, errOf(c.Keys.Invite(ctx, agent.Invitation{UserID: "member"})), core.ErrNotFound)
	must(c.kit.Companies.SetMember(c.kit.Ctx, c.CompanyID, company.Seat{UserID: "member", Role: "viewer"}))
	assertEqual(t, must(c.Keys.Invite(ctx, agent.Invitation{UserID: "member"})).Token == "", false)
}

func TestTryChecksAnAdapterConfiguration(t *testing.T) {
	c, ctx := newFixture(t)
	assertEqual(t, must(c.Agents.Try(ctx, agent.AdapterCheckRequest{AdapterType: papercliptest.AdapterType})), "")
	assertEqual(t, core.IsRefusal(errOf(c.Agents.Try(ctx, agent.AdapterCheckRequest{AdapterType: "unknown"}))), true)
}
