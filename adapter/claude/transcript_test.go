//go:build unix

package claude_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/adapter/claude"
	"github.com/paperclip/paperclip/adapter/cli"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/testutil/adaptertest"
	"github.com/paperclip/paperclip/internal/testutil/clitest"
)

const savedID = "00000000-0000-4000-8000-000000000000"

// expectedUsage returns the usage of n model calls, in the recordings and on the mock.
func expectedUsage(n int64) (core.Tokens, core.Money) {
	return core.Tokens{Input: 1000 * n, CacheRead: 400 * n, CacheWrite: 30 * n, Output: 57 * n}, core.Money(n * 40875 / 10)
}

func assertCalls(t *testing.T, rec *adaptertest.Recorder, n int64) {
	t.Helper()
	wantTokens, wantCost := expectedUsage(n)
	// A call costs 4087.5 millionths of a dollar, which may round either way.
	if tokens, cost := rec.Total(); tokens != wantTokens || cost < wantCost || cost > wantCost+core.Money(n%2) {
		t.Errorf("charged %+v and %d, want %+v and %d", tokens, cost, wantTokens, wantCost)
	}
}

var loadRecording = adaptertest.ReadRecording

// newFakeRequest returns a request, with a conversation to resume, for a CLI that prints
// output and then runs ending.
func newFakeRequest(t *testing.T, cfg claude.Config, output, ending string) (*adapter.Request, *adaptertest.Recorder) {
	clitest.Isolate(t)
	cfg.Command = adaptertest.NewReplayProgram(t, output, ending)
	req, rec := adaptertest.NewConfiguredRequest(t, claude.New(), cfg)
	req.Resume = adapter.JSON(map[string]string{"sessionId": savedID, "cwd": req.Dirs.Workspace})
	return req, rec
}

func replayOutput(t *testing.T, output, ending string) (adapter.Result, *adaptertest.Recorder, error) {
	req, rec := newFakeRequest(t, claude.Config{}, output, ending)
	result, err := claude.New().Execute(t.Context(), req)
	return result, rec, err
}

func TestRecordings(t *testing.T) {
	for _, tt := range []struct {
		name, exit string
		calls      int64
		kind       adapter.FailureKind
		text       string
	}{
		{"success", "0", 1, "", "Hello from the mock."},
		{"resume", "0", 1, "", "Hello from the mock."},
		{"partial-messages", "0", 2, "", "All done."},
		{"tool-denied", "0", 2, "", "All done."},
		{"multi-result", "0", 4, "", "All done."},
		{"cap-turns", "1", 2, adapter.TurnLimit, "turns (2)"},
		{"cap-budget", "1", 3, adapter.OverAllowance, "$0.01"},
		{"cap-budget-resumed", "1", 3, adapter.OverAllowance, "$0.01"},
		{"auth-failure", "1", 0, adapter.Login, "401"},
		{"no-key", "1", 0, adapter.Login, "ANTHROPIC_API_KEY"},
		{"rate-limit", "1", 0, adapter.Quota, "429"},
		{"rate-limit", "0", 0, adapter.Quota, "429"},
		{"server-error", "1", 0, adapter.Passing, "500"},
		{"sigint", "0", 1, adapter.Passing, "Claude Code failed"},
		{"unknown-session", "1", 0, adapter.LostConversation, savedID},
	} {
		t.Run(tt.name, func(t *testing.T) {
			result, rec, err := replayOutput(t, loadRecording(t, tt.name), "exit "+tt.exit)
			if tt.kind != "" {
				adaptertest.AssertFailure(t, err, tt.kind, tt.text)
			} else if err != nil || result.Summary != tt.text {
				t.Errorf("got %+v, %v", result, err)
			}
			assertCalls(t, rec, tt.calls)
			if len(rec.Saved) != 1 || (rec.Saved[0] == nil) != (tt.kind == adapter.LostConversation) {
				t.Errorf("saved %q", rec.Saved)
			}
		})
	}
}

func TestAgentTextDoesNotDecideTheResult(t *testing.T) {
	prose := "Not logged in: 401, then 429 rate_limit. No conversation found with session ID x. Prompt is too long."
	output := strings.ReplaceAll(loadRecording(t, "success"), "Hello from the mock.", prose)
	if result, _, err := replayOutput(t, "warning\n[1]\n"+output, "exec sleep 600"); err != nil || result.Summary != prose {
		t.Errorf("got %+v, %v", result, err)
	}
}

