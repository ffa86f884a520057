package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/paperclip/paperclip/api/client"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/plugin"
	"github.com/paperclip/paperclip/plugin/sdk"
)

func pluginNames(s *session) (names []string) {
	for _, p := range s.send(s.client().Plugins.List).v {
		names = append(names, p.Name)
	}
	return names
}

// listAll prints a list that has no pages.
func listAll[T any](s *session, list record[[]T], head string, row func(T) []any) {
	rows := make([][]any, len(list.v))
	for i, v := range list.v {
		rows[i] = row(v)
	}
	if !s.printJSON(list) {
		s.printTable(head, rows)
	}
}

func (s *session) pluginCommands() *cobra.Command {
	list := s.newCommand("list", "List the installed plugins", func([]string) {
		listAll(s, s.send(s.client().Plugins.List), "Name,Version,Upgrade waiting,Description", func(p plugin.Plugin) []any {
			row := []any{p.Name, p.Release.Manifest.Version, "", p.Release.Manifest.Description}
			if p.Pending != nil {
				row[2] = p.Pending.Manifest.Version
			}
			return row
		})
	})
	list.Aliases = []string{"ls"}
	var read []string
	install := s.newCommand("install COMMAND [ARG...]", "Install the plugin that a program is; put -- before a command with flags", func(args []string) {
		source := s.resolvePluginSource(args, read)
		s.showRelease(s.call(s.client().Plugins.Install, source))
	})
	upgrade := s.newCommand("upgrade PLUGIN COMMAND [ARG...]", "Replace a plugin's program and manifest", func(args []string) {
		source := s.resolvePluginSource(args[1:], read)
		s.showRelease(s.call2(s.client().Plugins.Upgrade, args[0], source))
	})
	for _, cmd := range []*cobra.Command{install, upgrade} {
		cmd.Flags().StringArrayVar(&read, "read", nil, "another `path` that it may read, such as its libraries")
	}
	approve := s.newCommand("approve PLUGIN VERSION", "Make an upgrade that wants more capabilities", func(args []string) {
		s.showRelease(s.call2(s.client().Plugins.Approve, args[0], args[1]))
	})
	remove := requireConfirmation(s.newCommand("remove PLUGIN", "Uninstall a plugin, with its settings and state in every company", func(args []string) {
		s.printJSON(s.call(s.client().Plugins.Remove, args[0]))
		s.printResult("Removed %s.", formatCell(args[0]))
	}))
	disable := s.newCommand("disable PLUGIN", "Turn a plugin off for the company", func(args []string) {
		s.printJSON(s.call2(s.client().Plugins.Disable, s.companyID(), args[0]))
		s.printResult("Disabled %s.", formatCell(args[0]))
	})
	tools := s.newCommand("tools", "List the company's tools", func([]string) {
		listAll(s, s.call(s.client().Plugins.Tools, s.companyID()), "Tool,Description", func(t plugin.Tool) []any { return []any{t.Name, t.Description} })
	})
	return newGroup("plugin", "Extend the server with plugins", list, install, upgrade, approve, remove,
		s.settingsCommand("enable", "Turn a plugin on for the company", client.Plugins.Enable),
		s.settingsCommand("configure", "Change a plugin's settings in the company", client.Plugins.Configure),
		disable, s.newCommand("status [PLUGIN]", "Show the company's plugins, or one with its log", s.pluginStatus),
		tools, s.newCommand("call TOOL [JSON]", "Call the tool PLUGIN:NAME; - reads its parameters from standard input", s.callTool))
}

// resolvePluginSource makes the paths in a command absolute, and grants the files that its arguments name.
func (s *session) resolvePluginSource(command, read []string) (from plugin.Source) {
	absolute := func(path string) string {
		path, err := filepath.Abs(path)
		s.recordError(err)
		return path
	}
	from.Command = command[0]
	if filepath.Base(from.Command) != from.Command {
		from.Command = absolute(from.Command)
	}
	for _, arg := range command[1:] {
		if info, err := os.Stat(arg); err == nil && info.Mode().IsRegular() {
			arg = absolute(arg)
			from.ReadPaths = append(from.ReadPaths, arg)
		}
		from.Args = append(from.Args, arg)
	}
	for _, path := range read {
		from.ReadPaths = append(from.ReadPaths, absolute(path))
	}
	return from
}

