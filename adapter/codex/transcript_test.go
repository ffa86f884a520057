//go:build unix

package codex_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/adapter/codex"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/testutil/adaptertest"
	"github.com/paperclip/paperclip/internal/testutil/clitest"
)

var loadRecording = adaptertest.ReadRecording

// newFakeRequest returns a request, with a conversation to resume, for a CLI that prints output and
// then runs ending.
func newFakeRequest(t *testing.T, cfg codex.Config, output, ending string) (*adapter.Request, *adaptertest.Recorder) {
	clitest.Isolate(t)
	cfg.Command = adaptertest.NewReplayProgram(t, output, ending)
	req, rec := adaptertest.NewConfiguredRequest(t, codex.New(), cfg)
	req.Resume = adapter.JSON(map[string]string{"sessionId": "00000000-0000-4000-8000-000000000000", "cwd": req.Dirs.Workspace})
	return req, rec
}

func expectedTokens(n int64) core.Tokens {
	return core.Tokens{Input: 1000 * n, CacheRead: 400 * n, CacheWrite: 30 * n, Output: 57 * n}
}

func formatFailure(message string) string {
	return `{"type":"turn.failed","error":{"message":` + string(adapter.JSON(message)) + "}}\n"
}

func TestTranscriptsGiveTheirResultAndUsage(t *testing.T) {
	const prose = "unexpected status 401. You’ve hit your usage limit. no rollout found for thread id"
	for _, tt := range []struct {
		name, output, ending string
		calls                int64
		kind                 adapter.FailureKind
		text                 string
	}{
		{"success", loadRecording(t, "success"), "", 1, "", "Hello from the mock."},
		{"the last message counts", loadRecording(t, "tool-call"), "", 2, "", "All done."},
		{"prose about errors", strings.Replace(loadRecording(t, "success"), "Hello from the mock.", prose, 1), "", 1, "", prose},
		{"a retry first", `{"type":"error","message":"Reconnecting... 1/5 (unexpected status 401)"}` + "\n" + loadRecording(t, "success"), "", 1, "", "Hello from the mock."},
		{"ended after its result", loadRecording(t, "success"), "kill $$", 1, "", "Hello from the mock."},
		{"no result", loadRecording(t, "sigterm"), "exit 0", 0, adapter.Passing, "without a result"},
		{"401", loadRecording(t, "auth-failure"), "exit 1", 0, adapter.Login, "codex login"},
		{"no key", loadRecording(t, "no-key"), "exit 1", 0, adapter.Login, "OPENAI_API_KEY"},
		{"no balance", formatFailure("Quota exceeded. Check your plan and billing details."), "exit 1", 0, adapter.Login, "billing"},
		{"429 with status 0", loadRecording(t, "rate-limit"), "exit 0", 0, adapter.Quota, "429"},
		{"plan limit", loadRecording(t, "usage-limit"), "exit 1", 0, adapter.Quota, "usage limit"},
		{"500", loadRecording(t, "server-error"), "exit 1", 0, adapter.Passing, "high demand"},
		{"too long", formatFailure("Codex ran out of room in the model's context window."), "exit 1", 0, adapter.LostConversation, "room"},
		{"unknown thread", "", "echo 'Error: thread/resume: thread/resume failed: no rollout found for thread id 0' >&2; exit 1", 0, adapter.LostConversation, "rollout"},
		{"unknown option", "", `echo "error: unexpected argument '--x' found" >&2; exit 2`, 0, adapter.Launch, "--x"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			req, rec := newFakeRequest(t, codex.Config{}, tt.output, tt.ending)
			result, err := codex.New().Execute(t.Context(), req)
			if tt.kind != "" {
				adaptertest.AssertFailure(t, err, tt.kind, tt.text)
			} else if err != nil || result.Summary != tt.text {
				t.Errorf("got %q and %v, want %q", result.Summary, err, tt.text)
			}
			if tokens, _ := rec.Total(); tokens != expectedTokens(tt.calls) {
				t.Errorf("charged %+v, want %d calls", tokens, tt.calls)
			}
			if dropped := len(rec.Saved) > 0 && rec.Saved[len(rec.Saved)-1] == nil; dropped != (tt.kind == adapter.LostConversation) {
				t.Errorf("saved %s", rec.Saved)
			}
		})
	}
}

