package postgres

import (
	"context"
	"fmt"

	"github.com/paperclip/paperclip/store/internal/sqlstore"
)

// ReadFingerprint returns the fingerprint of the master key of the database that [Open] would
// use, or "" if no engine has stored one. It changes nothing.
func ReadFingerprint(ctx context.Context, connString string) (fingerprint string, err error) {
	c, err := parseConfig(connString)
	if err != nil {
		return "", fmt.Errorf("postgres: %w", err)
	}
	pool, err := openPool(ctx, c)
	if err != nil {
		return "", fmt.Errorf("postgres: %w", err)
	}
	defer func() { _ = pool.Close() }() // nothing was written
	var migrated bool
	err = pool.QueryRowContext(ctx, "SELECT to_regclass('paperclip_keyrings') IS NOT NULL").Scan(&migrated)
	if migrated {
		err = pool.QueryRowContext(ctx, sqlstore.SelectFingerprint).Scan(&fingerprint)
	}
	if err != nil {
		return "", fmt.Errorf("postgres: %w", err)
	}
	return fingerprint, nil
}
