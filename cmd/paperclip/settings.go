package main

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/cmd/paperclip/internal/local"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/masterkey"
)

// The environment variables that serve reads.
const (
	envDatabase     = local.EnvDatabase
	envBoardToken   = "PAPERCLIP_BOARD_TOKEN"
	envMasterKey    = local.EnvMasterKey
	envNewMasterKey = "PAPERCLIP_SECRETS_NEW_MASTER_KEY"
	envAllowList    = "PAPERCLIP_HTTP_ADAPTER_PRIVATE_ENDPOINT_ALLOWLIST"
)

// settings are the flags and the environment of serve.
type settings struct {
	listen, apiURL, dataDir string
	metricsListen           string
	logLevel, logFormat     string
	allowHosts              []string
	maxRuns                 int
	noSandbox, demo         bool
	drain, lease, retention time.Duration

	databaseURL, boardToken string
	masterKey               []byte
	allowPrivate            []string
}

func (s *settings) addFlags(cmd *cobra.Command) {
	f := cmd.Flags()
	f.StringVar(&s.listen, "listen", "127.0.0.1:3100", "`address` to listen on; port 0 picks a free one")
	f.StringVar(&s.dataDir, "data-dir", local.DefaultDir(), "`directory` for the database, the master key and agents' files")
	f.IntVar(&s.maxRuns, "max-runs", paperclip.DefaultMaxRuns, "most runs that this server executes at once")
	f.StringVar(&s.apiURL, "api-url", "", "`URL` at which agents reach this server (default: the listen address)")
	f.StringSliceVar(&s.allowHosts, "allow-host", nil, "further host `name` that clients may call this server by; repeatable")
	f.BoolVar(&s.noSandbox, "no-sandbox", false, "let local agents use all that this user can, the server's own keys included")
	f.BoolVar(&s.demo, "demo", false, "serve a throwaway company of scripted agents, which costs nothing and keeps nothing")
	f.DurationVar(&s.drain, "drain", 10*time.Second, "time that live runs get to finish at shutdown")
	f.DurationVar(&s.lease, "lease", heartbeat.DefaultLease, "time that a silent server gets before others take over its runs")
	f.DurationVar(&s.retention, "retention", heartbeat.DefaultRetention, "time that runs' logs and events are kept; negative keeps them for ever")
	f.StringVar(&s.metricsListen, "metrics-listen", "", "`address` at which Prometheus may scrape /metrics, without a key (default: none)")
	f.StringVar(&s.logLevel, "log-level", "info", "least `level` that is logged: debug, info, warn or error")
	f.StringVar(&s.logFormat, "log-format", "text", "`format` of the log: text or json")
}

// resolve checks the flags and reads the environment.
func (s *settings) resolve() error {
	switch u, err := url.Parse(s.apiURL); {
	case s.apiURL != "" && (err != nil || u.Host == "" || u.User != nil || u.RawQuery+u.Fragment != "" || u.Scheme != "http" && u.Scheme != "https"):
		return errors.New("--api-url must be a URL such as https://paperclip.example.com, with no credentials or query")
	case s.listen == "": // the net package would take it for every interface
		return errors.New("--listen must be an address such as 127.0.0.1:3100")
	case s.dataDir == "":
		return errors.New("--data-dir must name a directory for the server's files")
	case s.maxRuns < 1:
		return fmt.Errorf("--max-runs must be at least 1, not %d", s.maxRuns)
	case s.drain < 0:
		return fmt.Errorf("--drain must not be negative, but is %s", s.drain)
	case s.lease < time.Second:
		return fmt.Errorf("--lease must be at least 1s, not %s", s.lease)
	case s.retention == 0: // it could mean none or all
		return errors.New("--retention must be a time such as 720h, or -1s to keep logs for ever")
	}
	s.databaseURL, s.boardToken = local.Getenv(envDatabase), local.Getenv(envBoardToken)
	s.allowPrivate = strings.FieldsFunc(local.Getenv(envAllowList), func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
	var err error
	s.masterKey, err = readKeyVariable(envMasterKey)
	return err
}

// readKeyVariable returns the master key in an environment variable, or nil if that is not set.
func readKeyVariable(name string) ([]byte, error) {
	encoded := local.Getenv(name)
	if encoded == "" {
		return nil, nil
	}
	key, err := masterkey.Parse(name, encoded)
	if err != nil {
		return nil, fmt.Errorf("%w; make one with \"openssl rand -base64 %d\"", err, paperclip.MasterKeySize)
	}
	return key, nil
}

// unsetSecretVariables takes the server's own secrets out of its environment.
func unsetSecretVariables() (err error) {
	for _, name := range []string{envDatabase, "PGPASSWORD", envBoardToken, envMasterKey, envNewMasterKey} {
		err = errors.Join(err, os.Unsetenv(name))
	}
	return err
}

// localURL returns the URL at which this machine reaches a listener.
func localURL(addr *net.TCPAddr) string {
	host := addr.IP.String()
	if addr.IP.IsUnspecified() {
		host = "127.0.0.1" // a wildcard listener takes IPv4 as well
	}
	return "http://" + net.JoinHostPort(host, strconv.Itoa(addr.Port))
}
