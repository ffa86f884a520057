package pgtest

import (
	"crypto/rand"
	"net/url"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Restore loads a plain SQL dump into a new database on the package's shared server, and
// returns the URL of that database.
func Restore(t testing.TB, dumpFile string) string {
	t.Helper()
	u, err := url.Parse(URL(t))
	check(t, err)
	name := "restored_" + strings.ToLower(rand.Text())
	_, err = shared.server.admin.ExecContext(t.Context(), "CREATE DATABASE "+name)
	check(t, err)
	u.Path, u.RawQuery = name, "sslmode=disable"
	runClient(t, "psql", "--no-psqlrc", "--set=ON_ERROR_STOP=1", "--single-transaction", "--file="+dumpFile, u.String())
	return u.String()
}

// Dump returns pg_dump's output for the schema that a URL of this package selects.
func Dump(t testing.TB, databaseURL string) []byte {
	t.Helper()
	base, schema, found := strings.Cut(databaseURL, "&search_path=")
	if !found {
		schema = "public"
	}
	return runClient(t, "pg_dump", "--schema="+schema, base)
}

func runClient(t testing.TB, program string, args ...string) []byte {
	t.Helper()
	initdb, err := filepath.EvalSymlinks(filepath.Join(binaries(), "initdb")) // the clients are beside its target
	check(t, err)
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), filepath.Join(filepath.Dir(initdb), program), args...)
	cmd.Env, cmd.Stderr = []string{}, &stderr
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", program, err, &stderr)
	}
	return output
}
