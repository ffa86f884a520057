// Package activity reads the audit log, as a list or as a subscription.
//
// Every change has its entry, written in the same transaction. Entries are never edited or
// deleted, not even with their company: the database rejects it.
package activity

import (
	"cmp"
	"context"
	"encoding/json"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/kernel"
)

// The default and the largest size of a page of entries.
const (
	DefaultLimit = 100
	MaxLimit     = 500
)

// Service reads the audit log.
type Service struct {
	k     *kernel.Kernel
	store core.Store
}

// NewService returns the Service of an engine.
func NewService(k *kernel.Kernel, store core.Store) *Service { return &Service{k, store} }

// List returns a company's entries, newest first unless q says otherwise.
func (s *Service) List(ctx context.Context, q core.EventQuery) ([]core.Event, error) {
	if err := s.k.AuthorizeQuery(ctx, q.CompanyID, kernel.AccessRead, q); err != nil {
		return nil, err
	}
	q.Limit = min(cmp.Or(q.Limit, DefaultLimit), MaxLimit)
	return s.store.Events(ctx, q)
}

// Note is an entry that the board adds about something outside the engine.
type Note struct {
	CompanyID  core.CompanyID  `json:"-"`
	Action     string          `json:"action" validate:"filled,name"`
	EntityType string          `json:"entityType" validate:"filled,name"`
	EntityID   string          `json:"entityId" validate:"filled,name"`
	Details    json.RawMessage `json:"details" validate:"object"`
}

// Add appends a note to the log, in the caller's name. Its action gets the prefix
// "note.", so that it cannot pass for one of the engine's.
func (s *Service) Add(ctx context.Context, n Note) (core.Event, error) {
	return kernel.Write(ctx, s.k, n.CompanyID, kernel.AccessAdmin, n, func(tx *kernel.Tx) (core.Event, error) {
		return tx.AppendAuditEvent("note."+n.Action, kernel.Entity{Type: n.EntityType, ID: n.EntityID}, core.OrNil(n.Details)), nil
	})
}
