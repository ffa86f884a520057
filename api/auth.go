package api

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"github.com/paperclip/paperclip/api/internal/wire"
	"github.com/paperclip/paperclip/core"
)

const runHeader = "X-Paperclip-Run-Id"

// checkSource rejects cross-origin requests, and DNS rebinding to a loopback address.
func (s *server) checkSource(r *http.Request) error {
	if err := s.hosts.Check(r); err != nil {
		return err
	}
	origin := r.Header.Get("Origin")
	if origin == "" || wire.ContainsFold(s.options.Origins, origin) {
		return nil
	}
	// The standard check exempts GET, but a WebSocket handshake is a GET that carries cookies.
	asWrite := &http.Request{Method: http.MethodPost, Host: r.Host, URL: r.URL, Header: r.Header}
	downgraded := r.TLS != nil && strings.HasPrefix(origin, "http://")
	if downgraded || s.crossOrigin.Check(asWrite) != nil {
		return core.Errorf(core.ErrForbidden, "pages of %.100q may not call this server", origin).WithCode("origin_not_allowed")
	}
	return nil
}

// shareWithOrigin lets a listed origin's pages read the response. It reports whether r
// was a preflight request, which it has then answered.
func (s *server) shareWithOrigin(w http.ResponseWriter, r *http.Request) bool {
	origin, h := r.Header.Get("Origin"), w.Header()
	if origin == "" || !wire.ContainsFold(s.options.Origins, origin) {
		return false
	}
	h.Set("Access-Control-Allow-Origin", origin)
	h.Set("Access-Control-Allow-Credentials", "true")
	h.Add("Vary", "Origin")
	if r.Method != http.MethodOptions {
		return false
	}
	h.Set("Access-Control-Allow-Methods", "GET, POST, PUT, PATCH, DELETE")
	h.Set("Access-Control-Allow-Headers", r.Header.Get("Access-Control-Request-Headers"))
	w.WriteHeader(http.StatusNoContent)
	return true
}

type originalKey struct{}

// withOriginal returns a context that carries r as the host passed it in.
func withOriginal(r *http.Request) context.Context {
	return context.WithValue(r.Context(), originalKey{}, r)
}

func originalRequest(r *http.Request) *http.Request {
	if outer, ok := r.Context().Value(originalKey{}).(*http.Request); ok {
		return outer
	}
	return r
}

// authenticate returns the actor of a request, and applies the rate limit if that is an agent.
func (s *server) authenticate(r *http.Request) (core.Actor, error) {
	a, err := s.identifyActor(r)
	if err == nil && a.IsAgent() {
		token, _ := bearerToken(r)
		err = s.agents.takeToken(s.Clock().Now(), credentialOf(a.Agent, token))
	}
	return a, err
}

func (s *server) identifyActor(r *http.Request) (core.Actor, error) {
	token, isBearer := bearerToken(r)
	switch run := r.Header.Get(runHeader); {
	case isBearer:
		return s.authenticateBearer(r.Context(), token, run)
	case s.options.Authenticate != nil && run == "":
		return s.hostUser(originalRequest(r))
	}
	return core.Actor{}, core.Errorf(core.ErrUnauthenticated, "send a key or a run token as Authorization: Bearer")
}

// withQueryToken returns r with its ?token= as its bearer token, unless it has one.
func withQueryToken(r *http.Request) *http.Request {
	query := r.URL.Query()
	if _, isBearer := bearerToken(r); !isBearer && query.Has("token") {
		r = r.Clone(r.Context())
		r.Header.Set("Authorization", "Bearer "+query.Get("token"))
	}
	return r
}

func bearerToken(r *http.Request) (token string, ok bool) {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return "", false
	}
	return strings.TrimSpace(token), true
}

func (s *server) authenticateBearer(ctx context.Context, token, run string) (core.Actor, error) {
	id, malformed := core.ParseID[core.RunID](run)
	a, err := s.Keys.Authenticate(ctx, token, id)
	if err == nil && a.IsAgent() && run != "" && malformed != nil {
		return a, core.Invalid(runHeader, "must be a UUID")
	}
	return a, err
}

func (s *server) hostUser(r *http.Request) (core.Actor, error) {
	a, err := s.options.Authenticate(r)
	if _, ours := errors.AsType[*core.Error](err); ours {
		return a, err
	}
	if err == nil {
		_, err = core.ActorFrom(core.WithActor(r.Context(), a))
	}
	if err != nil || a.Kind == core.KindSystem {
		s.options.Logger.DebugContext(r.Context(), "api: Options.Authenticate gave no person or agent", "error", err)
		return a, core.Errorf(core.ErrUnauthenticated, "sign in, or send a key as Authorization: Bearer")
	}
	return a, nil
}
