package plugin

import (
	"bytes"
	"cmp"
	"context"
	"path/filepath"
	"slices"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/plugin/sdk"
)

// instance is the company id of records that belong to no company.
var instance core.CompanyID

// List returns the installed plugins, to any person. Only an operator sees their sources.
func (s *Service) List(ctx context.Context) ([]Plugin, error) {
	a, err := core.ActorFrom(ctx)
	if err != nil || !a.IsPerson() && a.Kind != core.KindSystem {
		return nil, cmp.Or[error](err, core.Errorf(core.ErrForbidden, "only the board may list plugins"))
	}
	all, err := kernel.ListAll(ctx, s.store.Plugins(), func(p core.Page[ID]) core.Page[ID] { return p })
	if _, denied := s.k.Authorize(ctx, instance, kernel.AccessOwner); denied != nil {
		for i := range all {
			all[i].Release.Source, all[i].Pending = Source{}, nil
		}
	}
	slices.SortFunc(all, func(a, b Plugin) int { return cmp.Compare(a.Name, b.Name) })
	return all, err
}

// inspectSource asks a program for its manifest. It runs in the sandbox, without the host API.
func (s *Service) inspectSource(ctx context.Context, from Source) (Release, error) {
	if _, err := s.k.Authorize(ctx, instance, kernel.AccessOwner); err != nil {
		return Release{}, err
	}
	switch err := core.Validate(from); {
	case err != nil:
		return Release{}, err
	case from.Command == "" || filepath.Base(from.Command) != from.Command && !filepath.IsAbs(from.Command):
		return Release{}, core.Invalid("command", "must be a name on PATH or an absolute path")
	case slices.ContainsFunc(from.ReadPaths, func(path string) bool { return !filepath.IsAbs(path) }):
		return Release{}, core.Invalid("readPaths", "must be absolute")
	}
	m, err := s.readManifest(ctx, from, nil)
	return Release{from, m}, err
}

// writePlugin is the write path of the installed plugins. A plugin that is absent is zero. It takes
// the instance's lock, which comes before any company's, so it joins no transaction.
func (s *Service) writePlugin(ctx context.Context, name string, fn func(*kernel.Tx, Plugin) (Plugin, error)) (p Plugin, err error) {
	if s.k.InTx(ctx) {
		return p, core.Errorf(core.ErrRule, "plugins cannot be managed inside a transaction (plugin %.80q)", name)
	}
	err = s.k.Update(ctx, instance, kernel.AccessOwner, func(tx *kernel.Tx) error {
		if p, _, err = kernel.Find(tx, s.store.Plugins(), pluginID(name)); err == nil {
			p, err = fn(tx, p)
		}
		return err
	})
	if err != nil {
		return Plugin{}, err
	}
	return p, nil
}

// editInstalled is writePlugin for a plugin that must be installed.
func (s *Service) editInstalled(ctx context.Context, name string, fn func(*kernel.Tx, Plugin) (Plugin, error)) (Plugin, error) {
	return s.writePlugin(ctx, name, func(tx *kernel.Tx, p Plugin) (Plugin, error) {
		if p.Name == "" {
			return p, core.Errorf(core.ErrNotFound, "the plugin %.80q is not installed", name)
		}
		return fn(tx, p)
	})
}

// Install adds the plugin that a program implements, with the capabilities that its manifest requests. It does
// nothing until a company enables it. Only an operator may call it.
func (s *Service) Install(ctx context.Context, from Source) (Plugin, error) {
	r, err := s.inspectSource(ctx, from)
	if err != nil {
		return Plugin{}, err
	}
	return s.writePlugin(ctx, r.Manifest.ID, func(tx *kernel.Tx, p Plugin) (Plugin, error) {
		if p.Name != "" {
			return p, core.Errorf(core.ErrConflict, "the plugin %s is installed already; upgrade it", p.Name)
		}
		return s.installRelease(tx, p, r)
	})
}

// installOrUpgrade applies r without the operator's approval.
func (s *Service) installOrUpgrade(ctx context.Context, r Release) (Plugin, error) {
	return s.writePlugin(ctx, r.Manifest.ID, func(tx *kernel.Tx, p Plugin) (Plugin, error) {
		if bytes.Equal(adapter.JSON(p.Release), adapter.JSON(r)) {
			return p, nil
		}
		return s.installRelease(tx, p, r)
	})
}

