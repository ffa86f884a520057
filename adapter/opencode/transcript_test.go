//go:build unix

package opencode_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/paperclip/paperclip/adapter"
	"github.com/paperclip/paperclip/adapter/opencode"
	"github.com/paperclip/paperclip/core"
	"github.com/paperclip/paperclip/internal/testutil/adaptertest"
	"github.com/paperclip/paperclip/internal/testutil/clitest"
)

func expectedTokens(n int64) core.Tokens {
	return core.Tokens{Input: 1030 * n, CacheRead: 400 * n, Output: 57 * n}
}

const (
	cost     = 4065
	hello    = "Hello from the mock."
	overflow = `{"type":"error","error":{"name":"ContextOverflowError","data":{"message":"Too big."}}}` + "\n"
)

func TestRecordings(t *testing.T) {
	clitest.Isolate(t)
	of := func(name string) string { return adaptertest.ReadRecording(t, name) }
	adaptertest.RunOutcomes(t, opencode.New(), []adaptertest.Outcome{
		{Name: "tools", Output: of("tool-call"), Text: "All done.", Tokens: expectedTokens(2), Cost: 2 * cost, Tools: "bash"},
		{Name: "no price", Output: strings.ReplaceAll(of("success"), "0.004065", "0"), Text: hello, Tokens: expectedTokens(1)},
		{Name: "killed", Output: of("sigterm"), Ending: "kill $$", Kind: adapter.Passing, Text: "SIGTERM", Tokens: expectedTokens(1), Cost: cost, Tools: "bash"},
		{Name: "401", Output: of("auth-failure"), Ending: "exit 1", Kind: adapter.Login, Text: "adapterConfig.env"},
		{Name: "429", Output: of("rate-limit"), Ending: "exit 1", Kind: adapter.Quota, RetryAfter: time.Second},
		{Name: "500", Output: of("server-error"), Ending: "exit 1", Kind: adapter.Passing, Text: "Internal Server Error"},
	})
}

func TestTranscriptsGiveTheirResultAndUsage(t *testing.T) {
	clitest.Isolate(t)
	const prose = "401 Unauthorized, rate limit, Session not found"
	success := adaptertest.ReadRecording(t, "success")
	adaptertest.RunOutcomes(t, opencode.New(), []adaptertest.Outcome{
		{Name: "prose", Output: strings.ReplaceAll(success, hello, prose), Text: prose, Tokens: expectedTokens(1), Cost: cost},
		{Name: "error and exit 0", Output: adaptertest.ReadRecording(t, "auth-failure"), Kind: adapter.Login},
		{Name: "silence", Kind: adapter.Passing, Text: "without a result"},
		{Name: "refused tool", Output: adaptertest.ReadRecording(t, "tool-denied"), Kind: adapter.Passing, Text: "tool-calls", Tokens: expectedTokens(5), Cost: 5 * cost, Tools: "write paperclip_ping bash bash write!"},
		{Name: "recovered", Output: overflow + success, Ending: "exit 1", Text: hello, Tokens: expectedTokens(1), Cost: cost},
		{Name: "crash after a step", Output: success, Ending: "exit 1", Kind: adapter.Passing, Text: "status 1", Tokens: expectedTokens(1), Cost: cost},
	})
}

func TestStoppedAfterTheLastStep(t *testing.T) {
	clitest.Isolate(t)
	req, rec := adaptertest.NewConfiguredRequest(t, opencode.New(), map[string]string{
		"model": "acme/m1", "command": adaptertest.NewReplayProgram(t, adaptertest.ReadRecording(t, "success"), "echo idle >&2; sleep 600"),
	})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	rec.OnLog = func(stream adapter.Stream, _ []byte) {
		if stream == adapter.Stderr {
			cancel()
		}
	}
	if result, err := opencode.New().Execute(ctx, req); err != nil || result.Summary != hello {
		t.Errorf("got %+v, %v", result, err)
	}
}

func TestOnlyALostConversationIsDropped(t *testing.T) {
	clitest.Isolate(t)
	for _, tt := range []struct {
		output, ending string
		kind           adapter.FailureKind
	}{
		{"", `printf '\033[91mError: \033[0mSession not found' >&2; exit 1`, adapter.LostConversation},
		{overflow, "exit 1", adapter.LostConversation},
		{adaptertest.ReadRecording(t, "server-error"), "exit 1", adapter.Passing},
	} {
		req, rec := adaptertest.NewConfiguredRequest(t, opencode.New(), map[string]string{"model": "acme/m1", "command": adaptertest.NewReplayProgram(t, tt.output, tt.ending)})
		req.Resume = adapter.JSON(map[string]string{"sessionId": "ses_1", "cwd": req.Dirs.Workspace})
		_, err := opencode.New().Execute(t.Context(), req)
		adaptertest.AssertFailure(t, err, tt.kind, "")
		if (len(rec.Saved) == 1) != (tt.kind == adapter.LostConversation) {
			t.Errorf("%v saved %q", err, rec.Saved)
		}
	}
}
