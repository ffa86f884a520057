package board_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/agent"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/company/secret"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/papercliptest"
)

// strictAdapter is a runtime with a key of each kind, which is installed only at one URL.
type strictAdapter struct{ adapter.Adapter }

func (strictAdapter) Info() adapter.Info {
	return adapter.Info{Type: "picky", Title: "Picky One", Schema: json.RawMessage(`{"type": "object", "additionalProperties": false, "required": ["url"], "properties": {
		"url": {"type": "string", "description": "Where it is."}, "token": {"type": "string", "writeOnly": true}, "headers": {"type": "object", "writeOnly": true},
		"effort": {"enum": ["low", "high"]}, "turns": {"type": "integer", "maximum": 9}, "fast": {"type": "boolean", "default": true},
		"args": {"type": "array", "items": {"type": "string"}}}}`)}
}

func (strictAdapter) Check(_ context.Context, config json.RawMessage) error {
	if !strings.Contains(string(config), "installed") {
		return errors.New("install it first")
	}
	return nil
}

func newStrictAdapterKit(t *testing.T) *papercliptest.Kit {
	return papercliptest.New(t, &paperclip.Config{Adapters: []adapter.Adapter{strictAdapter{}}})
}

func agentNamed(t *testing.T, kit *papercliptest.Kit, name string) agent.Agent {
	t.Helper()
	return testenv.Must(kit.Agents.Get(kit.Ctx, testenv.Must(kit.Agents.Named(kit.Ctx, kit.Company.ID, name))(t)))(t)
}

func TestHiringBuildsTheConfigurationFromTheSchema(t *testing.T) {
	kit := newStrictAdapterKit(t)
	b, boss := openSignedIn(t, kit), kit.Hire("Boss", nil)
	testenv.AssertContains(t, b.get("agents/new"), "Picky One", "Where it is.")
	form := func(pairs ...string) []string {
		return append(pairs, "name", "Builder", "adapterType", "picky", "reportsTo", boss.ID.String(), "budgetMonthlyCents", "12.50", "runtime."+papercliptest.AdapterType+".", "not chosen")
	}
	submitInvalid := func(pairs ...string) string {
		r := b.send(b.request(http.MethodPost, "agents", form(pairs...)...))
		testenv.Equal(t, "refused", r.StatusCode/100, 4)
		return r.String()
	}
	testenv.AssertContains(t, submitInvalid(), "url")
	testenv.AssertContains(t, submitInvalid("runtime.picky.url", "elsewhere"), "install it first")
	testenv.AssertContains(t, submitInvalid("runtime.picky.url", "installed", "runtime.picky.turns", "many"), "must be a number")

	testenv.AssertContains(t, b.post("agents", form("runtime.picky.url", "elsewhere", "anyway", "true", "runtime.picky.effort", `"high"`, "runtime.picky.turns", "07", "runtime.picky.fast", "",
		"runtime.picky.args", "-v\r\na b\r\n", "runtime.picky.token", "", "adapterConfig.timeoutSec", "90", "variable", "MODE", "value", "x")...), "Builder", "Boss", "$12.50")
	testenv.Equal(t, "configuration", string(agentNamed(t, kit, "Builder").AdapterConfig),
		`{"args":["-v","a b"],"effort":"high","env":{"MODE":{"type":"plain","value":"***REDACTED***"}},"fast":false,"timeoutSec":90,"turns":7,"url":"elsewhere"}`)
	testenv.AssertContains(t, b.post("agents/builder/try"), "install it first")
}

