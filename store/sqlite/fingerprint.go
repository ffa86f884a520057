package sqlite

import (
	"context"
	"fmt"

	"github.com/paperclip/paperclip/store/internal/sqlstore"
)

// ReadFingerprint returns the fingerprint of the master key of the database at path, or "" if
// no engine has stored one. It writes nothing.
func ReadFingerprint(ctx context.Context, path string) (fingerprint string, err error) {
	table, err := queryReadOnly(ctx, path, readOnlyOptions(path), "SELECT name FROM sqlite_schema WHERE name = 'paperclip_keyrings'")
	if table != "" {
		fingerprint, err = queryReadOnly(ctx, path, readOnlyOptions(path), sqlstore.SelectFingerprint)
	}
	if err != nil {
		return "", fmt.Errorf("sqlite: read %s: %w", path, err)
	}
	return fingerprint, nil
}
