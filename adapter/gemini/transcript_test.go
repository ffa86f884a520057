//go:build unix

package gemini_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/adapter/gemini"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/testutil/adaptertest"
	"github.com/paperclip/paperclip/internal/testutil/clitest"
)

var loadRecording = adaptertest.ReadRecording

// newFakeRequest returns a request, with a conversation to resume, for a CLI that prints output and
// then runs ending.
func newFakeRequest(t *testing.T, cfg gemini.Config, output, ending string) (*adapter.Request, *adaptertest.Recorder) {
	clitest.Isolate(t)
	cfg.Command = adaptertest.NewReplayProgram(t, output, ending)
	req, rec := adaptertest.NewConfiguredRequest(t, gemini.New(), cfg)
	req.Resume = adapter.JSON(map[string]string{"sessionId": "00000000-0000-4000-8000-000000000000", "cwd": req.Dirs.Workspace})
	return req, rec
}

func formatFailure(message string) string {
	return `{"type":"result","status":"error","error":{"type":"Error","message":` + string(adapter.JSON(message)) + "}}\n"
}

func replayOutput(t *testing.T, output, ending string) (adapter.Result, *adaptertest.Recorder, error) {
	req, rec := newFakeRequest(t, gemini.Config{}, output, ending)
	req.Env["GEMINI_API_KEY"] = clitest.Key
	result, err := gemini.New().Execute(t.Context(), req)
	return result, rec, err
}

func TestFragmentsAreReportedAsOneMessage(t *testing.T) {
	_, rec, _ := replayOutput(t, loadRecording(t, "tool-call"), "")
	if n := len(rec.Messages); n == 0 || rec.Messages[n-1] != "All done." {
		t.Errorf("said %q", rec.Messages)
	}
}

func TestTranscriptsGiveTheirResultAndUsage(t *testing.T) {
	const prose = "API key not valid. RESOURCE_EXHAUSTED. Error resuming session. Loop detected"
	for _, tt := range []struct {
		name, output, ending string
		calls                int64
		kind                 adapter.FailureKind
		text                 string
	}{
		{"success", loadRecording(t, "success"), "", 1, "", "Hello from the mock."},
		{"the last message counts", loadRecording(t, "tool-call"), "", 2, "", "All done."},
		{"prose about errors", strings.Replace(loadRecording(t, "tool-call"), " done.", prose, 1), "", 2, "", "All" + prose},
		{"ended after its result", loadRecording(t, "success"), "kill $$", 1, "", "Hello from the mock."},
		{"no result", loadRecording(t, "sigterm"), "exit 0", 0, adapter.Passing, "without a result"},
		{"a loop with status 0", loadRecording(t, "loop-detected"), "exit 0", 4, adapter.Passing, "Loop detected"},
		{"turn limit", loadRecording(t, "cap-turns"), "exit 53", 2, adapter.TurnLimit, "turns"},
		{"401", loadRecording(t, "auth-failure"), "exit 145", 0, adapter.Login, "GEMINI_API_KEY"},
		{"a bad key", formatFailure("[API Error: API key not valid. Please pass a valid API key.]"), "exit 144", 0, adapter.Login, "not valid"},
		{"no login", "", "echo Manual authorization is required >&2; exit 41", 0, adapter.Login, "Manual"},
		{"429", loadRecording(t, "rate-limit"), "exit 173", 0, adapter.Quota, "Too Many"},
		{"429 with status 0", loadRecording(t, "rate-limit"), "exit 0", 0, adapter.Quota, "Too Many"},
		{"500", loadRecording(t, "server-error"), "exit 244", 0, adapter.Passing, "Internal"},
		{"too long to send", `{"type":"result","status":"success"}`, "", 0, adapter.LostConversation, "without an answer"},
		{"unknown session", "", "echo 'Error resuming session: Invalid session identifier' >&2; exit 42", 0, adapter.LostConversation, "Invalid"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			result, rec, err := replayOutput(t, tt.output, tt.ending)
			if tt.kind != "" {
				adaptertest.AssertFailure(t, err, tt.kind, tt.text)
			} else if err != nil || result.Summary != tt.text {
				t.Errorf("got %q and %v, want %q", result.Summary, err, tt.text)
			}
			if tokens, _ := rec.Total(); tokens != (core.Tokens{Input: 1030 * tt.calls, CacheRead: 400 * tt.calls, Output: 57 * tt.calls}) {
				t.Errorf("charged %+v, want %d calls", tokens, tt.calls)
			}
		})
	}
}

