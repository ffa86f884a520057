package sqlstore

import (
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/plugin"
)

type pluginFeatureTables struct {
	pluginJobs       core.Table[plugin.ManifestEntryID, plugin.Job, plugin.ManifestEntryQuery]
	pluginWebhooks   core.Table[plugin.ManifestEntryID, plugin.Webhook, plugin.ManifestEntryQuery]
	pluginCompanions core.Table[plugin.ManifestEntryID, plugin.Companion, plugin.ManifestEntryQuery]
}

func (t *pluginFeatureTables) define(s *Store) {
	parts := func(f *filter, q plugin.ManifestEntryQuery) {
		f.company = q.CompanyID
		addIfSet(f, "plugin = ?", q.Plugin)
		addIfSet(f, "public_id = ?", q.PublicID)
	}
	defineTable(s, &t.pluginJobs, "plugin_jobs", "job", parts)
	defineTable(s, &t.pluginWebhooks, "plugin_webhooks", "webhook", parts)
	defineTable(s, &t.pluginCompanions, "plugin_companions", "companion", parts)
}

func (t *pluginFeatureTables) PluginJobs() core.Table[plugin.ManifestEntryID, plugin.Job, plugin.ManifestEntryQuery] {
	return t.pluginJobs
}

func (t *pluginFeatureTables) PluginWebhooks() core.Table[plugin.ManifestEntryID, plugin.Webhook, plugin.ManifestEntryQuery] {
	return t.pluginWebhooks
}

func (t *pluginFeatureTables) PluginCompanions() core.Table[plugin.ManifestEntryID, plugin.Companion, plugin.ManifestEntryQuery] {
	return t.pluginCompanions
}
