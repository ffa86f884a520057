package sqlite

import (
	"context"
	"errors"
	"fmt"
)

// Vacuum implements store.Store. It rewrites the database without its free space, which needs
// as much free disk space again, and truncates the WAL. Writers wait meanwhile.
func (s *Store) Vacuum(ctx context.Context) error {
	conn, err := s.writer.Conn(ctx)
	if err != nil {
		return err
	}
	_, vacuumErr := conn.ExecContext(ctx, "PRAGMA temp_store = FILE; VACUUM") // or the copy would be in memory
	_, restoreErr := conn.ExecContext(context.WithoutCancel(ctx), "PRAGMA temp_store = MEMORY")
	if err := errors.Join(vacuumErr, restoreErr, conn.Close()); err != nil {
		return fmt.Errorf("sqlite: vacuum %s: %w", s.path, err)
	}
	var busy bool
	var frameCount, checkpointedCount int
	err = s.writer.QueryRowContext(ctx, "PRAGMA wal_checkpoint(TRUNCATE)").Scan(&busy, &frameCount, &checkpointedCount)
	if err == nil && busy {
		err = errors.New("another connection is using it")
	}
	if err != nil {
		return fmt.Errorf("sqlite: truncate the WAL of %s: %w", s.path, err)
	}
	return nil
}
