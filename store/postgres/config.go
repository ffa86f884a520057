package postgres

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// The sizes of the pool of a Store from Open. The connection that listens is not part of it.
const (
	defaultPoolSize = 20
	minPoolSize     = 4
)

// config is all that Open takes from a connection string and the environment.
type config struct {
	connString
	// serverSettings are set in each session.
	serverSettings            map[string]string
	poolSize                  int
	readTimeout, writeTimeout time.Duration
}

func parseConfig(text string) (config, error) {
	parsed, err := parseConnString(text)
	if err != nil {
		return config{}, err
	}
	if os.Getenv("PGREQUIRESSL") == "1" {
		return config{}, errors.New("PGREQUIRESSL is not supported; unset it and set PGSSLMODE=require")
	}
	c := config{
		connString: parsed, poolSize: defaultPoolSize, readTimeout: 10 * time.Minute, writeTimeout: time.Minute,
		serverSettings: map[string]string{"datestyle": os.Getenv("PGDATESTYLE"), "geqo": os.Getenv("PGGEQO")},
	}
	maps.DeleteFunc(c.serverSettings, func(_, value string) bool { return value == "" || strings.EqualFold(value, "default") })
	for name, value := range c.parameters {
		if err := c.applyParameter(name, value); err != nil {
			return config{}, err
		}
	}
	c.applyDefaults()
	err = c.applyResolvedSettings()
	return c, err
}

func (c *config) applyParameter(name, value string) (err error) {
	switch {
	case name == "read_timeout":
		c.readTimeout, err = parseTimeout(name, value)
	case name == "write_timeout":
		c.writeTimeout, err = parseTimeout(name, value)
	case name == "pool_max_conns":
		c.poolSize, err = strconv.Atoi(value)
		if err != nil || c.poolSize < minPoolSize {
			return fmt.Errorf("pool_max_conns must be an integer of at least %d", minPoolSize)
		}
	case name == "pgbouncer": // it asks for no prepared statements, and the store uses none
	case name == "gssencmode" && value == "prefer": // as in a libpq without GSSAPI
		c.parameters[name] = "disable"
	case !slices.Contains(libpqKeywords, name):
		c.serverSettings[strings.ToLower(name)] = value
	}
	return err
}

// parseTimeout accepts seconds or a Go duration. Zero means no timeout.
func parseTimeout(name, value string) (time.Duration, error) {
	if strings.Trim(value, "0123456789") == "" {
		value += "s"
	}
	timeout, err := time.ParseDuration(value)
	if err != nil || timeout < 0 {
		return 0, fmt.Errorf("%s must be a number of seconds or a duration such as 90s", name)
	}
	return timeout, nil
}

func (c *config) applyDefaults() {
	c.parameters["fallback_application_name"] = cmp.Or(c.parameters["fallback_application_name"], "paperclip")
	// A parameter would override the service file, which may have its own timeout.
	if c.get("connect_timeout", "PGCONNECT_TIMEOUT") == "" && c.get("service", "PGSERVICE") == "" {
		c.parameters["connect_timeout"] = "10"
	}
}

// applyResolvedSettings acts on the result of merging the string, the service file and the environment.
func (c *config) applyResolvedSettings() error {
	resolved, _ := pgconn.ParseConfig(c.format()) // its error may quote the password; connecting reports a safe one
	if resolved == nil {
		return nil
	}
	if os.Getenv("PGPASSWORD") != "" { // pgconn reads it for each connection, but a host may unset it after Open
		c.parameters["password"] = resolved.Password
	}
	for _, host := range append(resolved.Fallbacks, &pgconn.FallbackConfig{TLSConfig: resolved.TLSConfig}) {
		switch tls := host.TLSConfig; {
		case tls == nil:
		case tls.RootCAs != nil:
			return rejectDefaultCRL()
		case !tls.InsecureSkipVerify: // verify-full without a root certificate
			c.parameters["sslrootcert"] = "system"
		}
	}
	return nil
}

// rejectDefaultCRL fails if there is a revocation list that libpq would check and pgconn would not.
func rejectDefaultCRL() error {
	home, _ := os.UserHomeDir() // without one there is no such file
	path := filepath.Join(home, ".postgresql", "root.crl")
	if _, err := os.Stat(path); err == nil {
		return fmt.Errorf("certificate revocation lists are not supported, and %s exists", path)
	}
	return nil
}

// listCredentialFiles returns the password file, service file and client key that c names.
func (c config) listCredentialFiles() []string {
	paths := []string{c.get("passfile", "PGPASSFILE"), c.get("servicefile", "PGSERVICEFILE"), c.get("sslkey", "PGSSLKEY")}
	return slices.DeleteFunc(paths, func(path string) bool {
		info, err := os.Stat(path)
		return err != nil || !info.Mode().IsRegular() // such as /dev/null
	})
}