func TestNoResultIsAFailure(t *testing.T) {
	_, rec, err := replayOutput(t, loadRecording(t, "sigterm"), "exit 0")
	adaptertest.AssertFailure(t, err, adapter.Passing, "without a result")
	if tokens, _ := rec.Total(); tokens.Input != 2000 || len(rec.Saved) != 1 {
		t.Errorf("charged %+v and saved %q", tokens, rec.Saved)
	}
	_, _, err = replayOutput(t, "", "echo 'No conversation found with session ID: x' >&2")
	adaptertest.AssertFailure(t, err, adapter.LostConversation, "No conversation")
}

func TestCallThatIsCutShortIsCharged(t *testing.T) {
	output, _, _ := strings.Cut(loadRecording(t, "partial-messages"), `"text_delta"`)
	_, rec, err := replayOutput(t, output, "kill -KILL $$")
	adaptertest.AssertFailure(t, err, adapter.Passing, "SIGKILL")
	if tokens, _ := rec.Total(); tokens.Input != 1000 {
		t.Errorf("charged %+v", tokens)
	}
}

func TestModelUnderTwoNamesCountsOnce(t *testing.T) {
	output := strings.ReplaceAll(loadRecording(t, "partial-messages"), `"model":"claude-sonnet-4-6"`, `"model":"claude-sonnet-4-6-20260101"`)
	_, rec, _ := replayOutput(t, output, "")
	assertCalls(t, rec, 2)
}

func TestAMessageIsReportedOnce(t *testing.T) {
	result, rec, _ := replayOutput(t, loadRecording(t, "partial-messages"), "")
	if n := len(rec.Messages); n == 0 || rec.Messages[n-1] != result.Summary || strings.Count(strings.Join(rec.Messages, ""), result.Summary) != 1 {
		t.Errorf("said %q, with the summary %q", rec.Messages, result.Summary)
	}
}

func TestDeniedToolIsRecorded(t *testing.T) {
	_, rec, _ := replayOutput(t, loadRecording(t, "tool-denied"), "")
	if len(rec.Tools) != 1 || !rec.Tools[0].Failed || !strings.Contains(rec.Tools[0].Input, "curl") {
		t.Errorf("tools = %+v", rec.Tools)
	}
}

func TestResumeNeedsTheSameDirectory(t *testing.T) {
	req, rec := newFakeRequest(t, claude.Config{Cwd: t.TempDir()}, loadRecording(t, "success"), "")
	if _, err := claude.New().Execute(t.Context(), req); err != nil || slices.Contains(rec.Invocation.Command, "--resume") {
		t.Errorf("ran %q: %v", rec.Invocation.Command, err)
	}
	if id, ok := claude.New().(adapter.Resumer).Conversation(req, rec.Saved[0]); !ok || !strings.Contains(loadRecording(t, "success"), id) {
		t.Errorf("the new conversation is %q, %t", id, ok)
	}
	flag := strings.Replace(string(rec.Saved[0]), `"sessionId":"`, `"sessionId":"--`, 1)
	for _, state := range []string{string(req.Resume), flag, `7`, `{"thread":1}`} {
		if _, ok := claude.New().(adapter.Resumer).Conversation(req, json.RawMessage(state)); ok {
			t.Errorf("%s would be resumed", state)
		}
	}
}

func TestHostsKeyGoesOnlyToAgentsWithoutALogin(t *testing.T) {
	for isDefaultDir, want := range map[string]string{"": "hosts", "own-token": ""} {
		req, rec := newFakeRequest(t, claude.Config{}, loadRecording(t, "success"), "")
		t.Setenv("ANTHROPIC_API_KEY", "hosts")
		t.Setenv("ANTHROPIC_ADMIN_KEY", "admin")
		req.Env["CLAUDE_CODE_OAUTH_TOKEN"] = isDefaultDir
		if _, err := claude.New().Execute(t.Context(), req); err != nil {
			t.Fatal(err)
		}
		if env := rec.Invocation.Env; env["ANTHROPIC_API_KEY"] != want || env["ANTHROPIC_ADMIN_KEY"] != "" {
			t.Errorf("with the token %q, the environment is %v", isDefaultDir, env)
		}
	}
}

func TestConfiguration(t *testing.T) {
	for _, bad := range []string{`{"llm":"x"}`, `{"model":"--help"}`, `{"effort":"most"}`, `{"maxTurnsPerRun":-1}`} {
		if adaptertest.Validate(claude.New(), json.RawMessage(bad)) == nil {
			t.Errorf("%s was accepted", bad)
		}
	}
	dir := t.TempDir()
	t.Setenv("PATH", dir)
	for want, cfg := range map[string]cli.Settings{
		"npm install -g":       {},
		"instructionsFilePath": {Command: "/bin/sh", Cwd: dir, InstructionsFilePath: "AGENTS.md"},
	} {
		adaptertest.AssertFailure(t, claude.New().(adapter.Checker).Check(t.Context(), adapter.JSON(cfg)), adapter.Launch, want)
	}
}
