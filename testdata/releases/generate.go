// Generate fills a database and a data directory with the release whose source is the working
// directory, writes expected.json, and then kills itself while a run is live. See README.md.
//
//	go run generate.go DATA_DIRECTORY OUTPUT_FILE [POSTGRES_URL]
package main

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/adapter/httpagent"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/agent/skill"
	"github.com/paperclip/paperclip/api"
	"github.com/paperclip/paperclip/budget"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/company/approval"
	"github.com/paperclip/paperclip/company/secret"
	"github.com/paperclip/paperclip/company/webhook"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/heartbeat/routine"
	"github.com/paperclip/paperclip/heartbeat/workspace"
	"github.com/paperclip/paperclip/issue"
	"github.com/paperclip/paperclip/papercliptest"
	"github.com/paperclip/paperclip/plugin"
	"github.com/paperclip/paperclip/plugin/sdk"
	"github.com/paperclip/paperclip/store/postgres"
	"github.com/paperclip/paperclip/store/sqlite"
)

// expected is the content of expected.json.
type expected struct {
	// Now is the fake clock's time at the kill.
	Now time.Time
	// Values are the ids and credentials that the test needs, by name.
	Values map[string]string
	// Replies are the bodies of the release's REST API, by path.
	Replies map[string]json.RawMessage
}

type generator struct {
	*papercliptest.Kit
	expected
	paths []string
}

// process is a papercliptest.TB that runs no cleanup, as in a crash.
type process struct{}

func (process) Helper()                           {}
func (process) Cleanup(func())                    {}
func (process) TempDir() string                   { panic("Config.DataDir is set") }
func (process) Fatalf(format string, args ...any) { log.Fatalf(format, args...) }

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func main() {
	dataDir, outputFile := os.Args[1], os.Args[2]
	var db paperclip.Store
	if len(os.Args) > 3 {
		db = must(postgres.Open(context.Background(), os.Args[3]))
	} else {
		db = must(sqlite.Open(context.Background(), filepath.Join(dataDir, "paperclip.db")))
	}
	first := must(paperclip.New(paperclip.Config{Store: db, DataDir: dataDir}))
	check(first.Start(context.Background())) // the release has now written master.key
	check(first.Stop(context.Background()))
	masterKey := must(base64.StdEncoding.DecodeString(string(must(os.ReadFile(filepath.Join(dataDir, "master.key"))))))

	receiver := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	g := &generator{expected: expected{Values: map[string]string{}, Replies: map[string]json.RawMessage{}}}
	g.Kit = papercliptest.New(process{}, &paperclip.Config{
		Store: db, DataDir: dataDir, MasterKey: masterKey, AllowPrivate: []string{receiver.URL},
		Adapters: []paperclip.Adapter{must(httpagent.New(httpagent.Options{}))}, Plugins: []plugin.InProcess{newPlugin()},
	})
	g.addCompanyRecords()
	g.addAgentsAndWork(receiver.URL)
	g.recordReplies()
	g.Now = g.Clock.Now()
	check(os.WriteFile(outputFile, must(json.Marshal(g.expected)), 0o644))
	check(syscall.Kill(os.Getpid(), syscall.SIGKILL))
	select {}
}

func newPlugin() *sdk.Plugin {
	p := sdk.New(sdk.Manifest{ID: "notes", Version: "1.0.0", DisplayName: "Notes", Capabilities: []sdk.Capability{sdk.WriteState}})
	p.AddJob(sdk.JobSpec{Name: "tick", Cron: "*/10 * * * *"}, func(ctx context.Context, h *sdk.Host, _ sdk.Firing) error {
		return h.SetState(ctx, sdk.StateKey{Key: "ticked"}, true)
	})
	p.AddWebhook(sdk.WebhookSpec{Name: "inbox"}, func(context.Context, *sdk.Host, sdk.Delivery) (sdk.Reply, error) { return sdk.Reply{}, nil })
	return p
}

// addPaths lists API paths below base whose replies are recorded.
func (g *generator) addPaths(base string, suffixes ...string) {
	for _, suffix := range suffixes {
		g.paths = append(g.paths, base+suffix)
	}
}

