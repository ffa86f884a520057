package pluginhost_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/company/secret"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/testutil/shplugin"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/papercliptest"
	"github.com/paperclip/paperclip/plugin"
)

func TestACallIsAmongItsRunsEvents(t *testing.T) {
	for _, store := range testenv.Stores() {
		t.Run(store, func(t *testing.T) { testRecording(t, &paperclip.Config{Store: testenv.Open(t, store)}) })
	}
}

// testRecording has a run make two calls on its own node, and one on another.
func testRecording(t *testing.T, config *paperclip.Config) {
	kit := papercliptest.New(t, config)
	enable(t, kit, "say fine")
	node, gate := kit, papercliptest.NewGate()
	use := func(turn *papercliptest.Turn) error {
		_, err := node.Plugins.Call(turn, kit.Company.ID, "p:do", adapter.JSON(map[string]string{"how": turn.Token}))
		turn.Report.ToolCall(adapter.ToolCall{Name: "as the runtime saw it"})
		return err
	}
	a := kit.Hire("Ada", papercliptest.Steps(use, use, gate.Wait, use, papercliptest.Finish("Done.")))
	is := kit.Assign(a, "Work")
	kit.Advance(time.Second) // which stores the runtime's reports
	node = papercliptest.New(t, config)
	gate.Open()
	kit.Settle()
	testenv.Equal(t, "the run's error", kit.RunsOf(a)[0].Error, "")
	events := testenv.Must(kit.Runs.Events(kit.Ctx, heartbeat.EventQuery{RunID: kit.RunsOf(a)[0].ID}))(t)
	testenv.Equal(t, "events", fmt.Sprint(testenv.Map(events, func(e heartbeat.Event) string { return fmt.Sprint(e.Seq, e.Type) })),
		"[1lifecycle 2plugin.call 3plugin.call 4tool.call 5tool.call 6plugin.call 7tool.call 8lifecycle]")
	testenv.AssertContains(t, string(events[1].Payload), "p:do", "fine", adapter.Redacted)
	testenv.AssertContains(t, string(events[5].Payload), "p:do", "fine", adapter.Redacted)
	testenv.Equal(t, "the issue's tool calls", len(testenv.Must(kit.Runs.ToolCalls(kit.Ctx, heartbeat.ToolCallQuery{IssueID: is.ID}))(t)), 3)
}

func TestBadCallsNeverReachTheWorker(t *testing.T) {
	t.Parallel()
	kit := papercliptest.New(t, nil)
	enable(t, kit, "say fine")
	for _, parameters := range []string{`{"how":1}`, `{"what":""}`, `[]`, `{`, `{"how":1,"how":""}`, `{"how":"` + strings.Repeat("x", plugin.MaxToolBytes) + `"}`} {
		testenv.AssertContains(t, testenv.AssertErrorIs(kit.Plugins.Call(kit.Ctx, kit.Company.ID, "p:do", json.RawMessage(parameters)))(t, core.ErrInvalid), "parameters")
	}
	_, viewer := testenv.Member(t, kit, "viewer", company.Role("viewer"))
	testenv.AssertErrorIs(kit.Plugins.Call(viewer, kit.Company.ID, "p:do", nil))(t, core.ErrForbidden)
	testenv.Equal(t, "running", health(t, kit).Running, false)
}

func TestAResultHidesThePluginsSecrets(t *testing.T) {
	t.Parallel()
	kit := papercliptest.New(t, nil)
	key := testenv.Must(kit.Secrets.Create(kit.Ctx, secret.Draft{CompanyID: kit.Company.ID, Name: "key", Value: "marker-of-the-secret"}))(t)
	const tool = `echo '{"jsonrpc":"2.0","id":"s","method":"secrets.resolve","params":{"name":"key"}}'; read -r got
		answer '{"content":"marker-of-the-secret","error":"marker-of-the-secret","data":{"n":-1.5e3,"k":"\u006darker-of-the-secret"}}'`
	manifest := strings.Replace(shplugin.Manifest("p", "1", ""), `["agent`, `["secrets.read-ref","agent`, 1)
	testenv.Must(kit.Plugins.Install(kit.Ctx, shplugin.New(t, manifest, tool)))(t)
	testenv.Must(kit.Plugins.Enable(kit.Ctx, kit.Company.ID, "p", &plugin.Settings{Secrets: map[string]core.SecretID{"key": key.ID}}))(t)
	result := string(adapter.JSON(testenv.Must(do(kit, ""))(t)))
	testenv.AssertJSONOmits(t, "the result", result, "of-the-secret")
	testenv.AssertContains(t, result, `"n":-1.5e3`)
}

func BenchmarkCall(b *testing.B) {
	kit := papercliptest.New(b, nil)
	enable(b, kit, "say fine")
	for b.Loop() {
		testenv.Must(do(kit, "fast"))(b)
	}
}
