package client_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/testutil/shplugin"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/plugin"
)

func TestPluginTools(t *testing.T) {
	c, ctx := newFixture(t)
	must(c.kit.Plugins.Install(c.kit.Ctx, shplugin.New(t, shplugin.Manifest("p", "1", ""), `case $line in *crash*) exit 1;; esac; say fine`)))
	must(c.kit.Plugins.Enable(c.kit.Ctx, c.CompanyID, "p", nil))
	assertEqual(t, must(c.Plugins.Tools(ctx, core.CompanyID{}))[0].Name, "p:do")
	assertEqual(t, must(c.Plugins.Call(ctx, core.CompanyID{}, "p:do", nil)).Content, "fine")
	testenv.AssertErrorIs(c.Plugins.Call(ctx, c.CompanyID, "p:do", json.RawMessage(`{"how":"crash"}`)))(t, core.ErrPlugin)
}

func TestPluginIsInstalledConfiguredUpgradedAndRemoved(t *testing.T) {
	c, ctx := newFixture(t)
	must(c.Plugins.Install(ctx, shplugin.New(t, shplugin.Manifest("p", "1", ""), "say fine")))
	assertEqual(t, must(c.Plugins.List(ctx))[0].Name, "p")
	assertEqual(t, must(c.Plugins.Enable(ctx, c.CompanyID, "p", plugin.Settings{})).Enabled, true)
	must(c.Plugins.Configure(ctx, c.CompanyID, "p", plugin.Settings{Config: json.RawMessage(`{"a":1}`)}))
	assertEqual(t, string(must(c.Plugins.Enabled(ctx, c.CompanyID))[0].Settings.Config), `{"a":1}`)

	manifest := strings.Replace(shplugin.Manifest("p", "2", ""), `"capabilities":[`, `"capabilities":["issues.read",`, 1)
	assertEqual(t, must(c.Plugins.Upgrade(ctx, "p", shplugin.New(t, manifest, "say fine"))).Pending.Manifest.Version, "2")
	assertEqual(t, must(c.Plugins.Approve(ctx, "p", "2")).Release.Manifest.Version, "2")
	assertEqual(t, must(c.Plugins.Disable(ctx, c.CompanyID, "p")).Enabled, false)
	must(c.Plugins.Remove(ctx, "p"))
	assertEqual(t, len(must(c.Plugins.List(ctx))), 0)
}
