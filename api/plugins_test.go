package api_test

import (
	"maps"
	"strings"
	"testing"

	"github.com/paperclip/paperclip/internal/testutil/shplugin"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/papercliptest"
	"github.com/paperclip/paperclip/plugin"
)

// addPlugin enables the plugin that the tests over all routes name, which all fixtures share. An
// upgrade of it is pending.
func (w fixture) addPlugin() {
	kit, t, name := w.owner.kit, w.owner.t, w.ids["key"]
	if _, err := kit.Plugins.Enable(kit.Ctx, w.id, name, nil); err != nil {
		testenv.Must(kit.Plugins.Install(kit.Ctx, w.writePlugin(name, "1", "")))(t)
		testenv.Must(kit.Plugins.Upgrade(kit.Ctx, name, w.writePlugin(name, "example", `"goals.read",`)))(t)
		w.owner.expectStatus(200, "POST ~/plugins/"+name+"/enable", nil)
	}
	w.ids["pluginHookId"] = testenv.Must(kit.Plugins.Extensions(kit.Ctx, w.id, name))(t).Webhooks[0].PublicID
}

// writePlugin writes a plugin with a tool and a webhook.
func (w fixture) writePlugin(name, version, capabilities string) plugin.Source {
	manifest := shplugin.Manifest(name, version, `,"webhooks":[{"name":"in"}]`)
	return shplugin.New(w.owner.t, strings.Replace(manifest, `["agent`, `[`+capabilities+`"webhooks.receive","agent`, 1), shplugin.Echo)
}

func sourceBody(from plugin.Source) object {
	return object{"command": from.Command, "args": from.Args, "readPaths": from.ReadPaths}
}

// pluginBody adds to body what a route of plugins needs.
func (w fixture) pluginBody(op *operation, body object) {
	switch op.Path {
	case "/plugins":
		maps.Copy(body, sourceBody(w.writePlugin("another", "1", "")))
	case "/plugins/{key}/upgrade":
		maps.Copy(body, sourceBody(w.writePlugin(w.ids["key"], "2", "")))
	case "/plugins/tools/execute":
		body["tool"], body["runContext"] = w.ids["key"]+":do", object{"companyId": w.id}
	}
}

func TestPluginToolsOverREST(t *testing.T) {
	t.Parallel()
	board := startServer(t, papercliptest.New(t, nil), nil)
	board.get("/plugins/tools").assertFields("#", 0)
	board.create("/plugins", sourceBody(shplugin.New(t, shplugin.Manifest("p", "1", ""), `case $line in *crash*) exit 1;; esac; `+shplugin.Echo)))
	board.expectStatus(200, "POST ~/plugins/p/enable", nil)
	board.get("/plugins/tools").assertFields("0.name", "p:do", "0.pluginId", "p", "0.parametersSchema.type", "object")
	board.get("/plugins/tools?pluginId=q").assertFields("#", 0)

	const execute = "POST /plugins/tools/execute"
	ada := board.kit.Hire("Ada", nil)
	me, is, run := board.inRun(ada, "Work")
	me.expectStatus(200, execute, object{"tool": "p:do", "parameters": object{"how": "well"}, "runContext": object{"agentId": ada.ID, "runId": run}}).assertFields(
		"pluginId", "p", "toolName", "do", "result.content", "echoed", "result.data.params.parameters.how", "well",
		"result.data.params.runId", run, "result.data.params.issueId", is)
	me.expectStatus(403, execute, object{"tool": "p:do", "runContext": object{"runId": ada.ID}})
	me.expectStatus(404, execute, object{"tool": "p:undo"})
	me.expectStatus(400, execute, object{"tool": "p:do", "parameters": object{"how": 1}}).assertFields("details.0.path", list("parameters", "how"))
	me.expectStatus(502, execute, object{"tool": "p:do", "parameters": object{"how": "crash"}}).assertFields("code", "plugin_failed")
	board.get("~/plugins").assertFields("0.health.running", false)
	board.get("/heartbeat-runs/"+run+"/events?afterSeq=1").assertFields("*.eventType", list("plugin.call", "plugin.call", "plugin.call"), "*.payload.failed", list(false, true, true))
}
