package sqlite_test

import (
	"context"
	"database/sql"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/store/sqlite"
)

// appendEvent opens a file, adds an event and closes it, and returns the event's Seq.
func appendEvent(ctx context.Context, path string) (seq int64, err error) {
	db, err := sqlite.Open(ctx, path)
	if err != nil {
		return 0, err
	}
	defer func() { _ = db.Close() }()
	err = db.Update(ctx, core.CompanyID{1}, func(ctx context.Context) error {
		seq = db.Append(ctx, core.Event{}).Seq
		return nil
	})
	return seq, err
}

// openRawDatabase returns the path of a store with one event, and a plain connection to it.
func openRawDatabase(t *testing.T) (string, *sql.DB) {
	path := filepath.Join(t.TempDir(), "test.db")
	testenv.Must(appendEvent(t.Context(), path))(t)
	db := testenv.Must(sql.Open("sqlite", path))(t)
	t.Cleanup(func() { testenv.Check(t, db.Close()) })
	return path, db
}

func TestPathsWithSpecialCharactersKeepDataInAPrivateFile(t *testing.T) {
	names := []string{"new dir/my company.db", "a#b%20c&d=e.db", "会社.db"}
	if runtime.GOOS != "windows" {
		names = append(names, "what?mode=memory", ":memory:")
	}
	t.Chdir(t.TempDir())
	for _, name := range names {
		for want := range int64(2) {
			testenv.Equal(t, name+": Seq", testenv.Must(appendEvent(t.Context(), name))(t), want+1)
		}
		info := testenv.Must(os.Stat(name))(t)
		if info.Size() == 0 || runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
			t.Errorf("%s has %d bytes and mode %v", name, info.Size(), info.Mode())
		}
	}
}

func TestOtherFilesAreRejectedAndUnchanged(t *testing.T) {
	path, content := filepath.Join(t.TempDir(), "notes.txt"), strings.Repeat("not a database\n", 100)
	testenv.Check(t, os.WriteFile(path, []byte(content), 0o600))
	for _, bad := range []string{path, filepath.Dir(path), filepath.Join(path, "below.db")} {
		if _, err := sqlite.Open(t.Context(), bad); err == nil || !strings.Contains(err.Error(), bad) {
			t.Errorf("opening %s: got %v, want an error that names it", bad, err)
		}
	}
	testenv.Equal(t, "content", string(testenv.Must(os.ReadFile(path))(t)), content)
}

func TestSimultaneousFirstOpens(t *testing.T) {
	path := filepath.Join(t.TempDir(), "test.db")
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() {
			if _, err := appendEvent(t.Context(), path); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
	testenv.Equal(t, "Seq", testenv.Must(appendEvent(t.Context(), path))(t), 5)
}

func TestNewerSchemaIsRejected(t *testing.T) {
	path, db := openRawDatabase(t)
	testenv.Must(db.Exec("INSERT INTO paperclip_migrations VALUES (9999)"))(t)
	_, err := sqlite.Open(t.Context(), path)
	testenv.AssertContains(t, err, "upgrade")
}

func TestOpenStoreRejectsWritesAfterANewerMigration(t *testing.T) {
	path, other := openRawDatabase(t)
	db := testenv.Must(sqlite.Open(t.Context(), path))(t)
	defer func() { testenv.Check(t, db.Close()) }()
	testenv.Check(t, db.CheckSchema(t.Context()))
	testenv.Must(other.Exec("INSERT INTO paperclip_migrations VALUES (9999)"))(t)
	writeErr := db.Update(t.Context(), core.CompanyID{1}, func(context.Context) error { return nil })
	for _, err := range []error{writeErr, db.CheckSchema(t.Context())} {
		if !errors.Is(err, core.ErrIncompatible) || !errors.Is(err, core.ErrUnavailable) {
			t.Errorf("got %v, expected ErrIncompatible and ErrUnavailable", err)
		}
	}
}

func TestAuditLogIsAppendOnly(t *testing.T) {
	_, db := openRawDatabase(t)
	for _, statement := range []string{
		"UPDATE paperclip_activity SET actor_id = 'x'", "DELETE FROM paperclip_activity", "REPLACE INTO paperclip_activity SELECT * FROM paperclip_activity",
	} {
		_, err := db.Exec(statement)
		testenv.AssertContains(t, err, "append-only")
	}
}
