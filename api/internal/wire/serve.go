package wire

import (
	"cmp"
	"context"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/paperclip/paperclip/core"
)

// Hosts are the host names that a server accepts.
type Hosts struct {
	// own is the host name of the engine's APIURL.
	own    string
	listed []string
}

// NewHosts returns the Hosts that api.Options describes.
func NewHosts(apiURL string, listed []string) Hosts {
	own, _ := url.Parse(apiURL) // the engine has checked it
	return Hosts{own.Hostname(), listed}
}

// Check rejects a request whose Host is not allowed, which prevents DNS rebinding to a loopback address.
func (h Hosts) Check(r *http.Request) error {
	if h.allow(r) {
		return nil
	}
	return core.Errorf(core.ErrForbidden, "this server does not answer to the host %.100q", r.Host).WithCode("host_not_allowed")
}

func (h Hosts) allow(r *http.Request) bool {
	name := (&url.URL{Host: r.Host}).Hostname()
	if name != "" && strings.EqualFold(name, h.own) || ContainsFold(h.listed, name) || ContainsFold(h.listed, r.Host) {
		return true
	}
	if local, ok := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr); !ok || !local.IP.IsLoopback() {
		return len(h.listed) == 0
	}
	ip, _ := netip.ParseAddr(name)
	return ip.IsLoopback() || strings.EqualFold(name, "localhost")
}

// ContainsFold reports whether a host or an origin is in a list.
func ContainsFold(list []string, s string) bool {
	return slices.ContainsFunc(list, func(entry string) bool { return strings.EqualFold(strings.TrimSuffix(entry, "/"), s) })
}

// Servers ends long requests with their HTTP servers, whose Shutdown would otherwise wait for them.
type Servers struct {
	mu      sync.Mutex
	serving map[*http.Server]context.Context
}

// Bind returns a request's context such that it also ends when its server shuts down.
func (s *Servers) Bind(ctx context.Context) (_ context.Context, release func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	host, _ := ctx.Value(http.ServerContextKey).(*http.Server)
	if s.serving == nil {
		s.serving = map[*http.Server]context.Context{}
	}
	if s.serving[host] == nil {
		serving, shutDown := context.WithCancel(context.Background())
		s.serving[host] = serving
		cmp.Or(host, &http.Server{}).RegisterOnShutdown(shutDown) //nolint:gosec // a placeholder that serves nothing
	}
	ctx, cancel := context.WithCancel(ctx)
	forget := context.AfterFunc(s.serving[host], cancel)
	return ctx, func() {
		forget()
		cancel()
	}
}
