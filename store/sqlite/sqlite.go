// Package sqlite stores an engine's records in one file. It needs no cgo and no server.
package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/paperclip/paperclip/store"
	"github.com/paperclip/paperclip/store/internal/sqlitedb"
)

// readerPoolSize is the number of reads that can run concurrently with the single write.
const readerPoolSize = 4

// Store is a [store.Store] in an SQLite file.
type Store struct {
	store.Store
	writer, reader *sql.DB
	path           string
}

// Open opens the file at path and brings its schema up to date. If it is missing, it
// and its directories are created for the owner alone. A commit is on disk when it
// returns. The file must be on a local disk; several processes may share it.
func Open(ctx context.Context, path string) (*Store, error) {
	s, err := open(ctx, path)
	if err != nil {
		return nil, fmt.Errorf("sqlite: open %s: %w", path, err)
	}
	return s, nil
}

func open(ctx context.Context, path string) (_ *Store, err error) {
	if path, err = filepath.Abs(path); err != nil {
		return nil, err
	}
	if err := createFile(path); err != nil {
		return nil, err
	}
	dsn, err := fileURL(path)
	if err != nil {
		return nil, err
	}
	s := &Store{path: path}
	if s.writer, err = sqlitedb.WriterPool(dsn + "?_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)&_pragma=cache_size(-4000)"); err != nil {
		return nil, err
	}
	if s.reader, err = sqlitedb.Pool(dsn+"?_pragma=query_only(1)", readerPoolSize); err != nil {
		return nil, errors.Join(err, s.writer.Close())
	}
	if s.Store, err = sqlitedb.Open(ctx, s.writer, s.reader); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// createFile makes an empty private file, unless there is one. It must not open a file
// that exists: closing it would drop the locks that this process holds on it.
func createFile(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	f, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	return f.Close()
}

// Files implements [store.Store].
func (s *Store) Files() []string {
	return []string{s.path, s.path + "-wal", s.path + "-shm", s.path + "-journal"}
}

// Close closes the file. Stop the engine first.
func (s *Store) Close() error { return errors.Join(s.reader.Close(), s.writer.Close()) }
