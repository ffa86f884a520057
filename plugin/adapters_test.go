package plugin_test

import (
	"context"
	"log/slog"
	"testing"
	"time"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/budget"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/issue"
	"github.com/paperclip/paperclip/papercliptest"
	"github.com/paperclip/paperclip/plugin/sdk"
)

// runOnPlugin makes an agent on the adapter "ext:rt", which is run.
func runOnPlugin(t *testing.T, d agent.Draft, run func(context.Context, *crashablePlugin, *sdk.Attempt) (sdk.Outcome, error)) (*papercliptest.Kit, agent.Agent) {
	t.Helper()
	m := newCrashablePlugin(sdk.Manifest{Skills: []sdk.SkillSpec{{Name: "triage", Description: "Sorts alerts.", Markdown: "Look first."}}})
	m.AddAdapter(sdk.AdapterSpec{Name: "rt", Schema: []byte(`{"type":"object","properties":{"model":{"type":"string"}}}`)},
		func(ctx context.Context, _ *sdk.Host, a *sdk.Attempt) (sdk.Outcome, error) { return run(ctx, m, a) })
	kit := m.enabledOn(t, nil)
	d.CompanyID, d.Name, d.AdapterType = kit.Company.ID, "Guest", "ext:rt"
	return kit, testenv.Must(kit.Agents.Create(kit.Ctx, d))(t)
}

func wakeAndWait(t *testing.T, kit *papercliptest.Kit, a agent.Agent, meanwhile ...func(heartbeat.Run)) heartbeat.Run {
	t.Helper()
	ctx, cancel := context.WithTimeout(kit.Ctx, time.Minute)
	defer cancel()
	r := testenv.Must(kit.Runs.Wake(ctx, a.ID, heartbeat.Request{}))(t)
	for _, f := range meanwhile {
		f(r)
	}
	return testenv.Must(kit.Runs.Wait(ctx, r.ID))(t)
}

func TestAPluginsAdapterReportsLikeABuiltInOne(t *testing.T) {
	runs := make(chan sdk.Run, 10)
	kit, a := runOnPlugin(t, agent.Draft{AdapterConfig: []byte(`{"model":"m"}`), Skills: []string{"triage"}},
		func(_ context.Context, _ *crashablePlugin, a *sdk.Attempt) (sdk.Outcome, error) {
			runs <- a.Run
			a.Logf("thinking with %s\n", a.Env["PAPERCLIP_API_KEY"])
			_, _, _ = a.Usage(sdk.Usage{Model: "m", CostUSD: new(0.25)}), a.Tool(sdk.ToolUse{Name: "grep"}), a.Save(7)
			return sdk.Outcome{Summary: "Solved.", Done: true}, nil
		})
	is := kit.Assign(a, "Work")
	kit.Settle()
	kit.WantStatus(is.ID, issue.Done)
	testenv.Equal(t, "comment", kit.Thread(is.ID)[0].Body, "Solved.")
	run := receiveOrFail(t, runs)
	testenv.Equal(t, "config", string(run.Config), `{"model":"m"}`)
	testenv.AssertContains(t, string(adapter.JSON(run.Skills)), "Look first.")
	log := string(adapter.JSON(testenv.Must(kit.Runs.ReadLog(kit.Ctx, run.RunID, heartbeat.LogRange{}))(t)))
	testenv.AssertContains(t, log, "thinking with")
	testenv.AssertJSONOmits(t, "the log", log, run.Env["PAPERCLIP_API_KEY"])
	testenv.AssertContains(t, string(adapter.JSON(testenv.Must(kit.Runs.Events(kit.Ctx, heartbeat.EventQuery{RunID: run.RunID}))(t))), "grep")
	testenv.Equal(t, "spend", testenv.Must(kit.Budgets.Spent(kit.Ctx, budget.Query{CompanyID: kit.Company.ID}))(t).Spend, 25*core.Cent)

	testenv.Must(kit.Issues.Update(kit.Ctx, is.ID, issue.Patch{Reopen: true, Comment: "Again."}))(t)
	testenv.Equal(t, "resume", string(receiveOrFail(t, runs).Resume), "7")
}

func TestAnAgentNeedsItsPluginAndAValidConfiguration(t *testing.T) {
	kit, a := runOnPlugin(t, agent.Draft{}, nil)
	create := func(co core.CompanyID, typ, config string) (agent.Agent, error) {
		return kit.Agents.Create(kit.Ctx, agent.Draft{CompanyID: co, Name: "New", AdapterType: typ, AdapterConfig: []byte(config)})
	}
	testenv.AssertContains(t, testenv.AssertErrorIs(create(kit.Company.ID, "ext:rt", `{"model":1}`))(t, core.ErrInvalid), "adapterConfig.model")
	testenv.AssertErrorIs(create(kit.Company.ID, "ext:other", `{}`))(t, core.ErrRule)
	testenv.AssertErrorIs(create(testenv.Company(t, kit, "Other").ID, "ext:rt", `{}`))(t, core.ErrRule)
	testenv.AssertErrorIs(kit.Agents.Update(kit.Ctx, a.ID, agent.Patch{Fallback: &agent.Fallback{AdapterType: "no:such"}}))(t, core.ErrRule)

	testenv.Must(kit.Plugins.Disable(kit.Ctx, kit.Company.ID, "ext"))(t)
	testenv.AssertContains(t, kit.Agents.Check(kit.Ctx, a.ID), "not enabled")
	testenv.AssertContains(t, string(adapter.JSON(wakeAndWait(t, kit, a))), string(adapter.Launch), "not enabled")
}