func TestToolCalls(t *testing.T) {
	const patch = `{"type":"item.completed","item":{"id":"p","type":"file_change","changes":[{"path":"a"}],"status":"failed"}}` + "\n"
	req, rec := newFakeRequest(t, codex.Config{}, patch+loadRecording(t, "mcp-call")+loadRecording(t, "sigterm"), "")
	_, _ = codex.New().Execute(t.Context(), req)
	want := []adapter.ToolCall{
		{Name: "file_change", Input: `[{"path":"a"}]`, Failed: true},
		{Name: "mcp__paperclip__ping", Input: "{}", Output: "pong"},
		{Name: "command_execution", Input: "/usr/bin/bash -lc 'echo first'", Output: "first\n"},
		{Name: "command_execution", Input: "/usr/bin/bash -lc 'echo 1 > tool.pid; tail -f /dev/null'", Output: "The run ended during this call.", Failed: true},
	}
	if !slices.Contains(rec.Messages, "All done.") {
		t.Errorf("said %q", rec.Messages)
	}
	for i := range rec.Tools {
		rec.Tools[i].Duration = 0
	}
	if !slices.Equal(rec.Tools, want) {
		t.Errorf("got %+v\nwant %+v", rec.Tools, want)
	}
}

func TestAFailedRunIsChargedFromItsRollout(t *testing.T) {
	rollout, _ := filepath.Abs("testdata/rollout.jsonl")
	req, rec := newFakeRequest(t, codex.Config{}, loadRecording(t, "server-error"), `mkdir "$CODEX_HOME/sessions"; cd "$CODEX_HOME/sessions"
		cp "`+rollout+`" rollout-01a2d72b-a262-7c83-bcb1-e62201cb4246.jsonl; cp "`+rollout+`" rollout-of-a-fork.jsonl; exit 1`)
	_, err := codex.New().Execute(t.Context(), req)
	adaptertest.AssertFailure(t, err, adapter.Passing, "high demand")
	if tokens, _ := rec.Total(); tokens != expectedTokens(2) || rec.Usages[0].Model != "gpt-6.1-sol" {
		t.Errorf("charged %+v", rec.Usages)
	}
}

func TestLogins(t *testing.T) {
	const chatGPT, apiKey = `{"auth_mode":"chatgpt","OPENAI_API_KEY":null,"tokens":{"id_token":"x"}}`, `{"OPENAI_API_KEY":"stored"}`
	for _, tt := range []struct {
		name, hostFile, hostKey, ownKey, url string
		sees                                 string
		billing                              core.Billing
	}{
		{"subscription", chatGPT, "", "", "", chatGPT, core.BillingSubscription},
		{"stored key", apiKey, "", "", "", apiKey, core.BillingMetered},
		{"the host's key", chatGPT, "hosts", "", "", "hosts", core.BillingMetered},
		{"the agent's key", chatGPT, "hosts", "own", "", "own", core.BillingMetered},
		{"another server", chatGPT, "hosts", "", "http://localhost:1/v1", "", core.BillingUnknown},
	} {
		t.Run(tt.name, func(t *testing.T) {
			req, rec := newFakeRequest(t, codex.Config{BaseURL: tt.url}, loadRecording(t, "success"), `printf %s "$CODEX_API_KEY$(cat "$CODEX_HOME/auth.json" 2>/dev/null)" >&2`)
			t.Setenv("CODEX_HOME", t.TempDir())
			t.Setenv("OPENAI_API_KEY", tt.hostKey)
			if tt.ownKey != "" {
				req.Env["OPENAI_API_KEY"] = tt.ownKey
			}
			if err := os.WriteFile(filepath.Join(os.Getenv("CODEX_HOME"), "auth.json"), []byte(tt.hostFile), 0o600); err != nil {
				t.Fatal(err)
			}
			if _, err := codex.New().Execute(t.Context(), req); err != nil || rec.Text(adapter.Stderr) != tt.sees || rec.Usages[0].Billing != tt.billing {
				t.Errorf("got %v, with the login %q and %+v", err, rec.Text(adapter.Stderr), rec.Usages)
			}
			if left, _ := filepath.Glob(filepath.Join(req.Dirs.Home, ".paperclip/codex/*/auth.json")); len(left) > 0 {
				t.Errorf("%s is left", left)
			}
		})
	}
}
