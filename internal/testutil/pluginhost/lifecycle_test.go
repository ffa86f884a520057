// Package pluginhost_test tests the hosting of plugins, with child processes as workers.
package pluginhost_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/testutil/shplugin"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/papercliptest"
	"github.com/paperclip/paperclip/plugin"
	"github.com/paperclip/paperclip/plugin/sdk"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// enable installs and enables the plugin "p", whose tool is the given shell code.
func enable(t testing.TB, kit *papercliptest.Kit, tool string) {
	t.Helper()
	testenv.Must(kit.Plugins.Install(kit.Ctx, shplugin.New(t, shplugin.Manifest("p", "1", ""), tool)))(t)
	testenv.Must(kit.Plugins.Enable(kit.Ctx, kit.Company.ID, "p", nil))(t)
}

func do(kit *papercliptest.Kit, how string) (sdk.ToolResult, error) {
	return kit.Plugins.Call(kit.Ctx, kit.Company.ID, "p:do", json.RawMessage(`{"how":"`+how+`"}`))
}

func TestLifecycle(t *testing.T) {
	testenv.Each(t, func(t *testing.T, kit *papercliptest.Kit) {
		s, ctx, co := kit.Plugins, kit.Ctx, kit.Company.ID
		const config = `,"configSchema":{"required":["team"],"properties":{"team":{"type":"string"}}}`
		team := func(value string) *plugin.Settings {
			return &plugin.Settings{Config: json.RawMessage(`{"team":` + value + `}`)}
		}
		from := shplugin.New(t, shplugin.Manifest("p", "1", config), `answer "{\"data\":$setting}"`)
		_, owner := testenv.Member(t, kit, "owner", company.Role("owner"))
		testenv.AssertErrorIs(s.Install(owner, from))(t, core.ErrForbidden)
		testenv.AssertErrorIs(s.Enable(owner, co, "p", nil))(t, core.ErrNotFound)
		testenv.Must(s.Install(ctx, from))(t)
		testenv.AssertErrorIs(s.Install(ctx, from))(t, core.ErrConflict)
		testenv.Equal(t, "command that an owner sees", testenv.Must(s.List(owner))(t)[0].Release.Source.Command, "")
		testenv.AssertErrorIs(do(kit, ""))(t, core.ErrNotFound)

		testenv.AssertContains(t, testenv.AssertErrorIs(s.Enable(owner, co, "p", team("1")))(t, core.ErrInvalid), "config.team")
		testenv.Must(s.Enable(owner, co, "p", team(`"red"`)))(t)
		testenv.Equal(t, "tool", testenv.Must(s.Tools(ctx, co))(t)[0].Name, "p:do")
		testenv.AssertContains(t, string(testenv.Must(do(kit, ""))(t).Data), "red", co.String())
		testenv.Equal(t, "running", testenv.Must(s.Enabled(ctx, co))(t)[0].Health.Running, true)
		testenv.Must(s.Configure(owner, co, "p", *team(`"blue"`)))(t)
		testenv.AssertContains(t, string(testenv.Must(do(kit, ""))(t).Data), "blue")
		testenv.AssertErrorIs(s.Call(ctx, testenv.Company(t, kit, "Other").ID, "p:do", nil))(t, core.ErrNotFound)

		testenv.Must(s.Disable(owner, co, "p"))(t)
		testenv.AssertErrorIs(do(kit, ""))(t, core.ErrNotFound)
		testenv.Equal(t, "tools", len(testenv.Must(s.Tools(ctx, co))(t)), 0)
		testenv.Must(s.Enable(owner, co, "p", nil))(t)
		kit.Restart()
		testenv.AssertContains(t, string(testenv.Must(do(kit, ""))(t).Data), "blue")

		testenv.AssertErrorIs(s.Upgrade(ctx, "p", shplugin.New(t, shplugin.Manifest("p", "2", `,"configSchema":{"required":["more"]}`), "say two")))(t, core.ErrConflict)
		testenv.Must(s.Upgrade(ctx, "p", shplugin.New(t, shplugin.Manifest("p", "2", config), "say two")))(t)
		testenv.Equal(t, "result", testenv.Must(do(kit, ""))(t).Content, "two")

		greedy := strings.Replace(shplugin.Manifest("p", "3", ""), `["agent`, `["http.outbound","agent`, 1)
		testenv.Equal(t, "pending", testenv.Must(s.Upgrade(ctx, "p", shplugin.New(t, greedy, "say three")))(t).Pending.Manifest.Version, "3")
		testenv.AssertErrorIs(s.Approve(owner, "p", "3"))(t, core.ErrForbidden)
		testenv.AssertErrorIs(s.Approve(ctx, "p", "4"))(t, core.ErrConflict)
		testenv.Equal(t, "result while it waits", testenv.Must(do(kit, ""))(t).Content, "two")
		testenv.Must(s.Approve(ctx, "p", "3"))(t)
		testenv.Equal(t, "result", testenv.Must(do(kit, ""))(t).Content, "three")

		testenv.Must(s.Remove(ctx, "p"))(t)
		testenv.AssertErrorIs(do(kit, ""))(t, core.ErrNotFound)
		testenv.Equal(t, "what is left", len(testenv.Must(s.List(ctx))(t))+len(testenv.Must(s.Enabled(ctx, co))(t)), 0)
	})
}

func TestABadManifestIsRefusedByField(t *testing.T) {
	t.Parallel()
	kit := papercliptest.New(t, nil)
	const all = `"capabilities":["jobs.schedule","agents.managed","routines.managed","agent.tools.register"],`
	for members, want := range map[string]string{
		`"tols":[]`:                 "tols",
		`"version":"2"`:             "duplicate",
		`"capabilities":["root"]`:   "manifest.capabilities.0",
		`"events":["*"]`:            "events.subscribe",
		`"configSchema":{"type":1}`: "manifest.configSchema",
		`"configSchema":{"$ref":"file:///no/such/schema.json"}`:                             "may not refer",
		`"configSchema":{"$ref":"other.json"}`:                                              "may not refer",
		`"configSchema":{"$ref":"#"}`:                                                       "manifest.configSchema",
		`"description":"` + strings.Repeat("x", 600<<10) + `"`:                              "at most",
		all + `"jobs":[{"name":"a b","cron":"* * * * *"}]`:                                  "manifest.jobs.0.name",
		all + `"jobs":[{"name":"a","cron":"often"}]`:                                        "manifest.jobs.0.cron",
		all + `"agents":[{"key":"a","name":"A"},{"key":"a","name":"B"}]`:                    "manifest.agents.1",
		all + `"agents":[{"key":"a","name":"A","skills":["s"]}]`:                            "manifest.agents.0.skills",
		all + `"routines":[{"key":"r","title":"R","agent":"a"}]`:                            "manifest.routines.0.agent",
		all + `"tools":[{"name":"t","description":"T","parametersSchema":{"type":"null"}}]`: "manifest.tools.0.parametersSchema.type",
	} {
		from := shplugin.New(t, `{"id":"p","apiVersion":1,"version":"1",`+members+`}`, ":")
		testenv.AssertContains(t, testenv.AssertErrorIs(kit.Plugins.Install(kit.Ctx, from))(t, core.ErrInvalid), want)
	}
	broken := plugin.Source{Command: "sh", Args: []string{"-c", "echo no such module >&2; exit 3"}}
	testenv.AssertContains(t, testenv.AssertErrorIs(kit.Plugins.Install(kit.Ctx, broken))(t, core.ErrInvalid), "did not describe itself", "no such module")
}
