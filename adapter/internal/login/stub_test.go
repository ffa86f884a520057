//go:build linux

package login_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/adapter/acp"
	"github.com/paperclip/paperclip/adapter/sandbox"
	"github.com/paperclip/paperclip/internal/testutil/adaptertest"
	"github.com/paperclip/paperclip/internal/testutil/clitest"
	"github.com/paperclip/paperclip/internal/testutil/mockmodel"
)

// stubScript runs the shell code in $SCRIPT, with the copy's path in $COPY.
const stubScript = `#!/bin/sh
eval "COPY=$COPY_PATH"
replace() { printf %s "$1" > "$COPY.new" && mv "$COPY.new" "$COPY"; }
await() { until grep -qsF "$1" "$2"; do sleep 0.02; done; }
eval "$SCRIPT"
`

// host is a user who is logged in to one program with an expired token.
type host struct {
	program
	// config has the keys of the agents' configuration.
	config map[string]any
	file   string
	// tokens are the host's at first, and then those of successive refreshes.
	tokens [3]mockmodel.Tokens
}

func newHost(t *testing.T, p program) *host {
	clitest.Isolate(t)
	command := filepath.Join(t.TempDir(), "stand-in")
	if err := os.WriteFile(command, []byte(stubScript), 0o700); err != nil {
		t.Fatal(err)
	}
	h := &host{program: p, config: map[string]any{"command": command, "model": p.model}}
	if p.acpAgent != "" {
		h.config["agent"] = p.acpAgent
	}
	subscription := mockmodel.NewSubscription(nil, p.tokenPrefix)
	for i := range h.tokens {
		h.tokens[i] = subscription.Tokens()
		subscription.Redeem(h.tokens[i].Refresh)
	}
	h.file = p.writeHostLogin(t, h.tokens[0])
	return h
}

// findProgram returns the program of a name. With the prefix "acp-", it runs behind the ACP adapter.
func findProgram(name string) program {
	agent, isACP := strings.CutPrefix(name, "acp-")
	for _, p := range programs {
		if p.name == agent {
			if isACP {
				p.name, p.acpAgent, p.adapter, p.copyPath = name, agent, acp.New(), "$HOME/"+p.hostPath
			}
			return p
		}
	}
	panic("no program is called " + name)
}

// forEachHost runs a test on a stub for each program that is lent a file.
func forEachHost(t *testing.T, test func(*testing.T, *host)) {
	for name := range strings.FieldsSeq("claude codex gemini opencode pi hermes cursor acp-claude acp-codex acp-opencode") {
		t.Run(name, func(t *testing.T) { test(t, newHost(t, findProgram(name))) })
	}
}

// newRequest returns a confined request whose program runs script. $NEXT is the first refresh.
func (h *host) newRequest(t *testing.T, script string) (*adapter.Request, *adaptertest.Recorder) {
	req, rec := adaptertest.NewConfiguredRequest(t, h.adapter, h.config)
	req.Sandbox = sandbox.Default()
	req.Env["COPY_PATH"], req.Env["SCRIPT"], req.Env["NEXT"] = h.copyPath, script+"; echo script-ended >&2", h.format(h.tokens[1])
	return req, rec
}

// execute returns the script's standard error. The run fails, since a stub prints no result.
func (h *host) execute(t *testing.T, req *adapter.Request) string {
	t.Helper()
	rec := req.Report.(*adaptertest.Recorder)
	before := rec.Text(adapter.Stderr)
	_, err := h.adapter.Execute(t.Context(), req)
	output, ended := strings.CutSuffix(strings.TrimPrefix(rec.Text(adapter.Stderr), before), "script-ended\n")
	if !ended {
		t.Errorf("the script did not end: %v\n%s", err, output)
	}
	return output
}

// start runs req until its script prints "ready". stop kills it.
func (h *host) start(t *testing.T, req *adapter.Request) (stop func()) {
	t.Helper()
	ready, ended := make(chan struct{}), make(chan error, 1)
	setReady := sync.OnceFunc(func() { close(ready) })
	req.Grace = 0
	req.Report.(*adaptertest.Recorder).OnLog = func(stream adapter.Stream, p []byte) {
		if stream == adapter.Stderr && strings.Contains(string(p), "ready") {
			setReady()
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		_, err := h.adapter.Execute(ctx, req)
		ended <- err
	}()
	stop = sync.OnceFunc(func() {
		cancel()
		<-ended //nolint:errcheck // the run was cancelled
	})
	select {
	case <-ready:
	case err := <-ended:
		t.Fatalf("the run ended before it was ready: %v", err)
	}
	t.Cleanup(stop)
	return stop
}

func (h *host) assertHostHas(t *testing.T, index int) {
	t.Helper()
	if content, expected := readFile(t, h.file), h.format(h.tokens[index]); content != expected {
		t.Errorf("the host's file is\n%s\nexpected\n%s", content, expected)
	}
	if info, err := os.Lstat(h.file); err != nil || info.Mode() != 0o600 {
		t.Errorf("the host's file is %v, %v", info, err)
	}
}
