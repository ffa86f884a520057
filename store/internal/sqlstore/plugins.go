package sqlstore

import (
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/plugin"
)

type pluginTables struct {
	plugins     core.Table[plugin.ID, plugin.Plugin, core.Page[plugin.ID]]
	enablements core.Table[plugin.EnablementID, plugin.Enablement, plugin.Query]
}

func (t *pluginTables) define(s *Store) {
	defineTable(s, &t.plugins, "plugins", "plugin", nil)
	defineTable(s, &t.enablements, "enablements", "plugin", func(f *filter, q plugin.Query) {
		f.company = q.CompanyID
		addIfSet(f, "name = ?", q.Name)
	})
}

func (t *pluginTables) Plugins() core.Table[plugin.ID, plugin.Plugin, core.Page[plugin.ID]] {
	return t.plugins
}

func (t *pluginTables) Enablements() core.Table[plugin.EnablementID, plugin.Enablement, plugin.Query] {
	return t.enablements
}
