package paperclip

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/adapter/sandbox"
	"github.com/paperclip/paperclip/budget"
	"github.com/paperclip/paperclip/company/secret"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/heartbeat"
	"github.com/paperclip/paperclip/internal/keyring"
	"github.com/paperclip/paperclip/internal/masterkey"
	"github.com/paperclip/paperclip/issue"
	"github.com/paperclip/paperclip/plugin"
)

// The defaults of a [Config].
const (
	DefaultMaxRuns = 16
	DefaultPoll    = time.Second
)

// MasterKeySize is the length of [Config.MasterKey] in bytes.
const MasterKeySize = keyring.KeySize

// Config configures an engine. Only Store is required.
type Config struct {
	Store Store
	// Adapters are the runtimes that agents may use.
	Adapters []Adapter
	// APIURL is where agents reach api.Handler, without the final /api, such as
	// "http://127.0.0.1:3100". Agents that are Go functions need none.
	APIURL string
	// DataDir holds the homes and workspaces of local agents and plugins, and the master key if
	// none is given. An engine that is restarted on it recovers its runs at once. If it is empty,
	// homes and workspaces go to "paperclip-go" in [os.UserConfigDir], no key is kept, and a
	// restart waits for the Lease.
	DataDir string
	// MasterKey, of [MasterKeySize] bytes, signs run tokens and protects secrets, hidden
	// configuration and webhooks. Nodes that share a store must share it: [New] rejects any
	// other than the store's. If it is nil, it is kept in the file master.key of DataDir. With
	// no DataDir either, it is random and lasts as long as the engine, which then refuses to
	// keep secrets itself or to make webhooks, and cannot start on a store that has a key.
	MasterKey []byte
	// Sandbox confines local agents, completion checks and workspace commands. Nil means
	// sandbox.Default(), and sandbox.None() turns it off.
	Sandbox adapter.Sandbox
	// Hidden are files and directories that no agent may use, whatever a board grants.
	// DataDir and the store's own files always are.
	Hidden []string
	// Plugins run in this process, unconfined. Start installs them, and each company's board may
	// then enable them. Plugins that are programs are installed with [plugin.Service.Install].
	Plugins []plugin.InProcess
	// PluginTimeout is how long a plugin gets to answer a call, in real time. Zero means 30 seconds.
	PluginTimeout time.Duration
	// AllowPrivate lists the origins, such as "http://127.0.0.1:8080", that webhooks and
	// plugins' outbound requests may reach although they are not public. The httpagent and
	// openclaw adapters have lists of their own.
	AllowPrivate []string
	// MaxRuns is the most runs that this node executes at once. Zero means 16.
	MaxRuns int
	// Prices add to and override budget.DefaultPrices, by model name.
	Prices map[string]budget.Price
	// SecretProviders are vaults beside the built-in one, by the name that a secret gives.
	SecretProviders map[string]secret.Provider
	// CheckCompletion, if set, is asked whenever someone marks an issue done. Its error
	// keeps the issue open and is shown to the agent. It runs outside the transaction,
	// with the caller's context.
	CheckCompletion func(context.Context, issue.Issue) error
	// CheckCommands lets boards give an issue a shell command as its completion check. That
	// is a shell on this machine for every board member, as a local adapter is.
	CheckCommands bool
	// Workspaces lets boards give projects directories, repositories and set-up commands on this
	// machine. A local adapter gives them as much, and so implies it.
	Workspaces bool
	// Poll is how often the engine looks for other processes' commits, of which it
	// usually hears at once. Zero means every second.
	Poll time.Duration
	// Lease is how long this node may be silent before others take over its runs. Nodes
	// of a store may differ in it. Zero means 20 seconds, and the least is one.
	Lease time.Duration
	// Retention is how long the logs and events of runs are kept. Zero means 90 days, and
	// a negative value for ever. Runs, the ledger and the audit log are always kept.
	Retention time.Duration
	// Clock defaults to the system's.
	Clock Clock
	// Logger hears of runs, escalations, budget stops and trouble that no caller does. Nil is silent.
	Logger *slog.Logger
	// MeterProvider gets metrics of the queue, runs and spending, and TracerProvider a trace
	// of each run. Nil means none: OpenTelemetry's global providers are never used.
	MeterProvider  metric.MeterProvider
	TracerProvider trace.TracerProvider

	// These are empty unless the host chose a DataDir.
	keyPath, nodeDir string
}

func configError(field, format string, args ...any) error {
	return fmt.Errorf("paperclip: Config."+field+": "+format, args...)
}

// complete checks c and fills in its defaults.
func (c Config) complete() (_ Config, err error) {
	switch {
	case c.Store == nil:
		return c, configError("Store", "is required")
	case c.MaxRuns < 0:
		return c, configError("MaxRuns", "must not be negative")
	case c.Lease != 0 && c.Lease < time.Second:
		return c, configError("Lease", "must be at least a second")
	case c.PluginTimeout < 0:
		return c, configError("PluginTimeout", "must not be negative")
	case c.Poll < 0:
		return c, configError("Poll", "must not be negative")
	case c.MasterKey != nil && len(c.MasterKey) != MasterKeySize:
		return c, configError("MasterKey", "must be %d bytes, not %d", MasterKeySize, len(c.MasterKey))
	}
	if u, err := url.Parse(c.APIURL); c.APIURL != "" && (err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https") {
		return c, configError("APIURL", "must be an http or https URL")
	}
	for model, price := range c.Prices {
		if err := core.Validate(price); err != nil {
			return c, configError("Prices", "%s: %w", model, err)
		}
	}
	c.APIURL = strings.TrimSuffix(strings.TrimRight(c.APIURL, "/"), "/api")
	c.MaxRuns, c.Poll = cmp.Or(c.MaxRuns, DefaultMaxRuns), cmp.Or(c.Poll, DefaultPoll)
	c.Lease, c.Retention = cmp.Or(c.Lease, heartbeat.DefaultLease), cmp.Or(c.Retention, heartbeat.DefaultRetention)
	c.PluginTimeout = cmp.Or(c.PluginTimeout, plugin.DefaultTimeout)
	c.Logger = cmp.Or(c.Logger, slog.New(slog.DiscardHandler))
	if c.Clock == nil {
		c.Clock = core.SystemClock{}
	}
	for name, p := range c.SecretProviders {
		if p == nil || name == "" || name == secret.Local {
			return c, configError("SecretProviders", "%q is nil, or its name is not free", name)
		}
	}
	chosen := c.DataDir != ""
	if !chosen {
		base, _ := os.UserConfigDir() // without one, the working directory serves
		c.DataDir = filepath.Join(base, "paperclip-go")
	}
	c.DataDir, err = filepath.Abs(c.DataDir)
	if chosen {
		c.keyPath, c.nodeDir = filepath.Join(c.DataDir, masterkey.FileName), filepath.Join(c.DataDir, "nodes")
	}
	if c.Sandbox == nil {
		c.Sandbox = sandbox.Default()
	}
	c.Hidden = append(slices.Clone(c.Hidden), c.DataDir)
	c.Hidden = append(c.Hidden, c.Store.Files()...)
	for i := 0; i < len(c.Hidden) && err == nil; i++ {
		c.Hidden[i], err = filepath.Abs(c.Hidden[i])
	}
	return c, err
}

// masterKeyConfig returns where the master key of a completed Config is.
func (c Config) masterKeyConfig(adapters *adapter.Set) masterkey.Config {
	return masterkey.Config{Store: c.Store, Adapters: adapters, Clock: c.Clock, Key: c.MasterKey, Path: c.keyPath}
}