func TestSavingAnAgentChangesOnlyWhatWasEdited(t *testing.T) {
	kit := newStrictAdapterKit(t)
	a := testenv.Must(kit.Agents.Create(kit.Ctx, agent.Draft{CompanyID: kit.Company.ID, Name: "Builder", AdapterType: "picky", AdapterConfig: json.RawMessage(
		`{"url": "installed", "token": "hidden-one", "headers": {"A": "hidden-two", "B": "hidden-three"}, "turns": 3, "effort": "low", "env": {"OLD": "hidden-four"}}`)}))(t)
	b := openSignedIn(t, kit)
	shown := b.get("agents/builder/configuration")
	testenv.AssertJSONOmits(t, "the page", shown.HTML, "hidden-")
	testenv.Must(kit.Agents.Update(kit.Ctx, a.ID, agent.Patch{AdapterConfig: json.RawMessage(`{"turns": 5}`)}))(t)

	var form []string
	for name, value := range map[string]string{
		"adapterType": "picky", "title": "Lead", "runtime.picky.turns": "3", "runtime.picky.effort": "", "runtime.picky.token": adapter.Redacted,
		"runtime.picky.headers": `{"A": "` + adapter.Redacted + `"}`, "permissions.canAssignTasks": "", "runtimeConfig.heartbeat.maxRunCostCents": "2",
	} {
		form = append(form, name, value, "was:"+name, b.hiddenFieldValue(shown, "was:"+name))
	}
	b.post("agents/builder", form...)
	token := testenv.Must(kit.Secrets.Create(kit.Ctx, secret.Draft{CompanyID: kit.Company.ID, Name: "deploy", Value: "hidden-five"}))(t)
	b.post("agents/builder/variables", "variable", "NEW", "secretId", token.ID.String())
	b.post("agents/builder/variables", "variable", "OLD", "step", "remove")
	a = agentNamed(t, kit, "Builder")
	testenv.Equal(t, "configuration", string(a.AdapterConfig), `{"env":{"NEW":{"type":"secret_ref","secretId":"`+token.ID.String()+
		`","version":"latest"}},"headers":{"A":"***REDACTED***"},"token":"***REDACTED***","turns":5,"url":"installed"}`)
	testenv.Equal(t, "the rest", fmt.Sprint(a.Title, a.Permissions.CanAssignTasks, a.Runtime.Heartbeat.MaxRunCost), fmt.Sprint("Lead", false, 2*core.Dollar))
	testenv.AssertContains(t, b.get("agents/builder/configuration"), "Secret deploy", "Runtime settings")

	revisions := testenv.Must(kit.Agents.Revisions(kit.Ctx, agent.RevisionQuery{AgentID: a.ID}))(t)
	b.post("agents/builder/revisions/" + revisions[len(revisions)-1].ID.String() + "/restore")
	testenv.Equal(t, "restored title", agentNamed(t, kit, "Builder").Title, "")
}

