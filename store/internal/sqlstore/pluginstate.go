package sqlstore

import (
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/plugin"
)

type pluginStateTables struct {
	pluginEntries    core.Table[core.ID[plugin.Entry], plugin.Entry, plugin.EntryQuery]
	pluginStateUsage core.Table[plugin.EnablementID, plugin.StateUsage, core.Page[plugin.EnablementID]]
}

func (t *pluginStateTables) define(s *Store) {
	defineTable(s, &t.pluginEntries, "plugin_entries", "value", func(f *filter, q plugin.EntryQuery) {
		addIfSet(f, "enablement_id = ?", q.EnablementID)
	})
	defineTable(s, &t.pluginStateUsage, "plugin_tallies", "tally", nil)
}

func (t *pluginStateTables) PluginEntries() core.Table[core.ID[plugin.Entry], plugin.Entry, plugin.EntryQuery] {
	return t.pluginEntries
}

func (t *pluginStateTables) PluginTallies() core.Table[plugin.EnablementID, plugin.StateUsage, core.Page[plugin.EnablementID]] {
	return t.pluginStateUsage
}
