// Package compat runs upstream Paperclip's own CLI and MCP server against `paperclip serve`.
// Its tests are skipped unless PAPERCLIP_TEST_PEER names the directory that
// internal/tools/wirebench/peer.sh installed them in.
package compat

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/internal/testutil/progtest"
	"github.com/paperclip/paperclip/internal/testutil/testenv"
)

type object = map[string]any

// site is a server, and one caller of it.
type site struct {
	t                    *testing.T
	peer, home, url, key string
	// ran holds the commands and tools that were called.
	ran *sync.Map
}

// serve builds and starts the server, and returns its board.
func serve(t *testing.T) site {
	peer := os.Getenv("PAPERCLIP_TEST_PEER")
	if peer == "" {
		t.Skip("PAPERCLIP_TEST_PEER is not set")
	}
	program := filepath.Join(t.TempDir(), "paperclip")
	if out, err := exec.CommandContext(t.Context(), "go", "build", "-o", program, "../../../cmd/paperclip").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	p := progtest.New(t, nil)
	cmd := exec.CommandContext(t.Context(), program, "serve", "--listen", "127.0.0.1:0", "--data-dir", t.TempDir())
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = p.Cmd.Dir, p.Cmd.Env, p.Stdout, p.Stderr
	p.Cmd = cmd
	url := p.Start().Stdout.Await(`Listening on (\S+)\n`)
	return site{t, peer, t.TempDir(), url, p.Stdout.Await(`Board key: (\S+)\n`), &sync.Map{}}
}

// node prepares one of upstream's programs, with nothing of this process's environment.
func (s site) node(script string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(s.t.Context(), filepath.Join(s.peer, "node/bin/node"), append([]string{filepath.Join(s.peer, "node_modules", script)}, args...)...)
	cmd.Dir, cmd.Env = s.home, []string{
		"HOME=" + s.home, "NODE_COMPILE_CACHE=" + filepath.Join(s.home, "cache"), "PAPERCLIP_API_URL=" + s.url, "PAPERCLIP_API_KEY=" + s.key,
		"PAPERCLIP_TELEMETRY_DISABLED=1", "DO_NOT_TRACK=1", "PAPERCLIP_UPDATE_CHECK=0", "PAPERCLIP_NO_BROWSER=1",
	}
	return cmd
}

// http makes a request of its own, to set a test up or to look at what a client did.
func (s site) http(request string, body object) result {
	s.t.Helper()
	method, path, _ := strings.Cut(request, " ")
	req := testenv.Must(http.NewRequestWithContext(s.t.Context(), method, s.url+"/api"+path, bytes.NewReader(adapter.JSON(body))))(s.t)
	req.Header.Set("Authorization", "Bearer "+s.key)
	resp, err := http.DefaultClient.Do(req)
	testenv.Check(s.t, err)
	defer resp.Body.Close()
	text := string(testenv.Must(io.ReadAll(resp.Body))(s.t))
	if resp.StatusCode >= 300 {
		s.t.Fatalf("%s: %d %s", request, resp.StatusCode, text)
	}
	return result{s.t, request, text}
}

func (s site) company(name string) string {
	return s.http("POST /companies", object{"name": name}).id()
}

// poller is the draft of an agent that the server never starts.
func poller(name string) object {
	return object{
		"name": name, "adapterType": "process", "adapterConfig": object{"command": "true"},
		"runtimeConfig": object{"heartbeat": object{"wakeOnDemand": false}},
	}
}

// hire adds a poller called Dev, and returns it as a caller.
func (s site) hire(company string) (_ site, id string) {
	id = s.http("POST /companies/"+company+"/agents", poller("Dev")).id()
	s.key = s.http("POST /agents/"+id+"/keys", nil).str("token")
	return s, id
}

// result is the JSON that a call gave.
type result struct {
	t          *testing.T
	call, text string
}

// at follows a path such as "0.labels.#", in which # is a list's length.
func (r result) at(path string) (v any) {
	if err := json.Unmarshal([]byte(r.text), &v); err != nil {
		return err.Error()
	}
	for _, step := range strings.FieldsFunc(path, func(r rune) bool { return r == '.' }) {
		var found bool
		switch outer := v.(type) {
		case object:
			v, found = outer[step]
		case []any:
			if i, err := strconv.Atoi(step); err == nil && i < len(outer) {
				v, found = outer[i], true
			} else {
				v, found = len(outer), step == "#"
			}
		}
		if !found {
			return "(absent)"
		}
	}
	return v
}

func (r result) str(path string) string { return fmt.Sprint(r.at(path)) }

func (r result) id() string { return r.str("id") }

// has takes pairs of a path and the value that must be there.
func (r result) has(pairs ...any) result {
	r.t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		if got, want := adapter.JSON(r.at(pairs[i].(string))), adapter.JSON(pairs[i+1]); !bytes.Equal(got, want) {
			r.t.Errorf("%s: %s = %s, want %s, in\n%.600s", r.call, pairs[i], got, want, r.text)
		}
	}
	return r
}

func list(items ...any) []any { return append([]any{}, items...) }
