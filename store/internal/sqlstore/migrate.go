package sqlstore

import (
	"context"
	"database/sql"
	"embed"
	"fmt"
	"io/fs"
	"strings"
	"time"

	"github.com/paperclip/paperclip/core"
)

// migrations are applied in the order of their names and never edited once released.
// A section that starts with a line "-- only: pg" or "-- only: sqlite" is for that database.
//
//go:embed migrations/*.sql
var migrations embed.FS

// migrationFiles are the paths of the migrations. Their count is this program's schema version.
var migrationFiles, _ = fs.Glob(migrations, "migrations/*.sql") // the pattern is valid

const selectSchemaVersion = "SELECT COALESCE(MAX(version), 0) FROM " + prefix + "migrations"

// CheckSchema implements [core.Store].
func (s *Store) CheckSchema(ctx context.Context) error {
	versions, err := query[int](ctx, s, selectSchemaVersion)
	if err != nil {
		return err
	}
	return checkSchemaVersion(versions[0])
}

func checkSchemaVersion(version int) error {
	if version <= len(migrationFiles) {
		return nil
	}
	return fmt.Errorf("%w: the database has schema version %d, but this release supports only %d; upgrade the program",
		core.ErrIncompatible, version, len(migrationFiles))
}

// migrate applies what is missing and records it, in one transaction and under a lock,
// so that neither a crash nor another node leaves a migration half done.
func (s *Store) migrate(ctx context.Context) (err error) {
	tx, err := s.beginMigration(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // a no-op after the commit
	const table = prefix + "migrations"
	if _, err := tx.ExecContext(ctx, s.db.MigrationLock+"CREATE TABLE IF NOT EXISTS "+table+" (version INTEGER PRIMARY KEY)"); err != nil {
		return err
	}
	var version int
	if err := tx.QueryRowContext(ctx, selectSchemaVersion).Scan(&version); err != nil {
		return err
	}
	if err := checkSchemaVersion(version); err != nil {
		return err
	}
	if version > 0 && version < len(migrationFiles) {
		// A write either commits before the migration or reads the new version. The new stamps
		// invalidate the nodes' caches, and fail a host's transaction whose snapshot is older.
		if _, err := tx.ExecContext(ctx, s.db.WritersLock+"UPDATE "+prefix+"heads SET stamp = ~stamp"); err != nil {
			return err
		}
	}
	for ; version < len(migrationFiles); version++ {
		script, err := migrations.ReadFile(migrationFiles[version])
		if err != nil {
			return err
		}
		if _, err := tx.ExecContext(ctx, s.renderMigration(string(script))+fmt.Sprintf("\nINSERT INTO %s VALUES (%d)", table, version+1)); err != nil {
			return fmt.Errorf("%s: %w", migrationFiles[version], err)
		}
	}
	if err := s.defineProcedures(ctx, tx); err != nil {
		return err
	}
	return tx.Commit()
}

// beginMigration waits for another process's write transaction, where that excludes all others.
func (s *Store) beginMigration(ctx context.Context) (tx *sql.Tx, err error) {
	calledAt := time.Now()
	for {
		err = s.retryIfDropped(func() error {
			tx, err = s.db.Writer.BeginTx(ctx, nil)
			return err
		})
		if s.classifyError(err) != LockHeld {
			return tx, err
		}
		if err := s.checkLockTimeout(ctx, calledAt); err != nil {
			return nil, err
		}
		time.Sleep(10 * time.Millisecond) // SQLite can reject the openers of a new file without waiting
	}
}

// renderMigration translates a migration script into this database's SQL dialect.
func (s *Store) renderMigration(script string) string {
	sections := strings.Split(script, "\n-- only: ")
	script = sections[0]
	for _, section := range sections[1:] {
		if name, body, _ := strings.Cut(section, "\n"); strings.TrimSpace(name) == s.db.Dialect.Name().String() {
			script += "\n" + body
		}
	}
	t := s.db.Types
	return strings.NewReplacer("{id}", t.ID, "{time}", t.Time, "{bool}", t.Bool, "{key}", t.Key, "{clustered}", t.Clustered).Replace(script)
}
