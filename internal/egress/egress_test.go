package egress_test

import (
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"

	"go.uber.org/goleak"

	"github.com/paperclip/paperclip/internal/egress"
)

// Public only classifies: nothing here is dialled.
func TestPublic(t *testing.T) {
	for want, addresses := range map[bool]string{
		true: `1.2.3.4 100.63.255.255 100.128.0.0 172.32.0.1 2600::1 ::ffff:1.2.3.4 64:ff9b::102:304 2002:102:304::1`,
		false: `127.0.0.1 127.9.9.9 10.0.0.1 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 100.127.255.255 224.0.0.1
			0.0.0.0 0.1.2.3 255.255.255.255 240.0.0.1 198.18.0.1 192.0.0.1 :: ::1 fe80::1 fe80::1%eth0 fc00::1 fec0::1 ff02::1
			::ffff:127.0.0.1 ::ffff:100.64.0.1 ::127.0.0.1 64:ff9b::7f00:1 64:ff9b::a00:1%eth0 64:ff9b:1::1 2002:a00:1::1 2001::1`,
	} {
		for addr := range strings.FieldsSeq(addresses) {
			if got := egress.Public(netip.MustParseAddr(addr)); got != want {
				t.Errorf("Public(%s) = %t", addr, got)
			}
		}
	}
}

func TestBadOriginsAreRejected(t *testing.T) {
	for _, origin := range []string{"", "localhost:80", "127.0.0.1", "ftp://a", "http://", "http://a/hook", "http://a?b", "http://*.a", "http://u:hunter2@a", "http://a:b"} {
		if _, err := egress.NewClient([]string{origin}); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v", origin, err)
		}
	}
}

// startServer starts a loopback server and counts the connections to it.
func startServer(t *testing.T, handler http.Handler) (string, *atomic.Int32) {
	var conns atomic.Int32
	server := httptest.NewUnstartedServer(handler)
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			conns.Add(1)
		}
	}
	server.Start()
	t.Cleanup(server.Close)
	return server.URL, &conns
}

func getStatus(client *http.Client, url string) (int, error) {
	resp, err := client.Get(url)
	if err != nil {
		return 0, err
	}
	return resp.StatusCode, resp.Body.Close()
}

func TestOnlyListedOriginsAreReached(t *testing.T) {
	unlisted, unlistedConns := startServer(t, http.NotFoundHandler())
	listed, listedConns := startServer(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Location", unlisted)
		w.WriteHeader(http.StatusFound)
	}))
	running := goleak.IgnoreCurrent()
	client, err := egress.NewClient([]string{" " + strings.ToUpper(listed) + "/"})
	if err != nil {
		t.Fatal(err)
	}
	for _, url := range []string{unlisted, strings.Replace(listed, "127.0.0.1", "localhost", 1), strings.Replace(listed, "http", "https", 1)} {
		if _, err := getStatus(client, url); !errors.Is(err, egress.ErrPrivate) {
			t.Errorf("%s: got %v", url, err)
		}
	}
	for range 2 {
		for range 10 {
			if status, err := getStatus(client, listed); status != http.StatusFound {
				t.Fatalf("got %d, %v", status, err)
			}
		}
		client.CloseIdleConnections()
		goleak.VerifyNone(t, running)
	}
	if listedConns.Load() != 2 || unlistedConns.Load() != 0 {
		t.Errorf("%d connections to the listed server, %d to the other", listedConns.Load(), unlistedConns.Load())
	}
}
