package postgres

import (
	"cmp"
	"errors"
	"net/url"
	"os"
	"regexp"
	"strings"
)

// libpqKeywords are the parameters that pgconn implements or rejects. Any other is a setting of the
// pool or of the server, which pgconn does not accept.
var libpqKeywords = strings.Fields(`application_name channel_binding client_encoding connect_timeout database dbname
	fallback_application_name gssdelegation gssencmode gsslib host hostaddr keepalives keepalives_count keepalives_idle
	keepalives_interval krbspn krbsrvname load_balance_hosts max_protocol_version min_protocol_version oauth_ca_file
	oauth_client_id oauth_client_secret oauth_issuer oauth_scope options passfile password port replication require_auth
	requirepeer requiressl scram_client_key scram_server_key service servicefile ssl ssl_max_protocol_version
	ssl_min_protocol_version sslcert sslcertmode sslcompression sslcrl sslcrldir sslkey sslkeylogfile sslmode
	sslnegotiation sslpassword sslrootcert sslsni target_session_attrs tcp_user_timeout user`)

var (
	// urlPattern captures what precedes the query, the database and the query. It rejects an "@" in
	// the host or the database, where it means that they hold part of an unescaped password.
	urlPattern = regexp.MustCompile(`^(postgres(?:ql)?://(?:[^@/?]*(?:\?[^@/=]*)?@)?[^@/?]*(?:/([^@?]*))?)(?:\?(.*))?$`)
	// keywordPattern captures the name and the quoted or plain value of a leading name=value.
	keywordPattern = regexp.MustCompile(`(?s)^([\w.]+)\s*=\s*(?:'((?:\\.|[^\\'])*)'|((?:\\.|[^\s\\'])(?:\\.|[^\s\\])*)|$)\s*`)
	escapePattern  = regexp.MustCompile(`(?s)\\(.)`)
	namePattern    = regexp.MustCompile(`^[\w.]+$`)
)

// errSyntax quotes nothing, since any part of a malformed string may be the password.
var errSyntax = errors.New("the connection string must look like postgres://user:password@host:5432/name, " +
	"with special characters percent-encoded, or like host=localhost dbname=name")

// connString is a libpq connection string in URL or keyword/value form.
type connString struct {
	// base is a URL up to its query. It is empty in keyword/value form.
	base string
	// hasPath reports whether base names a database.
	hasPath    bool
	parameters map[string]string
}

func parseConnString(text string) (connString, error) {
	text = strings.TrimSpace(text)
	c := connString{parameters: map[string]string{}}
	match := urlPattern.FindStringSubmatch(text)
	if match == nil {
		return c, c.parseKeywords(text)
	}
	c.base, c.hasPath = match[1], match[2] != ""
	return c, c.parseQuery(match[3])
}

func (c connString) parseKeywords(text string) error {
	for text != "" {
		match := keywordPattern.FindStringSubmatch(text)
		if match == nil {
			return errSyntax
		}
		c.parameters[match[1]] = escapePattern.ReplaceAllString(match[2]+match[3], "$1")
		text = text[len(match[0]):]
	}
	return nil
}

// parseQuery decodes as libpq does: "+" is not a space.
func (c connString) parseQuery(query string) error {
	for pair := range strings.FieldsFuncSeq(query, func(r rune) bool { return r == '&' }) {
		name, encoded, hasValue := strings.Cut(pair, "=")
		value, err := url.PathUnescape(encoded)
		if !hasValue || err != nil || !namePattern.MatchString(name) {
			return errSyntax
		}
		if name == "ssl" && value == "true" {
			name, value = "sslmode", "require"
		}
		c.parameters[name] = value
	}
	return nil
}

// format returns the string for pgconn, with the libpq keywords only. It includes the password.
func (c connString) format() string {
	var pairs []string
	for _, name := range libpqKeywords {
		value, isSet := c.parameters[name]
		switch {
		case !isSet:
		case c.base == "":
			pairs = append(pairs, name+"='"+strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(value)+"'")
		default:
			pairs = append(pairs, name+"="+strings.ReplaceAll(url.QueryEscape(value), "+", "%20"))
		}
	}
	if c.base == "" {
		return strings.Join(pairs, " ")
	}
	return c.base + "?" + strings.Join(pairs, "&")
}

// get returns a parameter, or else an environment variable.
func (c connString) get(name, variable string) string {
	return cmp.Or(c.parameters[name], os.Getenv(variable))
}