func TestAnAgentsTabsAndTools(t *testing.T) {
	kit := papercliptest.New(t, nil)
	a := kit.HireDraft(agent.Draft{Name: markup, Title: markup, Capabilities: markup}, nil)
	b, at := openSignedIn(t, kit), "agents/"+a.ID.String()
	now := func() agent.Agent { return testenv.Must(kit.Agents.Get(kit.Ctx, a.ID))(t) }

	testenv.AssertContains(t, b.get(at+"/instructions"), "standard instructions")
	b.post(at+"/instructions", "path", agent.EntryFile, "content", markup)
	b.post(at+"/instructions", "path", "STYLE.md", "step", "add")
	b.expectStatus(http.StatusBadRequest, http.MethodPost, at+"/instructions", "path", agent.EntryFile, "step", "add")
	testenv.Equal(t, "instructions", now().Instructions, markup)
	testenv.AssertContains(t, b.get(at+"/instructions?file=STYLE.md"), "Delete file")

	skill := testenv.Must(kit.Skills.List(kit.Ctx, kit.Company.ID))(t)[0].Name
	b.expectStatus(http.StatusBadRequest, http.MethodPost, at, "runtimeConfig.heartbeat.enabled", "true")
	b.post(at, "desiredSkills", skill, "runtimeConfig.heartbeat.enabled", "true", "runtimeConfig.heartbeat.intervalSec", "600")
	testenv.AssertSliceEqual(t, "skills", now().Skills, skill)
	b.post(at+"/schedules", "name", "daily", "cronExpression", "0 9 * * *", "payload", `{"task": "`+markup+`"}`)
	b.post(at+"/schedules", "name", "weekly", "cronExpression", "0 9 * * 1")
	testenv.AssertContains(t, b.expectStatus(http.StatusUnprocessableEntity, http.MethodPost, at+"/schedules", "name", "odd", "cronExpression", "often"), "five fields")
	b.post(at+"/schedules", "replaces", "weekly", "step", "remove")
	testenv.AssertSliceEqual(t, "schedules", testenv.Map(now().Runtime.Heartbeat.Schedules, func(s agent.Schedule) string { return s.Name }), "daily")
	testenv.AssertContains(t, b.get(at+"/schedules"), "Every 600 seconds", "0 9 * * *")

	testenv.AssertContains(t, b.post(at+"/keys", "name", markup).HTML, "pcp_")
	testenv.AssertJSONOmits(t, "the keys", b.get(at+"/keys").HTML, "pcp_")
	keys := func() []agent.Key {
		return testenv.Must(kit.Keys.ListForAgent(kit.Ctx, a.ID, core.Page[agent.KeyID]{}))(t)
	}
	b.post(at + "/keys/" + keys()[0].ID.String() + "/revoke")
	testenv.Equal(t, "live key", keys()[0].RevokedAt.IsZero(), false)

	viewer := b.as("reader", company.Viewer)
	everyTab := func() {
		for _, tab := range []string{"", "/configuration", "/instructions", "/skills", "/schedules", "/budget", "/keys", "/runs"} {
			testenv.AssertContains(t, b.get(at+tab), markup)
			testenv.AssertContains(t, viewer.get(at+tab), markup)
		}
	}
	everyTab()
	viewer.get("agents/new")
	for _, action := range []string{"", "/pause", "/wake", "/terminate", "/keys", "/try"} {
		viewer.expectStatus(http.StatusForbidden, http.MethodPost, at+action, "title", "Mine")
	}
	b.post(at + "/pause")
	testenv.Equal(t, "status", now().Status, agent.Paused)
	testenv.AssertContains(t, b.post(at+"/wake"), "It has not started")
	testenv.Equal(t, "runs", len(kit.RunsOf(a)), 1)
	b.post(at + "/resume")
	testenv.Equal(t, "available", now().Status.Available(), true)
	b.post(at + "/terminate")
	testenv.Equal(t, "status", now().Status, agent.Terminated)
	everyTab()
	testenv.AssertContains(t, b.get("agents?status=terminated"), markup)

	stranger := testenv.Must(kit.Agents.Create(kit.Ctx, agent.Draft{CompanyID: testenv.Company(t, kit, "Other").ID, Name: "Stranger"}))(t)
	b.expectStatus(http.StatusNotFound, http.MethodGet, "agents/"+stranger.ID.String())
	b.expectStatus(http.StatusNotFound, http.MethodPost, "agents/"+stranger.ID.String()+"/pause")
}

func TestTheOrgChartIsBoundedAndLeadsToEveryone(t *testing.T) {
	kit := papercliptest.New(t, nil)
	b := openSignedIn(t, kit)
	testenv.AssertContains(t, b.get("agents"), "Nobody works here yet")
	boss := kit.HireDraft(agent.Draft{Name: "Boss", Title: markup}, papercliptest.Hang())
	for i := range 105 {
		testenv.Must(kit.Agents.Create(kit.Ctx, agent.Draft{CompanyID: kit.Company.ID, Name: fmt.Sprintf("Worker %03d", i), ReportsTo: boss.ID}))(t)
	}
	kit.Assign(boss, "Steer")
	kit.Settle()
	chart := b.get("agents")
	testenv.AssertContains(t, chart, "106 agents, 1 at work", "Steer", "105 below", "Worker 099", "See the whole team")
	testenv.AssertJSONOmits(t, "the chart", chart.HTML, "Worker 100")
	next := regexp.MustCompile(`rel="next" href="/board([^"]*)"`).FindStringSubmatch(b.get("agents?under=" + boss.ID.String()).HTML)
	rest := b.get(html.UnescapeString(next[1]))
	testenv.AssertContains(t, rest, "Worker 100", "Worker 104", "Steer")
	testenv.AssertJSONOmits(t, "the second page", rest.HTML, "Worker 099")
	found := b.get("agents?q=KER+104")
	testenv.AssertContains(t, found, "Worker 104")
	testenv.AssertJSONOmits(t, "the search", found.HTML, "Worker 103")
}
