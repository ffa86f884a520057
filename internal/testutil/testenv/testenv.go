// Package testenv runs this module's tests on every store.
package testenv

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/internal/testutil/pgtest"
	"github.com/paperclip/paperclip/papercliptest"
	"github.com/paperclip/paperclip/store/memory"
	"github.com/paperclip/paperclip/store/postgres"
	"github.com/paperclip/paperclip/store/sqlite"
)

// Main is the TestMain of a package that uses this one.
func Main(m *testing.M) { os.Exit(pgtest.Main(m)) }

// Stores are the names that [Open] knows, or those that PAPERCLIP_TEST_STORES lists.
func Stores() []string {
	return strings.Fields(cmp.Or(os.Getenv("PAPERCLIP_TEST_STORES"), "memory sqlite postgres"))
}

// Open returns an empty store, which the test's end closes.
func Open(t testing.TB, name string) paperclip.Store {
	t.Helper()
	var db interface {
		paperclip.Store
		Close() error
	}
	var err error
	switch name {
	case "sqlite":
		db, err = sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "test.db"))
	case "postgres":
		db, err = postgres.Open(t.Context(), pgtest.URL(t))
	default:
		db = memory.New()
	}
	Check(t, err)
	t.Cleanup(func() { Check(t, db.Close()) })
	return db
}

// Each runs a test on a kit for each store.
func Each(t *testing.T, test func(*testing.T, *papercliptest.Kit)) {
	t.Helper()
	EachWith(t, paperclip.Config{}, test)
}

// EachWith is Each with a configuration.
func EachWith(t *testing.T, c paperclip.Config, test func(*testing.T, *papercliptest.Kit)) {
	t.Helper()
	for _, name := range Stores() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := c
			c.Store = Open(t, name)
			test(t, papercliptest.New(t, &c))
		})
	}
}

// Check fails the test on an error.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Must returns a function that fails the test on an error, and otherwise returns the
// value: Must(eng.Issues.Get(ctx, id))(t).
func Must[T any](v T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		Check(t, err)
		return v
	}
}

// AssertErrorIs returns a function that fails the test unless the error is of a kind, and
// returns the error: AssertErrorIs(eng.Issues.Get(ctx, id))(t, core.ErrNotFound).
func AssertErrorIs[T any](_ T, err error) func(testing.TB, error) error {
	return func(t testing.TB, kind error) error {
		t.Helper()
		if !errors.Is(err, kind) {
			t.Fatalf("got error %v, want %v", err, kind)
		}
		return err
	}
}

// Equal fails the test unless got is want.
func Equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s = %v, want %v", what, got, want)
	}
}
