// Package secret keeps a company's credentials. A value goes in once and comes out only
// in the environment of a run whose agent or project refers to it.
package secret

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
	"github.com/paperclip/paperclip/internal/keyring"
)

// Secret describes a secret. It never holds the value.
type Secret struct {
	core.Record[core.SecretID]
	// Name is unique in the company.
	Name          string    `json:"name"`
	Description   string    `json:"description"`
	Provider      string    `json:"provider"`
	LatestVersion int       `json:"latestVersion"`
	LastRotatedAt time.Time `json:"lastRotatedAt"`
}

func (s Secret) entity() kernel.Entity { return kernel.Entity{Type: "secret", ID: s.ID.String()} }

func (s Secret) ref() Ref { return Ref{s.CompanyID, s.ID} }

// Version is one value of a secret, as its provider sealed it.
type Version struct {
	core.Record[core.ID[Version]]
	SecretID core.SecretID
	Number   int
	Sealed   string
}

// Draft is a new secret.
type Draft struct {
	CompanyID   core.CompanyID `json:"-"`
	Name        string         `json:"name" validate:"filled,name"`
	Description string         `json:"description" validate:"max=2000,text"`
	// Value is text of at most 64 KiB.
	Value string `json:"value" validate:"filled,text"`
	// Provider defaults to Local.
	Provider string `json:"provider" validate:"name"`
}

// Patch edits a secret's name or description. Nil fields stay as they are.
type Patch struct {
	Name        *string `json:"name,omitzero" validate:"omitnil,filled,name"`
	Description *string `json:"description,omitzero" validate:"omitnil,max=2000,text"`
}

// Query selects the secrets of a company, by name.
type Query struct {
	core.Page[core.SecretID]
	CompanyID core.CompanyID `json:"-"`
	Name      string         `json:"name" validate:"name"`
}

// VersionQuery selects the versions of a secret.
type VersionQuery struct {
	core.Page[core.ID[Version]]
	SecretID core.SecretID
}

// Store is what this package needs of a store.
type Store interface {
	Secrets() core.Table[core.SecretID, Secret, Query]
	SecretVersions() core.Table[core.ID[Version], Version, VersionQuery]
	Keyrings() core.Table[KeyringID, Keyring, core.Page[KeyringID]]
	// Vacuum erases what the store's local files still hold of replaced and deleted rows. It is
	// called outside any transaction, once values have been encrypted in place, and may be slow.
	Vacuum(ctx context.Context) error
}

// Deleting is emitted when a secret is about to be deleted. Listeners reject that while it is in use.
type Deleting struct{ Secret Secret }

// Service manages secrets. Only the board may call it, and no viewer.
type Service struct {
	k         *kernel.Kernel
	store     Store
	providers map[string]Provider
}

// NewService returns the Service of an engine, with the built-in provider and the host's.
func NewService(k *kernel.Kernel, store Store, ring *keyring.Ring, hostProviders map[string]Provider) *Service {
	s := &Service{k, store, map[string]Provider{Local: localProvider{ring}}}
	for name, p := range hostProviders {
		s.providers[name] = guardedProvider{k, name, p}
	}
	return s
}

func (s *Service) getProvider(name string) (Provider, error) {
	p, ok := s.providers[name]
	if !ok {
		return nil, core.Errorf(core.ErrRule, "provider %q is not available; this engine has: %s",
			name, strings.Join(slices.Sorted(maps.Keys(s.providers)), ", "))
	}
	return p, nil
}

// sealValue has a value sealed, outside any transaction since a vault may be slow.
func (s *Service) sealValue(ctx context.Context, sec Secret, d Draft) (string, error) {
	if err := s.k.AuthorizeQuery(ctx, sec.CompanyID, kernel.AccessAdmin, d); err != nil {
		return "", err
	}
	if len(d.Value) > adapter.MaxEnvValue {
		return "", core.Invalid("value", "must be at most %d KiB", adapter.MaxEnvValue>>10)
	}
	p, err := s.getProvider(sec.Provider)
	if err != nil {
		return "", err
	}
	sealed, err := p.Seal(ctx, sec.ref(), d.Value)
	if errors.Is(err, core.ErrUnavailable) && sec.Provider == Local {
		return "", err
	}
	if err != nil {
		return "", core.Errorf(core.ErrRule, "%s cannot keep the secret: %v", sec.Provider, err)
	}
	return sealed, nil
}

func versionID(id core.SecretID, number int) core.ID[Version] {
	return core.DeriveID[core.ID[Version]](id, strconv.Itoa(number))
}

func (s *Service) addVersion(tx *kernel.Tx, sec Secret, sealed, action string) Secret {
	sec.LatestVersion, sec.UpdatedAt = sec.LatestVersion+1, tx.Now
	s.store.Secrets().Put(tx, sec)
	s.store.SecretVersions().Put(tx, Version{kernel.RecordWithID(tx, versionID(sec.ID, sec.LatestVersion)), sec.ID, sec.LatestVersion, sealed})
	tx.AppendAuditEvent(action, sec.entity(), kernel.Attrs{"name": sec.Name, "version": sec.LatestVersion})
	return sec
}

