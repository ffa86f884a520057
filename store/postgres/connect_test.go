package postgres_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/testutil/pgtest"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
	"github.com/paperclip/paperclip/papercliptest"
	"github.com/paperclip/paperclip/store/postgres"
)

const alicePassword = "hunter2"

// isolateEnvironment removes the user's libpq variables and files, and returns the new home directory.
func isolateEnvironment(t *testing.T) string {
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		if strings.HasPrefix(name, "PG") {
			t.Setenv(name, "")
			testenv.Check(t, os.Unsetenv(name))
		}
	}
	home := t.TempDir()
	t.Setenv("HOME", home)
	return home
}

func writeFile(t *testing.T, path, content string) string {
	testenv.Check(t, os.MkdirAll(filepath.Dir(path), 0o700))
	testenv.Check(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func queryText(t *testing.T, db *postgres.Store, query string) (text string) {
	t.Helper()
	testenv.Check(t, db.DB().QueryRow(query).Scan(&text))
	return text
}

// waitForListener returns once the store's LISTEN connection has received a notification.
func waitForListener(t *testing.T, db *postgres.Store) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	db.Watch(ctx, func(core.CompanyID) { cancel() })
}

func TestOpenFollowsLibpq(t *testing.T) {
	isolateEnvironment(t)
	server, readOnly := pgtest.StartSecure(t), pgtest.Start(t)
	for _, user := range []string{"alice", pgtest.CertificateUser} {
		server.Exec(t, "CREATE ROLE "+user+" LOGIN PASSWORD '"+alicePassword+"'")
		server.Exec(t, "CREATE DATABASE "+user+" OWNER "+user)
	}
	readOnly.Exec(t, "CREATE ROLE alice LOGIN; ALTER ROLE alice SET default_transaction_read_only = on")
	readOnly.Exec(t, "CREATE DATABASE alice")
	files := t.TempDir()
	expand := strings.NewReplacer(
		"{url}", fmt.Sprintf("postgres://alice:%s@127.0.0.1:%d", alicePassword, server.Port()),
		"{port}", fmt.Sprint(server.Port()), "{readOnlyPort}", fmt.Sprint(readOnly.Port()), "{socket}", server.SocketDir,
		"{root}", server.RootCert, "{otherRoot}", server.OtherRootCert, "{cert}", server.ClientCert, "{key}", server.ClientKey,
		"{password}", alicePassword, "{files}", files,
	).Replace
	writeFile(t, files+"/passwords", expand("127.0.0.1:{port}:alice:alice:{password}\n"))
	writeFile(t, files+"/services", expand("[main]\nhost=127.0.0.1\nport={port}\nuser=alice\npassword={password}\nsslmode=verify-full\nsslrootcert={root}\n"))
	writeFile(t, files+"/.postgresql/root.crl", "")

	const session = `SELECT concat_ws(' ', current_user, current_database(), (SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()),
		current_setting('statement_timeout'), current_setting('application_name'))`
	const overTLS = "alice alice t 1min paperclip"
	for name, tc := range map[string]struct{ connString, environment, expectedSession, expectedError string }{
		"database named after the user": {connString: "{url}", expectedSession: overTLS},
		"PGSSLMODE verifies":            {connString: "{url}", environment: "PGSSLMODE=verify-full PGSSLROOTCERT={root}", expectedSession: overTLS},
		"PGSSLMODE rejects the issuer":  {connString: "{url}", environment: "PGSSLMODE=verify-full PGSSLROOTCERT={otherRoot}", expectedError: "unknown authority"},
		"verify-full uses system roots": {connString: "{url}", environment: "PGSSLMODE=verify-full", expectedError: "x509:"},
		"sslrootcert=system":            {connString: "{url}?sslrootcert=system", expectedError: "x509:"},
		"verify-full checks the name":   {connString: "{url}?host=db.test&hostaddr=127.0.0.1&sslmode=verify-full&sslrootcert={root}", expectedError: "db.test"},
		"verify-ca ignores the name":    {connString: "{url}?host=db.test&hostaddr=127.0.0.1&sslmode=verify-ca&sslrootcert={root}", expectedSession: overTLS},
		"allow falls back to TLS":       {connString: "{url}?sslmode=allow", expectedSession: overTLS},
		"channel binding":               {connString: "{url}?channel_binding=require&require_auth=scram-sha-256", expectedSession: overTLS},
		"channel binding is enforced":   {connString: "postgres://postgres@127.0.0.1:{port}/postgres?channel_binding=require", expectedError: "channel binding"},
		"client certificate": {
			connString: "host=127.0.0.1 port={port} user=certified sslcert={cert} sslkey={key}", expectedSession: "certified certified t 1min paperclip",
		},
		"environment only": {
			environment: "PGHOST=127.0.0.1 PGPORT={port} PGUSER=alice PGPASSWORD={password} PGAPPNAME=shop PGOPTIONS=--statement_timeout=7s", expectedSession: "alice alice t 7s shop",
		},
		"service file":             {connString: "service=main", environment: "PGSERVICEFILE={files}/services PGPASSWORD=overridden", expectedSession: overTLS},
		"password file":            {connString: "postgres://alice@127.0.0.1:{port}", environment: "PGPASSFILE={files}/passwords", expectedSession: overTLS},
		"Unix socket":              {connString: "postgres:///alice?host={socket}&port={port}&user=alice", expectedSession: "alice alice f 1min paperclip"},
		"timeout turned off":       {connString: "{url}?options=-c%20statement_timeout%3D0", expectedSession: "alice alice t 0 paperclip"},
		"server setting":           {connString: "{url}?statement_timeout=0", expectedSession: "alice alice t 0 paperclip"},
		"first host is down":       {connString: "host={files},127.0.0.1 port={port} user=alice password={password}", expectedSession: overTLS},
		"first host is read-only":  {connString: "postgres://alice@127.0.0.1:{readOnlyPort},127.0.0.1:{port}/alice?target_session_attrs=read-write&passfile={files}/passwords", expectedSession: overTLS},
		"no host is writable":      {connString: "postgres://alice@127.0.0.1:{readOnlyPort}/alice?target_session_attrs=read-write", expectedError: "read only"},
		"wrong password":           {connString: "postgres://alice:{password}x@127.0.0.1:{port}/alice", expectedError: "password authentication failed"},
		"unknown parameter":        {connString: "{url}?sslmod=require", expectedError: "sslmod"},
		"unsupported parameter":    {connString: "{url}?sslcrl={root}", expectedError: "sslcrl"},
		"unsupported variable":     {connString: "{url}", environment: "PGREQUIREPEER=postgres", expectedError: "requirepeer"},
		"deprecated variable":      {connString: "{url}", environment: "PGREQUIRESSL=1", expectedError: "PGSSLMODE"},
		"default revocation list":  {connString: "{url}?sslmode=verify-full&sslrootcert={root}", environment: "HOME={files}", expectedError: "root.crl"},
		"GSSAPI encryption":        {connString: "{url}?gssencmode=require", expectedError: "gssencmode"},
		"unparsable date style":    {connString: "{url}", environment: "PGDATESTYLE=German", expectedError: "datestyle=ISO"},
		"other client encoding":    {connString: "{url}", environment: "PGCLIENTENCODING=LATIN1", expectedError: "client_encoding"},
		"backslashes in a literal": {connString: "{url}?standard_conforming_strings=off", expectedError: "standard_conforming_strings"},
	} {
		t.Run(name, func(t *testing.T) {
			for assignment := range strings.FieldsSeq(tc.environment) {
				variable, value, _ := strings.Cut(assignment, "=")
				t.Setenv(variable, expand(value))
			}
			err := postgres.Ping(t.Context(), expand(tc.connString))
			if tc.expectedError != "" {
				testenv.AssertContains(t, err, tc.expectedError)
				testenv.AssertJSONOmits(t, "the error", err, alicePassword)
				return
			}
			testenv.Check(t, err)
			db := openStore(t, expand(tc.connString))
			testenv.Equal(t, "the session", queryText(t, db, session), tc.expectedSession)
			t.Setenv("PGPASSWORD", "") // as a host does that removes its secrets from the environment
			waitForListener(t, db)
		})
	}
}

func TestCredentialFilesAreListedForHiding(t *testing.T) {
	passwords := writeFile(t, filepath.Join(isolateEnvironment(t), "passwords"), "")
	t.Setenv("PGPASSFILE", passwords)
	t.Setenv("PGSERVICEFILE", os.DevNull)
	testenv.AssertSliceEqual(t, "files", openStore(t, pgtest.URL(t)).Files(), passwords)
}

func TestURLWithoutADatabaseDoesNotAbandonCompaniesInPostgres(t *testing.T) {
	isolateEnvironment(t)
	server := pgtest.Start(t)
	server.Exec(t, "CREATE ROLE alice LOGIN SUPERUSER")
	url := fmt.Sprintf("postgres://alice@127.0.0.1:%d", server.Port())
	papercliptest.New(t, &paperclip.Config{Store: openStore(t, url+"/postgres")})
	testenv.AssertContains(t, postgres.Ping(t.Context(), url), "add /postgres")
	server.Exec(t, "CREATE DATABASE alice")
	_, err := postgres.Open(t.Context(), url+"/?sslmode=disable")
	testenv.AssertContains(t, err, "add /postgres")

	papercliptest.New(t, &paperclip.Config{Store: openStore(t, url+"/alice")})
	testenv.Equal(t, "the database once it has a company", queryText(t, openStore(t, url), "SELECT current_database()"), "alice")
}

func TestTablesInALaterSchemaOfTheSearchPathAreNotShadowed(t *testing.T) {
	firstURL, secondURL := pgtest.URL(t), pgtest.URL(t)
	_, first, _ := strings.Cut(firstURL, "search_path=")
	_, second, _ := strings.Cut(secondURL, "search_path=")
	existing := openStore(t, secondURL)
	testenv.Must(countRows(t.Context(), existing))(t)
	procedure := queryText(t, existing, "SELECT proname FROM pg_proc WHERE proname LIKE 'paperclip_comments_put%' AND pg_function_is_visible(oid)")
	testenv.Must(existing.DB().Exec("DROP PROCEDURE " + procedure + "; DROP TYPE " + procedure + "_row"))(t) // as before an upgrade

	var opening sync.WaitGroup
	for range 2 {
		opening.Go(func() {
			db, err := postgres.Open(t.Context(), firstURL+","+second)
			if err != nil || db.Close() != nil {
				t.Error(err)
			}
		})
	}
	opening.Wait()
	db := openStore(t, firstURL+","+second)
	testenv.Equal(t, "the count", testenv.Must(countRows(t.Context(), db))(t), 2)
	testenv.Equal(t, "relations in the first schema", queryText(t, db, "SELECT count(*) FROM pg_class WHERE relnamespace = '"+first+"'::regnamespace"), "0")
}

func TestEmptySearchPathSchemasGetTablesInTheFirst(t *testing.T) {
	url := pgtest.URL(t)
	db := openStore(t, url+",public")
	_, first, _ := strings.Cut(url, "search_path=")
	testenv.Equal(t, "schema", queryText(t, db, "SELECT relnamespace::regnamespace FROM pg_class WHERE oid = 'paperclip_issues'::regclass"), first)
}
