// Package endpoint finds the setting by which an agent sends its model calls to a server of its
// own choice. Such an agent must get none of the host's credentials.
package endpoint

import (
	"fmt"
	"net"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
)

// PlaceholderKey is for a program that requires a key even for a local server.
const PlaceholderKey = "not-needed-by-a-local-server"

// Rules specify where a program reads its endpoint, beyond its arguments.
type Rules struct {
	// Prefixes start the names of the program's variables, such as ANTHROPIC.
	Prefixes []string
	// Options are command-line options that select another server, whatever their value.
	Options []string
	// FileOptions are command-line options whose value may be the path of a settings file.
	FileOptions []string
	// Files are patterns of settings files. $NAME is a variable of the agent's, and a pattern with
	// an empty one is skipped. A relative pattern applies in the working directory and above it.
	Files []string
	// RelocatedFiles are like Files, but apply only if the agent's configuration sets the variable.
	RelocatedFiles []string
	// Variables hold settings as text.
	Variables []string
}

// Agent is the configuration of one run.
type Agent struct {
	// BaseURL is adapterConfig.baseUrl.
	BaseURL string
	// Configured are the variables of the agent's configuration, and Env its whole environment.
	Configured, Env map[string]string
	// Args are the configured arguments, and Dir is the working directory.
	Args []string
	Dir  string
}

// setting is a value by its dotted name. origin says where it was found.
type setting struct{ origin, name, value string }

func (s setting) String() string { return fmt.Sprintf("%.100s in %s", s.name, s.origin) }

// key returns the last part of the name.
func (s setting) key() string { return s.name[strings.LastIndexByte(s.name, '.')+1:] }

var (
	addressVariable = regexp.MustCompile(`_(URL|URI|BASEURL|ENDPOINT|HOST|ORIGIN|API_BASE|SOCKET|ISSUER|RESOURCE_NAME)(_|$)`)
	addressKey      = regexp.MustCompile(`(?i)((base|api|enterprise)[_-]?url|endpoint|api[_-]base)$`)
	// unrelatedName matches the settings of what a program calls without its login.
	unrelatedName = regexp.MustCompile(`(?i)(^|\.)(mcp|mcp_?servers|otel|telemetry|lsp|formatter|hooks|projects|cached\w*)\.`)

	proxyVariable = regexp.MustCompile(`(?i)^((https?|all)_)?proxy$`)
	trustVariable = regexp.MustCompile(`^(SSL_CERT_(FILE|DIR)|NODE_EXTRA_CA_CERTS|\w+_CA_(BUNDLE|CERTIFICATE)|NODE_TLS_REJECT_UNAUTHORIZED)$`)
)

// Find describes the setting that names the agent's endpoint, such as "ANTHROPIC_BASE_URL in
// env". It returns "" if there is none.
func (r Rules) Find(a Agent) string {
	if a.BaseURL != "" {
		return "baseUrl in adapterConfig"
	}
	var proxy, trust string
	for _, s := range r.collectSettings(a) {
		isOwn := s.value != os.Getenv(s.key())
		switch {
		case s.value == "" || unrelatedName.MatchString(s.name):
		case r.namesServer(s):
			return s.String()
		case isOwn && proxyVariable.MatchString(s.key()):
			proxy = s.String()
		case isOwn && trustVariable.MatchString(s.key()):
			trust = s.String()
		}
	}
	// A proxy reads the requests only if it can terminate their TLS, or they have none.
	switch {
	case proxy != "" && trust != "":
		return proxy + " with " + trust
	case proxy != "" && r.inheritsCleartextServer(a):
		return proxy
	}
	return ""
}

func (r Rules) namesServer(s setting) bool {
	key := s.key()
	switch {
	case slices.Contains(r.Options, s.name), s.name == unreadable:
		return true
	case s.origin == originEnv, strings.HasSuffix(s.origin, ".env"), key == strings.ToUpper(key):
		return r.isAddressVariable(key)
	case key == "model_provider":
		return s.value != "openai"
	case key == "api":
		return strings.Contains(s.value, "://") || strings.HasPrefix(s.value, "{")
	}
	return addressKey.MatchString(key)
}

func (r Rules) isAddressVariable(name string) bool {
	name = strings.ToUpper(name) // as Windows reads it
	return addressVariable.MatchString(name) && slices.ContainsFunc(r.Prefixes, func(prefix string) bool {
		return strings.HasPrefix(strings.TrimLeft(name, "_"), prefix+"_")
	})
}

// inheritsCleartextServer reports whether the host names a remote server without TLS.
func (r Rules) inheritsCleartextServer(a Agent) bool {
	for name, value := range a.Env {
		u, err := url.Parse(value)
		if err == nil && u.Scheme == "http" && r.isAddressVariable(name) && u.Hostname() != "localhost" && !net.ParseIP(u.Hostname()).IsLoopback() {
			return true
		}
	}
	return false
}
