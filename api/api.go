// Package api serves an engine over HTTP, with the paths, fields and statuses of
// Paperclip's REST API. The routes are described at /api/openapi.json, and
// /api/mcp serves the tools of package mcp.
//
//	mux.Handle("/api/", api.Handler(eng, nil))
//
// Handlers only translate: the engine enforces every authorization check and rule.
package api

import (
	"cmp"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"path"
	"runtime/debug"
	"strings"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/api/internal/wire"
	"github.com/paperclip/paperclip/core"
)

// Limits on requests.
const (
	// MaxBody bounds a request's body, in bytes.
	MaxBody = 10 << 20
	// DefaultAgentRate and DefaultAgentBurst are the defaults of [Options.AgentRate] and AgentBurst.
	DefaultAgentRate  = 2000
	DefaultAgentBurst = 10_000
	// MaxWebhookBody bounds a webhook's body, in bytes.
	MaxWebhookBody = core.MaxJSON
	// DefaultWebhookRate and DefaultWebhookBurst are those of [Options.WebhookRate] and WebhookBurst.
	DefaultWebhookRate  = 2
	DefaultWebhookBurst = 200
)

// Options configure a handler. The zero value is safe.
type Options struct {
	// Authenticate identifies the host's own users. It is called only for requests that carry neither
	// a bearer token nor an agent's run header, which only the engine authenticates. If it returns an
	// error, the zero Actor or the system actor, the request is rejected.
	Authenticate func(*http.Request) (core.Actor, error)
	// Hosts are the names, with or without a port, that the Host header may have besides that of the
	// engine's APIURL and, for a request that arrives on a loopback address, a loopback host. If Hosts
	// is empty, a request that arrives on any other address is accepted.
	Hosts []string
	// Origins are the web origins, such as "https://board.example.com", that may make cross-origin requests.
	Origins []string
	// AgentRate is the number of requests per second that each agent credential may make once it has
	// exhausted AgentBurst. Zero means the defaults, and a negative rate no limit.
	AgentRate  float64
	AgentBurst int
	// WebhookRate and WebhookBurst are the same for the deliveries to each webhook.
	WebhookRate  float64
	WebhookBurst int
	// Logger receives the failures whose cause is hidden from the caller. Nil disables logging.
	Logger *slog.Logger
}

type server struct {
	*paperclip.Engine
	options     Options
	hosts       wire.Hosts
	crossOrigin http.CrossOriginProtection
	// agents and webhooks are the rate limiters for agent credentials and webhook deliveries.
	agents, webhooks *limiter
	mux              *http.ServeMux
	// paths holds the operations by path and method, and roots the paths' first segments.
	paths map[string]map[string]*operation
	roots map[string]bool
}

// Handler returns the API of an engine. It may be mounted under any prefix, stripped or
// not, and starts no goroutine. opts may be nil.
func Handler(eng *paperclip.Engine, opts *Options) http.Handler {
	s := &server{Engine: eng, mux: http.NewServeMux(), paths: map[string]map[string]*operation{}, roots: map[string]bool{}}
	if opts != nil {
		s.options = *opts
	}
	s.options.Logger = cmp.Or(s.options.Logger, slog.New(slog.DiscardHandler))
	s.webhooks = newLimiter(cmp.Or(s.options.WebhookRate, DefaultWebhookRate), cmp.Or(max(s.options.WebhookBurst, 0), DefaultWebhookBurst))
	s.agents = newLimiter(cmp.Or(s.options.AgentRate, DefaultAgentRate), cmp.Or(max(s.options.AgentBurst, 0), DefaultAgentBurst))
	s.hosts = wire.NewHosts(eng.APIURL(), s.options.Hosts)
	s.mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) { s.dispatchMethod(w, r, nil) })
	s.metaRoutes()
	s.companyRoutes()
	s.memberRoutes()
	s.goalRoutes()
	s.projectRoutes()
	s.agentRoutes()
	s.adapterRoutes()
	s.hireRoutes()
	s.revisionRoutes()
	s.sessionRoutes()
	s.issueRoutes()
	s.contextRoutes()
	s.inboxRoutes()
	s.diagnosticRoutes()
	s.commentRoutes()
	s.documentRoutes()
	s.workProductRoutes()
	s.attachmentRoutes()
	s.labelRoutes()
	s.interactionRoutes()
	s.holdRoutes()
	s.approvalRoutes()
	s.secretRoutes()
	s.costRoutes()
	s.budgetRoutes()
	s.wakeRoutes()
	s.runRoutes()
	s.routineRoutes()
	s.triggerRoutes()
	s.unattendedRoutes()
	s.skillRoutes()
	s.bundleRoutes()
	s.workspaceRoutes()
	s.packageRoutes()
	s.liveRoutes()
	s.pluginRoutes()
	s.pluginHookRoutes()
	s.webhookRoutes()
	s.mountMCP()
	return s
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	defer func() {
		if p := recover(); p == http.ErrAbortHandler { //nolint:errorlint // net/http compares it so
			panic(p)
		} else if p != nil {
			s.writeError(w, r, fmt.Errorf("panic: %v\n%s", p, debug.Stack()))
		}
	}()
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	if err := s.checkSource(r); err != nil {
		s.writeError(w, r, err)
		return
	}
	if s.shareWithOrigin(w, r) {
		return
	}
	inner := r.WithContext(withOriginal(r))
	inner.URL = &url.URL{RawPath: s.relativePath(r), RawQuery: r.URL.RawQuery}
	inner.URL.Path, _ = url.PathUnescape(inner.URL.RawPath) // EscapedPath made it
	inner.RequestURI = ""
	s.mux.ServeHTTP(w, inner)
}

// relativePath returns the escaped path of r below the API's mount point, which is the
// first of these that a known first segment follows: the pattern that the host's mux
// matched, a segment "api", or nothing.
func (s *server) relativePath(r *http.Request) string {
	whole := path.Clean("/" + r.URL.EscapedPath())
	known := func(rest string) bool { return s.roots[firstSegment(rest)] }
	if _, mount, ok := strings.Cut(r.Pattern, "/"); ok && strings.HasSuffix(mount, "/") {
		if rest, ok := strings.CutPrefix(whole, "/"+mount); ok && known(rest) {
			return "/" + rest
		}
	}
	for rest := whole; ; {
		_, after, ok := strings.Cut(rest, "/api/")
		if !ok {
			return whole
		}
		rest = "/" + after
		if known(after) {
			return rest
		}
	}
}

func firstSegment(relative string) string {
	first, _, _ := strings.Cut(relative, "/")
	return first
}
