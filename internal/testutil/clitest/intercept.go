package clitest

import (
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/paperclip/paperclip/internal/testutil/mockmodel"
)

// Intercept gives this process, and so its agents, a proxy and a certificate authority by which
// handler answers for every server beyond loopback. Call it after [Isolate].
func Intercept(t testing.TB, handler http.Handler) {
	t.Helper()
	proxy, err := mockmodel.NewProxy(handler)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(proxy.Close)
	certificate := filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(certificate, proxy.CACertificate, 0o600); err != nil {
		t.Fatal(err)
	}
	for name, value := range map[string]string{
		"HTTPS_PROXY": proxy.URL, "HTTP_PROXY": proxy.URL, "NO_PROXY": "127.0.0.1,localhost",
		"SSL_CERT_FILE": certificate, "NODE_EXTRA_CA_CERTS": certificate,
	} {
		t.Setenv(name, value)
	}
}
