// Package egress makes HTTP requests to addresses that users configure, without
// letting those requests reach the host's own network.
package egress

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"syscall"
	"time"
)

// ErrPrivate is returned for an address that is not public.
var ErrPrivate = errors.New("the address is private")

// NewClient returns a client that connects only to public addresses, unless the request's
// origin is one of allowPrivate, such as "http://127.0.0.1:8080". The check is on the address
// being dialled, so DNS rebinding cannot bypass it.
//
// The client uses no proxy and follows no redirect. Once its requests have ended,
// CloseIdleConnections ends its goroutines, and leaves it usable.
func NewClient(allowPrivate []string) (*http.Client, error) {
	r := &router{allowed: map[string]bool{}, unrestricted: newTransport(nil), publicOnly: newTransport(rejectPrivate)}
	for i, origin := range allowPrivate {
		u, err := url.Parse(strings.TrimSpace(origin))
		if err != nil || u.User != nil { // not quoted, since it may hold a password
			return nil, fmt.Errorf("entry %d is not an origin such as http://127.0.0.1:8080", i+1)
		}
		if defaultPort(u) == "" || u.Hostname() == "" || strings.Contains(u.Host, "*") || strings.Trim(u.Path, "/")+u.RawQuery+u.Fragment != "" {
			return nil, fmt.Errorf("%q is not an origin such as http://127.0.0.1:8080", origin)
		}
		r.allowed[Origin(u)] = true
	}
	return &http.Client{
		Transport:     r,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}, nil
}

// Listed reports whether u's origin is on the allow-list of a client that [NewClient] made.
func Listed(client *http.Client, u *url.URL) bool {
	r, ok := client.Transport.(*router)
	return ok && r.allowed[Origin(u)]
}

// Origin returns the scheme, host and port of u, as an allow-list would name them. A
// WebSocket has the origin of the HTTP request that opens it.
func Origin(u *url.URL) string {
	return strings.Replace(u.Scheme, "ws", "http", 1) + "://" + net.JoinHostPort(strings.ToLower(u.Hostname()), cmp.Or(u.Port(), defaultPort(u)))
}

func defaultPort(u *url.URL) string {
	switch u.Scheme {
	case "http", "ws":
		return "80"
	case "https", "wss":
		return "443"
	}
	return ""
}

// router selects the transport for a request's origin.
type router struct {
	allowed                  map[string]bool
	unrestricted, publicOnly *http.Transport
}

func (r *router) RoundTrip(req *http.Request) (*http.Response, error) {
	if r.allowed[Origin(req.URL)] {
		return r.unrestricted.RoundTrip(req)
	}
	return r.publicOnly.RoundTrip(req)
}

func (r *router) CloseIdleConnections() {
	r.unrestricted.CloseIdleConnections()
	r.publicOnly.CloseIdleConnections()
}

func newTransport(control func(network, address string, conn syscall.RawConn) error) *http.Transport {
	const idle = 1024 // one for each run of a busy node, even if all call one endpoint
	return &http.Transport{
		DialContext:            (&net.Dialer{Timeout: 30 * time.Second, Control: control}).DialContext,
		ForceAttemptHTTP2:      true,
		TLSHandshakeTimeout:    10 * time.Second,
		MaxIdleConns:           idle,
		MaxIdleConnsPerHost:    idle,
		IdleConnTimeout:        30 * time.Second,
		MaxResponseHeaderBytes: 256 << 10,
	}
}

func rejectPrivate(_, address string, _ syscall.RawConn) error {
	if addr, err := netip.ParseAddrPort(address); err != nil || !Public(addr.Addr()) {
		return ErrPrivate
	}
	return nil
}