func TestAQuotaHasItsDelay(t *testing.T) {
	for message, want := range map[string]time.Duration{
		"You exceeded your current quota. Please retry in 41.5s.":                             41500 * time.Millisecond,
		"Too many requests.\nSuggested retry after 3600s.":                                    time.Hour,
		"You have exhausted your capacity on this model. Your quota will reset after 2h3m4s.": 2*time.Hour + 184*time.Second,
	} {
		_, _, err := replayOutput(t, formatFailure("[API Error: "+message+"]"), "exit 173")
		if f := adaptertest.AssertFailure(t, err, adapter.Quota, message); f.RetryAfter != want {
			t.Errorf("%q gave %v, want %v", message, f.RetryAfter, want)
		}
	}
}

func TestEachCallCountsOnce(t *testing.T) {
	const record = `mkdir -p "$GEMINI_CLI_HOME/.gemini/tmp"; for call in old:2001 new:2999 new:2999; do
		printf '{"id":"%s","timestamp":"%s-01-01T00:00:00Z","model":"alias","tokens":{"input":9,"cached":2,"output":1,"total":13}}\n' ${call%:*} ${call#*:}
		done > "$GEMINI_CLI_HOME/.gemini/tmp/chat.jsonl"`
	for name, want := range map[string]core.Tokens{"sigterm": {Input: 7, CacheRead: 2, Output: 4}, "success": {Input: 1030, CacheRead: 400, Output: 57}} {
		_, rec, _ := replayOutput(t, loadRecording(t, name), record)
		if tokens, _ := rec.Total(); tokens != want {
			t.Errorf("%s: charged %+v, want %+v", name, tokens, want)
		}
	}
}

func TestLogins(t *testing.T) {
	req, rec := newFakeRequest(t, gemini.Config{}, loadRecording(t, "success"), `cd "$GEMINI_CLI_HOME/.gemini"; cat oauth_creds.json settings.json >&2`)
	_, err := gemini.New().Execute(t.Context(), req)
	adaptertest.AssertFailure(t, err, adapter.Login, "GEMINI_API_KEY")

	dir := filepath.Join(os.Getenv("HOME"), ".gemini")
	if err := errors.Join(os.Mkdir(dir, 0o700), os.WriteFile(filepath.Join(dir, "oauth_creds.json"), []byte("account"), 0o600)); err != nil {
		t.Fatal(err)
	}
	_, err = gemini.New().Execute(t.Context(), req)
	if seen := rec.Text(adapter.Stderr); err != nil || !strings.HasPrefix(seen, "account") || !strings.Contains(seen, "oauth-personal") || rec.Usages[0].Billing != core.BillingSubscription {
		t.Errorf("got %v, with %q and %+v", err, seen, rec.Usages)
	}

	req, rec = newFakeRequest(t, gemini.Config{BaseURL: "http://localhost:1"}, loadRecording(t, "success"), "env >&2")
	t.Setenv("GEMINI_API_KEY", "key-of-the-host")
	if _, err = gemini.New().Execute(t.Context(), req); err != nil || strings.Contains(rec.Text(adapter.Stderr), "key-of-the-host") {
		t.Errorf("got %v, and another server's agent had %s", err, rec.Text(adapter.Stderr))
	}
}

func TestItsOwnContainerIsRejected(t *testing.T) {
	if err := adaptertest.Validate(gemini.New(), []byte(`{"model":"auto","sandbox":false}`)); err != nil {
		t.Error(err)
	}
	if err := adaptertest.Validate(gemini.New(), []byte(`{"sandbox":true}`)); err == nil || !strings.Contains(err.Error(), "sandbox") {
		t.Errorf("got %v, want the key refused", err)
	}
}