// Create adds a secret at version 1.
func (s *Service) Create(ctx context.Context, d Draft) (Secret, error) {
	sec := Secret{Name: strings.TrimSpace(d.Name), Description: d.Description, Provider: cmp.Or(d.Provider, Local)}
	sec.ID, sec.CompanyID = core.NewID[core.SecretID](), d.CompanyID
	sealed, err := s.sealValue(ctx, sec, d)
	if err != nil {
		return Secret{}, err
	}
	created, err := kernel.Write(ctx, s.k, d.CompanyID, kernel.AccessAdmin, nil, func(tx *kernel.Tx) (Secret, error) {
		if err := s.checkName(tx, sec); err != nil {
			return sec, err
		}
		sec.Record = kernel.RecordWithID(tx, sec.ID)
		return s.addVersion(tx, sec, sealed, "secret.created"), nil
	})
	if core.IsRefusal(err) {
		s.destroy(ctx, sec)
	}
	return created, err
}

func (s *Service) checkName(tx *kernel.Tx, sec Secret) error {
	same, err := s.store.Secrets().List(tx, Query{Name: sec.Name})
	if len(same) > 0 && same[0].ID != sec.ID {
		return core.Errorf(core.ErrConflict, "name: the secret %q exists already", sec.Name)
	}
	return err
}

// Rotate adds a version. Runs that start from now on get it, unless their reference
// names an older one.
func (s *Service) Rotate(ctx context.Context, id core.SecretID, value string) (Secret, error) {
	sec, err := s.Get(ctx, id)
	if err != nil {
		return Secret{}, err
	}
	sealed, err := s.sealValue(ctx, sec, Draft{Name: sec.Name, Value: value})
	if err != nil {
		return Secret{}, err
	}
	return kernel.Edit(ctx, s.k, s.store.Secrets(), id, kernel.AccessAdmin, nil, func(tx *kernel.Tx, sec Secret) (Secret, error) {
		sec.LastRotatedAt = tx.Now
		return s.addVersion(tx, sec, sealed, "secret.rotated"), nil
	})
}

// Get returns a secret, without its value.
func (s *Service) Get(ctx context.Context, id core.SecretID) (Secret, error) {
	return kernel.GetAuthorized(ctx, s.k, s.store.Secrets(), id, kernel.AccessAdmin)
}

// List returns a company's secrets, without their values.
func (s *Service) List(ctx context.Context, q Query) ([]Secret, error) {
	return kernel.ListAuthorized(ctx, s.k, s.store.Secrets(), q.CompanyID, kernel.AccessAdmin, q)
}

// Update edits a secret's name or description. For its value, see [Service.Rotate].
func (s *Service) Update(ctx context.Context, id core.SecretID, p Patch) (Secret, error) {
	return kernel.Edit(ctx, s.k, s.store.Secrets(), id, kernel.AccessAdmin, p, func(tx *kernel.Tx, sec Secret) (Secret, error) {
		changes := core.Changes{}
		if p.Name != nil {
			kernel.Set(changes, "name", &sec.Name, new(strings.TrimSpace(*p.Name)))
		}
		kernel.Set(changes, "description", &sec.Description, p.Description)
		if err := s.checkName(tx, sec); err != nil || len(changes) == 0 {
			return sec, err
		}
		sec.UpdatedAt = tx.Now
		s.store.Secrets().Put(tx, sec)
		tx.AppendAuditEvent("secret.updated", sec.entity(), changes)
		return sec, nil
	})
}

// Delete removes a secret with all its versions. It is rejected while an agent or a project refers to it.
func (s *Service) Delete(ctx context.Context, id core.SecretID) error {
	sec, err := kernel.Edit(ctx, s.k, s.store.Secrets(), id, kernel.AccessAdmin, nil, func(tx *kernel.Tx, sec Secret) (Secret, error) {
		if err := tx.Emit(Deleting{sec}); err != nil {
			return sec, err
		}
		s.store.Secrets().Delete(tx, id)
		tx.AppendAuditEvent("secret.deleted", sec.entity(), kernel.Attrs{"name": sec.Name})
		return sec, s.store.SecretVersions().DeleteAll(tx, VersionQuery{SecretID: id})
	})
	if err == nil {
		s.destroyDeleted(ctx, sec)
	}
	return err
}

func (s *Service) destroyDeleted(ctx context.Context, deleted ...Secret) {
	if s.k.InTx(ctx) { // which could yet be rolled back
		return
	}
	for _, sec := range deleted {
		s.destroy(ctx, sec)
	}
}

func (s *Service) destroy(ctx context.Context, sec Secret) {
	p, err := s.getProvider(sec.Provider)
	if err == nil {
		err = p.Destroy(ctx, sec.ref())
	}
	if err != nil {
		s.k.Log.Warn("a provider still holds the values of a deleted secret", "secret", sec.ID, "provider", sec.Provider, "err", err)
	}
}