func (g *generator) addCompanyRecords() {
	id := g.Company.ID
	g.Values["company"] = id.String()
	g.Values["operatorKey"] = must(g.Keys.EnsureOperatorKey(g.Ctx, papercliptest.Board))
	must(g.Companies.SetMember(g.Ctx, id, company.Seat{UserID: "finance", Role: company.Regular}))
	g.Values["memberKey"] = must(g.Keys.CreateForMember(g.Ctx, id, "finance", "laptop")).Token
	must(g.Keys.SignIn(g.Ctx, g.Values["memberKey"], "fixture-proof-0123456789abcdef0123456789"))
	must(g.Companies.Create(g.Ctx, company.Draft{Name: "Zenith", MonthlyBudget: 20 * core.Dollar}))
	must(g.Budgets.SetPolicy(g.Ctx, budget.PolicyDraft{CompanyID: id, Scope: "company", Amount: 10_000}))
	must(g.Skills.Create(g.Ctx, skill.Draft{CompanyID: id, Name: "release", Description: "Use before a release.", Markdown: "# Release\n\nRun the tests.\n"}))
	must(g.Plugins.Enable(g.Ctx, id, "notes", nil))
	must(g.Runs.SetProvider(g.Ctx, id, heartbeat.ProviderPatch{Name: "shared", MaxRuns: new(2)}))
	g.addPaths("/companies/"+id.String(), "", "/agents", "/goals", "/projects", "/secrets", "/approvals", "/labels", "/routines", "/webhooks", "/members", "/activity?limit=500", "/costs/by-agent", "/costs/summary")
}

func newEnv(env map[string]adapter.EnvValue) json.RawMessage {
	return adapter.JSON(adapter.Common{Env: env})
}

