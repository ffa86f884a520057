package board_test

import (
	"context"
	"net/http"
	"testing"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/company/secret"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/papercliptest"
	"github.com/paperclip/paperclip/plugin"
	"github.com/paperclip/paperclip/plugin/sdk"
)

func TestEnablingAndConfiguringAPlugin(t *testing.T) {
	p := sdk.New(sdk.Manifest{ID: "alerts", Version: "1.0.0", DisplayName: markup, Description: markup, Capabilities: []sdk.Capability{sdk.ReadSecrets, sdk.RegisterAdapters}})
	sdk.AddConfig[struct {
		Channel string `json:"channel"`
		Loud    bool   `json:"loud"`
		Most    int    `json:"most,omitempty"`
	}](p)
	sdk.AddTool(p, "history", markup, func(context.Context, *sdk.Host, struct{}) (string, error) { return "", nil })
	p.AddJob(sdk.JobSpec{Name: "sweep", Cron: "0 3 * * *"}, func(context.Context, *sdk.Host, sdk.Firing) error { return nil })
	p.AddWebhook(sdk.WebhookSpec{Name: "alert"}, func(context.Context, *sdk.Host, sdk.Delivery) (sdk.Reply, error) { return sdk.Reply{}, nil })
	p.AddAdapter(sdk.AdapterSpec{Name: "pager"}, func(context.Context, *sdk.Host, *sdk.Attempt) (sdk.Outcome, error) { return sdk.Outcome{}, nil })
	kit := papercliptest.New(t, &paperclip.Config{Plugins: []plugin.InProcess{p}, MasterKey: make([]byte, paperclip.MasterKeySize)})
	token := testenv.Must(kit.Secrets.Create(kit.Ctx, secret.Draft{CompanyID: kit.Company.ID, Name: "TOKEN", Value: "a-value"}))(t)
	status := func() plugin.Status { return testenv.Must(kit.Plugins.Enabled(kit.Ctx, kit.Company.ID))(t)[0] }
	b := openSignedIn(t, kit)
	testenv.AssertContains(t, b.get("plugins"), markup, "Off")
	testenv.AssertContains(t, b.get("plugins/alerts"), "Channel", "history", "sweep")
	testenv.AssertContains(t, b.expectStatus(http.StatusBadRequest, http.MethodPost, "plugins/alerts", "enable", "true"), "channel")
	b.post("plugins/alerts", "enable", "true", "config.channel", markup, "secretName", "token", "secretId", token.ID.String())
	testenv.Equal(t, "its secret", status().Settings.Secrets["token"], token.ID)
	page := b.get("plugins/alerts")
	testenv.AssertContains(t, page, "Enabled", "Next in")
	testenv.AssertContains(t, copyableValues(page)[0], "/api/plugin-webhooks/")
	b.post("plugins/alerts", "config.most", "3", "secrets.token", "")
	testenv.AssertContains(t, string(status().Settings.Config), "onerror", `"most":3`, `"loud":false`)
	testenv.Equal(t, "its secrets", len(status().Settings.Secrets), 0)
	testenv.AssertContains(t, b.get("agents/new").HTML, `value="alerts:pager"`)
	b.post("agents", "name", "On call", "adapterType", "alerts:pager")
	testenv.Equal(t, "the hire's runtime", agentNamed(t, kit, "On call").AdapterType, "alerts:pager")

	viewer := b.as("viewer", company.Viewer)
	testenv.AssertJSONOmits(t, "a viewer's page", viewer.get("plugins/alerts").HTML, "plugin-webhooks", "Channel")
	viewer.expectStatus(http.StatusForbidden, http.MethodPost, "plugins/alerts/disable")
	b.post("plugins/alerts/disable")
	testenv.AssertJSONOmits(t, "the runtimes", b.get("agents/new").HTML, "alerts:pager")
	testenv.Equal(t, "enabled", status().Enabled, false)
	b.expectStatus(http.StatusNotFound, http.MethodGet, "plugins/none")
}
