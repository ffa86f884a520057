package board

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/company"
	"github.com/paperclip/paperclip/company/secret"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/plugin"
	"github.com/paperclip/paperclip/plugin/sdk"
)

func (s *server) pluginRoutes() {
	s.addPage("plugins", func(rc *requestContext) (page, error) {
		all, err := rc.listPlugins()
		return page{Template: "plugins", Title: "Plugins", Section: "plugins", Data: pageOf(rc, "from", all)}, err
	})
	s.addPage("plugins/{name}", showPlugin)
	s.addAction("plugins/{name}", configurePlugin)
	s.addAction("plugins/{name}/disable", func(rc *requestContext) (actionResult, error) {
		return resultOf(rc.Plugins.Disable(rc, rc.company.ID, rc.r.PathValue("name")))
	})
}

// pluginRow is an installed plugin. Its Status is zero if the company never had it, and for a viewer.
type pluginRow struct {
	sdk.Manifest
	Status plugin.Status
}

// Title is the plugin's display name, or else its id.
func (p pluginRow) Title() string { return cmp.Or(p.DisplayName, p.ID) }

func (rc *requestContext) listPlugins() (rows []pluginRow, err error) {
	var had []plugin.Status
	if rc.role != company.Viewer {
		if had, err = rc.Plugins.Enabled(rc, rc.company.ID); err != nil {
			return nil, err
		}
	}
	installed, err := rc.Plugins.List(rc)
	for _, p := range installed {
		row := pluginRow{Manifest: p.Release.Manifest}
		if i := slices.IndexFunc(had, func(s plugin.Status) bool { return s.Name == p.Name }); i >= 0 {
			row.Status = had[i]
		}
		rows = append(rows, row)
	}
	return rows, err
}

// pathPlugin returns the plugin with the path's {name}.
func (rc *requestContext) pathPlugin() (pluginRow, error) {
	all, err := rc.listPlugins()
	i := slices.IndexFunc(all, func(p pluginRow) bool { return p.ID == rc.r.PathValue("name") })
	if i < 0 {
		return pluginRow{}, cmp.Or(err, errNoPage())
	}
	return all[i], err
}

// Config are the fields of its configuration: one of JSON if it has some that its schema does not list.
func (p pluginRow) Config() []setting {
	const prefix = "config."
	stored := p.Status.Settings.Config
	all := settingsOf(p.ConfigSchema, prefix, objectOf(stored))
	if all == nil && (p.ConfigSchema != nil || len(objectOf(stored)) > 0) {
		return []setting{property{Title: "Settings"}.toSetting(prefix, "", stored)}
	}
	return all
}

type pluginPage struct {
	pluginRow
	Has plugin.Extensions
	// Secrets are the company's, and Runtimes those that the plugin's agents may get.
	Secrets, Runtimes []option
	Address           func(path string) string
}

// Job returns the status of a job, or the zero value.
func (p pluginPage) Job(name string) plugin.Job {
	if i := slices.IndexFunc(p.Has.Jobs, func(j plugin.Job) bool { return j.Name == name }); i >= 0 {
		return p.Has.Jobs[i]
	}
	return plugin.Job{}
}

func showPlugin(rc *requestContext) (_ page, err error) {
	data := pluginPage{Address: rc.apiAddress}
	if data.pluginRow, err = rc.pathPlugin(); err == nil && data.Status.Enabled {
		data.Has, err = rc.Plugins.Extensions(rc, rc.company.ID, data.ID)
	}
	if err == nil && rc.role != company.Viewer && slices.Contains(data.Capabilities, sdk.ReadSecrets) {
		var secrets []secret.Secret
		secrets, err = rc.Secrets.List(rc, secret.Query{CompanyID: rc.company.ID})
		data.Secrets = recordOptions(secrets, "None", func(s secret.Secret) string { return s.Name })
	}
	if err == nil && len(data.Agents) > 0 {
		var infos []adapter.Info
		infos, err = rc.Agents.Adapters(rc)
		for _, info := range infos {
			data.Runtimes = append(data.Runtimes, adapterOption(info))
		}
	}
	return page{Template: "plugin", Title: data.Title(), Section: "plugins", Data: data}, err
}

// configurePlugin applies the person's edits to a plugin's settings, and enables it if they ask.
func configurePlugin(rc *requestContext) (actionResult, error) {
	p, err := rc.pathPlugin()
	if err != nil {
		return actionResult{}, err
	}
	set := p.Status.Settings
	edits, err := runtimeForm{Common: p.Config()}.edits(rc, "")
	if err != nil {
		return actionResult{}, err
	}
	for _, s := range p.Config() {
		if s.Chief && s.notation == asSwitch && s.shown == nil { // it is required, and a box that is left alone is no edit
			edits[s.key] = adapter.JSON(rc.formText(s.Field.Name) != "")
		}
	}
	if core.OrNil(set.Config) == nil {
		set.Config = json.RawMessage("{}")
	}
	if set.Config, err = adapter.Merge(set.Config, adapter.JSON(edits), false); err != nil {
		return actionResult{}, err
	}
	if set.Secrets, err = rc.pluginSecrets(set.Secrets); err != nil {
		return actionResult{}, err
	}
	if rc.isEdited("adapterType") {
		set.AdapterType = rc.formText("adapterType")
	}
	if rc.formText("enable") != "" {
		return resultOf(rc.Plugins.Enable(rc, rc.company.ID, p.ID, &set))
	}
	return savedResultOf(rc.Plugins.Configure(rc, rc.company.ID, p.ID, set))
}

// pluginSecrets returns the secrets that a plugin has, as the form changes them.
func (rc *requestContext) pluginSecrets(had map[string]core.SecretID) (map[string]core.SecretID, error) {
	fields, all := map[string]string{}, map[string]core.SecretID{}
	maps.Copy(all, had)
	for name := range had {
		if rc.isEdited("secrets." + name) {
			fields[name] = "secrets." + name
		}
	}
	if name := strings.TrimSpace(rc.formText("secretName")); (name == "") != (rc.formText("secretId") == "") {
		return nil, core.Errorf(core.ErrInvalid, "choose both a secret and the name that the plugin knows it by")
	} else if name != "" {
		fields[name] = "secretId"
	}
	for name, from := range fields {
		id, err := formValue[core.SecretID](rc, from)
		if err != nil {
			return nil, err
		}
		all[name] = id
		if id.IsZero() {
			delete(all, name)
		}
	}
	return all, nil
}