// Upgrade replaces a plugin's program and manifest in every company, or in none. If the new
// manifest requests more capabilities, it is only kept as [Plugin.Pending]: see [Service.Approve].
func (s *Service) Upgrade(ctx context.Context, name string, from Source) (Plugin, error) {
	r, err := s.inspectSource(ctx, from)
	if err != nil {
		return Plugin{}, err
	}
	return s.editInstalled(ctx, name, func(tx *kernel.Tx, p Plugin) (Plugin, error) {
		more := slices.DeleteFunc(slices.Clone(r.Manifest.Capabilities), func(c sdk.Capability) bool {
			return slices.Contains(p.Release.Manifest.Capabilities, c)
		})
		switch {
		case r.Manifest.ID != name:
			return p, core.Invalid("command", "is the plugin %s, not %s", r.Manifest.ID, name)
		case len(more) == 0:
			return s.installRelease(tx, p, r)
		}
		p.Pending, p.UpdatedAt = &r, tx.Now
		s.store.Plugins().Put(tx, p)
		tx.AppendAuditEvent("plugin.upgrade_requested", p.entity(), kernel.Attrs{"version": r.Manifest.Version, "capabilities": more})
		return p, nil
	})
}

// Approve makes the pending upgrade, which must have the given version.
func (s *Service) Approve(ctx context.Context, name, version string) (Plugin, error) {
	return s.editInstalled(ctx, name, func(tx *kernel.Tx, p Plugin) (Plugin, error) {
		if p.Pending == nil || p.Pending.Manifest.Version != version {
			return p, core.Errorf(core.ErrConflict, "no upgrade of %s to version %.80q is pending", name, version)
		}
		return s.installRelease(tx, p, *p.Pending)
	})
}

// installRelease makes r the installed release.
func (s *Service) installRelease(tx *kernel.Tx, p Plugin, r Release) (Plugin, error) {
	action := "plugin.upgraded"
	if p.Name == "" {
		action, p = "plugin.installed", Plugin{Record: kernel.RecordWithID(tx, pluginID(r.Manifest.ID)), Name: r.Manifest.ID}
	}
	p.Release, p.Pending, p.UpdatedAt = r, nil, tx.Now
	s.store.Plugins().Put(tx, p)
	details := kernel.Attrs{"version": r.Manifest.Version, "capabilities": r.Manifest.Capabilities}
	tx.AppendAuditEvent(action, p.entity(), details)
	return p, s.forEachEnablement(tx, p.Name, func(tx *kernel.Tx, before Enablement) error {
		e := before
		e.Manifest, e.Source = r.Manifest, r.Source
		tx.AppendAuditEvent(action, e.entity(), details)
		_, err := s.saveEnablement(tx, before, e)
		if core.IsRefusal(err) {
			return core.Errorf(core.ErrConflict, "the company %s cannot take this version; correct its settings or disable the plugin there: %v", e.CompanyID, err)
		}
		return err
	})
}

// Remove uninstalls a plugin, with its settings and state in every company. The agents,
// routines and skills that it created remain.
func (s *Service) Remove(ctx context.Context, name string) (Plugin, error) {
	return s.editInstalled(ctx, name, func(tx *kernel.Tx, p Plugin) (Plugin, error) {
		s.store.Plugins().Delete(tx, p.ID)
		tx.AppendAuditEvent("plugin.removed", p.entity(), nil)
		return p, s.forEachEnablement(tx, name, func(tx *kernel.Tx, e Enablement) error {
			s.store.Enablements().Delete(tx, e.ID)
			tx.AppendAuditEvent("plugin.removed", e.entity(), nil)
			tx.AfterCommit(func() { s.currentPool().stopWorker(e.ID) })
			return tx.Emit(EnablementChanged{before: e, by: tx.Actor})
		})
	})
}

// forEachEnablement calls fn for each company that has a plugin, in that company's transaction.
func (s *Service) forEachEnablement(outer *kernel.Tx, name string, fn func(*kernel.Tx, Enablement) error) error {
	all, err := s.listEnablements(outer, Query{Name: name})
	for i := 0; i < len(all) && err == nil; i++ {
		err = s.k.Update(outer, all[i].CompanyID, kernel.AccessOwner, func(tx *kernel.Tx) error {
			e, exists, err := kernel.Find(tx, s.store.Enablements(), all[i].ID)
			if !exists {
				return err
			}
			return fn(tx, e)
		})
	}
	return err
}
