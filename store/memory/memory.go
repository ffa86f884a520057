// Package memory stores an engine's records in memory, for tests and demos. It runs
// the same SQL as the other stores, on an in-memory SQLite database.
package memory

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/paperclip/paperclip/store"
	"github.com/paperclip/paperclip/store/internal/sqlitedb"
)

// Store is a [store.Store] that lasts until it is closed.
type Store struct {
	store.Store
	db *sql.DB
}

// New returns an empty Store.
func New() *Store {
	s := &Store{}
	var err error
	if s.db, err = sqlitedb.Pool("file::memory:?_pragma=journal_mode(MEMORY)", 1); err == nil {
		s.Store, err = sqlitedb.Open(context.Background(), s.db, s.db)
	}
	if err != nil {
		panic(fmt.Errorf("memory: %w", err)) // only a bug in this module can cause it
	}
	return s
}

// Close frees the memory. Stop the engine first.
func (s *Store) Close() error { return s.db.Close() }
