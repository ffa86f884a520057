package mockmodel

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"time"
)

// handshakeLatency simulates network latency. Gemini CLI resets a tunnel whose server answers at once.
const handshakeLatency = 100 * time.Millisecond

// Proxy is an HTTP proxy on loopback that answers for every server with one handler, so that a
// CLI whose addresses are fixed reaches a mock. It connects to nothing else.
type Proxy struct {
	// URL is the proxy's, and CACertificate the PEM certificate that clients must trust.
	URL           string
	CACertificate []byte

	front, back *httptest.Server
}

// NewProxy starts a proxy. The caller closes it.
func NewProxy(handler http.Handler) (*Proxy, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	ca := &x509.Certificate{
		Subject: pkix.Name{CommonName: "mockmodel"}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour),
	}
	der, err := x509.CreateCertificate(rand.Reader, ca, ca, key.Public(), key)
	if err != nil {
		return nil, err
	}
	p := &Proxy{CACertificate: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), back: httptest.NewUnstartedServer(handler)}
	p.back.Config.ErrorLog = log.New(io.Discard, "", 0) // an exiting CLI drops its handshakes
	p.back.TLS = &tls.Config{GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
		time.Sleep(handshakeLatency)
		leaf := &x509.Certificate{
			Subject: pkix.Name{CommonName: hello.ServerName}, DNSNames: []string{hello.ServerName}, NotBefore: ca.NotBefore, NotAfter: ca.NotAfter,
			ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		}
		der, err := x509.CreateCertificate(rand.Reader, leaf, ca, key.Public(), key)
		return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, err
	}}
	p.back.StartTLS()
	p.front = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodConnect {
			p.tunnel(w)
		} else {
			handler.ServeHTTP(w, r)
		}
	}))
	p.URL = p.front.URL
	return p, nil
}

// tunnel joins a client to the TLS server until either closes.
func (p *Proxy) tunnel(w http.ResponseWriter) {
	server, err := net.Dial("tcp", p.back.Listener.Addr().String())
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	defer func() { _ = server.Close() }()
	client, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer func() { _ = client.Close() }()
	_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
	go func() {
		_, _ = io.Copy(server, buffered)
		_ = server.Close()
	}()
	_, _ = io.Copy(client, server)
}

// Close stops the proxy.
func (p *Proxy) Close() {
	p.front.Close()
	p.back.Close()
}
