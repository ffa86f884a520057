package openclaw

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/hex"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"runtime"
	"strings"

	"github.com/paperclip/paperclip/adapter"
)

const (
	protocolVersion = 4
	// keyFile is in the agent's home.
	keyFile = ".openclaw-device.pem"
)

// credentials authenticate the client to the gateway.
type credentials struct {
	Config
	token, password string
	key             ed25519.PrivateKey // nil without a device
}

func loadCredentials(cfg Config, req *adapter.Request) (credentials, error) {
	h := cfg.header()
	bearer := func(name string) string { return strings.TrimPrefix(h.Get(name), "Bearer ") }
	creds := credentials{
		Config:   cfg,
		token:    strings.TrimSpace(cmp.Or(cfg.AuthToken, req.Env[tokenVariable], h.Get("X-Openclaw-Token"), bearer("X-Openclaw-Auth"), bearer("Authorization"))),
		password: cmp.Or(cfg.Password, req.Env[passwordVariable]),
	}
	if cfg.DisableDeviceAuth {
		return creds, nil
	}
	text, source := []byte(cmp.Or(cfg.DevicePrivateKeyPEM, req.Env[keyVariable])), "adapterConfig.devicePrivateKeyPem or "+keyVariable
	if len(text) == 0 {
		var err error
		if text, err = loadOrCreateKey(req.Dirs.Home); err != nil {
			return creds, adapter.Fail(adapter.Launch, "cannot load or create the device key %s in the agent's home: %v", keyFile, err)
		}
		source = keyFile + " in the agent's home"
	}
	// A key that was pasted may have a byte-order mark, or its line ends written as \n.
	if block, _ := pem.Decode([]byte(strings.ReplaceAll(strings.Trim(string(text), "\ufeff \t\r\n"), `\n`, "\n"))); block != nil {
		key, _ := x509.ParsePKCS8PrivateKey(block.Bytes)
		creds.key, _ = key.(ed25519.PrivateKey)
	}
	if creds.key == nil {
		return creds, adapter.Fail(adapter.Launch, "%s is no Ed25519 private key in PEM; `openssl genpkey -algorithm ed25519` makes one", source)
	}
	return creds, nil
}

// loadOrCreateKey returns the key stored in the home dir, which the first of any concurrent
// runs creates. If dir is empty, every run has a new key.
func loadOrCreateKey(dir string) ([]byte, error) {
	_, key, _ := ed25519.GenerateKey(nil)      // the system's source does not fail
	der, _ := x509.MarshalPKCS8PrivateKey(key) // nor does a key of this type
	generated := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der})
	if dir == "" {
		return generated, nil
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	home, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer func() { _ = home.Close() }()
	switch info, err := home.Lstat(keyFile); {
	case err != nil:
		staged := keyFile + "." + rand.Text()
		defer func() { _ = home.Remove(staged) }()
		if err = home.WriteFile(staged, generated, 0o600); err == nil {
			err = home.Link(staged, keyFile)
		}
		if err != nil && !errors.Is(err, fs.ErrExist) {
			return nil, err
		}
	case !info.Mode().IsRegular() || info.Size() > adapter.MaxEnvValue:
		return nil, fmt.Errorf("%s is not a regular file of at most %d KiB", keyFile, adapter.MaxEnvValue>>10)
	}
	return home.ReadFile(keyFile)
}

// connect dials the gateway and answers its challenge.
func (w credentials) connect(ctx context.Context, client *http.Client) (*connection, error) {
	l, c, err := dial(ctx, client, w.Config)
	if err != nil {
		return nil, err
	}
	if _, err := callMethod[struct{}](ctx, l, "connect", w.buildConnectParams(c)); err != nil {
		l.close()
		return nil, err
	}
	return l, nil
}

func (w credentials) buildConnectParams(c challenge) object {
	id, mode, role, scopes := cmp.Or(w.ClientID, "gateway-client"), cmp.Or(w.ClientMode, "backend"), cmp.Or(w.Role, "operator"), w.Scopes
	if len(scopes) == 0 {
		scopes = Scopes{"operator.read", "operator.write"}
	}
	params := object{
		"minProtocol": protocolVersion, "maxProtocol": protocolVersion, "role": role, "scopes": scopes, "caps": []string{"tool-events"},
		"client": object{"id": id, "mode": mode, "version": cmp.Or(w.ClientVersion, "paperclip"), "platform": runtime.GOOS},
		"auth": struct {
			Token    string `json:"token,omitempty"`
			Password string `json:"password,omitempty"`
		}{w.token, w.password},
	}
	if w.key != nil {
		public, encode := w.key.Public().(ed25519.PublicKey), base64.RawURLEncoding.EncodeToString
		sum := sha256.Sum256(public)
		device := hex.EncodeToString(sum[:])
		signed := fmt.Appendf(nil, "v3|%s|%s|%s|%s|%s|%d|%s|%s|%s|", device, id, mode, role, strings.Join(scopes, ","), c.Time, w.token, c.Nonce, runtime.GOOS)
		params["device"] = object{"id": device, "publicKey": encode(public), "signature": encode(ed25519.Sign(w.key, signed)), "signedAt": c.Time, "nonce": c.Nonce}
	}
	return params
}
