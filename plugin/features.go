package plugin

import (
	"context"
	"sync"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
)

type features struct {
	// attempts holds an *attempt for each attemptKey that is live on this node.
	attempts sync.Map
}

func (s *Service) registerFeatures() {
	s.deps.Adapters.Extend(s.newAdapter)
	s.deps.Dispatcher.Handle(subscriberKind, s.sendEvent)
	kernel.RegisterTaskHandler(s.k, jobTaskKind, s.onJobDue)
}

// ManifestEntryID names a [ManifestEntry] in a store.
type ManifestEntryID = core.ID[partKind]

type partKind struct{}

// ManifestEntry is a company's record of one entry of a manifest.
type ManifestEntry struct {
	core.Record[ManifestEntryID]
	Plugin string `json:"plugin"`
	// Name is the entry's name or key.
	Name string `json:"name"`
}

func newManifestEntry(tx *kernel.Tx, plugin, kind, name string) ManifestEntry {
	return ManifestEntry{kernel.RecordWithID(tx, core.DeriveID[ManifestEntryID](enablementID(tx.Company, plugin), kind, name)), plugin, name}
}

// ManifestEntryQuery selects manifest entries. A zero field selects all.
type ManifestEntryQuery struct {
	core.Page[ManifestEntryID]
	CompanyID core.CompanyID
	Plugin    string
	// PublicID is for webhooks only.
	PublicID string
}

func listManifestEntries[T core.Row](ctx context.Context, t core.Table[ManifestEntryID, T, ManifestEntryQuery], e Enablement) ([]T, error) {
	return kernel.ListAll(ctx, t, func(p core.Page[ManifestEntryID]) ManifestEntryQuery {
		return ManifestEntryQuery{Page: p, CompanyID: e.CompanyID, Plugin: e.Name}
	})
}

// Extensions are what a plugin has added to a company.
type Extensions struct {
	Jobs       []Job       `json:"jobs"`
	Webhooks   []Webhook   `json:"webhooks"`
	Companions []Companion `json:"companions"`
}

// Extensions returns those of a plugin that is enabled. Only the board may read them.
func (s *Service) Extensions(ctx context.Context, company core.CompanyID, name string) (x Extensions, _ error) {
	if err := s.k.AuthorizeQuery(ctx, company, kernel.AccessAdmin, nil); err != nil {
		return x, err
	}
	e, err := s.getEnabled(ctx, company, name)
	if err == nil {
		x.Jobs, err = listManifestEntries(ctx, s.store.PluginJobs(), e)
	}
	if err == nil {
		x.Webhooks, err = listManifestEntries(ctx, s.store.PluginWebhooks(), e)
	}
	if err == nil {
		x.Companions, err = listManifestEntries(ctx, s.store.PluginCompanions(), e)
	}
	return x, err
}

// subject returns the latest state of the enablement that has changed.
func (f EnablementChanged) subject() Enablement {
	if f.after.Name == "" {
		return f.before
	}
	return f.after
}

// findFirst returns the first item that matches.
func findFirst[T any](list []T, match func(T) bool) (none T, ok bool) {
	for _, item := range list {
		if match(item) {
			return item, true
		}
	}
	return none, false
}
