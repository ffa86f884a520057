package plugin

import (
	"cmp"
	"context"
	"encoding/json"

	"github.com/paperclip/paperclip/company/secret"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
)

// Status is a plugin in a company, with the health of its worker on this node.
type Status struct {
	Enablement
	Health Health `json:"health"`
}

// Enabled returns the plugins that a company has, or has had, enabled. Only the board may read them.
func (s *Service) Enabled(ctx context.Context, company core.CompanyID) ([]Status, error) {
	if err := s.k.AuthorizeQuery(ctx, company, kernel.AccessAdmin, nil); err != nil {
		return nil, err
	}
	all, err := s.listEnablements(ctx, Query{CompanyID: company})
	list := make([]Status, len(all))
	for i, e := range all {
		list[i] = Status{e, s.currentPool().health(e.ID)}
	}
	return list, err
}

// Enable turns an installed plugin on for a company. Nil settings keep those that it had.
func (s *Service) Enable(ctx context.Context, company core.CompanyID, name string, settings *Settings) (e Enablement, _ error) {
	if err := s.k.AuthorizeQuery(ctx, company, kernel.AccessAdmin, cmp.Or(settings, &Settings{})); err != nil {
		return e, err
	}
	by, _ := core.ActorFrom(ctx) // AuthorizeQuery has checked it
	_, err := s.editInstalled(core.WithActor(ctx, core.System()), name, func(outer *kernel.Tx, p Plugin) (_ Plugin, err error) {
		e, err = kernel.Write(outer.As(by), s.k, company, kernel.AccessAdmin, nil, func(tx *kernel.Tx) (Enablement, error) {
			before, exists, err := kernel.Find(tx, s.store.Enablements(), enablementID(company, name))
			if err != nil || before.Enabled && settings == nil {
				return before, err
			}
			e := before
			if !exists {
				e = Enablement{Record: kernel.RecordWithID(tx, enablementID(company, name)), Name: name, Manifest: p.Release.Manifest, Source: p.Release.Source}
			}
			e.Enabled, e.Settings = true, *cmp.Or(settings, &e.Settings)
			tx.AppendAuditEvent("plugin.enabled", e.entity(), kernel.Attrs{"version": e.Manifest.Version, "capabilities": e.Manifest.Capabilities})
			return s.saveEnablement(tx, before, e)
		})
		return p, err
	})
	if err != nil {
		return Enablement{}, err
	}
	return e, nil
}

// Configure replaces the settings of a plugin that is enabled. Its worker is restarted.
func (s *Service) Configure(ctx context.Context, company core.CompanyID, name string, settings Settings) (Enablement, error) {
	return s.updateEnablement(ctx, company, name, "plugin.configured", settings, func(e *Enablement) { e.Settings = settings })
}

// Disable turns a plugin off for a company, and ends its worker. Its settings and state stay.
func (s *Service) Disable(ctx context.Context, company core.CompanyID, name string) (Enablement, error) {
	return s.updateEnablement(ctx, company, name, "plugin.disabled", nil, func(e *Enablement) { e.Enabled = false })
}

func (s *Service) updateEnablement(ctx context.Context, company core.CompanyID, name, action string, input any, edit func(*Enablement)) (Enablement, error) {
	return kernel.Write(ctx, s.k, company, kernel.AccessAdmin, input, func(tx *kernel.Tx) (Enablement, error) {
		before, err := s.getEnabled(tx, company, name)
		if err != nil {
			return before, err
		}
		e := before
		edit(&e)
		tx.AppendAuditEvent(action, e.entity(), nil)
		return s.saveEnablement(tx, before, e)
	})
}

func (s *Service) saveEnablement(tx *kernel.Tx, before, e Enablement) (Enablement, error) {
	e.Settings.Config = core.OrNil(e.Settings.Config)
	if e.Settings.Config == nil {
		e.Settings.Config = json.RawMessage("{}")
	}
	if e.Enabled {
		if err := checkSchema("config", e.Manifest.ConfigSchema, e.Settings.Config); err != nil {
			return e, err
		}
		for name, id := range e.Settings.Secrets {
			if _, err := kernel.GetReferenced(tx, s.store.Secrets(), "secrets."+name, id); err != nil {
				return e, err
			}
		}
	}
	e.Revision, e.UpdatedAt = e.Revision+1, tx.Now
	s.store.Enablements().Put(tx, e)
	tx.AfterCommit(func() { s.currentPool().stopWorker(e.ID) })
	return e, tx.Emit(EnablementChanged{before, e, tx.Actor})
}

func (s *Service) onSecretDeleting(tx *kernel.Tx, f secret.Deleting) error {
	all, err := s.listEnablements(tx, Query{})
	for _, e := range all {
		for name, id := range e.Settings.Secrets {
			if id == f.Secret.ID && e.Enabled {
				return core.Errorf(core.ErrConflict, "the plugin %s gets the secret as %s; remove that first", e.Name, name).WithCode("secret_in_use")
			}
		}
	}
	return err
}
