package sqlite

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/paperclip/paperclip/store/internal/sqlitedb"
)

// Backup copies a consistent snapshot of the database at path to the new file to, which only its owner can
// access. Engines may write meanwhile. It fails if that file exists.
func Backup(ctx context.Context, path, to string) error {
	to, err := filepath.Abs(to) // which SQLite cannot take for a URI
	if err != nil {
		return err
	}
	f, err := os.OpenFile(to, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if err != nil {
		return fmt.Errorf("sqlite: back up: %w", err)
	}
	_, err = queryReadOnly(ctx, path, "", "VACUUM INTO ?", to)
	if err = errors.Join(err, f.Sync(), f.Close()); err != nil {
		return errors.Join(fmt.Errorf("sqlite: back up %s: %w", path, err), os.Remove(to))
	}
	return nil
}

// Verify reads the whole database at path and reports any damage. It writes nothing.
func Verify(ctx context.Context, path string) error {
	result, err := queryReadOnly(ctx, path, readOnlyOptions(path), "PRAGMA quick_check(1)")
	if err == nil && result != "ok" {
		err = errors.New(result)
	}
	if err != nil {
		return fmt.Errorf("sqlite: verify %s: %w", path, err)
	}
	return nil
}

// readOnlyOptions returns the URI parameters with which inspect creates no file beside path.
func readOnlyOptions(path string) string {
	if _, err := os.Stat(path + "-wal"); err != nil {
		return "&immutable=1" // nobody has it open, and a reader would leave a log behind
	}
	return ""
}

// queryReadOnly runs a statement on a read-only connection, and returns its first value, if any.
func queryReadOnly(ctx context.Context, path, options, statement string, args ...any) (value string, err error) {
	dsn, err := fileURL(path)
	if err != nil {
		return "", err
	}
	db, err := sqlitedb.Pool(dsn+"?mode=ro"+options, 1)
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	rows, err := db.QueryContext(ctx, statement, args...)
	if err != nil {
		return "", err
	}
	if rows.Next() {
		err = rows.Scan(&value)
	}
	return value, errors.Join(err, rows.Err(), rows.Close())
}

func fileURL(path string) (string, error) {
	path, err := filepath.Abs(path)
	return (&url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/")}).String(), err
}