func (s *session) showRelease(r record[plugin.Plugin]) {
	s.printJSON(r)
	m := r.v.Release.Manifest
	s.printResult("%s %s is installed, with the capabilities %s.", m.ID, m.Version, m.Capabilities)
	if r.v.Pending != nil {
		next := r.v.Pending.Manifest
		more := slices.DeleteFunc(next.Capabilities, func(c sdk.Capability) bool { return slices.Contains(m.Capabilities, c) })
		s.printNote(`Nothing has changed yet: %s also wants %s. To allow that, run "paperclip plugin approve %s %[1]s".`, next.Version, more, m.ID)
	}
}

func (s *session) getPluginStatuses() record[[]plugin.Status] {
	return s.call(s.client().Plugins.Enabled, s.companyID())
}

// settingsMethod is a method expression such as client.Plugins.Enable.
type settingsMethod func(client.Plugins, context.Context, core.CompanyID, string, plugin.Settings) (plugin.Enablement, error)

// settingsCommand returns a command that sends the company's settings with its flags' changes.
func (s *session) settingsCommand(verb, short string, method settingsMethod) *cobra.Command {
	var config, adapterType string
	var grants map[string]string
	cmd := s.newCommand(verb+" PLUGIN", short, func(args []string) {
		settings := plugin.Settings{Secrets: map[string]core.SecretID{}}
		for _, e := range s.getPluginStatuses().v {
			if e.Name == args[0] {
				settings.Config, settings.AdapterType = e.Settings.Config, e.Settings.AdapterType
				maps.Copy(settings.Secrets, e.Settings.Secrets)
			}
		}
		if config != "" {
			settings.Config = s.readJSON("--config", config)
		}
		if adapterType != "" {
			settings.AdapterType = adapterType
		}
		for name, secret := range grants {
			delete(settings.Secrets, name)
			if secret != "" {
				settings.Secrets[name] = secretKind().findID(s, secret)
			}
		}
		e := s.send(func(ctx context.Context) (plugin.Enablement, error) {
			return method(s.client().Plugins, ctx, s.companyID(), args[0], settings)
		})
		s.printJSON(e)
		s.printResult("%s is enabled, with the capabilities %s.", e.v.Name, e.v.Manifest.Capabilities)
	})
	addStringFlag(s, cmd, &config, "config", "its whole configuration, as `JSON`; - reads standard input", nil)
	addStringFlag(s, cmd, &adapterType, "adapter", "`runtime` of the agents that it brings along", nil)
	cmd.Flags().StringToStringVar(&grants, "secret", nil, "let it read a secret, as `NAME=SECRET`; NAME= takes that back")
	return cmd
}

// readJSON returns the JSON that was typed, or for "-" piped in.
func (s *session) readJSON(what, typed string) (raw json.RawMessage) {
	if err := json.Unmarshal([]byte(s.readText(typed)), &raw); err != nil {
		s.recordError(usageError("%s is not JSON: %v", what, err))
	}
	return raw
}

func (s *session) pluginStatus(args []string) {
	const head = "Name,Version,State,Failures,Error"
	row := func(p plugin.Status) []any {
		state := "idle"
		switch {
		case !p.Enabled:
			state = "disabled"
		case p.Health.Running:
			state = "running"
		case p.Health.Error != "":
			state = "failed"
		}
		return []any{p.Name, p.Manifest.Version, state, p.Health.Failures, p.Health.Error}
	}
	statuses := s.getPluginStatuses()
	if args[0] == "" {
		listAll(s, statuses, head, row)
		return
	}
	var rawStatuses []json.RawMessage
	if s.err == nil {
		s.recordError(json.Unmarshal(statuses.raw, &rawStatuses))
	}
	for i, raw := range rawStatuses {
		if status := statuses.v[i]; status.Name == args[0] {
			view[plugin.Status]{header: head, row: func(_ *session, p plugin.Status) []any { return row(p) }}.show(s, record[plugin.Status]{status, raw})
			s.printQuoted("Configuration", string(status.Settings.Config))
			s.printQuoted("Log", status.Health.Log)
			return
		}
	}
	s.recordError(core.Errorf(core.ErrNotFound, `this company has never enabled %q; see "paperclip plugin list"`, args[0]))
}

func (s *session) callTool(args []string) {
	companyID := s.companyID()
	var parameters json.RawMessage
	if args[1] != "" {
		parameters = s.readJSON("the second argument", args[1])
	}
	r := s.call3(s.client().Plugins.Call, companyID, args[0], parameters)
	s.printJSON(r)
	if out := strings.TrimSpace(r.v.Content + "\n" + string(r.v.Data)); out != "" {
		s.printResult("%s", stripControls(out))
	}
	if r.v.Error != "" {
		s.recordError(fmt.Errorf("%w: %s", errUnfinished, r.v.Error))
	}
}
