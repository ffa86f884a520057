package client

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/plugin"
	"github.com/paperclip/paperclip/plugin/sdk"
)

// Plugins manages plugins and calls their tools.
type Plugins struct{ c *Client }

// List returns the installed plugins.
func (p Plugins) List(ctx context.Context) ([]plugin.Plugin, error) {
	return get[[]plugin.Plugin](ctx, p.c, "/plugins")
}

// Install installs a plugin. The paths in source are on the server's machine.
func (p Plugins) Install(ctx context.Context, source plugin.Source) (plugin.Plugin, error) {
	return post[plugin.Plugin](ctx, p.c, "/plugins", source)
}

// Upgrade replaces a plugin's program. A release with more capabilities is Pending until [Plugins.Approve].
func (p Plugins) Upgrade(ctx context.Context, name string, source plugin.Source) (plugin.Plugin, error) {
	return post[plugin.Plugin](ctx, p.c, formatPath("/plugins/%s/upgrade", name), source)
}

// Approve applies the pending upgrade to version.
func (p Plugins) Approve(ctx context.Context, name, version string) (plugin.Plugin, error) {
	return post[plugin.Plugin](ctx, p.c, formatPath("/plugins/%s/approve", name), object{"version": version})
}

// Remove uninstalls a plugin, with its settings and state in every company.
func (p Plugins) Remove(ctx context.Context, name string) (plugin.Plugin, error) {
	return remove[plugin.Plugin](ctx, p.c, formatPath("/plugins/%s", name))
}

// Enabled returns the status of each plugin that a company has ever enabled.
func (p Plugins) Enabled(ctx context.Context, in core.CompanyID) ([]plugin.Status, error) {
	return get[[]plugin.Status](ctx, p.c, p.c.companyPath(in, "/plugins"))
}

// Enable enables a plugin in a company. Zero settings keep those that it has.
func (p Plugins) Enable(ctx context.Context, in core.CompanyID, name string, settings plugin.Settings) (plugin.Enablement, error) {
	return post[plugin.Enablement](ctx, p.c, p.c.companyPath(in, formatPath("/plugins/%s/enable", name)), settings)
}

// Configure replaces a plugin's settings in a company.
func (p Plugins) Configure(ctx context.Context, in core.CompanyID, name string, settings plugin.Settings) (plugin.Enablement, error) {
	return doRequest[plugin.Enablement](ctx, p.c, http.MethodPut, p.c.companyPath(in, formatPath("/plugins/%s/settings", name)), settings)
}

// Disable disables a plugin in a company.
func (p Plugins) Disable(ctx context.Context, in core.CompanyID, name string) (plugin.Enablement, error) {
	return post[plugin.Enablement](ctx, p.c, p.c.companyPath(in, formatPath("/plugins/%s/disable", name)), nil)
}

// Tools returns a company's tools.
func (p Plugins) Tools(ctx context.Context, in core.CompanyID) ([]plugin.Tool, error) {
	return doRequest[[]plugin.Tool](ctx, p.c, http.MethodGet, "/plugins/tools", object{"companyId": cmp.Or(in, p.c.CompanyID)})
}

// Call calls the tool "PLUGIN:NAME". A worker that fails is a [core.ErrPlugin].
func (p Plugins) Call(ctx context.Context, in core.CompanyID, tool string, parameters json.RawMessage) (sdk.ToolResult, error) {
	out, err := post[struct {
		Result sdk.ToolResult `json:"result"`
	}](ctx, p.c, "/plugins/tools/execute", object{"tool": tool, "parameters": parameters, "runContext": object{"companyId": cmp.Or(in, p.c.CompanyID)}})
	return out.Result, err
}
