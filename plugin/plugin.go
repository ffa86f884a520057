// Package plugin hosts plugins: programs that add tools, jobs, webhooks, event handlers and
// adapters to an engine. Package plugin/sdk is for writing them.
//
// The operator installs a plugin, and each company's board enables it. It then gets a worker
// for that company alone, started when it is needed, on any node.
package plugin

import (
	"context"
	"encoding/json"
	"io"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat/routine"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/plugin/sdk"
)

// InProcess is a plugin that runs in the host's process, unconfined. A *sdk.Plugin is one.
type InProcess interface {
	// Serve runs one worker. It speaks the protocol until in ends.
	Serve(ctx context.Context, in io.Reader, out io.Writer) error
}

// Store is what this package needs of a store.
type Store interface {
	routine.Store
	Plugins() core.Table[ID, Plugin, core.Page[ID]]
	Enablements() core.Table[EnablementID, Enablement, Query]
	PluginEntries() core.Table[core.ID[Entry], Entry, EntryQuery]
	PluginTallies() core.Table[EnablementID, StateUsage, core.Page[EnablementID]]
	PluginJobs() core.Table[ManifestEntryID, Job, ManifestEntryQuery]
	PluginWebhooks() core.Table[ManifestEntryID, Webhook, ManifestEntryQuery]
	PluginCompanions() core.Table[ManifestEntryID, Companion, ManifestEntryQuery]
}

// ID names a [Plugin] in a store. Everything else uses its name.
type ID = core.ID[pluginKind]

// EnablementID names an [Enablement].
type EnablementID = core.ID[enablementKind]

type (
	pluginKind     struct{}
	enablementKind struct{}
)

// Source is how a worker is started. The zero Source is the host's own [InProcess] plugin.
type Source struct {
	// Command is a name on PATH or an absolute path, on every node. No shell reads it.
	Command string   `json:"command" validate:"max=4096,text"`
	Args    []string `json:"args" validate:"max=100,dive,max=4096,text"`
	// ReadPaths are what the sandbox lets it read beyond the command, such as its script.
	ReadPaths []string `json:"readPaths" validate:"max=100,dive,max=4096,text"`
}

// Release is one version of a plugin.
type Release struct {
	Source   Source       `json:"source"`
	Manifest sdk.Manifest `json:"manifest"`
}

// Plugin is an installed plugin. It belongs to no company.
type Plugin struct {
	core.Record[ID]
	// Name is its manifest's id.
	Name    string  `json:"name"`
	Release Release `json:"release"`
	// Pending is an upgrade that requests more capabilities, and waits for the operator.
	Pending *Release `json:"pendingUpgrade"`
}

func pluginID(name string) ID { return core.DeriveID[ID](ID{}, "plugin", name) }

func (p Plugin) entity() kernel.Entity { return kernel.Entity{Type: "plugin", ID: p.Name} }

// Settings are a company's own for a plugin.
type Settings struct {
	// Config is checked against the manifest's schema. The company can read it, so it holds no secret.
	Config json.RawMessage `json:"config" validate:"object"`
	// Secrets are those that the plugin may read, by the names that it knows them by.
	Secrets map[string]core.SecretID `json:"secrets" validate:"max=50,dive,keys,filled,name,endkeys,required"`
	// AdapterType is for the agents that the plugin creates without an adapter.
	AdapterType string `json:"adapterType" validate:"name"`
}

// Enablement is a plugin in one company. It persists while disabled.
type Enablement struct {
	core.Record[EnablementID]
	Name     string   `json:"name"`
	Enabled  bool     `json:"enabled"`
	Settings Settings `json:"settings"`
	// Manifest and Source are those of the installed release.
	Manifest sdk.Manifest `json:"manifest"`
	Source   Source       `json:"-"`
	// Revision counts its changes. A worker lasts for one.
	Revision int `json:"revision"`
}

func enablementID(company core.CompanyID, name string) EnablementID {
	return core.DeriveID[EnablementID](company, "plugin", name)
}

func (e Enablement) entity() kernel.Entity { return kernel.Entity{Type: "plugin", ID: e.Name} }

// Query selects enablements. A zero field selects all.
type Query struct {
	core.Page[EnablementID]
	CompanyID core.CompanyID
	Name      string
}

// EnablementChanged is emitted when a company's enablement was created (before is zero), edited,
// upgraded or removed (after is zero).
type EnablementChanged struct {
	before, after Enablement
	by            core.Actor
}
