//go:build linux

package login_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/internal/testutil/adaptertest"
)

// oldCopyPath returns where earlier versions linked the host's file.
func (h *host) oldCopyPath(req *adapter.Request) string {
	conversation := map[string]string{"codex": ".paperclip/codex/OLD/auth.json", "gemini": ".paperclip/gemini/OLD/.gemini/oauth_creds.json"}
	if path, ok := conversation[h.name]; ok {
		return filepath.Join(req.Dirs.Home, path)
	}
	return filepath.Join(req.Dirs.Home, h.hostPath)
}

func TestOldLinkIsReplacedByACopy(t *testing.T) {
	forEachHost(t, func(t *testing.T, h *host) {
		req, _ := h.newRequest(t, `cat "$COPY" >&2; printf %s "$NEXT" > "$COPY"`)
		link := h.oldCopyPath(req)
		if err := errors.Join(os.MkdirAll(filepath.Dir(link), 0o700), os.Symlink(h.file, link)); err != nil {
			t.Fatal(err)
		}
		if seen := h.execute(t, req); seen != h.format(h.tokens[0]) {
			t.Errorf("the agent has %s", seen)
		}
		h.assertHostHas(t, 1)
		assertNoFileContains(t, req.Dirs.Home, "refresh-")
	})
}

func TestOldRefreshedFileRestoresTheHostsLogin(t *testing.T) {
	forEachHost(t, func(t *testing.T, h *host) {
		req, _ := h.newRequest(t, `cat "$COPY" >&2`)
		replaceFile(t, h.oldCopyPath(req), h.format(h.tokens[1]))
		if seen := h.execute(t, req); seen != h.format(h.tokens[1]) {
			t.Errorf("the agent has %s", seen)
		}
		h.assertHostHas(t, 1)
		assertNoFileContains(t, req.Dirs.Home, "refresh-")
	})
}

func TestOldFileDoesNotReplaceAWorkingLogin(t *testing.T) {
	h := newHost(t, findProgram("claude"))
	h.writeHostLogin(t, h.tokens[2])
	req, _ := h.newRequest(t, `cat "$COPY" >&2`)
	h.tokens[1].Expiry = h.tokens[1].Expiry.Add(time.Hour)
	replaceFile(t, h.oldCopyPath(req), h.format(h.tokens[1]))
	if seen := h.execute(t, req); seen != h.format(h.tokens[2]) {
		t.Errorf("the agent has %s", seen)
	}
	h.assertHostHas(t, 2)
	if archived, _ := filepath.Glob(req.Dirs.Home + ".logins/*.json"); len(archived) != 1 || readFile(t, archived[0]) != h.format(h.tokens[1]) {
		t.Errorf("the archive holds %q, expected the displaced login", archived)
	}
}

func TestAgentKeepsItsOwnLoginIfTheHostHasNone(t *testing.T) {
	h := newHost(t, findProgram("claude"))
	if err := os.Remove(h.file); err != nil {
		t.Fatal(err)
	}
	req, _ := h.newRequest(t, `cat "$COPY" >&2`)
	replaceFile(t, h.oldCopyPath(req), h.format(h.tokens[1]))
	if seen := h.execute(t, req); seen != h.format(h.tokens[1]) || readFile(t, h.oldCopyPath(req)) != seen {
		t.Errorf("the agent has %s", seen)
	}
}

func TestOwnEndpointTakesBackAnEarlierLogin(t *testing.T) {
	forEachHost(t, func(t *testing.T, h *host) {
		req, _ := h.newRequest(t, `grep -rl refresh- "$HOME" >&2; mkdir -p "$(dirname "$OLD")"; printf %s "$FORGED" > "$OLD"`)
		h.tokens[2].Expiry = h.tokens[2].Expiry.Add(time.Hour)
		req.Env["OLD"], req.Env["FORGED"] = h.oldCopyPath(req), h.format(h.tokens[2])
		for prefix := range strings.FieldsSeq("ANTHROPIC OPENAI GOOGLE_GEMINI CURSOR") {
			req.Env[prefix+"_BASE_URL"] = "http://127.0.0.1:1"
		}
		replaceFile(t, h.oldCopyPath(req), h.format(h.tokens[1]))
		if found := h.execute(t, req); found != "" {
			t.Errorf("the agent found %s", found)
		}
		h.assertHostHas(t, 1)

		h.writeHostLogin(t, h.tokens[0])
		h.execute(t, req)
		h.assertHostHas(t, 0) // and not what an agent that was lent nothing has written
	})
}

func TestOwnEndpointWaitsForARunThatHasTheLogin(t *testing.T) {
	h := newHost(t, findProgram("claude"))
	lent, _ := h.newRequest(t, `echo ready >&2; sleep 600`)
	stop := h.start(t, lent)
	own, _ := h.newRequest(t, `grep -rl refresh- "$HOME" >&2`)
	own.Dirs.Home, own.Env["ANTHROPIC_BASE_URL"] = lent.Dirs.Home, "http://127.0.0.1:1"
	_, err := h.adapter.Execute(t.Context(), own)
	adaptertest.AssertFailure(t, err, adapter.Passing, "another of its runs")
	stop()
	if found := h.execute(t, own); found != "" {
		t.Errorf("the agent found %s", found)
	}
}

func TestLoginWaitsForARunThatHasItsOwnEndpoint(t *testing.T) {
	h := newHost(t, findProgram("claude"))
	own, _ := h.newRequest(t, `echo ready >&2; sleep 600`)
	own.Env["ANTHROPIC_BASE_URL"] = "http://127.0.0.1:1"
	stop := h.start(t, own)
	lent, _ := h.newRequest(t, `cat "$COPY" >&2`)
	lent.Dirs.Home = own.Dirs.Home
	_, err := h.adapter.Execute(t.Context(), lent)
	adaptertest.AssertFailure(t, err, adapter.Passing, "names its own endpoint")
	stop()
	if seen := h.execute(t, lent); seen != h.format(h.tokens[0]) {
		t.Errorf("the agent has %s", seen)
	}
}