func (g *generator) addAgentsAndWork(receiverURL string) {
	id := g.Company.ID
	hook := must(g.Webhooks.Create(g.Ctx, webhook.Draft{CompanyID: id, URL: receiverURL + "/clear-webhook-path", Events: []string{"issue.created"}}))
	g.Values["webhook"], g.Values["webhookSecret"] = hook.ID.String(), hook.Secret
	deploy := must(g.Secrets.Create(g.Ctx, secret.Draft{CompanyID: id, Name: "deploy", Value: "clear-secret-one"}))
	must(g.Secrets.Rotate(g.Ctx, deploy.ID, "clear-secret-two"))
	goal := must(g.Goals.Create(g.Ctx, company.GoalDraft{CompanyID: id, Title: "Ship the café's größte 版本"}))
	project := must(g.Projects.Create(g.Ctx, company.ProjectDraft{
		CompanyID: id, Name: "Site", Goals: []core.GoalID{goal.ID}, Env: map[string]adapter.EnvValue{"PROJECT": {Value: "clear-project-env"}},
	}))
	archive := must(g.Projects.Create(g.Ctx, company.ProjectDraft{CompanyID: id, Name: "Archive"}))
	must(g.Workspaces.Create(g.Ctx, archive.ID, workspace.Settings{RepoURL: "https://example.com/archive.git"}))
	g.Values["project"] = project.ID.String()

	report := func(t *papercliptest.Turn) error {
		t.Report.Log(adapter.Stdout, []byte("building with "+t.Env["LATEST"]+"\n"))
		t.Report.ToolCall(adapter.ToolCall{Name: "shell", Input: "make", Output: "ok"})
		t.Report.Save(json.RawMessage(`{"session":"fixture"}`))
		check(os.MkdirAll(t.Dirs.Workspace, 0o700))
		return os.WriteFile(filepath.Join(t.Dirs.Workspace, "notes.txt"), []byte("kept between runs\n"), 0o600)
	}
	builder := g.HireDraft(agent.Draft{
		Name: "Builder", Role: agent.CEO, Instructions: "Build it.", Skills: []string{"release"},
		AdapterConfig: newEnv(map[string]adapter.EnvValue{
			"PLAIN": {Value: "clear-agent-env-first"}, "LATEST": {Secret: deploy.ID}, "PINNED": {Secret: deploy.ID, Version: 1},
		}),
		Fallback: &agent.Fallback{AdapterConfig: newEnv(map[string]adapter.EnvValue{"SPARE": {Value: "clear-fallback-env"}})},
		Runtime:  agent.RuntimePatch{Heartbeat: agent.HeartbeatPatch{Schedules: &[]agent.Schedule{{Name: "yearly", Cron: "0 9 1 6 *"}}}},
	}, papercliptest.Steps(report, papercliptest.Spend(25*core.Cent), papercliptest.Finish("Built.")))
	for _, value := range []string{"clear-agent-env-second", "clear-agent-env-third"} {
		must(g.Agents.Update(g.Ctx, builder.ID, agent.Patch{AdapterConfig: newEnv(map[string]adapter.EnvValue{"PLAIN": {Value: value}})}))
	}
	g.Values["builder"], g.Values["agentKey"] = builder.ID.String(), must(g.Keys.CreateForAgent(g.Ctx, builder.ID, "ci")).Token
	g.addPaths("/agents/"+builder.ID.String(), "", "/keys", "/config-revisions", "/task-sessions", "/timers")

	remote := must(g.Agents.Create(g.Ctx, agent.Draft{
		CompanyID: id, Name: "Remote", AdapterType: "http", ReportsTo: builder.ID,
		AdapterConfig: json.RawMessage(`{"url":"https://agent.example.com/run","headers":{"Authorization":"clear-header-first"}}`),
	}))
	must(g.Agents.Update(g.Ctx, remote.ID, agent.Patch{AdapterConfig: json.RawMessage(`{"headers":{"Authorization":"clear-header-second"}}`)}))
	g.Values["remote"] = remote.ID.String()
	// A deleted row leaves its values in SQLite's free space.
	deleted := g.HireDraft(agent.Draft{Name: "Deleted", AdapterConfig: newEnv(map[string]adapter.EnvValue{"OLD": {Value: "clear-deleted-env"}})}, nil)
	must(g.Agents.Terminate(g.Ctx, deleted.ID))
	check(g.Agents.Delete(g.Ctx, deleted.ID))

	asBuilder := core.WithActor(context.Background(), core.Agent(id, builder.ID, core.RunID{}))
	hire := must(g.Agents.Hire(asBuilder, agent.Hire{IdempotencyKey: "hire-1", Draft: agent.Draft{
		CompanyID: id, Name: "Proposed", AdapterType: papercliptest.AdapterType, AdapterConfig: newEnv(map[string]adapter.EnvValue{"HIRED": {Value: "clear-hire-env"}}),
	}}))
	g.Values["hireApproval"], g.Values["proposed"] = hire.Approval.ID.String(), hire.ID.String()
	must(g.Approvals.Comment(g.Ctx, hire.Approval.ID, "What will it cost?"))
	must(g.Approvals.Request(asBuilder, approval.Draft{CompanyID: id, Type: approval.General, Payload: json.RawMessage(`{"title":"Buy a domain"}`)}))

	label := must(g.Issues.CreateLabel(g.Ctx, issue.LabelDraft{CompanyID: id, Name: "feature", Color: "#2f7de1"}))
	built := g.Create(issue.Draft{Title: "Build the landing page", Description: "It's \"urgent\" \\ 100%", AssigneeID: builder.ID, ProjectID: project.ID, Labels: []issue.LabelID{label.ID}})
	spender := g.HireDraft(agent.Draft{Name: "Spender", MonthlyBudget: 50 * core.Cent}, papercliptest.Spend(60*core.Cent))
	g.Assign(spender, "Exceed the budget")
	g.Settle()
	g.Values["spender"] = spender.ID.String()
	run := g.RunsOf(builder)[0]
	g.addPaths("/heartbeat-runs/"+run.ID.String(), "", "/events", "/log")

	plan := must(g.Issues.PutDocument(g.Ctx, built.ID, issue.DocumentDraft{Name: "plan", Body: "# Plan\n"}))
	must(g.Issues.PutDocument(g.Ctx, built.ID, issue.DocumentDraft{Name: "plan", Body: "# Plan\n\n1. Build.\n", Base: plan.RevisionID}))
	g.Values["attachment"] = must(g.Issues.Attach(g.Ctx, built.ID, issue.AttachmentDraft{Name: "data.bin"}, []byte{0, 1, 2, 0xfe, 0xff})).ID.String()
	must(g.Issues.AddWorkProduct(g.Ctx, built.ID, issue.WorkProductDraft{Type: "preview_url", Provider: "custom", Title: "Preview", URL: "https://example.com/preview"}))
	must(g.Issues.MarkRead(g.Ctx, built.ID, true))
	g.addPaths("/issues/"+built.ID.String(), "", "/comments", "/documents", "/documents/plan/revisions", "/attachments", "/work-products", "/cost-summary")

	epic := g.Create(issue.Draft{Title: "Translate the site", AssigneeUserID: "finance"})
	child := g.Create(issue.Draft{Title: "Choose the languages", ParentID: epic.ID, AssigneeUserID: "finance"})
	blocked := g.Create(issue.Draft{Title: "Order the translations", ParentID: epic.ID, AssigneeUserID: "finance", BlockedBy: []core.IssueID{child.ID}})
	must(g.Issues.Ask(asBuilder, g.Create(issue.Draft{Title: "Delete old drafts"}).ID, issue.InteractionDraft{Kind: issue.Confirm, Title: "Delete?", Payload: issue.Prompt{Text: "May I delete them?"}}))
	must(g.Issues.PlaceHold(g.Ctx, epic.ID, issue.HoldDraft{Mode: issue.PauseTree, Reason: "Later."}))
	g.addPaths("/issues/"+blocked.ID.String(), "")
	g.addPaths("/issues/"+epic.ID.String(), "", "/tree-holds")

	triage := must(g.Routines.Create(g.Ctx, routine.Draft{CompanyID: id, Template: routine.Template{Title: "Triage", AssigneeID: builder.ID}}))
	must(g.Routines.AddTrigger(g.Ctx, triage.ID, routine.TriggerDraft{Kind: routine.BySchedule, TriggerPatch: routine.TriggerPatch{Cron: new("0 6 1 7 *")}}))
	trigger := must(g.Routines.AddTrigger(g.Ctx, triage.ID, routine.TriggerDraft{Kind: routine.ByWebhook, TriggerPatch: routine.TriggerPatch{Signing: new(routine.Bearer)}}))
	g.Values["trigger"], g.Values["triggerSecret"] = trigger.PublicID, trigger.Secret
	must(g.Routines.Deliver(g.Ctx, trigger.PublicID, routine.Delivery{Token: trigger.Secret, Body: []byte(`{"error":"timeout"}`)}))
	g.addPaths("/routines/"+triage.ID.String(), "", "/runs")
	g.Advance(11 * time.Minute)

	// The receiver's port is not the test's, so nothing more may be sent to it.
	must(g.Webhooks.Update(g.Ctx, hook.ID, webhook.Patch{Enabled: new(false)}))
	g.addPaths("/webhooks/"+hook.ID.String(), "/deliveries")

	worker := g.Hire("Worker", papercliptest.Steps(papercliptest.Spend(10*core.Cent), papercliptest.Hang()))
	g.Values["worker"], g.Values["liveIssue"] = worker.ID.String(), g.Assign(worker, "Survive a crash").ID.String()
	g.Settle()
}

func (g *generator) recordReplies() {
	handler := api.Handler(g.Engine, nil)
	for _, path := range g.paths {
		request := httptest.NewRequest(http.MethodGet, "http://localhost/api"+path, nil)
		request.Header.Set("Authorization", "Bearer "+g.Values["operatorKey"])
		reply := httptest.NewRecorder()
		handler.ServeHTTP(reply, request)
		if reply.Code != http.StatusOK {
			panic(fmt.Sprintf("GET %s: %d %s", path, reply.Code, reply.Body))
		}
		g.Replies[path] = reply.Body.Bytes()
	}
}
