package postgres

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
)

// errAmbiguousDatabase protects data written by releases for which a URL without a database meant "postgres".
var errAmbiguousDatabase = errors.New(`the URL names no database, which selects the one named after the user, ` +
	`but the companies are in the database "postgres"; add /postgres after the host and port to keep using them`)

// checkDefaultDatabase fails if a URL without a database would open an empty store although
// the database "postgres" has companies.
func checkDefaultDatabase(ctx context.Context, c config) error {
	if c.base == "" || c.hasPath || c.get("dbname", "PGDATABASE")+c.parameters["database"]+c.parameters["service"] != "" {
		return nil
	}
	found, err := hasCompanies(ctx, c)
	if found || err != nil {
		return err
	}
	c.parameters = maps.Clone(c.parameters)
	c.parameters["dbname"] = "postgres"
	found, err = hasCompanies(ctx, c)
	if found {
		return errAmbiguousDatabase
	}
	return err
}

// hasCompanies reports false for a database that does not exist or that rejects the user.
func hasCompanies(ctx context.Context, c config) (bool, error) {
	conn, err := c.connect(ctx)
	state := getSQLState(err)
	if state == invalidCatalogName || state == insufficientPrivilege || strings.HasPrefix(state, invalidAuthorizationClass) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	defer func() { _ = conn.Close(ctx) }() // nothing was written
	results, err := conn.Exec(ctx, "SELECT 1 FROM paperclip_companies LIMIT 1").ReadAll()
	switch state := getSQLState(err); {
	case state == undefinedTable:
		return false, nil
	case state == insufficientPrivilege: // they belong to another role
		return true, nil
	case err != nil:
		return false, fmt.Errorf("look for companies: %w", err)
	}
	return len(results[0].Rows) > 0, nil
}
