//go:build unix

package openclaw_test

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/adapter/conformance"
	"github.com/paperclip/paperclip/adapter/openclaw"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/proctree"
	"github.com/paperclip/paperclip/internal/testutil/adaptertest"
	"github.com/paperclip/paperclip/internal/testutil/clitest"
	"github.com/paperclip/paperclip/internal/testutil/mockmodel"
)

const gatewayToken = "token-of-the-test-gateway"

const gatewayConfig = `{
	"gateway": {"mode": "local", "bind": "loopback", "port": %d, "auth": {"mode": "token", "token": %q}, "controlUi": {"enabled": false}},
	"update": {"checkOnStart": false}, "plugins": {"enabled": false}, "browser": {"enabled": false}, "cron": {"enabled": false},
	"agents": {"defaults": {"skipBootstrap": true, "model": {"primary": "mock/m1"}, "heartbeat": {"every": "0m"}}},
	"models": {"mode": "replace", "catalogRefresh": {"enabled": false}, "providers": {"mock": {
		"baseUrl": "%s/v1", "apiKey": "dummy", "api": "openai-completions",
		"models": [{"id": "m1", "name": "m1", "contextWindow": 200000, "maxTokens": 8000,
			"cost": {"input": 3, "output": 15, "cacheRead": 0.3, "cacheWrite": 3.75}}]}}}
}`

// gateway is the pinned OpenClaw. Its model is whichever one a test names last.
type gateway struct {
	address string
	model   atomic.Pointer[url.URL]
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func startGateway(t *testing.T) *gateway {
	program, home, g := clitest.Find(t, "openclaw"), t.TempDir(), &gateway{}
	relay := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if model := g.model.Load(); model != nil && r.Method != http.MethodConnect {
			httputil.NewSingleHostReverseProxy(model).ServeHTTP(w, r)
		} else {
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(relay.Close)
	free := must(net.Listen("tcp", "127.0.0.1:0"))
	g.address = free.Addr().String()
	config := filepath.Join(home, "openclaw.json")
	if err := errors.Join(free.Close(), os.WriteFile(config, fmt.Appendf(nil, gatewayConfig, free.Addr().(*net.TCPAddr).Port, gatewayToken, relay.URL), 0o600)); err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command(program, "gateway")
	cmd.Dir, cmd.Env = home, append(strings.Fields(`NO_PROXY=127.0.0.1,localhost DO_NOT_TRACK=1
		OPENCLAW_DISABLE_BONJOUR=1 OPENCLAW_NO_RESPAWN=1 OPENCLAW_SKIP_CHANNELS=1 OPENCLAW_NO_AUTO_UPDATE=1`),
		"HOME="+home, "TMPDIR="+home, "PATH="+clitest.Path(t), "OPENCLAW_CONFIG_PATH="+config, "HTTPS_PROXY="+relay.URL, "HTTP_PROXY="+relay.URL)
	output := must(cmd.StdoutPipe())
	cmd.Stderr = cmd.Stdout
	tree := must(proctree.Start(cmd, core.NewID[core.RunID](), (*exec.Cmd).Start))
	t.Cleanup(func() {
		tree.End(syscall.SIGTERM, time.Second, nil)
		_ = cmd.Wait()
	})
	var gatewayOutput strings.Builder
	for lines := bufio.NewScanner(output); lines.Scan(); {
		fmt.Fprintln(&gatewayOutput, lines.Text())
		if strings.Contains(lines.Text(), "[gateway] ready") {
			go func() { _, _ = io.Copy(io.Discard, output) }()
			return g
		}
	}
	t.Fatalf("the gateway did not start:\n%s", &gatewayOutput)
	return nil
}

// scriptModel gives the gateway a new model.
func (g *gateway) scriptModel(t *testing.T, steps ...mockmodel.Step) {
	model := httptest.NewServer(mockmodel.NewServer(mockmodel.Script{Steps: steps}))
	t.Cleanup(model.Close)
	g.model.Store(must(url.Parse(model.URL)))
}

// TestGateway holds all that needs the real gateway, which is slow to start.
func TestGateway(t *testing.T) {
	g := startGateway(t)
	cfg := openclaw.Config{URL: "ws://" + g.address, AuthToken: gatewayToken}
	a := newAdapter(t, cfg.URL)

	t.Run("WrongToken", func(t *testing.T) {
		req, _ := adaptertest.NewConfiguredRequest(t, a, openclaw.Config{URL: cfg.URL, AuthToken: "another-token"})
		_, err := a.Execute(t.Context(), req)
		adaptertest.AssertFailure(t, err, adapter.Login, "adapterConfig.authToken")
	})

	t.Run("K03ADroppedConnectionAbortsAndIsCharged", func(t *testing.T) {
		address, cut := startRelay(t, g.address)
		pids := make(chan string, 1)
		signal := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			pids <- r.FormValue("pid")
			cut()
		}))
		defer signal.Close()
		g.scriptModel(t, mockmodel.Step{Shell: `sleep 600 & curl -s "` + signal.URL + `?pid=$!"; wait`, Usage: &mockmodel.Usage{Input: 1000, Output: 100}})
		a := newAdapter(t, "ws://"+address)
		req, rec := adaptertest.NewConfiguredRequest(t, a, openclaw.Config{URL: "ws://" + address, AuthToken: gatewayToken, AgentID: "main"})
		req.Grace = time.Minute
		_, err := a.Execute(t.Context(), req)
		adaptertest.AssertFailure(t, err, adapter.Passing, "connection to the gateway was lost")
		adaptertest.AssertExited(t, <-pids, 1)
		if tokens, cost := rec.Total(); tokens != (core.Tokens{Input: 1000, Output: 100}) || cost != core.Dollars(0.0045) {
			t.Errorf("charged %+v and %v", tokens, cost)
		}
		if remarks := rec.Text(adapter.System); remarks != "" || len(rec.Saved) != 1 || rec.Saved[0] == nil {
			t.Errorf("remarked %q and saved %q", remarks, rec.Saved)
		}
	})

	t.Run("Conformance", func(t *testing.T) {
		conformance.Run(t, conformance.Runtime{
			Adapter: a, Remote: true, NoCacheWrites: true,
			Configure: func(_ *testing.T, modelURL string) json.RawMessage {
				g.model.Store(must(url.Parse(modelURL)))
				return adapter.JSON(cfg)
			},
			Forget: func(t *testing.T, _ string) { a.DeleteConversations(t, cfg) },
		})
	})
}

// startRelay relays connections to an address. cut drops those that are open.
func startRelay(t *testing.T, to string) (address string, cut func()) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	var open sync.Map
	cut = func() {
		for conn := range open.Range {
			_ = conn.(net.Conn).Close()
		}
	}
	t.Cleanup(func() { _ = listener.Close(); cut() })
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			far := must(net.Dial("tcp", to))
			open.Store(near, nil)
			open.Store(far, nil)
			go func() { _, _ = io.Copy(near, far) }()
			go func() { _, _ = io.Copy(far, near) }()
		}
	}()
	return listener.Addr().String(), cut
}
