package importexport

import (
	"cmp"
	"encoding/json"
	"net/url"
	"path"
	"regexp"
	"strings"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/company/pack"
)

var (
	machinePath = regexp.MustCompile(`(^|[\s"'=,(<>@])(/[\w.]|~/|[A-Za-z]:(\\|/[^/])|\\\\\\\\|file:/)`)
	secretName  = regexp.MustCompile(`(?i)(token|secret|passw(or)?d|api[-_]?key|_key|credentials?|authorization)$`)
	// credential matches a flag, a header or a key that carries one, and a URL with a login or a query.
	credential = regexp.MustCompile(`(?i)(token|secret|passw(or)?d|api[-_]?key|authorization)\\?["':= ]|bearer |\bsk-\w|://[^/\s"]*@|://[^\s"]*\?`)
	// opaque matches what may be a token in a URL's path: a UUID, or a long run of letters and digits.
	opaque = regexp.MustCompile(`://[^\s"/]*/[^\s"]*([0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}|[A-Za-z0-9]{20}|[A-Za-z0-9]{8}[0-9][A-Za-z0-9]{7})`)
)

// isUnportable reports whether a setting names a path on this machine, or may hold a credential.
func isUnportable(setting string) bool {
	return strings.Contains(setting, adapter.Redacted) || machinePath.MatchString(setting) || credential.MatchString(setting) || opaque.MatchString(setting)
}

// exportCommand returns a shell command, or "" if it is not portable.
func (ex *exporter) exportCommand(file, command string) string {
	if isUnportable(command) {
		ex.noteOmission(file, "a command that names a path of this machine or a credential")
		return ""
	}
	return command
}

// exportInputs returns the variables of env as inputs without values, with those that a package declared.
func (ex *exporter) exportInputs(file string, env map[string]adapter.EnvValue, known map[string]pack.Input) pack.Inputs {
	all := withoutDefaults(known)
	for key, v := range env {
		in := all[key]
		in.Kind = "secret"
		if v.Secret.IsZero() && !secretName.MatchString(key) {
			in.Kind = "plain"
		} else if v.Secret.IsZero() {
			ex.secretValues = append(ex.secretValues, v.Value)
		}
		all[key] = in
		ex.noteOmission(file, "the value of %s", key)
	}
	return pack.Inputs{Env: all}
}

// exportConfig returns the portable part of an adapter's configuration, which must be redacted.
func (ex *exporter) exportConfig(file string, redacted json.RawMessage) (config map[string]json.RawMessage) {
	_ = json.Unmarshal(redacted, &config) // it was checked when it was stored
	delete(config, "env")
	for key, value := range config {
		var s string
		_ = json.Unmarshal(value, &s) // any other type is judged whole
		u, err := url.Parse(s)
		switch {
		case strings.HasSuffix(key, "romptTemplate") || !isUnportable(string(value)) && (s == "" || !secretName.MatchString(key)):
		case key == "command" && !credential.MatchString(s):
			config[key] = adapter.JSON(path.Base(strings.ReplaceAll(s, `\`, "/")))
			ex.noteOmission(file, "the directory of the adapter's command")
		case err == nil && u.Host != "" && opaque.MatchString("://"+u.Host+u.Path):
			config[key] = adapter.JSON(u.Scheme + "://" + u.Host)
			ex.noteOmission(file, "the path of the adapter's %s, which may hold a token", key)
		case err == nil && u.Host != "":
			config[key] = adapter.JSON((&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path}).String())
			ex.noteOmission(file, "the login and the query of the adapter's %s", key)
		default:
			delete(config, key)
			ex.noteOmission(file, "the adapter's %s, which is a path of this machine or may be secret", key)
		}
	}
	return config
}

// nilIfDefault returns nil for a value that is the default.
func nilIfDefault[T comparable](v, defaultValue T) *T {
	if v == defaultValue {
		return nil
	}
	return &v
}

// zeroIfDefault returns the zero value for one that is the default.
func zeroIfDefault[T comparable](v, defaultValue T) T {
	return *cmp.Or(nilIfDefault(v, defaultValue), new(T))
}
