package sqlstore

import (
	"context"

	"github.com/paperclip/paperclip/company/secret"
	"github.com/paperclip/paperclip/core"
)

// SelectFingerprint selects the fingerprint of the current master key, or "" if there is none.
const SelectFingerprint = "SELECT COALESCE((SELECT fingerprint FROM " + prefix + "keyrings ORDER BY number DESC LIMIT 1), '')"

// Keyrings implements [secret.Store].
func (t *tables) Keyrings() core.Table[secret.KeyringID, secret.Keyring, core.Page[secret.KeyringID]] {
	return t.keyrings
}

// Vacuum implements [secret.Store]. Only the SQLite file store has local files, and it overrides this.
func (s *Store) Vacuum(context.Context) error { return nil }
