package pgtest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

// CertificateUser is the role that a [SecureServer] authenticates by client certificate.
const CertificateUser = "certified"

// hostRules trust the superuser and the Unix socket. Other users need TLS.
const hostRules = `local all all trust
host all postgres 127.0.0.1/32 trust
hostssl all ` + CertificateUser + ` 127.0.0.1/32 cert
hostssl all all 127.0.0.1/32 scram-sha-256
`

// SecureServer is a server with TLS, password authentication and a Unix socket.
// Its certificate is valid for 127.0.0.1 only.
type SecureServer struct {
	*Server
	SocketDir string
	// RootCert signed the server's and the client's certificate. OtherRootCert signed neither.
	RootCert, OtherRootCert string
	ClientCert, ClientKey   string
}

// StartSecure returns a SecureServer for one test.
func StartSecure(t testing.TB) *SecureServer {
	t.Helper()
	server := Start(t)
	server.Crash()
	path := func(name string) string { return filepath.Join(server.dir, name) }
	root := issueCertificate(t, path("root"), "root", nil)
	issueCertificate(t, path("other"), "other", nil)
	issueCertificate(t, path("server"), "server", root)
	issueCertificate(t, path("client"), CertificateUser, root)
	check(t, os.WriteFile(path("hba.conf"), []byte(hostRules), 0o644))
	check(t, confine(&exec.Cmd{Dir: path("server.key")})) // the server must own its key
	check(t, server.launch("-c", "fsync=off", "-c", "ssl=on", "-c", "ssl_cert_file="+path("server.crt"), "-c", "ssl_key_file="+path("server.key"),
		"-c", "ssl_ca_file="+path("root.crt"), "-c", "hba_file="+path("hba.conf"), "-c", "unix_socket_directories="+server.dir,
		"-c", "password_encryption=scram-sha-256"))
	return &SecureServer{
		Server: server, SocketDir: server.dir,
		RootCert: path("root.crt"), OtherRootCert: path("other.crt"), ClientCert: path("client.crt"), ClientKey: path("client.key"),
	}
}

type keyPair struct {
	certificate *x509.Certificate
	key         *ecdsa.PrivateKey
}

// issueCertificate writes stem.crt and stem.key. Without an issuer it makes a root certificate.
func issueCertificate(t testing.TB, stem, commonName string, issuer *keyPair) *keyPair {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(t, err)
	pair := &keyPair{key: key, certificate: &x509.Certificate{
		Subject: pkix.Name{CommonName: commonName}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
		IsCA: issuer == nil, BasicConstraintsValid: true,
	}}
	if issuer == nil {
		issuer = pair
	}
	certificateDER, err := x509.CreateCertificate(rand.Reader, pair.certificate, issuer.certificate, key.Public(), issuer.key)
	check(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	check(t, err)
	check(t, os.WriteFile(stem+".crt", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificateDER}), 0o644))
	check(t, os.WriteFile(stem+".key", pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}), 0o600))
	return pair
}
