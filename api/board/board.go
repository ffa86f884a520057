// Package board serves the web pages from which people run an engine's companies.
//
//	mux.Handle("/board/", board.Handler(eng, nil))
//
// Pages are rendered on the server and load nothing from another host. They call the engine as the
// signed-in user, so the engine enforces every authorization check and rule.
package board

import (
	"cmp"
	"log/slog"
	"net/http"
	"net/url"
	"strings"

	"github.com/paperclip/paperclip"
	"github.com/paperclip/paperclip/api/internal/wire"
	"github.com/paperclip/paperclip/core"
)

// Options configure a handler. The zero value is safe.
type Options struct {
	// Authenticate identifies the host's own users, in place of the board's sign-in. If it returns an
	// error or an actor that is not a user, the request is rejected.
	Authenticate func(*http.Request) (core.Actor, error)
	// SignInURL is the redirect target for requests that Authenticate rejects. It may be empty.
	SignInURL string
	// Prefix is the path at which browsers see the board. It is needed only where that cannot be
	// derived from an [http.ServeMux] pattern or [http.StripPrefix], as behind a proxy that removes
	// it.
	Prefix string
	// Hosts are as in api.Options.
	Hosts []string
	// Banner is a line of text at the top of every page.
	Banner string
	// Logger receives the failures whose cause is hidden from the user. Nil disables logging.
	Logger *slog.Logger
}

const contentPolicy = "default-src 'self'; script-src 'self'; object-src 'none'; frame-src 'none'; " +
	"form-action 'self'; base-uri 'self'; frame-ancestors 'none'"

type server struct {
	*paperclip.Engine
	options   Options
	hosts     wire.Hosts
	servers   wire.Servers
	origins   http.CrossOriginProtection
	mux       *http.ServeMux
	renderers chan *renderer
}

// Handler returns the board of an engine. It may be mounted under any prefix, stripped or
// not, and starts no goroutine. opts may be nil.
func Handler(eng *paperclip.Engine, opts *Options) http.Handler {
	s := &server{Engine: eng, mux: http.NewServeMux(), renderers: make(chan *renderer, maxIdleRenderers)}
	if opts != nil {
		s.options = *opts
	}
	s.options.Logger = cmp.Or(s.options.Logger, slog.New(slog.DiscardHandler))
	s.hosts = wire.NewHosts(eng.APIURL(), s.options.Hosts)
	s.mux.HandleFunc("GET /static/{version}/{name}", serveAsset)
	s.addRoute("/", audienceUser, func(*requestContext) error { return errNoPage() })
	s.sessionRoutes()
	s.startRoutes()
	s.homeRoutes()
	s.approvalRoutes()
	s.interactionRoutes()
	s.issueRoutes()
	s.agentRoutes()
	s.runRoutes()
	s.costRoutes()
	s.planRoutes()
	s.settingRoutes()
	return s
}

// SignInLink returns the address that signs a person in with a token of agent.Keys.Invite.
// boardURL is where the board is mounted, such as "https://example.com/board".
func SignInLink(boardURL, token string) string {
	return strings.TrimRight(boardURL, "/") + "/sign-in?token=" + url.QueryEscape(token)
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	h := w.Header()
	h.Set("Content-Security-Policy", contentPolicy)
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("Referrer-Policy", "same-origin")
	h.Set("Cross-Origin-Opener-Policy", "same-origin")
	h.Set("Cache-Control", "no-store")
	if err := cmp.Or(s.hosts.Check(r), s.origins.Check(r)); err != nil {
		http.Error(w, err.Error(), http.StatusForbidden)
		return
	}
	prefix, path := s.splitMountPath(r)
	rc := &requestContext{server: s, w: w, outer: r, prefix: prefix}
	inner := r.WithContext(rc.attachToRequest(r.Context()))
	inner.URL = &url.URL{Path: path, RawQuery: r.URL.RawQuery}
	s.mux.ServeHTTP(w, inner)
}