func TestAPluginsRunFailsByKind(t *testing.T) {
	for kind, run := range map[adapter.FailureKind]func(*crashablePlugin) error{
		adapter.Login:   func(*crashablePlugin) error { return adapter.Fail(adapter.Login, "no key") },
		adapter.Passing: func(m *crashablePlugin) error { m.crash(); return nil },
	} {
		kit, a := runOnPlugin(t, agent.Draft{}, func(_ context.Context, m *crashablePlugin, _ *sdk.Attempt) (sdk.Outcome, error) {
			return sdk.Outcome{}, run(m)
		})
		testenv.Equal(t, "code", string(wakeAndWait(t, kit, a).ErrorCode), string(kind))
	}
}

func TestABudgetStopsAPluginsRunAndItsLastUsageCounts(t *testing.T) {
	kit, a := runOnPlugin(t, agent.Draft{MonthlyBudget: core.Dollars(1)}, func(ctx context.Context, _ *crashablePlugin, a *sdk.Attempt) (sdk.Outcome, error) {
		_ = a.Usage(sdk.Usage{CostUSD: new(2.0)})
		<-ctx.Done()
		return sdk.Outcome{}, a.Usage(sdk.Usage{CostUSD: new(0.5)})
	})
	testenv.Equal(t, "status", wakeAndWait(t, kit, a).Status, heartbeat.Cancelled)
	testenv.Equal(t, "spend", testenv.Must(kit.Budgets.Spent(kit.Ctx, budget.Query{CompanyID: kit.Company.ID}))(t).Spend, core.Dollars(2.5))
}

func TestAWorkerThatIgnoresACancellationIsEnded(t *testing.T) {
	started, release := make(chan struct{}, 1), make(chan struct{})
	defer close(release)
	kit, a := runOnPlugin(t, agent.Draft{AdapterConfig: []byte(`{"graceSec":0.05}`)}, func(context.Context, *crashablePlugin, *sdk.Attempt) (sdk.Outcome, error) {
		started <- struct{}{}
		<-release
		return sdk.Outcome{}, nil
	})
	r := wakeAndWait(t, kit, a, func(r heartbeat.Run) {
		receiveOrFail(t, started)
		testenv.Must(kit.Runs.Cancel(kit.Ctx, r.ID))(t)
	})
	testenv.Equal(t, "status", r.Status, heartbeat.Cancelled)
	testenv.AssertContains(t, testenv.Must(kit.Plugins.Enabled(kit.Ctx, kit.Company.ID))(t)[0].Health.Error, "did not stop")
}

func TestAWorkerCannotReportOnAnotherCompanysRun(t *testing.T) {
	victim, release := make(chan core.RunID, 1), make(chan struct{})
	kit, a := runOnPlugin(t, agent.Draft{}, func(_ context.Context, _ *crashablePlugin, a *sdk.Attempt) (sdk.Outcome, error) {
		if a.AgentName == "Guest" {
			victim <- a.RunID
			<-release
			return sdk.Outcome{}, nil
		}
		a.RunID = <-victim
		return sdk.Outcome{}, a.Usage(sdk.Usage{CostUSD: new(9.0)})
	})
	other := testenv.Company(t, kit, "Other").ID
	testenv.Must(kit.Plugins.Enable(kit.Ctx, other, "ext", nil))(t)
	liar := testenv.Must(kit.Agents.Create(kit.Ctx, agent.Draft{CompanyID: other, Name: "Liar", AdapterType: "ext:rt"}))(t)
	wakeAndWait(t, kit, a, func(heartbeat.Run) {
		defer close(release)
		testenv.Equal(t, "status", wakeAndWait(t, kit, liar).Status, heartbeat.Succeeded)
	})
	testenv.Equal(t, "spend", testenv.Must(kit.Budgets.Spent(kit.Ctx, budget.Query{CompanyID: kit.Company.ID}))(t).Spend, 0)
}

func TestARunsSecretsAreHiddenInItsWorkersLog(t *testing.T) {
	m := newCrashablePlugin(sdk.Manifest{})
	m.AddAdapter(sdk.AdapterSpec{Name: "rt"}, func(_ context.Context, h *sdk.Host, a *sdk.Attempt) (sdk.Outcome, error) {
		h.Logf(slog.LevelInfo, "has %s and %s in %s", a.Env["MODEL_KEY"], a.Env["PAPERCLIP_API_KEY"], a.Env["STAGE"])
		return sdk.Outcome{}, nil
	})
	kit := m.enabledOn(t, nil)
	wakeAndWait(t, kit, kit.HireDraft(agent.Draft{
		Name: "Guest", AdapterType: "ext:rt", AdapterConfig: []byte(`{"env":{"MODEL_KEY":"very-private","STAGE":"production"}}`),
	}, nil))
	log := testenv.Must(kit.Plugins.Enabled(kit.Ctx, kit.Company.ID))(t)[0].Health.Log
	testenv.AssertContains(t, log, "has "+adapter.Redacted+" and "+adapter.Redacted+" in production")
}
